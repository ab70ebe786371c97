//! The cause of a failure on a pull, or on a commit taken as a pull on its parent.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};

use super::breakages::Breakage;
use super::evidence::{self, FLAKY, FLAKY_IF_STRICT, NEW};
use super::field::{Ix, NOWHERE, Origin, Placed, Position};
use super::lists::COMMITS_UNTIL_GONE;
use super::presence::{EVERYWHERE, Presence};
use super::reason::Reason;
use super::series::{
    Excluded, Hit, Kind, Noted, Series, Track, amounts_to_flaky, evidence_against, occasions,
};
use super::{Machines, Trust};
use crate::health;
use crate::ids::Sha;
use crate::stats::Rate;
use crate::words::{Cause, Health};

/// So many passes with no flake make a long clean record.
const CLEAN_RECORD: u64 = 20;

pub struct Court<'a> {
    pub series: &'a Series<'a>,
    pub machines: &'a Machines,
    /// All the trusted runs of the branch.
    pub branch: &'a Presence,
    pub is_test: bool,
    pub strict: bool,
    /// The failures of later pulls have not been judged yet.
    pub is_first_pass: bool,
}

/// One failure, and the history that it is held against.
struct Case<'a> {
    hit: Hit,
    placed: &'a Placed,
    track: Option<usize>,
    base: Position,
    excluded: Excluded,
}

/// What the jobs made of the test on one push.
struct Push {
    /// The failed tries of this job's runs in a row.
    own: Vec<u32>,
    alike: Vec<(usize, Vec<u32>)>,
    quiet: usize,
}

