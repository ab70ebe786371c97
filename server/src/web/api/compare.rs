//! `GET compare/{a}...{b}`

use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use steady_core::model::results::TestResult;
use steady_core::project::comparison::NamedDifferences;
use steady_service::context::ProjectContext;
use steady_service::queries::comparison::{comparison_sides, differences, name_differences};
use steady_service::queries::comparison_text::comparison_markdown;
use utoipa::{IntoParams, ToSchema};

use super::list::{List, ListParams, Pager};
use super::params::BranchParams;
use crate::web::error::WebResult;
use crate::web::extract::{Path, Query, RangePath, optional};
use crate::wire::model::{Cause, Change, Target, Test, Verdict};

#[derive(Serialize, ToSchema)]
pub struct Difference {
    /// Null for a job as a whole.
    #[schema(required)]
    test: Option<Test>,
    job: String,
    target: Target,
    change: Change,
    /// Of a failure on the later side, if it was judged.
    cause: Option<Cause>,
    before: Option<Verdict>,
    after: Option<Verdict>,
    seconds_before: Option<f64>,
    seconds_after: Option<f64>,
    /// The job did not run in full on both sides, so `added` or `gone` says nothing of the code.
    one_sided: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CompareParams {
    /// `markdown` gives a summary instead
    #[serde(default, deserialize_with = "optional")]
    format: Option<String>,
}

/// What differs between two commits, tags, branches or nightlies, most urgent first. `range` is
/// `FROM...TO`; a nightly is `nightly` or `nightly-2026-12-18`.
#[utoipa::path(
    get, path = "/compare/{range}", operation_id = "compare",
    params(ListParams, BranchParams, CompareParams),
    responses((status = 200, description = "A page of differences", body = List<Difference>)),
)]
pub async fn list(
    project: ProjectContext,
    pager: Pager,
    Path(RangePath { range }): Path<RangePath>,
    Query(branch): Query<BranchParams>,
    Query(params): Query<CompareParams>,
) -> WebResult<Response> {
    let (from, to) = comparison_sides(&project, &range, branch.name(&project)).await?;
    let all = differences(&project, &from.runs, &to.runs).await?;
    if params.format.as_deref() == Some("markdown") {
        let text = comparison_markdown(&project, &from, &to, &all).await?;
        return Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], text).into_response());
    }
    let (page, next) = pager.slice(all)?;
    let NamedDifferences { differences: page, tests } = name_differences(&project, page).await?;
    let items = page.iter().map(|found| {
        let (before, after) =
            found.test.map_or((None, None), |changed| (changed.before, changed.after));
        Difference {
            test: found.test.map(|changed| (&tests[changed.test]).into()),
            job: project.jobs[found.job].name.clone(),
            target: (&project.jobs[found.job].target).into(),
            change: Change(found.change),
            cause: found.cause.map(Cause),
            before: before.map(|result| Verdict(result.verdict())),
            after: after.map(|result| Verdict(result.verdict())),
            seconds_before: before.and_then(TestResult::seconds),
            seconds_after: after.and_then(TestResult::seconds),
            one_sided: found.is_one_sided,
        }
    });
    Ok(next.after(items).into_response())
}
