//! `delivery`: what CI costs the team in time. Each figure links to what it counts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use steady_app::{
    Body, ChartStyle, Content, Control, Figure, Heading, Link, Panel, Section, Series, Tab, Table,
    Unit, spans,
};
use steady_core::analysis::{IndexedRun, Outage, Wait};
use steady_core::model::enums::{Cause, Readiness};
use steady_core::model::run::Run;
use steady_core::model::target::Target;
use steady_core::model::time::{DAY_MS, Time, Window};
use steady_core::stats::Spread;
use steady_core::text::format::{count, duration, number};

use super::PageResult;
use super::failures::cause_name;
use super::frame::{branch_name, capitalised, commit_title, dotted, moment};
use super::timeline::Timeline;
use crate::answers::Scope;
use crate::web::WebResult;

const MAX_ROWS: usize = 6;
const MAX_ROWS_UNFOLDED: usize = 1000;
const MAX_PULLS: u32 = 1000;

fn median(values: impl IntoIterator<Item = f64>) -> Option<String> {
    Spread::of(values).map(|spread| duration(spread.median))
}

/// Sums stay in hours however long, as budgets do.
fn hours(seconds: f64) -> String {
    match seconds {
        ..=0.0 => "0".into(),
        ..36_000.0 => duration(seconds),
        _ => format!("{} h", number((seconds / 3600.0).round() as u64)),
    }
}

/// A few rows, or all if the query's `all` names the listing.
fn listing(
    scope: &Scope,
    title: &str,
    anchor: &'static str,
    headers: &[&str],
    mut rows: Vec<Vec<Content>>,
) -> Panel {
    let (all, most) =
        (rows.len(), if scope.here.text("all") == anchor { MAX_ROWS_UNFOLDED } else { MAX_ROWS });
    rows.truncate(most);
    let unfold =
        Link::new("Show all", format!("{}#{anchor}", scope.here.with("all", Some(anchor))));
    let panel = Panel::new(title, Body::Table(Table::new(headers, rows))).anchor(anchor);
    match all > most {
        true => panel.footer(
            format!("{} of {}.", number(most), number(all)),
            Vec::from_iter((most == MAX_ROWS).then_some(Control::Link(unfold))),
        ),
        false => panel,
    }
}

fn daily(window: Window, style: ChartStyle, series: Vec<(&str, Vec<Option<f64>>)>) -> Body {
    let series = series.into_iter().map(|(name, values)| Series { name: name.into(), values });
    Body::Chart(Timeline::daily(window).chart(style, Unit::Seconds, series.collect()))
}

pub async fn page(scope: Scope) -> PageResult {
    let (window, window_control) = scope.judged_window();
    let (mut figures, mut sections) = (Vec::new(), Vec::new());
    for (own_figures, panels) in [
        outages(&scope, window),
        waits(&scope, window),
        waste(&scope, window),
        merges(&scope, window).await?,
    ] {
        figures.extend(own_figures);
        sections.push(match <[Panel; 1]>::try_from(panels) {
            Ok([only]) => Section::Full(only),
            Err(panels) => Section::Halves(panels),
        });
    }
    sections.insert(0, Section::Figures(figures));
    let heading = Heading {
        title: "Delivery".into(),
        below: spans![format!("What CI has cost in {} days.", window.days)],
        controls: scope.tracked_branch_menu().into_iter().chain([window_control]).collect(),
        ..Heading::default()
    };
    scope.page(Tab::Delivery, heading, sections, None)
}

