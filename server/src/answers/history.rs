//! Commits with their runs, and the health that a branch's history gives each target.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use steady_core::analysis::{
    CommitRuns, CoverageGap, GapKind, HistoryWindow, Runner, TestJobStatus,
};
use steady_core::model::commit::Commit;
use steady_core::model::enums::{Health, RunnerState, TestState};
use steady_core::model::ids::{CommitId, JobId, Sha};
use steady_core::model::run::Run;
use steady_core::model::target::Target;
use steady_core::model::target_coverage;
use steady_core::model::target_coverage::TargetCoverage;
use steady_core::model::time::Time;
use steady_core::verdict::health;
use steady_core::verdict::health::JobHealth;
use steady_store::{CommitQuery, RunQuery};

use super::Scope;
use crate::web::{WebError, WebResult};

/// How far back a job's latest result still counts.
const HEALTH_DAYS: usize = 30;
/// A result older than this is shown with its age.
const STALE_DAYS: usize = 3;
/// A flaky test makes its target flaky for so long after a flake.
const FLAKY_DAYS: usize = 7;
const MAX_OLDER_RUNS: usize = 500;
const MAX_OLDER_RESULTS: usize = 2_000_000;
/// How many commits a `health_history` holds without a gap.
pub const RECENT_COMMITS: usize = 24;

#[derive(Clone)]
pub struct TestedCommit {
    pub commit: Commit,
    /// Every attempt.
    pub runs: Vec<Run>,
    /// For a pull's head, when a forge last told of the pull.
    pub pushed_at: Option<Time>,
}

/// Newest commit first.
pub struct History(pub Vec<TestedCommit>);

pub struct TargetHealth<'a> {
    pub target: &'a Target,
    pub job_ids: Vec<JobId>,
    pub health: Health,
    /// Only the jobs that have run on the branch.
    pub jobs: Vec<JobHealth<'a>>,
    pub bad_runners: Vec<&'a Runner>,
    /// How many flaky tests and jobs have flaked here lately.
    pub flaky: usize,
    pub dark: Vec<CoverageGap<'a>>,
}

impl<'a> TargetHealth<'a> {
    /// The runs that its health rests on.
    pub fn runs(&self) -> impl Iterator<Item = &'a Run> + '_ {
        self.jobs.iter().flat_map(|job| &job.runs).copied()
    }

    /// Whether the branch runs anything here, as opposed to nothing or only skipped jobs.
    pub fn is_tried(&self) -> bool {
        self.jobs.iter().any(JobHealth::is_tried)
    }

    pub fn passes_only_emulated(&self) -> bool {
        let mut tried = self.jobs.iter().filter(|job| job.is_tried());
        self.target.emulated && self.is_tried() && tried.all(|job| job.health >= Health::Flaky)
    }

    pub fn tests_run(&self) -> u32 {
        self.runs().filter(|run| run.standing.latest).map(Run::tests_run).sum()
    }

    /// When its least recent job last ran, if that is long before the project's latest run.
    pub fn stale_since(&self, scope: &Scope) -> Option<Time> {
        let tried = self.jobs.iter().filter(|job| job.is_tried());
        let oldest = tried.filter_map(|job| job.runs.iter().map(|run| run.at).max()).min()?;
        (oldest < scope.window(STALE_DAYS + 1).start()).then_some(oldest)
    }
}

impl History {
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.0.iter().flat_map(|commit| &commit.runs)
    }

    /// The newest `count` commits, oldest first, as strips show them.
    pub fn recent(&self, count: usize) -> Vec<&TestedCommit> {
        self.0.iter().take(count).rev().collect()
    }

    pub fn commit(&self, id: CommitId) -> Option<&Commit> {
        self.0.iter().map(|entry| &entry.commit).find(|commit| commit.id == id)
    }
}

impl Scope {
    pub async fn commit(&self, sha: &Sha) -> WebResult<Commit> {
        let commit = self.store().commit(self.project.id, sha).await?;
        commit.ok_or_else(|| {
            WebError::not_found(format!(
                "nothing was sent for commit {sha} of {}",
                self.project.name
            ))
        })
    }

    /// The commit that the route's `{sha}` names, with its runs; those of one `branch` or `pr` if
    /// the query names one.
    pub async fn named_commit(&self) -> WebResult<TestedCommit> {
        let commit = self.commit(&self.here.segment("sha")?).await?;
        self.commit_runs(commit, self.here.parsed("pr")?, self.here.get("branch")).await
    }

