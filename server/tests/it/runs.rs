//! One run or two, which attempt counts, and what that makes of commits and pulls.

use serde_json::json;

use crate::harness::*;

on_both_databases! {
    an_upload_joins_its_check_and_leaves_it_when_another_fits,
    namesake_checks_are_runs_of_their_own,
    a_rerun_clears_only_what_it_ran,
    an_abbreviation_is_the_same_commit,
    parents_outrank_times,
    windows_count_back_from_the_latest_run,
    a_pull_has_its_own_head_and_runs,
}

fn an_upload_joins_its_check_and_leaves_it_when_another_fits(engine: Engine) {
    let server = Server::start(engine);
    let fields = ["name", "target/device", "state", "tests"];
    server.report(&format!("commit={A}&id=7&job=key&device=t4"), "a");
    server
        .checks(&format!("commit={A}"), json!([{"id": 7, "name": "GPU tests", "state": "failed"}]));
    assert_eq!(server.runs(A, &fields), ["GPU tests t4 failed 1"]);
    assert_eq!(server.lines(&format!("commits/{A}/failures"), &["test", "job"]), ["- GPU tests"]);

    server.report(&format!("commit={B}&job=unit"), "a");
    server.checks(&format!("commit={B}"), json!([{"id": 1, "name": "unit", "state": "passed"}]));
    assert_eq!(server.runs(B, &fields), ["unit - passed 1"]);
    server.checks(&format!("commit={B}"), json!([{"id": 2, "name": "unit", "state": "queued"}]));
    assert_eq!(server.runs(B, &fields), ["unit - passed 0", "unit - passed 1", "unit - queued 0"]);
}

fn namesake_checks_are_runs_of_their_own(engine: Engine) {
    let server = Server::start(engine);
    let send = |first: &str, second: &str| {
        let checks = json!([{"name": "image", "state": first}, {"name": "image", "state": second}]);
        server.checks(&format!("commit={A}"), checks).status
    };
    assert_eq!(
        [send("queued", "queued"), send("passed", "running"), send("queued", "queued")],
        [201, 201, 200]
    );
    assert_eq!(
        (server.runs(A, &["state"]).join(" "), server.readiness(A)),
        ("passed running".into(), "waiting".into())
    );
    send("passed", "failed");
    assert_eq!(server.get(&format!("commits/{A}"))["counts"], json!({"passed": 1, "failed": 1}));
    server.checks(&format!("commit={A}&attempt=2"), json!([{"name": "image", "state": "passed"}]));
    assert_eq!(server.readiness(A), "blocked", "a re-run of the first says nothing of the second");
}

fn a_rerun_clears_only_what_it_ran(engine: Engine) {
    let server = Server::start(engine);
    let failures = || server.lines(&format!("commits/{A}/failures"), &["test/name"]).join(" ");
    server.report(&format!("commit={A}&branch=main"), "a:fail b:fail c");
    server.report(&format!("commit={A}&branch=main&job=other&attempt=2"), "a b");
    server.checks(
        &format!("commit={A}&branch=main&attempt=2"),
        json!([{"name": "tests", "state": "cancelled"}]),
    );
    assert_eq!(failures(), "a b");
    server.report(&format!("commit={A}&branch=main&attempt=3"), "a b:skip");
    assert_eq!((failures(), server.readiness(A)), ("b".into(), "blocked".into()));
    assert_eq!(server.lines("targets", &["health"]), ["failing"]);
    server.checks(
        &format!("commit={A}&branch=main&attempt=4"),
        json!([{"name": "tests", "state": "queued"}]),
    );
    assert_eq!(
        (server.readiness(A), server.lines("targets", &["health"])),
        ("waiting".into(), vec!["failing".into()])
    );
    server.report(&format!("commit={A}&branch=main&attempt=4&state=passed"), "b");
    assert_eq!((failures(), server.readiness(A)), (String::new(), "ready".into()));
    assert!(visible_text(&server.page("/flaky?state=all")).contains("Tests and jobs listed 2"));
}

#[test]
fn a_run_sent_in_parts_is_running_until_the_last() {
    let server = Server::start(Engine::Sqlite);
    server.report(&format!("commit={A}&state=running&runner=r1"), "a");
    assert_eq!(server.readiness(A), "waiting");
    server.report(&format!("commit={A}"), "a b");
    server.report(&format!("commit={A}&state=running"), "c");
    assert_eq!(server.runs(A, &["state", "tests", "runner"]), ["passed 3 r1"]);
}

fn an_abbreviation_is_the_same_commit(engine: Engine) {
    let server = Server::start(engine);
    server.report("commit=AAAAAAA&job=one", "a");
    server.report(&format!("commit={A}&job=two"), "a");
    assert_eq!(server.lines("commits", &["sha", "counts"]), [format!(r#"{A} {{"passed":2}}"#)]);
    server.report("commit=aaaaaaab", "a");
    server.post("reports?commit=aaaaaaa", junit("a")).assert_error(400, "fits several commits");
}

fn parents_outrank_times(engine: Engine) {
    let server = Server::start(engine);
    server.report("commit=3333333&parent=2222222&committed_at=2026-01-01T00:00:00Z", "a");
    server.report("commit=0000000&committed_at=2026-01-02T00:00:00Z", "a");
    server.report("commit=2222222&parent=1111111&committed_at=2026-01-01T00:00:00Z", "a");
    server.report("commit=1111111&committed_at=2026-01-03T00:00:00Z", "a");
    assert_eq!(
        server.lines("commits?limit=1", &["sha"]),
        ["3333333", "2222222", "1111111", "0000000"]
    );
    server.report("commit=1111111&parent=3333333&job=cycle", "a");
    assert_eq!(server.items("commits").len(), 4);
}

fn windows_count_back_from_the_latest_run(engine: Engine) {
    let server = Server::start(engine);
    server.checks(&format!("commit={A}"), json!([{"name": "tests", "state": "queued"}]));
    server.report(&format!("commit={A}&started_at=2020-01-01T00:00:00Z"), "a:flaky");
    assert!(visible_text(&server.page("/flaky?state=all")).contains("Tests and jobs listed 1"));
}

fn a_pull_has_its_own_head_and_runs(engine: Engine) {
    let server = Server::start(engine);
    server.report(&format!("commit={B}&pr=1&title=Second&started_at=2026-01-02T00:00:00Z"), "a");
    server
        .report(&format!("commit={A}&pr=1&title=First&started_at=2026-01-01T00:00:00Z"), "a:fail");
    server.report(&format!("commit={B}&pr=2&branch=main&fork=true"), "a:fail");
    let fields = ["number", "title", "state", "head", "readiness"];
    assert_eq!(
        server.lines("pulls?limit=1", &fields),
        [format!("2 Second open {B} blocked"), format!("1 Second open {B} ready")]
    );
    assert_eq!(server.get("pulls/1")["readiness"], "ready");
    assert_eq!(
        (server.items("commits?branch=main").len(), server.lines("targets", &["health"])),
        (0, vec!["untested".into()])
    );
    server.fetch(&server.api("pulls/3")).assert_error(404, "pull 3");
}
