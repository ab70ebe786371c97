//! The names of a connection's notes.

pub const LAST_POLL: &str = "last poll";
pub const RATE_LIMIT: &str = "rate limit";
pub const REPOSITORY_ID: &str = "repository id";
/// Followed by a branch.
pub const REQUIRED: &str = "required on ";
/// Followed by what was being read.
pub const PROBLEM: &str = "problem: ";

pub fn problem(what: &str) -> String {
    format!("{PROBLEM}{what}")
}
