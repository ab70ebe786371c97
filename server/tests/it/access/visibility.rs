//! `--read public` publishes no private repository.

use serde_json::{Value, json};

use super::*;
use crate::forges::HOOKS_FROM_GITHUB;
use crate::forges::fake_github::{FakeGithub, repository};

on_both_databases!(deliveries_say_whether_a_project_is_public, polls_say_so_too);

fn is_shown(public: &Process) -> bool {
    let get = |path: &str| Reply::of(client().get(format!("{}{path}", public.url)));
    let api = format!("/api/v1/projects/{PROJECT}");
    let routes = [format!("/{PROJECT}"), format!("{api}/commits"), format!("{api}/badge.svg")];
    let statuses = routes.map(|path| get(&path).status);
    let is_listed = get("/").text.contains(&format!("href=\"/{PROJECT}\""));
    assert_eq!(statuses, [if is_listed { 200 } else { 404 }; 3]);
    is_listed
}

fn described(fields: Value) -> Value {
    let mut described = repository();
    described.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    described
}

fn deliveries_say_whether_a_project_is_public(engine: Engine) {
    let mut server = Server::with_config(engine, HOOKS_FROM_GITHUB);
    server.fill(PROJECT);
    let public = server.reading("public");
    assert!(!is_shown(&public), "the forge has not answered");
    for (year, fields, expected) in [
        (2001, json!({"private": false}), true),
        (2003, json!({"private": true}), false),
        (2002, json!({"private": false}), false),
        (2004, json!({"private": false}), true),
        (2005, json!({"private": false, "owner": {"visibility": "limited"}}), false),
    ] {
        let mut repository = described(fields);
        repository["updated_at"] = format!("{year}-01-01T00:00:00Z").into();
        server.deliver("repository", &json!({"repository": repository}));
        // The machine's own user reads it throughout.
        server.get("commits");
        assert_eq!(is_shown(&public), expected, "{year}");
    }
    drop(public);

    server.restart("");
    assert!(!is_shown(&server.reading("public")), "taking the forge out publishes nothing");
    server.restart(&format!("{HOOKS_FROM_GITHUB}read = 'public'"));
    assert!(is_shown(&server.reading("public")));
}

fn polls_say_so_too(engine: Engine) {
    let github = FakeGithub::start();
    let mut server = Server::with_config(engine, &github.config());
    server.fill(PROJECT);
    for is_private in [false, true, false] {
        github.world().objects.insert(String::new(), described(json!({"private": is_private})));
        server.sync(&github.config_with_token());
        assert_eq!(is_shown(&server.reading("public")), !is_private);
    }
    server.restart(&format!("{}repository = 'acme/secret'", github.config()));
    assert!(!is_shown(&server.reading("public")), "the answer was about another repository");
}
