//! `/`: the projects, or how to send the first report.

use leptos::prelude::*;
use steady_core::model::dates::moment;
use steady_core::model::ids::ProjectName;
use steady_core::model::time::Time;
use steady_core::text::format::{bytes, number};

use crate::components::facts::{Step, Steps};
use crate::components::inline::{Link, spans};
use crate::components::panel::Panel;
use crate::components::table::Table;
use crate::context::Site;
use crate::layout::{Document, Heading};
use crate::routes::Route;

pub struct ProjectRow {
    pub name: ProjectName,
    pub tests: u32,
    pub latest_run_at: Option<Time>,
    /// `None` without retention.
    pub days_kept: Option<i64>,
}

#[component]
pub fn HomePage<'a>(
    site: &'a Site,
    projects: &'a [ProjectRow],
    database_bytes: u64,
    growth_bytes_per_day: Option<i64>,
) -> AnyView {
    let json = Some(site.href("/api/v1/projects"));
    if projects.is_empty() {
        let below =
            spans!["A project appears here with its first report, for those who may read it."];
        return view! {
            <Document site title="No results yet" json>
                <Heading title="No results yet" below/>
                <Panel title="Send the first report"><Steps steps=first_steps(&site.origin)/></Panel>
            </Document>
        }.into_any();
    }
    let table = Table::of(projects)
        .name("Project", |project| {
            Link::new(project.name.as_str(), site.href(&Route::Overview.in_project(&project.name)))
                .above("")
        })
        .figure("Tests", |project| number(project.tests))
        .figure("Last result", |project| project.latest_run_at.map(moment).unwrap_or_default())
        .figure("Keeps", |project| {
            project.days_kept.map_or("Everything".into(), |days| format!("{days} days with runs"))
        });
    let growth = match growth_bytes_per_day {
        None => ". Its growth shows after a day".into(),
        Some(daily @ 0..) => format!(", and has grown by {} a day", bytes(daily.unsigned_abs())),
        Some(daily) => format!(", and has shrunk by {} a day", bytes(daily.unsigned_abs())),
    };
    let footnote = format!("The database takes {}{growth}.", bytes(database_bytes));
    view! {
        <Document site title="Projects" json>
            <Heading title="Projects"/>
            <Panel footnote>{table}</Panel>
        </Document>
    }
    .into_any()
}

fn first_steps(origin: &str) -> Vec<Step> {
    // The address may come from the request's Host header, and this text is pasted into a shell.
    let origin: String =
        origin.chars().filter(|&c| c.is_ascii_alphanumeric() || ":/.-_[]".contains(c)).collect();
    vec![
        Step {
            text: "In a git checkout that holds a JUnit report, with the token that the server printed at its first start:".into(),
            command: format!(
                "export STEADY_TOKEN=...\nsteady upload report.xml --server {origin} --project acme/kernels"
            ),
        },
        Step {
            text: "Or with nothing installed:".into(),
            command: format!(
                "curl --data-binary @report.xml -H \"Authorization: Bearer $STEADY_TOKEN\" \\\n  \
                 \"{origin}/api/v1/projects/acme/kernels/reports?commit=$(git rev-parse HEAD)&branch=main\""
            ),
        },
        Step {
            text: "To see a repository's last week on GitHub or Gitea, with no change to its CI:".into(),
            command: "steady try https://github.com/acme/kernels --listen 127.0.0.1:7879".into(),
        },
        Step {
            text: "To look around first, on a simulated history:".into(),
            command: "steady demo --listen 127.0.0.1:7879".into(),
        },
    ]
}
