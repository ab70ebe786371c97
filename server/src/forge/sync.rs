//! Keeps one project in step with its forge: once for `steady sync`, or for as long as a server runs.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use steady_core::model::ids::{ProjectId, ProjectName};
use steady_core::model::time::{MINUTE_MS, Time, Window};
use steady_service::clock::now;
use steady_service::config::ProjectConfig;
use steady_service::connection_notes;
use steady_service::state::Service;
use steady_store::{Store, SyncTask, UpdateContext};

use super::api::{Api, ForgeError, ForgeResult};
use super::payloads::RepositoryInfo;
use super::tasks::{ARTIFACTS, LOG, STATUSES};
use super::{Credentials, Repository};
use crate::forge::reader::Reader;

/// A poll looks this far back, and once an hour as far as the backfill, for re-runs of old builds.
const POLL_DAYS: usize = 2;
const FULL_POLL: Duration = Duration::from_secs(3600);
const TASKS_AT_A_TIME: usize = 20;
/// So many tasks in a row that cannot reach the forge mean that it is down.
const MAX_FAILURES_IN_A_ROW: u32 = 3;

pub struct Syncer {
    pub(super) service: Service,
    pub(super) name: ProjectName,
    pub project: ProjectId,
    pub(super) api: Api,
    /// Hidden unless a command shows it.
    pub progress: ProgressBar,
    /// It runs on in a server, so what cannot be had now can wait.
    pub(super) is_following: bool,
    failures_in_a_row: u32,
    missing_in_a_row: u32,
}

/// Whole days, so that a listing's address, and with it its ETag, lasts a day.
pub fn days_back(days: usize) -> Time {
    Window { end: now(), days: days + 1 }.start().max(Time(0))
}

impl Syncer {
    pub async fn new(
        service: &Service,
        name: &ProjectName,
        repository: Repository,
        credentials: Credentials,
    ) -> anyhow::Result<Self> {
        let project =
            service.store.project_or_create(name, &service.config.project(name).rules).await?.id;
        service.store.stop_postponing_tasks(project).await?;
        let api = Api::new(repository, credentials, service.store.clone(), project);
        Ok(Self {
            service: service.clone(),
            name: name.clone(),
            project,
            api,
            progress: ProgressBar::hidden(),
            is_following: false,
            failures_in_a_row: 0,
            missing_in_a_row: 0,
        })
    }

    pub(super) fn store(&self) -> &Store {
        &self.service.store
    }

    pub(super) fn config(&self) -> &ProjectConfig {
        self.service.config.project(&self.name)
    }

    pub fn requests(&self) -> u64 {
        self.api.requests
    }

