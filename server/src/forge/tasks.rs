//! The requests that a listing or a delivery calls for, and running them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use steady_core::digest::Digest;
use steady_core::model::enums::RunState;
use steady_core::model::ids::Sha;
use steady_core::model::params::Params;
use steady_core::model::time::{DAY_MS, MINUTE_MS, Time};
use steady_service::config::ProjectConfig;
use steady_store::SyncTask;

use super::api::ForgeResult;
use super::path_filters::UsualWorkflow;
use super::payloads::{CommitStatus, Job};
use super::sync::Syncer;

pub const STATUSES: &str = "statuses";
pub const ARTIFACTS: &str = "artifacts";
pub const LOG: &str = "log";

/// Stored as JSON under these names.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fetch {
    /// Every attempt of every job of a build.
    Jobs {
        commit: Sha,
        build: String,
        is_finished: bool,
    },
    /// A commit's statuses, and the check runs of other apps.
    Statuses {
        commit: Sha,
    },
    Artifacts {
        commit: Sha,
        build: String,
    },
    Log {
        commit: Sha,
        job: String,
        attempt: u32,
    },
    /// Whether path filters explain the workflows that a pull's head lacks.
    PathFilters {
        commit: Sha,
        pr: u32,
        absent: Vec<UsualWorkflow>,
    },
}

impl Fetch {
    pub fn task(&self, version: String, urgency: Time) -> SyncTask {
        let (kind, subject) = match self {
            Self::Jobs { build, .. } => ("jobs", format!("build {build}")),
            Self::Statuses { commit } => (STATUSES, commit.to_string()),
            Self::Artifacts { build, .. } => (ARTIFACTS, format!("build {build}")),
            Self::Log { job, attempt, .. } => (LOG, format!("job {job}, attempt {attempt}")),
            Self::PathFilters { commit, pr, .. } => {
                ("path filters", format!("pull {pr} at {}", commit.short()))
            }
        };
        let body = serde_json::to_string(self).unwrap_or_default();
        SyncTask { kind: kind.into(), subject, version, body, urgency, error: None }
    }
}

/// Whether a check is a job of the forge's Actions whose ids are known, and so can be asked about.
pub fn is_known_job(check: &Params) -> bool {
    // Without its event, it could be a fork's.
    check.event.is_some()
        && [&check.id, &check.build]
            .iter()
            .all(|id| id.as_ref().is_some_and(|id| id.parse::<u64>().is_ok()))
}

/// The artifacts and logs to fetch for a commit's finished jobs. They wait for the jobs of the
/// builds around them, and those of passes wait longest: first the grid fills, then its failures.
pub fn for_results(config: &ProjectConfig, commit: &Sha, checks: &[Params]) -> Vec<SyncTask> {
    let mut builds = BTreeMap::<String, Vec<&Params>>::new();
    let has_ended =
        |check: &&Params| matches!(check.state, Some(RunState::Passed | RunState::Failed));
    for check in checks.iter().filter(|check| is_known_job(check)).filter(has_ended) {
        builds.entry(check.build.clone().unwrap_or_default()).or_default().push(check);
    }
    let mut tasks = Vec::new();
    for (build, jobs) in builds {
        let started = jobs.iter().filter_map(|job| job.started_at).min().unwrap_or_default();
        let urgency = |jobs: &[&Params], after_ms: i64| match jobs
            .iter()
            .any(|job| job.state == Some(RunState::Failed))
        {
            true => started.plus_ms(-MINUTE_MS - after_ms),
            false => started.plus_ms(-7 * DAY_MS - after_ms),
        };
        if config.artifacts {
            let mut ended: Vec<String> =
                jobs.iter().map(|job| format!("{:?} {}", job.id, job.attempt())).collect();
            ended.sort();
            let fetch = Fetch::Artifacts { commit: commit.clone(), build: build.clone() };
            tasks.push(fetch.task(Digest::of(&[&ended.join("\n")]).short_hex(), urgency(&jobs, 0)));
        }
        tasks.extend(jobs.iter().filter(|_| config.logs).map(|job| {
            let fetch = Fetch::Log {
                commit: commit.clone(),
                job: job.id.clone().unwrap_or_default(),
                attempt: job.attempt(),
            };
            fetch.task(String::new(), urgency(&[job], 1))
        }));
    }
    tasks
}

impl Syncer {
    pub(super) async fn run(&mut self, task: &SyncTask) -> ForgeResult<()> {
        match serde_json::from_str(&task.body) {
            Ok(Fetch::Jobs { commit, build, is_finished }) => {
                self.fetch_jobs(&commit, &build, is_finished).await
            }
            Ok(Fetch::Statuses { commit }) => {
                self.api.repository.forge().fetch_statuses(self, &commit).await
            }
            Ok(Fetch::Artifacts { commit, build }) => self.fetch_artifacts(&commit, &build).await,
            Ok(Fetch::Log { commit, job, attempt }) => self.fetch_log(&commit, &job, attempt).await,
            Ok(Fetch::PathFilters { commit, pr, absent }) => {
                self.fetch_path_filters(&commit, pr, &absent).await
            }
            Err(error) => Err(steady_store::Error::Corrupt(error.to_string()).into()),
        }
    }

    pub(super) async fn read_statuses(
        &mut self,
        commit: &Sha,
        query: &[(&str, &str)],
    ) -> ForgeResult<()> {
        let statuses: Vec<CommitStatus> =
            self.api.all(self.api.pages(&format!("/commits/{commit}/statuses"), query, "")).await?;
        self.apply(|reader| {
            statuses.iter().for_each(|status| drop(reader.status(commit.clone(), status, true)))
        })
        .await
    }

    pub(super) async fn fetch_jobs(
        &mut self,
        commit: &Sha,
        build: &str,
        is_finished: bool,
    ) -> ForgeResult<()> {
        // By default GitHub lists only the latest attempt, which hides the failures that were re-run.
        let pages =
            self.api.pages(&format!("/actions/runs/{build}/jobs"), &[("filter", "all")], "jobs");
        let jobs: Vec<Job> =
            self.api.all(if is_finished { pages.uncached() } else { pages }).await?;
        self.apply(|reader| jobs.iter().for_each(|job| drop(reader.job(job)))).await?;
        let checks = self.store().forge_checks(self.project, commit).await?;
        Ok(self
            .store()
            .plan_tasks(self.project, for_results(self.config(), commit, &checks))
            .await?)
    }
}
