//! Re-runs and their budget, against the fake GitHub.

use serde_json::{Value, json};

use super::fake_github::{FakeGithub, Trouble, at, job, run};
use crate::harness::*;

on_both_databases! {
    reruns_are_asked_for_once_and_within_the_budget,
}

/// A few minutes ago.
const LATELY: i64 = 86_000;

fn sha(build: u64) -> String {
    build.to_string().repeat(40)
}

impl FakeGithub {
    /// Ends an attempt of the one build of the pull with this number. A job's id is its build, its
    /// attempt and its position; its start says in which attempt it last ran.
    fn end_attempt(&self, number: u64, attempt: u64, jobs: &[(&str, &str, i64)]) {
        let mut build = run(number, &sha(number), "failure", LATELY);
        build["event"] = "pull_request".into();
        build["run_attempt"] = attempt.into();
        build["updated_at"] = at(LATELY + 30 * attempt as i64).into();
        let jobs = (0..).zip(jobs).map(|(position, &(name, conclusion, ran_in))| {
            let start = LATELY + 20 * ran_in;
            job(
                100 * number + 10 * attempt + position,
                &build,
                name,
                conclusion,
                (start, start + 5),
            )
        });
        let mut world = self.world();
        world.list(&format!("/actions/runs/{number}/jobs")).extend(jobs);
        world.runs.retain(|other: &Value| other["id"] != number);
        world.runs.insert(0, build);
        world.put_pull(number as u32, &sha(number), "open", LATELY);
        world.list("/pulls")[0]["base"] =
            json!({"sha": sha(7), "ref": "stable", "repo": {"id": 1}});
    }

    fn reruns(&self) -> Vec<String> {
        let writes = self.world().writes.clone();
        writes
            .iter()
            .filter_map(|write| Some(write.strip_prefix("POST /actions/")?.into()))
            .collect()
    }

    /// Waits for a build's attempt, and then for a whole pass: one lies between two statuses.
    fn let_it_think(&self, server: &Server, attempt: (u64, u64)) {
        wait_until("the attempt is in", || {
            let commit = server.fetch(&server.api(&format!("commits/{}", sha(attempt.0)))).json();
            commit["runs"]
                .as_array()
                .is_some_and(|runs| runs.iter().any(|run| run["attempt"] == attempt.1))
        });
        for _ in 0..2 {
            let number = fastrand::u32(1 << 28..1 << 30);
            let head = format!("{number:x}").repeat(5);
            self.world().put_pull(number, &head, "open", LATELY);
            server.checks(
                &format!("commit={head}&pr={number}"),
                json!([{"name": "x", "state": "running"}]),
            );
            wait_until("its status is written", || {
                self.world().writes.iter().any(|write| write.ends_with(&head))
            });
        }
    }
}

fn reruns_are_asked_for_once_and_within_the_budget(engine: Engine) {
    let github = FakeGithub::start();
    let config =
        github.polled_with("write_back = [\"status\"]\nreruns = { per_commit = 2, per_day = 5 }");
    let mut server = Server::with_config(engine, &config);
    github.end_attempt(1, 1, &[("a", "failure", 1), ("b", "failure", 1), ("c", "success", 1)]);
    let mut expected = vec!["runs/1/rerun-failed-jobs"];
    wait_for(&expected, || github.reruns());
    server.restart(&config);
    github.let_it_think(&server, (1, 1));
    assert_eq!(github.reruns(), expected, "it is asked for once");

    // Three jobs are more than a commit's budget, so they go one at a time, each by its newest id.
    github.end_attempt(2, 1, &[("d", "failure", 1), ("e", "failure", 1), ("f", "failure", 1)]);
    expected.push("jobs/210/rerun");
    wait_for(&expected, || github.reruns());
    github.end_attempt(2, 2, &[("d", "failure", 2), ("e", "failure", 1), ("f", "failure", 1)]);
    expected.push("jobs/221/rerun");
    wait_for(&expected, || github.reruns());
    github.end_attempt(2, 3, &[("d", "failure", 2), ("e", "success", 3), ("f", "failure", 1)]);
    github.let_it_think(&server, (2, 3));
    assert_eq!(github.reruns(), expected, "the commit's budget is spent");

    github.end_attempt(3, 1, &[("g", "failure", 1)]);
    expected.push("jobs/310/rerun");
    wait_for(&expected, || github.reruns());
    github.end_attempt(4, 1, &[("h", "failure", 1)]);
    github.let_it_think(&server, (4, 1));
    assert_eq!(github.reruns(), expected, "the day's budget is spent");
    assert!(visible_text(&server.page("/connection")).contains("CI / g (pull_request) at 3333333"));
}

#[test]
fn reruns_are_only_for_unexplained_failures_of_heads_and_tips() {
    let github = FakeGithub::start();
    let mut server =
        Server::with_config(Engine::Sqlite, &github.polled_with("write_back = [\"status\"]"));
    let on_stable = |id: u64, second: i64| {
        let build = run(id, &sha(id), "failure", second);
        let jobs = vec![job(id, &build, &format!("job-{id}x"), "failure", (second, second + 5))];
        github.world().add(build, jobs);
    };
    on_stable(7, LATELY - 100);
    on_stable(8, LATELY);
    github.end_attempt(1, 1, &[("unit", "failure", 1), ("bench", "failure", 1)]);
    github.end_attempt(2, 1, &[("old head", "failure", 1)]);
    github.world().put_pull(2, A, "open", LATELY + 1);
    let job = "job=unit&workflow_file=ci.yml";
    let started = at(0);
    server.report(&format!("commit={}&branch=stable&{job}&started_at={started}", sha(7)), "a");
    server.report(&format!("commit={}&pr=1&base={}&{job}&id=110", sha(1), sha(7)), "a added:fail");
    github.let_it_think(&server, (8, 1));
    assert_eq!(github.reruns(), [""; 0], "they are off by default");
    let causes = server.lines(&format!("commits/{}/failures", sha(1)), &["job", "cause"]);
    assert_eq!(causes, ["unit new", "bench unknown"]);

    server.restart(
        &github.polled_with("write_back = [\"status\"]\nreruns = {}\noptional = [\"bench\"]"),
    );
    wait_for(&["jobs/8/rerun"], || github.reruns());
    github.let_it_think(&server, (1, 1));
    assert_eq!(github.reruns(), ["jobs/8/rerun"]);
}

#[test]
fn reruns_whose_reply_is_lost_are_not_asked_for_again() {
    let github = FakeGithub::start();
    github.world().write_troubles = [Trouble::BadGateway].into();
    github.end_attempt(1, 1, &[("a", "failure", 1)]);
    let mut server = Server::with_config(Engine::Sqlite, &github.polled_with("reruns = {}"));
    wait_until("it has asked", || github.world().write_troubles.is_empty());
    server.restart(&github.polled_with("write_back = [\"status\"]\nreruns = {}"));
    github.let_it_think(&server, (1, 1));
    assert_eq!(github.reruns(), [""; 0]);
}
