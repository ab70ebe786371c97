//! Bad runners: machines on which unrelated things fail that fail nowhere else.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::Trust;
use super::history_window::FailedResult;
use super::indexes::RunIdx;
use super::run_index::{Machine, RunIndex};
use super::runner_failures::RunnerFailures;
use super::trusted_runs::within;
use crate::model::enums::{RunState, RunnerState};
use crate::model::ids::{JobId, TestId};
use crate::model::job::Jobs;
use crate::model::signature::Signature;
use crate::model::target::Target;
use crate::model::time::Time;
use crate::stats::Rate;

/// A runner is compared with the others on its target once they have so many runs.
const MIN_PEERS: usize = 10;
/// A bad period covers so many changes, since one change can fail every run that it gets.
const MIN_ORIGINS: usize = 3;
/// A chain lasts while no more clean runs than this lie between its dirty ones.
pub const MAX_CLEAN_RUNS_IN_CHAIN: usize = 2;

/// One machine on one target.
#[derive(Debug)]
pub struct Runner {
    pub name: String,
    pub machine: Machine,
    pub target: Target,
    /// Oldest first, as are the dirty ones.
    pub runs: Vec<RunIdx>,
    pub dirty: Vec<RunIdx>,
    /// The dirty share of the target's runs on other machines.
    pub peers: Rate,
    pub bad_periods: Vec<BadPeriod>,
}

/// A time in which too many runs on one runner were dirty: they showed signs of a faulty machine.
#[derive(Debug)]
pub struct BadPeriod {
    pub from: Time,
    /// The last dirty run, once three clean ones have followed it.
    pub until: Option<Time>,
    pub dirty: Vec<RunIdx>,
    pub runs: usize,
    pub peers: Rate,
}

impl Runner {
    pub fn state(&self) -> RunnerState {
        let is_open = self.bad_periods.iter().any(|period| period.until.is_none());
        if is_open { RunnerState::Bad } else { RunnerState::Ok }
    }
}

/// For each run, the signatures of its machine-only failures: failures that no other machine has shown.
pub fn machine_only_failures(run_index: &RunIndex, trust: &[Trust]) -> Vec<Vec<Signature>> {
    /// Where a failure was seen: its first run, and whether any other run or machine has it.
    struct Seen {
        run: RunIdx,
        again: bool,
        elsewhere: bool,
    }
    let sound = || run_index.iter().filter(|&(run, _)| trust[run] != Trust::UnrepeatedMassFailure);
    let mut seen = HashMap::<(TestId, Signature), Seen>::default();
    let mut by_job = HashMap::<JobId, usize>::default();
    let mut by_machine = HashMap::default();
    for (run, indexed) in sound().filter(|(_, indexed)| indexed.is_evidence()) {
        if indexed.run().has_report {
            *by_job.entry(indexed.lane.job).or_default() += 1;
            *by_machine.entry((indexed.lane.job, indexed.machine)).or_insert(0) += 1;
        }
        for result in &indexed.summary.failed_results {
            let first = Seen { run, again: false, elsewhere: false };
            let seen = seen.entry((result.test, result.signature)).or_insert(first);
            seen.again |= seen.run != run;
            seen.elsewhere |= run_index.runs[seen.run].machine != indexed.machine;
        }
    }
    let mut machine_only_failures = vec![Vec::new(); run_index.runs.len()];
    for (run, indexed) in sound().filter(|(_, indexed)| !indexed.summary.failed_results.is_empty())
    {
        let job = indexed.lane.job;
        let on_others =
            by_job.get(&job).unwrap_or(&0) - by_machine.get(&(job, indexed.machine)).unwrap_or(&0);
        let is_machine_only = |result: &&FailedResult| {
            seen.get(&(result.test, result.signature)).is_none_or(|seen| {
                match on_others < MIN_PEERS {
                    true => !seen.again && seen.run == run,
                    false => !seen.elsewhere && run_index.runs[seen.run].machine == indexed.machine,
                }
            })
        };
        machine_only_failures[run] = indexed
            .summary
            .failed_results
            .iter()
            .filter(is_machine_only)
            .map(|result| result.signature)
            .collect();
    }
    machine_only_failures
}

