//! `POST retention`

use axum::Json;
use serde::Serialize;
use steady_service::context::ProjectContext;
use steady_service::retention;
use steady_service::retention::PassSummary;
use utoipa::ToSchema;

use super::deletion::to_the_end;
use crate::web::error::WebResult;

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
pub async fn apply(
    ProjectContext { service, stored, .. }: ProjectContext,
) -> WebResult<Json<RetentionPass>> {
    let pass = async move { Ok(retention::pass(&service, &stored, stored.revision).await?) };
    let PassSummary { days_recorded, runs_deleted, swept } = to_the_end(pass).await?;
    Ok(Json(RetentionPass {
        days_recorded,
        runs_deleted,
        tests_deleted: swept.tests,
        texts_deleted: swept.texts,
    }))
}
