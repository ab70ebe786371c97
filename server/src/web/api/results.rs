//! `GET commits/{sha}/results`

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use axum::Json;
use serde::Serialize;
use steady_core::model::enums;
use steady_core::model::ids::{RunId, TestId};
use steady_core::model::results::TestResult;
use steady_core::model::run::Run;
use utoipa::ToSchema;

use super::list::{List, Paging};
use crate::answers::Scope;
use crate::web::{WebError, WebResult};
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
struct ResultCursor(RunId, TestId);

impl FromStr for ResultCursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = |(run, test): (&str, &str)| {
            Some(Self(RunId(run.parse().ok()?), TestId(test.parse().ok()?)))
        };
        text.split_once('.').and_then(read).ok_or("follow the `next` of the page before")
    }
}

/// The results of every attempt on a commit.
#[utoipa::path(
    get, path = "/commits/{sha}/results", operation_id = "list_results",
    params(
        Paging,
        ("verdict" = Option<String>, Query, description = "Only results with this verdict"),
        ("job" = Option<String>, Query, description = "Only jobs with this name"),
        ("target" = Option<String>, Query, description = "Only the target with this id"),
    ),
    responses((status = 200, description = "A page of results", body = List<ResultItem>)),
)]
pub async fn list(scope: Scope) -> WebResult<Json<List<ResultItem>>> {
    let here = &scope.here;
    let (paging, after) = (Paging::of(here)?, here.parsed::<ResultCursor>("after")?);
    let verdict = here.parsed::<enums::Verdict>("verdict")?;
    let jobs = scope.jobs_on(here.text("target"));
    if jobs.is_empty() && !here.text("target").is_empty() {
        return Err(WebError::bad_request(
            "target must be the id of a target, as GET targets gives it",
        ));
    }
    let runs = scope.named_commit().await?.runs;
    let is_wanted = |run: &&Run| {
        run.has_report
            && after.is_none_or(|after| run.id >= after.0)
            && jobs.contains(&run.job)
            && here.get("job").is_none_or(|name| scope.jobs[run.job].name == name)
    };

    let mut page: Vec<(&Run, TestId, TestResult)> = Vec::new();
    for run in runs.iter().filter(is_wanted) {
        let room = paging.probe() as usize - page.len();
        if room == 0 {
            break;
        }
        let results = scope.store().results(&[run.id]).await?.remove(&run.id).unwrap_or_default();
        let found = results
            .iter()
            .filter(|&(test, _)| Some(ResultCursor(run.id, test)) > after)
            .filter(|(_, result)| verdict.is_none_or(|verdict| result.verdict() == verdict));
        page.extend(found.take(room).map(|(test, result)| (run, test, result)));
    }
    let next = paging.cut(here, &mut page, |(run, test, _)| format!("{}.{}", run.id.0, test.0));

    let runs_on_page: Vec<_> =
        page.chunk_by(|a, b| a.0.id == b.0.id).map(|results| results[0].0).collect();
    let on_page: HashSet<(RunId, TestId)> =
        page.iter().map(|&(run, test, _)| (run.id, test)).collect();
    let troubled = scope.rows(runs_on_page).await?;
    let rows =
        troubled.iter().flat_map(|(run, rows)| rows.iter().map(|row| ((run.id, row.test), *row)));
    let rows: Vec<_> = rows.filter(|(place, _)| on_page.contains(place)).collect();
    let texts = scope.texts(Vec::from_iter(rows.iter().map(|&(_, row)| row))).await?;
    let messages: HashMap<_, _> = rows
        .iter()
        .filter_map(|(place, row)| Some((*place, texts.get(&row.text)?.message()?)))
        .collect();
    let tests = scope.tests(page.iter().map(|&(_, test, _)| test)).await?;
    Ok(next.after(page.iter().map(|&(run, test, result)| ResultItem {
        test: (&tests[test]).into(),
        job: scope.jobs[run.job].name.clone(),
        target: scope.target_of(run).into(),
        shard: run.shard,
        from_log: run.from_log,
        attempt: run.attempt,
        verdict: Verdict(result.verdict()),
        seconds: result.seconds(),
        message: messages.get(&(run.id, test)).map(ToString::to_string),
    })))
}
