//! Commit statuses: a history of words per context, read as executions.

use std::collections::BTreeMap;

use super::execution::Execution;
use super::{Facts, JobFact, StatusFact};
use crate::digest::Digest;
use crate::model::enums::RunState;

/// The context of Steady's own verdict, which is no evidence.
pub const OWN_CONTEXT: &str = "steady";

impl StatusFact {
    pub(super) fn run_state(&self) -> RunState {
        let says = |starts: &[&str]| starts.iter().any(|start| self.description.starts_with(start));
        match &*self.state {
            // Gitea writes a cancelled job as a failure, and once wrote a skipped one as a success.
            "failure" | "error" if says(&["Has been cancelled", "Canceled after"]) => {
                RunState::Cancelled
            }
            "success" if says(&["Has been skipped"]) || self.description == "Skipped" => {
                RunState::Skipped
            }
            "pending" if says(&["Has started running", "In progress", "Canceling"]) => {
                RunState::Running
            }
            "pending" => RunState::Queued,
            "success" => RunState::Passed,
            "failure" | "error" => RunState::Failed,
            // Neither holds a merge up, and neither shows that anything passed.
            "skipped" | "warning" => RunState::Skipped,
            _ => RunState::Unknown,
        }
    }
}

/// One context's statuses, oldest first, each once though it was both listed and delivered.
/// Times are whole seconds, so only the numbers give the order within one.
pub fn in_order(mut statuses: Vec<&StatusFact>) -> Vec<&StatusFact> {
    statuses.sort_by_key(|status| (!status.listed, status.number));
    let (listed, delivered) = statuses.split_at(statuses.partition_point(|status| status.listed));
    let mut unmatched = listed.to_vec();
    let mut history = listed.to_vec();
    for &status in delivered {
        let is_same = |other: &&StatusFact| {
            (other.at, &other.state, &other.description)
                == (status.at, &status.state, &status.description)
        };
        match unmatched.iter().position(is_same) {
            Some(index) => drop(unmatched.remove(index)),
            None => history.push(status),
        }
    }
    history.sort_by_key(|status| status.at);
    history
}

/// Splits a history into executions: a result ends one, and whatever differs after it is the next.
pub fn split(history: &[&StatusFact]) -> Vec<JobFact> {
    let mut executions: Vec<JobFact> = Vec::new();
    for status in history {
        let state = status.run_state();
        let seen = JobFact {
            state: Some(state),
            queued_at: (state == RunState::Queued).then_some(status.at),
            started_at: (state == RunState::Running).then_some(status.at),
            finished_at: state.is_finished().then_some(status.at),
            url: status.url.clone(),
            ..JobFact::default()
        };
        match executions.last_mut() {
            Some(open) if !open.is_finished() => {
                open.url = seen.url.clone().or(open.url.take());
                open.absorb(&seen);
            }
            Some(last) if (last.state, &last.url) == (seen.state, &seen.url) => {}
            _ => executions.push(seen),
        }
    }
    executions
}

/// The executions of other CI systems, which a forge knows only by their statuses.
pub fn outside_executions<'a>(
    facts: &Facts<'_>,
    statuses: impl Iterator<Item = &'a StatusFact>,
) -> Vec<Execution> {
    let mut by_context = BTreeMap::<&str, Vec<&StatusFact>>::new();
    for status in statuses.filter(|status| !status.context.eq_ignore_ascii_case(OWN_CONTEXT)) {
        by_context.entry(&status.context).or_default().push(status);
    }
    let mut executions = Vec::new();
    for (context, statuses) in by_context {
        for (attempt, job) in (1..).zip(split(&in_order(statuses))) {
            let id = format!("status {}", Digest::of(&[context]).short_hex());
            // Such a system says `pending` from its start, so that is no time in a queue.
            let started_at = job.queued_at.or(job.started_at);
            let job =
                JobFact { id, name: context.into(), attempt, started_at, queued_at: None, ..job };
            executions.push(facts.execution(job, None));
        }
    }
    executions
}
