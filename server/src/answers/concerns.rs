//! What needs attention on a branch. The overview lists these, and alerts announce the same.

use std::collections::{BTreeMap, BTreeSet};

use steady_core::analysis::{BadPeriod, BranchIdx, Failure, Runner};
use steady_core::model::enums::{AlertEvent, Cause, TestState};
use steady_core::model::ids::{JobId, TestId};
use steady_core::model::target::{Target, on_targets};
use steady_core::model::time::Time;
use steady_core::text::format::{count, list, number};
use steady_core::text::shorten;

use super::{Scope, TargetHealth};
use crate::web::WebResult;

/// A test is newly flaky for so long.
pub const NEW_FOR_DAYS: usize = 7;

pub struct Concern<'a> {
    pub event: AlertEvent,
    /// The same for as long as it lasts.
    pub key: String,
    pub title: String,
    pub detail: String,
    /// A page below the project's.
    pub page: String,
    /// When the runs showed it.
    pub at: Time,
    pub target: &'a Target,
    pub owners: BTreeSet<&'a str>,
}

pub fn runner_page(runner: &Runner) -> String {
    let pairs = [("name", runner.name.clone()), ("target", runner.target.id())];
    format!(
        "/runner?{}",
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    )
}

/// `4 of its 5 runs since Dec 18 show faults of a machine, against 1 of 100 other runs on this target.`
pub fn runner_evidence(period: &BadPeriod) -> String {
    let day = |time: Time| time.utc().format("%b %-d");
    let when = match period.until {
        Some(until) => format!("from {} to {}", day(period.from), day(until)),
        None => format!("since {}", day(period.from)),
    };
    let peers =
        format!("{} of {}", number(period.peers.count), count(period.peers.total, "other run"));
    format!(
        "{} of its {} {when} show faults of a machine, against {peers} on this target.",
        period.dirty.len(),
        count(period.runs, "run")
    )
}

impl Scope {
    fn owners_of(&self, jobs: &[JobId]) -> BTreeSet<&str> {
        jobs.iter().filter_map(|&job| self.owner(None, job)).collect()
    }

