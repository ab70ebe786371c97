//! `targets/{id}/versus/{other}`: two targets, test by test.

use std::cmp::Reverse;

use foldhash::HashSet;
use steady_app::{
    Body, Content, Control, Figure, Heading, Link, Mark, Panel, Section, Tab, Table, TableRow,
    spans,
};
use steady_core::analysis::TestJobStatus;
use steady_core::model::enums::{TestState, Verdict};
use steady_core::model::ids::{RunId, TestId};
use steady_core::model::results::{ResultSet, TestResult};
use steady_core::text::format::{count, duration, number};

use super::PageResult;
use super::frame::{branch_name, capitalised, suite_name};
use crate::answers::{Scope, TargetHealth};
use crate::web::{WebError, WebResult};

const ROWS: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    Fails,
    Flakes,
    Runs,
    Speed,
    None,
}

/// One test on one target.
#[derive(Clone, Copy)]
struct TestOnTarget {
    result: Option<TestResult>,
    is_flaky: bool,
}

impl TestOnTarget {
    fn verdict(self) -> Option<Verdict> {
        self.result.map(TestResult::verdict).filter(|verdict| verdict.ran())
    }

    fn fails(self) -> bool {
        self.verdict() == Some(Verdict::Failed) && !self.is_flaky
    }

    fn seconds(self) -> Option<f64> {
        self.result.filter(|result| result.verdict() == Verdict::Passed)?.seconds()
    }

    fn cells(self) -> [Content; 2] {
        let (mark, words) = match self.result.map(TestResult::verdict) {
            _ if self.is_flaky => (Mark::Flaky, "Flaky".into()),
            Some(verdict) => (verdict.into(), capitalised(verdict.as_str())),
            None => (Mark::NotRun, "Not run".into()),
        };
        [
            Content::Status(mark, words),
            Content::Figure(self.seconds().map(duration).unwrap_or_default()),
        ]
    }
}

fn ratio([one, other]: [TestOnTarget; 2]) -> f64 {
    let times =
        one.seconds().zip(other.seconds()).filter(|(one, other)| (one - other).abs() >= 0.5);
    times.map_or(1.0, |(one, other)| one.max(other) / one.min(other).max(0.001))
}

fn gap(pair @ [one, other]: [TestOnTarget; 2]) -> Gap {
    match () {
        () if one.fails() != other.fails() => Gap::Fails,
        () if one.is_flaky != other.is_flaky => Gap::Flakes,
        () if one.verdict().is_some() != other.verdict().is_some() => Gap::Runs,
        () if ratio(pair) >= 2.0 => Gap::Speed,
        () => Gap::None,
    }
}

/// Each job's latest result, but for what a machine failed.
async fn latest_results(scope: &Scope, target: &TargetHealth<'_>) -> WebResult<ResultSet> {
    let ids: Vec<RunId> =
        target.runs().filter(|run| run.standing.latest).map(|run| run.id).collect();
    Ok(scope.store().results(&ids).await?.values().flat_map(ResultSet::iter).collect())
}

pub fn menu(scope: &Scope, own: &str, chosen: &str) -> Option<Control> {
    let others =
        scope.targets().into_iter().filter(|(target, _)| target.id() != own && !target.is_blank());
    let choices: Vec<_> = others
        .map(|(target, _)| steady_app::Choice {
            label: super::frame::target_name(target),
            href: scope.path_with(&format!("/targets/{own}/versus/{}", target.id()), &[]),
            selected: target.id() == chosen,
        })
        .collect();
    (!choices.is_empty()).then_some(Control::Menu { label: "Compare with", choices })
}

pub async fn page(scope: Scope) -> PageResult {
    let history = scope.health_history(scope.branch()).await?;
    let all = scope.health(&history, scope.branch());
    let find = |segment: &str| {
        let id: String = scope.here.segment(segment)?;
        all.iter().find(|target| target.target.id() == id).ok_or_else(|| {
            WebError::not_found(format!("{} has no target with this id", scope.project.name))
        })
    };
    let targets = [find("id")?, find("other")?];
    let results =
        [latest_results(&scope, targets[0]).await?, latest_results(&scope, targets[1]).await?];
    let flaky = targets.map(|target| {
        let is_flaky = |job: &TestJobStatus| {
            job.state == TestState::Flaky && target.job_ids.contains(&job.lane.job)
        };
        let records = scope.analysis.records(scope.judged_branch());
        let flaky = records.filter(|(_, record)| record.jobs.iter().any(is_flaky));
        HashSet::from_iter(flaky.filter_map(|(subject, _)| subject.test()))
    });
    let standings = |test: TestId| {
        [0, 1].map(|side| TestOnTarget {
            result: results[side].get(test),
            is_flaky: flaky[side].contains(&test),
        })
    };
    let both: ResultSet = results.iter().flat_map(ResultSet::iter).collect();
    let mut tests: Vec<(Gap, TestId)> =
        both.iter().map(|(test, _)| (gap(standings(test)), test)).collect();
    let with = |wanted: Gap| Some(number(tests.iter().filter(|(gap, _)| *gap == wanted).count()));
    let labels = [
        (Gap::Fails, "Fails on one only"),
        (Gap::Flakes, "Flaky on one only"),
        (Gap::Runs, "Runs on one only"),
        (Gap::Speed, "Twice as slow on one"),
        (Gap::None, "Alike"),
    ];
    let figures = labels.iter().map(|&(gap, label)| Figure::new(label, with(gap), "")).collect();
    let total = tests.len();
    tests.retain(|(gap, _)| *gap != Gap::None || scope.here.text("view") == "all");
    tests.sort_by_cached_key(|&(gap, test)| {
        (gap, Reverse((100.0 * ratio(standings(test))) as u64), test)
    });
    let (page, links) = scope.paged(&tests, ROWS)?;
    let names = scope.tests(Vec::from_iter(page.iter().map(|&(_, test)| test))).await?;
    let mut rows = Vec::new();
    for alike in page.chunk_by(|a, b| a.0 == b.0) {
        rows.push(TableRow::Band(labels[alike[0].0 as usize].1.into()));
        rows.extend(alike.iter().map(|&(_, test)| {
            let name =
                Content::Name(scope.test_link(&names[test]), suite_name(&names[test]).into());
            TableRow::Cells(
                [name]
                    .into_iter()
                    .chain(standings(test).into_iter().flat_map(TestOnTarget::cells))
                    .collect(),
            )
        }));
    }
    let [one, other] = targets.map(|target| target.target);
    let [left, right] = [one, other]
        .map(|target| if one.title() == other.title() { target.details() } else { target.title() });
    let panel = Panel::new(
        "",
        Body::Table(Table { rows, ..Table::new(&["Test", &left, "Took", &right, "Took"], []) }),
    )
    .when_empty(if total == 0 {
        "Neither has reported a test on this branch."
    } else {
        "Every test does alike on both."
    })
    .footer(format!("{} of {}.", page.len(), count(total, "test")), links);
    let views =
        Control::Segments(scope.choices("view", &[("", "Differences"), ("all", "All tests")]));
    let heading = Heading {
        title: format!("{left} and {right}"),
        above: spans![
            Link::new("Targets", scope.path_with("/targets", &[])),
            " / ",
            scope.target_link(one)
        ],
        below: spans![format!(
            "Each job's latest result on {}, which may be of different commits.",
            branch_name(scope.branch())
        )],
        controls: menu(&scope, &one.id(), &other.id()).into_iter().chain([views]).collect(),
        unseen: false,
    };
    scope.page(Tab::Targets, heading, vec![Section::Figures(figures), Section::Full(panel)], None)
}
