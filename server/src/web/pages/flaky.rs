//! `flaky`: the flaky tests and jobs, ranked by what they cost.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use axum::http::header;
use axum::response::IntoResponse;
use steady_app::{
    Body, Chart, ChartStyle, Content, Control, Figure, Heading, Link, Panel, Section, Series, Tab,
    Table, Unit, spans,
};
use steady_core::analysis::{Cost, FailureEvent, Flaking, Origin, RunIdx, Subject, TestJobStatus};
use steady_core::model::enums::TestState;
use steady_core::model::ids::JobId;
use steady_core::model::target::{Target, on_targets};
use steady_core::model::time::{Time, Window};
use steady_core::stats::Rate;
use steady_core::text::format::{count, duration, number, percent};

use super::PageResult;
use super::frame::{day, dotted, target_name};
use super::timeline::Timeline;
use crate::answers::{Scope, Tests};
use crate::web::{WebError, WebResult};

const ROWS: usize = 25;
const TARGETS_IN_CHART: usize = 4;
const MAX_TAGS: usize = 4;
const STATES: [(&str, &str); 4] =
    [("", "Flaky"), ("watch", "Watch"), ("fixed", "Fixed"), ("all", "Any")];

/// A test in all the jobs where it is in the chosen state, or one job as a whole.
struct Ranked<'a> {
    jobs: Vec<Flaking<'a>>,
    /// Of the flakes in the chosen window.
    cost: Cost,
}

struct Ranking<'a> {
    rows: Vec<Ranked<'a>>,
    tests: Tests,
    /// Whatever the state.
    flakes: Vec<RunIdx>,
    turned_flaky: Vec<Time>,
    turned_fixed: Vec<Time>,
    suites: BTreeSet<String>,
}

impl Ranked<'_> {
    fn rate(&self) -> Rate {
        self.jobs.iter().map(|job| job.rate).sum()
    }

    fn flakes(&self) -> impl Iterator<Item = RunIdx> {
        self.jobs.iter().flat_map(Flaking::flakes).map(|event| event.run)
    }
}

async fn rank(scope: &Scope, window: Window) -> WebResult<Ranking<'_>> {
    let analysis = &*scope.analysis;
    let mut all = analysis.flaking(scope.judged_branch());
    let tests = scope.tests(Vec::from_iter(all.iter().filter_map(|flaking| flaking.test))).await?;
    let suites =
        all.iter().filter_map(|flaking| Some(tests[flaking.test?].suite.clone())).collect();
    let jobs = scope.jobs_on(scope.here.text("target"));
    all.retain(|flaking| {
        let test = flaking.test.map(|test| &tests[test]);
        jobs.contains(&flaking.job)
            && scope.admits("suite", test.map(|test| &*test.suite))
            && scope.admits("owner", scope.owner(test, flaking.job))
    });
    let is_recent = |event: &&FailureEvent| analysis.run(event.run).at >= window.start();
    let subject = |flaking: &Flaking<'_>| flaking.test.ok_or(flaking.job);
    // A test turns flaky with its first job, and is fixed with its last.
    let mut turns = BTreeMap::<_, Vec<&TestJobStatus>>::new();
    all.iter()
        .for_each(|flaking| turns.entry(subject(flaking)).or_default().extend(&flaking.lanes));
    turns.values_mut().for_each(|lanes| lanes.retain(|lane| lane.flaky_since.is_some()));
    let time = |run: RunIdx| analysis.run(run).at;
    let turned_flaky = turns
        .values()
        .filter_map(|lanes| lanes.iter().filter_map(|lane| lane.flaky_since).min())
        .map(time)
        .collect();
    let fixed_since = |lanes: &Vec<&TestJobStatus>| {
        lanes.iter().map(|lane| lane.fixed_since).collect::<Option<Vec<_>>>()?.into_iter().max()
    };
    let turned_fixed = turns.values().filter_map(fixed_since).map(time).collect();
    let flakes =
        all.iter().flat_map(Flaking::flakes).filter(is_recent).map(|event| event.run).collect();

    let state = scope.here.text("state").parse().ok().unwrap_or(TestState::Flaky);
    let mut rows = BTreeMap::<_, Ranked<'_>>::new();
    for flaking in all
        .into_iter()
        .filter(|flaking| flaking.state == state || scope.here.text("state") == "all")
    {
        let recent: Vec<FailureEvent> = flaking.flakes().filter(is_recent).copied().collect();
        if !recent.is_empty() || window.days >= steady_core::analysis::WINDOW_DAYS {
            let row = rows
                .entry(subject(&flaking))
                .or_insert(Ranked { jobs: Vec::new(), cost: Cost::default() });
            row.cost.add(&analysis.cost(flaking.test, &recent));
            row.jobs.push(flaking);
        }
    }
    let mut rows = Vec::from_iter(rows.into_values());
    rows.sort_by(|a, b| {
        b.cost.weight().total_cmp(&a.cost.weight()).then(b.rate().count.cmp(&a.rate().count))
    });
    Ok(Ranking { rows, tests, flakes, turned_flaky, turned_fixed, suites })
}

