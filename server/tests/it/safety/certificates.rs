//! Uploading from a machine that has no CA certificates.

use std::io::Write;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::harness::*;

fn upload(folder: &Path, server: &str) -> Finished {
    std::fs::write(folder.join("report.xml"), junit("a")).unwrap();
    std::fs::write(folder.join("none.pem"), "").unwrap();
    let arguments = ["upload", "report.xml", "--spool", "spool", "--retries", "0", "--no-detect"];
    let run = ["--project", PROJECT, "--commit", A, "--server", server];
    let variables = [("STEADY_TOKEN", TOKEN), ("SSL_CERT_FILE", "none.pem")];
    finish(steady(folder).args(arguments).args(run).envs(variables))
}

#[test]
fn plain_http_needs_none() {
    let server = Server::start(Engine::Sqlite);
    let done = upload(server.folder.path(), &server.process.url);
    assert_eq!(done.code, 0, "{}", done.stderr);
    assert_eq!(server.runs(A, &["state"]), ["passed"]);
}

#[test]
fn https_is_refused_for_lack_of_them_and_the_upload_is_spooled() {
    let folder = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out cert";
    let made = finish(Command::new("openssl").current_dir(&folder).args(request.split(' ')));
    assert_eq!(made.code, 0, "{}", made.stderr);
    client();
    let provider = rustls::crypto::CryptoProvider::get_default().unwrap().clone();
    let certificate = CertificateDer::from_pem_file(folder.path().join("cert")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.path().join("key")).unwrap();
    let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let tls = tls.unwrap().with_no_client_auth().with_single_cert(vec![certificate], key).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let handshake = std::thread::spawn(move || {
        let connection = ServerConnection::new(Arc::new(tls)).unwrap();
        StreamOwned::new(connection, listener.accept().unwrap().0).write_all(b"HTTP").is_ok()
    });

    let done = upload(folder.path(), &url);
    assert!(done.stderr.contains("no CA certificates"), "{}", done.stderr);
    assert_eq!(done.code, 0);
    assert!(!handshake.join().unwrap(), "the client trusted the server");
    assert_eq!(std::fs::read_dir(folder.path().join("spool")).unwrap().count(), 1);
}
