//! Flakes, regressions, runners and slowdowns, through the server.

use fastrand::Rng;
use serde_json::json;

use crate::harness::*;

on_both_databases!(
    a_flake_is_told_from_a_regression_on_each_target,
    findings_are_the_same_in_any_order_and_after_a_restart,
    notes_are_kept_on_tests_and_groups,
);

fn a_flake_is_told_from_a_regression_on_each_target(engine: Engine) {
    let config = "[[projects.\"acme/kernels\".owners]]\nname = \"=kernels\"\nmatch = \"ops::*\"";
    let server = Server::with_config(engine, config);
    for n in 1..=30 {
        let flaky = if n % 6 == 0 { "a:flaky" } else { "a" };
        let (broken, driver) = if n >= 27 { ("b:fail", "6.4") } else { ("b", "6.3") };
        server.report(
            &format!("{}&device=gfx942&driver={driver}", on_main(n)),
            &format!("{flaky} {broken} c"),
        );
        server.report(&format!("{}&device=t4", on_main(n)), "a b c");
        let state = if n % 10 == 5 { "failed" } else { "passed" };
        server.checks(&on_main(n), json!([{"name": "docs", "state": state}]));
    }
    assert_eq!(
        server.lines("flaky", &["test/name", "job", "target/device", "flakes", "runs"]),
        ["a tests gfx942 5 30", "- docs - 3 30"]
    );
    let fields =
        ["test/name", "target/device", "last_good", "first_bad", "fixed_by", "changed/0/after"];
    assert_eq!(
        server.lines("regressions", &fields),
        [format!("b gfx942 {} {} - 6.4", sha(26), sha(27))]
    );
    let id = |name: &str| server.lines(&format!("tests?q=::{name}"), &["id"]).remove(0);
    let states = |name: &str| {
        lines(server.get(&format!("tests/{}", id(name)))["jobs"].as_array().unwrap(), &["state"])
            .join(" ")
    };
    assert_eq!(["a", "b", "c"].map(states), ["flaky stable", "broken stable", "stable stable"]);

    let page = |below: &str| visible_text(&server.page(below));
    assert!(
        page("").contains("b broke on gfx942") && page("").contains("driver went from 6.3 to 6.4")
    );
    assert!(
        page(&format!("/tests/{}", id("a")))
            .contains("Flaky on gfx942 since Jan 1: 5 flakes in 30 runs")
    );
    assert!(
        page(&format!("/tests/{}", id("b")))
            .contains("Broken on gfx942 since 000001b, 4 runs in a row")
    );
    assert!(
        page("/flaky").contains("5 / 30 gfx942 t4")
            && !page("/flaky?owner=nobody").contains("5 / 30")
    );
    let csv = server.page("/flaky.csv?suite=ops");
    assert!(
        csv.ends_with(",'=kernels\n") && csv.contains("\nops,a,tests,,,gfx942,,flaky,5,30,0.1667,"),
        "{csv}"
    );
    assert_eq!(server.lines("groups?q=TRACE+of+b", &["message", "runs"]), ["b broke 4"]);

    server.report(&format!("{}&device=gfx942", on_main(31)), "a b c");
    assert_eq!(server.lines("regressions", &["fixed_by"]), [sha(31)]);
}

#[test]
fn one_commit_is_too_little_to_judge() {
    let server = Server::start(Engine::Sqlite);
    server.report(&on_main(1), "a:fail b:flaky c");
    assert_eq!(["flaky", "regressions", "slowdowns"].map(|list| server.items(list).len()), [0; 3]);
    assert_eq!(server.lines(&format!("commits/{}/failures", sha(1)), &["cause"]), ["unknown"]);
    let tests = server.lines("tests", &["id"]);
    for below in [
        "",
        "/flaky",
        "/regressions",
        &format!("/tests/{}", tests[0]),
        &format!("/tests/{}", tests[2]),
    ] {
        assert!(visible_text(&server.page(below)).contains("too little to judge"), "{below}");
    }
}

#[test]
fn a_slowdown_has_its_first_commit() {
    let server = Server::start(Engine::Sqlite);
    for n in 1..=24 {
        let report = junit("a b").replacen("0.25", if n > 12 { "0.5" } else { "0.25" }, 1);
        assert_eq!(server.post(&format!("reports?{}", on_main(n)), report).status, 201);
        assert_eq!(server.items("slowdowns").len(), usize::from(n >= 20), "after {n} commits");
    }
    let fields = ["test/name", "first_slow", "seconds_before", "seconds_after"];
    assert_eq!(server.lines("slowdowns", &fields), [format!("a {} 0.25 0.5", sha(13))]);
    assert!(visible_text(&server.page("/durations")).contains("250 ms 500 ms 2.0× 000000d"));
}

