//! What history leads one to expect of a commit, and what the commit lacks of it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::Findings;
use super::field::{Ix, Origin, Placed, Position};
use super::pushes::{Push, Pushes, RunsByCommit};
use super::records::failed_as_a_whole;
use crate::health;
use crate::ids::{CommitId, JobId};
use crate::readiness::missing_shards;
use crate::run::Run;
use crate::stats::Spread;
use crate::testedness::{self, Testedness};
use crate::time::{HOUR_MS, Time};
use crate::words::{Cause, Health, RunState};

/// A push that has been quiet for so long will send no more.
const SETTLED_MS: i64 = 6 * HOUR_MS;
/// A job is expected if it ran on nine in ten of so many commits before.
const RECENT: usize = 20;
const FEWEST_COMMITS: usize = 5;
const FEWEST_NIGHTLIES: usize = 3;
/// A job is taken to be removed once its workflow has run so often without it.
const BUILDS_UNTIL_REMOVED: usize = 10;
const NIGHTLIES_UNTIL_REMOVED: usize = 3;

/// A job that did not run on a branch's commit, and was not well when it last did.
#[derive(Clone, Copy, Debug)]
pub struct Inherited<'a> {
    pub placed: &'a Placed,
    /// The worst of its failures, or `None` for a nightly that is overdue.
    pub cause: Option<Cause>,
}

#[derive(Debug, Default)]
pub struct Coverage<'a> {
    /// It is a commit of a tracked branch.
    pub on_branch: bool,
    /// The latest run of each job that lately ran on nearly every commit of this kind.
    pub expected: Vec<&'a Run>,
    /// The jobs that are skipped even when nothing fails.
    pub idle: HashSet<JobId>,
    /// A run of each failed job that lacks tests which its base ran, and how many.
    pub lacking: Vec<(&'a Run, u64)>,
    /// The runs that failed before any test, on a target that the branch tests and these runs do not.
    pub unbuilt: Vec<&'a Run>,
    pub inherited: Vec<Inherited<'a>>,
}

impl Findings {
    /// The run that says where a commit's runs belong: one in a tracked branch's history, if any is.
    pub fn anchor(&self, runs: &[Run]) -> Option<&Placed> {
        let rank = |run: &Run| {
            let index = self.index_of(run)?;
            let placed = &self.runs()[index];
            let kind = match (placed.on_main(), run.history()) {
                (true, Some(_)) => 0,
                (false, _) => 1,
                (true, None) => 2,
            };
            Some((kind, placed.branch, index))
        };
        runs.iter().filter_map(rank).min().map(|(.., index)| &self.runs()[index])
    }

