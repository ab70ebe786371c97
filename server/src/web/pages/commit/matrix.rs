//! A commit's tests by target, failures first.

use steady_app::{Body, Cell, ColumnGroup, Control, Grid, GridRow, Lead, Mark, Panel};
use steady_core::analysis::TestSet;
use steady_core::model::enums::Verdict;
use steady_core::model::ids::TestId;
use steady_core::model::job_result::job_result;
use steady_core::model::run::Run;
use steady_core::model::target::Target;
use steady_core::text::format::{count, number};
use steady_store::TestQuery;

use crate::answers::Scope;
use crate::web::WebResult;
use crate::web::pages::commits::subtitle;
use crate::web::pages::frame::{dotted, suite_name};
use crate::web::pages::marks::{mark_of_no_result, runs_of};

const ROWS: usize = 100;
const VIEWS: [(&str, &str); 2] = [("", "Differences"), ("all", "All tests")];

struct Column<'a> {
    target: &'a Target,
    /// Of the tests with a failed try. The sets hold the others.
    marks: foldhash::HashMap<TestId, Mark>,
    passed: TestSet,
    xfailed: TestSet,
    skipped: TestSet,
    /// For a test without a result: blank if the target ran in full, since the test is no part of it.
    absent: Option<Mark>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    /// By column.
    FailsOnlyOn(usize),
    Failed,
    Retried,
    SkippedSomewhere,
    Passed,
    NeverRan,
}

/// What one test with a failed try did over all columns.
#[derive(Clone, Copy, Default)]
struct FailedColumns {
    failed: u16,
    failed_column: u16,
    retried: bool,
}

impl FailedColumns {
    fn add(&mut self, column: usize, mark: Mark) {
        match mark {
            Mark::Failed | Mark::AlreadyFailing | Mark::Infra => {
                (self.failed, self.failed_column) = (self.failed.saturating_add(1), column as u16)
            }
            Mark::Flaky => self.retried = true,
            _ => {}
        }
    }

    fn group(self, columns: usize) -> Group {
        match self {
            Self { failed: 1, .. } if columns > 1 => Group::FailsOnlyOn(self.failed_column.into()),
            Self { failed: 1.., .. } => Group::Failed,
            _ => Group::Retried,
        }
    }
}

pub async fn panel(scope: &Scope, runs: &[Run]) -> WebResult<Panel> {
    let columns = columns(scope, runs).await?;
    let mut tallies = foldhash::HashMap::<TestId, FailedColumns>::default();
    for (index, column) in columns.iter().enumerate() {
        column
            .marks
            .iter()
            .for_each(|(&test, &mark)| tallies.entry(test).or_default().add(index, mark));
    }
    tallies.retain(|_, totals| totals.failed > 0 || totals.retried);
    let troubled: TestSet = tallies.keys().map(|test| test.0).collect();
    let passed =
        columns.iter().fold(TestSet::new(), |all, column| all | &column.passed) - &troubled;
    let idle = |column: &Column<'_>| (&column.skipped | &column.xfailed) - &column.passed;
    let excused =
        columns.iter().flat_map(|column| column.marks.keys()).map(|test| test.0).collect();
    let idle = columns.iter().fold(excused, |all: TestSet, column| all | idle(column)) - &troubled;
    let (total, text) = ((troubled.len() + passed.union_len(&idle)) as usize, scope.here.text("q"));
    let mut all: Vec<(Group, TestId)> =
        tallies.into_iter().map(|(test, totals)| (totals.group(columns.len()), test)).collect();
    all.sort_unstable();
    let others = [
        (Group::SkippedSomewhere, &passed & &idle),
        (Group::Passed, &passed - &idle),
        (Group::NeverRan, &idle - &passed),
    ];
    let shown = if text.is_empty() && scope.here.text("view") != "all" { 1 } else { others.len() };
    all.extend(
        others[..shown]
            .iter()
            .flat_map(|(group, tests)| tests.iter().map(|test| (*group, TestId(test)))),
    );
    if !text.is_empty() {
        let query = TestQuery { text, limit: u32::MAX, ..TestQuery::default() };
        let matching = scope.store().find_tests(scope.project.id, query).await?;
        all.retain(|(_, test)| matching.binary_search(test).is_ok());
    }
    let (page, links) = scope.paged(&all, ROWS)?;

    let tests = scope.tests(Vec::from_iter(page.iter().map(|&(_, test)| test))).await?;
    let mut rows = Vec::new();
    for alike in page.chunk_by(|a, b| a.0 == b.0) {
        let group = alike[0].0;
        let size =
            all.partition_point(|row| row.0 <= group) - all.partition_point(|row| row.0 < group);
        rows.push(GridRow::Band(label(group, &columns), number(size)));
        rows.extend(alike.iter().map(|&(_, test)| {
            let lead = Lead {
                name: scope.test_link(&tests[test]),
                after: suite_name(&tests[test]).into(),
                ..Lead::default()
            };
            GridRow::Cells(lead, columns.iter().map(|column| column.cell(test)).collect())
        }));
    }
    if !rows.is_empty() {
        let ran = |column: &Column<'_>| {
            number(
                (&column.passed | &column.xfailed)
                    .union_len(&column.marks.keys().map(|test| test.0).collect()),
            )
        };
        rows.push(GridRow::Totals("Tests run", columns.iter().map(ran).collect()));
    }
    let groups = columns.iter().map(|column| ColumnGroup {
        title: scope.target_link(column.target),
        subtitle: subtitle(scope, column.target),
        failing: column.marks.iter().any(|(_, mark)| mark.is_failure()),
        columns: Vec::new(),
    });
    let footnote = format!(
        "{} of {} shown. Blank: the test is not part of that target.",
        number(page.len()),
        count(total, "test")
    );
    let from_logs = if runs.iter().any(|run| run.from_log) {
        " Some results are read from logs, which may name only failures."
    } else {
        ""
    };
    let nothing = match text.is_empty() {
        true => format!(
            "{} in all. None failed, needed a retry or differs between targets.",
            count(total, "test")
        ),
        false => "No test of this commit matches.".into(),
    };
    Ok(Panel::new(
        "Tests by target",
        Body::Grid(Grid { corner: "Test", opens_at_end: false, groups: groups.collect(), rows }),
    )
    .controls(vec![
        scope.text_filter("Filter tests", "q"),
        Control::Segments(scope.choices("view", &VIEWS)),
    ])
    .when_empty(nothing)
    .footer(footnote + from_logs, links))
}

