//! `quarantine`: the tests whose failures are excused, what to add and to release, and who did what.

pub mod forms;

use std::collections::BTreeSet;

use steady_app::{
    Banner, Body, Content, Control, Heading, Link, Mark, Panel, Section, Span, Tab, Table, spans,
};
use steady_core::analysis::{Cost, Flaking, Recovery};
use steady_core::expectations::quarantine::{Action, Quarantine, QuarantineRecord};
use steady_core::expectations::{EVERYWHERE, TargetPattern};
use steady_core::model::ids::TestId;
use steady_core::model::target::on_targets;
use steady_core::model::test::Test;
use steady_core::stats::Rate;
use steady_core::text::format::{count, count_and_verb, duration, list, number};

use super::PageResult;
use super::expectations::{date, with_links};
use super::frame::{capitalised, dotted, moment, suite_name};
use crate::answers::{Scope, Tests};
use crate::web::WebResult;

const ROWS: usize = 30;
const SUGGESTIONS: usize = 5;
const EVENTS: usize = 15;

pub async fn page(scope: Scope) -> PageResult {
    let (held, branch) = (scope.quarantines().await?, scope.analysis.branch(&scope.default_branch));
    let events = scope.store().quarantine_events(scope.project.id).await?;
    let latest = &events[..events.len().min(EVENTS)];
    let costly = scope.analysis.worth_quarantining(branch);
    let recovered =
        held.iter().filter_map(|held| Some((held, scope.analysis.recovery(branch, held)?)));
    let recovered = Vec::from_iter(recovered);
    let mentioned =
        held.iter().chain(latest.iter().map(|event| &event.quarantine)).map(|held| held.test);
    let tests =
        scope.tests(Vec::from_iter(mentioned.chain(costly.iter().map(|(test, _)| *test)))).await?;

    let all_events = format!("/api/v1/projects/{}/quarantine/events", scope.project.name);
    let more = (events.len() > EVENTS).then(|| {
        Control::Link(Link::new(format!("All {} as JSON", number(events.len())), all_events))
    });
    let sections = vec![
        Section::Banner(banner(&scope, &held)),
        Section::Halves(vec![
            costly_panel(&scope, &tests, &costly),
            recovered_panel(&scope, &tests, &recovered),
        ]),
        Section::Full(held_panel(&scope, &tests, &held)?),
        Section::MainAndSide(
            vec![record_panel(&scope, &tests, latest).controls(Vec::from_iter(more))],
            vec![forms::for_any_test(&scope)],
        ),
    ];
    let heading = Heading {
        title: "Quarantine".into(),
        below: spans![
            "A quarantined test keeps running, but its failures block nothing until the quarantine ends."
        ],
        controls: vec![scope.text_filter("Test, owner or reason", "q")],
        ..Heading::default()
    };
    scope.page(Tab::Quarantine, heading, sections, Some("quarantine".into()))
}

fn banner(scope: &Scope, held: &[Quarantine]) -> Banner {
    let (active, expired): (Vec<_>, Vec<_>) =
        held.iter().partition(|held| held.is_active(scope.now));
    let tests = BTreeSet::from_iter(active.iter().map(|held| held.test)).len();
    let ending = active.iter().filter(|held| held.is_due(scope.now)).count();
    let due = [
        (ending > 0)
            .then(|| count_and_verb(ending, "quarantine", "ends", "end") + " within a week"),
        (!expired.is_empty())
            .then(|| count_and_verb(expired.len(), "quarantine", "has", "have") + " expired"),
    ];
    let detail = match list(&Vec::from_iter(due.into_iter().flatten())) {
        due if due.is_empty() => Vec::new(),
        due => spans![format!("{due}. Renew or release on the test’s page.")],
    };
    match tests {
        0 => Banner::new(Mark::Tick, "No test is in quarantine", detail),
        _ => Banner::new(
            Mark::Flaky,
            count_and_verb(tests, "test", "is", "are") + " in quarantine",
            detail,
        ),
    }
}

fn place_name(scope: &Scope, place: &TargetPattern) -> String {
    if place.as_str() == EVERYWHERE { "every target".into() } else { scope.place_words(place) }
}

fn name(scope: &Scope, test: &Test) -> Content {
    Content::Name(scope.test_link(test), suite_name(test).into())
}

fn to_form(scope: &Scope, test: &Test, text: &str, anchor: &str) -> Content {
    Content::Tags(vec![Link::new(text, scope.path(&format!("/tests/{}#{anchor}", test.key())))])
}

fn first_of(total: usize) -> String {
    if total > SUGGESTIONS {
        format!("The first {SUGGESTIONS} of {}", number(total))
    } else {
        String::new()
    }
}

