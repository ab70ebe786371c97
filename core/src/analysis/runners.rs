//! Bad runners: machines on which unrelated things fail that fail nowhere else.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::Trust;
use super::field::{Field, Ix, Machine};
use super::followers::Followers;
use super::ledger::Row;
use super::presence::within;
use crate::model::enums::{RunState, RunnerState};
use crate::model::ids::{JobId, TestId};
use crate::model::job::Jobs;
use crate::model::signature::Signature;
use crate::model::target::Target;
use crate::model::time::Time;
use crate::stats::Rate;

const FEWEST_PEERS: usize = 10;
const FEWEST_ORIGINS: usize = 3;
/// A chain lasts while no more clean runs than this lie between its dirty ones.
pub const LONGEST_GAP: usize = 2;

/// One machine on one target.
#[derive(Debug)]
pub struct Runner {
    pub name: String,
    pub machine: Machine,
    pub target: Target,
    /// Oldest first, as are the dirty ones.
    pub runs: Vec<Ix>,
    pub dirty: Vec<Ix>,
    /// The dirty share of the target's runs on other machines.
    pub peers: Rate,
    pub bad_periods: Vec<BadPeriod>,
}

#[derive(Debug)]
pub struct BadPeriod {
    pub from: Time,
    /// The last dirty run, once three clean ones have followed it.
    pub until: Option<Time>,
    pub dirty: Vec<Ix>,
    pub runs: usize,
    pub peers: Rate,
}

impl Runner {
    pub fn state(&self) -> RunnerState {
        let is_open = self.bad_periods.iter().any(|period| period.until.is_none());
        if is_open { RunnerState::Bad } else { RunnerState::Ok }
    }
}

/// For each run, the signatures of its strays: failures that no other machine has shown.
pub fn strays(field: &Field, trust: &[Trust]) -> Vec<Vec<Signature>> {
    /// Where a failure was seen: its first run, and whether any other run or machine has it.
    struct Seen {
        run: Ix,
        again: bool,
        elsewhere: bool,
    }
    let sound = || field.runs.iter().enumerate().filter(|&(run, _)| trust[run] != Trust::Void);
    let mut seen = HashMap::<(TestId, Signature), Seen>::default();
    let (mut by_job, mut by_machine) = (HashMap::<JobId, usize>::default(), HashMap::default());
    for (run, placed) in sound().filter(|(_, placed)| placed.is_evidence()) {
        if placed.run().has_report {
            *by_job.entry(placed.lane.job).or_default() += 1;
            *by_machine.entry((placed.lane.job, placed.machine)).or_insert(0) += 1;
        }
        for row in &placed.entry.rows {
            let first = Seen { run, again: false, elsewhere: false };
            let seen = seen.entry((row.test, row.signature)).or_insert(first);
            seen.again |= seen.run != run;
            seen.elsewhere |= field.runs[seen.run].machine != placed.machine;
        }
    }
    let mut strays = vec![Vec::new(); field.runs.len()];
    for (run, placed) in sound().filter(|(_, placed)| !placed.entry.rows.is_empty()) {
        let job = placed.lane.job;
        let on_others =
            by_job.get(&job).unwrap_or(&0) - by_machine.get(&(job, placed.machine)).unwrap_or(&0);
        let is_stray = |row: &&Row| {
            seen.get(&(row.test, row.signature)).is_none_or(|seen| match on_others < FEWEST_PEERS {
                true => !seen.again && seen.run == run,
                false => !seen.elsewhere && field.runs[seen.run].machine == placed.machine,
            })
        };
        strays[run] = placed.entry.rows.iter().filter(is_stray).map(|row| row.signature).collect();
    }
    strays
}

