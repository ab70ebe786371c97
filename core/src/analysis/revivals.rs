//! Whether a test that a list switches off on a target passes there again.

use super::{Findings, Ix, Subject};
use crate::model::ids::TestId;
use crate::model::target::Target;

const FEWEST_COMMITS: usize = 3;
/// A test that has lately failed there may only have been lucky since.
const FEWEST_COMMITS_AFTER_A_FAILURE: usize = 20;

/// The results of one target on one branch.
pub struct Revivals<'a> {
    findings: &'a Findings,
    branch: usize,
    target: &'a Target,
    /// Each lane's runs that ran tests, by commit, newest first.
    lanes: Vec<Vec<Vec<Ix>>>,
}

impl<'a> Revivals<'a> {
    pub fn new(findings: &'a Findings, branch: usize, target: &'a Target) -> Self {
        let own =
            findings.lanes(branch).filter(|(lane, _)| findings.jobs[lane.job].target == *target);
        let lanes = own.map(|(_, runs)| {
            let commits = runs.chunk_by(|a, b| a.0 == b.0).rev().map(|commit| {
                let runs = commit.iter().map(|&(_, run)| run);
                runs.filter(|&run| !findings.tests_of(run).is_empty()).collect::<Vec<_>>()
            });
            commits.filter(|runs| !runs.is_empty()).collect()
        });
        Self { findings, branch, target, lanes: lanes.collect() }
    }

    /// On how many of a job's newest commits in a row it has passed, if that is enough.
    pub fn streak(&self, test: TestId) -> Option<usize> {
        let findings = self.findings;
        let record = findings.failed_record(self.branch, Subject::Test(test));
        let failures = record.iter().flat_map(|record| &record.hits).map(|hit| hit.run);
        let last_failure = failures
            .filter(|&run| {
                let placed = &findings.runs()[run];
                placed.on_main() && findings.jobs[placed.lane.job].target == *self.target
            })
            .max();
        let has_passed = |runs: &&Vec<Ix>| {
            runs.iter()
                .any(|&run| Some(run) > last_failure && findings.tests_of(run).contains(test.0))
        };
        let in_lane = |commits: &Vec<Vec<Ix>>| {
            // The shard that has the test may be yet to come.
            let is_partial = commits.first().is_some_and(|runs| {
                let shards = findings.run(runs[0]).shards.unwrap_or(1);
                runs.len() < shards as usize && !has_passed(&runs)
            });
            commits.iter().skip(is_partial.into()).take_while(has_passed).count()
        };
        let fewest = last_failure.map_or(FEWEST_COMMITS, |_| FEWEST_COMMITS_AFTER_A_FAILURE);
        self.lanes.iter().map(in_lane).max().filter(|&commits| commits >= fewest)
    }
}