    /// `runs` are those of one commit.
    pub fn coverage<'a>(&'a self, runs: &'a [Run]) -> Coverage<'a> {
        let Some(anchor) = self.anchor(runs) else {
            let is_tracked =
                |run: &Run| run.history().is_some_and(|branch| self.settings.tracks(branch));
            return Coverage { on_branch: runs.iter().any(is_tracked), ..Coverage::default() };
        };
        let pushes = &self.branches[anchor.branch].pushes;
        let started = runs.iter().filter_map(|run| self.index_of(run)).min();
        let before = |pushes: &'a [Push]| {
            &pushes[..pushes.partition_point(|push| Some(push.runs[0]) < started)]
        };
        let earlier = match anchor.origin {
            Origin::Main(_) => &pushes.main[..anchor.position as usize / 2],
            _ if anchor.run().merge_queue().is_some() => before(&pushes.queued),
            Origin::Pull(_) => before(&pushes.pulls),
            Origin::Side(_) => &[],
        };
        let mut expected = BTreeMap::new();
        if runs.iter().any(|run| !run.is_scheduled()) {
            // The newest pushes may lack a slow job only because it has yet to report.
            let is_settled = |push: &&Push| push.active_at.plus_ms(SETTLED_MS) < anchor.run().at;
            expected = self.usual_runs(earlier.iter().rev().filter(is_settled));
            expected.extend(self.usual_runs(earlier.iter().rev()));
        }
        let failed: BTreeMap<JobId, &Run> =
            runs.iter().filter(|run| run.is_failing()).map(|run| (run.job, run)).collect();
        Coverage {
            on_branch: anchor.on_main(),
            expected: expected.into_values().collect(),
            idle: if failed.is_empty() { HashSet::default() } else { self.idle_jobs(earlier) },
            unbuilt: Vec::from_iter(
                failed.values().copied().filter(|run| self.kept_from_testing(run, runs, pushes)),
            ),
            lacking: failed
                .into_values()
                .map(|run| (run, self.tests_lacking(run, runs)))
                .filter(|&(_, tests)| tests > 0)
                .collect(),
            inherited: if anchor.on_main() {
                self.inherited(pushes, earlier.len(), runs)
            } else {
                Vec::new()
            },
        }
    }

    fn kept_from_testing(&self, failed: &Run, runs: &[Run], pushes: &Pushes) -> bool {
        let target = &self.jobs[failed.job].target;
        let is_here = |run: &&Run| self.jobs[run.job].target == *target;
        let recent = pushes.main.iter().rev().take(RECENT).flat_map(|push| &push.runs);
        failed_as_a_whole(failed)
            && !target.is_blank()
            && testedness::of(runs.iter().filter(is_here)) < Testedness::Awaited
            && testedness::of(recent.map(|&run| self.run(run)).filter(is_here))
                == Testedness::Tested
    }

    /// How many tests each job ran on the base and not among `runs`, whether or not it failed.
    pub fn tests_missing(&self, runs: &[Run]) -> Vec<(JobId, u64)> {
        let mut jobs: BTreeMap<JobId, &Run> =
            runs.iter().filter(|run| run.has_report).map(|run| (run.job, run)).collect();
        let unfinished = runs.iter().filter(|run| run.awaited).map(|run| run.job);
        for job in unfinished.chain(missing_shards(runs).into_iter().map(|(job, _)| job)) {
            jobs.remove(&job);
        }
        let missing = jobs.into_iter().map(|(job, run)| (job, self.tests_lacking(run, runs)));
        missing.filter(|&(_, tests)| tests > 0).collect()
    }

    fn usual_runs<'a>(
        &'a self,
        newest_first: impl Iterator<Item = &'a Push>,
    ) -> BTreeMap<JobId, &'a Run> {
        // One pull's many pushes would teach its own habits.
        let mut heard = HashSet::default();
        let complete = newest_first.filter(|push| push.jobs.is_some() && heard.insert(push.origin));
        let recent: Vec<&Push> = complete.take(RECENT).collect();
        let mut times = foldhash::HashMap::<JobId, usize>::default();
        recent
            .iter()
            .flat_map(|push| push.jobs.iter().flatten())
            .for_each(|&job| *times.entry(job).or_default() += 1);
        times.retain(|_, times| recent.len() >= FEWEST_COMMITS && 10 * *times >= 9 * recent.len());
        // A job that ran on nine in ten ran on one of the newest three.
        let runs =
            recent.iter().take(3).rev().flat_map(|push| &push.runs).map(|&run| self.run(run));
        runs.filter(|run| times.contains_key(&run.job)).map(|run| (run.job, run)).collect()
    }

    fn idle_jobs(&self, earlier: &[Push]) -> HashSet<JobId> {
        let runs = |push: &'_ Push| Vec::from_iter(push.runs.iter().map(|&run| self.run(run)));
        let is_green = |runs: &Vec<&Run>| {
            runs.iter().all(|run| matches!(run.state, RunState::Passed | RunState::Skipped))
        };
        let green = earlier.iter().rev().take(RECENT).map(runs).filter(is_green);
        green.flatten().filter(|run| run.state == RunState::Skipped).map(|run| run.job).collect()
    }

    /// The latest attempts among one commit's runs of a job, if they are like `run` and whole.
    /// Test counts are compared only within one event, since a nightly runs more.
    fn whole_like(&self, run: &Run, others: impl Iterator<Item = Ix>) -> Option<Vec<Ix>> {
        let is_like = |other: &Run| {
            other.standing.latest
                && other.is_decided()
                && other.is_scheduled() == run.is_scheduled()
        };
        let runs: Vec<Ix> = others.filter(|&other| is_like(self.run(other))).collect();
        let all = || runs.iter().map(|&run| self.run(run));
        (!runs.is_empty()
            && all().all(|run| run.tests_run() > 0)
            && missing_shards(all()).is_empty())
        .then_some(runs)
    }

    /// The latest attempts of a run's job on the nearest commit up to its base where it ran whole.
    pub fn base_runs(&self, run: &Run) -> Vec<Ix> {
        let Some(placed) = self.index_of(run).map(|index| &self.runs()[index]) else {
            return Vec::new();
        };
        let last = placed.position - Position::from(placed.on_main());
        let before = self.branches[placed.branch].trusted.main_in(placed.lane, 0..=last);
        let mut commits = before.chunk_by(|a, b| a.0 == b.0).rev();
        commits
            .find_map(|runs| self.whole_like(run, runs.iter().map(|&(_, run)| run)))
            .unwrap_or_default()
    }

    /// Where the base has no such run, the newest whole one of any other change stands in.
    fn stand_in_runs(&self, run: &Run) -> Option<Vec<Ix>> {
        let placed = &self.runs()[self.index_of(run)?];
        let pushes = &self.branches[placed.branch].pushes;
        let others = pushes
            .main
            .iter()
            .rev()
            .chain(pushes.pulls.iter().rev())
            .filter(|push| push.origin != placed.origin && !placed.on_main());
        let is_sound =
            |&other: &Ix| self.run(other).job == run.job && self.runs()[other].is_evidence();
        others
            .take(5 * RECENT)
            .find_map(|push| self.whole_like(run, push.runs.iter().copied().filter(is_sound)))
    }

    /// How many tests a run's job ran on its base, and in none of its shards and attempts among `runs`.
    fn tests_lacking(&self, run: &Run, runs: &[Run]) -> u64 {
        let Some(base) = Some(self.base_runs(run))
            .filter(|base| !base.is_empty())
            .or_else(|| self.stand_in_runs(run))
        else {
            return 0;
        };
        let own = runs
            .iter()
            .filter(|other| other.job == run.job && other.is_scheduled() == run.is_scheduled());
        let own: Vec<Ix> = own.filter_map(|run| self.index_of(run)).collect();
        if base.iter().chain(&own).any(|&run| self.run(run).unnamed_passes.is_some()) {
            let size = |runs: &[Ix]| {
                let mut largest: Vec<_> = runs
                    .iter()
                    .map(|&run| (self.run(run).shard, self.run(run).tests_run()))
                    .collect();
                largest.sort_unstable();
                BTreeMap::from_iter(largest).into_values().map(u64::from).sum::<u64>()
            };
            return size(&base).saturating_sub(size(&own));
        }
        let before = self.tests_of_all(&base);
        own.iter()
            .fold(before, |rest, &run| rest - self.tests_of(run) - &*self.runs()[run].entry.xfailed)
            .len()
    }

    /// The commits of a tracked branch that hold each job's newest run in each state.
    pub fn deciding_commits(&self, branch: &str) -> Option<Vec<CommitId>> {
        let pushes = &self.branches[self.tracked(branch)?].pushes;
        let mut seen = HashSet::default();
        let runs = pushes.main.iter().rev().flat_map(|push| &push.runs).map(|&run| self.run(run));
        let newest = runs.filter(|run| {
            run.standing.latest && seen.insert((run.job, &run.event, run.shard, run.state))
        });
        Some(Vec::from_iter(newest.map(|run| run.commit).collect::<HashSet<_>>()))
    }

    /// `own` is the commit's number on the branch.
    fn inherited(&self, pushes: &Pushes, own: usize, runs: &[Run]) -> Vec<Inherited<'_>> {
        let tried =
            runs.iter().filter(|run| !matches!(run.state, RunState::Skipped | RunState::Cancelled));
        let tried: HashSet<(JobId, bool)> =
            tried.map(|run| (run.job, run.is_scheduled())).collect();
        let now = runs.iter().map(|run| run.at).max().unwrap_or_default();
        let inherit = |(&(_, nightly), commits): (&(JobId, bool), &RunsByCommit)| {
            let commits = &commits[..commits.partition_point(|&(commit, _)| commit < own)];
            let runs_at = |indexes: &[Ix]| Vec::from_iter(indexes.iter().map(|&run| self.run(run)));
            let is_result = |indexes: &&Vec<Ix>| {
                health::result(&runs_at(indexes)).is_some_and(|health| health != Health::Untested)
            };
            let decisive = commits.iter().rev().map(|(_, indexes)| indexes).find(is_result)?;
            let (placed, &(last_seen, _)) = (&self.runs()[*decisive.last()?], commits.last()?);
            let builds = pushes
                .by_workflow
                .get(&(placed.run().workflow.clone(), nightly))
                .map_or(&[][..], Vec::as_slice);
            let without_it = builds.partition_point(|&commit| commit < own)
                - builds.partition_point(|&commit| commit <= last_seen);
            if without_it >= if nightly { NIGHTLIES_UNTIL_REMOVED } else { BUILDS_UNTIL_REMOVED }
                || placed.run().name == crate::forge::WHOLE_WORKFLOW
            {
                return None;
            }
            let worst = self.worst_cause(runs_at(decisive));
            let cause = worst.filter(|&cause| cause <= Cause::BrokenOnBase);
            let ended = commits
                .iter()
                .flat_map(|(_, indexes)| indexes)
                .map(|&run| self.run(run))
                .filter(|run| run.is_decided());
            (cause.is_some() || (nightly && is_overdue(ended, now)))
                .then_some(Inherited { placed, cause })
        };
        let mut found: Vec<_> = pushes
            .by_job
            .iter()
            .filter(|(job, _)| !tried.contains(job))
            .filter_map(inherit)
            .collect();
        found.sort_by_key(|old| std::cmp::Reverse(self.index_of(old.placed.run())));
        found
    }
}

/// Whether scheduled runs have stayed away for over twice their usual interval.
pub fn is_overdue<'a>(runs: impl Iterator<Item = &'a Run>, now: Time) -> bool {
    let starts: BTreeMap<_, Time> =
        runs.filter(|run| run.attempt == 1).map(|run| ((run.commit, &run.build), run.at)).collect();
    let starts = Vec::from_iter(BTreeSet::from_iter(starts.into_values()));
    let usual = Spread::of(starts.windows(2).map(|pair| pair[1].seconds_since(pair[0])));
    let silence = starts.last().map_or(0.0, |&last| now.seconds_since(last));
    // The 95th percentile allows for a schedule that rests at weekends.
    starts.len() >= FEWEST_NIGHTLIES
        && usual.is_some_and(|usual| silence > (2.0 * usual.median).max(1.25 * usual.p95))
}
