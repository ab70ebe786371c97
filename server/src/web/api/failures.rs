//! `GET commits/{sha}/failures`

use axum::Json;
use serde::Serialize;
use steady_core::analysis;
use steady_core::parse::junit::FailureText;
use utoipa::ToSchema;

use super::list::{List, Paging};
use crate::answers::Scope;
use crate::web::WebResult;
use crate::wire::model::{Cause, Target, Test};

#[derive(Serialize, ToSchema)]
pub struct Failure {
    /// Null where a run failed and no test did.
    #[schema(required)]
    test: Option<Test>,
    job: String,
    target: Target,
    cause: Cause,
    /// Why it has that cause.
    evidence: String,
    /// One line that says what went wrong.
    headline: Option<String>,
    /// The runner's own, or the headline where that is only a status such as `Failed`.
    message: Option<String>,
    trace: Option<String>,
    /// What the test printed.
    output: Option<String>,
}

fn evidence(failure: &analysis::Failure<'_>) -> String {
    let run = failure.run;
    let what = match (failure.result, &run.problems) {
        _ if failure.is_summary() => String::new(),
        (Some(row), _) if row.hard && !row.retested && !run.standing.latest => {
            format!("It failed in attempt {}, and no later attempt ran it. ", run.attempt)
        }
        (Some(_), _) => String::new(),
        (None, Some(problems)) => {
            format!("The run failed: {}. ", problems.replace('\n', "; ").trim_end_matches('.'))
        }
        (None, None) if run.counts.tests() > 0 => {
            "The run failed, though no test in its reports did. ".into()
        }
        (None, None) => "The check failed, and reported no test. ".into(),
    };
    format!("{what}{}", failure.reason)
}

/// The failures on a commit that no later attempt has cleared, least excusable first. A flake that
/// its pull is to blame for is listed too.
#[utoipa::path(
    get, path = "/commits/{sha}/failures", operation_id = "list_failures", params(Paging),
    responses((status = 200, description = "A page of failures", body = List<Failure>)),
)]
pub async fn list(scope: Scope) -> WebResult<Json<List<Failure>>> {
    let runs = scope.named_commit().await?.runs;
    let (page, next) =
        Paging::of(&scope.here)?.slice(&scope.here, scope.open_failures(&runs).await?)?;
    let rows: Vec<_> = page.iter().filter_map(|failure| failure.result).collect();
    let tests = scope.tests(Vec::from_iter(rows.iter().map(|row| row.test))).await?;
    let texts = scope.texts(rows).await?;
    Ok(next.after(page.into_iter().map(|failure| {
        let text = failure.result.and_then(|row| texts.get(&row.text));
        let part = |part: fn(&FailureText) -> &String| {
            text.map(part).filter(|part| !part.is_empty()).cloned()
        };
        Failure {
            test: failure.result.map(|row| (&tests[row.test]).into()),
            job: scope.jobs[failure.run.job].name.clone(),
            target: scope.target_of(failure.run).into(),
            cause: Cause(failure.cause()),
            evidence: evidence(&failure),
            headline: text.and_then(FailureText::headline),
            message: text.and_then(FailureText::message).map(Into::into),
            trace: part(|text| &text.trace),
            output: part(|text| &text.output),
        }
    })))
}
