//! `expectations`: what the project's own lists switch off, where, since when and why.

use std::collections::BTreeMap;

use steady_app::{
    Banner, Body, Cell, Content, Control, Heading, Link, Mark, Panel, Section, Span, Step, Tab,
    Table, spans,
};
use steady_core::expectations::imported::ListEntry;
use steady_core::expectations::{EVERYWHERE, Kind};
use steady_core::model::target::{Target, on_targets};
use steady_core::model::test::Test;
use steady_core::model::time::{DAY_MS, Time};
use steady_core::text::format::{count, count_and_verb, list, number};
use steady_core::text::shorten;

use super::PageResult;
use super::frame::{capitalised, dotted, suite_name, target_name};
use crate::answers::{ListStatus, ListedTest, Scope, SwitchedOff};
use crate::web::WebResult;

const ROWS: usize = 50;
const HIGHLIGHTS: usize = 5;
const MAX_REASONS: usize = 4;
const VIEWS: [(&str, &str); 6] = [
    ("", "All"),
    ("passing", "Passes again"),
    ("stale", "Off for over a year"),
    ("disabled", "Disabled"),
    ("xfail", "Expected to fail"),
    ("flaky", "Listed as flaky"),
];

pub async fn page(scope: Scope) -> PageResult {
    let lists = scope.lists().await?;
    let mut heading = Heading {
        title: "Switched off".into(),
        below: spans![
            "What the project’s own lists disable or expect to fail. Steady’s own excuses are under ",
            Link::new("Quarantine", scope.path("/quarantine")),
            "."
        ],
        ..Heading::default()
    };
    let Some(imported_at) = lists.imported_at else {
        let sections = vec![Section::Full(how_to_import(&scope))];
        return scope.page(Tab::SwitchedOff, heading, sections, Some("expectations".into()));
    };
    let (chosen, text) = (scope.here.text("target"), scope.here.text("q").to_lowercase());
    let mut targets = scope.testing_targets();
    if !chosen.is_empty() {
        let all = scope.targets().into_iter().map(|(target, _)| target);
        targets = all.filter(|target| target.id() == chosen).collect();
    }
    let mut all = scope.switched_off(&lists, &targets);
    all.retain(|off| (chosen.is_empty() || is_off_somewhere(off)) && mentions(off.listed, &text));
    all.sort_by_key(|off| since(off.listed));

    let in_view =
        |view: &str| Vec::from_iter(all.iter().filter(|off| is_in_view(&scope, off, view)));
    let (passing, stale) = (in_view("passing"), in_view("stale"));
    let mut sections = Vec::new();
    if !all.is_empty() {
        let place = on_targets(targets.iter().copied().filter(|_| !chosen.is_empty()));
        sections.push(Section::Banner(banner(&all, passing.len(), stale.len(), &place)));
    }
    let is_start = scope.here.text("show").is_empty() && scope.here.get("after").is_none();
    if is_start && passing.len() + stale.len() > 0 {
        let panels = vec![passing_panel(&scope, &passing, &targets), stale_panel(&scope, stale)];
        sections.push(Section::Halves(panels));
    }
    let matrix = matrix(&scope, &in_view(scope.here.text("show")), &targets)?
        .note(format!("Last imported {}", scope.ago(imported_at)))
        .when_empty(match lists.tests.is_empty() {
            true => "The imported lists switch nothing off.",
            false => "Nothing in the lists fits these filters.",
        });
    sections.push(Section::Full(matrix));
    heading.controls = vec![
        scope.text_filter("Test, reason or file", "q"),
        scope.target_menu(),
        Control::Menu { label: "Show", choices: scope.choices("show", &VIEWS) },
    ];
    scope.page(Tab::SwitchedOff, heading, sections, Some("expectations".into()))
}

fn how_to_import(scope: &Scope) -> Panel {
    let flags = format!("--server {} --project {}", scope.here.origin, scope.project.name);
    let step = Step {
        text: spans![
            "A disabled test is often missing from reports, so only the project’s own lists can tell of it. \
             Steady reads those of hip-tests, Tensile, lit and Mesa. Send a file or a folder on each push \
             to the default branch, with STEADY_TOKEN set. This page then shows what is off on each \
             target, for how long, and what passes again."
        ],
        command: format!(
            "steady expectations import {flags} \\\n  --format hip-tests catch/config/configs"
        ),
    };
    Panel::new("No list has been imported", Body::Steps(vec![step]))
}

fn since(listed: &ListedTest) -> Time {
    listed.entries.iter().map(|entry| entry.since()).min().unwrap_or_default()
}

/// Without a date of its own, an entry may be far older than Steady's first sight of it.
fn since_words(listed: &ListedTest) -> String {
    let since = since(listed);
    let is_dated = listed.entries.iter().any(|entry| entry.expectation.dated == Some(since));
    format!("{}{}", date(since), if is_dated { "" } else { " or earlier" })
}

fn has_kind(listed: &ListedTest, kind: Kind) -> bool {
    listed.entries.iter().any(|entry| entry.expectation.kind == kind)
}

