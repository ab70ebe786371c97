//! Steady's tables as the database itself describes them, for work that must miss none.

use super::Db;
use super::open::MIGRATIONS;
use super::value::Row;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Real,
    Bool,
    Text,
    Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    /// The database hands out its values, and none twice.
    pub is_counter: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn counter(&self) -> Option<&Column> {
        self.columns.iter().find(|column| column.is_counter)
    }
}

const SQLITE: &str = "SELECT t.name AS owner, c.name, LOWER(c.type) AS kind,
                        c.pk = 1 AND t.sql LIKE '%AUTOINCREMENT%' AS is_counter
                      FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' ORDER BY t.name, c.cid";
const POSTGRES: &str = "SELECT t.relname::text AS owner, c.attname::text AS name, format_type(c.atttypid, NULL) AS kind,
                          pg_get_serial_sequence(t.oid::regclass::text, c.attname) IS NOT NULL AS is_counter
                        FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace JOIN pg_attribute c ON c.attrelid = t.oid
                        WHERE n.nspname = current_schema() AND t.relkind = 'r' AND c.attnum > 0 AND NOT c.attisdropped
                        ORDER BY t.relname, c.attnum";

/// In order of creation, which puts a table after those it refers to. Tables that no migration
/// made are somebody else's, and are left out.
pub async fn tables(db: &mut Db) -> Result<Vec<Table>> {
    let mut tables = Vec::new();
    for columns in columns(db).await?.chunk_by(|a, b| a.0 == b.0) {
        let name = columns[0].0.clone();
        if let Some(place) = place_in_migrations(&name) {
            let columns = columns.iter().map(|(_, name, kind, is_counter)| {
                Ok(Column { name: name.clone(), kind: kind_of(kind)?, is_counter: *is_counter })
            });
            tables.push((place, Table { name, columns: columns.collect::<Result<_>>()? }));
        }
    }
    tables.sort_by_key(|&(place, _)| place);
    Ok(tables.into_iter().map(|(_, table)| table).collect())
}

/// How many migrations the database has had. One from a newer Steady is an error.
pub async fn version(db: &mut Db) -> Result<i64> {
    if !columns(db).await?.iter().any(|(table, ..)| table == "_sqlx_migrations") {
        return Ok(0);
    }
    let sql = "SELECT COALESCE(MAX(version), 0) AS version FROM _sqlx_migrations";
    let version = db.one(sql, &[], |row| row.get("version")).await?;
    if version > MIGRATIONS.len() as i64 { Err(Error::NewerDatabase) } else { Ok(version) }
}

async fn columns(db: &mut Db) -> Result<Vec<(String, String, String, bool)>> {
    let sql = if db.is_sqlite() { SQLITE } else { POSTGRES };
    let read = |row: &Row| {
        Ok((row.get("owner")?, row.get("name")?, row.get("kind")?, row.get("is_counter")?))
    };
    db.all(sql, &[], read).await
}

fn place_in_migrations(table: &str) -> Option<(usize, usize)> {
    let statement = format!("CREATE TABLE {table} (");
    MIGRATIONS.iter().enumerate().find_map(|(at, (_, sql, _))| Some((at, sql.find(&statement)?)))
}

fn kind_of(declared: &str) -> Result<Kind> {
    Ok(match declared {
        "bigint" | "integer" => Kind::Integer,
        "double precision" => Kind::Real,
        "boolean" => Kind::Bool,
        "text" => Kind::Text,
        "blob" | "bytea" => Kind::Bytes,
        other => return Err(Error::corrupt(format!("a column of the type `{other}`"))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Durability, Store};

    #[tokio::test]
    async fn every_table_of_the_migrations_is_listed_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let store = Store::open(path.to_str().unwrap(), Durability::Temporary).await.unwrap();
        let mut db = store.pools.reader();
        let mut all = Vec::from_iter(columns(&mut db).await.unwrap().into_iter().map(|c| c.0));
        all.retain(|name| !name.starts_with("sqlite_") && name != "_sqlx_migrations");
        all.dedup();
        store.pools.write("CREATE TABLE theirs (project_id NUMERIC)", &[]).await.unwrap();
        let mut listed = Vec::from_iter(tables(&mut db).await.unwrap().into_iter().map(|t| t.name));
        listed.sort();
        assert_eq!(listed, all);
    }
}
