//! Failure groups: one signature across tests, targets and commits.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use foldhash::HashMap;
use steady_core::analysis::{FailedResult, IndexedRun};
use steady_core::digest::Digest;
use steady_core::model::ids::{JobId, TestId};
use steady_core::model::signature::Signature;
use steady_core::model::time::Time;

use super::Scope;
use crate::web::WebResult;

/// A search reads so many distinct texts, newest first, and one of every group besides.
pub const MAX_TEXTS_SEARCHED: usize = 20_000;
const TEXTS_PER_QUERY: usize = 1000;

pub struct Group<'a> {
    pub signature: Signature,
    /// Newest first, and never empty.
    pub failures: Vec<(&'a IndexedRun, &'a FailedResult)>,
}

impl<'a> Group<'a> {
    pub fn latest(&self) -> (&'a IndexedRun, &'a FailedResult) {
        self.failures[0]
    }

    pub fn first_seen(&self) -> Time {
        self.failures[self.failures.len() - 1].0.run().at
    }

    pub fn tests(&self) -> foldhash::HashSet<TestId> {
        self.failures.iter().map(|(_, row)| row.test).collect()
    }

    pub fn by_run(&self) -> impl Iterator<Item = &[(&'a IndexedRun, &'a FailedResult)]> {
        self.failures.chunk_by(|a, b| std::ptr::eq(a.0, b.0))
    }

    pub fn jobs(&self) -> BTreeSet<JobId> {
        self.by_run().map(|run| run[0].0.lane.job).collect()
    }

    pub fn commits(&self) -> usize {
        self.by_run().map(|run| run[0].0.commit.id).collect::<HashSet<_>>().len()
    }

    pub fn runs(&self) -> usize {
        self.by_run().count()
    }
}

impl Scope {
    /// The groups in some jobs from a time on, those in most runs first. With a `text`, only the
    /// failures that hold it. Forks are left out: their code is not the project's.
    pub async fn groups(
        &self,
        jobs: &[JobId],
        since: Time,
        text: &str,
    ) -> WebResult<Vec<Group<'_>>> {
        let jobs: HashSet<&JobId> = jobs.iter().collect();
        let runs =
            self.analysis.runs().iter().rev().take_while(|indexed| indexed.run().at >= since);
        let runs = runs.filter(|indexed| indexed.is_evidence() && jobs.contains(&indexed.lane.job));
        let mut failures: Vec<_> = runs
            .flat_map(|indexed| {
                indexed.summary.failed_results.iter().map(move |row| (indexed, row))
            })
            .collect();
        if !text.is_empty() {
            let holding = self.texts_holding(&failures, &text.to_lowercase()).await?;
            failures.retain(|(_, row)| holding.contains(&row.text));
        }
        let mut groups = HashMap::<Signature, Vec<_>>::default();
        failures
            .into_iter()
            .for_each(|failure| groups.entry(failure.1.signature).or_default().push(failure));
        let mut groups: Vec<Group<'_>> =
            groups.into_iter().map(|(signature, failures)| Group { signature, failures }).collect();
        groups.sort_by_cached_key(|group| {
            (Reverse((group.runs(), group.failures.len())), group.signature)
        });
        Ok(groups)
    }

    async fn texts_holding(
        &self,
        newest_first: &[(&IndexedRun, &FailedResult)],
        text: &str,
    ) -> WebResult<HashSet<Digest>> {
        let (mut keys, mut signatures) = (HashSet::new(), HashSet::new());
        for (_, row) in newest_first {
            if signatures.insert(row.signature) || keys.len() < MAX_TEXTS_SEARCHED {
                keys.insert(row.text);
            }
        }
        let mut holding = HashSet::new();
        for keys in Vec::from_iter(keys).chunks(TEXTS_PER_QUERY) {
            for (key, found) in self.store().failure_texts(self.project.id, keys).await? {
                let parts = [found.kind, found.message, found.trace, found.output];
                holding.extend(
                    parts.iter().any(|part| part.to_lowercase().contains(text)).then_some(key),
                );
            }
        }
        Ok(holding)
    }
}
