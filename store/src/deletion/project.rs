//! Deletes a project. Its id is never used again, so nothing that a server remembers under that
//! id can pass for a later project of the same name.

use steady_core::model::ids::ProjectId;

use crate::db::catalogue;
use crate::db::catalogue::Table;
use crate::db::value::args;
use crate::{Result, Store};

/// How a table's rows are known to be a project's. Rows that are found through others go first.
const OWNERS: [(&str, &str); 5] = [
    (
        "source_id",
        "SELECT s.id FROM commits c JOIN sources s ON s.commit_id = c.id WHERE c.project_id = $1
         UNION ALL SELECT source_id FROM expired_sources WHERE project_id = $1",
    ),
    (
        "run_id",
        "SELECT r.id FROM commits c JOIN runs r ON r.commit_id = c.id WHERE c.project_id = $1",
    ),
    ("commit_id", "SELECT id FROM commits WHERE project_id = $1"),
    ("project", "SELECT name FROM projects WHERE id = $1"),
    ("project_id", "$1"),
];

/// The most direct of the owners that the table has a column for.
pub fn owner_of(table: &Table) -> Option<usize> {
    OWNERS.iter().rposition(|(column, _)| table.column(column).is_some())
}

/// The condition for the rows of the project `$1`.
pub fn owned_by(owner: usize) -> String {
    format!("{} IN ({})", OWNERS[owner].0, OWNERS[owner].1)
}

impl Store {
    pub async fn delete_project(&self, project: ProjectId) -> Result<()> {
        let (mut db, _) = self.lock_project(project).await?;
        let tables = catalogue::tables(&mut db).await?;
        let mut owned =
            Vec::from_iter(tables.iter().rev().filter_map(|table| Some((owner_of(table)?, table))));
        owned.sort_by_key(|&(owner, _)| owner);
        for (owner, table) in owned {
            let sql = format!("DELETE FROM {} WHERE {}", table.name, owned_by(owner));
            db.execute(&sql, args![project]).await?;
        }
        db.execute("DELETE FROM projects WHERE id = $1", args![project]).await?;
        db.commit().await
    }
}
