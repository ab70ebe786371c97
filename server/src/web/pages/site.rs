//! The pages that belong to no project.

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use steady_app::assets;
use steady_app::context::Viewer;
use steady_app::pages::error::{ErrorPage, ErrorPageProps};
use steady_app::pages::home::{HomePage, HomePageProps, ProjectRow};
use steady_service::clock::now;
use steady_store::{DatabaseSize, Project};

use super::PageResult;
use super::context::{render, site};
use crate::web::auth::Caller;
use crate::web::error::{WebError, WebResult};
use crate::web::extract::Path;
use crate::web::request::RequestContext;
use crate::web::state::App;

pub async fn home(State(app): State<App>, here: RequestContext) -> PageResult {
    let row = |project: Project| ProjectRow {
        tests: project.test_count - project.freed_tests,
        latest_run_at: project.latest_run_at,
        days_kept: app.config.retention(&project.name).map(|retention| retention.days.get()),
        name: project.name,
    };
    let projects = Vec::from_iter(app.readable_projects(&here.caller).await?.into_iter().map(row));
    let DatabaseSize { bytes, growth_bytes_per_day } = app.store.size(now()).await?;
    render(HomePage(HomePageProps {
        site: &site(&app, &here),
        projects: &projects,
        database_bytes: bytes,
        growth_bytes_per_day,
    }))
}

#[derive(Deserialize)]
pub struct AssetPath {
    file: String,
}

pub async fn asset(Path(AssetPath { file }): Path<AssetPath>) -> WebResult<impl IntoResponse> {
    let found = assets::find(&file);
    let (kind, bytes) = found.ok_or_else(|| WebError::not_found("there is no such asset"))?;
    Ok((
        [
            (header::CONTENT_TYPE, kind),
            (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        ],
        bytes,
    ))
}

/// Outside the API, an error is a page rather than JSON.
pub async fn show_errors(
    State(app): State<App>,
    mut here: RequestContext,
    request: Request,
    next: Next,
) -> Response {
    let is_api = here.address.path.starts_with("/api/") || here.address.path == "/readyz";
    let response = next.run(request).await;
    let Some(error) = response.extensions().get::<WebError>().filter(|_| !is_api).cloned() else {
        return response;
    };
    let (mut parts, _) = response.into_parts();
    let caller = parts.extensions.get::<Caller>().cloned();
    let is_identified = caller.is_some();
    here.caller = caller.unwrap_or_default();
    let mut site = site(&app, &here);
    if !is_identified {
        site.viewer = Viewer::Other;
    }
    let page = ErrorPage(ErrorPageProps {
        site: &site,
        title: error.status.canonical_reason().unwrap_or("Error"),
        message: &error.message,
        needs_sign_in: error.status == StatusCode::UNAUTHORIZED,
    });
    parts.headers.remove(header::CONTENT_TYPE);
    parts.headers.remove(header::CONTENT_LENGTH);
    (parts, render(page)).into_response()
}
