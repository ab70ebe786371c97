//! Targets as cards, and `targets`: all of them by device family.

use std::collections::{HashMap, HashSet};

use steady_app::{Body, Card, Content, Heading, Mark, Panel, Section, Tab, Table, TableRow, spans};
use steady_core::analysis::Failure;
use steady_core::model::enums::{DeviceOrigin, Health};
use steady_core::model::ids::{JobId, RunId};
use steady_core::model::target::Target;
use steady_core::stats::Rate;
use steady_core::text::format::{count, number, percent};

use super::PageResult;
use super::frame::{branch_name, capitalised, dotted};
use crate::answers::{History, Scope, TargetHealth};
use crate::web::WebResult;

pub const STRIP_COMMITS: usize = 16;
pub const PASS_RATE_DAYS: usize = 7;

/// What is said of targets besides their health.
pub struct TargetFacts {
    pass_rates: HashMap<JobId, Rate>,
    origins: HashMap<JobId, DeviceOrigin>,
}

impl TargetFacts {
    pub async fn load(scope: &Scope) -> WebResult<Self> {
        let since = scope.window(PASS_RATE_DAYS).start();
        let pass_rates =
            scope.store().pass_rates(&scope.jobs_on(""), scope.branch(), since).await?;
        Ok(Self { pass_rates, origins: scope.store().device_origins(scope.project.id).await? })
    }

    pub fn pass_rate(&self, jobs: &[JobId]) -> Rate {
        jobs.iter().filter_map(|job| self.pass_rates.get(job)).copied().sum()
    }

