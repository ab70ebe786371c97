//! `POST hooks/github` and `hooks/gitea`: verify, store, answer. Processing comes later.

use std::io::Read;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use ring::hmac;
use serde::Serialize;
use steady_core::ids::ProjectName;
use steady_core::text::{clean_name, shorten};
use steady_core::words::Forge;
use utoipa::ToSchema;

use crate::forge::{Repository, inbox, notes, variable};
use crate::http::intake::{cannot_keep, receive};
use crate::http::{App, WebError, WebResult, now};

/// GitHub sends nothing larger.
const MOST_BYTES: u64 = 26 << 20;

#[derive(Serialize, ToSchema)]
pub struct Accepted {
    /// The projects that it was stored for; none if no project follows its repository.
    projects: Vec<String>,
}

/// Takes a GitHub webhook. It is signed with a project's secret, and needs no token.
#[utoipa::path(
    post, path = "/api/v1/hooks/github", operation_id = "github_hook", request_body = Object,
    responses((status = 202, description = "Stored, to be processed", body = Accepted)),
)]
pub async fn github(
    State(app): State<App>,
    headers: HeaderMap,
    body: Body,
) -> WebResult<(StatusCode, Json<Accepted>)> {
    accept(&app, Forge::Github, &headers, body).await
}

/// Takes a Gitea or Forgejo webhook. It is signed with a project's secret, and needs no token.
#[utoipa::path(
    post, path = "/api/v1/hooks/gitea", operation_id = "gitea_hook", request_body = Object,
    responses((status = 202, description = "Stored, to be processed", body = Accepted)),
)]
pub async fn gitea(
    State(app): State<App>,
    headers: HeaderMap,
    body: Body,
) -> WebResult<(StatusCode, Json<Accepted>)> {
    accept(&app, Forge::Gitea, &headers, body).await
}

/// Gitea sends GitHub's headers too, so the route and the configuration say which forge it is.
async fn accept(
    app: &App,
    forge: Forge,
    headers: &HeaderMap,
    body: Body,
) -> WebResult<(StatusCode, Json<Accepted>)> {
    let mut file = receive(body, MOST_BYTES, "").await.map_err(|error| match error.status {
        StatusCode::PAYLOAD_TOO_LARGE => WebError::too_large("a delivery is at most 26 MiB"),
        _ => error,
    })?;
    let (_turn, mut body) = (app.intake.turn_if_large(&file).await, Vec::new());
    file.read_to_end(&mut body).map_err(cannot_keep)?;
    let header = |names: &[&str]| {
        names.iter().find_map(|name| headers.get(*name)?.to_str().ok()).unwrap_or_default()
    };
    let signature = header(&["x-gitea-signature", "x-forgejo-signature", "x-hub-signature-256"]);
    let unauthorized = || {
        let advice = format!(
            "the signature fits no project with forge = \"{forge}\"; give the hook the secret that webhook_secret_env names"
        );
        WebError::new(StatusCode::UNAUTHORIZED, advice)
    };
    let signature = hex::decode(signature.trim_start_matches("sha256="))
        .ok()
        .filter(|bytes| !bytes.is_empty())
        .ok_or_else(unauthorized)?;

    let mut signed_for: Vec<(&ProjectName, Repository)> = Vec::new();
    for (name, config) in
        app.config.projects.iter().filter(|(_, config)| config.forge == Some(forge))
    {
        let key = config
            .webhook_secret_env
            .as_deref()
            .and_then(variable)
            .map(|secret| hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()));
        if key.is_some_and(|key| hmac::verify(&key, &body, &signature).is_ok()) {
            signed_for.extend(Repository::of(name, config).map(|repository| (name, repository)));
        }
    }
    if signed_for.is_empty() {
        return Err(unauthorized());
    }

    let tidy = |names: &[&str]| shorten(&clean_name(header(names)), 100);
    let event = tidy(&["x-gitea-event", "x-forgejo-event", "x-github-event"]);
    let guid = tidy(&["x-gitea-delivery", "x-forgejo-delivery", "x-github-delivery"]);
    let about = inbox::parse(&body)
        .map(|mut json| json.get_mut("repository").map(serde_json::Value::take))
        .ok()
        .flatten()
        .unwrap_or_default();
    let mut projects = Vec::new();
    for (name, repository) in signed_for {
        let project = app.store.project_or_create(name, &app.config.project(name).rules).await?.id;
        // A repository keeps its id when it is renamed.
        let is_its_own = about["full_name"]
            .as_str()
            .is_none_or(|sent| sent.eq_ignore_ascii_case(&repository.full_name))
            || app
                .store
                .notes(project)
                .await?
                .get(notes::REPOSITORY_ID)
                .is_some_and(|id| id.value.parse().ok() == about["id"].as_u64());
        if is_its_own {
            app.store.receive_delivery(project, &event, &guid, &body, now()).await?;
            projects.push(name.to_string());
        }
    }
    app.written.notify_one();
    Ok((StatusCode::ACCEPTED, Json(Accepted { projects })))
}
