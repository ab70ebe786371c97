//! Keeps each project's findings in step with its runs.
//!
//! Findings live in memory and follow from the database alone, so every server has the same.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use steady_core::analysis::{Analysis, HistoryWindow, Memory, Quarantines, Settings};
use steady_core::model::ids::{ProjectId, TestId};
use steady_core::model::results::TestResult;
use steady_core::model::run::Run;
use steady_core::verdict::changes::Changed;
use steady_store::Project;

use crate::answers::{ListCache, Memo, SlowdownCache};
use crate::locking::lock;
use crate::web::{App, RequestContext, WebError, WebResult, now};

/// The empty name holds the runs that named no branch.
const USUAL_DEFAULT_BRANCHES: [&str; 5] = ["main", "master", "develop", "trunk", ""];

/// Findings that take no longer than this are always waited for.
const MAX_AWAITED_ANALYSIS: Duration =
    Duration::from_millis(if cfg!(debug_assertions) { 2000 } else { 100 });
const MAX_STALENESS: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct ProjectCaches(Mutex<HashMap<ProjectId, Arc<ProjectCache>>>);

#[derive(Default)]
pub struct ProjectCache {
    latest: Mutex<Option<Judged>>,
    /// Held while judging, so that many waiting requests share one pass.
    judging: tokio::sync::Mutex<()>,
    pub slowdowns: SlowdownCache,
    /// The revision that the slowdowns of a large project have caught up with.
    pub slowdowns_revision: AtomicI64,
    /// Between two sides of one job.
    pub changes: Memo<Changed>,
    /// Each run's slowest tests.
    pub slowest: Memo<(TestId, TestResult)>,
    /// Of each commit that the analysis does not hold.
    pub unjudged_runs: Memo<Run>,
    pub lists: ListCache,
}

#[derive(Clone)]
struct Judged {
    /// As it was when the analysis were begun.
    project: Project,
    analysis: Arc<Analysis>,
    memory: Arc<Memory>,
    took: Duration,
    ended: Instant,
}

impl ProjectCaches {
    pub fn of(&self, project: ProjectId) -> Arc<ProjectCache> {
        lock(&self.0).entry(project).or_default().clone()
    }

    /// Forgets the projects that have been deleted, on any server.
    pub fn keep_only(&self, projects: &[Project]) {
        lock(&self.0).retain(|&id, _| projects.iter().any(|project| project.id == id));
    }

    pub fn is_unjudged(&self, project: &Project) -> bool {
        self.of(project.id).current(project).is_none()
    }

    pub fn is_untimed(&self, project: &Project) -> bool {
        self.of(project.id).slowdowns_revision.load(Ordering::Relaxed) < project.revision
    }
}

impl ProjectCache {
    fn current(&self, project: &Project) -> Option<Arc<Analysis>> {
        let Judged { project: judged, analysis, .. } = lock(&self.latest).clone()?;
        let is_current = judged.revision > project.revision
            || (judged.revision, &judged.default_branch)
                == (project.revision, &project.default_branch);
        (is_current && !analysis.settings.quarantines.is_outdated(now())).then_some(analysis)
    }
}

impl App {
    /// How much accepted work this server's answers do not reflect yet.
    pub async fn pending(&self) -> WebResult<u64> {
        let queued = self.store.pending().await?;
        let projects = self.store.projects().await?;
        if projects.iter().any(|project| self.caches.is_unjudged(project)) {
            // Another server may have taken the write.
            self.written.notify_one();
        }
        let behind = projects.iter().filter(|project| {
            self.caches.is_unjudged(project)
                || self.caches.is_untimed(project)
                || project.has_weeks_to_remember()
        });
        Ok(queued + behind.count() as u64)
    }

    /// Behind a proxy, another server may have said that nothing is pending, so the API must not lag.
    pub fn must_be_current(&self, here: &RequestContext) -> bool {
        self.lease.has_replicas() && here.is_api()
    }

    /// Findings that reflect at least this state of the project.
    pub async fn analysis(&self, project: &Project) -> WebResult<Arc<Analysis>> {
        match self.caches.of(project.id).current(project) {
            Some(analysis) => Ok(analysis),
            // In a task of its own, the work outlives a request that gives up.
            None => tokio::spawn(judge(self.clone(), project.clone()))
                .await
                .map_err(WebError::unavailable)?,
        }
    }

