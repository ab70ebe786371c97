//! Whether a check belongs to a pull or to a branch's history.

use serde::{Deserialize, Serialize};

use super::Facts;
use crate::model::ids::Sha;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckPlace {
    pub branch: Option<String>,
    pub pr: Option<u32>,
    pub fork: bool,
    pub base: Option<Sha>,
    pub base_branch: Option<String>,
}

impl CheckPlace {
    pub(super) fn or(self, weaker: &Self) -> Self {
        Self {
            branch: self.branch.or(weaker.branch.clone()),
            pr: self.pr.or(weaker.pr),
            fork: self.fork || weaker.fork,
            base: self.base.or(weaker.base.clone()),
            base_branch: self.base_branch.or(weaker.base_branch.clone()),
        }
    }
}

impl Facts<'_> {
    /// Completes what a build, job or check `said` of itself. A forge lists the open pulls that
    /// match a run whatever started it, and none for a fork, so the event decides.
    pub(super) fn place(&self, event: Option<&str>, said: &CheckPlace) -> CheckPlace {
        let pull = match said.pr {
            Some(number) => self.pulls.iter().find(|pull| pull.pr == Some(number)),
            None => self.pulls.iter().min_by_key(|pull| (pull.branch != said.branch, pull.pr)),
        };
        let on_pull = || pull.map_or(said.clone(), |pull| said.clone().or(pull));
        let on_branch = |branch: Option<&str>| CheckPlace {
            branch: branch.map(Into::into),
            fork: said.fork,
            ..CheckPlace::default()
        };
        let pushed_to_default = self.default_branch.filter(|branch| self.branches.contains(branch));
        match event {
            Some(event) if event.starts_with("pull_request") => on_pull(),
            Some(_) => on_branch(
                said.branch.as_deref().or(pushed_to_default).or(self.branches.first().copied()),
            ),
            None if pushed_to_default.is_some() && !pull.is_some_and(|pull| pull.fork) => {
                on_branch(pushed_to_default)
            }
            None if pull.is_some() || said.pr.is_some() => on_pull(),
            None => on_branch(said.branch.as_deref().or(self.branches.first().copied())),
        }
    }
}
