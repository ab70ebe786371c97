//! `POST tests/{id}/note` and `groups/{id}/note`, and `GET` of the `history` below each

use axum::Json;
use axum::body::Body;
use serde::{Deserialize, Serialize};
use steady_core::model::note::TriageNote;
use steady_store::Saved;
use utoipa::ToSchema;

use super::list::{List, Paging};
use crate::answers::Scope;
use crate::web::{WebError, WebResult, json};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Note {
    note: Option<String>,
    issue_url: Option<String>,
    /// The token or the user that last saved it.
    #[serde(skip_deserializing)]
    #[schema(read_only)]
    noted_by: Option<String>,
    /// Rises with each change. Send back the one that you read, and the save is refused with 409
    /// if somebody has changed the note since.
    note_version: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct NoteVersion {
    version: u32,
    /// Both this and `issue_url` are null where the note was removed.
    #[schema(required)]
    note: Option<String>,
    #[schema(required)]
    issue_url: Option<String>,
    #[schema(required)]
    by: Option<String>,
    at: String,
}

impl From<TriageNote> for Note {
    fn from(saved: TriageNote) -> Self {
        let noted_by = saved.author.clone().filter(|_| !saved.is_empty());
        let TriageNote { note, issue_url, version, .. } = saved;
        Self { note, issue_url, noted_by, note_version: Some(version) }
    }
}

async fn save(scope: &Scope, subject: &str, body: Body) -> WebResult<Json<Note>> {
    let Note { note, issue_url, note_version, .. } = json(body).await?;
    match scope.save_note(subject, note.as_deref(), issue_url.as_deref(), note_version).await? {
        Saved::Stored(note) => Ok(Json(note.into())),
        Saved::Stale(current) => Err(WebError::conflict(format!(
            "the note is at version {}, by {}; read it again, and send that note_version",
            current.version,
            current.author.as_deref().unwrap_or("nobody")
        ))),
    }
}

async fn history(scope: &Scope, subject: &str) -> WebResult<Json<List<NoteVersion>>> {
    let all = scope.note_history(subject).await?;
    let (page, next) = Paging::of(&scope.here)?.slice(&scope.here, all)?;
    let describe = |TriageNote { note, issue_url, author, at, version }| NoteVersion {
        version,
        note,
        issue_url,
        by: author,
        at: at.to_string(),
    };
    Ok(next.after(page.into_iter().map(describe)))
}

/// Replaces a test's note and issue link. `{}` removes both.
#[utoipa::path(
    post, path = "/tests/{id}/note", operation_id = "note_test", request_body = Note,
    responses((status = 200, description = "Stored", body = Note)),
)]
pub async fn on_test(scope: Scope, body: Body) -> WebResult<Json<Note>> {
    save(&scope, &scope.named_test().await?.key().to_string(), body).await
}

/// Replaces a failure group's note and issue link. `{}` removes both.
#[utoipa::path(
    post, path = "/groups/{id}/note", operation_id = "note_group", request_body = Note,
    responses((status = 200, description = "Stored", body = Note)),
)]
pub async fn on_group(scope: Scope, body: Body) -> WebResult<Json<Note>> {
    save(&scope, &scope.named_group()?.to_string(), body).await
}

/// Every version of a test's note, newest first.
#[utoipa::path(
    get, path = "/tests/{id}/note/history", operation_id = "list_test_note_history", params(Paging),
    responses((status = 200, description = "A page of versions", body = List<NoteVersion>)),
)]
pub async fn history_of_test(scope: Scope) -> WebResult<Json<List<NoteVersion>>> {
    history(&scope, &scope.named_test().await?.key().to_string()).await
}

/// Every version of a failure group's note, newest first.
#[utoipa::path(
    get, path = "/groups/{id}/note/history", operation_id = "list_group_note_history", params(Paging),
    responses((status = 200, description = "A page of versions", body = List<NoteVersion>)),
)]
pub async fn history_of_group(scope: Scope) -> WebResult<Json<List<NoteVersion>>> {
    history(&scope, &scope.named_group()?.to_string()).await
}
