//! The failures of some runs, by cause and then by likeness, each with its evidence and its text.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use steady_app::{Body, Item, Link, Log, Mark, Panel, Span, spans};
use steady_core::analysis::{FailedResult, Failure, Reason};
use steady_core::model::diagnosis::{Blame, Diagnosis};
use steady_core::model::enums::Cause;
use steady_core::model::ids::TestId;
use steady_core::model::run::Run;
use steady_core::model::target::on_targets;
use steady_core::parse::junit::FailureText;
use steady_core::text::format::{count, count_and_verb, number};
use steady_core::text::{clean_text, shorten};

use super::frame::dotted;
use crate::answers::{Scope, Tests};
use crate::web::WebResult;

const MAX_GROUPS: usize = 12;
const MAX_MEMBERS: usize = 25;
/// A commit's page holds many texts; a test's page shows them whole.
const BYTES_ON_A_COMMIT: usize = 6000;

pub fn cause_name(cause: Cause) -> &'static str {
    match cause {
        Cause::New => "New",
        Cause::Unknown => "Unexplained",
        Cause::Infra => "Machine fault",
        Cause::BrokenOnBase => "Broken on base",
        Cause::Flaky => "Flaky",
        Cause::Quarantined => "Quarantined",
    }
}

pub fn item(mark: Mark, text: Option<&FailureText>, detail: Vec<Span>, max_bytes: usize) -> Item {
    let none = FailureText::default();
    let text = text.unwrap_or(&none);
    let headline = text.headline().unwrap_or("The report gives no text for this failure".into());
    let message = &*text.message().unwrap_or(headline.as_str().into());
    let title = shorten(&headline, 140);
    let lines: Vec<&str> = message.lines().collect();
    let excerpt = if title == message {
        String::new()
    } else {
        shorten(&lines[..lines.len().min(6)].join("\n"), 600)
    };
    let whole_message = if excerpt.is_empty() || excerpt == message || text.trace.contains(message)
    {
        ""
    } else {
        message
    };
    let logs = [
        ("Whole message", whole_message),
        ("Trace", &text.trace),
        ("Captured output", &text.output),
    ];
    let logs =
        logs.into_iter().filter(|(_, text)| !text.is_empty() && *text != excerpt && *text != title);
    let logs = logs.map(|(label, text)| Log { label, text: clean_text(text, max_bytes) }).collect();
    Item { logs, excerpt, ..Item::new(mark, Link::plain(title), detail) }
}

/// Adds the lines that say whose fault it is.
fn diagnosed(mut item: Item, diagnosis: Option<&Diagnosis>) -> Item {
    let Some(Diagnosis { blame, kind, lines, .. }) = diagnosis else { return item };
    let verdict = match blame {
        Blame::Machine => "the machine",
        Blame::Unsure => "the machine or the code",
        Blame::Code => "the code",
    };
    item.detail
        .push(format!(" Its first error ({}) points to {verdict}.", kind.replace('_', " ")).into());
    if !item.title.text.contains(lines) && !item.excerpt.contains(lines) {
        item.excerpt = format!("{lines}\n{}", item.excerpt).trim_end().into();
    }
    item
}

