//! Which glyph stands for some runs, or for one test in them.

use std::collections::HashMap;

use steady_app::{Cell, Mark};
use steady_core::analysis::{Analysis, Reason, Subject, Trust};
use steady_core::model::commit::Commit;
use steady_core::model::enums::{Cause, RunState, Verdict};
use steady_core::model::ids::{JobId, RunId, TestId};
use steady_core::model::job_result::missing_shards;
use steady_core::model::results::ResultSet;
use steady_core::model::run::Run;
use steady_core::text::format::{count, number};

use super::frame::job_key;
use crate::answers::{Scope, TestedCommit};
use crate::web::WebResult;

pub fn run_mark(run: &Run) -> Mark {
    match run.state {
        RunState::Failed | RunState::Queued => run.state.into(),
        _ if run.awaited => Mark::Running,
        RunState::Passed if run.counts.flaky > 0 => Mark::Flaky,
        state => state.into(),
    }
}

/// The worst of some runs on one commit. Missing is never green.
pub fn runs_mark(runs: &[&Run]) -> Mark {
    let mark = |run: &&Run| match run.standing {
        _ if run.is_failing() => Some(Mark::Failed),
        standing if standing.latest => Some(run_mark(run)),
        standing => standing.passed_on_rerun.then_some(Mark::Flaky),
    };
    let incomplete = (!missing_shards(runs.iter().copied()).is_empty()).then_some(Mark::NotRun);
    runs.iter().filter_map(mark).chain(incomplete).min().unwrap_or(Mark::NotRun)
}

pub fn runs_of<'a>(runs: &'a [Run], jobs: &[JobId]) -> Vec<&'a Run> {
    runs.iter().filter(|run| jobs.contains(&run.job)).collect()
}

/// Gives each failure its cause's mark, so that solid red is where something began. Where no cause
/// is known, a failure that follows a failure is outlined.
pub fn show_causes(oldest_first: &mut [Cell], cause_at: impl Fn(usize) -> Option<Cause>) {
    let mut was_failing = false;
    for (index, cell) in oldest_first.iter_mut().enumerate() {
        if cell.mark == Mark::Failed {
            cell.mark = match cause_at(index) {
                None | Some(Cause::Unknown) if was_failing => Mark::AlreadyFailing,
                cause => cause.map_or(Mark::Failed, Mark::from),
            };
        }
        match cell.mark {
            Mark::Failed | Mark::AlreadyFailing => was_failing = true,
            Mark::Passed | Mark::Flaky | Mark::Xfailed => was_failing = false,
            _ => {}
        }
    }
}

impl Scope {
    /// One cell per commit for what `jobs` did there, oldest first.
    pub(super) fn run_strip(
        &self,
        commits: &[&TestedCommit],
        jobs: &[JobId],
        subject: &str,
    ) -> Vec<Cell> {
        let mut has_reported = false;
        let cell = |entry: &&TestedCommit| {
            let runs = runs_of(&entry.runs, jobs);
            let failed: u32 = runs.iter().map(|run| run.open_failures()).sum();
            let tests: u32 = runs
                .iter()
                .filter(|run| run.standing.latest)
                .map(|run| run.counts.tests() + run.unnamed_passes.unwrap_or(0))
                .sum();
            let outcome = match (failed, tests) {
                (0, 0) => String::new(),
                (0, _) => format!(", {}", count(tests, "test")),
                _ => format!(", {} of {} failed", number(failed), count(tests.max(failed), "test")),
            };
            let place = match (jobs, &runs[..]) {
                ([job], [_, ..]) => format!("#job-{}", job_key(&self.jobs[*job])),
                _ => String::new(),
            };
            // A target whose tests have stopped must not stay green on its builds alone.
            let reports = runs.iter().any(|run| run.has_report);
            let is_only_built = jobs.len() > 1 && has_reported && !reports;
            has_reported |= reports;
            Cell {
                mark: runs_mark(&runs).min(if is_only_built {
                    Mark::NotRun
                } else {
                    Mark::Skipped
                }),
                about: format!("{subject} at {}{outcome}", entry.commit.sha.short()),
                href: Some(self.commit_path(&entry.commit) + &place),
            }
        };
        let mut cells: Vec<Cell> = commits.iter().map(cell).collect();
        for (cell, entry) in
            cells.iter_mut().zip(commits).filter(|(cell, _)| cell.mark == Mark::Flaky)
        {
            cell.mark = self.mark_of_a_retry(&runs_of(&entry.runs, jobs));
        }
        show_causes(&mut cells, |index| self.blame(&runs_of(&commits[index].runs, jobs)));
        cells
    }

