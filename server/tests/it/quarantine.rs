//! Quarantines, from the API, the page and a file.

use serde_json::{Value, json};

use crate::expectations::{on_main, run, write};
use crate::harness::*;

on_both_databases! {
    a_quarantine_excuses_failures_on_its_targets_alone,
    a_quarantine_ends_by_itself_on_every_server,
    a_file_is_taken_whole_or_not_at_all,
    the_page_suggests_quarantine_and_release,
}

const HEAD: &str = "0000003";

/// `a` has just broken on two devices.
fn with_a_breakage(engine: Engine) -> Server {
    let server = Server::start(engine);
    for (number, cases) in [(1, "a b c"), (2, "a b c"), (3, "a:fail b c")] {
        for device in ["gfx942", "h100"] {
            server.report(&on_main(number, device), cases);
        }
    }
    server
}

fn terms(places: &[&str]) -> Value {
    json!({"test": "a", "where": places, "reason": "hangs", "owner": "runtime", "by": "Ada"})
}

fn excused(server: &Server) -> Vec<String> {
    let mut failures = server.items(&format!("commits/{HEAD}/failures"));
    failures.retain(|failure| failure["cause"] == "quarantined");
    lines(&failures, &["target/device"])
}

fn a_quarantine_excuses_failures_on_its_targets_alone(engine: Engine) {
    let server = with_a_breakage(engine);
    for (field, value, complaint) in [
        ("test", json!("z"), "no test `z`"),
        ("where", json!(["gfx924"]), "no target of this project fits `gfx924`"),
        ("where", json!([]), "say where"),
        ("reason", json!(" "), "give a reason"),
        ("expires", json!("2020-01-01"), "has passed"),
        ("expires", json!("soon"), "give a date"),
    ] {
        let mut bad = terms(&["gfx942"]);
        bad[field] = value;
        server.post("quarantine", bad.to_string()).assert_error(400, complaint);
    }
    assert_eq!(server.post("quarantine", terms(&["gfx942"]).to_string()).status, 201);
    assert_eq!(server.post("quarantine", terms(&["gfx942"]).to_string()).status, 200);
    assert_eq!(excused(&server), ["gfx942"]);
    assert_eq!(server.readiness(HEAD), "blocked");
    assert_eq!(server.lines("targets", &["device", "health"]), ["gfx942 flaky", "h100 failing"]);
    let listed = server.lines("expectations", &["test/name", "kind", "where", "reason"]);
    assert_eq!(listed, ["a quarantined gfx942 hangs"]);

    server.post("quarantine", terms(&["*"]).to_string());
    assert_eq!(server.readiness(HEAD), "ready");
    let fault = junit("a:fail b c").replace("a broke", "uncorrectable ECC error encountered");
    server.post(&format!("reports?{}", on_main(4, "h100")), fault);
    assert_eq!(server.lines("commits/0000004/failures", &["cause"]), ["infra"]);

    let release =
        json!({"test": "ops::a", "where": ["*"], "reason": "too wide", "by": "Bo"}).to_string();
    assert_eq!(server.post("quarantine/release", &*release).status, 200);
    server.post("quarantine/release", release).assert_error(404, "no quarantine there");
    assert_eq!(excused(&server), ["gfx942"]);
    assert_eq!(
        server.lines("quarantine/events", &["by", "action", "where", "reason"]),
        ["Bo released * too wide", "Ada quarantined * hangs", "Ada quarantined gfx942 hangs"]
    );
}

fn a_quarantine_ends_by_itself_on_every_server(engine: Engine) {
    let server = with_a_breakage(engine);
    let serve = ["serve", "--listen", "127.0.0.1:0", "--database", &server.database];
    let other =
        Process::start(steady(server.folder.path()).args(serve).env("STEADY_ADMIN_TOKEN", TOKEN));
    let on_other = || {
        let url = format!("{}/api/v1/projects/{PROJECT}/commits/{HEAD}", other.url);
        server.fetch(&url).json()["readiness"].clone()
    };
    assert_eq!(on_other(), "blocked");
    server.post("quarantine", terms(&["*"]).to_string());
    assert_eq!(on_other(), "ready");

    // A file may give an end that has passed, so a slow machine cannot fail this.
    let end = (chrono::Utc::now() + chrono::Duration::seconds(1)).to_rfc3339();
    let file = format!(
        "[[quarantine]]\ntest = 'a'\nwhere = ['*']\nreason = 'r'\nowner = 'o'\nexpires = {end}"
    );
    assert_eq!(server.post("quarantine/import?file=q.toml&by=Ada", file).json()["changed"], 1);
    wait_for(&"blocked", on_other);
    assert_eq!(server.readiness(HEAD), "blocked");
    assert_eq!(server.lines("quarantine", &["test/name", "expired"]), ["a true"]);
    assert!(server.items("expectations").is_empty());
    assert!(server.page("/quarantine").contains("1 quarantine has expired"));
    assert_eq!(run(&server, &["exclude", "--format", "gtest", "--device", "h100"]).stdout, "");
}

