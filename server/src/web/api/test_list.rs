//! `GET tests` and `tests/{id}`

use std::collections::BTreeMap;

use axum::Json;
use serde::Serialize;
use steady_core::analysis::TestJobStatus;
use steady_core::model::ids::{JobId, TestId};
use steady_core::model::run::Run;
use steady_core::model::{enums, results};
use steady_core::stats::Rate;
use steady_store::TestQuery;
use utoipa::ToSchema;

use super::list::{List, Paging};
use super::notes::Note;
use crate::answers::Scope;
use crate::web::WebResult;
use crate::wire::model::{Counts, Target, Test, TestState, Verdict};

const COMMITS: u32 = 100;

#[derive(Serialize, ToSchema)]
pub struct TestWithJobs {
    #[serde(flatten)]
    test: Test,
    /// The jobs that reported it in the branch's recent commits, up to 100, or that judge it.
    jobs: Vec<TestInJob>,
    #[serde(flatten)]
    note: Note,
}

#[derive(Serialize, ToSchema)]
pub struct TestInJob {
    job: String,
    target: Target,
    state: TestState,
    /// Its flakes over 30 days, on the branch and its pulls, and those with its clean passes.
    flakes: u64,
    runs: u64,
    /// How many more passes in a row would prove a flaky test fixed.
    passes_to_prove_a_fix: Option<u32>,
    owner: Option<String>,
    /// Its worst verdict in the latest attempts on the newest commit that has one.
    last_verdict: Option<Verdict>,
    results: Counts,
}

/// Finds tests, in the order in which they were first seen.
#[utoipa::path(
    get, path = "/tests", operation_id = "list_tests",
    params(
        Paging,
        ("q" = Option<String>, Query, description = "Any part of the suite or the name, ignoring case"),
        ("suite" = Option<String>, Query, description = "Exactly this suite"),
    ),
    responses((status = 200, description = "A page of tests", body = List<Test>)),
)]
pub async fn list(scope: Scope) -> WebResult<Json<List<Test>>> {
    let here = &scope.here;
    let (paging, after) = (Paging::of(here)?, here.parsed("after")?.map(TestId));
    let query =
        TestQuery { text: here.text("q"), suite: here.get("suite"), after, limit: paging.probe() };
    let mut ids = scope.store().find_tests(scope.project.id, query).await?;
    let next = paging.cut(here, &mut ids, |id| id.0.to_string());
    let tests = scope.tests(ids.clone()).await?;
    Ok(next.after(ids.into_iter().map(|id| (&tests[id]).into())))
}

/// One test, with its record in each job.
#[utoipa::path(
    get, path = "/tests/{id}", operation_id = "get_test",
    params(("branch" = Option<String>, Query, description = "Instead of the default branch")),
    responses((status = 200, description = "The test", body = TestWithJobs)),
)]
pub async fn one(scope: Scope) -> WebResult<Json<TestWithJobs>> {
    let test = scope.named_test().await?;
    let branch = scope.asked_branch();
    let history = scope.recent_history(Some(branch), COMMITS).await?;
    let unjudged =
        history.runs().filter(|run| run.has_report && scope.analysis.summary_of(run).is_none());
    let stored =
        scope.store().results_of(&Vec::from_iter(unjudged.map(|run| run.id)), &[test.id]).await?;
    let verdict = |run: &Run| match scope.analysis.summary_of(run) {
        Some(entry) => entry.verdict(test.id),
        None => Some(stored.get(&run.id)?.get(test.id)?.verdict()),
    };

    let record = scope.analysis.record(scope.analysis.branch(branch), test.id);
    let mut by_job = BTreeMap::<JobId, Vec<(_, enums::Verdict)>>::new();
    record.jobs.iter().for_each(|job| drop(by_job.insert(job.lane.job, Vec::new())));
    for (age, entry) in history.0.iter().enumerate() {
        for run in &entry.runs {
            if let Some(verdict) = verdict(run) {
                let recency = (std::cmp::Reverse(age), run.standing.latest);
                by_job.entry(run.job).or_default().push((recency, verdict));
            }
        }
    }
    let mut by_job = Vec::from_iter(by_job);
    by_job.sort_by_key(|&(id, _)| {
        (&scope.jobs[id].name, &scope.jobs[id].target, &scope.jobs[id].workflow)
    });
    let jobs = by_job.into_iter().map(|(id, verdicts)| {
        let lanes = || record.jobs.iter().filter(|job| job.lane.job == id);
        let (worst, rate) =
            (lanes().min_by_key(|job| job.state), lanes().map(|job| job.rate).sum::<Rate>());
        TestInJob {
            job: scope.jobs[id].name.clone(),
            target: (&scope.jobs[id].target).into(),
            state: TestState(worst.map_or(enums::TestState::Stable, |job| job.state)),
            flakes: rate.count,
            runs: rate.total,
            passes_to_prove_a_fix: worst.and_then(TestJobStatus::passes_to_go),
            owner: scope.owner(Some(&test), id).map(Into::into),
            last_verdict: verdicts.iter().max().map(|&(_, verdict)| Verdict(verdict)),
            results: verdicts
                .iter()
                .map(|&(_, verdict)| verdict)
                .collect::<results::Counts>()
                .into(),
        }
    });
    let jobs = jobs.collect();
    let note = scope.notes().await?.remove(&test.key().to_string()).unwrap_or_default().into();
    Ok(Json(TestWithJobs { test: (&test).into(), jobs, note }))
}
