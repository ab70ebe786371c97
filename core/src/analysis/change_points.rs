//! Splits a series of log durations into stretches, each at a level of its own.
//!
//! A cheap search proposes steps, and most series end there. Each proposal is then placed exactly
//! and weighed against the noise, and the weakest is dropped until all that remain are clear.

use std::ops::Range;

use crate::stats::median;

const MIN_STRETCH: usize = 8;
/// Bounds the work on a series that never settles. The strongest steps are proposed first.
const MAX_STEPS: usize = 32;
const MIN_NOISE: f32 = 0.02;
/// A value further than this many deviations from its level is a stall, and counts as this far.
const STALL_DEVIATIONS: f32 = 2.5;
const SMALLEST_PROPOSAL: f32 = 0.12;
/// Divided by the shorter stretch's length and added to the bar, as short streaks come by luck.
const SHORT_STRETCH_ERRORS: f32 = 16.0;
/// A start is known when it lies within this many values of the estimate, with this chance.
const START_MARGIN: usize = 3;
const START_CHANCE: f32 = 0.6;
/// So many values in a row at the other level begin or end a streak.
const MIN_SLOW_RUNS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    pub span: Range<usize>,
    /// The median of its values.
    pub level: f32,
    pub start_is_known: bool,
}

impl Stretch {
    fn new(values: &[f32], span: Range<usize>) -> Self {
        let level = median(&mut values[span.clone()].to_vec()).unwrap_or_default();
        Self { span, level, start_is_known: false }
    }
}

/// The stretches in order, or none if the series keeps one level.
pub fn stretches(values: &[f32]) -> Vec<Stretch> {
    let bounds = propose_bounds(values);
    if bounds.len() <= 2 {
        return Vec::new();
    }
    let jitter = jitter(values);
    let mut stretches: Vec<_> =
        bounds.windows(2).map(|pair| Stretch::new(values, pair[0]..pair[1])).collect();
    let mut unplaced = 1..stretches.len();
    while stretches.len() > 1 {
        for step in unplaced {
            place_step(values, &mut stretches[step - 1..=step], jitter);
        }
        let Some(step) = weakest_unclear_step(values, &stretches, jitter) else {
            return stretches;
        };
        let end = stretches.remove(step).span.end;
        let before = &mut stretches[step - 1];
        *before = Stretch::new(values, before.span.start..end);
        unplaced = (step - 1).max(1)..(step + 1).min(stretches.len());
    }
    Vec::new()
}

/// Whether a rise is one of several streaks at that level, as when a job's runners take turns.
pub fn has_two_speeds(values: &[f32], before: &Stretch, after: &Stretch) -> bool {
    let halfway = before.level.midpoint(after.level);
    let margin = ((after.level - before.level) / 4.0).max(2.0 * jitter(values));
    let mut streaks: Vec<Range<usize>> = Vec::new();
    let mut began = None;
    for (at, result) in values.windows(MIN_SLOW_RUNS).enumerate() {
        if result.iter().all(|&value| value > halfway + margin) {
            began.get_or_insert(at);
        } else if result.iter().all(|&value| value < halfway - margin) {
            streaks.extend(began.take().map(|start| start..at));
        }
    }
    streaks.extend(began.map(|start| start..values.len()));
    let overlaps = |s: &&Range<usize>| s.start < after.span.end && after.span.start < s.end;
    let own = streaks.iter().filter(overlaps).map(Range::len).max().unwrap_or_default();
    let others = streaks.iter().map(Range::len).sum::<usize>() - own;
    streaks.len() >= 3 && own < 3 * others
}

/// How many standard errors noise alone may reach somewhere in a series of this length.
fn luckiest_errors(length: usize) -> f32 {
    (2.0 * (length.max(100) as f32).ln()).sqrt() + 1.3
}

/// The standard deviation, from the gaps between neighbours, which steps and stalls barely move.
fn jitter(values: &[f32]) -> f32 {
    const MEDIAN_GAP_IN_DEVIATIONS: f32 = 0.954;
    let pairs = values.windows(2).step_by(1 + values.len() / 256);
    let mut gaps: Vec<f32> = pairs.map(|pair| (pair[1] - pair[0]).abs()).collect();
    (median(&mut gaps).unwrap_or_default() / MEDIAN_GAP_IN_DEVIATIONS).max(MIN_NOISE)
}

/// Both ends of the series and every likely step between them, in order.
fn propose_bounds(values: &[f32]) -> Vec<usize> {
    const MEAN_GAP_IN_DEVIATIONS: f32 = 1.128;
    // The mean gap, unlike the median, grows when values jump between two levels.
    let gaps: f32 = values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum();
    let noise = (gaps / values.len() as f32 / MEAN_GAP_IN_DEVIATIONS).max(MIN_NOISE);
    let sums = sums_without_stalls(values);
    let least_strength = (luckiest_errors(values.len()) * noise).powi(2);
    let mut bounds = vec![0, values.len()];
    while bounds.len() < MAX_STEPS + 2 {
        let splits = bounds.windows(2).map(|pair| strongest_split(&sums, pair[0]..pair[1]));
        match splits.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((strength, at)) if strength >= least_strength => {
                bounds.insert(bounds.partition_point(|&bound| bound < at), at);
            }
            _ => break,
        }
    }
    bounds
}

/// Running totals from 0, with each value replaced by the median of the five nearest.
fn sums_without_stalls(values: &[f32]) -> Vec<f64> {
    let medians = values.array_windows().map(|&[a, b, c, d, e]| {
        // Neither the least nor the greatest of four can be the median of five.
        let x = a.min(b).max(c.min(d));
        let y = a.max(b).min(c.max(d));
        x.min(y).max(x.max(y).min(e))
    });
    let twice = |end: Option<f32>| [end.unwrap_or_default(); 2];
    let first = twice(medians.clone().next());
    let last = twice(medians.clone().next_back());
    let mut sum = 0.0;
    let sums = [0.0].into_iter().chain(first).chain(medians).chain(last).map(|value| {
        sum += f64::from(value);
        sum
    });
    sums.collect()
}