    /// The verdicts of `tests` in these runs. Only those that are not judged are read.
    pub(super) async fn test_marks<'a>(
        &self,
        runs: impl IntoIterator<Item = &'a Run>,
        tests: &[TestId],
    ) -> WebResult<TestMarks<'_>> {
        let runs: Vec<&Run> = runs.into_iter().filter(|run| run.has_report).collect();
        let unjudged = Vec::from_iter(
            runs.iter().copied().filter(|run| self.analysis.index_of(run).is_none()),
        );
        let replaced = Vec::from_iter(
            runs.iter()
                .filter(|run| !run.standing.latest && run.counts.failed > 0)
                .map(|run| run.id),
        );
        let (results, retests) =
            (self.results_of(&unjudged, tests).await?, self.store().retests(&replaced).await?);
        let passed_later =
            retests.into_iter().map(|retest| ((retest.run, retest.test), retest.passed)).collect();
        Ok(TestMarks { analysis: &self.analysis, results, passed_later })
    }

    /// One cell per commit for what a test did in `jobs`, oldest first.
    pub(super) fn test_strip(
        &self,
        marks: &TestMarks<'_>,
        commits: &[(&Commit, Vec<&Run>)],
        test: TestId,
    ) -> Vec<Cell> {
        let cell = |(commit, runs): &(&Commit, Vec<&Run>)| {
            let mark = match marks.worst(runs, test) {
                Some(Mark::Flaky) => self.mark_of_a_retry(runs),
                mark => mark.unwrap_or_else(|| mark_of_no_result(runs)),
            };
            Cell { mark, about: commit.sha.short().into(), href: Some(self.commit_path(commit)) }
        };
        let mut cells: Vec<Cell> = commits.iter().map(cell).collect();
        show_causes(&mut cells, |index| self.cause_of(&commits[index].1, test));
        cells
    }

    /// What failed on a bad machine and then passed is no flake.
    pub(super) fn mark_of_a_retry(&self, runs: &[&Run]) -> Mark {
        let is_the_machines = |run: &&Run| {
            let analysis = &self.analysis;
            analysis.index_of(run).is_some_and(|run| {
                analysis.trust(run) != Trust::Trusted
                    || analysis.runs()[run].summary.shows_a_machine_fault()
            })
        };
        let mut troubled =
            runs.iter().filter(|run| run.counts.flaky > 0 || run.state == RunState::Failed);
        if troubled.all(is_the_machines) { Mark::Infra } else { Mark::Flaky }
    }

    /// The least excusable cause of a test's failures in some runs.
    pub(super) fn cause_of(&self, runs: &[&Run], test: TestId) -> Option<Cause> {
        let failing = runs.iter().filter(|run| run.is_failing());
        failing
            .filter_map(|run| self.analysis.reason(run, Subject::Test(test)))
            .map(Reason::cause)
            .min()
    }
}

/// Each commit with its runs of `jobs`, for `test_strip`.
pub fn per_commit<'a>(
    commits: &[&'a TestedCommit],
    jobs: &[JobId],
) -> Vec<(&'a Commit, Vec<&'a Run>)> {
    commits.iter().map(|entry| (&entry.commit, runs_of(&entry.runs, jobs))).collect()
}

/// Why these runs hold no result for a test.
pub fn mark_of_no_result(runs: &[&Run]) -> Mark {
    let latest = runs.iter().filter(|run| run.standing.latest).map(|run| run_mark(run));
    latest
        .filter(|mark| matches!(mark, Mark::Running | Mark::Queued | Mark::Cancelled))
        .min()
        .unwrap_or(Mark::NotRun)
}

pub struct TestMarks<'a> {
    analysis: &'a Analysis,
    /// Of the runs that the analysis does not hold.
    results: HashMap<RunId, ResultSet>,
    /// For each failure that was run again, whether it then passed.
    passed_later: HashMap<(RunId, TestId), bool>,
}

impl TestMarks<'_> {
    pub fn verdict(&self, run: &Run, test: TestId) -> Option<Verdict> {
        let Some(index) = self.analysis.index_of(run) else {
            return Some(self.results.get(&run.id)?.get(test)?.verdict());
        };
        let implied = || {
            (run.unnamed_passes.is_some() && self.analysis.tests_of(index).contains(test.0))
                .then_some(Verdict::Passed)
        };
        self.analysis.runs()[index].summary.verdict(test).or_else(implied)
    }

    /// `None` for a failure that a later attempt speaks for.
    pub fn mark(&self, run: &Run, test: TestId, verdict: Verdict) -> Option<Mark> {
        if verdict != Verdict::Failed || run.standing.latest {
            return Some(verdict.into());
        }
        match self.passed_later.get(&(run.id, test)) {
            Some(&passed) => passed.then_some(Mark::Flaky),
            None => (run.standing.carried_failures > 0).then_some(Mark::Failed),
        }
    }

    pub fn worst(&self, runs: &[&Run], test: TestId) -> Option<Mark> {
        let mut worst: Option<Mark> = None;
        for run in runs {
            // Only a failed try is worse than a pass, and those are far quicker to look up.
            if worst.is_some_and(|worst| worst <= Mark::Passed) && !self.may_have_failed(run, test)
            {
                continue;
            }
            let mark = self.verdict(run, test).and_then(|verdict| self.mark(run, test, verdict));
            worst = worst.into_iter().chain(mark).min();
        }
        worst
    }

    fn may_have_failed(&self, run: &Run, test: TestId) -> bool {
        let index = self.analysis.index_of(run);
        index.is_none_or(|index| self.analysis.runs()[index].summary.result(test).is_some())
    }
}
