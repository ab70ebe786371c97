//! The table of what differs between two sides.

use leptos::prelude::*;
use steady_core::model::results::TestResult;
use steady_core::project::comparison::{Difference, NamedDifferences, change_name};
use steady_core::text::format::{dotted, duration};
use steady_core::verdict::changes::Change;

use super::status_icons::cause_status;
use crate::components::glyph::Mark;
use crate::components::inline::Name;
use crate::components::table::{Status, Table};
use crate::context::PageContext;
use crate::links::{subject_label, target_tags};
use crate::wording::when;

#[component]
pub fn Differences<'a>(cx: &'a PageContext, named: &'a NamedDifferences) -> Option<AnyView> {
    Table::of(&named.differences)
        .bands(|found| change_name(found.change).into())
        .name("Test or job", |found| {
            let test = found.test.map(|changed| &named.tests[changed.test]);
            let Name { link, below } = subject_label(cx, test, found.job);
            link.above(dotted([below, when(test.is_some(), &cx.jobs[found.job].name)]))
        })
        .tags("Target", |found| target_tags(cx, [found.job]))
        .status("Now", later_side)
        .into_render()
}

fn later_side(found: &Difference) -> Status {
    let time = |result: Option<TestResult>| {
        result.and_then(TestResult::seconds).map(duration).unwrap_or_default()
    };
    match (found.cause, found.test) {
        (Some(cause), _) => cause_status(cause),
        _ if found.fails_now() => Status::new(Mark::Failed, "Failed"),
        (_, Some(changed)) if found.change == Change::Slower => {
            Status::plain(format!("{} to {}", time(changed.before), time(changed.after)))
        }
        (_, Some(changed)) => {
            Status::plain(changed.after.map_or("no result", |result| result.verdict().as_str()))
        }
        _ => Status::plain(""),
    }
}
