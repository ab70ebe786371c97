//! Judges each test, and each job as a whole, on one branch.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::causes::CauseClassifier;
use super::episodes::{Basis, FlakeEpisode};
use super::history_window::TestSet;
use super::indexes::{BranchIdx, RunIdx};
use super::memory::{LastingRegression, Past};
use super::reason::Reason;
use super::run_index::{Lane, Position, UNKNOWN_POSITION};
use super::sharing::{MANY_IN_A_SUITE, SharedFlakes};
use super::states::TestJobStatus;
use super::test_history::{Excluded, FailureEvent, FailureKind, Observation, TestHistory};
use super::trusted_runs::{Membership, TrustedRuns};
use super::{Analysis, Trust, breakages, episodes, states};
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
type FailureAndFault = (FailureEvent, Option<MachineFault>);

/// What can fail.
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
pub(super) enum StoredLanes {
    /// Only machines have failed it, so it is stable wherever it runs.
    None,
    /// Those in which it has failed.
    WithFailures,
    /// Each in which it has a trusted result.
    All,
}

/// All that is known of one test, or of one job as a whole, on one branch and its pulls.
#[derive(Debug)]
pub struct Record {
    /// Unless it has flaked or comes from `Analysis::record`, stable lanes may be left out.
    pub jobs: Vec<TestJobStatus>,
    /// Every failed try's run, trusted or not, oldest first.
    pub events: Vec<FailureEvent>,
    reasons: Vec<(RunIdx, Reason)>,
    /// What it adds to the evidence that outlasts the window, or that other tests share.
    pub(super) episodes: Vec<EpisodeInJob>,
    pub(super) lanes: StoredLanes,
}

/// The first flake of one episode in one job.
#[derive(Debug)]
pub(super) struct EpisodeInJob {
    pub run: RunIdx,
    /// The episode's first run in any job.
    pub first_run: RunIdx,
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
    trusted_runs: &'a TrustedRuns,
    events: &'a [FailureEvent],
    /// All the trusted runs of the branch.
    branch: &'a TrustedRuns,
    past: &'a Past,
    is_test: bool,
    /// See `CauseClassifier::known_from`.
    known_from: Option<Position>,
}

/// What tests must have in common to be judged as one.
#[derive(PartialEq, Eq, Hash)]
struct HistoryKey {
    events: Arc<[FailureEvent]>,
    known_from: Option<Position>,
    /// Set for a test that has a past of its own.
    test: Option<TestId>,
}

impl Record {
    pub fn reason(&self, run: RunIdx) -> Option<&Reason> {
        Some(&self.reasons[self.reasons.binary_search_by_key(&run, |reason| reason.0).ok()?].1)
    }

    pub fn in_lane(&self, lane: Lane) -> Option<&TestJobStatus> {
        self.jobs.iter().find(|job| job.lane == lane)
    }
}

/// Whether a run failed though no test in it did.
pub fn failed_as_a_whole(run: &Run) -> bool {
    run.state == RunState::Failed && run.counts.failed == 0
}

impl Analysis {
    /// Each test or job that the code may have failed at least once, in no order.
    pub fn records(&self, branch: BranchIdx) -> impl Iterator<Item = (Subject, &Record)> {
        self.branches[branch].analysed.iter().map(|(subject, record)| (*subject, &**record))
    }

    pub fn failed_record(&self, branch: BranchIdx, subject: Subject) -> Option<&Record> {
        self.branches[branch].records.get(&subject).map(|record| &**record)
    }

    /// A test's record with every lane, also if the test never failed.
    pub fn record(&self, branch: BranchIdx, test: TestId) -> Arc<Record> {
        let known = &self.branches[branch];
        let events = match known.records.get(&Subject::Test(test)) {
            Some(record) if record.lanes == StoredLanes::All => return record.clone(),
            partial => partial.map_or(&[][..], |partial| &partial.events),
        };
        let inputs = Inputs {
            trusted_runs: &known.trusted.narrowed(|run| self.run_index.ran(run).contains(test.0)),
            events,
            branch: &known.trusted,
            past: known.past.get(&Subject::Test(test)).unwrap_or(&NO_PAST),
            is_test: true,
            known_from: None,
        };
        let reasons = known.records.get(&Subject::Test(test)).map(|record| record.reasons.clone());
        Arc::new(Record {
            reasons: reasons.unwrap_or_default(),
            ..self.analyse(inputs, StoredLanes::All)
        })
    }

