//! Keeps each project's analysis in step with its runs.
//!
//! An analysis lives in memory and follows from the database alone, so every server has the same.

pub mod memory;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use steady_core::analysis::{Analysis, HistoryWindow, Quarantines, Settings};
use steady_core::model::ids::Sha;
use steady_store::Project;

use crate::cache::CachedAnalysis;
use crate::clock::now;
use crate::error::{Error, Result};
use crate::locking::lock;
use crate::state::Service;

/// The empty name holds the runs that named no branch.
const USUAL_DEFAULT_BRANCHES: [&str; 5] = ["main", "master", "develop", "trunk", ""];

/// An analysis is always waited for if it has no more runs and results than this, or was this quick.
const MAX_AWAITED_RUNS: usize = 5000;
const MAX_AWAITED_ANALYSIS: Duration = Duration::from_millis(100);
const MAX_STALENESS: Duration = Duration::from_secs(2);
/// A request reads no more results than this for slowdowns.
pub(crate) const MAX_AWAITED_RESULTS: u64 = 1_000_000;

/// How closely an answer must follow the writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// While uploads keep a large project changing, the analysis of a moment ago will do, unless
    /// the very commit or pull that is asked about has changed since.
    Recent { commit: Option<Sha>, pull: Option<u32> },
    /// For what gates a merge, is part of a write or leaves the server.
    Current,
    /// The same, and a large project's slowdowns are waited for too.
    Complete,
}

/// How much accepted work this server's answers do not reflect yet.
pub async fn pending(service: &Service) -> Result<u64> {
    let queued = service.store.pending().await?;
    let projects = service.store.projects().await?;
    if projects.iter().any(|project| service.caches.needs_analysis(project)) {
        // Another server may have taken the write.
        service.written.notify_one();
    }
    let behind = projects.iter().filter(|project| {
        service.caches.needs_analysis(project)
            || service.caches.needs_slowdowns(project)
            || project.has_weeks_to_remember()
    });
    Ok(queued + behind.count() as u64)
}

/// An analysis that reflects at least this state of the project.
pub async fn current_analysis(service: &Service, project: &Project) -> Result<Arc<Analysis>> {
    match service.caches.of(project.id).current(project) {
        Some(analysis) => Ok(analysis),
        // In a task of its own, the work outlives a request that gives up.
        None => tokio::spawn(analyse(service.clone(), project.clone()))
            .await
            .map_err(Error::unavailable)?,
    }
}

pub async fn analysis_for(
    service: &Service,
    project: &Project,
    freshness: &Freshness,
) -> Result<Arc<Analysis>> {
    let is_busy = |latest: &CachedAnalysis| {
        latest.is_large
            && latest.took > MAX_AWAITED_ANALYSIS
            && latest.ended.elapsed() < MAX_STALENESS.max(5 * latest.took)
    };
    let latest = lock(&service.caches.of(project.id).latest).clone().filter(is_busy);
    if let (Freshness::Recent { commit, pull }, Some(latest)) = (freshness, latest) {
        let is_general = commit.is_none() && pull.is_none();
        if is_general
            || !service
                .store
                .has_changed(project.id, latest.project.revision, commit.as_ref(), *pull)
                .await?
        {
            return Ok(latest.analysis);
        }
    }
    current_analysis(service, project).await
}

/// Whether a request can afford to work out the slowdowns itself.
fn has_few_results(analysis: &Analysis) -> bool {
    let on_main = analysis.runs().iter().filter(|indexed| indexed.on_main());
    on_main.map(|indexed| u64::from(indexed.run().counts.passed)).sum::<u64>()
        <= MAX_AWAITED_RESULTS
}

/// Reads what has changed since the last analysis into its window, and analyses that whole.
async fn analyse(service: Service, wanted: Project) -> Result<Arc<Analysis>> {
    let cache = service.caches.of(wanted.id);
    let _analysing = cache.analysing.lock().await;
    if let Some(analysis) = cache.current(&wanted) {
        return Ok(analysis);
    }
    let started = Instant::now();
    let project = service.store.project(&wanted.name).await?;
    let project = project.filter(|latest| latest.id == wanted.id).unwrap_or(wanted);
    let start = HistoryWindow::window_start(project.latest_run_at.unwrap_or_default());
    // A window that moves back takes in runs that the history window has dropped.
    let known =
        lock(&cache.latest).clone().filter(|cached| cached.analysis.history_window.start <= start);
    let memory = match known
        .as_ref()
        .filter(|cached| cached.project.memory_revision == project.memory_revision)
    {
        Some(cached) => cached.memory.clone(),
        None => Arc::new(service.store.memory(project.id).await?),
    };
    let (after, mut history_window) = match known {
        Some(cached) => (Some(cached.project.revision), cached.analysis.history_window.clone()),
        None => (None, HistoryWindow::default()),
    };
    service.store.update_history_window(project.id, &mut history_window, after, start).await?;
    let jobs = service.store.jobs(project.id).await?;
    let settings = settings(&service, &project).await?;
    let remembered = memory.clone();
    let analysis = tokio::task::spawn_blocking(move || {
        Arc::new(Analysis::new(history_window, &remembered, jobs, settings))
    });
    let analysis = analysis.await.map_err(Error::unavailable)?;
    let has_few_results = has_few_results(&analysis);
    if has_few_results {
        cache.slowdowns_revision.store(project.revision, Ordering::Relaxed);
    }
    let cached = CachedAnalysis {
        project,
        analysis: analysis.clone(),
        memory,
        is_large: !has_few_results || analysis.runs().len() > MAX_AWAITED_RUNS,
        took: started.elapsed(),
        ended: Instant::now(),
    };
    let outdated = lock(&cache.latest).replace(cached);
    tokio::task::spawn_blocking(|| drop(outdated));
    Ok(analysis)
}

pub async fn settings(service: &Service, project: &Project) -> Result<Settings> {
    let config = service.config.project(&project.name);
    Ok(Settings {
        default_branch: default_branch(service, project).await?,
        branches: config.branches.clone(),
        summary_jobs: config.summaries.clone(),
        strict: config.strict,
        quarantines: Quarantines::active(&service.store.quarantines(project.id).await?, now()),
    })
}

async fn default_branch(service: &Service, project: &Project) -> Result<String> {
    let configured = service.config.project(&project.name).default_branch.as_ref();
    if let Some(name) = configured.or(project.default_branch.as_ref()) {
        return Ok(name.clone());
    }
    let branches = service.store.branches(project.id).await?;
    let exists = |name: &&str| branches.iter().any(|branch| branch.name == *name);
    Ok(match USUAL_DEFAULT_BRANCHES.into_iter().find(exists) {
        Some(name) => name.into(),
        // Any other branch may be somebody's experiment, so only a base is trusted to be the default.
        None => service.store.usual_base_branch(project.id).await?.unwrap_or("main".into()),
    })
}
