//! The scope `upload-pulls`.

use serde_json::json;

use super::*;

on_both_databases!(a_token_for_pulls_cannot_change_a_branch, a_run_names_all_who_changed_it);

fn a_token_for_pulls_cannot_change_a_branch(engine: Engine) {
    let server = Server::with_config(engine, &format!("projects.'{PROJECT}'.branches = ['next']"));
    server.report(&format!("{}&id=1", on_main(1)), "a:fail");
    server.report(&format!("commit={B}&branch=next&id=2&title=Next"), "a:fail");
    let token = server.token("pulls", PROJECT, "upload-pulls");
    let send = |route: &str, body: String| {
        Reply::of(server.client.post(server.api(route)).bearer_auth(&token).body(body))
    };
    let main = format!("{}&attempt=2", on_main(1));
    let one_for_main = json!([{"name": "lint", "pr": 7}, {"name": "tests", "branch": "main"}]);
    for (route, body, why) in [
        (format!("reports?{main}"), junit("a"), "names none"),
        (format!("logs?{main}&state=passed"), "ok".into(), "names none"),
        (format!("checks?commit={A}"), one_for_main.to_string(), "names none"),
        (format!("reports?{main}&pr=7&id=1"), junit("a"), "on the default branch"),
    ] {
        send(&route, body).assert_error(403, why);
    }
    assert_eq!(server.runs(&sha(1), &["branch", "pr", "state"]), ["main - failed"]);

    let on_next = format!("reports?commit={B}0000&pr=8&id=2&title=Renamed&branch=refs/tags/v1");
    assert_eq!(send(&on_next, junit("a")).status, 201);
    assert_eq!(server.runs(B, &["pr", "branch", "state"]), ["- next failed", "8 - passed"]);
    assert_eq!(server.lines("commits?branch=next", &["sha", "title"]), [format!("{B} Next")]);

    assert_eq!(send(&format!("reports?{}", on_pull(7, 1)), junit("a")).status, 201);
    assert_eq!(server.get("pulls/7")["readiness"], "ready");
    assert_eq!(sign_in(&server.process.url, &token).status(), 401);
}

fn a_run_names_all_who_changed_it(engine: Engine) {
    let server = Server::start(engine);
    server.report(&on_main(1), "a");
    let token = server.token("ci", PROJECT, "upload");
    let id = server.token_command("list").stdout.lines().nth(1).unwrap()[..12].to_owned();
    let send = |cases| {
        let request = server.client.post(server.api(&format!("reports?{}", on_main(1))));
        Reply::of(request.bearer_auth(&token).body(junit(cases))).status
    };
    let senders = || server.get(&format!("commits/{}", sha(1)))["runs"][0]["sent_by"].take();
    assert_eq!((send("a"), senders()), (200, json!(["admin"])));
    assert_eq!((send("b"), senders()), (201, json!(["admin", format!("token ci ({id})")])));
    let page = visible_text(&server.page(&format!("/commits/{}", sha(1))));
    assert!(page.contains(&format!("sent by admin and token ci ({id})")), "{page}");
}
