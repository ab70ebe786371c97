//! The status and the comment, against a real Gitea.

use reqwest::Method;
use serde_json::{Value, json};

use super::real_gitea::{Repository, owners_token};
use crate::harness::*;

on_both_databases! {
    #[ignore = "needs Gitea; run scripts/test"] write_back_holds_a_merge_on_gitea_until_the_pull_is_ready,
}

impl Repository {
    fn get(&self, route: &str) -> Value {
        self.api(Method::GET, &format!("/repos/{}{route}", self.full_name), &Value::Null)
    }

    /// Opens the first pull, and returns its head.
    fn open_pull(&self) -> String {
        let head = self.commit("a.txt", "a", "feature");
        self.post("/pulls", json!({"head": "feature", "base": "main", "title": "A feature"}));
        head
    }

    fn comments(&self) -> Vec<String> {
        lines(self.get("/issues/1/comments").as_array().unwrap(), &["body"])
    }

    fn writing(&self, more: &str) -> String {
        let settings = self.config(Some("GITEA_TOKEN"));
        format!(
            "public_url = \"https://steady.example.org\"\n{settings}write_back = [\"status\", \"comment\"]\n{more}"
        )
    }
}

fn write_back_holds_a_merge_on_gitea_until_the_pull_is_ready(engine: Engine) {
    let repository = Repository::create();
    let protection = json!({"rule_name": "main", "enable_status_check": true, "status_check_contexts": ["steady"]});
    repository.post("/branch_protections", protection);
    let head = repository.open_pull();
    let start = || {
        let server = Server::with_config(engine, &repository.writing(""));
        repository.add_hook(&server);
        server
    };
    let expect = |state: &str, headline: &str| {
        let shown = || {
            let combined = repository.get(&format!("/commits/{head}/status"));
            let statuses = combined["statuses"].as_array().cloned().unwrap_or_default();
            let headline = |body: &String| body.lines().nth(1).unwrap().to_owned();
            (
                lines(&statuses, &["context", "status"]),
                repository.comments().iter().map(headline).collect::<Vec<_>>(),
            )
        };
        wait_for(&(vec![format!("steady {state}")], vec![format!("### {headline}")]), shown);
    };
    let query = format!("commit={head}&pr=1&base_branch=main&job=unit&device=gfx942");

    let server = start();
    server.report(&format!("{query}&state=running"), "a");
    expect("pending", "⏳ Waiting");
    assert_eq!(repository.merge(1).status, 405);
    server.report(&query, "b:fail");
    expect("failure", "❌ Blocked");
    assert!(repository.comments()[0].contains("`ops::b` on gfx942"));
    let refusal = repository.merge(1);
    assert!(refusal.status == 405 && refusal.text.contains("status checks"), "{}", refusal.text);

    // With a new database, the comment has to be found again.
    drop(server);
    let server = start();
    server.report(&format!("{query}&attempt=2"), "a b");
    expect("success", "✅ Ready");
    assert_eq!(server.runs(&head, &["name"]), ["unit"], "its own status is no check");
    assert_eq!(repository.merge(1).status, 200);
}

#[test]
#[ignore = "needs Gitea and Postgres; run scripts/test"]
fn two_replicas_write_each_verdict_once_though_one_is_killed() {
    let repository = Repository::create();
    let head = repository.open_pull();
    let config = repository.writing("");
    let mut first = Server::with_config(Engine::Postgres, &config);
    let second = first.replica(&config);
    repository.add_hook(&second);
    let expect = |headline: &str| {
        let is_shown = || repository.comments().iter().any(|comment| comment.contains(headline));
        wait_until(headline, is_shown);
    };
    let query = format!("commit={head}&pr=1&base_branch=main&job=unit");

    second.report(&format!("{query}&state=running"), "a");
    expect("⏳ Waiting");
    first.report(&query, "b:fail");
    expect("❌ Blocked");
    first.process.kill();
    second.report(&format!("{query}&attempt=2"), "a b");
    expect("✅ Ready");
    assert_eq!(repository.comments().len(), 1);
    let mut statuses =
        repository.get(&format!("/commits/{head}/statuses")).as_array().unwrap().clone();
    statuses.sort_by_key(|status| status["id"].as_u64());
    statuses.retain(|status| status["status"] != "pending");
    assert_eq!(lines(&statuses, &["status"]), ["failure", "success"]);
    assert_eq!(second.lines("pulls", &["title", "readiness"]), ["A feature ready"]);
}

