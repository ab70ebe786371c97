//! Browsers' sessions, by the hash of their cookie. What a session holds is sealed with that cookie.

use std::ops::Range;

use steady_core::model::time::Time;

use crate::db::value::args;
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

    /// Claims the turn to ask the forge about a session, until it is updated or the claim runs
    /// out. Returns false if another has the turn, or the session is no longer as `sealed`.
    pub async fn claim_session(
        &self,
        sha256: &str,
        sealed: &str,
        claim: Range<Time>,
    ) -> Result<bool> {
        let sql = "UPDATE sessions SET checking_until = $4
                   WHERE sha256 = $1 AND sealed = $2 AND checking_until <= $3";
        Ok(self.pools.write(sql, args![sha256, sealed, claim.start, claim.end]).await? > 0)
    }

    /// Ends the claim. A session that has ended meanwhile stays ended.
    pub async fn update_session(&self, sha256: &str, sealed: &str) -> Result<()> {
        let sql = "UPDATE sessions SET sealed = $2, checking_until = 0 WHERE sha256 = $1";
        self.pools.write(sql, args![sha256, sealed]).await.map(drop)
    }

    pub async fn end_session(&self, sha256: &str) -> Result<()> {
        self.pools.write("DELETE FROM sessions WHERE sha256 = $1", args![sha256]).await.map(drop)
    }
}
