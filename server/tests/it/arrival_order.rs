//! Neither the order of arrival nor repeats change the final answer.

use fastrand::Rng;
use serde_json::json;

use crate::harness::*;

on_both_databases!(random_sends_give_one_answer_in_any_order);

/// A route with its query, and a body.
pub fn random_send(random: &mut Rng) -> (String, String) {
    let mut pick = |options: &[&'static str]| options[random.usize(..options.len())];
    let commit = pick(&["1", "2", "3"]);
    let build = pick(&["1", "1", "2"]);
    let attempt = pick(&["1", "1", "2"]);
    let query = [
        format!("commit={}", commit.repeat(pick(&["7", "40"]).parse().unwrap())),
        format!("build={commit}{build}&attempt={attempt}&started_at=2026-01-0{commit}T0{build}:0{attempt}:00Z"),
        pick(&["branch=main", "branch=main", "pr=1", ""]).into(),
        pick(&["", "", "id=1", "id=2"]).into(),
        pick(&["", "", "device=t4", "device=gfx942"]).into(),
        pick(&["", "", "runner=r1", "runner=r2"]).into(),
    ]
    .join("&");
    let name = pick(&["unit", "gpu"]);
    if pick(&["check", "report"]) == "check" {
        let state =
            pick(&["queued", "running", "passed", "passed", "failed", "cancelled", "skipped"]);
        return (format!("checks?{query}"), json!([{"name": name, "state": state}]).to_string());
    }
    let cases = [pick(&["a", "a:fail", ""]), pick(&["b", "b:fail", "b:flaky", "b:skip"])].join(" ");
    (format!("reports?{query}&job={name}&state={}", pick(&["", "", "running"])), junit(&cases))
}

fn answers(engine: Engine, sends: &[(String, String)]) -> Vec<String> {
    let server = Server::start(engine);
    for (route, body) in sends {
        assert!(server.post(route, body.clone()).status < 300);
    }
    let mut answers = Vec::new();
    for route in ["commits", "commits?branch=main", "pulls", "targets"] {
        answers.extend(server.items(route).iter().map(ToString::to_string));
    }
    for sha in server.lines("commits", &["sha"]) {
        let mut unordered =
            server.get(&format!("commits/{sha}"))["runs"].as_array().unwrap().clone();
        unordered.extend(
            ["results", "failures"]
                .iter()
                .flat_map(|list| server.items(&format!("commits/{sha}/{list}"))),
        );
        unordered.sort_by_cached_key(ToString::to_string);
        answers.extend(unordered.iter().map(ToString::to_string));
    }
    answers
}

fn random_sends_give_one_answer_in_any_order(engine: Engine) {
    let seeds = std::env::var("STEADY_TEST_SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let mut sends: Vec<_> = (0..50).map(|_| random_send(&mut random)).collect();
        let expected = answers(engine, &sends);
        sends.extend_from_within(..20);
        random.shuffle(&mut sends);
        let shuffled = answers(engine, &sends);
        let only_in = |one: &[String], other: &[String]| -> Vec<String> {
            one.iter().filter(|line| !other.contains(line)).cloned().collect()
        };
        assert_eq!(only_in(&shuffled, &expected), only_in(&expected, &shuffled), "seed {seed}");
        assert_eq!(shuffled, expected, "seed {seed}");
    }
}
