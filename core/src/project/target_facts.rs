//! What is said of targets besides their health.

use std::collections::{HashMap, HashSet};

use super::snapshot::Snapshot;
use crate::analysis::BranchIdx;
use crate::model::enums::DeviceOrigin;
use crate::model::ids::{JobId, RunId};
use crate::model::target::Target;
use crate::stats::Rate;

pub const PASS_RATE_DAYS: usize = 7;

pub struct TargetFacts {
    /// Of each job's runs on one branch, over `PASS_RATE_DAYS`.
    pub pass_rates: HashMap<JobId, Rate>,
    pub origins: HashMap<JobId, DeviceOrigin>,
}

impl TargetFacts {
    pub fn pass_rate(&self, jobs: &[JobId]) -> Rate {
        jobs.iter().filter_map(|job| self.pass_rates.get(job)).copied().sum()
    }

    /// The surest way in which any of these jobs knew its device.
    pub fn origin(&self, jobs: &[JobId]) -> Option<DeviceOrigin> {
        jobs.iter().filter_map(|job| self.origins.get(job)).max().copied()
    }
}

/// The runs of a branch and its pulls in which something flaked.
pub fn flaked_runs(project: &Snapshot, branch: BranchIdx) -> HashSet<RunId> {
    let jobs = project.analysis.records(branch).flat_map(|(_, record)| &record.jobs);
    jobs.flat_map(|job| &job.flakes).map(|event| project.analysis.run(event.run).id).collect()
}

/// The share of each target's runs on a branch that are among `flaked`, over `PASS_RATE_DAYS`.
pub fn flake_rates<'a>(
    project: &'a Snapshot,
    branch: &str,
    flaked: &HashSet<RunId>,
) -> HashMap<&'a Target, Rate> {
    let since = project.window(PASS_RATE_DAYS).start();
    let mut rates = HashMap::<_, Rate>::new();
    let runs = project.analysis.runs().iter().map(|indexed| indexed.run());
    for run in
        runs.filter(|run| run.at >= since && run.is_decided() && run.history() == Some(branch))
    {
        let rate = rates.entry(project.target_of(run)).or_default();
        rate.count += u64::from(flaked.contains(&run.id));
        rate.total += 1;
    }
    rates
}
