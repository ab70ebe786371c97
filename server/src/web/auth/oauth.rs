//! Signing in through GitHub or Gitea, and asking what the user may do there.

use std::time::Duration;

use axum::http::{StatusCode, header};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use oauth2::basic::{BasicClient, BasicErrorResponse, BasicRequestTokenError, BasicTokenResponse};
use oauth2::{
    AccessToken, AsyncHttpClient, AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret,
    CsrfToken, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope, TokenResponse, TokenUrl,
};
use reqwest::{RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use steady_app::routes::SiteRoute;
use steady_core::model::enums::TokenScope;
use steady_core::text::{clean_name, shorten};
use steady_service::config::{Config, SignInConfig, variable};
use url::Url;

use super::caller::User;
use crate::forge::Repository;
use crate::forge::payloads::Account;
use crate::forge::payloads::fields::{Flag, Nested};
use crate::http_client;
use crate::web::error::{WebError, WebResult};
use crate::web::request::RequestContext;
use crate::web::state::App;

const TIMEOUT: Duration = Duration::from_secs(15);
const REPOSITORIES_AT_ONCE: usize = 8;

const NOT_JSON: &str = "its answer is not JSON; check forge_url";

type OauthClient =
    BasicClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

/// A repository as the forge shows it to one user.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RepositoryAccess {
    private: Flag,
    internal: Flag,
    permissions: Nested<Permissions>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Permissions {
    pull: Flag,
    triage: Flag,
    push: Flag,
    maintain: Flag,
    admin: Flag,
}

#[derive(Serialize, Deserialize)]
pub struct ForgeTokens {
    access_token: AccessToken,
    refresh_token: Option<RefreshToken>,
}

/// The forge that people sign in through.
#[derive(Clone, Copy)]
pub struct SignIn<'a>(pub &'a SignInConfig);

pub fn configured(app: &App) -> WebResult<SignIn<'_>> {
    app.config.sign_in.as_ref().map(SignIn).ok_or_else(|| {
        WebError::not_found("sign-in through a forge is not set up; add [sign_in] to steady.toml")
    })
}

