//! A commit's runs, grouped by target.

use std::collections::HashSet;

use steady_app::{Body, Check, CheckGroup, Link, Mark, Panel};
use steady_core::model::enums::DeviceOrigin;
use steady_core::model::run::Run;
use steady_core::text::format::{count, duration, list, number};
use steady_store::Senders;

use crate::answers::Scope;
use crate::web::pages::frame::{dotted, job_key};
use crate::web::pages::marks::{run_mark, runs_mark, runs_of};

/// With no more checks than this, none is folded away.
const FEW: usize = 12;

pub fn panel(scope: &Scope, runs: &[Run], senders: &Senders) -> Panel {
    let mut groups = Vec::new();
    for (target, jobs) in scope.targets() {
        let mut own = runs_of(runs, &jobs);
        own.sort_by_cached_key(|&run| {
            (runs_mark(&runs_of(runs, &[run.job])), &run.name, !run.standing.latest, run.attempt)
        });
        let worst = runs_mark(&own);
        let origin = match own.iter().filter_map(|run| run.device_origin).max() {
            Some(DeviceOrigin::Detected) => "detected",
            Some(_) => "not detected",
            None => "",
        };
        let mut anchored = HashSet::new();
        let checks: Vec<Check> =
            own.iter().map(|run| check(scope, run, senders, anchored.insert(run.job))).collect();
        let description = dotted([&target.description(), origin]);
        let open = worst < Mark::Passed || runs.len() <= FEW;
        groups.push((
            worst.min(Mark::Passed),
            CheckGroup { title: target.title(), description, open, checks },
        ));
    }
    groups.retain(|(_, group)| !group.checks.is_empty());
    groups.sort_by_key(|(worst, _)| *worst);
    let note =
        format!("{} on {}, worst first", count(runs.len(), "run"), count(groups.len(), "target"));
    Panel::new(
        "Checks by target",
        Body::Checks(groups.into_iter().map(|(_, group)| group).collect()),
    )
    .anchor("checks")
    .note(note)
    .when_empty("This commit has no runs.")
}

fn check(scope: &Scope, run: &Run, senders: &Senders, is_first_of_job: bool) -> Check {
    let said = |condition: bool, words: String| if condition { words } else { String::new() };
    let shard =
        run.shard.filter(|_| run.name == scope.jobs[run.job].name).map(|shard| match run.shards {
            Some(shards) => format!("shard {shard} of {shards}"),
            None => format!("shard {shard}"),
        });
    let all = run.counts.tests().saturating_add(run.unnamed_passes.unwrap_or(0));
    let tests = match run.counts.failed {
        0 => count(all, "test"),
        failed => format!("{} of {} failed", number(failed), count(all, "test")),
    };
    let is_required = scope.config().requirements().requires_run(run, &scope.jobs);
    let senders = Vec::from_iter(senders.get(&run.id).into_iter().flatten());
    let facts = dotted([
        run.workflow.clone().unwrap_or_default(),
        run.event
            .clone()
            .filter(|event| !matches!(&**event, "push" | "pull_request"))
            .unwrap_or_default(),
        shard.unwrap_or_default(),
        said(run.attempt > 1 || !run.standing.latest, format!("attempt {}", run.attempt)),
        said(!run.standing.latest, "replaced".into()),
        said(!is_required, "optional".into()),
        said(run.has_report, tests),
        said(run.from_log, "read from the log".into()),
        said(run.counts.flaky > 0, format!("{} passed on retry", number(run.counts.flaky))),
        run.queue_seconds
            .filter(|&seconds| seconds >= 1.0)
            .map(|seconds| format!("queued {}", duration(seconds)))
            .unwrap_or_default(),
        run.runner.clone().unwrap_or_default(),
        said(!senders.is_empty(), format!("sent by {}", list(&senders))),
    ]);
    Check {
        anchor: is_first_of_job.then(|| format!("job-{}", job_key(&scope.jobs[run.job]))),
        mark: run_mark(run),
        replaced: !run.standing.latest,
        name: Link::outside(&run.name, run.url.as_deref()),
        duration: run.seconds.filter(|&seconds| seconds > 0.0).map(duration).unwrap_or_default(),
        facts: [facts]
            .into_iter()
            .chain(run.problems.clone())
            .collect::<Vec<_>>()
            .join("\n")
            .trim()
            .into(),
    }
}
