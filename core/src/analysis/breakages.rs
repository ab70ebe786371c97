//! Breakages: streaks of failures on a branch that flakiness cannot explain.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::evidence::{BREAKAGE, FLAKY};
use super::field::{Ix, NOWHERE, Position};
use super::memory::LastingRegression;
use super::presence::{EVERYWHERE, Presence};
use super::reverts::Revert;
use super::series::{Excluded, Noted, Series, Spell, Track, evidence_against};
use crate::model::commit::Commit;
use crate::model::signature::Signature;
use crate::model::time::Time;
use crate::stats::Rate;

/// So many failed runs in a row are a breakage, unless the test is known to flake.
pub const LONG_STREAK: usize = 3;
/// So many are one whenever they would not be excused as flakes, in a test that mostly passes.
const VERY_LONG_STREAK: usize = 5;
/// See `comes_in_streaks`.
const MAX_TURNOVER_OF_BREAKAGES: f64 = 0.6;

/// A time in which a test was broken in one job.
#[derive(Clone, Debug)]
pub struct Breakage {
    /// The job's commit before it.
    pub before: Position,
    /// Its run there, if that has a result for the test.
    pub run_before: Option<Ix>,
    pub first: Position,
    pub last: Position,
    pub end: Option<(Position, Ix)>,
    pub signature: Signature,
    /// The runs that failed in its range, whatever their signature, and those signatures.
    pub runs: Vec<Ix>,
    pub signatures: Vec<Signature>,
    /// Set if the test had passed before, which makes this a regression.
    pub culprit: Option<CulpritRange>,
    /// When its first failed run started, which may be before the window.
    pub broke_at: Option<Time>,
    /// It began before the window, so `first` is only where the window meets it.
    pub is_remembered: bool,
}

/// The commit that broke a test is after `last_good`, and no later than `first_bad`.
#[derive(Clone, Debug)]
pub struct CulpritRange {
    pub last_good: Arc<Commit>,
    pub first_bad: Arc<Commit>,
}

impl Breakage {
    pub fn covers(&self, position: Position) -> bool {
        self.before < position && self.end.is_none_or(|(end, _)| position < end)
    }

    /// A remembered regression of which the window holds no failure, only perhaps the pass that ends it.
    pub(super) fn remembered(open: &LastingRegression, end: Option<(Position, Ix)>) -> Self {
        Self {
            before: NOWHERE,
            run_before: None,
            first: NOWHERE,
            last: NOWHERE,
            end,
            signature: open.signature,
            runs: Vec::new(),
            signatures: vec![open.signature],
            culprit: Some(CulpritRange {
                last_good: open.last_good.clone(),
                first_bad: open.first_bad.clone(),
            }),
            broke_at: Some(open.broke_at),
            is_remembered: true,
        }
    }
}

/// A spell's results with one signature, or all of them.
struct Streak {
    track: usize,
    spell: Spell,
    signature: Option<Signature>,
    rows: Vec<Noted>,
}

impl Streak {
    fn first(&self) -> Position {
        self.rows[0].position
    }

    fn last(&self) -> Position {
        self.rows[self.rows.len() - 1].position
    }

    fn fits(&self, signature: Signature) -> bool {
        self.signature.is_none_or(|own| own == signature)
    }
}

/// Finds the breakages, and sets their rows aside. `branch` holds all trusted runs.
pub fn find(series: &mut Series<'_>, branch: &Presence) {
    for track in &mut series.tracks {
        track.breakages.clear();
        track.rows.iter_mut().for_each(|row| row.set_aside = false);
    }
    let tracks = series.tracks.iter().enumerate();
    let mut streaks = Vec::from_iter(tracks.flat_map(|(index, track)| streaks(index, track)));
    // Setting a streak aside makes the others less like flakes, so the surest go first.
    streaks.sort_by_key(|streak| {
        let is_certain = is_certain(&series.tracks[streak.track], streak);
        (
            !is_certain,
            streak.signature.is_none(),
            Reverse(streak.rows.len()),
            streak.first(),
            streak.rows[0].hit.run,
        )
    });
    for streak in streaks {
        let track = &series.tracks[streak.track];
        let is_known = track.breakages.iter().any(|known| known.covers(streak.last()));
        if !is_known && (is_certain(track, &streak) || is_breakage(series, &streak)) {
            set_aside(series, &streak, branch);
        }
    }
}

