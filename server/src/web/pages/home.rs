//! `/`: the projects, or how to send the first report.

use axum::extract::State;
use axum::response::Html;
use steady_app::{Body, Content, Heading, Link, Page, Panel, Section, Step, Table, spans};
use steady_core::text::format::{bytes, number};
use steady_store::DatabaseSize;

use super::PageResult;
use super::frame::moment;
use crate::web::{App, RequestContext, now};

pub async fn page(State(app): State<App>, here: RequestContext) -> PageResult {
    let projects = app.readable_projects(&here.caller).await?;
    let rows = projects.iter().map(|project| {
        vec![
            Content::Name(
                Link::new(project.name.as_str(), format!("/{}", project.name)),
                String::new(),
            ),
            Content::Figure(number(project.test_count - project.freed_tests)),
            Content::Figure(project.latest_run_at.map(moment).unwrap_or_default()),
            Content::Figure(match app.config.retention(&project.name) {
                Some(retention) => format!("{} days with runs", retention.days.get()),
                None => "Everything".into(),
            }),
        ]
    });
    let table = Table::new(&["Project", "Tests", "Last result", "Keeps"], rows);
    let size = describe(app.store.size(now()).await?);
    let list = Panel::new("", Body::Table(table)).footer(size, Vec::new());
    let (title, below, sections) = match projects.is_empty() {
        true => (
            "No results yet",
            spans!["A project appears here with its first report, for those who may read it."],
            vec![first_report(&here.origin)],
        ),
        false => ("Projects", Vec::new(), vec![list]),
    };
    let page = Page {
        account: super::sign_in::account(&here.caller, &here.address),
        heading: Heading { title: title.into(), below, ..Heading::default() },
        sections: sections.into_iter().map(Section::Full).collect(),
        json: Some("/api/v1/projects".into()),
        simulated: app.simulated,
        ..Page::default()
    };
    Ok(Html(page.to_html()))
}

fn describe(size: DatabaseSize) -> String {
    let growth = match size.growth_bytes_per_day {
        None => ". Its growth shows after a day".into(),
        Some(daily @ 0..) => format!(", and has grown by {} a day", bytes(daily.unsigned_abs())),
        Some(daily) => format!(", and has shrunk by {} a day", bytes(daily.unsigned_abs())),
    };
    format!("The database takes {}{growth}.", bytes(size.bytes))
}

fn first_report(origin: &str) -> Panel {
    // The address may come from the request's Host header, and this text is pasted into a shell.
    let origin: String =
        origin.chars().filter(|&c| c.is_ascii_alphanumeric() || ":/.-_[]".contains(c)).collect();
    let steps = vec![
        Step {
            text: spans![
                "In a git checkout that holds a JUnit report, with the token that the server printed at its first start:"
            ],
            command: format!(
                "export STEADY_TOKEN=...\nsteady upload report.xml --server {origin} --project acme/kernels"
            ),
        },
        Step {
            text: spans!["Or with nothing installed:"],
            command: format!(
                "curl --data-binary @report.xml -H \"Authorization: Bearer $STEADY_TOKEN\" \\\n  \
                 \"{origin}/api/v1/projects/acme/kernels/reports?commit=$(git rev-parse HEAD)&branch=main\""
            ),
        },
        Step {
            text: spans![
                "To see a repository's last week on GitHub or Gitea, with no change to its CI:"
            ],
            command: "steady try https://github.com/acme/kernels --listen 127.0.0.1:7879".into(),
        },
        Step {
            text: spans!["To look around first, on a simulated history:"],
            command: "steady demo --listen 127.0.0.1:7879".into(),
        },
    ];
    Panel::new("Send the first report", Body::Steps(steps))
}