    /// A commit with its runs, or with those that count for one pull or one branch.
    pub async fn commit_runs(
        &self,
        commit: Commit,
        pr: Option<u32>,
        branch: Option<&str>,
    ) -> WebResult<TestedCommit> {
        let runs = self.runs_of_commits(&[commit.id], branch).await?;
        let all = TestedCommit { commit, runs, pushed_at: None };
        let Some(number) = pr else { return Ok(all) };
        let pull = self.store().pull(self.project.id, number).await?;
        Ok(self.for_pull(&all, number, pull.as_ref()))
    }

    /// The commit that a parameter of the query names.
    pub async fn commit_in_query(&self, name: &str) -> WebResult<Option<Commit>> {
        match self.here.parsed(name)? {
            Some(sha) => self.commit(&sha).await.map(Some),
            None => Ok(None),
        }
    }

    /// Every attempt, or only those in one branch's history and those that name no branch, whose
    /// failures may well be its own. Recent commits are read from the analysis, so that their runs
    /// and their causes agree.
    async fn runs_of_commits(
        &self,
        commits: &[CommitId],
        branch: Option<&str>,
    ) -> WebResult<Vec<Run>> {
        let by_commit = &self.analysis.history_window.by_commit;
        let (recent, others): (Vec<CommitId>, Vec<CommitId>) =
            commits.iter().partition(|commit| by_commit.contains_key(commit));
        let (cache, mut stored) = (self.app.caches.of(self.project.id), Vec::new());
        for (commit, revision) in self.store().commit_revisions(&others).await? {
            let read = async { Ok(self.store().runs_of_commit(commit).await?) };
            let version = FixedState::default().hash_one((commit, revision));
            stored.push(cache.unjudged_runs.get(Some(version), read).await?);
        }
        let is_wanted =
            |run: &&Run| branch.is_none() || run.history() == branch || run.history() == Some("");
        let judged =
            recent.iter().flat_map(|commit| &by_commit[commit].summaries).map(|entry| &entry.run);
        let all = stored.iter().flat_map(|runs| runs.iter()).chain(judged);
        Ok(all.filter(is_wanted).cloned().collect())
    }

    /// From the analysis if they reach back far enough.
    pub async fn runs(&self, query: RunQuery<'_>) -> WebResult<Vec<Run>> {
        if query.since < self.analysis.history_window.start {
            return Ok(self.store().runs(query).await?);
        }
        let jobs: HashSet<&JobId> = query.jobs.iter().collect();
        let is_wanted = |run: &&Run| {
            run.at >= query.since
                && !run.fork
                && jobs.contains(&run.job)
                && query.branch.is_none_or(|branch| run.history() == Some(branch))
        };
        Ok(self
            .analysis
            .runs()
            .iter()
            .map(|indexed| indexed.run())
            .filter(is_wanted)
            .cloned()
            .collect())
    }

    pub async fn with_runs(
        &self,
        commits: Vec<Commit>,
        branch: Option<&str>,
    ) -> WebResult<History> {
        let ids: Vec<CommitId> = commits.iter().map(|commit| commit.id).collect();
        let mut runs = HashMap::<CommitId, Vec<Run>>::new();
        for run in self.runs_of_commits(&ids, branch).await? {
            runs.entry(run.commit).or_default().push(run);
        }
        let with_runs = |commit: Commit| TestedCommit {
            runs: runs.remove(&commit.id).unwrap_or_default(),
            commit,
            pushed_at: None,
        };
        Ok(History(commits.into_iter().map(with_runs).collect()))
    }

    pub async fn history(
        &self,
        branch: Option<&str>,
        after: Option<&Commit>,
        limit: u32,
    ) -> WebResult<History> {
        let query = CommitQuery { branch, after, limit, oldest_first: false };
        self.with_runs(self.store().commits(self.project.id, query).await?, branch).await
    }

    /// Like `history`, but past the judged window it goes only as far as is quick to read.
    pub async fn recent_history(&self, branch: Option<&str>, limit: u32) -> WebResult<History> {
        let query = CommitQuery { branch, limit, ..CommitQuery::default() };
        let mut commits = self.store().commits(self.project.id, query).await?;
        let HistoryWindow { by_commit, start, .. } = &self.analysis.history_window;
        let is_recent =
            |commit: &&Commit| commit.sort_at >= *start || by_commit.contains_key(&commit.id);
        let recent = commits.iter().take_while(is_recent).count();
        let fitting = |CommitRuns { summaries: entries, .. }: &CommitRuns| {
            let results: usize =
                entries.iter().map(|entry| entry.run.counts.tests() as usize).sum();
            (MAX_OLDER_RUNS / entries.len().max(1)).min(MAX_OLDER_RESULTS / results.max(1))
        };
        let judged = commits[..recent].iter().filter_map(|commit| by_commit.get(&commit.id));
        commits.truncate(recent + judged.map(fitting).min().unwrap_or(MAX_OLDER_RUNS));
        self.with_runs(commits, branch).await
    }

