//! Webhook deliveries, stored before they are answered and deleted once they are processed.

use steady_core::model::ids::ProjectId;
use steady_core::model::time::Time;

use super::notes;
use crate::db::value::{Row, args};
use crate::{Result, Store};

#[derive(Debug)]
pub struct Delivery {
    pub id: i64,
    pub project: ProjectId,
    pub event: String,
    pub guid: String,
    pub received_at: Time,
    /// Why it could not be processed.
    pub error: Option<String>,
    pub body: Vec<u8>,
}

fn read(row: &Row) -> Result<Delivery> {
    Ok(Delivery {
        id: row.get("id")?,
        project: row.get("project_id")?,
        event: row.get("event")?,
        guid: row.get("guid")?,
        received_at: row.get("received_at")?,
        error: row.get("error")?,
        body: row.get("body")?,
    })
}

impl Store {
    pub const LAST_DELIVERY: &str = "last delivery";

    pub async fn receive_delivery(
        &self,
        project: ProjectId,
        event: &str,
        guid: &str,
        body: &[u8],
        now: Time,
    ) -> Result<()> {
        let mut db = self.pools.begin().await?;
        let sql = "INSERT INTO deliveries (project_id, event, guid, received_at, body) VALUES ($1, $2, $3, $4, $5)";
        db.execute(sql, args![project, event, guid, now, body]).await?;
        db.execute(notes::SAVE, args![project, Self::LAST_DELIVERY, event, now]).await?;
        db.commit().await
    }

    /// The oldest that has not been tried.
    pub async fn next_delivery(&self) -> Result<Option<Delivery>> {
        self.pools
            .reader()
            .optional("SELECT * FROM deliveries WHERE error IS NULL ORDER BY id LIMIT 1", &[], read)
            .await
    }

    /// Deletes a delivery, or keeps it with its error.
    pub async fn finish_delivery(&self, id: i64, error: Option<&str>) -> Result<()> {
        match error {
            Some(error) => {
                self.pools
                    .write("UPDATE deliveries SET error = $2 WHERE id = $1", args![id, error])
                    .await?
            }
            None => self.pools.write("DELETE FROM deliveries WHERE id = $1", args![id]).await?,
        };
        Ok(())
    }

    /// Queues the kept deliveries again, since a new version or configuration may cope with them.
    pub async fn retry_deliveries(&self) -> Result<()> {
        self.pools
            .write("UPDATE deliveries SET error = NULL WHERE error IS NOT NULL", &[])
            .await
            .map(drop)
    }

    /// Newest first.
    pub async fn failed_deliveries(&self, project: ProjectId, limit: u32) -> Result<Vec<Delivery>> {
        let sql = "SELECT * FROM deliveries WHERE project_id = $1 AND error IS NOT NULL ORDER BY id DESC LIMIT $2";
        self.pools.reader().all(sql, args![project, limit], read).await
    }
}
