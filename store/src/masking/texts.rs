//! Failure texts. They keep their keys, so a report that is sent again brings no secret back.

use steady_core::digest::Digest;
use steady_core::ids::ProjectId;
use steady_core::junit::FailureText;

use crate::value::{Row, args};
use crate::{Result, Store, failures};

const TEXTS_PER_QUERY: u32 = 1000;

impl Store {
    /// Passes every part of every text through `mask`, and returns how many texts changed. They are
    /// the bulk, and no server remembers them, so they are read without the project's lock.
    pub(crate) async fn mask_failure_texts(
        &self,
        project: ProjectId,
        mask: impl Fn(&str) -> String,
    ) -> Result<u64> {
        let mut after = Digest::default();
        let mut masked = 0;
        loop {
            let sql = "SELECT text_key FROM failure_texts WHERE project_id = $1 AND text_key > $2 ORDER BY text_key LIMIT $3";
            let read = |row: &Row| row.get("text_key");
            let keys: Vec<Digest> =
                self.pools.reader().all(sql, args![project, after, TEXTS_PER_QUERY], read).await?;
            let Some(&last) = keys.last() else { return Ok(masked) };
            after = last;
            let mut bodies = Vec::new();
            for (key, before) in self.failure_texts(project, &keys).await? {
                let text = FailureText {
                    kind: mask(&before.kind),
                    message: mask(&before.message),
                    trace: mask(&before.trace),
                    output: mask(&before.output),
                };
                if text != before {
                    bodies.push((key, failures::pack(&text)?));
                }
            }
            if !bodies.is_empty() {
                let mut db = self.pools.begin().await?;
                let sql =
                    "UPDATE failure_texts SET body = $3 WHERE project_id = $1 AND text_key = $2";
                for (key, body) in bodies {
                    masked += db.execute(sql, args![project, key, body]).await?;
                }
                db.commit().await?;
            }
        }
    }
}
