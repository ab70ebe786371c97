//! Judges each test, and each job as a whole, on one branch.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::causes::Court;
use super::field::{Ix, Lane};
use super::presence::{Membership, Presence};
use super::reason::Reason;
use super::series::{Hit, Kind, Series};
use super::states::{self, InJob};
use super::{Findings, breakages};
use crate::digest::Digest;
use crate::faults::{Diagnosis, MachineFault};
use crate::ids::{JobId, TestId};
use crate::run::Run;
use crate::signature::signature;
use crate::words::{Cause, RunState};

/// A test that runs out of disk or memory on so many machines does it by itself.
const MACHINES_FOR_A_TEST: usize = 3;

/// A failure, and what its text says of the machine.
type Suspected = (Hit, Option<MachineFault>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Test(TestId),
    /// One shard of a job, where it fails with no failed test.
    Whole {
        job: JobId,
        shard: Option<u32>,
        namesake: u32,
    },
}

impl Subject {
    pub fn whole(run: &Run) -> Self {
        Self::Whole { job: run.job, shard: run.shard, namesake: run.namesake }
    }

    pub fn test(self) -> Option<TestId> {
        match self {
            Self::Test(test) => Some(test),
            Self::Whole { .. } => None,
        }
    }
}

/// Which lanes a record holds. A mass failure makes so many records that they cannot hold all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lanes {
    /// Only machines have failed it, so it is stable wherever it runs.
    None,
    /// Those in which it has failed.
    Troubled,
    /// Each in which it has a trusted result.
    All,
}

#[derive(Debug)]
pub struct Record {
    /// Unless it has flaked or comes from `Findings::record`, stable lanes may be left out.
    pub jobs: Vec<InJob>,
    /// Every failed try's run, trusted or not, oldest first.
    pub hits: Vec<Hit>,
    rulings: Vec<(Ix, Reason)>,
    pub(super) lanes: Lanes,
}

impl Record {
    pub fn reason(&self, run: Ix) -> Option<&Reason> {
        Some(&self.rulings[self.rulings.binary_search_by_key(&run, |ruling| ruling.0).ok()?].1)
    }

    pub fn in_lane(&self, lane: Lane) -> Option<&InJob> {
        self.jobs.iter().find(|job| job.lane == lane)
    }
}

pub fn failed_as_a_whole(run: &Run) -> bool {
    run.state == RunState::Failed && run.counts.failed == 0
}

impl Findings {
    /// Each test or job that the code may have failed at least once, in no order.
    pub fn records(&self, branch: usize) -> impl Iterator<Item = (Subject, &Record)> {
        self.branches[branch].judged.iter().map(|(subject, record)| (*subject, &**record))
    }

    pub fn failed_record(&self, branch: usize, subject: Subject) -> Option<&Record> {
        self.branches[branch].records.get(&subject).map(|record| &**record)
    }

    /// With every lane, and also for a test that never failed.
    pub fn record(&self, branch: usize, test: TestId) -> Arc<Record> {
        let known = &self.branches[branch];
        let hits = match known.records.get(&Subject::Test(test)) {
            Some(record) if record.lanes == Lanes::All => return record.clone(),
            partial => partial.map_or(&[][..], |partial| &partial.hits),
        };
        let presence = known.trusted.narrowed(|run| self.field.ran(run).contains(test.0));
        Arc::new(self.judge(&presence, hits, &known.trusted, true, Lanes::All))
    }

    /// For a test that has no failure which needs its history. Most rows are of this kind.
    fn sketch(&self, hits: &[Hit]) -> Option<Record> {
        let reason = |&hit: &Hit| match (hit.kind, self.trust(hit.run)) {
            (Kind::Machine, _) => Some(Reason::MachineFault),
            (Kind::Mass { .. }, super::Trust::Void) => {
                Some(self.machines.died_together(&self.runs()[hit.run], hit))
            }
            _ => None,
        };
        let reasons: Vec<Reason> = hits.iter().map(reason).collect::<Option<_>>()?;
        let rulings = hits
            .iter()
            .zip(reasons)
            .filter(|(hit, _)| hit.hard)
            .map(|(hit, reason)| (hit.run, reason));
        Some(Record {
            jobs: Vec::new(),
            hits: hits.to_vec(),
            rulings: rulings.collect(),
            lanes: Lanes::None,
        })
    }

