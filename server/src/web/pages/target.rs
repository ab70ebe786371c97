//! `targets/{id}`: is this target healthy, and what fails only here?

use std::collections::{HashMap, HashSet};

use steady_app::{
    Banner, Body, ChartStyle, Content, Control, Figure, Heading, Item, Link, Mark, Panel, Section,
    Series, Tab, Table, Unit, spans,
};
use steady_core::analysis::Trust;
use steady_core::model::enums::{Cause, Health, RunState, Verdict};
use steady_core::model::ids::TestId;
use steady_core::model::run::Run;
use steady_core::model::target::on_targets;
use steady_core::stats::{Rate, Spread};
use steady_core::text::format::{count, duration, number, percent};
use steady_store::RunQuery;

use super::frame::{branch_name, capitalised, day, dotted, suite_name};
use super::marks::per_commit;
use super::targets::{PASS_RATE_DAYS, TargetFacts, family, finding, flake_rates, flaked_runs};
use super::timeline::{Timeline, run_times};
use super::{PageResult, failures, runners, versus};
use crate::answers::{History, Scope, TargetHealth, runner_evidence};
use crate::web::{WebError, WebResult};

const COMMITS: u32 = 40;
const MAX_TESTS: usize = 30;
const MAX_RUNNERS: usize = 10;

pub async fn page(scope: Scope) -> PageResult {
    let id: String = scope.here.segment("id")?;
    let (branch, window) = (scope.branch(), scope.chosen_window());
    let (latest, facts) = (scope.health_history(branch).await?, TargetFacts::load(&scope).await?);
    let target = scope.health(&latest, branch).into_iter().find(|target| target.target.id() == id);
    let target = target.ok_or_else(|| {
        WebError::not_found(format!("{} has no target with this id", scope.project.name))
    })?;
    let history = scope.recent_history(scope.branch_or_all(), COMMITS).await?;
    let query =
        RunQuery { jobs: &target.job_ids, since: window.start(), branch: scope.branch_or_all() };
    let runs = scope.runs(query).await?;
    let timeline = scope.timeline(&Vec::from_iter(&runs), window).await?;

    let pass_rate = facts.pass_rate(&target.job_ids);
    let run_time = Spread::of(run_times(&runs).map(|(_, seconds)| seconds));
    let flake_rate = flake_rates(&scope).remove(target.target).unwrap_or_default();
    let failing: u32 = target.runs().map(Run::open_failures).sum();
    let figures = vec![
        Figure::new(
            format!("Runs passing, {PASS_RATE_DAYS} days"),
            pass_rate.share().map(percent),
            format!("{} of {}", number(pass_rate.count), count(pass_rate.total, "run")),
        ),
        Figure::new(
            format!("Runs with a flake, {PASS_RATE_DAYS} days"),
            flake_rate.share().map(percent),
            count(target.flaky, "flaky test"),
        )
        .linked(scope.path_with("/flaky", &[("target", &id)])),
        Figure::new(
            format!("Median run time, {} days", window.days),
            run_time.map(|spread| duration(spread.median)),
            run_time
                .map(|spread| format!("95th percentile {}", duration(spread.p95)))
                .unwrap_or_default(),
        ),
        Figure::new(
            "Tests run",
            Some(number(target.tests_run())),
            format!("{} failing, in each job's latest result", number(failing)),
        ),
        Figure::new(
            "Tests disabled here",
            Some(number(scope.disabled_on(target.target).await?)),
            "By imported lists",
        )
        .linked(scope.path_with("/expectations", &[("target", &id)])),
        Figure::new("Device", facts.origin(&target).map(Into::into), family(target.target)),
    ];
    let mut sections =
        vec![Section::Banner(verdict(&scope, &latest, &target)), Section::Figures(figures)];
    sections.extend(coverage_gaps(&scope, &target).map(Section::Full));
    let open = scope.open_failures(Vec::from_iter(target.runs())).await?;
    sections.extend(
        failures::panel(&scope, "Failing now", &Vec::from_iter(&open)).await?.map(Section::Full),
    );
    let peers = runners::ranked(
        scope.analysis.runners().iter().filter(|runner| runner.target == *target.target),
    );
    let table = Table::new(
        &runners::HEADERS,
        peers.iter().take(MAX_RUNNERS).map(|runner| runners::row(&scope, runner)),
    );
    let all = (peers.len() > MAX_RUNNERS).then(|| {
        Control::Link(Link::new(
            format!("All {}", peers.len()),
            scope.path_with("/runners", &[("target", &id)]),
        ))
    });
    sections.extend([
        Section::Full(
            Panel::new("Runners", Body::Table(table))
                .when_empty(runners::NO_RUNNERS)
                .footer(runners::DIRTY, Vec::from_iter(all)),
        ),
        Section::Full(only_here(&scope, &history, &target).await?),
        Section::Halves(charts(&scope, &timeline, &runs)),
        Section::Full(jobs(&scope, &history, &target, &runs)),
    ]);
    let heading = Heading {
        title: target.target.title(),
        above: spans![Link::new("Targets", scope.path_with("/targets", &[]))],
        below: spans![dotted([
            target.target.description(),
            format!("health on {}", branch_name(branch))
        ])],
        controls: versus::menu(&scope, &id, "")
            .into_iter()
            .chain([scope.branch_menu(), scope.window_control()])
            .collect(),
        unseen: false,
    };
    scope.page(Tab::Targets, heading, sections, Some("targets".into()))
}

