//! `regressions`: what broke on a branch, with the commits that may have broken it.

use std::collections::{BTreeMap, BTreeSet};

use steady_app::{Body, Control, Heading, Item, Link, Mark, Panel, Section, Span, Tab, spans};
use steady_core::analysis::{Regression, SetupChange, Subject};
use steady_core::model::target::on_targets;
use steady_core::text::format::{count, count_and_verb, list};
use steady_core::text::shorten;

use super::PageResult;
use super::frame::branch_name;
use crate::answers::Scope;
use crate::web::WebResult;

const EVENTS: usize = 25;
const MAX_MEMBERS: usize = 25;

/// Regressions with one signature whose culprit ranges overlap, so that one commit explains them all.
pub struct Event<'a> {
    pub members: Vec<Regression<'a>>,
    /// The members that bound the range they share.
    pub last_good: Regression<'a>,
    pub first_bad: Regression<'a>,
}

impl Event<'_> {
    pub fn is_open(&self) -> bool {
        self.members.iter().any(Regression::is_open)
    }

    pub fn subjects(&self) -> BTreeSet<Subject> {
        self.members.iter().map(|member| member.subject).collect()
    }
}

/// Open ones first, and then the newest.
pub fn events(regressions: Vec<Regression<'_>>) -> Vec<Event<'_>> {
    let mut alike = BTreeMap::<_, Vec<Regression<'_>>>::new();
    for found in regressions {
        alike.entry((found.is_open(), found.breakage.signature)).or_default().push(found);
    }
    let mut events = Vec::<Event<'_>>::new();
    for mut members in alike.into_values() {
        members.sort_by_key(|member| (member.first_bad.order(), member.subject));
        let start = events.len();
        for member in members {
            match events[start..]
                .last_mut()
                .filter(|event| member.last_good.order() < event.first_bad.first_bad.order())
            {
                Some(event) => {
                    event.last_good = std::cmp::max_by_key(event.last_good, member, |found| {
                        found.last_good.order()
                    });
                    event.members.push(member);
                }
                None => events.push(Event {
                    members: vec![member],
                    last_good: member,
                    first_bad: member,
                }),
            }
        }
    }
    events.sort_by_key(|event| {
        (!event.is_open(), std::cmp::Reverse(event.first_bad.first_bad.order()))
    });
    events
}

/// ` Across it, driver went from 6.3 to 6.4.`
pub fn setup_sentence<'a>(changes: impl IntoIterator<Item = SetupChange<'a>>) -> String {
    let words = |change: SetupChange<'_>| {
        format!(
            "{} went from {} to {}",
            change.key,
            shorten(change.before, 40),
            shorten(change.after, 40)
        )
    };
    let changes = Vec::from_iter(BTreeSet::from_iter(changes).into_iter().map(words));
    if changes.is_empty() { String::new() } else { format!(" Across it, {}.", list(&changes)) }
}

