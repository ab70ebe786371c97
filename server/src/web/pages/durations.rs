//! `durations`: slowdowns, the whole suite's time, and the slowest jobs and tests.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use steady_app::{
    Body, ChartStyle, Content, Heading, Link, Panel, Section, Series, Tab, Table, Unit, spans,
};
use steady_core::model::ids::{JobId, RunId, TestId};
use steady_core::model::run::Run;
use steady_core::model::target::{Target, on_targets};
use steady_core::stats::Spread;
use steady_core::text::format::{count, duration, number};
use steady_core::text::shorten;
use steady_store::{RunQuery, TestQuery};

use super::PageResult;
use super::frame::{capitalised, day, job_key, suite_name, test_name};
use super::regressions::setup_sentence;
use super::timeline::{Timeline, run_times};
use crate::answers::{Scope, Tests};
use crate::web::WebResult;

const ROWS: usize = 12;
const MAX_LINES: usize = 5;
const MAX_RUNS_COMPARED: usize = 400;

/// The durations of a job, or of a test in a job.
struct Timed<'a> {
    job: JobId,
    test: Option<TestId>,
    seconds: Vec<(&'a Run, f64)>,
    spread: Spread,
}

pub async fn page(scope: Scope) -> PageResult {
    let (window, job_ids) = (scope.chosen_window(), scope.jobs_on(scope.here.text("target")));
    let query = RunQuery { jobs: &job_ids, since: window.start(), branch: scope.branch_or_all() };
    let runs = scope.runs(query).await?;
    let timeline = scope.timeline(&Vec::from_iter(&runs), window).await?;
    let jobs = slowest(run_times(&runs).map(|(run, seconds)| (None, run, seconds)));
    let tests = slowest_tests(&scope, &runs).await?;
    let names = scope.tests(Vec::from_iter(tests.iter().filter_map(|timed| timed.test))).await?;

    let chart = |timed: Option<&Timed<'_>>, otherwise: &str| {
        let title = timed.map_or(otherwise.into(), |timed| {
            let name =
                timed.test.map_or(&*scope.jobs[timed.job].name, |test| test_name(&names[test]));
            format!("{}{}", shorten(name, 50), on_targets([&scope.jobs[timed.job].target]))
        });
        let body = timeline
            .duration_chart(timed.into_iter().flat_map(|timed| timed.seconds.iter().copied()));
        Panel::new(title, body)
            .note(capitalised(timeline.pace()))
            .when_empty("No duration is known in this time.")
    };
    let table = |subject: &str, rows: &[Timed<'_>]| {
        let cells = rows.iter().take(ROWS).map(|timed| {
            let job = &scope.jobs[timed.job];
            let name = match timed.test {
                Some(test) => {
                    Content::Name(scope.test_link(&names[test]), suite_name(&names[test]).into())
                }
                None => Content::Name(
                    Link::new(&job.name, scope.here.with("job", Some(&job_key(job)))),
                    job.workflow.clone(),
                ),
            };
            row(&scope, &timeline, timed, name)
        });
        Body::Table(Table::new(
            &[subject, "Target", "Median", "p95", "Runs", "Median over time"],
            cells,
        ))
    };
    let chosen = scope.chosen_job();
    let charted_job = jobs.iter().find(|timed| Some(timed.job) == chosen).or(jobs.first());
    let sections = vec![
        Section::Full(slowdowns(&scope, &job_ids).await?),
        Section::Halves(vec![
            suite_chart(&scope, &timeline, &runs),
            across_targets(&scope, &runs, tests.first(), &names).await?,
        ]),
        Section::Halves(vec![
            chart(charted_job, "Slowest job"),
            chart(tests.first(), "Slowest test"),
        ]),
        Section::Full(
            Panel::new("Slowest jobs", table("Job", &jobs))
                .note(format!(
                    "{} of {} · a sharded job counts each shard as a run · choose one to chart it",
                    jobs.len().min(ROWS),
                    count(jobs.len(), "job")
                ))
                .when_empty("No run has a duration in this time."),
        ),
        Section::Full(
            Panel::new("Slowest tests", table("Test", &tests))
                .note("Chosen from each job's latest runs, each in the job where it is slowest")
                .when_empty("No report gives durations in this time."),
        ),
    ];
    let heading = Heading {
        title: "Durations".into(),
        below: spans![format!(
            "The median and the 95th percentile (p95) over {} days{}.",
            window.days,
            scope.on_branch()
        )],
        controls: vec![scope.branch_or_all_menu(), scope.target_menu(), scope.window_control()],
        ..Heading::default()
    };
    scope.page(Tab::Durations, heading, sections, Some("slowdowns".into()))
}

