//! What the analysis say of one test, in a sentence and in facts.

use std::collections::{BTreeMap, BTreeSet};

use steady_app::{Banner, Link, Mark, Span, spans};
use steady_core::analysis::{Cost, Record, Subject, TestJobStatus};
use steady_core::model::enums::TestState;
use steady_core::model::target::{Target, on_targets};
use steady_core::model::test::Test;
use steady_core::stats::Rate;
use steady_core::text::format::{count, duration, list, number, percent};
use steady_core::text::markdown::code;

use crate::answers::{Scope, SlowTest};
use crate::web::pages::frame::day;
use crate::web::pages::regressions::setup_sentence;

pub struct Verdict<'a> {
    pub scope: &'a Scope,
    pub test: &'a Test,
    pub record: &'a Record,
    pub slowdowns: &'a [SlowTest<'a>],
}

impl Verdict<'_> {
    fn jobs_in(&self, state: TestState) -> impl Iterator<Item = &TestJobStatus> + Clone {
        self.record.jobs.iter().filter(move |job| job.state == state)
    }

    fn target(&self, job: &TestJobStatus) -> &Target {
        &self.scope.jobs[job.lane.job].target
    }

    fn places(&self, state: TestState) -> String {
        on_targets(self.jobs_in(state).map(|job| self.target(job)))
    }

    pub fn state(&self) -> Option<TestState> {
        self.record.jobs.iter().map(|job| job.state).min()
    }

    fn sentence(&self, state: TestState) -> String {
        let (jobs, places, analysis) =
            (self.jobs_in(state), self.places(state), &self.scope.analysis);
        let rate: Rate = jobs.clone().map(|job| job.rate).sum();
        let flakes = format!("{} in {}", count(rate.count, "flake"), count(rate.total, "run"));
        let first = jobs.clone().filter_map(|job| job.first_flake_at).min();
        let results: usize = jobs.clone().map(|job| job.results_on_branch).sum();
        match state {
            TestState::Broken => {
                let earliest = jobs
                    .filter_map(TestJobStatus::open_breakage)
                    .min_by_key(|breakage| breakage.first);
                let tracked_branch = &analysis.tracked_branches()[self.scope.judged_branch()];
                let since = earliest.and_then(|breakage| {
                    let culprit = breakage.culprit.as_ref().map(|range| &range.first_bad);
                    let commit = culprit.or(tracked_branch.at(breakage.first))?.sha.short();
                    Some(match breakage.is_remembered {
                        true => format!(" since {commit}, over a month ago"),
                        false => format!(
                            " since {commit}, {} in a row",
                            count(breakage.runs.len(), "run")
                        ),
                    })
                });
                format!("Broken{places}{}", since.unwrap_or_default())
            }
            TestState::Failing if jobs.clone().all(|job| job.results_on_branch == 1) => {
                format!("Failed in its only run{places}, which is too little to judge")
            }
            TestState::Failing => format!("Has not passed{places} in {}", count(results, "run")),
            TestState::Flaky => {
                format!("Flaky{places} since {}: {flakes}", first.map(day).unwrap_or_default())
            }
            TestState::Watch => {
                format!("Has failed{places}, but too seldom to call it flaky or broken: {flakes}")
            }
            TestState::Fixed => {
                format!("Was flaky{places}, and has since passed often enough to be called fixed")
            }
            TestState::Stable if jobs.clone().all(|job| job.rate.total <= 1) => {
                format!("Passed in its only run{places}, which is too little to judge")
            }
            TestState::Stable => {
                format!("Stable{places}: no flake in {}", count(rate.total, "run"))
            }
        }
    }

    /// The worst state makes the headline, and the others follow.
    pub fn banner(&self) -> Option<Banner> {
        let worst = self.state()?;
        let others = TestState::ALL
            .iter()
            .filter(|&&state| state != worst && self.jobs_in(state).next().is_some());
        let mut detail: Vec<String> = others.map(|&state| self.sentence(state)).collect();
        let slow: Vec<_> = self.slowdowns.iter().filter(|slow| !slow.found.recovered).collect();
        if let Some(slowest) = slow.first() {
            let places = on_targets(slow.iter().map(|slow| &self.scope.jobs[slow.lane.job].target));
            detail.push(format!(
                "It became {:.1} times as slow{places}",
                slowest.found.seconds_after / slowest.found.seconds_before
            ));
        }
        let is_thin =
            worst == TestState::Stable && self.record.jobs.iter().all(|job| job.rate.total <= 1);
        let detail: String = detail.iter().map(|sentence| format!("{sentence}. ")).collect();
        let detail = if detail.is_empty() { Vec::new() } else { spans![detail.trim_end()] };
        Some(Banner::new(
            if is_thin { Mark::Passed } else { worst.into() },
            self.sentence(worst),
            detail,
        ))
    }

    /// The same for an issue, in Markdown.
    pub fn evidence(&self) -> Vec<String> {
        let mut jobs = Vec::from_iter(&self.record.jobs);
        jobs.sort_by_key(|job| job.state);
        let line = |job: &TestJobStatus| {
            let (target, rate) = (self.target(job), job.rate);
            let name =
                format!("{} {}", self.scope.jobs[job.lane.job].name, on_targets([target]).trim());
            let culprit = job.open_breakage().and_then(|breakage| breakage.culprit.as_ref());
            let range = culprit.map(|range| {
                format!(", culprit in {}...{}", range.last_good.sha, range.first_bad.sha)
            });
            format!(
                "{}: **{}**, {} in {}{}",
                code(&name, 100),
                job.state,
                count(rate.count, "flake"),
                count(rate.total, "run"),
                range.unwrap_or_default()
            )
        };
        [format!("Test: {}", code(&format!("{}::{}", self.test.suite, self.test.name), 300))]
            .into_iter()
            .chain(jobs.into_iter().map(line))
            .collect()
    }

    pub fn facts(&self) -> Vec<(&'static str, Vec<Span>)> {
        let owners: BTreeSet<&str> = self
            .record
            .jobs
            .iter()
            .filter_map(|job| self.scope.owner(Some(self.test), job.lane.job))
            .collect();
        let mut cost = Cost::default();
        self.record
            .jobs
            .iter()
            .for_each(|job| cost.add(&self.scope.analysis.cost(Some(self.test.id), &job.flakes)));
        let to_go = self
            .jobs_in(TestState::Flaky)
            .filter_map(|job| Some((job.passes_to_go()?, self.target(job))))
            .max();
        let facts = [
            ("Owner", (!owners.is_empty()).then(|| spans![list(&Vec::from_iter(owners))])),
            ("Broke in", self.culprit()),
            ("Flakes began", self.began()),
            ("Runners", self.runners()),
            (
                "Proof of a fix",
                to_go.map(|(passes, target)| {
                    spans![format!(
                        "{} in a row{}",
                        count(passes, "more clean run"),
                        on_targets([target])
                    )]
                }),
            ),
            ("Became slower", self.slowdowns.first().map(|slow| self.slowdown(slow))),
            (
                "Time lost",
                (cost.seconds > 0.0)
                    .then(|| spans![format!("{} in 30 days", duration(cost.seconds))]),
            ),
            ("Pulls held up", (!cost.pulls.is_empty()).then(|| self.pulls(&cost))),
        ];
        facts.into_iter().filter_map(|(label, spans)| Some((label, spans?))).collect()
    }

    fn pulls(&self, cost: &Cost) -> Vec<Span> {
        let link = |number: &u32| {
            spans![
                " ",
                Link::new(format!("#{number}"), self.scope.path(&format!("/pulls/{number}")))
            ]
        };
        spans![format!("{}:", number(cost.pulls.len()))]
            .into_iter()
            .chain(cost.pulls.iter().rev().take(5).flat_map(link))
            .collect()
    }

    fn slowdown(&self, slow: &SlowTest<'_>) -> Vec<Span> {
        let place = on_targets([&self.scope.jobs[slow.lane.job].target]);
        let change = format!(
            "{} to {}{place}, at ",
            duration(slow.found.seconds_before),
            duration(slow.found.seconds_after)
        );
        spans![
            change,
            self.scope.commit_link(&slow.first_slow.commit),
            if slow.found.recovered { "; fast again since" } else { "" }
        ]
    }

    /// The open regression's range, or else the latest one's.
    fn culprit(&self) -> Option<Vec<Span>> {
        let analysis = &self.scope.analysis;
        let all = analysis
            .regressions_of(self.scope.judged_branch(), Subject::Test(self.test.id), self.record)
            .collect();
        let events = crate::web::pages::regressions::events(all);
        let event = events.first()?;
        let mut spans = self.scope.range(event.last_good.last_good, event.first_bad.first_bad);
        if let Some(fix) = event.first_bad.fixed_by {
            spans.extend(spans![", passing again at ", self.scope.commit_link(fix)]);
        }
        spans.push(
            format!(
                ".{}",
                setup_sentence(
                    event.members.iter().flat_map(|member| analysis.changes_across(member))
                )
            )
            .into(),
        );
        Some(spans)
    }

    fn began(&self) -> Option<Vec<Span>> {
        let flaky = self.record.jobs.iter().filter(|job| job.flaky_since.is_some());
        let first = flaky.min_by_key(|job| job.first_flake_at)?;
        if let Some(at) =
            first.first_flake_at.filter(|&at| at < self.scope.analysis.history_window.start)
        {
            return Some(spans![format!("By {}, over a month ago", day(at))]);
        }
        let (analysis, first_flake) = (&self.scope.analysis, first.flakes.first()?.run);
        let tracked_branch = &analysis.tracked_branches()[self.scope.judged_branch()];
        let Some((good, bad)) =
            first.began.and_then(|(good, bad)| tracked_branch.at(good).zip(tracked_branch.at(bad)))
        else {
            return Some(spans![
                "By ",
                self.scope.commit_link(&analysis.runs()[first_flake].commit),
                "; too few passes came before to say when"
            ]);
        };
        let before = analysis
            .indexed_runs()
            .find(|(_, indexed)| indexed.commit.id == good.id && indexed.lane == first.lane)
            .map(|(run, _)| run);
        let changes =
            before.map(|before| analysis.setup_changes(before, first_flake)).unwrap_or_default();
        Some(
            [
                spans!["Most likely in "],
                self.scope.range(good, bad),
                spans![format!(".{}", setup_sentence(changes))],
            ]
            .concat(),
        )
    }

    /// Whether its failures follow one runner, on a target where other runners ran it too.
    fn runners(&self) -> Option<Vec<Span>> {
        let analysis = &self.scope.analysis;
        let failed: BTreeSet<_> = self.record.events.iter().map(|event| event.run).collect();
        let mut targets = BTreeMap::<&Target, Vec<_>>::new();
        for runner in analysis.runners() {
            let ran =
                runner.runs.iter().filter(|&&run| analysis.tests_of(run).contains(self.test.id.0));
            targets
                .entry(&runner.target)
                .or_default()
                .push((runner, Rate::of(ran.map(|run| failed.contains(run)))));
        }
        for runners in targets.values() {
            let all: Rate = runners.iter().map(|&(_, rate)| rate).sum();
            let &(worst, own) = runners.iter().max_by_key(|(_, rate)| rate.count)?;
            let others = all.without(own);
            if own.count >= 3
                && own
                    .interval()
                    .zip(others.interval())
                    .is_some_and(|((low, _), (_, high))| low > 2.0 * high)
            {
                let rate =
                    |rate: Rate| format!("{} of {}", number(rate.count), count(rate.total, "run"));
                return Some(spans![
                    "It follows ",
                    self.scope.runner_link(worst),
                    format!(
                        ": it failed in {} there, and in {} on the others",
                        rate(own),
                        rate(others)
                    )
                ]);
            }
        }
        let with_failures: Vec<_> =
            targets.values().flatten().filter(|(_, rate)| rate.count > 0).collect();
        match with_failures[..] {
            [] => None,
            [(runner, rate)] => {
                let share = rate.share().map(percent).unwrap_or_default();
                Some(spans![
                    "It failed only on ",
                    self.scope.runner_link(runner),
                    format!(", in {share} of its runs; others ran it too seldom to compare")
                ])
            }
            _ => Some(spans![format!(
                "It failed on {}, and none stands out",
                count(with_failures.len(), "runner")
            )]),
        }
    }
}
