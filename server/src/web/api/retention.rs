//! `POST retention`

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::deletion::to_the_end;
use crate::answers::Scope;
use crate::retention::{self, PassSummary};
use crate::web::WebResult;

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
    let pass = async move { retention::pass(&app, &project, project.revision).await };
    let PassSummary { days_recorded, runs_deleted, swept } = to_the_end(pass).await?;
    Ok(Json(RetentionPass {
        days_recorded,
        runs_deleted,
        tests_deleted: swept.tests,
        texts_deleted: swept.texts,
    }))
}
