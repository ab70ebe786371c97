//! `POST retention`

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use crate::answers::Scope;
use crate::http::{WebError, WebResult};
use crate::retention::{self, Outcome};

#[derive(Serialize, ToSchema)]
pub struct RetentionPass {
    days_recorded: usize,
    runs_deleted: u64,
    tests_deleted: u64,
    texts_deleted: u64,
}

/// Applies the project's retention now, even to what has only just arrived.
#[utoipa::path(
    post, path = "/retention", operation_id = "apply_retention",
    responses((status = 200, description = "The pass is over", body = RetentionPass)),
)]
pub async fn apply(Scope { app, project, .. }: Scope) -> WebResult<Json<RetentionPass>> {
    // In a task of its own, the work outlives a request that gives up.
    let pass = tokio::spawn(async move { retention::pass(&app, &project, project.revision).await });
    let Outcome { days_recorded, runs_deleted, swept } =
        pass.await.map_err(WebError::unavailable)??;
    Ok(Json(RetentionPass {
        days_recorded,
        runs_deleted,
        tests_deleted: swept.tests,
        texts_deleted: swept.texts,
    }))
}
