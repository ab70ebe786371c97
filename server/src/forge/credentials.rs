//! How Steady proves itself to a forge: with a token, or as a GitHub App.

use anyhow::{Context, bail};
use secrecy::SecretString;
use steady_core::model::enums::ForgeKind;
use steady_service::config::{ProjectConfig, variable};
use url::Url;

use super::github::app::GithubApp;
use super::of_kind;

pub enum Credentials {
    Anonymous,
    Token(SecretString),
    App(Box<GithubApp>),
}

impl Credentials {
    pub fn configured(config: &ProjectConfig) -> anyhow::Result<Self> {
        let secret = |name: &str| {
            variable(name)
                .with_context(|| format!("the variable {name} is not set; set it and start again"))
        };
        match (&config.token_env, config.app_id, &config.app_key_env) {
            (None, None, None) => Ok(Self::Anonymous),
            (Some(name), None, None) => Ok(Self::Token(secret(name)?.into())),
            (None, Some(id), Some(name)) => {
                let app = GithubApp::new(id, &secret(name)?)
                    .with_context(|| format!("{name} must hold the text of the App's .pem file"))?;
                Ok(Self::App(Box::new(app)))
            }
            _ => bail!("give either token_env, or both app_id and app_key_env"),
        }
    }

    /// What the forge's own tools would use.
    pub fn of_this_user(kind: ForgeKind, site: &Url) -> Self {
        let token = of_kind(kind).token_of_this_user(site.host_str().unwrap_or_default());
        token.map_or(Self::Anonymous, |token| Self::Token(token.into()))
    }
}
