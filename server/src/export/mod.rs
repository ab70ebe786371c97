//! Writes results as Parquet, a file for each project and day.

mod columns;
mod parquet_file;

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use anyhow::Context;
use parquet::data_type::ByteArray;
use steady_core::analysis::calendar::date;
use steady_core::digest::Digest;
use steady_core::model::ids::{ProjectId, TestId};
use steady_core::model::job::Jobs;
use steady_core::model::run::Run;
use steady_core::model::time::Time;
use steady_store::{Project, Store};

use columns::{ResultRow, RunFacts};
use parquet_file::ParquetFile;

const FILE: &str = "results.parquet";
/// Bounds the names and failure texts that are read at once.
const RESULTS_PER_STEP: usize = 2000;
const MAX_CACHED_NAMES: usize = 300_000;

#[derive(Debug, Default)]
pub struct Exported {
    pub files: u64,
    pub results: u64,
}

struct Reader<'a> {
    store: &'a Store,
    project: ProjectId,
    /// Suites and names.
    names: HashMap<TestId, [ByteArray; 2]>,
}

/// Exports whole days, from the one that holds `since`, and adds what it wrote to `exported`.
pub async fn project(
    store: &Store,
    project: &Project,
    (folder, since): (&Path, Option<Time>),
    exported: &mut Exported,
) -> anyhow::Result<()> {
    let days = store.calendar(project.id).await?.active;
    let mut reader = Reader { store, project: project.id, names: HashMap::new() };
    // Readers decode a partition's value as part of a URL.
    let name = project.name.as_str().replace('/', "%2F").replace('+', "%2B");
    for (&day, _) in days.range(since.map_or(i64::MIN, Time::day)..) {
        let path =
            folder.join(format!("project={name}")).join(format!("day={}", date(day))).join(FILE);
        // Retention has thinned such a day, and an earlier export holds more than is left.
        let is_kept = async || {
            let recorded = store.recorded_days(project.id).await?;
            anyhow::Ok(path.exists() && recorded.get(&day).is_some_and(|day| day.sealed))
        };
        let mut runs = store.runs_of_days(project.id, day..day + 1).await?;
        runs.retain(|run| run.counts.tests() > 0);
        if runs.is_empty() || is_kept().await? {
            continue;
        }
        let cannot_write = || format!("cannot write {}", path.display());
        let mut file = ParquetFile::create(&path).with_context(cannot_write)?;
        let jobs = store.all_jobs(project.id).await?;
        for run in runs {
            reader.copy(run, &jobs, &mut file).await.with_context(cannot_write)?;
        }
        if !is_kept().await? {
            exported.results += file.finish().with_context(cannot_write)?;
            exported.files += 1;
        }
    }
    Ok(())
}

impl Reader<'_> {
    async fn copy(&mut self, run: Run, jobs: &Jobs, file: &mut ParquetFile) -> anyhow::Result<()> {
        let store = self.store;
        let results = store.results(&[run.id]).await?.remove(&run.id).unwrap_or_default();
        let failed = store.rows([&run].into_iter()).await?.remove(&run.id).unwrap_or_default();
        let failed: HashMap<TestId, Digest> =
            failed.iter().map(|row| (row.test, row.text)).collect();
        let Some(commit) = store.commits_by_id(&[run.commit]).await?.pop() else { return Ok(()) };
        let facts = Rc::new(RunFacts { commit: commit.sha, job: jobs[run.job].clone(), run });
        for results in results.as_slice().chunks(RESULTS_PER_STEP) {
            self.read_names(results.iter().map(|&(test, _)| test)).await?;
            let keys =
                Vec::from_iter(results.iter().filter_map(|(test, _)| failed.get(test).copied()));
            let texts = match keys.is_empty() {
                true => HashMap::new(),
                false => store.failure_texts(self.project, &keys).await?,
            };
            let rows = results.iter().filter_map(|&(test, result)| {
                let [suite, name] = self.names.get(&test)?.clone();
                let message = failed.get(&test).and_then(|key| texts.get(key)?.message());
                Some(ResultRow { suite, name, result, message: message.as_deref().map(Into::into) })
            });
            file.add(facts.clone(), rows.collect())?;
        }
        Ok(())
    }

    async fn read_names(&mut self, tests: impl Iterator<Item = TestId>) -> anyhow::Result<()> {
        if self.names.len() > MAX_CACHED_NAMES {
            self.names.clear();
        }
        let missing = Vec::from_iter(tests.filter(|test| !self.names.contains_key(test)));
        if !missing.is_empty() {
            let tests = self.store.tests_by_id(self.project, &missing).await?.into_values();
            self.names.extend(tests.map(|test| {
                (test.id, [test.suite, test.name].map(|text| text.into_bytes().into()))
            }));
        }
        Ok(())
    }
}
