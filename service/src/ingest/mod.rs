//! Turns the bytes of reports and logs into what the store takes.

pub mod submission;
pub mod unpack;
