//! What the analysis needs to know of a project's recent runs, small enough to keep in memory.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use roaring::RoaringBitmap;

use crate::digest::Digest;
use crate::model::commit::Commit;
use crate::model::diagnosis::MachineFault;
use crate::model::enums::Verdict;
use crate::model::ids::{CommitId, JobId, TestId};
use crate::model::results::ResultSet;
use crate::model::run::Run;
use crate::model::signature::Signature;
use crate::model::time::{DAY_MS, Time};

/// How far back from a project's latest run it is judged.
pub const WINDOW_DAYS: usize = 30;

/// A set of `TestId`s.
pub type TestSet = RoaringBitmap;

/// A result with a failed try.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FailedResult {
    pub test: TestId,
    /// Of the try that speaks for the others, as is `text`.
    pub signature: Signature,
    /// Set if its message is specific enough for the tests of its suite to share.
    pub suite_signature: Option<Signature>,
    pub text: Digest,
    pub tries: u32,
    /// No try passed.
    pub hard: bool,
    /// A later attempt ran the test again.
    pub retested: bool,
    /// What its failed tries took.
    pub seconds: f32,
    /// Its text, or that of the error which poisoned the GPU before it, names a machine fault.
    pub machine_fault: Option<MachineFault>,
    /// The earlier failure of its run that poisoned the GPU.
    pub victim_of: Option<TestId>,
}

/// A run, with which tests it ran and which of them failed.
#[derive(Clone, Debug)]
pub struct RunSummary {
    pub run: Run,
    /// The job that it was sent as. The run's own is another if the job was renamed.
    pub sent_job: JobId,
    /// Changes whenever the run or its results do.
    pub revision: i64,
    /// The tests that passed or failed. Runs that ran the same tests share one set.
    pub ran: Arc<TestSet>,
    pub skipped: Arc<TestSet>,
    pub xfailed: Arc<TestSet>,
    /// In order of test.
    pub failed_results: Vec<FailedResult>,
}

impl RunSummary {
    pub fn shows_a_machine_fault(&self) -> bool {
        self.run.diagnosis.as_ref().is_some_and(|found| found.machine_fault().is_some())
            || self.failed_results.iter().any(|result| result.machine_fault.is_some())
    }

    pub fn verdict(&self, test: TestId) -> Option<Verdict> {
        let sets = [
            (&self.ran, Verdict::Passed),
            (&self.skipped, Verdict::Skipped),
            (&self.xfailed, Verdict::Xfailed),
        ];
        match self.result(test) {
            Some(result) => Some(if result.hard { Verdict::Failed } else { Verdict::Flaky }),
            None => {
                sets.into_iter().find(|(set, _)| set.contains(test.0)).map(|(_, verdict)| verdict)
            }
        }
    }

    pub fn result(&self, test: TestId) -> Option<&FailedResult> {
        Some(
            &self.failed_results
                [self.failed_results.binary_search_by_key(&test, |result| result.test).ok()?],
        )
    }
}

/// A commit with all its runs.
#[derive(Clone, Debug)]
pub struct CommitRuns {
    pub commit: Arc<Commit>,
    pub summaries: Vec<Arc<RunSummary>>,
}

/// A project's commits of the last `WINDOW_DAYS`, with their runs.
#[derive(Clone, Debug, Default)]
pub struct HistoryWindow {
    /// Earlier runs are not judged.
    pub start: Time,
    pub by_commit: HashMap<CommitId, CommitRuns>,
    sets: HashMap<[u64; 2], Arc<TestSet>>,
}

impl HistoryWindow {
    pub fn window_start(latest_run_at: Time) -> Time {
        latest_run_at.plus_ms(-(WINDOW_DAYS as i64) * DAY_MS)
    }

    /// Makes a run's summary, sharing its sets of tests with the runs that have the same.
    pub fn summarise(
        &mut self,
        run: Run,
        revision: i64,
        results: &ResultSet,
        failed_results: Vec<FailedResult>,
    ) -> RunSummary {
        let mut ids = [const { Vec::new() }; 3];
        for (test, result) in results.iter() {
            ids[result.verdict().min(Verdict::Passed) as usize].push(test.0);
        }
        let [skipped, xfailed, ran] = ids.map(|ids| self.share(&ids));
        RunSummary { sent_job: run.job, run, revision, ran, skipped, xfailed, failed_results }
    }

    fn share(&mut self, sorted: &[u32]) -> Arc<TestSet> {
        let hash = [0, 1].map(|seed| FixedState::with_seed(seed).hash_one(sorted));
        self.sets
            .entry(hash)
            .or_insert_with(|| {
                Arc::new(TestSet::from_sorted_iter(sorted.iter().copied()).unwrap_or_default())
            })
            .clone()
    }

    /// Forgets the commits that have left the window.
    pub fn start_at(&mut self, start: Time) {
        self.start = start;
        self.by_commit.retain(|_, commit_runs| {
            commit_runs.commit.sort_at >= start
                || commit_runs.summaries.iter().any(|summary| summary.run.at >= start)
        });
        let summaries = self.by_commit.values().flat_map(|commit_runs| &commit_runs.summaries);
        let used: HashSet<_> = summaries
            .flat_map(|summary| [&summary.ran, &summary.skipped, &summary.xfailed].map(Arc::as_ptr))
            .collect();
        self.sets.retain(|_, set| used.contains(&Arc::as_ptr(set)));
    }
}
