//! Mass failures: many tests that fail with one signature, as after a hang, or that start to fail in
//! one run, whatever they say.

use foldhash::{HashMap, HashSet};

use super::history_window::{FailedResult, TestSet};
use super::indexes::{BranchIdx, RunIdx};
use super::run_index::{IndexedRun, Lane, Machine, Position, RunIndex};
use crate::model::diagnosis::MachineFault;
use crate::model::ids::{JobId, TestId};
use crate::model::signature::Signature;

const MIN_TESTS: usize = 10;
const TESTS_THAT_ALWAYS_SUFFICE: usize = 50;
/// A run within three commits can repeat a mass failure.
const MAX_REPEAT_DISTANCE: Position = 6;
/// After so many runs in a row, a machine is taken to be the only one of its job.
const RUNS_UNTIL_ALONE: usize = 10;
/// A run is out of the ordinary with so many times as many new failures as its job usually has.
const TIMES_THE_USUAL: usize = 4;

/// The tests of one run that failed with one signature, if they are many.
#[derive(Debug)]
pub struct MassGroup {
    pub signature: Signature,
    pub tests: TestSet,
    /// It is over half of the run.
    pub total: bool,
    /// Another run lost the same tests in the same way, so the code is to blame.
    pub reproduced: bool,
    machine: bool,
}

/// The mass failures of each run.
pub fn find(run_index: &RunIndex, neighbours: &Neighbours) -> Vec<Vec<MassGroup>> {
    let mut passes = Passes::new(run_index);
    let mut groups: Vec<_> =
        run_index.ids().map(|run| of_run(run_index, run, &mut passes)).collect();
    let mut alike = HashMap::<Signature, Vec<(RunIdx, usize)>>::default();
    for (run, own) in run_index.ids().zip(&groups) {
        for (index, group) in own.iter().enumerate().filter(|(_, group)| !group.machine) {
            alike.entry(group.signature).or_default().push((run, index));
        }
    }
    let has_no_peer = have_no_peer(run_index);
    for places in alike.values() {
        for &(run, index) in places {
            let group = &groups[run][index];
            let can_confirm = |&other: &RunIdx| {
                other != run
                    && !may_be_the_machine(run_index, group, [run, other], has_no_peer[run])
            };
            let mut adjacent =
                neighbours.of(run_index, run).into_iter().flatten().filter(can_confirm);
            let is_reproduced = adjacent.any(|other| goes_on_in(run_index, group, other))
                || places.iter().any(|&(other, at)| {
                    can_confirm(&other)
                        && repeats(run_index, [(run, group), (other, &groups[other][at])])
                });
            groups[run][index].reproduced = is_reproduced;
        }
    }
    groups
}

/// The mass failures of one run, none of them marked as reproduced yet.
fn of_run(run_index: &RunIndex, run: RunIdx, passes: &mut Passes<'_>) -> Vec<MassGroup> {
    let summary = &run_index.runs[run].summary;
    if summary.failed_results.len() < MIN_TESTS {
        return Vec::new();
    }
    let mut by_signature = HashMap::<Signature, Vec<&FailedResult>>::default();
    summary
        .failed_results
        .iter()
        .for_each(|result| by_signature.entry(result.signature).or_default().push(result));
    by_signature.retain(|_, failed_results| failed_results.len() >= MIN_TESTS);
    let named = summary.ran.len() as usize;
    let mut results = named + summary.run.unnamed_passes.unwrap_or(0) as usize;
    if !by_signature.is_empty()
        && by_signature.values().all(|failed_results| 2 * failed_results.len() <= results)
    {
        // Tests that never pass here fail together in every run, which is no event.
        let never_passing = summary
            .failed_results
            .iter()
            .filter(|result| result.hard && !passes.any(summary.run.job, result.test));
        let never_passing: HashSet<TestId> = never_passing.map(|result| result.test).collect();
        by_signature.values_mut().for_each(|failed_results| {
            failed_results.retain(|result| !never_passing.contains(&result.test))
        });
        results -= never_passing.len().min(results);
    }
    let enough = results.div_ceil(50).clamp(MIN_TESTS, TESTS_THAT_ALWAYS_SUFFICE);
    let group = |(signature, failed_results): (Signature, Vec<&FailedResult>)| MassGroup {
        signature,
        tests: failed_results.iter().map(|result| result.test.0).collect(),
        total: 2 * failed_results.len() > results,
        reproduced: false,
        machine: failed_results
            .iter()
            .all(|result| result.machine_fault == Some(MachineFault::Certain)),
    };
    by_signature
        .into_iter()
        .filter(|(_, failed_results)| failed_results.len() >= enough)
        .map(group)
        .collect()
}