impl SignIn<'_> {
    fn home(&self) -> Repository {
        Repository::at(self.0.forge, self.0.forge_url.as_ref(), String::new())
    }

    pub(super) fn site(&self) -> String {
        self.home().site
    }

    pub fn forge_name(&self) -> &'static str {
        self.home().profile().name
    }

    fn client(&self) -> WebResult<OauthClient> {
        let name = &self.0.client_secret_env;
        let secret = variable(name).ok_or_else(|| {
            WebError::unavailable(format!("the variable {name} is not set; set it and start again"))
        })?;
        let url = |step| {
            Url::parse(&format!("{}/login/oauth/{step}", self.site()))
                .map_err(WebError::unavailable)
        };
        Ok(BasicClient::new(ClientId::new(self.0.client_id.clone()))
            .set_client_secret(ClientSecret::new(secret))
            .set_auth_type(AuthType::RequestBody)
            .set_auth_uri(AuthUrl::from_url(url("authorize")?))
            .set_token_uri(TokenUrl::from_url(url("access_token")?)))
    }

    /// The same for a browser, which the forge sends back to this server.
    fn client_for(&self, here: &RequestContext) -> WebResult<OauthClient> {
        let callback = RedirectUrl::new(format!("{}{}", here.origin, SiteRoute::FromForge.path()));
        Ok(self.client()?.set_redirect_uri(callback.map_err(WebError::bad_request)?))
    }

    /// The forge's page that asks the user. Only who holds `verifier` can use the code that it gives.
    pub fn consent_url(
        &self,
        here: &RequestContext,
        state: &str,
        verifier: &str,
    ) -> WebResult<String> {
        let scopes = self.0.scope.as_deref().unwrap_or(self.home().profile().sign_in_scopes);
        let challenge =
            PkceCodeChallenge::from_code_verifier_sha256(&PkceCodeVerifier::new(verifier.into()));
        let client = self.client_for(here)?;
        let request =
            client.authorize_url(|| CsrfToken::new(state.into())).set_pkce_challenge(challenge);
        let (url, _) = request
            .add_scopes(scopes.split_whitespace().map(|scope| Scope::new(scope.into())))
            .url();
        Ok(url.into())
    }

    pub async fn redeem(
        &self,
        here: &RequestContext,
        code: &str,
        verifier: &str,
    ) -> WebResult<ForgeTokens> {
        let client = self.client_for(here)?;
        let request = client
            .exchange_code(AuthorizationCode::new(code.into()))
            .set_pkce_verifier(PkceCodeVerifier::new(verifier.into()));
        self.tokens(request.request_async(self).await)
    }

    fn tokens(
        &self,
        answer: Result<BasicTokenResponse, BasicRequestTokenError<WebError>>,
    ) -> WebResult<ForgeTokens> {
        let refused = |error: BasicErrorResponse| {
            self.refusal(error.error_description().map_or(error.error().as_ref(), String::as_str))
        };
        let granted = answer.map_err(|error| match error {
            RequestTokenError::Request(error) => error,
            RequestTokenError::ServerResponse(error) => refused(error),
            // GitHub refuses with a 200.
            RequestTokenError::Parse(_, body) => {
                serde_json::from_slice(&body).map_or_else(|_| self.away(NOT_JSON), refused)
            }
            RequestTokenError::Other(_) => self.away(NOT_JSON),
        })?;
        Ok(ForgeTokens {
            access_token: granted.access_token().clone(),
            refresh_token: granted.refresh_token().cloned(),
        })
    }

    pub fn refusal(&self, why: &str) -> WebError {
        let forge = self.forge_name();
        let why = shorten(&clean_name(why), 200);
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
        let sent = request.timeout(TIMEOUT).send().await;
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

    /// The inner error is how the forge refused.
    async fn get<T: DeserializeOwned>(
        &self,
        token: &AccessToken,
        route: String,
    ) -> WebResult<Result<T, StatusCode>> {
        let request = http_client::shared().get(format!("{}{route}", self.home().api_url()));
        let reply = self
            .send(request.header(header::ACCEPT, "application/json").bearer_auth(token.secret()))
            .await?;
        if !reply.status().is_success() {
            return Ok(Err(reply.status()));
        }
        reply.json().await.map(Ok).map_err(|_| self.away(NOT_JSON))
    }

    fn scope_in(&self, repository: &RepositoryAccess) -> Option<TokenScope> {
        let Permissions { pull, triage, push, maintain, admin } = &*repository.permissions;
        if [triage, push, maintain, admin].into_iter().any(Flag::is_set) {
            return Some(TokenScope::Triage);
        }
        // Anyone can pull a public repository, which says nothing about its private results.
        let is_closed = repository.private.is_set() || repository.internal.is_set();
        (pull.is_set() && (is_closed || self.0.trust_every_account)).then_some(TokenScope::Read)
    }

    /// Renews `tokens` if they have expired, and may do so even if it then fails.
    pub(super) async fn user(&self, config: &Config, tokens: &mut ForgeTokens) -> WebResult<User> {
        let mut account = self.get::<Account>(&tokens.access_token, "/user".into()).await?;
        if let (Err(_), Some(refresh)) = (&account, &tokens.refresh_token) {
            *tokens = self
                .tokens(self.client()?.exchange_refresh_token(refresh).request_async(self).await)?;
            account = self.get(&tokens.access_token, "/user".into()).await?;
        }
        let login = account.as_ref().ok().and_then(|account| account.login.get());
        let login = login.ok_or_else(|| self.refusal("it does not say who you are"))?;

        let site = self.site();
        let mut questions = Vec::new();
        for (name, project) in &config.projects {
            let repository = Repository::of(name, project).filter(|own| own.site == site);
            let Some(Repository { full_name, .. }) = repository else { continue };
            let answer = self.get(&tokens.access_token, format!("/repos/{full_name}"));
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
        Ok(User { login, grants })
    }
}

/// Sends the library's requests with Steady's own client.
impl<'c> AsyncHttpClient<'c> for SignIn<'_> {
    type Error = WebError;
    type Future = BoxFuture<'c, WebResult<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let request = http_client::shared().request(head.method, head.uri.to_string());
            let reply = self.send(request.headers(head.headers).body(body)).await?;
            let status = reply.status();
            let body = reply.bytes().await.map_err(|_| self.away(NOT_JSON))?;
            let mut response = HttpResponse::new(body.into());
            *response.status_mut() = status;
            Ok(response)
        })
    }
}
