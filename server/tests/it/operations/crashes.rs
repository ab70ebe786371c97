//! Whatever fails under concurrent uploads, an acknowledged report is kept, and any other is whole
//! or absent. `STEADY_TEST_KILLS` says how often it fails.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use fastrand::Rng;

use super::own_postgres::OwnPostgres;
use super::{answer, assert_retry_later, passes, run};
use crate::harness::*;
use crate::reports::zip;

on_both_databases!(kills_lose_nothing, sigterm_finishes_what_was_begun);

const UPLOADERS: u32 = 4;

/// Each has a new test and a failure, and some span two blocks.
fn cases(number: u32) -> String {
    let count = if number % 23 == 5 { 4100 } else { Rng::with_seed(number.into()).usize(1..60) };
    format!("{} own{number}:fail", passes(count))
}

/// Uploads that go on through every fault. None is sent twice, which would mend half a report.
#[derive(Default)]
struct Load {
    address: Mutex<String>,
    next: AtomicU32,
    is_over: AtomicBool,
    /// `None` where no answer came.
    statuses: Mutex<BTreeMap<u32, Option<u16>>>,
}

impl Load {
    fn upload(&self) {
        let client = client();
        while !self.is_over.load(Ordering::Relaxed) {
            let number = self.next.fetch_add(1, Ordering::Relaxed);
            let commit = sha(1 + number / UPLOADERS);
            let job = number % UPLOADERS;
            let url = format!("{}?commit={commit}&job=j{job}", self.address.lock().unwrap());
            let reply = client.post(url).bearer_auth(TOKEN).body(junit(&cases(number))).send();
            let status = reply.ok().map(|reply| reply.status().as_u16());
            self.statuses.lock().unwrap().insert(number, status);
            // A refused uploader backs off, as a real one does. Nothing waits on this.
            if status != Some(201) {
                std::thread::sleep(Duration::from_millis(100));
            }
        }
    }

    /// Until an upload that begins from now on gets this status.
    fn wait_for(&self, status: u16) {
        let first = self.next.load(Ordering::Relaxed);
        wait_until(&format!("an upload gets {status}"), || {
            self.statuses.lock().unwrap().range(first..).any(|(_, got)| *got == Some(status))
        });
    }
}

struct Ending<'a>(&'a Load);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Ordering::Relaxed);
    }
}

/// `refusal` is what an upload may get instead of 201.
fn check_under_load(
    server: &mut Server,
    refusal: Option<u16>,
    mut fail_and_recover: impl FnMut(&mut Server, &Load, &mut Rng),
) {
    let rounds = std::env::var("STEADY_TEST_KILLS").map_or(3, |kills| kills.parse().unwrap());
    let load = Load::default();
    let mut random = Rng::with_seed(rounds);
    *load.address.lock().unwrap() = server.api("reports");
    std::thread::scope(|threads| {
        let _ending = Ending(&load);
        (0..UPLOADERS).for_each(|_| drop(threads.spawn(|| load.upload())));
        for _ in 0..rounds {
            load.wait_for(201);
            let fails_at = load.next.load(Ordering::Relaxed) + random.u32(..2 * UPLOADERS);
            wait_until("more uploads have begun", || load.next.load(Ordering::Relaxed) >= fails_at);
            fail_and_recover(server, &load, &mut random);
            *load.address.lock().unwrap() = server.api("reports");
        }
        load.wait_for(201);
    });
    // What is only in a server's memory does not count.
    server.restart("");
    let statuses = load.statuses.into_inner().unwrap();
    assert!(statuses.values().any(|status| *status == refusal), "no upload met a fault");
    let mut stored = BTreeMap::<(String, String), Vec<String>>::new();
    for commit in server.lines("commits?limit=1000", &["sha"]) {
        let jobs = server.runs(&commit, &["job"]);
        assert!(!jobs.is_empty(), "{commit} has no run");
        stored.extend(jobs.into_iter().map(|job| ((commit.clone(), job), Vec::new())));
        for result in server.items(&format!("commits/{commit}/results?limit=1000")) {
            let run = (commit.clone(), result["job"].as_str().unwrap().to_owned());
            stored
                .get_mut(&run)
                .unwrap()
                .extend(lines(&[result], &["test/name", "verdict", "message"]));
        }
    }
    let kept = stored.len();
    let acknowledged = statuses.values().filter(|got| **got == Some(201)).count();
    for (&number, &status) in &statuses {
        assert!(status == Some(201) || status == refusal, "upload {number} got {status:?}");
        let run = (sha(1 + number / UPLOADERS), format!("j{}", number % UPLOADERS));
        let Some(mut found) = stored.remove(&run) else {
            assert_ne!(status, Some(201), "upload {number} is lost");
            continue;
        };
        let line = |word: &str| match word.strip_suffix(":fail") {
            Some(name) => format!("{name} failed {name} broke"),
            None => format!("{word} passed -"),
        };
        let mut sent: Vec<String> = cases(number).split_whitespace().map(line).collect();
        sent.sort();
        found.sort();
        assert!(found == sent, "upload {number} has {} of {} results", found.len(), sent.len());
    }
    assert_eq!(stored, BTreeMap::new());
    println!(
        "{rounds} faults, {} uploads: {acknowledged} acknowledged, {kept} kept",
        statuses.len()
    );
}

