//! Lists what a forge holds from a time on, newest first, and plans the tasks that follow.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use steady_core::digest::Digest;
use steady_core::model::ids::Sha;
use steady_core::model::time::Time;
use steady_service::clock::now;
use steady_service::connection_notes;
use steady_store::{SyncTask, Visibility};

use super::api::{ForgeError, ForgeResult};
use super::paging::Pages;
use super::payloads::{Build, ListedCommit, Named, Pull, RepositoryInfo};
use super::sync::Syncer;
use super::tasks::Fetch;
use crate::forge::reader::Reader;

/// Run between two pages, so that the newest commits show while a long listing goes on.
const TASKS_BETWEEN_PAGES: usize = 20;

pub struct BuildsListed {
    pub pages: Pages,
    /// When the oldest build listed was created.
    pub oldest: Option<Time>,
}

pub fn statuses_of(commit: Sha, at: Option<Time>) -> SyncTask {
    Fetch::Statuses { commit }.task(String::new(), at.unwrap_or_else(now))
}

/// The tasks that fetch a build's jobs, whenever it has changed, and its commit's statuses.
fn tasks_of(commit: Sha, build: &Build) -> Option<[SyncTask; 2]> {
    let Build { progress, run_attempt, updated_at, started_at, completed_at, .. } = build;
    let is_finished = progress.is_completed();
    let state =
        format!("{:?}", (&progress.conclusion, run_attempt, updated_at, started_at, completed_at));
    // The jobs of an unfinished build change while the build itself does not.
    let version = if is_finished { Digest::of(&[&state]).short_hex() } else { now().to_string() };
    let jobs =
        Fetch::Jobs { commit: commit.clone(), build: build.id.get()?.to_string(), is_finished };
    Some([jobs.task(version, build.time().unwrap_or_else(now)), statuses_of(commit, build.time())])
}

pub fn in_path(branch: &str) -> String {
    form_urlencoded::byte_serialize(branch.as_bytes()).collect::<String>().replace("%2F", "/")
}

impl Syncer {
    pub(super) async fn list_everything(&mut self, since: Time) -> ForgeResult<()> {
        let repository = self.read_repository().await?;
        self.apply(|reader| reader.update.default_branch = repository.default_branch.get()).await?;
        self.note(
            connection_notes::REPOSITORY_ID,
            repository.id.get().map(|id| id.to_string()).as_deref(),
        )
        .await?;
        let mut branches = BTreeSet::from_iter(
            repository.default_branch.get().into_iter().chain(self.config().default_branch.clone()),
        );
        if !self.config().branches.is_empty() {
            let listed = self.api.all::<Named>(self.api.pages("/branches", &[], "")).await;
            let names = self
                .carry_on("branches", listed)
                .await?
                .into_iter()
                .flatten()
                .filter_map(|branch| branch.name.get());
            branches.extend(
                names.filter(|name| self.config().branches.iter().any(|glob| glob.matches(name))),
            );
        }

        self.api.repository.forge().list_builds(self, since).await?;
        let listed = self.list_pulls(since).await;
        self.carry_on("pulls", listed).await?;
        let listed = self.list_tags(since).await;
        self.carry_on("tags", listed).await?;
        for branch in &branches {
            let listed = self.list_commits(branch, since).await;
            self.carry_on(&format!("the commits of {branch}"), listed).await?;
            let listed = self.read_required_checks(branch).await;
            self.carry_on(&format!("the required checks of {branch}"), listed).await?;
        }
        Ok(())
    }

    /// Also notes whether it is public. One that the forge hides from Steady is not.
    async fn read_repository(&mut self) -> ForgeResult<RepositoryInfo> {
        let answer = self.api.object::<RepositoryInfo>("").await;
        let said = match &answer {
            Ok(described) => described.visibility(self.api.repository.web_url()),
            Err(ForgeError::NotFound(_)) => Some(Visibility::Private),
            Err(_) => None,
        };
        if let Some(said) = said {
            self.store().note_visibility(self.project, &said, now()).await?;
        }
        answer
    }

    /// A part that the forge lacks or withholds must not stop the others.
    pub(super) async fn carry_on<T>(
        &mut self,
        what: &str,
        outcome: ForgeResult<T>,
    ) -> ForgeResult<Option<T>> {
        let (found, problem) = match outcome {
            Ok(found) => (Some(found), None),
            Err(ForgeError::NotFound(_)) => (None, None),
            Err(error @ ForgeError::Forbidden(_)) => (None, Some(error.to_string())),
            Err(error) => return Err(error),
        };
        self.note_problem(what, problem).await?;
        Ok(found)
    }