fn costly_panel(scope: &Scope, tests: &Tests, costly: &[(TestId, Vec<Flaking<'_>>)]) -> Panel {
    let rows = costly.iter().take(SUGGESTIONS).map(|(test, jobs)| {
        let mut cost = Cost::default();
        jobs.iter().for_each(|job| cost.add(&job.cost));
        let rate: Rate = jobs.iter().map(|job| job.rate).sum();
        let costs = [
            (cost.seconds > 0.0).then(|| format!("cost {}", duration(cost.seconds))),
            (!cost.pulls.is_empty())
                .then(|| format!("held up {}", count(cost.pulls.len(), "pull"))),
        ];
        let evidence = format!(
            "Flaked in {} of {}{}, which {}.",
            number(rate.count),
            count(rate.total, "run"),
            on_targets(jobs.iter().map(|job| &scope.jobs[job.job].target)),
            list(&Vec::from_iter(costs.into_iter().flatten())),
        );
        let test = &tests[*test];
        vec![
            name(scope, test),
            Content::Aside(evidence),
            to_form(scope, test, "Quarantine…", "quarantine"),
        ]
    });
    Panel::new("Worth quarantining", Body::Table(Table::new(&["Test", "Why", "Next"], rows)))
        .note(first_of(costly.len()))
        .when_empty("No other flaky test has held up a pull or cost half an hour. A broken test is never suggested.")
}

fn recovered_panel(scope: &Scope, tests: &Tests, recovered: &[(&Quarantine, Recovery)]) -> Panel {
    let rows = recovered.iter().take(SUGGESTIONS).map(|(held, recovery)| {
        let (test, place) = (&tests[held.test], place_name(scope, &held.place));
        let evidence = match recovery {
            Recovery::Fixed => format!("Fixed on {place}: too many passes in a row for luck."),
            Recovery::Clean { passes } => {
                format!("Passed its last {} on {place}.", count(*passes, "run"))
            }
        };
        vec![
            name(scope, test),
            Content::Aside(evidence),
            to_form(scope, test, "Release…", &forms::anchor(held)),
        ]
    });
    Panel::new("Ready for release", Body::Table(Table::new(&["Test", "Why", "Next"], rows)))
        .note(first_of(recovered.len()))
        .when_empty("No quarantined test is fixed, or has a long clean record.")
}

fn ending(scope: &Scope, held: &Quarantine) -> Content {
    match (held.is_active(scope.now), held.is_due(scope.now)) {
        (false, _) => Content::Status(Mark::Cancelled, format!("Expired {}", date(held.expires))),
        (true, true) => Content::Status(
            Mark::Flaky,
            format!("In {}", duration(held.expires.seconds_since(scope.now))),
        ),
        (true, false) => Content::Brief(date(held.expires)),
    }
}

fn held_panel(scope: &Scope, tests: &Tests, all: &[Quarantine]) -> WebResult<Panel> {
    let text = scope.here.text("q").to_lowercase();
    let found = Vec::from_iter(all.iter().filter(|held| {
        let texts = [&tests[held.test].name, &tests[held.test].suite, &held.owner, &held.reason];
        texts.iter().any(|own| own.to_lowercase().contains(&text))
    }));
    let (page, links) = scope.paged(&found, ROWS)?;
    let rows = page.iter().map(|held| {
        let test = &tests[held.test];
        let file = held.file.as_deref().unwrap_or_default();
        vec![
            Content::Name(scope.test_link(test), dotted([suite_name(test), file])),
            Content::Aside(place_name(scope, &held.place)),
            Content::Spans(with_links(&held.reason)),
            Content::Aside(held.owner.clone()),
            Content::Brief(date(held.since)),
            ending(scope, held),
            to_form(scope, test, "Release…", &forms::anchor(held)),
        ]
    });
    let table = Table::new(&["Test", "Where", "Reason", "Owner", "Since", "Ends", "Next"], rows);
    Ok(Panel::new("Quarantines", Body::Table(table))
        .when_empty(match all.is_empty() {
            true => "None. Add one below or on a test’s page, or keep them in a file for “steady quarantine import”.",
            false => "No quarantine holds this text.",
        })
        .footer(format!("{} of {}, the first to end first.", page.len(), number(found.len())), links))
}

fn record_panel(scope: &Scope, tests: &Tests, events: &[QuarantineRecord]) -> Panel {
    let rows = events.iter().map(|QuarantineRecord { action, by, at, quarantine }| {
        let what = [
            format!("{} on {}", capitalised(action.as_str()), place_name(scope, &quarantine.place)),
            if *action == Action::Released {
                String::new()
            } else {
                format!("until {}", date(quarantine.expires))
            },
            quarantine.reason.clone(),
        ];
        vec![
            Content::Brief(moment(*at)),
            Content::Aside(dotted([by, quarantine.file.as_deref().unwrap_or_default()])),
            name(scope, &tests[quarantine.test]),
            Content::Sentence(dotted(what)),
        ]
    });
    Panel::new("Record", Body::Table(Table::new(&["When", "Who", "Test", "What"], rows)))
        .when_empty("Nobody has quarantined a test yet.")
}

/// For the page of a test.
pub fn facts(scope: &Scope, held: &[Quarantine]) -> Vec<(&'static str, Vec<Span>)> {
    let fact = |held: &Quarantine| {
        let (label, end) = match held.is_active(scope.now) {
            true => ("Quarantined", "until"),
            false => ("Quarantine", "expired"),
        };
        let terms = format!(
            "On {}, {end} {}, owned by {}: ",
            place_name(scope, &held.place),
            date(held.expires),
            held.owner
        );
        (label, [spans![terms], with_links(&held.reason)].concat())
    };
    held.iter().map(fact).collect()
}
