//! The failures of some runs, by cause and then by likeness.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::names::{FailureTexts, TestNames};
use super::paging::Page;
use super::snapshot::Snapshot;
use crate::analysis::{FailedResult, Failure};
use crate::model::diagnosis::Diagnosis;
use crate::model::enums::Cause;
use crate::model::ids::TestId;
use crate::model::run::Run;

/// How many groups are listed, and how many tests of each are named.
pub const MAX_GROUPS: usize = 12;
pub const MAX_MEMBERS: usize = 25;

/// Failures with one cause and one signature, or one run that failed with no failed test.
pub struct AlikeFailures<'a> {
    /// Never empty.
    pub failures: Vec<Failure<'a>>,
    /// What the first one's text says of whose fault it is.
    pub diagnosis: Option<Diagnosis>,
}

/// The first groups of some failures, with their names and texts.
pub struct FailureList<'a> {
    pub groups: Page<AlikeFailures<'a>>,
    pub failure_count: usize,
    pub tests: TestNames,
    pub texts: FailureTexts,
}

/// The tests that failed and then passed, in groups with one signature.
#[derive(Default)]
pub struct RetriedList<'a> {
    pub groups: Vec<Vec<(&'a Run, FailedResult)>>,
    pub failure_count: usize,
    pub tests: TestNames,
    pub texts: FailureTexts,
}

/// What a failure asks of the author of its commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    Fix,
    RunAgain,
    FixOnBase,
    Excused,
    Optional,
}

impl Remedy {
    /// `on_branch` says that the commit is a tracked branch's own, and no pull's.
    pub fn of(project: &Snapshot, failure: &Failure<'_>, on_branch: bool) -> Self {
        match failure.cause() {
            _ if !project.requires(failure.run) => Self::Optional,
            cause if cause.blocks(on_branch) => Self::Fix,
            Cause::Infra => Self::RunAgain,
            _ if failure.reason.leaves_untested() => Self::FixOnBase,
            _ => Self::Excused,
        }
    }
}

impl AlikeFailures<'_> {
    /// Each test once, in the group's order.
    pub fn members(&self) -> Vec<TestId> {
        let mut seen = HashSet::default();
        self.failures
            .iter()
            .filter_map(|failure| failure.result)
            .map(|row| row.test)
            .filter(|&test| seen.insert(test))
            .collect()
    }
}

/// Groups failures, the least excusable first. Victims go with the failure that poisoned their GPU.
pub fn by_likeness(failures: Vec<Failure<'_>>) -> Vec<AlikeFailures<'_>> {
    let culprits: HashSet<_> =
        failures.iter().filter_map(|failure| failure.result?.victim_of).collect();
    let signatures: HashMap<_, _> = failures
        .iter()
        .filter_map(|failure| {
            Some(((failure.run.id, failure.result?.test), failure.result?.signature))
        })
        .filter(|((_, test), _)| culprits.contains(test))
        .collect();
    let mut groups = HashMap::<_, Vec<Failure<'_>>>::default();
    for failure in failures {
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
    groups.into_iter().map(|failures| AlikeFailures { failures, diagnosis: None }).collect()
}