pub async fn page(scope: Scope) -> PageResult {
    let (window, window_control) = scope.judged_window();
    let ranking = rank(&scope, window).await?;
    let (page, links) = scope.paged(&ranking.rows, ROWS)?;
    let commits = scope.analysis.tracked_branches()[scope.judged_branch()].commits.len();
    let nothing = match commits {
        0 | 1 => format!("There is too little to judge: {} so far. A test is flaky once it has flaked on two occasions.", count(commits, "commit")),
        _ => "Nothing is in this state. A test is flaky once it has flaked on two occasions; until then it is under Watch.".into(),
    };
    let footnote = format!(
        "{} of {}, by time lost and half an hour for each pull held. Rates are over 30 days, on the listed targets; a wide interval means few runs.",
        page.len(),
        number(ranking.rows.len())
    );
    let table = Panel::new("", Body::Table(table(&scope, &ranking.tests, page, window).await?))
        .when_empty(nothing)
        .footer(footnote, links);
    let mut sections =
        vec![Section::Figures(figures(&scope, &ranking, window)), Section::Full(table)];
    if !ranking.flakes.is_empty() {
        let series = [("Newly flaky", &ranking.turned_flaky), ("Fixed", &ranking.turned_fixed)];
        let turns = bars(window, series.map(|(name, times)| (name.to_owned(), times.clone())));
        let charts = vec![
            Panel::new("Flakes per day", Body::Chart(chart(&scope, &ranking.flakes, window)))
                .note(format!("{} in any state, by target", number(ranking.flakes.len()))),
            Panel::new("Newly flaky and fixed", Body::Chart(turns))
                .note("Tests per day")
                .when_empty("No test turned flaky or fixed in this time."),
        ];
        sections.insert(1, Section::Halves(charts));
    }
    let owners = &scope.config().owners;
    let mut controls = Vec::from_iter(scope.tracked_branch_menu());
    controls.extend([
        scope.target_menu(),
        scope.filter_menu("Suite", "suite", ranking.suites.iter().map(String::as_str)),
    ]);
    controls.extend(
        (!owners.is_empty())
            .then(|| scope.filter_menu("Owner", "owner", owners.iter().map(|owner| &*owner.name))),
    );
    let csv = Link::new(
        "Export CSV",
        scope.here.with("after", None).replacen(
            &scope.path("/flaky"),
            &scope.path("/flaky.csv"),
            1,
        ),
    );
    controls.extend([
        Control::Menu { label: "State", choices: scope.choices("state", &STATES) },
        window_control,
        Control::Button(csv),
    ]);
    let heading = Heading {
        title: "Flaky tests".into(),
        below: spans![
            "Failures that come and go on one target. Machine faults and regressions are left out."
        ],
        controls,
        ..Heading::default()
    };
    scope.page(Tab::Flaky, heading, sections, Some("flaky".into()))
}

fn figures(scope: &Scope, ranking: &Ranking<'_>, window: Window) -> Vec<Figure> {
    let mut cost = Cost::default();
    ranking.rows.iter().for_each(|row| cost.add(&row.cost));
    let recent = scope.analysis.runs().iter().filter(|indexed| indexed.run().at >= window.start());
    let pulls: BTreeSet<Origin> = recent
        .map(|indexed| indexed.origin)
        .filter(|origin| matches!(origin, Origin::Pull(_)))
        .collect();
    let held = Rate { count: cost.pulls.len() as u64, total: pulls.len() as u64 };
    let lately = |times: &[Time]| times.iter().filter(|&&time| time >= window.start()).count();
    let worst = by_target(scope, &ranking.flakes).into_iter().next();
    vec![
        Figure::new(
            "Tests and jobs listed",
            Some(number(ranking.rows.len())),
            format!(
                "{} newly flaky and {} fixed in {} days",
                lately(&ranking.turned_flaky),
                lately(&ranking.turned_fixed),
                window.days
            ),
        ),
        Figure::new(
            "Time lost",
            (cost.seconds > 0.0).then(|| duration(cost.seconds)),
            "On their retries and re-runs",
        ),
        Figure::new(
            "Pulls held up",
            held.share().map(percent),
            format!("{} of {}", number(held.count), count(held.total, "pull")),
        ),
        Figure::new(
            "Most affected target",
            worst.as_ref().map(|(target, _)| target.title()),
            worst.map(|(_, times)| count(times.len(), "flake")).unwrap_or_default(),
        ),
    ]
}

