//! Whether a repository is public, from a reply or a delivery.

use serde_json::Value;
use steady_store::Visibility;

use super::Repository;

/// What the forge's description of a repository says of who may see it, if anything.
pub fn read(described: &Value, repository: &Repository) -> Option<Visibility> {
    // On Gitea, a repository that is not private itself is still hidden with its owner.
    let is_hidden = described["internal"] == true
        || described["owner"]["visibility"].as_str().is_some_and(|word| word != "public");
    Some(match described["private"].as_bool()? || is_hidden {
        true => Visibility::Private,
        false => Visibility::Public(repository.web_url()),
    })
}