pub async fn items(scope: &Scope, events: &[Event<'_>]) -> WebResult<Vec<Item>> {
    let analysis = &*scope.analysis;
    let named = events
        .iter()
        .flat_map(|event| event.subjects().into_iter().take(MAX_MEMBERS).filter_map(Subject::test));
    let tests = scope.tests(Vec::from_iter(named)).await?;
    let example = |event: &Event<'_>| {
        let run = *event.first_bad.breakage.runs.first()?;
        analysis.runs()[run].summary.result(event.first_bad.subject.test()?).copied()
    };
    let texts = scope.texts(Vec::from_iter(events.iter().filter_map(example))).await?;
    let item = |event: &Event<'_>| {
        let (subjects, first_bad) = (event.subjects(), event.first_bad.first_bad);
        let link = |subject: &Subject| match *subject {
            Subject::Test(test) => scope.test_link(&tests[test]),
            Subject::Whole { job, .. } => scope.job_link(job),
        };
        let links: Vec<Link> = subjects.iter().take(MAX_MEMBERS).map(link).collect();
        let places =
            on_targets(event.members.iter().map(|member| &scope.jobs[member.lane.job].target));
        let noun = if event.first_bad.subject.test().is_some() { "test" } else { "job" };
        let title = match (&links[..], example(event)) {
            ([only], _) => Link {
                text: format!("{} broke{places}", shorten(&only.text, 90)),
                mono: false,
                ..only.clone()
            },
            (_, row) => {
                let href =
                    row.map_or(scope.commit_path(first_bad), |row| scope.group_path(row.signature));
                Link::new(
                    format!("{}{places}", count_and_verb(subjects.len(), noun, "broke", "broke")),
                    href,
                )
            }
        };
        let mut detail: Vec<Span> =
            [spans!["Culprit: "], scope.range(event.last_good.last_good, first_bad)].concat();
        let is_pinned = first_bad
            .parent
            .as_ref()
            .is_some_and(|parent| parent.agrees_with(&event.last_good.last_good.sha));
        detail.extend(
            first_bad
                .title
                .as_ref()
                .filter(|_| is_pinned)
                .map(|title| format!(" “{}”", shorten(title, 80)).into()),
        );
        let runs: BTreeSet<_> =
            event.members.iter().flat_map(|member| &member.breakage.runs).collect();
        let changes = event.members.iter().flat_map(|member| analysis.changes_across(member));
        let lately =
            if event.first_bad.breakage.is_remembered { " in the last 30 days" } else { "" };
        let failed = format!(". {} failed{lately}.", count(runs.len(), "run"));
        detail.push(format!("{failed}{}", setup_sentence(changes)).into());
        match event
            .members
            .iter()
            .filter_map(|member| member.fixed_by)
            .max_by_key(|commit| commit.order())
        {
            Some(fix) => detail.extend(spans![" Passing again at ", scope.commit_link(fix), "."]),
            None if !event.is_open() => detail.push(" No longer run.".into()),
            None => {}
        }
        let message = example(event).and_then(|row| texts.get(&row.text)?.headline());
        Item {
            aside: scope.ago(first_bad.time()),
            excerpt: shorten(&message.unwrap_or_default(), 200),
            members: (links.len() > 1).then(|| (format!("The {noun}s"), links)),
            ..Item::new(if event.is_open() { Mark::Failed } else { Mark::Tick }, title, detail)
        }
    };
    Ok(events.iter().map(item).collect())
}

pub async fn page(scope: Scope) -> PageResult {
    let (branch, jobs) = (scope.judged_branch(), scope.jobs_on(scope.here.text("target")));
    let mut all = scope.analysis.regressions(branch);
    all.retain(|found| jobs.contains(&found.lane.job));
    let all = events(all);
    let (page, links) = scope.paged(&all, EVENTS)?;
    let (open, closed) = page.split_at(page.partition_point(Event::is_open));
    let tracked_branch = &scope.analysis.tracked_branches()[branch];
    let nothing = match tracked_branch.commits.len() {
        commits @ (0 | 1) => format!(
            "There is too little to judge: {} so far. A regression needs a pass, and then two failed runs.",
            count(commits, "commit")
        ),
        _ => "Nothing that used to pass is known to be broken.".into(),
    };
    let mut sections = Vec::new();
    if !open.is_empty() || scope.here.get("after").is_none() {
        sections
            .push(Panel::new("Open", Body::Items(items(&scope, open).await?)).when_empty(nothing));
    }
    let closed =
        Panel::new("Closed", Body::Items(items(&scope, closed).await?)).note("Newest first");
    sections.push(closed.when_empty("None here in 30 days.").footer("", links));
    let mut controls: Vec<Control> = Vec::from_iter(scope.tracked_branch_menu());
    controls.push(scope.target_menu());
    let heading = Heading {
        title: "Regressions".into(),
        below: spans![format!(
            "Failures in a row on {} that flakiness cannot explain, grouped by message and culprit.",
            branch_name(&tracked_branch.name)
        )],
        controls,
        ..Heading::default()
    };
    scope.page(
        Tab::Regressions,
        heading,
        sections.into_iter().map(Section::Full).collect(),
        Some("regressions".into()),
    )
}
