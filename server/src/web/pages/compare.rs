//! `compare/{a}...{b}`: what differs between two commits, tags or nightlies, per target.

use axum::response::Redirect;
use steady_app::{
    Banner, Body, Content, Control, Heading, Link, Mark, Panel, Section, Tab, Table, TableRow,
    spans,
};
use steady_core::model::results::TestResult;
use steady_core::text::format::{count, duration, number};
use steady_core::verdict::changes::Change;

use super::PageResult;
use super::failures::cause_name;
use super::frame::dotted;
use crate::answers::{Difference, Scope, Side, change_name, summary};
use crate::web::{WebError, WebResult};

const ROWS: usize = 100;

impl Scope {
    /// The route of a comparison, below the project's pages or its API.
    pub(super) fn compare_route(&self, from: &str, to: &str) -> String {
        let escaped = |name: &str| {
            form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>().replace('+', "%20")
        };
        format!("compare/{}...{}", escaped(from), escaped(to))
    }

    pub(super) fn compare_path(&self, from: &str, to: &str) -> String {
        self.path_with(&format!("/{}", self.compare_route(from, to)), &[])
    }
}

/// Where the form on the releases page leads.
pub async fn redirect(scope: Scope) -> WebResult<Redirect> {
    match (scope.here.text("from"), scope.here.text("to")) {
        ("", _) => {
            Err(WebError::bad_request("say which commit, tag, branch or nightly to compare from"))
        }
        (from, "") => Ok(Redirect::to(&scope.compare_path(from, &scope.default_branch))),
        (from, to) => Ok(Redirect::to(&scope.compare_path(from, to))),
    }
}

pub async fn page(scope: Scope) -> PageResult {
    let (from, to) = scope.named_range().await?;
    let all = scope.differences(&from.runs, &to.runs).await?;
    let route = scope.compare_route(&from.name, &to.name);
    let jobs = scope.jobs_on(scope.here.text("target"));
    let is_wanted = |found: &&Difference| {
        found.is_telling()
            && jobs.contains(&found.job)
            && scope.admits("change", Some(found.change.as_str()))
    };
    let wanted: Vec<Difference> = all.iter().filter(is_wanted).copied().collect();
    let (page, links) = scope.paged(&wanted, ROWS)?;
    let changes = Change::ALL.iter().map(|&change| (change.as_str(), change_name(change)));
    let changes = Vec::from_iter([("", "Any")].into_iter().chain(changes));
    let changes = Control::Menu { label: "Change", choices: scope.choices("change", &changes) };
    let differences = Panel::new("Differences", Body::Table(table(&scope, page).await?))
        .anchor("differences")
        .controls(vec![scope.target_menu(), changes])
        .when_empty("No result differs here.")
        .footer(
            format!(
                "{} of {}. Slower is twice as long, and half a second more.",
                page.len(),
                number(wanted.len())
            ),
            links,
        );

    let is_empty = from.runs.is_empty() || to.runs.is_empty();
    let mark = match all.iter().find(|found| found.fails_now()) {
        Some(found) if found.change == Change::StillFailing => Mark::AlreadyFailing,
        Some(_) => Mark::Failed,
        None if is_empty || all.iter().any(|found| found.change == Change::Gone) => Mark::NotRun,
        None => Mark::Tick,
    };
    let headline = match [&from, &to].into_iter().find(|side| side.runs.is_empty()) {
        Some(side) => format!("{} has no runs to compare", side.name),
        None => summary(&all),
    };
    let side = |side: &Side| {
        spans![scope.commit_link(&side.commit), format!(", {}", count(side.runs.len(), "run"))]
    };
    let mut controls = vec![Control::Button(Link::new(
        "Markdown",
        format!("/api/v1/projects/{}/{route}?format=markdown", scope.project.name),
    ))];
    controls.extend(
        scope.on_forge(|repository| repository.compare_url(&from.commit.sha, &to.commit.sha)),
    );
    let heading = Heading {
        title: format!("From {} to {}", from.name, to.name),
        above: spans![Link::new("Releases", scope.path("/releases"))],
        below: [side(&from), spans![" · "], side(&to)].concat(),
        controls,
        unseen: false,
    };
    let sections = vec![
        Section::Banner(Banner::new(mark, headline, Vec::new())),
        Section::Full(by_target(&scope, [&from, &to], &all)),
        Section::Full(differences),
    ];
    scope.page(Tab::Releases, heading, sections, Some(route))
}

fn by_target(scope: &Scope, sides: [&Side; 2], all: &[Difference]) -> Panel {
    let figure = |n: usize| Content::Figure(if n == 0 { "–".into() } else { number(n) });
    let rows = scope.tallies(sides, all).into_iter().map(|(target, totals)| {
        let name = Link::new(
            target.title(),
            scope.here.with("target", Some(&target.id())) + "#differences",
        );
        let counts =
            Change::ALL.iter().map(|change| totals.changes.get(change).copied().unwrap_or(0));
        [Content::Name(name, target.details())]
            .into_iter()
            .chain(counts.chain([totals.one_sided.len()]).map(figure))
            .collect()
    });
    let headers: Vec<&str> = ["Target"]
        .into_iter()
        .chain(Change::ALL.iter().map(|&change| change_name(change)))
        .chain(["Jobs not compared"])
        .collect();
    Panel::new("By target", Body::Table(Table::new(&headers, rows)))
        .note("A job that did not run in full on both sides shows only its failures")
}

/// In bands by kind of change.
pub async fn table(scope: &Scope, differences: &[Difference]) -> WebResult<Table> {
    let tests = scope
        .tests(Vec::from_iter(differences.iter().filter_map(|found| Some(found.test?.test))))
        .await?;
    let mut rows = Vec::new();
    for alike in differences.chunk_by(|a, b| a.change == b.change) {
        rows.push(TableRow::Band(change_name(alike[0].change).into()));
        rows.extend(alike.iter().map(|found| {
            let (job, (name, suite)) = (
                &scope.jobs[found.job],
                scope.subject_name(&tests, found.test.map(|changed| changed.test), found.job),
            );
            let time = |result: Option<TestResult>| {
                result.and_then(TestResult::seconds).map(duration).unwrap_or_default()
            };
            let outcome = match (found.cause, found.test) {
                (Some(cause), _) => Content::Status(cause.into(), cause_name(cause).into()),
                _ if found.fails_now() => Content::Status(Mark::Failed, "Failed".into()),
                (_, Some(changed)) if found.change == Change::Slower => {
                    Content::Brief(format!("{} to {}", time(changed.before), time(changed.after)))
                }
                (_, Some(changed)) => Content::Brief(
                    changed.after.map_or("no result", |result| result.verdict().as_str()).into(),
                ),
                _ => Content::Brief(String::new()),
            };
            let below = dotted([&*suite, if found.test.is_some() { &job.name } else { "" }]);
            TableRow::Cells(vec![
                Content::Name(name, below),
                Content::Tags(vec![scope.target_link(&job.target)]),
                outcome,
            ])
        }));
    }
    Ok(Table { rows, ..Table::new(&["Test or job", "Target", "Now"], []) })
}
