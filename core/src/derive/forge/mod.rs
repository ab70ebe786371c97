//! What a forge says about a commit, and the checks that follow from it.
//!
//! Deliveries and polls only ever add facts to a set. Checks are derived from the whole set, so
//! repeats, order and the path by which a fact came make no difference, and one execution that is
//! seen as a job, a check and a status is one check.

pub mod artifacts;
mod execution;
mod gitea;
mod github;
pub mod path_filter;
mod place;
mod statuses;
#[cfg(test)]
mod tests;
pub mod update;

use serde::{Deserialize, Serialize};

use crate::model::enums::{ForgeKind, RunState, SourceKind};
use crate::model::ids::Sha;
use crate::model::params::Params;
use crate::model::source::Source;
use crate::model::time::Time;

pub use place::CheckPlace;
pub use statuses::OWN_CONTEXT;

/// Stored as JSON under these names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Build(BuildFact),
    /// A job of GitHub or Gitea Actions.
    Job(JobFact),
    /// A GitHub check run. Each Actions job is one too.
    Check(JobFact),
    /// A row of Gitea's task list: one execution, kept after a re-run has overwritten its job.
    Task(JobFact),
    Status(StatusFact),
    /// The commit is on this branch.
    Branch(String),
    /// The commit is, or was, this pull's head.
    PullHead(CheckPlace),
    /// A path filter keeps this workflow from starting. It has no id, since there is no build.
    LeftOut(BuildFact),
}

/// One sighting of a workflow's run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BuildFact {
    pub id: String,
    pub suite: Option<String>,
    pub name: Option<String>,
    pub file: Option<String>,
    pub event: Option<String>,
    pub place: CheckPlace,
    pub attempt: u32,
    pub state: Option<RunState>,
    pub queued_at: Option<Time>,
    pub url: Option<String>,
}

/// One sighting of a job, a check run or a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobFact {
    pub id: String,
    pub name: String,
    pub build: Option<String>,
    pub suite: Option<String>,
    pub workflow: Option<String>,
    pub file: Option<String>,
    pub event: Option<String>,
    pub place: CheckPlace,
    /// As the forge counts; 0 where it does not say.
    pub attempt: u32,
    pub state: Option<RunState>,
    /// The forge's own word for how it ended, which says more than `state`.
    pub conclusion: Option<String>,
    pub queued_at: Option<Time>,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub runner: Option<String>,
    pub pool: Option<String>,
    pub url: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StatusFact {
    /// Rises with time. Gitea counts per commit in its API, and overall in its deliveries.
    pub number: u64,
    /// It came from the API, which lists a commit's whole history, and not from a delivery.
    pub listed: bool,
    pub context: String,
    /// The forge's own word.
    pub state: String,
    pub description: String,
    pub url: Option<String>,
    pub at: Time,
}

/// Everything known about one commit.
struct Facts<'a> {
    /// One per build, with all its sightings merged.
    builds: Vec<BuildFact>,
    jobs: Vec<&'a JobFact>,
    checks: Vec<&'a JobFact>,
    tasks: Vec<&'a JobFact>,
    statuses: Vec<&'a StatusFact>,
    branches: Vec<&'a str>,
    pulls: Vec<&'a CheckPlace>,
    left_out: Vec<&'a BuildFact>,
    default_branch: Option<&'a str>,
}

impl<'a> Facts<'a> {
    fn sort(all: &'a [Fact], default_branch: Option<&'a str>) -> Self {
        let (builds, jobs, checks, tasks, statuses, branches, pulls, left_out) = Default::default();
        let mut facts = Self {
            builds,
            jobs,
            checks,
            tasks,
            statuses,
            branches,
            pulls,
            left_out,
            default_branch,
        };
        // Where sightings disagree the first wins, so they need an order of their own.
        let mut all: Vec<&Fact> = all.iter().collect();
        all.sort_by_cached_key(|fact| format!("{fact:?}"));
        for fact in all {
            match fact {
                Fact::Build(build) => facts.add_build(build),
                Fact::Job(job) => facts.jobs.push(job),
                Fact::Check(check) => facts.checks.push(check),
                Fact::Task(task) => facts.tasks.push(task),
                Fact::Status(status) => facts.statuses.push(status),
                Fact::Branch(branch) => facts.branches.push(branch),
                Fact::PullHead(pull) => facts.pulls.push(pull),
                Fact::LeftOut(workflow) => facts.left_out.push(workflow),
            }
        }
        facts
    }

    fn add_build(&mut self, seen: &BuildFact) {
        let Some(known) = self.builds.iter_mut().find(|known| known.id == seen.id) else {
            return self.builds.push(seen.clone());
        };
        // Gitea numbers no attempts, so a build that has both failed and passed is left to its jobs.
        let newness = |build: &BuildFact| {
            (
                build.attempt,
                build.attempt == 0 && build.state == Some(RunState::Passed),
                build.state,
            )
        };
        if newness(seen) > newness(known) {
            known.attempt = seen.attempt;
            known.state = seen.state;
        }
        known.name = known.name.take().or(seen.name.clone());
        known.place = std::mem::take(&mut known.place).or(&seen.place);
    }
}

/// The checks that a forge's facts about one commit amount to.
pub fn checks(
    forge: ForgeKind,
    commit: &Sha,
    facts: &[Fact],
    default_branch: Option<&str>,
    now: Time,
) -> Vec<Source> {
    let facts = Facts::sort(facts, default_branch);
    let mut executions = match forge {
        ForgeKind::Github => github::executions(&facts),
        ForgeKind::Gitea => gitea::executions(&facts),
    };
    executions.extend(facts.workflows_left_out(&executions));
    let source = |execution: execution::Execution| Source {
        from_forge: true,
        build_open: execution.build_open,
        build_ended: execution.build_ended,
        ..Source::new(
            SourceKind::Check,
            Params { commit: Some(commit.clone()), ..execution.params },
            now,
        )
    };
    executions.into_iter().map(source).collect()
}
