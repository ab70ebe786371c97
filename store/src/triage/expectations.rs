//! What imported lists say.

use std::collections::{HashMap, HashSet};

use steady_core::expectations::imported::ListEntry;
use steady_core::expectations::{Expectation, Format};
use steady_core::model::ids::ProjectId;
use steady_core::model::time::Time;

use crate::db::Db;
use crate::db::value::{Row, ToValue, Value, args};
use crate::{Result, Store};

/// One file as it reads now.
#[derive(Clone, Debug)]
pub struct ListFile {
    /// Its path from the suite's top folder.
    pub name: String,
    /// Its path in the checkout, or else on the importing machine.
    pub location: String,
    pub expectations: Vec<Expectation>,
}

#[derive(Clone, Debug)]
pub struct ListImport {
    pub format: Format,
    /// The location of a folder that `files` are all the lists of.
    pub folder: Option<String>,
    pub files: Vec<ListFile>,
    pub at: Time,
}

/// A project's latest import.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Imported {
    revision: i64,
    pub at: Time,
}

fn read(row: &Row) -> Result<ListEntry> {
    let expectation = Expectation {
        format: row.get("format")?,
        test: row.get("test")?,
        matching: row.get("matching")?,
        kind: row.get("kind")?,
        condition: row.get("place")?,
        reason: row.get("reason")?,
        source: row.get("source")?,
        dated: row.get("dated")?,
    };
    let id = row.get("id")?;
    let file = row.get("file")?;
    let location = row.get("location")?;
    Ok(ListEntry { id, file, location, expectation, first_seen: row.get("first_seen")? })
}

async fn entries(db: &mut Db, project: ProjectId) -> Result<Vec<ListEntry>> {
    db.all("SELECT * FROM expectations WHERE project_id = $1 ORDER BY id", args![project], read)
        .await
}

/// What stays the same when an entry moves, or its reason is reworded.
fn identity(entry: &Expectation) -> (&str, &str, &str) {
    (&entry.test, entry.kind.as_str(), &entry.condition)
}

impl Store {
    pub async fn list_entries(&self, project: ProjectId) -> Result<Vec<ListEntry>> {
        entries(&mut self.pools.reader(), project).await
    }

    pub async fn latest_import(&self, project: ProjectId) -> Result<Option<Imported>> {
        let sql = "SELECT * FROM expectation_imports WHERE project_id = $1";
        let read = |row: &Row| Ok(Imported { revision: row.get("revision")?, at: row.get("at")? });
        self.pools.reader().optional(sql, args![project], read).await
    }

    /// Replaces what these files said before, and what any other file of the folder did.
    pub async fn import_lists(&self, project: ProjectId, import: &ListImport) -> Result<()> {
        let (mut db, _) = self.lock_project(project).await?;
        let mut before = entries(&mut db, project).await?;
        before.retain(|entry| entry.expectation.format == import.format);
        let first_seen: HashMap<_, _> =
            before.iter().map(|entry| (identity(&entry.expectation), entry.first_seen)).collect();

        let (names, locations): (HashSet<&str>, HashSet<&str>) =
            import.files.iter().map(|file| (&*file.name, &*file.location)).unzip();
        let folder =
            import.folder.as_ref().map(|folder| format!("{}/", folder.trim_end_matches('/')));
        let is_replaced = |entry: &&ListEntry| {
            names.contains(&*entry.file)
                || locations.contains(&*entry.location)
                || folder.as_ref().is_some_and(|folder| entry.location.starts_with(folder))
        };
        let replaced: Vec<i64> = before.iter().filter(is_replaced).map(|entry| entry.id).collect();
        db.execute("DELETE FROM expectations WHERE id = ANY($1)", args![replaced]).await?;

        let rows: Vec<_> = (import.files.iter())
            .flat_map(|file| file.expectations.iter().map(move |entry| (file, entry)))
            .map(|(file, entry)| {
                (file, entry, first_seen.get(&identity(entry)).unwrap_or(&import.at))
            })
            .collect();
        let table = "expectations
            (project_id, format, file, location, source, test, matching, kind, place, reason, dated, first_seen)";
        db.insert(table, "", &rows, |(file, entry, first_seen)| {
            [
                Value::Integer(Some(project.0)),
                entry.format.to_value(),
                file.name.to_value(),
                file.location.to_value(),
                entry.source.to_value(),
                entry.test.to_value(),
                entry.matching.to_value(),
                entry.kind.to_value(),
                entry.condition.to_value(),
                entry.reason.to_value(),
                entry.dated.to_value(),
                first_seen.to_value(),
            ]
        })
        .await?;
        let sql = "INSERT INTO expectation_imports (project_id, revision, at) VALUES ($1, 1, $2)
                   ON CONFLICT (project_id) DO UPDATE SET revision = expectation_imports.revision + 1, at = $2";
        db.execute(sql, args![project, import.at]).await?;
        db.commit().await
    }
}
