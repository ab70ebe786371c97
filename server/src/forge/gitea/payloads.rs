//! What only Gitea sends, and the facts in it.

use serde::Deserialize;
use steady_core::derive::forge::{BuildFact, Fact, JobFact};
use steady_core::model::ids::Sha;

use crate::forge::payloads::fields::{Flag, List, Name, Nested, Prose, Timestamp, Word};
use crate::forge::payloads::{Build, Execution, Workflow};
use crate::forge::reader::{Reader, build_fact, event_name, place_of_ref, sighting_at};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GiteaEvent {
    pub workflow: Nested<Workflow>,
    pub workflow_run: Nested<WorkflowRun>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Workflows {
    pub workflows: List<Workflow>,
}

/// Its `path` is the workflow's file, `@`, and the reference that it ran on.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WorkflowRun {
    #[serde(flatten)]
    pub build: Build,
    pub display_title: Word,
}

/// One attempt of a job, as anyone who can read the repository may list it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Task {
    #[serde(flatten)]
    pub execution: Execution,
    pub url: Prose,
    pub run_number: Name,
    pub workflow_id: Name,
    pub event: Name,
    pub head_branch: Name,
    pub display_title: Word,
    pub run_started_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Branch {
    pub enable_status_check: Flag,
    pub status_check_contexts: Nested<Vec<Name>>,
}

impl AsRef<Build> for WorkflowRun {
    fn as_ref(&self) -> &Build {
        &self.build
    }
}

impl WorkflowRun {
    pub fn read(&self, reader: &mut Reader<'_>, workflow_name: Option<String>) -> Option<Sha> {
        let commit = self.build.head_sha.get()?;
        reader.describe(&commit, &self.display_title, None, None);
        let path = self.build.path.get().unwrap_or_default();
        let place = place_of_ref(path.split_once('@').map_or("", |(_, reference)| reference));
        let fact = build_fact(&self.build)?;
        reader.add(
            commit,
            Fact::Build(BuildFact { name: fact.name.or(workflow_name), place, ..fact }),
        )
    }
}

impl Task {
    pub fn read(&self, reader: &mut Reader<'_>) -> Option<Sha> {
        let by_number = || {
            Some(format!("{}/actions/runs/{}", reader.repository.web_url(), self.run_number.get()?))
        };
        let seen = JobFact {
            file: self.workflow_id.get(),
            event: event_name(&self.event),
            place: place_of_ref(&self.head_branch.get().unwrap_or_default()),
            url: self.url.get().or_else(by_number),
            ..sighting_at(&self.execution, &self.run_started_at, &self.updated_at)?
        };
        let commit = self.execution.head_sha.get()?;
        reader.describe(&commit, &self.display_title, None, None);
        reader.add(commit, Fact::Task(seen))
    }
}