/// Finds every named machine's bad periods, and marks the runs in them as suspect.
pub fn find(
    field: &Field,
    jobs: &Jobs,
    strays: &[Vec<Signature>],
    followers: &Followers,
    trust: &mut [Trust],
) -> Vec<Runner> {
    let cleared_elsewhere = cleared_elsewhere(field);
    let mut targets = BTreeMap::<&Target, BTreeMap<usize, Vec<Ix>>>::new();
    for (run, placed) in field.runs.iter().enumerate() {
        if placed.is_evidence() && (placed.run().is_decided() || !placed.entry.ran.is_empty()) {
            let machines = targets.entry(&jobs[placed.lane.job].target).or_default();
            machines.entry(placed.machine).or_default().push(run);
        }
    }
    let mut branch_tips = HashMap::default();
    for placed in
        field.runs.iter().filter(|placed| placed.on_main() && !placed.entry.ran.is_empty())
    {
        let tip = branch_tips
            .entry((placed.branch, placed.lane, placed.run().shard))
            .or_insert(placed.position);
        *tip = placed.position.max(*tip);
    }
    let mut dirty = vec![false; field.runs.len()];
    // These runs look dirty, but the code may as well have failed them, so they count neither way.
    let mut unclear = HashSet::default();
    for machines in targets.values() {
        let all: usize = machines.values().map(Vec::len).sum();
        for (run, own) in
            machines.values().flat_map(|runs| runs.iter().map(|&run| (run, runs.len())))
        {
            let placed = &field.runs[run];
            let tip = branch_tips.get(&(placed.branch, placed.lane, placed.run().shard));
            // The code is cleared by other runners that pass, or by a later pass on this one.
            let can_tell = all - own >= FEWEST_PEERS
                || (placed.on_main() && tip.is_some_and(|&tip| tip > placed.position))
                || placed.run().standing.passed_on_rerun
                || placed.run().counts.failed == 0;
            let looks_dirty = strays[run].len() >= 2 || trust[run] == Trust::Void;
            dirty[run] = (can_tell && looks_dirty)
                || followers.contains_key(&run)
                || cleared_elsewhere.contains(&run)
                || placed.entry.shows_a_machine_fault();
            unclear.extend((looks_dirty && !dirty[run]).then_some(run));
        }
    }
    let rate = |runs: &[Ix]| {
        Rate::of(runs.iter().filter(|run| !unclear.contains(*run)).map(|&run| dirty[run]))
    };
    let names = names(field);
    let mut runners = Vec::new();
    for (target, machines) in targets {
        let all: Rate = machines.values().map(|runs| rate(runs)).sum();
        for (machine, runs) in machines {
            let Some(name) = names[machine].clone() else { continue };
            let (own, mut bad_periods) = (rate(&runs), Vec::new());
            let peers = all.without(own);
            let clear = Vec::from_iter(runs.iter().copied().filter(|run| !unclear.contains(run)));
            for (first, last) in chains(&clear, &dirty) {
                let chain = &clear[first..=last];
                let peers = if peers.total >= FEWEST_PEERS as u64 {
                    peers
                } else {
                    own.without(rate(chain))
                };
                let dirty: Vec<Ix> = chain.iter().copied().filter(|&run| dirty[run]).collect();
                let origins: HashSet<_> = dirty.iter().map(|&run| field.runs[run].origin).collect();
                if origins.len() >= FEWEST_ORIGINS && is_unlikely(rate(chain), peers, all.total) {
                    let last_suspect = clear.get(last + LONGEST_GAP).copied().unwrap_or(Ix::MAX);
                    for &run in within(&runs, &(chain[0]..=last_suspect), |&run| run) {
                        trust[run] = trust[run].max(Trust::Suspect(runners.len()));
                    }
                    let at = |index: usize| field.runs[clear[index]].run().at;
                    let until = (last + LONGEST_GAP + 1 < clear.len()).then(|| at(last));
                    bad_periods.push(BadPeriod {
                        from: at(first),
                        until,
                        dirty,
                        runs: chain.len(),
                        peers,
                    });
                }
            }
            let dirty = runs.iter().copied().filter(|&run| dirty[run]).collect();
            let (machine, target) = (field.machines[machine].clone(), target.clone());
            runners.push(Runner { name, machine, target, runs, dirty, peers, bad_periods });
        }
    }
    runners
}

