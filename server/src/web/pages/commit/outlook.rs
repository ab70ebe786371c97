//! What a commit still awaits, which targets it has covered, and how its tests differ from its base's.

use std::collections::BTreeSet;

use steady_app::{Body, Content, Control, Link, Mark, Panel, Table};
use steady_core::analysis::{Coverage, skips};
use steady_core::model::enums::RunState;
use steady_core::model::ids::JobId;
use steady_core::model::run::Run;
use steady_core::model::target_coverage::TargetCoverage;
use steady_core::stats::Spread;
use steady_core::text::format::{count, duration};
use steady_core::verdict::changes::Change;

use crate::answers::{Scope, TestedCommit, summary};
use crate::web::WebResult;
use crate::web::pages::compare;
use crate::web::pages::failures::cause_name;
use crate::web::pages::marks::{runs_mark, runs_of};

const MAX_AWAITED: usize = 20;
const MAX_CHANGES: usize = 20;
/// A job's usual times are those of so many of its latest runs.
const USUAL_RUNS: usize = 20;

impl Scope {
    /// A job's median times in the queue and running.
    fn usual_seconds(&self, job: JobId) -> Option<(f64, f64)> {
        let runs = self.analysis.runs().iter().rev().map(|indexed| indexed.run());
        let recent: Vec<&Run> =
            runs.filter(|run| run.job == job && run.is_decided()).take(USUAL_RUNS).collect();
        let median = |part: fn(&&Run) -> Option<f64>| {
            Spread::of(recent.iter().filter_map(part)).map(|spread| spread.median)
        };
        Some((median(|run| run.queue_seconds).unwrap_or(0.0), median(|run| run.seconds)?))
    }

    /// How much longer a run will take, if it goes as usual. Below zero, it is late.
    fn seconds_to_go(&self, run: &Run) -> Option<f64> {
        let ((queue, running), so_far) =
            (self.usual_seconds(run.job)?, self.now.seconds_since(run.at));
        Some(if run.state == RunState::Queued {
            (queue - so_far).max(0.0) + running
        } else {
            running - so_far
        })
    }

    /// Until the last of some runs should end.
    pub(in crate::web::pages) fn time_to_go(&self, runs: &[Run]) -> Option<f64> {
        let awaited = runs.iter().filter(|run| run.awaited && run.standing.latest);
        awaited
            .filter_map(|run| self.seconds_to_go(run))
            .filter(|&seconds| seconds > 0.0)
            .max_by(f64::total_cmp)
    }
}

pub fn awaited(scope: &Scope, runs: &[Run], coverage: &Coverage<'_>) -> Option<Panel> {
    let target = |run: &Run| Content::Tags(vec![scope.target_link(scope.target_of(run))]);
    let begun = runs.iter().filter(|run| run.awaited && run.standing.latest).map(|run| {
        let (mark, verb) = if run.state == RunState::Queued {
            (Mark::Queued, "Queued")
        } else {
            (Mark::Running, "Running")
        };
        let so_far = if run.timed {
            format!(" for {}", duration(scope.now.seconds_since(run.at)))
        } else {
            String::new()
        };
        let to_go = scope.seconds_to_go(run).map(|seconds| {
            if seconds > 0.0 {
                format!("about {}", duration(seconds))
            } else {
                "later than usual".into()
            }
        });
        let name = Content::Name(Link::outside(&run.name, run.url.as_deref()), String::new());
        vec![
            name,
            target(run),
            Content::Status(mark, format!("{verb}{so_far}")),
            Content::Figure(to_go.unwrap_or("unknown".into())),
        ]
    });
    let absent = coverage
        .expected
        .iter()
        .filter(|usual| !runs.iter().any(|run| run.job == usual.job || skips(run, usual)))
        .map(|usual| {
            let takes = scope
                .usual_seconds(usual.job)
                .map(|(queue, running)| format!("takes {}", duration(queue + running)));
            let name = Content::Name(
                scope.job_link(usual.job),
                "It runs on nearly every commit like this".into(),
            );
            vec![
                name,
                target(usual),
                Content::Status(Mark::NotRun, "Has not come".into()),
                Content::Figure(takes.unwrap_or_default()),
            ]
        });
    let rows: Vec<_> = begun.chain(absent).collect();
    let note = count(rows.len(), "run");
    let table = Table::new(
        &["Check", "Target", "State", "Expected in"],
        rows.into_iter().take(MAX_AWAITED),
    );
    (!table.rows.is_empty()).then(|| Panel::new("Still awaited", Body::Table(table)).note(note))
}

