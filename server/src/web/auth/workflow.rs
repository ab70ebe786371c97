//! Holds a workflow's uploads to the commit, the branch or pull, and the build of its identity.

use axum::http::StatusCode;
use serde::Deserialize;
use steady_core::model::ids::{ProjectName, Sha};
use steady_core::model::params::Params;
use steady_core::model::run::TAGS;
use steady_service::clock::now;
use steady_store::{Store, Submission, Visibility};

use super::pull_uploads;
use crate::web::error::{WebError, WebResult};
use crate::web::state::App;

/// These run the commit that the identity names. `pull_request_target`, `workflow_run` and the
/// like name the default branch, whoever's code or reports they handle.
const EVENTS_OF_A_BRANCH: [&str; 6] =
    ["push", "schedule", "workflow_dispatch", "repository_dispatch", "merge_group", "release"];

#[derive(Debug, Deserialize)]
pub struct Claims {
    pub repository_id: String,
    #[serde(rename = "ref")]
    reference: String,
    sha: String,
    event_name: String,
    run_id: String,
    check_run_id: Option<String>,
    repository_visibility: Option<String>,
}

#[derive(Debug)]
pub struct Workflow {
    pub(super) projects: Vec<ProjectName>,
    /// On a pull, the merge commit.
    sha: Sha,
    pull: Option<u32>,
    claims: Claims,
}

fn forbidden(why: String) -> WebError {
    WebError::new(StatusCode::FORBIDDEN, format!("the workflow's identity {why}"))
}

impl Workflow {
    pub(super) fn new(projects: Vec<ProjectName>, claims: Claims) -> WebResult<Self> {
        let Claims { reference, event_name: event, .. } = &claims;
        let pull = reference.strip_prefix("refs/pull/").and_then(|rest| rest.split_once('/'));
        let pull = pull.and_then(|(number, _)| number.parse().ok());
        if pull.is_none() && !EVENTS_OF_A_BRANCH.contains(&event.as_str()) {
            return Err(forbidden(format!(
                "on {event} names {reference}, which may not be what was tested; set STEADY_TOKEN"
            )));
        }
        let sha = claims.sha.parse().map_err(|_| forbidden("names no commit".into()))?;
        Ok(Self { projects, sha, pull, claims })
    }

    /// Refuses what contradicts the identity, and fills in what was left out.
    pub async fn bind(
        &self,
        store: &Store,
        project: &ProjectName,
        submissions: &mut [Submission],
    ) -> WebResult<()> {
        for Submission { source, .. } in submissions {
            let params = &mut source.params;
            match self.pull {
                Some(number) => self.bind_to_pull(number, store, project, params).await?,
                None => self.bind_to_branch(params)?,
            }
            self.bind_to_build(params);
        }
        Ok(())
    }

    /// Notes whether the repository is public, for a project that has no connection to ask by.
    pub async fn note_visibility(&self, app: &App, name: &ProjectName) -> WebResult<()> {
        let config = app.config.project(name);
        let said = match self.claims.repository_visibility.as_deref() {
            _ if config.forge.is_some() => return Ok(()),
            None => return Ok(()),
            Some("public") => Visibility::Public(self.claims.repository_id.clone()),
            Some(_) => Visibility::Private,
        };
        let project = app.store.project_or_create(name, &config.rules).await?;
        Ok(app.store.note_visibility(project.id, &said, now()).await?)
    }

    fn is_own(&self, sha: &Sha) -> bool {
        self.sha.as_str().starts_with(sha.as_str())
    }

    fn bind_to_branch(&self, params: &mut Params) -> WebResult<()> {
        let sha = &self.sha;
        let reference = &self.claims.reference;
        let branch = reference.strip_prefix("refs/heads/");
        if !params.commit.as_ref().is_some_and(|commit| self.is_own(commit)) {
            return Err(forbidden(format!("is for commit {sha}, and no other")));
        }
        // A tag's run enters no named branch, whichever the checkout suggested.
        let is_elsewhere =
            branch.zip(params.branch.as_deref()).is_some_and(|(own, said)| own != said);
        if is_elsewhere || params.pr.is_some() {
            return Err(forbidden(format!("is for {reference}, and no other branch or pull")));
        }
        let tag = reference.starts_with(TAGS).then_some(reference.as_str());
        params.commit = Some(sha.clone());
        params.branch = None;
        params.set("branch", branch.or(tag).unwrap_or_default()).map_err(WebError::bad_request)?;
        Ok(())
    }

    /// The identity does not name the pull's head, so that is the sender's word. A run with `pr`
    /// is in no branch's history and counts for no other pull, whichever commit it names.
    async fn bind_to_pull(
        &self,
        number: u32,
        store: &Store,
        project: &ProjectName,
        params: &mut Params,
    ) -> WebResult<()> {
        let sha = &self.sha;
        if params.pr.is_some_and(|said| said != number) {
            return Err(forbidden(format!("is for pull {number}, and no other")));
        }
        params.pr = Some(number);
        pull_uploads::drop_tag(params);
        // A longer sha would rename the commit that it starts with.
        let head = params.commit.clone().filter(|head| head.as_str().len() == sha.as_str().len());
        let names_merge = [&head, &params.tested].into_iter().flatten().any(|one| self.is_own(one));
        let Some(head) = head.filter(|_| names_merge) else {
            return Err(forbidden(format!(
                "is for the merge commit {sha}; give that as `tested`, and the pull's head in full as `commit`"
            )));
        };
        if let Some(project) = store.project(project).await?
            && let Some(known) = store.commit(project.id, &head).await?
        {
            pull_uploads::leave_as_it_is(&known, params);
        }
        Ok(())
    }

    /// Another build's id or link would join the upload to that build's run, on any branch.
    fn bind_to_build(&self, params: &mut Params) {
        let Claims { run_id, check_run_id, event_name, .. } = &self.claims;
        if params.id.is_some() && params.id != *check_run_id {
            params.leg = params.id.take();
        }
        let own_page = format!("/actions/runs/{run_id}/");
        params.url.take_if(|url| !format!("{url}/").contains(&own_page));
        params.build = Some(run_id.clone());
        params.event = Some(event_name.clone());
    }
}