fn a_file_is_taken_whole_or_not_at_all(engine: Engine) {
    let server = with_a_breakage(engine);
    let entry = |test: &str| {
        format!("[[quarantine]]\ntest = '{test}'\nwhere = ['h100']\nreason = 'r'\nowner = 'o'\n")
    };
    let import = |text: &str| {
        write(&server, "q.toml", text);
        run(&server, &["quarantine", "import", "q.toml", "--by", "CI"])
    };
    let both = entry("a") + &entry("b");
    assert!(import(&both).stdout.starts_with("2 quarantines: 2 added, 0 changed, 0 released\n"));
    assert!(import(&both).stdout.starts_with("2 quarantines: 0 added, 0 changed, 0 released\n"));
    for (text, complaint) in [
        (entry("c") + &entry("z"), "q.toml:6: no test `z`"),
        (entry("c") + &entry("c"), "q.toml:6: an earlier entry"),
        (entry("c") + "expiry = 2030-01-01", "q.toml:6: unknown field `expiry`"),
        (entry("c") + "\n[[", "q.toml:7: "),
    ] {
        let done = import(&text);
        assert!(done.code == 2 && done.stderr.contains(complaint), "{}", done.stderr);
    }
    assert_eq!(server.lines("quarantine", &["test/name"]), ["a", "b"]);
    server.post("quarantine", terms(&["gfx942"]).to_string());
    let dated = import(&(entry("b") + "expires = 2999-01-01"));
    assert!(
        dated.stdout.starts_with("1 quarantine: 0 added, 1 changed, 1 released\n"),
        "{}",
        dated.stderr
    );
    assert_eq!(excused(&server), ["gfx942"]);
}

fn the_page_suggests_quarantine_and_release(engine: Engine) {
    let server = Server::start(engine);
    for number in 1..=24 {
        let b = if number > 20 { "b:fail" } else { "b" };
        let attempt =
            |attempt| format!("{}&attempt={attempt}&seconds=3600", on_main(number, "gfx942"));
        if number % 5 == 0 {
            server.report(&attempt(1), "a:fail b:flaky c d e f");
        }
        server.report(&attempt(2), &format!("a {b} c d e f"));
    }
    let between = |from: &str, to: &str| {
        server.get("targets");
        let words = visible_text(&server.page("/quarantine"));
        words.split_once(from).unwrap().1.split_once(to).unwrap().0.to_owned()
    };
    let suggested = between("Worth quarantining", "Ready for release");
    assert!(
        suggested.contains("a ops Flaked in 4 of") && !suggested.contains("b ops"),
        "{suggested}"
    );

    let target = &server.lines("targets", &["id"])[0];
    let submit = |route: &str, test: &str, token: &str| {
        let hostile = "%22%3E%3Cimg+src%3Dx%3E%00";
        let fields =
            format!("test={test}&where={target}&reason={hostile}&owner={hostile}&by={hostile}");
        let form = server.client.post(server.url(&format!("/-/forms/{PROJECT}/{route}")));
        Reply::of(form.bearer_auth(token).body(fields))
    };
    assert_eq!(submit("quarantine", "a", "wrong").status, 401);
    assert_eq!(submit("quarantine", "a", TOKEN).status, 200);
    let c = &server.lines("tests?q=::c", &["id"])[0];
    for html in [submit("quarantine", c, TOKEN).text, server.page(&format!("/tests/{c}"))] {
        assert!(html.contains("&lt;img src=x&gt;") && !html.contains("<img"));
    }
    assert!(between("Worth quarantining", "Ready for release").contains("No other flaky test"));
    let recovered = between("Ready for release", "Quarantines");
    assert!(
        recovered.contains("c ops Passed its last") && !recovered.contains("a ops"),
        "{recovered}"
    );
    assert_eq!(submit("quarantine/release", c, TOKEN).status, 200);
    assert_eq!(
        server.lines("quarantine", &["test/name", "where", "target/id"]),
        [format!("a gfx942 Linux {target}")]
    );
}
