//! Metrics and logs.

use std::fs::File;

use serde_json::Value;

use crate::harness::*;

#[test]
fn metrics_count_and_name_no_project() {
    let server = Server::start(Engine::Sqlite);
    for _ in 0..2 {
        server.report(&format!("commit={A}"), "a b c:fail");
    }
    server.page("/commits");
    server.fetch(&server.url("/acme/kernels/no/such/page"));
    let reports = |status| {
        let route = "/api/v1/projects/{owner}/{name}/reports";
        server.metric(&format!(
            r#"steady_http_requests_total{{route="{route}",method="POST",status="{status}"}}"#
        ))
    };
    assert_eq!([reports(201), reports(200), reports(400)], [Some(1), Some(1), None]);
    let names = ["results_total", "database_up", "lease_held", "servers", "uploads"];
    assert_eq!(
        names.map(|name| server.metric(&format!("steady_{name}")).unwrap()),
        [3, 1, 1, 1, 0]
    );
    let text = Reply::of(server.client.get(server.url("/metrics")).bearer_auth(TOKEN)).text;
    assert!(
        text.ends_with("# EOF\n") && !text.contains("acme") && !text.contains("kernels"),
        "{text}"
    );
}

#[test]
fn the_log_is_json_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let serve = || {
        let mut command = steady(folder.path());
        command.args([
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--log-format",
            "json",
            "--log-requests",
        ]);
        command
    };
    let mut process = Process::start(serve().stderr(File::create(&log).unwrap()));
    Reply::of(client().get(format!("{}/readyz?code=secret", process.url)));
    process.signal("TERM");
    assert!(process.child.wait().unwrap().success());
    let failure = finish(serve().args(["--config", "missing.toml"])).stderr;

    let text = std::fs::read_to_string(log).unwrap() + &failure;
    let events: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        lines(&events, &["level", "message", "path", "status"]),
        [
            "INFO request /readyz 200",
            "INFO stopping, once what was begun is finished - -",
            "ERROR cannot serve - -"
        ]
    );
    assert!(text.contains("missing.toml") && !text.contains("secret"), "{text}");
}
