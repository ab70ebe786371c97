//! The pages. Each handler turns answers into the plain view data that `steady_app` renders.

mod attention;
mod commit;
mod commits;
mod compare;
mod connection;
mod delivery;
mod durations;
mod expectations;
mod failures;
mod filters;
mod flaky;
mod frame;
mod groups;
mod home;
mod marks;
mod nightlies;
mod overview;
mod pulls;
mod quarantine;
mod regressions;
mod releases;
mod runners;
mod search;
mod sign_in;
mod target;
mod targets;
mod test;
mod tests;
mod timeline;
mod trends;
mod triage;
mod versus;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use steady_app::{Banner, Control, Heading, Link, Mark, Page, Section, assets, spans};

use crate::web::{App, RequestContext, WebError, WebResult};

type PageResult = WebResult<Html<String>>;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(home::page))
        .route("/-/assets/{version}/{file}", get(asset))
        .route("/-/sign-in", get(sign_in::page).post(sign_in::with_token))
        .route("/-/sign-in/forge", get(sign_in::to_forge))
        .route("/-/sign-in/callback", get(sign_in::from_forge))
        .route("/-/sign-out", post(sign_in::out))
        .route("/{owner}/{name}", get(overview::page))
        .route("/{owner}/{name}/", get(overview::page))
        .route("/{owner}/{name}/trends", get(trends::page))
        .route("/{owner}/{name}/commits", get(commits::page))
        .route("/{owner}/{name}/commits/{sha}", get(commit::page))
        .route("/{owner}/{name}/pulls", get(pulls::list))
        .route("/{owner}/{name}/pulls/{number}", get(pulls::one))
        .route("/{owner}/{name}/targets", get(targets::page))
        .route("/{owner}/{name}/targets/{id}", get(target::page))
        .route("/{owner}/{name}/targets/{id}/versus/{other}", get(versus::page))
        .route("/{owner}/{name}/runners", get(runners::list_page))
        .route("/{owner}/{name}/runner", get(runners::one))
        .route("/{owner}/{name}/nightlies", get(nightlies::page))
        .route("/{owner}/{name}/releases", get(releases::page))
        .route("/{owner}/{name}/compare", get(compare::redirect))
        .route("/{owner}/{name}/compare/{*range}", get(compare::page))
        .route("/{owner}/{name}/delivery", get(delivery::page))
        .route("/{owner}/{name}/tests", get(tests::page))
        .route("/{owner}/{name}/tests/{id}", get(test::page))
        .route("/{owner}/{name}/flaky", get(flaky::page))
        .route("/{owner}/{name}/flaky.csv", get(flaky::csv))
        .route("/{owner}/{name}/regressions", get(regressions::page))
        .route("/{owner}/{name}/failures", get(groups::list))
        .route("/{owner}/{name}/failures/{id}", get(groups::one))
        .route("/-/forms/{owner}/{name}/tests/{id}/note", post(triage::note_test))
        .route("/-/forms/{owner}/{name}/failures/{id}/note", post(triage::note_group))
        .route("/{owner}/{name}/expectations", get(expectations::page))
        .route("/{owner}/{name}/quarantine", get(quarantine::page))
        .route("/-/forms/{owner}/{name}/quarantine", post(quarantine::forms::impose))
        .route("/-/forms/{owner}/{name}/quarantine/release", post(quarantine::forms::release))
        .route("/{owner}/{name}/durations", get(durations::page))
        .route("/{owner}/{name}/connection", get(connection::page))
        .route("/{owner}/{name}/search", get(search::redirect))
}

async fn asset(here: RequestContext) -> WebResult<impl IntoResponse> {
    let found = assets::find(&here.segment::<String>("file")?);
    let (kind, bytes) = found.ok_or_else(|| WebError::not_found("there is no such asset"))?;
    Ok((
        [
            (header::CONTENT_TYPE, kind),
            (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        ],
        bytes,
    ))
}

/// Outside the API, an error is a page rather than JSON.
pub async fn show_errors(State(app): State<App>, request: Request, next: Next) -> Response {
    let is_api = request.uri().path().starts_with("/api/") || request.uri().path() == "/readyz";
    let address = request.uri().path_and_query().map(ToString::to_string).unwrap_or_default();
    let response = next.run(request).await;
    let Some(error) = response.extensions().get::<WebError>().filter(|_| !is_api).cloned() else {
        return response;
    };
    let title = error.status.canonical_reason().unwrap_or("Error").to_owned();
    let mut banner =
        Banner::new(Mark::NotRun, &title, spans![frame::capitalised(&error.message), "."]);
    banner.controls.push(match error.status {
        StatusCode::UNAUTHORIZED => Control::PrimaryButton(sign_in::link(&address)),
        _ => Control::Button(Link::new("All projects", "/")),
    });
    let page = Page {
        account: response.extensions().get().and_then(|caller| sign_in::account(caller, &address)),
        heading: Heading { title, unseen: true, ..Heading::default() },
        sections: vec![Section::Banner(banner)],
        simulated: app.simulated,
        ..Page::default()
    };
    let (mut parts, _) = response.into_parts();
    parts.headers.remove(header::CONTENT_TYPE);
    parts.headers.remove(header::CONTENT_LENGTH);
    (parts, Html(page.to_html())).into_response()
}
