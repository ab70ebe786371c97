//! The status and the comment, against the fake GitHub.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::fake_github::{FakeGithub, Trouble, job, now, repository, run};
use super::fake_github_writes::OWN_ACCOUNT;
use crate::harness::*;

on_both_databases! {
    write_back_keeps_one_comment_through_restarts_and_a_lost_database,
}

const BOTH: &str = "write_back = [\"status\", \"comment\"]\n";
const C: &str = "cccccccccccccccccccccccccccccccccccccccc";

impl FakeGithub {
    pub fn polled_with(&self, settings: &str) -> String {
        let polling = "poll_seconds = 1\nwebhook_secret_env = \"HOOK_SECRET\"\n";
        format!(
            "public_url = \"https://steady.example.org\"\n{}{polling}{settings}",
            self.config_with_token()
        )
    }

    /// Oldest first.
    fn states(&self, sha: &str) -> Vec<String> {
        let mut states = lines(self.world().list(&format!("/commits/{sha}/statuses")), &["state"]);
        states.reverse();
        states
    }

    fn own_comments(&self, pull: u32) -> Vec<String> {
        let mut comments = self.world().list(&format!("/issues/{pull}/comments")).clone();
        comments.retain(|comment| comment["user"]["id"] == OWN_ACCOUNT);
        lines(&comments, &["body"])
    }

    /// The headline and the commit of each of Steady's comments.
    fn headlines(&self, pull: u32) -> Vec<String> {
        let headline = |body: &String| {
            let word = body.lines().nth(1).unwrap().rsplit(' ').next().unwrap();
            format!("{word} {}", body.split('`').nth(1).unwrap())
        };
        self.own_comments(pull).iter().map(headline).collect()
    }
}

fn check(server: &Server, sha: &str, pull: u32, attempt: u32, state: &str) {
    let check = json!([{"name": "gpu", "state": state, "attempt": attempt}]);
    server.checks(&format!("commit={sha}&pr={pull}"), check);
}

fn write_back_keeps_one_comment_through_restarts_and_a_lost_database(engine: Engine) {
    let github = FakeGithub::start();
    let impostor = json!({"id": 1, "user": {"id": 666}, "body": "<!-- steady -->\n### Ready"});
    {
        let mut world = github.world();
        world.put_pull(1, A, "open", 0);
        world.put_pull(2, C, "open", 0);
        let chatter =
            (2..150).map(|id| json!({"id": id, "user": {"id": OWN_ACCOUNT + 1}, "body": "+1"}));
        *world.list("/issues/1/comments") = [impostor.clone()].into_iter().chain(chatter).collect();
    }
    let config = github.polled_with(BOTH);
    let mut server = Server::with_config(engine, &config);
    check(&server, A, 1, 1, "running");
    wait_for(&["Waiting aaaaaaa"], || github.headlines(1));
    check(&server, A, 1, 1, "failed");
    wait_for(&["Blocked aaaaaaa"], || github.headlines(1));
    check(&server, A, 1, 2, "passed");
    wait_for(&["Ready aaaaaaa"], || github.headlines(1));
    assert_eq!(github.states(A), ["pending", "failure", "success"]);
    assert_eq!(
        lines(
            &github.world().list(&format!("/commits/{A}/statuses"))[..1],
            &["context", "description", "target_url"]
        ),
        ["steady Ready: Its one check passed. https://steady.example.org/acme/kernels/pulls/1"]
    );
    wait_until("the comment is recorded", || {
        visible_text(&server.page("/connection")).contains("Pull 1: ready at aaaaaaa")
    });

    // Once the other pull is written, the new server has had its chance to repeat the first.
    server.restart(&config);
    check(&server, C, 2, 1, "cancelled");
    wait_for(&["Untested ccccccc"], || github.headlines(2));
    assert_eq!((github.states(C), github.world().writes.len()), (vec!["error".into()], 8));
    assert_eq!(server.runs(A, &["name", "state"]), ["gpu failed", "gpu passed"]);

    drop(server);
    let server = Server::with_config(engine, &github.polled_with("write_back = [\"comment\"]"));
    check(&server, A, 1, 1, "failed");
    wait_for(&["Blocked aaaaaaa"], || github.headlines(1));
    assert_eq!(github.states(A).len(), 3);

    github.world().list("/issues/1/comments").pop();
    check(&server, A, 1, 2, "passed");
    wait_for(&["Ready aaaaaaa"], || github.headlines(1));
    assert_eq!(github.world().list("/issues/1/comments")[0], impostor);
}

