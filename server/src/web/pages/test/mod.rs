//! `tests/{id}`: the verdict on one test, its history on each target, its durations and its failures.

mod verdict;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use steady_app::{
    Banner, Body, Cell, ChartStyle, Content, Heading, Item, Link, Mark, Panel, Section, Series,
    Step, Tab, Table, Unit, spans,
};
use steady_core::analysis::{FailedResult, IndexedRun, Record};
use steady_core::expectations::filters::{Runner, guess_runner, rerun_command};
use steady_core::model::enums::{TestState, Verdict};
use steady_core::model::ids::{JobId, RunId, TestId};
use steady_core::model::results::ResultSet;
use steady_core::model::run::Run;
use steady_core::model::target::{Target, on_targets};
use steady_core::model::test::Test;
use steady_core::stats::{Rate, Spread};
use steady_core::text::format::{count, duration, number};

use super::frame::{capitalised, day, suite_name, test_name};
use super::marks::{TestMarks, per_commit};
use super::{PageResult, expectations, failures, flaky, groups, quarantine, trends, triage};
use crate::answers::{History, Scope};
use crate::web::WebResult;

const COMMITS: u32 = 120;
const STRIP_COMMITS: usize = 32;
const MAX_LINES: usize = 5;
const MAX_GROUPS: usize = 8;

/// The test on one target.
struct OnTarget<'a> {
    target: &'a Target,
    strip: Vec<Cell>,
    /// Its worst state in the target's jobs, and its flakes in them all.
    state: Option<TestState>,
    flakes: Rate,
    failures: Rate,
    /// The durations of its passes.
    seconds: Vec<(&'a Run, f64)>,
}

pub async fn page(scope: Scope) -> PageResult {
    let test = scope.named_test().await?;
    let history = scope.recent_history(scope.branch_or_all(), COMMITS).await?;
    let marks = scope.test_marks(history.runs(), &[test.id]).await?;
    let passes = Vec::from_iter(
        history
            .runs()
            .filter(|run| marks.verdict(run, test.id) == Some(Verdict::Passed))
            .map(|run| run.id),
    );
    let timings = scope.store().results_of(&passes, &[test.id]).await?;
    let branch = scope.judged_branch();
    let record = scope.analysis.record(branch, test.id);
    let on_target = |(target, jobs)| {
        on_target(&scope, &history, (&marks, &timings), (test.id, &record), target, jobs)
    };
    let mut targets: Vec<OnTarget<'_>> =
        scope.targets().into_iter().filter_map(on_target).collect();
    targets.sort_by_key(|on| (on.state.is_none(), on.state));

    let mut slowdowns = scope.slowdowns(branch, |lane| record.in_lane(lane).is_some()).await?;
    slowdowns.retain(|slow| slow.found.test == test.id);
    let verdict =
        verdict::Verdict { scope: &scope, test: &test, record: &record, slowdowns: &slowdowns };
    let below = format!("/tests/{}", test.key());
    let notes = scope.note_history(&test.key().to_string()).await?;
    let mut held = scope.quarantines().await?;
    held.retain(|held| held.test == test.id);
    let mut facts: Vec<_> = verdict.facts().into_iter().chain(triage::facts(&notes)).collect();
    facts.extend(quarantine::facts(&scope, &held));
    facts.extend(expectations::facts(&scope, &test).await?);

    let (window, window_control) = scope.judged_window();
    let flakes: Vec<_> =
        record.jobs.iter().flat_map(|job| &job.flakes).map(|event| event.run).collect();
    let indexed = record.events.iter().rev().map(|event| &scope.analysis.runs()[event.run]);
    let failed: Vec<(&IndexedRun, &FailedResult)> =
        indexed.filter_map(|indexed| Some((indexed, indexed.summary.result(test.id)?))).collect();
    let texts = scope.texts(failed.first().map(|&(_, row)| *row)).await?;
    let title = format!("{} is {}", test_name(&test), verdict.state().unwrap_or(TestState::Stable));
    let issue =
        triage::issue_button(&scope, &below, &title, &verdict.evidence(), texts.values().next());

    let flake_chart =
        Panel::new("Flakes per day", Body::Chart(flaky::chart(&scope, &flakes, window)));
    let charts = vec![
        duration_panel(&scope, &targets).await?,
        flake_chart.when_empty("It has not flaked in this time."),
    ];
    let mut main = vec![failure_panel(&scope, &failed).await?, rerun_panel(&test)];
    let mut side = vec![
        Panel::new("About", Body::Facts(facts))
            .when_empty("It has no owner, flake, regression or note."),
    ];
    side.extend(
        (!failed.is_empty()).then(|| groups::latest_runs(&scope, "Latest failures", &failed)),
    );
    main.extend(triage::panels(&scope, &below, &notes));
    main.extend(quarantine::forms::for_test(&scope, &test, &record, &held));
    let mut sections = vec![
        Section::Banner(verdict.banner().unwrap_or_else(|| unjudged(&scope, &targets, &failed))),
        Section::Full(history_panel(&scope, &targets, history.0.len())),
        Section::MainAndSide(main, side),
        Section::Halves(charts),
    ];
    sections.extend(trends::test_panel(&scope, &test).await?.map(Section::Full));
    let mut above = spans![Link::new("Tests", scope.path_with("/tests", &[]))];
    if !suite_name(&test).is_empty() {
        above.extend(spans![
            " / ",
            Link::new(&test.suite, scope.path_with("/tests", &[("suite", &test.suite)]))
        ]);
    }
    let controls = [scope.branch_or_all_menu(), window_control].into_iter().chain(issue).collect();
    let heading = Heading { title: test_name(&test).into(), above, controls, ..Heading::default() };
    scope.page(Tab::Tests, heading, sections, Some(format!("tests/{}", test.key())))
}

