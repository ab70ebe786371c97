//! A group of regressions, with the commits that may have caused it.

use std::collections::BTreeSet;

use steady_core::analysis::Subject;
use steady_core::model::target::on_targets;
use steady_core::project::regression_groups::{MAX_NAMED_TESTS, RegressionGroup, RegressionList};
use steady_core::text::format::{count, count_and_verb};
use steady_core::text::shorten;

use crate::components::glyph::Mark;
use crate::components::inline::{Link, Span, spans};
use crate::components::items::Item;
use crate::context::PageContext;
use crate::links::{commit_link, commit_path, commit_range, group_path, job_link, test_link};
use crate::wording::{ago, setup_sentence};

pub fn regression_item(
    cx: &PageContext,
    list: &RegressionList<'_>,
    group: &RegressionGroup<'_>,
) -> Item {
    let RegressionList { tests, texts, .. } = list;
    let analysis = &*cx.analysis;
    let example = group.example(analysis);
    let subjects = group.subjects();
    let first_bad = group.first_bad;
    let link = |subject: &Subject| match *subject {
        Subject::Test(test) => test_link(cx, &tests[test]),
        Subject::Whole { job, .. } => job_link(cx, job),
    };
    let links: Vec<Link> = subjects.iter().take(MAX_NAMED_TESTS).map(link).collect();
    let places = on_targets(group.members.iter().map(|member| &cx.jobs[member.lane.job].target));
    let noun = if group.members[0].subject.test().is_some() { "test" } else { "job" };
    let title = match (&links[..], example) {
        ([only], _) => Link {
            text: format!("{} broke{places}", shorten(&only.text, 90)),
            mono: false,
            ..only.clone()
        },
        (_, row) => {
            let href = row.map_or(commit_path(cx, first_bad), |row| group_path(cx, row.signature));
            Link::new(
                format!("{}{places}", count_and_verb(subjects.len(), noun, "broke", "broke")),
                href,
            )
        }
    };
    let mut detail: Vec<Span> =
        [spans!["Culprit: "], commit_range(cx, group.last_good, first_bad)].concat();
    let is_pinned =
        first_bad.parent.as_ref().is_some_and(|parent| parent.agrees_with(&group.last_good.sha));
    detail.extend(
        first_bad
            .title
            .as_ref()
            .filter(|_| is_pinned)
            .map(|title| format!(" “{}”", shorten(title, 80)).into()),
    );
    let runs: BTreeSet<_> = group.members.iter().flat_map(|member| &member.breakage.runs).collect();
    let changes = group.members.iter().flat_map(|member| analysis.changes_across(member));
    let lately = if group.members[0].breakage.is_remembered { " in the last 30 days" } else { "" };
    let failed = format!(". {} failed{lately}.", count(runs.len(), "run"));
    detail.push(format!("{failed}{}", setup_sentence(changes)).into());
    match group
        .members
        .iter()
        .filter_map(|member| member.fixed_by)
        .max_by_key(|commit| commit.order())
    {
        Some(fix) => detail.extend(spans![" Passing again at ", commit_link(cx, fix), "."]),
        None if !group.is_open() => detail.push(" No longer run.".into()),
        None => {}
    }
    let message = example.and_then(|row| texts.get(&row.text)?.headline());
    Item {
        aside: ago(cx, first_bad.time()),
        excerpt: shorten(&message.unwrap_or_default(), 200),
        members: (links.len() > 1).then(|| (format!("The {noun}s"), links)),
        ..Item::new(if group.is_open() { Mark::Failed } else { Mark::Tick }, title, detail)
    }
}
