//! Forges. Deliveries and replies are both turned into facts by `payloads`, so a webhook and a
//! poll end in the same state. Listings plan tasks, and tasks fetch the rest.

mod api;
mod artifacts;
mod credentials;
pub mod inbox;
mod listing;
mod paging;
mod path_filters;
mod payloads;
pub mod sync;
mod tags;
mod tasks;
mod visibility;
pub mod write_back;

use anyhow::ensure;
use steady_core::model::enums::Forge;
use steady_core::model::ids::ProjectName;
use steady_core::model::repository::{RepositoryLinks, RepositoryPaths};
use steady_service::config::{Config, ProjectConfig};
use steady_service::context::ProjectContext;
use url::Url;

use crate::http_client::without_credentials;

pub use api::ForgeError;
pub use credentials::Credentials;

/// Where a project lives.
#[derive(Clone, Debug)]
pub struct Repository {
    pub forge: Forge,
    /// The forge's own address, with no closing slash.
    pub site: String,
    pub full_name: String,
}

impl Repository {
    pub fn of(name: &ProjectName, config: &ProjectConfig) -> Option<Self> {
        let full_name = config.repository.as_ref().unwrap_or(name).to_string();
        Some(Self::at(config.forge?, config.forge_url.as_ref(), full_name))
    }

    pub fn at(forge: Forge, forge_url: Option<&Url>, full_name: String) -> Self {
        let site = forge_url.map_or("https://github.com".into(), without_credentials);
        let site =
            ["/api/v3", "/api/v1"].iter().fold(&*site, |site, api| site.trim_end_matches(api));
        Self { forge, site: site.replace("//api.github.com", "//github.com"), full_name }
    }

    /// Splits a repository's web address into its forge's and its name.
    pub fn split_address(address: &Url) -> anyhow::Result<(Url, ProjectName)> {
        let parts: Vec<&str> =
            address.path().trim_end_matches('/').trim_end_matches(".git").split('/').collect();
        ensure!(
            parts.len() >= 3 && matches!(address.scheme(), "http" | "https"),
            "give a repository's address, such as https://github.com/acme/kernels"
        );
        let (prefix, name) = parts.split_at(parts.len() - 2);
        let site =
            Url::parse(&format!("{}{}", address.origin().ascii_serialization(), prefix.join("/")))?;
        Ok((site, name.join("/").parse().map_err(anyhow::Error::msg)?))
    }

    pub fn forge_name(&self) -> &'static str {
        match self.forge {
            Forge::Github => "GitHub",
            Forge::Gitea => "Gitea",
        }
    }

    pub fn api_url(&self) -> String {
        match self.forge {
            Forge::Github if self.site == "https://github.com" => "https://api.github.com".into(),
            Forge::Github => format!("{}/api/v3", self.site),
            Forge::Gitea => format!("{}/api/v1", self.site),
        }
    }

    pub fn links(&self) -> RepositoryLinks {
        let pull = if self.forge == Forge::Github { "pull" } else { "pulls" };
        RepositoryLinks {
            forge_name: self.forge_name(),
            web_url: self.web_url(),
            paths: RepositoryPaths {
                commit: "commit",
                compare: "compare",
                pull,
                new_issue: "issues/new",
            },
        }
    }

    pub fn web_url(&self) -> String {
        format!("{}/{}", self.site, self.full_name)
    }
}

pub fn links_of(project: &ProjectContext) -> Option<RepositoryLinks> {
    Some(Repository::of(&project.name, project.config())?.links())
}

/// Refuses a forge that has no public site and no `forge_url`.
pub fn check_config(config: &Config) -> anyhow::Result<()> {
    for (name, project) in &config.projects {
        ensure!(
            project.forge != Some(Forge::Gitea) || project.forge_url.is_some(),
            "{name} is on Gitea, so it needs a forge_url"
        );
    }
    if let Some(sign_in) = &config.sign_in {
        ensure!(
            sign_in.forge == Forge::Github || sign_in.forge_url.is_some(),
            "sign_in with Gitea needs a forge_url"
        );
    }
    Ok(())
}
