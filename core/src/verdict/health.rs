//! How each job, and so each target, is doing on a branch.
//!
//! A job's health is its latest result, however old, so a commit that did not run it hides nothing.

use std::collections::BTreeMap;

use crate::model::enums::{Cause, Health, RunState};
use crate::model::ids::JobId;
use crate::model::job_result::job_result;
use crate::model::run::{Run, WHOLE_WORKFLOW};
use crate::model::target::Target;

/// One job under one event: a nightly's failure is not cleared by a push that runs less.
#[derive(Debug)]
pub struct JobHealth<'a> {
    pub job: JobId,
    pub health: Health,
    /// The job's runs on the commit that decided. Never empty.
    pub runs: Vec<&'a Run>,
}

impl JobHealth<'_> {
    /// A job that is only ever skipped says nothing about its target.
    pub fn is_tried(&self) -> bool {
        self.runs.iter().any(|run| run.state != RunState::Skipped)
    }
}

/// `commits` holds each commit's runs on the branch, newest commit first. `blame` gives the worst
/// cause among the failures of some runs.
pub fn job_health<'a>(
    commits: impl IntoIterator<Item = &'a [Run]>,
    blame: impl Fn(&[&Run]) -> Option<Cause>,
) -> Vec<JobHealth<'a>> {
    let result = |runs: &[&Run]| match job_result(runs)? {
        Health::Failing => Some(match blame(runs) {
            Some(Cause::Infra) => Health::RunnerFault,
            Some(Cause::Flaky | Cause::Quarantined) => Health::Flaky,
            _ => Health::Failing,
        }),
        health => Some(health),
    };
    let mut series = BTreeMap::<_, Vec<Vec<&Run>>>::new();
    let mut newest_commits = BTreeMap::new();
    for run in commits.into_iter().flatten() {
        // A build that failed as a whole has no job to pass later; its workflow's next run answers it.
        let newest = *newest_commits.entry((&run.workflow, &run.event)).or_insert(run.commit);
        if run.name == WHOLE_WORKFLOW && run.commit != newest {
            continue;
        }
        // Without a total, `(11)` may be a version rather than a shard, and no other answers for it.
        let part = run.shard.filter(|_| run.shards.is_none());
        let commits = series.entry((run.job, &run.event, part)).or_default();
        match commits.last_mut().filter(|runs| runs[0].commit == run.commit) {
            Some(runs) => runs.push(run),
            None => commits.push(vec![run]),
        }
    }
    let judge = |((job, ..), mut commits): ((JobId, _, _), Vec<Vec<&'a Run>>)| {
        let mut results =
            commits.iter().enumerate().filter_map(|(at, runs)| Some((at, result(runs)?)));
        let (at, health) = match results.next() {
            // A run that says nothing does not clear the failure before it.
            Some(blank @ (_, Health::Untested | Health::RunnerFault)) => results
                .find(|(_, health)| !matches!(health, Health::Untested | Health::RunnerFault))
                .filter(|(_, health)| *health == Health::Failing)
                .unwrap_or(blank),
            newest => newest.unwrap_or((0, Health::Untested)),
        };
        JobHealth { job, health, runs: commits.swap_remove(at) }
    };
    series.into_iter().map(judge).collect()
}

/// The worst of a target's jobs.
pub fn target_health(target: &Target, jobs: &[JobHealth<'_>]) -> Health {
    // A job that has a result is not made untested by a first run under another event.
    let is_only_starting = |job: &JobHealth<'_>| {
        job.health == Health::Untested
            && job.runs.iter().all(|run| run.awaited)
            && jobs.iter().any(|other| {
                other.job == job.job
                    && other.runs[0].event != job.runs[0].event
                    && other.health != Health::Untested
            })
    };
    match jobs
        .iter()
        .filter(|job| job.is_tried() && !is_only_starting(job))
        .map(|job| job.health)
        .min()
    {
        Some(Health::Passing | Health::Flaky) if target.emulated => Health::Untested,
        worst => worst.unwrap_or(Health::Untested),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ids::CommitId;
    use crate::testing::runs;

    /// One list of sends per commit, oldest first.
    fn health(target: &Target, commits: &[&[&str]]) -> Health {
        let mut commits: Vec<Vec<Run>> = commits.iter().map(|sends| runs(sends)).collect();
        for (number, runs) in (0..).zip(&mut commits) {
            runs.iter_mut().for_each(|run| run.commit = CommitId(number));
        }
        target_health(target, &job_health(commits.iter().rev().map(Vec::as_slice), |_| None))
    }

    const PASS: &[&str] = &["check state=passed"];
    const FAIL: &[&str] = &["check state=failed"];

    #[test]
    fn the_latest_result_decides() {
        for (commits, expected) in [
            (&[FAIL, PASS][..], Health::Passing),
            (&[PASS, FAIL], Health::Failing),
            (&[FAIL, &["check state=cancelled"], &["check state=queued"]], Health::Failing),
            (&[FAIL, &["check job=docs state=passed"]], Health::Failing),
            (&[&["check state=failed event=schedule"], PASS], Health::Failing),
            (&[FAIL, &["upload shard=1 shards=2 passed=1"]], Health::Failing),
            (&[FAIL, &["upload"]], Health::Failing),
            (
                &[&["check job=t(11) state=failed"], &["check job=t(17) state=passed"]],
                Health::Failing,
            ),
            (&[PASS, &["upload"]], Health::Untested),
            (&[PASS, &["check state=queued event=schedule"]], Health::Passing),
            (&[&["check state=cancelled"]], Health::Untested),
            (&[&["check state=passed", "check job=publish state=skipped"]], Health::Passing),
            (&[], Health::Untested),
        ] {
            assert_eq!(health(&Target::default(), commits), expected, "{commits:?}");
        }
    }

    #[test]
    fn a_workflow_that_could_not_start_is_answered_by_its_next_run() {
        let mut broken = runs(FAIL);
        let mut next = runs(&["check job=unit state=passed"]);
        broken[0].name = WHOLE_WORKFLOW.into();
        next[0].commit = CommitId(2);
        assert_eq!(
            target_health(&Target::default(), &job_health([&broken[..]], |_| None)),
            Health::Failing
        );
        assert_eq!(
            target_health(&Target::default(), &job_health([&next[..], &broken], |_| None)),
            Health::Passing
        );
    }

    #[test]
    fn a_mock_driver_is_not_a_healthy_card() {
        let emulated = Target { emulated: true, ..Target::default() };
        assert_eq!(health(&emulated, &[PASS]), Health::Untested);
        assert_eq!(health(&emulated, &[FAIL]), Health::Failing);
    }
}
