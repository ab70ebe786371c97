//! Judges each test, and each job as a whole, on one branch.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::causes::Court;
use super::episodes::{Basis, Occasion};
use super::field::{Ix, Lane, NOWHERE, Position};
use super::ledger::TestSet;
use super::memory::{LastingRegression, Past};
use super::presence::{Membership, Presence};
use super::reason::Reason;
use super::series::{Excluded, Hit, Kind, Noted, Series};
use super::sharing::{MANY_IN_A_SUITE, SharedFlakes};
use super::states::InJob;
use super::{Findings, Trust, breakages, episodes, states};
use crate::digest::Digest;
use crate::model::diagnosis::{Diagnosis, MachineFault};
use crate::model::enums::{Cause, RunState};
use crate::model::ids::{JobId, TestId};
use crate::model::run::Run;
use crate::model::signature::Signature;
use crate::parse::messages::{Description, Detail};

/// A test that runs out of disk or memory on so many machines does it by itself.
const MACHINES_FOR_A_TEST: usize = 3;

static NO_PAST: Past = Past { flakes: Vec::new(), regressions: Vec::new() };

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
    /// What it adds to the evidence that outlasts the window, or that other tests share.
    pub(super) episodes: Vec<EpisodeInJob>,
    pub(super) lanes: Lanes,
}

/// The first flake of one episode in one job.
#[derive(Debug)]
pub(super) struct EpisodeInJob {
    pub run: Ix,
    /// The episode's first run in any job.
    pub first_run: Ix,
    pub signature: Signature,
    /// Set if the tests of its suite may share it: it is proved, or was one run between two passes.
    pub suite_signature: Option<Signature>,
    pub basis: Basis,
    /// The test has passed since, or did on the same code.
    pub is_over: bool,
}

/// All that one test, or one job as a whole, is judged by.
#[derive(Clone, Copy)]
struct Inputs<'a> {
    /// The runs in which it has a result.
    presence: &'a Presence,
    hits: &'a [Hit],
    /// All the trusted runs of the branch.
    branch: &'a Presence,
    past: &'a Past,
    is_test: bool,
    /// See `Court::known_from`.
    known_from: Option<Position>,
}

