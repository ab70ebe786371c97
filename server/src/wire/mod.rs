//! The JSON types that the API and its clients share.

pub mod model;
