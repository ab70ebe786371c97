//! The server and its command line.

#[macro_use]
mod printing;

pub mod cli;
mod client;
mod demo;
mod export;
pub mod forge;
mod http_client;
mod web;
mod wire;
mod workers;

// For the fuzz targets.
pub use client::probes;
pub use forge::Repository;
pub use forge::reader::Reader;
