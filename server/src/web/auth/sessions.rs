//! Sessions. They are in the database, so any server knows them, and sealed with their cookie, so
//! the database alone gives away no token.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum_extra::extract::cookie::Cookie;
use serde::{Deserialize, Serialize};
use steady_core::model::enums::TokenScope;
use steady_core::model::time::{DAY_MS, MINUTE_MS, Time};
use steady_service::clock::now;

use super::caller::{Identity, User};
use super::cookies::SESSION;
use super::oauth::{ForgeTokens, SignIn};
use super::{oauth, secrets, tokens};
use crate::web::error::{WebError, WebResult};
use crate::web::request::RequestContext;
use crate::web::state::App;

const LIFETIME_MS: i64 = 7 * DAY_MS;
/// How long others leave a session to the request that asks the forge, in case its server dies.
const CLAIM_MS: i64 = MINUTE_MS;
const CLAIM_POLL: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
enum Session {
    /// It ends with the token.
    Token(String),
    Forge(ForgeSession),
}

#[derive(Serialize, Deserialize)]
struct ForgeSession {
    /// Tokens go only to the forge that made them, whatever the configuration becomes.
    site: String,
    tokens: ForgeTokens,
    login: String,
    grants: Vec<(String, TokenScope)>,
    checked_at: Time,
}

impl Session {
    fn seal(&self, cookie: &str) -> String {
        secrets::seal(cookie, serde_json::to_vec(self).expect("it is strings and numbers"))
    }

    async fn begin(self, app: &App, here: &RequestContext) -> WebResult<Cookie<'static>> {
        let cookie = secrets::new_secret();
        let now = now();
        let hash = secrets::hash(&cookie);
        let sealed = self.seal(&cookie);
        app.store.begin_session(&hash, &sealed, now, now.plus_ms(LIFETIME_MS)).await?;
        Ok(SESSION.set(here, &cookie, LIFETIME_MS.unsigned_abs() / 1000))
    }
}

impl ForgeSession {
    async fn ask(&mut self, app: &App, forge: SignIn<'_>) -> WebResult<()> {
        let checked_at = now();
        let User { login, grants } = forge.user(&app.config, &mut self.tokens).await?;
        self.login = login;
        self.grants = grants.into_iter().map(|(name, scope)| (name.to_string(), scope)).collect();
        self.checked_at = checked_at;
        Ok(())
    }

    fn identity(&self) -> Identity {
        let grants =
            self.grants.iter().filter_map(|(name, scope)| Some((name.parse().ok()?, *scope)));
        Identity::User(Arc::new(User { login: self.login.clone(), grants: grants.collect() }))
    }
}

pub async fn begin_with_token(
    app: &App,
    here: &RequestContext,
    token: &str,
) -> WebResult<Cookie<'static>> {
    if let Identity::Token(token) = tokens::identify(app, token).await?
        && token
            .scopes
            .iter()
            .all(|held| matches!(held, TokenScope::Upload | TokenScope::UploadPulls))
    {
        return Err(WebError::unauthorized("this token only uploads; use one that may read"));
    }
    Session::Token(token.into()).begin(app, here).await
}

pub async fn begin_with_forge(
    app: &App,
    here: &RequestContext,
    tokens: ForgeTokens,
) -> WebResult<Cookie<'static>> {
    let forge = oauth::configured(app)?;
    let mut session = ForgeSession {
        site: forge.site(),
        tokens,
        login: String::new(),
        grants: Vec::new(),
        checked_at: Time::default(),
    };
    session.ask(app, forge).await?;
    Session::Forge(session).begin(app, here).await
}

pub async fn end(
    app: &App,
    here: &RequestContext,
    headers: &HeaderMap,
) -> WebResult<Cookie<'static>> {
    if let Some(cookie) = SESSION.get(headers) {
        app.store.end_session(&secrets::hash(&cookie)).await?;
    }
    Ok(SESSION.remove(here))
}

/// `None` without a session, or with one that has ended.
pub(super) async fn identify(app: &App, headers: &HeaderMap) -> WebResult<Option<Identity>> {
    let Some(cookie) = SESSION.get(headers) else { return Ok(None) };
    match current(app, &cookie).await {
        Err(error) if error.status == StatusCode::UNAUTHORIZED => {
            app.store.end_session(&secrets::hash(&cookie)).await?;
            Ok(None)
        }
        identity => identity,
    }
}

/// What the forge said too long ago counts for nothing, even while the forge is away. A refresh
/// token works once, so one request asks the forge, and the others on any server take its answer.
async fn current(app: &App, cookie: &str) -> WebResult<Option<Identity>> {
    let hash = secrets::hash(cookie);
    let mut outdated = None;
    loop {
        let Some(sealed) = app.store.session(&hash, now()).await? else { return Ok(None) };
        let plain = secrets::unseal(cookie, &sealed);
        let session = match plain.and_then(|plain| serde_json::from_slice(&plain).ok()) {
            None => return Ok(None),
            Some(Session::Token(token)) => return tokens::identify(app, &token).await.map(Some),
            Some(Session::Forge(session)) => session,
        };
        let forge =
            app.config.sign_in.as_ref().map(SignIn).filter(|forge| forge.site() == session.site);
        let forge = forge.ok_or_else(|| WebError::unauthorized("sign-in has moved"))?;
        let due_at = session.checked_at.plus_ms(1000 * i64::from(forge.0.recheck_seconds));
        if now() < due_at || session.checked_at != *outdated.get_or_insert(session.checked_at) {
            return Ok(Some(session.identity()));
        }
        // In a task of its own, new tokens are saved even if the browser gives up.
        let checking = tokio::spawn(recheck(app.clone(), cookie.into(), sealed, session));
        match checking.await.map_err(WebError::unavailable)?? {
            Some(identity) => return Ok(Some(identity)),
            None => tokio::time::sleep(CLAIM_POLL).await,
        }
    }
}

/// `None` if another request has the turn.
async fn recheck(
    app: App,
    cookie: String,
    sealed: String,
    mut session: ForgeSession,
) -> WebResult<Option<Identity>> {
    let hash = secrets::hash(&cookie);
    if !app.store.claim_session(&hash, &sealed, now()..now().plus_ms(CLAIM_MS)).await? {
        return Ok(None);
    }
    let asked = session.ask(&app, oauth::configured(&app)?).await;
    let identity = session.identity();
    app.store.update_session(&hash, &Session::Forge(session).seal(&cookie)).await?;
    asked.map(|()| Some(identity))
}
