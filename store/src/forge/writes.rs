//! What Steady has written to a forge, and the re-runs that it has asked for.

use steady_core::model::ids::{ProjectId, Sha};
use steady_core::model::time::{DAY_MS, Time};

use crate::db::value::{Row, args};
use crate::db::{Db, placeholders};
use crate::{Result, Store};

/// Longer than verdicts go on changing, and than a forge lets a build be run again.
const KEPT_DAYS: i64 = 60;

/// The latest try at writing one thing.
#[derive(Clone, Debug, Default)]
pub struct ForgeWrite {
    pub kind: String,
    pub subject: String,
    /// The part of its content whose change is written at once.
    pub headline: String,
    /// Of what the forge holds; empty while that is not known.
    pub digest: String,
    /// The forge's id of a comment.
    pub forge_id: Option<u64>,
    pub at: Time,
    /// When it may be tried again under the same headline.
    pub not_before: Time,
    pub error: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Rerun {
    /// Names the failed attempt.
    pub execution: String,
    pub commit: Sha,
    /// `workflow / name (event)`
    pub job: String,
    pub at: Time,
}

impl Store {
    pub async fn forge_writes(&self, project: ProjectId) -> Result<Vec<ForgeWrite>> {
        let read = |row: &Row| {
            Ok(ForgeWrite {
                kind: row.get("kind")?,
                subject: row.get("subject")?,
                headline: row.get("headline")?,
                digest: row.get("digest")?,
                forge_id: row.get("forge_id")?,
                at: row.get("at")?,
                not_before: row.get("not_before")?,
                error: row.get("error")?,
            })
        };
        let sql = "SELECT * FROM forge_writes WHERE project_id = $1 ORDER BY at DESC";
        self.pools.reader().all(sql, args![project], read).await
    }

    pub async fn save_forge_write(&self, project: ProjectId, write: &ForgeWrite) -> Result<()> {
        let ForgeWrite { kind, subject, headline, digest, forge_id, at, not_before, error } = write;
        let sql = format!(
            "INSERT INTO forge_writes (project_id, kind, subject, headline, digest, forge_id, at, not_before, error)
             VALUES {} ON CONFLICT (project_id, kind, subject) DO UPDATE
             SET headline = $4, digest = $5, forge_id = $6, at = $7, not_before = $8, error = $9",
            placeholders(1, 9)
        );
        let values =
            args![project, kind, subject, headline, digest, *forge_id, *at, *not_before, error];
        self.pools.write(&sql, values).await.map(drop)
    }

    pub async fn forget_old_writes(&self, project: ProjectId, now: Time) -> Result<()> {
        for table in ["forge_writes", "forge_reruns"] {
            let sql = format!("DELETE FROM {table} WHERE project_id = $1 AND at < $2");
            self.pools.write(&sql, args![project, now.plus_ms(-KEPT_DAYS * DAY_MS)]).await?;
        }
        Ok(())
    }

    /// Newest first.
    pub async fn reruns(&self, project: ProjectId) -> Result<Vec<Rerun>> {
        reruns(&mut self.pools.reader(), project).await
    }

    /// Records all of `wanted`, if `may` allows them after the earlier ones. Of several servers
    /// that try at once, each sees what the one before it recorded.
    pub async fn claim_reruns(
        &self,
        project: ProjectId,
        wanted: &[Rerun],
        may: impl FnOnce(&[Rerun]) -> bool,
    ) -> Result<bool> {
        let (mut db, _) = self.lock_project(project).await?;
        if !may(&reruns(&mut db, project).await?) {
            return Ok(false);
        }
        let sql = "INSERT INTO forge_reruns (project_id, execution, sha, job, at) VALUES ($1, $2, $3, $4, $5)";
        for Rerun { execution, commit, job, at } in wanted {
            db.execute(sql, args![project, execution, commit, job, *at]).await?;
        }
        db.commit().await.map(|()| true)
    }

    /// For re-runs that the forge has refused.
    pub async fn release_reruns(&self, project: ProjectId, refused: &[Rerun]) -> Result<()> {
        let sql = "DELETE FROM forge_reruns WHERE project_id = $1 AND execution = $2";
        for rerun in refused {
            self.pools.write(sql, args![project, rerun.execution]).await?;
        }
        Ok(())
    }
}

async fn reruns(db: &mut Db, project: ProjectId) -> Result<Vec<Rerun>> {
    let read = |row: &Row| {
        Ok(Rerun {
            execution: row.get("execution")?,
            commit: row.get("sha")?,
            job: row.get("job")?,
            at: row.get("at")?,
        })
    };
    db.all(
        "SELECT * FROM forge_reruns WHERE project_id = $1 ORDER BY at DESC",
        args![project],
        read,
    )
    .await
}
