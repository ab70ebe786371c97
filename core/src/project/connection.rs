//! How a project's connection to its forge is doing.

use crate::model::time::Time;

/// A value that was noted, and when.
pub struct Noted {
    pub value: String,
    pub at: Time,
}

pub struct Connection {
    /// Its value is the event's name.
    pub last_delivery: Option<Noted>,
    pub last_poll: Option<Noted>,
    pub rate_limit: Option<Noted>,
    pub tasks_to_do: u64,
    pub tasks_failed: u64,
    pub problems: Vec<ConnectionProblem>,
    /// Each branch with the checks that the forge requires there, one to a line.
    pub required: Vec<(String, String)>,
    /// Newest first. `None` where Steady is not asked to write.
    pub writes: Option<Vec<WriteRecord>>,
}

#[derive(Default)]
pub struct ConnectionProblem {
    pub title: String,
    pub detail: String,
    pub at: Option<Time>,
    /// The start of a delivery that could not be read.
    pub excerpt: String,
}

/// Something that Steady wrote to the forge.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct WriteRecord {
    pub at: Time,
    pub kind: String,
    pub what: String,
}
