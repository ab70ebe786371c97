//! What the runs of one job on one commit add up to.

use std::collections::{BTreeMap, BTreeSet};

use super::enums::{Health, RunState};
use super::ids::JobId;
use super::run::Run;

/// What one commit says about a job. `None` while it is under way, or if it never ran in full.
pub fn job_result(runs: &[&Run]) -> Option<Health> {
    let latest = || runs.iter().copied().filter(|run| run.standing.latest);
    // Starting a re-run clears nothing: the failure stands until the re-run ends.
    let is_being_rerun = |run: &Run| {
        run.state == RunState::Failed
            && !run.standing.passed_on_rerun
            && latest().any(|other| other.awaited && other.slot() == run.slot())
    };
    if runs.iter().any(|run| run.is_failing() || is_being_rerun(run)) {
        Some(Health::Failing)
    } else if latest().any(|run| run.awaited) {
        None
    } else if latest().any(|run| run.state == RunState::Unknown) || ran_nothing(latest()) {
        Some(Health::Untested)
    } else if latest().all(|run| run.state == RunState::Passed)
        && missing_shards(latest()).is_empty()
    {
        Some(Health::Passing)
    } else {
        None
    }
}

/// Whether a job passed without running a test. One of its shards may well be empty.
pub fn ran_nothing<'a>(runs: impl Iterator<Item = &'a Run>) -> bool {
    let mut runs = runs.peekable();
    runs.peek().is_some() && runs.all(|run| run.state == RunState::Passed && run.ran_nothing())
}

/// The jobs whose latest attempts lack shards, with how many.
pub fn missing_shards<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<(JobId, u32)> {
    let mut jobs = BTreeMap::<_, (u32, BTreeSet<Option<u32>>)>::new();
    for run in runs.into_iter().filter(|run| run.standing.latest) {
        let (expected, seen) = jobs.entry((run.job, &run.event, run.pr)).or_default();
        *expected = run.shards.unwrap_or(0).max(*expected);
        seen.insert(run.shard);
    }
    let missing = jobs.into_iter().map(|((job, ..), (expected, seen))| {
        // Shards count from 0 or from 1.
        let from = |first: u32| {
            seen.iter()
                .filter(|shard| {
                    shard.is_none_or(|shard| shard >= first && shard - first < expected)
                })
                .count()
        };
        (job, expected.saturating_sub(from(0).max(from(1)) as u32))
    });
    missing.filter(|&(_, missing)| missing > 0).collect()
}
