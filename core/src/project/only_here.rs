//! The tests that fail on one target and on no other.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::names::TestNames;
use super::paging::Page;
use super::snapshot::Snapshot;
use super::test_verdicts::TestVerdicts;
use crate::analysis::{FailedResult, Trust};
use crate::model::ids::{JobId, TestId};
use crate::model::run::Run;

/// How often a test failed on the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalFailure {
    pub test: TestId,
    pub times: u32,
}

/// The tests that failed in `jobs` and nowhere else, most often first. What a machine failed counts
/// on neither side.
pub fn failing_only_in(
    project: &Snapshot,
    jobs: &[JobId],
    failed: &[(&Run, Vec<FailedResult>)],
) -> Vec<LocalFailure> {
    let mut here = HashMap::<TestId, u32>::new();
    let mut elsewhere = HashSet::new();
    let is_trusted = |run: &Run| {
        project
            .analysis
            .index_of(run)
            .is_none_or(|run| project.analysis.trust(run) == Trust::Trusted)
    };
    for (run, results) in failed.iter().filter(|(run, _)| is_trusted(run)) {
        for result in results.iter().filter(|result| result.hard && result.machine_fault.is_none())
        {
            if jobs.contains(&run.job) {
                *here.entry(result.test).or_default() += 1;
            } else {
                elsewhere.insert(result.test);
            }
        }
    }
    here.retain(|test, _| !elsewhere.contains(test));
    let mut found =
        Vec::from_iter(here.into_iter().map(|(test, times)| LocalFailure { test, times }));
    found.sort_by_key(|failure| (Reverse(failure.times), failure.test));
    found
}

/// The tests that failed on a target in its recent commits, and on no other.
pub struct OnlyHere<'a> {
    pub page: Page<LocalFailure>,
    pub tests: TestNames,
    pub verdicts: TestVerdicts<'a>,
}
