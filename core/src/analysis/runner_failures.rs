//! Failures that follow one runner: a test, or a whole job, fails there and passes on the others.

use foldhash::{HashMap, HashSet};

use super::indexes::RunIdx;
use super::records::failed_as_a_whole;
use super::run_index::{IndexedRun, Machine, RunIndex};
use crate::model::ids::{JobId, TestId};
use crate::model::signature::Signature;

/// One change can fail again and again on whichever runner it gets.
const MIN_CHANGES: usize = 3;
/// The chance below which luck is ruled out. There are many flaky tests, and one of them will
/// favour a runner, so it takes more where the test also passes there.
const MAX_CHANCE: f64 = 0.01;
const MAX_CHANCE_IF_INTERMITTENT: f64 = 0.0001;

/// For each run with such failures, their tests. `None` is the job as a whole.
pub type RunnerFailures = HashMap<RunIdx, HashSet<Option<TestId>>>;

/// One way of failing in one job.
type Failure = (JobId, Option<TestId>, Signature);

fn failures(indexed: &IndexedRun) -> impl Iterator<Item = Failure> {
    let job = indexed.lane.job;
    let tests = indexed
        .summary
        .failed_results
        .iter()
        .map(move |result| (job, Some(result.test), result.signature));
    tests.chain(failed_as_a_whole(indexed.run()).then_some((job, None, Signature::default())))
}

/// Finds the failures that have come on one named machine only, too often for luck.
pub fn find(run_index: &RunIndex) -> RunnerFailures {
    let is_named =
        |indexed: &IndexedRun| !matches!(run_index.machines[indexed.machine], Machine::Unnamed(_));
    let mut by_job = HashMap::<JobId, Vec<RunIdx>>::default();
    for (run, indexed) in run_index.iter() {
        if indexed.is_evidence() && indexed.run().is_decided() {
            by_job.entry(indexed.lane.job).or_default().push(run);
        }
    }
    by_job.retain(|_, runs| {
        runs.iter().any(|&run| run_index.runs[run].machine != run_index.runs[runs[0]].machine)
    });
    // The runs with each failure, or none once it has come on two machines.
    let mut seen = HashMap::<Failure, Vec<RunIdx>>::default();
    for &run in by_job.values().flatten() {
        for failure in failures(&run_index.runs[run]) {
            let is_on_same_machine = |runs: &[RunIdx]| {
                runs.first().is_some_and(|&first| {
                    run_index.runs[first].machine == run_index.runs[run].machine
                })
            };
            seen.entry(failure)
                .and_modify(|runs| {
                    if is_on_same_machine(runs) { runs.push(run) } else { *runs = Vec::new() }
                })
                .or_insert_with(|| vec![run]);
        }
    }
    let mut runner_failures = RunnerFailures::default();
    for ((job, test, _), failed) in seen {
        if failed.len() >= MIN_CHANGES
            && is_named(&run_index.runs[failed[0]])
            && follows(run_index, test, &failed, &by_job[&job])
        {
            for run in failed {
                runner_failures.entry(run).or_default().insert(test);
            }
        }
    }
    runner_failures
}

/// Whether luck would hardly have put all the `failed` runs on one machine, among the job's `runs`
/// from the first of them to the last.
fn follows(run_index: &RunIndex, test: Option<TestId>, failed: &[RunIdx], runs: &[RunIdx]) -> bool {
    let machine = run_index.runs[failed[0]].machine;
    let changes = HashSet::from_iter(failed.iter().map(|&run| run_index.runs[run].origin));
    let has_passed = |run: RunIdx| match test {
        Some(test) => {
            run_index.ran(run).contains(test.0)
                && run_index.runs[run].summary.result(test).is_none()
        }
        None => !failed_as_a_whole(run_index.runs[run].run()),
    };
    // A pull on an older base passes while the branch is broken, whatever its runner.
    let is_comparable = |run: RunIdx| {
        run_index.runs[run].on_main() || changes.contains(&run_index.runs[run].origin)
    };
    let meanwhile =
        super::trusted_runs::within(runs, &(failed[0]..=failed[failed.len() - 1]), |&run| run);
    let passes = meanwhile.iter().filter(|&&run| is_comparable(run) && has_passed(run));
    let passes_here = passes.clone().filter(|&&run| run_index.runs[run].machine == machine).count();
    let here = changes.len() + passes_here;
    let all = changes.len() + passes.count();
    let chance: f64 =
        (0..changes.len()).map(|drawn| (here - drawn) as f64 / (all - drawn) as f64).product();
    let is_steady = 4 * passes_here <= changes.len();
    changes.len() >= MIN_CHANGES
        && chance < if is_steady { MAX_CHANCE } else { MAX_CHANCE_IF_INTERMITTENT }
}
