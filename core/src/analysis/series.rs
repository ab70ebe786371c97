//! One test's results on one branch and its pulls, and the counts that evidence rests on.

use std::ops::RangeInclusive;

use foldhash::HashSet;

use super::breakages::{Breakage, LONG_STREAK};
use super::episodes::{Basis, Episodes, Occasion};
use super::evidence;
use super::field::{Field, Ix, Lane, NOWHERE, Origin, Position};
use super::memory::{LastingRegression, Past, PastFlake};
use super::presence::{EVERYWHERE, LaneRuns, Presence, within};
use super::reverts::Revert;
use crate::model::signature::Signature;
use crate::stats::Rate;

/// A row, without the test that it is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hit {
    pub run: Ix,
    pub signature: Signature,
    /// Set if what is known of this message in its suite bears on it.
    pub suite_signature: Option<Signature>,
    pub tries: u32,
    pub hard: bool,
    pub kind: Kind,
    /// A job failed with no failed test and no error that can be recognised.
    pub is_unexplained: bool,
}

/// What a failure can be evidence of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Plain,
    /// Many tests failed with it. It can be part of a breakage, but is no flake.
    Together {
        /// Over half of the run failed in this way.
        total: bool,
    },
    /// It is part of a mass failure that no other run repeats, and so no result.
    Lost,
    /// Its message lays it on the machine, so it is no result.
    Machine,
    /// It comes on one runner only, so it is no result.
    Runner,
}

impl Kind {
    pub fn is_result(self) -> bool {
        matches!(self, Self::Plain | Self::Together { .. })
    }
}

/// A row that is evidence.
#[derive(Clone, Copy, Debug)]
pub struct Noted {
    pub hit: Hit,
    pub position: Position,
    pub origin: Origin,
    pub occasion: Occasion,
    /// The test also passed on that code in that job.
    pub passed_too: bool,
    /// It failed once between two passes, on a commit where its job's other lane passed it.
    pub passed_in_other_lane: bool,
    /// It is in a spell that a revert may have ended.
    pub reverted: bool,
    /// It is a flake, unless a breakage sets it aside.
    pub flaked: bool,
    pub set_aside: bool,
}

impl Noted {
    pub fn is_flake(&self) -> bool {
        self.flaked && !self.set_aside
    }

    pub fn on_main(&self) -> bool {
        matches!(self.origin, Origin::Main(_))
    }

    pub fn basis(&self) -> Basis {
        match (self.passed_too || self.passed_in_other_lane, self.on_main()) {
            (false, _) => Basis::Neighbours,
            (true, false) => Basis::SamePull,
            (true, true) => Basis::SameCommit,
        }
    }

    pub fn is_red(&self) -> bool {
        self.on_main() && !self.passed_too && self.hit.kind.is_result()
    }
}

/// Red commits in a row.
#[derive(Clone, Copy, Debug)]
pub struct Spell {
    pub first: Position,
    pub last: Position,
    /// The run that passed again.
    pub end: Option<(Position, Ix)>,
    pub revert: Revert,
}

/// The test in one lane.
pub struct Track<'a> {
    pub runs: &'a LaneRuns,
    /// By position, then by time.
    pub rows: Vec<Noted>,
    pub spells: Vec<Spell>,
    pub breakages: Vec<Breakage>,
    /// The first commit of the branch on which it passed.
    pub first_pass: Option<Position>,
    /// The regression that was open when the window began.
    pub remembered: Option<&'a LastingRegression>,
}

/// What is being judged, which cannot be evidence about itself.
#[derive(Clone, Debug, Default)]
pub struct Excluded {
    pub origin: Option<Origin>,
    pub positions: Option<RangeInclusive<Position>>,
    /// Passes of pulls after this run prove no fix, since their failures are yet to be judged.
    pub later_than: Option<Ix>,
}

impl Excluded {
    fn covers(&self, origin: Origin, position: Position) -> bool {
        self.origin == Some(origin)
            || self.positions.as_ref().is_some_and(|range| range.contains(&position))
    }
}

/// How far some flakes are from being over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proof {
    /// The position of the last flake.
    pub after: Position,
    pub passes: u32,
    pub needed: u32,
}

impl Proof {
    pub fn holds(self) -> bool {
        self.passes >= self.needed
    }
}

