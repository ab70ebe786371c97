//! Answers promptly while the database is away.

use std::pin::pin;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use steady_service::analysis::pending;

use super::intake::discard;
use crate::web::error::{WebError, WebResult};
use crate::web::state::App;

/// Less than a load balancer or Prometheus waits.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const MOMENT: Duration = Duration::from_secs(1);

/// The lease only raises the suspicion, so that the first request after an outage succeeds.
async fn check(app: &App) -> WebResult<()> {
    if app.lease.lease_state().is_none() {
        app.store.check_reachable().await?;
    }
    Ok(())
}

/// Ends once the database is away.
async fn outage(app: &App) -> WebError {
    loop {
        app.lease.out_of_touch().await;
        match check(app).await {
            Ok(()) => tokio::time::sleep(MOMENT).await,
            Err(refusal) => return refusal,
        }
    }
}

pub async fn refuse(State(app): State<App>, request: Request, next: Next) -> WebResult<Response> {
    let path = request.uri().path();
    if ["/healthz", "/readyz", "/metrics"].contains(&path) || path.starts_with("/-/assets/") {
        return Ok(next.run(request).await);
    }
    if let Err(refusal) = check(&app).await {
        discard(request.into_body().into_data_stream()).await;
        return Err(refusal);
    }
    let mut answer = pin!(next.run(request));
    tokio::select! {
        biased;
        response = &mut answer => Ok(response),
        // As with `discard`, a sender that is still writing gets a moment to finish.
        refusal = outage(&app) => tokio::time::timeout(MOMENT, answer).await.map_err(|_| refusal),
    }
}

pub async fn pending_unless_away(app: &App) -> WebResult<u64> {
    let ask = async {
        check(app).await?;
        Ok(pending(app).await?)
    };
    let silent = |_| WebError::unavailable("the database does not answer; try again shortly");
    tokio::time::timeout(PROBE_TIMEOUT, ask).await.map_err(silent)?
}
