//! Sessions. They are in the database, so any server knows them, and sealed with their cookie, so
//! the database alone gives away no token.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use steady_core::time::{DAY_MS, Time};
use steady_core::words::TokenScope;

use super::caller::{Identity, User};
use super::cookies::{SESSION, SetCookie};
use super::oauth::{self, ForgeTokens, SignInConfig};
use super::{secrets, tokens};
use crate::http::{App, Here, WebError, WebResult, now};

const LIFETIME_MS: i64 = 7 * DAY_MS;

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

    async fn begin(self, app: &App, here: &Here) -> WebResult<SetCookie> {
        let (cookie, now) = (secrets::new_secret(), now());
        let (hash, sealed) = (secrets::hash(&cookie), self.seal(&cookie));
        app.store.begin_session(&hash, &sealed, now, now.plus_ms(LIFETIME_MS)).await?;
        Ok(SESSION.set(here, &cookie, LIFETIME_MS.unsigned_abs() / 1000))
    }
}

impl ForgeSession {
    async fn ask(app: &App, forge: &SignInConfig, tokens: ForgeTokens) -> WebResult<Self> {
        let checked_at = now();
        let (tokens, User { login, grants }) = forge.user(&app.config, tokens).await?;
        let grants = grants.into_iter().map(|(name, scope)| (name.to_string(), scope)).collect();
        Ok(Self { site: forge.site(), tokens, login, grants, checked_at })
    }

    fn identity(&self) -> Identity {
        let grants =
            self.grants.iter().filter_map(|(name, scope)| Some((name.parse().ok()?, *scope)));
        Identity::User(Arc::new(User { login: self.login.clone(), grants: grants.collect() }))
    }
}

pub async fn begin_with_token(app: &App, here: &Here, token: &str) -> WebResult<SetCookie> {
    if let Identity::Token(token) = tokens::identify(app, token).await?
        && token.scopes == [TokenScope::Upload]
    {
        return Err(WebError::unauthorized("this token only uploads; use one that may read"));
    }
    Session::Token(token.into()).begin(app, here).await
}

pub async fn begin_with_forge(app: &App, here: &Here, tokens: ForgeTokens) -> WebResult<SetCookie> {
    let session = ForgeSession::ask(app, oauth::configured(app)?, tokens).await?;
    Session::Forge(session).begin(app, here).await
}

pub async fn end(app: &App, here: &Here, headers: &HeaderMap) -> WebResult<SetCookie> {
    if let Some(cookie) = SESSION.get(headers) {
        app.store.end_session(&secrets::hash(&cookie)).await?;
    }
    Ok(SESSION.remove(here))
}

/// `None` without a session, or with one that has ended.
pub(super) async fn identify(app: &App, headers: &HeaderMap) -> WebResult<Option<Identity>> {
    let Some(cookie) = SESSION.get(headers) else { return Ok(None) };
    let hash = secrets::hash(&cookie);
    let sealed = app.store.session(&hash, now()).await?;
    let plain = sealed.and_then(|sealed| secrets::unseal(&cookie, &sealed));
    let identity = match plain.and_then(|plain| serde_json::from_slice(&plain).ok()) {
        None => return Ok(None),
        Some(Session::Token(token)) => tokens::identify(app, &token).await,
        Some(Session::Forge(session)) => kept_current(app, &cookie, session).await,
    };
    match identity {
        Err(error) if error.status == StatusCode::UNAUTHORIZED => {
            app.store.end_session(&hash).await?;
            Ok(None)
        }
        identity => identity.map(Some),
    }
}

/// What the forge said too long ago counts for nothing, even while the forge is away.
async fn kept_current(app: &App, cookie: &str, session: ForgeSession) -> WebResult<Identity> {
    let forge = app.config.sign_in.as_ref().filter(|forge| forge.site() == session.site);
    let forge = forge.ok_or_else(|| WebError::unauthorized("sign-in has moved"))?;
    if now() < session.checked_at.plus_ms(1000 * i64::from(forge.recheck_seconds)) {
        return Ok(session.identity());
    }
    let session = ForgeSession::ask(app, forge, session.tokens).await?;
    let identity = session.identity();
    app.store.update_session(&secrets::hash(cookie), &Session::Forge(session).seal(cookie)).await?;
    Ok(identity)
}