pub struct Series<'a> {
    pub field: &'a Field,
    /// In order of run, with those of runs that are no evidence.
    pub hits: &'a [Hit],
    /// In order of lane.
    pub tracks: Vec<Track<'a>>,
    pub past: &'a Past,
}

impl<'a> Series<'a> {
    pub fn new(field: &'a Field, presence: &'a Presence, hits: &'a [Hit], past: &'a Past) -> Self {
        let track = |runs: &'a LaneRuns| Track {
            runs,
            rows: Vec::new(),
            spells: Vec::new(),
            breakages: Vec::new(),
            first_pass: None,
            remembered: past.regressions.iter().find(|open| open.lane == runs.lane),
        };
        let mut series = Self { field, hits, past, tracks: presence.0.iter().map(track).collect() };
        for &hit in hits {
            let placed = &field.runs[hit.run];
            let Some(index) = series.track(placed.lane) else { continue };
            let runs = series.tracks[index].runs;
            if runs.all.binary_search(&(placed.position, hit.run)).is_err() {
                continue;
            }
            let passed_too = series.passed_too(runs, hit);
            series.tracks[index].rows.push(Noted {
                hit,
                position: placed.position,
                origin: placed.origin,
                occasion: if placed.on_main() {
                    Occasion::Run(hit.run)
                } else {
                    Occasion::Change(placed.origin)
                },
                passed_too,
                passed_in_other_lane: false,
                reverted: false,
                flaked: hit.kind == Kind::Plain && (passed_too || placed.on_main()),
                set_aside: false,
            });
        }
        for index in 0..series.tracks.len() {
            series.tracks[index].rows.sort_by_key(|row| row.position);
            series.join_runs_of_one_commit(index);
            series.find_spells(index);
        }
        series
    }

    pub fn track(&self, lane: Lane) -> Option<usize> {
        self.tracks.binary_search_by_key(&lane, |track| track.runs.lane).ok()
    }

    pub fn has_flakes(&self) -> bool {
        self.tracks.iter().flat_map(|track| &track.rows).any(Noted::is_flake)
    }

    pub fn hit(&self, run: Ix) -> Option<Hit> {
        Some(self.hits[self.hits.binary_search_by_key(&run, |hit| hit.run).ok()?])
    }

    /// Whether a run in which the test is present says anything of it.
    pub fn has_result(&self, run: Ix) -> bool {
        self.hit(run).is_none_or(|hit| hit.kind.is_result())
    }

    pub fn passed_too(&self, runs: &LaneRuns, hit: Hit) -> bool {
        let own = &self.field.runs[hit.run];
        let same_code = runs.of(own.origin).filter(|&other| {
            let other = &self.field.runs[other];
            other.commit.id == own.commit.id && other.run().tests_same_code(own.run())
        });
        let failed = |run: Ix| self.hit(run).is_some_and(|hit| hit.hard);
        // Two runs of one attempt are legs of a matrix, and one's pass says nothing of the other.
        let round = |run: Ix| {
            let run = self.field.runs[run].run();
            Some((run.build.as_ref()?, run.attempt))
        };
        let is_beside_a_failure = |pass: Ix| {
            round(pass).is_some()
                && same_code.clone().any(|run| round(run) == round(pass) && failed(run))
        };
        !hit.hard || same_code.clone().any(|run| !failed(run) && !is_beside_a_failure(run))
    }

    /// Whether the test passed on a failure's code in its job's other lane: at night, if it failed on a push.
    pub fn passed_in_other_lane(&self, hit: Hit) -> bool {
        let lane = self.field.runs[hit.run].lane;
        let other = self.track(Lane { nightly: !lane.nightly, ..lane });
        other.is_some_and(|other| self.passed_too(self.tracks[other].runs, hit))
    }

    /// Whether the test passed on a failure's code in its job, on another machine.
    pub fn passed_on_another_machine(&self, runs: &LaneRuns, hit: Hit) -> bool {
        let own = &self.field.runs[hit.run];
        runs.of(own.origin).filter(|&run| self.hit(run).is_none()).any(|run| {
            let other = &self.field.runs[run];
            other.commit.id == own.commit.id
                && other.machine != own.machine
                && other.run().tests_same_code(own.run())
        })
    }

    /// The branch's results from a position on.
    pub fn results_from(
        &self,
        runs: &'a LaneRuns,
        from: Position,
    ) -> impl Iterator<Item = (Position, Ix)> {
        runs.main_in(from..=Position::MAX).iter().copied().filter(|&(_, run)| self.has_result(run))
    }

    /// The branch's last result up to a position.
    pub fn last_result(&self, runs: &LaneRuns, up_to: Position) -> Option<(Position, Ix)> {
        runs.main_in(Position::MIN..=up_to)
            .iter()
            .rev()
            .copied()
            .find(|&(_, run)| self.has_result(run))
    }

    fn find_spells(&mut self, index: usize) {
        let Track { runs, rows, .. } = &self.tracks[index];
        let mut reds: Vec<Position> =
            rows.iter().filter(|row| row.is_red()).map(|row| row.position).collect();
        reds.dedup();
        let mut spells = Vec::<Spell>::new();
        for &red in &reds {
            let end = self.results_from(runs, red + 1).next();
            match spells.last_mut().filter(|spell| spell.end.is_some_and(|(next, _)| next == red)) {
                Some(spell) => (spell.last, spell.end) = (red, end),
                None => spells.push(Spell { first: red, last: red, end, revert: Revert::None }),
            }
        }
        let mut positions = self.results_from(runs, Position::MIN).map(|(position, _)| position);
        let first_pass = positions.find(|position| reds.binary_search(position).is_err());
        drop(positions);
        for spell in &mut spells {
            self.weigh_spell(index, spell);
        }
        self.tracks[index].spells = spells;
        self.tracks[index].first_pass = first_pass;
        self.join_lead_ins(index);
    }

    /// Makes a spell's rows one episode, and notes what speaks for and against its being a flake.
    fn weigh_spell(&mut self, index: usize, spell: &mut Spell) {
        let track = &self.tracks[index];
        let range = spell.first..=spell.last;
        let reds = Vec::from_iter(
            track.rows_in(&range).iter().filter(|row| row.is_red()).map(|row| row.hit),
        );
        let before = self.last_result(track.runs, spell.first - 1).map(|(position, _)| position);
        if let Some((end, run)) = spell.end {
            let trunk = &self.field.trunks[self.field.runs[run].branch];
            spell.revert =
                trunk.revert([before.unwrap_or(spell.first - 1), spell.first], [spell.last, end]);
        }
        let occasion = Occasion::Spell {
            from: before.unwrap_or(NOWHERE) + 1,
            to: spell.end.map_or(Position::MAX, |(end, _)| end - 1),
        };
        let is_together = reds.iter().any(|hit| hit.kind != Kind::Plain);
        let passed_in_other_lane =
            matches!(reds[..], [only] if spell.end.is_some() && self.passed_in_other_lane(only));
        let rows = &mut self.tracks[index].rows;
        let start = rows.partition_point(|row| row.position < spell.first);
        for row in rows[start..]
            .iter_mut()
            .take_while(|row| row.position <= spell.last)
            .filter(|row| row.is_red())
        {
            row.occasion = occasion;
            row.flaked &= !is_together;
            row.reverted = spell.revert != Revert::None;
            row.passed_in_other_lane = passed_in_other_lane;
        }
    }

    /// On a commit that ran many times, failed runs in a row are one episode. If the test passed
    /// there and then only failed, something besides the code has broken it, such as a new driver.
    fn join_runs_of_one_commit(&mut self, index: usize) {
        let runs = self.tracks[index].runs;
        let mut rows = std::mem::take(&mut self.tracks[index].rows);
        for on_commit in rows.chunk_by_mut(|a, b| a.position == b.position) {
            let position = on_commit[0].position;
            let order = runs.main_in(position..=position);
            let place = |row: &Noted| order.partition_point(|&(_, run)| run < row.hit.run);
            let mut failed = Vec::from_iter(
                on_commit.iter_mut().filter(|row| row.on_main() && row.hit.hard && row.passed_too),
            );
            let count = failed.len();
            for streak in failed.chunk_by_mut(|a, b| place(a) + 1 == place(b)) {
                let is_last = place(streak[streak.len() - 1]) + 1 == order.len();
                let has_broken = is_last
                    && streak.len() == count
                    && count >= LONG_STREAK
                    && self.last_result(runs, position - 1).is_some();
                let occasion = Occasion::Run(streak[0].hit.run);
                for row in streak {
                    row.occasion = occasion;
                    row.passed_too = !has_broken;
                }
            }
        }
        self.tracks[index].rows = rows;
    }

    /// Failures that follow a commit's last pass and run on into a spell are the start of that
    /// spell, as when a new driver breaks the nightlies of an unchanged commit.
    fn join_lead_ins(&mut self, index: usize) {
        let track = &self.tracks[index];
        let mut lead_ins = HashSet::default();
        for spell in &track.spells {
            let first = track.rows_in(&(spell.first..=spell.first)).iter().find(|row| row.is_red());
            let is_alike = |hit: Hit| {
                hit.hard && first.is_some_and(|first| first.hit.signature == hit.signature)
            };
            let before = track
                .runs
                .main_in(Position::MIN..=spell.first - 1)
                .iter()
                .rev()
                .map(|&(_, run)| run);
            let failed: Vec<Ix> =
                before.take_while(|&run| self.hit(run).is_some_and(is_alike)).collect();
            lead_ins.extend(failed);
        }
        for row in self.tracks[index].rows.iter_mut().filter(|row| lead_ins.contains(&row.hit.run))
        {
            row.flaked = false;
        }
    }

    pub fn greens(
        &self,
        track: &Track<'_>,
        range: RangeInclusive<Position>,
        excluded: &Excluded,
    ) -> u64 {
        let mut greens = track.greens_in(&range);
        if let Some(out) = &excluded.positions {
            greens -=
                track.greens_in(&(*range.start().max(out.start())..=*range.end().min(out.end())));
        }
        let by_position = Excluded { origin: None, ..excluded.clone() };
        let own =
            excluded.origin.into_iter().flat_map(|origin| track.runs.of(origin)).filter(|&run| {
                let placed = &self.field.runs[run];
                placed.is_evidence()
                    && range.contains(&placed.position)
                    && !by_position.covers(placed.origin, placed.position)
                    && self.hit(run).is_none()
            });
        (greens - own.count()) as u64
    }

    /// For each track, how often the test has flaked with some signatures, while it did.
    pub fn rates(
        &self,
        wanted: impl Fn(Signature) -> bool,
        judged: &RangeInclusive<Position>,
        excluded: &Excluded,
    ) -> Vec<Rate> {
        let rate = |track: &Track<'_>| {
            let mut flakes = track.flakes(excluded).filter(|row| wanted(row.hit.signature));
            let (mut count, mut range) = (0, EVERYWHERE);
            if let Some(first) = flakes.next() {
                let (mut last, mut repeats) = (first.position, false);
                count = 1;
                for row in flakes {
                    (count, last) = (count + 1, row.position);
                    repeats |= row.occasion != first.occasion;
                }
                if repeats {
                    range = first.position.min(*judged.start())..=last.max(*judged.end());
                }
            }
            Rate { count, total: count + self.greens(track, range, excluded) }
        };
        self.tracks.iter().map(rate).collect()
    }

    /// Counts the passes up to a position that follow some flakes, in the tracks that had any.
    pub fn proof(
        &self,
        flakes: &[(usize, &Noted)],
        up_to: Position,
        excluded: &Excluded,
    ) -> Option<Proof> {
        let positions = || flakes.iter().map(|(_, row)| row.position);
        let (first, after) = (positions().min()?, positions().max()?);
        let tracks: HashSet<usize> = flakes.iter().map(|&(track, _)| track).collect();
        let greens = |range: RangeInclusive<Position>| -> u64 {
            tracks
                .iter()
                .map(|&track| self.greens(&self.tracks[track], range.clone(), excluded))
                .sum()
        };
        let runs = flakes.len() + greens(first..=after) as usize;
        let needed = evidence::passes_to_prove_a_fix(flakes.len(), runs)?;
        let is_too_late = |&&(_, run): &&(Position, Ix)| {
            let placed = &self.field.runs[run];
            Some(run) > excluded.later_than
                && !placed.on_main()
                && !excluded.covers(placed.origin, placed.position)
                && self.hit(run).is_none()
        };
        let later = tracks
            .iter()
            .filter(|_| excluded.later_than.is_some())
            .flat_map(|&track| self.tracks[track].runs.all_in(&(after + 1..=up_to)));
        let passes = greens(after + 1..=up_to) as usize - later.filter(is_too_late).count();
        Some(Proof { after, passes: passes as u32, needed })
    }

    /// The flakes with some signatures, each with its track.
    pub fn flakes_like(
        &self,
        wanted: impl Fn(Signature) -> bool,
        excluded: &Excluded,
    ) -> Vec<(usize, &Noted)> {
        let all = self.tracks.iter().enumerate();
        let all =
            all.flat_map(|(index, track)| track.flakes(excluded).map(move |row| (index, row)));
        all.filter(|(_, row)| wanted(row.hit.signature)).collect()
    }

    /// The remembered flakes with some signatures.
    pub fn past_flakes(
        &self,
        wanted: impl Fn(Signature) -> bool,
        excluded: &Excluded,
    ) -> Vec<&'a PastFlake> {
        let is_excluded = |flake: &PastFlake| {
            flake.pull.is_some_and(|pull| excluded.origin == Some(Origin::Pull(pull)))
        };
        self.past
            .flakes
            .iter()
            .filter(|flake| wanted(flake.signature) && !is_excluded(flake))
            .collect()
    }

    /// Of the flakes with some signatures in any job, recent and remembered.
    pub fn episodes(&self, wanted: impl Fn(Signature) -> bool, excluded: &Excluded) -> Episodes {
        let recent = self.flakes_like(&wanted, excluded).into_iter().map(|(_, row)| row);
        Episodes::count(recent, self.past_flakes(&wanted, excluded))
    }

    /// Of those in the job of one lane.
    pub fn episodes_in(
        &self,
        lane: Lane,
        wanted: impl Fn(Signature) -> bool,
        excluded: &Excluded,
    ) -> Episodes {
        let tracks = self.tracks.iter().filter(|track| track.runs.lane.job == lane.job);
        let recent =
            tracks.flat_map(|track| track.flakes(excluded)).filter(|row| wanted(row.hit.signature));
        let past = self.past_flakes(&wanted, excluded).into_iter();
        Episodes::count(recent, past.filter(|flake| flake.job == lane.job))
    }
}

