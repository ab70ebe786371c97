//! The `steady` binary: the server and its command line.

#[macro_use]
mod printing;

mod access;
mod alerts;
mod answers;
mod api;
mod background;
mod cli;
mod client;
mod config;
mod export;
mod forge;
mod http;
mod judging;
mod lease;
mod locking;
mod merging;
mod pages;
mod remembering;
mod retention;
mod simulation;
mod submission;
mod unpack;
mod upload;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    cli::run().await
}
