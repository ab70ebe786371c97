//! Reads summaries and past judgements.

use std::collections::BTreeMap;

use steady_core::analysis::past::{PastBadPeriod, PastRegression};
use steady_core::analysis::trends::{JobTotals, TestTotals};
use steady_core::digest::Digest;
use steady_core::model::ids::{JobId, ProjectId};
use steady_core::model::job::Jobs;

use crate::db::value::{Row, args};
use crate::history::jobs;
use crate::{Result, Store};

const SUMMED: [&str; 8] = [
    "runs",
    "passed_runs",
    "timed_runs",
    "run_ms",
    "results",
    "failed_results",
    "pull_runs",
    "flakes",
];

impl Store {
    /// Those too whose runs are all gone.
    pub async fn all_jobs(&self, project: ProjectId) -> Result<Jobs> {
        let sql = "SELECT * FROM jobs WHERE project_id = $1";
        self.pools.reader().all(sql, args![project], jobs::read).await
    }

    /// Each job's tally over each `step` days from `first` on, by the step's first day.
    pub async fn job_days(
        &self,
        project: ProjectId,
        branch: &str,
        first: i64,
        step: i64,
    ) -> Result<BTreeMap<(i64, JobId), JobTotals>> {
        let sums = SUMMED.map(|column| format!("CAST(SUM({column}) AS BIGINT) AS {column}"));
        let sql = format!(
            "SELECT day - (day - $3) % $4 AS start, job_id, MAX(tests) AS tests, {}
             FROM job_days WHERE project_id = $1 AND branch = $2 AND day >= $3 GROUP BY 1, 2",
            sums.join(", ")
        );
        let read = |row: &Row| {
            let totals = JobTotals {
                runs: row.get("runs")?,
                passed_runs: row.get("passed_runs")?,
                timed_runs: row.get("timed_runs")?,
                run_ms: row.get("run_ms")?,
                tests: row.get("tests")?,
                results: row.get("results")?,
                failed_results: row.get("failed_results")?,
                pull_runs: row.get("pull_runs")?,
                flakes: row.get("flakes")?,
            };
            Ok(((row.get("start")?, row.get("job_id")?), totals))
        };
        self.pools.reader().all(&sql, args![project, branch, first, step], read).await
    }

    pub async fn test_days(
        &self,
        project: ProjectId,
        branch: &str,
        test: Digest,
    ) -> Result<BTreeMap<i64, TestTotals>> {
        let sql = "SELECT * FROM test_days WHERE project_id = $1 AND test_key = $2 AND branch = $3";
        let read = |row: &Row| {
            Ok((
                row.get("day")?,
                TestTotals { failures: row.get("failures")?, flakes: row.get("flakes")? },
            ))
        };
        self.pools.reader().all(sql, args![project, test, branch], read).await
    }

    /// Those that began from a day on, on any branch.
    pub async fn past_regressions(
        &self,
        project: ProjectId,
        first: i64,
    ) -> Result<Vec<PastRegression>> {
        let sql = "SELECT * FROM past_regressions WHERE project_id = $1 AND day >= $2";
        let read = |row: &Row| {
            Ok(PastRegression {
                branch: row.get("branch")?,
                job: row.get("job_id")?,
                suite: row.get("suite")?,
                name: row.get("name")?,
                original_key: row.get("original_key")?,
                last_good: row.get("last_good")?,
                first_bad: row.get("first_bad")?,
                title: row.get("title")?,
                broke_at: row.get("broke_at")?,
                last_failed_at: row.get("last_failed_at")?,
                fixed_by: row.get("fixed_by")?,
                fixed_at: row.get("fixed_at")?,
            })
        };
        self.pools.reader().all(sql, args![project, first], read).await
    }

    /// Those that began from a day on.
    pub async fn past_bad_periods(
        &self,
        project: ProjectId,
        first: i64,
    ) -> Result<Vec<PastBadPeriod>> {
        let sql = "SELECT * FROM past_bad_periods WHERE project_id = $1 AND day >= $2";
        let read = |row: &Row| {
            Ok(PastBadPeriod {
                runner: row.get("runner")?,
                job: row.get("job_id")?,
                began_at: row.get("began_at")?,
                last_dirty_at: row.get("last_dirty_at")?,
                ended: row.get("ended")?,
                runs: row.get("runs")?,
                dirty_runs: row.get("dirty_runs")?,
            })
        };
        self.pools.reader().all(sql, args![project, first], read).await
    }
}
