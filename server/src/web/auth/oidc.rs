//! Verifies the identity that GitHub Actions gives a workflow: a JSON Web Token, signed with RS256.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use serde::Deserialize;
use serde_json::Value;
use steady_core::model::enums::Forge;
use steady_core::model::ids::ProjectName;
use steady_core::text::{clean_name, shorten};
use steady_service::clock::now;
use steady_service::config::{Config, ProjectConfig};
use steady_service::locking::lock;
use url::Url;

use super::caller::Identity;
use super::workflow::{Claims, Workflow};
use crate::forge::Repository;
use crate::http_client;
use crate::http_client::without_credentials;
use crate::web::error::{WebError, WebResult};
use crate::web::state::App;

const GITHUB_ISSUER: &str = "https://token.actions.githubusercontent.com";
const CLOCKS_DIFFER_BY_SECONDS: i64 = 60;
const KEYS_KEPT_FOR: Duration = Duration::from_secs(3600);
/// Anyone can send an unknown key's id, and must not make us flood the issuer.
const BETWEEN_FETCHES: Duration = Duration::from_secs(5);

/// Whose identities a project takes.
struct Trust<'a> {
    project: &'a ProjectName,
    repository_id: u64,
    issuer: String,
    audience: String,
}

fn trust<'a>(config: &Config, name: &'a ProjectName, own: &ProjectConfig) -> Option<Trust<'a>> {
    let oidc = own.oidc.as_ref()?;
    let usual_issuer = || match Repository::of(name, own).map(|repository| repository.site) {
        Some(site) if site != "https://github.com" => format!("{site}/_services/token"),
        _ => GITHUB_ISSUER.into(),
    };
    Some(Trust {
        project: name,
        repository_id: oidc.repository_id,
        issuer: oidc.issuer.as_ref().map_or_else(usual_issuer, without_credentials),
        // Never the request's own Host, which its sender chooses.
        audience: without_credentials(oidc.audience.as_ref().or(config.public_url.as_ref())?),
    })
}

pub fn check_config(config: &Config) -> anyhow::Result<()> {
    for (name, project) in config.projects.iter().filter(|(_, project)| project.oidc.is_some()) {
        ensure!(
            project.forge != Some(Forge::Gitea),
            "{name} is on Gitea, which gives workflows no identity; remove oidc and use a token"
        );
        ensure!(
            trust(config, name, project).is_some(),
            "the oidc of {name} needs public_url, which identities must name as their audience"
        );
    }
    Ok(())
}

pub fn is_identity(secret: &str) -> bool {
    secret.starts_with("eyJ") && secret.split('.').count() == 3
}

pub async fn identify(app: &App, token: &str) -> WebResult<Identity> {
    let refuse = |why: &str| WebError::unauthorized(format!("the workflow's identity {why}"));
    let Jwt { header, body, signed, signature } =
        Jwt::split(token).ok_or_else(|| refuse("is not a JSON Web Token"))?;
    let projects = app.config.projects.iter();
    let mut trusts =
        Vec::from_iter(projects.filter_map(|(name, own)| trust(&app.config, name, own)));
    trusts.retain(|trust| body["iss"] == trust.issuer);
    let issuer = trusts.first().map(|trust| &trust.issuer).ok_or_else(|| {
        refuse("is from an issuer that no project trusts; set oidc in steady.toml, or STEADY_TOKEN")
    })?;
    if header["alg"] != "RS256" {
        return Err(refuse("is not signed with RS256"));
    }
    let key = app.access.issuers.key(issuer, header["kid"].as_str().unwrap_or_default()).await?;
    key.and_then(|key| key.verify(&RSA_PKCS1_2048_8192_SHA256, signed.as_bytes(), &signature).ok())
        .ok_or_else(|| refuse("is not signed by its issuer"))?;

    let claims = Claims::deserialize(&body)
        .map_err(|error| refuse(&format!("is not from GitHub Actions: {error}")))?;
    let second = now().0 / 1000;
    if claims.exp < second - CLOCKS_DIFFER_BY_SECONDS {
        return Err(refuse("has expired; ask for another, and check the server's clock"));
    }
    if claims.nbf > second + CLOCKS_DIFFER_BY_SECONDS {
        return Err(refuse("is not valid yet; check the server's clock"));
    }
    let id = shorten(&clean_name(&claims.repository_id), 30);
    trusts.retain(|trust| id == trust.repository_id.to_string());
    let audience = trusts.first().map(|trust| trust.audience.clone()).ok_or_else(|| {
        refuse(&format!("is of repository {id}, which is no project's oidc.repository_id"))
    })?;
    trusts.retain(|trust| body["aud"] == trust.audience);
    if trusts.is_empty() {
        return Err(refuse(&format!(
            "is meant for another server; its audience must be {audience}"
        )));
    }
    let projects = trusts.iter().map(|trust| trust.project.clone()).collect();
    Ok(Identity::Workflow(Arc::new(Workflow::new(projects, claims)?)))
}

