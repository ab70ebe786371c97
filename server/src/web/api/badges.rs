//! `GET badge.svg`

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use steady_core::digest::Digest;

use crate::answers::Scope;
use crate::merging::Candidate;
use crate::merging::badge::{self, Word};
use crate::web::WebResult;

/// A badge of a branch's readiness, or of a target's health on it.
#[utoipa::path(
    get, path = "/badge.svg", operation_id = "get_badge",
    params(
        ("branch" = Option<String>, Query, description = "Instead of the default branch"),
        ("target" = Option<String>, Query, description = "A target's id; or its title, such as `gfx942`, for the worst of those that share it"),
        ("label" = Option<String>, Query, description = "Instead of the name of the branch or target"),
    ),
    responses((status = 200, description = "The badge", body = String, content_type = "image/svg+xml")),
)]
pub async fn one(scope: Scope, headers: HeaderMap) -> WebResult<Response> {
    let branch = scope.asked_branch();
    let (name, word) = match scope.here.text("target") {
        "" => {
            let tip = Candidate::branch(&scope, branch).await?;
            let name = if branch.is_empty() { "steady" } else { branch };
            (name.to_owned(), tip.map(|tip| scope.assess(&tip.push).readiness.into()))
        }
        target => of_target(&scope, branch, target).await?,
    };
    let label = Some(scope.here.text("label")).filter(|label| !label.is_empty());
    let svg = badge::svg(label.unwrap_or(&name), word.unwrap_or(Word::UNKNOWN));

    let etag = format!("W/\"{}\"", Digest::of(&[&svg]).short_hex());
    let is_known = headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == etag);
    let is_public = scope.here.caller.is_public(&scope.project.name, &scope.app.config);
    let audience = if is_public { "public" } else { "private" };
    let caching =
        [(header::ETAG, etag), (header::CACHE_CONTROL, format!("{audience}, max-age=60"))];
    Ok(match is_known {
        true => (StatusCode::NOT_MODIFIED, caching).into_response(),
        false => (caching, [(header::CONTENT_TYPE, "image/svg+xml")], svg).into_response(),
    })
}

async fn of_target(scope: &Scope, branch: &str, wanted: &str) -> WebResult<(String, Option<Word>)> {
    let history = scope.health_history(branch).await?;
    let fitting = scope.health(&history, branch).into_iter().filter(|found| {
        found.target.id() == wanted || found.target.title().eq_ignore_ascii_case(wanted)
    });
    // A namesake that only pulls use says nothing of the branch.
    Ok(match fitting.min_by_key(|found| (!found.is_tried(), found.health)) {
        Some(worst) => (worst.target.title(), Some(worst.health.into())),
        None => (wanted.into(), None),
    })
}
