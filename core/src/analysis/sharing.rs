//! Evidence that a test takes from others. Real flakes are often a suite's: a shared fixture fails
//! whichever test happens to use it, so that no one test fails often enough to be known.

use foldhash::{HashMap, HashSet};

use super::memory::{Past, PastFlake};
use super::reason::Reason;
use super::records::{Record, Subject};
use super::run_index::{Origin, RunIndex};
use super::test_history::{FailureEvent, FailureKind};
use crate::model::ids::JobId;
use crate::model::signature::Signature;
use crate::model::time::{DAY_MS, Time};

/// So many episodes show that a suite flakes with a message, or that a job has flaky tests.
const MIN_EPISODES: usize = 3;
/// A suite's flakes are shared for so long. Nothing proves them fixed, as a test's own can be.
const SHARED_DAYS: i64 = 120;
/// If so many tests of a suite fail alike in one run, they are no evidence for each other.
pub const MANY_IN_A_SUITE: usize = 10;

/// An episode, and the change on which it came unless that is out of the window.
type Episode = (i64, Option<Origin>);

/// The episodes of one branch that are over, and so were surely flakes.
#[derive(Debug, Default)]
pub struct SharedFlakes {
    by_suite: HashMap<(JobId, Signature), HashSet<Episode>>,
    by_job: HashMap<JobId, HashSet<Episode>>,
}

impl SharedFlakes {
    /// `latest` is when the newest run started.
    pub fn new<'a>(
        run_index: &RunIndex,
        records: impl Iterator<Item = &'a Record>,
        past: &HashMap<Subject, Past>,
        latest: Time,
    ) -> Self {
        let mut shared = Self::default();
        for flake in records.flat_map(|record| &record.episodes).filter(|flake| flake.is_over) {
            let indexed = &run_index.runs[flake.run];
            let episode = (run_index.runs[flake.first_run].run().id.0, Some(indexed.origin));
            shared.add(indexed.lane.job, flake.suite_signature, episode);
        }
        let tests = past.iter().filter(|(subject, _)| subject.test().is_some());
        let is_recent = |flake: &&PastFlake| flake.at.plus_ms(SHARED_DAYS * DAY_MS) > latest;
        for flake in tests.flat_map(|(_, past)| &past.flakes).filter(is_recent) {
            shared.add(
                flake.job,
                flake.suite_signature,
                (flake.episode, flake.pull.map(Origin::Pull)),
            );
        }
        shared
    }

    fn add(&mut self, job: JobId, suite_signature: Option<Signature>, episode: Episode) {
        self.by_job.entry(job).or_default().insert(episode);
        if let Some(signature) = suite_signature {
            self.by_suite.entry((job, signature)).or_default().insert(episode);
        }
    }

    /// A better reason for a failure that its own test's history does not excuse.
    pub fn excuse(
        &self,
        run_index: &RunIndex,
        event: FailureEvent,
        own: &Reason,
    ) -> Option<Reason> {
        let indexed = &run_index.runs[event.run];
        let elsewhere = |episodes: &HashSet<Episode>| {
            let others = episodes.iter().filter(|(_, origin)| *origin != Some(indexed.origin));
            // One pull may have made the whole suite flaky, so it counts once.
            let key = |&(episode, origin): &Episode| match origin {
                Some(Origin::Main(_)) | None => Ok(episode),
                Some(change) => Err(change),
            };
            Some(HashSet::from_iter(others.map(key)).len()).filter(|&count| count >= MIN_EPISODES)
        };
        match own {
            _ if event.kind != FailureKind::Plain || !own.is_lone_failure() => None,
            // A nightly may ask more of a test than a push, so its job must be known for flakes.
            Reason::PassedOnSameCode { .. } => {
                elsewhere(self.by_job.get(&indexed.lane.job)?).map(|_| Reason::FlakedOnSameCode)
            }
            _ => {
                let episodes =
                    elsewhere(self.by_suite.get(&(indexed.lane.job, event.suite_signature?))?)?;
                Some(Reason::SuiteFlakes { episodes })
            }
        }
    }
}
