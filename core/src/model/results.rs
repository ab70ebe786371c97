//! Results in two bytes each, and sets of them.

use std::ops::AddAssign;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::enums::Verdict;
use super::ids::TestId;

/// A verdict in the top 3 bits and a duration in the other 13. This layout is stored.
///
/// The greater of two is the worse verdict, then the longer duration, so merging by `max` gives
/// one answer whatever the order and however often it is repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TestResult(u16);

const DURATION_BITS: u16 = 13;
const MAX_CODE: u16 = (1 << DURATION_BITS) - 1;
/// Codes 1 to this count milliseconds from 0; each code above is 0.2% longer than the last.
const LAST_EXACT_CODE: u16 = 501;
const GROWTH: f64 = 1.002;

impl TestResult {
    pub fn new(verdict: Verdict, seconds: Option<f64>) -> Self {
        let verdict_code = match verdict {
            Verdict::Skipped => 1,
            Verdict::Xfailed => 2,
            Verdict::Passed => 3,
            Verdict::Flaky => 4,
            Verdict::Failed => 5,
        };
        let duration_code = match seconds {
            None => 0,
            Some(s) if s <= 0.5 => 1 + (s * 1000.0).round() as u16,
            Some(s) => LAST_EXACT_CODE.saturating_add((s / 0.5).log(GROWTH).round() as u16),
        };
        Self(verdict_code << DURATION_BITS | duration_code.min(MAX_CODE))
    }

    /// `None` for verdict 0, which means that the test was not run.
    pub fn from_bits(bits: u16) -> Option<Self> {
        (bits >> DURATION_BITS != 0).then_some(Self(bits))
    }

    pub fn bits(self) -> u16 {
        self.0
    }

    pub fn verdict(self) -> Verdict {
        match self.0 >> DURATION_BITS {
            1 => Verdict::Skipped,
            2 => Verdict::Xfailed,
            3 => Verdict::Passed,
            4 => Verdict::Flaky,
            _ => Verdict::Failed,
        }
    }

    pub fn seconds(self) -> Option<f64> {
        self.milliseconds().map(|ms| ms as f64 / 1000.0)
    }

    /// Orders results by duration without decoding it.
    pub fn duration_code(self) -> u16 {
        self.0 & MAX_CODE
    }

    pub fn milliseconds(self) -> Option<u64> {
        static LONGER: LazyLock<Vec<u64>> = LazyLock::new(|| {
            let steps = 0..=i32::from(MAX_CODE - LAST_EXACT_CODE);
            steps.map(|step| (500.0 * GROWTH.powi(step)).round() as u64).collect()
        });
        match self.duration_code() {
            0 => None,
            code @ ..=LAST_EXACT_CODE => Some(u64::from(code) - 1),
            code => Some(LONGER[usize::from(code - LAST_EXACT_CODE)]),
        }
    }
}

/// At most one result per test, in order of test id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResultSet(Vec<(TestId, TestResult)>);

impl ResultSet {
    pub fn get(&self, test: TestId) -> Option<TestResult> {
        let index = self.0.binary_search_by_key(&test, |&(id, _)| id).ok()?;
        Some(self.0[index].1)
    }

    pub fn as_slice(&self) -> &[(TestId, TestResult)] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = (TestId, TestResult)> + '_ {
        self.0.iter().copied()
    }

    /// Every test of either set, in order, with its result in each.
    pub fn beside<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (TestId, Option<TestResult>, Option<TestResult>)> + 'a {
        let mut own = self.as_slice();
        let mut others = other.as_slice();
        std::iter::from_fn(move || {
            let test =
                own.first().into_iter().chain(others.first()).map(|&(test, _)| test).min()?;
            let take = |rest: &mut &[(TestId, TestResult)]| {
                let (&(_, result), later) =
                    rest.split_first().filter(|((next, _), _)| *next == test)?;
                *rest = later;
                Some(result)
            };
            Some((test, take(&mut own), take(&mut others)))
        })
    }

    pub fn failed_tests(&self) -> impl Iterator<Item = TestId> + '_ {
        self.iter().filter(|(_, result)| result.verdict() == Verdict::Failed).map(|(id, _)| id)
    }

    pub fn counts(&self) -> Counts {
        self.iter().map(|(_, result)| result.verdict()).collect()
    }

    pub fn total_ms(&self) -> u64 {
        self.iter().filter_map(|(_, result)| result.milliseconds()).sum()
    }
}

/// A test given several times keeps its worst result.
impl FromIterator<(TestId, TestResult)> for ResultSet {
    fn from_iter<I: IntoIterator<Item = (TestId, TestResult)>>(results: I) -> Self {
        let mut results: Vec<_> = results.into_iter().collect();
        // The stable sort is the fast one on input made of sorted stretches.
        if !results.is_sorted_by(|a, b| a.0 < b.0) {
            results.sort_by_key(|&(id, result)| (id, std::cmp::Reverse(result)));
            results.dedup_by_key(|&mut (id, _)| id);
        }
        Self(results)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub passed: u32,
    pub failed: u32,
    pub flaky: u32,
    pub skipped: u32,
    pub xfailed: u32,
}

impl Counts {
    pub fn tests(self) -> u32 {
        self.ran() + self.skipped
    }

    pub fn ran(self) -> u32 {
        self.passed + self.failed + self.flaky + self.xfailed
    }
}

impl FromIterator<Verdict> for Counts {
    fn from_iter<I: IntoIterator<Item = Verdict>>(verdicts: I) -> Self {
        let mut counts = Self::default();
        for verdict in verdicts {
            *match verdict {
                Verdict::Passed => &mut counts.passed,
                Verdict::Failed => &mut counts.failed,
                Verdict::Flaky => &mut counts.flaky,
                Verdict::Skipped => &mut counts.skipped,
                Verdict::Xfailed => &mut counts.xfailed,
            } += 1;
        }
        counts
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.passed += other.passed;
        self.failed += other.failed;
        self.flaky += other.flaky;
        self.skipped += other.skipped;
        self.xfailed += other.xfailed;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(seconds: f64) -> f64 {
        TestResult::new(Verdict::Passed, Some(seconds)).seconds().unwrap()
    }

    #[test]
    fn durations_are_exact_to_half_a_second_then_within_a_fifth_of_a_percent() {
        for ms in 0..=500 {
            assert_eq!(stored(f64::from(ms) / 1000.0), f64::from(ms) / 1000.0);
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let seconds = 0.5 * 4e6_f64.powf(random.f64());
            assert!((stored(seconds) / seconds - 1.0).abs() < 0.002, "{seconds}");
        }
        assert_eq!((stored(1e12) / 86_400.0).floor(), 27.0);
    }

    #[test]
    fn the_stored_bits_are_fixed() {
        assert_eq!(TestResult::new(Verdict::Failed, Some(0.5)).bits(), 0b101 << 13 | 501);
        assert_eq!(TestResult::new(Verdict::Skipped, None).bits(), 1 << 13);
        for &verdict in Verdict::ALL {
            assert_eq!(TestResult::new(verdict, Some(9e9)).verdict(), verdict);
        }
    }

    #[test]
    fn a_test_given_twice_keeps_its_worst_verdict() {
        let slow_pass = (TestId(3), TestResult::new(Verdict::Passed, Some(900.0)));
        let quick_failure = (TestId(3), TestResult::new(Verdict::Failed, None));
        for results in [[slow_pass, quick_failure], [quick_failure, slow_pass]] {
            assert_eq!(ResultSet::from_iter(results).as_slice(), [quick_failure]);
        }
    }
}
