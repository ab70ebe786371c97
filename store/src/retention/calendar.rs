//! Which days have runs and summaries, and whose turn it is to look at them.

use std::collections::BTreeMap;
use std::ops::Range;

use steady_core::analysis::calendar::{Calendar, DayOfRuns, RecordedDay, start_of};
use steady_core::model::ids::ProjectId;
use steady_core::model::run::Run;
use steady_core::model::time::Time;

use super::DAY_OF_RUN;
use crate::db::value::{Row, args};
use crate::history::runs;
use crate::{Result, Store};

/// Runs are indexed by job and time.
pub(super) const OF_PROJECT: &str = "job_id IN (SELECT id FROM jobs WHERE project_id = $1)";

fn day_of_runs(row: &Row) -> Result<DayOfRuns> {
    Ok(DayOfRuns { runs: row.get("runs")?, revision: row.get("revision")? })
}

impl Store {
    /// Whether no server has begun a pass after `due`.
    pub async fn is_pass_due(&self, project: ProjectId, due: Time) -> Result<bool> {
        let sql = "SELECT 1 FROM retention_passes WHERE project_id = $1 AND started_at > $2";
        Ok(!self.pools.reader().exists(sql, args![project, due]).await?)
    }

    /// Takes the project's next pass, unless a server began one after `due`. Returns the project's
    /// revision as the pass before found it.
    pub async fn claim_pass(
        &self,
        project: ProjectId,
        due: Time,
        now: Time,
    ) -> Result<Option<i64>> {
        let sql = "SELECT revision FROM retention_passes WHERE project_id = $1";
        let last =
            self.pools.reader().optional(sql, args![project], |row| row.get("revision")).await?;
        let sql = "INSERT INTO retention_passes (project_id, started_at, revision)
                   SELECT id, $2, revision FROM projects WHERE id = $1
                   ON CONFLICT (project_id) DO UPDATE SET started_at = $2, revision = excluded.revision
                   WHERE retention_passes.started_at <= $3";
        let is_claimed = self.pools.write(sql, args![project, now, due]).await? > 0;
        Ok(is_claimed.then(|| last.unwrap_or(-1)))
    }

    pub async fn calendar(&self, project: ProjectId) -> Result<Calendar> {
        let sql = format!(
            "SELECT {DAY_OF_RUN} AS day, COUNT(*) AS runs, MAX(revision) AS revision
             FROM runs WHERE {OF_PROJECT} GROUP BY 1"
        );
        let read = |row: &Row| Ok((row.get("day")?, day_of_runs(row)?));
        let active = self.pools.reader().all(&sql, args![project], read).await?;
        Ok(Calendar { active, recorded: self.recorded_days(project).await? })
    }

    pub async fn recorded_days(&self, project: ProjectId) -> Result<BTreeMap<i64, RecordedDay>> {
        let read = |row: &Row| {
            Ok((
                row.get("day")?,
                RecordedDay { from: day_of_runs(row)?, sealed: row.get("sealed")? },
            ))
        };
        let sql = "SELECT * FROM recorded_days WHERE project_id = $1";
        self.pools.reader().all(sql, args![project], read).await
    }

    /// Every attempt, of forks too, oldest first.
    pub async fn runs_of_days(&self, project: ProjectId, days: Range<i64>) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT * FROM runs WHERE {OF_PROJECT} AND at >= $2 AND at < $3 ORDER BY at, id"
        );
        let from = start_of(days.start);
        let until = start_of(days.end);
        self.pools.reader().all(&sql, args![project, from, until], runs::read).await
    }
}
