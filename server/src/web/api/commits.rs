//! `GET commits` and `commits/{sha}`

use std::collections::BTreeMap;

use axum::Json;
use serde::Serialize;
use steady_core::digest::Digest;
use steady_core::model::{enums, run};
use steady_core::verdict::readiness::{Assessment, state_counts};
use utoipa::ToSchema;

use super::list::{List, Paging};
use crate::answers::{Scope, TestedCommit};
use crate::web::WebResult;
use crate::wire::model::{Counts, DeviceOrigin, Readiness, RunState, Target, Testedness};

#[derive(Serialize, ToSchema)]
pub struct Commit {
    sha: String,
    parent: Option<String>,
    title: Option<String>,
    committed_at: Option<String>,
    /// Its page on the forge.
    url: Option<String>,
    branch: Option<String>,
    pr: Option<u32>,
    readiness: Readiness,
    reason: String,
    /// How many of the latest attempts are in each state. States with none are left out.
    #[schema(value_type = BTreeMap<String, u32>)]
    counts: BTreeMap<enums::RunState, u32>,
}

#[derive(Serialize, ToSchema)]
pub struct CommitWithRuns {
    #[serde(flatten)]
    commit: Commit,
    /// Every attempt.
    runs: Vec<Run>,
    /// Each target that it ran on, or that its branch does.
    coverage: Vec<Coverage>,
}

#[derive(Serialize, ToSchema)]
pub struct Coverage {
    target: Target,
    state: Testedness,
}

#[derive(Serialize, ToSchema)]
pub struct Run {
    /// Names it among the runs of its commit, for deleting it.
    key: String,
    /// As it was sent.
    name: String,
    workflow: Option<String>,
    event: Option<String>,
    build: Option<String>,
    job: String,
    target: Target,
    device_origin: Option<DeviceOrigin>,
    branch: Option<String>,
    pr: Option<u32>,
    shard: Option<u32>,
    shards: Option<u32>,
    attempt: u32,
    /// No later attempt or build has replaced it.
    latest: bool,
    state: RunState,
    seconds: Option<f64>,
    queue_seconds: Option<f64>,
    runner: Option<String>,
    url: Option<String>,
    /// `token NAME (ID)`, `admin`, `GitHub Actions` or `the forge`. Empty for uploads from before 0.2.
    sent_by: Vec<String>,
    tests: u32,
    /// Its results were read from its log, not from a report.
    from_log: bool,
    /// Set if that log names only failures: how many tests passed besides `tests`.
    unnamed_passes: Option<u32>,
    results: Counts,
    /// Refused files, and faults that no test shows.
    problems: Vec<String>,
    /// Of the first error in the log of a failed run.
    diagnosis: Option<Diagnosis>,
}

#[derive(Serialize, ToSchema)]
pub struct Diagnosis {
    /// `machine`, `unsure` or `code`
    blame: &'static str,
    kind: String,
    /// The lines that decided.
    lines: String,
}

impl Commit {
    fn new(
        scope: &Scope,
        TestedCommit { commit, runs, .. }: &TestedCommit,
        assessment: Assessment,
    ) -> Self {
        let on_default = runs.iter().find(|run| run.history() == Some(&scope.default_branch));
        Self {
            sha: commit.sha.to_string(),
            url: scope.repository().map(|repository| repository.commit_url(&commit.sha)),
            parent: commit.parent.as_ref().map(ToString::to_string),
            title: commit.title.clone(),
            committed_at: commit.committed_at.map(|time| time.to_string()),
            branch: on_default
                .and_then(|run| run.branch.clone())
                .or(runs.iter().filter_map(|run| run.branch.clone()).min()),
            pr: runs.iter().filter_map(|run| run.pr).max(),
            readiness: Readiness(assessment.readiness),
            reason: assessment.reason,
            counts: state_counts(runs),
        }
    }
}

impl Run {
    fn new(scope: &Scope, run: &run::Run, key: Digest, sent_by: Vec<String>) -> Self {
        let job = &scope.jobs[run.job];
        let run::Run { name, workflow, event, build, branch, runner, url, problems, .. } =
            run.clone();
        Self {
            key: key.to_string(),
            name,
            workflow,
            event,
            build,
            job: job.name.clone(),
            target: (&job.target).into(),
            device_origin: run.device_origin.map(DeviceOrigin),
            branch,
            pr: run.pr,
            shard: run.shard,
            shards: run.shards,
            attempt: run.attempt,
            latest: run.standing.latest,
            state: RunState(run.state),
            seconds: run.seconds,
            queue_seconds: run.queue_seconds,
            runner,
            url,
            sent_by,
            tests: run.counts.tests(),
            from_log: run.from_log,
            unnamed_passes: run.unnamed_passes,
            results: run.counts.into(),
            diagnosis: run.diagnosis.clone().map(|found| Diagnosis {
                blame: found.blame.as_str(),
                kind: found.kind,
                lines: found.lines,
            }),
            problems: problems.unwrap_or_default().lines().map(Into::into).collect(),
        }
    }
}

/// The commits that have runs, newest first.
#[utoipa::path(
    get, path = "/commits", operation_id = "list_commits",
    params(Paging, ("branch" = Option<String>, Query, description = "Only this branch's history")),
    responses((status = 200, description = "A page of commits", body = List<Commit>)),
)]
pub async fn list(scope: Scope) -> WebResult<Json<List<Commit>>> {
    let (paging, after) = (Paging::of(&scope.here)?, scope.commit_in_query("after").await?);
    let mut history =
        scope.history(scope.here.get("branch"), after.as_ref(), paging.probe()).await?;
    let next = paging.cut(&scope.here, &mut history.0, |entry| entry.commit.sha.to_string());
    Ok(next.after(history.0.iter().map(|entry| Commit::new(&scope, entry, scope.assess(entry)))))
}

/// One commit with its runs. The sha may be abbreviated.
#[utoipa::path(
    get, path = "/commits/{sha}", operation_id = "get_commit",
    params(
        ("branch" = Option<String>, Query, description = "Only the runs in this branch's history"),
        ("pr" = Option<u32>, Query, description = "Without the runs of other pulls"),
    ),
    responses((status = 200, description = "The commit", body = CommitWithRuns)),
)]
pub async fn one(scope: Scope) -> WebResult<Json<CommitWithRuns>> {
    let entry = scope.named_commit().await?;
    let mut runs: Vec<&run::Run> = entry.runs.iter().collect();
    let keys = scope.store().run_keys(entry.commit.id).await?;
    let key = |run: &run::Run| keys.get(&run.id).copied().unwrap_or_default();
    runs.sort_by_cached_key(|&run| {
        let execution = (&run.event, run.shard, &run.build, run.attempt, &run.runner, run.state);
        (&run.workflow, &run.name, scope.target_of(run), execution, key(run))
    });
    let senders = scope.store().run_senders(entry.commit.id).await?;
    let sent_by = |run: &run::Run| senders.get(&run.id).into_iter().flatten().cloned().collect();
    let runs = runs.into_iter().map(|run| Run::new(&scope, run, key(run), sent_by(run))).collect();
    let coverage = scope.target_coverage(&entry.runs).into_iter();
    let coverage = coverage
        .map(|(target, _, state)| Coverage { target: target.into(), state: Testedness(state) })
        .collect();
    Ok(Json(CommitWithRuns {
        commit: Commit::new(&scope, &entry, scope.verdict(&entry).await?),
        runs,
        coverage,
    }))
}
