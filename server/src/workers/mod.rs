//! Work that follows from a write but is not part of it. It is queued in the database, so it
//! survives a restart. Every server judges for itself; the holder of the lease does all else.

pub mod alerts;

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use steady_core::model::ids::ProjectName;
use steady_store::Project;
use tokio::task::JoinSet;

use crate::answers::Scope;
use crate::config::ProjectConfig;
use crate::forge::sync::Syncer;
use crate::forge::write_back::Writer;
use crate::forge::{Credentials, Repository, inbox, notes, write_back};
use crate::web::{App, RequestContext, WebResult, now};
use crate::{lease, remembering};

/// For what another server or a command has written.
const POLL: Duration = Duration::from_secs(1);

const SLOWDOWNS_AT_LEAST_EVERY: Duration = Duration::from_secs(300);
const MAX_REST: Duration = Duration::from_millis(800);

/// The work stops when the set is dropped.
pub async fn start(app: &App) -> anyhow::Result<JoinSet<()>> {
    app.store.retry_deliveries().await?;
    for name in app.config.projects.keys() {
        check_credentials(app, name).await?;
    }
    app.lease.renew(&app.store).await.context("cannot ask for the lease")?;
    let mut tasks = JoinSet::new();
    tasks.spawn(lease::keep(app.clone(), start_sole_tasks));
    tasks.spawn(work(app.clone()));
    Ok(tasks)
}

fn credentials(config: &ProjectConfig) -> anyhow::Result<Credentials> {
    let credentials = Credentials::configured(config)?;
    ensure!(
        !config.writes_to_forge() || !matches!(credentials, Credentials::Anonymous),
        "write_back and reruns need token_env, or app_id and app_key_env; set them and start again"
    );
    Ok(credentials)
}

/// Starts the connection page afresh, since a restart may have mended what it complains of.
async fn check_credentials(app: &App, name: &ProjectName) -> steady_store::Result<()> {
    let config = app.config.project(name);
    if config.forge.is_none() {
        return Ok(());
    }
    let project = app.store.project_or_create(name, &config.rules).await?.id;
    let problem = credentials(config).err().map(|error| error.to_string());
    if let Some(error) = &problem {
        tracing::warn!(project = %name, error, "not polling the forge");
    }
    app.store.note(project, &notes::problem("the credentials"), problem.as_deref(), now()).await?;
    for what in write_back::PROBLEMS {
        app.store.note(project, &notes::problem(what), None, now()).await?;
    }
    Ok(())
}

/// Follows each forge that there are credentials for, and sees to alerts and retention.
async fn start_sole_tasks(app: App) -> anyhow::Result<JoinSet<()>> {
    let mut tasks = JoinSet::new();
    for (name, config) in &app.config.projects {
        let Some(repository) = Repository::of(name, config) else { continue };
        if matches!(credentials(config), Ok(Credentials::Anonymous) | Err(_)) {
            continue;
        }
        let syncer = Syncer::new(&app, name, repository.clone(), credentials(config)?).await?;
        // With a connection of its own, a write does not wait behind a backfill.
        if config.writes_to_forge() {
            let writer =
                Writer::new(&app, (name, syncer.project), repository, credentials(config)?)?;
            tasks.spawn(writer.follow());
        }
        tasks.spawn(syncer.follow());
    }
    tasks.spawn(crate::workers::alerts::follow(app.clone()));
    tasks.spawn(crate::retention::follow(app.clone()));
    Ok(tasks)
}

async fn work(app: App) {
    let mut timed_at = Instant::now();
    loop {
        if app.lease.is_held()
            && let Err(error) = catch_up(&app).await
        {
            tracing::error!(%error, "cannot work through the queue; will retry");
        }
        if app.lease.is_held() {
            remember_all(&app).await;
        }
        match judge_all(&app, &mut timed_at).await {
            // Uploads keep most of the machine; a request that needs findings does not wait for this.
            Ok(took) => tokio::time::sleep((4 * took).min(took.max(MAX_REST))).await,
            Err(error) => tracing::error!(%error, "cannot judge the latest runs; will retry"),
        }
        let _ = tokio::time::timeout(POLL, app.written.notified()).await;
    }
}

async fn remember_all(app: &App) {
    // The other work reports a database that is away.
    for project in app.store.projects().await.unwrap_or_default() {
        match remembering::work(app, &project).await {
            Ok(true) => app.written.notify_one(),
            Ok(false) => {}
            Err(error) => {
                tracing::error!(project = %project.name, %error, "cannot bring evidence up to date; will retry");
            }
        }
    }
}

/// `timed_at` is when slowdowns were last looked for, which a stream of uploads puts off.
/// A project that fails is left for the next round, and holds up no other.
async fn judge_all(app: &App, timed_at: &mut Instant) -> WebResult<Duration> {
    let started = Instant::now();
    let projects = app.store.projects().await?;
    app.caches.keep_only(&projects);
    let mut judged = HashMap::new();
    for project in &projects {
        match app.analysis(project).await {
            Ok(_) => _ = judged.insert(project.id, project.revision),
            Err(error) => {
                tracing::error!(project = %project.name, %error, "cannot judge the latest runs; will retry");
            }
        }
    }
    let took = started.elapsed();
    let is_overdue = timed_at.elapsed() > SLOWDOWNS_AT_LEAST_EVERY;
    for latest in app.store.projects().await? {
        let Some(&revision) = judged.get(&latest.id) else { continue };
        let has_paused = revision == latest.revision;
        if app.caches.is_untimed(&latest) && (has_paused || is_overdue) {
            let is_interrupted = async {
                app.written.notified().await;
                app.written.notify_one();
            };
            let outcome = tokio::select! {
                biased;
                outcome = find_slowdowns(app, &latest) => outcome,
                () = is_interrupted, if !is_overdue => break,
            };
            if let Err(error) = outcome {
                tracing::error!(project = %latest.name, %error, "cannot look for slowdowns; will retry");
            }
            *timed_at = Instant::now();
        }
    }
    Ok(took)
}

async fn find_slowdowns(app: &App, project: &Project) -> WebResult<()> {
    Scope::new(app, project.clone(), RequestContext::nowhere(app))
        .await?
        .refresh_slowdowns()
        .await?;
    app.caches.of(project.id).slowdowns_revision.store(project.revision, Ordering::Relaxed);
    Ok(())
}

/// Works until nothing is queued. After an error it goes on with the other projects, and then
/// returns the first.
pub async fn catch_up(app: &App) -> steady_store::Result<()> {
    let mut outcome = inbox::process_all(app).await;
    if app.store.pending().await? > 0 {
        for project in app.store.projects().await? {
            outcome = outcome.and(derive_stale(app, &project).await);
        }
    }
    outcome
}

async fn derive_stale(app: &App, project: &Project) -> steady_store::Result<()> {
    let rules = &app.config.project(&project.name).rules;
    while app.store.refresh_stale(project.id, rules).await? {}
    Ok(())
}
