//! The failures of some runs that nothing has cleared, each with its reason.

use std::borrow::Cow;

use super::Analysis;
use super::history_window::{FailedResult, RunSummary};
use super::reason::Reason;
use super::records::{Subject, failed_as_a_whole};
use crate::model::enums::{Cause, RunState};
use crate::model::run::Run;

/// A failure that nothing has cleared, with its reason.
#[derive(Clone, Debug)]
pub struct Failure<'a> {
    pub run: &'a Run,
    /// `None` where the run failed and no test did.
    pub result: Option<FailedResult>,
    pub reason: Cow<'a, Reason>,
    /// How many of the run's failures with this cause it stands for.
    pub weight: u32,
}

/// A run's failures, one for each cause.
pub(super) type FailuresByCause = Vec<(Option<FailedResult>, Reason, u32)>;

/// A run with fewer failed tests is gone through each time.
const MIN_FAILURES_TO_GROUP: usize = 50;

impl<'a> Failure<'a> {
    fn new(run: &'a Run, result: Option<FailedResult>, reason: Cow<'a, Reason>) -> Self {
        Self { run, result, reason, weight: 1 }
    }

    pub fn cause(&self) -> Cause {
        self.reason.cause()
    }

    pub fn subject(&self) -> Subject {
        self.result.map_or(Subject::whole(self.run), |result| Subject::Test(result.test))
    }

    /// How many failed tests it stands for.
    pub fn tests(&self) -> u32 {
        if self.result.is_some() { self.weight } else { self.run.open_failures() }
    }

    pub fn is_summary(&self) -> bool {
        matches!(*self.reason, Reason::Summary { .. })
    }
}

impl Analysis {
    /// A run's summary, if its commit is in the window.
    pub fn summary_of(&self, run: &Run) -> Option<&RunSummary> {
        if let Some(index) = self.index_of(run) {
            return Some(&self.runs()[index].summary);
        }
        let mut summaries = self.history_window.by_commit.get(&run.commit)?.summaries.iter();
        summaries.find(|summary| summary.run.id == run.id).map(|summary| &**summary)
    }

    /// Why a test failed in a run, or the run as a whole. `None` for what is not judged.
    pub fn reason(&self, run: &Run, subject: Subject) -> Option<&Reason> {
        let index = self.index_of(run)?;
        let reason = self.failed_record(self.runs()[index].branch, subject)?.reason(index)?;
        Some(self.unless_quarantined(run, subject, reason))
    }

