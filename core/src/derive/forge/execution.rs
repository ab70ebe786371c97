//! One execution of a job, put together from its sightings.

use super::{BuildFact, Facts, JobFact};
use crate::model::enums::RunState;
use crate::model::params::Params;
use crate::model::run::WHOLE_WORKFLOW;

pub struct Execution {
    pub params: Params,
    /// Its build has more to run, though none of its known jobs is waiting.
    pub build_open: bool,
    pub build_ended: bool,
}

impl JobFact {
    /// Takes in another sighting of the same execution. A late `queued` undoes no `completed`.
    pub(super) fn absorb(&mut self, other: &Self) {
        let (newer, older) = if other.state > self.state {
            (other.clone(), self.clone())
        } else {
            (self.clone(), other.clone())
        };
        *self = Self {
            // A job's own word on its name and build outranks its check run's, which comes second.
            id: std::mem::take(&mut self.id),
            name: std::mem::take(&mut self.name),
            url: self.url.take().or(other.url.clone()),
            build: self.build.take().or(other.build.clone()),
            workflow: self.workflow.take().or(other.workflow.clone()),
            suite: newer.suite.or(older.suite),
            file: newer.file.or(older.file),
            event: newer.event.or(older.event),
            place: newer.place.or(&older.place),
            attempt: newer.attempt.max(older.attempt),
            state: newer.state,
            conclusion: newer.conclusion,
            queued_at: newer.queued_at.or(older.queued_at),
            started_at: newer.started_at.or(older.started_at),
            finished_at: newer.finished_at.or(older.finished_at),
            runner: newer.runner.or(older.runner),
            pool: newer.pool.or(older.pool),
        };
    }

    pub(super) fn is_finished(&self) -> bool {
        self.state.is_some_and(RunState::is_finished)
    }
}

/// A partial re-run lists the jobs that it did not run again, with their old times and results.
pub fn drop_copies(jobs: &mut Vec<JobFact>) {
    let all = jobs.clone();
    jobs.retain(|job| {
        !all.iter().any(|original| {
            original.attempt < job.attempt
                && original.id != job.id
                && job.finished_at.is_some()
                && (&original.build, &original.name, original.state)
                    == (&job.build, &job.name, job.state)
                && (original.started_at, original.finished_at) == (job.started_at, job.finished_at)
        })
    });
}

impl Facts<'_> {
    pub(super) fn execution(&self, job: JobFact, build: Option<&BuildFact>) -> Execution {
        let unknown = BuildFact::default();
        let build = build.unwrap_or(&unknown);
        let event = job.event.or(build.event.clone());
        let place = self.place(event.as_deref(), &build.place.clone().or(&job.place));
        let params = Params {
            id: Some(job.id),
            job: Some(job.name),
            workflow: build.name.clone().or(job.workflow),
            workflow_file: build.file.clone().or(job.file),
            event,
            build: Some(build.id.clone()).filter(|id| !id.is_empty()).or(job.build),
            attempt: Some(job.attempt.max(1)),
            state: job.state,
            queued_at: job.queued_at,
            started_at: job.started_at,
            finished_at: job.finished_at,
            runner: job.runner,
            pool: job.pool,
            url: job.url.or(build.url.clone()),
            branch: place.branch,
            pr: place.pr,
            fork: place.fork.then_some(true),
            base: place.base,
            base_branch: place.base_branch,
            ..Params::default()
        };
        Execution { params, build_open: false, build_ended: false }
    }

    /// A skipped check for each workflow that a path filter left out, unless it ran after all.
    pub(super) fn workflows_left_out(&self, known: &[Execution]) -> Vec<Execution> {
        let has_run = |workflow: &BuildFact| {
            known.iter().any(|execution| execution.params.workflow == workflow.name)
        };
        let skip = |workflow: &&BuildFact| {
            let job = JobFact {
                id: format!("left out {}", workflow.file.as_deref().unwrap_or_default()),
                name: WHOLE_WORKFLOW.into(),
                state: Some(RunState::Skipped),
                ..JobFact::default()
            };
            self.execution(job, Some(workflow))
        };
        self.left_out.iter().filter(|workflow| !has_run(workflow)).map(skip).collect()
    }

    /// Whether a later build of the same workflow has passed on this commit.
    fn is_replaced(&self, build: &BuildFact) -> bool {
        self.builds.iter().any(|other| {
            (&other.file, &other.event, other.place.pr)
                == (&build.file, &build.event, build.place.pr)
                && (other.id.len(), &other.id) > (build.id.len(), &build.id)
                && other.state == Some(RunState::Passed)
        })
    }

    /// The executions of one build, with the build's own word on whether they are all there.
    pub(super) fn executions_of(
        &self,
        jobs: Vec<JobFact>,
        build: Option<&BuildFact>,
    ) -> Vec<Execution> {
        let state = build.and_then(|build| build.state);
        let is_open = state.is_some_and(|state| !state.is_finished());
        let all_finished = jobs.iter().all(JobFact::is_finished);
        let is_latest = |job: &&JobFact| {
            !jobs.iter().any(|other| other.name == job.name && other.attempt > job.attempt)
        };
        let is_explained = jobs.iter().filter(is_latest).any(|job| match job.state {
            Some(RunState::Failed | RunState::Cancelled) => true,
            Some(RunState::Unknown) => state != Some(RunState::Failed),
            _ => false,
        });
        // A workflow that cannot start has no jobs, and a delivery can be lost: then the build
        // itself stands in, so that its failure or its wait is not hidden.
        let stand_in = build.filter(|build| !self.is_replaced(build)).filter(|_| match state {
            Some(RunState::Failed | RunState::Cancelled | RunState::Unknown) => {
                !is_explained && all_finished
            }
            Some(RunState::Passed) | None => false,
            Some(_) => jobs.is_empty(),
        });
        let stand_in = stand_in.map(|build| JobFact {
            id: format!("build {}", build.id),
            name: WHOLE_WORKFLOW.into(),
            attempt: build.attempt,
            state,
            queued_at: build.queued_at,
            ..JobFact::default()
        });
        let executions = jobs.into_iter().chain(stand_in).map(|job| self.execution(job, build));
        executions
            .map(|execution| Execution {
                build_open: is_open && all_finished,
                build_ended: state.is_some() && !is_open && all_finished,
                ..execution
            })
            .collect()
    }
}
