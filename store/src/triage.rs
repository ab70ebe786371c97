//! What triagers have noted on tests and on groups of failures.

use std::collections::HashMap;

use steady_core::ids::ProjectId;
use steady_core::time::Time;

use crate::value::{Row, args};
use crate::{Result, Store};

#[derive(Clone, Debug, Default)]
pub struct TriageNote {
    pub note: Option<String>,
    pub issue_url: Option<String>,
    pub author: Option<String>,
    pub at: Time,
}

impl Store {
    /// By the public id of the test or the group.
    pub async fn triage_notes(&self, project: ProjectId) -> Result<HashMap<String, TriageNote>> {
        let read = |row: &Row| {
            let note = TriageNote {
                note: row.get("note")?,
                issue_url: row.get("issue_url")?,
                author: row.get("author")?,
                at: row.get("at")?,
            };
            Ok((row.get("subject")?, note))
        };
        self.pools
            .reader()
            .all("SELECT * FROM triage_notes WHERE project_id = $1", args![project], read)
            .await
    }

    /// An empty note removes the one before it.
    pub async fn save_triage_note(
        &self,
        project: ProjectId,
        subject: &str,
        note: &TriageNote,
    ) -> Result<()> {
        let TriageNote { note, issue_url, author, at } = note;
        if note.is_none() && issue_url.is_none() {
            let sql = "DELETE FROM triage_notes WHERE project_id = $1 AND subject = $2";
            return self.pools.write(sql, args![project, subject]).await.map(drop);
        }
        let sql = "INSERT INTO triage_notes (project_id, subject, note, issue_url, at, author) VALUES ($1, $2, $3, $4, $5, $6)
                   ON CONFLICT (project_id, subject) DO UPDATE SET note = $3, issue_url = $4, at = $5, author = $6";
        self.pools.write(sql, args![project, subject, note, issue_url, at, author]).await.map(drop)
    }
}
