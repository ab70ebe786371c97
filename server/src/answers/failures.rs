//! The failures that nothing has cleared, with their causes.

use std::collections::HashMap;
use std::sync::Arc;

use steady_core::analysis::{FailedResult, Failure, HistoryWindow, RunSummary};
use steady_core::digest::Digest;
use steady_core::model::enums::Cause;
use steady_core::model::run::Run;
use steady_core::parse::junit::FailureText;
use steady_core::verdict::readiness::Judged;

use super::Scope;
use crate::web::WebResult;

impl Scope {
    /// Each run's failed and flaky tests, in order of test. Runs without any are left out.
    pub async fn rows<'a>(
        &self,
        runs: impl IntoIterator<Item = &'a Run>,
    ) -> WebResult<Vec<(&'a Run, Vec<FailedResult>)>> {
        let runs: Vec<&Run> =
            runs.into_iter().filter(|run| run.counts.failed + run.counts.flaky > 0).collect();
        let entry = |run: &Run| self.analysis.summary_of(run).filter(|entry| entry.run == *run);
        let unjudged: Vec<&Run> = runs.iter().copied().filter(|run| entry(run).is_none()).collect();
        let mut stored = self.store().rows(unjudged.into_iter()).await?;
        let rows = |run: &Run| {
            entry(run).map(|entry| entry.failed_results.clone()).or_else(|| stored.remove(&run.id))
        };
        Ok(runs
            .iter()
            .copied()
            .zip(runs.iter().copied().map(rows).map(Option::unwrap_or_default))
            .collect())
    }

    /// In no order. Runs that the analysis does not hold are read from the database.
    pub async fn entries(&self, runs: Vec<&Run>) -> WebResult<Vec<Arc<RunSummary>>> {
        let known = |run: &Run| {
            self.analysis.index_of(run).map(|run| self.analysis.runs()[run].summary.clone())
        };
        let others =
            runs.iter().filter(|run| known(run).is_none()).map(|&run| (run.clone(), 0)).collect();
        let mut entries = self.store().read_entries(&mut HistoryWindow::default(), others).await?;
        entries.extend(runs.into_iter().filter_map(known));
        Ok(entries)
    }

    /// Least excusable first, and then in order of run and test.
    pub async fn open_failures<'a>(
        &'a self,
        runs: impl IntoIterator<Item = &'a Run>,
    ) -> WebResult<Vec<Failure<'a>>> {
        let (judged, older): (Vec<&Run>, Vec<&Run>) =
            runs.into_iter().partition(|run| self.analysis.summary_of(run).is_some());
        let (with_tests, without): (Vec<&Run>, Vec<&Run>) =
            older.into_iter().partition(|run| run.counts.failed > 0);
        let mut failures = self.analysis.failures(judged.into_iter().chain(without));
        for (run, rows) in self.rows(with_tests).await? {
            failures.extend(self.analysis.failures_of(run, &rows));
        }
        failures.sort_by_key(|failure| (failure.cause(), failure.run.id));
        Ok(failures)
    }

    /// The worst cause among the failures of some runs.
    pub fn blame(&self, runs: &[&Run]) -> Option<Cause> {
        self.analysis.worst_cause(runs.iter().copied())
    }

    /// `runs` are those of one commit.
    pub fn judged<'a>(&'a self, runs: &'a [Run]) -> Judged<'a> {
        self.judged_with(runs, self.analysis.failures(runs))
    }

    /// The same, where one failure may stand for many.
    pub fn judged_by_cause<'a>(&'a self, runs: &'a [Run]) -> Judged<'a> {
        self.judged_with(runs, self.analysis.failures_by_cause(runs))
    }

    fn judged_with<'a>(&'a self, runs: &'a [Run], failures: Vec<Failure<'a>>) -> Judged<'a> {
        let is_new = |run: &Run| {
            run.at >= self.analysis.history_window.start && self.analysis.index_of(run).is_none()
        };
        Judged {
            failures,
            coverage: self.analysis.coverage(runs),
            is_behind: runs.iter().any(is_new),
        }
    }

    pub async fn texts(
        &self,
        rows: impl IntoIterator<Item = FailedResult>,
    ) -> WebResult<HashMap<Digest, FailureText>> {
        let keys: Vec<Digest> = rows.into_iter().map(|row| row.text).collect();
        Ok(self.store().failure_texts(self.project.id, &keys).await?)
    }
}