fn verdict(scope: &Scope, history: &History, target: &TargetHealth<'_>) -> Banner {
    let (title, finding) = (target.target.title(), finding(scope, target));
    let failures = scope.analysis.failures_by_cause(target.runs());
    let is_proved =
        failures.iter().any(|failure| matches!(failure.cause(), Cause::New | Cause::BrokenOnBase));
    let headline = match target.health {
        Health::Failing if is_proved => {
            format!("{title} has {finding}: it is the code, not a machine")
        }
        Health::Failing => format!(
            "{title} has {finding}; it is too early to say whether the code or a machine is at fault"
        ),
        Health::RunnerFault => format!("{title} has a machine at fault, not the code"),
        Health::Untested if !target.dark.is_empty() => {
            format!("{title} {}", target.dark[0].how.headline())
        }
        Health::Flaky => format!("{title} is passing, with {finding}"),
        health => format!("{title} is {health}. {finding}."),
    };
    if let Some(runner) = target.bad_runners.first() {
        let evidence = runner.bad_periods.last().map(runner_evidence).unwrap_or_default();
        let also = if target.health == Health::Failing { "Besides, " } else { "" };
        return Banner::new(
            target.health,
            headline,
            spans![also, scope.runner_link(runner), format!(" is bad: {evidence}")],
        );
    }
    let decisive = target
        .runs()
        .filter(|run| run.is_failing() == (target.health == Health::Failing))
        .max_by_key(|run| run.at);
    let Some((run, commit)) = decisive.and_then(|run| Some((run, history.commit(run.commit)?)))
    else {
        return Banner::new(target.health, headline, Vec::new());
    };
    let detail = spans![
        format!("The job “{}” last ran on ", scope.jobs[run.job].name),
        scope.commit_link(commit),
        format!(", {}.", scope.ago(run.at))
    ];
    let see = run
        .is_failing()
        .then(|| Control::PrimaryButton(Link::new("See the failures", scope.commit_path(commit))));
    Banner { controls: Vec::from_iter(see), ..Banner::new(target.health, headline, detail) }
}

fn coverage_gaps(scope: &Scope, target: &TargetHealth<'_>) -> Option<Panel> {
    let items = target.dark.iter().map(|dark| {
        let indexed = &scope.analysis.runs()[dark.run];
        let detail = spans![format!("{} See ", dark.how), scope.commit_link(&indexed.commit), "."];
        let title = Link::plain(format!("{} {}", target.target.title(), dark.how.headline()));
        Item {
            aside: format!("Since {}", day(dark.since)),
            ..Item::new(Mark::NotRun, title, detail)
        }
    });
    (!target.dark.is_empty()).then(|| Panel::new("Going dark", Body::Items(items.collect())))
}

fn charts(scope: &Scope, timeline: &Timeline, runs: &[Run]) -> Vec<Panel> {
    let (decided, flaked) = (|| runs.iter().filter(|run| run.is_decided()), flaked_runs(scope));
    let share = |name: &str, rate: &dyn Fn(&Run) -> Rate| {
        let steps = timeline.split(decided().map(|run| (run, rate(run))));
        Series {
            name: name.into(),
            values: steps
                .into_iter()
                .map(|rates| rates.into_iter().sum::<Rate>().share())
                .collect(),
        }
    };
    let shares = vec![
        share("Runs pass", &|run| Rate::of([run.state == RunState::Passed])),
        share("Tests pass", &|run| Rate {
            count: u64::from(run.tests_run() - run.counts.failed),
            total: run.tests_run().into(),
        }),
        share("Runs flake", &|run| Rate::of([flaked.contains(&run.id)])),
    ];
    // Each job and shard counts once a step, with its largest run.
    let size = |name: &str, of: fn(&Run) -> u32| {
        let total = |runs: Vec<&Run>| {
            let mut parts = HashMap::<_, u32>::new();
            for run in runs {
                let most = parts.entry((run.job, run.shard)).or_default();
                *most = of(run).max(*most);
            }
            (!parts.is_empty()).then(|| parts.into_values().map(f64::from).sum())
        };
        Series {
            name: name.into(),
            values: timeline
                .split(decided().map(|run| (run, run)))
                .into_iter()
                .map(total)
                .collect(),
        }
    };
    let sizes = vec![size("Run", Run::tests_run), size("Skipped", |run| run.counts.skipped)];
    let panels = [
        (
            "Pass and flake rates",
            Body::Chart(timeline.chart(ChartStyle::Lines, Unit::Share, shares)),
        ),
        ("Tests run", Body::Chart(timeline.chart(ChartStyle::Lines, Unit::Count, sizes))),
        (
            "Queue time",
            timeline.duration_chart(decided().filter_map(|run| Some((run, run.queue_seconds?)))),
        ),
        ("Run time", timeline.duration_chart(run_times(runs))),
    ];
    panels.map(|(title, body)| Panel::new(title, body).note(capitalised(timeline.pace()))).into()
}

