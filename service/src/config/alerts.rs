//! Which alerts go to which webhook.

use serde::Deserialize;
use steady_core::model::enums::AlertEvent;
use steady_core::model::target::Target;
use steady_core::project::concerns::Concern;
use steady_core::text::glob::Glob;

/// Where some alerts go. A list that is left out allows everything.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AlertRoute {
    /// A webhook's address is a secret, so this names the variable that holds it.
    pub url_env: String,
    #[serde(default)]
    events: Vec<AlertEvent>,
    /// Over a target's device, backend, system or processor.
    #[serde(default)]
    targets: Vec<Glob>,
    #[serde(default)]
    owners: Vec<String>,
}

impl AlertRoute {
    pub fn wants(&self, event: AlertEvent) -> bool {
        self.events.is_empty() || self.events.contains(&event)
    }

    pub fn covers_target(&self, target: &Target) -> bool {
        let names = [&target.device, &target.backend, &target.os, &target.cpu];
        self.targets.is_empty()
            || self
                .targets
                .iter()
                .any(|glob| names.into_iter().flatten().any(|name| glob.matches(name)))
    }

    pub fn covers(&self, concern: &Concern<'_>) -> bool {
        self.covers_target(concern.target)
            && (self.owners.is_empty()
                || self.owners.iter().any(|owner| concern.owners.contains(&**owner)))
    }
}
