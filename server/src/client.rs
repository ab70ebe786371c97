//! The HTTP client that every outgoing request starts from.

use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Response, redirect};

/// It follows no redirect, since a token must never travel to another host.
pub fn new() -> anyhow::Result<Client> {
    // An error means that it was installed already.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but aws-lc adds minutes to each build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Ok(Client::builder()
        .user_agent(concat!("steady/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(Duration::from_secs(15))
        .timeout(Duration::from_secs(600))
        .build()?)
}

pub fn retry_after(response: &Response) -> Option<Duration> {
    response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim().parse().ok().map(Duration::from_secs)
}