fn streaks(index: usize, track: &Track<'_>) -> Vec<Streak> {
    let mut streaks = Vec::new();
    for &spell in &track.spells {
        let rows = track.rows_in(&(spell.first..=spell.last)).iter().filter(|row| row.is_red());
        let streak = |signature, rows| Streak { track: index, spell, signature, rows };
        let whole = streak(None, rows.clone().copied().collect());
        if is_certain(track, &whole) {
            streaks.push(whole);
            continue;
        }
        let mut by_signature = BTreeMap::<Signature, Vec<Noted>>::new();
        rows.for_each(|row| by_signature.entry(row.hit.signature).or_default().push(*row));
        // A test can stay broken in ever different words.
        if by_signature.len() > 1 && whole.rows.len() >= LONG_STREAK {
            streaks.push(whole);
        }
        streaks.extend(
            by_signature.into_iter().map(|(signature, rows)| streak(Some(signature), rows)),
        );
    }
    streaks
}

/// Whether a streak is a breakage, whatever the test's flakes.
fn is_certain(track: &Track<'_>, streak: &Streak) -> bool {
    track.never_passed()
        || track.regression_reaching(streak.spell).is_some()
        || streak.spell.revert == Revert::OfCulprit
}

fn is_breakage(series: &Series<'_>, streak: &Streak) -> bool {
    let runs = streak.rows.len();
    let nothing = Excluded::default();
    let shows_flakiness =
        series.episodes(|signature| streak.fits(signature), &nothing).show_flakiness();
    if !shows_flakiness && (runs >= LONG_STREAK || streak.spell.revert == Revert::Any) {
        return true;
    }
    let track = &series.tracks[streak.track];
    let is_unexplained = streak.rows[0].hit.is_unexplained && runs >= VERY_LONG_STREAK;
    if is_unexplained || (runs >= LONG_STREAK && comes_in_streaks(series, track)) {
        return true;
    }
    let range = streak.first()..=streak.last();
    let mut alike = Vec::new();
    let mut quiet = 0;
    let is_witness =
        |&(index, track): &(usize, &Track<'_>)| index != streak.track && !track.never_passed();
    for (index, track) in series.tracks.iter().enumerate().filter(is_witness) {
        let results =
            track.runs.main_in(range.clone()).iter().filter(|&&(_, run)| series.has_result(run));
        let tries = |&(_, run): &(Position, Ix)| {
            series
                .hit(run)
                .filter(|hit| hit.hard && streak.fits(hit.signature))
                .map(|hit| hit.tries)
        };
        match results.map(tries).collect::<Option<Vec<u32>>>() {
            Some(tries) if tries.is_empty() => {}
            Some(tries) => alike.push((index, tries)),
            None => quiet += 1,
        }
    }
    if runs < 2 && alike.is_empty() {
        return false;
    }
    let excluded = Excluded { positions: Some(range.clone()), ..Excluded::default() };
    let tries: Vec<u32> = streak.rows.iter().map(|row| row.hit.tries).collect();
    let mut rates = series.rates(|signature| streak.fits(signature), &range, &excluded);
    if fails_everywhere(series, &streak.rows[0]) {
        // Flakes seldom strike every job at once, so a test that fails only so has broken each time.
        for (track, rate) in series.tracks.iter().zip(&mut rates) {
            let mut flakes = track.flakes(&excluded).filter(|row| streak.fits(row.hit.signature));
            let greens = series.greens(track, EVERYWHERE, &excluded);
            if greens >= 2 * (rate.count + runs as u64)
                && flakes.all(|row| row.is_red() && fails_everywhere(series, row))
            {
                *rate = Rate { count: 0, total: greens };
            }
        }
    }
    // A test that fails more often than it passes has long streaks by nature.
    let own = rates[streak.track];
    let needed =
        if runs >= VERY_LONG_STREAK && 2 * own.count <= own.total { FLAKY } else { BREAKAGE };
    evidence_against(&rates, (Some(streak.track), &tries), &alike, quiet) >= needed
}

/// Whether a job's results change too seldom to be chance. For a flake of any rate, the share of
/// failures that a pass follows and the share of passes that a failure follows add up to 1.
fn comes_in_streaks(series: &Series<'_>, track: &Track<'_>) -> bool {
    let on_branch = || track.rows.iter().filter(|row| row.on_main());
    let open = Vec::from_iter(on_branch().filter(|row| row.hit.kind.is_result() && !row.set_aside));
    let spells = open.chunk_by(|a, b| a.occasion == b.occasion).count() as f64;
    let passes = track.runs.main.iter().filter(|&&(_, run)| series.hit(run).is_none()).count();
    spells / open.len() as f64 + spells / (passes as f64) < MAX_TURNOVER_OF_BREAKAGES
}

/// Whether several jobs ran the test on a row's commit, and all failed in its way.
fn fails_everywhere(series: &Series<'_>, row: &Noted) -> bool {
    let commit = row.position..=row.position;
    let has_run = |track: &&Track<'_>| !track.runs.main_in(commit.clone()).is_empty();
    let mut tracks = series.tracks.iter().filter(|track| !track.never_passed()).filter(has_run);
    let is_alike = |other: &Noted| other.is_red() && other.hit.signature == row.hit.signature;
    tracks.clone().nth(1).is_some()
        && tracks.all(|track| track.rows_in(&commit).iter().any(is_alike))
}

fn set_aside(series: &mut Series<'_>, streak: &Streak, branch: &Presence) {
    let track = &series.tracks[streak.track];
    let first = streak.first();
    let result_before = series.last_result(track.runs, first - 1);
    // A test that failed from its start did not exist on the commit before.
    let run_before = || branch.main_in(track.runs.lane, Position::MIN..=first - 1).last().copied();
    let before = result_before.or_else(run_before).map_or(NOWHERE, |(position, _)| position);
    let first_run = &series.field.runs[streak.rows[0].hit.run];
    let last_good = series.field.trunks[first_run.branch].at(before);
    let culprit = last_good.filter(|_| track.first_pass.is_some_and(|pass| pass < first));
    let mut breakage = match track.regression_reaching(streak.spell) {
        Some(open) => Breakage {
            first,
            last: streak.spell.last,
            ..Breakage::remembered(open, streak.spell.end)
        },
        None => Breakage {
            before,
            run_before: result_before.map(|(_, run)| run),
            first,
            last: streak.spell.last,
            end: streak.spell.end,
            signature: streak.rows[0].hit.signature,
            runs: Vec::new(),
            signatures: Vec::new(),
            culprit: culprit.map(|last_good| CulpritRange {
                last_good: last_good.clone(),
                first_bad: first_run.commit.clone(),
            }),
            broke_at: Some(first_run.run().at),
            is_remembered: false,
        },
    };
    let track = &mut series.tracks[streak.track];
    for row in track.rows.iter_mut().filter(|row| row.hit.hard) {
        if breakage.covers(row.position) {
            row.set_aside = true;
            if row.is_red() {
                breakage.runs.push(row.hit.run);
                breakage.signatures.push(row.hit.signature);
            }
        }
    }
    breakage.signatures.sort_unstable();
    breakage.signatures.dedup();
    track.breakages.push(breakage);
}
