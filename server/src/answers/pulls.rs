//! Pulls with the runs of their pushes.

use std::collections::HashMap;

use steady_core::model::ids::CommitId;
use steady_core::model::pull::Pull;
use steady_core::model::run::Run;

use super::{Scope, TestedCommit};
use crate::web::{WebError, WebResult};

pub struct PullRuns {
    pub pull: Pull,
    /// Without the runs of other pulls.
    pub head: TestedCommit,
    /// Newest first.
    pub earlier: Vec<TestedCommit>,
}

impl PullRuns {
    /// Without a forge, the head commit's title stands for the pull's.
    pub fn title(&self) -> Option<&str> {
        let pushes = [&self.head].into_iter().chain(&self.earlier);
        self.pull
            .title
            .as_deref()
            .or(pushes.into_iter().find_map(|push| push.commit.title.as_deref()))
    }
}

impl Scope {
    /// A page of pulls, highest number first, each with its head alone.
    pub async fn pulls(&self, only_open: bool, limit: u32) -> WebResult<Vec<PullRuns>> {
        let highest =
            self.here.parsed::<u32>("after")?.map_or(Some(u32::MAX), |after| after.checked_sub(1));
        let Some(highest) = highest else { return Ok(Vec::new()) };
        self.with_pushes(self.store().pulls(self.project.id, highest, only_open, limit).await?, 1)
            .await
    }

    /// The pull that the route's `{number}` names, with at most so many `pushes`.
    pub async fn named_pull(&self, pushes: usize) -> WebResult<PullRuns> {
        let number = self.here.segment("number")?;
        let pull = self.store().pull(self.project.id, number).await?;
        let found = self.with_pushes(Vec::from_iter(pull), pushes).await?.pop();
        found.ok_or_else(|| {
            WebError::not_found(format!(
                "nothing was sent for pull {number} of {}",
                self.project.name
            ))
        })
    }

    /// A commit as a push of one pull. Every verdict on a pull starts here, so that all agree.
    pub(super) fn for_pull(
        &self,
        all: &TestedCommit,
        number: u32,
        pull: Option<&Pull>,
    ) -> TestedCommit {
        let is_tracked =
            |run: &Run| run.history().is_some_and(|branch| self.analysis.settings.tracks(branch));
        let own = all
            .runs
            .iter()
            .filter(|run| run.pr.is_none_or(|pr| pr == number) && run.tag().is_none());
        // A head that has landed is judged here as the pull's, not as the branch's.
        let as_pulls =
            |run: &Run| Run { pr: run.pr.or(is_tracked(run).then_some(number)), ..run.clone() };
        let is_head = |pull: &&Pull| pull.pushes.first() == Some(&all.commit.id);
        TestedCommit {
            commit: all.commit.clone(),
            runs: own.map(as_pulls).collect(),
            pushed_at: pull.filter(is_head).and_then(|pull| pull.updated_at),
        }
    }

    pub async fn with_pushes(&self, pulls: Vec<Pull>, most: usize) -> WebResult<Vec<PullRuns>> {
        let ids: Vec<CommitId> =
            pulls.iter().flat_map(|pull| pull.pushes.iter().take(most)).copied().collect();
        let history = self.with_runs(self.store().commits_by_id(&ids).await?, None).await?;
        let by_id: HashMap<CommitId, &TestedCommit> =
            history.0.iter().map(|entry| (entry.commit.id, entry)).collect();
        let with_runs = |pull: Pull| {
            let pushes = pull.pushes.iter().take(most).filter_map(|id| by_id.get(id));
            let mut pushes = pushes.map(|push| self.for_pull(push, pull.number, Some(&pull)));
            Some(PullRuns { head: pushes.next()?, earlier: pushes.collect(), pull })
        };
        Ok(pulls.into_iter().filter_map(with_runs).collect())
    }
}
