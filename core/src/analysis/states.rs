//! The state of a test in a job.

use foldhash::HashSet;

use super::breakages::Breakage;
use super::episodes::Episodes;
use super::field::{Ix, Lane, Position};
use super::memory::LastingRegression;
use super::presence::EVERYWHERE;
use super::series::{Excluded, Hit, Noted, Proof, Series};
use crate::model::enums::TestState;
use crate::model::signature::Signature;
use crate::model::time::Time;
use crate::stats::Rate;

#[derive(Debug)]
pub struct InJob {
    pub lane: Lane,
    pub state: TestState,
    /// Oldest first.
    pub flakes: Vec<Hit>,
    /// When it first flaked here, which may be before the window.
    pub first_flake_at: Option<Time>,
    /// Flakes among flakes and greens.
    pub rate: Rate,
    /// How many results it has on the branch itself, and the newest.
    pub results_on_branch: usize,
    pub last_result: Option<Ix>,
    /// The nearest of the proofs of a fix: from its flakes here, or from those like them anywhere.
    pub proof: Option<Proof>,
    /// The runs that made it flaky, and fixed.
    pub flaky_since: Option<Ix>,
    pub fixed_since: Option<Ix>,
    /// Its flakiness began after the first position and by the second, if the window shows it.
    pub began: Option<(Position, Position)>,
    /// Oldest first.
    pub breakages: Vec<Breakage>,
}

impl InJob {
    /// A lane in which a regression was open, and which has not run the test since.
    pub(super) fn still_broken(open: &LastingRegression) -> Self {
        Self {
            lane: open.lane,
            state: TestState::Broken,
            flakes: Vec::new(),
            first_flake_at: None,
            rate: Rate::default(),
            results_on_branch: 0,
            last_result: None,
            proof: None,
            flaky_since: None,
            fixed_since: None,
            began: None,
            breakages: vec![Breakage::remembered(open, None)],
        }
    }

    /// How many more passes would prove a flaky test fixed.
    pub fn passes_to_go(&self) -> Option<u32> {
        let proof = self.proof.filter(|_| self.state == TestState::Flaky)?;
        Some(proof.needed.saturating_sub(proof.passes))
    }

    pub fn open_breakage(&self) -> Option<&Breakage> {
        self.breakages.iter().find(|breakage| breakage.end.is_none())
    }
}

pub fn in_job(series: &Series<'_>, index: usize) -> InJob {
    let (track, nothing) = (&series.tracks[index], Excluded::default());
    let here: Vec<(usize, &Noted)> = track.flakes(&nothing).map(|row| (index, row)).collect();
    let signatures: HashSet<Signature> = here.iter().map(|(_, row)| row.hit.signature).collect();
    let mut alike = Vec::new();
    if !here.is_empty() {
        alike = series.flakes_like(|signature| signatures.contains(&signature), &nothing);
        alike.sort_by_key(|(_, row)| row.hit.run);
    }
    let flaky_since = flaky_since(series, &alike, index);
    let proofs = [&here, &alike]
        .map(|flakes| Some((series.proof(flakes, Position::MAX, &nothing)?, flakes)));
    let proof = proofs
        .into_iter()
        .flatten()
        .min_by_key(|(proof, _)| i64::from(proof.needed) - i64::from(proof.passes));
    let fixed_since = proof
        .filter(|(proof, _)| proof.holds() && flaky_since.is_some())
        .and_then(|(proof, flakes)| proving_run(series, proof, flakes));
    let mut breakages = track.breakages.clone();
    if let Some(open) = track.remembered.filter(|_| !breakages.iter().any(|own| own.is_remembered))
    {
        breakages.push(Breakage::remembered(
            open,
            series.results_from(track.runs, Position::MIN).next(),
        ));
    }
    let is_open = |breakage: &Breakage| breakage.end.is_none();
    let state = match () {
        () if track.never_passed() => TestState::Failing,
        () if breakages.iter().any(is_open) => TestState::Broken,
        () if fixed_since.is_some() => TestState::Fixed,
        () if flaky_since.is_some() => TestState::Flaky,
        () if !here.is_empty() => TestState::Watch,
        () => TestState::Stable,
    };
    let mut flakes: Vec<Hit> = here.iter().map(|(_, row)| row.hit).collect();
    flakes.sort_by_key(|hit| hit.run);
    breakages.sort_by_key(|breakage| breakage.first);
    let count = flakes.len() as u64;
    let past = series.past.flakes.iter().filter(|flake| flake.job == track.runs.lane.job);
    let first_remembered = past.map(|flake| flake.at).min();
    InJob {
        lane: track.runs.lane,
        first_flake_at: first_remembered
            .or(flakes.first().map(|hit| series.field.runs[hit.run].run().at)),
        state,
        rate: Rate { count, total: count + series.greens(track, EVERYWHERE, &nothing) },
        results_on_branch: track.runs.main.len(),
        last_result: series.last_result(track.runs, Position::MAX).map(|(_, run)| run),
        proof: proof.map(|(proof, _)| proof),
        began: began(series, index, &here).filter(|_| first_remembered.is_none()),
        flakes,
        flaky_since,
        fixed_since,
        breakages,
    }
}

/// The run of the flake with which there were enough.
fn flaky_since(series: &Series<'_>, oldest_first: &[(usize, &Noted)], track: usize) -> Option<Ix> {
    let is_alike = |signature| oldest_first.iter().any(|(_, row)| row.hit.signature == signature);
    let past = series.past_flakes(is_alike, &Excluded::default());
    let job = series.tracks[track].runs.lane.job;
    let are_enough = |count: &usize| {
        let flakes = || oldest_first[..*count].iter();
        let here = flakes()
            .filter(|(index, _)| series.tracks[*index].runs.lane.job == job)
            .map(|(_, row)| *row);
        let here = Episodes::count(here, past.iter().copied().filter(|flake| flake.job == job));
        Episodes::count(flakes().map(|(_, row)| *row), past.iter().copied()).make_flaky(here.all)
    };
    let counts = Vec::from_iter(1..=oldest_first.len());
    let too_few = counts.partition_point(|count| !are_enough(count));
    oldest_first.get(too_few).map(|(_, row)| row.hit.run)
}

fn proving_run(series: &Series<'_>, proof: Proof, flakes: &[(usize, &Noted)]) -> Option<Ix> {
    let tracks: HashSet<usize> = flakes.iter().map(|&(track, _)| track).collect();
    let later = tracks
        .iter()
        .flat_map(|&track| series.tracks[track].runs.all_in(&(proof.after + 1..=Position::MAX)));
    let mut passes: Vec<Ix> =
        later.map(|&(_, run)| run).filter(|&run| series.hit(run).is_none()).collect();
    passes.sort_unstable();
    passes.get((proof.needed as usize).checked_sub(1)?).copied()
}

/// Goes back from the first flake by as many passes as luck gives one time in twenty.
fn began(
    series: &Series<'_>,
    index: usize,
    flakes: &[(usize, &Noted)],
) -> Option<(Position, Position)> {
    let (track, [(_, first), .., (_, last)]) = (&series.tracks[index], flakes) else { return None };
    let greens = series.greens(track, first.position..=last.position, &Excluded::default());
    let rate = (flakes.len() - 1) as f64 / (flakes.len() as f64 + greens as f64);
    let lucky = (0.05_f64.ln() / (1.0 - rate).ln()).ceil() as usize;
    let earlier = track.runs.all_in(&(0..=first.position - 1)).iter().rev();
    let mut passes = earlier.filter(|&&(_, run)| series.hit(run).is_none());
    Some((passes.nth(lucky)?.0, first.position))
}