fn is_off_somewhere(off: &SwitchedOff<'_>) -> bool {
    off.targets.iter().flatten().any(|standing| !matches!(standing, ListStatus::Unsure(_)))
}

fn is_in_view(scope: &Scope, off: &SwitchedOff<'_>, view: &str) -> bool {
    match view {
        "passing" => off.passes_again(),
        "stale" => off.listed.stale_since(scope.now).is_some(),
        kind => kind.parse().ok().is_none_or(|kind| has_kind(off.listed, kind)),
    }
}

fn mentions(listed: &ListedTest, lower_case: &str) -> bool {
    let said = listed.entries.iter().map(|entry| &entry.expectation);
    let texts =
        said.flat_map(|said| [&said.condition, &said.source].into_iter().chain(&said.reason));
    let mut texts = [&listed.test.name, &listed.test.suite].into_iter().chain(texts);
    texts.any(|text| text.to_lowercase().contains(lower_case))
}

fn kind_words(kind: Kind) -> (Mark, &'static str) {
    match kind {
        Kind::Disabled => (Mark::Skipped, "disabled"),
        Kind::Xfail => (Mark::Xfailed, "expected to fail"),
        Kind::Flaky => (Mark::Flaky, "listed as flaky"),
        Kind::Quarantined => (Mark::Xfailed, "quarantined"),
    }
}

/// `Dec 18, 2024`
pub fn date(time: Time) -> String {
    time.utc().format("%b %-d, %Y").to_string()
}

