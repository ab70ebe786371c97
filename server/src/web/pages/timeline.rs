//! The steps of a chart's time axis: days, or commits while there are too few days to draw.

use std::collections::{BTreeSet, HashMap, HashSet};

use steady_app::{Body, Chart, ChartStyle, Series, Unit};
use steady_core::model::ids::{CommitId, JobId};
use steady_core::model::run::Run;
use steady_core::model::time::Window;
use steady_core::stats::Spread;

use super::frame::day;
use crate::answers::Scope;
use crate::web::WebResult;

const MIN_DAYS: usize = 5;
const MAX_COMMITS: usize = 60;

pub struct Timeline {
    steps: Vec<String>,
    axis: Axis,
    /// Where a target's driver changed.
    markers: Vec<(usize, Vec<JobId>, String)>,
}

enum Axis {
    Days(Window),
    Commits(HashMap<CommitId, usize>),
}

impl Scope {
    pub(super) async fn timeline(&self, runs: &[&Run], window: Window) -> WebResult<Timeline> {
        let timeline = self.steps(runs, window).await?;
        Ok(Timeline { markers: self.driver_changes(&timeline, runs), ..timeline })
    }

    /// The step at which each target first ran on a driver, but for its first driver.
    fn driver_changes(
        &self,
        timeline: &Timeline,
        runs: &[&Run],
    ) -> Vec<(usize, Vec<JobId>, String)> {
        let drivers = runs
            .iter()
            .filter_map(|&run| Some((run, (self.target_of(run), run.driver.as_deref()?))));
        let (mut known, mut markers) = (BTreeSet::new(), Vec::new());
        for (step, drivers) in timeline.split(drivers).into_iter().enumerate() {
            let fresh = &BTreeSet::from_iter(drivers) - &known;
            let changed =
                fresh.iter().filter(|(target, _)| known.iter().any(|(other, _)| other == target));
            markers.extend(changed.map(|(target, driver)| {
                (step, self.jobs_on(&target.id()), format!("{} driver {driver}", target.title()))
            }));
            known.extend(fresh);
        }
        markers
    }

    async fn steps(&self, runs: &[&Run], window: Window) -> WebResult<Timeline> {
        let days: HashSet<usize> = runs.iter().filter_map(|run| window.day_index(run.at)).collect();
        if let Some(first) = days.iter().min().filter(|_| days.len() >= MIN_DAYS) {
            return Ok(Timeline::daily(Window { days: window.days - first, ..window }));
        }
        let ids: HashSet<CommitId> = runs.iter().map(|run| run.commit).collect();
        let commits = self.store().commits_by_id(&Vec::from_iter(ids)).await?;
        let shown = || commits.iter().take(MAX_COMMITS).rev();
        let steps = shown().map(|commit| commit.sha.short().into()).collect();
        Ok(Timeline {
            steps,
            markers: Vec::new(),
            axis: Axis::Commits(shown().map(|commit| commit.id).zip(0..).collect()),
        })
    }
}

impl Timeline {
    pub fn daily(window: Window) -> Self {
        Self {
            steps: (0..window.days).map(|index| day(window.day_start(index))).collect(),
            axis: Axis::Days(window),
            markers: Vec::new(),
        }
    }

    pub fn pace(&self) -> &'static str {
        if matches!(self.axis, Axis::Days(_)) { "per day" } else { "per commit" }
    }

    /// Sorts values into one list per step.
    pub fn split<'a, T>(&self, values: impl IntoIterator<Item = (&'a Run, T)>) -> Vec<Vec<T>> {
        let mut steps: Vec<Vec<T>> = self.steps.iter().map(|_| Vec::new()).collect();
        for (run, value) in values {
            let step = match &self.axis {
                Axis::Days(window) => window.day_index(run.at),
                Axis::Commits(steps) => steps.get(&run.commit).copied(),
            };
            if let Some(step) = step {
                steps[step].push(value);
            }
        }
        steps
    }

    pub fn spreads<'a>(
        &self,
        seconds: impl IntoIterator<Item = (&'a Run, f64)>,
    ) -> Vec<Option<Spread>> {
        self.split(seconds).into_iter().map(Spread::of).collect()
    }

    pub fn chart(&self, style: ChartStyle, unit: Unit, series: Vec<Series>) -> Chart {
        Chart {
            style,
            unit,
            steps: self.steps.clone(),
            series,
            markers: self.markers_where(|_| true),
            wide: false,
        }
    }

    fn markers_where(&self, wanted: impl Fn(&JobId) -> bool) -> Vec<(usize, String)> {
        let markers = self.markers.iter().filter(|(_, jobs, _)| jobs.iter().any(&wanted));
        markers.map(|(step, _, label)| (*step, label.clone())).collect()
    }

    /// The median and the 95th percentile of each step.
    pub fn duration_chart<'a>(&self, seconds: impl IntoIterator<Item = (&'a Run, f64)>) -> Body {
        let mut jobs = HashSet::new();
        let spreads = self.spreads(seconds.into_iter().inspect(|(run, _)| {
            jobs.insert(run.job);
        }));
        let series = |name: &str, part: fn(Spread) -> f64| Series {
            name: name.into(),
            values: spreads.iter().map(|spread| spread.map(part)).collect(),
        };
        let lines =
            vec![series("Median", |spread| spread.median), series("p95", |spread| spread.p95)];
        let markers = self.markers_where(|job| jobs.contains(job));
        Body::Chart(Chart { markers, ..self.chart(ChartStyle::Band, Unit::Seconds, lines) })
    }
}

/// The durations of the runs that ran to their end.
pub fn run_times<'a>(
    runs: impl IntoIterator<Item = &'a Run>,
) -> impl Iterator<Item = (&'a Run, f64)> {
    runs.into_iter().filter(|run| run.is_decided()).filter_map(|run| Some((run, run.seconds?)))
}
