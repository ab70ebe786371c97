//! Deletes what expires beside commits.

use steady_core::analysis::calendar::{Horizons, start_of};
use steady_core::model::ids::ProjectId;

use crate::db::value::args;
use crate::{Result, Store};

const TASKS_PER_TRANSACTION: u32 = 2000;

impl Store {
    /// Closed pulls that have no runs left, finished tasks and deliveries that failed.
    pub async fn expire_forge_records(&self, project: ProjectId, horizons: Horizons) -> Result<()> {
        let (mut db, _) = self.lock_project(project).await?;
        // `newness` starts with the time of the pull's last change.
        let sql = "DELETE FROM forge_pulls WHERE project_id = $1 AND state <> 'open'
                   AND CAST(SUBSTR(newness, 1, 16) AS BIGINT) < $2
                   AND number NOT IN (SELECT number FROM pulls WHERE project_id = $1)";
        db.execute(sql, args![project, start_of(horizons.pulls)]).await?;
        let before = start_of(horizons.tracked);
        let sql = "DELETE FROM deliveries WHERE project_id = $1 AND error IS NOT NULL AND received_at < $2";
        db.execute(sql, args![project, before]).await?;
        db.commit().await?;

        // A task about a commit that is kept stays, or the next poll would plan it again.
        let sql = "DELETE FROM forge_errands WHERE project_id = $1 AND (kind, subject) IN (
                     SELECT kind, subject FROM forge_errands e
                     WHERE project_id = $1 AND urgency < $2 AND (done_at IS NOT NULL OR error IS NOT NULL)
                     AND NOT EXISTS (SELECT 1 FROM commits WHERE project_id = $1
                       AND sha_prefix = SUBSTR(e.subject, 1, 7) AND sha = e.subject)
                     LIMIT $3)";
        while self.pools.write(sql, args![project, before, TASKS_PER_TRANSACTION]).await? > 0 {}
        Ok(())
    }
}
