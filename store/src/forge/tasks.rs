//! What is still to be asked of a forge. A task that is done stays, so that it is not run again
//! until its subject changes; that is also how a sync resumes.

use steady_core::model::ids::{ProjectId, Sha};
use steady_core::model::time::Time;

use crate::db::value::{Row, ToValue, Value, args};
use crate::{Result, Store};

#[derive(Clone, Debug)]
pub struct SyncTask {
    pub kind: String,
    pub subject: String,
    /// Changes when the task has to be run again.
    pub version: String,
    pub body: String,
    /// The latest goes first.
    pub urgency: Time,
    /// Why its last try failed.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SyncTaskCounts {
    pub to_do: u64,
    /// Of those, how many have failed before.
    pub failed: u64,
}

fn read(row: &Row) -> Result<SyncTask> {
    Ok(SyncTask {
        kind: row.get("kind")?,
        subject: row.get("subject")?,
        version: row.get("version")?,
        body: row.get("body")?,
        urgency: row.get("urgency")?,
        error: row.get("error")?,
    })
}

impl Store {
    pub async fn plan_tasks(&self, project: ProjectId, mut tasks: Vec<SyncTask>) -> Result<()> {
        if tasks.is_empty() {
            return Ok(());
        }
        // Postgres refuses to update one row twice in a statement.
        tasks.sort_by(|a, b| {
            (&a.kind, &a.subject, b.urgency).cmp(&(&b.kind, &b.subject, a.urgency))
        });
        tasks.dedup_by(|a, b| (&a.kind, &a.subject) == (&b.kind, &b.subject));
        let on_conflict = "ON CONFLICT (project_id, kind, subject) DO UPDATE
                           SET version = excluded.version, body = excluded.body, urgency = excluded.urgency,
                               done_at = NULL, error = NULL, not_before = 0
                           WHERE forge_errands.version <> excluded.version";
        let mut db = self.pools.begin().await?;
        let table = "forge_errands (project_id, kind, subject, version, body, urgency)";
        db.insert(
            table,
            on_conflict,
            &tasks,
            |SyncTask { kind, subject, version, body, urgency, .. }| {
                let project = Value::Integer(Some(project.0));
                [
                    project,
                    kind.to_value(),
                    subject.to_value(),
                    version.to_value(),
                    body.to_value(),
                    urgency.to_value(),
                ]
            },
        )
        .await?;
        db.commit().await
    }

    pub async fn next_task(&self, project: ProjectId, now: Time) -> Result<Option<SyncTask>> {
        let sql = "SELECT * FROM forge_errands WHERE project_id = $1 AND done_at IS NULL AND not_before <= $2
                   ORDER BY urgency DESC LIMIT 1";
        self.pools.reader().optional(sql, args![project, now], read).await
    }

    /// A task whose subject has changed meanwhile stays to be done.
    pub async fn finish_task(&self, project: ProjectId, task: &SyncTask, now: Time) -> Result<()> {
        let sql = "UPDATE forge_errands SET done_at = $5, error = NULL
                   WHERE project_id = $1 AND kind = $2 AND subject = $3 AND version = $4";
        self.pools
            .write(sql, args![project, task.kind, task.subject, task.version, now])
            .await
            .map(drop)
    }

    pub async fn postpone_task(
        &self,
        project: ProjectId,
        task: &SyncTask,
        error: Option<&str>,
        until: Time,
    ) -> Result<()> {
        let sql = "UPDATE forge_errands SET error = $4, not_before = $5 WHERE project_id = $1 AND kind = $2 AND subject = $3";
        self.pools.write(sql, args![project, task.kind, task.subject, error, until]).await.map(drop)
    }

    pub async fn stop_postponing_tasks(&self, project: ProjectId) -> Result<()> {
        let sql =
            "UPDATE forge_errands SET not_before = 0 WHERE project_id = $1 AND done_at IS NULL";
        self.pools.write(sql, args![project]).await.map(drop)
    }

    /// Runs some tasks about commits again, as nothing tells when a commit's statuses change:
    /// the `count` newest, the `count` least recently done, `count` with a run that is awaited, and
    /// the heads of so many open `pulls`.
    pub async fn revisit_commits(
        &self,
        project: ProjectId,
        kind: &str,
        since: Time,
        count: u32,
        pulls: u32,
    ) -> Result<()> {
        const RECENT: &str = "SELECT subject FROM forge_errands WHERE project_id = $1 AND kind = $2 AND urgency >= $3";
        let sql = format!(
            "UPDATE forge_errands SET done_at = NULL WHERE project_id = $1 AND kind = $2 AND (
               subject IN ({RECENT} ORDER BY urgency DESC LIMIT $4)
               OR subject IN ({RECENT} AND done_at IS NOT NULL ORDER BY done_at LIMIT $4)
               OR subject IN (SELECT sha FROM commits c WHERE project_id = $1 AND sort_at >= $3
                 AND EXISTS (SELECT 1 FROM runs WHERE commit_id = c.id AND awaited) ORDER BY sort_at DESC LIMIT $4)
               OR subject IN (SELECT c.sha FROM forge_pulls p JOIN commits c ON c.id = p.head_id
                 WHERE p.project_id = $1 AND p.state = 'open' ORDER BY p.newness DESC LIMIT $5))"
        );
        self.pools.write(&sql, args![project, kind, since, count, pulls]).await.map(drop)
    }

    pub async fn has_fetched(&self, project: ProjectId, file: &str) -> Result<bool> {
        let sql =
            "SELECT 1 FROM forge_errands WHERE project_id = $1 AND kind = 'file' AND subject = $2";
        self.pools.reader().exists(sql, args![project, file]).await
    }

    /// Keeps a file from being downloaded again each time another job of its build ends.
    pub async fn mark_fetched(&self, project: ProjectId, file: &str, now: Time) -> Result<()> {
        let sql =
            "INSERT INTO forge_errands (project_id, kind, subject, version, body, urgency, done_at)
                   VALUES ($1, 'file', $2, '', '', $3, $3) ON CONFLICT DO NOTHING";
        self.pools.write(sql, args![project, file, now]).await.map(drop)
    }

    pub async fn task_counts(&self, project: ProjectId) -> Result<SyncTaskCounts> {
        let sql = "SELECT COUNT(*) AS to_do, COUNT(error) AS failed FROM forge_errands WHERE project_id = $1 AND done_at IS NULL";
        let read =
            |row: &Row| Ok(SyncTaskCounts { to_do: row.get("to_do")?, failed: row.get("failed")? });
        self.pools.reader().one(sql, args![project], read).await
    }

    pub async fn tasks_to_do_about(
        &self,
        project: ProjectId,
        commit: &Sha,
    ) -> Result<Vec<SyncTask>> {
        let sql = "SELECT * FROM forge_errands WHERE project_id = $1 AND done_at IS NULL AND body LIKE $2";
        self.pools.reader().all(sql, args![project, format!("%{commit}%")], read).await
    }

    pub async fn failed_tasks(&self, project: ProjectId, limit: u32) -> Result<Vec<SyncTask>> {
        let sql = "SELECT * FROM forge_errands WHERE project_id = $1 AND done_at IS NULL AND error IS NOT NULL
                   ORDER BY urgency DESC LIMIT $2";
        self.pools.reader().all(sql, args![project, limit], read).await
    }
}
