//! The database's size, and its growth by a sample a day.

use steady_core::model::time::{DAY_MS, Time};

use crate::db::value::args;
use crate::{Error, Result, Store};

const MAX_SAMPLES: usize = 30;

#[derive(Clone, Copy, Debug)]
pub struct DatabaseSize {
    pub bytes: u64,
    /// The mean over the last 30 days. Unknown until the first sample is a day old.
    pub growth_bytes_per_day: Option<i64>,
}

/// A time in milliseconds, and the size then.
type Sample = (i64, u64);

impl Store {
    pub async fn size(&self, now: Time) -> Result<DatabaseSize> {
        let bytes = self.bytes().await?;
        let growth = |&(at, then): &Sample| {
            let days = (now.0 - at) as f64 / DAY_MS as f64;
            (days >= 1.0).then(|| ((bytes as f64 - then as f64) / days).round() as i64)
        };
        let growth_bytes_per_day = self.samples().await?.first().and_then(growth);
        Ok(DatabaseSize { bytes, growth_bytes_per_day })
    }

    /// Notes the size, unless that was done within the last day.
    pub async fn sample_size(&self, now: Time) -> Result<()> {
        let mut samples = self.samples().await?;
        if samples.last().is_some_and(|&(at, _)| now.0 - at < DAY_MS) {
            return Ok(());
        }
        samples.push((now.0, self.bytes().await?));
        let recent = &samples[samples.len().saturating_sub(MAX_SAMPLES)..];
        let json = serde_json::to_string(recent).map_err(Error::corrupt)?;
        let sql = "INSERT INTO settings (name, value) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = $2";
        self.pools.write(sql, args![self.samples_setting(), json]).await.map(drop)
    }

    async fn bytes(&self) -> Result<u64> {
        let mut db = self.pools.reader();
        let sql = match db.is_sqlite() {
            true => {
                "SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size"
            }
            false => "SELECT pg_database_size(current_database()) AS bytes",
        };
        db.one(sql, &[], |row| row.get("bytes")).await
    }

    /// Each engine has its own, since a move from one to the other is not growth.
    fn samples_setting(&self) -> &'static str {
        if self.pools.reader().is_sqlite() { "sqlite_sizes" } else { "postgres_sizes" }
    }

    /// Oldest first.
    async fn samples(&self) -> Result<Vec<Sample>> {
        let sql = "SELECT value FROM settings WHERE name = $1";
        let mut db = self.pools.reader();
        let name = self.samples_setting();
        let json: Option<String> = db.optional(sql, args![name], |row| row.get("value")).await?;
        serde_json::from_str(json.as_deref().unwrap_or("[]")).map_err(Error::corrupt)
    }
}
