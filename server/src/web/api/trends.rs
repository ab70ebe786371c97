//! `GET trends/jobs`, `trends/tests/{id}`, `trends/regressions` and `trends/runners`

use std::num::NonZeroU32;

use axum::Json;
use serde::{Deserialize, Serialize};
use steady_core::analysis::calendar::{SUMMARY_DAYS, date};
use steady_core::digest::Digest;
use steady_core::model::time::to_the_millisecond;
use steady_service::context::ProjectContext;
use steady_service::queries::names::test_by_key;
use steady_service::queries::trends::open_trends;
use utoipa::{IntoParams, ToSchema};

use super::list::{List, ListParams, Pager};
use super::params::BranchParams;
use crate::web::error::WebResult;
use crate::web::extract::{Id, Path, Query, optional};
use crate::wire::model::{Target, Test};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Span {
    /// How many days, up to that of the project's latest run
    #[serde(default, deserialize_with = "optional")]
    #[param(value_type = Option<u32>, minimum = 1, default = 731)]
    days: Option<NonZeroU32>,
}

impl Span {
    fn days(&self) -> u32 {
        self.days.map_or(SUMMARY_DAYS as u32, NonZeroU32::get)
    }
}

#[derive(Serialize, ToSchema)]
pub struct JobDay {
    /// A date in UTC.
    day: String,
    job: String,
    workflow: String,
    target: Target,
    /// Every attempt on the branch itself that passed or failed.
    runs: u64,
    passed_runs: u64,
    /// Of a run.
    #[schema(required)]
    mean_seconds: Option<f64>,
    /// The largest run of each shard, added up.
    tests: u64,
    results: u64,
    failed_results: u64,
    /// Of its pulls, and of the untracked branches that are judged with it.
    pull_runs: u64,
    /// On the branch and its pulls.
    flakes: u64,
}

/// Each job's summary of each day, oldest first.
#[utoipa::path(
    get, path = "/trends/jobs", operation_id = "list_job_days", params(ListParams, BranchParams, Span),
    responses((status = 200, description = "A page of days", body = List<JobDay>)),
)]
pub async fn jobs(
    project: ProjectContext,
    pager: Pager,
    Query(branch): Query<BranchParams>,
    Query(span): Query<Span>,
) -> WebResult<Json<List<JobDay>>> {
    let trends = open_trends(&project, branch.name(&project), span.days()).await?;
    let jobs = trends.jobs().await?;
    let mut all = Vec::from_iter(trends.tallies(1).await?);
    all.sort_by_key(|&((day, job), _)| {
        (day, &jobs[job].name, &jobs[job].target, &jobs[job].workflow)
    });
    let (page, next) = pager.slice(all)?;
    Ok(next.after(page.into_iter().map(|((day, job), totals)| JobDay {
        day: date(day),
        job: jobs[job].name.clone(),
        workflow: jobs[job].workflow.clone(),
        target: (&jobs[job].target).into(),
        runs: totals.runs,
        passed_runs: totals.passed_runs,
        mean_seconds: totals.mean_seconds().map(to_the_millisecond),
        tests: totals.tests,
        results: totals.results,
        failed_results: totals.failed_results,
        pull_runs: totals.pull_runs,
        flakes: totals.flakes,
    })))
}

#[derive(Serialize, ToSchema)]
pub struct TestDay {
    /// A date in UTC.
    day: String,
    /// On the branch itself, and neither a flake nor a machine's fault.
    failures: u64,
    /// On the branch and its pulls.
    flakes: u64,
}

/// The days on which a test failed or flaked, oldest first.
#[utoipa::path(
    get, path = "/trends/tests/{id}", operation_id = "list_test_days",
    params(ListParams, BranchParams, Span),
    responses((status = 200, description = "A page of days", body = List<TestDay>)),
)]
pub async fn test(
    project: ProjectContext,
    pager: Pager,
    Path(Id { id }): Path<Id<Digest>>,
    Query(branch): Query<BranchParams>,
    Query(span): Query<Span>,
) -> WebResult<Json<List<TestDay>>> {
    let all = open_trends(&project, branch.name(&project), span.days())
        .await?
        .of_test(&test_by_key(&project, id).await?)
        .await?;
    let (page, next) = pager.slice(Vec::from_iter(all))?;
    Ok(next.after(page.into_iter().map(|(day, trouble)| TestDay {
        day: date(day),
        failures: trouble.failures,
        flakes: trouble.flakes,
    })))
}

#[derive(Serialize, ToSchema)]
pub struct PastRegression {
    /// Null for a job that broke as a whole.
    #[schema(required)]
    test: Option<Test>,
    job: String,
    target: Target,
    last_good: String,
    first_bad: String,
    /// Null if no pass was seen after `last_failed_at`.
    #[schema(required)]
    fixed_by: Option<String>,
    broke_at: String,
    last_failed_at: String,
    #[schema(required)]
    fixed_at: Option<String>,
}

/// Regressions, newest first, with those whose runs are gone.
#[utoipa::path(
    get, path = "/trends/regressions", operation_id = "list_past_regressions", params(ListParams, BranchParams, Span),
    responses((status = 200, description = "A page of regressions", body = List<PastRegression>)),
)]
pub async fn regressions(
    project: ProjectContext,
    pager: Pager,
    Query(branch): Query<BranchParams>,
    Query(span): Query<Span>,
) -> WebResult<Json<List<PastRegression>>> {
    let trends = open_trends(&project, branch.name(&project), span.days()).await?;
    let jobs = trends.jobs().await?;
    let all = trends.regressions(&jobs).await?;
    let (page, next) = pager.slice(all)?;
    Ok(next.after(page.into_iter().map(|past| PastRegression {
        test: past.test().as_ref().map(Into::into),
        job: jobs[past.job].name.clone(),
        target: (&jobs[past.job].target).into(),
        last_good: past.last_good.to_string(),
        first_bad: past.first_bad.to_string(),
        fixed_by: past.fixed_by.map(|sha| sha.to_string()),
        broke_at: past.broke_at.to_string(),
        last_failed_at: past.last_failed_at.to_string(),
        fixed_at: past.fixed_at.map(|time| time.to_string()),
    })))
}

#[derive(Serialize, ToSchema)]
pub struct PastBadPeriod {
    runner: String,
    target: Target,
    from: String,
    /// Null if it had not ended when it was last judged.
    #[schema(required)]
    until: Option<String>,
    runs: u64,
    /// The runs with failures that point at the machine.
    dirty_runs: u64,
}

/// Runners' bad periods, newest first, with those whose runs are gone.
#[utoipa::path(
    get, path = "/trends/runners", operation_id = "list_past_bad_periods", params(ListParams, BranchParams, Span),
    responses((status = 200, description = "A page of bad periods", body = List<PastBadPeriod>)),
)]
pub async fn runners(
    project: ProjectContext,
    pager: Pager,
    Query(branch): Query<BranchParams>,
    Query(span): Query<Span>,
) -> WebResult<Json<List<PastBadPeriod>>> {
    let trends = open_trends(&project, branch.name(&project), span.days()).await?;
    let jobs = trends.jobs().await?;
    let all = trends.bad_periods().await?;
    let (page, next) = pager.slice(all)?;
    Ok(next.after(page.into_iter().map(|past| PastBadPeriod {
        runner: past.runner.clone(),
        target: (&jobs[past.job].target).into(),
        from: past.began_at.to_string(),
        until: past.ended_at().map(|time| time.to_string()),
        runs: past.runs,
        dirty_runs: past.dirty_runs,
    })))
}
