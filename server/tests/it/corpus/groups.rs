//! Failure groups of real reports: one error each, under a title that says what it is.

use super::corpus;
use crate::harness::*;

/// The titles of the groups that some reports make, sorted.
fn titles(files: impl IntoIterator<Item = String>) -> Vec<String> {
    let server = Server::start(Engine::Sqlite);
    for (n, file) in (1..).zip(files) {
        let report = std::fs::read(corpus(&file)).unwrap();
        assert_eq!(server.post(&format!("reports?{}", on_main(n)), report).status, 201);
    }
    let mut titles = server.lines("groups", &["message"]);
    titles.sort();
    titles
}

#[test]
#[ignore = "needs STEADY_CORPUS"]
fn groups_are_named_for_their_error() {
    for (file, expected) in [
        (
            "gtest/repeat3.xml",
            &[
                "Expected: (++c) < (3)",
                "The difference between 1.0 and 1.5 is 0.5, which exceeds 1e-3",
            ][..],
        ),
        ("gtest/outcomes-new.xml", &["Expected equality: 1 == 2", "hipInit failed", "no device"]),
        ("ctest/outcomes-4.xml", &["Reached its time limit", "Segmentation fault", "mismatch"]),
        (
            "lit/outcomes.xml",
            &["CHECK: expected string not found", "Reached its time limit", "Segmentation fault"],
        ),
    ] {
        let titles = titles([format!("junit/{file}")]);
        for title in expected {
            assert_eq!(
                titles.iter().filter(|own| own == title).count(),
                1,
                "{title} in {titles:#?}"
            );
        }
        assert!(!titles.iter().any(|title| title.contains("t.cpp")), "{titles:#?}");
    }
}

#[test]
#[ignore = "needs STEADY_CORPUS"]
fn running_out_of_memory_is_one_group_however_it_is_worded() {
    let titles = titles((1..=40).map(|n| format!("gpu-runs/cuda-{n:02}.xml")));
    assert_eq!(
        titles.iter().filter(|title| title.contains("out of memory")).count(),
        1,
        "{titles:#?}"
    );
}
