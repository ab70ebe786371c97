//! `steady gate`

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::forges::HOOKS_FROM_GITHUB;
use crate::forges::fake_github::{job, repository, run};
use crate::harness::*;

fn gate(server: &Server, arguments: &str) -> Command {
    let mut command = steady(server.folder.path());
    command.arg("gate").args(arguments.split_whitespace());
    command.env("STEADY_SERVER", server.url("")).env("STEADY_PROJECT", PROJECT);
    command
}

/// In the job `gate` of a build on `A`.
fn in_actions(server: &Server, attempt: u32) -> Command {
    let mut command = gate(server, "");
    command.env_remove("STEADY_PROJECT").env("GITHUB_RUN_ATTEMPT", attempt.to_string()).envs([
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_REPOSITORY", PROJECT),
        ("GITHUB_SHA", A),
        ("GITHUB_REF", "refs/heads/stable"),
        ("GITHUB_WORKFLOW", "CI"),
        ("GITHUB_JOB", "gate"),
        ("GITHUB_RUN_ID", "1"),
        ("RUNNER_NAME", "runner-12"),
    ]);
    command
}

/// The exit code and the first line.
fn said(command: &mut Command) -> String {
    let done = finish(command);
    format!("{} {}", done.code, done.stdout.lines().next().unwrap_or(done.stderr.trim()))
}

#[test]
fn gate_exits_with_the_verdict() {
    let mut server = Server::start(Engine::Sqlite);
    for (number, state) in (1..).zip(["passed", "failed", "running", "cancelled"]) {
        server.checks(
            &format!("commit=000000{number}&pr={number}"),
            json!([{"name": "unit", "state": state}]),
        );
    }
    server.report(&format!("commit={A}&branch=main&device=t4"), "a b:fail");
    let ask = |arguments: &str| said(&mut gate(&server, arguments));
    assert_eq!(ask("--pr 1"), "0 ready: Its one check passed.");
    assert!(ask("--commit 0000002").starts_with("1 blocked: 1 check failed (unit)"));
    assert_eq!(ask("--pr 3"), "3 waiting: Waiting for unit.");
    assert_eq!(ask("--pr 4"), "4 untested: 1 check was cancelled (unit).");
    assert!(ask("--branch main").starts_with("1 blocked: 1 test failure on t4"));
    assert_eq!(ask(&format!("--commit {B}")), "4 untested: Nothing was sent for commit bbbbbbb.");
    assert_eq!(ask("--pr 9"), "4 untested: Nothing was sent for pull 9.");
    assert_eq!(ask("--branch nope"), "4 untested: Nothing was sent for the branch nope.");
    assert_eq!(ask("--pr 3 --wait --timeout 1s"), "3 waiting: Waiting for unit.");
    assert_eq!(ask("--pr 9 --wait --timeout 0"), "4 untested: Nothing was sent for pull 9.");
    for bad in ["--pr 1 --branch main", "--commit xyz", "--pr 1 --wait --timeout soon", ""] {
        assert!(ask(bad).starts_with("2 error"), "{bad}");
    }
    assert!(ask("--pr 1 --project acme/other").starts_with("5 error"));

    let summary = server.folder.path().join("summary.md");
    std::fs::write(&summary, "Earlier step").unwrap();
    finish(gate(&server, "--branch main").env("GITHUB_STEP_SUMMARY", &summary));
    finish(&mut gate(&server, "--pr 3 --summary summary.md"));
    let summary = std::fs::read_to_string(summary).unwrap();
    let link = format!("](<{}>)", server.url(&format!("/{PROJECT}/commits/{A}")));
    for part in [
        "Earlier step\n### ❌ Blocked",
        "- `ops::b` on t4",
        "`b broke`",
        &link,
        "**Awaited:** `unit`",
    ] {
        assert!(summary.contains(part), "{part} is not in {summary}");
    }

    server.process.kill();
    assert!(said(&mut gate(&server, "--pr 1 --retries 0")).starts_with("5 error: cannot reach"));
}

