//! GitHub, and GitHub Enterprise Server.

pub mod app;
mod payloads;

use std::process::Command;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use steady_core::model::ids::Sha;
use steady_core::model::repository::RepositoryPaths;
use steady_core::model::time::Time;
use steady_service::config::variable;

use super::api::ForgeResult;
use super::interface::{Profile, RerunRequest};
use super::listing::BuildsListed;
use super::paging::PageRead;
use super::reader::identified;
use super::sync::Syncer;
use super::{Forge, ForgeError};
use crate::forge::api::Api;
use crate::forge::payloads::fields::{Name, read};
use crate::forge::payloads::{Artifact, Comment};
use crate::forge::reader::Reader;
use payloads::{Branch, CheckRun, GithubEvent, Rule, WorkflowRun};

const SITE: &str = "https://github.com";
/// GitHub gives no more for one filter, however many pages are asked for.
const MAX_RUNS_PER_FILTER: u64 = 1000;

pub struct Github;

const PROFILE: Profile = Profile {
    name: "GitHub",
    public_site: Some(SITE),
    paths: RepositoryPaths {
        commit: "commit",
        compare: "compare",
        pull: "pull",
        new_issue: "issues/new",
    },
    webhook_events: "check runs, merge groups, pull requests, pushes, statuses, workflow jobs and workflow runs",
    signature_headers: &["x-hub-signature-256"],
    event_headers: &["x-github-event"],
    delivery_headers: &["x-github-delivery"],
    first_page: &[("per_page", "100")],
    pulls_order: "updated",
    commits_query: &[],
    sends_etags: true,
    poll_seconds: 60,
    revisits_per_poll: 3,
    pause_between_writes: Duration::from_secs(1),
    unnumbered_attempt: 1,
    // An App's permissions are its own, and it takes no scopes.
    sign_in_scopes: "",
    identifies_workflows: true,
    rerun_advice: "",
};

#[async_trait]
impl Forge for Github {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn api_url(&self, site: &str) -> String {
        if site == SITE { "https://api.github.com".into() } else { format!("{site}/api/v3") }
    }

    async fn is_at(&self, site: &str) -> bool {
        site == SITE
    }

    /// A token for github.com is not handed to another host merely because its address was typed.
    fn token_of_this_user(&self, host: &str) -> Option<String> {
        let is_named = |name: &str| {
            variable(name)
                .is_some_and(|named| named.trim_end_matches('/').rsplit("//").next() == Some(host))
        };
        let is_usual_host = matches!(host, "github.com" | "localhost" | "127.0.0.1")
            || is_named("GH_HOST")
            || is_named("GITHUB_SERVER_URL");
        let names: &[&str] = match host {
            "github.com" => &["GH_TOKEN", "GITHUB_TOKEN"],
            _ if is_usual_host => {
                &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"]
            }
            _ => &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
        };
        names.iter().find_map(|name| variable(name)).or_else(|| {
            let output =
                Command::new("gh").args(["auth", "token", "--hostname", host]).output().ok()?;
            let token = String::from_utf8_lossy(&output.stdout).trim().to_owned();
            (output.status.success() && !token.is_empty()).then_some(token)
        })
    }

    fn next_page(&self, _: &str, page: &PageRead) -> Option<String> {
        page.linked.clone()
    }

    fn read_event(
        &self,
        reader: &mut Reader<'_>,
        event: &str,
        body: &Value,
    ) -> Result<Option<Sha>, String> {
        let own: GithubEvent = read(body);
        match event {
            "workflow_run" => {
                identified(event, own.workflow_run.read(reader, own.workflow.name.get()))
            }
            "check_run" => identified(event, own.check_run.read(reader)),
            "merge_group" => identified(event, own.merge_group.read(reader)),
            _ => Ok(None),
        }
    }

    async fn list_builds(&self, syncer: &mut Syncer, since: Time) -> ForgeResult<()> {
        let listed = list_runs(syncer, since).await;
        syncer.carry_on("workflow runs", listed).await.map(drop)
    }

    async fn fetch_statuses(&self, syncer: &mut Syncer, commit: &Sha) -> ForgeResult<()> {
        syncer.read_statuses(commit, &[]).await?;
        let pages = syncer.api.pages(
            &format!("/commits/{commit}/check-runs"),
            &[("filter", "all")],
            "check_runs",
        );
        let mut checks: Vec<CheckRun> = syncer.api.all(pages).await?;
        // Actions jobs are read as jobs, which say more.
        checks.retain(|check| !check.is_of_actions());
        syncer.apply(|reader| checks.iter().for_each(|check| drop(check.read(reader)))).await
    }

    async fn required_checks(&self, api: &mut Api, branch: &str) -> ForgeResult<Vec<String>> {
        let about: Branch = api.object(&format!("/branches/{branch}")).await?;
        let rules: Vec<Rule> =
            match api.all(api.pages(&format!("/rules/branches/{branch}"), &[], "")).await {
                // Plans and versions without rulesets refuse the question.
                Err(ForgeError::NotFound(_) | ForgeError::Forbidden(_)) => Vec::new(),
                rules => rules?,
            };
        let protection = &about.protection.required_status_checks;
        let of_rules = rules.iter().flat_map(|rule| rule.parameters.required_status_checks.iter());
        let checks = protection.checks.iter().chain(of_rules).map(|check| &check.context);
        Ok(protection.contexts.iter().chain(checks).filter_map(Name::get).collect())
    }

    fn upload_time(&self, artifact: &Artifact) -> Option<Time> {
        artifact.created_at.get()
    }

    /// Each attempt of a job has an id of its own.
    async fn is_log_of_attempt(&self, _: &mut Api, _: &str, _: u32) -> ForgeResult<bool> {
        Ok(true)
    }

    async fn comments(&self, api: &mut Api, route: &str) -> ForgeResult<Vec<Comment>> {
        api.all(api.pages(route, &[], "").uncached()).await
    }

    fn rerun_request(&self, build: &str, job: u64, all_failed: bool) -> RerunRequest {
        let route = if all_failed {
            format!("/actions/runs/{build}/rerun-failed-jobs")
        } else {
            format!("/actions/jobs/{job}/rerun")
        };
        RerunRequest { route, covers_all: all_failed }
    }
}

/// Narrows the filter to older runs for as long as it cuts the listing short.
async fn list_runs(syncer: &mut Syncer, since: Time) -> ForgeResult<()> {
    let mut filter = format!(">={since}");
    loop {
        let read = |reader: &mut Reader<'_>, run: &WorkflowRun| run.read(reader, None);
        let BuildsListed { pages, oldest } =
            syncer.list_builds_by(&[("created", &filter)], since, read).await?;
        let is_cut = pages.seen >= MAX_RUNS_PER_FILTER
            && pages.total.is_none_or(|total| total >= pages.seen);
        match oldest.map(|oldest| format!("{since}..{oldest}")) {
            Some(rest) if is_cut && rest != filter => filter = rest,
            _ => return Ok(()),
        }
    }
}
