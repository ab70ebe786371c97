//! What a triager has noted on a test or a group of failures.

use super::time::Time;

/// One version of a note. A removal is a version with neither text nor link.
#[derive(Clone, Debug, Default)]
pub struct TriageNote {
    pub note: Option<String>,
    pub issue_url: Option<String>,
    pub author: Option<String>,
    pub at: Time,
    /// How often the note has been changed: 0 if there never was one.
    pub version: u32,
}

impl TriageNote {
    pub fn is_empty(&self) -> bool {
        self.note.is_none() && self.issue_url.is_none()
    }
}
