//! Webhooks, polling, `sync` and `try`, against a real Gitea.

use serde_json::{Value, json};

use super::real_gitea::{Repository, owners_token};
use crate::harness::*;
use crate::reports::zip;

on_both_databases! {
    #[ignore = "needs Gitea; run scripts/test"] trap_6_a_failure_on_the_last_page_of_statuses_is_seen,
    #[ignore = "needs Gitea; run scripts/test"] polling_ends_where_webhooks_do_though_the_server_was_down,
}

const WORKFLOW: &str = "name: Unit Tests
on: [push, pull_request]
jobs:
  gpu:
    name: Linux (gfx1100)
    runs-on: gpu
    steps: [{run: 'true'}]
  mac:
    name: MacOS (DEV=METAL)
    runs-on: nobody-has-this
    steps: [{run: 'true'}]
";

const FAILING_LOG: &str = "F.
======================================================================
FAIL: test_sum (ops.Reduce.test_sum)
----------------------------------------------------------------------
Traceback (most recent call last):
AssertionError: 3 != 4

----------------------------------------------------------------------
Ran 2 tests in 0.001s

FAILED (failures=1)";

/// A commit's runs, or none while it is unknown.
fn runs(server: &Server, sha: &str, fields: &[&str]) -> Vec<String> {
    let commit = server.fetch(&server.api(&format!("commits/{sha}"))).json();
    let mut runs = lines(commit["runs"].as_array().map_or(&[], Vec::as_slice), fields);
    runs.sort();
    runs
}

fn trap_6_a_failure_on_the_last_page_of_statuses_is_seen(engine: Engine) {
    let repository = Repository::create();
    let by_hooks = Server::with_config(engine, &repository.config(None));
    let by_sync = Server::start(engine);
    repository.add_hook(&by_hooks);
    let sha = repository.commit("a.txt", "a", "");
    for number in 0..120 {
        let state = if number == 119 { "failure" } else { "success" };
        repository.post(
            &format!("/statuses/{sha}"),
            json!({"context": format!("check {number:03}"), "state": state}),
        );
    }
    let synced = finish(
        by_sync
            .sync_command(&repository.config(Some("FORGE_TOKEN")))
            .env("FORGE_TOKEN", owners_token()),
    );
    assert_eq!(synced.code, 0, "{}", synced.stderr);
    wait_until("every delivery is in", || runs(&by_hooks, &sha, &[]).len() == 120);
    for server in [&by_hooks, &by_sync] {
        assert_eq!(
            server.lines("commits?branch=main", &["counts"]),
            [r#"{"failed":1,"passed":119}"#]
        );
        assert_eq!(server.lines(&format!("commits/{sha}/failures"), &["job"]), ["check 119"]);
    }
}

fn polling_ends_where_webhooks_do_though_the_server_was_down(engine: Engine) {
    let repository = Repository::create();
    let config = repository.config(Some("GITEA_TOKEN"));
    let by_hooks = Server::with_config(engine, &repository.config(None));
    let mut interrupted = Server::with_config(engine, &config);
    repository.add_hook(&by_hooks);
    repository.add_hook(&interrupted);
    let runner = repository.runner();

    let first = repository.commit(".gitea/workflows/unit.yml", WORKFLOW, "");
    runner.run("RESULT_FAILURE", FAILING_LOG, None);
    wait_until("its log is read", || {
        runs(&interrupted, &first, &["from_log"]).contains(&"true".into())
    });
    interrupted.process.kill();
    let second = repository.commit("b.txt", "b", "");
    runner.run(
        "RESULT_SUCCESS",
        "done",
        Some(("junit", zip(&[("r.xml", junit("a b").as_bytes())]))),
    );
    let head = repository.commit("c.txt", "c", "feature");
    runner.run("RESULT_SUCCESS", "done", None);
    repository.post("/pulls", json!({"head": "feature", "base": "main", "title": "A feature"}));
    runner.run("RESULT_FAILURE", "no tests here", None);
    for state in ["pending", "failure", "pending", "success"] {
        repository
            .post(&format!("/statuses/{head}"), json!({"context": "outside", "state": state}));
    }
    interrupted.restart(&config);

    let story = |server: &Server| {
        [&first, &second, &head].map(|sha| {
            runs(server, sha, &["workflow", "name", "event", "attempt", "state", "branch", "pr"])
        })
    };
    let expected = [
        vec![
            "Unit Tests Linux (gfx1100) push 1 failed main -",
            "Unit Tests MacOS (DEV=METAL) push 1 cancelled main -",
        ],
        vec![
            "Unit Tests Linux (gfx1100) push 1 passed main -",
            "Unit Tests MacOS (DEV=METAL) push 1 queued main -",
        ],
        vec![
            "- outside - 1 failed feature 1",
            "- outside - 2 passed feature 1",
            "Unit Tests Linux (gfx1100) pull_request 1 failed feature 1",
            "Unit Tests Linux (gfx1100) push 1 passed feature -",
            "Unit Tests MacOS (DEV=METAL) pull_request 1 queued feature 1",
            "Unit Tests MacOS (DEV=METAL) push 1 queued feature -",
        ],
    ];
    for server in [&by_hooks, &interrupted] {
        wait_for(&expected, || story(server));
        assert_eq!(
            server.lines("pulls", &["title", "head", "readiness"]),
            [format!("A feature {head} blocked")]
        );
    }
    wait_for(&["0", "2"], || runs(&interrupted, &second, &["tests"]));
    assert_eq!(
        interrupted.lines(&format!("commits/{first}/failures"), &["test/suite", "test/name"]),
        ["ops.Reduce test_sum"]
    );

    // Gitea 1.25 shows a mere reader no runs or jobs, as Forgejo shows nobody: tasks and statuses must do.
    let by_reader = Server::start(engine);
    let synced =
        finish(by_reader.sync_command(&config).env("GITEA_TOKEN", repository.readers_token()));
    assert!(
        synced.code == 0 && synced.stderr.contains("only for the repository's owner"),
        "{}",
        synced.stderr
    );
    assert_eq!(story(&by_reader), expected);
}

#[test]
#[ignore = "needs Gitea; run scripts/test"]
fn try_knows_gitea_by_its_address() {
    let repository = Repository::create();
    let folder = tempfile::tempdir().unwrap();
    let sha = repository.commit(".gitea/workflows/unit.yml", WORKFLOW, "");
    repository.runner().run("RESULT_FAILURE", FAILING_LOG, None);
    let mut command = steady(folder.path());
    command.args([
        "try",
        &format!("{}/{}", repository.site, repository.full_name),
        "--listen",
        "127.0.0.1:0",
    ]);
    let trial =
        Process::start(command.env("GITEA_TOKEN", owners_token()).env("TMPDIR", folder.path()));
    let failures = trial
        .url
        .replace(&repository.full_name, &format!("api/v1/projects/{}", repository.full_name))
        + &format!("/{sha}/failures");
    wait_for(&Value::from("test_sum"), || {
        Reply::of(client().get(&failures)).json()["items"][0]["test"]["name"].clone()
    });
}
