//! What should have run on a commit, and the verdict when it has not.

use serde_json::{Value, json};

use crate::forges::HOOKS_FROM_GITHUB;
use crate::forges::fake_github::{FakeGithub, repository};
use crate::harness::*;

on_both_databases!(a_renamed_job_keeps_its_history, the_head_of_a_pull_is_its_newest_commit);

/// From words such as `lint gpu:skipped`, all of the workflow CI.
fn checks(words: &str) -> Value {
    let check = |word: &str| {
        let (name, state) = word.split_once(':').unwrap_or((word, "passed"));
        json!({"name": name, "state": state, "workflow": "CI"})
    };
    words.split_whitespace().map(check).collect()
}

/// Tests `t<from>` to `t<to>`, each with an outcome as `junit` takes it.
fn tests(from: u32, to: u32, outcome: &str) -> String {
    Vec::from_iter((from..=to).map(|n| format!("t{n}{outcome} "))).concat()
}

fn leg(server: &Server, place: &str, device: &str, cases: &str) {
    server.report(&format!("{place}&workflow=CI&job=test+({device})&device={device}"), cases);
}

#[test]
fn a_leg_that_dies_before_it_uploads_is_missed() {
    for docs_only_pulls in [0, 4] {
        let server = Server::start(Engine::Sqlite);
        for n in 1..=6 {
            server.checks(&on_main(n), checks("lint"));
            ["t4", "gfx942"].iter().for_each(|device| leg(&server, &on_main(n), device, "a b"));
        }
        for number in 1..=docs_only_pulls {
            server.checks(&on_pull(number, 5), checks("lint"));
        }
        server.checks(&on_pull(9, 6), checks("lint"));
        leg(&server, &on_pull(9, 6), "t4", "a b");
        assert_eq!(server.verdict(9), "untested Nothing came from test (gfx942).");
        leg(&server, &on_pull(9, 6), "gfx942", "a b");
        assert_eq!(server.verdict(9), "ready All 3 checks passed.");
    }
}

#[test]
fn a_job_that_lost_many_of_its_tests_is_untested() {
    let server = Server::start(Engine::Sqlite);
    let all = tests(1, 40, "");
    for n in 1..=6 {
        ["t4", "gfx942"].iter().for_each(|device| leg(&server, &on_main(n), device, &all));
    }
    let verdict = |number: u32, more: &str, on_gfx942: &str, on_t4: &str| {
        leg(&server, &format!("{}{more}", on_pull(number, 6)), "gfx942", on_gfx942);
        leg(&server, &format!("{}{more}", on_pull(number, 6)), "t4", on_t4);
        server.verdict(number)
    };
    let most = tests(5, 40, "");
    let half = tests(21, 40, "");
    let skipped = verdict(1, "", &(tests(1, 4, ":skip") + &most), &all);
    assert!(skipped.starts_with("untested") && skipped.contains("4 of"), "{skipped}");
    assert!(skipped.ends_with("Among them: t1, t2 and t3."), "{skipped}");
    assert!(verdict(2, "", &most, &all).starts_with("untested"));
    assert!(verdict(3, "", &half, &half).starts_with("untested"));
    assert!(verdict(4, "&selection=true", &half, &half).starts_with("ready"));
    assert!(verdict(5, "", &most, &most).starts_with("ready"));
}

#[test]
fn a_job_that_is_skipped_on_purpose_is_named_and_holds_nothing() {
    for (config, expected) in [
        ("", "ready 1 check passed and 1 skipped. Not tested: gpu."),
        ("required = [\"lint\", \"gpu\"]", "untested 1 check that is required was skipped (gpu)."),
    ] {
        let server =
            Server::with_config(Engine::Sqlite, &format!("[projects.\"{PROJECT}\"]\n{config}"));
        for n in 1..=6 {
            server.checks(&on_main(n), checks("lint gpu"));
            server.checks(&on_pull(n, n), checks("lint gpu"));
        }
        server.checks(&on_pull(7, 7), checks("lint gpu:skipped"));
        assert_eq!(server.verdict(7), expected);

        server.checks(&on_pull(8, 8), checks("lint other:cancelled gpu:skipped"));
        assert!(server.verdict(8).starts_with("untested"));

        server.checks(&on_pull(9, 6), checks("lint gpu:failed"));
        server.checks(&format!("{}&attempt=2", on_pull(9, 6)), checks("gpu:skipped"));
        assert!(server.verdict(9).starts_with("blocked"), "{}", server.verdict(9));

        server.checks(&on_pull(10, 6), checks("lint gpu:failed"));
        server.checks(&on_pull(10, 7).replace(&sha(0xf00a), A), checks("lint gpu:skipped"));
        assert!(server.verdict(10).starts_with("untested"), "{}", server.verdict(10));
    }
}

fn a_renamed_job_keeps_its_history(engine: Engine) {
    let server = Server::start(engine);
    let send = |place: String, job: &str, cases: &str| {
        server.report(&format!("{place}&workflow=CI&job={job}&device=gfx942"), cases);
    };
    for n in 1..=12 {
        send(on_main(n), "unit", if n % 3 == 0 { "a:flaky b c" } else { "a b c" });
        send(on_pull(n, n), "unit", "a b c");
    }
    send(on_pull(13, 13), "gpu-tests", "a b c");
    assert_eq!(server.verdict(13), "ready Its one check passed.");
    send(on_main(14), "gpu-tests", "a b c");
    send(on_pull(14, 14), "gpu-tests", "a:fail b c");
    assert_eq!(server.verdict(14), "ready 1 failure is excused: flaky.");
    assert_eq!(server.lines("flaky", &["test/name", "job"]), ["a gpu-tests"]);
}

