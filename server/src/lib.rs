//! The server and its command line.

#[macro_use]
mod printing;

mod answers;
pub mod cli;
mod client;
mod config;
mod demo;
mod export;
pub mod forge;
mod http_client;
mod judging;
mod lease;
mod locking;
mod merging;
mod remembering;
mod retention;
mod submission;
mod unpack;
mod web;
mod wire;
mod workers;
