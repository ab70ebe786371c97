//! Tokens and sessions.

pub mod sessions;
pub mod tokens;
