//! `steady.toml`. All of it is optional, and an unknown key is an error, since it is a typo.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32, NonZeroUsize};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, ensure};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use steady_core::analysis::calendar::Retention;
use steady_core::derive::rules::Rule;
use steady_core::model::enums::Forge;
use steady_core::model::ids::ProjectName;
use steady_core::parse::faults::{Classifier, FaultRule};
use steady_core::parse::junit;
use steady_core::text::glob::Glob;
use steady_core::verdict::requirements::{Owner, Requirements};
use url::Url;

use crate::forge::write_back::{RerunBudget, WriteBack};
use crate::web::auth;
use crate::web::auth::oauth::SignInConfig;
use crate::web::auth::{OidcConfig, Reading};

const DEFAULT_PATH: &str = "steady.toml";
/// GitHub allows an account 500.
const WRITES_PER_HOUR: NonZeroU32 = NonZeroU32::new(400).expect("it is not zero");

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The address that links are written with.
    pub public_url: Option<Url>,
    pub sign_in: Option<SignInConfig>,
    /// For each token or user.
    pub requests_per_minute: Option<NonZeroU32>,
    pub limits: Limits,
    /// For every project that has none of its own.
    pub retention: Option<Retention>,
    /// Between passes of retention.
    pub retention_seconds: Option<NonZeroU32>,
    #[serde(deserialize_with = "each_project_once")]
    pub projects: BTreeMap<ProjectName, ProjectConfig>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// After unpacking.
    pub report_bytes: u64,
    pub cases: usize,
    pub nesting: usize,
    pub archive_entries: usize,
    /// After unpacking.
    pub log_bytes: u64,
    /// These three are at once.
    pub connections: NonZeroUsize,
    pub uploads: NonZeroU16,
    pub large_uploads: NonZeroU16,
    pub silence_seconds: NonZeroU16,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectConfig {
    /// Instead of what `--read` says.
    pub read: Option<Reading>,
    pub oidc: Option<OidcConfig>,
    pub default_branch: Option<String>,
    pub branches: Vec<Glob>,
    pub required: Vec<Glob>,
    pub optional: Vec<Glob>,
    /// Jobs that fail because others did, besides those that Steady finds by itself.
    pub summaries: Vec<Glob>,
    /// A flake is excused only if it is very usual.
    pub strict: bool,
    pub owners: Vec<Owner>,
    pub alerts: Vec<crate::workers::alerts::Route>,
    /// How long after a commit's last activity an expected run is still awaited.
    pub wait_hours: f64,
    pub retention: Option<Retention>,
    pub rules: Vec<Rule>,
    /// The project's own fault rules, with the built-in ones.
    #[serde(deserialize_with = "classifier")]
    pub faults: Option<Classifier>,
    pub forge: Option<Forge>,
    pub forge_url: Option<Url>,
    /// Its name on the forge, if that is not the project's.
    pub repository: Option<ProjectName>,
    /// Secrets are never in the file: these name the variables that hold them.
    pub token_env: Option<String>,
    pub webhook_secret_env: Option<String>,
    pub app_key_env: Option<String>,
    pub app_id: Option<u64>,
    pub poll_seconds: Option<NonZeroU32>,
    pub backfill_days: u16,
    /// Whether to look for results in finished jobs' artifacts, and in their logs.
    pub artifacts: bool,
    pub logs: bool,
    pub write_back: Vec<WriteBack>,
    pub writes_per_hour: NonZeroU32,
    pub reruns: Option<RerunBudget>,
}

/// Names ignore case, so two spellings would otherwise replace one another unseen.
fn each_project_once<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<ProjectName, ProjectConfig>, D::Error> {
    let mut projects = BTreeMap::new();
    for (name, project) in BTreeMap::<String, ProjectConfig>::deserialize(input)? {
        let name: ProjectName = name.parse().map_err(D::Error::custom)?;
        if projects.insert(name.clone(), project).is_some() {
            return Err(D::Error::custom(format!("{name} is given twice; spell it one way")));
        }
    }
    Ok(projects)
}

