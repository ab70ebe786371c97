//! The room that the database takes: its size, and how it is won back on a full disk.

mod reserve;
mod size;

use std::time::Instant;

use super::{Pools, commit_and_rest};
use crate::{Result, Store};

pub use reserve::Room;
pub(crate) use reserve::{Reserve, ReserveAccess};
pub use size::DatabaseSize;

/// Few enough that the log of one transaction fits the smallest reserve.
const PAGES_PER_TRANSACTION: u64 = 128;

impl Store {
    /// Shrinks a SQLite file by its free pages. Postgres's autovacuum frees rows for reuse.
    pub async fn give_back_pages(&self) -> Result<()> {
        let Pools::Sqlite { reserve, .. } = &self.pools else { return Ok(()) };
        let sql = "PRAGMA freelist_count";
        let free: u64 = self.pools.reader().one(sql, &[], |row| row.get("freelist_count")).await?;
        for _ in 0..free.div_ceil(PAGES_PER_TRANSACTION) {
            let mut db = self.pools.begin().await?;
            let began = Instant::now();
            db.execute(&format!("PRAGMA incremental_vacuum({PAGES_PER_TRANSACTION})"), &[]).await?;
            commit_and_rest(db, began).await?;
        }
        // The file shrinks only at a checkpoint, which a full disk cannot wait for.
        if reserve.is_granted {
            self.empty_log().await?;
        }
        Ok(())
    }

    /// Moves SQLite's log into its file. Returns false if a long read still needs the log.
    pub(crate) async fn empty_log(&self) -> Result<bool> {
        let Pools::Sqlite { writer, .. } = &self.pools else { return Ok(true) };
        let checkpoint = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)");
        let is_blocked: bool = checkpoint.fetch_one(writer).await?;
        Ok(!is_blocked)
    }
}