    /// Lists the builds that fit a filter until they are older than `since`.
    pub(super) async fn list_builds_by<Run: AsRef<Build> + DeserializeOwned + Default>(
        &mut self,
        filter: &[(&str, &str)],
        since: Time,
        read: impl Fn(&mut Reader<'_>, &Run) -> Option<Sha>,
    ) -> ForgeResult<BuildsListed> {
        let mut pages = self.api.pages("/actions/runs", filter, "workflow_runs");
        let mut oldest = None;
        while let Some(mut runs) = self.api.next_page::<Run>(&mut pages).await? {
            oldest =
                runs.iter().filter_map(|run| run.as_ref().created_at.get()).chain(oldest).min();
            let listed = runs.len();
            runs.retain(|run| run.as_ref().time().is_none_or(|at| at >= since));
            let mut tasks = Vec::new();
            self.apply(|reader| {
                tasks.extend(
                    runs.iter()
                        .filter_map(|run| tasks_of(read(reader, run)?, run.as_ref()))
                        .flatten(),
                )
            })
            .await?;
            self.plan_and_work(tasks).await?;
            if runs.len() < listed && runs.iter().all(|run| run.as_ref().time().is_none()) {
                break;
            }
        }
        Ok(BuildsListed { pages, oldest })
    }

    /// The pulls that changed lately, and those that are open however old.
    async fn list_pulls(&mut self, since: Time) -> ForgeResult<()> {
        let order = self.api.repository.profile().pulls_order;
        for (state, since) in [("all", since), ("open", Time(0))] {
            let mut pages = self.api.pages(
                "/pulls",
                &[("state", state), ("sort", order), ("direction", "desc")],
                "",
            );
            while let Some(mut pulls) = self.api.next_page::<Pull>(&mut pages).await? {
                let listed = pulls.len();
                pulls.retain(|pull| pull.updated_at.get().is_none_or(|at| at >= since));
                let mut tasks = Vec::new();
                let plan = |commit, pull: &Pull| statuses_of(commit, pull.updated_at.get());
                self.apply(|reader| {
                    tasks.extend(
                        pulls.iter().filter_map(|pull| Some(plan(reader.pull(pull)?, pull))),
                    )
                })
                .await?;
                self.plan_and_work(if state == "all" { tasks } else { Vec::new() }).await?;
                if pulls.len() < listed {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Follows first parents only: the other commits that a merge brings in were a pull's.
    async fn list_commits(&mut self, branch: &str, since: Time) -> ForgeResult<()> {
        let query = [&[("sha", branch)], self.api.repository.profile().commits_query].concat();
        let mut pages = self.api.pages("/commits", &query, "");
        let mut expected = None;
        while let Some(commits) = self.api.next_page::<ListedCommit>(&mut pages).await? {
            let mut tasks = Vec::new();
            let mut is_past = false;
            self.apply(|reader| {
                for commit in &commits {
                    let at = commit.commit.committer.date.get();
                    // The head counts however old it is.
                    is_past |= expected.is_some() && at.is_some_and(|at| at < since);
                    if !is_past
                        && expected.as_ref().is_none_or(|expected| *expected == commit.sha.get())
                    {
                        tasks.extend(
                            reader
                                .commit(commit, Some(branch))
                                .map(|commit| statuses_of(commit, at)),
                        );
                        expected = Some(commit.first_parent());
                    }
                }
            })
            .await?;
            self.plan_and_work(tasks).await?;
            if is_past {
                break;
            }
        }
        Ok(())
    }

    async fn read_required_checks(&mut self, branch: &str) -> ForgeResult<()> {
        let required =
            self.api.repository.forge().required_checks(&mut self.api, &in_path(branch)).await?;
        let lines = Vec::from_iter(BTreeSet::from_iter(required)).join("\n");
        self.note(
            &format!("{}{branch}", connection_notes::REQUIRED),
            Some(&*lines).filter(|lines| !lines.is_empty()),
        )
        .await
    }

    pub(super) async fn plan_and_work(&mut self, tasks: Vec<SyncTask>) -> ForgeResult<()> {
        self.store().plan_tasks(self.project, tasks).await?;
        self.work(TASKS_BETWEEN_PAGES).await.map(drop)
    }
}