fn jobs(scope: &Scope, history: &History, target: &TargetHealth<'_>, runs: &[Run]) -> Panel {
    let commits = history.recent(COMMITS as usize);
    let rows = target.job_ids.iter().map(|&id| {
        let (job, runs) =
            (&scope.jobs[id], runs.iter().filter(move |run| run.job == id && run.is_decided()));
        let pass_rate = Rate::of(runs.clone().map(|run| run.state == RunState::Passed));
        let queue_time = Spread::of(runs.clone().filter_map(|run| run.queue_seconds));
        let run_time = Spread::of(run_times(runs).map(|(_, seconds)| seconds));
        vec![
            Content::Name(scope.job_link(id), job.workflow.clone()),
            Content::Strip(scope.run_strip(&commits, &[id], &job.name)),
            Content::Figure(pass_rate.share().map(percent).unwrap_or_default()),
            Content::Figure(queue_time.map(|spread| duration(spread.median)).unwrap_or_default()),
            Content::Figure(run_time.map(|spread| duration(spread.median)).unwrap_or_default()),
        ]
    });
    let recent = format!("Last {}{}", count(commits.len(), "commit"), scope.on_branch());
    Panel::new(
        "Jobs",
        Body::Table(Table::new(
            &["Job", &recent, "Runs passing", "Median queue", "Median run"],
            rows,
        )),
    )
}

/// The tests that failed here in the recent commits, and on no other target.
async fn only_here(
    scope: &Scope,
    history: &History,
    target: &TargetHealth<'_>,
) -> WebResult<Panel> {
    let (mut here, mut elsewhere) = (HashMap::<TestId, u32>::new(), HashSet::new());
    for (run, rows) in scope.rows(history.runs()).await? {
        let is_void = scope
            .analysis
            .index_of(run)
            .is_some_and(|run| scope.analysis.trust(run) != Trust::Trusted);
        for row in rows.iter().filter(|row| row.hard && row.machine_fault.is_none() && !is_void) {
            match target.job_ids.contains(&run.job) {
                true => *here.entry(row.test).or_default() += 1,
                false => drop(elsewhere.insert(row.test)),
            }
        }
    }
    let mut ids: Vec<TestId> =
        here.keys().copied().filter(|test| !elsewhere.contains(test)).collect();
    ids.sort_by_key(|test| (std::cmp::Reverse(here[test]), *test));
    let total = ids.len();
    ids.truncate(MAX_TESTS);

    let (tests, marks) =
        (scope.tests(ids.clone()).await?, scope.test_marks(history.runs(), &ids).await?);
    let commits = per_commit(&history.recent(COMMITS as usize), &target.job_ids);
    let (own, others): (Vec<&Run>, Vec<&Run>) =
        history.runs().partition(|run| target.job_ids.contains(&run.job));
    let rows = ids.iter().map(|&test| {
        let ran = |run: &&&Run| marks.verdict(run, test).is_some_and(Verdict::ran);
        let passes: Vec<&&Run> = others
            .iter()
            .filter(|run| {
                marks
                    .worst(&[run], test)
                    .is_some_and(|mark| matches!(mark, Mark::Passed | Mark::Flaky))
            })
            .collect();
        let elsewhere = match passes.len() {
            0 => "Not run elsewhere".into(),
            n => format!(
                "Passed {}{}",
                count(n, "time"),
                on_targets(passes.iter().map(|run| scope.target_of(run)))
            ),
        };
        vec![
            Content::Name(scope.test_link(&tests[test]), suite_name(&tests[test]).into()),
            Content::Strip(scope.test_strip(&marks, &commits, test)),
            Content::Figure(format!("{} / {}", here[&test], own.iter().filter(ran).count())),
            Content::Sentence(elsewhere),
        ]
    });
    let recent = format!("Last {}{}", count(commits.len(), "commit"), scope.on_branch());
    let more = if total > ids.len() {
        format!("The {} that failed most often are shown.", ids.len())
    } else {
        String::new()
    };
    Ok(Panel::new(
        "Fails only here",
        Body::Table(Table::new(&["Test", &recent, "Failed / runs", "Elsewhere"], rows)),
    )
    .note(if total > 0 { count(total, "test") } else { String::new() })
    .when_empty(format!(
        "No test failed here alone in the last {}.",
        count(commits.len(), "commit")
    ))
    .footer(more, Vec::new()))
}