#[test]
fn write_back_never_lets_an_old_head_overwrite_a_new_one() {
    let github = FakeGithub::start();
    let old = github.world().put_pull(1, A, "open", 0);
    let server = Server::with_config(Engine::Sqlite, &github.polled_with(BOTH));
    check(&server, A, 1, 1, "running");
    wait_for(&["Waiting aaaaaaa"], || github.headlines(1));

    // The head moves, and no listing or delivery says so yet.
    github.world().put_pull(1, B, "open", 10);
    *github.world().list("/pulls") = vec![old.clone()];
    github.world().requests.clear();
    check(&server, A, 1, 1, "passed");
    wait_until("it asks for the head", || {
        github.world().requests.iter().any(|request| request.ends_with("/pulls/1"))
    });
    github.world().put_pull(1, B, "open", 10);
    check(&server, B, 1, 1, "failed");
    wait_for(&["Blocked bbbbbbb"], || github.headlines(1));

    server.deliver("pull_request", &json!({"pull_request": old, "repository": repository()}));
    check(&server, A, 1, 2, "failed");
    check(&server, B, 1, 2, "passed");
    wait_for(&["Ready bbbbbbb"], || github.headlines(1));
    assert_eq!(github.states(A), ["pending", "success"]);
    assert!(!github.world().bodies.iter().any(|body| body.contains("Ready\\n\\nCommit `aaaaaaa`")));
}

#[test]
fn write_back_covers_the_merge_queue_and_leaves_history_alone() {
    let github = FakeGithub::start();
    let sha = |digit: u8| digit.to_string().repeat(40);
    {
        let mut world = github.world();
        let mut add = |id: u8, event: &str, branch: &str, name: &str, second: i64| {
            let mut build = run(id.into(), &sha(id), "success", second);
            build["event"] = event.into();
            build["head_branch"] = branch.into();
            let jobs = vec![job(id.into(), &build, name, "success", (second + 10, second + 20))];
            world.add(build, jobs);
        };
        add(1, "pull_request", "feature", "lint", -10 * 86_400);
        add(2, "pull_request", "feature", "lint", 0);
        add(3, "push", "stable", "lint", 0);
        add(4, "merge_group", "gh-readonly-queue/stable/pr-4-abc", "lint", 0);
        add(5, "merge_group", "gh-readonly-queue/stable/pr-5-abc", "lint", 86_000);
        add(6, "merge_group", "gh-readonly-queue/stable/pr-6-abc", "docs", 86_000);
        world.put_pull(1, &sha(1), "open", 0);
        world.put_pull(2, &sha(2), "closed", 0);
        for number in [5, 6] {
            let route = format!("/git/ref/heads/gh-readonly-queue/stable/pr-{number}-abc");
            world.objects.insert(route, json!({"object": {"sha": sha(number)}}));
        }
    }
    let server = Server::with_config(Engine::Sqlite, &github.polled_with(BOTH));
    check(&server, A, 99, 1, "passed");
    wait_for(&["success"], || github.states(&sha(5)));
    // The branch requires `lint`.
    wait_for(&["pending"], || github.states(&sha(6)));

    github.world().put_pull(7, B, "open", 0);
    check(&server, B, 7, 1, "passed");
    wait_for(&["Ready bbbbbbb"], || github.headlines(7));
    assert_eq!(github.world().writes.len(), 4);
}

