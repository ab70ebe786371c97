//! Fills an empty database from an export, all or nothing.
//!
//! The tables are made as the exporting version had them, and migrated once they are full.

use std::io;
use std::io::{BufReader, Read, Seek};

use super::file_format::{Cell, Reader, Record};
use super::{Purpose, Result, TransferError, connect};
use crate::db::catalogue::{Column, Kind, Table};
use crate::db::open::{MIGRATIONS, explain, migrator};
use crate::db::value::{Value, args};
use crate::db::{Db, Pools, catalogue};
use crate::{Durability, Store};

const ROWS_PER_INSERT: usize = 200;
const BYTES_PER_INSERT: usize = 4 << 20;

/// Returns how many rows were added.
pub async fn import(location: &str, mut file: impl Read + Seek) -> Result<u64> {
    // The checksum comes last, and a bad file must not even create the database.
    let version = verify(&mut file).map_err(damaged)?;
    if version > MIGRATIONS.len() as i64 {
        return Err(TransferError::NewerExport);
    }
    let pools = connect(location, Purpose::Fill).await?;
    create_tables(&pools, version).await?;

    let mut db = pools.begin().await?;
    let tables = catalogue::tables(&mut db).await?;
    if !db.is_sqlite() {
        let names = Vec::from_iter(tables.iter().map(|table| &*table.name)).join(", ");
        db.execute(&format!("LOCK TABLE {names} IN EXCLUSIVE MODE"), &[]).await?;
    }
    require_empty(&mut db).await?;
    file.rewind().map_err(damaged)?;
    let rows = fill(&mut db, &tables, open(file).map_err(damaged)?).await?;
    db.commit().await?;
    if let Pools::Sqlite { writer, .. } = pools {
        writer.close().await;
    }
    Store::open(location, Durability::Durable).await?.close().await;
    Ok(rows)
}

fn damaged(error: io::Error) -> TransferError {
    TransferError::Damaged(match error.kind() {
        io::ErrorKind::UnexpectedEof => "it is cut off".into(),
        _ => error.to_string(),
    })
}

fn open(file: impl Read) -> io::Result<Reader<impl Read>> {
    Reader::new(BufReader::new(zstd::Decoder::new(file)?))
}

fn verify(file: impl Read) -> io::Result<i64> {
    let mut reader = open(file)?;
    while reader.read()?.is_some() {}
    if reader.version < 1 { Err(io::Error::other("it has no version")) } else { Ok(reader.version) }
}

async fn create_tables(pools: &Pools, version: i64) -> Result<()> {
    let mut db = pools.reader();
    let found = catalogue::version(&mut db).await?;
    require_empty(&mut db).await?;
    if found > version {
        return Err(TransferError::NotEmpty("its tables are newer than the export's".into()));
    }
    let migrated = match pools {
        Pools::Sqlite { writer, .. } => migrator(|&(_, sql, _)| sql).run_to(version, writer).await,
        Pools::Postgres(pool) => migrator(|&(_, _, sql)| sql).run_to(version, pool).await,
    };
    Ok(migrated.map_err(explain)?)
}

async fn require_empty(db: &mut Db) -> Result<()> {
    for Table { name, .. } in catalogue::tables(db).await? {
        if db.exists(&format!("SELECT 1 FROM {name} LIMIT 1"), &[]).await? {
            return Err(TransferError::NotEmpty(format!("`{name}` has rows")));
        }
    }
    Ok(())
}

