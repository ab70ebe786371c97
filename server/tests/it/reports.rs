//! `POST reports`: what goes in comes out, and bad input changes nothing.

use std::io::Write;

use serde_json::json;

use crate::harness::*;

on_both_databases! {
    a_report_comes_back_as_results_and_failures,
    a_test_in_several_reports_keeps_its_worst_verdict,
    good_files_are_kept_beside_bad_ones,
    a_large_report_is_whole_after_a_kill,
    uploads_at_once_lose_nothing,
    tests_are_found_by_any_part_ignoring_case,
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, name, *bytes).unwrap();
    }
    tar.into_inner().unwrap()
}

fn a_report_comes_back_as_results_and_failures(engine: Engine) {
    let server = Server::start(engine);
    let send = || {
        server.report(&format!("commit={A}&branch=main&device=gfx942"), "a b:fail c:flaky d:skip")
    };
    let first = send();
    let url = server.url(&format!("/{PROJECT}/commits/{A}"));
    let expected = json!({
        "tests": 4, "passed": 1, "failed": 1, "flaky": 1, "skipped": 1, "xfailed": 0,
        "url": url, "refused": [], "namesakes": 0,
    });
    assert_eq!((first.status, first.json()), (201, expected.clone()));
    let again = send();
    assert_eq!((again.status, again.json()), (200, expected));

    let fields = ["test/name", "job", "target/device", "attempt", "verdict", "seconds", "message"];
    let results = [
        "a tests gfx942 1 passed 0.25 -",
        "b tests gfx942 1 failed 0.25 b broke",
        "c tests gfx942 1 flaky 0.25 c broke",
        "d tests gfx942 1 skipped 0.25 -",
    ];
    assert_eq!(server.lines(&format!("commits/{A}/results?limit=3"), &fields), results);
    let failures =
        server.lines(&format!("commits/{A}/failures"), &["test/name", "cause", "trace", "output"]);
    assert_eq!(failures, ["b unknown trace of b output"]);
    assert_eq!(
        server.lines("commits", &["sha", "branch", "readiness", "counts"]),
        [format!(r#"{A} main blocked {{"failed":1}}"#)]
    );
    let id = server.items("tests?q=b")[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(server.get(&format!("tests/{id}"))["jobs"][0]["last_verdict"], "failed");
}

fn a_test_in_several_reports_keeps_its_worst_verdict(engine: Engine) {
    let server = Server::start(engine);
    for cases in ["a:fail b:skip", "a b", "c"] {
        assert_eq!(server.report(&format!("commit={A}"), cases).status, 201);
    }
    assert_eq!(
        server.lines(&format!("commits/{A}/results"), &["test/name", "verdict"]),
        ["a failed", "b passed", "c passed"]
    );
    assert_eq!(server.runs(A, &["state", "tests"]), ["failed 3"]);
}

#[test]
fn every_packing_is_the_same_report() {
    let server = Server::start(Engine::Sqlite);
    let xml = junit("a b:fail").into_bytes();
    let among_others: [(&str, &[u8]); 4] = [
        ("out/r.xml", &xml),
        ("log.txt", b"text"),
        ("index.html", b"<html><br></html>"),
        ("__MACOSX/._r.xml", b"\0\x05"),
    ];
    assert_eq!(server.post(&format!("reports?commit={A}"), xml.clone()).status, 201);
    for body in [
        gzip(&xml),
        zstd::encode_all(&xml[..], 1).unwrap(),
        zip(&among_others),
        tar(&among_others),
        gzip(&tar(&[("inner.zip", &zip(&[("r.junit", &xml)]))])),
    ] {
        let reply = server.post(&format!("reports?commit={A}"), body);
        assert_eq!(
            (reply.status, &reply.json()["tests"], &reply.json()["refused"]),
            (200, &json!(2), &json!([]))
        );
    }
}

#[test]
fn a_bad_request_names_its_cause_and_stores_nothing() {
    let server = Server::start(Engine::Sqlite);
    let good = junit("a b");
    let route = format!("reports?commit={A}&file=r.xml");
    let two = tar(&[("a.xml", b""), ("b.xml", b"<coverage/>")]);
    for (body, words) in [
        (&b""[..], "r.xml: line 1: the file is empty"),
        (&good.as_bytes()[..40], "r.xml: line 2: the file is cut off"),
        (&gzip(good.as_bytes())[..60], "r.xml: the archive is damaged"),
        (&two, "b.xml: line 1: not a JUnit report: the root element is <coverage>"),
        (&zip(&[("notes.txt", b"x")]), "holds no JUnit report"),
    ] {
        server.post(&route, body).assert_error(400, words);
    }
    for (query, words) in [
        ("", "commit is missing"),
        ("commit=HEAD", "commit is `HEAD`"),
        (&format!("commit={A}&shard=two"), "shard is `two`"),
        (&format!("commit={A}&state=great"), "use one of"),
    ] {
        server.post(&format!("reports?{query}"), good.clone()).assert_error(400, words);
    }
    server
        .post(&format!("checks?commit={A}"), r#"[{"name": "a"}, {"state": "passed"}]"#)
        .assert_error(400, "check 2: it has no name");
    server.post(&format!("checks?commit={A}"), "{").assert_error(400, "JSON array");
    assert_eq!(server.fetch(&server.url("/api/v1/projects")).json()["items"], json!([]));
    server.fetch(&server.api("commits")).assert_error(404, "there is no project");
}

fn good_files_are_kept_beside_bad_ones(engine: Engine) {
    let server = Server::start(engine);
    let good = junit("a");
    let reply = server.post(
        &format!("reports?commit={A}"),
        zip(&[("cut.xml", b"<testsuite>"), ("good.xml", good.as_bytes())]),
    );
    assert_eq!((reply.status, &reply.json()["passed"]), (201, &json!(1)));
    assert!(
        reply.json()["refused"][0]
            .as_str()
            .unwrap()
            .starts_with("cut.xml: line 1: the file is cut off")
    );
    assert_eq!(
        (server.runs(A, &["state", "tests"]), server.readiness(A)),
        (vec!["unknown 1".into()], "untested".into())
    );

    let whole = tar(&[("a.xml", good.as_bytes()), ("b.xml", junit("b:fail").as_bytes())]);
    server.post(&format!("reports?commit={B}"), &whole[..1024]);
    assert_eq!(server.readiness(B), "untested", "an archive cut between two entries must not pass");
}

#[test]
fn input_past_a_limit_is_refused() {
    let limits = "[limits]\nreport_bytes = 20000\ncases = 3\nnesting = 4\narchive_entries = 2";
    let server = Server::with_config(Engine::Sqlite, limits);
    let padded = format!("<testsuite>{}</testsuite>", " ".repeat(30_000)).into_bytes();
    let layered = (0..8).fold(junit("a").into_bytes(), |bytes, _| gzip(&bytes));
    for (body, words) in [
        (gzip(&padded), "limits.report_bytes"),
        (gzip(&tar(&[("ignored.bin", &padded)])), "limits.report_bytes"),
        (padded, "limits.report_bytes"),
        (junit("a b c d").into_bytes(), "limits.cases"),
        ("<testsuite>".repeat(5).into_bytes(), "limits.nesting"),
        (zip(&[("a", b""), ("b", b""), ("c", b"")]), "limits.archive_entries"),
        (layered, "archives nest"),
    ] {
        server.post(&format!("reports?commit={A}"), body).assert_error(413, words);
    }
}

#[test]
fn a_test_that_could_not_start_fails_the_run() {
    let server = Server::start(Engine::Sqlite);
    let xml = r#"<testsuite><testcase name="ok"/>
        <testcase name="gone" status="notrun"><skipped message="Unable to find executable"/></testcase></testsuite>"#;
    server.post(&format!("reports?commit={A}"), xml);
    let failures = server.lines(&format!("commits/{A}/failures"), &["test", "evidence"]);
    let evidence = "There is no passing run to compare it with yet.";
    assert_eq!(
        failures,
        [format!("- The run failed: gone: Unable to find executable. {evidence}")]
    );
}

fn a_large_report_is_whole_after_a_kill(engine: Engine) {
    let mut server = Server::start(engine);
    let names = |keep: fn(&u32) -> bool| -> Vec<String> {
        (0..9000)
            .filter(keep)
            .map(|n| format!("t{n}{}", if n % 1000 == 0 { ":fail" } else { "" }))
            .collect()
    };
    server.report(&format!("commit={A}"), &names(|_| true).join(" "));
    server.restart("");
    server.report(&format!("commit={B}"), &format!("new {}", names(|n| n % 7 == 0).join(" ")));
    let read = |sha: &str| {
        let lines =
            server.lines(&format!("commits/{sha}/results?limit=1000"), &["test/name", "verdict"]);
        lines
            .iter()
            .map(|line| line.replace(" passed", "").replace(" failed", ":fail"))
            .collect::<Vec<_>>()
    };
    assert_eq!(read(A), names(|_| true));
    assert_eq!(read(B), [names(|n| n % 7 == 0), vec!["new".into()]].concat());
}

fn uploads_at_once_lose_nothing(engine: Engine) {
    let server = Server::start(engine);
    std::thread::scope(|threads| {
        for sender in 0..12 {
            let server = &server;
            threads.spawn(move || {
                server.report(
                    &format!("commit={A}&job=j{}", sender % 3),
                    &format!("shared own{sender}"),
                )
            });
        }
    });
    assert_eq!(server.runs(A, &["job", "tests"]), ["j0 5", "j1 5", "j2 5"]);
    assert_eq!(server.items("tests").len(), 13);
}

fn tests_are_found_by_any_part_ignoring_case(engine: Engine) {
    let server = Server::start(engine);
    server.report(&format!("commit={A}"), "Größe_ÄÖ matMUL a_b axb 100%");
    let find = |text: &str| server.lines(&format!("tests?limit=2&q={text}"), &["name"]).join(" ");
    assert_eq!(
        ["äö", "TmuL", "a_b", "%25", "%00", "'"].map(find),
        ["Größe_ÄÖ", "matMUL", "a_b", "100%", "", ""]
    );
    assert_eq!(server.items("tests?q=OPS").len(), 5);
}
