//! The identity that GitHub Actions gives a job with `id-token: write`, which stands in for a token.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use steady_service::locking::lock;

use super::environment::Variables;
use crate::http_client;

pub struct ActionsIdentity {
    request_url: String,
    request_token: SecretString,
    held: Mutex<Option<(SecretString, Instant)>>,
}

/// An identity lasts only minutes, and an upload with its retries may take longer.
const RENEWED_AFTER: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Issued {
    value: String,
}

impl ActionsIdentity {
    pub fn on_offer(variables: &Variables) -> Option<Self> {
        Some(Self {
            request_url: variables.get("ACTIONS_ID_TOKEN_REQUEST_URL")?.into(),
            request_token: variables.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN")?.into(),
            held: Mutex::default(),
        })
    }

    fn held(&self) -> Option<(SecretString, Instant)> {
        lock(&self.held).clone()
    }

    pub fn token(&self) -> Option<SecretString> {
        self.held().map(|(token, _)| token)
    }

    /// The audience is the address that it will be sent to, so no other server can use it.
    pub async fn renew(&self, audience: &str) -> reqwest::Result<()> {
        if self.held().is_some_and(|(_, since)| since.elapsed() < RENEWED_AFTER) {
            return Ok(());
        }
        let request = http_client::shared().get(&self.request_url).query(&[("audience", audience)]);
        let request = request
            .bearer_auth(self.request_token.expose_secret())
            .timeout(Duration::from_secs(30));
        let read = async { request.send().await?.error_for_status()?.json().await };
        let Issued { value } = read.await.map_err(reqwest::Error::without_url)?;
        *lock(&self.held) = Some((value.into(), Instant::now()));
        Ok(())
    }
}