    pub(super) fn judge_branch(
        &self,
        branch: usize,
        trusted: &Presence,
    ) -> HashMap<Subject, Arc<Record>> {
        let (tests, wholes) = self.hits(branch);
        let mut records = HashMap::default();
        // A hang gives thousands of tests one history, which is judged once.
        let mut alike = HashMap::<Vec<Suspected>, Vec<TestId>>::default();
        tests.into_iter().for_each(|(test, hits)| alike.entry(hits).or_default().push(test));
        let mut unjudged = Vec::<(TestId, Arc<[Hit]>)>::new();
        for (hits, tests) in alike {
            let hits = self.blame_machines(hits, MACHINES_FOR_A_TEST);
            if let Some(sketch) = self.sketch(&hits).map(Arc::new) {
                records.extend(tests.into_iter().map(|test| (Subject::Test(test), sketch.clone())));
                continue;
            }
            let hits = Arc::<[Hit]>::from(hits);
            unjudged.extend(tests.into_iter().map(|test| (test, hits.clone())));
        }
        // Neighbouring tests lie side by side in each set.
        unjudged.sort_unstable_by_key(|&(test, _)| test);
        let mut classes = HashMap::<Membership, HashMap<Arc<[Hit]>, Vec<TestId>>>::default();
        for (test, hits) in unjudged {
            let class = classes.entry(Membership::of(test, &self.field.sets)).or_default();
            class.entry(hits).or_default().push(test);
        }
        for (membership, histories) in classes {
            let presence = trusted.narrowed(|run| membership.is_in(self.field.runs[run].set));
            for (hits, tests) in histories {
                let record = Arc::new(self.judge(&presence, &hits, trusted, true, Lanes::Troubled));
                records.extend(tests.into_iter().map(|test| (Subject::Test(test), record.clone())));
            }
        }
        for (subject, Whole { runs, hits }) in
            wholes.into_iter().filter(|(_, whole)| !whole.hits.is_empty())
        {
            let runs = runs.into_iter().filter(|&run| self.trust(run) == super::Trust::Trusted);
            let presence = Presence::of(&self.field, runs);
            records.insert(
                subject,
                Arc::new(self.judge(
                    &presence,
                    &self.blame_machines(hits, usize::MAX),
                    trusted,
                    false,
                    Lanes::All,
                )),
            );
        }
        records
    }

    fn hits(&self, branch: usize) -> (HashMap<TestId, Vec<Suspected>>, HashMap<Subject, Whole>) {
        let mut tests = HashMap::<TestId, Vec<Suspected>>::default();
        let mut wholes = HashMap::<Subject, Whole>::default();
        for (index, placed) in
            self.runs().iter().enumerate().filter(|(_, placed)| placed.branch == branch)
        {
            for row in &placed.entry.rows {
                let mut groups = self.machines.groups[index].iter();
                let kind = match groups.find(|group| {
                    group.signature == row.signature && group.tests.contains(row.test.0)
                }) {
                    Some(group) => Kind::Mass { total: group.total },
                    None => Kind::Plain,
                };
                let hit = Hit {
                    run: index,
                    signature: row.signature,
                    tries: row.tries,
                    hard: row.hard,
                    kind,
                };
                tests.entry(row.test).or_default().push((hit, row.machine_fault));
            }
            let run = placed.run();
            if !self.is_summary(run.job) && run.is_decided() {
                let whole = wholes.entry(Subject::whole(run)).or_default();
                whole.runs.push(index);
                whole.hits.extend(failed_as_a_whole(run).then(|| whole_hit(index, run)));
            }
        }
        (tests, wholes)
    }

