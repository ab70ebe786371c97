//! The corpus's small inputs that are easy to misread.

use serde_json::Value;

use super::{corpus, read_json};
use crate::harness::*;

on_both_databases!(
    #[ignore = "needs STEADY_CORPUS"]
    every_tricky_input_reads_right
);

fn every_tricky_input_reads_right(engine: Engine) {
    for (file, case) in read_json("tricky/expected.json").as_object().unwrap() {
        let server = Server::start(engine);
        let expected = &case["expected"];
        match case["kind"].as_str().unwrap() {
            "history" => check_history(&server, file, expected),
            "folder" => check_folder(&server, file, expected),
            "checks" => check_run(&server, "checks", file, expected),
            kind => check_run(&server, &format!("{kind}s"), file, expected),
        }
    }
}

fn query(pairs: &Value) -> String {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), Into::into);
    let pairs = pairs.as_object().unwrap().iter().map(|(name, value)| (name, text(value)));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

fn check_history(server: &Server, file: &str, expected: &Value) {
    let history = read_json(&format!("tricky/{file}"));
    for send in history["sends"].as_array().unwrap() {
        let route = format!("{}?{}", send["route"].as_str().unwrap(), query(&send["query"]));
        let body = history["files"][send["file"].as_str().unwrap()].as_str().unwrap();
        assert!(server.post(&route, body).status < 300, "{file}: {route}");
    }
    let verdict = server.get(&format!("readiness?{}", query(&history["ask"])));
    assert_eq!(verdict["readiness"], expected["readiness"], "{file}: {verdict}");
}

fn check_folder(server: &Server, folder: &str, expected: &Value) {
    let mut upload = steady(&corpus("tricky"));
    upload.args([
        "upload",
        folder,
        "--commit",
        A,
        "--project",
        PROJECT,
        "--server",
        &server.url(""),
    ]);
    let done = finish(upload.env("STEADY_TOKEN", TOKEN));
    assert_eq!(done.code, expected["upload_exit"], "{folder}: {}", done.stderr);
    assert_eq!(server.readiness(A), expected["readiness"], "{folder}");
}

fn check_run(server: &Server, route: &str, file: &str, expected: &Value) {
    let body = std::fs::read(corpus("tricky").join(file)).unwrap();
    let reply = server.post(&format!("{route}?commit={A}&branch=main"), body);
    if let Some(error) = expected["error"].as_str() {
        let tags = error.split_whitespace().filter(|word| word.starts_with("</"));
        return tags.for_each(|tag| reply.assert_error(400, tag));
    }
    assert_eq!(reply.status, 201, "{file}: {}", reply.text);
    for count in ["tests", "passed", "failed", "flaky", "skipped", "xfailed"] {
        assert!(
            expected[count].is_null() || reply.json()[count] == expected[count],
            "{file}: {}",
            reply.text
        );
    }
    if let Some(passes) = expected["run_passes"].as_bool() {
        assert_eq!(server.readiness(A) == "ready", passes, "{file}");
    }
    let results = server.items(&format!("commits/{A}/results"));
    for case in expected["cases"].as_array().into_iter().flatten() {
        let is_it = |result: &&Value| {
            ["suite", "name"].iter().all(|part| result["test"][part] == case[part])
        };
        let result = results.iter().find(is_it).unwrap();
        assert!(
            case["verdict"].is_null() || result["verdict"] == case["verdict"],
            "{file}: {result}"
        );
        // Durations are stored to a fifth of a percent.
        let ratio =
            case["seconds"].as_f64().map(|right| result["seconds"].as_f64().unwrap() / right);
        assert!(ratio.is_none_or(|ratio| (ratio - 1.0).abs() < 0.002), "{file}: {result}");
    }
}
