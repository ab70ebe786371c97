//! What was sent about runs, and what forges said of them. The runs are then derived again.

use std::collections::BTreeSet;

use serde_json::Value as Json;
use steady_core::derive::rules::Rule;
use steady_core::model::ids::{CommitId, ProjectId};
use steady_core::model::source::Source;
use steady_core::text::secrets::{mask, mask_field};

use crate::db::Db;
use crate::db::value::{Row, args};
use crate::history::sources;
use crate::ingest::derive::Derivation;
use crate::{Error, Result, Store};

const COMMITS_PER_TRANSACTION: usize = 50;

impl Store {
    /// Returns how many sources and facts changed.
    pub(super) async fn mask_sources(&self, project: ProjectId, rules: &[Rule]) -> Result<u64> {
        let sql = "SELECT id FROM commits WHERE project_id = $1";
        let all: Vec<CommitId> =
            self.pools.reader().all(sql, args![project], |row| row.get("id")).await?;
        let mut masked = 0;
        for commits in all.chunks(COMMITS_PER_TRANSACTION) {
            let (mut db, _) = self.lock_project(project).await?;
            masked += mask_facts(&mut db, commits).await?;
            for &commit in commits {
                let mut changed = 0;
                for (source, _) in sources::around(&mut db, commit, None).await? {
                    changed += mask_source(&mut db, &source).await?;
                }
                if changed > 0 {
                    Derivation { db: &mut db, project, commit, rules }.run(None).await?;
                }
                masked += changed;
            }
            db.commit().await?;
        }
        Ok(masked)
    }
}

/// Its keys follow its names, so that a repeat of it is still a repeat.
async fn mask_source(db: &mut Db, before: &Source) -> Result<u64> {
    let mut source = before.clone();
    let mut params = serde_json::to_value(&source.params).map_err(Error::corrupt)?;
    if mask_json(&mut params, "") {
        source.params = serde_json::from_value(params).map_err(Error::corrupt)?;
    }
    source.faults = BTreeSet::from_iter(before.faults.iter().map(|fault| mask(fault).into()));
    if let Some(diagnosis) = &mut source.diagnosis {
        diagnosis.lines = mask(&diagnosis.lines).into();
    }
    if source == *before {
        return Ok(0);
    }
    let sql = "UPDATE sources SET identity_key = $2, merge_key = $3, params = $4, faults = $5, diagnosis = $6
               WHERE id = $1";
    let params = serde_json::to_string(&source.params).map_err(Error::corrupt)?;
    let faults = serde_json::to_string(&source.faults).map_err(Error::corrupt)?;
    let identity = source.identity().short();
    db.execute(sql, args![source.id, identity, source.key(), params, faults, source.diagnosis])
        .await
}

async fn mask_facts(db: &mut Db, commits: &[CommitId]) -> Result<u64> {
    let sql = "SELECT * FROM forge_facts WHERE commit_id = ANY($1)";
    let read = |row: &Row| Ok((row.get("commit_id")?, row.get("fact_key")?, row.get("fact")?));
    let facts: Vec<(CommitId, i64, String)> = db.all(sql, args![commits], read).await?;
    let mut masked = 0;
    for (commit, key, text) in facts {
        let mut fact = serde_json::from_str(&text).map_err(Error::corrupt)?;
        if mask_json(&mut fact, "") {
            let sql = "UPDATE forge_facts SET fact = $3 WHERE commit_id = $1 AND fact_key = $2";
            masked += db.execute(sql, args![commit, key, fact.to_string()]).await?;
        }
    }
    Ok(masked)
}

/// Masks each string as the field that it is in asks, and returns whether any changed.
fn mask_json(json: &mut Json, field: &str) -> bool {
    let mut changed = false;
    match json {
        Json::String(text) => {
            let masked = mask_field(field, text).into_owned();
            changed = masked != *text;
            *text = masked;
        }
        Json::Array(items) => items.iter_mut().for_each(|item| changed |= mask_json(item, field)),
        Json::Object(members) => {
            members.iter_mut().for_each(|(name, value)| changed |= mask_json(value, name));
        }
        _ => {}
    }
    changed
}
