//! The stored forms of results, names and texts.

pub mod block_format;
pub mod packing;
