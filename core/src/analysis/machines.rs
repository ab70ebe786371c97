//! What the machines did, on all branches: which runs and which failures say nothing of the code.

use foldhash::HashMap;

use super::field::{Field, Ix, Placed};
use super::followers::Followers;
use super::ledger::{Row, TestSet};
use super::mass::{MassGroup, Neighbours};
use super::reason::Reason;
use super::runners::Runner;
use super::series::{Hit, Kind};
use super::{followers, mass, runners};
use crate::model::ids::TestId;
use crate::model::job::Jobs;
use crate::model::signature::Signature;

/// How far a run's results are evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    Trusted,
    /// It had a mass failure that no other run repeats. The tests that it lost have no result.
    Void,
    /// It ran on this runner while that was bad, so none of its results count.
    Suspect(usize),
}

#[derive(Debug, Default)]
pub struct Machines {
    /// These three are by run.
    pub trust: Vec<Trust>,
    pub strays: Vec<Vec<Signature>>,
    groups: Vec<Vec<MassGroup>>,
    pub runners: Vec<Runner>,
    broken_together: HashMap<Ix, TestSet>,
    followers: Followers,
}

impl Machines {
    pub fn new(field: &Field, jobs: &Jobs) -> Self {
        let neighbours = Neighbours::new(field);
        let groups = mass::find(field, &neighbours);
        let trust_of = |groups: &Vec<MassGroup>| {
            if groups.iter().all(|group| group.reproduced) { Trust::Trusted } else { Trust::Void }
        };
        let mut trust = Vec::from_iter(groups.iter().map(trust_of));
        let strays = runners::strays(field, &trust);
        let followers = followers::find(field);
        let runners = runners::find(field, jobs, &strays, &followers, &mut trust);
        let broken_together = mass::broken_together(field, &neighbours);
        Self { trust, strays, groups, runners, broken_together, followers }
    }

    /// What a test's failure in a run can be evidence of, going by the failures around it.
    pub fn kind(&self, run: Ix, row: &Row) -> Kind {
        let group = self.group(run, row.signature).filter(|group| group.tests.contains(row.test.0));
        let broke_with_many =
            || self.broken_together.get(&run).is_some_and(|tests| tests.contains(row.test.0));
        match group {
            _ if self.follows_its_runner(run, Some(row.test)) => Kind::Runner,
            Some(group) if group.reproduced => Kind::Together { total: group.total },
            Some(_) => Kind::Lost,
            None if broke_with_many() => Kind::Together { total: false },
            None => Kind::Plain,
        }
    }

    /// `None` is the job as a whole.
    pub fn follows_its_runner(&self, run: Ix, test: Option<TestId>) -> bool {
        self.followers.get(&run).is_some_and(|tests| tests.contains(&test))
    }

    /// Whether a failure is part of a mass failure that another run repeats.
    pub fn is_reproduced(&self, hit: Hit) -> bool {
        self.group(hit.run, hit.signature).is_some_and(|group| group.reproduced)
    }

    /// The reason for a failure that is no result, as far as no history is needed for it.
    pub fn reason(&self, placed: &Placed, hit: Hit) -> Option<Reason> {
        Some(match (hit.kind, self.trust[hit.run]) {
            (Kind::Plain | Kind::Together { .. }, _) => return None,
            (Kind::Machine, _) => Reason::MachineFault,
            (Kind::Runner, _) => {
                let runner =
                    self.runners.iter().find(|runner| runner.runs.binary_search(&hit.run).is_ok());
                let name = runner.map(|runner| &runner.name).or(placed.run().runner.as_ref());
                Reason::FollowsRunner { name: name.cloned().unwrap_or_default() }
            }
            (Kind::Lost, Trust::Suspect(runner)) => {
                Reason::BadRunner { name: self.runners[runner].name.clone() }
            }
            (Kind::Lost, _) => {
                let tests = self.group(hit.run, hit.signature).map_or(0, |group| group.tests.len());
                Reason::FailedTogether { tests }
            }
        })
    }

    fn group(&self, run: Ix, signature: Signature) -> Option<&MassGroup> {
        self.groups[run].iter().find(|group| group.signature == signature)
    }
}
