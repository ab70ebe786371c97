//! The queue of sources whose failures have signatures from an earlier recipe. A migration fills it.

use std::collections::{HashMap, HashSet};

use steady_core::digest::Digest;
use steady_core::model::ids::{ProjectId, SourceId, TestId};
use steady_core::model::signature::Signature;
use steady_core::model::time::Time;

use crate::db::Db;
use crate::db::value::{Row, ToValue, args};
use crate::history::{memory, projects};
use crate::{Result, Store};

const MAX_SOURCES_PER_TRANSACTION: u32 = 200;
/// A transaction takes no further source once it has so many failures, so that uploads do not wait long.
const FAILURES_PER_TRANSACTION: u64 = 5000;

/// A row of `failed_tries`, by its key.
struct FailedTry {
    source: SourceId,
    test: TestId,
    hard: bool,
    number: u32,
    text: Digest,
    signature: Signature,
    suite_signature: Option<Signature>,
}

impl Store {
    /// Gives some of a project's stale failures their signatures, newest first, and says whether
    /// there were any.
    pub async fn refresh_signatures(&self, project: ProjectId) -> Result<bool> {
        let sources = self.stale_sources(project).await?;
        if sources.is_empty() {
            return Ok(false);
        }
        let sql = "SELECT * FROM failed_tries WHERE source_id = ANY($1)";
        let mut tries: Vec<FailedTry> = self.pools.reader().all(sql, args![sources], read).await?;
        let tests = Vec::from_iter(tries.iter().map(|tried| tried.test));
        let tests = self.tests_by_id(project, &tests).await?;
        let keys = HashSet::<Digest>::from_iter(tries.iter().map(|tried| tried.text));
        let texts = self.failure_texts(project, &Vec::from_iter(keys)).await?;
        let described: HashMap<_, _> = tokio::task::block_in_place(|| {
            texts.iter().map(|(key, text)| (*key, text.describe())).collect()
        });
        let mut regrouped = HashSet::new();
        for tried in &mut tries {
            if let Some((test, text)) = tests.get(&tried.test).zip(described.get(&tried.text)) {
                let old = std::mem::replace(&mut tried.signature, text.signature(test.key()));
                tried.suite_signature = text.suite_signature(&test.suite);
                regrouped.extend((old != tried.signature).then_some((old, tried.signature)));
            }
        }

        let (mut db, _) = self.lock_project(project).await?;
        // A run may have been deleted meanwhile.
        let sql = "SELECT id FROM sources WHERE id = ANY($1)";
        let kept: HashSet<SourceId> = db.all(sql, args![sources], |row| row.get("id")).await?;
        tries.retain(|tried| kept.contains(&tried.source));
        save(&mut db, &tries).await?;
        copy_notes(&mut db, project, &regrouped).await?;
        mark_changed(&mut db, project, &sources).await?;
        db.execute("DELETE FROM stale_failures WHERE source_id = ANY($1)", args![sources]).await?;
        db.commit().await?;
        Ok(true)
    }

    async fn stale_sources(&self, project: ProjectId) -> Result<Vec<SourceId>> {
        let sql = "SELECT q.source_id, COALESCE(s.failed + s.flaky, 0) AS failures
                   FROM stale_failures q LEFT JOIN sources s ON s.id = q.source_id
                   WHERE q.project_id = $1 ORDER BY q.source_id DESC LIMIT $2";
        let read = |row: &Row| Ok((row.get("source_id")?, row.get("failures")?));
        let queued: Vec<(SourceId, u64)> =
            self.pools.reader().all(sql, args![project, MAX_SOURCES_PER_TRANSACTION], read).await?;
        let mut taken = 0;
        let has_room = |&(_, failures): &(SourceId, u64)| {
            taken += failures;
            taken - failures < FAILURES_PER_TRANSACTION
        };
        Ok(queued.into_iter().take_while(has_room).map(|(source, _)| source).collect())
    }
}

fn read(row: &Row) -> Result<FailedTry> {
    Ok(FailedTry {
        source: row.get("source_id")?,
        test: row.get("test_id")?,
        hard: row.get("hard")?,
        number: row.get("number")?,
        text: row.get("text_key")?,
        signature: row.get("signature")?,
        suite_signature: row.get("suite_signature")?,
    })
}

async fn save(db: &mut Db, tries: &[FailedTry]) -> Result<()> {
    let table =
        "failed_tries (source_id, test_id, hard, number, text_key, signature, suite_signature)";
    let on_conflict = "ON CONFLICT (source_id, test_id, hard, number, text_key)
                       DO UPDATE SET signature = excluded.signature, suite_signature = excluded.suite_signature";
    let saved = db.insert(table, on_conflict, tries, |tried| {
        [
            tried.source.to_value(),
            tried.test.to_value(),
            tried.hard.to_value(),
            tried.number.to_value(),
            tried.text.to_value(),
            tried.signature.to_value(),
            tried.suite_signature.to_value(),
        ]
    });
    saved.await.map(drop)
}

/// A group's note goes with its failures, into each new group that has none.
async fn copy_notes(
    db: &mut Db,
    project: ProjectId,
    moves: &HashSet<(Signature, Signature)>,
) -> Result<()> {
    let sql = "SELECT subject FROM triage_notes WHERE project_id = $1";
    let noted: HashSet<String> = db.all(sql, args![project], |row| row.get("subject")).await?;
    for (old, new) in moves.iter().filter(|(old, _)| noted.contains(&old.to_string())) {
        let sql = "INSERT INTO triage_notes (project_id, subject, note, issue_url, at, author)
                   SELECT project_id, $3, note, issue_url, at, author FROM triage_notes
                   WHERE project_id = $1 AND subject = $2 ON CONFLICT DO NOTHING";
        db.execute(sql, args![project, old.to_string(), new.to_string()]).await?;
    }
    Ok(())
}

/// Has every server read these sources' runs again, and their weeks remembered again.
async fn mark_changed(db: &mut Db, project: ProjectId, sources: &[SourceId]) -> Result<()> {
    let revision = projects::next_revision(db, project).await?;
    let sql = "UPDATE commits SET revision = $2 WHERE id IN (SELECT commit_id FROM sources WHERE id = ANY($1))";
    db.execute(sql, args![sources, revision]).await?;
    let sql = "UPDATE runs SET revision = $2 WHERE id IN (SELECT run_id FROM sources WHERE id = ANY($1)) RETURNING at";
    let times: Vec<Time> = db.all(sql, args![sources, revision], |row| row.get("at")).await?;
    match times.into_iter().min() {
        Some(oldest) => memory::rewind(db, project, oldest).await,
        None => Ok(()),
    }
}
