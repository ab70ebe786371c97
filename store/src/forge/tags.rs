//! The repository's tags, each with the commit that it names.

use steady_core::model::ids::{ProjectId, Sha};

use crate::db::value::{Row, args};
use crate::{Result, Store};

impl Store {
    /// In order of name. Steady may know nothing else of a tag's commit.
    pub async fn tags(&self, project: ProjectId) -> Result<Vec<(String, Sha)>> {
        let sql = "SELECT name, sha FROM forge_tags WHERE project_id = $1";
        let read = |row: &Row| Ok((row.get("name")?, row.get("sha")?));
        let mut tags: Vec<(String, Sha)> =
            self.pools.reader().all(sql, args![project], read).await?;
        // The two databases collate differently.
        tags.sort();
        Ok(tags)
    }

    /// Adds or moves tags, and deletes those that are given no commit.
    pub async fn change_tags(
        &self,
        project: ProjectId,
        changes: &[(String, Option<Sha>)],
    ) -> Result<()> {
        const SAVE: &str = "INSERT INTO forge_tags (project_id, name, sha) VALUES ($1, $2, $3)
                            ON CONFLICT (project_id, name) DO UPDATE SET sha = $3";
        const DELETE: &str = "DELETE FROM forge_tags WHERE project_id = $1 AND name = $2";
        if changes.is_empty() {
            return Ok(());
        }
        let (mut db, _) = self.lock_project(project).await?;
        for (name, sha) in changes {
            match sha {
                Some(sha) => db.execute(SAVE, args![project, name, sha]).await?,
                None => db.execute(DELETE, args![project, name]).await?,
            };
        }
        db.commit().await
    }
}
