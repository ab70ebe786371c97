//! Checks tokens, without a query for every request.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use steady_core::model::time::{MINUTE_MS, Time};
use steady_service::clock::now;
use steady_service::locking::lock;
use steady_store::Token;

use super::caller::Identity;
use super::secrets;
use crate::web::error::{WebError, WebResult};
use crate::web::state::App;

/// How long a revoked token may still work.
const TRUSTED_FOR: Duration = Duration::from_secs(2);
const USE_NOTED_EVERY_MS: i64 = MINUTE_MS;

/// By hash. Only real tokens are kept, so guesses take no memory and a new token works at once.
#[derive(Default)]
pub struct Tokens(Mutex<HashMap<String, Known>>);

struct Known {
    token: Arc<Token>,
    read_at: Instant,
    use_noted_at: Time,
}

impl Tokens {
    fn known(&self) -> MutexGuard<'_, HashMap<String, Known>> {
        lock(&self.0)
    }

    async fn find(&self, app: &App, hash: &str) -> WebResult<Option<Arc<Token>>> {
        if let Some(known) = self.known().get(hash)
            && known.read_at.elapsed() < TRUSTED_FOR
        {
            return Ok(Some(known.token.clone()));
        }
        let read_at = Instant::now();
        let Some(token) = app.store.token(hash).await?.map(Arc::new) else { return Ok(None) };
        let mut known = self.known();
        let noted = token.last_used_at.max(known.get(hash).map(|known| known.use_noted_at));
        let use_noted_at = noted.unwrap_or_default();
        known.insert(hash.into(), Known { token: token.clone(), read_at, use_noted_at });
        Ok(Some(token))
    }

    fn note_use(&self, app: &App, hash: &str, now: Time) {
        let mut known = self.known();
        let is_due = |known: &&mut Known| known.use_noted_at.plus_ms(USE_NOTED_EVERY_MS) <= now;
        let Some(known) = known.get_mut(hash).filter(is_due) else { return };
        known.use_noted_at = now;
        let (store, token) = (app.store.clone(), known.token.clone());
        // The request neither waits for this nor fails with it.
        tokio::spawn(async move {
            if let Err(error) = store.note_token_use(&token.id, now).await {
                tracing::warn!(%error, "cannot note a token's last use");
            }
        });
    }
}

pub async fn identify(app: &App, secret: &str) -> WebResult<Identity> {
    let (hash, now) = (secrets::hash(secret), now());
    if app.access.is_admin(&hash) {
        return Ok(Identity::Admin);
    }
    let token = app.access.tokens.find(app, &hash).await?.ok_or_else(|| {
        WebError::unauthorized("the token is not this server's; check STEADY_TOKEN")
    })?;
    let revoked = token.revoked_at.map(|at| ("was revoked", at));
    let expired = token.expires_at.filter(|&at| at <= now).map(|at| ("expired", at));
    if let Some((ended, at)) = revoked.or(expired) {
        return Err(WebError::unauthorized(format!(
            "the token `{}` {ended} at {at}; make another with `steady token create`",
            token.name
        )));
    }
    app.access.tokens.note_use(app, &hash, now);
    Ok(Identity::Token(token))
}
