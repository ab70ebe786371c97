//! `releases`: whether each tracked branch and tag can ship, and the way to compare any two.

use leptos::prelude::*;
use steady_core::project::releases::{Release, Releases};
use steady_core::text::format::dotted;
use steady_core::text::shorten;

use crate::components::inline::{Link, spans};
use crate::components::panel::Panel;
use crate::components::table::Table;
use crate::context::PageContext;
use crate::layout::Layout;
use crate::links::{commit_path, compare_path};
use crate::parts::status_icons::readiness_status;
use crate::routes::Route;
use crate::wording::{ago, branch_name, commit_title};

#[component]
pub fn ReleasesPage<'a>(cx: &'a PageContext, releases: &'a Releases) -> AnyView {
    let branches = table(cx, "Branch", &releases.branches, |release| {
        cx.href_with(Route::Overview, &[("branch", &release.name)])
    });
    let tags = table(cx, "Tag", &releases.tags, |release| commit_path(cx, &release.commit));
    let footnote = "Track more with branches = [\"release/*\"] in steady.toml.";
    let no_tags = "No tag is on a commit with runs. Tags come from a connected forge.";
    let below = spans![
        "Can it ship? Compare any two commits, tags, branches or nightlies (nightly-2026-12-18)."
    ];
    let controls = view! {
        <form class="controls" action=cx.href(Route::CompareForm)>
            <input name="from" placeholder="From" aria-label="From"/>
            <input name="to" placeholder="To" aria-label="To"/>
            <button class="button">"Compare"</button>
        </form>
    };
    view! {
        <Layout cx tab=Route::Releases title="Releases" below controls>
            <Panel title="Tracked branches" when_empty="No tracked branch has runs yet." footnote>
                {branches}
            </Panel>
            <Panel title="Tags" when_empty=no_tags>{tags}</Panel>
        </Layout>
    }
    .into_any()
}

fn table<'a>(
    cx: &PageContext,
    subject: &str,
    releases: &'a [Release],
    href: impl Fn(&Release) -> String,
) -> Table<'a, Release> {
    Table::of(releases)
        .status("Verdict", |release| readiness_status(release.assessment.readiness))
        .name(subject, |release| {
            let below =
                dotted([release.commit.sha.short(), &shorten(&commit_title(&release.commit), 80)]);
            Link::new(branch_name(&release.name), href(release)).above(below)
        })
        .sentence("Why", |release| release.assessment.reason.clone())
        .spans("Compare", |Release { previous, commit, .. }| {
            let link = |other: &String| {
                Link::new(format!("Since {other}"), compare_path(cx, other, commit.sha.as_str()))
                    .into()
            };
            previous.iter().map(link).collect()
        })
        .figure("Committed", |release| ago(cx, release.commit.time()))
}