pub fn targets(scope: &Scope, runs: &[Run], coverage: &Coverage<'_>) -> Option<Panel> {
    let mut rows = Vec::new();
    let covered = scope.target_coverage(runs);
    for (target, jobs, target_coverage) in &covered {
        let own = runs_of(runs, jobs);
        let lacking: u64 = coverage
            .lacking
            .iter()
            .filter(|(run, _)| jobs.contains(&run.job))
            .map(|(_, tests)| tests)
            .sum();
        let (mark, words) = match (scope.blame(&own), target_coverage) {
            (Some(cause), _) => (cause.into(), cause_name(cause).into()),
            (_, TargetCoverage::NotRun) => (Mark::NotRun, "Not tested".into()),
            (_, TargetCoverage::BuiltOnly) => (Mark::NotRun, "Built, not tested".into()),
            _ => match runs_mark(&Vec::from_iter(
                own.iter().copied().filter(|run| run.state != RunState::Skipped),
            )) {
                Mark::Passed | Mark::Flaky if target.emulated => {
                    (Mark::NotRun, "Only emulated".into())
                }
                Mark::Passed | Mark::Flaky => (Mark::Tick, "Passed".into()),
                mark => (mark, mark.label().into()),
            },
        };
        let below = if lacking > 0 {
            format!("Lacks {} of its base", count(lacking, "test"))
        } else {
            target.details()
        };
        rows.push((
            mark,
            vec![Content::Name(scope.target_link(target), below), Content::Status(mark, words)],
        ));
    }
    rows.sort_by_key(|&(mark, _)| mark);
    let tested = covered
        .iter()
        .filter(|(.., target_coverage)| *target_coverage == TargetCoverage::Tested)
        .count();
    let table = Table::new(&["Target", "Outcome"], rows.into_iter().map(|(_, cells)| cells));
    (covered.len() > 1 || tested < covered.len()).then(|| {
        Panel::new("Coverage", Body::Table(table))
            .note(format!("Tested on {tested} of {}", count(covered.len(), "target")))
    })
}

/// The tests that a pull adds, removes, fixes or slows, in the jobs that have ended and have a base.
pub async fn changes(scope: &Scope, head: &TestedCommit) -> WebResult<Option<Panel>> {
    let (mut before, mut after, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
    for run in head.runs.iter().filter(|run| run.counts.tests() > 0 && seen.insert(run.job)) {
        let base = scope.analysis.base_runs(run);
        if !base.is_empty() {
            before.extend(base.into_iter().map(|run| scope.analysis.run(run).clone()));
            after.extend(runs_of(&head.runs, &[run.job]).into_iter().cloned());
        }
    }
    let mut all = scope.differences(&before, &after).await?;
    all.retain(|found| {
        found.test.is_some() && found.is_telling() && found.change > Change::StillFailing
    });
    // A failure on the base that is not seen here may only be a flake.
    let is_flake = |found: &crate::answers::Difference| {
        let subject = found.test.map(|changed| steady_core::analysis::Subject::Test(changed.test));
        let reasons = before
            .iter()
            .filter(|run| run.job == found.job)
            .filter_map(|run| scope.analysis.reason(run, subject?));
        reasons.map(|reason| reason.cause()).any(|cause| !cause.blocks(true))
    };
    all.retain(|found| found.change != Change::Fixed || !is_flake(found));
    let note = summary(&all);
    let shown: Vec<_> = all
        .chunk_by(|a, b| a.change == b.change)
        .flat_map(|alike| alike.iter().take(MAX_CHANGES / 2))
        .copied()
        .collect();
    let whole = scope.base_of(&head.runs).map(|base| {
        Control::Link(Link::new(
            "The whole comparison",
            scope.compare_path(base.sha.as_str(), head.commit.sha.as_str()),
        ))
    });
    let panel = Panel::new("Tests changed", Body::Table(compare::table(scope, &shown).await?))
        .note(note)
        .footer("", Vec::from_iter(whole));
    Ok((!all.is_empty()).then_some(panel))
}