fn on_target<'a>(
    scope: &Scope,
    history: &'a History,
    (marks, timings): (&TestMarks<'_>, &HashMap<RunId, ResultSet>),
    (test, record): (TestId, &Record),
    target: &'a Target,
    jobs: Vec<JobId>,
) -> Option<OnTarget<'a>> {
    let judged: Vec<_> = record.jobs.iter().filter(|job| jobs.contains(&job.lane.job)).collect();
    let runs = history.runs().filter(|run| jobs.contains(&run.job));
    let results: Vec<_> = runs.filter_map(|run| Some((run, marks.verdict(run, test)?))).collect();
    if results.is_empty() && judged.is_empty() {
        return None;
    }
    // The target's other jobs say nothing about this test, even while they are queued.
    let jobs = Vec::from_iter(results.iter().map(|(run, _)| run.job).collect::<BTreeSet<_>>());
    let commits = per_commit(&history.recent(COMMITS as usize), &jobs);
    let ran = results.iter().map(|&(_, verdict)| verdict).filter(|verdict| verdict.ran());
    let mut strip = scope.test_strip(marks, &commits, test);
    Some(OnTarget {
        target,
        strip: strip.split_off(strip.len().saturating_sub(STRIP_COMMITS)),
        state: judged.iter().map(|job| job.state).min(),
        flakes: judged.iter().map(|job| job.rate).sum(),
        failures: Rate::of(ran.map(|verdict| verdict == Verdict::Failed)),
        seconds: results
            .iter()
            .filter_map(|&(run, _)| Some((run, timings.get(&run.id)?.get(test)?.seconds()?)))
            .collect(),
    })
}

