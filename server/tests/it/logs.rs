//! `POST logs` and `steady upload --log`. The readers themselves are tested in `core`.

use serde_json::json;

use crate::commands::folder_with;
use crate::harness::*;

on_both_databases!(a_report_outranks_a_log_whichever_comes_first);

/// What unittest prints without `-v`: the failures by name, and the passes as a number.
fn quiet_log(failing: &[&str]) -> String {
    let rule = |character: &str| character.repeat(70);
    let failure = |name: &&str| {
        format!(
            "{}\nFAIL: {name} (ops.T.{name})\n{}\nAssertionError: {name}\n\n",
            rule("="),
            rule("-")
        )
    };
    let verdict = if failing.is_empty() {
        "OK".into()
    } else {
        format!("FAILED (failures={})", failing.len())
    };
    format!(
        "{}{}\nRan 5 tests in 0.1s\n\n{verdict}\n",
        failing.iter().map(failure).collect::<String>(),
        rule("-")
    )
}

fn a_report_outranks_a_log_whichever_comes_first(engine: Engine) {
    let server = Server::start(engine);
    let send_log = |sha: &str| server.post(&format!("logs?commit={sha}"), quiet_log(&["test_x"]));
    let stored = send_log(A);
    assert_eq!(
        (stored.status, &stored.json()["failed"], &stored.json()["passed"]),
        (201, &json!(1), &json!(4))
    );
    assert_eq!(send_log(A).status, 200);
    assert_eq!(
        server.lines(&format!("commits/{A}/results"), &["test/name", "verdict", "from_log"]),
        ["test_x failed true"]
    );
    server.report(&format!("commit={A}"), "a b:fail");
    server.report(&format!("commit={B}"), "a b:fail");
    send_log(B);
    for sha in [A, B] {
        assert_eq!(
            server.lines(&format!("commits/{sha}/results"), &["test/name", "from_log"]),
            ["a false", "b false"]
        );
    }
}

#[test]
fn where_a_log_names_only_failures_the_jobs_runs_are_counted() {
    let server = Server::start(Engine::Sqlite);
    for (query, failing) in [
        ("commit=1111111", &[][..]),
        ("commit=2222222", &["test_x"]),
        ("commit=2222222&attempt=2", &[]),
        ("commit=3333333", &[]),
    ] {
        server.post(&format!("logs?{query}&branch=main"), quiet_log(failing));
    }
    assert_eq!(server.lines("commits", &["readiness"]), ["ready"; 3]);
    let flaky = visible_text(&server.page("/flaky?state=watch"));
    assert!(flaky.contains("test_x ops.T 25.0% 5.8–64.4% 1 / 4"), "{flaky}");
}

#[test]
fn a_log_with_no_results_or_no_end_passes_nothing() {
    let server = Server::with_config(Engine::Sqlite, "limits.log_bytes = 5000");
    server.post(&format!("logs?commit={A}&job=silent"), "Compiling...\n");
    let cut_off = "[==========] Running 9 tests from 1 test suite.\n[ RUN      ] A.b\n[       OK ] A.b (1 ms)\n";
    server.post(&format!("logs?commit={A}&job=cut"), cut_off);
    assert_eq!(server.runs(A, &["job", "state"]), ["cut unknown", "silent unknown"]);
    server
        .post(&format!("logs?commit={B}"), zstd::encode_all(&[b'x'; 9000][..], 1).unwrap())
        .assert_error(413, "limits.log_bytes");
}

#[test]
fn the_uploader_sends_a_log_alone_or_beside_reports() {
    let server = Server::start(Engine::Sqlite);
    let folder = folder_with(&[("out.log", &quiet_log(&["test_x"])), ("r.xml", &junit("a"))]);
    let upload = |job: &str, paths: &[&str]| {
        let mut command = steady(folder.path());
        command
            .args([
                "upload",
                "--log",
                "out.log",
                "--no-detect",
                "--project",
                PROJECT,
                "--commit",
                A,
                "--job",
                job,
            ])
            .args(paths);
        finish(command.env("STEADY_SERVER", &server.process.url).env("STEADY_TOKEN", TOKEN)).stdout
    };
    assert!(upload("alone", &[]).starts_with("5 tests: 4 passed, 1 failed, read from the log"));
    upload("beside", &["r.xml"]);
    upload("crashed", &["absent.xml"]);
    assert_eq!(
        server.runs(A, &["job", "state", "from_log"]),
        ["alone failed true", "beside passed false", "crashed failed true"]
    );
}
