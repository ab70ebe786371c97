//! Where a test has a result that counts. Tests that always run together share one list of runs.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Trust;
use super::history_window::TestSet;
use super::indexes::{BranchIdx, RunIdx};
use super::run_index::{IndexedRun, Lane, Origin, Position, RunIndex};
use crate::model::ids::TestId;

pub const ALL_POSITIONS: RangeInclusive<Position> = Position::MIN..=Position::MAX;

/// Which of the run index's sets hold a test, as one bit each.
#[derive(PartialEq, Eq, Hash)]
pub struct Membership(Vec<u64>);

impl Membership {
    pub fn of(test: TestId, sets: &[Arc<TestSet>]) -> Self {
        let word = |sets: &[Arc<TestSet>]| {
            sets.iter().rfold(0, |word, set| word << 1 | u64::from(set.contains(test.0)))
        };
        Self(sets.chunks(64).map(word).collect())
    }

    pub fn is_in(&self, set: usize) -> bool {
        self.0[set / 64] >> (set % 64) & 1 == 1
    }
}

/// The trusted runs of one lane.
#[derive(Debug)]
pub struct LaneRuns {
    pub lane: Lane,
    /// Those that are evidence, by position and then by time.
    pub all: Vec<(Position, RunIdx)>,
    /// Of these, the branch's own.
    pub main: Vec<(Position, RunIdx)>,
    /// With those of forks.
    by_origin: Vec<(Origin, RunIdx)>,
}

/// Runs whose results count as evidence, in order of lane.
#[derive(Debug, Default)]
pub struct TrustedRuns(pub Vec<LaneRuns>);

impl TrustedRuns {
    /// A void run is among them: only the tests that it lost have no result there.
    pub fn of_branch(run_index: &RunIndex, trust: &[Trust], branch: BranchIdx) -> Self {
        let runs = run_index.ids().filter(|&run| run_index.runs[run].branch == branch);
        Self::of(run_index, runs.filter(|&run| !matches!(trust[run], Trust::Suspect(_))))
    }

    pub fn of(run_index: &RunIndex, runs: impl Iterator<Item = RunIdx>) -> Self {
        let mut runs: Vec<RunIdx> = runs.collect();
        runs.sort_by_key(|&run| (run_index.runs[run].lane, run_index.runs[run].position, run));
        let lane = |runs: &[RunIdx]| {
            let indexed = || runs.iter().map(|&run| (&run_index.runs[run], run));
            let positions = |wanted: fn(&IndexedRun) -> bool| {
                indexed()
                    .filter(|(indexed, _)| wanted(indexed))
                    .map(|(indexed, run)| (indexed.position, run))
                    .collect()
            };
            let mut by_origin: Vec<_> =
                indexed().map(|(indexed, run)| (indexed.origin, run)).collect();
            by_origin.sort_unstable();
            LaneRuns {
                lane: run_index.runs[runs[0]].lane,
                all: positions(|indexed| indexed.is_evidence()),
                main: positions(|indexed| indexed.on_main()),
                by_origin,
            }
        };
        Self(
            runs.chunk_by(|&a, &b| run_index.runs[a].lane == run_index.runs[b].lane)
                .map(lane)
                .collect(),
        )
    }

    /// Those of these runs for which `has` is true, such as the runs that hold one test.
    pub fn narrowed(&self, has: impl Fn(RunIdx) -> bool) -> Self {
        fn kept<T: Copy>(runs: &[(T, RunIdx)], has: impl Fn(RunIdx) -> bool) -> Vec<(T, RunIdx)> {
            runs.iter().copied().filter(|&(_, run)| has(run)).collect()
        }
        let lanes = self.0.iter().map(|runs| LaneRuns {
            lane: runs.lane,
            all: kept(&runs.all, &has),
            main: kept(&runs.main, &has),
            by_origin: kept(&runs.by_origin, &has),
        });
        Self(lanes.filter(|runs| !runs.by_origin.is_empty()).collect())
    }

    /// The runs of a run's change in its lane, oldest first.
    pub fn of_change(&self, indexed: &IndexedRun) -> impl Iterator<Item = RunIdx> {
        let found = self.0.binary_search_by_key(&indexed.lane, |runs| runs.lane);
        found.into_iter().flat_map(|index| self.0[index].of(indexed.origin))
    }

    /// Empty for a lane that has not run.
    pub fn main_in(&self, lane: Lane, range: RangeInclusive<Position>) -> &[(Position, RunIdx)] {
        let found = self.0.binary_search_by_key(&lane, |runs| runs.lane);
        found.map_or(&[], |index| self.0[index].main_in(range))
    }
}

impl LaneRuns {
    /// Oldest first.
    pub fn of(&self, origin: Origin) -> impl DoubleEndedIterator<Item = RunIdx> + Clone + '_ {
        within(&self.by_origin, &(origin..=origin), |run| run.0).iter().map(|&(_, run)| run)
    }

    pub fn main_in(&self, range: RangeInclusive<Position>) -> &[(Position, RunIdx)] {
        within(&self.main, &range, |run| run.0)
    }

    pub fn all_in(&self, range: &RangeInclusive<Position>) -> &[(Position, RunIdx)] {
        within(&self.all, range, |run| run.0)
    }
}

/// The part of a sorted list whose keys are in a range.
pub fn within<'a, T, K: Ord>(
    sorted: &'a [T],
    range: &RangeInclusive<K>,
    key: impl Fn(&T) -> K,
) -> &'a [T] {
    let rest = &sorted[sorted.partition_point(|item| key(item) < *range.start())..];
    &rest[..rest.partition_point(|item| key(item) <= *range.end())]
}