/// How much squared error the best split of `span` removes, and where it is.
///
/// Windows of every size are tried, since a brief rise and fall barely moves the mean of the whole.
fn strongest_split(sums: &[f64], span: Range<usize>) -> (f32, usize) {
    let mut best = (0.0, span.start);
    let mut width = span.len();
    while width >= 2 * MIN_STRETCH {
        for start in (span.start..span.end - width / 2).step_by(width / 2) {
            let start = start.min(span.end - width);
            let end = start + width;
            let stride = width / 8;
            for at in (start + stride..end).step_by(stride) {
                let before = (at - start) as f32;
                let after = (end - at) as f32;
                let rise = (sums[end] - sums[at]) as f32 / after
                    - (sums[at] - sums[start]) as f32 / before;
                let strength = rise * rise * before * after / width as f32;
                if strength > best.0 && rise.abs() >= SMALLEST_PROPOSAL {
                    best = (strength, at);
                }
            }
        }
        width /= 2;
    }
    best
}

/// Moves the border of two neighbouring stretches to where the step is as likely earlier as later.
fn place_step(values: &[f32], pair: &mut [Stretch], jitter: f32) {
    let [before, after] = pair else { return };
    let start = before.span.start;
    let end = after.span.end;
    let rise = after.level - before.level;
    let halfway = (before.level + after.level) / 2.0;
    let reach = (rise.abs() / 2.0).max(STALL_DEVIATIONS * jitter);
    let mut log_odds = 0.0;
    let mut chances: Vec<f32> = (values[start..end - 1].iter())
        .map(|value| {
            log_odds += (halfway - value).clamp(-reach, reach) * rise / (jitter * jitter);
            log_odds
        })
        .collect();
    let best = chances.iter().copied().fold(f32::MIN, f32::max);
    chances.iter_mut().for_each(|chance| *chance = (*chance - best).exp());
    let total: f32 = chances.iter().sum();
    let mut so_far = 0.0;
    let past_half = chances.iter().position(|chance| {
        so_far += chance;
        so_far >= total / 2.0
    });
    let last_before = past_half.unwrap_or_default();
    let nearby = chances.iter().take(last_before + START_MARGIN + 1);
    let nearby: f32 = nearby.skip(last_before.saturating_sub(START_MARGIN)).sum();
    let at = start + last_before + 1;
    if at != after.span.start {
        let start_is_known = before.start_is_known;
        *before = Stretch { start_is_known, ..Stretch::new(values, start..at) };
        *after = Stretch::new(values, at..end);
    }
    after.start_is_known = nearby >= START_CHANCE * total;
}

/// The index of the stretch whose start is least like a real step, unless every step is clear.
fn weakest_unclear_step(values: &[f32], stretches: &[Stretch], jitter: f32) -> Option<usize> {
    let rises = stretches.windows(2).map(|pair| (pair[1].level - pair[0].level).abs());
    // Values may stray as far as the steps do, so that a test with two speeds counts as noisy.
    let reach = rises.fold(STALL_DEVIATIONS * jitter, f32::max);
    let scatters: Vec<_> = stretches.iter().map(|s| Scatter::of(values, s, reach)).collect();
    let squares: f32 = scatters.iter().map(|scatter| scatter.squares).sum();
    let products: f32 = scatters.iter().map(|scatter| scatter.neighbour_products).sum();
    let variance = (squares / values.len() as f32).max(MIN_NOISE * MIN_NOISE);
    // Values that follow their neighbours are worth fewer independent ones.
    let correlation = (products / (variance * values.len() as f32)).clamp(0.0, 0.9);
    let streakiness = (1.0 + correlation) / (1.0 - correlation);
    let clarity = |pair: &[Scatter]| {
        let squared_error = |s: &Scatter| variance.max(s.squares / s.count) / s.count;
        let error = (streakiness * pair.iter().map(squared_error).sum::<f32>()).sqrt();
        let shorter = pair[0].count.min(pair[1].count);
        let needed = error * (luckiest_errors(values.len()) + SHORT_STRETCH_ERRORS / shorter);
        let clarity = (pair[1].mean - pair[0].mean).abs() / needed;
        // Still ranked, so that a brief stretch joins the neighbour that it is more like.
        if shorter < MIN_STRETCH as f32 { clarity / (1.0 + clarity) } else { clarity }
    };
    let weakest = (1..).zip(scatters.windows(2).map(clarity)).min_by(|a, b| a.1.total_cmp(&b.1));
    weakest.filter(|&(_, clarity)| clarity < 1.0).map(|(step, _)| step)
}

/// How the values of a stretch lie around their mean.
struct Scatter {
    count: f32,
    mean: f32,
    squares: f32,
    neighbour_products: f32,
}

impl Scatter {
    fn of(values: &[f32], stretch: &Stretch, reach: f32) -> Self {
        let count = stretch.span.len() as f32;
        let offsets = values[stretch.span.clone()].iter();
        let offsets = offsets.map(|value| (value - stretch.level).clamp(-reach, reach));
        let shift = offsets.clone().sum::<f32>() / count;
        let errors = offsets.map(|offset| offset - shift);
        Self {
            count,
            mean: stretch.level + shift,
            squares: errors.clone().map(|error| error * error).sum(),
            neighbour_products: errors.clone().zip(errors.skip(1)).map(|(a, b)| a * b).sum(),
        }
    }
}
