//! What a server keeps in memory of each project. All of it follows from the database.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use moka::future::Cache;
use moka::policy::EvictionPolicy;
use steady_core::analysis::slowdowns::Slowdown;
use steady_core::analysis::{Analysis, Lane, Memory};
use steady_core::model::ids::{ProjectId, RunId, TestId};
use steady_core::model::results::TestResult;
use steady_core::model::run::Run;
use steady_core::project::lists::Lists;
use steady_core::verdict::changes::Changed;
use steady_store::{Imported, Project};

use crate::clock::now;
use crate::error::Result;
use crate::locking::lock;

/// How much each cache of lists holds, apart from what its items point to.
const MAX_LIST_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct ProjectCaches(Mutex<HashMap<ProjectId, Arc<ProjectCache>>>);

pub struct ProjectCache {
    pub(crate) latest: Mutex<Option<CachedAnalysis>>,
    /// Held while analysing, so that many waiting requests share one pass.
    pub(crate) analysing: tokio::sync::Mutex<()>,
    /// By branch and lane.
    pub(crate) slowdowns: Cache<(String, Lane), CachedSlowdowns>,
    /// The revision that the slowdowns of a large project have caught up with.
    pub(crate) slowdowns_revision: AtomicI64,
    /// What changed in a job between two commits.
    pub(crate) changes: VersionedLists<Changed>,
    /// Each run's slowest tests.
    pub(crate) slowest: VersionedLists<(TestId, TestResult)>,
    /// The runs of each commit that the analysis does not hold.
    pub(crate) older_runs: VersionedLists<Run>,
    /// The imported lists joined to the tests, by the import and the number of tests.
    pub(crate) lists: Cache<(Imported, u32), Arc<Lists>>,
}

#[derive(Clone)]
pub(crate) struct CachedAnalysis {
    /// As it was when the analysis began.
    pub project: Project,
    pub analysis: Arc<Analysis>,
    pub memory: Arc<Memory>,
    /// Requests need not wait for the next one while uploads keep coming.
    pub is_large: bool,
    pub took: Duration,
    pub ended: Instant,
}

#[derive(Clone)]
pub(crate) struct CachedSlowdowns {
    /// A hash of the lane's runs.
    pub version: u64,
    /// Each with its last fast run and its first slow one.
    pub slowdowns: Arc<[(Slowdown, [RunId; 2])]>,
}

/// Lists that were read or worked out from some runs, by a hash that changes when those runs do.
pub(crate) struct VersionedLists<T>(Cache<u64, Arc<[T]>>);

impl<T: Send + Sync + 'static> VersionedLists<T> {
    fn new() -> Self {
        let bytes =
            |_: &u64, list: &Arc<[T]>| (size_of_val(&**list) + 100).try_into().unwrap_or(u32::MAX);
        Self(Cache::builder().max_capacity(MAX_LIST_BYTES).weigher(bytes).build())
    }

    /// Without a `version`, nothing is kept.
    pub async fn get(
        &self,
        version: Option<u64>,
        work: impl Future<Output = Result<Vec<T>>>,
    ) -> Result<Arc<[T]>> {
        let work = async { work.await.map(Arc::from) };
        match version {
            Some(version) => self.0.try_get_with(version, work).await.map_err(Arc::unwrap_or_clone),
            None => work.await,
        }
    }
}

impl Default for ProjectCache {
    fn default() -> Self {
        Self {
            latest: Mutex::default(),
            analysing: tokio::sync::Mutex::default(),
            slowdowns: Cache::builder().build(),
            slowdowns_revision: AtomicI64::default(),
            changes: VersionedLists::new(),
            slowest: VersionedLists::new(),
            older_runs: VersionedLists::new(),
            lists: Cache::builder().max_capacity(1).eviction_policy(EvictionPolicy::lru()).build(),
        }
    }
}

impl ProjectCaches {
    pub fn of(&self, project: ProjectId) -> Arc<ProjectCache> {
        lock(&self.0).entry(project).or_default().clone()
    }

    /// Forgets the projects that have been deleted, on any server.
    pub fn keep_only(&self, projects: &[Project]) {
        lock(&self.0).retain(|&id, _| projects.iter().any(|project| project.id == id));
    }

    /// Whether the project has changed since its analysis.
    pub fn needs_analysis(&self, project: &Project) -> bool {
        self.of(project.id).current(project).is_none()
    }

    /// Whether the project has changed since its slowdowns were looked for.
    pub fn needs_slowdowns(&self, project: &Project) -> bool {
        self.of(project.id).slowdowns_revision.load(Ordering::Relaxed) < project.revision
    }
}

impl ProjectCache {
    /// The latest analysis, if it reflects this state of the project.
    pub(crate) fn current(&self, project: &Project) -> Option<Arc<Analysis>> {
        let CachedAnalysis { project: analysed, analysis, .. } = lock(&self.latest).clone()?;
        let is_current = analysed.revision > project.revision
            || (analysed.revision, &analysed.default_branch)
                == (project.revision, &project.default_branch);
        (is_current && !analysis.settings.quarantines.is_outdated(now())).then_some(analysis)
    }
}
