//! A forge's replies with their ETags, so that asking again costs no quota.

use steady_core::model::ids::ProjectId;
use steady_core::model::time::{DAY_MS, Time};

use crate::db::value::{Row, args};
use crate::{Error, Result, Store};

/// The addresses of listings hold a date, so old ones are never asked for again.
const KEPT_DAYS: i64 = 3;

pub struct CachedReply {
    pub etag: String,
    pub next_url: Option<String>,
    pub body: Vec<u8>,
}

impl Store {
    pub async fn cached_reply(&self, project: ProjectId, url: &str) -> Result<Option<CachedReply>> {
        let read = |row: &Row| {
            let body =
                zstd::decode_all(&row.get::<Vec<u8>>("body")?[..]).map_err(Error::corrupt)?;
            Ok(CachedReply { etag: row.get("etag")?, next_url: row.get("next_url")?, body })
        };
        let sql = "SELECT * FROM forge_replies WHERE project_id = $1 AND url = $2";
        self.pools.reader().optional(sql, args![project, url], read).await
    }

    pub async fn cache_reply(
        &self,
        project: ProjectId,
        url: &str,
        reply: &CachedReply,
        now: Time,
    ) -> Result<()> {
        let body = zstd::encode_all(&reply.body[..], 1).map_err(Error::corrupt)?;
        let sql = "INSERT INTO forge_replies (project_id, url, etag, next_url, saved_at, body) VALUES ($1, $2, $3, $4, $5, $6)
                   ON CONFLICT (project_id, url) DO UPDATE SET etag = $3, next_url = $4, saved_at = $5, body = $6";
        self.pools
            .write(sql, args![project, url, reply.etag, reply.next_url, now, body])
            .await
            .map(drop)
    }

    pub async fn forget_old_replies(&self, project: ProjectId, now: Time) -> Result<()> {
        let sql = "DELETE FROM forge_replies WHERE project_id = $1 AND saved_at < $2";
        self.pools.write(sql, args![project, now.plus_ms(-KEPT_DAYS * DAY_MS)]).await.map(drop)
    }
}
