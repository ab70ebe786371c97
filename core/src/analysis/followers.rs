//! Failures that follow one runner: a test, or a whole job, fails there and passes on the others.

use foldhash::{HashMap, HashSet};

use super::field::{Field, Ix, Machine, Placed};
use super::records::failed_as_a_whole;
use crate::model::ids::{JobId, TestId};
use crate::model::signature::Signature;

/// One change can fail again and again on whichever runner it gets.
const MIN_CHANGES: usize = 3;
/// The chance below which luck is ruled out. There are many flaky tests, and one of them will
/// favour a runner, so it takes more where the test also passes there.
const MAX_CHANCE: f64 = 0.01;
const MAX_CHANCE_IF_INTERMITTENT: f64 = 0.0001;

/// For each run with such failures, their tests. `None` is the job as a whole.
pub type Followers = HashMap<Ix, HashSet<Option<TestId>>>;

/// One way of failing in one job.
type Failure = (JobId, Option<TestId>, Signature);

fn failures(placed: &Placed) -> impl Iterator<Item = Failure> {
    let job = placed.lane.job;
    let tests = placed.entry.rows.iter().map(move |row| (job, Some(row.test), row.signature));
    tests.chain(failed_as_a_whole(placed.run()).then_some((job, None, Signature::default())))
}

pub fn find(field: &Field) -> Followers {
    let is_named = |placed: &Placed| !matches!(field.machines[placed.machine], Machine::Unnamed(_));
    let mut by_job = HashMap::<JobId, Vec<Ix>>::default();
    for (run, placed) in field.runs.iter().enumerate() {
        if placed.is_evidence() && placed.run().is_decided() {
            by_job.entry(placed.lane.job).or_default().push(run);
        }
    }
    by_job.retain(|_, runs| {
        runs.iter().any(|&run| field.runs[run].machine != field.runs[runs[0]].machine)
    });
    // The runs with each failure, or none once it has come on two machines.
    let mut seen = HashMap::<Failure, Vec<Ix>>::default();
    for &run in by_job.values().flatten() {
        for failure in failures(&field.runs[run]) {
            let is_on_same_machine = |runs: &[Ix]| {
                runs.first()
                    .is_some_and(|&first| field.runs[first].machine == field.runs[run].machine)
            };
            seen.entry(failure)
                .and_modify(|runs| {
                    if is_on_same_machine(runs) { runs.push(run) } else { *runs = Vec::new() }
                })
                .or_insert_with(|| vec![run]);
        }
    }
    let mut followers = Followers::default();
    for ((job, test, _), failed) in seen {
        if failed.len() >= MIN_CHANGES
            && is_named(&field.runs[failed[0]])
            && follows(field, test, &failed, &by_job[&job])
        {
            for run in failed {
                followers.entry(run).or_default().insert(test);
            }
        }
    }
    followers
}

/// Whether luck would hardly have put all the `failed` runs on one machine, among the job's `runs`
/// from the first of them to the last.
fn follows(field: &Field, test: Option<TestId>, failed: &[Ix], runs: &[Ix]) -> bool {
    let machine = field.runs[failed[0]].machine;
    let changes = HashSet::from_iter(failed.iter().map(|&run| field.runs[run].origin));
    let has_passed = |run: Ix| match test {
        Some(test) => field.ran(run).contains(test.0) && field.runs[run].entry.row(test).is_none(),
        None => !failed_as_a_whole(field.runs[run].run()),
    };
    // A pull on an older base passes while the branch is broken, whatever its runner.
    let is_comparable =
        |run: Ix| field.runs[run].on_main() || changes.contains(&field.runs[run].origin);
    let meanwhile =
        super::presence::within(runs, &(failed[0]..=failed[failed.len() - 1]), |&run| run);
    let passes = meanwhile.iter().filter(|&&run| is_comparable(run) && has_passed(run));
    let passes_here = passes.clone().filter(|&&run| field.runs[run].machine == machine).count();
    let here = changes.len() + passes_here;
    let all = changes.len() + passes.count();
    let chance: f64 =
        (0..changes.len()).map(|drawn| (here - drawn) as f64 / (all - drawn) as f64).product();
    let is_steady = 4 * passes_here <= changes.len();
    changes.len() >= MIN_CHANGES
        && chance < if is_steady { MAX_CHANCE } else { MAX_CHANCE_IF_INTERMITTENT }
}