async fn fill(db: &mut Db, tables: &[Table], mut file: Reader<impl Read>) -> Result<u64> {
    let mut next = file.read().map_err(damaged)?;
    let mut count = 0;
    while let Some(Record::Table { name, last_id, columns }) = next {
        // Names in statements are the database's own, never the file's.
        let unknown = || TransferError::Damaged(format!("the table {name:?} is not Steady's"));
        let table = tables.iter().find(|table| table.name == name).ok_or_else(unknown)?;
        let columns = columns.iter().map(|name| table.column(name).ok_or_else(unknown));
        let columns: Vec<&Column> = columns.collect::<Result<_>>()?;
        let mut rows = Vec::new();
        let mut bytes = 0;
        next = loop {
            match file.read().map_err(damaged)? {
                Some(Record::Row(cells)) => {
                    bytes += cells.iter().map(size).sum::<usize>();
                    rows.push(cells);
                }
                other => break other,
            }
            if rows.len() == ROWS_PER_INSERT || bytes > BYTES_PER_INSERT {
                count += insert(db, table, &columns, &std::mem::take(&mut rows)).await?;
                bytes = 0;
            }
        };
        count += insert(db, table, &columns, &rows).await?;
        continue_ids(db, table, last_id).await?;
        if !db.is_sqlite() {
            db.execute(&format!("ANALYZE {}", table.name), &[]).await?;
        }
    }
    Ok(count)
}

fn size(cell: &Cell) -> usize {
    match cell {
        Cell::Text(text) => text.len(),
        Cell::Bytes(bytes) => bytes.len(),
        _ => 8,
    }
}

async fn insert(
    db: &mut Db,
    table: &Table,
    columns: &[&Column],
    rows: &[Vec<Cell>],
) -> Result<u64> {
    if rows.is_empty() {
        return Ok(0);
    }
    let mut tuples = Vec::new();
    let mut values = Vec::new();
    for row in rows {
        let mut places = Vec::new();
        for (cell, column) in row.iter().zip(columns) {
            places.push(value(cell, column)?.map_or("NULL".into(), |value| {
                values.push(value);
                // Looking up thousands of numbered parameters takes SQLite quadratic time.
                if db.is_sqlite() { "?".into() } else { format!("${}", values.len()) }
            }));
        }
        tuples.push(format!("({})", places.join(",")));
    }
    let names = Vec::from_iter(columns.iter().map(|column| format!("\"{}\"", column.name)));
    let sql =
        format!("INSERT INTO {} ({}) VALUES {}", table.name, names.join(","), tuples.join(","));
    Ok(db.execute(&sql, &values).await?)
}

/// `None` for a null that cannot be bound. Binding the others lets a statement be used again.
fn value<'a>(cell: &'a Cell, column: &Column) -> Result<Option<Value<'a>>> {
    Ok(Some(match (cell, column.kind) {
        (Cell::Integer(value), Kind::Integer) => Value::Integer(Some(*value)),
        (Cell::Real(value), Kind::Real) => Value::Real(Some(*value)),
        (Cell::Bool(value), Kind::Bool) => Value::Bool(*value),
        (Cell::Text(value), Kind::Text) => Value::Text(Some(value.into())),
        (Cell::Bytes(value), Kind::Bytes) => Value::Bytes(value.into()),
        (Cell::Null, Kind::Integer) => Value::Integer(None),
        (Cell::Null, Kind::Real) => Value::Real(None),
        (Cell::Null, Kind::Text) => Value::Text(None),
        (Cell::Null, _) => return Ok(None),
        _ => return Err(TransferError::Damaged(format!("a `{}` is of another type", column.name))),
    }))
}

/// Queues may still hold the ids of deleted rows, so not even those are handed out again.
async fn continue_ids(db: &mut Db, table: &Table, last_id: i64) -> Result<()> {
    let Some(counter) = table.counter().filter(|_| last_id > 0) else { return Ok(()) };
    if db.is_sqlite() {
        db.execute("DELETE FROM sqlite_sequence WHERE name = $1", args![table.name]).await?;
        db.execute("INSERT INTO sqlite_sequence VALUES ($1, $2)", args![table.name, last_id])
            .await?;
    } else {
        let sql = "SELECT setval(pg_get_serial_sequence($1, $2), $3)";
        db.execute(sql, args![table.name, counter.name, last_id]).await?;
    }
    Ok(())
}