async fn slowdowns(scope: &Scope, jobs: &[JobId]) -> WebResult<Panel> {
    let all = scope.slowdowns(scope.judged_branch(), |lane| jobs.contains(&lane.job)).await?;
    let (page, links) = scope.paged(&all, ROWS)?;
    let tests = scope.tests(Vec::from_iter(page.iter().map(|slow| slow.found.test))).await?;
    let rows = page.iter().map(|slow| {
        let (found, test, analysis) = (&slow.found, &tests[slow.found.test], &scope.analysis);
        let runs =
            analysis.index_of(slow.last_fast.run()).zip(analysis.index_of(slow.first_slow.run()));
        let changes = setup_sentence(
            runs.into_iter().flat_map(|(before, after)| analysis.setup_changes(before, after)),
        );
        let after = format!(
            ", {}.{changes}{}",
            day(slow.first_slow.run().at),
            if found.recovered { " Fast again since." } else { "" }
        );
        vec![
            Content::Name(scope.test_link(test), suite_name(test).into()),
            Content::Tags(vec![scope.target_link(&scope.jobs[slow.lane.job].target)]),
            Content::Figure(duration(found.seconds_before)),
            Content::Figure(duration(found.seconds_after)),
            Content::Figure(format!("{:.1}×", found.seconds_after / found.seconds_before)),
            Content::Spans(spans![scope.commit_link(&slow.first_slow.commit), after]),
        ]
    });
    let panel = Panel::new(
        "Slowdowns",
        Body::Table(Table::new(
            &["Test", "Target", "Before", "After", "Ratio", "First slow commit"],
            rows,
        )),
    );
    let nothing = "No test has become slower. It takes 18 passes in a job to tell.";
    Ok(panel
        .note(format!("{} in 30 days, by the time they add", number(all.len())))
        .when_empty(nothing)
        .footer("", links))
}

/// A slowdown of every test at once shows only here.
fn suite_chart(scope: &Scope, timeline: &Timeline, runs: &[Run]) -> Panel {
    let mut targets = BTreeMap::<&Target, Vec<(&Run, f64)>>::new();
    for (run, seconds) in run_times(runs).filter(|(run, _)| run.tests_run() > 0) {
        targets.entry(scope.target_of(run)).or_default().push((run, seconds));
    }
    let line = |(target, runs): (&Target, Vec<(&Run, f64)>)| {
        let total = |runs: Vec<(&Run, f64)>| {
            let mut parts = HashMap::<_, Vec<f64>>::new();
            runs.iter().for_each(|&(run, seconds)| {
                parts.entry((run.job, run.shard, run.is_scheduled())).or_default().push(seconds)
            });
            // A nightly runs more, so it counts only where nothing else does.
            let has_pushes = parts.keys().any(|&(.., nightly)| !nightly);
            let medians = parts
                .into_iter()
                .filter(|((.., nightly), _)| *nightly != has_pushes)
                .filter_map(|(_, seconds)| Spread::of(seconds));
            (!runs.is_empty()).then(|| medians.map(|spread| spread.median).sum())
        };
        Series {
            name: target.title(),
            values: timeline
                .split(runs.into_iter().map(|timed| (timed.0, timed)))
                .into_iter()
                .map(total)
                .collect(),
        }
    };
    let mut lines: Vec<Series> = targets.into_iter().map(line).collect();
    let latest = |line: &Series| line.values.iter().flatten().last().copied().unwrap_or(0.0);
    lines.sort_by(|a, b| latest(b).total_cmp(&latest(a)));
    let which = if lines.len() > MAX_LINES {
        format!(", on the {MAX_LINES} slowest targets")
    } else {
        String::new()
    };
    lines.truncate(MAX_LINES);
    Panel::new(
        "The whole suite",
        Body::Chart(timeline.chart(ChartStyle::Lines, Unit::Seconds, lines)),
    )
    .note(format!("The sum of its jobs' medians {}{which}", timeline.pace()))
    .when_empty("No run with tests has a duration in this time.")
}

/// The test that the query names, or else the slowest.
async fn across_targets(
    scope: &Scope,
    runs: &[Run],
    slowest: Option<&Timed<'_>>,
    names: &Tests,
) -> WebResult<Panel> {
    let query = TestQuery { text: scope.here.text("q"), limit: 1, ..TestQuery::default() };
    let chosen = match query.text {
        "" => slowest.and_then(|timed| timed.test).map(|test| names[test].clone()),
        _ => {
            let ids = scope.store().find_tests(scope.project.id, query).await?;
            scope.store().tests_by_id(scope.project.id, &ids).await?.into_values().next()
        }
    };
    let mut targets = BTreeMap::<&Target, Vec<f64>>::new();
    if let Some(test) = &chosen {
        let ids: Vec<RunId> = runs
            .iter()
            .rev()
            .filter(|run| {
                scope.analysis.summary_of(run).is_some_and(|entry| entry.ran.contains(test.id.0))
            })
            .take(MAX_RUNS_COMPARED)
            .map(|run| run.id)
            .collect();
        let results = scope.store().results_of(&ids, &[test.id]).await?;
        for run in runs {
            let pass = results
                .get(&run.id)
                .and_then(|results| results.get(test.id))
                .filter(|result| result.verdict().ended_in_a_pass());
            targets
                .entry(scope.target_of(run))
                .or_default()
                .extend(pass.and_then(|result| result.seconds()));
        }
    }
    let mut spreads: Vec<_> = targets
        .into_iter()
        .filter_map(|(target, seconds)| Some((target, Spread::of(seconds)?)))
        .collect();
    spreads.sort_by(|a, b| b.1.median.total_cmp(&a.1.median));
    let fastest = spreads.last().map_or(1.0, |(_, spread)| spread.median.max(0.001));
    let rows = spreads.iter().take(ROWS).map(|(target, spread)| {
        let figures = [
            duration(spread.median),
            duration(spread.p95),
            format!("{:.1}×", spread.median.max(0.001) / fastest),
        ];
        [Content::Name(scope.target_link(target), String::new())]
            .into_iter()
            .chain(figures.map(Content::Figure))
            .collect()
    });
    let title = chosen.as_ref().map_or("One test".into(), |test| shorten(test_name(test), 40));
    Ok(Panel::new(
        format!("{title} across targets"),
        Body::Table(Table::new(&["Target", "Median", "p95", "Against the fastest"], rows)),
    )
    .controls(vec![scope.text_filter("Another test", "q")])
    .when_empty("No such test has passed with a duration in this time."))
}

