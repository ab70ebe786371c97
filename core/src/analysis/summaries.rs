//! Summary jobs, which fail because others did.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;

use super::Settings;
use super::field::{Field, Placed};
use crate::model::enums::RunState;
use crate::model::ids::JobId;
use crate::model::job::Jobs;
use crate::text::pattern;

const FEWEST_FAILURES: usize = 5;

static SUMMARY_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let all_pass = r"all[-_ ]?(required[-_ ])?(checks|jobs|tests)?[-_ ]?(pass(ed)?|green|done|ok)";
    let status = r"(ci|checks|workflow)[-_ ](ok|status|success|result|gate)";
    pattern(&format!(r"(?i)(^|[-_ /])(summary|steady[-_ ]gate|{all_pass}|{status})$"))
});

/// What a job's runs did beside the other jobs of their builds.
#[derive(Default)]
struct Conduct {
    has_tests: bool,
    failures: usize,
    /// It has failed when no other did, or passed or started before another's failure.
    is_independent: bool,
    /// The jobs that were the only other failure when it failed.
    followed: HashSet<JobId>,
}

/// By configuration, by name, or by a history of failing after, and only after, some other job.
pub fn find(field: &Field, jobs: &Jobs, settings: &Settings) -> HashSet<JobId> {
    let mut builds = HashMap::<_, Vec<&Placed>>::default();
    for placed in field.runs.iter().filter(|placed| placed.run().attempt == 1) {
        let run = placed.run();
        builds
            .entry((run.commit, placed.origin, &run.workflow, &run.build))
            .or_default()
            .push(placed);
    }
    let mut conducts = HashMap::<JobId, Conduct>::default();
    for build in builds.values() {
        let is_red = |placed: &&&Placed| {
            matches!(placed.run().state, RunState::Failed | RunState::Cancelled)
        };
        let reds: Vec<&&Placed> =
            build.iter().filter(|placed| placed.is_evidence()).filter(is_red).collect();
        for placed in build.iter().filter(|placed| placed.is_evidence()) {
            let (run, conduct) = (placed.run(), conducts.entry(placed.lane.job).or_default());
            conduct.has_tests |= run.tests_run() > 0;
            let others = || reds.iter().map(|red| red.run()).filter(|other| other.job != run.job);
            match (run.state, others().next()) {
                (RunState::Failed, None) => conduct.is_independent = true,
                (RunState::Failed, Some(first)) => {
                    conduct.failures += 1;
                    conduct.is_independent |=
                        !others().any(|other| run.timed && other.active_at <= run.at);
                    conduct
                        .followed
                        .extend(others().all(|other| other.job == first.job).then_some(first.job));
                }
                (RunState::Passed, _) => {
                    conduct.is_independent |= others().any(|other| other.state == RunState::Failed)
                }
                _ => {}
            }
        }
    }
    let is_summary = |&(id, job): &(JobId, &crate::model::job::Job)| {
        let none = Conduct::default();
        let conduct = conducts.get(&id).unwrap_or(&none);
        let is_named = SUMMARY_NAME.is_match(&job.name);
        let follows = !conduct.is_independent
            && conduct.failures >= FEWEST_FAILURES
            && conduct.followed.len() >= 2;
        settings.summaries.iter().any(|glob| glob.matches_job(Some(&job.workflow), &[&job.name]))
            || (!conduct.has_tests && (is_named || follows))
    };
    jobs.iter().filter(is_summary).map(|(id, _)| id).collect()
}
