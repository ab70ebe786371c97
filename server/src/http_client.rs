//! The HTTP client of every outgoing request.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Context;
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, ClientBuilder, Response, redirect};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use url::Url;

/// It follows no redirect, since a token must never travel to another host.
pub fn shared() -> &'static Client {
    static CLIENT: LazyLock<Client> = LazyLock::new(|| {
        build().expect("building it without certificates depends on nothing outside")
    });
    &CLIENT
}

fn build() -> anyhow::Result<Client> {
    // An error means that it was installed already.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but aws-lc adds minutes to each build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // Building fails on a machine with no CA certificates, where plain HTTP must still work.
    builder().build().or_else(|_| without_certificates())
}

fn without_certificates() -> anyhow::Result<Client> {
    let provider = CryptoProvider::get_default().context("no TLS provider is installed")?;
    let tls = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(NoCertificates))
        .with_no_client_auth();
    Ok(builder().tls_backend_preconfigured(tls).build()?)
}

fn builder() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("steady/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(Duration::from_secs(15))
        .timeout(Duration::from_secs(600))
}

pub fn retry_after(response: &Response) -> Option<Duration> {
    response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim().parse().ok().map(Duration::from_secs)
}

/// A verifier that refuses every server and says why, where an empty store would blame the server.
#[derive(Debug)]
struct NoCertificates;

impl NoCertificates {
    fn refuse<T>() -> Result<T, rustls::Error> {
        Err(rustls::Error::General(
            "this machine has no CA certificates; install ca-certificates or set SSL_CERT_FILE"
                .into(),
        ))
    }
}

impl ServerCertVerifier for NoCertificates {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Self::refuse()
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Self::refuse()
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Self::refuse()
    }

    /// The usual ones, so that the handshake gets as far as the certificate.
    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let provider = CryptoProvider::get_default();
        provider.map_or(Vec::new(), |own| own.signature_verification_algorithms.supported_schemes())
    }
}

pub fn without_credentials(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}