fn row(scope: &Scope, timeline: &Timeline, timed: &Timed<'_>, name: Content) -> Vec<Content> {
    let medians = timeline
        .spreads(timed.seconds.iter().copied())
        .into_iter()
        .map(|spread| spread.map_or(0.0, |spread| spread.median));
    vec![
        name,
        Content::Tags(vec![scope.target_link(&scope.jobs[timed.job].target)]),
        Content::Figure(duration(timed.spread.median)),
        Content::Figure(duration(timed.spread.p95)),
        Content::Figure(number(timed.seconds.len())),
        Content::Trend { values: medians.collect(), flaky: false },
    ]
}

/// Groups durations by test and job, longest median first.
fn slowest<'a>(durations: impl Iterator<Item = (Option<TestId>, &'a Run, f64)>) -> Vec<Timed<'a>> {
    let mut grouped = BTreeMap::<_, Vec<(&Run, f64)>>::new();
    for (test, run, seconds) in durations {
        grouped.entry((test, run.job)).or_default().push((run, seconds));
    }
    let timed = grouped.into_iter().filter_map(|((test, job), seconds)| {
        Some(Timed {
            spread: Spread::of(seconds.iter().map(|&(_, seconds)| seconds))?,
            job,
            test,
            seconds,
        })
    });
    let mut timed: Vec<Timed<'_>> = timed.collect();
    timed.sort_by(|a, b| b.spread.median.total_cmp(&a.spread.median));
    timed
}

/// Finds candidates in each job's latest runs, and reads the history of those alone.
async fn slowest_tests<'a>(scope: &Scope, oldest_first: &'a [Run]) -> WebResult<Vec<Timed<'a>>> {
    let reported = || oldest_first.iter().filter(|run| run.counts.ran() > 0);
    let latest: BTreeMap<_, &Run> =
        reported().filter(|run| run.is_decided()).map(|run| ((run.job, run.shard), run)).collect();
    let mut candidates = Vec::new();
    let memo = &scope.app.caches.of(scope.project.id).slowest;
    for run in latest.into_values() {
        let find = async {
            let results =
                scope.store().results(&[run.id]).await?.remove(&run.id).unwrap_or_default();
            let mut timed = results.as_slice().to_vec();
            if timed.len() > 2 * ROWS {
                timed.select_nth_unstable_by_key(2 * ROWS, |(_, result)| {
                    Reverse(result.duration_code())
                });
            }
            Ok(timed.into_iter().take(2 * ROWS).collect())
        };
        let slowest = memo.get(scope.version(&[&[run]]), find).await?;
        candidates.extend(
            slowest.iter().map(|&(test, result)| (Reverse(result.duration_code()), test, run.job)),
        );
    }
    candidates.sort_unstable();
    let mut chosen = HashMap::<TestId, JobId>::new();
    for (_, test, job) in candidates {
        if chosen.len() < 2 * ROWS {
            chosen.entry(test).or_insert(job);
        }
    }
    let holds = |run: &Run, test: &TestId| {
        scope.analysis.summary_of(run).is_none_or(|entry| entry.ran.contains(test.0))
    };
    let runs: Vec<&Run> = reported()
        .filter(|run| chosen.iter().any(|(test, &job)| job == run.job && holds(run, test)))
        .collect();
    let ids: Vec<RunId> = runs.iter().map(|run| run.id).collect();
    let results = scope.store().results_of(&ids, &Vec::from_iter(chosen.keys().copied())).await?;
    let chosen = &chosen;
    let durations = runs.into_iter().flat_map(|run| {
        let own = results.get(&run.id).into_iter().flat_map(|results| results.iter());
        own.filter(move |(test, result)| chosen[test] == run.job && result.verdict().ran())
            .filter_map(move |(test, result)| Some((Some(test), run, result.seconds()?)))
    });
    Ok(slowest(durations))
}
