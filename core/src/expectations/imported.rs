//! What imported lists say, as it is stored.

use super::Expectation;
use crate::model::time::Time;

#[derive(Clone, Debug)]
pub struct ListEntry {
    pub id: i64,
    pub file: String,
    pub location: String,
    pub expectation: Expectation,
    pub first_seen: Time,
}

impl ListEntry {
    pub fn since(&self) -> Time {
        self.expectation.dated.map_or(self.first_seen, |dated| dated.min(self.first_seen))
    }
}
