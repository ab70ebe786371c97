//! `quarantine`, and below it `release`, `import` and `events`

use std::io::read_to_string;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use steady_core::expectations::quarantine;
use steady_core::expectations::quarantine::{Action, QuarantineRecord};
use utoipa::ToSchema;

use super::list::{List, Paging};
use crate::answers::{Scope, Terms, Tests};
use crate::web::middleware::intake::receive;
use crate::web::{WebError, WebResult, json};
use crate::wire::model;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Serialize, ToSchema)]
pub struct Quarantine {
    test: model::Test,
    /// `*`, or words that a target must all have.
    #[serde(rename = "where")]
    place: String,
    /// Set where it holds on just this target.
    #[schema(required)]
    target: Option<model::Target>,
    reason: String,
    owner: String,
    since: String,
    expires: String,
    expired: bool,
    /// The imported file that it stands in.
    #[schema(required)]
    file: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct QuarantineEvent {
    /// `quarantined`, `changed` or `released`
    #[schema(value_type = String)]
    action: Action,
    by: String,
    at: String,
    /// As the action left it. A release has its own reason.
    #[serde(flatten)]
    quarantine: Quarantine,
}

fn describe(scope: &Scope, tests: &Tests, held: quarantine::Quarantine) -> Quarantine {
    Quarantine {
        test: (&tests[held.test]).into(),
        place: scope.place_words(&held.place),
        target: scope.target_at(&held.place).map(Into::into),
        since: held.since.to_string(),
        expires: held.expires.to_string(),
        expired: !held.is_active(scope.now),
        reason: held.reason,
        owner: held.owner,
        file: held.file,
    }
}

async fn describe_events(
    scope: &Scope,
    events: Vec<QuarantineRecord>,
) -> WebResult<Vec<QuarantineEvent>> {
    let tests =
        scope.tests(Vec::from_iter(events.iter().map(|event| event.quarantine.test))).await?;
    let event = |QuarantineRecord { action, by, at, quarantine }| QuarantineEvent {
        action,
        by,
        at: at.to_string(),
        quarantine: describe(scope, &tests, quarantine),
    };
    Ok(events.into_iter().map(event).collect())
}

/// The quarantines that have not been released, the first to expire first.
#[utoipa::path(
    get, path = "/quarantine", operation_id = "list_quarantines", params(Paging),
    responses((status = 200, description = "A page of them", body = List<Quarantine>)),
)]
pub async fn list(scope: Scope) -> WebResult<Json<List<Quarantine>>> {
    let (page, next) = Paging::of(&scope.here)?.slice(&scope.here, scope.quarantines().await?)?;
    let tests = scope.tests(Vec::from_iter(page.iter().map(|held| held.test))).await?;
    Ok(next.after(page.into_iter().map(|held| describe(&scope, &tests, held))))
}

/// Who did what and when, newest first.
#[utoipa::path(
    get, path = "/quarantine/events", operation_id = "list_quarantine_events", params(Paging),
    responses((status = 200, description = "A page of them", body = List<QuarantineEvent>)),
)]
pub async fn events(scope: Scope) -> WebResult<Json<List<QuarantineEvent>>> {
    let all = scope.store().quarantine_events(scope.project.id).await?;
    let (page, next) = Paging::of(&scope.here)?.slice(&scope.here, all)?;
    Ok(next.after(describe_events(&scope, page).await?))
}

#[derive(Deserialize, ToSchema)]
pub struct NewQuarantine {
    /// An id, a name or `suite::name`.
    test: String,
    /// Each is `*`, a target's id, or words that a target must all have: `gfx942 linux`.
    #[serde(rename = "where")]
    places: Vec<String>,
    reason: String,
    owner: String,
    /// A date or a time. By default 30 days from now, or as it was if it is in force.
    expires: Option<String>,
    /// With the admin token, who asks. Any other token is recorded by its own name.
    #[serde(default)]
    by: String,
}

#[derive(Serialize, ToSchema)]
pub struct QuarantineChanges {
    events: Vec<QuarantineEvent>,
}

/// Quarantines a test, or changes the terms of its quarantine.
#[utoipa::path(
    post, path = "/quarantine", operation_id = "quarantine", request_body = NewQuarantine,
    responses(
        (status = 201, description = "Stored", body = QuarantineChanges),
        (status = 200, description = "It was so already", body = QuarantineChanges),
    ),
)]
pub async fn impose(scope: Scope, body: Body) -> WebResult<(StatusCode, Json<QuarantineChanges>)> {
    let NewQuarantine { test, places, reason, owner, expires, by } = json(body).await?;
    let changes = scope.quarantine(&Terms { test, places, reason, owner, expires }, &by).await?;
    let status = if changes.is_empty() { StatusCode::OK } else { StatusCode::CREATED };
    Ok((status, Json(QuarantineChanges { events: describe_events(&scope, changes).await? })))
}

#[derive(Deserialize, ToSchema)]
pub struct QuarantineRelease {
    /// An id, a name or `suite::name`.
    test: String,
    /// By default, all the test's quarantines.
    #[serde(default, rename = "where")]
    places: Vec<String>,
    #[serde(default)]
    reason: String,
    /// With the admin token, who asks.
    #[serde(default)]
    by: String,
}

/// Ends a test's quarantines.
#[utoipa::path(
    post, path = "/quarantine/release", operation_id = "release", request_body = QuarantineRelease,
    responses((status = 200, description = "Released", body = QuarantineChanges)),
)]
pub async fn release(scope: Scope, body: Body) -> WebResult<Json<QuarantineChanges>> {
    let QuarantineRelease { test, places, reason, by } = json(body).await?;
    let changes = scope.release(&test, &places, &reason, &by).await?;
    Ok(Json(QuarantineChanges { events: describe_events(&scope, changes).await? }))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct QuarantinesStored {
    /// In the file, one for each test and place.
    pub quarantines: usize,
    pub added: usize,
    pub changed: usize,
    pub released: usize,
    /// The page that shows them.
    pub url: String,
}

/// Makes the quarantines of a file be what it now says. Those that have gone from it are released.
#[utoipa::path(
    post, path = "/quarantine/import", operation_id = "import_quarantines",
    params(
        ("file" = String, Query, description = "The file's path, the same on every import"),
        ("by" = Option<String>, Query, description = "With the admin token, who asks"),
    ),
    request_body(content = String, content_type = "application/toml"),
    responses((status = 200, description = "Stored", body = QuarantinesStored)),
)]
pub async fn import(scope: Scope, body: Body) -> WebResult<Json<QuarantinesStored>> {
    let body = receive(body, MAX_FILE_BYTES, "").await.map_err(|error| match error.status {
        StatusCode::PAYLOAD_TOO_LARGE => WebError::too_large("the file is over 1 MiB; split it"),
        _ => error,
    })?;
    let file = scope.here.parsed::<String>("file")?;
    let file = file.ok_or_else(|| WebError::bad_request("give the file's path as `file`"))?;
    let text = read_to_string(body).map_err(|error| {
        WebError::bad_request(format!("the file must be TOML in UTF-8: {error}"))
    })?;
    let (quarantines, changes) =
        scope.import_quarantines(&file, &text, scope.here.text("by")).await?;
    let times = |action| changes.iter().filter(|event| event.action == action).count();
    Ok(Json(QuarantinesStored {
        quarantines,
        added: times(Action::Quarantined),
        changed: times(Action::Changed),
        released: times(Action::Released),
        url: format!("{}/{}/quarantine", scope.here.origin, scope.project.name),
    }))
}
