//! A forge does not bring back a run that was deleted.

use super::fake_github::{FakeGithub, at, job, run};
use crate::harness::*;
use crate::reports::zip;

on_both_databases!(a_sync_brings_back_neither_its_check_nor_its_reports);

fn a_sync_brings_back_neither_its_check_nor_its_reports(engine: Engine) {
    let github = FakeGithub::start();
    let server = Server::start(engine);
    let report = || Some(zip(&[("r.xml", junit("a:fail").as_bytes())]));
    let mut build = run(1, A, "failure", 0);
    let mut jobs = vec![
        job(1_000_001, &build, "gpu", "failure", (10, 50)),
        job(1_000_002, &build, "lint", "success", (10, 20)),
    ];
    github.world().add(build.clone(), jobs.clone());
    github.world().add_artifact(1, 1, "junit-1000001", 40, report());
    github.world().add_artifact(1, 2, "whose", 15, report());
    server.sync(&github.config_with_token());
    assert_eq!(server.runs(A, &["name", "tests"]), ["gpu 1", "lint 0", "whose 1"]);
    for name in ["gpu", "whose"] {
        assert_eq!(server.delete(&server.route_of_run(A, "name", name), "").status, 204);
    }

    // A re-run makes the sync read the whole build again, with artifacts that it has not seen.
    build["run_attempt"] = 2.into();
    build["updated_at"] = at(200).into();
    jobs.push(job(1_000_003, &build, "gpu", "failure", (110, 150)));
    github.world().runs.clear();
    github.world().add(build, jobs);
    github.world().add_artifact(1, 3, "whose", 16, report());
    server.sync(&github.config_with_token());
    assert!(github.world().requests.iter().any(|request| request.contains("/artifacts/3/zip")));
    assert_eq!(server.runs(A, &["name", "attempt"]), ["gpu 2", "lint 1"]);
}
