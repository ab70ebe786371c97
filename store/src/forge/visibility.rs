//! Whether each project's repository is public, as its forge last said.

use std::collections::BTreeMap;

use steady_core::model::ids::{ProjectId, ProjectName};
use steady_core::model::time::Time;

use super::notes::SAVE;
use crate::db::value::{Row, args};
use crate::{Result, Store};

/// The note holds the address of a public repository, and is empty for a private one.
const NOTE: &str = "public at";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Visibility {
    Private,
    /// With its address, since a project can be pointed at another repository.
    Public(String),
}

fn read(row: &Row) -> Result<Visibility> {
    let address: String = row.get("value")?;
    Ok(if address.is_empty() { Visibility::Private } else { Visibility::Public(address) })
}

impl Store {
    /// A project whose forge has never said is left out.
    pub async fn visibilities(&self) -> Result<BTreeMap<ProjectName, Visibility>> {
        let sql = "SELECT p.name, n.value FROM projects p
                   JOIN forge_notes n ON n.project_id = p.id AND n.name = $1";
        self.pools.reader().all(sql, args![NOTE], |row| Ok((row.get("name")?, read(row)?))).await
    }

    /// Records what held at the time `at`. Deliveries come in any order, so a private repository
    /// becomes public only on later word.
    pub async fn note_visibility(
        &self,
        project: ProjectId,
        visibility: &Visibility,
        at: Time,
    ) -> Result<()> {
        let sql = "SELECT value FROM forge_notes WHERE project_id = $1 AND name = $2";
        let known = self.pools.reader().optional(sql, args![project, NOTE], read).await?;
        if known.as_ref() == Some(visibility) {
            return Ok(());
        }
        let address = match visibility {
            Visibility::Private => "",
            Visibility::Public(address) => address,
        };
        let sql = format!("{SAVE} WHERE $3 = '' OR forge_notes.value <> '' OR forge_notes.at < $4");
        self.pools.write(&sql, args![project, NOTE, address, at]).await.map(drop)
    }
}
