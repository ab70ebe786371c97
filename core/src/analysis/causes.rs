//! The cause of a failure on a pull, or on a commit taken as a pull on its parent.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};

use super::breakages::Breakage;
use super::evidence::{FLAKY, FLAKY_IF_STRICT, NEW};
use super::field::{Ix, NOWHERE, Origin, Placed, Position};
use super::lists::COMMITS_UNTIL_GONE;
use super::machines::Machines;
use super::presence::{EVERYWHERE, Presence};
use super::reason::Reason;
use super::series::{Excluded, Hit, Kind, Noted, Series, Track, evidence_against};
use super::{Trust, evidence};
use crate::model::enums::{Cause, Health};
use crate::model::ids::Sha;
use crate::model::job_result::job_result;
use crate::model::signature::Signature;
use crate::model::time::Time;
use crate::stats::Rate;

/// So many passes with no flake make a long clean record.
const CLEAN_RECORD: u64 = 20;

pub struct Court<'a> {
    pub series: &'a Series<'a>,
    pub machines: &'a Machines,
    /// All the trusted runs of the branch.
    pub branch: &'a Presence,
    pub is_test: bool,
    /// Where the branch first had the test without a result for it: skipped, or before the window.
    pub known_from: Option<Position>,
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
        if let Some(reason) = self.of_machine(&case) {
            return reason;
        }
        if let Some(reason) = self.own_breakage(&case).or_else(|| self.on_base(&case, case.track)) {
            let is_total = hit.kind == Kind::Together { total: true } && !placed.on_main();
            return if is_total { Reason::NothingTested } else { reason };
        }
        let (push, excluded) = self.push(&case);
        if let Trust::Suspect(runner) = self.machines.trust[hit.run]
            && push.alike.is_empty()
            && !self.machines.is_reproduced(hit)
        {
            return Reason::BadRunner { name: self.machines.runners[runner].name.clone() };
        }
        if self.is_added(&case) {
            return Reason::Added;
        }
        let case = Case { excluded, ..case };
        let reason = self.weigh(&case, &push);
        self.on_branch_later(&case, &reason).unwrap_or(reason)
    }

    /// The reason for a failure that is no result.
    fn of_machine(&self, case: &Case<'_>) -> Option<Reason> {
        let runs = case.track.map(|track| self.series.tracks[track].runs);
        match self.machines.reason(case.placed, case.hit)? {
            Reason::FailedTogether { .. }
                if runs
                    .is_some_and(|runs| self.series.passed_on_another_machine(runs, case.hit)) =>
            {
                Some(Reason::PassedOnAnotherRunner)
            }
            reason => Some(reason),
        }
    }

    /// Where the branch fails like a pull, but not at its base. Without a result on the base, the
    /// pull may as well have inherited the failure, so it is not blamed.
    fn on_branch_later(&self, case: &Case<'_>, reason: &Reason) -> Option<Reason> {
        let is_open = !case.placed.on_main() && reason.cause() <= Cause::Unknown;
        let track = &self.series.tracks[case.track.filter(|_| is_open)?];
        let latest = self.series.last_result(track.runs, case.base);
        let base_has_result = latest.is_some_and(|(position, _)| position == case.base);
        let is_alike = |breakage: &&Breakage| {
            breakage.end.is_none()
                && breakage.first > case.base
                && breakage.signatures.contains(&case.hit.signature)
        };
        let fails_alike = |&(_, run): &(Position, Ix)| {
            self.series.hit(run).is_some_and(|hit| hit.hard && hit.signature == case.hit.signature)
        };
        // An unknown base is likeliest to be near the tip.
        let nearest = match case.base {
            NOWHERE => self.series.last_result(track.runs, Position::MAX),
            base => self.series.results_from(track.runs, base + 1).next(),
        };
        let nearest = nearest.filter(|_| !base_has_result).filter(fails_alike);
        let since = track.breakages.iter().find(is_alike).map(|breakage| breakage.first);
        Some(Reason::BranchFailsToo {
            cause: if base_has_result { reason.cause() } else { Cause::Unknown },
            since: self.sha_at(case, since.or(nearest.map(|(position, _)| position))?),
            base_has_result,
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
                let culprit = breakage.culprit.as_ref().map(|range| range.first_bad.sha.clone());
                let since = culprit.unwrap_or_else(|| self.sha_at(case, breakage.first));
                Reason::BaseIsBroken { since, runs, elsewhere }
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
            breakage if position > breakage.first || breakage.is_remembered => {
                Some(self.broken(case, track, breakage))
            }
            _ if self.passed_on_same_code(case) => {
                Some(Reason::PassedOnSameCode { is_lone: false })
            }
            breakage if breakage.culprit.is_some() => {
                Some(Reason::BrokeHere { runs: breakage.runs.len() })
            }
            _ => None,
        }
    }

    /// Whether the base fails like this in one job.
    fn on_base(&self, case: &Case<'_>, index: Option<usize>) -> Option<Reason> {
        let (series, base, signature) = (self.series, case.base, case.hit.signature);
        if case.hit.is_unexplained {
            let track = &series.tracks[index?];
            let (latest, _) = series.last_result(track.runs, base)?;
            let is_red = track.rows_in(&(latest..=latest)).iter().any(Noted::is_red);
            return is_red.then(|| Reason::BaseFailedSomehow { commit: self.sha_at(case, latest) });
        }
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
        let is_alike = |other| other == signature;
        let here = series.episodes_in(track.runs.lane, is_alike, &case.excluded);
        let is_flaky = case.hit.kind == Kind::Plain
            && series.episodes(is_alike, &case.excluded).make_flaky(here.all);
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
            .filter_map(|runs| job_result(&runs));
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
        let has_run_before = self.known_from.is_some_and(|position| position <= case.base);
        self.is_test
            && at_base.iter().any(ran_tests)
            && !has_run_before
            && !self.series.tracks.iter().any(is_known)
    }

    /// Whether the test passed in the failure's job on the same code, under any event.
    fn passed_on_same_code(&self, case: &Case<'_>) -> bool {
        self.passed_in_own_lane(case) || self.series.passed_in_other_lane(case.hit)
    }

    fn passed_in_own_lane(&self, case: &Case<'_>) -> bool {
        case.track
            .is_some_and(|track| self.series.passed_too(self.series.tracks[track].runs, case.hit))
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

    /// Holds a failure against the test's history of passes and flakes.
    fn weigh(&self, case: &Case<'_>, push: &Push) -> Reason {
        let series = self.series;
        let rates = series.rates(
            |other| other == case.hit.signature,
            &(case.base..=case.base),
            &case.excluded,
        );
        let evidence = evidence_against(&rates, (case.track, &push.own), &push.alike, push.quiet);
        let before = case.track.map_or(Rate::default(), |track| rates[track]);
        let runs = push.own.len();
        let jobs = 1 + push.alike.len();
        let is_lone = runs == 1 && jobs == 1;
        let may_be_a_flake = case.hit.kind == Kind::Plain && !case.hit.is_unexplained;
        // However rare a known flake is, one failure in its very words is likelier that than a new bug.
        let is_usual =
            if self.strict { evidence < FLAKY_IF_STRICT } else { is_lone || evidence < FLAKY };
        if may_be_a_flake
            && is_usual
            && let Some(reason) = self.known_flake(case, &rates)
        {
            return reason;
        }
        if self.passed_on_same_code(case) {
            let is_lone = is_lone && may_be_a_flake && !self.strict;
            let is_flake = is_lone && self.passed_in_own_lane(case);
            return if is_flake {
                Reason::FlakedOnSameCode
            } else {
                Reason::PassedOnSameCode { is_lone }
            };
        }
        if !self.has_history(case) {
            return Reason::NoHistory;
        }
        let strays =
            HashSet::<Signature>::from_iter(self.machines.strays[case.hit.run].iter().copied());
        match () {
            () if evidence < NEW && case.hit.is_unexplained => Reason::NoErrorToCompare,
            () if evidence < NEW => Reason::TooLittleHistory { before, runs, jobs },
            () if is_lone && strays.len() >= 2 => Reason::AmongStrays,
            () if is_lone && case.placed.on_main() => Reason::Unconfirmed { before },
            () => Reason::Unexplained { before, runs, jobs },
        }
    }

    fn has_history(&self, case: &Case<'_>) -> bool {
        let has_passed = |track: &Track<'_>| {
            self.series.greens(track, EVERYWHERE, &case.excluded) > 0
                || track.flakes(&case.excluded).any(|row| !row.hit.hard)
        };
        case.placed.has_baseline
            && self.branch.0.iter().any(|runs| !runs.main.is_empty())
            && self.series.tracks.iter().any(has_passed)
    }

    /// Whether the test is known to flake with a failure's signature in its job. `rates` are those
    /// of that signature in each track.
    fn known_flake(&self, case: &Case<'_>, rates: &[Rate]) -> Option<Reason> {
        let series = self.series;
        let is_alike = |other| other == case.hit.signature;
        let episodes = series.episodes(is_alike, &case.excluded);
        if !episodes.show_flakiness() || !self.has_history(case) {
            return None;
        }
        // If failures in these words have often turned out to be bugs, short ones may have been too.
        let breakages = case.track.iter().flat_map(|&track| &series.tracks[track].breakages);
        let breakages =
            breakages.filter(|breakage| breakage.signatures.contains(&case.hit.signature));
        if !episodes.are_proved() && episodes.all <= 2 * breakages.count() {
            return None;
        }
        let here = case.track.map_or(Rate::default(), |track| rates[track]);
        let others = rates.iter().copied().sum::<Rate>().without(here);
        let flaky_jobs = rates.iter().filter(|rate| rate.count > 0).count();
        let is_too_seldom_run = here.total as f64 * evidence::prior(others) < 3.0;
        let in_job = series.episodes_in(case.placed.lane, is_alike, &case.excluded).all;
        let past = series.past_flakes(is_alike, &case.excluded);
        let remembered = past.iter().filter(|flake| flake.job == case.placed.lane.job).count();
        let applies = in_job > 0 || (flaky_jobs >= 2 && is_too_seldom_run);
        (applies && !self.is_proved_fixed(case, here)).then_some(Reason::KnownFlake {
            here,
            elsewhere: others.count,
            remembered,
        })
    }

    /// Whether the flakes like a failure have stayed away for longer than luck explains. Runs
    /// before the window are not counted, so with remembered flakes it goes by time.
    fn is_proved_fixed(&self, case: &Case<'_>, here: Rate) -> bool {
        let series = self.series;
        let is_alike = |other| other == case.hit.signature;
        let recent = series.flakes_like(is_alike, &case.excluded);
        let past = series.past_flakes(is_alike, &case.excluded);
        if past.is_empty() {
            return series
                .proof(&recent, case.base, &case.excluded)
                .is_some_and(|proof| proof.holds());
        }
        let recent = recent.iter().map(|(_, row)| series.field.runs[row.hit.run].run().at);
        let mut times: Vec<Time> = past.iter().map(|flake| flake.at).chain(recent).collect();
        times.sort_unstable();
        let last = times[times.len() - 1];
        let days = |later: Time, earlier: Time| (later.day() - earlier.day()).max(0) as usize;
        let needed = evidence::passes_to_prove_a_fix(times.len(), days(last, times[0]) + 1);
        here.total - here.count >= CLEAN_RECORD
            && needed.is_some_and(|needed| days(case.placed.run().at, last) >= needed as usize)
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
            let is_alike = |other| hits.iter().any(|hit| hit.signature == other);
            let has_flaked = series
                .flakes_like(|_| true, &excluded)
                .iter()
                .any(|(track, row)| tracks.contains(track) || is_alike(row.hit.signature));
            let has_flaked = has_flaked || !series.past_flakes(is_alike, &excluded).is_empty();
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
