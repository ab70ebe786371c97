//! What is still known of runs that have left the 30 days of the window.

use crate::harness::*;

on_both_databases!(
    a_rare_flake_is_remembered_for_a_year,
    a_regression_stays_open_until_its_test_passes,
    a_test_that_ran_long_ago_is_not_new,
);

fn time(day: u32) -> String {
    let start = chrono::DateTime::from_timestamp(1_704_067_200, 0).unwrap();
    (start + chrono::Days::new(day.into())).format("%FT%TZ").to_string()
}

/// Main's commit of so many days into 2024.
fn on_day(day: u32) -> String {
    format!("commit={}&branch=main&started_at={}", sha(day), time(day))
}

fn cause_on_a_pull(server: &Server, number: u32, day: u32, cases: &str) -> Vec<String> {
    let pull = format!("commit={}&pr={number}&base={}", sha(0xf000 + number), sha(day));
    server.report(&format!("{pull}&started_at={}", time(day + 1)), cases);
    server.lines(&format!("commits/{}/failures", sha(0xf000 + number)), &["cause", "evidence"])
}

fn a_rare_flake_is_remembered_for_a_year(engine: Engine) {
    let mut server = Server::start(engine);
    for day in (2..=160).step_by(2) {
        server.report(&on_day(day), if [10, 60, 110].contains(&day) { "a:fail b" } else { "a b" });
    }
    let remembered = ["flaky Flaked this way 3 times here, over a month ago."];
    assert_eq!(cause_on_a_pull(&server, 1, 160, "a:fail b"), remembered);
    server.restart("");
    assert_eq!(cause_on_a_pull(&server, 1, 160, "a:fail b"), remembered);

    let test = server.lines("tests?q=::a", &["id"]).remove(0);
    server.report(&on_day(162), "a:flaky b");
    let page = visible_text(&server.page(&format!("/tests/{test}")));
    assert!(page.contains("since Jan 11"), "{page}");

    (540..=545).for_each(|day| drop(server.report(&on_day(day), "a b")));
    let forgotten = cause_on_a_pull(&server, 2, 545, "a:fail b").remove(0);
    assert!(forgotten.starts_with("unknown"), "{forgotten}");
}

fn a_regression_stays_open_until_its_test_passes(engine: Engine) {
    let server = Server::start(engine);
    let regressions = || server.lines("regressions", &["test/name", "first_bad", "fixed_by"]);
    for day in (2..=120).step_by(2) {
        let outcome = match day {
            ..=10 => "",
            11..=70 => ":fail",
            _ => ":skip",
        };
        server.report(&on_day(day), &format!("a{outcome} b"));
        if day == 70 || day == 120 {
            assert_eq!(regressions(), [format!("a {} -", sha(12))], "on day {day}");
        }
    }
    server.report(&on_day(122), "a b");
    assert_eq!(regressions(), [format!("a {} {}", sha(12), sha(122))]);
}

fn a_test_that_ran_long_ago_is_not_new(engine: Engine) {
    let server = Server::start(engine);
    for day in (2..=80).step_by(2) {
        server.report(&on_day(day), if day < 10 { "a b" } else { "b" });
    }
    assert!(cause_on_a_pull(&server, 1, 80, "a:fail b")[0].starts_with("unknown"));
    assert_eq!(cause_on_a_pull(&server, 2, 80, "b c:fail"), ["new This change adds the test."]);
}
