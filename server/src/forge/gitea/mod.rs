//! Gitea, and Forgejo.

mod payloads;

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use steady_core::model::ids::Sha;
use steady_core::model::repository::RepositoryPaths;
use steady_core::model::time::Time;
use steady_service::config::variable;

use super::api::ForgeResult;
use super::interface::{Profile, RerunRequest};
use super::listing::statuses_of;
use super::paging::PageRead;
use super::reader::identified;
use super::sync::Syncer;
use super::{Forge, ForgeError};
use crate::forge::api::Api;
use crate::forge::payloads::fields::{Name, read};
use crate::forge::payloads::{Artifact, Comment, Job};
use crate::forge::reader::Reader;
use crate::http_client;
use payloads::{Branch, GiteaEvent, Task, WorkflowRun, Workflows};

pub struct Gitea;

const PROFILE: Profile = Profile {
    name: "Gitea",
    public_site: None,
    paths: RepositoryPaths {
        commit: "commit",
        compare: "compare",
        pull: "pulls",
        new_issue: "issues/new",
    },
    webhook_events: "pushes, pull requests, statuses, workflow runs and workflow jobs",
    signature_headers: &["x-gitea-signature", "x-forgejo-signature", "x-hub-signature-256"],
    event_headers: &["x-gitea-event", "x-forgejo-event", "x-github-event"],
    delivery_headers: &["x-gitea-delivery", "x-forgejo-delivery", "x-github-delivery"],
    // Without `page`, it ignores `limit` and sends everything.
    first_page: &[("limit", "50"), ("page", "1")],
    pulls_order: "recentupdate",
    commits_query: &[("stat", "false"), ("verification", "false"), ("files", "false")],
    sends_etags: false,
    // It has no quota to save.
    poll_seconds: 20,
    revisits_per_poll: 15,
    pause_between_writes: Duration::ZERO,
    unnumbered_attempt: 0,
    sign_in_scopes: "read:user read:repository",
    identifies_workflows: false,
    rerun_advice: "; re-runs need Gitea 1.26 or later",
};

#[async_trait]
impl Forge for Gitea {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn api_url(&self, site: &str) -> String {
        format!("{site}/api/v1")
    }

    /// It has this route even where that needs a token.
    async fn is_at(&self, site: &str) -> bool {
        let Ok(reply) = http_client::shared().get(format!("{site}/api/v1/version")).send().await
        else {
            return false;
        };
        let text = reply.text().await.unwrap_or_default();
        text.starts_with("{\"version\"") || text.contains("signed in user")
    }

    fn token_of_this_user(&self, _: &str) -> Option<String> {
        variable("GITEA_TOKEN").or_else(|| variable("FORGEJO_TOKEN"))
    }

    /// It links only some listings, and may cap a page below what was asked for.
    fn next_page(&self, url: &str, page: &PageRead) -> Option<String> {
        let (start, number) = url.rsplit_once("page=")?;
        Some(format!(
            "{start}page={}",
            number.parse::<u32>().ok().filter(|_| page.may_have_more)? + 1
        ))
    }

    fn read_event(
        &self,
        reader: &mut Reader<'_>,
        event: &str,
        body: &Value,
    ) -> Result<Option<Sha>, String> {
        if event != "workflow_run" {
            return Ok(None);
        }
        let own: GiteaEvent = read(body);
        identified(event, own.workflow_run.read(reader, own.workflow.name.get()))
    }

    async fn list_builds(&self, syncer: &mut Syncer, since: Time) -> ForgeResult<()> {
        match list_runs(syncer, since).await {
            Err(ForgeError::Forbidden(_)) => {
                let why = "Before 1.26, Gitea lists runs only for the repository's owner. Steady reads tasks and statuses \
                           instead; for logs and artifacts too, use an owner's token or add the webhook.";
                syncer.note_problem("workflow runs", Some(why.into())).await?;
            }
            listed => drop(syncer.carry_on("workflow runs", listed).await?),
        }
        let listed = list_tasks(syncer, since).await;
        syncer.carry_on("tasks", listed).await.map(drop)
    }

    /// Never the combined status, which it works out page by page. Despite its name, `highestindex`
    /// is the order that stays the same while statuses are added.
    async fn fetch_statuses(&self, syncer: &mut Syncer, commit: &Sha) -> ForgeResult<()> {
        syncer.read_statuses(commit, &[("sort", "highestindex")]).await
    }

    async fn required_checks(&self, api: &mut Api, branch: &str) -> ForgeResult<Vec<String>> {
        let about: Branch = api.object(&format!("/branches/{branch}")).await?;
        Ok(about
            .status_check_contexts
            .iter()
            .filter(|_| about.enable_status_check.is_set())
            .filter_map(Name::get)
            .collect())
    }

    /// A re-run replaces an artifact's content under the same id.
    fn upload_time(&self, artifact: &Artifact) -> Option<Time> {
        artifact.updated_at.get()
    }

    /// Version 1.25 keeps one log per job: that of its last attempt.
    async fn is_log_of_attempt(&self, api: &mut Api, job: &str, attempt: u32) -> ForgeResult<bool> {
        let current: Job = api.object(&format!("/actions/jobs/{job}")).await?;
        Ok(current.run_attempt.get().is_none_or(|current| current <= attempt))
    }

    /// It does not page this list.
    async fn comments(&self, api: &mut Api, route: &str) -> ForgeResult<Vec<Comment>> {
        api.object(route).await
    }

    fn rerun_request(&self, build: &str, job: u64, _: bool) -> RerunRequest {
        RerunRequest { route: format!("/actions/runs/{build}/jobs/{job}/rerun"), covers_all: false }
    }
}

/// A listed run names only its workflow's file, so the names are looked up.
async fn list_runs(syncer: &mut Syncer, since: Time) -> ForgeResult<()> {
    let listed: Workflows = syncer.api.object("/actions/workflows").await.unwrap_or_default();
    let names: HashMap<String, String> = listed
        .workflows
        .iter()
        .filter_map(|workflow| workflow.id.get().zip(workflow.name.get()))
        .collect();
    let name_of = |run: &WorkflowRun| names.get(run.build.path.get()?.split('@').next()?).cloned();
    let read = |reader: &mut Reader<'_>, run: &WorkflowRun| run.read(reader, name_of(run));
    syncer.list_builds_by(&[], since, read).await.map(drop)
}

async fn list_tasks(syncer: &mut Syncer, since: Time) -> ForgeResult<()> {
    let mut pages = syncer.api.pages("/actions/tasks", &[], "workflow_runs");
    while let Some(mut listed) = syncer.api.next_page::<Task>(&mut pages).await? {
        listed.retain(|task| task.updated_at.get().is_none_or(|at| at >= since));
        let mut planned = Vec::new();
        let plan = |commit, task: &Task| statuses_of(commit, task.run_started_at.get());
        syncer
            .apply(|reader| {
                planned
                    .extend(listed.iter().filter_map(|task| Some(plan(task.read(reader)?, task))))
            })
            .await?;
        syncer.plan_and_work(planned).await?;
        if listed.is_empty() {
            break;
        }
    }
    Ok(())
}
