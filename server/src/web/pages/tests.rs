//! `tests`: search, and the grid of tests by commits for a suite or a job.

use foldhash::{HashMap, HashSet};
use steady_app::{
    Body, Column, ColumnGroup, Control, Grid, GridRow, Heading, Lead, Link, Panel, Section, Tab,
    spans,
};
use steady_core::analysis::TestSet;
use steady_core::model::commit::Commit;
use steady_core::model::ids::{JobId, TestId};
use steady_core::model::run::Run;
use steady_core::model::target::on_targets;
use steady_core::text::format::{count, number};
use steady_store::{CommitQuery, TestQuery};

use super::PageResult;
use super::frame::{commit_title, day, dotted, job_key, suite_name};
use super::marks::per_commit;
use crate::answers::{History, Scope};
use crate::web::WebResult;

const COMMITS: usize = 40;
const ROWS: usize = 50;

pub async fn page(scope: Scope) -> PageResult {
    let branch = scope.branch_or_all();
    let history = match scope.commit_in_query("before").await? {
        Some(before) => scope.history(branch, Some(&before), COMMITS as u32).await?,
        None => scope.recent_history(branch, COMMITS as u32).await?,
    };
    let job = scope.chosen_job();
    let jobs = job.map_or_else(|| scope.jobs_on(scope.here.text("target")), |job| vec![job]);
    let runs: Vec<&Run> =
        history.runs().filter(|run| run.has_report && jobs.contains(&run.job)).collect();
    let (ids, troubled) = ranked_tests(&scope, &runs).await?;
    let (page, mut links) = scope.paged(&ids, ROWS)?;

    let (tests, marks) =
        (scope.tests(page.to_vec()).await?, scope.test_marks(runs.iter().copied(), page).await?);
    let commits = per_commit(&history.recent(COMMITS), &jobs);
    let mut rows = Vec::new();
    for alike in page.chunk_by(|a, b| troubled.contains_key(a) == troubled.contains_key(b)) {
        rows.push(match troubled.contains_key(&alike[0]) {
            true => GridRow::Band(
                "Failed or needed a retry, most often first".into(),
                number(troubled.len()),
            ),
            false => GridRow::Band(
                "No failure on these commits".into(),
                number(ids.len() - troubled.len()),
            ),
        });
        rows.extend(alike.iter().map(|&test| {
            let lead = Lead {
                name: scope.test_link(&tests[test]),
                after: suite_name(&tests[test]).into(),
                ..Lead::default()
            };
            GridRow::Cells(
                lead,
                scope.test_strip(&marks, &commits, test).into_iter().map(Some).collect(),
            )
        }));
    }
    let oldest = history.0.last().map(|entry| &entry.commit);
    let older = CommitQuery { branch, after: oldest, limit: 1, oldest_first: false };
    let has_older = !scope.store().commits(scope.project.id, older).await?.is_empty();
    if let Some(oldest) = oldest.filter(|_| has_older) {
        links.push(Control::Link(Link::new(
            "Older commits",
            scope.here.with("before", Some(oldest.sha.as_str())),
        )));
    }
    let panel = Panel::new(
        "",
        Body::Grid(Grid {
            corner: "Test",
            opens_at_end: true,
            groups: commit_columns(&scope, &commits),
            rows,
        }),
    )
    .when_empty(if scope.project.test_count == 0 {
        "No report has been sent yet, only checks."
    } else {
        "No test matches these filters."
    })
    .footer(
        format!(
            "{} of {}. Each cell is the worst result over the chosen jobs.",
            page.len(),
            count(ids.len(), "test")
        ),
        links,
    );

    let suite = scope.here.get("suite");
    let title = match (suite, job) {
        (Some(suite), _) => format!("Tests of {suite}"),
        (None, Some(job)) => {
            format!("Tests of {}{}", scope.jobs[job].name, on_targets([&scope.jobs[job].target]))
        }
        (None, None) => "Tests".into(),
    };
    let mut controls = vec![scope.branch_or_all_menu()];
    controls.extend(job.is_none().then(|| scope.target_menu()));
    controls.extend([job_menu(&scope, &history), scope.text_filter("Suite or name", "q")]);
    let heading = Heading {
        above: if suite.is_some() || job.is_some() {
            spans![Link::new("Tests", scope.path_with("/tests", &[]))]
        } else {
            Vec::new()
        },
        below: spans![format!(
            "{} over {}{}, newest on the right",
            count(ids.len(), "test"),
            count(commits.len(), "commit"),
            scope.on_branch()
        )],
        title,
        controls,
        unseen: false,
    };
    scope.page(Tab::Tests, heading, vec![Section::Full(panel)], Some("tests".into()))
}

