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
        sqlx::query("VACUUM").execute(writer).await?;
        let checkpoint = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)");
        let is_blocked: bool = checkpoint.fetch_one(writer).await?;
        Ok(!is_blocked)
    }
}
