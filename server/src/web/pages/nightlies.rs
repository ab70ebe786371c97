//! `nightlies`: jobs by scheduled builds, and what is new since a chosen day.

use std::collections::{BTreeMap, BTreeSet};

use steady_app::{
    Body, Cell, Column, ColumnGroup, Control, Grid, GridRow, Heading, Lead, Link, Mark, Panel,
    Section, Tab, spans,
};
use steady_core::model::ids::JobId;
use steady_core::model::run::Run;
use steady_core::model::time::{DAY_MS, Time};
use steady_core::text::format::{count, number};
use steady_core::verdict::changes::Change;

use super::frame::{day, dotted, job_key};
use super::marks::{runs_mark, runs_of, show_causes};
use super::{PageResult, compare};
use crate::answers::{NIGHTLY, Scope, as_of_then, nightly_name, summary};
use crate::web::WebResult;

const MAX_BUILDS: usize = 60;
const MAX_CHANGES: usize = 30;

/// The runs of one scheduled build, oldest first.
type Build = Vec<Run>;

pub async fn page(scope: Scope) -> PageResult {
    let mut builds = BTreeMap::<_, Build>::new();
    for run in scope.scheduled_runs(scope.chosen_window().start()).await? {
        builds
            .entry((run.commit, run.workflow.clone(), run.build.clone().ok_or(run.at.day())))
            .or_default()
            .push(run);
    }
    let mut builds: Vec<Build> = builds.into_values().map(as_of_then).collect();
    builds.sort_by_key(|build| build[0].at);
    builds.drain(..builds.len().saturating_sub(MAX_BUILDS));

    let grid = Panel::new("", Body::Grid(grid(&scope, &builds).await?))
        .when_empty("No scheduled build has run on this branch in this time. A run is one if its event is schedule, cron or nightly.")
        .footer("Test counts are compared only between scheduled runs of one job.", Vec::new());
    let mut sections = vec![Section::Full(grid)];
    sections.extend(news(&scope, &builds).await?.map(Section::Full));
    let heading = Heading {
        title: "Nightlies".into(),
        below: spans![format!(
            "{}{}, newest on the right",
            count(builds.len(), "scheduled build"),
            scope.on_branch()
        )],
        controls: vec![scope.branch_menu(), scope.target_menu(), scope.window_control()],
        ..Heading::default()
    };
    scope.page(Tab::Nightlies, heading, sections, None)
}

async fn grid(scope: &Scope, builds: &[Build]) -> WebResult<Grid> {
    let commits = scope
        .store()
        .commits_by_id(&Vec::from_iter(builds.iter().map(|build| build[0].commit)))
        .await?;
    let commit_of = |build: &Build| commits.iter().find(|commit| commit.id == build[0].commit);
    let column = |build: &Build| Column {
        label: commit_of(build)
            .map_or(Link::default(), |commit| Link { mono: false, ..scope.commit_link(commit) }),
        full_name: dotted([
            build[0].workflow.clone().unwrap_or_default(),
            super::frame::moment(build[0].at),
        ]),
        failing: false,
    };
    let days = builds.chunk_by(|a, b| a[0].at.day() == b[0].at.day());
    let groups = days.map(|builds| ColumnGroup {
        title: Link::plain(day(builds[0][0].at)),
        subtitle: String::new(),
        failing: false,
        columns: builds.iter().map(column).collect(),
    });

    let (present, wanted): (BTreeSet<JobId>, _) = (
        builds.iter().flatten().map(|run| run.job).collect(),
        scope.jobs_on(scope.here.text("target")),
    );
    let mut rows = Vec::new();
    for (target, mut jobs) in scope.targets() {
        jobs.retain(|job| present.contains(job) && wanted.contains(job));
        rows.extend((!jobs.is_empty()).then(|| GridRow::Band(target.title(), target.details())));
        for job in jobs {
            let workflow =
                builds.iter().flatten().find(|run| run.job == job).map(|run| &run.workflow);
            let own: Vec<(usize, &Build)> = builds
                .iter()
                .enumerate()
                .filter(|(_, build)| Some(&build[0].workflow) == workflow)
                .collect();
            let tests = |build: &Build| {
                runs_of(build, &[job])
                    .iter()
                    .filter(|run| run.standing.latest)
                    .map(|run| run.tests_run())
                    .sum::<u32>()
            };
            let cell = |&(_, build): &(usize, &Build)| Cell {
                mark: runs_mark(&runs_of(build, &[job])),
                about: dotted([
                    day(build[0].at),
                    if tests(build) > 0 { count(tests(build), "test") } else { String::new() },
                ]),
                href: commit_of(build).map(|commit| {
                    format!("{}#job-{}", scope.commit_path(commit), job_key(&scope.jobs[job]))
                }),
            };
            let mut cells: Vec<Cell> = own.iter().map(cell).collect();
            show_causes(&mut cells, |index| scope.blame(&runs_of(own[index].1, &[job])));
            let counts: Vec<u32> =
                own.iter().map(|(_, build)| tests(build)).filter(|&tests| tests > 0).collect();
            let after = match counts[..] {
                [.., before, now] if now < before => {
                    format!("{}, {} fewer", count(now, "test"), number(before - now))
                }
                [.., now] => count(now, "test"),
                [] => String::new(),
            };
            let lead = Lead {
                name: scope.job_link(job),
                after,
                marked: cells.last().is_some_and(|cell| cell.mark == Mark::Failed),
                ..Lead::default()
            };
            let mut indexed = vec![None; builds.len()];
            own.iter().zip(cells).for_each(|(&(index, _), cell)| indexed[index] = Some(cell));
            rows.push(GridRow::Cells(lead, indexed));
        }
    }
    Ok(Grid { corner: "Job", opens_at_end: true, groups: groups.collect(), rows })
}

async fn news(scope: &Scope, builds: &[Build]) -> WebResult<Option<Panel>> {
    let days: BTreeSet<i64> = builds.iter().map(|build| build[0].at.day()).collect();
    let earlier = days.iter().rev().skip(1).map(|&index| Time(index * DAY_MS));
    let options: Vec<(String, String)> =
        earlier.map(|time| (nightly_name(time), day(time))).collect();
    let Some((since, label)) =
        options.iter().find(|(name, _)| name == scope.here.text("since")).or(options.first())
    else {
        return Ok(None);
    };
    let (from, to) = tokio::try_join!(scope.side(since), scope.side(NIGHTLY))?;
    let (mut all, jobs) =
        (scope.differences(&from.runs, &to.runs).await?, scope.jobs_on(scope.here.text("target")));
    all.retain(|found| jobs.contains(&found.job));
    let note = summary(&all);
    all.retain(|found| found.is_telling() && found.change != Change::StillFailing);
    let whole =
        Control::Link(Link::new("The whole comparison", scope.compare_path(&from.name, &to.name)));
    let panel = Panel::new(
        format!("New since {label}"),
        Body::Table(compare::table(scope, &all[..all.len().min(MAX_CHANGES)]).await?),
    );
    Ok(Some(
        panel
            .note(note)
            .controls(vec![Control::Menu {
                label: "Since",
                choices: scope.choices("since", &options),
            }])
            .when_empty("Nothing is new.")
            .footer("", vec![whole]),
    ))
}
