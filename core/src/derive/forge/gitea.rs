//! Gitea: a re-run overwrites its job, so executions are pieced together from the job's
//! sightings, the task list and the history of its status. Their links tie them together.

use std::collections::BTreeMap;

use super::execution::{Execution, drop_copies};
use super::{Facts, JobFact, StatusFact, statuses};
use crate::model::enums::RunState;
use crate::model::time::Time;

/// A status is written a moment after its job ends.
const STATUS_LAG_MS: i64 = 2000;

/// All that was seen of one job of a build.
#[derive(Default)]
struct Sightings<'a> {
    jobs: Vec<&'a JobFact>,
    statuses: Vec<&'a StatusFact>,
}

/// `("6", "0")` from `…/actions/runs/6/jobs/0`. Up to Gitea 1.26 these are the build's number and
/// the job's position, not their ids.
fn link(url: Option<&str>) -> Option<(&str, &str)> {
    let (_, tail) = url?.rsplit_once("/actions/runs/")?;
    Some(tail.split_once("/jobs/").unwrap_or((tail, "")))
}

pub fn executions(facts: &Facts<'_>) -> Vec<Execution> {
    let mut builds = BTreeMap::<&str, BTreeMap<&str, Sightings<'_>>>::new();
    for &job in &facts.jobs {
        let (build, position) =
            link(job.url.as_deref()).unwrap_or((job.build.as_deref().unwrap_or_default(), &job.id));
        builds.entry(build).or_default().entry(position).or_default().jobs.push(job);
    }
    let mut outside = Vec::new();
    for &status in &facts.statuses {
        match link(status.url.as_deref())
            .filter(|(_, position)| !position.is_empty() && status.context.ends_with(')'))
        {
            Some((build, position)) => {
                builds.entry(build).or_default().entry(position).or_default().statuses.push(status)
            }
            None => outside.push(status),
        }
    }
    let other_links =
        facts.builds.iter().map(|build| &build.url).chain(facts.tasks.iter().map(|task| &task.url));
    for (build, _) in other_links.filter_map(|url| link(url.as_deref())) {
        builds.entry(build).or_default();
    }

    let mut executions = statuses::outside_executions(facts, outside.into_iter());
    for (number, jobs) in builds {
        executions.extend(of_build(facts, number, jobs));
    }
    executions
}

