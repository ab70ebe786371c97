//! Writes: takes in what was sent, and derives runs from it.

pub mod derive;
pub mod masking;
pub mod stale;
pub mod stale_failures;
pub mod write;