/// For a test with no result that counts as evidence.
fn unjudged(
    scope: &Scope,
    targets: &[OnTarget<'_>],
    failed: &[(&IndexedRun, &FailedResult)],
) -> Banner {
    let (mark, headline) = match targets.iter().any(|on| on.failures.total > 0) {
        _ if !failed.is_empty() => (
            Mark::NotRun,
            "Has failed only in runs that prove nothing, such as a fork's or a bad machine's"
                .into(),
        ),
        true => (Mark::NotRun, "Has no result in the last 30 days that can be judged".into()),
        false if targets.is_empty() => (Mark::NotRun, format!("No result{}", scope.on_branch())),
        false => (Mark::Skipped, "Skipped or expected to fail wherever it is reported".into()),
    };
    Banner::new(mark, headline, Vec::new())
}

fn rerun_panel(test: &Test) -> Panel {
    let guess = guess_runner(&test.suite, &test.name);
    let runners =
        guess.map_or(vec![Runner::Pytest, Runner::Gtest, Runner::Ctest], |runner| vec![runner]);
    let step = |runner: Runner| Step {
        text: spans![format!("With {runner}:")],
        command: rerun_command(runner, &test.suite, &test.name),
    };
    let note = if guess.is_some() {
        "Its runner is told from its name"
    } else {
        "Its name does not tell its runner"
    };
    Panel::new("Run it again", Body::Steps(runners.into_iter().map(step).collect())).note(note)
}

fn history_panel(scope: &Scope, targets: &[OnTarget<'_>], commits: usize) -> Panel {
    let scale = flaky::interval_scale(targets.iter().map(|on| on.flakes));
    let fraction =
        |rate: Rate| Content::Figure(format!("{} / {}", number(rate.count), number(rate.total)));
    let rows = targets.iter().map(|on| {
        let spread = Spread::of(on.seconds.iter().map(|&(_, seconds)| seconds));
        vec![
            Content::Name(scope.target_link(on.target), on.target.details()),
            on.state.map_or(Content::Brief(String::new()), |state| {
                Content::Status(state.into(), capitalised(state.as_str()))
            }),
            Content::Strip(on.strip.clone()),
            fraction(on.failures),
            fraction(on.flakes),
            Content::Interval { rate: on.flakes, scale },
            Content::Figure(spread.map(|spread| duration(spread.median)).unwrap_or_default()),
        ]
    });
    let recent =
        format!("Last {}, newest on the right", count(commits.min(STRIP_COMMITS), "commit"));
    let headers = [
        "Target",
        "State",
        &recent,
        "Failed / runs",
        "Flakes / runs",
        "Flake rate, 90% interval",
        "Median",
    ];
    Panel::new("History", Body::Table(Table::new(&headers, rows)))
        .note(format!(
            "Failures over {}{} · flakes over 30 days, with its pulls",
            count(commits, "commit"),
            scope.on_branch()
        ))
        .when_empty("It has no result here. It may have run on another branch.")
}

async fn duration_panel(scope: &Scope, targets: &[OnTarget<'_>]) -> WebResult<Panel> {
    let median = |on: &OnTarget<'_>| {
        Spread::of(on.seconds.iter().map(|&(_, seconds)| seconds))
            .map_or(0.0, |spread| spread.median)
    };
    let mut slowest: Vec<&OnTarget<'_>> =
        targets.iter().filter(|on| !on.seconds.is_empty()).collect();
    slowest.sort_by(|a, b| median(b).total_cmp(&median(a)));
    let which = if slowest.len() > MAX_LINES {
        format!(", on the {MAX_LINES} slowest targets")
    } else {
        String::new()
    };
    slowest.truncate(MAX_LINES);
    let runs: Vec<&Run> = slowest.iter().flat_map(|on| &on.seconds).map(|&(run, _)| run).collect();
    let timeline = scope.timeline(&runs, scope.chosen_window()).await?;
    let line = |on: &&OnTarget<'_>| {
        let spreads = timeline.spreads(on.seconds.iter().copied());
        Series {
            name: on.target.title(),
            values: spreads.into_iter().map(|spread| Some(spread?.median)).collect(),
        }
    };
    let body = match slowest[..] {
        [only] => timeline.duration_chart(only.seconds.iter().copied()),
        _ => Body::Chart(timeline.chart(
            ChartStyle::Lines,
            Unit::Seconds,
            slowest.iter().map(line).collect(),
        )),
    };
    Ok(Panel::new("Duration", body)
        .note(format!("Median of its passes {}{which}", timeline.pace()))
        .when_empty("It has no pass with a duration in this time."))
}

async fn failure_panel(
    scope: &Scope,
    newest_first: &[(&IndexedRun, &FailedResult)],
) -> WebResult<Panel> {
    let mut by_signature = HashMap::<_, Vec<(&IndexedRun, &FailedResult)>>::new();
    newest_first
        .iter()
        .for_each(|&failure| by_signature.entry(failure.1.signature).or_default().push(failure));
    let mut groups = Vec::from_iter(by_signature.into_values());
    groups.sort_by_key(|group| (Reverse(group.len()), group[0].1.signature));
    groups.truncate(MAX_GROUPS);
    let texts = scope.texts(Vec::from_iter(groups.iter().map(|group| *group[0].1))).await?;
    let items = groups.iter().map(|group| {
        let ((latest, row), (first, _)) = (group[0], group[group.len() - 1]);
        let places = on_targets(group.iter().map(|(indexed, _)| scope.target_of(indexed.run())));
        let detail = spans![
            format!("First seen {}{places} · this text is from ", day(first.run().at)),
            scope.commit_link(&latest.commit)
        ];
        let mut item = failures::item(
            groups::outcome(scope, latest, row).0,
            texts.get(&row.text),
            detail,
            64 << 10,
        );
        item.title.href = group
            .iter()
            .any(|(indexed, _)| indexed.is_evidence())
            .then(|| scope.group_path(row.signature));
        Item { aside: format!("{} of {}", group.len(), newest_first.len()), ..item }
    });
    Ok(Panel::new("Failure messages", Body::Items(items.collect()))
        .note("Grouped with numbers, addresses and temporary paths ignored")
        .when_empty("It has not failed in 30 days."))
}