struct Jwt<'a> {
    header: Value,
    body: Value,
    signed: &'a str,
    signature: Vec<u8>,
}

impl<'a> Jwt<'a> {
    fn split(token: &'a str) -> Option<Self> {
        let json = |part| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).ok()?).ok();
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, body) = signed.split_once('.')?;
        let signature = URL_SAFE_NO_PAD.decode(signature).ok()?;
        Some(Self { header: json(header)?, body: json(body)?, signed, signature })
    }
}

type Key = RsaPublicKeyComponents<Vec<u8>>;

/// Each configured issuer's keys.
#[derive(Default)]
pub struct Issuers {
    known: Mutex<HashMap<String, Arc<KeySet>>>,
    /// Requests for a key that is known never wait for it.
    fetching: tokio::sync::Mutex<()>,
}

struct KeySet {
    by_id: HashMap<String, Key>,
    fetched_at: Instant,
    tried_at: Instant,
    /// Why the last try failed.
    problem: Option<String>,
}

impl Issuers {
    fn known(&self, issuer: &str) -> Option<Arc<KeySet>> {
        lock(&self.known).get(issuer).cloned()
    }

    async fn key(&self, issuer: &str, id: &str) -> WebResult<Option<Key>> {
        let fresh_key = |keys: &KeySet| {
            keys.by_id.get(id).filter(|_| keys.fetched_at.elapsed() < KEYS_KEPT_FOR).cloned()
        };
        if let Some(key) = self.known(issuer).as_deref().and_then(fresh_key) {
            return Ok(Some(key));
        }
        let keys = self.refresh(issuer).await;
        match (fresh_key(&keys), &keys.problem) {
            (None, Some(problem)) => Err(WebError::unavailable(format!(
                "cannot fetch the keys of {issuer} ({problem}); try again shortly"
            ))),
            (key, _) => Ok(key),
        }
    }

    async fn refresh(&self, issuer: &str) -> Arc<KeySet> {
        let _alone = self.fetching.lock().await;
        let before = self.known(issuer);
        if let Some(keys) = before.as_ref().filter(|keys| keys.tried_at.elapsed() < BETWEEN_FETCHES)
        {
            return keys.clone();
        }
        let (fetched, tried_at) = (fetch_keys(issuer).await, Instant::now());
        let problem = fetched.as_ref().err().map(|error| error.root_cause().to_string());
        let (by_id, fetched_at) = match (fetched, before) {
            (Err(_), Some(before)) => (before.by_id.clone(), before.fetched_at),
            (fetched, _) => (fetched.unwrap_or_default(), tried_at),
        };
        let keys = Arc::new(KeySet { by_id, fetched_at, tried_at, problem });
        let mut known = lock(&self.known);
        known.insert(issuer.into(), keys.clone());
        keys
    }
}

async fn fetch_keys(issuer: &str) -> anyhow::Result<HashMap<String, Key>> {
    let client = http_client::new()?;
    let get = async |url: &str| -> reqwest::Result<Value> {
        let reply = client.get(url).timeout(Duration::from_secs(10)).send().await?;
        reply.error_for_status()?.json().await
    };
    let discovery = get(&format!("{issuer}/.well-known/openid-configuration")).await?;
    let address = discovery["jwks_uri"].as_str().context("its configuration has no jwks_uri")?;
    ensure!(
        Url::parse(address)?.origin() == Url::parse(issuer)?.origin(),
        "its jwks_uri is on another host"
    );
    let listed = get(address).await?;
    let key = |key: &Value| {
        let number = |name: &str| URL_SAFE_NO_PAD.decode(key[name].as_str()?).ok();
        Some((key["kid"].as_str()?.to_owned(), Key { n: number("n")?, e: number("e")? }))
    };
    Ok(listed["keys"].as_array().context("it lists no keys")?.iter().filter_map(key).collect())
}
