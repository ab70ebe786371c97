//! Browsers' sessions, by the hash of their cookie. What a session holds is sealed with that cookie.

use steady_core::time::Time;

use crate::value::args;
use crate::{Result, Store};

impl Store {
    /// Also clears away the sessions that have expired.
    pub async fn begin_session(
        &self,
        sha256: &str,
        sealed: &str,
        now: Time,
        expires_at: Time,
    ) -> Result<()> {
        let mut db = self.pools.begin().await?;
        db.execute("DELETE FROM sessions WHERE expires_at <= $1", args![now]).await?;
        let sql = "INSERT INTO sessions (sha256, sealed, expires_at) VALUES ($1, $2, $3)";
        db.execute(sql, args![sha256, sealed, expires_at]).await?;
        db.commit().await
    }

    pub async fn session(&self, sha256: &str, now: Time) -> Result<Option<String>> {
        let sql = "SELECT sealed FROM sessions WHERE sha256 = $1 AND expires_at > $2";
        self.pools.reader().optional(sql, args![sha256, now], |row| row.get("sealed")).await
    }

    /// A session that has ended meanwhile stays ended.
    pub async fn update_session(&self, sha256: &str, sealed: &str) -> Result<()> {
        let sql = "UPDATE sessions SET sealed = $2 WHERE sha256 = $1";
        self.pools.write(sql, args![sha256, sealed]).await.map(drop)
    }

    pub async fn end_session(&self, sha256: &str) -> Result<()> {
        self.pools.write("DELETE FROM sessions WHERE sha256 = $1", args![sha256]).await.map(drop)
    }
}
