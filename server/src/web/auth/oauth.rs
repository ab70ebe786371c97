//! Signing in through GitHub or Gitea, and asking what the user may do there.

use std::time::Duration;

use axum::http::{StatusCode, header};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::{Client, RequestBuilder, Response};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use steady_core::model::enums::{Forge, TokenScope};
use steady_core::text::{clean_name, shorten};
use steady_service::config::{Config, SignInConfig, variable};

use super::caller::User;
use crate::forge::Repository;
use crate::http_client;
use crate::web::error::{WebError, WebResult};
use crate::web::request::RequestContext;
use crate::web::state::App;

const TIMEOUT: Duration = Duration::from_secs(15);
const REPOSITORIES_AT_ONCE: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct ForgeTokens {
    access_token: String,
    refresh_token: Option<String>,
}

/// The forge that people sign in through.
#[derive(Clone, Copy)]
pub struct SignIn<'a>(pub &'a SignInConfig);

pub fn configured(app: &App) -> WebResult<SignIn<'_>> {
    app.config.sign_in.as_ref().map(SignIn).ok_or_else(|| {
        WebError::not_found("sign-in through a forge is not set up; add [sign_in] to steady.toml")
    })
}

fn callback(here: &RequestContext) -> String {
    format!("{}/-/sign-in/callback", here.origin)
}

fn encode(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

impl SignIn<'_> {
    fn home(&self) -> Repository {
        Repository::at(self.0.forge, self.0.forge_url.as_ref(), String::new())
    }

    pub(super) fn site(&self) -> String {
        self.home().site
    }

    pub fn forge_name(&self) -> &'static str {
        self.home().forge_name()
    }

    fn client_secret(&self) -> WebResult<String> {
        variable(&self.0.client_secret_env).ok_or_else(|| {
            let name = &self.0.client_secret_env;
            WebError::unavailable(format!("the variable {name} is not set; set it and start again"))
        })
    }

    /// The forge's page that asks the user. Only who holds `verifier` can use the code that it gives.
    pub fn consent_url(
        &self,
        here: &RequestContext,
        state: &str,
        verifier: &str,
    ) -> WebResult<String> {
        self.client_secret()?;
        // A GitHub App's permissions are its own, and it takes no scopes.
        let least = if self.0.forge == Forge::Gitea { "read:user read:repository" } else { "" };
        let query = encode(&[
            ("response_type", "code"),
            ("client_id", &self.0.client_id),
            ("redirect_uri", &callback(here)),
            ("scope", self.0.scope.as_deref().unwrap_or(least)),
            ("state", state),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(format!("{}/login/oauth/authorize?{query}", self.site()))
    }

    pub async fn redeem(
        &self,
        here: &RequestContext,
        code: &str,
        verifier: &str,
    ) -> WebResult<ForgeTokens> {
        self.exchange(&[
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", &callback(here)),
        ])
        .await
    }

    async fn exchange(&self, grant: &[(&str, &str)]) -> WebResult<ForgeTokens> {
        let secret = self.client_secret()?;
        let own = [("client_id", &*self.0.client_id), ("client_secret", &*secret)];
        let request = (client()?.post(format!("{}/login/oauth/access_token", self.site())))
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(encode(&[grant, &own].concat()));
        let answer = self.json(self.send(request).await?).await?;
        // GitHub refuses with a 200.
        ForgeTokens::deserialize(&answer).map_err(|_| {
            let why = answer["error_description"].as_str().or(answer["error"].as_str());
            self.refusal(why.unwrap_or("it gave no token"))
        })
    }

    pub fn refusal(&self, why: &str) -> WebError {
        let (forge, why) = (self.forge_name(), shorten(&clean_name(why), 200));
        WebError::unauthorized(format!(
            "{forge} refused the sign-in: {}",
            why.trim_end_matches('.')
        ))
    }

    fn away(&self, why: impl std::fmt::Display) -> WebError {
        let forge = self.forge_name();
        WebError::unavailable(format!("cannot ask {forge} who you are ({why}); try again shortly"))
    }

    /// Fails where the reply says nothing about the user.
    async fn send(&self, request: RequestBuilder) -> WebResult<Response> {
        let request = request.header(header::ACCEPT, "application/json").timeout(TIMEOUT);
        let sent = request.send().await;
        let reply = sent.map_err(|error| self.away(anyhow::Error::from(error).root_cause()))?;
        let is_spent = reply.headers().get("x-ratelimit-remaining").is_some_and(|left| left == "0");
        match reply.status() {
            StatusCode::FORBIDDEN if is_spent || http_client::retry_after(&reply).is_some() => {
                Err(self.away("its rate limit is reached"))
            }
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Err(self.away(status))
            }
            _ => Ok(reply),
        }
    }

    async fn json(&self, reply: Response) -> WebResult<Value> {
        reply.json().await.map_err(|_| self.away("its answer is not JSON; check forge_url"))
    }

    /// The inner error is how the forge refused.
    async fn get(
        &self,
        client: &Client,
        token: &str,
        route: String,
    ) -> WebResult<Result<Value, StatusCode>> {
        let request = client.get(format!("{}{route}", self.home().api_url())).bearer_auth(token);
        let reply = self.send(request).await?;
        Ok(if reply.status().is_success() {
            Ok(self.json(reply).await?)
        } else {
            Err(reply.status())
        })
    }

    /// Renews `tokens` if they have expired, and may do so even if it then fails.
    pub(super) async fn user(&self, config: &Config, tokens: &mut ForgeTokens) -> WebResult<User> {
        let client = client()?;
        let mut account = self.get(&client, &tokens.access_token, "/user".into()).await?;
        if let (Err(_), Some(refresh)) = (&account, &tokens.refresh_token) {
            *tokens = self
                .exchange(&[("grant_type", "refresh_token"), ("refresh_token", refresh)])
                .await?;
            account = self.get(&client, &tokens.access_token, "/user".into()).await?;
        }
        let login = account.as_ref().ok().and_then(|account| account["login"].as_str());
        let login = login.ok_or_else(|| self.refusal("it does not say who you are"))?;

        let (site, mut questions) = (self.site(), Vec::new());
        for (name, project) in &config.projects {
            let repository = Repository::of(name, project).filter(|own| own.site == site);
            let Some(Repository { full_name, .. }) = repository else { continue };
            let answer = self.get(&client, &tokens.access_token, format!("/repos/{full_name}"));
            questions.push(async move {
                let scope = match answer.await? {
                    Err(StatusCode::UNAUTHORIZED) => {
                        return Err(self.away("its token just expired"));
                    }
                    answer => answer.ok().and_then(|repository| self.scope_in(&repository)),
                };
                WebResult::Ok(scope.map(|scope| (name.clone(), scope)))
            });
        }
        let answers: Vec<_> =
            stream::iter(questions).buffered(REPOSITORIES_AT_ONCE).try_collect().await?;
        let grants = answers.into_iter().flatten().collect();
        Ok(User { login: clean_name(login).into(), grants })
    }

    fn scope_in(&self, repository: &Value) -> Option<TokenScope> {
        let may = |what: &str| repository["permissions"][what] == true;
        // Anyone can pull a public repository, which says nothing about its private results.
        let is_closed = repository["private"] == true || repository["internal"] == true;
        if ["triage", "push", "maintain", "admin"].into_iter().any(may) {
            return Some(TokenScope::Triage);
        }
        (may("pull") && (is_closed || self.0.trust_every_account)).then_some(TokenScope::Read)
    }
}

fn client() -> WebResult<Client> {
    http_client::new().map_err(WebError::unavailable)
}