/// What tests must have in common to be judged as one.
#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    hits: Arc<[Hit]>,
    known_from: Option<Position>,
    /// Set for a test that has a past of its own.
    test: Option<TestId>,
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
        let inputs = Inputs {
            presence: &known.trusted.narrowed(|run| self.field.ran(run).contains(test.0)),
            hits,
            branch: &known.trusted,
            past: known.past.get(&Subject::Test(test)).unwrap_or(&NO_PAST),
            is_test: true,
            known_from: None,
        };
        let rulings = known.records.get(&Subject::Test(test)).map(|record| record.rulings.clone());
        Arc::new(Record { rulings: rulings.unwrap_or_default(), ..self.judge(inputs, Lanes::All) })
    }

    /// For a test that has no failure which needs its history. Most rows are of this kind.
    fn sketch(&self, hits: &[Hit], trusted: &Presence) -> Option<Record> {
        let reason = |&hit: &Hit| {
            let placed = &self.runs()[hit.run];
            let ran_again = hit.kind == Kind::Lost
                && trusted.of_change(placed).any(|run| {
                    run != hit.run
                        && self.runs()[run].commit.id == placed.commit.id
                        && self.runs()[run].machine != placed.machine
                });
            self.machines.reason(placed, hit).filter(|_| !ran_again)
        };
        let reasons: Vec<Reason> = hits.iter().map(reason).collect::<Option<_>>()?;
        let rulings = hits.iter().zip(reasons).filter(|(hit, _)| hit.hard);
        Some(Record {
            jobs: Vec::new(),
            hits: hits.to_vec(),
            rulings: rulings.map(|(hit, reason)| (hit.run, reason)).collect(),
            episodes: Vec::new(),
            lanes: Lanes::None,
        })
    }

    pub(super) fn judge_branch(
        &self,
        branch: usize,
        trusted: &Presence,
        past: &HashMap<Subject, Past>,
    ) -> HashMap<Subject, Arc<Record>> {
        let (mut tests, mut wholes) = self.hits(branch);
        // A regression stays open though its test has not run in the window.
        for (&subject, _) in past.iter().filter(|(_, past)| !past.regressions.is_empty()) {
            match subject {
                Subject::Test(test) => drop(tests.entry(test).or_default()),
                Subject::Whole { .. } => drop(wholes.entry(subject).or_default()),
            }
        }
        let mut judged = self.judge_tests(branch, tests, trusted, past);
        let latest = self.runs().last().map(|placed| placed.run().at).unwrap_or_default();
        let shared =
            SharedFlakes::new(&self.field, judged.iter().map(|(_, record)| record), past, latest);
        for (_, Record { hits, rulings, .. }) in judged.iter_mut().filter(|_| !self.settings.strict)
        {
            for (run, reason) in rulings.iter_mut().filter(|(_, reason)| reason.is_lone_failure()) {
                let hit = hits[hits.partition_point(|hit| hit.run < *run)];
                *reason = shared.excuse(&self.field, hit, reason).unwrap_or(reason.clone());
            }
        }
        let mut records = HashMap::default();
        for (tests, record) in judged {
            let record = Arc::new(record);
            records.extend(tests.into_iter().map(|test| (Subject::Test(test), record.clone())));
        }
        for (subject, Whole { runs, hits }) in wholes {
            let past = past.get(&subject).unwrap_or(&NO_PAST);
            if hits.is_empty() && past.regressions.is_empty() {
                continue;
            }
            let runs = runs.into_iter().filter(|&run| self.trust(run) == Trust::Trusted);
            let inputs = Inputs {
                presence: &Presence::of(&self.field, runs),
                hits: &self.blame_machines(hits, usize::MAX),
                branch: trusted,
                past,
                is_test: false,
                known_from: None,
            };
            records.insert(subject, Arc::new(self.judge(inputs, Lanes::All)));
        }
        records
    }

    /// A hang gives thousands of tests one history, which is judged once.
    fn judge_tests(
        &self,
        branch: usize,
        tests: HashMap<TestId, Vec<Suspected>>,
        trusted: &Presence,
        past: &HashMap<Subject, Past>,
    ) -> Vec<(Vec<TestId>, Record)> {
        let past_of = |test: TestId| past.get(&Subject::Test(test));
        let mut alike = HashMap::<_, Vec<TestId>>::default();
        for (test, hits) in tests {
            let is_broken = past_of(test).is_some_and(|past| !past.regressions.is_empty());
            alike.entry((hits, is_broken)).or_default().push(test);
        }
        let mut judged = Vec::new();
        let mut unjudged = Vec::<(TestId, Arc<[Hit]>)>::new();
        for ((hits, is_broken), tests) in alike {
            let hits = self.blame_machines(hits, MACHINES_FOR_A_TEST);
            if let Some(sketch) = self.sketch(&hits, trusted).filter(|_| !is_broken) {
                judged.push((tests, sketch));
                continue;
            }
            let hits = Arc::<[Hit]>::from(hits);
            unjudged.extend(tests.into_iter().map(|test| (test, hits.clone())));
        }
        // Neighbouring tests lie side by side in each set.
        unjudged.sort_unstable_by_key(|&(test, _)| test);
        let known_from =
            self.listed_without_result(branch, unjudged.iter().map(|&(test, _)| test.0).collect());
        let mut classes = HashMap::<Membership, HashMap<Likeness, Vec<TestId>>>::default();
        for (test, hits) in unjudged {
            let class = classes.entry(Membership::of(test, &self.field.sets)).or_default();
            let likeness = Likeness {
                hits,
                known_from: known_from.get(&test).copied(),
                test: past_of(test).map(|_| test),
            };
            class.entry(likeness).or_default().push(test);
        }
        for (membership, histories) in classes {
            let presence = trusted.narrowed(|run| membership.is_in(self.field.runs[run].set));
            for (Likeness { hits, known_from, test }, tests) in histories {
                let past = test.and_then(past_of).unwrap_or(&NO_PAST);
                let inputs = Inputs {
                    presence: &presence,
                    hits: &hits,
                    branch: trusted,
                    past,
                    is_test: true,
                    known_from,
                };
                judged.push((tests, self.judge(inputs, Lanes::Troubled)));
            }
        }
        judged
    }

    /// Where a branch first had each of some tests without a result: as a skip or an expected
    /// failure, or before the window.
    fn listed_without_result(
        &self,
        branch: usize,
        mut tests: TestSet,
    ) -> HashMap<TestId, Position> {
        let mut found = HashMap::from_iter(
            (&tests & &self.earlier_tests).into_iter().map(|test| (TestId(test), NOWHERE)),
        );
        tests -= &self.earlier_tests;
        let mut sets = HashMap::<_, (Position, &TestSet)>::default();
        for placed in
            self.runs().iter().filter(|placed| placed.on_main() && placed.branch == branch)
        {
            for set in [&placed.entry.skipped, &placed.entry.xfailed] {
                let (first, _) = sets.entry(Arc::as_ptr(set)).or_insert((placed.position, set));
                *first = placed.position.min(*first);
            }
        }
        let mut sets = Vec::from_iter(sets.into_values());
        sets.sort_unstable_by_key(|&(position, _)| position);
        for (position, set) in sets {
            found.extend((&tests & set).into_iter().map(|test| (TestId(test), position)));
            tests -= set;
        }
        found
    }

    fn hits(&self, branch: usize) -> (HashMap<TestId, Vec<Suspected>>, HashMap<Subject, Whole>) {
        let mut tests = HashMap::<TestId, Vec<Suspected>>::default();
        let mut wholes = HashMap::<Subject, Whole>::default();
        for (index, placed) in
            self.runs().iter().enumerate().filter(|(_, placed)| placed.branch == branch)
        {
            let mut in_suite = HashMap::<Signature, usize>::default();
            for signature in placed.entry.rows.iter().filter_map(|row| row.suite_signature) {
                *in_suite.entry(signature).or_default() += 1;
            }
            for row in &placed.entry.rows {
                let kind = self.machines.kind(index, row);
                let is_shared = |signature: &Signature| {
                    kind == Kind::Plain && in_suite[signature] < MANY_IN_A_SUITE
                };
                let hit = Hit {
                    run: index,
                    signature: row.signature,
                    suite_signature: row.suite_signature.filter(is_shared),
                    tries: row.tries,
                    hard: row.hard,
                    kind,
                    is_unexplained: false,
                };
                tests.entry(row.test).or_default().push((hit, row.machine_fault));
            }
            let run = placed.run();
            if !self.is_summary(run.job) && run.is_decided() {
                let whole = wholes.entry(Subject::whole(run)).or_default();
                whole.runs.push(index);
                whole.hits.extend(failed_as_a_whole(run).then(|| self.whole_hit(index)));
            }
        }
        (tests, wholes)
    }

    /// The failure of a run in which no test failed. Its log's first error says what went wrong.
    fn whole_hit(&self, run: Ix) -> Suspected {
        let diagnosis = self.run(run).diagnosis.as_ref();
        let error = Description::new("", diagnosis.map_or("", |found| &found.lines), "", "");
        let hit = Hit {
            run,
            signature: error.signature(Digest::default()),
            suite_signature: None,
            tries: 1,
            hard: true,
            kind: if self.machines.follows_its_runner(run, None) {
                Kind::Runner
            } else {
                Kind::Plain
            },
            is_unexplained: error.detail == Detail::Blank,
        };
        (hit, diagnosis.and_then(Diagnosis::machine_fault))
    }

    /// A fault that the code can cause too is the code's once it has met one change on two
    /// machines, or has come to so many machines in all.
    fn blame_machines(&self, hits: Vec<Suspected>, most_machines: usize) -> Vec<Hit> {
        let mut machines = HashMap::<_, HashSet<usize>>::default();
        for (hit, _) in hits.iter().filter(|(_, fault)| *fault == Some(MachineFault::Likely)) {
            let placed = &self.runs()[hit.run];
            for change in
                [Some(placed.origin)].into_iter().chain(placed.is_evidence().then_some(None))
            {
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

    fn judge(&self, inputs: Inputs<'_>, wanted: Lanes) -> Record {
        let Inputs { presence, hits, branch, past, is_test, known_from } = inputs;
        let machines = &self.machines;
        let strict = self.settings.strict;
        let mut series = Series::new(&self.field, presence, hits, past);
        breakages::find(&mut series, branch);

        // Pulls' failures that are judged flaky are flakes too, which may withdraw a breakage.
        let mut open = Vec::new();
        if series.has_flakes() || !past.flakes.is_empty() {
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
                known_from,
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
            _ => !series.tracks[index].rows.is_empty() || series.tracks[index].remembered.is_some(),
        };
        let held = Vec::from_iter((0..series.tracks.len()).filter(is_held));
        let mut jobs = Vec::from_iter(held.iter().map(|&index| states::in_job(&series, index)));
        let is_unseen = |open: &&LastingRegression| !jobs.iter().any(|job| job.lane == open.lane);
        jobs.extend(Vec::from_iter(
            past.regressions.iter().filter(is_unseen).map(InJob::still_broken),
        ));
        Record {
            jobs,
            episodes: episodes_in_jobs(&series),
            rulings: Court {
                series: &series,
                machines,
                branch,
                is_test,
                known_from,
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

fn episodes_in_jobs(series: &Series<'_>) -> Vec<EpisodeInJob> {
    let flakes = series.flakes_like(|_| true, &Excluded::default());
    let flakes =
        episodes::group(flakes.into_iter().map(|(_, row)| row).filter(|row| !row.reverted));
    let mut by_episode = BTreeMap::<_, Vec<&Noted>>::new();
    for (row, first_run) in flakes {
        let job = series.field.runs[row.hit.run].lane.job;
        by_episode.entry((first_run, job, row.hit.signature)).or_default().push(row);
    }
    let episode = |((first_run, _, signature), rows): ((Ix, JobId, Signature), Vec<&Noted>)| {
        let basis = rows.iter().map(|row| row.basis()).max().unwrap_or(Basis::Neighbours);
        let is_proved = basis != Basis::Neighbours;
        let has_ended =
            matches!(rows[0].occasion, Occasion::Spell { to, .. } if to < Position::MAX);
        let is_shared = is_proved || (has_ended && rows.len() == 1);
        EpisodeInJob {
            run: rows[0].hit.run,
            first_run,
            signature,
            suite_signature: rows[0].hit.suite_signature.filter(|_| is_shared),
            basis,
            is_over: is_proved || has_ended,
        }
    };
    by_episode.into_iter().map(episode).collect()
}
