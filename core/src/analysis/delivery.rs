//! What CI cost in time: how long a branch was broken, how long verdicts took, and what was lost.

use std::collections::BTreeMap;

use super::indexes::BranchIdx;
use super::{Analysis, IndexedRun, Origin, Reason, RunIdx, Subject, Trust};
use crate::model::enums::{Cause, Health, RunState};
use crate::model::ids::CommitId;
use crate::model::job_result::job_result;
use crate::model::run::Run;
use crate::model::time::Time;

/// A time in which at least one job was red on the branch through the code's fault.
#[derive(Clone, Copy, Debug)]
pub struct Outage<'a> {
    pub first_red: &'a IndexedRun,
    pub from: Time,
    /// The run that passed last, and when it ended; or the run with which a red job counts as removed.
    pub repair: Option<(&'a IndexedRun, Time)>,
}

/// One push to a pull whose first attempts have all ended.
#[derive(Debug)]
pub struct Wait<'a> {
    pub pull: u32,
    pub runs: Vec<&'a IndexedRun>,
    pub from: Time,
    pub until: Time,
}

impl Analysis {
    /// Oldest first. A job is red from the end of its failing run until the end of its next pass.
    pub fn outages(
        &self,
        branch: BranchIdx,
        is_required: impl Fn(&Run) -> bool,
    ) -> Vec<Outage<'_>> {
        let mut lanes = BTreeMap::<_, BTreeMap<_, Vec<&IndexedRun>>>::new();
        for indexed in
            self.runs().iter().filter(|indexed| indexed.on_main() && indexed.branch == branch)
        {
            if is_required(indexed.run()) && !self.is_summary(indexed.lane.job) {
                lanes
                    .entry(indexed.lane)
                    .or_default()
                    .entry(indexed.position)
                    .or_default()
                    .push(indexed);
            }
        }
        let mut all = Vec::new();
        for commits in lanes.into_values() {
            let last = commits.values().flatten().next_back().map(|indexed| indexed.run());
            let removal = last.and_then(|run| self.removed_by(branch, run.job, run.is_scheduled()));
            let mut open: Option<Outage<'_>> = None;
            for indexed in commits.into_values() {
                let runs: Vec<&Run> = indexed.iter().map(|indexed| indexed.run()).collect();
                let ended = runs.iter().map(|run| run.active_at).max().unwrap_or_default();
                let worst = self.worst_cause(runs.iter().copied());
                match (job_result(&runs), worst) {
                    (Some(Health::Failing), Some(cause)) if cause.blocks(true) => {
                        open.get_or_insert(Outage {
                            first_red: indexed[0],
                            from: ended,
                            repair: None,
                        });
                    }
                    (Some(Health::Passing), _)
                    | (Some(Health::Failing), Some(Cause::Flaky | Cause::Quarantined)) => {
                        all.extend(open.take().map(|outage| Outage {
                            repair: Some((indexed[0], ended.max(outage.from))),
                            ..outage
                        }));
                    }
                    _ => {}
                }
            }
            all.extend(open.map(|outage| Outage {
                repair: removal.map(|indexed| (indexed, indexed.run().active_at.max(outage.from))),
                ..outage
            }));
        }
        all.sort_by_key(|outage| outage.from);
        let end = |outage: &Outage<'_>| outage.repair.map_or(Time(i64::MAX), |(_, at)| at);
        all.dedup_by(|later, earlier| {
            let overlaps = later.from <= end(earlier);
            if overlaps && end(later) > end(earlier) {
                earlier.repair = later.repair;
            }
            overlaps
        });
        all
    }

    /// Only pushes whose runs give their own times.
    pub fn waits(&self) -> Vec<Wait<'_>> {
        let mut pushes = BTreeMap::<(u32, CommitId), Vec<&IndexedRun>>::new();
        for indexed in self.runs().iter().filter(|indexed| {
            indexed.run().attempt == 1 && indexed.run().state != RunState::Skipped
        }) {
            if let Origin::Pull(number) = indexed.origin {
                pushes.entry((number, indexed.commit.id)).or_default().push(indexed);
            }
        }
        let wait = |((pull, _), runs): ((u32, CommitId), Vec<_>)| {
            let runs: Vec<&IndexedRun> = runs;
            let all = || runs.iter().map(|indexed| indexed.run());
            let span = all().map(Run::queued_at).min().zip(all().map(Run::ended_at).max());
            let (from, until) =
                span.filter(|_| all().all(|run| run.timed && run.is_decided() && !run.awaited))?;
            Some(Wait { pull, runs, from, until })
        };
        pushes.into_iter().filter_map(wait).collect()
    }

    /// Why a failed run that was run again was wasted: `flaky` or `infra`. `None` if the code failed it.
    pub fn waste(&self, index: RunIdx) -> Option<Cause> {
        let summary = &self.runs()[index].summary;
        let run = self.run(index);
        if run.state != RunState::Failed || run.standing.latest || self.is_summary(run.job) {
            return None;
        }
        let subjects = summary
            .failed_results
            .iter()
            .filter(|result| result.hard)
            .map(|result| Subject::Test(result.test));
        let reasons: Vec<&Reason> = subjects
            .chain([Subject::whole(run)])
            .filter_map(|subject| self.reason(run, subject))
            .collect();
        let any = |cause: Cause| reasons.iter().any(|reason| reason.cause() == cause);
        match run.standing.passed_on_rerun {
            _ if reasons.iter().any(|reason| matches!(reason, Reason::MadeFlaky { .. })) => None,
            true if self.trust(index) != Trust::Trusted || any(Cause::Infra) => Some(Cause::Infra),
            true => Some(Cause::Flaky),
            false => reasons
                .iter()
                .map(|reason| reason.cause())
                .min()
                .filter(|cause| matches!(cause, Cause::Infra | Cause::Flaky)),
        }
    }
}
