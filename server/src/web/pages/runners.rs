//! `runners` and `runner`: each host, card or pool against its peers.

use std::collections::BTreeSet;

use steady_app::{
    Banner, Body, Cell, ChartStyle, Content, Figure, Heading, Link, Mark, Panel, Section, Series,
    Tab, Table, TableRow, Unit, spans,
};
use steady_core::analysis::{Machine, RunIdx, Runner, Trust};
use steady_core::model::enums::RunnerState;
use steady_core::model::run::Run;
use steady_core::stats::{Rate, Spread};
use steady_core::text::format::{count, duration, list, number, percent};
use steady_core::text::{first_line, shorten};

use super::PageResult;
use super::frame::{day, dotted, moment, target_name};
use super::marks::run_mark;
use super::timeline::run_times;
use crate::answers::{Scope, runner_evidence};
use crate::web::{WebError, WebResult};

const ROWS: usize = 60;
const STRIP_RUNS: usize = 24;
const MAX_EVIDENCE: usize = 15;

fn own_rate(runner: &Runner) -> Rate {
    Rate { count: runner.dirty.len() as u64, total: runner.runs.len() as u64 }
}

fn kind(runner: &Runner) -> String {
    match &runner.machine {
        Machine::Card(card) if runner.name.contains(card) => "Card".into(),
        Machine::Card(card) => format!("Card {card}"),
        Machine::Pool(_) => "Pool".into(),
        _ => "Host".into(),
    }
}

fn drivers(scope: &Scope, runner: &Runner) -> Vec<String> {
    let mut drivers: Vec<String> =
        runner.runs.iter().filter_map(|&run| scope.analysis.run(run).driver.clone()).collect();
    drivers.dedup();
    drivers
}

pub fn row(scope: &Scope, runner: &Runner) -> Vec<Content> {
    let cell = |&run: &RunIdx| {
        let indexed = &scope.analysis.runs()[run];
        let mark = match run_mark(indexed.run()) {
            _ if runner.dirty.binary_search(&run).is_ok() => Mark::Infra,
            // What the code failed is not held against the machine.
            Mark::Failed => Mark::AlreadyFailing,
            mark => mark,
        };
        Cell {
            mark,
            about: dotted([&indexed.run().name, &moment(indexed.run().at)]),
            href: Some(scope.commit_path(&indexed.commit)),
        }
    };
    let state = match (runner.state(), runner.bad_periods.last()) {
        (RunnerState::Bad, Some(period)) => {
            Content::Status(Mark::Infra, format!("Bad since {}", day(period.from)))
        }
        (_, Some(period)) => Content::Status(
            Mark::Tick,
            format!("OK since {}", day(period.until.unwrap_or(period.from))),
        ),
        _ => Content::Status(Mark::Tick, "OK".into()),
    };
    let fraction =
        |rate: Rate| Content::Figure(format!("{} / {}", number(rate.count), number(rate.total)));
    vec![
        Content::Name(scope.runner_link(runner), kind(runner)),
        state,
        Content::Strip(
            runner.runs[runner.runs.len().saturating_sub(STRIP_RUNS)..].iter().map(cell).collect(),
        ),
        fraction(own_rate(runner)),
        fraction(runner.peers),
        Content::Brief(drivers(scope, runner).pop().unwrap_or_default()),
        Content::Figure(
            runner
                .runs
                .last()
                .map(|&run| scope.ago(scope.analysis.run(run).at))
                .unwrap_or_default(),
        ),
    ]
}

pub const HEADERS: [&str; 7] =
    ["Runner", "State", "Latest runs", "Dirty / runs", "Its peers", "Driver", "Last run"];
pub const NO_RUNNERS: &str = "No run names its machine. steady upload sends the host and the card by itself; a forge gives the runner.";
pub const DIRTY: &str = "A run is dirty if it shows a machine's fault, dies as a whole, or has two failures that no other runner has had.";

/// Bad ones first, and then the busiest.
pub fn ranked<'a>(runners: impl Iterator<Item = &'a Runner>) -> Vec<&'a Runner> {
    let mut runners = Vec::from_iter(runners);
    runners.sort_by_key(|runner| {
        (runner.state(), runner.bad_periods.is_empty(), runner.runs.len() == 1, &runner.name)
    });
    runners
}