/// The runs that failed with no failed test, and then passed on another machine. Where jobs send
/// no report, nothing else tells of a bad one.
fn cleared_elsewhere(field: &Field) -> HashSet<Ix> {
    let is_cleared =
        |run: &crate::model::run::Run| run.standing.passed_on_rerun && run.counts.failed == 0;
    let mut cleared = HashMap::<_, Vec<Ix>>::default();
    for (index, placed) in
        field.runs.iter().enumerate().filter(|(_, placed)| is_cleared(placed.run()))
    {
        cleared
            .entry((placed.commit.id, placed.lane.job, placed.run().shard))
            .or_default()
            .push(index);
    }
    let mut found = HashSet::default();
    for pass in field
        .runs
        .iter()
        .filter(|placed| placed.run().state == RunState::Passed && placed.is_evidence())
    {
        let failures = cleared.get(&(pass.commit.id, pass.lane.job, pass.run().shard));
        found.extend(
            failures.into_iter().flatten().filter(|&&run| field.runs[run].machine != pass.machine),
        );
    }
    found
}

/// The first and last index of each chain of dirty runs.
fn chains(runs: &[Ix], dirty: &[bool]) -> Vec<(usize, usize)> {
    let places: Vec<usize> = (0..runs.len()).filter(|&index| dirty[runs[index]]).collect();
    let chains = places.chunk_by(|a, b| b - a <= LONGEST_GAP + 1);
    chains.map(|chain| (chain[0], chain[chain.len() - 1])).collect()
}

/// A busy target has more chains, so each must be less likely.
fn is_unlikely(chain: Rate, peers: Rate, runs_on_target: u64) -> bool {
    peers.total >= FEWEST_PEERS as u64
        && chance(chain, peers) < (0.25 / runs_on_target as f64).min(0.001)
}

/// The chance of so many dirty runs or more, on a machine that is no worse than its peers.
fn chance(chain: Rate, peers: Rate) -> f64 {
    let p = (peers.count + 1) as f64 / (peers.total + 20) as f64;
    let (runs, mut ln_ways, mut sum) = (chain.total as f64, 0.0, 0.0);
    for dirty in 0..=chain.total {
        let k = dirty as f64;
        if dirty >= chain.count {
            sum += (ln_ways + k * p.ln() + (runs - k) * (1.0 - p).ln()).exp();
        }
        ln_ways += ((runs - k) / (k + 1.0)).ln();
    }
    sum
}

/// A card goes by its host's name where each has only the other.
fn names(field: &Field) -> Vec<Option<String>> {
    let mut hosts_of = vec![HashSet::default(); field.machines.len()];
    let mut cards_of = HashMap::<&str, HashSet<usize>>::default();
    for placed in field.runs.iter().filter(|placed| placed.is_evidence()) {
        if let (Some(host), Some(_)) = (&placed.run().runner, &placed.run().gpu_uuid) {
            hosts_of[placed.machine].insert(&**host);
            cards_of.entry(host).or_default().insert(placed.machine);
        }
    }
    let name =
        |(machine, hosts): (&Machine, HashSet<&str>)| match (machine, &Vec::from_iter(hosts)[..]) {
            (Machine::Card(_), [host]) if cards_of[host].len() == 1 => Some((*host).to_owned()),
            (Machine::Card(card), [host]) => Some(format!("{host} {card}")),
            (Machine::Card(name) | Machine::Host(name) | Machine::Pool(name), _) => {
                Some(name.clone())
            }
            (Machine::Unnamed(_), _) => None,
        };
    field.machines.iter().zip(hosts_of).map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn worked_examples() {
        let rate = |count, total| Rate { count, total };
        assert_eq!(format!("{:.3e}", chance(rate(3, 4), rate(1, 100))), "1.829e-5");
        assert!(is_unlikely(rate(3, 4), rate(1, 100), 104));
        assert_eq!(format!("{:.5}", chance(rate(3, 7), rate(10, 100))), "0.02032");
        assert!(!is_unlikely(rate(3, 7), rate(10, 100), 107));
    }
}