/// When each target's flakes happened, the most affected target first.
fn by_target<'a>(scope: &'a Scope, flakes: &[RunIdx]) -> Vec<(&'a Target, Vec<Time>)> {
    let mut targets = BTreeMap::<&Target, Vec<Time>>::new();
    for run in flakes.iter().map(|&run| scope.analysis.run(run)) {
        targets.entry(scope.target_of(run)).or_default().push(run.at);
    }
    let mut targets = Vec::from_iter(targets);
    targets.sort_by_key(|(_, times)| Reverse(times.len()));
    targets
}

pub fn per_day(window: Window, times: impl IntoIterator<Item = Time>) -> Vec<f64> {
    window
        .by_day(times.into_iter().map(|time| (time, ())))
        .iter()
        .map(|day| day.len() as f64)
        .collect()
}

pub fn bars(window: Window, series: impl IntoIterator<Item = (String, Vec<Time>)>) -> Chart {
    let series = series.into_iter().map(|(name, times)| Series {
        name,
        values: per_day(window, times).into_iter().map(Some).collect(),
    });
    Timeline::daily(window).chart(ChartStyle::StackedBars, Unit::Count, series.collect())
}

/// Counts runs per day and target.
pub fn chart(scope: &Scope, runs: &[RunIdx], window: Window) -> Chart {
    let mut targets = by_target(scope, runs);
    let others: Vec<Time> =
        targets.drain(TARGETS_IN_CHART.min(targets.len())..).flat_map(|(_, times)| times).collect();
    let named = targets.into_iter().map(|(target, times)| (target_name(target), times));
    bars(window, named.chain((!others.is_empty()).then(|| ("Other targets".into(), others))))
}

/// The right end of a scale on which all these rates' intervals fit.
pub fn interval_scale(rates: impl IntoIterator<Item = Rate>) -> f64 {
    rates.into_iter().filter_map(Rate::interval).map(|(_, high)| high).fold(0.05, f64::max)
}

pub fn target_tags(scope: &Scope, jobs: impl IntoIterator<Item = JobId>) -> Content {
    let targets: BTreeSet<&Target> = jobs.into_iter().map(|job| &scope.jobs[job].target).collect();
    let mut tags: Vec<Link> =
        targets.iter().take(MAX_TAGS).map(|target| scope.target_link(target)).collect();
    tags.extend(
        (targets.len() > MAX_TAGS).then(|| Link::plain(format!("+{}", targets.len() - MAX_TAGS))),
    );
    Content::Tags(tags)
}

/// The targets on which a test runs and has not flaked.
fn clean_targets<'a>(scope: &'a Scope, flaking: &Flaking<'_>) -> BTreeSet<&'a Target> {
    let record = flaking
        .test
        .and_then(|test| scope.analysis.failed_record(scope.judged_branch(), Subject::Test(test)));
    let targets = |is_clean: bool| -> BTreeSet<&Target> {
        let jobs = record
            .iter()
            .flat_map(|record| &record.jobs)
            .filter(|job| (job.state == TestState::Stable) == is_clean);
        jobs.map(|job| &scope.jobs[job.lane.job].target).collect()
    };
    &targets(true) - &targets(false)
}

