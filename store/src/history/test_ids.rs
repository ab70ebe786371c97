//! From a test's key, the hash of its name, to the dense id that blocks refer to it by.
//!
//! Each server indexes a project's oldest keys in memory, and reads through the pages for the
//! rest. Ids are appended and never used twice, so a cache goes stale only when some are freed.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use steady_core::digest::Digest;
use steady_core::model::ids::{ProjectId, TestId};
use steady_core::parse::junit::Case;

use super::test_names;
use super::test_names::{PAGES_PER_QUERY, TESTS_PER_PAGE};
use crate::db::Db;
use crate::db::value::args;
use crate::{Project, Result, Store};

/// About 45 MB. Some suites rename their tests every run, so the cache must not grow for ever.
const MAX_CACHED_IDS: usize = 1_800_000;

/// A project's ids as they are once so many have been freed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Era {
    project: ProjectId,
    freed_tests: u32,
}

impl From<&Project> for Era {
    fn from(project: &Project) -> Self {
        Self { project: project.id, freed_tests: project.freed_tests }
    }
}

/// The keys of the ids from 0 up to `next`.
#[derive(Default)]
struct Ids {
    by_key: foldhash::HashMap<Digest, TestId>,
    next: TestId,
}

pub struct TestIdCache {
    by_era: Mutex<HashMap<Era, Ids>>,
    capacity: usize,
}

impl Default for TestIdCache {
    fn default() -> Self {
        Self { by_era: Mutex::default(), capacity: MAX_CACHED_IDS }
    }
}

impl TestIdCache {
    fn lock(&self) -> MutexGuard<'_, HashMap<Era, Ids>> {
        self.by_era.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The cached id of each key, and the first id that is not cached.
    fn look_up(
        &self,
        era: Era,
        keys: impl Iterator<Item = Digest>,
    ) -> (Vec<Option<TestId>>, TestId) {
        let mut cache = self.lock();
        cache.retain(|other, _| {
            other.project != era.project || other.freed_tests >= era.freed_tests
        });
        let known = cache.entry(era).or_default();
        (keys.map(|key| known.by_key.get(&key).copied()).collect(), known.next)
    }

    /// Takes in the keys of the ids from `gap.end` on, if they continue what is cached. The ids in
    /// the gap have been freed.
    fn extend(&self, era: Era, gap: Range<TestId>, keys: impl ExactSizeIterator<Item = Digest>) {
        let mut cache = self.lock();
        if cache.values().map(|ids| ids.by_key.len()).sum::<usize>() + keys.len() > self.capacity {
            cache.retain(|&other, _| other == era);
        }
        let Ids { by_key, next } = cache.entry(era).or_default();
        let cached = *next;
        let room = self.capacity - by_key.len();
        if cached < gap.start {
            return;
        }
        by_key.reserve(keys.len().min(room));
        for (key, id) in keys.zip((gap.end.0..).map(TestId)).filter(|&(_, id)| id >= cached) {
            if by_key.len() == self.capacity {
                break;
            }
            by_key.extend((key != test_names::FREED_KEY).then_some((key, id)));
            *next = TestId(id.0 + 1);
        }
        if room > 0 && by_key.len() == self.capacity {
            tracing::warn!(
                "too many test names to cache; do they hold a time, a path or a random value?"
            );
        }
    }
}

impl Store {
    /// Calls `visit` with each stored key from the page of `from` on.
    async fn scan_keys(
        &self,
        db: &mut Db,
        era: Era,
        from: TestId,
        mut visit: impl FnMut(Digest, TestId),
    ) -> Result<()> {
        let mut next_page = from.0 / TESTS_PER_PAGE;
        loop {
            let pages = test_names::key_pages(db, era.project, next_page).await?;
            for (number, keys) in &pages {
                let first = TestId(number * TESTS_PER_PAGE);
                let keys = keys.as_chunks().0.iter().map(|&key| Digest(key));
                let named =
                    keys.clone().zip(first.0..).filter(|&(key, _)| key != test_names::FREED_KEY);
                named.for_each(|(key, id)| visit(key, TestId(id)));
                self.test_ids.extend(era, TestId(next_page * TESTS_PER_PAGE)..first, keys);
                next_page = number + 1;
            }
            if pages.len() < PAGES_PER_QUERY as usize {
                return Ok(());
            }
        }
    }

