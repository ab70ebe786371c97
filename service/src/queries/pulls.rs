//! Pulls with the runs of their pushes.

use std::cmp::Reverse;
use std::collections::HashMap;

use steady_core::model::enums::{PullState, Readiness};
use steady_core::model::ids::CommitId;
use steady_core::model::pull::Pull;
use steady_core::model::time::Time;
use steady_core::project::history::{PullRuns, TestedCommit, push_of_pull};
use steady_core::project::readiness::{AssessedPull, Merges, assess, assess_as_of, is_held_on};

use super::history::with_runs;
use crate::context::ProjectContext;
use crate::error::{Error, Result};

/// So many of the newest pulls are ranked at once.
pub const MAX_RANKED_PULLS: u32 = 500;
const MAX_MERGED_PULLS: u32 = 1000;

/// Pulls with numbers under `below`, highest first, each with its head alone.
pub async fn list_pulls(
    project: &ProjectContext,
    only_open: bool,
    below: Option<u32>,
    limit: u32,
) -> Result<Vec<PullRuns>> {
    let Some(highest) = below.map_or(Some(u32::MAX), |below| below.checked_sub(1)) else {
        return Ok(Vec::new());
    };
    with_pushes(project, project.store().pulls(project.id, highest, only_open, limit).await?, 1)
        .await
}

/// One pull, with at most so many `pushes`. `None` if nothing was sent for it.
pub async fn find_pull(
    project: &ProjectContext,
    number: u32,
    pushes: usize,
) -> Result<Option<PullRuns>> {
    let pull = project.store().pull(project.id, number).await?;
    Ok(with_pushes(project, Vec::from_iter(pull), pushes).await?.pop())
}

/// The same, where a missing pull is an error.
pub async fn pull_by_number(
    project: &ProjectContext,
    number: u32,
    pushes: usize,
) -> Result<PullRuns> {
    find_pull(project, number, pushes).await?.ok_or_else(|| {
        Error::not_found(format!("nothing was sent for pull {number} of {}", project.name))
    })
}

pub async fn with_pushes(
    project: &ProjectContext,
    pulls: Vec<Pull>,
    most: usize,
) -> Result<Vec<PullRuns>> {
    let ids: Vec<CommitId> =
        pulls.iter().flat_map(|pull| pull.pushes.iter().take(most)).copied().collect();
    let history = with_runs(project, project.store().commits_by_id(&ids).await?, None).await?;
    let by_id: HashMap<CommitId, &TestedCommit> =
        history.0.iter().map(|entry| (entry.commit.id, entry)).collect();
    let with_runs = |pull: Pull| {
        let pushes = pull.pushes.iter().take(most).filter_map(|id| by_id.get(id));
        let mut pushes = pushes.map(|push| push_of_pull(project, push, pull.number, Some(&pull)));
        Some(PullRuns { head: pushes.next()?, earlier: pushes.collect(), pull })
    };
    Ok(pulls.into_iter().filter_map(with_runs).collect())
}

/// An empty text does not filter.
#[derive(Clone, Copy, Default)]
pub struct PullFilter<'a> {
    pub author: &'a str,
    pub readiness: &'a str,
    /// The id of a target on which the pull has not passed in full.
    pub target: &'a str,
}

/// Open pulls first, then the least ready, then the most recently active.
pub fn rank_pulls(
    project: &ProjectContext,
    pulls: Vec<PullRuns>,
    filter: PullFilter<'_>,
) -> Vec<AssessedPull> {
    let is_wanted = |found: &PullRuns| {
        (filter.author.is_empty() || found.pull.author.as_deref() == Some(filter.author))
            && (filter.target.is_empty() || is_held_on(project, &found.head.runs, filter.target))
    };
    let mut ranked = assess_pulls(project, pulls.into_iter().filter(is_wanted));
    ranked.retain(|pull| {
        filter.readiness.is_empty() || pull.assessment.readiness.as_str() == filter.readiness
    });
    ranked.sort_by_key(|AssessedPull { runs, assessment }| {
        (
            runs.pull.state != PullState::Open,
            assessment.readiness,
            Reverse(runs.head.last_activity()),
        )
    });
    ranked
}

pub fn assess_pulls(
    project: &ProjectContext,
    pulls: impl IntoIterator<Item = PullRuns>,
) -> Vec<AssessedPull> {
    pulls
        .into_iter()
        .map(|runs| AssessedPull { assessment: assess(project, &runs.head), runs })
        .collect()
}

/// The pulls merged since a time, each assessed on the runs that had begun when it merged.
pub async fn merged_pulls(project: &ProjectContext, since: Time) -> Result<Merges> {
    let mut pulls = project.store().pulls(project.id, u32::MAX, false, MAX_MERGED_PULLS).await?;
    pulls.retain(|pull| pull.merged_at >= Some(since));
    let total = pulls.len();
    let assessed = with_pushes(project, pulls, 1).await?.into_iter().map(|runs| AssessedPull {
        assessment: assess_as_of(project, &runs.head, runs.pull.merged_at.unwrap_or_default()),
        runs,
    });
    Ok(Merges {
        total,
        unready: assessed.filter(|pull| pull.assessment.readiness != Readiness::Ready).collect(),
    })
}
