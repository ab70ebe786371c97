//! Judges a project's recent history: what the machines caused, what is flaky, what broke, and
//! whose fault each failure is. docs/judging.md gives the method.
//!
//! Findings are a pure function of the ledger and the memory, worked out whole each time, so the order in which
//! runs arrived cannot show in them.

mod breakages;
pub mod calendar;
mod causes;
mod change_points;
mod coverage;
mod darkness;
mod delivery;
mod episodes;
mod evidence;
mod failures;
mod field;
mod followers;
mod ledger;
mod lists;
mod machines;
mod mass;
mod memory;
mod missing_tests;
pub mod past;
mod presence;
mod pushes;
mod quarantines;
mod reason;
mod records;
mod renames;
mod reverts;
mod revivals;
mod runners;
mod series;
mod sharing;
pub mod slowdowns;
mod states;
mod summaries;
#[cfg(test)]
mod tests;
pub mod trends;
mod usual_jobs;

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};

use crate::model::ids::{JobId, RunId};
use crate::model::job::Jobs;
use crate::model::run::Run;
use crate::model::signature::Signature;
use crate::text::glob::Glob;
use field::Field;
use machines::Machines;
use memory::Past;
use presence::Presence;
use records::Lanes;

pub use breakages::{Breakage, CulpritRange};
pub use coverage::{Coverage, Inherited, skips};
pub use darkness::{Dark, Dimming};
pub use delivery::{Outage, Wait};
pub use episodes::Basis;
pub use failures::Failure;
pub use field::{Ix, Lane, Machine, Origin, Placed, Position, Trunk};
pub use ledger::{Entry, Folio, Ledger, Row, TestSet, WINDOW_DAYS};
pub use lists::{Cost, Flaking, Regression, SECONDS_PER_HELD_PULL, SetupChange};
pub use machines::Trust;
pub use memory::{LastingRegression, MEMORY_DAYS, Memory, PastFlake, WeekMemory, WeekOfTests};
pub use missing_tests::MissingTests;
pub use quarantines::{Quarantines, Recovery};
pub use reason::Reason;
pub use records::{Record, Subject};
pub use revivals::Revivals;
pub use runners::{BadPeriod, LONGEST_GAP, Runner};
pub use series::{Hit, Proof};
pub use states::InJob;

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

/// One tracked branch with its pulls.
#[derive(Debug)]
struct BranchFindings {
    trusted: Presence,
    /// For each test or job that failed at least once.
    records: HashMap<Subject, Arc<Record>>,
    /// The same without the sketches, which can be most of them.
    judged: Vec<(Subject, Arc<Record>)>,
    pushes: pushes::Pushes,
    past: HashMap<Subject, Past>,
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
    /// The present id of each job that was renamed.
    renames: HashMap<JobId, JobId>,
    /// The tests that tracked branches had before the window.
    earlier_tests: TestSet,
    /// By run, once asked for.
    briefs: Vec<OnceLock<failures::Brief>>,
}

impl Findings {
    pub fn new(mut ledger: Ledger, memory: &Memory, jobs: Jobs, settings: Settings) -> Self {
        let renames = renames::apply(&mut ledger, &jobs, &settings);
        let field = Field::new(&ledger, &jobs, &settings);
        let mut findings = Self {
            machines: Machines::new(&field, &jobs),
            summaries: summaries::find(&field, &jobs, &settings),
            by_id: field.runs.iter().map(|placed| placed.run().id).zip(0..).collect(),
            briefs: vec![OnceLock::new(); field.runs.len()],
            branches: Vec::new(),
            earlier_tests: memory.tests_before(ledger.start),
            renames,
            field,
            ledger,
            jobs,
            settings,
        };
        for branch in 0..findings.field.trunks.len() {
            let trusted = Presence::of_branch(&findings.field, &findings.machines.trust, branch);
            let name = &findings.field.trunks[branch].name;
            let past = memory.before(name, findings.ledger.start, &findings.renames);
            let records = findings.judge_branch(branch, &trusted, &past);
            let pushes = pushes::Pushes::new(&findings.field, branch);
            let judged = records.iter().filter(|(_, record)| record.lanes != Lanes::None);
            let judged = judged.map(|(&subject, record)| (subject, record.clone())).collect();
            findings.branches.push(BranchFindings { trusted, records, judged, pushes, past });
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
    pub fn is_stray(&self, run: Ix, signature: Signature) -> bool {
        self.machines.strays[run].contains(&signature)
    }

    /// Whether a job goes on under another name.
    pub fn is_renamed(&self, job: JobId) -> bool {
        self.renames.contains_key(&job)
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