#[test]
fn a_job_that_is_dropped_while_red_is_forgotten_everywhere_at_once() {
    let server = Server::start(Engine::Sqlite);
    for n in 1..=24 {
        leg(&server, &on_main(n), "t4", "a b");
        if n <= 8 {
            server.report(
                &format!("{}&workflow=CI&job=old&device=t4", on_main(n)),
                if n > 4 { "c:fail" } else { "c" },
            );
        }
        if n > 8 {
            let is_held = server.readiness(&sha(n)) == "blocked";
            let is_red = server.lines("targets", &["health"]) != ["passing"];
            assert_eq!(is_held, is_red, "at commit {n}");
        }
    }
    assert_eq!(server.readiness(&sha(24)), "ready");
    assert_eq!(server.lines("regressions", &["job", "open"]), ["old false"]);
    let overview = visible_text(&server.page(""));
    assert!(!overview.contains("c broke"), "{overview}");
    let delivery = visible_text(&server.page("/delivery"));
    assert!(delivery.contains("Time main was broken 13 h"), "{delivery}");
}

fn the_head_of_a_pull_is_its_newest_commit(engine: Engine) {
    let server = Server::start(engine);
    let send = |number: u32, commit: u32, more: &str, hour: u32, state: &str| {
        let place =
            format!("pr={number}&commit={}&started_at=2026-01-01T0{hour}:00:00Z", sha(commit));
        server.checks(&format!("{place}&{more}"), checks(&format!("unit:{state}")));
    };
    send(1, 12, "build=8", 1, "failed");
    send(1, 11, "build=7", 2, "passed");
    send(2, 22, &format!("parent={}", sha(21)), 1, "failed");
    send(2, 21, "", 2, "passed");
    assert_eq!(
        server.lines("pulls", &["head", "readiness"]),
        [format!("{} blocked", sha(22)), format!("{} blocked", sha(12))]
    );
}

#[test]
fn a_pull_that_has_just_opened_is_waiting() {
    let server =
        Server::with_config(Engine::Sqlite, &format!("{HOOKS_FROM_GITHUB}required = [\"unit\"]"));
    let pull = FakeGithub::start().world().put_pull(1, A, "open", 86_390);
    server.deliver(
        "pull_request",
        &json!({"action": "opened", "pull_request": pull, "repository": repository()}),
    );
    assert_eq!(server.verdict(1), "waiting Waiting for 1 required check (“unit”).");
}

#[test]
fn a_failure_on_a_tag_leaves_the_branch_alone() {
    let server = Server::start(Engine::Sqlite);
    server.report(&on_main(1), "a");
    server.report(&on_main(1).replace("branch=main", "branch=refs/tags/v1&job=publish"), "a:fail");
    assert_eq!(server.get("readiness?branch=main")["readiness"], "ready");
    assert_eq!(server.lines("commits?branch=main", &["readiness"]), ["ready"]);
    assert_eq!(server.lines("targets", &["health"]), ["passing"]);
}

#[test]
fn a_pull_is_not_blamed_where_its_base_has_no_runs_and_the_branch_fails_alike() {
    let server = Server::start(Engine::Sqlite);
    for n in (1..=140).filter(|&n| n != 139) {
        server.report(&on_main(n), if n > 139 { "a:fail b" } else { "a b" });
    }
    server.report(&on_pull(1, 139), "a:fail b");
    assert_eq!(server.lines(&format!("commits/{}/failures", sha(0xf001)), &["cause"]), ["unknown"]);
}

#[test]
fn a_head_that_also_ran_on_the_branch_has_one_verdict() {
    let server = Server::start(Engine::Sqlite);
    (1..=6).for_each(|n| drop(server.report(&on_main(n), if n > 2 { "a:fail b" } else { "a b" })));
    server.report(&on_pull(7, 5).replace(&sha(0xf007), &sha(6)), "a:fail b");
    let verdicts =
        ["pulls/7", "readiness?pr=7"].map(|route| server.get(route)["readiness"].clone());
    assert_eq!(verdicts, ["ready", "ready"]);
    assert_eq!(server.get("readiness?branch=main")["readiness"], "blocked");
}

#[test]
fn a_step_reports_a_job_that_has_no_tests() {
    let server = Server::start(Engine::Sqlite);
    for (job, state) in
        [("lint", "success"), ("gpu", "skipped"), ("docs", "timedout"), ("mac", "NOT_BUILT")]
    {
        let mut upload = steady(server.folder.path());
        upload.args([
            "upload",
            "--job",
            job,
            "--state",
            state,
            "--commit",
            A,
            "--project",
            PROJECT,
        ]);
        let done = finish(upload.env("STEADY_TOKEN", TOKEN).env("STEADY_SERVER", server.url("")));
        assert_eq!(done.code, 0, "{}", done.stderr);
    }
    assert_eq!(
        server.runs(A, &["job", "state"]),
        ["docs failed", "gpu skipped", "lint passed", "mac skipped"]
    );
}
