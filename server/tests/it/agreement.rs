//! For random histories, the page, the API, the gate and the written status give one verdict.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::json;

use crate::forges::fake_github::{FakeGithub, at};
use crate::harness::*;

const PULLS: u32 = 8;

fn send_run(server: &Server, random: &mut Rng, place: &str, trouble: f64) {
    for device in ["t4", "gfx942"] {
        let place = format!("{place}&workflow=CI&job=test+({device})&device={device}");
        let case = |n: u32| match n {
            0 if random.f64() < 0.3 => "t0:flaky".to_owned(),
            0..=2 if random.f64() < trouble / 2.0 => format!("t{n}:fail"),
            _ => format!("t{n}"),
        };
        let cases = Vec::from_iter((0..10).map(case));
        match if random.f64() < trouble { random.u8(0..5) } else { u8::MAX } {
            0 => {}
            1 => drop(server.report(&place, &cases[..3].join(" "))),
            odd @ 2..=4 => {
                let state = ["running", "cancelled", "skipped"][usize::from(odd - 2)];
                server
                    .checks(&place, json!([{"name": format!("test ({device})"), "state": state}]));
            }
            _ => drop(server.report(&place, &cases.join(" "))),
        }
    }
}

/// The verdicts that the history gave.
fn check_history(seed: u64) -> Vec<String> {
    let mut random = Rng::with_seed(seed);
    let github = FakeGithub::start();
    let config = github.config_with_token() + "write_back = [\"status\"]\npoll_seconds = 1\n";
    let mut server = Server::start(Engine::Sqlite);
    let mut heads = Vec::new();
    for n in 1..=PULLS + 8 {
        let time = |minutes: u32| at(80_000 + i64::from(300 * n + 60 * minutes));
        let commit =
            format!("commit={}&parent={}&branch=trunk&started_at={}", sha(n), sha(n - 1), time(0));
        send_run(&server, &mut random, &commit, 0.1);
        if let Some(number) = n.checked_sub(8).filter(|&number| number > 0) {
            // Some heads have also run on the branch.
            let head = if random.f64() < 0.2 { sha(n) } else { sha(0xf000 + number) };
            let pull = format!(
                "commit={head}&pr={number}&base={}&base_branch=trunk&started_at={}",
                sha(n - 1),
                time(1)
            );
            send_run(&server, &mut random, &pull, 0.35);
            github.world().put_pull(number, &head, "open", 86_000);
            heads.push(head);
        }
    }
    server.restart(&format!("{config}default_branch = \"trunk\"\n"));
    let written = |head: &String| {
        let statuses = github.world().list(&format!("/commits/{head}/statuses")).clone();
        lines(&statuses, &["state"]).first().cloned().unwrap_or_default()
    };
    wait_until("every status is written", || heads.iter().all(|head| !written(head).is_empty()));
    let check = |(number, head): (u32, &String)| {
        let verdict = server.verdict(number);
        let (readiness, reason) = verdict.split_once(' ').unwrap();
        let about = format!("seed {seed}, pull {number}: {verdict}");
        let ruling = server.get(&format!("readiness?pr={number}"));
        assert_eq!(lines(&[ruling], &["readiness", "reason"]), [&*verdict], "{about}");
        let listed = server.lines("pulls", &["number", "readiness"]);
        assert!(listed.contains(&format!("{number} {readiness}")), "{about}");
        let page = visible_text(&server.page(&format!("/pulls/{number}"))).to_lowercase();
        assert!(page.contains(&reason.to_lowercase()) && page.contains(readiness), "{about}");

        let (code, state) = match readiness {
            "ready" => (0, "success"),
            "blocked" => (1, "failure"),
            "waiting" => (3, "pending"),
            _ => (4, "error"),
        };
        let mut gate = steady(server.folder.path());
        gate.args([
            "gate",
            "--pr",
            &number.to_string(),
            "--project",
            PROJECT,
            "--server",
            &server.url(""),
        ]);
        assert_eq!(finish(&mut gate).code, code, "{about}");
        wait_for(&state, || written(head));
        readiness.to_owned()
    };
    (1..).zip(&heads).map(check).collect()
}

#[test]
fn every_way_of_asking_gives_one_verdict() {
    let seeds = std::env::var("STEADY_TEST_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    let seen = BTreeSet::from_iter((0..seeds).flat_map(check_history));
    assert_eq!(Vec::from_iter(seen), ["blocked", "ready", "untested", "waiting"]);
}