    /// A fault that the code can cause too is the code's once it has met one change on two
    /// machines, or has come to so many machines in all.
    fn blame_machines(&self, hits: Vec<Suspected>, most_machines: usize) -> Vec<Hit> {
        let mut machines = HashMap::<_, HashSet<usize>>::default();
        for (hit, _) in hits.iter().filter(|(_, fault)| *fault == Some(MachineFault::Likely)) {
            let placed = &self.runs()[hit.run];
            for change in [None, Some(placed.origin)] {
                machines.entry((hit.signature, change)).or_default().insert(placed.machine);
            }
        }
        let follows_the_code = |hit: &Hit| {
            let seen_on = |change| machines.get(&(hit.signature, change)).map_or(0, HashSet::len);
            seen_on(Some(self.runs()[hit.run].origin)) >= 2 || seen_on(None) >= most_machines
        };
        let blame = |(hit, fault): Suspected| match fault {
            Some(fault) if fault == MachineFault::Certain || !follows_the_code(&hit) => {
                Hit { kind: Kind::Machine, ..hit }
            }
            _ => hit,
        };
        hits.into_iter().map(blame).collect()
    }

    fn judge(
        &self,
        presence: &Presence,
        hits: &[Hit],
        branch: &Presence,
        is_test: bool,
        wanted: Lanes,
    ) -> Record {
        let (machines, strict) = (&self.machines, self.settings.strict);
        let mut series = Series::new(&self.field, presence, hits);
        breakages::find(&mut series, branch);

        // Pulls' failures that are judged flaky are flakes too, which may withdraw a breakage.
        let mut open = Vec::new();
        if series.has_flakes() {
            for (track, rows) in series.tracks.iter().map(|track| &track.rows).enumerate() {
                let unjudged = rows.iter().enumerate().filter(|(_, row)| {
                    !row.flaked && !row.on_main() && row.hit.kind == Kind::Plain
                });
                open.extend(unjudged.map(|(index, row)| (row.hit, track, index)));
            }
        }
        open.sort_by_key(|(hit, ..)| hit.run);
        let mut has_more_flakes = false;
        for (hit, track, row) in open {
            let court = Court {
                series: &series,
                machines,
                branch,
                is_test,
                strict: false,
                is_first_pass: true,
            };
            if court.rule(hit).cause() == Cause::Flaky {
                (series.tracks[track].rows[row].flaked, has_more_flakes) = (true, true);
            }
        }
        if has_more_flakes {
            breakages::find(&mut series, branch);
        }
        // The list of flaky tests says where each is clean.
        let lanes = if series.has_flakes() { Lanes::All } else { wanted };
        let is_held = |&index: &usize| match lanes {
            Lanes::All => !series.tracks[index].runs.all.is_empty(),
            _ => !series.tracks[index].rows.is_empty(),
        };
        let held = Vec::from_iter((0..series.tracks.len()).filter(is_held));
        Record {
            jobs: held.iter().map(|&index| states::in_job(&series, index)).collect(),
            rulings: Court {
                series: &series,
                machines,
                branch,
                is_test,
                strict,
                is_first_pass: false,
            }
            .rulings(),
            hits: hits.to_vec(),
            lanes,
        }
    }
}

/// The runs of a job that ended. One that got as far as a failed test has passed as a whole.
#[derive(Default)]
struct Whole {
    runs: Vec<Ix>,
    hits: Vec<Suspected>,
}

fn whole_hit(index: Ix, run: &Run) -> Suspected {
    let diagnosis = run.diagnosis.as_ref();
    let words = diagnosis.map(|found| &found.lines).or(run.problems.as_ref());
    let signature = Digest::of(&[&signature("", words.map_or("", String::as_str))]).short();
    let hit = Hit { run: index, signature, tries: 1, hard: true, kind: Kind::Plain };
    (hit, diagnosis.and_then(Diagnosis::machine_fault))
}