async fn table(
    scope: &Scope,
    tests: &Tests,
    rows: &[Ranked<'_>],
    window: Window,
) -> WebResult<Table> {
    let (scale, notes) = (interval_scale(rows.iter().map(Ranked::rate)), scope.notes().await?);
    let cells = rows.iter().map(|row| {
        let (first, rate) = (&row.jobs[0], row.rate());
        let (name, suite) = scope.subject_name(tests, first.test, first.job);
        let test = first.test.map(|test| &tests[test]);
        let has_issue = test
            .and_then(|test| notes.get(&test.key().to_string()))
            .is_some_and(|note| note.issue_url.is_some());
        let state = if scope.here.text("state") == "all" {
            row.jobs.iter().map(|job| job.state).min()
        } else {
            None
        };
        let about = [
            &*suite,
            scope.owner(test, first.job).unwrap_or_default(),
            state.map_or("", TestState::as_str),
            if has_issue { "has an issue" } else { "" },
        ];
        let times = || row.flakes().map(|run| scope.analysis.run(run).at);
        vec![
            Content::Name(name, dotted(about)),
            Content::Figure(rate.share().map(percent).unwrap_or_default()),
            Content::Interval { rate, scale },
            Content::Figure(format!("{} / {}", number(rate.count), number(rate.total))),
            Content::Trend { values: per_day(window, times()), flaky: true },
            target_tags(scope, row.jobs.iter().map(|job| job.job)),
            Content::Aside(
                on_targets(clean_targets(scope, first)).trim_start_matches(" on ").into(),
            ),
            Content::Figure(
                row.jobs
                    .iter()
                    .filter_map(Flaking::first_flake_at)
                    .min()
                    .map(day)
                    .unwrap_or_default(),
            ),
            Content::Figure(number(row.cost.pulls.len())),
            Content::Figure(if row.cost.seconds > 0.0 {
                duration(row.cost.seconds)
            } else {
                "0".into()
            }),
        ]
    });
    let trend = format!("Last {} days", window.days);
    let headers = [
        "Test or job",
        "Rate",
        "90% interval",
        "Flakes / runs",
        &trend,
        "Flakes on",
        "Not on",
        "First seen",
        "Pulls held",
        "Time lost",
    ];
    Ok(Table::new(&headers, cells))
}

/// A spreadsheet runs a cell that starts like a formula, unless a quote comes first.
fn as_text(cell: &str) -> String {
    let is_formula =
        cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r']);
    format!("{}{cell}", if is_formula { "'" } else { "" })
}

/// The same list, with a line for each test and job.
pub async fn csv(scope: Scope) -> WebResult<impl IntoResponse> {
    let (window, _) = scope.judged_window();
    let ranking = rank(&scope, window).await?;
    let header = "suite,test,job,os,cpu,device,backend,state,flakes,runs,rate,rate_low,rate_high,seconds_lost,pulls_held,first_seen,last_seen,owner\n";
    // Excel needs the mark to read UTF-8.
    let mut table = csv::Writer::from_writer(format!("\u{feff}{header}").into_bytes());
    for flaking in ranking.rows.iter().flat_map(|row| &row.jobs) {
        let (job, test, rate) =
            (&scope.jobs[flaking.job], flaking.test.map(|test| &ranking.tests[test]), flaking.rate);
        let Target { os, cpu, device, backend, .. } = &job.target;
        let names = [
            test.map(|test| &test.suite),
            test.map(|test| &test.name),
            Some(&job.name),
            os.as_ref(),
            cpu.as_ref(),
            device.as_ref(),
            backend.as_ref(),
        ];
        let (low, high) = rate.interval().unwrap_or_default();
        let times = || flaking.flakes().map(|event| scope.analysis.run(event.run).at);
        let recent = Vec::from_iter(
            flaking
                .flakes()
                .filter(|event| scope.analysis.run(event.run).at >= window.start())
                .copied(),
        );
        let cost = scope.analysis.cost(flaking.test, &recent);
        let mut cells = Vec::from(names.map(|name| as_text(name.map_or("", String::as_str))));
        cells.extend([flaking.state.to_string(), rate.count.to_string(), rate.total.to_string()]);
        cells.extend(
            [rate.share().unwrap_or_default(), low, high].map(|share| format!("{share:.4}")),
        );
        cells.extend([format!("{:.1}", cost.seconds), cost.pulls.len().to_string()]);
        cells.extend(
            [flaking.first_flake_at(), times().max()]
                .map(|time| time.unwrap_or_default().to_string()),
        );
        cells.push(as_text(scope.owner(test, flaking.job).unwrap_or_default()));
        table.write_record(cells).map_err(WebError::unavailable)?;
    }
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"flaky.csv\""),
    ];
    Ok((headers, table.into_inner().map_err(WebError::unavailable)?))
}
