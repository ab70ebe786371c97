//! Several servers on one database.

use fastrand::Rng;
use serde_json::Value;

use crate::arrival_order::random_send;
use crate::harness::*;

const CONFIG: &str = r#"public_url = "https://steady.example.org""#;

fn answers(server: &Server) -> Vec<(String, Vec<String>)> {
    let lists = [
        "commits",
        "pulls",
        "targets",
        "runners",
        "tests",
        "flaky",
        "regressions",
        "slowdowns",
        "groups",
    ];
    let mut routes = lists.map(String::from).to_vec();
    for sha in server.lines("commits", &["sha"]) {
        routes.extend(["", "/results", "/failures"].map(|below| format!("commits/{sha}{below}")));
    }
    let answer = |route: String| {
        let mut found = server.get(&format!("{route}?limit=1000"));
        // Items that the lists do not order are in order of arrival.
        let items = found.get_mut("runs").map(Value::take).unwrap_or_else(|| found["items"].take());
        let mut items: Vec<String> =
            items.as_array().unwrap().iter().chain([&found]).map(Value::to_string).collect();
        items.sort();
        (route, items)
    };
    routes.into_iter().map(answer).collect()
}

#[test]
#[ignore = "needs Postgres; run scripts/test"]
fn two_replicas_of_which_one_is_killed_answer_as_one_server() {
    let mut random = Rng::with_seed(1);
    let sends: Vec<_> = (0..120).map(|_| random_send(&mut random)).collect();
    let alone = Server::with_config(Engine::Sqlite, CONFIG);
    let mut first = Server::with_config(Engine::Postgres, CONFIG);
    let second = first.replica(CONFIG);
    assert_eq!(
        [&first, &second].map(|server| server.metric("steady_lease_held")),
        [Some(1), Some(0)]
    );

    let addresses = [first.api(""), second.api("")];
    // As a proxy does: in turn, and to the other when one does not answer.
    let balance = |sends: &[(String, String)], while_sending: &(dyn Fn() + Sync)| {
        sends
            .iter()
            .for_each(|(route, body)| assert!(alone.post(route, body.clone()).status < 300));
        std::thread::scope(|threads| {
            for (lane, sends) in sends.chunks(sends.len() / 4).enumerate() {
                let addresses = &addresses;
                let client = &alone.client;
                threads.spawn(move || {
                    for (turn, (route, body)) in sends.iter().enumerate() {
                        let send = |to: usize| {
                            let url = format!("{}{route}", addresses[to % 2]);
                            client.post(url).bearer_auth(TOKEN).body(body.clone()).send()
                        };
                        let reply = send(lane + turn).or_else(|_| send(lane + turn + 1));
                        assert!(reply.unwrap().status().is_success());
                        if (lane, turn) == (0, 5) {
                            while_sending();
                        }
                    }
                });
            }
        });
    };
    balance(&sends[..60], &|| ());
    assert_eq!(answers(&first), answers(&alone));
    assert_eq!(answers(&second), answers(&alone));

    balance(&sends[60..], &|| first.process.signal("KILL"));
    assert_eq!(answers(&second), answers(&alone));
    wait_for(&Some(1), || second.metric("steady_lease_held"));
    first.restart(CONFIG);
    assert_eq!(answers(&first), answers(&alone));
    assert_eq!(
        ["steady_lease_held", "steady_servers"].map(|name| first.metric(name)),
        [Some(0), Some(2)]
    );
}

#[test]
#[ignore = "needs Postgres; run scripts/test"]
fn the_lease_of_a_frozen_server_passes_on() {
    let first = Server::start(Engine::Postgres);
    let second = first.replica("");
    first.process.signal("STOP");
    wait_for(&Some(1), || second.metric("steady_lease_held"));
    first.process.signal("CONT");
    wait_for(&Some(2), || second.metric("steady_servers"));
    wait_for(&Some(0), || first.metric("steady_lease_held"));
    first.report(&format!("commit={A}"), "a");
    assert_eq!(second.readiness(A), "ready");
}

#[test]
fn two_servers_on_one_sqlite_file_share_the_lease_too() {
    let mut first = Server::start(Engine::Sqlite);
    let second = first.replica("");
    assert_eq!(second.metric("steady_lease_held"), Some(0));
    first.process.kill();
    wait_for(&Some(1), || second.metric("steady_lease_held"));
}
