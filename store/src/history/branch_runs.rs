//! What a commit already has on branches, which an upload for a pull must leave alone.

use std::collections::HashSet;

use steady_core::model::ids::CommitId;
use steady_core::model::params::Params;

use crate::db::value::{Row, args};
use crate::{Error, Result, Store};

impl Store {
    /// The branches whose history the commit is in.
    pub async fn branches_of(&self, commit: CommitId) -> Result<Vec<String>> {
        let sql = "SELECT branch FROM branch_commits WHERE commit_id = $1";
        self.pools.reader().all(sql, args![commit], |row| row.get("branch")).await
    }

    /// The CI system's ids of the commit's runs on these branches, and on any tag.
    pub async fn ids_of_runs_on(
        &self,
        commit: CommitId,
        branches: &[String],
    ) -> Result<HashSet<String>> {
        let sql = "SELECT r.history, s.params FROM runs r JOIN sources s ON s.run_id = r.id
                   WHERE r.commit_id = $1 AND r.pr IS NULL AND NOT r.fork";
        let read = |row: &Row| {
            let params: Params =
                serde_json::from_str(&row.get::<String>("params")?).map_err(Error::corrupt)?;
            let history: Option<String> = row.get("history")?;
            Ok(params.id.filter(|_| history.is_none_or(|branch| branches.contains(&branch))))
        };
        let ids: Vec<Option<String>> = self.pools.reader().all(sql, args![commit], read).await?;
        Ok(ids.into_iter().flatten().collect())
    }
}
