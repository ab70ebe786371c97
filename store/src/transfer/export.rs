//! Streams every table to a file, from one snapshot.

use std::io::{BufWriter, Write};

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Row as _};

use super::file_format::{Cell, Record, Writer};
use super::{Purpose, Result, TransferError, connect};
use crate::db::catalogue::{Kind, Table};
use crate::db::value::args;
use crate::db::{Db, Pools, catalogue};

/// Returns how many rows were written.
pub async fn export(location: &str, to: impl Write) -> Result<u64> {
    let mut db = match connect(location, Purpose::Read).await? {
        Pools::Sqlite { readers, .. } => Db::Sqlite(readers.begin().await?),
        Pools::Postgres(pool) => {
            Db::Postgres(pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?)
        }
    };
    let version = catalogue::version(&mut db).await?;
    if version == 0 {
        return Err(TransferError::NotSteady);
    }
    let mut packed = zstd::Encoder::new(to, 1)?;
    packed.include_checksum(true)?;
    let mut file = Writer::new(BufWriter::new(&mut packed), version)?;
    let mut rows = 0;
    for table in catalogue::tables(&mut db).await? {
        file.write(&Record::Table {
            name: table.name.clone(),
            last_id: last_id(&mut db, &table).await?,
            columns: table.columns.iter().map(|column| column.name.clone()).collect(),
        })?;
        rows += write_rows(&mut db, &table, &mut file).await?;
    }
    file.finish()?.flush()?;
    packed.finish()?.flush()?;
    Ok(rows)
}

async fn last_id(db: &mut Db, table: &Table) -> Result<i64> {
    let Some(counter) = table.counter() else { return Ok(0) };
    let sql = match db.is_sqlite() {
        true => "SELECT MAX(seq) AS id, $2 FROM sqlite_sequence WHERE name = $1",
        false => "SELECT pg_sequence_last_value(pg_get_serial_sequence($1, $2)::regclass) AS id",
    };
    let id: Option<i64> = db.one(sql, args![table.name, counter.name], |row| row.get("id")).await?;
    Ok(id.unwrap_or_default())
}

async fn write_rows(db: &mut Db, table: &Table, file: &mut Writer<impl Write>) -> Result<u64> {
    let columns = table.columns.iter().map(|column| match column.kind {
        Kind::Integer => format!("CAST(\"{}\" AS BIGINT)", column.name),
        _ => format!("\"{}\"", column.name),
    });
    let sql = format!("SELECT {} FROM {}", Vec::from_iter(columns).join(", "), table.name);
    let mut count = 0;
    macro_rules! stream {
        ($executor:expr) => {{
            let mut rows = sqlx::query(AssertSqlSafe(sql)).fetch($executor);
            while let Some(row) = rows.try_next().await? {
                let cells = table.columns.iter().enumerate().map(|(at, column)| {
                    let cell = match column.kind {
                        Kind::Integer => row.try_get::<Option<_>, _>(at)?.map(Cell::Integer),
                        Kind::Real => row.try_get::<Option<_>, _>(at)?.map(Cell::Real),
                        Kind::Bool => row.try_get::<Option<_>, _>(at)?.map(Cell::Bool),
                        Kind::Text => row.try_get::<Option<_>, _>(at)?.map(Cell::Text),
                        Kind::Bytes => row.try_get::<Option<_>, _>(at)?.map(Cell::Bytes),
                    };
                    Ok(cell.unwrap_or(Cell::Null))
                });
                file.write(&Record::Row(cells.collect::<Result<_>>()?))?;
                count += 1;
            }
        }};
    }
    match db {
        Db::Sqlite(transaction) => stream!(&mut **transaction),
        Db::Postgres(transaction) => stream!(&mut **transaction),
        Db::SqlitePool(pool) => stream!(&*pool),
        Db::PostgresPool(pool) => stream!(&*pool),
    }
    Ok(count)
}