impl Court<'_> {
    /// A reason for each hard failure, and for each flake that its pull is to blame for.
    pub fn rulings(&self) -> Vec<(Ix, Reason)> {
        let hard = self.series.hits.iter().filter(|hit| hit.hard);
        let mut rulings: HashMap<Ix, Reason> = hard.map(|&hit| (hit.run, self.rule(hit))).collect();
        self.blame_flakiness(&mut rulings);
        let mut rulings = Vec::from_iter(rulings);
        rulings.sort_by_key(|&(run, _)| run);
        rulings
    }

    pub fn rule(&self, hit: Hit) -> Reason {
        let placed = &self.series.field.runs[hit.run];
        let case = Case {
            hit,
            placed,
            track: self.series.track(placed.lane),
            base: if placed.on_main() {
                (placed.position - 2).max(NOWHERE)
            } else {
                placed.position
            },
            excluded: Excluded {
                origin: Some(placed.origin),
                positions: None,
                later_than: self.is_first_pass.then_some(hit.run),
            },
        };
        if !hit.kind.is_result() {
            return Reason::MachineFault;
        }
        if let Some(reason) = self.own_breakage(&case).or_else(|| self.on_base(&case, case.track)) {
            let tested_nothing = hit.kind == Kind::Mass { total: true } && !placed.on_main();
            return if tested_nothing { Reason::NothingTested } else { reason };
        }
        let trust = self.machines.trust[hit.run];
        if let (Kind::Mass { .. }, Trust::Void) = (hit.kind, trust) {
            return self.machines.died_together(placed, hit);
        }
        let (push, excluded) = self.push(&case);
        if let (Kind::Plain, Trust::Suspect(runner), true) =
            (hit.kind, trust, push.alike.is_empty())
        {
            return Reason::BadRunner { name: self.machines.runners[runner].name.clone() };
        }
        if self.is_added(&case) {
            return Reason::Added;
        }
        let has_passed = |track: &Track<'_>| {
            self.series.greens(track, EVERYWHERE, &case.excluded) > 0
                || track.flakes(&case.excluded).any(|row| !row.hit.hard)
        };
        let has_baseline =
            placed.has_baseline && self.branch.0.iter().any(|runs| !runs.main.is_empty());
        if !has_baseline || !self.series.tracks.iter().any(has_passed) {
            return Reason::NoHistory;
        }
        let case = Case { excluded, ..case };
        let reason = self.weigh(&case, &push);
        match self.later_breakage(&case).filter(|_| reason.cause() <= Cause::Unknown) {
            Some(breakage) => Reason::BranchFailsToo {
                cause: reason.cause(),
                since: self.sha_at(&case, breakage.first),
                is_base_known: case.base != NOWHERE,
            },
            None => reason,
        }
    }

    /// An open breakage like a pull's failure that its base does not reach.
    fn later_breakage(&self, case: &Case<'_>) -> Option<&Breakage> {
        let track = &self.series.tracks[case.track.filter(|_| !case.placed.on_main())?];
        track.breakages.iter().find(|breakage| {
            breakage.end.is_none()
                && breakage.first > case.base
                && breakage.signatures.contains(&case.hit.signature)
        })
    }

    fn sha_at(&self, case: &Case<'_>, position: Position) -> Sha {
        let commit = self.series.field.trunks[case.placed.branch].at(position);
        commit.unwrap_or(&case.placed.commit).sha.clone()
    }

    fn broken(&self, case: &Case<'_>, track: &Track<'_>, breakage: &Breakage) -> Reason {
        let (runs, elsewhere) = (breakage.runs.len(), track.runs.lane != case.placed.lane);
        match track.never_passed() {
            true => Reason::NeverPassedOnBase { runs },
            false => {
                Reason::BaseIsBroken { since: self.sha_at(case, breakage.first), runs, elsewhere }
            }
        }
    }

    /// A commit of the branch that is itself part of a breakage.
    fn own_breakage(&self, case: &Case<'_>) -> Option<Reason> {
        let (track, position) = (&self.series.tracks[case.track?], case.placed.position);
        track
            .rows_in(&(position..=position))
            .iter()
            .find(|row| row.hit.run == case.hit.run && row.is_red())?;
        match track.breakages.iter().find(|breakage| breakage.covers(position))? {
            breakage if position > breakage.first => Some(self.broken(case, track, breakage)),
            breakage if breakage.is_regression => {
                Some(Reason::BrokeHere { runs: breakage.runs.len() })
            }
            _ => None,
        }
    }

    /// Whether the base fails like this in one job.
    fn on_base(&self, case: &Case<'_>, index: Option<usize>) -> Option<Reason> {
        let (series, base, signature) = (self.series, case.base, case.hit.signature);
        // A breakage that begins with this very commit is not its parent's.
        let is_alike = |breakage: &&Breakage| {
            breakage.signatures.contains(&signature)
                && !(case.placed.on_main() && breakage.first > base)
        };
        let track = index.map(|index| &series.tracks[index]);
        let latest = track
            .and_then(|track| series.last_result(track.runs, base))
            .map(|(position, _)| position);
        if track.zip(latest).is_some_and(|(track, latest)| self.has_left(track, latest + 1..=base))
        {
            return None;
        }
        if let Some(track) = track
            && let Some(breakage) =
                track.breakages.iter().filter(is_alike).find(|breakage| breakage.covers(base))
        {
            return Some(self.broken(case, track, breakage));
        }
        if latest != Some(base) {
            for other in series.tracks.iter().filter(|other| !other.never_passed()) {
                let spans_base =
                    |breakage: &&Breakage| (breakage.first..=breakage.last).contains(&base);
                if let Some(breakage) = other.breakages.iter().filter(is_alike).find(spans_base) {
                    return Some(self.broken(case, other, breakage));
                }
            }
        }
        let (track, latest) = (track?, latest?);
        track
            .rows_in(&(latest..=latest))
            .iter()
            .find(|row| row.is_red() && row.hit.signature == signature)?;
        let flakes = series.flakes_like(|other| other == signature, &case.excluded);
        let here =
            occasions(flakes.iter().filter(|(own, _)| Some(*own) == index).map(|(_, row)| *row));
        let is_flaky = amounts_to_flaky(here, occasions(flakes.iter().map(|(_, row)| *row)));
        (!is_flaky).then(|| Reason::BaseFailedToo { commit: self.sha_at(case, latest) })
    }

    /// Whether the job has gone on without the test, as after a revert. A failed run that lacks it
    /// may only have crashed.
    fn has_left(&self, track: &Track<'_>, range: RangeInclusive<Position>) -> bool {
        if !self.is_test {
            return false;
        }
        let later = self.branch.main_in(track.runs.lane, range);
        let runs_of = |runs: &[(Position, Ix)]| {
            Vec::from_iter(runs.iter().map(|&(_, run)| self.series.field.runs[run].run()))
        };
        let commits = later
            .chunk_by(|a, b| a.0 == b.0)
            .filter(|runs| track.runs.main_in(runs[0].0..=runs[0].0).is_empty());
        let results = commits
            .map(runs_of)
            .filter(|runs| runs.iter().all(|run| run.tests_run() > 0))
            .filter_map(|runs| health::result(&runs));
        results
            .enumerate()
            .any(|(before, health)| health == Health::Passing || before + 1 >= COMMITS_UNTIL_GONE)
    }

    fn is_added(&self, case: &Case<'_>) -> bool {
        let field = self.series.field;
        let at_base = self.branch.main_in(case.placed.lane, case.base..=case.base);
        let ran_tests = |&(_, run): &(Position, Ix)| {
            field.runs[run].run().is_decided() && !field.ran(run).is_empty()
        };
        let is_known = |track: &Track<'_>| self.series.last_result(track.runs, case.base).is_some();
        self.is_test && at_base.iter().any(ran_tests) && !self.series.tracks.iter().any(is_known)
    }

    /// The failures like this one that lead up to a job's latest result on the push, newest first.
    /// `None` if it has no result there.
    fn in_a_row(&self, case: &Case<'_>, track: &Track<'_>) -> Option<Vec<Hit>> {
        let (series, placed) = (self.series, case.placed);
        let own = track.runs.of(placed.origin).rev().filter(|&run| series.has_result(run));
        let mut own =
            own.skip_while(|&run| series.field.runs[run].commit.id != placed.commit.id).peekable();
        own.peek()?;
        // On a branch, the commits before this one stand for a pull's earlier pushes.
        let before = track.runs.main_in(0..=if placed.on_main() { case.base } else { NOWHERE });
        let before = before.iter().rev().map(|&(_, run)| run).filter(|&run| series.has_result(run));
        let alike = |run: Ix| series.hit(run).filter(|hit| hit.signature == case.hit.signature);
        let is_red = |run: Ix| alike(run).is_some_and(|hit| !series.passed_too(track.runs, hit));
        Some(own.chain(before.take_while(|&run| is_red(run))).map_while(alike).collect())
    }

    /// On a branch, the failures like this one in its spell, which cannot excuse each other.
    fn streak(&self, case: &Case<'_>) -> Vec<Noted> {
        let Some(track) =
            case.track.map(|track| &self.series.tracks[track]).filter(|_| case.placed.on_main())
        else {
            return Vec::new();
        };
        let spell = track
            .spells
            .iter()
            .map(|spell| spell.first..=spell.last)
            .find(|spell| spell.contains(&case.placed.position));
        let rows = spell.iter().flat_map(|spell| track.rows_in(spell));
        rows.filter(|row| row.is_red() && row.hit.signature == case.hit.signature)
            .copied()
            .collect()
    }

    fn push(&self, case: &Case<'_>) -> (Push, Excluded) {
        let mut push = Push { own: vec![case.hit.tries], alike: Vec::new(), quiet: 0 };
        let (mut excluded, spell) = (case.excluded.clone(), self.streak(case));
        for (index, track) in self.series.tracks.iter().enumerate() {
            let Some(hits) = self.in_a_row(case, track) else { continue };
            let tries: Vec<u32> = hits.iter().rev().map(|hit| hit.tries).collect();
            match hits.last() {
                Some(_) if Some(index) == case.track && !spell.is_empty() => {
                    excluded.positions = Some(spell[0].position..=spell[spell.len() - 1].position);
                    push.own = spell.iter().map(|row| row.hit.tries).collect();
                }
                Some(_) if Some(index) == case.track => push.own = tries,
                _ if Some(index) == case.track || self.on_base(case, Some(index)).is_some() => {}
                Some(_) => push.alike.push((index, tries)),
                None => push.quiet += 1,
            }
        }
        (push, excluded)
    }

    fn weigh(&self, case: &Case<'_>, push: &Push) -> Reason {
        let (series, signature) = (self.series, case.hit.signature);
        let rates = series.rates(signature, &(case.base..=case.base), &case.excluded);
        let evidence = evidence_against(&rates, (case.track, &push.own), &push.alike, push.quiet);
        let before = case.track.map_or(Rate::default(), |track| rates[track]);
        let (runs, jobs) = (push.own.len(), 1 + push.alike.len());
        if evidence >= NEW {
            let strays: HashSet<i64> = self.machines.strays[case.hit.run].iter().copied().collect();
            return match runs + jobs == 2 && strays.len() >= 2 {
                true => Reason::AmongStrays,
                false => Reason::Unexplained { before, runs, jobs },
            };
        }
        if evidence < if self.strict { FLAKY_IF_STRICT } else { FLAKY } {
            let flakes = series.flakes_like(|other| other == signature, &case.excluded);
            let others = rates.iter().copied().sum::<Rate>().without(before);
            let flaky_jobs = rates.iter().filter(|rate| rate.count > 0).count();
            let is_too_seldom_run = before.total as f64 * evidence::prior(others) < 3.0;
            if occasions(flakes.iter().map(|(_, row)| *row)) >= 2
                && (before.count > 0 || (flaky_jobs >= 2 && is_too_seldom_run))
                && !series
                    .proof(&flakes, case.base, &case.excluded)
                    .is_some_and(|proof| proof.holds())
            {
                return Reason::KnownFlake { here: before, elsewhere: others.count };
            }
        }
        Reason::TooLittleHistory { before, runs, jobs }
    }

    /// A test that fails in two runs of one pull and has a long clean record outside it.
    fn blame_flakiness(&self, rulings: &mut HashMap<Ix, Reason>) {
        let series = self.series;
        let mut by_pull = HashMap::<Origin, Vec<Hit>>::default();
        for &hit in series.hits.iter().filter(|hit| hit.kind == Kind::Plain) {
            let placed = &series.field.runs[hit.run];
            let is_excused =
                rulings.get(&hit.run).is_some_and(|reason| reason.cause() > Cause::Unknown);
            if !placed.on_main() && self.machines.trust[hit.run] == Trust::Trusted && !is_excused {
                by_pull.entry(placed.origin).or_default().push(hit);
            }
        }
        for (origin, hits) in by_pull.into_iter().filter(|(_, hits)| hits.len() >= 2) {
            let excluded = Excluded { origin: Some(origin), ..Excluded::default() };
            let track_of = |hit: &Hit| series.track(series.field.runs[hit.run].lane);
            let tracks: HashSet<usize> = hits.iter().filter_map(track_of).collect();
            let has_flaked = series.flakes_like(|_| true, &excluded).iter().any(|(track, row)| {
                tracks.contains(track) || hits.iter().any(|hit| hit.signature == row.hit.signature)
            });
            let greens =
                |&track: &usize| series.greens(&series.tracks[track], EVERYWHERE, &excluded);
            let passes_outside: u64 = tracks.iter().map(greens).sum();
            if has_flaked || passes_outside < CLEAN_RECORD {
                continue;
            }
            for hit in &hits {
                if track_of(hit)
                    .is_some_and(|track| series.passed_too(series.tracks[track].runs, *hit))
                {
                    rulings.insert(hit.run, Reason::MadeFlaky { runs: hits.len(), passes_outside });
                }
            }
        }
    }
}