    /// The failures that the code is known to have caused, for each target and owner.
    pub async fn breakages<'a>(
        &'a self,
        branch: &str,
        targets: &[TargetHealth<'a>],
    ) -> WebResult<Vec<Concern<'a>>> {
        let is_required = |run: &&steady_core::model::run::Run| {
            self.config().requirements().requires_run(run, &self.jobs)
        };
        let mut failures =
            self.analysis.failures(targets.iter().flat_map(TargetHealth::runs).filter(is_required));
        failures.retain(|failure| {
            matches!(failure.cause(), Cause::New | Cause::BrokenOnBase) && !failure.is_summary()
        });
        let tests = self
            .tests(Vec::from_iter(failures.iter().filter_map(|failure| failure.subject().test())))
            .await?;
        let mut grouped = BTreeMap::<_, Vec<&Failure<'_>>>::new();
        for failure in &failures {
            let owner = self.owner(failure.result.map(|row| &tests[row.test]), failure.run.job);
            grouped.entry((self.target_of(failure.run), owner)).or_default().push(failure);
        }
        let concern =
            |((target, owner), failures): ((&'a Target, Option<&'a str>), Vec<&Failure<'_>>)| {
                let name = |failure: &&Failure<'_>| {
                    shorten(
                        failure.result.map_or(&failure.run.name, |row| &tests[row.test].name),
                        80,
                    )
                };
                let (names, first) =
                    (Vec::from_iter(BTreeSet::from_iter(failures.iter().map(name))), failures[0]);
                let commit = self
                    .analysis
                    .history_window
                    .by_commit
                    .get(&first.run.commit)
                    .map(|commit_runs| format!("/commits/{}", commit_runs.commit.sha));
                Concern {
                    event: AlertEvent::BranchBroken,
                    key: format!("broken {branch}"),
                    title: format!(
                        "{} is broken{}",
                        if branch.is_empty() { "The branch" } else { branch },
                        on_targets([target])
                    ),
                    detail: format!("{}. {}", list(&names), first.reason),
                    page: commit.unwrap_or_default(),
                    at: first.run.active_at,
                    target,
                    owners: owner.into_iter().collect(),
                }
            };
        Ok(grouped.into_iter().map(concern).collect())
    }

    /// Bad runners, and then dark targets.
    pub fn machine_concerns<'a>(&'a self, targets: &[TargetHealth<'a>]) -> Vec<Concern<'a>> {
        let mut concerns = Vec::new();
        for health in targets {
            let (target, owners) = (health.target, self.owners_of(&health.job_ids));
            let periods = health
                .bad_runners
                .iter()
                .filter_map(|runner| Some((runner, runner.bad_periods.last()?)));
            concerns.extend(
                periods.map(|(runner, period)| Concern {
                    event: AlertEvent::RunnerBad,
                    key: format!("runner {} {}", target.id(), runner.name),
                    title: format!("The runner {} is bad", runner.name),
                    detail: runner_evidence(period),
                    page: runner_page(runner),
                    at: period
                        .dirty
                        .last()
                        .map_or(period.from, |&run| self.analysis.run(run).active_at),
                    target,
                    owners: owners.clone(),
                }),
            );
            let mut kinds = BTreeSet::new();
            concerns.extend(health.dark.iter().filter(|dark| kinds.insert(dark.how.kind())).map(
                |dark| Concern {
                    event: AlertEvent::TargetDark,
                    key: format!("dark {} {}", target.id(), dark.how.kind()),
                    title: format!("{} {}", target.title(), dark.how.headline()),
                    detail: dark.how.to_string(),
                    page: format!("/targets/{}", target.id()),
                    // An absence shows only as other runs come.
                    at: self.project.latest_run_at.unwrap_or(dark.since),
                    target,
                    owners: owners.clone(),
                },
            ));
        }
        concerns.sort_by_key(|concern| concern.event);
        concerns
    }

    /// For each job, the tests that turned flaky there lately and were flaky nowhere before.
    pub async fn newly_flaky(&self, branch: BranchIdx) -> WebResult<Vec<Concern<'_>>> {
        let since = |flaking: &steady_core::analysis::Flaking<'_>| {
            flaking.lanes.iter().filter_map(|lane| lane.flaky_since).min()
        };
        let (mut all, lately) = (self.analysis.flaking(branch), self.window(NEW_FOR_DAYS).start());
        let is_old = |run| self.analysis.run(run).at < lately;
        let old: BTreeSet<Result<TestId, JobId>> = all
            .iter()
            .filter(|flaking| {
                since(flaking).is_some_and(is_old)
                    || flaking.first_flake_at() < Some(self.analysis.history_window.start)
            })
            .map(|flaking| flaking.test.ok_or(flaking.job))
            .collect();
        all.retain(|flaking| {
            flaking.state == TestState::Flaky && !old.contains(&flaking.test.ok_or(flaking.job))
        });
        let tests =
            self.tests(Vec::from_iter(all.iter().filter_map(|flaking| flaking.test))).await?;
        let concerns = all.iter().filter_map(|flaking| {
            let (job, test) = (&self.jobs[flaking.job], flaking.test.map(|test| &tests[test]));
            let id = test.map_or(job.key(), |test| test.key());
            Some(Concern {
                event: AlertEvent::TestFlaky,
                key: format!("flaky {id}"),
                title: format!(
                    "{} is newly flaky",
                    shorten(test.map_or(&job.name, |test| &test.name), 120)
                ),
                detail: format!(
                    "It flaked {} in {}{}.",
                    count(flaking.rate.count, "time"),
                    count(flaking.rate.total, "run"),
                    on_targets([&job.target])
                ),
                page: test.map_or("/flaky".into(), |_| format!("/tests/{id}")),
                at: self.analysis.run(since(flaking)?).active_at,
                target: &job.target,
                owners: self.owner(test, flaking.job).into_iter().collect(),
            })
        });
        Ok(concerns.collect())
    }
}
