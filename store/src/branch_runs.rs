//! What a commit already has on branches, which an upload for a pull must leave alone.

use std::collections::HashSet;

use steady_core::ids::CommitId;
use steady_core::params::Params;

use crate::value::{Row, args};
use crate::{Error, Result, Store};

impl Store {
    /// The branches whose history the commit is in.
    pub async fn branches_of(&self, commit: CommitId) -> Result<Vec<String>> {
        let sql = "SELECT branch FROM branch_commits WHERE commit_id = $1";
        self.pools.reader().all(sql, args![commit], |row| row.get("branch")).await
    }

    /// The CI system's ids of the commit's runs on these branches.
    pub async fn ids_of_runs_on(
        &self,
        commit: CommitId,
        branches: &[String],
    ) -> Result<HashSet<String>> {
        let sql = "SELECT s.params FROM runs r JOIN sources s ON s.run_id = r.id
                   WHERE r.commit_id = $1 AND r.history = $2";
        let read = |row: &Row| {
            serde_json::from_str::<Params>(&row.get::<String>("params")?).map_err(Error::corrupt)
        };
        let mut ids = HashSet::new();
        for branch in branches {
            let sent: Vec<Params> =
                self.pools.reader().all(sql, args![commit, branch], read).await?;
            ids.extend(sent.into_iter().filter_map(|params| params.id));
        }
        Ok(ids)
    }
}
