//! Mass failures: many tests that fail with one signature, as after a hang.

use foldhash::{HashMap, HashSet};

use super::field::{Field, Ix, Machine, Position};
use super::ledger::{Row, TestSet};
use crate::faults::MachineFault;
use crate::ids::{JobId, TestId};

const FEWEST: usize = 10;
const ALWAYS_ENOUGH: usize = 50;
/// Three commits.
const NEARBY: Position = 6;
const RUNS_UNTIL_ALONE: usize = 10;

#[derive(Debug)]
pub struct MassGroup {
    pub signature: i64,
    pub tests: TestSet,
    /// It is over half of the run.
    pub total: bool,
    /// Another run lost the same tests in the same way, so the code is to blame.
    pub reproduced: bool,
    machine: bool,
}

/// The groups of each run.
pub fn find(field: &Field) -> Vec<Vec<MassGroup>> {
    let mut passes = Passes::new(field);
    let mut groups: Vec<_> =
        (0..field.runs.len()).map(|run| of_run(field, run, &mut passes)).collect();
    let mut alike = HashMap::<i64, Vec<(Ix, usize)>>::default();
    for (run, own) in groups.iter().enumerate() {
        for (index, group) in own.iter().enumerate().filter(|(_, group)| !group.machine) {
            alike.entry(group.signature).or_default().push((run, index));
        }
    }
    let has_no_peer = have_no_peer(field);
    for places in alike.values() {
        for &(run, index) in places {
            groups[run][index].reproduced = places.iter().any(|&(other, at)| {
                let pair = [(run, &groups[run][index]), (other, &groups[other][at])];
                other != run && repeats(field, pair, has_no_peer[run])
            });
        }
    }
    groups
}

fn of_run(field: &Field, run: Ix, passes: &mut Passes<'_>) -> Vec<MassGroup> {
    let entry = &field.runs[run].entry;
    if entry.rows.len() < FEWEST {
        return Vec::new();
    }
    let mut by_signature = HashMap::<i64, Vec<&Row>>::default();
    entry.rows.iter().for_each(|row| by_signature.entry(row.signature).or_default().push(row));
    by_signature.retain(|_, rows| rows.len() >= FEWEST);
    let named = entry.ran.len() as usize;
    let mut results = named + entry.run.unnamed_passes.unwrap_or(0) as usize;
    if !by_signature.is_empty() && by_signature.values().all(|rows| 2 * rows.len() <= results) {
        // Tests that never pass here fail together in every run, which is no event.
        let hopeless =
            entry.rows.iter().filter(|row| row.hard && !passes.any(entry.run.job, row.test));
        let hopeless: HashSet<TestId> = hopeless.map(|row| row.test).collect();
        by_signature.values_mut().for_each(|rows| rows.retain(|row| !hopeless.contains(&row.test)));
        results -= hopeless.len().min(results);
    }
    let enough = results.div_ceil(50).clamp(FEWEST, ALWAYS_ENOUGH);
    let group = |(signature, rows): (i64, Vec<&Row>)| MassGroup {
        signature,
        tests: rows.iter().map(|row| row.test.0).collect(),
        total: 2 * rows.len() > results,
        reproduced: false,
        machine: rows.iter().all(|row| row.machine_fault == Some(MachineFault::Certain)),
    };
    by_signature.into_iter().filter(|(_, rows)| rows.len() >= enough).map(group).collect()
}

/// For each run, whether its machine is the only one that its job has used since well before it.
fn have_no_peer(field: &Field) -> Vec<bool> {
    let mut by_job = HashMap::<JobId, Vec<Ix>>::default();
    for (run, placed) in field.runs.iter().enumerate().filter(|(_, run)| run.run().is_decided()) {
        by_job.entry(placed.lane.job).or_default().push(run);
    }
    let mut has_no_peer = vec![false; field.runs.len()];
    for runs in by_job.values() {
        let mut stints = runs.chunk_by(|&a, &b| field.runs[a].machine == field.runs[b].machine);
        let latest = stints.next_back().unwrap_or_default();
        let settling = if stints.next().is_some() { RUNS_UNTIL_ALONE } else { 0 };
        latest.iter().skip(settling).for_each(|&run| has_no_peer[run] = true);
    }
    has_no_peer
}

fn repeats(
    field: &Field,
    [(run, group), (other, again)]: [(Ix, &MassGroup); 2],
    has_no_peer: bool,
) -> bool {
    let (own, theirs) = (&field.runs[run], &field.runs[other]);
    let is_near = theirs.is_evidence()
        && own.branch == theirs.branch
        && (own.position - theirs.position).abs() <= NEARBY;
    // A machine is blamed for losing a whole run twice only where another could have shown that
    // the code is sound. Unnamed machines may well differ.
    let cannot_tell = has_no_peer || matches!(field.machines[own.machine], Machine::Unnamed(_));
    let may_be_the_machine = group.total
        && own.machine == theirs.machine
        && !(cannot_tell && own.origin != theirs.origin);
    if !(own.origin == theirs.origin || is_near) || may_be_the_machine {
        return false;
    }
    let shared = group.tests.intersection_len(&again.tests);
    let union = group.tests.intersection_len(field.ran(other))
        + again.tests.intersection_len(field.ran(run))
        - shared;
    shared >= FEWEST as u64 && 100 * shared >= 98 * union
}

/// Whether a test has ever passed in a job, worked out for the jobs that are asked about.
struct Passes<'a> {
    field: &'a Field,
    by_job: HashMap<JobId, TestSet>,
}

impl<'a> Passes<'a> {
    fn new(field: &'a Field) -> Self {
        Self { field, by_job: HashMap::default() }
    }

    fn any(&mut self, job: JobId, test: TestId) -> bool {
        let field = self.field;
        let passed = self.by_job.entry(job).or_insert_with(|| {
            let mut passed = TestSet::new();
            for run in field.runs.iter().filter(|run| run.lane.job == job && run.is_evidence()) {
                let hard = run.entry.rows.iter().filter(|row| row.hard).map(|row| row.test.0);
                passed |= &*field.sets[run.set] - hard.collect::<TestSet>();
            }
            passed
        });
        passed.contains(test.0)
    }
}