fn classifier<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Classifier>, D::Error> {
    Classifier::new(&Vec::<FaultRule>::deserialize(input)?).map(Some).map_err(D::Error::custom)
}

impl Default for Limits {
    fn default() -> Self {
        let junit::Limits { cases, nesting } = junit::Limits::default();
        let positive = |number| NonZeroU16::new(number).expect("it is not zero");
        Self {
            report_bytes: 512 << 20,
            cases,
            nesting,
            archive_entries: 10_000,
            log_bytes: 2 << 30,
            connections: positive(2048).into(),
            uploads: positive(256),
            large_uploads: positive(4),
            silence_seconds: positive(60),
        }
    }
}

impl Default for ProjectConfig {
    fn default() -> Self {
        Self {
            read: None,
            oidc: None,
            default_branch: None,
            branches: Vec::new(),
            required: Vec::new(),
            optional: Vec::new(),
            summaries: Vec::new(),
            strict: false,
            owners: Vec::new(),
            alerts: Vec::new(),
            wait_hours: 6.0,
            retention: None,
            rules: Vec::new(),
            faults: None,
            forge: None,
            forge_url: None,
            repository: None,
            token_env: None,
            webhook_secret_env: None,
            app_key_env: None,
            app_id: None,
            poll_seconds: None,
            backfill_days: 30,
            artifacts: true,
            logs: true,
            write_back: Vec::new(),
            writes_per_hour: WRITES_PER_HOUR,
            reruns: None,
        }
    }
}

impl ProjectConfig {
    pub fn classifier(&self) -> &Classifier {
        self.faults.as_ref().unwrap_or_else(|| Classifier::built_in())
    }

    pub fn writes_to_forge(&self) -> bool {
        !self.write_back.is_empty() || self.reruns.is_some()
    }

    pub fn requirements(&self) -> Requirements<'_> {
        Requirements { required: &self.required, optional: &self.optional }
    }
}

impl Config {
    /// Reads `path`, or else `steady.toml` if there is one.
    pub fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let default = Some(Path::new(DEFAULT_PATH)).filter(|path| path.exists());
        let Some(path) = path.or(default) else { return Ok(Self::default()) };
        let read = || -> anyhow::Result<Self> {
            let mut file = encoding_rs_io::DecodeReaderBytes::new(std::fs::File::open(path)?);
            let config: Self = toml::from_str(&std::io::read_to_string(&mut file)?)?;
            config.check()?;
            Ok(config)
        };
        read().with_context(|| format!("cannot use {}", path.display()))
    }

    fn check(&self) -> anyhow::Result<()> {
        let is_web = |url: &Option<Url>| {
            url.as_ref().is_none_or(|url| matches!(url.scheme(), "http" | "https"))
        };
        ensure!(is_web(&self.public_url), "public_url must start with http:// or https://");
        for (name, project) in &self.projects {
            ensure!(
                is_web(&project.forge_url),
                "the forge_url of {name} must start with http:// or https://"
            );
            ensure!(
                project.forge != Some(Forge::Gitea) || project.forge_url.is_some(),
                "{name} is on Gitea, so it needs a forge_url"
            );
            let has_settings = project.forge_url.is_some()
                || project.token_env.is_some()
                || project.webhook_secret_env.is_some()
                || project.writes_to_forge();
            ensure!(
                project.forge.is_some() || !has_settings,
                "{name} needs forge = \"github\" or \"gitea\""
            );
        }
        auth::check_config(self)
    }

    /// `None` where nothing may be deleted.
    pub fn retention(&self, name: &ProjectName) -> Option<Retention> {
        self.project(name).retention.or(self.retention).filter(|retention| retention.enabled)
    }

    pub fn project(&self, name: &ProjectName) -> &ProjectConfig {
        static UNCONFIGURED: LazyLock<ProjectConfig> = LazyLock::new(ProjectConfig::default);
        self.projects.get(name).unwrap_or(&UNCONFIGURED)
    }
}