pub async fn list_page(scope: Scope) -> PageResult {
    let target = scope.here.text("target");
    let mut all = ranked(
        scope
            .analysis
            .runners()
            .iter()
            .filter(|runner| target.is_empty() || runner.target.id() == target),
    );
    let bad: BTreeSet<_> = all
        .iter()
        .filter(|runner| runner.state() == RunnerState::Bad)
        .map(|runner| &runner.target)
        .collect();
    all.sort_by_cached_key(|runner| (!bad.contains(&runner.target), runner.target.order()));
    let (page, links) = scope.paged(&all, ROWS)?;
    let mut rows = Vec::new();
    for peers in page.chunk_by(|a, b| a.target == b.target) {
        rows.push(TableRow::Band(target_name(&peers[0].target)));
        rows.extend(peers.iter().map(|runner| TableRow::Cells(row(&scope, runner))));
    }
    let panel = Panel::new("", Body::Table(Table { rows, ..Table::new(&HEADERS, []) }))
        .when_empty(NO_RUNNERS)
        .footer(DIRTY, links);
    let bad = all.iter().filter(|runner| runner.state() == RunnerState::Bad).count();
    let heading = Heading {
        title: "Runners".into(),
        below: spans![format!("{} in 30 days, by target · {bad} bad", count(all.len(), "runner"))],
        controls: vec![scope.target_menu()],
        ..Heading::default()
    };
    scope.page(Tab::Runners, heading, vec![Section::Full(panel)], Some("runners".into()))
}

pub async fn one(scope: Scope) -> PageResult {
    let peers: Vec<&Runner> = scope
        .analysis
        .runners()
        .iter()
        .filter(|runner| runner.target.id() == scope.here.text("target"))
        .collect();
    let runner = *peers
        .iter()
        .find(|runner| runner.name == scope.here.text("name"))
        .ok_or_else(|| WebError::not_found("no such runner has run on this target in 30 days"))?;
    let run = |&run: &RunIdx| scope.analysis.run(run);
    let own: Vec<&Run> = runner.runs.iter().map(run).collect();
    let others = || peers.iter().filter(|other| other.machine != runner.machine);
    let banner = match (runner.state(), runner.bad_periods.last()) {
        (RunnerState::Bad, Some(period)) => Banner::new(
            Mark::Infra,
            format!("{} is bad: the machine fails, not the code", runner.name),
            spans![runner_evidence(period)],
        ),
        (_, Some(period)) => Banner::new(
            Mark::Tick,
            format!("{} was bad, and has run clean since", runner.name),
            spans![runner_evidence(period)],
        ),
        _ if runner.peers.total + own_rate(runner).total < 13 => Banner::new(
            Mark::NotRun,
            "There are too few runs on this target to judge its runners",
            Vec::new(),
        ),
        _ => Banner::new(Mark::Tick, format!("{} has had no bad period", runner.name), Vec::new()),
    };
    let fraction = |rate: Rate| format!("{} of {}", number(rate.count), count(rate.total, "run"));
    let run_time = |runs: Vec<&Run>| {
        Spread::of(run_times(runs).map(|(_, seconds)| seconds))
            .map(|spread| duration(spread.median))
    };
    let drivers = drivers(&scope, runner);
    let figures = vec![
        Figure::new(
            "Dirty runs",
            own_rate(runner).share().map(percent),
            fraction(own_rate(runner)),
        ),
        Figure::new("On its peers", runner.peers.share().map(percent), fraction(runner.peers)),
        Figure::new(
            "Median run time",
            run_time(own.clone()),
            run_time(others().flat_map(|other| &other.runs).map(run).collect())
                .map(|time| format!("{time} on its peers"))
                .unwrap_or_default(),
        ),
        Figure::new(
            "Driver",
            drivers.last().cloned(),
            drivers
                .split_last()
                .filter(|(_, earlier)| !earlier.is_empty())
                .map(|(_, earlier)| format!("Earlier {}", list(earlier)))
                .unwrap_or_default(),
        ),
    ];
    let timeline = scope.timeline(&own, scope.judged_window().0).await?;
    let line = |name: &str, runners: Vec<&Runner>| {
        let runs = runners.into_iter().flat_map(|runner| {
            runner.runs.iter().map(|index| (run(index), runner.dirty.binary_search(index).is_ok()))
        });
        Series {
            name: name.into(),
            values: timeline.split(runs).into_iter().map(|dirty| Rate::of(dirty).share()).collect(),
        }
    };
    let lines =
        vec![line("This one", vec![runner]), line("Its peers", others().copied().collect())];
    let charts = vec![
        Panel::new(
            "Dirty runs",
            Body::Chart(timeline.chart(ChartStyle::Lines, Unit::Share, lines)),
        )
        .note(format!("Share {}", timeline.pace())),
        Panel::new("Run time", timeline.duration_chart(run_times(own.iter().copied())))
            .note(format!("Median {}", timeline.pace())),
    ];
    let mut sections = vec![
        Section::Banner(banner),
        Section::Figures(figures),
        Section::Full(dirty_runs(&scope, runner).await?),
        Section::Halves(charts),
    ];
    let periods = runner.bad_periods.iter().rev().map(|period| {
        vec![
            Content::Brief(moment(period.from)),
            Content::Brief(period.until.map_or("Now".into(), moment)),
            Content::Sentence(runner_evidence(period)),
        ]
    });
    sections.extend((!runner.bad_periods.is_empty()).then(|| {
        Section::Full(Panel::new(
            "Bad periods",
            Body::Table(Table::new(&["From", "Until", "Evidence"], periods)),
        ))
    }));
    let heading = Heading {
        title: runner.name.clone(),
        above: spans![
            Link::new("Runners", scope.path("/runners")),
            " / ",
            scope.target_link(&runner.target)
        ],
        below: spans![dotted([kind(runner), runner.target.description()])],
        ..Heading::default()
    };
    scope.page(Tab::Runners, heading, sections, Some("runners".into()))
}

