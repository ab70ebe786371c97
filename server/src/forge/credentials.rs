//! How Steady proves itself to a forge: with a token, or as a GitHub App.

use anyhow::{Context, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;
use steady_core::model::enums::Forge;
use steady_core::model::time::Time;
use steady_service::config::{ProjectConfig, variable};
use url::Url;

pub enum Credentials {
    Anonymous,
    Token(String),
    App(Box<GithubApp>),
}

pub struct GithubApp {
    id: u64,
    key: RsaKeyPair,
}

impl Credentials {
    pub fn configured(config: &ProjectConfig) -> anyhow::Result<Self> {
        let secret = |name: &str| {
            variable(name)
                .with_context(|| format!("the variable {name} is not set; set it and start again"))
        };
        match (&config.token_env, config.app_id, &config.app_key_env) {
            (None, None, None) => Ok(Self::Anonymous),
            (Some(name), None, None) => secret(name).map(Self::Token),
            (None, Some(id), Some(name)) => {
                let key = match PrivateKeyDer::from_pem_slice(secret(name)?.as_bytes()) {
                    Ok(PrivateKeyDer::Pkcs1(key)) => {
                        RsaKeyPair::from_der(key.secret_pkcs1_der()).ok()
                    }
                    Ok(PrivateKeyDer::Pkcs8(key)) => {
                        RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok()
                    }
                    _ => None,
                };
                let key = key
                    .with_context(|| format!("{name} must hold the text of the App's .pem file"))?;
                Ok(Self::App(Box::new(GithubApp { id, key })))
            }
            _ => bail!("give either token_env, or both app_id and app_key_env"),
        }
    }

    /// The token that the forge's own tools would use. A token for github.com is not handed to
    /// another host merely because its address was typed.
    pub fn of_this_user(forge: Forge, site: &Url) -> Self {
        let host = site.host_str().unwrap_or_default();
        let is_named = |name: &str| {
            variable(name)
                .is_some_and(|named| named.trim_end_matches('/').rsplit("//").next() == Some(host))
        };
        let is_usual_host = matches!(host, "github.com" | "localhost" | "127.0.0.1")
            || is_named("GH_HOST")
            || is_named("GITHUB_SERVER_URL");
        let names: &[&str] = match forge {
            Forge::Gitea => &["GITEA_TOKEN", "FORGEJO_TOKEN"],
            Forge::Github if host == "github.com" => &["GH_TOKEN", "GITHUB_TOKEN"],
            Forge::Github if is_usual_host => {
                &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"]
            }
            Forge::Github => &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
        };
        let from_gh = || {
            let output = std::process::Command::new("gh")
                .args(["auth", "token", "--hostname", host])
                .output()
                .ok()?;
            String::from_utf8(output.stdout)
                .ok()
                .map(|token| token.trim().to_owned())
                .filter(|token| output.status.success() && !token.is_empty())
        };
        let token = names
            .iter()
            .find_map(|name| variable(name))
            .or_else(|| (forge == Forge::Github).then(from_gh).flatten());
        token.map_or(Self::Anonymous, Self::Token)
    }
}

impl GithubApp {
    /// A JSON Web Token that is good for nine minutes, dated a minute back for clocks that differ.
    pub fn identity(&self, now: Time) -> anyhow::Result<String> {
        let seconds = now.0 / 1000;
        let parts = [
            json!({"alg": "RS256", "typ": "JWT"}),
            json!({"iss": self.id.to_string(), "iat": seconds - 60, "exp": seconds + 540}),
        ];
        let message = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        self.key
            .sign(
                &RSA_PKCS1_SHA256,
                &ring::rand::SystemRandom::new(),
                message.as_bytes(),
                &mut signature,
            )
            .map_err(|_| anyhow!("cannot sign with the App's key"))?;
        Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}
