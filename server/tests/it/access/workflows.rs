//! Uploads by the identity of a GitHub Actions workflow.

use serde_json::{Value, json};

use super::fake_github::{FakeGithub, SigningKey};
use super::*;

const AUDIENCE: &str = "https://steady.example.org";
const MERGE: &str = "cccccccccccccccccccccccccccccccccccccccc";

struct Actions {
    github: FakeGithub,
    key: SigningKey,
    server: Server,
}

impl Actions {
    fn start() -> Self {
        let github = FakeGithub::start();
        let key = SigningKey::new("first");
        github.world().keys = vec![key.public()];
        let config = format!(
            "[projects.\"{PROJECT}\"]\nforge = \"github\"\nforge_url = \"{}\"\n\
             oidc = {{ repository_id = 42, audience = \"{AUDIENCE}/\" }}",
            github.url()
        );
        Self { server: Server::with_config(Engine::Sqlite, &config), github, key }
    }

    /// Of a push of `A` to main, but for the changes.
    fn claims(&self, changes: Value) -> Value {
        let now = chrono::Utc::now().timestamp();
        let mut claims = json!({
            "iss": format!("{}/_services/token", self.github.url()), "aud": AUDIENCE, "nbf": now - 600, "exp": now + 900,
            "repository": PROJECT, "repository_id": "42", "ref": "refs/heads/main", "sha": A,
            "event_name": "push", "run_id": "900", "run_attempt": "1", "check_run_id": "901",
        });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims
    }

    fn identity(&self, changes: Value) -> String {
        self.key.sign("RS256", &self.claims(changes))
    }

    fn on_pull(&self) -> String {
        self.identity(
            json!({"event_name": "pull_request", "ref": "refs/pull/5/merge", "sha": MERGE}),
        )
    }

    fn post(&self, identity: &str, route: &str, body: String) -> Reply {
        Reply::of(self.server.client.post(self.server.api(route)).bearer_auth(identity).body(body))
    }

    fn report(&self, identity: &str, query: &str) -> Reply {
        self.post(identity, &format!("reports?{query}"), junit("a:fail"))
    }
}

