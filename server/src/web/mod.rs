//! The router, and what every request shares.

pub mod api;
pub mod auth;
pub mod connections;
mod error;
mod form;
pub mod middleware;
pub mod pages;
mod prefix;
pub mod request;

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::BodyDataStream;
use axum::http::{HeaderValue, header};
use axum::middleware::{from_fn, from_fn_with_state, map_response, map_response_with_state};
use axum::response::Response;
use futures_util::StreamExt;
use steady_core::model::enums::TokenScope;
use steady_core::model::ids::{ProjectId, ProjectName};
use steady_core::model::time::Time;
use steady_store::{Project, Store, Submission, Written};
use tokio::sync::{Notify, watch};
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::{CompressionLayer, CompressionLevel};

use crate::config::Config;
use crate::judging::ProjectCaches;
use crate::lease::Lease;
use crate::locking::lock;
use crate::web::auth::{Access, Caller};
use connections::clients;
use middleware::{etag, intake, metrics, outage, readers};

pub use error::{ErrorBody, WebError, WebResult};
pub use form::{FORMS, Fields, Posted, json};
pub use request::RequestContext;

#[derive(Clone)]
pub struct App(Arc<Shared>);

pub struct Shared {
    pub store: Store,
    pub config: Config,
    pub access: Access,
    /// Every page says so.
    pub simulated: bool,
    pub intake: intake::Intake,
    readers: readers::Readers,
    pub lease: Lease,
    pub metrics: metrics::Metrics,
    pub caches: ProjectCaches,
    /// Wakes the background work.
    pub written: Notify,
    /// Wakes those that follow a forge.
    pub tasks_planned: watch::Sender<()>,
    /// The projects whose history is still coming in from their forge.
    backfilling: Mutex<HashSet<ProjectId>>,
}

impl App {
    pub fn new(store: Store, config: Config, access: Access, simulated: bool) -> Self {
        let intake = intake::Intake::new(config.limits);
        Self(Arc::new(Shared {
            store,
            config,
            access,
            simulated,
            intake,
            readers: readers::Readers::default(),
            lease: Lease::default(),
            metrics: metrics::Metrics::default(),
            caches: ProjectCaches::default(),
            written: Notify::new(),
            tasks_planned: watch::Sender::new(()),
            backfilling: Mutex::default(),
        }))
    }

    pub async fn write(
        &self,
        project: &ProjectName,
        submissions: Vec<Submission>,
    ) -> steady_store::Result<Written> {
        let config = self.config.project(project);
        let results = submissions.iter().map(|sent| sent.cases.len() as u64).sum();
        let written =
            self.store.write(project, &config.rules, config.classifier(), submissions).await?;
        self.written.notify_one();
        self.metrics.results.inc_by(if written.changed { results } else { 0 });
        Ok(written)
    }

    /// Whatever lists projects to a caller starts from these.
    pub async fn readable_projects(&self, caller: &Caller) -> WebResult<Vec<Project>> {
        let mut projects = self.store.projects().await?;
        projects.retain(|project| caller.may(TokenScope::Read, &project.name, &self.config));
        Ok(projects)
    }

    pub fn set_backfilling(&self, project: ProjectId, is_backfilling: bool) {
        let mut backfilling = lock(&self.backfilling);
        let _ =
            if is_backfilling { backfilling.insert(project) } else { backfilling.remove(&project) };
    }

    pub fn is_backfilling(&self, project: ProjectId) -> bool {
        self.lease.is_held() && lock(&self.backfilling).contains(&project)
    }
}

impl Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

pub fn now() -> Time {
    Time(chrono::Utc::now().timestamp_millis())
}

/// Reads on for a moment before a refusal: closing on a sender that is still writing makes it see
/// a broken connection instead of the answer.
pub async fn discard(mut chunks: BodyDataStream) {
    let to_the_end = async { while let Some(Ok(_)) = chunks.next().await {} };
    let _ = tokio::time::timeout(Duration::from_secs(1), to_the_end).await;
}

pub fn router(app: App) -> Router {
    Router::new()
        .merge(api::routes())
        .merge(pages::routes())
        .fallback(async || WebError::not_found("nothing is at this address"))
        .method_not_allowed_fallback(async || WebError::method_not_allowed())
        .layer(from_fn(etag::tag))
        .layer(from_fn_with_state(app.clone(), readers::take_turns))
        .layer(from_fn_with_state(app.clone(), intake::admit))
        .layer(from_fn_with_state(app.clone(), auth::guard))
        .layer(from_fn_with_state(app.clone(), outage::refuse))
        .layer(from_fn_with_state(app.clone(), pages::show_errors))
        .layer(map_response_with_state(app.clone(), prefix::add))
        .layer(map_response(add_safety_headers))
        .layer(from_fn(clients::note_reply))
        .layer(CompressionLayer::new().quality(CompressionLevel::Precise(3)))
        .layer(CatchPanicLayer::new())
        .layer(from_fn_with_state(app.clone(), metrics::observe))
        .with_state(app)
}

async fn add_safety_headers(mut response: Response) -> Response {
    const POLICY: &str = "default-src 'self'; object-src 'none'; base-uri 'none'; \
                          form-action 'self'; frame-ancestors 'none'";
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // An address names a project, which a link to another site must not give away.
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    response
}
