//! Gaps in coverage: targets that look well only because less is asked of them.

use std::collections::BTreeMap;
use std::fmt;

use super::coverage::is_overdue;
use super::indexes::BranchIdx;
use super::{Analysis, Lane, Position, RunIdx, TestSet};
use crate::derive::job_name;
use crate::model::enums::{DeviceOrigin, RunState};
use crate::model::ids::JobId;
use crate::model::job_result::missing_shards;
use crate::model::run::Run;
use crate::model::target::Target;
use crate::model::target_coverage::TargetCoverage;
use crate::model::time::{DAY_MS, Time};
use crate::model::{devices, target_coverage};
use crate::text::format::{count, count_and_verb, duration, number};

/// A target is not silent before it has missed so many commits.
const MIN_MISSED: usize = 3;
/// So many missed commits are no longer a slow runner, however quickly they came.
const MISSED_IN_ANY_TIME: usize = 10;
const STUCK_FOR_MS: i64 = 3 * DAY_MS;
/// A job has not shrunk before it has lost so many tests.
const MIN_LOST: u64 = 3;

/// A way in which a target is tested less than it was.
#[derive(Clone, Debug, PartialEq)]
pub enum GapKind {
    Silent { commits: usize },
    BuiltOnly { commits: usize },
    NoRunner { runs: usize, seconds: f64 },
    LostTests { job: String, before: u64, now: u64 },
    Skipping { job: String, before: u64, now: u64 },
    OtherDevice { job: String, named: String },
}

/// A target that is tested less than it was.
#[derive(Clone, Debug)]
pub struct CoverageGap<'a> {
    pub target: &'a Target,
    pub how: GapKind,
    /// The run that shows it, such as the last before a silence.
    pub run: RunIdx,
    pub since: Time,
}

impl GapKind {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Silent { .. } => "silent",
            Self::BuiltOnly { .. } => "built_only",
            Self::NoRunner { .. } => "no_runner",
            Self::LostTests { .. } => "lost_tests",
            Self::Skipping { .. } => "skipping",
            Self::OtherDevice { .. } => "other_device",
        }
    }

    /// What follows the target's name.
    pub fn headline(&self) -> &'static str {
        match self {
            Self::Silent { .. } => "has stopped reporting",
            Self::BuiltOnly { .. } => "is built but not tested",
            Self::NoRunner { .. } => "has jobs that no runner takes",
            Self::LostTests { .. } => "has lost many tests",
            Self::Skipping { .. } => "skips what it used to run",
            Self::OtherDevice { .. } => "is not the device that its job names",
        }
    }

    /// Whether the target's passes no longer vouch for it.
    pub fn leaves_it_untested(&self) -> bool {
        match self {
            Self::LostTests { before, now, .. } | Self::Skipping { before, now, .. } => {
                2 * now <= *before
            }
            Self::OtherDevice { .. } => false,
            _ => true,
        }
    }
}

impl fmt::Display for GapKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Silent { commits } => {
                write!(f, "Nothing has come for the last {}.", count(*commits, "commit"))
            }
            Self::BuiltOnly { commits: 1 } => write!(f, "No test ran on its latest commit."),
            Self::BuiltOnly { commits } => {
                write!(f, "No test has run on the last {}.", count(*commits, "commit"))
            }
            Self::NoRunner { runs, seconds } => {
                write!(
                    f,
                    "{} for up to {}.",
                    count_and_verb(*runs, "run", "has been queued", "have been queued"),
                    duration(*seconds)
                )
            }
            Self::LostTests { job, before, now } => {
                write!(f, "“{job}” ran {}, and now runs {}.", count(*before, "test"), number(*now))
            }
            Self::Skipping { job, before, now } => write!(
                f,
                "“{job}” ran {}, and now skips {} of them.",
                count(*before, "test"),
                number(before - now)
            ),
            Self::OtherDevice { job, named } => {
                write!(f, "“{job}” names {named}, but its runner reports this device.")
            }
        }
    }
}