fn kills_lose_nothing(engine: Engine) {
    check_under_load(&mut Server::start(engine), None, |server, _, _| server.restart(""));
}

#[test]
#[ignore = "needs Postgres; run scripts/test"]
fn a_crash_of_postgres_loses_nothing_and_needs_no_restart() {
    let postgres = OwnPostgres::create();
    let mut server = Server::on_database(postgres.url(), "", Vec::new());
    check_under_load(&mut server, Some(503), |server, _, _| {
        postgres.crash();
        wait_for(&Some(0), || server.metric("steady_lease_held"));
        assert_retry_later(server.client.get(server.url("/readyz")));
        assert_retry_later(server.client.get(server.api("commits")));
        assert_retry_later(
            server.client.post(server.api(&format!("reports?commit={A}"))).body(junit("a")),
        );
        assert_eq!(server.fetch(&server.url("/healthz")).status, 200);
        assert_eq!(server.metric("steady_database_up"), Some(0));
        postgres.start();
        wait_for(&200, || server.fetch(&server.url("/readyz")).status);
        wait_for(&Some(1), || server.metric("steady_lease_held"));
    });
}

/// The one way to make writes fail part-way that needs no privileges.
fn limit_file_size(server: &Server, bytes: &str) {
    let process = server.process.child.id().to_string();
    run(Command::new("prlimit").args(["--pid", &process, &format!("--fsize={bytes}:")]));
}

#[test]
fn a_full_disk_loses_nothing_and_needs_no_restart() {
    check_under_load(&mut Server::start(Engine::Sqlite), Some(503), |server, load, random| {
        let log = server.folder.path().join("steady.db-wal").metadata().unwrap().len();
        // A log that has reached its full size starts again from the front.
        limit_file_size(server, &(log.min(2 << 20) + random.u64(..200_000)).to_string());
        load.wait_for(503);
        assert_eq!(server.fetch(&server.api("commits")).status, 200);
        limit_file_size(server, "unlimited");
    });
}

#[test]
fn no_room_for_a_temporary_file_is_not_blamed_on_the_report() {
    let server = Server::start(Engine::Sqlite);
    let large = junit(&passes(6000)).into_bytes();
    let mut stored = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let as_it_is =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    stored.start_file("inner.zip", as_it_is).unwrap();
    stored.write_all(&zip(&[("a.xml", junit("a").as_bytes())])).unwrap();
    stored.start_file("padding", as_it_is).unwrap();
    stored.write_all(&vec![0; 17 << 20]).unwrap();
    let large_zip = zstd::encode_all(&stored.finish().unwrap().into_inner()[..], 1).unwrap();
    let route = format!("reports?commit={A}");
    for body in [large, large_zip] {
        limit_file_size(&server, "100000");
        assert_retry_later(server.client.post(server.api(&route)).body(body.clone()));
        limit_file_size(&server, "unlimited");
        assert_eq!(server.post(&route, body).status, 201);
    }
}

fn sigterm_finishes_what_was_begun(engine: Engine) {
    let mut server = Server::start(engine);
    let report = junit("a b:fail");
    let mut upload = server.begin_upload(&format!("content-length: {}", report.len()));
    upload.write_all(&report.as_bytes()[..20]).unwrap();
    let idle = server.connect().unwrap();
    wait_for(&Some(1), || server.metric("steady_uploads"));

    server.process.signal("TERM");
    wait_until("it takes no more connections", || server.connect().is_err());
    assert_eq!(answer(idle), "");
    upload.write_all(&report.as_bytes()[20..]).unwrap();
    assert!(answer(upload).starts_with("HTTP/1.1 201"));
    assert!(server.process.child.wait().unwrap().success());
    server.restart("");
    assert_eq!(server.runs(A, &["state", "tests"]), ["failed 2"]);
}