#[test]
fn gate_waits_for_the_first_run_and_then_for_the_last() {
    let server = Server::start(Engine::Sqlite);
    server.report(&format!("commit={B}"), "a");
    let mut command = gate(&server, &format!("--commit {A} --wait --timeout 2m"));
    let mut child = command.stderr(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(progress.next().unwrap(), "untested: Nothing was sent for commit aaaaaaa.");
    server.report(&format!("commit={A}&shard=1&shards=2"), "a");
    assert_eq!(progress.next().unwrap(), "waiting: Waiting for 1 shard of tests.");
    server.report(&format!("commit={A}&shard=2&shards=2"), "b");
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

impl Server {
    fn hear_of(&self, event: &str, object: &Value) {
        self.deliver(event, &json!({event: object, "repository": repository()}));
        self.get("commits");
    }
}

fn under_way(mut object: Value) -> Value {
    object["status"] = "in_progress".into();
    object["conclusion"] = Value::Null;
    object
}

#[test]
fn gate_is_not_held_by_its_own_job() {
    let config = format!("{HOOKS_FROM_GITHUB}required = [\"unit\", \"CI / gate\"]");
    let server = Server::with_config(Engine::Sqlite, &config);
    // History makes the gate a usual job, and leaves it failed on the branch.
    for id in 2..9 {
        let build = run(id, &id.to_string().repeat(40), "failure", 80_000 + 100 * id as i64);
        let times = (80_000 + 100 * id as i64, 80_050 + 100 * id as i64);
        server.hear_of("workflow_run", &build);
        server.hear_of("workflow_job", &job(100 + id, &build, "unit", "success", times));
        server.hear_of("workflow_job", &job(200 + id, &build, "gate", "failure", times));
    }
    const READY: &str = "0 ready: Its one check passed.";
    let mut build = run(1, A, "failure", 86_000);
    let unit = job(11, &build, "unit", "success", (86_010, 86_020));
    let own = job(12, &build, "gate", "failure", (86_030, 86_040));
    server.hear_of("workflow_run", &under_way(build.clone()));
    server.hear_of("workflow_job", &under_way(unit.clone()));
    assert_eq!(said(&mut in_actions(&server, 1)), "3 waiting: Waiting for unit.");

    server.hear_of("workflow_job", &unit);
    assert_eq!(
        (server.readiness(A), said(&mut in_actions(&server, 1))),
        ("waiting".into(), READY.into())
    );
    server.hear_of("workflow_job", &under_way(own.clone()));
    assert_eq!(
        (server.readiness(A), said(&mut in_actions(&server, 1))),
        ("waiting".into(), READY.into())
    );
    server.hear_of("workflow_job", &own);
    server.hear_of("workflow_run", &build);
    assert_eq!(
        (server.readiness(A), said(&mut in_actions(&server, 2))),
        ("blocked".into(), READY.into())
    );
    build["run_attempt"] = 2.into();
    server.hear_of("workflow_job", &under_way(job(22, &build, "gate", "", (86_050, 86_060))));
    assert_eq!(said(&mut in_actions(&server, 2)), READY);
}

#[test]
fn gate_is_told_its_name_where_it_cannot_be_sure() {
    let server = Server::start(Engine::Sqlite);
    let checks = json!([{"name": "unit", "state": "passed"}, {"name": "May it merge", "state": "running", "runner": "runner-12"}]);
    server.checks(&format!("commit={A}&branch=stable&workflow=CI&build=1"), checks);
    let unsure = finish(&mut in_actions(&server, 1));
    assert!(
        unsure.code == 3 && unsure.stderr.contains("if “May it merge” is this job"),
        "{}",
        unsure.stderr
    );
    assert_eq!(finish(in_actions(&server, 1).args(["--job", "May it merge"])).code, 0);
    assert_eq!(finish(in_actions(&server, 1).env("RUNNER_ENVIRONMENT", "github-hosted")).code, 0);
}

#[test]
fn gate_counts_the_tests_of_its_own_job() {
    let server = Server::start(Engine::Sqlite);
    let query = |attempt: u32| {
        format!("commit={A}&branch=stable&workflow=CI&build=1&job=gate&attempt={attempt}")
    };
    let code = |attempt| finish(&mut in_actions(&server, attempt)).code;
    let start =
        |attempt| server.checks(&query(attempt), json!([{"name": "gate", "state": "running"}]));
    start(1);
    assert_eq!(code(1), 4, "nothing else ran");
    server.report(&query(1), "a b:fail");
    assert_eq!(code(1), 1);
    start(2);
    assert_eq!(code(2), 1, "starting again clears nothing");
    server.report(&query(2), "a");
    assert_eq!(code(2), 1, "nor does passing another test");
    server.report(&query(2), "b");
    assert_eq!(code(2), 0);
    start(3);
    server.report(&format!("{}&state=failed", query(3)), "a b");
    assert_eq!(code(3), 1, "the test program crashed after its report");
}
