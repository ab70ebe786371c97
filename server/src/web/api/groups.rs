//! `GET groups`

use std::collections::BTreeSet;

use axum::Json;
use serde::Serialize;
use steady_core::model::time::Time;
use utoipa::ToSchema;

use super::list::{List, Paging};
use super::notes::Note;
use crate::answers::Scope;
use crate::web::WebResult;
use crate::wire::model::Target;

#[derive(Serialize, ToSchema)]
pub struct Group {
    id: String,
    /// The first line of its messages, without numbers, addresses and temporary paths.
    signature: Option<String>,
    /// That of its latest failure.
    message: Option<String>,
    failures: usize,
    tests: usize,
    runs: usize,
    commits: usize,
    targets: Vec<Target>,
    first_seen: String,
    last_seen: String,
    #[serde(flatten)]
    note: Note,
}

/// The failures of the last 30 days by signature, those in most runs first.
#[utoipa::path(
    get, path = "/groups", operation_id = "list_groups",
    params(Paging, ("q" = Option<String>, Query, description = "Only failures whose text holds this, ignoring case")),
    responses((status = 200, description = "A page of groups", body = List<Group>)),
)]
pub async fn list(scope: Scope) -> WebResult<Json<List<Group>>> {
    let all = scope.groups(&scope.jobs_on(""), Time::default(), scope.here.text("q")).await?;
    let (page, next) = Paging::of(&scope.here)?.slice(&scope.here, all)?;
    let texts = scope.texts(Vec::from_iter(page.iter().map(|group| *group.latest().1))).await?;
    let mut notes = scope.notes().await?;
    Ok(next.after(page.iter().map(|group| {
        let (id, (latest, row)) = (group.signature.to_string(), group.latest());
        let targets: BTreeSet<_> =
            group.jobs().into_iter().map(|job| &scope.jobs[job].target).collect();
        let text = texts.get(&row.text);
        Group {
            signature: text.map(|text| text.describe().masked),
            message: text.and_then(|text| text.headline()),
            failures: group.failures.len(),
            tests: group.tests().len(),
            runs: group.runs(),
            commits: group.commits(),
            targets: targets.into_iter().map(Into::into).collect(),
            first_seen: group.first_seen().to_string(),
            last_seen: latest.run().at.to_string(),
            note: notes.remove(&id).unwrap_or_default().into(),
            id,
        }
    })))
}