fn label(group: Group, columns: &[Column<'_>]) -> String {
    match group {
        Group::FailsOnlyOn(column) => {
            let target = columns[column].target;
            let has_namesake =
                columns.iter().filter(|other| other.target.title() == target.title()).count() > 1;
            format!(
                "Failed only on {}",
                dotted([
                    target.title(),
                    if has_namesake { target.details() } else { String::new() }
                ])
            )
        }
        Group::Failed if columns.len() > 1 => "Failed on several targets".into(),
        Group::Failed => "Failed".into(),
        Group::Retried => "Flaked, or passed on retry".into(),
        Group::SkippedSomewhere => "Skipped or expected to fail somewhere".into(),
        Group::Passed => "Passed".into(),
        Group::NeverRan => "Skipped or expected to fail everywhere".into(),
    }
}

async fn columns<'a>(scope: &'a Scope, runs: &[Run]) -> WebResult<Vec<Column<'a>>> {
    let mut columns = Vec::new();
    for (target, jobs) in scope.targets() {
        let own = runs_of(runs, &jobs);
        if !own.iter().any(|run| run.has_report) {
            continue;
        }
        let (judge, mut marks) =
            (scope.test_marks(own.iter().copied(), &[]).await?, foldhash::HashMap::default());
        let [mut passed, mut xfailed, mut skipped] = [(); 3].map(|()| TestSet::new());
        for entry in scope.entries(own.clone()).await? {
            for row in &entry.failed_results {
                let mark = match judge.mark(
                    &entry.run,
                    row.test,
                    if row.hard { Verdict::Failed } else { Verdict::Flaky },
                ) {
                    Some(Mark::Failed) => {
                        scope.cause_of(&[&entry.run], row.test).map_or(Mark::Failed, Mark::from)
                    }
                    Some(mark) => mark,
                    None => continue,
                };
                marks.entry(row.test).and_modify(|worst| *worst = mark.min(*worst)).or_insert(mark);
            }
            passed |= &*entry.ran
                - entry.failed_results.iter().map(|row| row.test.0).collect::<TestSet>();
            xfailed |= &*entry.xfailed;
            skipped |= &*entry.skipped;
        }
        let ran_in_full = job_result(&own).is_some()
            && own.iter().all(|run| {
                !run.standing.latest
                    || !run.has_report
                    || (run.counts.tests() > 0
                        && run.problems.is_none()
                        && run.unnamed_passes.is_none())
            });
        columns.push(Column {
            target,
            marks,
            passed,
            xfailed,
            skipped,
            absent: (!ran_in_full).then(|| mark_of_no_result(&own)),
        });
    }
    // Of many columns, only the first are in view.
    columns
        .sort_by_cached_key(|column| column.marks.values().copied().fold(Mark::Passed, Mark::min));
    Ok(columns)
}

impl Column<'_> {
    fn cell(&self, test: TestId) -> Option<Cell> {
        let sets = [
            (&self.passed, Mark::Passed),
            (&self.xfailed, Mark::Xfailed),
            (&self.skipped, Mark::Skipped),
        ];
        let of_sets =
            || sets.into_iter().find(|(tests, _)| tests.contains(test.0)).map(|(_, mark)| mark);
        let mark = self.marks.get(&test).copied().or_else(of_sets).or(self.absent)?;
        Some(Cell { mark, about: self.target.title(), href: None })
    }
}