/// For each run, whether its machine is the only one that its job has used since well before it.
fn have_no_peer(run_index: &RunIndex) -> Vec<bool> {
    let mut by_job = HashMap::<JobId, Vec<RunIdx>>::default();
    let is_evidence =
        |(_, indexed): &(RunIdx, &IndexedRun)| indexed.run().is_decided() && indexed.is_evidence();
    for (run, indexed) in run_index.iter().filter(is_evidence) {
        by_job.entry(indexed.lane.job).or_default().push(run);
    }
    let mut has_no_peer = vec![false; run_index.runs.len()];
    for runs in by_job.values() {
        let mut stints =
            runs.chunk_by(|&a, &b| run_index.runs[a].machine == run_index.runs[b].machine);
        let latest = stints.next_back().unwrap_or_default();
        let settling = if stints.next().is_some() { RUNS_UNTIL_ALONE } else { 0 };
        latest.iter().skip(settling).for_each(|&run| has_no_peer[run] = true);
    }
    has_no_peer
}

/// A machine is blamed for losing a whole run twice only where another could have shown that the
/// code is sound. Unnamed machines may well differ.
fn may_be_the_machine(
    run_index: &RunIndex,
    group: &MassGroup,
    runs: [RunIdx; 2],
    has_no_peer: bool,
) -> bool {
    let [own, theirs] = runs.map(|run| &run_index.runs[run]);
    let cannot_tell = has_no_peer || matches!(run_index.machines[own.machine], Machine::Unnamed(_));
    group.total && own.machine == theirs.machine && !(cannot_tell && own.origin != theirs.origin)
}

/// Whether half of a group's tests fail in another run too, in any words.
fn goes_on_in(run_index: &RunIndex, group: &MassGroup, other: RunIdx) -> bool {
    let failed_results = run_index.runs[other]
        .summary
        .failed_results
        .iter()
        .filter(|result| result.hard && result.machine_fault.is_none());
    2 * failed_results.filter(|result| group.tests.contains(result.test.0)).count() as u64
        >= group.tests.len()
}

/// Whether a run of the same change, or of one nearby, lost the very same tests.
fn repeats(
    run_index: &RunIndex,
    [(run, group), (other, again)]: [(RunIdx, &MassGroup); 2],
) -> bool {
    let own = &run_index.runs[run];
    let theirs = &run_index.runs[other];
    let is_near = own.branch == theirs.branch
        && (own.position - theirs.position).abs() <= MAX_REPEAT_DISTANCE;
    let can_tell = theirs.is_evidence() || (!own.is_evidence() && own.origin == theirs.origin);
    if !can_tell || !(own.origin == theirs.origin || is_near) {
        return false;
    }
    let shared = group.tests.intersection_len(&again.tests);
    let union = group.tests.intersection_len(run_index.ran(other))
        + again.tests.intersection_len(run_index.ran(run))
        - shared;
    shared >= MIN_TESTS as u64 && 100 * shared >= 98 * union
}

/// Whether a test has ever passed in a job, worked out for the jobs that are asked about.
struct Passes<'a> {
    run_index: &'a RunIndex,
    by_job: HashMap<JobId, TestSet>,
}

