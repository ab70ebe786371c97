//! What history leads one to expect of a commit, and what the commit lacks of it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::indexes::{BranchIdx, RunIdx};
use super::missing_tests::MissingTests;
use super::pushes::{Push, Pushes, RunsByCommit};
use super::records::failed_as_a_whole;
use super::run_index::{IndexedRun, Lane, Origin, Position};
use super::usual_jobs::matrix_name;
use super::{Analysis, usual_jobs};
use crate::model::enums::{Cause, Health, RunState};
use crate::model::ids::{CommitId, JobId};
use crate::model::job_result::{job_result, missing_shards};
use crate::model::run::{Run, WHOLE_WORKFLOW};
use crate::model::target_coverage;
use crate::model::target_coverage::TargetCoverage;
use crate::model::time::{HOUR_MS, Time};
use crate::stats::Spread;

/// A push that has been quiet for so long will send no more.
const SETTLED_MS: i64 = 6 * HOUR_MS;
const RECENT_PUSHES: usize = usual_jobs::RECENT_PUSHES as usize;
const MIN_NIGHTLIES: usize = 3;
/// A job is taken to be removed once its workflow has run so often without it.
const BUILDS_UNTIL_REMOVED: usize = 10;
const NIGHTLIES_UNTIL_REMOVED: usize = 3;

/// A job that did not run on a branch's commit, and was not well when it last did.
#[derive(Clone, Copy, Debug)]
pub struct Inherited<'a> {
    pub indexed: &'a IndexedRun,
    /// The worst of its failures, or `None` for a nightly that is overdue.
    pub cause: Option<Cause>,
}

/// What history expects of one commit, and what the commit lacks of it.
#[derive(Debug, Default)]
pub struct Coverage<'a> {
    /// It is a commit of a tracked branch.
    pub on_branch: bool,
    /// The latest run of each job that lately ran on nearly every commit of this kind.
    pub expected: Vec<&'a Run>,
    /// The jobs that are always skipped when nothing fails.
    pub idle: HashSet<JobId>,
    pub missing_tests: Vec<MissingTests>,
    /// The runs that failed on an earlier push of its pull, in jobs that it skips.
    pub failed_before_skip: Vec<&'a Run>,
    /// A run of each failed job that lacks tests which its base ran, and how many.
    pub lacking: Vec<(&'a Run, u64)>,
    /// The runs that failed before any test, on a target that the branch tests and these runs do not.
    pub unbuilt: Vec<&'a Run>,
    pub inherited: Vec<Inherited<'a>>,
}

impl Analysis {
    /// The run that says where a commit's runs belong: one in a tracked branch's history, if any is.
    pub fn anchor(&self, runs: &[Run]) -> Option<&IndexedRun> {
        let rank = |run: &Run| {
            let index = self.index_of(run)?;
            let indexed = &self.runs()[index];
            let kind = match (indexed.on_main(), run.history()) {
                (true, Some(_)) => 0,
                (false, _) => 1,
                (true, None) => 2,
            };
            Some((kind, indexed.branch, index))
        };
        runs.iter().filter_map(rank).min().map(|(.., index)| &self.runs()[index])
    }

