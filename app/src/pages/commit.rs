//! `commits/{sha}`: the verdict on a commit, with its tests, failures and checks.

use std::collections::BTreeSet;

use leptos::prelude::*;
use steady_core::model::commit::Commit;
use steady_core::model::dates::moment;
use steady_core::project::commit_report::CommitReport;
use steady_core::project::history::TestedCommit;
use steady_core::text::format::list;

use crate::components::controls::Button;
use crate::components::inline::{Link, Span, spans};
use crate::context::PageContext;
use crate::layout::Layout;
use crate::links::{commit_link, commit_path, forge_link, pull_link};
use crate::parts::commit_report::CommitEvidence;
use crate::routes::Route;
use crate::wording::commit_title;

#[component]
pub fn CommitPage<'a>(
    cx: &'a PageContext,
    report: &'a CommitReport<'a>,
    /// `None` where Steady has not heard of it.
    parent: Option<Commit>,
    /// The commits before and after it on its branch.
    older: Option<Commit>,
    newer: Option<Commit>,
) -> AnyView {
    let commit = &report.push.commit;
    let neighbour =
        |label, commit: Option<Commit>| Some(Link::new(label, commit_path(cx, &commit?)));
    let controls = view! {
        <Button link=neighbour("← Older", older)/>
        <Button link=neighbour("Newer →", newer)/>
        <Button link=forge_link(cx, |repository| repository.commit_url(&commit.sha))/>
    };
    let above = spans![Link::new("Commits", cx.href(Route::Commits))];
    let below = facts(cx, report.push, parent);
    let json = format!("commits/{}", commit.sha);
    view! {
        <Layout cx tab=Route::Commits title=commit_title(commit) above below controls json>
            <CommitEvidence cx report/>
        </Layout>
    }
    .into_any()
}

fn facts(
    cx: &PageContext,
    TestedCommit { commit, runs, .. }: &TestedCommit,
    known_parent: Option<Commit>,
) -> Vec<Span> {
    let branches: BTreeSet<&str> =
        runs.iter().filter_map(|run| run.history()).filter(|branch| !branch.is_empty()).collect();
    let mut facts = spans![Link::plain(commit.sha.short()).mono()];
    if !branches.is_empty() {
        facts.push(format!(" on {}", list(&Vec::from_iter(branches))).into());
    }
    facts.push(format!(" · {}", moment(commit.time())).into());
    for pr in runs.iter().filter_map(|run| run.pr).collect::<BTreeSet<_>>() {
        facts.extend(spans![" · pull ", pull_link(cx, pr)]);
    }
    if let Some(parent) = &commit.parent {
        facts.extend(spans![
            " · parent ",
            known_parent
                .map_or(Link::plain(parent.short()).mono(), |parent| commit_link(cx, &parent))
        ]);
    }
    facts
}
