//! Triagers' notes on tests and on groups of failures.

use std::collections::HashMap;

use steady_core::model::note::TriageNote;

use crate::context::ProjectContext;
use crate::error::Result;

/// The current notes, by the public id of the test or the group.
pub async fn triage_notes(project: &ProjectContext) -> Result<HashMap<String, TriageNote>> {
    Ok(project.store().triage_notes(project.id).await?)
}

/// Every version of a note, the current one first.
pub async fn note_history(project: &ProjectContext, subject: &str) -> Result<Vec<TriageNote>> {
    Ok(project.store().note_history(project.id, subject).await?)
}
