//! `commits`: the grid of commits by jobs, grouped by target.

use std::collections::HashSet;

use steady_app::{
    Body, Cell, Column, ColumnGroup, Control, Grid, GridRow, Heading, Lead, Link, Mark, Panel,
    Section, Tab, spans,
};
use steady_core::model::ids::JobId;
use steady_core::model::target::Target;
use steady_core::text::format::count;

use super::frame::{commit_title, dotted};
use super::{PageResult, regressions};
use crate::answers::{Scope, TestedCommit};

const COMMITS: usize = 40;
/// Keeps the page quick; the filters reach the rest.
const MAX_COLUMNS: usize = 300;
const MAX_REGRESSIONS: usize = 8;
const VIEWS: [(&str, &str); 3] =
    [("", "Every job"), ("problems", "Problems only"), ("targets", "One per target")];

/// A column's heading and its cells, oldest first.
type Series = (Option<Column>, Vec<Cell>);

pub async fn page(scope: Scope) -> PageResult {
    let after = scope.commit_in_query("after").await?;
    // One commit more than is shown tells whether the oldest failures shown were new.
    let history = scope.history(scope.branch_or_all(), after.as_ref(), COMMITS as u32 + 1).await?;
    let commits = history.recent(COMMITS + 1);
    let present: HashSet<JobId> =
        history.0.iter().take(COMMITS).flat_map(|entry| &entry.runs).map(|run| run.job).collect();
    let (wanted, text) =
        (scope.jobs_on(scope.here.text("target")), scope.here.text("job").to_lowercase());

    let (mut targets, mut job_count) = (Vec::new(), 0);
    for (target, mut jobs) in scope.targets() {
        jobs.retain(|id| {
            let job = &scope.jobs[*id];
            present.contains(id)
                && wanted.contains(id)
                && format!("{} / {}", job.workflow, job.name).to_lowercase().contains(&text)
        });
        job_count += jobs.len();
        let series = series(&scope, &commits, target, &jobs);
        targets.push((series.iter().any(|(_, cells)| is_failing(cells)), target, series));
    }
    // Of many columns, only the first are in view.
    targets.sort_by_key(|&(failing, ..)| !failing);
    let (mut groups, mut columns) = (Vec::new(), Vec::new());
    for (failing, target, mut series) in targets {
        series.truncate(MAX_COLUMNS - columns.len());
        if !series.is_empty() {
            let (labels, cells): (Vec<_>, Vec<_>) = series.into_iter().unzip();
            columns.extend(cells);
            let labels = labels.into_iter().flatten().collect();
            groups.push(ColumnGroup {
                title: scope.target_link(target),
                subtitle: subtitle(&scope, target),
                failing,
                columns: labels,
            });
        }
    }

    let shown = &history.0[..history.0.len().min(COMMITS)];
    let grid =
        Grid { corner: "Commit", opens_at_end: false, groups, rows: rows(&scope, shown, columns) };
    let newest =
        after.map(|_| Control::Link(Link::new("Newest commits", scope.here.with("after", None))));
    let older = shown.last().filter(|_| history.0.len() > COMMITS).map(|last| {
        Control::Link(Link::new(
            "Older commits",
            scope.here.with("after", Some(last.commit.sha.as_str())),
        ))
    });
    let footnote = match job_count > MAX_COLUMNS && scope.here.text("view").is_empty() {
        true => format!("Only the first {MAX_COLUMNS} jobs are shown; filter to see the others."),
        false => "Arrow keys move between cells, and Enter opens one.".into(),
    };
    let panel = Panel::new("", Body::Grid(grid))
        .when_empty(if shown.is_empty() {
            "No commit has runs here."
        } else {
            "No job matches these filters."
        })
        .footer(footnote, newest.into_iter().chain(older).collect());
    let heading = Heading {
        title: "Commits".into(),
        below: spans![format!(
            "{}{} · {}, grouped by target",
            count(shown.len(), "commit"),
            scope.on_branch(),
            count(job_count, "job")
        )],
        controls: vec![
            scope.branch_or_all_menu(),
            scope.target_menu(),
            scope.text_filter("Filter jobs", "job"),
            Control::Segments(scope.choices("view", &VIEWS)),
        ],
        ..Heading::default()
    };
    let mut found = scope.analysis.regressions(scope.judged_branch());
    found.retain(|found| {
        wanted.contains(&found.lane.job)
            && shown.iter().any(|entry| entry.commit.id == found.first_bad.id)
    });
    let events = regressions::events(found);
    let items = regressions::items(&scope, &events[..events.len().min(MAX_REGRESSIONS)]).await?;
    let regressions =
        (!items.is_empty()).then(|| Panel::new("Regressions on these commits", Body::Items(items)));
    let sections = [panel].into_iter().chain(regressions).map(Section::Full).collect();
    scope.page(Tab::Commits, heading, sections, Some("commits".into()))
}

