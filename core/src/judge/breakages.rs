//! Breakages: streaks of failures on a branch that flakiness cannot explain.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::evidence::BREAKAGE;
use super::field::{Ix, NOWHERE, Position};
use super::presence::{EVERYWHERE, Presence};
use super::series::{Excluded, Noted, Series, Spell, Track, evidence_against};
use crate::stats::Rate;

const LONG_SPELL: usize = 3;

#[derive(Clone, Debug)]
pub struct Breakage {
    /// The job's commit before it.
    pub before: Position,
    /// Its run there, if that has a result for the test.
    pub run_before: Option<Ix>,
    pub first: Position,
    pub last: Position,
    pub end: Option<(Position, Ix)>,
    pub signature: i64,
    /// The runs that failed in its range, whatever their signature, and those signatures.
    pub runs: Vec<Ix>,
    pub signatures: Vec<i64>,
    /// The test had passed before.
    pub is_regression: bool,
}

impl Breakage {
    pub fn covers(&self, position: Position) -> bool {
        self.before < position && self.end.is_none_or(|(end, _)| position < end)
    }
}

/// A spell's results with one signature.
struct Streak {
    track: usize,
    spell: Spell,
    rows: Vec<Noted>,
}

impl Streak {
    fn first(&self) -> Position {
        self.rows[0].position
    }

    fn last(&self) -> Position {
        self.rows[self.rows.len() - 1].position
    }
}

/// Finds the breakages, and sets their rows aside. `branch` holds all trusted runs.
pub fn find(series: &mut Series<'_>, branch: &Presence) {
    let mut streaks = Vec::new();
    for (index, track) in series.tracks.iter_mut().enumerate() {
        track.breakages.clear();
        track.rows.iter_mut().for_each(|row| row.set_aside = false);
        for &spell in &track.spells {
            let mut by_signature = BTreeMap::<i64, Vec<Noted>>::new();
            for row in track.rows_in(&(spell.first..=spell.last)).iter().filter(|row| row.is_red())
            {
                by_signature.entry(row.hit.signature).or_default().push(*row);
            }
            streaks.extend(by_signature.into_values().map(|rows| Streak {
                track: index,
                spell,
                rows,
            }));
        }
    }
    streaks.sort_by_key(|streak| {
        let hopeless = series.tracks[streak.track].never_passed();
        let runs = if hopeless { usize::MAX } else { streak.rows.len() };
        (Reverse(runs), streak.first(), streak.rows[0].hit.run)
    });
    for streak in streaks {
        let track = &series.tracks[streak.track];
        let is_known = track.breakages.iter().any(|breakage| breakage.covers(streak.first()));
        if !is_known && (track.never_passed() || is_breakage(series, &streak)) {
            set_aside(series, &streak, branch);
        }
    }
}

fn is_breakage(series: &Series<'_>, streak: &Streak) -> bool {
    let (signature, range) = (streak.rows[0].hit.signature, streak.first()..=streak.last());
    let (mut alike, mut quiet) = (Vec::new(), 0);
    let is_witness =
        |&(index, track): &(usize, &Track<'_>)| index != streak.track && !track.never_passed();
    for (index, track) in series.tracks.iter().enumerate().filter(is_witness) {
        let results =
            track.runs.main_in(range.clone()).iter().filter(|&&(_, run)| series.has_result(run));
        let tries = |&(_, run): &(Position, Ix)| {
            series
                .hit(run)
                .filter(|hit| hit.hard && hit.signature == signature)
                .map(|hit| hit.tries)
        };
        match results.map(tries).collect::<Option<Vec<u32>>>() {
            Some(tries) if tries.is_empty() => {}
            Some(tries) => alike.push((index, tries)),
            None => quiet += 1,
        }
    }
    if streak.rows.len() < 2 && alike.is_empty() {
        return false;
    }
    let excluded = Excluded { positions: Some(range.clone()), ..Excluded::default() };
    let tries: Vec<u32> = streak.rows.iter().map(|row| row.hit.tries).collect();
    let mut rates = series.rates(signature, &range, &excluded);
    let is_stark = tries.len() >= LONG_SPELL || fails_everywhere(series, &streak.rows[0]);
    for (track, rate) in series.tracks.iter().zip(&mut rates).filter(|_| is_stark) {
        let flakes: Vec<&Noted> =
            track.flakes(&excluded).filter(|row| row.hit.signature == signature).collect();
        let greens = series.greens(track, EVERYWHERE, &excluded);
        if are_all_stark(series, &flakes) && greens >= 2 * (flakes.len() + tries.len()) as u64 {
            *rate = Rate { count: 0, total: greens };
        }
    }
    evidence_against(&rates, (Some(streak.track), &tries), &alike, quiet) >= BREAKAGE
}

/// A test that mostly passes, and fails only in long spells or in all its jobs at once, has broken
/// more than once: flakes at such a rate mostly come alone.
fn are_all_stark(series: &Series<'_>, flakes: &[&Noted]) -> bool {
    flakes.chunk_by(|a, b| a.occasion == b.occasion).all(|spell| {
        spell[0].is_red() && (spell.len() >= LONG_SPELL || fails_everywhere(series, spell[0]))
    })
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
    let (runs, first) = (series.tracks[streak.track].runs, streak.first());
    let result_before = series.last_result(runs, first - 1);
    // A test that failed from its start did not exist on the commit before.
    let run_before = || branch.main_in(runs.lane, Position::MIN..=first - 1).last().copied();
    let track = &mut series.tracks[streak.track];
    let mut breakage = Breakage {
        before: result_before.or_else(run_before).map_or(NOWHERE, |(position, _)| position),
        run_before: result_before.map(|(_, run)| run),
        first,
        last: streak.spell.last,
        end: streak.spell.end,
        signature: streak.rows[0].hit.signature,
        runs: Vec::new(),
        signatures: Vec::new(),
        is_regression: track.first_pass.is_some_and(|pass| pass < first),
    };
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