fn of_build(
    facts: &Facts<'_>,
    number: &str,
    sightings: BTreeMap<&str, Sightings<'_>>,
) -> Vec<Execution> {
    let is_here =
        |url: &Option<String>| link(url.as_deref()).is_some_and(|(build, _)| build == number);
    let has_id = |id: &String| {
        sightings.values().flat_map(|seen| &seen.jobs).any(|job| job.build.as_ref() == Some(id))
    };
    let build = facts.builds.iter().find(|build| is_here(&build.url) || has_id(&build.id));
    let mut tasks = BTreeMap::<&str, Vec<&JobFact>>::new();
    for &task in facts.tasks.iter().filter(|task| is_here(&task.url)) {
        tasks.entry(&task.name).or_default().push(task);
    }
    let any_task = tasks.values().flatten().next().copied();
    let workflow = build.and_then(|build| build.name.as_deref());
    let described: Vec<(JobFact, Sightings<'_>)> = sightings
        .into_iter()
        .map(|(position, seen)| (describe(&format!("{number}/{position}"), &seen, workflow), seen))
        .collect();

    let mut jobs = Vec::new();
    let mut is_requeued = false;
    for (about, seen) in &described {
        // A task names no job, so it cannot be told which of two namesakes it ran.
        let has_namesake =
            described.iter().filter(|(other, _)| other.name == about.name).count() > 1;
        let tasks = tasks.remove(&*about.name).filter(|_| !has_namesake).unwrap_or_default();
        let (executions, is_waiting) = of_job(about, seen, &tasks);
        jobs.extend(executions);
        is_requeued |= is_waiting;
    }
    for (name, tasks) in tasks {
        let about =
            JobFact { id: format!("{number}/{name}"), name: name.into(), ..JobFact::default() };
        jobs.extend(of_job(&about, &Sightings::default(), &tasks).0);
    }
    for job in &mut jobs {
        job.build.get_or_insert_with(|| format!("#{number}"));
        if let Some(task) = any_task {
            job.file = task.file.clone();
            job.place = job.place.clone().or(&task.place);
        }
    }
    drop_copies(&mut jobs);
    let executions = facts.executions_of(jobs, build).into_iter();
    // All jobs exist from a build's start, and it says `queued` between them: only a re-run is news.
    executions
        .map(|execution| Execution {
            build_open: is_requeued,
            build_ended: execution.build_ended && !is_requeued,
            ..execution
        })
        .collect()
}

/// What holds for all of a job's executions. A context is `workflow / name (event)`.
fn describe(link: &str, seen: &Sightings<'_>, workflow: Option<&str>) -> JobFact {
    let job = seen.jobs.first();
    let context = seen
        .statuses
        .first()
        .and_then(|status| status.context.strip_suffix(')')?.rsplit_once(" ("));
    let (full_name, event) = context.unzip();
    let split = full_name.map(|full| {
        let by_name = || Some((full.strip_suffix(&job?.name)?.strip_suffix("/ ")?, &*job?.name));
        let by_workflow = || Some((workflow?, full.strip_prefix(workflow?)?.strip_prefix(" / ")?));
        let by_slash = || full.strip_prefix("/ ").map(|name| ("", name)).or(full.split_once(" / "));
        by_name().or_else(by_workflow).or_else(by_slash).unwrap_or(("", full))
    });
    JobFact {
        id: job.map_or(link.into(), |job| job.id.clone()),
        name: job.map(|job| &*job.name).or(split.map(|(_, name)| name)).unwrap_or_default().into(),
        build: job.and_then(|job| job.build.clone()),
        workflow: split
            .map(|(workflow, _)| workflow.trim().to_owned())
            .filter(|workflow| !workflow.is_empty()),
        event: event.map(Into::into),
        place: job.map(|job| job.place.clone()).unwrap_or_default(),
        url: job
            .and_then(|job| job.url.clone())
            .or(seen.statuses.first().and_then(|status| status.url.clone())),
        ..JobFact::default()
    }
}

/// A job's executions, and whether it is queued for another.
fn of_job(about: &JobFact, seen: &Sightings<'_>, tasks: &[&JobFact]) -> (Vec<JobFact>, bool) {
    let by_status = statuses::split(&statuses::in_order(seen.statuses.clone()));
    let (started, unstarted): (Vec<&JobFact>, Vec<&JobFact>) =
        seen.jobs.iter().partition(|job| job.started_at.is_some());
    let mut executions = merged_by(started, |job| job.attempt);
    add_tasks(&mut executions, merged_by(tasks.to_vec(), |task| (task.id.len(), task.id.clone())));
    add_statuses(&mut executions, &by_status);
    executions.sort_by_key(|execution| {
        (execution.started_at.or(execution.finished_at), execution.attempt)
    });

    let waits_again =
        by_status.len() > 1 && by_status.last().is_some_and(|last| !last.is_finished());
    let created_at = seen
        .jobs
        .iter()
        .find_map(|job| job.queued_at)
        .or(by_status.first().and_then(|first| first.queued_at));
    if executions.is_empty() {
        // It never started. Only the statuses can say that it was skipped and is now queued again.
        let by_job = unstarted.iter().copied().filter(|job| {
            !waits_again || job.finished_at >= by_status.last().and_then(|last| last.queued_at)
        });
        let outcome = by_job.chain(by_status.last()).max_by_key(|job| job.state);
        let state = outcome.and_then(|job| job.state);
        let attempt = outcome.map_or(0, |job| job.attempt);
        return (vec![JobFact { state, attempt, queued_at: created_at, ..about.clone() }], false);
    }
    let mut previous = 0;
    for execution in &mut executions {
        let attempt = execution.attempt.max(previous + 1);
        let queued_at = created_at.filter(|_| previous == 0);
        let mut whole = about.clone();
        whole.absorb(execution);
        *execution = JobFact {
            attempt,
            queued_at: queued_at.filter(|_| attempt == 1),
            event: about.event.clone().or(whole.event.clone()),
            ..whole
        };
        previous = attempt;
    }
    // A re-run is queued under the number of the last start, and opens an execution only by starting.
    let since_last_start =
        unstarted.iter().filter(|job| job.attempt == previous).map(|job| job.state).max().flatten();
    let last_end = executions.last().and_then(|last| last.finished_at);
    let status_waits = waits_again
        && last_end.is_some()
        && by_status.last().and_then(|last| last.queued_at) > last_end;
    (executions, since_last_start.map_or(status_waits, |state| !state.is_finished()))
}

fn merged_by<K: Ord>(sightings: Vec<&JobFact>, key: impl Fn(&JobFact) -> K) -> Vec<JobFact> {
    let mut merged = BTreeMap::<K, JobFact>::new();
    for seen in sightings {
        merged
            .entry(key(seen))
            .and_modify(|known| known.absorb(seen))
            .or_insert_with(|| seen.clone());
    }
    merged.into_values().collect()
}

fn add_tasks(executions: &mut Vec<JobFact>, tasks: Vec<JobFact>) {
    let mut unclaimed: Vec<usize> = (0..executions.len()).collect();
    // From the newest, since of two executions within one second the job shows the later.
    for task in tasks.into_iter().rev() {
        match unclaimed.iter().rposition(|&index| executions[index].started_at == task.started_at) {
            Some(found) => executions[unclaimed.remove(found)].absorb(&task),
            None => executions.push(task),
        }
    }
    executions.sort_by_key(|execution| {
        (execution.started_at, execution.attempt, execution.id.len(), execution.id.clone())
    });
}

/// A passed or failed status that no known execution accounts for is one more.
fn add_statuses(executions: &mut Vec<JobFact>, by_status: &[JobFact]) {
    let mut unclaimed: Vec<usize> = (0..executions.len()).collect();
    let starts: Vec<Option<Time>> =
        executions.iter().map(|execution| execution.started_at).collect();
    for result in by_status.iter().filter(|seen| seen.is_finished()) {
        let accounts_for = |&index: &usize| {
            let next_start = starts.get(index + 1).copied().flatten();
            starts[index] <= result.finished_at
                && next_start
                    .is_none_or(|start| Some(start.plus_ms(STATUS_LAG_MS)) >= result.finished_at)
                && (!executions[index].is_finished() || executions[index].state == result.state)
        };
        match unclaimed.iter().position(accounts_for) {
            Some(found) => executions[unclaimed.remove(found)]
                .absorb(&JobFact { started_at: None, ..result.clone() }),
            None if matches!(result.state, Some(RunState::Passed | RunState::Failed)) => {
                executions.push(result.clone())
            }
            None => {}
        }
    }
}