    pub(crate) async fn test_id(&self, project: ProjectId, key: Digest) -> Result<Option<TestId>> {
        let sql = "SELECT freed_tests FROM projects WHERE id = $1";
        let freed_tests =
            self.pools.reader().one(sql, args![project], |row| row.get("freed_tests")).await?;
        let era = Era { project, freed_tests };
        let (cached, uncached) = self.test_ids.look_up(era, [key].into_iter());
        let mut found = cached[0];
        if found.is_none() {
            let note = |stored, id| found = found.or((stored == key).then_some(id));
            self.scan_keys(&mut self.pools.reader(), era, uncached, note).await?;
        }
        Ok(found)
    }

    /// The id of each case. New tests get one stretch of ids, in a transaction of their own, so
    /// that a report's results stay side by side whatever else is being written. They hold only while
    /// the era lasts.
    pub(crate) async fn test_ids(&self, era: Era, cases: &[Case]) -> Result<Vec<TestId>> {
        let project = era.project;
        let (cached, uncached) = self.test_ids.look_up(era, cases.iter().map(|case| case.key));
        if cached.iter().all(Option::is_some) {
            return Ok(cached.into_iter().flatten().collect());
        }
        let unknown = cases.iter().zip(&cached).filter(|(_, id)| id.is_none());
        let mut missing = foldhash::HashMap::with_capacity_and_hasher(
            unknown.clone().count(),
            Default::default(),
        );
        missing.extend(unknown.map(|(case, _)| (case.key, None::<TestId>)));

        let (mut db, locked) = self.lock_project(project).await?;
        let note = |key, id| missing.get_mut(&key).into_iter().for_each(|found| *found = Some(id));
        self.scan_keys(&mut db, era, uncached, note).await?;
        let first_new = TestId(locked.test_count);
        let mut new = Vec::new();
        let mut ids = Vec::with_capacity(cases.len());
        for (case, cached) in cases.iter().zip(cached) {
            ids.push(cached.unwrap_or_else(|| {
                *missing.entry(case.key).or_default().get_or_insert_with(|| {
                    new.push(case);
                    TestId(first_new.0 + new.len() as u32 - 1)
                })
            }));
        }
        drop(missing);
        if !new.is_empty() {
            test_names::append(&mut db, project, first_new, &new).await?;
            let test_count = first_new.0 + new.len() as u32;
            db.execute(
                "UPDATE projects SET test_count = $2 WHERE id = $1",
                args![project, test_count],
            )
            .await?;
        }
        db.commit().await?;
        self.test_ids.extend(era, first_new..first_new, new.iter().map(|case| case.key));
        Ok(ids)
    }
}

#[cfg(test)]
mod cache_tests {
    use steady_core::model::enums::Verdict;

    use super::*;
    use crate::Durability;

    #[tokio::test]
    async fn ids_are_the_same_past_the_end_of_the_cache() {
        let folder = tempfile::tempdir().unwrap();
        let mut store =
            Store::open(folder.path().join("db").to_str().unwrap(), Durability::Temporary)
                .await
                .unwrap();
        store.test_ids = TestIdCache { capacity: 300, ..TestIdCache::default() }.into();
        let project = store.project_or_create(&"a/b".parse().unwrap(), &[]).await.unwrap();
        let era = Era::from(&project);
        let project = project.id;
        let case =
            |number: u32| Case::new("suite".into(), &number.to_string(), Verdict::Passed, None);
        for numbers in [0..100, 50..700, 0..900, 600..650] {
            let cases: Vec<Case> = numbers.clone().map(case).collect();
            assert_eq!(
                store.test_ids(era, &cases).await.unwrap(),
                Vec::from_iter(numbers.map(TestId))
            );
        }
        assert_eq!(store.test(project, case(899).key).await.unwrap().unwrap().name, "899");
        assert_eq!(store.test(project, case(900).key).await.unwrap(), None);
    }
}
