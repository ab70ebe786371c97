//! How one job's results differ between two commits.

use crate::model::enums::{Verdict, enumeration};
use crate::model::ids::TestId;
use crate::model::results::{ResultSet, TestResult};
use crate::stats::median;

const MIN_TESTS_FOR_PACE: usize = 20;
/// One timing is noisy, so a test must take this many times as long, and this many seconds more.
pub const SLOWER_RATIO: f64 = 2.0;
pub const SLOWER_SECONDS: f64 = 0.5;

enumeration! {
    /// Most urgent first.
    Change {
        Broke = "broke",
        StillFailing = "still_failing",
        Gone = "gone",
        Slower = "slower",
        Fixed = "fixed",
        Added = "added",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Changed {
    pub test: TestId,
    pub change: Change,
    pub before: Option<TestResult>,
    pub after: Option<TestResult>,
}

/// `None` is no result, and `Some(true)` a failure.
pub fn change(before: Option<bool>, after: Option<bool>) -> Option<Change> {
    match (before, after) {
        (Some(true), Some(true)) => Some(Change::StillFailing),
        (_, Some(true)) => Some(Change::Broke),
        (Some(true), Some(false)) => Some(Change::Fixed),
        (Some(_), None) => Some(Change::Gone),
        (None, Some(_)) => Some(Change::Added),
        _ => None,
    }
}

/// In order of test. A skipped test has no result.
pub fn between(before: &ResultSet, after: &ResultSet) -> Vec<Changed> {
    let seconds = |result: Option<TestResult>| {
        result.filter(|result| result.verdict() == Verdict::Passed)?.seconds()
    };
    let timings = before.beside(after).filter_map(|(_, old, new)| seconds(old).zip(seconds(new)));
    let mut ratios: Vec<f32> =
        timings.filter(|&(old, _)| old >= 0.01).map(|(old, new)| (new / old) as f32).collect();
    // A slower machine slows every test.
    let pace = if ratios.len() < MIN_TESTS_FOR_PACE {
        1.0
    } else {
        f64::from(median(&mut ratios).unwrap_or(1.0)).max(1.0)
    };
    let failed = |result: Option<TestResult>| {
        result
            .map(TestResult::verdict)
            .filter(|verdict| verdict.ran())
            .map(|verdict| verdict == Verdict::Failed)
    };
    let changed = |(test, old, new)| {
        let is_slower = |&(old, new): &(f64, f64)| {
            new >= SLOWER_RATIO * pace * old && new - pace * old >= SLOWER_SECONDS
        };
        let slower = || seconds(old).zip(seconds(new)).filter(is_slower).map(|_| Change::Slower);
        let change = change(failed(old), failed(new)).or_else(slower)?;
        Some(Changed { test, change, before: old, after: new })
    };
    before.beside(after).filter_map(changed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(results: &[(Verdict, f64)]) -> ResultSet {
        (0..)
            .map(TestId)
            .zip(results.iter().map(|&(verdict, seconds)| TestResult::new(verdict, Some(seconds))))
            .collect()
    }

    #[test]
    fn each_kind_of_change() {
        use Verdict::{Failed, Passed, Skipped};
        let before = set(&[
            (Passed, 1.0),
            (Failed, 1.0),
            (Failed, 1.0),
            (Failed, 1.0),
            (Passed, 1.0),
            (Passed, 0.1),
            (Skipped, 0.0),
        ]);
        let after = set(&[
            (Failed, 1.0),
            (Failed, 1.0),
            (Passed, 1.0),
            (Skipped, 0.0),
            (Passed, 3.0),
            (Passed, 0.4),
            (Passed, 1.0),
            (Failed, 1.0),
        ]);
        let changes: Vec<&str> =
            between(&before, &after).iter().map(|changed| changed.change.as_str()).collect();
        assert_eq!(
            changes,
            ["broke", "still_failing", "fixed", "gone", "slower", "added", "broke"]
        );
    }

    #[test]
    fn a_slower_machine_makes_no_test_slower() {
        assert_eq!(
            between(&set(&[(Verdict::Passed, 1.0); 30]), &set(&[(Verdict::Passed, 3.0); 30])),
            []
        );
    }
}
