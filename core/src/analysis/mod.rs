//! Analyses a project's recent history: what the machines caused, what is flaky, what broke, and
//! whose fault each failure is. docs/judging.md gives the method for users.
//!
//! `Analysis::new` is a pure function of a `HistoryWindow` (the last 30 days of runs) and a `Memory`
//! (what is remembered of earlier weeks), so the order in which runs arrived cannot show. Its steps:
//!
//! 1. `renames` gives a renamed job its earlier history.
//! 2. `run_index` numbers the runs by time, and gives each a branch, a position there and a machine.
//! 3. `machines` decides which runs and failures say nothing about the code, from `mass_failures`,
//!    `runners` and `runner_failures`. The rest are the `trusted_runs`.
//! 4. `records` then takes each test that failed, and each job that failed with no failed test.
//!    `test_history` lines up its results, `breakages` finds the streaks that flakiness cannot
//!    explain, `causes` gives each failure a `Reason`, and `states` says what the test is now.
//!
//! The other modules answer questions from the result: `failures`, `coverage`, `lists` and so on.
//!
//! Terms:
//!
//! - A **position** is a place on a tracked branch. A pull's run has that of its base.
//! - An **origin** is the change that a run tests: a commit of the branch, or a pull.
//! - A **lane** is a job's runs on pushes, or its nightlies, which run more tests.
//! - A **subject** is what can fail: a test, or a job as a whole.
//! - A **hard** failure had no passing try. A **red** one is also on the branch, is no machine's
//!   fault, and did not pass on the same code.
//! - A **streak** is red commits in a row. A **breakage** is a streak that the code caused, and a
//!   **regression** is a breakage of a test that had passed before.
//! - A **flake** is a failure that neither a breakage nor a machine explains. Flakes that one cause
//!   may explain are one **episode**.
//! - **Evidence** is 1 over the chance of some failures, if the test is only as flaky as it has been.

mod breakages;
pub mod calendar;
mod causes;
mod change_points;
mod coverage;
mod coverage_gaps;
mod delivery;
mod episodes;
mod evidence;
mod failures;
mod history_window;
mod indexes;
mod lists;
mod machines;
mod mass_failures;
mod memory;
mod missing_tests;
mod passing_again;
pub mod past;
mod pushes;
mod quarantines;
mod reason;
mod records;
mod renames;
mod reverts;
mod run_index;
mod runner_failures;
mod runners;
mod sharing;
pub mod slowdowns;
mod states;
mod summary_jobs;
mod test_history;
#[cfg(test)]
mod tests;
pub mod trends;
mod trusted_runs;
mod usual_jobs;

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};

use crate::model::ids::{JobId, RunId};
use crate::model::job::Jobs;
use crate::model::run::Run;
use crate::model::signature::Signature;
use crate::text::glob::Glob;
use machines::Machines;
use memory::Past;
use records::StoredLanes;
use run_index::RunIndex;
use trusted_runs::TrustedRuns;

pub use breakages::{Breakage, CulpritRange};
pub use coverage::{Coverage, Inherited, skips};
pub use coverage_gaps::{CoverageGap, GapKind};
pub use delivery::{Outage, Wait};
pub use episodes::Basis;
pub use failures::Failure;
pub use history_window::{
    CommitRuns, FailedResult, HistoryWindow, RunSummary, TestSet, WINDOW_DAYS,
};
pub use indexes::{BranchIdx, RunIdx};
pub use lists::{Cost, Flaking, Regression, SECONDS_PER_HELD_PULL, SetupChange};
pub use machines::Trust;
pub use memory::{LastingRegression, MEMORY_DAYS, Memory, PastFlake, WeekMemory, WeekOfTests};
pub use missing_tests::MissingTests;
pub use passing_again::PassingAgain;
pub use quarantines::{Quarantines, Recovery};
pub use reason::Reason;
pub use records::{Record, Subject};
pub use run_index::{IndexedRun, Lane, Machine, Origin, Position, TrackedBranch};
pub use runners::{BadPeriod, MAX_CLEAN_RUNS_IN_CHAIN, Runner};
pub use states::TestJobStatus;
pub use test_history::{FailureEvent, Proof};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub default_branch: String,
    /// Tracked besides the default branch.
    pub branches: Vec<Glob>,
    pub summary_jobs: Vec<Glob>,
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
struct BranchAnalysis {
    trusted: TrustedRuns,
    /// For each test or job that failed at least once.
    records: HashMap<Subject, Arc<Record>>,
    /// Those of `records` that the code may have failed. The others can be most of them.
    analysed: Vec<(Subject, Arc<Record>)>,
    pushes: pushes::Pushes,
    past: HashMap<Subject, Past>,
}