/// Failures with one cause and one signature. Victims go with the failure that poisoned their GPU.
fn by_likeness<'f, 'a>(failures: &[&'f Failure<'a>]) -> Vec<Vec<&'f Failure<'a>>> {
    let culprits: HashSet<_> =
        failures.iter().filter_map(|failure| failure.result?.victim_of).collect();
    let signatures: HashMap<_, _> = failures
        .iter()
        .filter_map(|failure| {
            Some(((failure.run.id, failure.result?.test), failure.result?.signature))
        })
        .filter(|((_, test), _)| culprits.contains(test))
        .collect();
    let mut groups = HashMap::<_, Vec<&Failure<'_>>>::default();
    for &failure in failures {
        let culprit = |row: FailedResult| {
            row.victim_of.and_then(|test| signatures.get(&(failure.run.id, test)).copied())
        };
        let likeness =
            failure.result.map(|row| culprit(row).unwrap_or(row.signature)).ok_or(failure.run.id);
        groups.entry((failure.cause(), likeness)).or_default().push(failure);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    for group in &mut groups {
        group.sort_by_key(|failure| {
            (failure.result.map(|row| (row.victim_of.is_some(), row.test)), failure.run.id)
        });
    }
    groups.sort_by_key(|group| {
        (
            group[0].cause(),
            group[0].is_summary(),
            Reverse(group.len()),
            group[0].run.id,
            group[0].result.map(|row| row.test),
        )
    });
    groups
}

/// `None` for no failures.
pub async fn panel(
    scope: &Scope,
    title: &str,
    failures: &[&Failure<'_>],
) -> WebResult<Option<Panel>> {
    if failures.is_empty() {
        return Ok(None);
    }
    let groups = by_likeness(failures);
    let shown = &groups[..groups.len().min(MAX_GROUPS)];
    let named = shown.iter().flat_map(|group| members(group).into_iter().take(MAX_MEMBERS));
    let tests = scope.tests(Vec::from_iter(named)).await?;
    let texts =
        scope.texts(Vec::from_iter(shown.iter().filter_map(|group| group[0].result))).await?;
    let items = shown.iter().map(|group| {
        let item = match group[0].result {
            Some(row) => failed_tests(scope, &tests, group, texts.get(&row.text)),
            None => failed_run(scope, group[0]),
        };
        Item { aside: cause_name(group[0].cause()).into(), ..item }
    });
    let more = match groups.len() - shown.len() {
        0 => String::new(),
        more => {
            format!("{} in the JSON of failures.", count_and_verb(more, "more group", "is", "are"))
        }
    };
    let note = if failures.len() > groups.len() {
        format!("{} in {}", number(failures.len()), count(groups.len(), "group"))
    } else {
        number(groups.len())
    };
    let panel = Panel::new(title, Body::Items(items.collect())).note(note).footer(more, Vec::new());
    Ok(Some(panel))
}

/// Each test once, in the group's order.
fn members(group: &[&Failure<'_>]) -> Vec<TestId> {
    let mut seen = HashSet::default();
    group
        .iter()
        .filter_map(|failure| failure.result)
        .map(|row| row.test)
        .filter(|&test| seen.insert(test))
        .collect()
}

fn failed_tests(
    scope: &Scope,
    tests: &Tests,
    group: &[&Failure<'_>],
    text: Option<&FailureText>,
) -> Item {
    let (first, members) = (group[0], members(group));
    let places = on_targets(group.iter().map(|failure| scope.target_of(failure.run)));
    let links: Vec<Link> =
        members.iter().take(MAX_MEMBERS).map(|&test| scope.test_link(&tests[test])).collect();
    let victims = group
        .iter()
        .filter(|failure| failure.result.is_some_and(|row| row.victim_of.is_some()))
        .count();
    let others = match (victims, members.len() - 1) {
        (0, 0) => String::new(),
        (0, more) => format!(" and {} more", number(more)),
        _ if victims == group.len() => {
            format!(" and {} more, victims of an earlier GPU error,", number(members.len() - 1))
        }
        _ => format!(
            " failed first, and {} as its victims,",
            count_and_verb(victims, "test", "follows", "follow")
        ),
    };
    let mut detail = spans![links[0].clone(), format!("{others}{places}. ")];
    detail.extend(evidence(scope, first));
    let own = text.and_then(|text| scope.config().classifier().failure(&text.message, &text.trace));
    let from_log = first.run.diagnosis.as_ref().filter(|_| *first.reason == Reason::MachineFault);
    let mut item = diagnosed(
        item(first.cause().into(), text, detail, BYTES_ON_A_COMMIT),
        own.as_ref().or(from_log),
    );
    item.title.href =
        first.result.filter(|_| !first.run.fork).map(|row| scope.group_path(row.signature));
    let label = if members.len() > MAX_MEMBERS {
        format!("The first {MAX_MEMBERS} tests")
    } else {
        "The tests".into()
    };
    Item { members: (links.len() > 1).then_some((label, links)), ..item }
}

fn evidence(scope: &Scope, failure: &Failure<'_>) -> Vec<Span> {
    let mut spans = spans![failure.reason.to_string()];
    if let Reason::BadRunner { name } = &*failure.reason {
        let runners = scope.analysis.runners().iter();
        let own = runners.filter(|runner| {
            runner.name == *name && runner.target == *scope.target_of(failure.run)
        });
        spans.extend(own.flat_map(|runner| {
            spans![" ", Link { text: "See the runner".into(), ..scope.runner_link(runner) }, "."]
        }));
    }
    let log = Link::outside("Log ↗", failure.run.url.as_deref());
    spans.extend(log.href.is_some().then(|| spans![" ", log]).into_iter().flatten());
    spans
}

fn failed_run(scope: &Scope, failure: &Failure<'_>) -> Item {
    let run: &Run = failure.run;
    let what = match run.counts.tests() {
        _ if failure.is_summary() => String::new(),
        0 => format!("It failed with no test results{}. ", on_targets([scope.target_of(run)])),
        _ => format!("No test failed, but the run did{}. ", on_targets([scope.target_of(run)])),
    };
    let detail = [spans![what], evidence(scope, failure)].concat();
    let name = dotted([run.workflow.as_deref().unwrap_or_default(), &run.name]);
    let item = Item::new(failure.cause(), Link::outside(name, run.url.as_deref()), detail);
    diagnosed(
        Item { excerpt: run.problems.clone().unwrap_or_default(), ..item },
        run.diagnosis.as_ref(),
    )
}

/// The tests that failed in these runs and then passed, which blocks nothing.
pub async fn cleared(
    scope: &Scope,
    runs: &[Run],
    open: &[Failure<'_>],
) -> WebResult<Option<Panel>> {
    let rows = scope.rows(runs).await?;
    if rows.is_empty() {
        return Ok(None);
    }
    let replaced: Vec<_> =
        rows.iter().filter(|(run, _)| !run.standing.latest).map(|(run, _)| run.id).collect();
    let retests = scope.store().retests(&replaced).await?;
    let passed: BTreeSet<_> = retests
        .iter()
        .filter(|retest| retest.passed)
        .map(|retest| (retest.run, retest.test))
        .collect();
    let blamed: HashSet<_> =
        open.iter().filter_map(|failure| Some((failure.run.id, failure.result?.test))).collect();
    let mut groups = HashMap::<_, Vec<(&Run, FailedResult)>>::default();
    for (run, rows) in &rows {
        let is_cleared = |row: &&FailedResult| {
            (!row.hard || passed.contains(&(run.id, row.test)))
                && !blamed.contains(&(run.id, row.test))
        };
        rows.iter()
            .filter(is_cleared)
            .for_each(|row| groups.entry(row.signature).or_default().push((run, *row)));
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| (Reverse(group.len()), group[0].1.signature));
    let note = number(groups.iter().map(Vec::len).sum::<usize>());
    groups.truncate(MAX_GROUPS);
    let tests = scope.tests(Vec::from_iter(groups.iter().map(|group| group[0].1.test))).await?;
    let texts = scope.texts(Vec::from_iter(groups.iter().map(|group| group[0].1))).await?;
    let items = groups.iter().map(|group| {
        let (row, places) =
            (group[0].1, on_targets(group.iter().map(|(run, _)| scope.target_of(run))));
        let others = BTreeSet::from_iter(group.iter().map(|(_, row)| row.test)).len() - 1;
        let others =
            if others > 0 { format!(" and {} more", number(others)) } else { String::new() };
        let mark = scope.mark_of_a_retry(&Vec::from_iter(group.iter().map(|&(run, _)| run)));
        item(
            mark,
            texts.get(&row.text),
            spans![scope.test_link(&tests[row.test]), others + &places],
            BYTES_ON_A_COMMIT,
        )
    });
    Ok((!groups.is_empty())
        .then(|| Panel::new("Passed on retry", Body::Items(items.collect())).note(note)))
}
