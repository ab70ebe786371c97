//! `GET pulls` and `pulls/{number}`

use axum::Json;
use serde::Serialize;
use steady_core::verdict::readiness::Assessment;
use utoipa::ToSchema;

use super::list::{List, Paging};
use crate::answers::{PullRuns, Scope};
use crate::web::WebResult;
use crate::wire::model::{PullState, Readiness};

#[derive(Serialize, ToSchema)]
pub struct Pull {
    number: u32,
    title: Option<String>,
    /// `open`, unless a forge says otherwise.
    state: PullState,
    author: Option<String>,
    /// Its page on the forge.
    url: Option<String>,
    /// The forge's word, or else the newest of its commits that have runs.
    head: String,
    base_branch: Option<String>,
    readiness: Readiness,
    reason: String,
}

impl Pull {
    fn new(scope: &Scope, found: &PullRuns, assessment: Assessment) -> Self {
        Self {
            number: found.pull.number,
            title: found.title().map(Into::into),
            state: PullState(found.pull.state),
            author: found.pull.author.clone(),
            url: scope.repository().map(|repository| repository.pull_url(found.pull.number)),
            head: found.head.commit.sha.to_string(),
            base_branch: found.pull.base_branch.clone(),
            readiness: Readiness(assessment.readiness),
            reason: assessment.reason,
        }
    }
}

/// The pulls, highest number first.
#[utoipa::path(
    get, path = "/pulls", operation_id = "list_pulls",
    params(Paging, ("state" = Option<String>, Query, description = "`open` leaves out the others")),
    responses((status = 200, description = "A page of pulls", body = List<Pull>)),
)]
pub async fn list(scope: Scope) -> WebResult<Json<List<Pull>>> {
    let paging = Paging::of(&scope.here)?;
    let mut pulls = scope.pulls(scope.here.text("state") == "open", paging.probe()).await?;
    let next = paging.cut(&scope.here, &mut pulls, |found| found.pull.number.to_string());
    Ok(next.after(pulls.iter().map(|found| Pull::new(&scope, found, scope.assess(&found.head)))))
}

/// One pull.
#[utoipa::path(
    get, path = "/pulls/{number}", operation_id = "get_pull",
    responses((status = 200, description = "The pull", body = Pull)),
)]
pub async fn one(scope: Scope) -> WebResult<Json<Pull>> {
    let found = scope.named_pull(1).await?;
    Ok(Json(Pull::new(&scope, &found, scope.verdict(&found.head).await?)))
}
