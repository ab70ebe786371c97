//! Keeps a history window in step with the database, reading only what has changed.
//!
//! Each derivation raises its project's revision and stamps what it touched. The revision is read
//! first, so whatever is written during an update is read again by the next.

use std::collections::HashMap;
use std::sync::Arc;

use steady_core::analysis::{CommitRuns, HistoryWindow, RunSummary};
use steady_core::model::commit::Commit;
use steady_core::model::ids::{CommitId, ProjectId, RunId, Sha};
use steady_core::model::run::Run;
use steady_core::model::time::Time;

use super::{commits, runs};
use crate::db::value::{Row, args};
use crate::{Result, Store};

const COMMITS_PER_QUERY: usize = 200;
/// Bounds the results that are decoded at once.
const RESULTS_PER_QUERY: u32 = 500_000;

impl Store {
    /// Whether a commit, or a commit of a pull, has changed after a revision.
    pub async fn has_changed(
        &self,
        project: ProjectId,
        after: i64,
        commit: Option<&Sha>,
        pull: Option<u32>,
    ) -> Result<bool> {
        let sql = "SELECT 1 FROM commits WHERE project_id = $1 AND revision > $2 AND (sha_prefix = $3
                   OR EXISTS (SELECT 1 FROM runs WHERE commit_id = commits.id AND pr = $4)) LIMIT 1";
        let prefix = commit.map(Sha::short);
        self.pools.reader().exists(sql, args![project, after, prefix, pull]).await
    }

    /// A commit's revision changes whenever its runs do.
    pub async fn commit_revisions(&self, commits: &[CommitId]) -> Result<Vec<(CommitId, i64)>> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT id, revision FROM commits WHERE id = ANY($1) ORDER BY id";
        let read = |row: &Row| Ok((row.get("id")?, row.get("revision")?));
        self.pools.reader().all(sql, args![commits], read).await
    }

    /// Takes in what changed after a revision, or everything for `None`.
    pub async fn update_history_window(
        &self,
        project: ProjectId,
        history_window: &mut HistoryWindow,
        after: Option<i64>,
        start: Time,
    ) -> Result<()> {
        let is_recent = "(sort_at >= $3 OR EXISTS (SELECT 1 FROM runs WHERE commit_id = commits.id AND at >= $3))";
        let sql = format!(
            "SELECT *, {is_recent} AS recent FROM commits
             WHERE project_id = $1 AND revision > $2 AND ($2 >= 0 OR {is_recent})"
        );
        let read = |row: &Row| Ok((commits::read(row)?, row.get("recent")?));
        let changed: Vec<(Commit, bool)> =
            self.pools.reader().all(&sql, args![project, after.unwrap_or(-1), start], read).await?;
        let (recent, old): (Vec<_>, Vec<_>) = changed.into_iter().partition(|&(_, recent)| recent);
        old.iter().for_each(|(commit, _)| drop(history_window.by_commit.remove(&commit.id)));
        for commits in recent.chunks(COMMITS_PER_QUERY) {
            let ids: Vec<CommitId> = commits.iter().map(|(commit, _)| commit.id).collect();
            let mut entries = self.entries(history_window, &ids).await?;
            for (commit, _) in commits {
                let mut entries = entries.remove(&commit.id).unwrap_or_default();
                entries.sort_by_key(|entry| entry.run.id);
                history_window.by_commit.insert(
                    commit.id,
                    CommitRuns { commit: Arc::new(commit.clone()), summaries: entries },
                );
            }
        }
        history_window.start_at(start);
        Ok(())
    }

    pub(crate) async fn entries(
        &self,
        history_window: &mut HistoryWindow,
        commits: &[CommitId],
    ) -> Result<HashMap<CommitId, Vec<Arc<RunSummary>>>> {
        let known = commits
            .iter()
            .filter_map(|commit| history_window.by_commit.get(commit))
            .flat_map(|commit_runs| &commit_runs.summaries);
        let known: HashMap<RunId, Arc<RunSummary>> =
            known.map(|entry| (entry.run.id, entry.clone())).collect();
        let read = |row: &Row| {
            let revision: i64 = row.get("revision")?;
            Ok(match known.get(&row.get("id")?).filter(|entry| entry.revision == revision) {
                Some(entry) => Ok(entry.clone()),
                None => Err((runs::read(row)?, revision)),
            })
        };
        let sql = "SELECT * FROM runs WHERE commit_id = ANY($1)";
        let stored: Vec<_> = self.pools.reader().all(sql, args![commits], read).await?;

        let mut entries = Vec::new();
        let mut batch = Vec::new();
        let mut results = 0;
        for run in stored {
            match run {
                Ok(unchanged) => entries.push(unchanged),
                Err(changed) => {
                    results += changed.0.counts.tests();
                    batch.push(changed);
                }
            }
            if results >= RESULTS_PER_QUERY {
                entries
                    .extend(self.read_entries(history_window, std::mem::take(&mut batch)).await?);
                results = 0;
            }
        }
        entries.extend(self.read_entries(history_window, batch).await?);
        let mut by_commit = HashMap::<CommitId, Vec<Arc<RunSummary>>>::new();
        entries
            .into_iter()
            .for_each(|entry| by_commit.entry(entry.run.commit).or_default().push(entry));
        Ok(by_commit)
    }

    /// Each run comes with its revision.
    pub async fn read_entries(
        &self,
        history_window: &mut HistoryWindow,
        runs: Vec<(Run, i64)>,
    ) -> Result<Vec<Arc<RunSummary>>> {
        let ids: Vec<RunId> =
            runs.iter().filter(|(run, _)| run.counts.tests() > 0).map(|(run, _)| run.id).collect();
        let mut results = self.results(&ids).await?;
        let mut rows = self.rows(runs.iter().map(|(run, _)| run)).await?;
        let entry = |(run, revision): (Run, i64)| {
            let results = results.remove(&run.id).unwrap_or_default();
            let rows = rows.remove(&run.id).unwrap_or_default();
            Arc::new(history_window.summarise(run, revision, &results, rows))
        };
        Ok(runs.into_iter().map(entry).collect())
    }
}