    /// A branch's newest `RECENT_COMMITS`, then the older ones that hold some job's latest result.
    pub async fn health_history(&self, branch: &str) -> WebResult<History> {
        let query = CommitQuery {
            branch: Some(branch),
            limit: RECENT_COMMITS as u32,
            ..CommitQuery::default()
        };
        let newest = self.store().commits(self.project.id, query).await?;
        // A branch that has gone quiet keeps its last health, however busy the others are.
        let mut window = self.window(HEALTH_DAYS);
        window.end = newest.first().map_or(window.end, |commit| commit.sort_at.min(window.end));
        let mut ids = match self.analysis.deciding_commits(branch).filter(|ids| !ids.is_empty()) {
            Some(ids) => ids,
            None => {
                self.store().deciding_commits(&self.jobs_on(""), branch, window.start()).await?
            }
        };
        ids.extend(newest.iter().map(|commit| commit.id));
        let mut history =
            self.with_runs(self.store().commits_by_id(&ids).await?, Some(branch)).await?;
        for (index, entry) in history.0.iter_mut().enumerate() {
            entry.runs.retain(|run| index < RECENT_COMMITS || run.at >= window.start());
        }
        Ok(history)
    }

    /// Every target, related devices side by side.
    pub fn health<'a>(&'a self, history: &'a History, branch: &str) -> Vec<TargetHealth<'a>> {
        let mut by_target = HashMap::<&Target, Vec<JobHealth<'_>>>::new();
        let commits = history.0.iter().map(|commit| &commit.runs[..]);
        let tracked = self.analysis.tracked(branch);
        let is_removed = |job: &JobHealth<'_>| {
            tracked.is_some_and(|branch| {
                self.analysis.removed_by(branch, job.job, job.runs[0].is_scheduled()).is_some()
            })
        };
        for job in health::job_health(commits, |runs| self.blame(runs))
            .into_iter()
            .filter(|job| !is_removed(job))
        {
            by_target.entry(&self.jobs[job.job].target).or_default().push(job);
        }
        let mut flaky = HashMap::<&Target, HashSet<_>>::new();
        let lately = self.window(FLAKY_DAYS).start();
        for (subject, record) in self.analysis.records(self.analysis.branch(branch)) {
            let is_active = |job: &&TestJobStatus| {
                job.state == TestState::Flaky
                    && job
                        .flakes
                        .last()
                        .is_some_and(|event| self.analysis.run(event.run).at >= lately)
            };
            for job in record.jobs.iter().filter(is_active) {
                flaky.entry(&self.jobs[job.lane.job].target).or_default().insert(subject);
            }
        }
        let coverage_gaps = tracked
            .map(|branch| self.analysis.coverage_gaps(branch, self.now, self.wait_ms()))
            .unwrap_or_default();
        let judge = |(target, job_ids): (&'a Target, _)| {
            let mut dark: Vec<CoverageGap<'_>> =
                coverage_gaps.iter().filter(|dark| dark.target == target).cloned().collect();
            let jobs = by_target.remove(target).unwrap_or_default();
            let runners = self.analysis.runners().iter();
            let bad_runners: Vec<_> = runners
                .filter(|runner| runner.state() == RunnerState::Bad && runner.target == *target)
                .collect();
            let flaky = flaky.get(target).map_or(0, HashSet::len);
            let tested = target_coverage::of(jobs.iter().flat_map(|job| &job.runs).copied());
            let is_built_only = target.device.is_some() && tested == TargetCoverage::BuiltOnly;
            let newest = jobs
                .iter()
                .flat_map(|job| &job.runs)
                .filter_map(|run| self.analysis.index_of(run))
                .max();
            if let (true, Some(run)) = (is_built_only && dark.is_empty(), newest) {
                let is_built = |entry: &&TestedCommit| {
                    entry.runs.iter().any(|run| self.target_of(run) == target)
                };
                let how = GapKind::BuiltOnly { commits: history.0.iter().filter(is_built).count() };
                dark.push(CoverageGap { target, how, run, since: self.analysis.run(run).at });
            }
            let is_dark = is_built_only || dark.iter().any(|dark| dark.how.leaves_it_untested());
            let health = match health::target_health(target, &jobs) {
                health if health != Health::Failing && !bad_runners.is_empty() => {
                    Health::RunnerFault
                }
                Health::Passing | Health::Flaky if is_dark => Health::Untested,
                Health::Passing if flaky > 0 => Health::Flaky,
                health => health,
            };
            TargetHealth { target, job_ids, health, jobs, bad_runners, flaky, dark }
        };
        self.targets().into_iter().map(judge).collect()
    }
}
