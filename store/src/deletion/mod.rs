//! Deletes what an administrator names: a project, a run or a leaked text.

mod project;
pub(crate) mod run;
mod text;

pub use text::Erased;

use crate::db::Pools;
use crate::{Result, Store};

impl Store {
    /// Writes a SQLite file afresh and empties its log, since both keep the bytes of deleted rows.
    /// Returns false if a long read, such as a backup, still needs the old ones.
    pub async fn drop_deleted_bytes(&self) -> Result<bool> {
        let Pools::Sqlite { writer, .. } = &self.pools else { return Ok(true) };
        // The copy needs room for all that is left, so first the disk gets back what has gone.
        self.give_back_pages().await?;
        let rewritten = sqlx::query("VACUUM").execute(writer).await;
        let is_empty = self.empty_log().await;
        rewritten?;
        is_empty
    }
}