#[test]
fn write_back_follows_verdicts_that_change_with_no_run_of_the_pull() {
    let github = FakeGithub::start();
    github.world().put_pull(1, A, "open", 0);
    github.world().put_pull(2, B, "open", 0);
    let server = Server::with_config(
        Engine::Sqlite,
        &github.polled_with(&format!("{BOTH}wait_hours = 0.003")),
    );
    server.report(&format!("commit={A}&pr=1&shard=1&shards=2"), "a");
    server.report(&format!("commit={B}&pr=2&job=unit&base={C}&base_branch=stable"), "a:fail b c");
    wait_for(&["Blocked bbbbbbb"], || github.headlines(2));
    let earlier = now().plus_ms(-3_600_000);
    server.report(&format!("commit={C}&branch=stable&job=unit&started_at={earlier}"), "a:fail b c");
    // Not blocked, though the branch's required check is awaited.
    wait_until("it is excused", || {
        github.own_comments(2)[0].contains("**Excused**\n\n- `ops::a` (broken on the base)")
    });
    wait_for(&["Untested aaaaaaa"], || github.headlines(1));
    assert!(github.own_comments(1)[0].contains("never came"));
    assert_eq!(github.states(A).last().unwrap(), "error");
}

#[test]
fn write_back_waits_out_a_rate_limit_and_explains_a_refusal() {
    let github = FakeGithub::start();
    github.world().put_pull(1, A, "open", 0);
    github.world().forbidden = Some("/comments");
    github.world().write_troubles =
        [Trouble::SlowDown(StatusCode::FORBIDDEN), Trouble::QuotaSpent].into();
    let config = github.polled_with(BOTH);
    let mut server = Server::with_config(Engine::Sqlite, &config);
    check(&server, A, 1, 1, "passed");
    let connection = |server: &Server| visible_text(&server.page("/connection"));
    wait_until("the refusal shows", || {
        connection(&server).contains("Cannot write the comment of pull 1")
    });
    assert!(connection(&server).contains("give the token the permissions"));
    assert_eq!((github.states(A), github.world().wrote_too_soon), (vec!["success".into()], 0));

    github.world().forbidden = None;
    server.restart(&config);
    wait_for(&["Ready aaaaaaa"], || github.headlines(1));
    wait_until("the problem is gone", || connection(&server).contains("Connected to GitHub"));

    server.restart(&(github.config() + BOTH));
    assert!(connection(&server).contains("need token_env"));
}

#[test]
fn write_back_keeps_its_budget_but_always_takes_back_a_success() {
    let github = FakeGithub::start();
    github.world().put_pull(1, A, "open", 0);
    let config = github.polled_with(&format!("{BOTH}writes_per_hour = 1"));
    let mut server = Server::with_config(Engine::Sqlite, &config);
    check(&server, A, 1, 1, "passed");
    wait_until("the budget is spent", || {
        server.page("/connection").contains("writes_per_hour is used up")
    });
    server.restart(&config);
    check(&server, A, 1, 2, "failed");
    wait_for(&["success", "failure"], || github.states(A));
    wait_until("it is still spent", || {
        server.page("/connection").contains("writes_per_hour is used up")
    });
    assert_eq!(github.world().writes.len(), 2);
}

#[test]
fn write_back_fits_5000_hostile_failures_in_what_github_takes() {
    let github = FakeGithub::start();
    github.world().put_pull(1, A, "open", 0);
    let server = Server::with_config(Engine::Sqlite, &github.polled_with(BOTH));
    super::gitea_writes::send_hostile_failures(&server, A, "octocat");
    wait_for(&["Blocked aaaaaaa"], || github.headlines(1));
    assert_eq!(github.states(A).last().unwrap(), "failure");
    let answer: Value = server.get("readiness?pr=1");
    wait_for(&[format!("<!-- steady -->\n{}", answer["summary"].as_str().unwrap())], || {
        github.own_comments(1)
    });
}