fn outages(scope: &Scope, window: Window) -> (Vec<Figure>, Vec<Panel>) {
    let branch = scope.judged_branch();
    let latest = scope
        .analysis
        .runs()
        .iter()
        .map(|indexed| indexed.run().active_at)
        .max()
        .unwrap_or(window.end);
    let end = |outage: &Outage<'_>| outage.repair.map_or(latest, |(_, at)| at);
    let mut all = scope
        .analysis
        .outages(branch, |run| scope.config().requirements().requires_run(run, &scope.jobs));
    all.retain(|outage| end(outage) >= window.start());
    let broken_in = |from: Time, until: Time| -> f64 {
        all.iter()
            .map(|outage| end(outage).min(until).seconds_since(outage.from.max(from)).max(0.0))
            .sum()
    };
    let days: Vec<Option<f64>> = (0..window.days)
        .map(|index| window.day_start(index))
        .map(|start| Some(broken_in(start, start.plus_ms(DAY_MS))))
        .collect();
    let repairs = || {
        all.iter()
            .filter(|outage| outage.repair.is_some())
            .map(|outage| end(outage).seconds_since(outage.from))
    };
    let name = branch_name(&scope.analysis.tracked_branches()[branch].name);
    let total = broken_in(window.start(), latest);
    let figures = vec![
        Figure::new(
            format!("Time {name} was broken"),
            Some(hours(total)),
            count(all.len(), "breakage"),
        )
        .linked("#broken"),
        Figure::new("Median time to repair", median(repairs()), count(repairs().count(), "repair"))
            .linked("#broken"),
    ];
    let rows = all.iter().rev().map(|outage| {
        let commit = &outage.first_red.commit;
        vec![
            Content::Name(
                Link::new(
                    steady_core::text::shorten(&commit_title(commit), 60),
                    scope.commit_path(commit),
                ),
                moment(outage.from),
            ),
            Content::Tags(vec![outage.repair.map_or(Link::plain("Not yet"), |(indexed, _)| {
                scope.commit_link(&indexed.commit)
            })]),
            Content::Figure(duration(end(outage).seconds_since(outage.from))),
        ]
    });
    let nothing = "No required job was red through the code's fault.";
    let table = listing(
        scope,
        &format!("When {name} was broken"),
        "broken",
        &["First red", "Repaired by", "For"],
        rows.collect(),
    )
    .when_empty(nothing);
    let chart = Panel::new(
        "Time broken per day",
        daily(window, ChartStyle::StackedBars, vec![("Broken", days)]),
    )
    .when_empty(nothing);
    (figures, vec![chart, table])
}

fn waits(scope: &Scope, window: Window) -> (Vec<Figure>, Vec<Panel>) {
    let mut all = scope.analysis.waits();
    all.retain(|wait| wait.from >= window.start());
    let seconds = |wait: &Wait<'_>| wait.until.seconds_since(wait.from);
    let figure = Figure::new(
        "Median push to verdict",
        median(all.iter().map(seconds)),
        format!("Pushes to pulls: {}", number(all.len())),
    );
    let spreads: Vec<_> = window
        .by_day(all.iter().map(|wait| (wait.from, seconds(wait))))
        .into_iter()
        .map(Spread::of)
        .collect();
    let line = |part: fn(Spread) -> f64| spreads.iter().map(|spread| spread.map(part)).collect();
    let chart = daily(
        window,
        ChartStyle::Band,
        vec![("Median", line(|spread| spread.median)), ("p95", line(|spread| spread.p95))],
    );

    // On each target, the run that ended last is the one that the push waited for.
    let mut targets = BTreeMap::<&Target, (Vec<&Run>, usize)>::new();
    for wait in &all {
        let mut runs: Vec<&Run> = wait.runs.iter().map(|indexed| indexed.run()).collect();
        runs.sort_by_key(|run| run.ended_at());
        let last: BTreeMap<&Target, &Run> =
            runs.iter().map(|&run| (scope.target_of(run), run)).collect();
        for (target, run) in last {
            let (runs, times_last) = targets.entry(target).or_default();
            runs.push(run);
            *times_last += usize::from(run.ended_at() == wait.until);
        }
    }
    let mut targets = Vec::from_iter(targets);
    targets.sort_by_key(|(_, (_, times_last))| Reverse(*times_last));
    let rows = targets.into_iter().map(|(target, (runs, times_last))| {
        let part = |part: fn(&&Run) -> Option<f64>| {
            Content::Figure(median(runs.iter().filter_map(part)).unwrap_or_default())
        };
        let last = Content::Figure(format!("{} / {}", number(times_last), number(runs.len())));
        vec![
            Content::Name(scope.target_link(target), target.details()),
            part(|run| run.queue_seconds),
            part(|run| run.seconds),
            last,
        ]
    });
    let nothing = "No push to a pull has ended with its runs' times known.";
    let table = listing(
        scope,
        "What pushes wait for",
        "waits",
        &["Target", "Median queue", "Median run", "Ended last"],
        rows.collect(),
    );
    (
        vec![figure.linked("#waits")],
        vec![
            Panel::new("Push to verdict", chart).note("Per day").when_empty(nothing),
            table.when_empty(nothing),
        ],
    )
}