fn banner(all: &[SwitchedOff<'_>], passing: usize, stale: usize, place: &str) -> Banner {
    let headline = format!("{} listed{place}", count_and_verb(all.len(), "test", "is", "are"));
    let verb = |tests: usize, one, many| {
        format!("{} {}", number(tests), if tests == 1 { one } else { many })
    };
    let analysis = [
        (passing > 0).then(|| verb(passing, "passes again", "pass again")),
        (stale > 0).then(|| verb(stale, "has", "have") + " been off for over a year"),
    ];
    let headline = match list(&Vec::from_iter(analysis.into_iter().flatten())) {
        analysis if analysis.is_empty() => headline,
        analysis => format!("{headline}: {analysis}"),
    };
    let counts = Kind::ALL.iter().filter_map(|&kind| {
        let tests = all.iter().filter(|off| has_kind(off.listed, kind)).count();
        let (mark, words) = kind_words(kind);
        (tests > 0).then(|| (mark, format!("{} {words}", number(tests))))
    });
    Banner { counts: counts.collect(), ..Banner::new(Mark::NotRun, headline, Vec::new()) }
}

fn name(scope: &Scope, listed: &ListedTest, below: &str) -> Content {
    match listed.is_reported {
        true => {
            Content::Name(scope.test_link(&listed.test), dotted([suite_name(&listed.test), below]))
        }
        false => {
            Content::Name(Link::plain(&listed.test.name).mono(), dotted(["Never reported", below]))
        }
    }
}

fn highlights(scope: &Scope, title: &str, view: &str, total: usize, table: Table) -> Panel {
    let all = Link::new(format!("All {}", number(total)), scope.here.with("show", Some(view)));
    Panel::new(title, Body::Table(table))
        .controls(Vec::from_iter((total > HIGHLIGHTS).then_some(Control::Link(all))))
}

fn passing_panel(scope: &Scope, passing: &[&SwitchedOff<'_>], targets: &[&Target]) -> Panel {
    let rows = passing.iter().take(HIGHLIGHTS).map(|off| {
        let passing =
            off.targets.iter().zip(targets).filter_map(|(standing, &target)| match standing {
                Some(ListStatus::PassesAgain(entry, commits)) => Some((target, *entry, *commits)),
                _ => None,
            });
        let source = passing.clone().next().map_or("", |(_, entry, _)| &entry.expectation.source);
        let commits = passing.clone().map(|(.., commits)| commits).min().unwrap_or(0);
        let places = on_targets(passing.map(|(target, ..)| target));
        vec![
            name(scope, off.listed, source),
            Content::Aside(format!("The last {commits} commits{places}")),
        ]
    });
    let table = Table::new(&["Test", "Passed"], rows);
    highlights(scope, "Could be switched back on", "passing", passing.len(), table)
        .when_empty("None. A disabled test can show here only if some job still runs it.")
}

fn stale_panel(scope: &Scope, mut stale: Vec<&SwitchedOff<'_>>) -> Panel {
    stale.sort_by_key(|off| off.listed.stale_since(scope.now));
    let rows = stale.iter().take(HIGHLIGHTS).map(|off| {
        let since = off.listed.stale_since(scope.now).unwrap_or(scope.now);
        let years = (scope.now.0 - since.0) as f64 / (365.25 * DAY_MS as f64);
        let oldest = || off.listed.entries.iter().filter(|entry| entry.since() == since);
        vec![
            name(scope, off.listed, oldest().next().map_or("", |entry| &entry.expectation.source)),
            Content::Aside(conditions(oldest().map(|entry| &**entry))),
            Content::Figure(format!("{years:.1} years")),
        ]
    });
    let table = Table::new(&["Test", "Where", "Off for"], rows);
    highlights(scope, "Off for over a year", "stale", stale.len(), table).when_empty("None.")
}

fn conditions<'a>(entries: impl Iterator<Item = &'a ListEntry>) -> String {
    let words = entries.map(|entry| match &*entry.expectation.condition {
        EVERYWHERE => "every target",
        condition => condition,
    });
    list(&Vec::from_iter(words))
}

/// A sentence for each kind and reason, with the conditions that share it.
fn reasons(listed: &ListedTest) -> Vec<Span> {
    let mut alike = BTreeMap::<_, Vec<&ListEntry>>::new();
    for entry in &listed.entries {
        alike.entry((entry.expectation.kind, &entry.expectation.reason)).or_default().push(entry);
    }
    let sentences = alike.iter().take(MAX_REASONS).flat_map(|((kind, reason), entries)| {
        let lead = format!(
            "{} on {}",
            capitalised(kind_words(*kind).1),
            conditions(entries.iter().copied())
        );
        let reason = reason
            .as_deref()
            .map_or(", with no reason given".into(), |reason| format!(": {reason}"));
        with_links(&format!("{lead}{}.", reason.trim_end_matches('.')))
    });
    let more = alike.len().checked_sub(MAX_REASONS).filter(|&more| more > 0);
    sentences
        .chain(more.map(|more| format!("And {}.", count(more, "more reason")).into()))
        .collect()
}

/// A reason is often a ticket's address.
pub fn with_links(text: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    for word in text.split(' ') {
        let address = word.trim_end_matches(['.', ',', ';', ')']);
        let link = Link::outside(shorten(address, 60), Some(address));
        let rest = if link.href.is_some() { &word[address.len()..] } else { word };
        spans.extend(link.href.is_some().then(|| link.into()));
        match spans.last_mut() {
            Some(Span::Text(before)) => before.extend([rest, " "]),
            _ => spans.push(format!("{rest} ").into()),
        }
    }
    spans
}

fn cell(standing: ListStatus<'_>, target: &Target) -> Cell {
    let (ListStatus::Off(entry) | ListStatus::PassesAgain(entry, _) | ListStatus::Unsure(entry)) =
        standing;
    let (mark, words) = kind_words(entry.expectation.kind);
    let said = format!("{words} since {} by {}", date(entry.since()), entry.expectation.source);
    let (mark, about) = match standing {
        ListStatus::Off(_) => (mark, said),
        ListStatus::PassesAgain(_, commits) => {
            (Mark::Tick, format!("the last {commits} commits, though {said}"))
        }
        ListStatus::Unsure(_) => {
            (Mark::NotRun, format!("cannot tell whether `{}` holds", entry.expectation.condition))
        }
    };
    Cell { mark, about: format!("{about}, on {}", target_name(target)), href: None }
}

fn matrix(scope: &Scope, all: &[&SwitchedOff<'_>], targets: &[&Target]) -> WebResult<Panel> {
    let (page, links) = scope.paged(all, ROWS)?;
    let rows = page.iter().map(|off| {
        let source = off.listed.entries.first().map_or("", |entry| &entry.expectation.source);
        let about = [
            name(scope, off.listed, source),
            Content::Brief(since_words(off.listed)),
            Content::Spans(reasons(off.listed)),
        ];
        let cells = off.targets.iter().zip(targets).map(|(standing, target)| {
            Content::Mark(standing.map(|standing| cell(standing, target)))
        });
        about.into_iter().chain(cells).collect()
    });
    let title = |target: &&Target| match targets
        .iter()
        .filter(|other| other.title() == target.title())
        .count()
    {
        1 => target.title(),
        _ => target_name(target),
    };
    let titles = Vec::from_iter(targets.iter().map(title));
    let headers =
        ["Test", "Since", "Where and why"].into_iter().chain(titles.iter().map(String::as_str));
    let footnote = format!(
        "{} of {}, the oldest first. A dash: disabled. A tick: it passes again. Strokes: the target cannot tell whether the condition holds. \
         “Since” is the date in the reason, or else of the first import that had it.",
        page.len(),
        number(all.len())
    );
    let table = Table::new(&Vec::from_iter(headers), rows);
    Ok(Panel::new("Tests by target", Body::Table(table)).footer(footnote, links))
}

/// For the page of a test.
pub async fn facts(scope: &Scope, test: &Test) -> WebResult<Option<(&'static str, Vec<Span>)>> {
    let lists = scope.lists().await?;
    let listed = lists.tests.iter().find(|listed| listed.is_reported && listed.test.id == test.id);
    Ok(listed.map(|listed| {
        let more = Link::new("by target", scope.path_with("/expectations", &[("q", &test.name)]));
        let since = spans![format!("Since {} (", since_words(listed)), more, ")."];
        ("Listed", [reasons(listed), since].concat())
    }))
}