    /// Holds the runs of one commit against the pushes before it.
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
            let of_branch = match anchor.origin {
                Origin::Pull(_) => {
                    &pushes.main[..pushes.main.partition_point(|push| Some(push.runs[0]) < started)]
                }
                _ => &[],
            };
            expected = self.usual_runs(runs, earlier.iter().rev().filter(is_settled), of_branch);
            expected.extend(self.usual_runs(runs, earlier.iter().rev(), of_branch));
        }
        let failed: BTreeMap<JobId, &Run> =
            runs.iter().filter(|run| run.is_failing()).map(|run| (run.job, run)).collect();
        let has_skips = runs.iter().any(|run| run.state == RunState::Skipped);
        Coverage {
            on_branch: anchor.on_main(),
            expected: expected.into_values().collect(),
            idle: if has_skips { self.idle_jobs(earlier) } else { HashSet::default() },
            missing_tests: self.missing_tests(runs),
            failed_before_skip: if has_skips {
                self.failed_before_skip(anchor, earlier, runs)
            } else {
                Vec::new()
            },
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

    /// Whether a run failed before any test, on a target that the branch tests and these runs do not.
    fn kept_from_testing(&self, failed: &Run, runs: &[Run], pushes: &Pushes) -> bool {
        let target = &self.jobs[failed.job].target;
        let is_here = |run: &&Run| self.jobs[run.job].target == *target;
        let recent = pushes.main.iter().rev().take(RECENT_PUSHES).flat_map(|push| &push.runs);
        failed_as_a_whole(failed)
            && !target.is_blank()
            && target_coverage::of(runs.iter().filter(is_here)) < TargetCoverage::Awaited
            && target_coverage::of(recent.map(|&run| self.run(run)).filter(is_here))
                == TargetCoverage::Tested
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

    /// The jobs that green pushes always skip, such as one that runs only after a failure.
    fn idle_jobs(&self, earlier: &[Push]) -> HashSet<JobId> {
        let runs = |push: &'_ Push| Vec::from_iter(push.runs.iter().map(|&run| self.run(run)));
        let is_green = |runs: &Vec<&Run>| {
            runs.iter().all(|run| matches!(run.state, RunState::Passed | RunState::Skipped))
        };
        let green = earlier.iter().rev().take(RECENT_PUSHES).map(runs).filter(is_green);
        let (skipped, ran): (Vec<&Run>, Vec<&Run>) =
            green.flatten().filter(|run| !run.fork).partition(|run| run.state == RunState::Skipped);
        let ran = HashSet::from_iter(ran.iter().map(|run| matrix_name(&run.name)));
        skipped
            .iter()
            .filter(|run| !ran.contains(matrix_name(&run.name)))
            .map(|run| run.job)
            .collect()
    }

    /// A pull's latest run of each job that it now skips, where that was a failure which blocks.
    fn failed_before_skip<'a>(
        &'a self,
        anchor: &IndexedRun,
        earlier: &[Push],
        runs: &[Run],
    ) -> Vec<&'a Run> {
        let own =
            earlier.iter().rev().filter(|push| push.origin == anchor.origin && !anchor.on_main());
        let mut decided: HashSet<JobId> =
            runs.iter().filter(|run| run.state != RunState::Skipped).map(|run| run.job).collect();
        let mut failed = Vec::new();
        for push in own {
            let results = Vec::from_iter(
                push.runs
                    .iter()
                    .map(|&run| self.run(run))
                    .filter(|run| run.is_decided() && !decided.contains(&run.job)),
            );
            decided.extend(results.iter().map(|run| run.job));
            failed.extend(results.into_iter().filter(|&old| {
                runs.iter().any(|run| skips(run, old))
                    && self.worst_cause([old]).is_some_and(|cause| cause.blocks(false))
            }));
        }
        failed
    }

    /// The latest attempts among one commit's runs of a job, if they are like `run` and whole.
    /// Test counts are compared only within one event, since a nightly runs more.
    fn whole_like(&self, run: &Run, others: impl Iterator<Item = RunIdx>) -> Option<Vec<RunIdx>> {
        let is_like = |other: &Run| {
            other.standing.latest
                && other.is_decided()
                && other.is_scheduled() == run.is_scheduled()
                && !other.selection
        };
        let runs: Vec<RunIdx> = others.filter(|&other| is_like(self.run(other))).collect();
        let all = || runs.iter().map(|&run| self.run(run));
        (!runs.is_empty()
            && all().all(|run| run.tests_run() > 0)
            && missing_shards(all()).is_empty())
        .then_some(runs)
    }

    /// The latest attempts of a run's job on the nearest commit up to its base where it ran whole.
    pub fn base_runs(&self, run: &Run) -> Vec<RunIdx> {
        self.earlier_runs(run).next().unwrap_or_default()
    }

    /// The latest attempts of a run's job on each commit up to its base where it ran whole, newest first.
    pub(super) fn earlier_runs<'a>(
        &'a self,
        run: &'a Run,
    ) -> impl Iterator<Item = Vec<RunIdx>> + 'a {
        let before = self.index_of(run).map_or(&[][..], |index| {
            let indexed = &self.runs()[index];
            let last = indexed.position - Position::from(indexed.on_main());
            self.branches[indexed.branch].trusted.main_in(indexed.lane, 0..=last)
        });
        let commits = before.chunk_by(|a, b| a.0 == b.0).rev();
        commits.filter_map(|runs| self.whole_like(run, runs.iter().map(|&(_, run)| run)))
    }

    /// The whole runs of a pull's job on the pulls before it, one push of each, newest first.
    pub(super) fn runs_of_other_pulls<'a>(
        &'a self,
        indexed: &'a IndexedRun,
    ) -> impl Iterator<Item = Vec<RunIdx>> + 'a {
        let pulls = self.branches[indexed.branch].pushes.pulls.iter().rev();
        let mut seen_changes = HashSet::from_iter([indexed.origin]);
        let earlier =
            pulls.filter(|push| !indexed.on_main() && self.run(push.runs[0]).at < indexed.run().at);
        earlier
            .filter(move |push| seen_changes.insert(push.origin))
            .take(5 * RECENT_PUSHES)
            .filter_map(|push| {
                let is_sound = |&other: &RunIdx| {
                    self.run(other).job == indexed.lane.job && self.runs()[other].is_evidence()
                };
                self.whole_like(indexed.run(), push.runs.iter().copied().filter(is_sound))
            })
    }

    /// Where the base has no such run, the newest whole one of any other change stands in.
    pub(super) fn stand_in_runs(&self, run: &Run) -> Option<Vec<RunIdx>> {
        let indexed = &self.runs()[self.index_of(run)?];
        let pushes = &self.branches[indexed.branch].pushes;
        let others = pushes
            .main
            .iter()
            .rev()
            .chain(pushes.pulls.iter().rev())
            .filter(|push| push.origin != indexed.origin && !indexed.on_main());
        let is_sound =
            |&other: &RunIdx| self.run(other).job == run.job && self.runs()[other].is_evidence();
        others
            .take(5 * RECENT_PUSHES)
            .find_map(|push| self.whole_like(run, push.runs.iter().copied().filter(is_sound)))
    }

    /// How many tests a run's job ran on its base, and in none of its shards and attempts among `runs`.
    fn tests_lacking(&self, run: &Run, runs: &[Run]) -> u64 {
        if run.selection {
            return 0;
        }
        let Some(base) = Some(self.base_runs(run))
            .filter(|base| !base.is_empty())
            .or_else(|| self.stand_in_runs(run))
        else {
            return 0;
        };
        let own = runs
            .iter()
            .filter(|other| other.job == run.job && other.is_scheduled() == run.is_scheduled());
        let own: Vec<RunIdx> = own.filter_map(|run| self.index_of(run)).collect();
        if base.iter().chain(&own).any(|&run| self.run(run).unnamed_passes.is_some()) {
            let size = |runs: &[RunIdx]| {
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
            .fold(before, |rest, &run| {
                rest - self.tests_of(run) - &*self.runs()[run].summary.xfailed
            })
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

    /// The jobs that a commit did not run, and that were red or overdue before it. `own` is the
    /// commit's number on the branch.
    fn inherited(&self, pushes: &Pushes, own: usize, runs: &[Run]) -> Vec<Inherited<'_>> {
        let tried =
            runs.iter().filter(|run| !matches!(run.state, RunState::Skipped | RunState::Cancelled));
        let tried: HashSet<(JobId, bool)> =
            tried.map(|run| (run.job, run.is_scheduled())).collect();
        let now = runs.iter().map(|run| run.at).max().unwrap_or_default();
        let inherit = |(&(_, nightly), commits): (&(JobId, bool), &RunsByCommit)| {
            let commits = &commits[..commits.partition_point(|&(commit, _)| commit < own)];
            let runs_at =
                |indexes: &[RunIdx]| Vec::from_iter(indexes.iter().map(|&run| self.run(run)));
            let is_result = |indexes: &&Vec<RunIdx>| {
                job_result(&runs_at(indexes)).is_some_and(|health| health != Health::Untested)
            };
            let decisive = commits.iter().rev().map(|(_, indexes)| indexes).find(is_result)?;
            let indexed = &self.runs()[*decisive.last()?];
            let &(last_seen, _) = commits.last()?;
            let is_removed =
                removal(pushes, indexed.run(), last_seen).is_some_and(|commit| commit <= own);
            if is_removed || indexed.run().name == WHOLE_WORKFLOW {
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
                .then_some(Inherited { indexed, cause })
        };
        let mut found: Vec<_> = pushes
            .by_job
            .iter()
            .filter(|(job, _)| !tried.contains(job))
            .filter_map(inherit)
            .collect();
        found.sort_by_key(|old| std::cmp::Reverse(self.index_of(old.indexed.run())));
        found
    }

    /// The commit of a branch with which a job counts as removed from its nightlies, or from its pushes.
    pub fn removed_by(&self, branch: BranchIdx, job: JobId, nightly: bool) -> Option<&IndexedRun> {
        let pushes = &self.branches[branch].pushes;
        let (last_seen, runs) = pushes.by_job.get(&(job, nightly))?.last()?;
        let commit = removal(pushes, self.run(runs[0]), *last_seen)?;
        Some(&self.runs()[*pushes.main[commit].runs.last()?])
    }

    /// A lane that has not run in the whole window is removed too, unless the branch has gone quiet.
    pub(super) fn is_lane_removed(&self, branch: BranchIdx, lane: Lane) -> bool {
        let pushes = &self.branches[branch].pushes;
        // A job that runs only at night has just the one lane.
        match [lane.nightly, true]
            .into_iter()
            .find(|&nightly| pushes.by_job.contains_key(&(lane.job, nightly)))
        {
            Some(nightly) => self.removed_by(branch, lane.job, nightly).is_some(),
            None => pushes.main.len() >= BUILDS_UNTIL_REMOVED,
        }
    }
}

/// The number of the commit on which a run's workflow had gone on long enough without its job,
/// which was last seen on the commit `last_seen`.
fn removal(pushes: &Pushes, run: &Run, last_seen: usize) -> Option<usize> {
    let builds = pushes.by_workflow.get(&(run.workflow.clone(), run.is_scheduled()))?;
    let needed = if run.is_scheduled() { NIGHTLIES_UNTIL_REMOVED } else { BUILDS_UNTIL_REMOVED };
    builds.get(builds.partition_point(|&commit| commit <= last_seen) + needed - 1).copied()
}

/// Whether a run says that another run's job was skipped: by itself, with its matrix, or with its
/// whole workflow.
pub fn skips(run: &Run, other: &Run) -> bool {
    let is_whole_matrix = || {
        run.name == matrix_name(&other.name)
            || (run.name.contains("${{") && matrix_name(&run.name) == matrix_name(&other.name))
    };
    run.state == RunState::Skipped
        && run.standing.latest
        && (run.job == other.job
            || (run.workflow == other.workflow
                && (run.name == WHOLE_WORKFLOW || is_whole_matrix())))
}

/// Whether scheduled runs have stayed away for over twice their usual interval.
pub fn is_overdue<'a>(runs: impl Iterator<Item = &'a Run>, now: Time) -> bool {
    let starts: BTreeMap<_, Time> =
        runs.filter(|run| run.attempt == 1).map(|run| ((run.commit, &run.build), run.at)).collect();
    let starts = Vec::from_iter(BTreeSet::from_iter(starts.into_values()));
    let usual = Spread::of(starts.windows(2).map(|pair| pair[1].seconds_since(pair[0])));
    let silence = starts.last().map_or(0.0, |&last| now.seconds_since(last));
    // The 95th percentile allows for a schedule that rests at weekends.
    starts.len() >= MIN_NIGHTLIES
        && usual.is_some_and(|usual| silence > (2.0 * usual.median).max(1.25 * usual.p95))
}
