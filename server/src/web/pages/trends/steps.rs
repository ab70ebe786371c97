//! The time axis of the long view: days, or weeks where days would be too many to draw.

use steady_app::{Body, Chart, ChartStyle, Series, Unit};
use steady_core::analysis::calendar::start_of;

use crate::answers::Trends;

const MAX_DAYS: i64 = 100;

pub struct Steps {
    first: i64,
    /// In each step.
    pub days: i64,
    pub count: usize,
}

/// `Dec 18, 2026`
pub fn dated(day: i64) -> String {
    start_of(day).utc().format("%b %-d, %Y").to_string()
}

impl Steps {
    pub fn of(&Trends { first, last, .. }: &Trends<'_>) -> Self {
        let days = if last - first < MAX_DAYS { 1 } else { 7 };
        Self { first, days, count: ((last - first) / days + 1) as usize }
    }

    pub fn index(&self, day: i64) -> usize {
        ((day - self.first) / self.days) as usize
    }

    pub fn pace(&self) -> &'static str {
        if self.days == 1 { "per day" } else { "per week" }
    }

    fn draw(&self, style: ChartStyle, unit: Unit, series: Vec<Series>) -> Chart {
        let steps =
            (self.first..).step_by(self.days as usize).take(self.count).map(dated).collect();
        Chart { style, unit, steps, series, markers: Vec::new(), wide: false }
    }

    pub fn chart(&self, style: ChartStyle, unit: Unit, series: Vec<Series>) -> Body {
        Body::Chart(self.draw(style, unit, series))
    }

    pub fn wide_bars(&self, series: Vec<Series>) -> Body {
        Body::Chart(Chart { wide: true, ..self.draw(ChartStyle::StackedBars, Unit::Count, series) })
    }
}