#[test]
fn what_leaves_the_window_is_forgotten() {
    let server = Server::start(Engine::Sqlite);
    (1..=4).for_each(|n| drop(server.report(&on_main(n), "a:flaky")));
    assert_eq!(server.items("flaky").len(), 1);
    server.report(&on_main(31 * 24), "a");
    assert_eq!(server.items("flaky").len(), 0);
}

/// A branch with flakes, a regression, a bad runner, a hang, pulls and re-runs.
fn random_history(random: &mut Rng) -> Vec<(String, String)> {
    let mut sends = Vec::new();
    for (n, device) in (1..=24).flat_map(|n| [(n, "t4"), (n, "gfx942")]) {
        let mut places = vec![on_main(n)];
        places.extend((n % 3 == 0).then(|| on_pull(n, n - random.u32(0..2))));
        for (place, attempt) in places.iter().flat_map(|place| [(place, 1), (place, 2)]) {
            if attempt == 2 && random.f64() > 0.2 {
                continue;
            }
            let runner = random.u8(0..2);
            let is_sick = runner == 0 && device == "t4" && n > 16;
            let hangs = random.f64() < 0.04;
            let mut case = |test: u32| {
                let fails = match test {
                    0 => random.f64() < 0.25,
                    1 => (12..16).contains(&n),
                    2 if random.f64() < 0.15 => return "t2:flaky".to_owned(),
                    _ => is_sick && random.f64() < 0.12,
                };
                format!("t{test}{}", if fails || (hangs && test > 18) { ":fail" } else { "" })
            };
            let report = junit(&Vec::from_iter((0..32).map(&mut case)).join(" "));
            sends.push((
                format!(
                    "reports?{place}&device={device}&attempt={attempt}&runner={device}-{runner}"
                ),
                report,
            ));
        }
    }
    sends
}

fn findings(server: &Server) -> Vec<String> {
    let mut routes = Vec::from(
        ["flaky", "regressions", "runners", "groups", "targets", "pulls", "commits"]
            .map(String::from),
    );
    routes.extend(
        server.lines("commits", &["sha"]).iter().map(|sha| format!("commits/{sha}/failures")),
    );
    let fields = |route: &String| {
        let items = server.items(route);
        items.iter().map(|item| format!("{route} {item}")).collect::<Vec<_>>()
    };
    let mut lines: Vec<String> = routes.iter().flat_map(fields).collect();
    lines.sort();
    lines
}

fn findings_are_the_same_in_any_order_and_after_a_restart(engine: Engine) {
    let seeds = std::env::var("STEADY_TEST_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let mut sends = random_history(&mut random);
        let load = |sends: &[(String, String)]| {
            let server = Server::start(engine);
            for (index, (route, body)) in sends.iter().enumerate() {
                assert!(server.post(route, body.clone()).status < 300);
                if index % 5 == 0 {
                    server.get("flaky");
                }
            }
            server
        };
        let expected = findings(&load(&sends));
        for list in ["flaky ", "regressions ", "commits/"] {
            assert!(
                expected.iter().any(|line| line.starts_with(list)),
                "seed {seed} has no {list}"
            );
        }
        random.shuffle(&mut sends);
        let mut server = load(&sends);
        assert_eq!(findings(&server), expected, "seed {seed}, shuffled");
        server.restart("");
        assert_eq!(findings(&server), expected, "seed {seed}, rebuilt");
    }
}

fn notes_are_kept_on_tests_and_groups(engine: Engine) {
    let config =
        "[projects.\"acme/kernels\"]\nforge = \"github\"\nforge_url = \"http://127.0.0.1:1\"";
    let server = Server::with_config(engine, config);
    server.report(&on_main(1), "a:fail");
    let test = server.lines("tests", &["id"]).remove(0);
    let group = server.lines("groups", &["id"]).remove(0);
    let note = json!({"note": "<b>a race</b>", "issue_url": "https://example.org/1"}).to_string();
    assert_eq!(server.post(&format!("tests/{test}/note"), note).status, 200);
    let page = server.page(&format!("/tests/{test}"));
    assert!(page.contains("&lt;b&gt;a race") && page.contains("href=\"https://example.org/1\""));
    assert!(
        page.contains("/acme/kernels/issues/new?title=a+is+failing&amp;body=")
            && page.contains("trace+of+a")
    );
    server
        .post(&format!("tests/{test}/note"), r#"{"issue_url": "javascript:x"}"#)
        .assert_error(400, "https://");

    let form = |token: &str| {
        let url = server.url(&format!("/-/forms/{PROJECT}/failures/{group}/note"));
        Reply::of(server.client.post(url).bearer_auth(token).body("note=one+cause")).status
    };
    assert_eq!((form("wrong"), server.lines("groups", &["note"])), (401, vec!["-".to_owned()]));
    assert_eq!(
        (form(TOKEN), server.lines("groups", &["note"])),
        (200, vec!["one cause".to_owned()])
    );
}
