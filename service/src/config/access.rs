//! Who may read, and how people and workflows prove who they are.

use serde::Deserialize;
use steady_core::model::enums::ForgeKind;
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reading {
    Public,
    Private,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignInConfig {
    pub forge: ForgeKind,
    pub forge_url: Option<Url>,
    pub client_id: String,
    pub client_secret_env: String,
    /// The OAuth scopes to ask for, instead of the least that the forge needs.
    pub scope: Option<String>,
    /// How long the forge's word on a user is taken.
    #[serde(default = "five_minutes")]
    pub recheck_seconds: u32,
    /// For a forge on which every account is a colleague's.
    #[serde(default)]
    pub trust_every_account: bool,
}

fn five_minutes() -> u32 {
    300
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OidcConfig {
    /// A name can pass to a stranger when its repository is renamed or deleted; an id cannot.
    pub repository_id: u64,
    pub issuer: Option<Url>,
    pub audience: Option<Url>,
}
