//! `GET` and `POST expectations`, and `GET exclusions/{format}`

use std::io::BufReader;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use steady_core::expectations::imported::ListEntry;
use steady_core::expectations::quarantine::Quarantine;
use steady_core::expectations::{Format, Kind, Sheet};
use steady_core::model::params::Params;
use steady_core::model::test::Test;
use utoipa::ToSchema;

use super::list::{List, Paging};
use crate::answers::Scope;
use crate::unpack::REPORT_BYTES;
use crate::web::middleware::intake::receive;
use crate::web::{App, RequestContext, WebError, WebResult};
use crate::wire::model;

#[derive(Serialize, ToSchema)]
pub struct Expectation {
    /// One that never ran has the list's own name for it, and an empty suite.
    test: model::Test,
    /// `disabled`, `xfail`, `flaky` or `quarantined`
    #[schema(value_type = String)]
    kind: Kind,
    /// In the list's own words, such as `amd_windows`. `*` is everywhere.
    #[serde(rename = "where")]
    place: String,
    #[schema(required)]
    reason: Option<String>,
    /// `file:line`. For a quarantine, its file or else `quarantine`.
    source: String,
    since: String,
}

enum Said<'a> {
    Listed(&'a ListEntry),
    Quarantined(&'a Quarantine),
}

impl Said<'_> {
    fn kind(&self) -> Kind {
        match self {
            Self::Listed(entry) => entry.expectation.kind,
            Self::Quarantined(_) => Kind::Quarantined,
        }
    }

    fn about(&self, test: &Test, scope: &Scope) -> Expectation {
        let (place, reason, source, since) = match self {
            Self::Listed(entry) => {
                let said = entry.expectation.clone();
                (said.condition, said.reason, said.source, entry.since())
            }
            Self::Quarantined(held) => {
                let source = held.file.clone().unwrap_or("quarantine".into());
                (scope.place_words(&held.place), Some(held.reason.clone()), source, held.since)
            }
        };
        Expectation {
            test: test.into(),
            kind: self.kind(),
            place,
            reason,
            source,
            since: since.to_string(),
        }
    }
}

/// The quarantines in force, and then what the imported lists say: an item per test and condition.
#[utoipa::path(
    get, path = "/expectations", operation_id = "list_expectations",
    params(Paging, ("kind" = Option<String>, Query, description = "Only those of this kind")),
    responses((status = 200, description = "A page of them", body = List<Expectation>)),
)]
pub async fn list(scope: Scope) -> WebResult<Json<List<Expectation>>> {
    let (lists, quarantines) = (scope.lists().await?, scope.quarantines().await?);
    let tests = scope.tests(Vec::from_iter(quarantines.iter().map(|held| held.test))).await?;
    let kind = scope.here.parsed::<Kind>("kind")?;
    let active = quarantines.iter().filter(|held| held.is_active(scope.now));
    let listed = lists
        .tests
        .iter()
        .flat_map(|listed| listed.entries.iter().map(|entry| (&listed.test, Said::Listed(entry))));
    let all = (active.map(|held| (&tests[held.test], Said::Quarantined(held))).chain(listed))
        .filter(|(_, said)| kind.is_none_or(|kind| said.kind() == kind));
    let (page, next) = Paging::of(&scope.here)?.slice(&scope.here, all.collect())?;
    Ok(next.after(page.into_iter().map(|(test, said)| said.about(test, &scope))))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ListFiles {
    /// `hip-tests`, `tensile`, `lit` or `mesa`
    #[schema(value_type = String)]
    pub format: Format,
    /// The location of a folder that `files` are all the lists of.
    pub folder: Option<String>,
    /// Each has a `name` (its path from the suite's top), a `location` (its path in the checkout)
    /// and its `text`.
    #[schema(value_type = Vec<Object>)]
    pub files: Vec<Sheet>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ListsStored {
    entries: usize,
    /// The page that shows them.
    pub url: String,
}

/// Replaces what these files said before, and drops what other files of `folder` did.
#[utoipa::path(
    post, path = "/expectations", operation_id = "import_expectations", request_body = ListFiles,
    responses((status = 200, description = "Stored", body = ListsStored)),
)]
pub async fn import(
    State(app): State<App>,
    here: RequestContext,
    body: Body,
) -> WebResult<Json<ListsStored>> {
    let body = receive(body, app.config.limits.report_bytes, REPORT_BYTES).await?;
    let project = here.project().map_err(WebError::bad_request)?;
    let _turn = app.intake.turn().await;
    let ListFiles { format, folder, files } =
        tokio::task::block_in_place(|| serde_json::from_reader(BufReader::new(body))).map_err(
            |error| {
                WebError::bad_request(format!(
                    "the body is not the JSON that this route takes: {error}"
                ))
            },
        )?;
    if !files.iter().any(|file| format.wants(&file.name)) {
        return Err(WebError::bad_request(format!(
            "none of the files is named as a {format} list is"
        )));
    }
    let entries = app.import_lists(&project, format, folder.as_deref(), &files).await?;
    Ok(Json(ListsStored { entries, url: format!("{}/{project}/expectations", here.origin) }))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Exclusions {
    /// For the runner, an argument an item. Empty if no test is dropped.
    pub arguments: Vec<String>,
    /// Tests, as `suite::name`, that the runner cannot be told to drop alone.
    pub left_in: Vec<String>,
    /// Tests that are off on only some of the targets that the machine may be. They stay in.
    pub undecided: Vec<String>,
}

/// The filter that drops the tests that are quarantined or disabled on a machine.
///
/// The format is `gtest`, `ctest`, `pytest`, `catch2`, `lit` or `nextest`.
#[utoipa::path(
    get, path = "/exclusions/{format}", operation_id = "get_exclusions",
    params(
        ("only" = Option<String>, Query, description = "quarantined or disabled"),
        ("os" = Option<String>, Query), ("cpu" = Option<String>, Query),
        ("device" = Option<String>, Query), ("backend" = Option<String>, Query),
    ),
    responses((status = 200, description = "The filter", body = Exclusions)),
)]
pub async fn exclusions(scope: Scope) -> WebResult<Json<Exclusions>> {
    let runner = scope.here.segment("format")?;
    let kinds = match scope.here.parsed("only")? {
        None => vec![Kind::Quarantined, Kind::Disabled],
        Some(kind @ (Kind::Quarantined | Kind::Disabled)) => vec![kind],
        Some(_) => return Err(WebError::bad_request("`only` is quarantined or disabled")),
    };
    let machine =
        Params::from_pairs(scope.here.pairs.iter().cloned()).map_err(WebError::bad_request)?;
    let found = scope.exclusions(runner, &machine.target(), &kinds).await?;
    let full_name = |test: &Test| match &*test.suite {
        "" => test.name.clone(),
        suite => format!("{suite}::{}", test.name),
    };
    Ok(Json(Exclusions {
        arguments: found.arguments.lines().map(Into::into).collect(),
        left_in: found.left_in.iter().map(full_name).collect(),
        undecided: found.undecided.iter().map(full_name).collect(),
    }))
}
