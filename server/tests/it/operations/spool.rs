//! `steady upload` while the server is away, or nobody reads what it prints.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use crate::commands::folder_with;
use crate::harness::*;

/// An address that stays the same while the server behind it comes and goes.
fn relay() -> (String, Arc<Mutex<Option<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let behind = Arc::<Mutex<Option<String>>>::default();
    let target = behind.clone();
    let pump = |mut from: Box<dyn Read + Send>, mut to: Box<dyn Write + Send>| {
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
    };
    std::thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let Some(server) = target.lock().unwrap().clone() else { continue };
            let server = TcpStream::connect(server.trim_start_matches("http://")).unwrap();
            pump(Box::new(client.try_clone().unwrap()), Box::new(server.try_clone().unwrap()));
            pump(Box::new(server), Box::new(client));
        }
    });
    (url, behind)
}

fn upload(folder: &Path, server: &str, arguments: &str) -> Command {
    let mut command = steady(folder);
    command.envs([("STEADY_TOKEN", TOKEN), ("STEADY_SERVER", server), ("STEADY_PROJECT", PROJECT)]);
    command.args(["upload", "--no-detect", "--retries", "0"]).args(arguments.split_whitespace());
    command
}

#[test]
fn uploads_are_spooled_while_the_server_is_away_and_sent_later() {
    let folder =
        folder_with(&[("a.xml", &junit("a b")), ("b.xml", &junit("c:fail")), ("bad.xml", "<")]);
    let server = Server::start(Engine::Sqlite);
    let (address, behind) = relay();
    let send = |to: &str, arguments: &str| {
        finish(&mut upload(folder.path(), to, &format!("--spool spool {arguments}")))
    };
    let spooled = || {
        Vec::from_iter(
            folder.path().join("spool").read_dir().unwrap().map(|entry| entry.unwrap().path()),
        )
    };

    for arguments in
        ["a.xml --state running", "b.xml", "bad.xml --job j --state running", "a.xml --job j"]
    {
        let done = send(&address, &format!("--commit {A} {arguments}"));
        assert!(done.code == 0 && done.stdout.starts_with("Not stored yet"), "{}", done.stderr);
    }
    assert_eq!((send(&address, "").code, spooled().len()), (5, 4));
    let holds_token =
        |path: &_| String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(TOKEN);
    assert!(!spooled().iter().any(holds_token));
    let elsewhere = send(&server.process.url, "");
    assert!(elsewhere.stderr.contains("4 requests for other servers"), "{}", elsewhere.stderr);

    *behind.lock().unwrap() = Some(server.process.url.clone());
    let mut wrong_token =
        upload(folder.path(), &address, &format!("--spool spool --commit {B} a.xml"));
    assert_eq!((finish(wrong_token.env("STEADY_TOKEN", "wrong")).code, spooled().len()), (5, 4));
    let done = send(&address, &format!("--commit {B} a.xml"));
    assert!(done.code == 0 && done.stderr.contains("will not be sent again"), "{}", done.stderr);
    assert_eq!(server.runs(A, &["job", "state", "tests"]), ["j unknown 2", "tests failed 3"]);
    assert_eq!(server.runs(B, &["state"]), ["passed"]);
    assert_eq!(
        Vec::from_iter(spooled().iter().map(|path| path.extension().unwrap().to_owned())),
        ["refused"]
    );
    assert_eq!(send(&address, "").stdout, "Sent 0 requests from the spool.\n");
}

#[test]
fn a_closed_pipe_changes_neither_the_upload_nor_its_exit_code() {
    let server = Server::start(Engine::Sqlite);
    let folder = folder_with(&[("a.xml", &junit("a"))]);
    for arguments in ["--dry-run", "no-such-*.xml"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command =
            upload(folder.path(), &server.process.url, &format!("--commit {A} a.xml {arguments}"));
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(0), "{arguments}");
    }
    assert_eq!(server.runs(A, &["tests"]), ["1"]);
}
