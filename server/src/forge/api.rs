//! Requests to a forge, one at a time: ETags, rate limits, retries and redirects.

use std::io::{Seek, Write};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::header::{ACCEPT, ETAG, IF_NONE_MATCH, LINK, LOCATION};
use reqwest::{Method, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use steady_core::model::ids::ProjectId;
use steady_core::model::time::{MINUTE_MS, Time};
use steady_core::text::format::{duration, number};
use steady_core::text::{clean_name, shorten};
use steady_service::clock::now;
use steady_service::connection_notes;
use steady_store::{CachedReply, Store};
use tempfile::SpooledTempFile;
use url::Url;

use super::github::app::InstallationToken;
use super::payloads::fields::read;
use super::payloads::{Account, Created, ErrorReply, Identified};
use super::{Credentials, Repository};
use crate::http_client;

const RETRIES: usize = 4;
const MAX_REDIRECTS: usize = 5;
const MAX_WAIT: Duration = Duration::from_secs(3700);

/// Each message says what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    #[error("{0}; check the token, or the App's id and key")]
    Unauthorized(String),
    #[error("{0}; give the token the permissions in docs/forges.md")]
    Forbidden(String),
    #[error("{0}; check the repository's name, and that the token may see it")]
    NotFound(String),
    #[error("{0}; Steady will try again, but check forge_url if this lasts")]
    Unavailable(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("it has to wait, and Steady will try again")]
    NotYet,
    #[error(transparent)]
    Store(#[from] steady_store::Error),
}

pub type ForgeResult<T> = Result<T, ForgeError>;

pub struct Api {
    pub repository: Repository,

    credentials: Credentials,
    /// An App's token, and when to renew it.
    installation: Option<(SecretString, Time)>,
    store: Store,
    project: ProjectId,
    quota: Option<String>,
    /// Less than a fifth of the quota is left.
    pub is_short_of_quota: bool,
    pub requests: u64,
}

pub(super) struct Reply {
    pub body: Value,
    pub next_url: Option<String>,
    /// How many items a header says that the whole listing has.
    pub total: Option<u64>,
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

impl Api {
    pub fn new(
        repository: Repository,
        credentials: Credentials,
        store: Store,
        project: ProjectId,
    ) -> Self {
        Self {
            repository,

            credentials,
            installation: None,
            store,
            project,
            quota: None,
            is_short_of_quota: false,
            requests: 0,
        }
    }

    /// `route` is below the repository's, and starts with a slash unless it is empty.
    pub(super) fn url(&self, route: &str, query: &[(&str, &str)]) -> String {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let mark = if query.is_empty() { "" } else { "?" };
        format!(
            "{}/repos/{}{route}{mark}{query}",
            self.repository.api_url(),
            self.repository.full_name
        )
    }

    pub(super) fn is_own(&self, url: &str) -> bool {
        url.starts_with(&format!("{}/", self.repository.api_url()))
    }

    pub async fn object<T: DeserializeOwned + Default>(&mut self, route: &str) -> ForgeResult<T> {
        Ok(read(&self.json(&self.url(route, &[]), true).await?.body))
    }

    /// The account that the token is of.
    pub(super) async fn own_user(&mut self) -> ForgeResult<Account> {
        Ok(read(&self.json(&format!("{}/user", self.repository.api_url()), false).await?.body))
    }

    /// Is sent only once: a repeat could double it, and after a wait it could be out of date.
    pub(super) async fn write(
        &mut self,
        method: Method,
        route: &str,
        body: &Value,
    ) -> ForgeResult<Created> {
        let url = self.url(route, &[]);
        let token = self.token().await?;
        let sent = self.send(method, &url, token.as_ref(), None, Some(body)).await;
        if matches!(sent, Err(ForgeError::Unauthorized(_))) {
            self.installation = None;
        }
        match sent? {
            moved if moved.status().is_redirection() => {
                Err(ForgeError::NotFound(format!("{url} answered {}", moved.status())))
            }
            response => Ok(response.json().await.unwrap_or_default()),
        }
    }

    pub(super) async fn json(&mut self, url: &str, is_cached: bool) -> ForgeResult<Reply> {
        let is_cached = is_cached && self.repository.profile().sends_etags;
        let cached =
            if is_cached { self.store.cached_reply(self.project, url).await? } else { None };
        let response = self.get(url, cached.as_ref().map(|cached| &*cached.etag)).await?;
        let counted = header(&response, "x-total-count").and_then(|total| total.parse().ok());
        let reply = match cached.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            Some(cached) => cached,
            None => {
                let links = header(&response, LINK.as_str())
                    .unwrap_or_default()
                    .split('<')
                    .filter_map(|link| link.split_once('>'));
                let next_url = links
                    .into_iter()
                    .find(|(_, about)| about.contains("rel=\"next\""))
                    .map(|(url, _)| url.to_owned());
                let etag = header(&response, ETAG.as_str()).unwrap_or_default().to_owned();
                let reply = CachedReply {
                    etag,
                    next_url,
                    body: response.bytes().await.map_err(|error| self.unreachable(error))?.into(),
                };
                if is_cached && !reply.etag.is_empty() {
                    self.store.cache_reply(self.project, url, &reply, now()).await?;
                }
                reply
            }
        };
        let not_json =
            |_| ForgeError::Unavailable(format!("{} did not answer with JSON", without_query(url)));
        Ok(Reply {
            body: serde_json::from_slice(&reply.body).map_err(not_json)?,
            next_url: reply.next_url,
            total: counted,
        })
    }

    /// A file, from wherever the forge keeps it. The token never follows a redirect.
    pub async fn download(&mut self, route: &str, max_bytes: u64) -> ForgeResult<SpooledTempFile> {
        let mut response = self.get(&self.url(route, &[]), None).await?;
        for _ in 0..MAX_REDIRECTS {
            let Some(next) = redirect(&response) else { break };
            response = self.send(Method::GET, next.as_str(), None, None, None).await?;
        }
        if !response.status().is_success() {
            return Err(ForgeError::Unavailable(format!("{route} redirects without end")));
        }
        let mut file = tempfile::spooled_tempfile(4 << 20);
        let mut size = 0;
        let cannot_keep = |error| {
            ForgeError::Unavailable(format!("cannot keep a download in a temporary file: {error}"))
        };
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            size += chunk.len() as u64;
            if size > max_bytes {
                return Err(ForgeError::TooLarge(format!(
                    "it is past the limit of {} bytes; see [limits]",
                    number(max_bytes)
                )));
            }
            file.write_all(&chunk).map_err(cannot_keep)?;
        }
        file.rewind().map_err(cannot_keep)?;
        Ok(file)
    }

    async fn get(&mut self, url: &str, etag: Option<&str>) -> ForgeResult<Response> {
        let token = self.token().await?;
        match self.send(Method::GET, url, token.as_ref(), etag, None).await {
            // An App's token can run out during a long wait for quota.
            Err(ForgeError::Unauthorized(_)) if self.installation.take().is_some() => {
                let token = self.token().await?;
                self.send(Method::GET, url, token.as_ref(), etag, None).await
            }
            sent => sent,
        }
    }

    async fn token(&mut self) -> ForgeResult<Option<SecretString>> {
        let identity = match (&self.credentials, &self.installation) {
            (Credentials::Anonymous, _) => return Ok(None),
            (Credentials::Token(token), _) => return Ok(Some(token.clone())),
            (_, Some((token, renew_at))) if now() < *renew_at => return Ok(Some(token.clone())),
            (Credentials::App(app), _) => {
                app.identity(now()).map_err(|error| ForgeError::Unauthorized(error.to_string()))?
            }
        };
        let response = match self
            .send(Method::GET, &self.url("/installation", &[]), Some(&identity), None, None)
            .await
        {
            Err(ForgeError::NotFound(_)) => {
                return Err(ForgeError::Unauthorized(
                    "the App is not installed on the repository".into(),
                ));
            }
            response => response?,
        };
        let installation: Identified =
            response.json().await.map_err(|error| self.unreachable(error))?;
        let url = format!(
            "{}/app/installations/{}/access_tokens",
            self.repository.api_url(),
            installation.id.get().unwrap_or_default()
        );
        let response = self.send(Method::POST, &url, Some(&identity), None, None).await?;
        let granted: InstallationToken =
            response.json().await.map_err(|error| self.unreachable(error))?;
        let renew_at = granted
            .expires_at
            .get()
            .unwrap_or(now().plus_ms(60 * MINUTE_MS))
            .plus_ms(-5 * MINUTE_MS);
        self.installation = granted.token.get().map(|token| (token.into(), renew_at));
        Ok(self.installation.as_ref().map(|(token, _)| token.clone()))
    }

    async fn send(
        &mut self,
        method: Method,
        url: &str,
        token: Option<&SecretString>,
        etag: Option<&str>,
        written: Option<&Value>,
    ) -> ForgeResult<Response> {
        let mut url = url.to_owned();
        let mut backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(250))
            .with_max_times(RETRIES)
            .build();
        let mut refusals = 0;
        let mut has_moved = false;
        loop {
            let mut request = http_client::shared()
                .request(method.clone(), &url)
                .header(ACCEPT, "application/vnd.github+json, */*");
            if let Some(token) = token {
                request = request.bearer_auth(token.expose_secret());
            }
            if let Some(etag) = etag {
                request = request.header(IF_NONE_MATCH, etag);
            }
            if let Some(body) = written {
                request = request.json(body);
            }
            self.requests += 1;
            let (error, asked_wait) = match request.send().await {
                Err(error) => (self.unreachable(error), None),
                Ok(response) => {
                    self.read_quota(&response);
                    let status = response.status();
                    let asked_wait = asked_wait(&response);
                    // A renamed repository answers from another address of the same API.
                    let is_rename = !has_moved && matches!(status.as_u16(), 301 | 307 | 308);
                    if let Some(moved) =
                        redirect(&response).filter(|moved| is_rename && self.is_own(moved.as_str()))
                    {
                        url = moved.into();
                        has_moved = true;
                        continue;
                    }
                    if !status.is_client_error() && !status.is_server_error() {
                        return Ok(response);
                    }
                    let body: ErrorReply = response.json().await.unwrap_or_default();
                    let said = shorten(&clean_name(body.message.as_str()), 200);
                    let is_limited = status == StatusCode::TOO_MANY_REQUESTS
                        || (status == StatusCode::FORBIDDEN
                            && (asked_wait.is_some()
                                || said.to_lowercase().contains("rate limit")));
                    if is_limited {
                        self.wait_for_quota(
                            asked_wait.unwrap_or(Duration::from_secs(60 << refusals.min(6))),
                        )
                        .await?;
                        if written.is_some() {
                            return Err(ForgeError::NotYet);
                        }
                        refusals += 1;
                        continue;
                    }
                    let what = format!(
                        "{} answered {status}{}{said}",
                        without_query(&url),
                        if said.is_empty() { "" } else { ": " }
                    );
                    match status {
                        // A file's host refuses a link that has run out, which says nothing of the token.
                        _ if token.is_none()
                            && !self.is_own(&url)
                            && matches!(status.as_u16(), 401 | 403) =>
                        {
                            return Err(ForgeError::Unavailable(what));
                        }
                        StatusCode::UNAUTHORIZED => return Err(ForgeError::Unauthorized(what)),
                        StatusCode::FORBIDDEN => return Err(ForgeError::Forbidden(what)),
                        _ if status.is_client_error() => return Err(ForgeError::NotFound(what)),
                        _ => (ForgeError::Unavailable(what), asked_wait),
                    }
                }
            };
            let Some(wait) = backoff.next().filter(|_| written.is_none()) else {
                return Err(error);
            };
            tokio::time::sleep(asked_wait.unwrap_or(wait).min(MAX_WAIT)).await;
        }
    }

    fn unreachable(&self, error: reqwest::Error) -> ForgeError {
        // Without the address, which for a download holds a signature.
        let cause = anyhow::Error::from(error.without_url()).root_cause().to_string();
        ForgeError::Unavailable(format!("cannot reach {}: {cause}", self.repository.site))
    }

    fn read_quota(&mut self, response: &Response) {
        let count = |name| header(response, name)?.parse::<u64>().ok();
        if let (Some(left), Some(limit)) =
            (count("x-ratelimit-remaining"), count("x-ratelimit-limit"))
        {
            self.quota = Some(format!("{} of {}", number(left), number(limit)));
            self.is_short_of_quota = left < limit / 5;
        }
    }

    pub async fn save_quota(&mut self) -> ForgeResult<()> {
        if let Some(quota) = self.quota.take() {
            self.store
                .note(self.project, connection_notes::RATE_LIMIT, Some(&quota), now())
                .await?;
        }
        Ok(())
    }

    async fn wait_for_quota(&mut self, wait: Duration) -> ForgeResult<()> {
        let wait = wait.clamp(Duration::from_secs(1), MAX_WAIT);
        let name = connection_notes::problem("the rate limit");
        let advice = if matches!(self.credentials, Credentials::Anonymous) {
            "A token raises the limit."
        } else {
            "Nothing is lost."
        };
        let words = format!(
            "The limit is reached, so Steady waits {}. {advice}",
            duration(wait.as_secs_f64())
        );
        tracing::warn!(
            repository = self.repository.full_name,
            seconds = wait.as_secs(),
            "waiting for the rate limit"
        );
        self.save_quota().await?;
        self.store.note(self.project, &name, Some(&words), now()).await?;
        tokio::time::sleep(wait).await;
        Ok(self.store.note(self.project, &name, None, now()).await?)
    }
}

/// `Retry-After`, or else the time until an exhausted quota is renewed.
fn asked_wait(response: &Response) -> Option<Duration> {
    http_client::retry_after(response).or_else(|| {
        let reset: i64 = header(response, "x-ratelimit-reset")?.parse().ok()?;
        let ms = reset.saturating_mul(1000).saturating_sub(now().0).max(0) as u64;
        (header(response, "x-ratelimit-remaining")? == "0")
            .then(|| Duration::from_millis(ms.saturating_add(100)))
    })
}

fn redirect(response: &Response) -> Option<Url> {
    response
        .url()
        .join(header(response, LOCATION.as_str()).filter(|_| response.status().is_redirection())?)
        .ok()
}

fn without_query(url: &str) -> &str {
    url.split('?').next().unwrap_or(url)
}
