//! Verdicts for use outside Steady's pages: on a pull, in a CI job and in a README.

pub mod badge;
mod candidate;
mod summary;

pub use candidate::{Candidate, MergeVerdict};
pub use summary::Summary;