/// All that follows from a project's recent history.
#[derive(Debug)]
pub struct Analysis {
    pub history_window: HistoryWindow,
    pub jobs: Jobs,
    pub settings: Settings,
    run_index: RunIndex,
    machines: Machines,
    summary_jobs: HashSet<JobId>,
    branches: Vec<BranchAnalysis>,
    by_id: HashMap<RunId, RunIdx>,
    /// The present id of each job that was renamed.
    renames: HashMap<JobId, JobId>,
    /// The tests that tracked branches had before the window.
    earlier_tests: TestSet,
    /// By run, once asked for.
    failures_by_cause: Vec<OnceLock<failures::FailuresByCause>>,
}

impl Analysis {
    pub fn new(
        mut history_window: HistoryWindow,
        memory: &Memory,
        jobs: Jobs,
        settings: Settings,
    ) -> Self {
        let renames = renames::apply(&mut history_window, &jobs, &settings);
        let run_index = RunIndex::new(&history_window, &jobs, &settings);
        let mut analysis = Self {
            machines: Machines::new(&run_index, &jobs),
            summary_jobs: summary_jobs::find(&run_index, &jobs, &settings),
            by_id: run_index
                .runs
                .iter()
                .map(|indexed| indexed.run().id)
                .zip(run_index.ids())
                .collect(),
            failures_by_cause: vec![OnceLock::new(); run_index.runs.len()],
            branches: Vec::new(),
            earlier_tests: memory.tests_before(history_window.start),
            renames,
            run_index,
            history_window,
            jobs,
            settings,
        };
        for branch in (0..analysis.run_index.tracked_branches.len()).map(BranchIdx) {
            let trusted =
                TrustedRuns::of_branch(&analysis.run_index, &analysis.machines.trust, branch);
            let name = &analysis.run_index.tracked_branches[branch].name;
            let past = memory.before(name, analysis.history_window.start, &analysis.renames);
            let records = analysis.analyse_branch(branch, &trusted, &past);
            let pushes = pushes::Pushes::new(&analysis.run_index, branch);
            let analysed = records.iter().filter(|(_, record)| record.lanes != StoredLanes::None);
            let analysed = analysed.map(|(&subject, record)| (subject, record.clone())).collect();
            analysis.branches.push(BranchAnalysis { trusted, records, analysed, pushes, past });
        }
        analysis
    }

    /// Every run of the window, oldest first.
    pub fn runs(&self) -> &[IndexedRun] {
        &self.run_index.runs
    }

    /// The same, each with its number.
    pub fn indexed_runs(&self) -> impl DoubleEndedIterator<Item = (RunIdx, &IndexedRun)> + Clone {
        self.run_index.iter()
    }

    /// Every tracked branch with its number, the default branch first.
    pub fn indexed_branches(&self) -> impl Iterator<Item = (BranchIdx, &TrackedBranch)> {
        (0..).map(BranchIdx).zip(self.tracked_branches())
    }

    pub fn run(&self, run: RunIdx) -> &Run {
        self.run_index.runs[run].run()
    }

    pub fn index_of(&self, run: &Run) -> Option<RunIdx> {
        self.by_id.get(&run.id).copied()
    }

    pub fn tests_of(&self, run: RunIdx) -> &TestSet {
        self.run_index.ran(run)
    }

    pub fn trust(&self, run: RunIdx) -> Trust {
        self.machines.trust[run]
    }

    /// Whether a run's failures with this signature include one that no other machine has had.
    pub fn is_machine_only(&self, run: RunIdx, signature: Signature) -> bool {
        self.machines.machine_only_failures[run].contains(&signature)
    }

    /// Whether a job goes on under another name.
    pub fn is_renamed(&self, job: JobId) -> bool {
        self.renames.contains_key(&job)
    }

    pub fn runners(&self) -> &[Runner] {
        &self.machines.runners
    }

    pub fn is_summary(&self, job: JobId) -> bool {
        self.summary_jobs.contains(&job)
    }

    /// The default branch first.
    pub fn tracked_branches(&self) -> &[TrackedBranch] {
        &self.run_index.tracked_branches
    }

    /// The number of the tracked branch with this name.
    pub fn tracked(&self, name: &str) -> Option<BranchIdx> {
        self.tracked_branches().iter().position(|tracked| tracked.name == name).map(BranchIdx)
    }

    /// A branch that is not tracked is judged with the default branch.
    pub fn branch(&self, name: &str) -> BranchIdx {
        self.tracked(name).unwrap_or(BranchIdx::DEFAULT)
    }

    /// Each lane's trusted runs on the branch itself, in its order.
    pub fn lanes(&self, branch: BranchIdx) -> impl Iterator<Item = (Lane, &[(Position, RunIdx)])> {
        self.branches[branch].trusted.0.iter().map(|runs| (runs.lane, &runs.main[..]))
    }
}
