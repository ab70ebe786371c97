//! The limits on what is read and on how much goes on at once.

use std::num::{NonZeroU16, NonZeroUsize};

use serde::Deserialize;
use steady_core::parse::junit;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// After unpacking.
    pub report_bytes: u64,
    pub cases: usize,
    pub nesting: usize,
    pub archive_entries: usize,
    /// After unpacking.
    pub log_bytes: u64,
    /// These three are at once.
    pub connections: NonZeroUsize,
    pub uploads: NonZeroU16,
    pub large_uploads: NonZeroU16,
    pub silence_seconds: NonZeroU16,
}

impl Default for Limits {
    fn default() -> Self {
        let junit::Limits { cases, nesting } = junit::Limits::default();
        let positive = |number| NonZeroU16::new(number).expect("it is not zero");
        Self {
            report_bytes: 512 << 20,
            cases,
            nesting,
            archive_entries: 10_000,
            log_bytes: 2 << 30,
            connections: positive(2048).into(),
            uploads: positive(256),
            large_uploads: positive(4),
            silence_seconds: positive(60),
        }
    }
}
