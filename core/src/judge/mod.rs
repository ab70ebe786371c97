//! Judges a project's recent history: what the machines caused, what is flaky, what broke, and
//! whose fault each failure is. docs/judging.md gives the method.
//!
//! Findings are a pure function of the ledger, worked out whole each time, so the order in which
//! runs arrived cannot show in them.

mod breakages;
mod causes;
mod coverage;
mod darkness;
mod delivery;
mod evidence;
mod failures;
mod field;
mod ledger;
mod lists;
mod mass;
mod presence;
mod pushes;
mod quarantines;
mod reason;
mod records;
mod revivals;
mod runners;
mod series;
mod states;
mod summaries;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};

pub use breakages::Breakage;
pub use coverage::{Coverage, Inherited};
pub use darkness::{Dark, Dimming};
pub use delivery::{Outage, Wait};
pub use failures::Failure;
pub use field::{Ix, Lane, Machine, Origin, Placed, Position, Trunk};
pub use ledger::{Entry, Folio, Ledger, Row, TestSet, WINDOW_DAYS};
pub use lists::{Cost, Flaking, Regression, SECONDS_PER_HELD_PULL, SetupChange};
pub use quarantines::{Quarantines, Recovery};
pub use reason::Reason;
pub use records::{Record, Subject};
pub use revivals::Revivals;
pub use runners::{BadPeriod, LONGEST_GAP, Runner};
pub use series::{Hit, Proof};
pub use states::InJob;

use crate::ids::{JobId, RunId};
use crate::job::Jobs;
use crate::rules::Glob;
use crate::run::Run;
use field::Field;
use mass::MassGroup;
use presence::Presence;
use records::Lanes;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub default_branch: String,
    /// Tracked besides the default branch.
    pub branches: Vec<Glob>,
    pub summaries: Vec<Glob>,
    /// A flake is excused only if it is very usual.
    pub strict: bool,
    pub quarantines: Quarantines,
}

impl Settings {
    pub fn tracks(&self, branch: &str) -> bool {
        branch == self.default_branch || self.branches.iter().any(|glob| glob.matches(branch))
    }
}

/// Only trusted runs are evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    Trusted,
    /// It ran on this runner while that was bad.
    Suspect(usize),
    /// It had a mass failure that no other run repeats.
    Void,
}

/// What the machines did, on all branches.
#[derive(Debug, Default)]
struct Machines {
    trust: Vec<Trust>,
    groups: Vec<Vec<MassGroup>>,
    strays: Vec<Vec<i64>>,
    runners: Vec<Runner>,
    /// The changes that lost a run to each signature.
    voided: HashMap<i64, HashSet<Origin>>,
}

impl Machines {
    fn new(field: &Field, jobs: &Jobs) -> Self {
        let groups = mass::find(field);
        let mut trust = vec![Trust::Trusted; groups.len()];
        let mut voided = HashMap::<i64, HashSet<Origin>>::default();
        for (run, placed) in field.runs.iter().enumerate() {
            for group in groups[run].iter().filter(|group| !group.reproduced) {
                trust[run] = Trust::Void;
                voided
                    .entry(group.signature)
                    .or_default()
                    .extend(placed.is_evidence().then_some(placed.origin));
            }
        }
        let strays = runners::strays(field, &trust);
        let runners = runners::find(field, jobs, &strays, &mut trust);
        Self { trust, groups, strays, runners, voided }
    }

    fn died_together(&self, placed: &Placed, hit: Hit) -> Reason {
        let group = self.groups[hit.run].iter().find(|group| group.signature == hit.signature);
        let others = self.voided.get(&hit.signature).into_iter().flatten();
        Reason::DiedTogether {
            tests: group.map_or(0, |group| group.tests.len()),
            seen: others.filter(|&&origin| origin != placed.origin).count(),
        }
    }
}

/// One tracked branch with its pulls.
#[derive(Debug)]
struct BranchFindings {
    trusted: Presence,
    /// For each test or job that failed at least once.
    records: HashMap<Subject, Arc<Record>>,
    /// The same without the sketches, which can be most of them.
    judged: Vec<(Subject, Arc<Record>)>,
    pushes: pushes::Pushes,
}

#[derive(Debug)]
pub struct Findings {
    pub ledger: Ledger,
    pub jobs: Jobs,
    pub settings: Settings,
    field: Field,
    machines: Machines,
    summaries: HashSet<JobId>,
    branches: Vec<BranchFindings>,
    by_id: HashMap<RunId, Ix>,
    /// By run, once asked for.
    briefs: Vec<OnceLock<failures::Brief>>,
}

impl Findings {
    pub fn new(ledger: Ledger, jobs: Jobs, settings: Settings) -> Self {
        let field = Field::new(&ledger, &jobs, &settings);
        let mut findings = Self {
            machines: Machines::new(&field, &jobs),
            summaries: summaries::find(&field, &jobs, &settings),
            by_id: field.runs.iter().map(|placed| placed.run().id).zip(0..).collect(),
            briefs: vec![OnceLock::new(); field.runs.len()],
            branches: Vec::new(),
            field,
            ledger,
            jobs,
            settings,
        };
        for branch in 0..findings.field.trunks.len() {
            let trusted = Presence::of_branch(&findings.field, &findings.machines.trust, branch);
            let records = findings.judge_branch(branch, &trusted);
            let pushes = pushes::Pushes::new(&findings.field, branch);
            let judged = records.iter().filter(|(_, record)| record.lanes != Lanes::None);
            let judged = judged.map(|(&subject, record)| (subject, record.clone())).collect();
            findings.branches.push(BranchFindings { trusted, records, judged, pushes });
        }
        findings
    }

    /// Every run of the window, oldest first.
    pub fn runs(&self) -> &[Placed] {
        &self.field.runs
    }

    pub fn run(&self, run: Ix) -> &Run {
        self.field.runs[run].run()
    }

    pub fn index_of(&self, run: &Run) -> Option<Ix> {
        self.by_id.get(&run.id).copied()
    }

    pub fn tests_of(&self, run: Ix) -> &TestSet {
        self.field.ran(run)
    }

    pub fn trust(&self, run: Ix) -> Trust {
        self.machines.trust[run]
    }

    /// Whether a run's failures with this signature include one that no other machine has had.
    pub fn is_stray(&self, run: Ix, signature: i64) -> bool {
        self.machines.strays[run].contains(&signature)
    }

    pub fn runners(&self) -> &[Runner] {
        &self.machines.runners
    }

    pub fn is_summary(&self, job: JobId) -> bool {
        self.summaries.contains(&job)
    }

    /// The default branch first.
    pub fn trunks(&self) -> &[Trunk] {
        &self.field.trunks
    }

    /// The number of the tracked branch with this name.
    pub fn tracked(&self, name: &str) -> Option<usize> {
        self.trunks().iter().position(|trunk| trunk.name == name)
    }

    /// A branch that is not tracked is judged with the default branch.
    pub fn branch(&self, name: &str) -> usize {
        self.tracked(name).unwrap_or(0)
    }

    /// Each lane's trusted runs on the branch itself, in its order.
    pub fn lanes(&self, branch: usize) -> impl Iterator<Item = (Lane, &[(Position, Ix)])> {
        self.branches[branch].trusted.0.iter().map(|runs| (runs.lane, &runs.main[..]))
    }
}
