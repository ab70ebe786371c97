//! Remembers what was read or worked out from some runs, for as long as the runs stay the same.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use foldhash::quality::FixedState;
use steady_core::model::run::Run;

use super::Scope;
use crate::locking::lock;
use crate::web::WebResult;

/// How much each of a memo's two generations holds, apart from what its items point to.
const MAX_BYTES: usize = 8 << 20;

/// What has not been asked for in a whole generation is forgotten.
pub struct Memo<T>(Mutex<Generations<T>>);

struct Generations<T> {
    young: HashMap<u64, Arc<[T]>>,
    old: HashMap<u64, Arc<[T]>>,
    bytes: usize,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::new(Generations { young: HashMap::new(), old: HashMap::new(), bytes: 0 }))
    }
}

impl<T> Memo<T> {
    /// Without a `version`, nothing is remembered.
    pub async fn get(
        &self,
        version: Option<u64>,
        work: impl Future<Output = WebResult<Vec<T>>>,
    ) -> WebResult<Arc<[T]>> {
        let Some(version) = version else { return Ok(work.await?.into()) };
        if let Some(known) = lock(&self.0).young.get(&version) {
            return Ok(known.clone());
        }
        let old = lock(&self.0).old.remove(&version);
        let found = match old {
            Some(known) => known,
            None => work.await?.into(),
        };
        let mut memo = lock(&self.0);
        if memo.bytes > MAX_BYTES {
            (memo.old, memo.bytes) = (std::mem::take(&mut memo.young), 0);
        }
        memo.bytes += size_of_val(&*found) + 100;
        memo.young.insert(version, found.clone());
        Ok(found)
    }
}

impl Scope {
    /// Changes with the results or the standing of any run. `None` unless the analysis knows them all.
    pub fn version(&self, lists: &[&[&Run]]) -> Option<u64> {
        let of_run = |run: &&Run| {
            Some((run.id, self.analysis.summary_of(run)?.revision, run.standing.latest))
        };
        let versions: Vec<Vec<_>> =
            lists.iter().map(|runs| runs.iter().map(of_run).collect()).collect::<Option<_>>()?;
        Some(FixedState::default().hash_one(versions))
    }
}
