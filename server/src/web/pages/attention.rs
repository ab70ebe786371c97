//! The overview's list of what needs attention on a branch.

use std::collections::{BTreeMap, BTreeSet};

use steady_app::{Item, Link, Mark, spans};
use steady_core::analysis::Failure;
use steady_core::model::enums::{AlertEvent, Cause, Health};
use steady_core::model::target::{Target, on_targets};
use steady_core::text::format::{count, count_and_verb, list};
use steady_core::text::shorten;

use super::frame::{target_name, test_name};
use super::regressions;
use super::targets::finding;
use crate::answers::{Concern, History, NEW_FOR_DAYS, Scope, TargetHealth};
use crate::web::WebResult;

const MAX_OF_A_KIND: usize = 5;

fn item(scope: &Scope, concern: &Concern<'_>) -> Item {
    let mark = match concern.event {
        AlertEvent::RunnerBad => Mark::Infra,
        AlertEvent::TestFlaky => Mark::Flaky,
        _ => Mark::NotRun,
    };
    Item::new(
        mark,
        Link::new(&concern.title, scope.path(&concern.page)),
        spans![concern.detail.clone()],
    )
}

pub async fn items(
    scope: &Scope,
    history: &History,
    targets: &[TargetHealth<'_>],
) -> WebResult<Vec<Item>> {
    let is_tracked = scope.analysis.settings.tracks(scope.branch());
    let mut open = scope.analysis.regressions(scope.judged_branch());
    open.retain(|found| found.is_open() && is_tracked);
    let explained: BTreeSet<_> = open.iter().map(|found| (found.subject, found.lane.job)).collect();
    let events = regressions::events(open);
    let mut items = regressions::items(scope, &events[..events.len().min(MAX_OF_A_KIND)]).await?;
    if let Some(more) = events.len().checked_sub(MAX_OF_A_KIND).filter(|&more| more > 0) {
        items.push(Item::new(
            Mark::Failed,
            Link::new(count(more, "more open regression"), scope.path_with("/regressions", &[])),
            Vec::new(),
        ));
    }
    let mut failures =
        scope.open_failures(Vec::from_iter(targets.iter().flat_map(TargetHealth::runs))).await?;
    failures.retain(|failure| {
        failure.cause() <= Cause::BrokenOnBase
            && !failure.is_summary()
            && !explained.contains(&(failure.subject(), failure.run.job))
    });
    items.extend(other_failures(scope, history, &failures).await?);
    items.extend(
        scope
            .machine_concerns(targets)
            .iter()
            .take(2 * MAX_OF_A_KIND)
            .map(|concern| item(scope, concern)),
    );
    items.extend(unvouched(scope, targets));

    let flaky = scope.newly_flaky(scope.judged_branch()).await?;
    let by_key: BTreeMap<&str, &Concern<'_>> =
        flaky.iter().rev().map(|concern| (&*concern.key, concern)).collect();
    if by_key.len() > 2 {
        let title = Link::new(
            format!("{} newly flaky", count_and_verb(by_key.len(), "test", "is", "are")),
            scope.path_with("/flaky", &[("days", "7")]),
        );
        let places = on_targets(flaky.iter().map(|concern| concern.target));
        items.push(Item::new(
            Mark::Flaky,
            title,
            spans![format!("In the last {NEW_FOR_DAYS} days{places}.")],
        ));
    } else {
        items.extend(by_key.into_values().map(|concern| item(scope, concern)));
    }
    items.extend(upkeep(scope).await?);
    Ok(items)
}

/// What is switched off, and should not stay so.
async fn upkeep(scope: &Scope) -> WebResult<Vec<Item>> {
    let upkeep = scope.upkeep().await?;
    let kinds = [
        (
            upkeep.stale,
            "disabled test",
            ("has", "have"),
            "been off for over a year",
            "/expectations?show=stale",
        ),
        (
            upkeep.passing_again,
            "listed test",
            ("passes", "pass"),
            "again, and could be switched back on",
            "/expectations?show=passing",
        ),
        (
            upkeep.quarantines_due,
            "quarantine",
            ("has", "have"),
            "expired, or will within a week",
            "/quarantine",
        ),
    ];
    let items = kinds.into_iter().filter(|&(tests, ..)| tests > 0).map(
        |(tests, noun, (one, many), rest, page)| {
            let title = Link::new(
                format!("{} {rest}", count_and_verb(tests, noun, one, many)),
                scope.path(page),
            );
            Item::new(Mark::Skipped, title, Vec::new())
        },
    );
    Ok(items.collect())
}

/// The failures that no regression accounts for, by cause and by the targets that share them.
async fn other_failures(
    scope: &Scope,
    history: &History,
    failures: &[Failure<'_>],
) -> WebResult<Vec<Item>> {
    let mut places = BTreeMap::<_, (BTreeSet<&Target>, &Failure<'_>)>::new();
    for failure in failures {
        let name = failure.result.map(|row| row.test).ok_or(&scope.jobs[failure.run.job].name);
        places
            .entry((failure.cause(), name))
            .or_insert((BTreeSet::new(), failure))
            .0
            .insert(scope.target_of(failure.run));
    }
    let mut groups = BTreeMap::<_, Vec<&Failure<'_>>>::new();
    for ((cause, name), (targets, failure)) in places {
        groups.entry((cause, name.is_err(), targets)).or_default().push(failure);
    }
    let shown = || groups.iter().take(MAX_OF_A_KIND);
    let tests = scope
        .tests(Vec::from_iter(shown().flat_map(|(_, group)| {
            group.iter().take(4).filter_map(|failure| failure.subject().test())
        })))
        .await?;
    let items = shown().map(|((cause, is_whole, targets), group)| {
        let (first, noun) = (group[0], if *is_whole { "job" } else { "test" });
        let what = match cause {
            Cause::Infra => format!("A machine fault failed {}", count(group.len(), noun)),
            _ => count_and_verb(group.len(), noun, "fails", "fail"),
        };
        let href = history.commit(first.run.commit).map(|commit| scope.commit_path(commit));
        let name = |failure: &&Failure<'_>| {
            shorten(
                failure.result.map_or(&*failure.run.name, |row| test_name(&tests[row.test])),
                60,
            )
        };
        let detail = format!("{}. {}", list(&Vec::from_iter(group.iter().map(name))), first.reason);
        let title = Link { text: what + &on_targets(targets.iter().copied()), href, mono: false };
        Item { aside: scope.ago(first.run.at), ..Item::new(*cause, title, spans![detail]) }
    });
    Ok(items.collect())
}

/// Targets with no result or an old one, where nothing else has said why.
fn unvouched(scope: &Scope, targets: &[TargetHealth<'_>]) -> Vec<Item> {
    let item = |target: &TargetHealth<'_>| {
        let (title, why) = match (target.health, target.stale_since(scope)) {
            (Health::Untested, _) => ("Untested", finding(scope, target)),
            (_, at) => {
                ("Old result", format!("One of its jobs last gave a result {}", scope.ago(at?)))
            }
        };
        let text = format!("{title}: {}", target_name(target.target));
        Some(Item::new(
            Mark::NotRun,
            Link { text, ..scope.target_link(target.target) },
            spans![why, "."],
        ))
    };
    let unexplained = targets.iter().filter(|target| {
        target.is_tried() && !target.passes_only_emulated() && target.dark.is_empty()
    });
    unexplained.filter_map(item).take(MAX_OF_A_KIND).collect()
}
