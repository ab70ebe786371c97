//! The server as a whole.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use steady_app::routes::Route;
use steady_service::analysis::pending;
use steady_service::clock::now;
use steady_store::DatabaseSize;
use utoipa::ToSchema;

use super::list::{List, ListParams, Pager};
use crate::web::error::WebResult;
use crate::web::middleware::outage;
use crate::web::request::RequestContext;
use crate::web::state::App;

#[derive(Serialize, ToSchema)]
pub struct Status {
    /// 0 means that every answer reflects all that was accepted.
    pending: u64,
}

#[derive(Serialize, ToSchema)]
pub struct Storage {
    database_bytes: u64,
    /// The mean over the last 30 days. Null on the first day, and negative if it has shrunk.
    #[schema(required)]
    growth_bytes_per_day: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct Project {
    name: String,
    url: String,
}

/// Whether the server is up. Needs no token.
#[utoipa::path(get, path = "/healthz", responses((status = 200, description = "It is up", body = String)))]
pub async fn health() -> &'static str {
    "ok\n"
}

/// Whether the server can answer, which takes its database. Needs no token.
#[utoipa::path(get, path = "/readyz", responses((status = 200, description = "It is ready", body = String)))]
pub async fn ready(State(app): State<App>) -> WebResult<&'static str> {
    outage::pending_unless_away(&app).await.map(|_| "ok\n")
}

/// How much accepted work is still to be done.
#[utoipa::path(get, path = "/api/v1/status", responses((status = 200, description = "The backlog", body = Status)))]
pub async fn status(State(app): State<App>) -> WebResult<Json<Status>> {
    Ok(Json(Status { pending: pending(&app).await? }))
}

/// The size of the database, and how fast it grows.
#[utoipa::path(get, path = "/api/v1/storage", responses((status = 200, description = "For all projects together", body = Storage)))]
pub async fn storage(State(app): State<App>) -> WebResult<Json<Storage>> {
    let DatabaseSize { bytes, growth_bytes_per_day } = app.store.size(now()).await?;
    Ok(Json(Storage { database_bytes: bytes, growth_bytes_per_day }))
}

/// The projects, by name.
#[utoipa::path(
    get, path = "/api/v1/projects", operation_id = "list_projects", params(ListParams),
    responses((status = 200, description = "A page of projects", body = List<Project>)),
)]
pub async fn projects(
    State(app): State<App>,
    here: RequestContext,
    pager: Pager,
) -> WebResult<Json<List<Project>>> {
    let (page, next) = pager.slice(app.readable_projects(&here.caller).await?)?;
    Ok(next.after(page.iter().map(|project| Project {
        name: project.name.to_string(),
        url: here.url(&project.name, Route::Overview),
    })))
}
