//! Signing in and out, and what a page shows of it.

use axum::body::Body as RequestBody;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use steady_app::{
    Account, Banner, Body, Control, Field, FieldKind, Form, Heading, Link, Mark, Page, Panel,
    Section, spans,
};
use steady_core::model::enums::TokenScope;

use super::PageResult;
use crate::answers::Scope;
use crate::web::auth::cookies::SIGN_IN;
use crate::web::auth::{Caller, oauth, secrets, sessions};
use crate::web::{App, FORMS, Fields, RequestContext, WebError, WebResult};

const SECONDS_AT_THE_FORGE: u64 = 600;
/// It must fit in a cookie.
const MAX_NEXT_BYTES: usize = 2000;

/// Where to go after signing in: only ever a page of this server.
fn own_page(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let is_path = next.starts_with('/') && !next.starts_with("//") && !next.starts_with("/-/");
    if is_plain && is_path && next.len() <= MAX_NEXT_BYTES { next } else { "/" }
}

fn with_next(path: &str, next: &str) -> String {
    match own_page(next) {
        "/" => path.into(),
        next => {
            format!(
                "{path}?next={}",
                String::from_iter(form_urlencoded::byte_serialize(next.as_bytes()))
            )
        }
    }
}

/// Comes back to `address` afterwards.
pub fn link(address: &str) -> Link {
    Link::new("Sign in", with_next("/-/sign-in", address))
}

pub fn account(caller: &Caller, address: &str) -> Option<Account> {
    match caller.has_session {
        true => Some(Account::SignedIn(caller.name().into())),
        false => caller.is_anonymous().then(|| Account::SignedOut(link(address))),
    }
}

impl Scope {
    /// A form that posts to a route of the project.
    pub(super) fn form_to(&self, route: &str, fields: Vec<Field>, submit: &'static str) -> Form {
        Form { action: format!("{FORMS}{}{route}", self.project.name), fields, submit }
    }

    pub(super) fn form(&self, route: &str, fields: Vec<Field>, submit: &'static str) -> Body {
        self.forms(vec![self.form_to(route, fields, submit)])
    }

    /// The forms for those who may triage, and for others why there are none.
    pub(super) fn forms(&self, forms: Vec<Form>) -> Body {
        let (caller, project) = (&self.here.caller, &self.project.name);
        if caller.may(TokenScope::Triage, project, &self.app.config) {
            return Body::Forms(forms);
        }
        let advice = match caller.is_anonymous() {
            true => spans![link(&self.here.address), " to change this."],
            false => spans!["Changing this needs write access on the forge, or a triage token."],
        };
        Body::Facts(vec![("Read only", advice)])
    }
}

pub async fn page(State(app): State<App>, here: RequestContext) -> PageResult {
    let next = own_page(here.text("next"));
    let through_forge = app.config.sign_in.as_ref().map(|forge| {
        let name = forge.forge_name();
        let effect = spans![format!("Your permissions on {name} decide what you see and change.")];
        let mut banner = Banner::new(Mark::NotRun, format!("With your {name} account"), effect);
        let button = Link::new(format!("Sign in with {name}"), with_next("/-/sign-in/forge", next));
        banner.controls.push(Control::PrimaryButton(button));
        Section::Banner(banner)
    });
    let fields = vec![Field::new("Token", "token", "", FieldKind::Password)];
    let form = Form { action: with_next("/-/sign-in", next), fields, submit: "Sign in" };
    let by_token = Section::Full(Panel::new("With a token", Body::Forms(vec![form])));
    let page = Page {
        heading: Heading { title: "Sign in".into(), ..Heading::default() },
        sections: through_forge.into_iter().chain([by_token]).collect(),
        simulated: app.simulated,
        ..Page::default()
    };
    Ok(Html(page.to_html()))
}

pub async fn with_token(
    State(app): State<App>,
    here: RequestContext,
    body: RequestBody,
) -> WebResult<impl IntoResponse> {
    let fields = app.intake.unproven(Fields::read(body)).await?;
    let cookie =
        sessions::begin_with_token(&app, &here, fields.field("token").unwrap_or_default()).await?;
    Ok(([cookie], Redirect::to(own_page(here.text("next")))))
}

/// The cookie ties the forge's answer to this browser, on whichever server it arrives.
pub async fn to_forge(
    State(app): State<App>,
    here: RequestContext,
) -> WebResult<impl IntoResponse> {
    let (state, verifier) = (secrets::new_secret(), secrets::new_secret());
    let consent = oauth::configured(&app)?.consent_url(&here, &state, &verifier)?;
    let next = URL_SAFE_NO_PAD.encode(own_page(here.text("next")));
    let cookie = SIGN_IN.set(&here, &format!("{state}.{verifier}.{next}"), SECONDS_AT_THE_FORGE);
    Ok(([cookie], Redirect::to(&consent)))
}

pub async fn from_forge(
    State(app): State<App>,
    here: RequestContext,
    headers: HeaderMap,
) -> WebResult<impl IntoResponse> {
    let (forge, begun) = (oauth::configured(&app)?, SIGN_IN.get(&headers).unwrap_or_default());
    let (verifier, next) = match Vec::from_iter(begun.split('.'))[..] {
        [state, verifier, next] if !state.is_empty() && state == here.text("state") => {
            (verifier, URL_SAFE_NO_PAD.decode(next).unwrap_or_default())
        }
        _ => {
            return Err(WebError::unauthorized(
                "this sign-in began in another browser, at another address or too long ago; start again",
            ));
        }
    };
    if let Some(why) = here.get("error_description").or(here.get("error")) {
        return Err(forge.refusal(why));
    }
    let tokens = forge.redeem(&here, here.text("code"), verifier).await?;
    let cookies = [sessions::begin_with_forge(&app, &here, tokens).await?, SIGN_IN.remove(&here)];
    Ok((AppendHeaders(cookies), Redirect::to(own_page(&String::from_utf8_lossy(&next)))))
}

pub async fn out(
    State(app): State<App>,
    here: RequestContext,
    headers: HeaderMap,
) -> WebResult<impl IntoResponse> {
    Ok(([sessions::end(&app, &here, &headers).await?], Redirect::to("/")))
}
