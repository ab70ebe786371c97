//! `GET readiness`

use axum::Json;
use serde::{Deserialize, Serialize};
use steady_core::model::enums;
use steady_core::model::ids::Sha;
use steady_core::text::{clean_name, shorten};
use steady_core::verdict::gate::Asker;
use utoipa::ToSchema;

use crate::answers::Scope;
use crate::merging::{Candidate, Summary};
use crate::web::{RequestContext, WebError, WebResult};
use crate::wire::model;

const MAX_JOBS_LEFT_OUT: usize = 50;

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Ruling)]
pub struct ReadinessReply {
    #[schema(value_type = model::Readiness)]
    pub readiness: enums::Readiness,
    pub reason: String,
    /// Null if Steady has not heard of the commit, pull or branch.
    pub sha: Option<String>,
    /// Whether any run has come, but for those left out.
    pub has_runs: bool,
    /// Its page.
    pub url: Option<String>,
    /// Markdown, in which senders' text mentions no one and links nowhere.
    pub summary: String,
    /// An awaited job on the asker's runner, which may be the asker under another name.
    pub maybe_own_job: Option<String>,
}

fn asker(here: &RequestContext) -> WebResult<Asker> {
    let text =
        |name| Some(clean_name(here.text(name)).into_owned()).filter(|text| !text.is_empty());
    let names = here.pairs.iter().filter(|(key, name)| key == "job" && !name.trim().is_empty());
    let names: Vec<String> = names.map(|(_, name)| clean_name(name.trim()).into_owned()).collect();
    if names.len() > MAX_JOBS_LEFT_OUT {
        return Err(WebError::bad_request(format!(
            "at most {MAX_JOBS_LEFT_OUT} jobs can be left out; list them as optional in steady.toml"
        )));
    }
    Ok(Asker {
        names,
        workflow: text("workflow"),
        event: text("event"),
        build: text("build"),
        build_url: text("url"),
        attempt: here.parsed("attempt")?.unwrap_or(1),
        runner: text("runner"),
        runner_is_new: here.parsed("runner_is_new")?.unwrap_or(false),
    })
}

/// What the query asks about, and its name.
async fn candidate(scope: &Scope) -> WebResult<(Option<Candidate>, String)> {
    let (sha, pr) = (scope.here.parsed::<Sha>("commit")?, scope.here.parsed("pr")?);
    let branch = Some(scope.here.text("branch")).filter(|branch| !branch.is_empty());
    Ok(match (sha, pr, branch) {
        (_, Some(_), Some(_)) => return Err(WebError::bad_request("give pr or branch, not both")),
        (Some(sha), ..) => {
            (Candidate::commit(scope, &sha, pr, branch).await?, format!("commit {}", sha.short()))
        }
        (None, Some(pr), None) => (Candidate::pull(scope, pr).await?, format!("pull {pr}")),
        (None, None, _) => {
            let branch = branch.unwrap_or(&scope.default_branch);
            let name = format!("the branch {}", shorten(&clean_name(branch), 80));
            (Candidate::branch(scope, branch).await?, name)
        }
    })
}

/// Whether a commit, a pull's head or a branch's tip can merge or ship; by default, the default
/// branch's tip. What Steady has not heard of is `untested`.
#[utoipa::path(
    get, path = "/readiness", operation_id = "get_readiness",
    params(
        ("commit" = Option<String>, Query, description = "A sha; `pr` or `branch` then narrows its runs"),
        ("pr" = Option<u32>, Query, description = "A pull's number"),
        ("branch" = Option<String>, Query, description = "A branch's name"),
        ("job" = Option<Vec<String>>, Query, description = "The job that asks, and any that wait for it. They are left out, but for their tests."),
        ("workflow" = Option<String>, Query, description = "Of the job that asks"),
        ("event" = Option<String>, Query, description = "Of the job that asks"),
        ("build" = Option<String>, Query, description = "Of the job that asks"),
        ("url" = Option<String>, Query, description = "Of its build"),
        ("attempt" = Option<u32>, Query, description = "Of the job that asks"),
        ("runner" = Option<String>, Query, description = "Of the job that asks"),
        ("runner_is_new" = Option<bool>, Query, description = "No other job has had a runner of that name"),
    ),
    responses((status = 200, description = "The readiness, and a summary", body = ReadinessReply)),
)]
pub async fn one(scope: Scope) -> WebResult<Json<ReadinessReply>> {
    let (asker, (candidate, name)) = (asker(&scope.here)?, candidate(&scope).await?);
    let Some(mut candidate) = candidate else {
        let reason = format!("Nothing was sent for {name}.");
        return Ok(Json(ReadinessReply {
            readiness: enums::Readiness::Untested,
            summary: Summary::untested(&scope, &reason).markdown,
            reason,
            sha: None,
            has_runs: false,
            url: None,
            maybe_own_job: None,
        }));
    };
    let ruling = candidate.ruling_for(&scope, &asker).await?;
    let (summary, candidate) = (Summary::of(&scope, &ruling).await?, ruling.candidate);
    Ok(Json(ReadinessReply {
        readiness: ruling.assessment.readiness,
        reason: ruling.assessment.reason,
        sha: Some(candidate.push.commit.sha.to_string()),
        has_runs: candidate.push.runs.iter().any(|run| run.standing.latest),
        url: candidate.url(&scope),
        summary: summary.markdown,
        maybe_own_job: asker.suspect(&candidate.push.runs).map(|run| run.name.clone()),
    }))
}