    /// The record of a test that only machines have failed, which needs no history. `None` otherwise.
    fn machine_only_record(
        &self,
        events: &[FailureEvent],
        trusted: &TrustedRuns,
    ) -> Option<Record> {
        let reason = |&event: &FailureEvent| {
            let indexed = &self.runs()[event.run];
            let ran_again = event.kind == FailureKind::Lost
                && trusted.of_change(indexed).any(|run| {
                    run != event.run
                        && self.runs()[run].commit.id == indexed.commit.id
                        && self.runs()[run].machine != indexed.machine
                });
            self.machines.reason(indexed, event).filter(|_| !ran_again)
        };
        let reasons: Vec<Reason> = events.iter().map(reason).collect::<Option<_>>()?;
        let reasons = events.iter().zip(reasons).filter(|(event, _)| event.hard);
        Some(Record {
            jobs: Vec::new(),
            events: events.to_vec(),
            reasons: reasons.map(|(event, reason)| (event.run, reason)).collect(),
            episodes: Vec::new(),
            lanes: StoredLanes::None,
        })
    }

    /// Makes a record for each subject that failed on a branch or its pulls.
    pub(super) fn analyse_branch(
        &self,
        branch: BranchIdx,
        trusted: &TrustedRuns,
        past: &HashMap<Subject, Past>,
    ) -> HashMap<Subject, Arc<Record>> {
        let (mut tests, mut wholes) = self.events(branch);
        // A regression stays open though its test has not run in the window.
        for (&subject, _) in past.iter().filter(|(_, past)| !past.regressions.is_empty()) {
            match subject {
                Subject::Test(test) => drop(tests.entry(test).or_default()),
                Subject::Whole { .. } => drop(wholes.entry(subject).or_default()),
            }
        }
        let mut analysed = self.analyse_tests(branch, tests, trusted, past);
        let latest = self.runs().last().map(|indexed| indexed.run().at).unwrap_or_default();
        let shared = SharedFlakes::new(
            &self.run_index,
            analysed.iter().map(|(_, record)| record),
            past,
            latest,
        );
        for (_, Record { events, reasons, .. }) in
            analysed.iter_mut().filter(|_| !self.settings.strict)
        {
            for (run, reason) in reasons.iter_mut().filter(|(_, reason)| reason.is_lone_failure()) {
                let event = events[events.partition_point(|event| event.run < *run)];
                *reason = shared.excuse(&self.run_index, event, reason).unwrap_or(reason.clone());
            }
        }
        let mut records = HashMap::default();
        for (tests, record) in analysed {
            let record = Arc::new(record);
            records.extend(tests.into_iter().map(|test| (Subject::Test(test), record.clone())));
        }
        for (subject, Whole { runs, events }) in wholes {
            let past = past.get(&subject).unwrap_or(&NO_PAST);
            if events.is_empty() && past.regressions.is_empty() {
                continue;
            }
            let runs = runs.into_iter().filter(|&run| self.trust(run) == Trust::Trusted);
            let inputs = Inputs {
                trusted_runs: &TrustedRuns::of(&self.run_index, runs),
                events: &self.blame_machines(events, usize::MAX),
                branch: trusted,
                past,
                is_test: false,
                known_from: None,
            };
            records.insert(subject, Arc::new(self.analyse(inputs, StoredLanes::All)));
        }
        records
    }

    /// Makes the records of tests. A hang gives thousands of tests one history, which is analysed once.
    fn analyse_tests(
        &self,
        branch: BranchIdx,
        tests: HashMap<TestId, Vec<FailureAndFault>>,
        trusted: &TrustedRuns,
        past: &HashMap<Subject, Past>,
    ) -> Vec<(Vec<TestId>, Record)> {
        let past_of = |test: TestId| past.get(&Subject::Test(test));
        let mut alike = HashMap::<_, Vec<TestId>>::default();
        for (test, events) in tests {
            let is_broken = past_of(test).is_some_and(|past| !past.regressions.is_empty());
            alike.entry((events, is_broken)).or_default().push(test);
        }
        let mut analysed = Vec::new();
        let mut unanalysed = Vec::<(TestId, Arc<[FailureEvent]>)>::new();
        for ((events, is_broken), tests) in alike {
            let events = self.blame_machines(events, MACHINES_FOR_A_TEST);
            if let Some(machine_only_record) =
                self.machine_only_record(&events, trusted).filter(|_| !is_broken)
            {
                analysed.push((tests, machine_only_record));
                continue;
            }
            let events = Arc::<[FailureEvent]>::from(events);
            unanalysed.extend(tests.into_iter().map(|test| (test, events.clone())));
        }
        // Neighbouring tests lie side by side in each set.
        unanalysed.sort_unstable_by_key(|&(test, _)| test);
        let known_from = self
            .listed_without_result(branch, unanalysed.iter().map(|&(test, _)| test.0).collect());
        let mut classes = HashMap::<Membership, HashMap<HistoryKey, Vec<TestId>>>::default();
        for (test, events) in unanalysed {
            let class = classes.entry(Membership::of(test, &self.run_index.sets)).or_default();
            let key = HistoryKey {
                events,
                known_from: known_from.get(&test).copied(),
                test: past_of(test).map(|_| test),
            };
            class.entry(key).or_default().push(test);
        }
        for (membership, histories) in classes {
            let trusted_runs =
                trusted.narrowed(|run| membership.is_in(self.run_index.runs[run].set));
            for (HistoryKey { events, known_from, test }, tests) in histories {
                let past = test.and_then(past_of).unwrap_or(&NO_PAST);
                let inputs = Inputs {
                    trusted_runs: &trusted_runs,
                    events: &events,
                    branch: trusted,
                    past,
                    is_test: true,
                    known_from,
                };
                analysed.push((tests, self.analyse(inputs, StoredLanes::WithFailures)));
            }
        }
        analysed
    }

