//! A branch's runs grouped by the push that they tested, to learn which jobs usually run.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::indexes::{BranchIdx, RunIdx};
use super::records::failed_as_a_whole;
use super::run_index::{Origin, RunIndex};
use crate::model::enums::RunState;
use crate::model::ids::{CommitId, JobId};
use crate::model::run::Run;
use crate::model::time::Time;

/// The runs of one commit for one pull or branch.
#[derive(Debug)]
pub struct Push {
    pub origin: Origin,
    pub runs: Vec<RunIdx>,
    pub active_at: Time,
    /// The jobs that ran, each with a run, unless something cut the push short or it is a fork's.
    /// Nightlies are left out.
    pub jobs: Option<Vec<(JobId, RunIdx)>>,
}

/// With each commit's number on its branch.
pub type RunsByCommit = Vec<(usize, Vec<RunIdx>)>;

/// The pushes to one branch and its pulls.
#[derive(Debug, Default)]
pub struct Pushes {
    /// In the order of the branch's commits.
    pub main: Vec<Push>,
    /// These two by their first run.
    pub pulls: Vec<Push>,
    pub queued: Vec<Push>,
    /// Each job's runs on each commit of `main` that has any, by whether they were scheduled.
    pub by_job: BTreeMap<(JobId, bool), RunsByCommit>,
    /// The commits of `main` on which each workflow ran to its end, likewise.
    pub by_workflow: HashMap<(Option<String>, bool), Vec<usize>>,
}

impl Pushes {
    pub fn new(run_index: &RunIndex, branch: BranchIdx) -> Self {
        let mut grouped = HashMap::<(Origin, CommitId), Vec<RunIdx>>::default();
        for (index, indexed) in run_index.iter().filter(|(_, indexed)| indexed.branch == branch) {
            grouped.entry((indexed.origin, indexed.commit.id)).or_default().push(index);
        }
        let mut pushes = Self::default();
        for ((origin, _), runs) in grouped {
            let all = || runs.iter().map(|&run| run_index.runs[run].run());
            let by_day = || all().filter(|run| !run.is_scheduled());
            let has_skips = by_day().any(|run| run.state == RunState::Skipped);
            let cuts_short = |run: &Run| {
                is_unfinished(run) || (run.is_failing() && (has_skips || failed_as_a_whole(run)))
            };
            let counts =
                by_day().next().is_some() && !by_day().any(|run| run.fork || cuts_short(run));
            let jobs = counts.then(|| {
                let has_run = |run: &Run| !run.is_scheduled() && run.state != RunState::Skipped;
                let own = runs
                    .iter()
                    .map(|&run| (run_index.runs[run].run(), run))
                    .filter(|(run, _)| has_run(run));
                own.map(|(run, index)| (run.job, index)).collect()
            });
            let active_at = all().map(|run| run.active_at).max().unwrap_or_default();
            let is_queued = all().any(|run| run.merge_queue().is_some());
            let push = Push { origin, runs, active_at, jobs };
            match origin {
                Origin::Main(_) => pushes.main.push(push),
                _ if is_queued => pushes.queued.push(push),
                Origin::Pull(_) => pushes.pulls.push(push),
                Origin::Side(_) => {}
            }
        }
        pushes.main.sort_by_key(|push| run_index.runs[push.runs[0]].position);
        pushes.pulls.sort_by_key(|push| push.runs[0]);
        pushes.queued.sort_by_key(|push| push.runs[0]);
        pushes.index_main(run_index);
        pushes
    }

    fn index_main(&mut self, run_index: &RunIndex) {
        for (commit, push) in self.main.iter().enumerate() {
            let mut has_ended = HashMap::<_, bool>::default();
            for &index in &push.runs {
                let run = run_index.runs[index].run();
                *has_ended.entry((&run.workflow, run.is_scheduled())).or_insert(true) &=
                    !is_unfinished(run);
                let commits = self.by_job.entry((run.job, run.is_scheduled())).or_default();
                match commits.last_mut().filter(|(last, _)| *last == commit) {
                    Some((_, runs)) => runs.push(index),
                    None => commits.push((commit, vec![index])),
                }
            }
            for ((workflow, nightly), _) in
                has_ended.into_iter().filter(|&(_, has_ended)| has_ended)
            {
                self.by_workflow.entry((workflow.clone(), nightly)).or_default().push(commit);
            }
        }
    }
}

fn is_unfinished(run: &Run) -> bool {
    run.standing.latest && (run.awaited || run.build_open || run.state == RunState::Cancelled)
}