    /// The failures of one run, from its `failed_results`. A flake that a pull is to blame for is a
    /// failure, though it passed.
    pub fn failures_of<'a>(
        &'a self,
        run: &'a Run,
        failed_results: &[FailedResult],
    ) -> Vec<Failure<'a>> {
        let unanalysed = |result| Failure::new(run, result, Cow::Owned(Reason::OutsideWindow));
        let analysed = |result: Option<FailedResult>, is_open: bool| {
            let subject = result.map_or(Subject::whole(run), |result| Subject::Test(result.test));
            match self.reason(run, subject) {
                Some(reason) if is_open || matches!(reason, Reason::MadeFlaky { .. }) => {
                    Some(Failure::new(run, result, Cow::Borrowed(reason)))
                }
                _ => is_open.then(|| unanalysed(result)),
            }
        };
        if failed_as_a_whole(run) && self.is_summary(run.job) && self.index_of(run).is_some() {
            let failure = || Failure::new(run, None, Cow::Owned(self.sum_up(run)));
            return Vec::from_iter(run.is_failing().then(failure));
        }
        let whole = failed_as_a_whole(run).then(|| analysed(None, run.is_failing())).flatten();
        let of_tests = failed_results.iter().filter_map(|&result| {
            analysed(Some(result), run.is_failing() && result.hard && !result.retested)
        });
        let mut failures: Vec<Failure<'a>> = whole.into_iter().chain(of_tests).collect();
        if failures.is_empty() && run.is_failing() {
            failures.push(unanalysed(None));
        }
        failures
    }

    /// The failures of some runs. A failing run outside the window gives one, which stands for all.
    pub fn failures<'a>(&'a self, runs: impl IntoIterator<Item = &'a Run>) -> Vec<Failure<'a>> {
        let troubled =
            runs.into_iter().filter(|run| run.state == RunState::Failed || run.counts.flaky > 0);
        troubled
            .flat_map(|run| {
                self.failures_of(
                    run,
                    self.summary_of(run).map_or(&[], |summary| &summary.failed_results),
                )
            })
            .collect()
    }

    /// Like `failures`, but where a run has many, one failure stands for all with its cause.
    pub fn failures_by_cause<'a>(
        &'a self,
        runs: impl IntoIterator<Item = &'a Run>,
    ) -> Vec<Failure<'a>> {
        let of_run = |run: &'a Run| {
            let index = Some(run)
                .filter(|run| run.counts.failed as usize >= MIN_FAILURES_TO_GROUP)
                .and_then(|run| self.index_of(run))
                .filter(|&index| self.run(index) == run);
            let Some(index) = index else { return self.failures([run]) };
            let by_cause = self.failures_by_cause[index].get_or_init(|| self.by_cause(run)).iter();
            let failure = |(result, reason, weight): &'a (_, _, _)| Failure {
                weight: *weight,
                ..Failure::new(run, *result, Cow::Borrowed(reason))
            };
            by_cause.map(failure).collect()
        };
        runs.into_iter().flat_map(of_run).collect()
    }

    /// The least excusable cause among the failures of these runs.
    pub fn worst_cause<'a>(&'a self, runs: impl IntoIterator<Item = &'a Run>) -> Option<Cause> {
        self.failures_by_cause(runs).iter().map(Failure::cause).min()
    }

    fn by_cause(&self, run: &Run) -> FailuresByCause {
        let mut by_cause = FailuresByCause::new();
        // Readiness counts the tests that were made flaky by name.
        let merges = |reason: &Reason| !matches!(reason, Reason::MadeFlaky { .. });
        for Failure { result, reason, .. } in self.failures([run]) {
            let mut known = by_cause.iter_mut().filter(|_| merges(&reason));
            let effect = |reason: &Reason| (reason.cause(), reason.leaves_untested());
            match known.find(|(_, other, _)| merges(other) && effect(other) == effect(&reason)) {
                Some((.., weight)) => *weight += 1,
                None => by_cause.push((result, reason.into_owned(), 1)),
            }
        }
        by_cause
    }

    /// A summary job takes the worst cause among the other jobs of its build.
    fn sum_up(&self, summary: &Run) -> Reason {
        let summaries = self
            .history_window
            .by_commit
            .get(&summary.commit)
            .into_iter()
            .flat_map(|commit_runs| &commit_runs.summaries);
        let others = summaries.map(|summary| &summary.run).filter(|run| {
            (&run.workflow, &run.event, run.pr) == (&summary.workflow, &summary.event, summary.pr)
                && (run.build.is_none() || run.build == summary.build)
                && !self.is_summary(run.job)
        });
        let failures = self.failures(others.clone());
        let leaves_untested = failures.iter().any(|failure| failure.reason.leaves_untested());
        let failed = failures.iter().map(|failure| (failure.cause(), failure.run));
        // What has been run again since, or never ended, leaves the summary to be run again too.
        let outdated = others.filter(|run| match run.state {
            RunState::Failed => !run.is_failing() && run.attempt >= summary.attempt,
            state => state == RunState::Cancelled && run.standing.latest,
        });
        let worst = failed
            .chain(outdated.map(|run| (Cause::Infra, run)))
            .min_by_key(|(cause, run)| (*cause, &run.name));
        worst.map_or(Reason::NoHistory, |(cause, run)| Reason::Summary {
            cause,
            job: run.name.clone(),
            leaves_untested,
        })
    }
}