    pub(super) async fn apply(&self, read: impl FnOnce(&mut Reader<'_>)) -> ForgeResult<()> {
        let mut reader = Reader::new(&self.api.repository);
        read(&mut reader);
        if !reader.update.commits.is_empty() || reader.update.default_branch.is_some() {
            let context = UpdateContext {
                project: self.project,
                forge: self.api.repository.kind,
                rules: &self.config().rules,
                default_branch: self.config().default_branch.as_deref(),
                now: now(),
            };
            self.store().apply(context, &reader.update).await?;
            self.service.written.notify_one();
        }
        Ok(())
    }

    pub(super) async fn note(&self, name: &str, value: Option<&str>) -> ForgeResult<()> {
        Ok(self.store().note(self.project, name, value, now()).await?)
    }

    /// Shows a problem on the connection page, or takes it off.
    pub(super) async fn note_problem(
        &self,
        what: &str,
        problem: Option<String>,
    ) -> ForgeResult<()> {
        self.note(&connection_notes::problem(what), problem.as_deref()).await
    }

    /// Fails at once, with advice, if the repository cannot be read at all.
    pub async fn check_access(&mut self) -> ForgeResult<()> {
        self.api.object::<RepositoryInfo>("").await.map(drop)
    }

    pub async fn poll(&mut self, since: Time) -> ForgeResult<()> {
        let revisits = self.api.repository.profile().revisits_per_poll;
        let is_hourly = self.is_following && since < days_back(POLL_DAYS);
        self.store()
            .revisit_commits(
                self.project,
                STATUSES,
                since,
                revisits,
                if is_hourly { 300 } else { revisits },
            )
            .await?;
        self.store().forget_old_replies(self.project, now()).await?;
        let listed = self.list_everything(since).await;
        self.api.save_quota().await?;
        self.note_problem("the rate limit", None).await?;
        self.note_problem("the repository", listed.as_ref().err().map(ToString::to_string)).await?;
        listed?;
        self.note(connection_notes::LAST_POLL, Some(&since.to_string())).await
    }

    /// Runs up to `most` tasks, and says whether there may be more.
    pub(super) async fn work(&mut self, most: usize) -> ForgeResult<bool> {
        if !self.progress.is_hidden() {
            self.progress.set_length(
                self.progress.position() + self.store().task_counts(self.project).await?.to_do,
            );
        }
        for _ in 0..most {
            let Some(task) = self.store().next_task(self.project, now()).await? else {
                return Ok(false);
            };
            // What is left of the quota goes to keeping the grid current.
            if self.is_following
                && self.api.is_short_of_quota
                && [ARTIFACTS, LOG].contains(&&*task.kind)
            {
                return Ok(false);
            }
            let outcome = self.run(&task).await;
            self.conclude(&task, outcome).await?;
            self.progress.inc(1);
        }
        Ok(true)
    }

    /// Marks a task done or puts it off, so that it holds up no other. An error means that the
    /// others would fail too.
    async fn conclude(&mut self, task: &SyncTask, outcome: ForgeResult<()>) -> ForgeResult<()> {
        let in_a_row = |count: u32, goes_on: bool| if goes_on { count + 1 } else { 0 };
        self.failures_in_a_row =
            in_a_row(self.failures_in_a_row, matches!(outcome, Err(ForgeError::Unavailable(_))));
        self.missing_in_a_row =
            in_a_row(self.missing_in_a_row, matches!(outcome, Err(ForgeError::NotFound(_))));
        let in_minutes = |minutes: i64| now().plus_ms(minutes * MINUTE_MS);
        match outcome {
            Ok(()) => {}
            // Builds, logs and artifacts expire. But all is missing to a token that has lost access.
            Err(ForgeError::NotFound(_)) if task.kind != LOG || self.missing_in_a_row % 10 == 2 => {
                self.check_access().await?
            }
            Err(ForgeError::NotFound(_)) => {}
            Err(error @ ForgeError::TooLarge(_)) => {
                let problem = format!("Passed over for {}: {error}", task.subject);
                self.note_problem(&format!("the {}", task.kind), Some(problem)).await?;
            }
            Err(ForgeError::NotYet) => {
                return Ok(self
                    .store()
                    .postpone_task(self.project, task, None, in_minutes(1))
                    .await?);
            }
            Err(error) => {
                let is_lasting = task.error.is_some() || matches!(error, ForgeError::Forbidden(_));
                let until = in_minutes(if is_lasting { 60 } else { 1 });
                self.store()
                    .postpone_task(self.project, task, Some(&error.to_string()), until)
                    .await?;
                let is_general = matches!(error, ForgeError::Unauthorized(_))
                    || self.failures_in_a_row >= MAX_FAILURES_IN_A_ROW;
                return if is_general { Err(error) } else { Ok(()) };
            }
        }
        Ok(self.store().finish_task(self.project, task, now()).await?)
    }

    /// Works until nothing is left to do or the deadline has passed, and says whether more is left.
    pub async fn work_until(&mut self, deadline: Option<Instant>) -> ForgeResult<bool> {
        loop {
            let has_more = self.work(TASKS_AT_A_TIME).await?;
            self.api.save_quota().await?;
            if !has_more || deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Ok(has_more);
            }
        }
    }

    /// Backfills, and then polls for ever. Between polls it runs the tasks that deliveries plan.
    pub async fn follow(mut self) {
        let default_pause = self.api.repository.profile().poll_seconds;
        let pause = Duration::from_secs(
            self.config().poll_seconds.map_or(default_pause, |seconds| seconds.get().into()),
        );
        let backfill_days = self.config().backfill_days.into();
        let mut next_full_poll = Instant::now();
        self.is_following = true;
        let mut deliveries = self.service.tasks_planned.subscribe();
        self.service.set_backfilling(self.project, true);
        loop {
            let is_full = Instant::now() >= next_full_poll;
            let mut outcome = self
                .poll(days_back(if is_full { backfill_days } else { POLL_DAYS.min(backfill_days) }))
                .await
                .map(|()| false);
            if is_full && outcome.is_ok() {
                next_full_poll = Instant::now() + FULL_POLL;
            }
            if let Err(error) = self.plan_path_filters().await {
                tracing::warn!(project = %self.name, %error, "cannot tell which workflows are absent");
            }
            let next_poll = Instant::now() + pause;
            while outcome.is_ok() && Instant::now() < next_poll {
                outcome = self.work_until(Some(next_poll)).await;
                if let Ok(false) = outcome {
                    self.service.set_backfilling(self.project, false);
                    let _ = tokio::time::timeout_at(next_poll.into(), deliveries.changed()).await;
                }
            }
            if let Err(error) = outcome {
                tracing::warn!(project = %self.name, %error, "cannot read from the forge");
                self.service.set_backfilling(self.project, false);
                tokio::time::sleep_until(next_poll.into()).await;
            }
        }
    }
}
