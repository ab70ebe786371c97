//! Results, kept in blocks per source.

use std::collections::HashMap;

use steady_core::model::ids::{RunId, SourceId, TestId};
use steady_core::model::results::{ResultSet, TestResult};

use crate::db::Db;
use crate::db::value::{Row, ToValue, Value, args};
use crate::encoding::block_format::{block_number, decode, encode, look_up};
use crate::{Result, Store};

/// Bounds how many blocks are in memory at once when few of their results are wanted.
const RUNS_PER_QUERY: usize = 500;

type Block = (u32, Vec<u8>);

fn read(row: &Row) -> Result<Block> {
    Ok((row.get("number")?, row.get("results")?))
}

impl Store {
    /// Every result of these runs.
    pub async fn results(&self, runs: &[RunId]) -> Result<HashMap<RunId, ResultSet>> {
        of_runs(&mut self.pools.reader(), runs, None).await
    }

    /// The results of these tests in these runs.
    pub async fn results_of(
        &self,
        runs: &[RunId],
        tests: &[TestId],
    ) -> Result<HashMap<RunId, ResultSet>> {
        of_runs(&mut self.pools.reader(), runs, Some(tests)).await
    }
}

pub async fn of_runs(
    db: &mut Db,
    runs: &[RunId],
    tests: Option<&[TestId]>,
) -> Result<HashMap<RunId, ResultSet>> {
    const SELECT: &str = "SELECT s.run_id, b.number, b.results
                          FROM sources s JOIN blocks b ON b.source_id = s.id WHERE s.run_id = ANY($1)";
    let mut wanted = tests.unwrap_or_default().to_vec();
    wanted.sort_unstable();
    wanted.dedup();
    let mut numbers: Vec<u32> = wanted.iter().copied().map(block_number).collect();
    numbers.dedup();
    let read = |row: &Row| Ok((row.get::<RunId>("run_id")?, read(row)?));
    let mut found = HashMap::<RunId, Vec<(TestId, TestResult)>>::new();
    for runs in runs.chunks(RUNS_PER_QUERY) {
        let blocks: Vec<(RunId, Block)> = match tests {
            Some(_) => {
                db.all(&format!("{SELECT} AND b.number = ANY($2)"), args![runs, numbers], read)
                    .await?
            }
            None => db.all(SELECT, args![runs], read).await?,
        };
        for (run, (number, bytes)) in blocks {
            let results = found.entry(run).or_default();
            let keep = |test, result| results.push((test, result));
            let rest = &wanted[wanted.partition_point(|&test| block_number(test) < number)..];
            match tests {
                Some(_) => look_up(
                    number,
                    &bytes,
                    &rest[..rest.partition_point(|&test| block_number(test) == number)],
                    keep,
                )?,
                None => decode(number, &bytes, keep)?,
            }
        }
    }
    Ok(found.into_iter().map(|(run, results)| (run, ResultSet::from_iter(results))).collect())
}

/// The results of several sources as one set.
pub async fn of_sources(db: &mut Db, sources: &[SourceId]) -> Result<ResultSet> {
    let sql = "SELECT number, results FROM blocks WHERE source_id = ANY($1)";
    let blocks: Vec<Block> = db.all(sql, args![sources], read).await?;
    let mut results = Vec::new();
    for (number, bytes) in blocks {
        decode(number, &bytes, |test, result| results.push((test, result)))?;
    }
    Ok(ResultSet::from_iter(results))
}

/// Writes the blocks in which `after` differs from `before`.
pub async fn save(
    db: &mut Db,
    source: SourceId,
    before: &ResultSet,
    after: &ResultSet,
) -> Result<()> {
    fn blocks(set: &ResultSet) -> impl Iterator<Item = (u32, &[(TestId, TestResult)])> {
        let chunks = set.as_slice().chunk_by(|a, b| block_number(a.0) == block_number(b.0));
        chunks.map(|chunk| (block_number(chunk[0].0), chunk))
    }
    let stored: HashMap<_, _> = blocks(before).collect();
    let changed: Vec<Block> = blocks(after)
        .filter(|(number, results)| stored.get(number) != Some(results))
        .map(|(number, results)| (number, encode(results)))
        .collect();
    let on_conflict = "ON CONFLICT (source_id, number) DO UPDATE SET results = excluded.results";
    db.insert("blocks (source_id, number, results)", on_conflict, &changed, |(number, bytes)| {
        [Value::Integer(Some(source.0)), number.to_value(), bytes.to_value()]
    })
    .await?;
    Ok(())
}
