//! Mass failures: many tests that fail with one signature, as after a hang, or that start to fail in
//! one run, whatever they say.

use foldhash::{HashMap, HashSet};

use super::field::{Field, Ix, Lane, Machine, Placed, Position};
use super::ledger::{Row, TestSet};
use crate::model::diagnosis::MachineFault;
use crate::model::ids::{JobId, TestId};
use crate::model::signature::Signature;

const FEWEST: usize = 10;
const ALWAYS_ENOUGH: usize = 50;
/// Three commits.
const NEARBY: Position = 6;
const RUNS_UNTIL_ALONE: usize = 10;
/// A run is out of the ordinary with so many times as many new failures as its job usually has.
const TIMES_THE_USUAL: usize = 4;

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

/// The groups of each run.
pub fn find(field: &Field, neighbours: &Neighbours) -> Vec<Vec<MassGroup>> {
    let mut passes = Passes::new(field);
    let mut groups: Vec<_> =
        (0..field.runs.len()).map(|run| of_run(field, run, &mut passes)).collect();
    let mut alike = HashMap::<Signature, Vec<(Ix, usize)>>::default();
    for (run, own) in groups.iter().enumerate() {
        for (index, group) in own.iter().enumerate().filter(|(_, group)| !group.machine) {
            alike.entry(group.signature).or_default().push((run, index));
        }
    }
    let has_no_peer = have_no_peer(field);
    for places in alike.values() {
        for &(run, index) in places {
            let group = &groups[run][index];
            let can_confirm = |&other: &Ix| {
                other != run && !may_be_the_machine(field, group, [run, other], has_no_peer[run])
            };
            let mut adjacent = neighbours.of(field, run).into_iter().flatten().filter(can_confirm);
            let is_reproduced = adjacent.any(|other| goes_on_in(field, group, other))
                || places.iter().any(|&(other, at)| {
                    can_confirm(&other)
                        && repeats(field, [(run, group), (other, &groups[other][at])])
                });
            groups[run][index].reproduced = is_reproduced;
        }
    }
    groups
}

fn of_run(field: &Field, run: Ix, passes: &mut Passes<'_>) -> Vec<MassGroup> {
    let entry = &field.runs[run].entry;
    if entry.rows.len() < FEWEST {
        return Vec::new();
    }
    let mut by_signature = HashMap::<Signature, Vec<&Row>>::default();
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
    let group = |(signature, rows): (Signature, Vec<&Row>)| MassGroup {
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
    let is_evidence =
        |(_, placed): &(Ix, &Placed)| placed.run().is_decided() && placed.is_evidence();
    for (run, placed) in field.runs.iter().enumerate().filter(is_evidence) {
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

/// A machine is blamed for losing a whole run twice only where another could have shown that the
/// code is sound. Unnamed machines may well differ.
fn may_be_the_machine(field: &Field, group: &MassGroup, runs: [Ix; 2], has_no_peer: bool) -> bool {
    let [own, theirs] = runs.map(|run| &field.runs[run]);
    let cannot_tell = has_no_peer || matches!(field.machines[own.machine], Machine::Unnamed(_));
    group.total && own.machine == theirs.machine && !(cannot_tell && own.origin != theirs.origin)
}

/// Whether half of a group's tests fail in another run too, in any words.
fn goes_on_in(field: &Field, group: &MassGroup, other: Ix) -> bool {
    let rows =
        field.runs[other].entry.rows.iter().filter(|row| row.hard && row.machine_fault.is_none());
    2 * rows.filter(|row| group.tests.contains(row.test.0)).count() as u64 >= group.tests.len()
}

/// Whether a run of the same change, or of one nearby, lost the very same tests.
fn repeats(field: &Field, [(run, group), (other, again)]: [(Ix, &MassGroup); 2]) -> bool {
    let (own, theirs) = (&field.runs[run], &field.runs[other]);
    let is_near = own.branch == theirs.branch && (own.position - theirs.position).abs() <= NEARBY;
    let can_tell = theirs.is_evidence() || (!own.is_evidence() && own.origin == theirs.origin);
    if !can_tell || !(own.origin == theirs.origin || is_near) {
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

/// One shard of a lane, on one branch.
type Part = (usize, Lane, Option<u32>);

fn part(placed: &Placed) -> Part {
    (placed.branch, placed.lane, placed.run().shard)
}

/// The runs with results of each branch, in the order of its commits.
pub struct Neighbours(HashMap<Part, Vec<(Position, Ix)>>);

impl Neighbours {
    pub fn new(field: &Field) -> Self {
        let mut parts = HashMap::<Part, Vec<_>>::default();
        for (run, placed) in field.runs.iter().enumerate() {
            if placed.on_main() && !field.ran(run).is_empty() {
                parts.entry(part(placed)).or_default().push((placed.position, run));
            }
        }
        parts.values_mut().for_each(|runs| runs.sort_unstable());
        Self(parts)
    }

    /// The branch's runs before and after one of its own. A pull's run has only its base's.
    fn of(&self, field: &Field, run: Ix) -> [Option<Ix>; 2] {
        let placed = &field.runs[run];
        let runs = self.0.get(&part(placed)).map_or(&[][..], Vec::as_slice);
        let place = (placed.position, if placed.on_main() { run } else { Ix::MAX });
        let (before, rest) = runs.split_at(runs.partition_point(|&other| other < place));
        let after = rest.iter().find(|&&(_, other)| other != run).filter(|_| placed.on_main());
        [before.last(), after].map(|found| found.map(|&(_, run)| run))
    }
}

/// For each run in which unusually many tests start to fail, those tests.
pub fn broken_together(field: &Field, neighbours: &Neighbours) -> HashMap<Ix, TestSet> {
    let newly_failing = |run: Ix| -> TestSet {
        let before = neighbours.of(field, run)[0].map(|before| &field.runs[before].entry);
        let failed_before =
            |test| before.and_then(|entry| entry.row(test)).is_some_and(|row| row.hard);
        let rows =
            field.runs[run].entry.rows.iter().filter(|row| row.hard && !failed_before(row.test));
        rows.map(|row| row.test.0).collect()
    };
    let many = (0..field.runs.len()).filter(|&run| field.runs[run].entry.rows.len() >= FEWEST);
    let mut found: HashMap<Ix, TestSet> = many.map(|run| (run, newly_failing(run))).collect();
    // A huge suite may have dozens of unrelated flakes in every run.
    let usual = |runs: &Vec<(Position, Ix)>| {
        let mut counts =
            Vec::from_iter(runs.iter().map(|(_, run)| found.get(run).map_or(0, TestSet::len)));
        counts.sort_unstable();
        if counts.len() < FEWEST { 0 } else { counts[counts.len() / 4] as usize }
    };
    let usual = HashMap::from_iter(neighbours.0.iter().map(|(&part, runs)| (part, usual(runs))));
    found.retain(|&run, tests| {
        let usual = usual.get(&part(&field.runs[run])).copied().unwrap_or(0);
        tests.len() as usize >= FEWEST.max(TIMES_THE_USUAL * usual)
    });
    found
}