impl Analysis {
    /// The gaps in a branch's testing. A run is taken to be stuck, or missed, after `wait_ms`.
    pub fn coverage_gaps(
        &self,
        branch: BranchIdx,
        now: Time,
        wait_ms: i64,
    ) -> Vec<CoverageGap<'_>> {
        let mut targets = BTreeMap::<&Target, BTreeMap<Position, Vec<RunIdx>>>::new();
        let mut latest = BTreeMap::<JobId, RunIdx>::new();
        let mut queued = BTreeMap::<JobId, Vec<RunIdx>>::new();
        for (index, indexed) in self.indexed_runs().filter(|(_, indexed)| indexed.is_evidence()) {
            let run = indexed.run();
            if run.state == RunState::Queued && run.standing.latest && run.at.plus_ms(wait_ms) < now
            {
                queued.entry(run.job).or_default().push(index);
            } else if run.is_decided() || run.state == RunState::Running {
                queued.remove(&run.job);
            }
            if indexed.on_main() && indexed.branch == branch {
                targets
                    .entry(&self.jobs[run.job].target)
                    .or_default()
                    .entry(indexed.position)
                    .or_default()
                    .push(index);
                latest.extend(run.has_report.then_some((run.job, index)));
            }
        }
        // One old run that waits for ever is likelier a lost delivery, or a job that was renamed.
        let lately =
            self.runs().last().map_or(now, |indexed| indexed.run().at.plus_ms(-STUCK_FOR_MS));
        queued.retain(|_, runs| runs.last().is_some_and(|&run| self.run(run).at >= lately));
        let mut stuck = BTreeMap::<&Target, Vec<RunIdx>>::new();
        queued
            .into_iter()
            .for_each(|(job, runs)| stuck.entry(&self.jobs[job].target).or_default().extend(runs));
        let stuck = stuck.into_iter().filter_map(|(target, runs)| {
            let run = *runs.iter().min()?;
            let since = self.run(run).at;
            Some(CoverageGap {
                target,
                how: GapKind::NoRunner { runs: runs.len(), seconds: now.seconds_since(since) },
                run,
                since,
            })
        });
        let named = targets.iter().filter(|(target, _)| !target.is_blank());
        let mut found: Vec<CoverageGap<'_>> = named
            .filter_map(|(target, commits)| self.stopped(branch, target, commits, wait_ms))
            .chain(stuck)
            .collect();
        found.extend(self.lanes(branch).filter_map(|(lane, runs)| self.shrunk(branch, lane, runs)));
        found.extend(latest.into_values().filter_map(|run| self.misnamed(run)));
        found
    }

    /// Whether a target has missed more commits than its usual share of them explains.
    fn stopped<'a>(
        &self,
        branch: BranchIdx,
        target: &'a Target,
        commits: &BTreeMap<Position, Vec<RunIdx>>,
        wait_ms: i64,
    ) -> Option<CoverageGap<'a>> {
        let latest = self.runs().last()?.run().at;
        let has_hung =
            |run: &&Run| run.state == RunState::Running && run.active_at.plus_ms(wait_ms) < latest;
        let state = |runs: &[RunIdx]| {
            target_coverage::of(runs.iter().map(|&run| self.run(run)).filter(|run| !has_hung(run)))
        };
        let states: Vec<(usize, TargetCoverage)> =
            commits.iter().map(|(&position, runs)| (position as usize / 2, state(runs))).collect();
        let best = states
            .iter()
            .map(|&(_, state)| state)
            .filter(|&state| state != TargetCoverage::Awaited)
            .max()?;
        let seen: Vec<usize> =
            states.iter().filter(|&&(_, state)| state == best).map(|&(index, _)| index).collect();
        let first = *seen.first()?;
        let last = *seen.last()?;
        let missed = &self.tracked_branches()[branch].commits[last + 1..];
        let since = missed.first()?.time();
        let share = seen.len() as f64 / (last - first + 2) as f64;
        let has_waited = since.plus_ms(wait_ms) < latest || missed.len() >= MISSED_IN_ANY_TIME;
        let ended = || {
            commits
                .range(..=2 * last as Position)
                .flat_map(|(_, runs)| runs)
                .map(|&run| self.run(run))
                .filter(|run| run.is_decided())
        };
        let is_missed = match ended().all(Run::is_scheduled) {
            true => is_overdue(ended(), latest),
            false => {
                missed.len() >= MIN_MISSED
                    && has_waited
                    && (1.0 - share).powf(missed.len() as f64) < 0.01
            }
        };
        if best == TargetCoverage::NotRun || !is_missed {
            return None;
        }
        let later = || states.iter().filter(|&&(index, _)| index > last).map(|&(_, state)| state);
        let how = match later().max() {
            // Runs that wait for a runner are reported as that.
            _ if later().filter(|&state| state == TargetCoverage::Awaited).count() * 2
                > missed.len() =>
            {
                return None;
            }
            Some(TargetCoverage::BuiltOnly | TargetCoverage::Awaited) => {
                GapKind::BuiltOnly { commits: missed.len() }
            }
            _ => GapKind::Silent { commits: missed.len() },
        };
        Some(CoverageGap { target, how, run: *commits[&(2 * last as Position)].last()?, since })
    }

    /// The runs of a lane's commits on which every shard ran to its end.
    fn whole_commits(&self, runs: &[(Position, RunIdx)]) -> Vec<Vec<RunIdx>> {
        let is_whole = |runs: &Vec<RunIdx>| {
            let latest = || runs.iter().map(|&run| self.run(run)).filter(|run| run.standing.latest);
            let has_ended = |run: &Run| {
                !run.awaited
                    && run.state != RunState::Cancelled
                    && run.counts.tests() > 0
                    && run.unnamed_passes.is_none()
            };
            latest().next().is_some()
                && latest().all(has_ended)
                && missing_shards(latest()).is_empty()
        };
        runs.chunk_by(|a, b| a.0 == b.0)
            .map(|runs| runs.iter().map(|&(_, run)| run).collect())
            .filter(is_whole)
            .collect()
    }

    pub(super) fn tests_of_all(&self, runs: &[RunIdx]) -> TestSet {
        runs.iter().fold(TestSet::new(), |all, &run| all | self.tests_of(run))
    }

    /// Whether a job runs a tenth fewer tests than it steadily did.
    fn shrunk(
        &self,
        branch: BranchIdx,
        lane: Lane,
        runs: &[(Position, RunIdx)],
    ) -> Option<CoverageGap<'_>> {
        let commits = self.whole_commits(runs);
        let total = |runs: &[RunIdx], of: fn(&Run) -> u32| -> u64 {
            let shards: BTreeMap<_, u32> =
                runs.iter().map(|&run| self.run(run)).map(|run| (run.shard, of(run))).collect();
            shards.into_values().map(u64::from).sum()
        };
        let sizes: Vec<u64> = commits.iter().map(|runs| total(runs, Run::tests_run)).collect();
        let (peak, before) = sizes
            .windows(2)
            .map(|pair| pair[0].min(pair[1]))
            .enumerate()
            .max_by_key(|&(_, size)| size)?;
        let is_small = |size: u64| size + MIN_LOST.max(before.div_ceil(10)) <= before;
        let first_small = sizes.iter().rposition(|&size| !is_small(size))? + 1;
        let newest = commits[first_small..].last()?;
        let now = *sizes.last()?;
        // One short run that failed is a crash, and a count that comes and goes is a job's choice of tests.
        let has_crashed = first_small + 1 == commits.len()
            && newest.iter().any(|&run| self.run(run).state == RunState::Failed);
        let dips = sizes[..first_small]
            .iter()
            .skip_while(|&&size| is_small(size))
            .filter(|&&size| is_small(size))
            .count();
        if has_crashed || commits.len() - first_small <= dips {
            return None;
        }
        let lost = self.tests_of_all(&commits[peak]) - self.tests_of_all(newest);
        let skipped = |runs: &[RunIdx]| total(runs, |run| run.counts.skipped);
        let job = self.jobs[lane.job].name.clone();
        let how = match 2 * skipped(newest).saturating_sub(skipped(&commits[peak])) >= before - now
        {
            true => GapKind::Skipping { job, before, now },
            false if self.have_moved_or_gone(branch, lane, &lost) => return None,
            false => GapKind::LostTests { job, before, now },
        };
        let run = commits[first_small][0];
        Some(CoverageGap { target: &self.jobs[lane.job].target, how, run, since: self.run(run).at })
    }

    /// Whether most of some tests now run in another job on the target, or have left the other
    /// targets too, as tests that were deleted do.
    fn have_moved_or_gone(&self, branch: BranchIdx, lane: Lane, lost: &TestSet) -> bool {
        let mut here = TestSet::new();
        let mut had = TestSet::new();
        let mut have = TestSet::new();
        for (other, runs) in self.lanes(branch).filter(|&(other, _)| other != lane) {
            let commits = self.whole_commits(runs);
            let (Some(first), Some(last)) = (commits.first(), commits.last()) else { continue };
            if self.jobs[other.job].target != self.jobs[lane.job].target {
                had |= self.tests_of_all(first);
                have |= self.tests_of_all(last);
            } else if other.nightly == lane.nightly {
                here |= self.tests_of_all(last);
            }
        }
        let holds_most = |set: &TestSet| 2 * set.intersection_len(lost) > lost.len();
        holds_most(&here) || (holds_most(&had) && !holds_most(&have))
    }

    /// Whether a run's job names another device than its runner reports.
    fn misnamed(&self, index: RunIdx) -> Option<CoverageGap<'_>> {
        let run = self.run(index);
        let job = &self.jobs[self.run(index).job];
        let named = job_name::read(&run.name).target.device?;
        let device = job.target.device.as_ref()?;
        let differs = run.device_origin >= Some(DeviceOrigin::Given)
            && !devices::may_be_the_same(&named, device);
        differs.then(|| CoverageGap {
            target: &job.target,
            how: GapKind::OtherDevice { job: job.name.clone(), named },
            run: index,
            since: run.at,
        })
    }
}