/// 5,000 failures of 40 kinds, where every name and message tries to break out. The five largest
/// kinds show one trick each.
pub fn send_hostile_failures(server: &Server, sha: &str, user: &str) {
    let tricks = [
        format!("@{user} ` @{user} `` #1 | x"),
        "[a](https://evil.example.org) ![b](https://evil.example.org/b.png) [[wiki]]".into(),
        "</code><img src=x><h1>big</h1> <!-- \\".into(),
        format!("www.evil.example.org me@evil.example.org {sha} :tada: $x$ 🎉"),
        format!("\n\n# big\n```\n| a | b |\n|---|---|\n@{user} {}", "long ".repeat(500)),
    ];
    let escaped =
        |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('\n', "&#10;");
    let case = |number: usize| {
        let trick = escaped(&tricks[number % tricks.len()]);
        let kind = "k".repeat(if number < 35 { 2 + number } else { 1 });
        format!(
            r#"<testcase name="{trick} {number}"><failure type="{kind}" message="{trick}"/></testcase>"#
        )
    };
    let query = |job: &str, device: &str| {
        let pairs = [("commit", sha), ("pr", "1"), ("job", job), ("device", device)];
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    };
    for (job, device) in tricks.iter().zip(tricks.iter().rev()) {
        server.checks(&query(job, device), json!([{"name": job, "state": "running"}]));
    }
    let report = format!("<testsuite>{}</testsuite>", (0..5000).map(case).collect::<String>());
    let device =
        format!("@{user} [a](//evil.example.org) 🎉 <h1> www.evil.example.org {}", "x".repeat(99));
    assert_eq!(server.post(&format!("reports?{}", query("unit", &device)), report).status, 201);
}

#[test]
#[ignore = "needs Gitea; run scripts/test"]
fn write_back_of_5000_hostile_failures_is_short_and_harmless_on_gitea() {
    let repository = Repository::create();
    let head = repository.open_pull();
    let user = repository.full_name.split('/').next().unwrap();
    let server = Server::with_config(Engine::Sqlite, &repository.writing(""));
    send_hostile_failures(&server, &head, user);
    wait_until("it is blocked", || repository.comments().concat().contains("5,000 test failures"));
    let comment = repository.comments().concat();
    assert!(comment.chars().count() < 3000 && comment.lines().count() < 30, "{comment}");
    assert!(comment.contains("And 35 more failures of 35 other kinds"), "{comment}");

    let render = |text: &str| {
        let asked = json!({"Text": text, "Mode": "comment", "Context": format!("/{}", repository.full_name)});
        let url = format!("{}/api/v1/repos/{}/markup", repository.site, repository.full_name);
        Reply::of(client().post(url).bearer_auth(owners_token()).json(&asked)).text
    };
    let control = render(&format!("@{user} #1 https://evil.example.org"));
    assert_eq!(control.matches("<a ").count(), 3, "unescaped, each is a link: {control}");
    let html = render(&comment);
    let mut tags: Vec<&str> =
        html.trim().split('<').filter_map(|tag| tag.split([' ', '>', '/']).next()).collect();
    tags.retain(|tag| {
        !["", "h3", "p", "strong", "em", "ul", "li", "br", "code", "span"].contains(tag)
    });
    assert_eq!(tags, ["a"], "{html}");
    assert!(html.contains("href=\"https://steady.example.org/acme/kernels/pulls/1\""), "{html}");
    assert_eq!(html.matches("<li").count(), 6, "{html}");
}

#[test]
#[ignore = "needs Gitea; run scripts/test"]
fn reruns_on_a_gitea_without_them_say_which_version_has_them() {
    let repository = Repository::create();
    let server = Server::with_config(Engine::Sqlite, &repository.writing("reruns = {}"));
    let workflow = "on: push\njobs:\n  gpu:\n    runs-on: gpu\n    steps: [{run: 'true'}]\n";
    repository.commit(".gitea/workflows/unit.yml", workflow, "");
    repository.runner().run("RESULT_FAILURE", "no tests here", None);
    wait_until("the page says so", || {
        server.page("/connection").contains("re-runs need Gitea 1.26")
    });
}
