//! Which targets a commit was tested on, and what it was compared with.

use std::collections::HashSet;

use steady_core::analysis::BranchIdx;
use steady_core::model::commit::Commit;
use steady_core::model::enums::Readiness;
use steady_core::model::ids::JobId;
use steady_core::model::run::Run;
use steady_core::model::target::Target;
use steady_core::model::target_coverage;
use steady_core::model::target_coverage::TargetCoverage;
use steady_core::model::time::Time;

use super::{Scope, TestedCommit, as_of_then};

impl Scope {
    /// Each target that these runs of one commit touch, or that their branch has run on lately.
    pub fn target_coverage(&self, runs: &[Run]) -> Vec<(&Target, Vec<JobId>, TargetCoverage)> {
        let branch = self.analysis.anchor(runs).map_or(BranchIdx::DEFAULT, |anchor| anchor.branch);
        let on_branch = self
            .analysis
            .lanes(branch)
            .filter(|(_, runs)| !runs.is_empty())
            .map(|(lane, _)| lane.job);
        let known: HashSet<JobId> = on_branch.chain(runs.iter().map(|run| run.job)).collect();
        let targets = self.targets().into_iter().filter(|(target, jobs)| {
            !target.is_blank() && jobs.iter().any(|job| known.contains(job))
        });
        let judge = |(target, jobs): (_, Vec<JobId>)| {
            let target_coverage =
                target_coverage::of(runs.iter().filter(|run| jobs.contains(&run.job)));
            (target, jobs, target_coverage)
        };
        targets.map(judge).collect()
    }

    /// The commit of a tracked branch that a pull's runs are held against.
    pub fn base_of(&self, runs: &[Run]) -> Option<&Commit> {
        let anchor = self.analysis.anchor(runs).filter(|anchor| !anchor.on_main())?;
        self.analysis.tracked_branches()[anchor.branch].at(anchor.position).map(|commit| &**commit)
    }

    /// The verdict on the runs that had begun by a time.
    pub fn assess_as_of(&self, push: &TestedCommit, then: Time) -> (Readiness, String) {
        let runs = &push.runs;
        let mut begun: Vec<Run> =
            runs.iter().filter(|run| !run.timed || run.queued_at() <= then).cloned().collect();
        if begun.len() < runs.len() {
            begun = as_of_then(begun);
        }
        for run in begun.iter_mut().filter(|run| run.timed && run.ended_at() > then) {
            (run.state, run.awaited) = (steady_core::model::enums::RunState::Running, true);
        }
        let assessment = self.assess(&TestedCommit {
            commit: push.commit.clone(),
            runs: begun,
            pushed_at: None,
        });
        (assessment.readiness, assessment.reason)
    }
}
