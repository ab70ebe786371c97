//! What one delivery or reply from a forge says.

use std::collections::BTreeMap;

use super::Fact;
use crate::model::enums::PullState;
use crate::model::ids::Sha;
use crate::model::params::Params;
use crate::model::time::Time;

/// What one delivery or one reply said.
#[derive(Debug, Default)]
pub struct ForgeUpdate {
    /// For each commit, its parent, title and time where given, and the facts about it.
    pub commits: BTreeMap<Sha, (Params, Vec<Fact>)>,
    pub pulls: Vec<ForgePull>,
    pub default_branch: Option<String>,
}

#[derive(Debug)]
pub struct ForgePull {
    pub number: u32,
    pub title: Option<String>,
    pub author: Option<String>,
    pub state: PullState,
    pub head: Sha,
    pub base_branch: Option<String>,
    pub merged_at: Option<Time>,
    pub updated_at: Time,
}
