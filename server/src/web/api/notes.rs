//! `POST tests/{id}/note` and `groups/{id}/note`, and `GET` of the `history` below each

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use steady_core::digest::Digest;
use steady_core::model::note::TriageNote;
use steady_core::model::signature::Signature;
use steady_service::commands::save_note::{NoteEdit, save_note};
use steady_service::context::ProjectContext;
use steady_service::queries::names::test_by_key;
use steady_service::queries::notes::note_history;
use steady_store::Saved;
use utoipa::ToSchema;

use super::list::{List, ListParams, Pager};
use crate::web::auth::Caller;
use crate::web::error::{WebError, WebResult};
use crate::web::extract::{Id, Path};
use crate::web::form::json;
use crate::web::request::RequestContext;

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

async fn save(
    project: &ProjectContext,
    caller: &Caller,
    subject: &str,
    body: Body,
) -> WebResult<Json<Note>> {
    let Note { note, issue_url, note_version, .. } = json(body).await?;
    let edit = NoteEdit {
        note: note.as_deref(),
        issue_url: issue_url.as_deref(),
        author: caller.name(),
        seen: note_version,
    };
    match save_note(project, subject, edit).await? {
        Saved::Stored(note) => Ok(Json(note.into())),
        Saved::Stale(current) => Err(WebError::new(
            StatusCode::CONFLICT,
            format!(
                "the note is at version {}, by {}; read it again, and send that note_version",
                current.version,
                current.author.as_deref().unwrap_or("nobody")
            ),
        )),
    }
}

async fn history(
    project: &ProjectContext,
    pager: &Pager,
    subject: &str,
) -> WebResult<Json<List<NoteVersion>>> {
    let all = note_history(project, subject).await?;
    let (page, next) = pager.slice(all)?;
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
pub async fn on_test(
    project: ProjectContext,
    here: RequestContext,
    Path(Id { id }): Path<Id<Digest>>,
    body: Body,
) -> WebResult<Json<Note>> {
    save(&project, &here.caller, &test_by_key(&project, id).await?.key().to_string(), body).await
}

/// Replaces a failure group's note and issue link. `{}` removes both.
#[utoipa::path(
    post, path = "/groups/{id}/note", operation_id = "note_group", request_body = Note,
    responses((status = 200, description = "Stored", body = Note)),
)]
pub async fn on_group(
    project: ProjectContext,
    here: RequestContext,
    Path(Id { id }): Path<Id<Signature>>,
    body: Body,
) -> WebResult<Json<Note>> {
    save(&project, &here.caller, &id.to_string(), body).await
}

/// Every version of a test's note, newest first.
#[utoipa::path(
    get, path = "/tests/{id}/note/history", operation_id = "list_test_note_history", params(ListParams),
    responses((status = 200, description = "A page of versions", body = List<NoteVersion>)),
)]
pub async fn history_of_test(
    project: ProjectContext,
    pager: Pager,
    Path(Id { id }): Path<Id<Digest>>,
) -> WebResult<Json<List<NoteVersion>>> {
    history(&project, &pager, &test_by_key(&project, id).await?.key().to_string()).await
}

/// Every version of a failure group's note, newest first.
#[utoipa::path(
    get, path = "/groups/{id}/note/history", operation_id = "list_group_note_history", params(ListParams),
    responses((status = 200, description = "A page of versions", body = List<NoteVersion>)),
)]
pub async fn history_of_group(
    project: ProjectContext,
    pager: Pager,
    Path(Id { id }): Path<Id<Signature>>,
) -> WebResult<Json<List<NoteVersion>>> {
    history(&project, &pager, &id.to_string()).await
}
