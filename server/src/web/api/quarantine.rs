//! `quarantine`, and below it `release`, `import` and `events`

use std::io::read_to_string;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use steady_app::routes::Route;
use steady_core::expectations::quarantine;
use steady_core::expectations::quarantine::{Action, QuarantineRecord};
use steady_core::project::names::TestNames;
use steady_core::project::quarantine_places::{place_words, target_at};
use steady_service::commands::quarantine::{
    Terms, import_quarantines, impose_quarantine, release_quarantine,
};
use steady_service::context::ProjectContext;
use steady_service::queries::lists::{list_quarantines, quarantine_records};
use steady_service::queries::names::test_names;
use utoipa::{IntoParams, ToSchema};

use super::list::{List, ListParams, Pager};
use crate::web::error::{WebError, WebResult};
use crate::web::extract::{Query, optional};
use crate::web::form::json;
use crate::web::middleware::intake::receive;
use crate::web::request::RequestContext;
use crate::wire::messages::QuarantinesStored;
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

fn describe(
    project: &ProjectContext,
    tests: &TestNames,
    held: quarantine::Quarantine,
) -> Quarantine {
    Quarantine {
        test: (&tests[held.test]).into(),
        place: place_words(project, &held.place),
        target: target_at(project, &held.place).map(Into::into),
        since: held.since.to_string(),
        expires: held.expires.to_string(),
        expired: !held.is_active(project.now),
        reason: held.reason,
        owner: held.owner,
        file: held.file,
    }
}

async fn describe_events(
    project: &ProjectContext,
    events: Vec<QuarantineRecord>,
) -> WebResult<Vec<QuarantineEvent>> {
    let tests =
        test_names(project, Vec::from_iter(events.iter().map(|event| event.quarantine.test)))
            .await?;
    let event = |QuarantineRecord { action, by, at, quarantine }| QuarantineEvent {
        action,
        by,
        at: at.to_string(),
        quarantine: describe(project, &tests, quarantine),
    };
    Ok(events.into_iter().map(event).collect())
}

/// The quarantines that have not been released, the first to expire first.
#[utoipa::path(
    get, path = "/quarantine", operation_id = "list_quarantines", params(ListParams),
    responses((status = 200, description = "A page of them", body = List<Quarantine>)),
)]
pub async fn list(project: ProjectContext, pager: Pager) -> WebResult<Json<List<Quarantine>>> {
    let (page, next) = pager.slice(list_quarantines(&project).await?)?;
    let tests = test_names(&project, Vec::from_iter(page.iter().map(|held| held.test))).await?;
    Ok(next.after(page.into_iter().map(|held| describe(&project, &tests, held))))
}

/// Who did what and when, newest first.
#[utoipa::path(
    get, path = "/quarantine/events", operation_id = "list_quarantine_events", params(ListParams),
    responses((status = 200, description = "A page of them", body = List<QuarantineEvent>)),
)]
pub async fn events(
    project: ProjectContext,
    pager: Pager,
) -> WebResult<Json<List<QuarantineEvent>>> {
    let all = quarantine_records(&project).await?;
    let (page, next) = pager.slice(all)?;
    Ok(next.after(describe_events(&project, page).await?))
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
pub async fn impose(
    project: ProjectContext,
    here: RequestContext,
    body: Body,
) -> WebResult<(StatusCode, Json<QuarantineChanges>)> {
    let NewQuarantine { test, places, reason, owner, expires, by } = json(body).await?;
    let changes = impose_quarantine(
        &project,
        &Terms { test, places, reason, owner, expires },
        here.caller.author(&by),
    )
    .await?;
    let status = if changes.is_empty() { StatusCode::OK } else { StatusCode::CREATED };
    Ok((status, Json(QuarantineChanges { events: describe_events(&project, changes).await? })))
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
pub async fn release(
    project: ProjectContext,
    here: RequestContext,
    body: Body,
) -> WebResult<Json<QuarantineChanges>> {
    let QuarantineRelease { test, places, reason, by } = json(body).await?;
    let changes =
        release_quarantine(&project, &test, &places, &reason, here.caller.author(&by)).await?;
    Ok(Json(QuarantineChanges { events: describe_events(&project, changes).await? }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ImportParams {
    /// The file's path, the same on every import
    #[serde(default, deserialize_with = "optional")]
    #[param(value_type = String, required = true)]
    file: Option<String>,
    /// With the admin token, who asks
    #[serde(default)]
    by: String,
}

/// Makes the quarantines of a file be what it now says. Those that have gone from it are released.
#[utoipa::path(
    post, path = "/quarantine/import", operation_id = "import_quarantines",
    params(ImportParams),
    request_body(content = String, content_type = "application/toml"),
    responses((status = 200, description = "Stored", body = QuarantinesStored)),
)]
pub async fn import(
    project: ProjectContext,
    here: RequestContext,
    Query(ImportParams { file, by }): Query<ImportParams>,
    body: Body,
) -> WebResult<Json<QuarantinesStored>> {
    let body = receive(body, MAX_FILE_BYTES, "").await.map_err(|error| match error.status {
        StatusCode::PAYLOAD_TOO_LARGE => WebError::too_large("the file is over 1 MiB; split it"),
        _ => error,
    })?;

    let file = file.ok_or_else(|| WebError::bad_request("give the file's path as `file`"))?;
    let text = read_to_string(body).map_err(|error| {
        WebError::bad_request(format!("the file must be TOML in UTF-8: {error}"))
    })?;
    let (quarantines, changes) =
        import_quarantines(&project, &file, &text, here.caller.author(&by)).await?;
    let times = |action| changes.iter().filter(|event| event.action == action).count();
    Ok(Json(QuarantinesStored {
        quarantines,
        added: times(Action::Quarantined),
        changed: times(Action::Changed),
        released: times(Action::Released),
        url: here.url(&project.name, Route::Quarantine),
    }))
}