async fn dirty_runs(scope: &Scope, runner: &Runner) -> WebResult<Panel> {
    let analysis = &scope.analysis;
    let shown: Vec<RunIdx> = runner.dirty.iter().rev().take(MAX_EVIDENCE).copied().collect();
    let example = |run: RunIdx| {
        let rows = analysis.runs()[run].summary.failed_results.iter();
        rows.min_by_key(|row| {
            (
                row.machine_fault.is_none(),
                row.victim_of.is_some(),
                !analysis.is_machine_only(run, row.signature),
            )
        })
        .copied()
    };
    let texts = scope.texts(Vec::from_iter(shown.iter().filter_map(|&run| example(run)))).await?;
    let rows = shown.iter().map(|&index| {
        let indexed = &analysis.runs()[index];
        let (run, failures) = (indexed.run(), indexed.summary.failed_results.len());
        let what = match analysis.trust(index) {
            _ if indexed.summary.shows_a_machine_fault() => "An error that is the machine's".into(),
            Trust::Void => format!("{} failed here only", count(failures, "test")),
            _ if failures == 0 => "Failed here, then passed on another runner".into(),
            _ => format!("{}, some seen on no other runner", count(failures, "failure")),
        };
        let message = example(index)
            .and_then(|row| texts.get(&row.text)?.headline())
            .or(run.diagnosis.as_ref().map(|found| found.lines.clone()));
        vec![
            Content::Name(
                Link { text: run.name.clone(), mono: false, ..scope.commit_link(&indexed.commit) },
                indexed.commit.sha.short().into(),
            ),
            Content::Brief(what),
            Content::Sentence(shorten(first_line(&message.unwrap_or_default()), 160)),
            Content::Figure(moment(run.at)),
        ]
    });
    let panel = Panel::new(
        "Evidence",
        Body::Table(Table::new(&["Run", "What happened", "For example", "When"], rows)),
    );
    Ok(panel
        .note("Its latest dirty runs")
        .when_empty("None of its runs is dirty.")
        .footer(DIRTY, Vec::new()))
}