    /// Where a branch first had each of some tests without a result: as a skip or an expected
    /// failure, or before the window.
    fn listed_without_result(
        &self,
        branch: BranchIdx,
        mut tests: TestSet,
    ) -> HashMap<TestId, Position> {
        let mut found = HashMap::from_iter(
            (&tests & &self.earlier_tests).into_iter().map(|test| (TestId(test), UNKNOWN_POSITION)),
        );
        tests -= &self.earlier_tests;
        let mut sets = HashMap::<_, (Position, &TestSet)>::default();
        for indexed in
            self.runs().iter().filter(|indexed| indexed.on_main() && indexed.branch == branch)
        {
            for set in [&indexed.summary.skipped, &indexed.summary.xfailed] {
                let (first, _) = sets.entry(Arc::as_ptr(set)).or_insert((indexed.position, set));
                *first = indexed.position.min(*first);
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

    /// The failures on a branch and its pulls, by test and by job as a whole.
    fn events(
        &self,
        branch: BranchIdx,
    ) -> (HashMap<TestId, Vec<FailureAndFault>>, HashMap<Subject, Whole>) {
        let mut tests = HashMap::<TestId, Vec<FailureAndFault>>::default();
        let mut wholes = HashMap::<Subject, Whole>::default();
        for (index, indexed) in self.indexed_runs().filter(|(_, indexed)| indexed.branch == branch)
        {
            let mut in_suite = HashMap::<Signature, usize>::default();
            for signature in
                indexed.summary.failed_results.iter().filter_map(|result| result.suite_signature)
            {
                *in_suite.entry(signature).or_default() += 1;
            }
            for result in &indexed.summary.failed_results {
                let kind = self.machines.kind(index, result);
                let is_shared = |signature: &Signature| {
                    kind == FailureKind::Plain && in_suite[signature] < MANY_IN_A_SUITE
                };
                let event = FailureEvent {
                    run: index,
                    signature: result.signature,
                    suite_signature: result.suite_signature.filter(is_shared),
                    tries: result.tries,
                    hard: result.hard,
                    kind,
                    is_unexplained: false,
                };
                tests.entry(result.test).or_default().push((event, result.machine_fault));
            }
            let run = indexed.run();
            if !self.is_summary(run.job) && run.is_decided() {
                let whole = wholes.entry(Subject::whole(run)).or_default();
                whole.runs.push(index);
                whole.events.extend(failed_as_a_whole(run).then(|| self.whole_job_event(index)));
            }
        }
        (tests, wholes)
    }

    /// The failure of a run in which no test failed. Its log's first error says what went wrong.
    fn whole_job_event(&self, run: RunIdx) -> FailureAndFault {
        let diagnosis = self.run(run).diagnosis.as_ref();
        let error = Description::new("", diagnosis.map_or("", |found| &found.lines), "", "");
        let event = FailureEvent {
            run,
            signature: error.signature(Digest::default()),
            suite_signature: None,
            tries: 1,
            hard: true,
            kind: if self.machines.follows_its_runner(run, None) {
                FailureKind::Runner
            } else {
                FailureKind::Plain
            },
            is_unexplained: error.detail == Detail::Blank,
        };
        (event, diagnosis.and_then(Diagnosis::machine_fault))
    }

    /// A fault that the code can cause too is the code's once it has met one change on two
    /// machines, or has come to so many machines in all.
    fn blame_machines(
        &self,
        events: Vec<FailureAndFault>,
        max_machines: usize,
    ) -> Vec<FailureEvent> {
        let mut machines = HashMap::<_, HashSet<usize>>::default();
        for (event, _) in events.iter().filter(|(_, fault)| *fault == Some(MachineFault::Likely)) {
            let indexed = &self.runs()[event.run];
            for change in
                [Some(indexed.origin)].into_iter().chain(indexed.is_evidence().then_some(None))
            {
                machines.entry((event.signature, change)).or_default().insert(indexed.machine);
            }
        }
        let follows_the_code = |event: &FailureEvent| {
            let seen_on = |change| machines.get(&(event.signature, change)).map_or(0, HashSet::len);
            seen_on(Some(self.runs()[event.run].origin)) >= 2 || seen_on(None) >= max_machines
        };
        let blame = |(event, fault): FailureAndFault| match fault {
            Some(fault) if fault == MachineFault::Certain || !follows_the_code(&event) => {
                FailureEvent { kind: FailureKind::Machine, ..event }
            }
            _ => event,
        };
        events.into_iter().map(blame).collect()
    }

    /// Makes the record of one subject.
    fn analyse(&self, inputs: Inputs<'_>, wanted: StoredLanes) -> Record {
        let Inputs { trusted_runs, events, branch, past, is_test, known_from } = inputs;
        let machines = &self.machines;
        let strict = self.settings.strict;
        let mut history = TestHistory::new(&self.run_index, trusted_runs, events, past);
        breakages::find(&mut history, branch);

        // Pulls' failures that are judged flaky are flakes too, which may withdraw a breakage.
        let mut open = Vec::new();
        if history.has_flakes() || !past.flakes.is_empty() {
            for (job_history, observations) in history
                .job_histories
                .iter()
                .map(|job_history| &job_history.observations)
                .enumerate()
            {
                let unanalysed = observations.iter().enumerate().filter(|(_, seen)| {
                    !seen.flaked && !seen.on_main() && seen.event.kind == FailureKind::Plain
                });
                open.extend(unanalysed.map(|(index, seen)| (seen.event, job_history, index)));
            }
        }
        open.sort_by_key(|(event, ..)| event.run);
        let mut has_more_flakes = false;
        for (event, job_history, seen) in open {
            let classifier = CauseClassifier {
                history: &history,
                machines,
                branch,
                is_test,
                known_from,
                strict: false,
                is_first_pass: true,
            };
            if classifier.classify(event).cause() == Cause::Flaky {
                history.job_histories[job_history].observations[seen].flaked = true;
                has_more_flakes = true;
            }
        }
        if has_more_flakes {
            breakages::find(&mut history, branch);
        }
        // The list of flaky tests says where each is clean.
        let lanes = if history.has_flakes() { StoredLanes::All } else { wanted };
        let is_held = |&index: &usize| match lanes {
            StoredLanes::All => !history.job_histories[index].runs.all.is_empty(),
            _ => {
                !history.job_histories[index].observations.is_empty()
                    || history.job_histories[index].remembered.is_some()
            }
        };
        let held = Vec::from_iter((0..history.job_histories.len()).filter(is_held));
        let mut jobs = Vec::from_iter(held.iter().map(|&index| states::in_job(&history, index)));
        let is_unseen = |open: &&LastingRegression| !jobs.iter().any(|job| job.lane == open.lane);
        jobs.extend(Vec::from_iter(
            past.regressions.iter().filter(is_unseen).map(TestJobStatus::still_broken),
        ));
        Record {
            jobs,
            episodes: episodes_in_jobs(&history),
            reasons: CauseClassifier {
                history: &history,
                machines,
                branch,
                is_test,
                known_from,
                strict,
                is_first_pass: false,
            }
            .reasons(),
            events: events.to_vec(),
            lanes,
        }
    }
}

/// The runs of a job that ended. One that got as far as a failed test has passed as a whole.
#[derive(Default)]
struct Whole {
    runs: Vec<RunIdx>,
    events: Vec<FailureAndFault>,
}

/// A test's flakes, one for each episode, job and signature.
fn episodes_in_jobs(history: &TestHistory<'_>) -> Vec<EpisodeInJob> {
    let flakes = history.flakes_like(|_| true, &Excluded::default());
    let flakes =
        episodes::group(flakes.into_iter().map(|(_, seen)| seen).filter(|seen| !seen.reverted));
    let mut by_episode = BTreeMap::<_, Vec<&Observation>>::new();
    for (seen, first_run) in flakes {
        let job = history.run_index.runs[seen.event.run].lane.job;
        by_episode.entry((first_run, job, seen.event.signature)).or_default().push(seen);
    }
    let episode = |((first_run, _, signature), observations): (
        (RunIdx, JobId, Signature),
        Vec<&Observation>,
    )| {
        let basis = observations.iter().map(|seen| seen.basis()).max().unwrap_or(Basis::Neighbours);
        let is_proved = basis != Basis::Neighbours;
        let has_ended = matches!(observations[0].episode, FlakeEpisode::FailureStreak { to, .. } if to < Position::MAX);
        let is_shared = is_proved || (has_ended && observations.len() == 1);
        EpisodeInJob {
            run: observations[0].event.run,
            first_run,
            signature,
            suite_signature: observations[0].event.suite_signature.filter(|_| is_shared),
            basis,
            is_over: is_proved || has_ended,
        }
    };
    by_episode.into_iter().map(episode).collect()
}
