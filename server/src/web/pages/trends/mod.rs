//! `trends`: up to two years of each target, from the summaries that outlive the runs.

mod past;
mod steps;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use steady_app::{
    Body, ChartStyle, Content, Control, Figure, Heading, Link, Panel, Section, Series, Tab, Table,
    Unit, spans,
};
use steady_core::analysis::calendar::SUMMARY_DAYS;
use steady_core::analysis::trends::JobTotals;
use steady_core::model::target::Target;
use steady_core::model::test::Test;
use steady_core::text::format::{count, duration, number, percent};

use super::PageResult;
use super::frame::{branch_name, dotted};
use crate::answers::Scope;
use crate::web::WebResult;
use steps::{Steps, dated};

const SPANS: [(&str, &str); 3] = [("365", "1 year"), ("90", "90 days"), ("731", "2 years")];
const MAX_SERIES: usize = 5;

struct OnTarget<'a> {
    target: &'a Target,
    /// Its title, and its details if another target has that title.
    name: String,
    steps: Vec<JobTotals>,
    total: JobTotals,
}

pub async fn page(scope: Scope) -> PageResult {
    let offered = SPANS.iter().find(|(days, _)| *days == scope.here.text("days"));
    let days = offered.and_then(|(days, _)| days.parse().ok()).unwrap_or(365);
    let trends = scope.trends(scope.branch(), days).await?;
    let (jobs, steps) = (trends.jobs().await?, Steps::of(&trends));
    let chosen = jobs.ids_where(|job| scope.admits("target", Some(&job.target.id())));

    let mut by_target = BTreeMap::<&Target, Vec<JobTotals>>::new();
    for ((day, job), totals) in trends.tallies(steps.days).await? {
        let tallies = by_target.entry(&jobs[job].target);
        let tallies = tallies.or_insert_with(|| vec![JobTotals::default(); steps.count]);
        tallies.get_mut(steps.index(day)).into_iter().for_each(|sum| *sum += totals);
    }
    let mut targets = on_targets(by_target);
    let menu = target_menu(&scope, &targets);
    targets.retain(|on| scope.admits("target", Some(&on.target.id())));
    let mut regressions = trends.regressions(&jobs).await?;
    regressions.retain(|past| chosen.contains(&past.job));
    let mut bad_periods = trends.bad_periods().await?;
    bad_periods.retain(|past| chosen.contains(&past.job));
    let events = past::events(&regressions);

    let mut total = JobTotals::default();
    targets.iter().for_each(|on| total += on.total);
    let all_runs = count(total.runs + total.pull_runs, "run");
    let figures = vec![
        Figure::new(
            "Runs passing",
            total.pass_rate().share().map(percent),
            format!("{} of {}", number(total.passed_runs), count(total.runs, "run")),
        ),
        Figure::new("Flakes", Some(number(total.flakes)), format!("In {all_runs}, with pulls")),
        Figure::new("Regressions", Some(number(events.len())), "By first bad commit"),
        Figure::new("Bad periods of runners", Some(number(bad_periods.len())), "On all branches"),
    ];
    let sections = vec![
        Section::Figures(figures),
        Section::Halves(charts(&steps, &targets)),
        Section::Full(table(&scope, &steps, &targets)),
        Section::MainAndSide(
            vec![past::regressions(&scope, &jobs, &events)?],
            vec![past::bad_runners(&jobs, &bad_periods)],
        ),
    ];
    let mut spans = scope.choices("days", &SPANS);
    spans.swap(0, 1);
    let controls = scope.tracked_branch_menu().into_iter().chain([menu, Control::Segments(spans)]);
    let heading = Heading {
        title: "Trends".into(),
        below: spans![format!(
            "On {}, from {} to {}. These summaries outlive the runs they count.",
            branch_name(trends.branch),
            dated(trends.first),
            dated(trends.last)
        )],
        controls: controls.collect(),
        ..Heading::default()
    };
    scope.page(Tab::Trends, heading, sections, Some("trends/jobs".into()))
}

fn on_targets(by_target: BTreeMap<&Target, Vec<JobTotals>>) -> Vec<OnTarget<'_>> {
    let titles = Vec::from_iter(by_target.keys().map(|target| target.title()));
    let on_target = |(target, steps): (_, Vec<JobTotals>)| {
        let mut total = JobTotals::default();
        steps.iter().for_each(|&step| total.extend(step));
        let title = Target::title(target);
        let is_shared = titles.iter().filter(|other| **other == title).count() > 1;
        let name = if is_shared { dotted([title, target.details()]) } else { title };
        OnTarget { target, name, steps, total }
    };
    let mut targets = Vec::from_iter(by_target.into_iter().map(on_target));
    targets.sort_by_cached_key(|on| on.target.order());
    targets
}

