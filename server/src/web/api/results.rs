//! `GET commits/{sha}/results`

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use axum::Json;
use serde::{Deserialize, Serialize};
use steady_core::model::enums;
use steady_core::model::ids::{RunId, TestId};
use steady_core::model::results::TestResult;
use steady_core::model::run::Run;
use steady_service::context::ProjectContext;
use steady_service::queries::names::{failure_texts, test_names};
use steady_service::queries::results::failed_results;
use utoipa::{IntoParams, ToSchema};

use super::list::{List, ListParams, Pager};
use crate::web::error::{WebError, WebResult};
use crate::web::extract::{After, CommitParams, NamedCommit, Query, optional};
use crate::wire::model::{Target, Test, Verdict};

#[derive(Serialize, ToSchema)]
#[schema(as = Result)]
pub struct ResultItem {
    test: Test,
    job: String,
    target: Target,
    shard: Option<u32>,
    attempt: u32,
    verdict: Verdict,
    /// Exact to the millisecond up to half a second, and within 0.2% above.
    seconds: Option<f64>,
    /// Of the failure, for `failed` and `flaky`.
    message: Option<String>,
    /// It was read from a log, not from a report.
    from_log: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ResultCursor(RunId, TestId);

impl FromStr for ResultCursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = |(run, test): (&str, &str)| {
            Some(Self(RunId(run.parse().ok()?), TestId(test.parse().ok()?)))
        };
        text.split_once('.').and_then(read).ok_or("follow the `next` of the page before")
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ResultParams {
    /// Only results with this verdict
    #[serde(default, deserialize_with = "optional")]
    #[param(value_type = Option<String>)]
    verdict: Option<enums::Verdict>,
    /// Only jobs with this name
    job: Option<String>,
    /// Only the target with this id
    #[serde(default)]
    target: String,
}

/// The results of every attempt on a commit.
#[utoipa::path(
    get, path = "/commits/{sha}/results", operation_id = "list_results",
    params(ListParams, CommitParams, ResultParams),
    responses((status = 200, description = "A page of results", body = List<ResultItem>)),
)]
pub async fn list(
    project: ProjectContext,
    pager: Pager,
    commit: NamedCommit,
    Query(params): Query<ResultParams>,
    Query(After { after }): Query<After<ResultCursor>>,
) -> WebResult<Json<List<ResultItem>>> {
    let ResultParams { verdict, job, target } = params;
    let jobs = project.jobs_on(target.trim());
    if jobs.is_empty() && !target.trim().is_empty() {
        return Err(WebError::bad_request(
            "target must be the id of a target, as GET targets gives it",
        ));
    }
    let runs = commit.load(&project).await?.runs;
    let is_wanted = |run: &&Run| {
        run.has_report
            && after.is_none_or(|after| run.id >= after.0)
            && jobs.contains(&run.job)
            && job.as_deref().is_none_or(|name| project.jobs[run.job].name == name)
    };

    let mut page: Vec<(&Run, TestId, TestResult)> = Vec::new();
    for run in runs.iter().filter(is_wanted) {
        let room = pager.probe() as usize - page.len();
        if room == 0 {
            break;
        }
        let results = project.store().results(&[run.id]).await?.remove(&run.id).unwrap_or_default();
        let found = results
            .iter()
            .filter(|&(test, _)| Some(ResultCursor(run.id, test)) > after)
            .filter(|(_, result)| verdict.is_none_or(|verdict| result.verdict() == verdict));
        page.extend(found.take(room).map(|(test, result)| (run, test, result)));
    }
    let next = pager.cut(&mut page, |(run, test, _)| format!("{}.{}", run.id.0, test.0));

    let runs_on_page: Vec<_> =
        page.chunk_by(|a, b| a.0.id == b.0.id).map(|results| results[0].0).collect();
    let on_page: HashSet<(RunId, TestId)> =
        page.iter().map(|&(run, test, _)| (run.id, test)).collect();
    let troubled = failed_results(&project, runs_on_page).await?;
    let rows =
        troubled.iter().flat_map(|(run, rows)| rows.iter().map(|row| ((run.id, row.test), *row)));
    let rows: Vec<_> = rows.filter(|(place, _)| on_page.contains(place)).collect();
    let texts = failure_texts(&project, Vec::from_iter(rows.iter().map(|&(_, row)| row))).await?;
    let messages: HashMap<_, _> = rows
        .iter()
        .filter_map(|(place, row)| Some((*place, texts.get(&row.text)?.message()?)))
        .collect();
    let tests = test_names(&project, page.iter().map(|&(_, test, _)| test)).await?;
    Ok(next.after(page.iter().map(|&(run, test, result)| ResultItem {
        test: (&tests[test]).into(),
        job: project.jobs[run.job].name.clone(),
        target: project.target_of(run).into(),
        shard: run.shard,
        from_log: run.from_log,
        attempt: run.attempt,
        verdict: Verdict(result.verdict()),
        seconds: result.seconds(),
        message: messages.get(&(run.id, test)).map(ToString::to_string),
    })))
}
