//! The events that each webhook has been told of, and the messages that it has yet to take.

use std::collections::HashMap;

use steady_core::model::ids::ProjectId;
use steady_core::model::time::Time;

use crate::db::value::{Row, args};
use crate::{Result, Store};

#[derive(Debug)]
pub struct Alert {
    pub id: i64,
    /// The variable that holds its address.
    pub webhook: String,
    pub body: String,
    /// Before this one.
    pub tries: u32,
}

/// By the keys of events.
#[derive(Debug, Default)]
pub struct AlertChanges {
    pub opened: Vec<String>,
    pub seen: Vec<String>,
    pub closed: Vec<String>,
    pub bodies: Vec<String>,
}

impl Store {
    /// When each event was last seen.
    pub async fn announced(
        &self,
        project: ProjectId,
        webhook: &str,
    ) -> Result<HashMap<String, Time>> {
        let sql =
            "SELECT event_key, seen_at FROM alert_events WHERE project_id = $1 AND webhook = $2";
        self.pools
            .reader()
            .all(sql, args![project, webhook], |row| {
                Ok((row.get("event_key")?, row.get("seen_at")?))
            })
            .await
    }

    /// Changes nothing if another server has opened or closed any of these events first.
    pub async fn record_alerts(
        &self,
        project: ProjectId,
        webhook: &str,
        changes: &AlertChanges,
        now: Time,
    ) -> Result<()> {
        let statements = [
            (
                &changes.opened,
                "INSERT INTO alert_events (project_id, webhook, event_key, seen_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
            ),
            (
                &changes.seen,
                "UPDATE alert_events SET seen_at = $4 WHERE project_id = $1 AND webhook = $2 AND event_key = $3",
            ),
            (
                &changes.closed,
                "DELETE FROM alert_events WHERE project_id = $1 AND webhook = $2 AND event_key = $3 AND seen_at <= $4",
            ),
        ];
        if statements.iter().all(|(keys, _)| keys.is_empty()) {
            return Ok(());
        }
        let (mut db, _) = self.lock_project(project).await?;
        for (keys, sql) in statements {
            for key in keys {
                if db.execute(sql, args![project, webhook, key, now]).await? == 0 {
                    return Ok(());
                }
            }
        }
        for body in &changes.bodies {
            db.execute(
                "INSERT INTO alerts (project_id, webhook, body) VALUES ($1, $2, $3)",
                args![project, webhook, body],
            )
            .await?;
        }
        db.commit().await
    }

    /// Takes the oldest message of a webhook that is due, and keeps others from it for a time.
    pub async fn claim_alert(
        &self,
        project: ProjectId,
        now: Time,
        lease_ms: i64,
    ) -> Result<Option<Alert>> {
        const DUE: &str = "SELECT id FROM alerts WHERE not_before <= $2 AND id IN (
                             SELECT MIN(id) FROM alerts WHERE project_id = $1 GROUP BY webhook) ORDER BY id LIMIT 1";
        if !self.pools.reader().exists(DUE, args![project, now]).await? {
            return Ok(None);
        }
        let (mut db, _) = self.lock_project(project).await?;
        let sql = format!("UPDATE alerts SET not_before = $3 WHERE id = ({DUE}) RETURNING *");
        let read = |row: &Row| {
            Ok(Alert {
                id: row.get("id")?,
                webhook: row.get("webhook")?,
                body: row.get("body")?,
                tries: row.get("tries")?,
            })
        };
        let alert = db.optional(&sql, args![project, now, now.plus_ms(lease_ms)], read).await?;
        db.commit().await?;
        Ok(alert)
    }

    /// Without a time to try again, the message is done with.
    pub async fn settle_alert(&self, id: i64, retry_at: Option<Time>) -> Result<()> {
        match retry_at {
            Some(at) => {
                self.pools
                    .write(
                        "UPDATE alerts SET tries = tries + 1, not_before = $2 WHERE id = $1",
                        args![id, at],
                    )
                    .await?
            }
            None => self.pools.write("DELETE FROM alerts WHERE id = $1", args![id]).await?,
        };
        Ok(())
    }
}
