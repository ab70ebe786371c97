//! The JSON types that the API and its clients share.

pub mod messages;
pub mod model;
