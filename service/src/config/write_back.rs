//! What `steady.toml` may ask Steady to write.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WriteBack {
    Status,
    Comment,
}

/// How many jobs Steady may run again.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RerunBudget {
    /// Of one job on one commit.
    pub per_job: usize,
    pub per_commit: usize,
    /// In any 24 hours.
    pub per_day: usize,
}

impl Default for RerunBudget {
    fn default() -> Self {
        Self { per_job: 1, per_commit: 3, per_day: 20 }
    }
}