/// The tests that the filters choose, those with most failed tries first, and how many each had.
async fn ranked_tests(
    scope: &Scope,
    runs: &[&Run],
) -> WebResult<(Vec<TestId>, HashMap<TestId, u32>)> {
    let (text, suite) = (scope.here.text("q"), scope.here.get("suite"));
    let mut ids: Vec<TestId> = match (text, suite) {
        ("", None) => scope.store().all_test_ids(&scope.project).await?,
        _ => {
            scope
                .store()
                .find_tests(
                    scope.project.id,
                    TestQuery { text, suite, after: None, limit: u32::MAX },
                )
                .await?
        }
    };
    let (mut troubled, chosen) =
        (HashMap::default(), TestSet::from_iter(ids.iter().map(|test| test.0)));
    for row in scope.rows(runs.iter().copied()).await?.iter().flat_map(|(_, rows)| rows) {
        if chosen.contains(row.test.0) {
            *troubled.entry(row.test).or_default() += 1;
        }
    }
    if scope.chosen_job().is_some() || !scope.here.text("target").is_empty() {
        let entries = scope.entries(fullest_runs(runs)).await?;
        let members = entries.iter().fold(TestSet::new(), |all, entry| {
            all | &*entry.ran | &*entry.skipped | &*entry.xfailed
        });
        ids.retain(|test| members.contains(test.0) || troubled.contains_key(test));
    }
    let mut ranked: Vec<TestId> = troubled.keys().copied().collect();
    ranked.sort_by_cached_key(|test| (std::cmp::Reverse(troubled[test]), *test));
    ranked.extend(ids.into_iter().filter(|test| !troubled.contains_key(test)));
    Ok((ranked, troubled))
}

/// For each job and shard, its newest run and its largest: between them they show what it holds.
fn fullest_runs<'a>(newest_first: &[&'a Run]) -> Vec<&'a Run> {
    let mut chosen = HashMap::<_, [&Run; 2]>::default();
    for &run in newest_first {
        let [_, largest] = chosen.entry((run.job, run.shard)).or_insert([run, run]);
        if run.counts.tests() > largest.counts.tests() {
            *largest = run;
        }
    }
    chosen.into_values().flatten().collect()
}

fn job_menu(scope: &Scope, history: &History) -> Control {
    let reporting: HashSet<JobId> = history
        .runs()
        .filter(|run| run.has_report)
        .map(|run| run.job)
        .chain(scope.chosen_job())
        .collect();
    let wanted = scope.jobs_on(scope.here.text("target"));
    let jobs = scope
        .targets()
        .into_iter()
        .flat_map(|(_, jobs)| jobs)
        .filter(|job| reporting.contains(job) && wanted.contains(job));
    let jobs = jobs
        .map(|id| &scope.jobs[id])
        .map(|job| (job_key(job), dotted([&job.target.title(), &job.name])));
    let options: Vec<(String, String)> =
        [(String::new(), "All".into())].into_iter().chain(jobs).collect();
    Control::Menu { label: "Job", choices: scope.choices("job", &options) }
}

/// A column per commit, grouped by day.
fn commit_columns(scope: &Scope, commits: &[(&Commit, Vec<&Run>)]) -> Vec<ColumnGroup> {
    let column = |(commit, _): &(&Commit, _)| Column {
        label: Link { mono: false, ..scope.commit_link(commit) },
        full_name: commit_title(commit),
        failing: false,
    };
    let days = commits.chunk_by(|a, b| a.0.time().day() == b.0.time().day());
    days.map(|same_day| ColumnGroup {
        title: Link::plain(day(same_day[0].0.time())),
        subtitle: String::new(),
        failing: false,
        columns: same_day.iter().map(column).collect(),
    })
    .collect()
}