/// Finds every named machine's bad periods, and marks the runs in them as suspect.
pub fn find(
    run_index: &RunIndex,
    jobs: &Jobs,
    machine_only_failures: &[Vec<Signature>],
    runner_failures: &RunnerFailures,
    trust: &mut [Trust],
) -> Vec<Runner> {
    let cleared_elsewhere = cleared_elsewhere(run_index);
    let mut targets = BTreeMap::<&Target, BTreeMap<usize, Vec<RunIdx>>>::new();
    for (run, indexed) in run_index.iter() {
        if indexed.is_evidence() && (indexed.run().is_decided() || !indexed.summary.ran.is_empty())
        {
            let machines = targets.entry(&jobs[indexed.lane.job].target).or_default();
            machines.entry(indexed.machine).or_default().push(run);
        }
    }
    let mut branch_tips = HashMap::default();
    for indexed in
        run_index.runs.iter().filter(|indexed| indexed.on_main() && !indexed.summary.ran.is_empty())
    {
        let tip = branch_tips
            .entry((indexed.branch, indexed.lane, indexed.run().shard))
            .or_insert(indexed.position);
        *tip = indexed.position.max(*tip);
    }
    let mut dirty = vec![false; run_index.runs.len()];
    // These runs look dirty, but the code may as well have failed them, so they count neither way.
    let mut unclear = HashSet::default();
    for machines in targets.values() {
        let all: usize = machines.values().map(Vec::len).sum();
        for (run, own) in
            machines.values().flat_map(|runs| runs.iter().map(|&run| (run, runs.len())))
        {
            let indexed = &run_index.runs[run];
            let tip = branch_tips.get(&(indexed.branch, indexed.lane, indexed.run().shard));
            // The code is cleared by other runners that pass, or by a later pass on this one.
            let can_tell = all - own >= MIN_PEERS
                || (indexed.on_main() && tip.is_some_and(|&tip| tip > indexed.position))
                || indexed.run().standing.passed_on_rerun
                || indexed.run().counts.failed == 0;
            let looks_dirty =
                machine_only_failures[run].len() >= 2 || trust[run] == Trust::UnrepeatedMassFailure;
            dirty[run] = (can_tell && looks_dirty)
                || runner_failures.contains_key(&run)
                || cleared_elsewhere.contains(&run)
                || indexed.summary.shows_a_machine_fault();
            unclear.extend((looks_dirty && !dirty[run]).then_some(run));
        }
    }
    let rate = |runs: &[RunIdx]| {
        Rate::of(runs.iter().filter(|run| !unclear.contains(*run)).map(|&run| dirty[run]))
    };
    let names = names(run_index);
    let mut runners = Vec::new();
    for (target, machines) in targets {
        let all: Rate = machines.values().map(|runs| rate(runs)).sum();
        for (machine, runs) in machines {
            let Some(name) = names[machine].clone() else { continue };
            let own = rate(&runs);
            let mut bad_periods = Vec::new();
            let peers = all.without(own);
            let clear = Vec::from_iter(runs.iter().copied().filter(|run| !unclear.contains(run)));
            for (first, last) in chains(&clear, &dirty) {
                let chain = &clear[first..=last];
                let peers =
                    if peers.total >= MIN_PEERS as u64 { peers } else { own.without(rate(chain)) };
                let dirty: Vec<RunIdx> = chain.iter().copied().filter(|&run| dirty[run]).collect();
                let origins: HashSet<_> =
                    dirty.iter().map(|&run| run_index.runs[run].origin).collect();
                if origins.len() >= MIN_ORIGINS && is_unlikely(rate(chain), peers, all.total) {
                    let last_suspect =
                        clear.get(last + MAX_CLEAN_RUNS_IN_CHAIN).copied().unwrap_or(RunIdx::MAX);
                    for &run in within(&runs, &(chain[0]..=last_suspect), |&run| run) {
                        trust[run] = trust[run].max(Trust::Suspect(runners.len()));
                    }
                    let at = |index: usize| run_index.runs[clear[index]].run().at;
                    let until =
                        (last + MAX_CLEAN_RUNS_IN_CHAIN + 1 < clear.len()).then(|| at(last));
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
            let machine = run_index.machines[machine].clone();
            let target = target.clone();
            runners.push(Runner { name, machine, target, runs, dirty, peers, bad_periods });
        }
    }
    runners
}

/// The runs that failed with no failed test, and then passed on another machine. Where jobs send
/// no report, nothing else tells of a bad one.
fn cleared_elsewhere(run_index: &RunIndex) -> HashSet<RunIdx> {
    let is_cleared =
        |run: &crate::model::run::Run| run.standing.passed_on_rerun && run.counts.failed == 0;
    let mut cleared = HashMap::<_, Vec<RunIdx>>::default();
    for (index, indexed) in run_index.iter().filter(|(_, indexed)| is_cleared(indexed.run())) {
        cleared
            .entry((indexed.commit.id, indexed.lane.job, indexed.run().shard))
            .or_default()
            .push(index);
    }
    let mut found = HashSet::default();
    for pass in run_index
        .runs
        .iter()
        .filter(|indexed| indexed.run().state == RunState::Passed && indexed.is_evidence())
    {
        let failures = cleared.get(&(pass.commit.id, pass.lane.job, pass.run().shard));
        found.extend(
            failures
                .into_iter()
                .flatten()
                .filter(|&&run| run_index.runs[run].machine != pass.machine),
        );
    }
    found
}

/// The first and last index of each chain of dirty runs.
fn chains(runs: &[RunIdx], dirty: &[bool]) -> Vec<(usize, usize)> {
    let places: Vec<usize> = (0..runs.len()).filter(|&index| dirty[runs[index]]).collect();
    let chains = places.chunk_by(|a, b| b - a <= MAX_CLEAN_RUNS_IN_CHAIN + 1);
    chains.map(|chain| (chain[0], chain[chain.len() - 1])).collect()
}

/// Whether a chain has too many dirty runs for luck. A busy target has more chains, so each must be
/// less likely.
fn is_unlikely(chain: Rate, peers: Rate, runs_on_target: u64) -> bool {
    peers.total >= MIN_PEERS as u64
        && chance(chain, peers) < (0.25 / runs_on_target as f64).min(0.001)
}

/// The chance of so many dirty runs or more, on a machine that is no worse than its peers.
fn chance(chain: Rate, peers: Rate) -> f64 {
    let p = (peers.count + 1) as f64 / (peers.total + 20) as f64;
    let runs = chain.total as f64;
    let mut ln_ways = 0.0;
    let mut sum = 0.0;
    for dirty in 0..=chain.total {
        let k = dirty as f64;
        if dirty >= chain.count {
            sum += (ln_ways + k * p.ln() + (runs - k) * (1.0 - p).ln()).exp();
        }
        ln_ways += ((runs - k) / (k + 1.0)).ln();
    }
    sum
}

/// Each machine's name. A card goes by its host's name where each has only the other.
fn names(run_index: &RunIndex) -> Vec<Option<String>> {
    let mut hosts_of = vec![HashSet::default(); run_index.machines.len()];
    let mut cards_of = HashMap::<&str, HashSet<usize>>::default();
    for indexed in run_index.runs.iter().filter(|indexed| indexed.is_evidence()) {
        if let (Some(host), Some(_)) = (&indexed.run().runner, &indexed.run().gpu_uuid) {
            hosts_of[indexed.machine].insert(&**host);
            cards_of.entry(host).or_default().insert(indexed.machine);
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
    run_index.machines.iter().zip(hosts_of).map(name).collect()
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
