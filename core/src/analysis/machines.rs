//! What the machines did, on all branches: which runs and which failures say nothing of the code.

use foldhash::HashMap;

use super::history_window::{FailedResult, TestSet};
use super::indexes::RunIdx;
use super::mass_failures::{MassGroup, Neighbours};
use super::reason::Reason;
use super::run_index::{IndexedRun, RunIndex};
use super::runner_failures::RunnerFailures;
use super::runners::Runner;
use super::test_history::{FailureEvent, FailureKind};
use super::{mass_failures, runner_failures, runners};
use crate::model::ids::TestId;
use crate::model::job::Jobs;
use crate::model::signature::Signature;

/// How far a run's results are evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    Trusted,
    /// It had a mass failure that no other run repeats. The tests that it lost have no result.
    UnrepeatedMassFailure,
    /// It ran on this runner while that was bad, so none of its results count.
    Suspect(usize),
}

/// What is known of the machines. The lists of trust, failures and groups have an item for each run.
#[derive(Debug, Default)]
pub struct Machines {
    pub trust: Vec<Trust>,
    pub machine_only_failures: Vec<Vec<Signature>>,
    groups: Vec<Vec<MassGroup>>,
    pub runners: Vec<Runner>,
    broken_together: HashMap<RunIdx, TestSet>,
    runner_failures: RunnerFailures,
}

impl Machines {
    pub fn new(run_index: &RunIndex, jobs: &Jobs) -> Self {
        let neighbours = Neighbours::new(run_index);
        let groups = mass_failures::find(run_index, &neighbours);
        let trust_of = |groups: &Vec<MassGroup>| {
            if groups.iter().all(|group| group.reproduced) {
                Trust::Trusted
            } else {
                Trust::UnrepeatedMassFailure
            }
        };
        let mut trust = Vec::from_iter(groups.iter().map(trust_of));
        let machine_only_failures = runners::machine_only_failures(run_index, &trust);
        let runner_failures = runner_failures::find(run_index);
        let runners =
            runners::find(run_index, jobs, &machine_only_failures, &runner_failures, &mut trust);
        let broken_together = mass_failures::broken_together(run_index, &neighbours);
        Self { trust, machine_only_failures, groups, runners, broken_together, runner_failures }
    }

    /// What a test's failure in a run can be evidence of, going by the failures around it.
    pub fn kind(&self, run: RunIdx, result: &FailedResult) -> FailureKind {
        let group =
            self.group(run, result.signature).filter(|group| group.tests.contains(result.test.0));
        let broke_with_many =
            || self.broken_together.get(&run).is_some_and(|tests| tests.contains(result.test.0));
        match group {
            _ if self.follows_its_runner(run, Some(result.test)) => FailureKind::Runner,
            Some(group) if group.reproduced => FailureKind::Together { total: group.total },
            Some(_) => FailureKind::Lost,
            None if broke_with_many() => FailureKind::Together { total: false },
            None => FailureKind::Plain,
        }
    }

    /// `None` is the job as a whole.
    pub fn follows_its_runner(&self, run: RunIdx, test: Option<TestId>) -> bool {
        self.runner_failures.get(&run).is_some_and(|tests| tests.contains(&test))
    }

    /// Whether a failure is part of a mass failure that another run repeats.
    pub fn is_reproduced(&self, event: FailureEvent) -> bool {
        self.group(event.run, event.signature).is_some_and(|group| group.reproduced)
    }

    /// The reason for a failure that is no result, as far as no history is needed for it.
    pub fn reason(&self, indexed: &IndexedRun, event: FailureEvent) -> Option<Reason> {
        Some(match (event.kind, self.trust[event.run]) {
            (FailureKind::Plain | FailureKind::Together { .. }, _) => return None,
            (FailureKind::Machine, _) => Reason::MachineFault,
            (FailureKind::Runner, _) => {
                let runner = self
                    .runners
                    .iter()
                    .find(|runner| runner.runs.binary_search(&event.run).is_ok());
                let name = runner.map(|runner| &runner.name).or(indexed.run().runner.as_ref());
                Reason::FollowsRunner { name: name.cloned().unwrap_or_default() }
            }
            (FailureKind::Lost, Trust::Suspect(runner)) => {
                Reason::BadRunner { name: self.runners[runner].name.clone() }
            }
            (FailureKind::Lost, _) => {
                let tests =
                    self.group(event.run, event.signature).map_or(0, |group| group.tests.len());
                Reason::FailedTogether { tests }
            }
        })
    }

    fn group(&self, run: RunIdx, signature: Signature) -> Option<&MassGroup> {
        self.groups[run].iter().find(|group| group.signature == signature)
    }
}