#[test]
fn upload_sends_the_jobs_identity_when_it_has_no_token() {
    let actions = Actions::start();
    let server = &actions.server;
    let folder = actions.server.folder.path();
    let event = json!({"pull_request": {"number": 5, "title": "Faster", "head": {"sha": B}, "base": {"sha": A}}});
    std::fs::write(folder.join("event.json"), event.to_string()).unwrap();
    std::fs::write(folder.join("report.xml"), junit("a b")).unwrap();
    actions.github.world().identity = actions.on_pull();
    let upload = |name: &str, value: &str| {
        let variables = [
            ("STEADY_SERVER", &*server.process.url),
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_REPOSITORY", PROJECT),
            ("GITHUB_EVENT_PATH", "event.json"),
            ("GITHUB_REF", "refs/pull/5/merge"),
            ("GITHUB_SHA", MERGE),
            (
                "ACTIONS_ID_TOKEN_REQUEST_URL",
                &format!("{}/idtoken?api-version=2.0", actions.github.url()),
            ),
            ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job-token"),
        ];
        let arguments = ["upload", "report.xml", "--no-detect", "--retries", "0"];
        finish(steady(folder).args(arguments).envs(variables).env(name, value))
    };
    let sent = upload("STEADY_TOKEN", "");
    assert_eq!(sent.code, 0, "{}", sent.stderr);
    assert_eq!(server.lines("pulls", &["number", "head", "title"]), [format!("5 {B} Faster")]);

    assert_eq!(upload("STEADY_TOKEN", TOKEN).code, 0);
    let refused = upload("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "stale");
    assert!(refused.code == 5 && refused.stderr.contains("no identity"), "{}", refused.stderr);
    assert_eq!(actions.github.world().audiences, [&*server.process.url]);
}

#[test]
fn only_a_true_identity_of_the_repository_for_this_server_is_taken() {
    let actions = Actions::start();
    let commit = format!("commit={A}");
    let now = chrono::Utc::now().timestamp();
    for (changes, status, advice) in [
        (json!({"iss": format!("{}/other", actions.github.url())}), 401, "no project trusts"),
        (json!({"aud": "https://other.example.org"}), 401, AUDIENCE),
        (json!({"repository_id": "43"}), 401, "repository 43"),
        (json!({"exp": now - 100}), 401, "expired"),
        (json!({"exp": null}), 401, "not from GitHub Actions"),
        (json!({"nbf": now + 900}), 401, "not valid yet"),
        (json!({"event_name": "pull_request_target"}), 403, "set STEADY_TOKEN"),
        (json!({"event_name": "workflow_run"}), 403, "set STEADY_TOKEN"),
        (json!({"event_name": "pull_request"}), 403, "set STEADY_TOKEN"),
    ] {
        actions.report(&actions.identity(changes), &commit).assert_error(status, advice);
    }
    let claims = actions.claims(json!({}));
    let good = actions.identity(json!({}));
    actions.report(&actions.key.sign("none", &claims), &commit).assert_error(401, "RS256");
    actions.report("eyJ.x.y", &commit).assert_error(401, "not a JSON Web Token");
    let mut other_key = SigningKey::new("first");
    actions.report(&other_key.sign("RS256", &claims), &commit).assert_error(401, "not signed by");
    assert!(actions.server.items("commits").is_empty());

    assert_eq!(actions.report(&good, &commit).status, 201);
    assert_eq!(actions.github.world().key_fetches, 1);
    for route in ["quarantine", "expectations", "retention", "../other/reports"] {
        actions.post(&good, route, String::new()).assert_error(403, "only uploads");
    }
    let private = actions.server.reading("private");
    let page = client().get(format!("{}/{PROJECT}", private.url)).bearer_auth(&good);
    assert_eq!(Reply::of(page).status, 404);

    other_key.id = "second";
    let rotated = other_key.sign("RS256", &claims);
    actions.github.world().is_down = true;
    wait_for(&503, || actions.report(&rotated, &commit).status);
    assert_eq!(actions.report(&good, &commit).status, 200);
    actions.github.world().keys = vec![other_key.public()];
    actions.github.world().is_down = false;
    wait_for(&200, || actions.report(&rotated, &commit).status);
    actions.report(&good, &commit).assert_error(401, "not signed by");
}

#[test]
fn an_identity_writes_only_its_own_commit_and_branch() {
    let actions = Actions::start();
    let topic = actions.identity(json!({"ref": "refs/heads/topic"}));
    for query in [format!("commit={B}"), format!("commit={A}0")] {
        actions.report(&topic, &query).assert_error(403, &format!("commit {A}"));
        actions.post(&topic, &format!("logs?{query}"), "text".into()).assert_error(403, A);
    }
    for place in ["branch=main", "pr=5"] {
        actions
            .report(&topic, &format!("commit={A}&{place}"))
            .assert_error(403, "refs/heads/topic");
    }
    let checks = json!([{"name": "own"}, {"name": "other", "commit": B}]).to_string();
    actions.post(&topic, &format!("checks?commit={A}"), checks).assert_error(403, A);
    assert!(actions.server.items("commits").is_empty());

    assert_eq!(actions.report(&topic, "commit=aaaaaaa").status, 201);
    let tag = actions.identity(json!({"ref": "refs/tags/main", "sha": B}));
    assert_eq!(actions.report(&tag, &format!("commit={B}&branch=main")).status, 201);
    assert_eq!(actions.server.lines("commits?branch=topic", &["sha"]), [A]);
    assert!(actions.server.items("commits?branch=main").is_empty());
}

#[test]
fn no_other_identity_changes_a_branchs_history() {
    let actions = Actions::start();
    let server = &actions.server;
    let pull = actions.on_pull();
    for number in [1, 2] {
        let check = json!([{"name": "tests", "id": "7", "state": "passed", "url": "https://ci/runs/1/job/7"}]);
        server.checks(&format!("{}&title=Honest", on_main(number)), check);
    }
    let history = || server.lines("commits?branch=main", &["sha", "title", "readiness", "counts"]);
    let before = history();
    let old = sha(1);

    actions.report(&pull, &format!("commit={old}&branch=main")).assert_error(403, "as `tested`");
    actions.report(&pull, &format!("commit={old}0&tested={MERGE}")).assert_error(403, "in full");
    actions.report(&pull, &format!("commit={MERGE}&pr=6")).assert_error(403, "pull 5");
    let joining = "id=7&url=https://ci/runs/1";
    let moving = format!("title=Moved&parent={}&committed_at=2026-06-01T00:00:00Z", sha(2));
    for commit in [&*old, MERGE] {
        let query = format!("commit={commit}&tested={MERGE}&branch=main&{joining}&{moving}");
        assert_eq!(actions.report(&pull, &query).status, 201);
    }
    let topic = actions.identity(json!({"ref": "refs/heads/topic", "sha": old, "run_id": "2"}));
    assert_eq!(actions.report(&topic, &format!("commit={old}&{joining}")).status, 201);
    assert_eq!(history(), before);
    assert_eq!(server.lines("pulls", &["number", "readiness"]), ["5 blocked"]);
}

#[test]
fn settings_that_could_let_nobody_in_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (config, advice) in [
        ("projects.'a/b'.oidc.repository_id = 1", "needs public_url"),
        ("projects.'a/b'.oidc = {}", "repository_id"),
        ("sign_in = { forge = 'gitea', client_id = 'a', client_secret_env = 'B' }", "forge_url"),
    ] {
        std::fs::write(folder.path().join("steady.toml"), config).unwrap();
        let refused = finish(steady(folder.path()).args(["serve", "--listen", "127.0.0.1:0"]));
        assert!(refused.code == 2 && refused.stderr.contains(advice), "{}", refused.stderr);
    }
}

#[test]
fn an_identity_says_whether_a_project_with_no_forge_is_public() {
    let mut actions = Actions::start();
    let issuer = format!("{}/_services/token", actions.github.url());
    actions.server.restart(&format!(
        "projects.'{PROJECT}'.oidc = {{ repository_id = 42, audience = '{AUDIENCE}', issuer = '{issuer}' }}"
    ));
    let public = actions.server.reading("public");
    for (visibility, expected) in [("public", 200), ("private", 404), ("internal", 404)] {
        let identity = actions.identity(json!({"repository_visibility": visibility}));
        assert!(actions.report(&identity, &format!("commit={A}")).status < 300);
        assert_eq!(Reply::of(client().get(format!("{}/{PROJECT}", public.url))).status, expected);
    }
}