impl<'a> Passes<'a> {
    fn new(run_index: &'a RunIndex) -> Self {
        Self { run_index, by_job: HashMap::default() }
    }

    fn any(&mut self, job: JobId, test: TestId) -> bool {
        let run_index = self.run_index;
        let passed = self.by_job.entry(job).or_insert_with(|| {
            let mut passed = TestSet::new();
            for run in run_index.runs.iter().filter(|run| run.lane.job == job && run.is_evidence())
            {
                let hard = run
                    .summary
                    .failed_results
                    .iter()
                    .filter(|result| result.hard)
                    .map(|result| result.test.0);
                passed |= &*run_index.sets[run.set] - hard.collect::<TestSet>();
            }
            passed
        });
        passed.contains(test.0)
    }
}

/// One shard of a lane, on one branch.
type Part = (BranchIdx, Lane, Option<u32>);

fn part(indexed: &IndexedRun) -> Part {
    (indexed.branch, indexed.lane, indexed.run().shard)
}

/// The runs with results of each branch, in the order of its commits.
pub struct Neighbours(HashMap<Part, Vec<(Position, RunIdx)>>);

impl Neighbours {
    pub fn new(run_index: &RunIndex) -> Self {
        let mut parts = HashMap::<Part, Vec<_>>::default();
        for (run, indexed) in run_index.iter() {
            if indexed.on_main() && !run_index.ran(run).is_empty() {
                parts.entry(part(indexed)).or_default().push((indexed.position, run));
            }
        }
        parts.values_mut().for_each(|runs| runs.sort_unstable());
        Self(parts)
    }

    /// The branch's runs before and after one of its own. A pull's run has only its base's.
    fn of(&self, run_index: &RunIndex, run: RunIdx) -> [Option<RunIdx>; 2] {
        let indexed = &run_index.runs[run];
        let runs = self.0.get(&part(indexed)).map_or(&[][..], Vec::as_slice);
        let place = (indexed.position, if indexed.on_main() { run } else { RunIdx::MAX });
        let (before, rest) = runs.split_at(runs.partition_point(|&other| other < place));
        let after = rest.iter().find(|&&(_, other)| other != run).filter(|_| indexed.on_main());
        [before.last(), after].map(|found| found.map(|&(_, run)| run))
    }
}

/// For each run in which unusually many tests start to fail, those tests.
pub fn broken_together(run_index: &RunIndex, neighbours: &Neighbours) -> HashMap<RunIdx, TestSet> {
    let newly_failing = |run: RunIdx| -> TestSet {
        let before = neighbours.of(run_index, run)[0].map(|before| &run_index.runs[before].summary);
        let failed_before = |test| {
            before.and_then(|summary| summary.result(test)).is_some_and(|result| result.hard)
        };
        let failed_results = run_index.runs[run]
            .summary
            .failed_results
            .iter()
            .filter(|result| result.hard && !failed_before(result.test));
        failed_results.map(|result| result.test.0).collect()
    };
    let many = run_index
        .ids()
        .filter(|&run| run_index.runs[run].summary.failed_results.len() >= MIN_TESTS);
    let mut found: HashMap<RunIdx, TestSet> = many.map(|run| (run, newly_failing(run))).collect();
    // A huge suite may have dozens of unrelated flakes in every run.
    let usual = |runs: &Vec<(Position, RunIdx)>| {
        let mut counts =
            Vec::from_iter(runs.iter().map(|(_, run)| found.get(run).map_or(0, TestSet::len)));
        counts.sort_unstable();
        if counts.len() < MIN_TESTS { 0 } else { counts[counts.len() / 4] as usize }
    };
    let usual = HashMap::from_iter(neighbours.0.iter().map(|(&part, runs)| (part, usual(runs))));
    found.retain(|&run, tests| {
        let usual = usual.get(&part(&run_index.runs[run])).copied().unwrap_or(0);
        tests.len() as usize >= MIN_TESTS.max(TIMES_THE_USUAL * usual)
    });
    found
}