    /// Whether the device was seen or only said.
    pub fn origin(&self, target: &TargetHealth<'_>) -> Option<&'static str> {
        Some(match target.job_ids.iter().filter_map(|job| self.origins.get(job)).max()? {
            _ if target.target.emulated => "Emulated",
            DeviceOrigin::Detected => "Detected",
            DeviceOrigin::Given => "Named by the sender",
            DeviceOrigin::Rule => "Named by a rule",
            DeviceOrigin::Name => "Named by the job",
        })
    }

    pub fn card(&self, scope: &Scope, history: &History, target: &TargetHealth<'_>) -> Card {
        let only_named = self
            .origin(target)
            .filter(|origin| origin.starts_with("Named"))
            .map_or("", |_| "not detected");
        Card {
            title: scope.target_link(target.target),
            description: dotted([&target.target.description(), only_named]),
            mark: target.health.into(),
            status: status(target),
            strip: scope.run_strip(
                &history.recent(STRIP_COMMITS),
                &target.job_ids,
                &target.target.title(),
            ),
            finding: finding(scope, target),
            figure: self
                .pass_rate(&target.job_ids)
                .share()
                .map(|share| format!("{} runs pass", percent(share)))
                .unwrap_or_default(),
        }
    }
}

fn status(target: &TargetHealth<'_>) -> String {
    if target.passes_only_emulated() {
        "Emulated".into()
    } else {
        capitalised(&target.health.as_str().replace('_', " "))
    }
}

/// What a target's health rests on, in a few words.
pub fn finding(scope: &Scope, target: &TargetHealth<'_>) -> String {
    let jobs_in = |health| target.jobs.iter().filter(|job| job.health == health).count();
    let failures = scope.analysis.failures_by_cause(target.runs());
    let counts =
        |failure: &&Failure<'_>| target.health != Health::Failing || failure.cause().blocks(true);
    let failed: u32 = failures.iter().filter(counts).map(Failure::tests).sum();
    match target.health {
        Health::Failing if failed > 0 => format!("{} failing", count(failed, "test")),
        Health::Failing => format!("{} failing", count(jobs_in(Health::Failing), "job")),
        Health::RunnerFault => match &target.bad_runners[..] {
            [] => "A machine fault in its latest run".into(),
            runners => count(runners.len(), "bad runner"),
        },
        Health::Flaky if target.flaky > 0 => count(target.flaky, "flaky test"),
        Health::Flaky => format!("{} excused", count(failed.max(1), "failure")),
        Health::Untested if target.passes_only_emulated() => "Passes, but on no real card".into(),
        Health::Untested if !target.dark.is_empty() => {
            capitalised(target.dark[0].how.headline().trim_start_matches("is "))
        }
        Health::Untested if target.jobs.is_empty() => {
            format!("No run on {}", branch_name(scope.branch()))
        }
        Health::Untested => format!("No result from {}", count(jobs_in(Health::Untested), "job")),
        Health::Passing => {
            let checked = match target.tests_run() {
                0 => format!("{}, no tests", count(jobs_in(Health::Passing), "job")),
                tests => count(tests, "test"),
            };
            dotted([checked, target.stale_since(scope).map(|at| scope.ago(at)).unwrap_or_default()])
        }
    }
}

/// The runs of a branch and its pulls in which something flaked.
pub fn flaked_runs(scope: &Scope) -> HashSet<RunId> {
    let jobs = scope.analysis.records(scope.judged_branch()).flat_map(|(_, record)| &record.jobs);
    jobs.flat_map(|job| &job.flakes).map(|event| scope.analysis.run(event.run).id).collect()
}

pub fn flake_rates(scope: &Scope) -> HashMap<&Target, Rate> {
    let (flaked, since, mut rates) =
        (flaked_runs(scope), scope.window(PASS_RATE_DAYS).start(), HashMap::<_, Rate>::new());
    let runs = scope.analysis.runs().iter().map(|indexed| indexed.run());
    for run in runs
        .filter(|run| run.at >= since && run.is_decided() && run.history() == Some(scope.branch()))
    {
        let rate = rates.entry(scope.target_of(run)).or_default();
        *rate = [*rate, Rate::of([flaked.contains(&run.id)])].into_iter().sum();
    }
    rates
}

/// `AMD gfx94x · CDNA 3`
pub fn family(target: &Target) -> String {
    match (target.known_device(), &target.device) {
        (Some(device), _) => {
            dotted([&format!("{} {}", device.vendor, device.family), device.architecture])
        }
        (None, Some(_)) => "Other devices".into(),
        (None, None) => "No device".into(),
    }
}

pub async fn page(scope: Scope) -> PageResult {
    let (history, facts) =
        (scope.health_history(scope.branch()).await?, TargetFacts::load(&scope).await?);
    let targets = scope.health(&history, scope.branch());
    let mut rows = Vec::new();
    let flakes = flake_rates(&scope);
    for related in targets.chunk_by(|a, b| family(a.target) == family(b.target)) {
        rows.push(TableRow::Band(family(related[0].target)));
        rows.extend(related.iter().map(|target| {
            let Card { title, mark, status, strip, finding, .. } =
                facts.card(&scope, &history, target);
            TableRow::Cells(vec![
                Content::Name(title, target.target.description()),
                Content::Status(mark, status),
                Content::Sentence(finding),
                Content::Brief(facts.origin(target).unwrap_or_default().into()),
                Content::Strip(strip),
                Content::Figure(
                    facts.pass_rate(&target.job_ids).share().map(percent).unwrap_or_default(),
                ),
                Content::Figure(
                    flakes
                        .get(target.target)
                        .and_then(|rate| rate.share())
                        .map(percent)
                        .unwrap_or_default(),
                ),
                Content::Figure(
                    Some(target.tests_run())
                        .filter(|&tests| tests > 0)
                        .map(number)
                        .unwrap_or_default(),
                ),
            ])
        }));
    }
    let headers = [
        "Target",
        "Health",
        "Why",
        "Device",
        "Recent commits",
        "Runs passing",
        "Runs with a flake",
        "Tests run",
    ];
    let failing = targets.iter().filter(|target| Mark::from(target.health).is_failure()).count();
    let heading = Heading {
        title: "Targets".into(),
        below: spans![format!(
            "{}, by device family · {failing} failing on {}",
            count(targets.len(), "target"),
            branch_name(scope.branch())
        )],
        controls: vec![scope.branch_menu()],
        ..Heading::default()
    };
    let table = Table { rows, ..Table::new(&headers, []) };
    scope.page(
        Tab::Targets,
        heading,
        vec![Section::Full(
            Panel::new("", Body::Table(table)).footer(
                format!("Shares of the branch's runs in {PASS_RATE_DAYS} days."),
                Vec::new(),
            ),
        )],
        Some("targets".into()),
    )
}
