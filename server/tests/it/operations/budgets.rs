//! Strangers and readers have budgets of their own, and cannot hold up an upload.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use serde_json::json;
use sqlx::{Connection, PgConnection};

use super::answer;
use crate::forges::HOOKS_FROM_GITHUB;
use crate::harness::*;

/// So that nothing in these tests ends by waiting.
const PATIENT: &str = "silence_seconds = 3600";

impl Server {
    fn begin(&self, head: &str) -> TcpStream {
        let mut stream = self.connect().unwrap();
        stream.write_all(format!("{head}\r\nhost: localhost\r\n\r\n").as_bytes()).unwrap();
        stream
    }
}

/// Keeps everyone from a table of Postgres until it is dropped.
struct TableLock {
    _connection: PgConnection,
    _runtime: tokio::runtime::Runtime,
}

impl TableLock {
    fn take(server: &Server, table: &str) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let mut connection = runtime.block_on(PgConnection::connect(&server.database)).unwrap();
        let lock = sqlx::raw_sql(sqlx::AssertSqlSafe(format!("BEGIN; LOCK TABLE {table}")));
        runtime.block_on(lock.execute(&mut connection)).unwrap();
        Self { _connection: connection, _runtime: runtime }
    }
}

/// Whether the server has neither answered nor hung up.
fn is_waiting(stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    let is_silent = stream.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
    stream.set_nonblocking(false).unwrap();
    is_silent
}

#[test]
fn slow_requests_without_a_token_stop_no_upload_delivery_or_sign_in() {
    let config = format!("limits = {{ {PATIENT} }}\n{HOOKS_FROM_GITHUB}");
    let server = Server::with_config(Engine::Sqlite, &config);
    let heads = [
        "POST /api/v1/hooks/github HTTP/1.1\r\nx-hub-signature-256: sha256=00\r\ncontent-length: 99",
        "POST /-/sign-in HTTP/1.1\r\nsec-fetch-site: same-origin\r\ncontent-length: 99",
    ];
    let slow = Vec::from_iter(heads.iter().cycle().take(300).map(|head| server.begin(head)));
    wait_for(&64, || slow.iter().filter(|stream| is_waiting(stream)).count());

    server.report(&format!("commit={A}"), "a");
    server.deliver("ping", &json!({}));
    let form = server.client.post(server.url("/-/sign-in")).header("sec-fetch-site", "same-origin");
    assert_eq!(Reply::of(form.body(format!("token={TOKEN}"))).status, 200);
    let refused = slow.into_iter().step_by(2).find(|stream| !is_waiting(stream)).unwrap();
    assert!(answer(refused).starts_with("HTTP/1.1 503"));
}

#[test]
fn idle_connections_give_way_and_an_upload_under_way_does_not() {
    let config = format!("limits = {{ connections = 40, {PATIENT} }}");
    let server = Server::with_config(Engine::Sqlite, &config);
    let report = junit("a");
    let mut upload = server.begin_upload(&format!("content-length: {}", report.len()));
    wait_for(&Some(1), || server.metric("steady_uploads"));
    let idle = Vec::from_iter((0..100).map(|_| server.connect().unwrap()));

    assert_eq!(Reply::of(client().get(server.url("/healthz"))).status, 200);
    assert!(idle.iter().filter(|stream| is_waiting(stream)).count() <= 40);
    upload.write_all(report.as_bytes()).unwrap();
    assert!(answer(upload).starts_with("HTTP/1.1 201"));
}

#[test]
fn clients_that_do_not_read_are_cut_off_once_they_hold_too_much() {
    let server = Server::with_config(Engine::Sqlite, &format!("limits = {{ {PATIENT} }}"));
    // More than the system's own buffers take.
    let font = "GET /-/assets/any/inter.woff2 HTTP/1.1\r\nhost: localhost\r\n\r\n".repeat(300);
    let stalled = Vec::from_iter((0..100).map(|_| {
        let mut stream = server.connect().unwrap();
        stream.write_all(font.as_bytes()).unwrap();
        stream.read_exact(&mut [0]).unwrap();
        stream
    }));
    wait_until("no more are kept than 32 MiB holds", || {
        server.metric("steady_connections").is_some_and(|open| open <= 64)
    });
    server.report(&format!("commit={A}"), "a");
    drop(stalled);
}

/// A lock on the table of results keeps the first report in memory for as long as the test likes.
#[test]
#[ignore = "needs Postgres; run scripts/test"]
fn one_huge_report_is_in_memory_at_a_time() {
    let server = Server::start(Engine::Postgres);
    let padding = format!("<!--{}-->", "x".repeat(1 << 10)).repeat(17 << 10);
    let huge = |test: &str| zstd::encode_all((junit(test) + &padding).as_bytes(), 1).unwrap();
    let send = |project: &str, body: Vec<u8>| {
        let url = server.url(&format!("/api/v1/projects/acme/{project}/reports?commit={A}"));
        Reply::of(server.client.post(url).bearer_auth(TOKEN).body(body)).status
    };
    // A report's project is created once the report has been read.
    let projects = || psql(&server.database, &["-c", "SELECT name FROM projects ORDER BY name"]);
    let lock = TableLock::take(&server, "blocks");
    std::thread::scope(|threads| {
        let first = threads.spawn(|| send("first", huge("a")));
        wait_for(&"acme/first\n", projects);
        let second = threads.spawn(|| send("second", huge("b")));
        wait_for(&Some(2), || server.metric("steady_uploads"));
        // Each of these takes as long to read as the second would, and is not held up.
        let large = threads.spawn(|| {
            let almost_huge = (junit("c") + &padding[..padding.len() / 17 * 15]).into_bytes();
            for _ in 0..2 {
                assert_eq!(send("damaged", [&almost_huge[..], b"<testsuite"].concat()), 400);
            }
            send("large", almost_huge)
        });
        wait_until("the large one is read", || projects().contains("large") || large.is_finished());
        let read = projects();
        drop(lock);
        assert_eq!(read, "acme/first\nacme/large\n");
        assert_eq!([first, second, large].map(|thread| thread.join().unwrap()), [201; 3]);
    });
}

/// A lock on a table that only this page reads stands in for a page that takes long.
#[test]
#[ignore = "needs Postgres; run scripts/test"]
fn readers_of_a_slow_page_leave_room_for_writes() {
    let server = Server::start(Engine::Postgres);
    server.report(&format!("commit={A}"), "a");
    server.get("commits");
    let lock = TableLock::take(&server, "quarantine_events");
    let head = format!("GET /{PROJECT}/quarantine HTTP/1.1\r\nconnection: close");
    let readers = Vec::from_iter((0..32).map(|_| server.begin(&head)));
    wait_until("pages are under way", || {
        let waiting = "SELECT COUNT(*) >= 2 FROM pg_locks WHERE NOT granted
                       AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        psql(&server.database, &["-c", waiting]).trim() == "t"
    });

    let other = server.url(&format!("/api/v1/projects/acme/other/reports?commit={A}"));
    let upload = server.client.post(other).bearer_auth(TOKEN).body(junit("a"));
    assert_eq!(Reply::of(upload).status, 201);
    assert_eq!(server.fetch(&server.url("/readyz")).status, 200);
    drop(lock);
    for reader in readers {
        assert!(answer(reader).starts_with("HTTP/1.1 200"));
    }
}