    /// The same, but while uploads keep a large project's findings changing, those of a moment
    /// ago will do, unless the very commit or pull that is asked about has changed since.
    pub async fn recent_analysis(
        &self,
        project: &Project,
        here: &RequestContext,
    ) -> WebResult<Arc<Analysis>> {
        let is_busy = |judged: &Judged| {
            judged.took > MAX_AWAITED_ANALYSIS
                && judged.ended.elapsed() < MAX_STALENESS.max(5 * judged.took)
        };
        let latest = lock(&self.caches.of(project.id).latest).clone();
        if let Some(Judged { project: judged, analysis, .. }) =
            latest.filter(is_busy).filter(|_| here.can_be_behind() && !self.must_be_current(here))
        {
            let (commit, pull) = (here.segment("sha").ok(), here.segment("number").ok());
            let is_general = commit.is_none() && pull.is_none();
            if is_general
                || !self
                    .store
                    .has_changed(project.id, judged.revision, commit.as_ref(), pull)
                    .await?
            {
                return Ok(analysis);
            }
        }
        self.analysis(project).await
    }
}

async fn judge(app: App, wanted: Project) -> WebResult<Arc<Analysis>> {
    let cache = app.caches.of(wanted.id);
    let _judging = cache.judging.lock().await;
    if let Some(analysis) = cache.current(&wanted) {
        return Ok(analysis);
    }
    let started = Instant::now();
    let project = app.store.project(&wanted.name).await?;
    let project = project.filter(|latest| latest.id == wanted.id).unwrap_or(wanted);
    let start = HistoryWindow::window_start(project.latest_run_at.unwrap_or_default());
    // A window that moves back takes in runs that the history window has dropped.
    let known =
        lock(&cache.latest).clone().filter(|judged| judged.analysis.history_window.start <= start);
    let memory = match known
        .as_ref()
        .filter(|judged| judged.project.memory_revision == project.memory_revision)
    {
        Some(judged) => judged.memory.clone(),
        None => Arc::new(app.store.memory(project.id).await?),
    };
    let (after, mut history_window) = match known {
        Some(judged) => (Some(judged.project.revision), judged.analysis.history_window.clone()),
        None => (None, HistoryWindow::default()),
    };
    app.store.update_history_window(project.id, &mut history_window, after, start).await?;
    let (jobs, settings) = (app.store.jobs(project.id).await?, settings(&app, &project).await?);
    let remembered = memory.clone();
    let analysis = tokio::task::spawn_blocking(move || {
        Arc::new(Analysis::new(history_window, &remembered, jobs, settings))
    });
    let analysis = analysis.await.map_err(WebError::unavailable)?;
    if SlowdownCache::can_be_waited_for(&analysis) {
        cache.slowdowns_revision.store(project.revision, Ordering::Relaxed);
    }
    let judged = Judged {
        project,
        analysis: analysis.clone(),
        memory,
        took: started.elapsed(),
        ended: Instant::now(),
    };
    let outdated = lock(&cache.latest).replace(judged);
    tokio::task::spawn_blocking(|| drop(outdated));
    Ok(analysis)
}

pub async fn settings(app: &App, project: &Project) -> WebResult<Settings> {
    let config = app.config.project(&project.name);
    Ok(Settings {
        default_branch: default_branch(app, project).await?,
        branches: config.branches.clone(),
        summary_jobs: config.summaries.clone(),
        strict: config.strict,
        quarantines: Quarantines::active(&app.store.quarantines(project.id).await?, now()),
    })
}

async fn default_branch(app: &App, project: &Project) -> WebResult<String> {
    let configured = app.config.project(&project.name).default_branch.as_ref();
    if let Some(name) = configured.or(project.default_branch.as_ref()) {
        return Ok(name.clone());
    }
    let branches = app.store.branches(project.id).await?;
    let exists = |name: &&str| branches.iter().any(|branch| branch.name == *name);
    Ok(match USUAL_DEFAULT_BRANCHES.into_iter().find(exists) {
        Some(name) => name.into(),
        // Any other branch may be somebody's experiment, so only a base is trusted to be the default.
        None => app.store.usual_base_branch(project.id).await?.unwrap_or("main".into()),
    })
}