/// Unlike other pages' menus, it has the targets that no longer run.
fn target_menu(scope: &Scope, targets: &[OnTarget<'_>]) -> Control {
    let options = targets.iter().map(|on| (on.target.id(), on.name.clone()));
    let options = Vec::from_iter([(String::new(), "All".into())].into_iter().chain(options));
    Control::Menu { label: "Target", choices: scope.choices("target", &options) }
}

fn charts(steps: &Steps, targets: &[OnTarget<'_>]) -> Vec<Panel> {
    let series = |shown: &[&OnTarget<'_>], value: fn(&JobTotals) -> Option<f64>| -> Vec<Series> {
        let values = |on: &OnTarget<'_>| on.steps.iter().map(value).collect();
        shown.iter().map(|on| Series { name: on.name.clone(), values: values(on) }).collect()
    };
    let mut ranked = Vec::from_iter(targets);
    ranked.sort_by_key(|on| Reverse((on.total.results, on.total.runs)));
    let busiest = &ranked[..ranked.len().min(MAX_SERIES)];
    let which = match ranked.len() > MAX_SERIES {
        true => format!(", on the {MAX_SERIES} busiest targets"),
        false => String::new(),
    };
    let lines = |title, what: &str, unit, value| {
        Panel::new(title, steps.chart(ChartStyle::Lines, unit, series(busiest, value)))
            .note(format!("{what} {}{which}", steps.pace()))
    };
    let passing = lines("Pass rate", "Of runs", Unit::Share, |totals| totals.pass_rate().share());
    let tests = lines("Tests run", "The most", Unit::Count, |totals| {
        (totals.runs > 0).then_some(totals.tests as f64)
    });
    let time = lines("Run time", "The mean", Unit::Seconds, JobTotals::mean_seconds);

    ranked.retain(|on| on.total.flakes > 0);
    ranked.sort_by_key(|on| Reverse(on.total.flakes));
    let others =
        if ranked.len() > MAX_SERIES { ranked.split_off(MAX_SERIES - 1) } else { Vec::new() };
    let mut bars = series(&ranked, |totals| Some(totals.flakes as f64));
    let rest = |step: usize| Some(others.iter().map(|on| on.steps[step].flakes as f64).sum());
    let rest =
        Series { name: "Other targets".into(), values: (0..steps.count).map(rest).collect() };
    bars.extend((!others.is_empty()).then_some(rest));
    let flakes = Panel::new("Flakes", steps.chart(ChartStyle::StackedBars, Unit::Count, bars))
        .note(format!("With pulls, {}", steps.pace()))
        .when_empty("Nothing flaked in this time.");
    vec![passing, flakes, tests, time]
}

fn table(scope: &Scope, steps: &Steps, targets: &[OnTarget<'_>]) -> Panel {
    let rows = targets.iter().map(|on| {
        let link = Link::new(on.target.title(), scope.here.with("target", Some(&on.target.id())));
        let trend = |value: fn(&JobTotals) -> u64, flaky| Content::Trend {
            values: on.steps.iter().map(|totals| value(totals) as f64).collect(),
            flaky,
        };
        let latest = on.steps.iter().rfind(|totals| totals.runs > 0);
        vec![
            Content::Name(link, on.target.details()),
            Content::Figure(number(on.total.runs)),
            Content::Figure(on.total.pass_rate().share().map(percent).unwrap_or_default()),
            trend(|totals| totals.runs - totals.passed_runs, false),
            Content::Figure(number(on.total.flakes)),
            trend(|totals| totals.flakes, true),
            Content::Figure(latest.map(|totals| number(totals.tests)).unwrap_or_default()),
            Content::Figure(on.total.mean_seconds().map(duration).unwrap_or_default()),
        ]
    });
    let [failed, flakes] = ["Failed runs", "Flakes"].map(|what| format!("{what} {}", steps.pace()));
    let headers =
        ["Target", "Runs", "Passing", &failed, "Flakes", &flakes, "Latest tests", "Mean run"];
    Panel::new("Targets", Body::Table(Table::new(&headers, rows)))
        .when_empty("No run has passed or failed here in this time.")
}

/// For a test's page. Nothing where it would only repeat the last 30 days.
pub async fn test_panel(scope: &Scope, test: &Test) -> WebResult<Option<Panel>> {
    let branch = &scope.analysis.tracked_branches()[scope.judged_branch()].name;
    let trends = scope.trends(branch, SUMMARY_DAYS as u32).await?;
    if trends.first >= scope.analysis.history_window.start.day() {
        return Ok(None);
    }
    let steps = Steps::of(&trends);
    let mut series = ["Flakes", "Failures"]
        .map(|name| Series { name: name.into(), values: vec![Some(0.0); steps.count] });
    for (day, trouble) in trends.of_test(test).await? {
        for (series, count) in series.iter_mut().zip([trouble.flakes, trouble.failures]) {
            let sum = series.values.get_mut(steps.index(day)).into_iter().flatten();
            sum.for_each(|sum| *sum += count as f64);
        }
    }
    let since = dated(trends.first);
    let panel = Panel::new("Long term", steps.wide_bars(series.into()))
        .note(format!(
            "Failures on {} and flakes with its pulls, {}",
            branch_name(branch),
            steps.pace()
        ))
        .when_empty(format!("It has neither failed nor flaked since {since}."));
    Ok(Some(panel))
}
