//! Whether a branch's tip or a tag can ship.

use crate::model::commit::Commit;
use crate::verdict::readiness::Assessment;

pub struct Release {
    pub name: String,
    pub commit: Commit,
    pub assessment: Assessment,
    /// The tag or branch to compare it with.
    pub previous: Option<String>,
}

pub struct Releases {
    pub branches: Vec<Release>,
    pub tags: Vec<Release>,
}