impl<'a> Track<'a> {
    fn greens_in(&self, range: &RangeInclusive<Position>) -> usize {
        self.runs.all_in(range).len() - self.rows_in(range).len()
    }

    pub fn rows_in(&self, range: &RangeInclusive<Position>) -> &[Noted] {
        within(&self.rows, range, |row| row.position)
    }

    pub fn flakes<'s>(
        &'s self,
        excluded: &Excluded,
    ) -> impl Iterator<Item = &'s Noted> + use<'s, 'a> {
        let excluded = excluded.clone();
        self.rows
            .iter()
            .filter(move |row| row.is_flake() && !excluded.covers(row.origin, row.position))
    }

    /// It has results on the branch, and is not known to have passed there.
    pub fn never_passed(&self) -> bool {
        self.first_pass.is_none() && !self.spells.is_empty() && self.remembered.is_none()
    }

    /// The remembered regression that a spell goes on with, since no pass lies between them.
    pub fn regression_reaching(&self, spell: Spell) -> Option<&'a LastingRegression> {
        self.remembered.filter(|_| self.first_pass.is_none_or(|pass| spell.first < pass))
    }
}

/// The evidence against one of `failed`, each a track and the failed tries of its runs in a row.
/// `own` is `None` for a job in which the test has no trusted result.
pub fn evidence_against(
    rates: &[Rate],
    own: (Option<usize>, &[u32]),
    alike: &[(usize, Vec<u32>)],
    quiet: usize,
) -> f64 {
    let all: Rate = rates.iter().copied().sum();
    let ln_chance = |track: Option<usize>, tries: &[u32]| {
        let rate = track.map_or(Rate::default(), |track| rates[track]);
        evidence::ln_chance(rate, all.without(rate), tries)
    };
    let alike = alike.iter().map(|(track, tries)| ln_chance(Some(*track), tries));
    evidence::evidence(ln_chance(own.0, own.1), alike, quiet)
}
