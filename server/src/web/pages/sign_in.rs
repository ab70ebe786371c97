//! Signing in and out.

use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect};
use axum_extra::extract::CookieJar;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use steady_app::context::{Site, Viewer, own_page};
use steady_app::pages::sign_in::{SignInPage, SignInPageProps};

use super::PageResult;
use super::context::{render, site};
use crate::web::auth::cookies::SIGN_IN;
use crate::web::auth::{oauth, secrets, sessions};
use crate::web::error::{WebError, WebResult};
use crate::web::form::Fields;
use crate::web::request::RequestContext;
use crate::web::state::App;

const SECONDS_AT_THE_FORGE: u64 = 600;

fn redirect(app: &App, next: &str) -> Redirect {
    Redirect::to(&format!("{}{}", app.config.prefix(), own_page(next)))
}

pub async fn page(State(app): State<App>, here: RequestContext) -> PageResult {
    let site = Site { viewer: Viewer::Other, ..site(&app, &here) };
    let forge = oauth::configured(&app).ok().map(|forge| forge.forge_name());
    render(SignInPage(SignInPageProps { site: &site, forge }))
}

pub async fn with_token(
    State(app): State<App>,
    here: RequestContext,
    body: Body,
) -> WebResult<impl IntoResponse> {
    let fields = app.intake.unproven(Fields::read(body)).await?;
    let cookie =
        sessions::begin_with_token(&app, &here, fields.field("token").unwrap_or_default()).await?;
    Ok((CookieJar::new().add(cookie), redirect(&app, here.address.text("next"))))
}

/// The cookie ties the forge's answer to this browser, on whichever server it arrives.
pub async fn to_forge(
    State(app): State<App>,
    here: RequestContext,
) -> WebResult<impl IntoResponse> {
    let state = secrets::new_secret();
    let verifier = secrets::new_secret();
    let consent = oauth::configured(&app)?.consent_url(&here, &state, &verifier)?;
    let next = URL_SAFE_NO_PAD.encode(own_page(here.address.text("next")));
    let cookie = SIGN_IN.set(&here, &format!("{state}.{verifier}.{next}"), SECONDS_AT_THE_FORGE);
    Ok((CookieJar::new().add(cookie), Redirect::to(&consent)))
}

pub async fn from_forge(
    State(app): State<App>,
    here: RequestContext,
    headers: HeaderMap,
) -> WebResult<impl IntoResponse> {
    let forge = oauth::configured(&app)?;
    let begun = SIGN_IN.get(&headers).unwrap_or_default();
    let (verifier, next) = match Vec::from_iter(begun.split('.'))[..] {
        [state, verifier, next] if !state.is_empty() && state == here.address.text("state") => {
            (verifier, URL_SAFE_NO_PAD.decode(next).unwrap_or_default())
        }
        _ => {
            return Err(WebError::unauthorized(
                "this sign-in began in another browser, at another address or too long ago; start again",
            ));
        }
    };
    if let Some(why) = here.address.get("error_description").or(here.address.get("error")) {
        return Err(forge.refusal(why));
    }
    let tokens = forge.redeem(&here, here.address.text("code"), verifier).await?;
    let session = sessions::begin_with_forge(&app, &here, tokens).await?;
    Ok((
        CookieJar::new().add(session).add(SIGN_IN.remove(&here)),
        redirect(&app, &String::from_utf8_lossy(&next)),
    ))
}

pub async fn out(
    State(app): State<App>,
    here: RequestContext,
    headers: HeaderMap,
) -> WebResult<impl IntoResponse> {
    Ok((CookieJar::new().add(sessions::end(&app, &here, &headers).await?), redirect(&app, "/")))
}
