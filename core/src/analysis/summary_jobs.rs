//! Summary jobs, which fail because others did.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;

use super::Settings;
use super::run_index::{IndexedRun, RunIndex};
use crate::model::enums::RunState;
use crate::model::ids::JobId;
use crate::model::job::Jobs;
use crate::text::pattern;

const MIN_FAILURES: usize = 5;

static SUMMARY_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let all_pass = r"all[-_ ]?(required[-_ ])?(checks|jobs|tests)?[-_ ]?(pass(ed)?|green|done|ok)";
    let status = r"(ci|checks|workflow)[-_ ](ok|status|success|result|gate)";
    pattern(&format!(r"(?i)(^|[-_ /])(summary|steady[-_ ]gate|{all_pass}|{status})$"))
});

/// What a job's runs did beside the other jobs of their builds.
#[derive(Default)]
struct JobBehaviour {
    has_tests: bool,
    failures: usize,
    /// It has failed when no other did, or passed or started before another's failure.
    is_independent: bool,
    /// The jobs that were the only other failure when it failed.
    followed: HashSet<JobId>,
}

/// By configuration, by name, or by a history of failing after, and only after, some other job.
pub fn find(run_index: &RunIndex, jobs: &Jobs, settings: &Settings) -> HashSet<JobId> {
    let mut builds = HashMap::<_, Vec<&IndexedRun>>::default();
    for indexed in run_index.runs.iter().filter(|indexed| indexed.run().attempt == 1) {
        let run = indexed.run();
        builds
            .entry((run.commit, indexed.origin, &run.workflow, &run.build))
            .or_default()
            .push(indexed);
    }
    let mut behaviours = HashMap::<JobId, JobBehaviour>::default();
    for build in builds.values() {
        let is_red = |indexed: &&&IndexedRun| {
            matches!(indexed.run().state, RunState::Failed | RunState::Cancelled)
        };
        let reds: Vec<&&IndexedRun> =
            build.iter().filter(|indexed| indexed.is_evidence()).filter(is_red).collect();
        for indexed in build.iter().filter(|indexed| indexed.is_evidence()) {
            let run = indexed.run();
            let behaviour = behaviours.entry(indexed.lane.job).or_default();
            behaviour.has_tests |= run.tests_run() > 0;
            let others = || reds.iter().map(|red| red.run()).filter(|other| other.job != run.job);
            match (run.state, others().next()) {
                (RunState::Failed, None) => behaviour.is_independent = true,
                (RunState::Failed, Some(first)) => {
                    behaviour.failures += 1;
                    behaviour.is_independent |=
                        !others().any(|other| run.timed && other.active_at <= run.at);
                    behaviour
                        .followed
                        .extend(others().all(|other| other.job == first.job).then_some(first.job));
                }
                (RunState::Passed, _) => {
                    behaviour.is_independent |=
                        others().any(|other| other.state == RunState::Failed)
                }
                _ => {}
            }
        }
    }
    let is_summary = |&(id, job): &(JobId, &crate::model::job::Job)| {
        let none = JobBehaviour::default();
        let behaviour = behaviours.get(&id).unwrap_or(&none);
        let is_named = SUMMARY_NAME.is_match(&job.name);
        let follows = !behaviour.is_independent
            && behaviour.failures >= MIN_FAILURES
            && behaviour.followed.len() >= 2;
        settings.summary_jobs.iter().any(|glob| glob.matches_job(Some(&job.workflow), &[&job.name]))
            || (!behaviour.has_tests && (is_named || follows))
    };
    jobs.iter().filter(is_summary).map(|(id, _)| id).collect()
}
