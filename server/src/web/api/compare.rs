//! `GET compare/{a}...{b}`

use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use steady_core::model::results::TestResult;
use utoipa::ToSchema;

use super::list::{List, Paging};
use crate::answers::Scope;
use crate::web::WebResult;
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

/// What differs between two commits, tags, branches or nightlies, most urgent first. `range` is
/// `FROM...TO`; a nightly is `nightly` or `nightly-2026-12-18`.
#[utoipa::path(
    get, path = "/compare/{range}", operation_id = "compare",
    params(Paging, ("format" = Option<String>, Query, description = "`markdown` gives a summary instead")),
    responses((status = 200, description = "A page of differences", body = List<Difference>)),
)]
pub async fn list(scope: Scope) -> WebResult<Response> {
    let (from, to) = scope.named_range().await?;
    let all = scope.differences(&from.runs, &to.runs).await?;
    if scope.here.text("format") == "markdown" {
        let text = scope.comparison_markdown(&from, &to, &all).await?;
        return Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], text).into_response());
    }
    let (page, next) = Paging::of(&scope.here)?.slice(&scope.here, all)?;
    let tests =
        scope.tests(Vec::from_iter(page.iter().filter_map(|found| Some(found.test?.test)))).await?;
    let items = page.iter().map(|found| {
        let (before, after) =
            found.test.map_or((None, None), |changed| (changed.before, changed.after));
        Difference {
            test: found.test.map(|changed| (&tests[changed.test]).into()),
            job: scope.jobs[found.job].name.clone(),
            target: (&scope.jobs[found.job].target).into(),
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
