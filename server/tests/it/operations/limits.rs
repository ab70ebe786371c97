//! Bounds on uploads, memory and slow clients.

use std::io::Write;

use super::{answer, assert_retry_later, passes};
use crate::harness::*;
use crate::reports::zip;

#[test]
fn past_the_limit_of_uploads_one_is_asked_to_wait() {
    let server = Server::with_config(Engine::Sqlite, "limits = {uploads = 2}");
    let stalled = [(); 2].map(|()| server.begin_upload("content-length: 9"));
    wait_for(&Some(2), || server.metric("steady_uploads"));
    assert_retry_later(
        server.client.post(server.api(&format!("reports?commit={B}"))).body(junit("a")),
    );
    drop(stalled);
    wait_for(&Some(0), || server.metric("steady_uploads"));
    server.report(&format!("commit={B}"), "a");
}

#[test]
fn large_uploads_wait_their_turn_and_are_not_refused() {
    let server = Server::with_config(Engine::Sqlite, "limits = {large_uploads = 1}");
    let packed = zstd::encode_all(junit(&passes(5000)).as_bytes(), 1).unwrap();
    std::thread::scope(|threads| {
        for job in 0..3 {
            let server = &server;
            let packed = packed.clone();
            threads.spawn(move || server.post(&format!("reports?commit={A}&job=j{job}"), packed));
        }
    });
    assert_eq!(server.runs(A, &["tests"]), ["5000"; 3]);
}

#[test]
fn slow_clients_give_way() {
    let server =
        Server::with_config(Engine::Sqlite, "limits = {connections = 1, silence_seconds = 1}");
    let mut half_a_head = server.connect().unwrap();
    half_a_head.write_all(b"GET /healthz HT").unwrap();
    let mut not_reading = server.connect().unwrap();
    let font = "GET /-/assets/any/inter.woff2 HTTP/1.1\r\nhost: localhost\r\n\r\n";
    not_reading.write_all(font.repeat(1000).as_bytes()).unwrap();
    // With room for one connection, this is heard only once the others are cut off.
    let mut dripping = server.begin_upload("content-length: 1000000");
    wait_until("the drip is cut off", || dripping.write_all(b" ").is_err());
    assert!(answer(dripping).contains("too slow for limits.silence_seconds"));
    assert!(!answer(half_a_head).contains("200 OK"));
    assert!(answer(not_reading).matches("200 OK").count() < 1000);
    assert_eq!(server.fetch(&server.url("/healthz")).status, 200);
}

#[test]
fn bombs_are_refused() {
    let server =
        Server::with_config(Engine::Sqlite, "limits = {report_bytes = 2000000, cases = 100}");
    let route = format!("reports?commit={A}");
    let endless_name = format!("<testsuite name='{}", "a".repeat(2_100_000));
    server
        .post(&route, zip(&[("a.xml", endless_name.as_bytes())]))
        .assert_error(413, "limits.report_bytes");
    let report = junit(&passes(60));
    let together = zip(&[("a.xml", report.as_bytes()), ("b.xml", report.as_bytes())]);
    server.post(&route, together).assert_error(413, "limit of 100 cases");
    let entities =
        (1..10).map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10)));
    let laughs = format!(
        "<!DOCTYPE testsuite [<!ENTITY e0 'ha'>{}]><testsuite>&e9;</testsuite>",
        String::from_iter(entities)
    );
    server.post(&route, laughs).assert_error(400, "unknown entity &e9;");

    let mut endless = server.begin_upload("transfer-encoding: chunked");
    let chunk = format!("10000\r\n{}\r\n", " ".repeat(0x10000));
    while endless.write_all(chunk.as_bytes()).is_ok() {}
    assert!(answer(endless).starts_with("HTTP/1.1 413"));
    server.fetch(&server.api("commits")).assert_error(404, "there is no project");
}

#[test]
fn a_huge_text_is_cut_without_being_held() {
    let server = Server::start(Engine::Sqlite);
    let peak_kib = || -> u64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", server.process.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse().unwrap()
    };
    server.report(&format!("commit={B}"), "a:fail");
    let before = peak_kib();
    let huge = "x".repeat(24 << 20);
    let pieces = format!("{}&lt;", &huge[..100_000]).repeat(240);
    let report = format!(
        "<testsuite><testcase name='a'><failure message='start{huge}end'>{pieces}</failure></testcase></testsuite>"
    );
    assert_eq!(server.post(&format!("reports?commit={A}"), report).status, 201);
    assert!(peak_kib() - before < 16 << 10, "from {before} to {} KiB", peak_kib());
    let message = &server.lines(&format!("commits/{A}/results"), &["message"])[0];
    assert!(message.starts_with("startx") && message.ends_with("xend"), "{message}");
}
