//! A usual workflow that does not start on a pull, on a real Gitea and on the fake GitHub.

use base64::Engine as _;
use serde_json::json;

use super::fake_github::{FakeGithub, at, job, run};
use super::real_gitea::Repository;
use crate::harness::*;

fn workflow(name: &str, filter: &str) -> String {
    format!(
        "name: {name}\non:\n  pull_request:\n    {filter}\njobs:\n  check:\n    runs-on: gpu\n    steps: [{{run: 'true'}}]\n"
    )
}

/// Earlier pulls, all of which ran the workflows CI and GPU.
fn send_usual_runs(server: &Server, branch: &str) {
    for number in 101..=106 {
        let checks =
            [("CI", "ci.yml"), ("GPU", "gpu.yml")].map(|(name, file)| json!({"name": "check", "workflow": name, "workflow_file": file, "state": "passed"}));
        let place =
            format!("commit={}&pr={number}&base_branch={branch}&started_at={}", sha(number), at(0));
        server.checks(&format!("{place}&event=pull_request"), json!(checks));
    }
}

fn verdict(server: &Server, number: u32) -> String {
    let pull = server.fetch(&server.api(&format!("pulls/{number}"))).json();
    lines(&[pull], &["readiness", "reason"]).remove(0)
}

#[test]
#[ignore = "needs Gitea; run scripts/test"]
fn gitea_shows_that_a_filter_leaves_out_a_pull() {
    let repository = Repository::create();
    repository.commit(".gitea/workflows/ci.yml", &workflow("CI", "paths: ['**']"), "");
    repository.commit(".gitea/workflows/gpu.yml", &workflow("GPU", "paths: ['src/**']"), "");
    let server = Server::with_config(Engine::Sqlite, &repository.config(Some("GITEA_TOKEN")));
    send_usual_runs(&server, "main");
    repository.commit("docs/guide.md", "Words", "docs");
    repository.post("/pulls", json!({"head": "docs", "base": "main", "title": "Docs"}));
    repository.runner().run("RESULT_SUCCESS", "", None);
    wait_for(&"ready 1 check passed and 1 skipped. Not tested: GPU.", || verdict(&server, 1));
}

#[test]
fn only_a_filter_on_the_base_excuses_a_workflow_that_never_starts() {
    let github = FakeGithub::start();
    let server = Server::start(Engine::Sqlite);
    send_usual_runs(&server, "stable");
    let path = ".github/workflows/gpu.yml";
    let changes = [
        json!({"filename": "docs/guide.md"}),
        json!({"filename": "src/gemm.cu"}),
        json!({"filename": "docs/gemm.cu", "previous_filename": "src/gemm.cu"}),
        json!({"filename": path}),
    ];
    let mut world = github.world();
    world.list("/actions/workflows").push(json!({"id": 2, "name": "GPU", "path": path}));
    let content =
        base64::engine::general_purpose::STANDARD.encode(workflow("GPU", "paths: ['src/**']"));
    world
        .objects
        .insert(format!("/contents/{path}"), json!({"encoding": "base64", "content": content}));
    for (number, file) in (1..).zip(changes) {
        let mut pull = world.put_pull(number, &sha(number), "open", 100);
        pull["base"]["ref"] = "stable".into();
        world.list("/pulls")[0] = pull;
        world.list(&format!("/pulls/{number}/files")).push(file);
        let mut build = run(number.into(), &sha(number), "success", 86_000);
        build["event"] = "pull_request".into();
        build["head_branch"] = "feature".into();
        let check = job(number.into(), &build, "check", "success", (86_010, 86_020));
        world.add(build, vec![check]);
    }
    drop(world);
    server.sync(&github.config_with_token());
    for number in 1..=4 {
        let lint = json!([{"name": "lint", "state": "passed"}]);
        server.checks(&format!("commit={}&pr={number}", sha(number)), lint);
    }
    server.get("pulls");
    assert_eq!(verdict(&server, 1), "ready 2 checks passed and 1 skipped. Not tested: GPU.");
    for number in 2..=4 {
        assert_eq!(verdict(&server, number), "waiting Waiting for check.", "pull {number}");
    }
}
