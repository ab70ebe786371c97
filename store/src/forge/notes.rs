//! The latest word on each aspect of a project's connection, such as its rate limit.

use std::collections::BTreeMap;

use steady_core::model::ids::ProjectId;
use steady_core::model::time::Time;

use crate::db::value::{Row, args};
use crate::{Result, Store};

pub const SAVE: &str =
    "INSERT INTO forge_notes (project_id, name, value, at) VALUES ($1, $2, $3, $4)
                        ON CONFLICT (project_id, name) DO UPDATE SET value = $3, at = $4";

#[derive(Debug)]
pub struct Note {
    pub value: String,
    pub at: Time,
}

impl Store {
    /// `None` removes the note.
    pub async fn note(
        &self,
        project: ProjectId,
        name: &str,
        value: Option<&str>,
        now: Time,
    ) -> Result<()> {
        match value {
            Some(value) => self.pools.write(SAVE, args![project, name, value, now]).await?,
            None => {
                self.pools
                    .write(
                        "DELETE FROM forge_notes WHERE project_id = $1 AND name = $2",
                        args![project, name],
                    )
                    .await?
            }
        };
        Ok(())
    }

    pub async fn notes(&self, project: ProjectId) -> Result<BTreeMap<String, Note>> {
        let read = |row: &Row| {
            Ok((row.get("name")?, Note { value: row.get("value")?, at: row.get("at")? }))
        };
        self.pools
            .reader()
            .all("SELECT * FROM forge_notes WHERE project_id = $1", args![project], read)
            .await
    }
}