/// The system, or all the details where another target has the same title and system.
pub fn subtitle(scope: &Scope, target: &Target) -> String {
    let is_alike = |other: &Target| {
        other != target && (other.title(), &other.os) == (target.title(), &target.os)
    };
    match target.os_name().filter(|os| *os != target.title()) {
        Some(os) if !scope.jobs.iter().any(|(_, job)| is_alike(&job.target)) => os.into(),
        _ => target.details(),
    }
}

fn is_failing(oldest_first: &[Cell]) -> bool {
    let mut results = oldest_first.iter().rev().map(|cell| cell.mark);
    results
        .find(|mark| mark.is_failure() || matches!(mark, Mark::Passed | Mark::Flaky))
        .is_some_and(Mark::is_failure)
}

fn series(
    scope: &Scope,
    commits: &[&TestedCommit],
    target: &Target,
    jobs: &[JobId],
) -> Vec<Series> {
    let view = scope.here.text("view");
    if view == "targets" && !jobs.is_empty() {
        return vec![(None, scope.run_strip(commits, jobs, &target.title()))];
    }
    let column = |&id: &JobId| {
        let job = &scope.jobs[id];
        let cells = scope.run_strip(commits, &[id], &dotted([&job.name, &target.title()]));
        // Nested workflows repeat their callers in each name; the last part says most.
        let label = Link {
            text: job.name.rsplit(" / ").next().unwrap_or_default().into(),
            ..scope.job_link(id)
        };
        (
            Some(Column {
                label,
                full_name: dotted([&job.workflow, &job.name]),
                failing: is_failing(&cells),
            }),
            cells,
        )
    };
    let has_problem = |(_, cells): &Series| {
        cells.iter().any(|cell| {
            cell.mark.is_failure()
                || matches!(cell.mark, Mark::Flaky | Mark::Infra | Mark::Cancelled)
        })
    };
    jobs.iter().map(column).filter(|series| view != "problems" || has_problem(series)).collect()
}

fn rows(scope: &Scope, newest_first: &[TestedCommit], mut columns: Vec<Vec<Cell>>) -> Vec<GridRow> {
    let mut rows = Vec::new();
    let is_tracked =
        scope.branch_or_all().is_some_and(|branch| scope.analysis.settings.tracks(branch));
    let events = regressions::events(if is_tracked {
        scope.analysis.regressions(scope.judged_branch())
    } else {
        Vec::new()
    });
    for same_day in newest_first.chunk_by(|a, b| a.commit.time().day() == b.commit.time().day()) {
        rows.push(GridRow::Band(
            same_day[0].commit.time().utc().format("%A, %B %-d, %Y").to_string(),
            String::new(),
        ));
        for TestedCommit { commit, runs, .. } in same_day {
            let cells: Vec<Option<Cell>> = columns.iter_mut().map(Vec::pop).collect();
            let passed_before = |older: &Vec<Cell>| {
                older.iter().any(|cell| matches!(cell.mark, Mark::Passed | Mark::Flaky))
            };
            let is_new_failure = |(cell, older): (&Option<Cell>, _)| {
                cell.as_ref().is_some_and(|cell| cell.mark == Mark::Failed) && passed_before(older)
            };
            // Between pulls and branches, the row before is no baseline.
            let marked =
                scope.branch_or_all().is_some() && cells.iter().zip(&columns).any(is_new_failure);
            let place = runs
                .iter()
                .find_map(|run| run.pr.map(|pr| format!("#{pr}")).or(run.branch.clone()));
            let culprit_of =
                events.iter().filter(|event| event.first_bad.first_bad.id == commit.id);
            let broke = culprit_of
                .flat_map(|event| event.subjects())
                .filter(|subject| subject.test().is_some())
                .count();
            let lead = Lead {
                before: vec![
                    Link::plain(commit.time().utc().format("%H:%M").to_string()),
                    Link::plain(commit.sha.short()).mono(),
                ],
                name: Link::new(commit_title(commit), scope.commit_path(commit)),
                after: if broke > 0 {
                    format!("broke {}", count(broke, "test"))
                } else if marked {
                    "turned red".into()
                } else {
                    place.filter(|_| scope.branch_or_all().is_none()).unwrap_or_default()
                },
                marked,
            };
            rows.push(GridRow::Cells(lead, cells));
        }
    }
    rows
}
