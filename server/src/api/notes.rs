//! `POST tests/{id}/note` and `groups/{id}/note`

use axum::Json;
use axum::body::Body;
use serde::{Deserialize, Serialize};
use steady_store::TriageNote;
use utoipa::ToSchema;

use crate::answers::Scope;
use crate::http::{WebResult, json};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Note {
    note: Option<String>,
    issue_url: Option<String>,
    /// The token or the user that last saved it.
    #[serde(skip_deserializing)]
    #[schema(read_only)]
    noted_by: Option<String>,
}

impl From<TriageNote> for Note {
    fn from(TriageNote { note, issue_url, author, .. }: TriageNote) -> Self {
        Self { note, issue_url, noted_by: author }
    }
}

async fn save(scope: &Scope, subject: &str, body: Body) -> WebResult<Json<Note>> {
    let Note { note, issue_url, .. } = json(body).await?;
    Ok(Json(scope.save_note(subject, note.as_deref(), issue_url.as_deref()).await?.into()))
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