fn waste(scope: &Scope, window: Window) -> (Vec<Figure>, Vec<Panel>) {
    let recent =
        scope.analysis.indexed_runs().filter(|(_, indexed)| indexed.run().at >= window.start());
    let mut lost: Vec<(&IndexedRun, Cause)> =
        recent.filter_map(|(run, indexed)| Some((indexed, scope.analysis.waste(run)?))).collect();
    let seconds = |indexed: &IndexedRun| indexed.run().seconds.unwrap_or(0.0);
    lost.sort_by(|a, b| seconds(b.0).total_cmp(&seconds(a.0)));
    let of = |cause: Cause| {
        lost.iter()
            .filter(move |(_, own)| *own == cause)
            .map(move |&(indexed, _)| (indexed.run().at, seconds(indexed)))
    };
    let figure = |label: &str, cause: Cause| {
        let total: f64 = of(cause).map(|(_, seconds)| seconds).sum();
        Figure::new(label, Some(hours(total)), count(of(cause).count(), "re-run")).linked("#lost")
    };
    let per_day =
        |cause: Cause| window.by_day(of(cause)).iter().map(|day| Some(day.iter().sum())).collect();
    let chart = daily(
        window,
        ChartStyle::StackedBars,
        vec![("Flakes", per_day(Cause::Flaky)), ("Machines", per_day(Cause::Infra))],
    );
    let rows = lost.iter().map(|&(indexed, cause)| {
        let (run, link) = (indexed.run(), scope.commit_link(&indexed.commit));
        let below = dotted([scope.target_of(run).title(), link.text.clone(), moment(run.at)]);
        vec![
            Content::Name(Link { text: run.name.clone(), mono: false, ..link }, below),
            Content::Status(cause.into(), cause_name(cause).into()),
            Content::Figure(duration(seconds(indexed))),
        ]
    });
    let nothing = "No run had to be run again for a flake or a machine.";
    let table = listing(scope, "Runs lost", "lost", &["Run", "Lost to", "Took"], rows.collect())
        .note("Longest first")
        .when_empty(nothing);
    let figures = vec![
        figure("Machine time lost to flakes", Cause::Flaky),
        figure("Lost to machine faults", Cause::Infra),
    ];
    (figures, vec![Panel::new("Machine time lost per day", chart).when_empty(nothing), table])
}

async fn merges(scope: &Scope, window: Window) -> WebResult<(Vec<Figure>, Vec<Panel>)> {
    let mut pulls = scope.store().pulls(scope.project.id, u32::MAX, false, MAX_PULLS).await?;
    pulls.retain(|pull| pull.merged_at >= Some(window.start()));
    let (merged, mut rows) = (pulls.len(), Vec::new());
    for found in scope.with_pushes(pulls, 1).await? {
        let merged_at = found.pull.merged_at.unwrap_or_default();
        let (readiness, reason) = scope.assess_as_of(&found.head, merged_at);
        if readiness != Readiness::Ready {
            let name = Content::Name(
                super::pulls::link(scope, &found),
                found.pull.author.clone().unwrap_or_default(),
            );
            rows.push(vec![
                Content::Status(readiness.into(), capitalised(readiness.as_str())),
                name,
                Content::Sentence(reason),
                Content::Figure(moment(merged_at)),
            ]);
        }
    }
    let figure = Figure::new(
        "Merged while not ready",
        (merged > 0).then(|| number(rows.len())),
        format!("Of {} merged", count(merged, "pull")),
    );
    let nothing = if merged > 0 {
        "Every merged pull was ready."
    } else {
        "No merge is known. Merges come from a connected forge."
    };
    let table = listing(
        scope,
        "Pulls merged while not ready",
        "merged",
        &["Verdict", "Pull", "Why", "Merged"],
        rows,
    );
    Ok((
        vec![figure.linked("#merged")],
        vec![
            table
                .note("From the runs begun by then, with causes as known today")
                .when_empty(nothing),
        ],
    ))
}
