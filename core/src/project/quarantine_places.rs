//! The targets that quarantines name.

use super::snapshot::Snapshot;
use crate::expectations::TargetPattern;
use crate::model::target::Target;

/// The target whose id a place is.
pub fn target_at<'a>(project: &'a Snapshot, place: &TargetPattern) -> Option<&'a Target> {
    project.jobs.iter().map(|(_, job)| &job.target).find(|target| target.id() == place.as_str())
}

/// A place in words, also where it is an id.
pub fn place_words(project: &Snapshot, place: &TargetPattern) -> String {
    let words =
        |target: &Target| format!("{} {}", target.title(), target.details().replace(" · ", " "));
    target_at(project, place).map_or(place.as_str().into(), |target| words(target).trim().into())
}
