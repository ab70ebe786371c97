//! Gives each run of the window its place: its branch, its position there, and its machine.

use std::cmp::Ordering;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Settings;
use super::history_window::{CommitRuns, HistoryWindow, RunSummary, TestSet};
use super::indexes::{BranchIdx, RunIdx};
use super::reverts::Reverts;
use crate::model::commit::Commit;
use crate::model::ids::{CommitId, JobId, Sha};
use crate::model::job::Jobs;
use crate::model::run::Run;
use crate::model::target::Target;

/// A place on a tracked branch. Its nth commit is at 2n, so that a base without runs can lie between
/// two.
pub type Position = i32;

/// The position of a pull whose base is unknown, or older than every run.
pub const UNKNOWN_POSITION: Position = -1;

/// A pull has few commits of its own, and senders can claim a cycle of parents.
const MAX_ANCESTORS: usize = 250;

/// A job's runs of one kind. Its nightlies are kept apart if it also runs on pushes: they run more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane {
    pub job: JobId,
    pub nightly: bool,
}

/// The change that a run tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    /// A commit of a tracked branch.
    Main(CommitId),
    Pull(u32),
    /// A branch that is not tracked, by the hash of its name. It is judged as a pull is.
    Side(i64),
}

/// What a run ran on, as exactly as its sender said.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Machine {
    /// By its UUID.
    Card(String),
    Host(String),
    Pool(String),
    /// All the unnamed machines of a target count as one.
    Unnamed(Target),
}

/// A run of the window, with its place among the others.
#[derive(Debug)]
pub struct IndexedRun {
    pub summary: Arc<RunSummary>,
    pub commit: Arc<Commit>,
    /// The tracked branch that it is on, or that is its baseline.
    pub branch: BranchIdx,
    pub origin: Origin,
    pub position: Position,
    /// False for a pull into a branch that has no history, and shares none with a tracked one.
    pub has_baseline: bool,
    pub lane: Lane,
    pub machine: usize,
    /// Which of the run index's sets holds the tests it ran.
    pub set: usize,
}

impl IndexedRun {
    pub fn run(&self) -> &Run {
        &self.summary.run
    }

    pub fn on_main(&self) -> bool {
        matches!(self.origin, Origin::Main(_))
    }

    /// A fork's runs are judged, but are no evidence about anything else.
    pub fn is_evidence(&self) -> bool {
        !self.run().fork
    }
}

/// A branch whose history is analysed.
#[derive(Debug)]
pub struct TrackedBranch {
    pub name: String,
    /// Oldest first.
    pub commits: Vec<Arc<Commit>>,
    pub(super) reverts: Reverts,
}

impl TrackedBranch {
    /// The commit at or before a position.
    pub fn at(&self, position: Position) -> Option<&Arc<Commit>> {
        self.commits.get(usize::try_from(position).ok()? / 2)
    }

    pub fn position(&self, commit: &Commit) -> Position {
        match self.commits.binary_search_by(|own| own.order().cmp(&commit.order())) {
            Ok(index) => 2 * index as Position,
            Err(index) => 2 * index as Position - 1,
        }
    }
}

/// The window's runs, oldest first, and the branches, machines and sets of tests that they refer to.
#[derive(Debug, Default)]
pub struct RunIndex {
    pub runs: Vec<IndexedRun>,
    /// The default branch first.
    pub tracked_branches: Vec<TrackedBranch>,
    pub machines: Vec<Machine>,
    pub sets: Vec<Arc<TestSet>>,
}

impl RunIndex {
    pub fn new(history_window: &HistoryWindow, jobs: &Jobs, settings: &Settings) -> Self {
        let mut recent: Vec<(&CommitRuns, &Arc<RunSummary>)> = history_window
            .by_commit
            .values()
            .flat_map(|commit_runs| {
                commit_runs.summaries.iter().map(move |summary| (commit_runs, summary))
            })
            .filter(|(_, summary)| summary.run.at >= history_window.start)
            .collect();
        recent.sort_by(|a, b| by_time(jobs, (&a.0.commit, &a.1.run), (&b.0.commit, &b.1.run)));
        let map = BranchMap::new(history_window, &recent, settings);

        let mut sets = Numbering::default();
        let mut machines = Numbering::default();
        let implied = implied_sets(&recent);
        let hosts = uses_of_hosts(&recent);
        let mut run_index = Self::default();
        for (commit_runs, summary) in recent {
            let run = &summary.run;
            let (branch, origin, position) = map.place(commit_runs, run);
            // A failed run that is short may have stopped at its first failure.
            let is_whole = |(_, most): &&(_, u32)| {
                run.counts.failed == 0 || 10 * u64::from(run.tests_run()) >= 9 * u64::from(*most)
            };
            let implied = implied
                .get(&(run.job, run.shard))
                .filter(|_| run.implies_passes())
                .filter(is_whole);
            // A fork's own tests are in no such set.
            let implied = implied.filter(|(named, _)| !run.fork || summary.ran.is_subset(named));
            let ran = implied.map_or(&summary.ran, |(named, _)| named);
            let set = sets.of(Arc::as_ptr(ran));
            if set == run_index.sets.len() {
                run_index.sets.push(ran.clone());
            }
            let machine = machine(run, &jobs[run.job].target, &hosts);
            let number = machines.of(machine.clone());
            if number == run_index.machines.len() {
                run_index.machines.push(machine);
            }
            run_index.runs.push(IndexedRun {
                summary: summary.clone(),
                commit: commit_runs.commit.clone(),
                lane: Lane { job: run.job, nightly: run.is_scheduled() },
                machine: number,
                branch,
                origin,
                position: position.unwrap_or(UNKNOWN_POSITION),
                has_baseline: position.is_some(),
                set,
            });
        }
        run_index.join_lone_nightlies();
        Self { tracked_branches: map.tracked_branches, ..run_index }
    }

    /// Every run's number, oldest first.
    pub fn ids(
        &self,
    ) -> impl DoubleEndedIterator<Item = RunIdx> + ExactSizeIterator + Clone + use<> {
        (0..self.runs.len()).map(RunIdx)
    }

    /// Every run with its number, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (RunIdx, &IndexedRun)> + Clone {
        self.ids().zip(&self.runs)
    }

    /// The tests that passed or failed in a run.
    pub fn ran(&self, run: RunIdx) -> &TestSet {
        &self.sets[self.runs[run].set]
    }

    /// A job that a branch runs only at night has no other baseline for its pulls.
    fn join_lone_nightlies(&mut self) {
        let by_day = self.runs.iter().filter(|run| run.on_main() && !run.lane.nightly);
        let by_day: HashSet<(BranchIdx, JobId)> =
            by_day.map(|run| (run.branch, run.lane.job)).collect();
        for run in &mut self.runs {
            run.lane.nightly &= by_day.contains(&(run.branch, run.lane.job));
        }
    }
}

/// The order of runs. Ids follow the order of arrival, so they break no tie that anything else can.
fn by_time(jobs: &Jobs, a: (&Commit, &Run), b: (&Commit, &Run)) -> Ordering {
    fn key<'a>(jobs: &'a Jobs, (commit, run): (&'a Commit, &'a Run)) -> impl Ord + 'a {
        let job = &jobs[run.job];
        let build = run.build.as_deref().unwrap_or_default();
        let execution = (run.pr, &run.branch, &run.event, run.shard, run.namesake, &run.runner);
        let job = (&job.workflow, &job.name, &job.target);
        (commit.order(), job, (build.len(), build), run.attempt, execution, run.state, run.id)
    }
    a.1.at.cmp(&b.1.at).then_with(|| key(jobs, a).cmp(&key(jobs, b)))
}

/// Numbers distinct values in the order in which they are first seen.
struct Numbering<T>(HashMap<T, usize>);

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T: Eq + std::hash::Hash> Numbering<T> {
    fn of(&mut self, value: T) -> usize {
        let next = self.0.len();
        *self.0.entry(value).or_insert(next)
    }
}

/// A job's shard.
type Part = (JobId, Option<u32>);

/// For each shard whose logs name only failures: every test that it has named, which a run is taken
/// to have run, and its largest count of tests in one run.
fn implied_sets(runs: &[(&CommitRuns, &Arc<RunSummary>)]) -> HashMap<Part, (Arc<TestSet>, u32)> {
    let partial = runs.iter().map(|(_, summary)| &summary.run).filter(|run| run.implies_passes());
    let mut sets: HashMap<_, (TestSet, u32)> =
        partial.map(|run| ((run.job, run.shard), Default::default())).collect();
    for (_, summary) in runs.iter().filter(|(_, summary)| !summary.run.fork) {
        if let Some((set, most)) = sets.get_mut(&(summary.run.job, summary.run.shard)) {
            *set |= &*summary.ran;
            *most = summary.run.tests_run().max(*most);
        }
    }
    sets.into_iter().map(|(part, (set, most))| (part, (Arc::new(set), most))).collect()
}

fn uses_of_hosts<'a>(runs: &[(&CommitRuns, &'a Arc<RunSummary>)]) -> HashMap<&'a str, u32> {
    let mut uses = HashMap::default();
    let own = runs.iter().map(|(_, summary)| &summary.run).filter(|run| !run.fork);
    for host in own.filter_map(|run| run.runner.as_deref()) {
        *uses.entry(host).or_default() += 1;
    }
    uses
}

/// A run's machine. A host name that never repeats is a pod's, and says less than its pool.
fn machine(run: &Run, target: &Target, hosts: &HashMap<&str, u32>) -> Machine {
    match (&run.gpu_uuid, &run.runner, &run.pool) {
        (Some(card), ..) => Machine::Card(card.clone()),
        (_, Some(host), pool) if pool.is_none() || hosts.get(&**host) > Some(&1) => {
            Machine::Host(host.clone())
        }
        (_, _, Some(pool)) => Machine::Pool(pool.clone()),
        _ => Machine::Unnamed(target.clone()),
    }
}

/// The tracked branches, and what it takes to find a run's place beside them.
struct BranchMap<'a> {
    tracked_branches: Vec<TrackedBranch>,
    by_prefix: HashMap<&'a str, Vec<&'a Commit>>,
    /// A pull's branch is often tested once more without its number.
    pull_of_branch: HashMap<&'a str, &'a Run>,
}

impl<'a> BranchMap<'a> {
    fn new(
        history_window: &'a HistoryWindow,
        runs: &[(&'a CommitRuns, &'a Arc<RunSummary>)],
        settings: &Settings,
    ) -> Self {
        let mut commits = HashMap::<&str, HashMap<CommitId, &Arc<Commit>>>::default();
        let mut pull_of_branch = HashMap::default();
        commits.entry(&settings.default_branch).or_default();
        for (commit_runs, summary) in runs {
            let run = &summary.run;
            if let Some(branch) = run.history() {
                commits
                    .entry(branch)
                    .or_default()
                    .insert(commit_runs.commit.id, &commit_runs.commit);
            } else if let (Some(branch), false) = (&run.branch, run.fork) {
                pull_of_branch.insert(&**branch, run);
            }
        }
        let tracked_branch = |(name, commits): (&str, HashMap<_, &Arc<Commit>>)| {
            let mut commits: Vec<_> = commits.into_values().cloned().collect();
            commits.sort_by(|a, b| a.order().cmp(&b.order()));
            TrackedBranch { name: name.into(), reverts: Reverts::find(&commits), commits }
        };
        let tracked = commits.into_iter().filter(|(name, _)| settings.tracks(name));
        let mut tracked_branches: Vec<TrackedBranch> = tracked.map(tracked_branch).collect();
        tracked_branches.sort_by_cached_key(|tracked_branch| {
            (tracked_branch.name != settings.default_branch, tracked_branch.name.clone())
        });
        let mut by_prefix = HashMap::<_, Vec<&Commit>>::default();
        for commit_runs in history_window.by_commit.values() {
            by_prefix.entry(commit_runs.commit.sha.short()).or_default().push(&commit_runs.commit);
        }
        Self { tracked_branches, by_prefix, pull_of_branch }
    }

    fn tracked_branch(&self, name: &str) -> Option<BranchIdx> {
        self.tracked_branches.iter().position(|tracked| tracked.name == name).map(BranchIdx)
    }

    fn commit(&self, sha: &Sha) -> Option<&'a Commit> {
        self.by_prefix.get(sha.short())?.iter().copied().find(|commit| commit.sha.agrees_with(sha))
    }

    /// A run's branch, origin and position. It has no position if nothing can be its baseline.
    fn place(&self, commit_runs: &CommitRuns, run: &Run) -> (BranchIdx, Origin, Option<Position>) {
        let commit = &*commit_runs.commit;
        let holds = |tracked_branch: &TrackedBranch| tracked_branch.position(commit) % 2 == 0;
        let own = run.history().and_then(|name| match (self.tracked_branch(name), name) {
            (None, "") => self.tracked_branches.iter().position(holds).map(BranchIdx),
            (tracked_branch, _) => tracked_branch,
        });
        if let Some(branch) = own {
            return (
                branch,
                Origin::Main(commit.id),
                Some(self.tracked_branches[branch].position(commit)),
            );
        }
        let siblings = || commit_runs.summaries.iter().map(|summary| &summary.run);
        let pull = match run.history() {
            Some(branch) => siblings()
                .filter(|other| other.pr.is_some() && !other.fork)
                .min_by_key(|other| other.pr)
                .or(self.pull_of_branch.get(branch).copied()),
            None => Some(run),
        };
        let origin = match pull.and_then(|run| run.pr) {
            Some(number) => Origin::Pull(number),
            None => {
                let name = run.branch.as_deref().filter(|_| !run.fork);
                Origin::Side(
                    crate::digest::Digest::of(&[name.unwrap_or(commit.sha.as_str())]).short(),
                )
            }
        };
        // A check often says less than an upload beside it.
        let alike = || siblings().filter(|other| other.pr == pull.and_then(|run| run.pr));
        let (queue_branch, queue_base) = run.merge_queue().unzip();
        let queue_base = queue_base.flatten();
        let base_branch = run
            .base_branch
            .as_deref()
            .or(queue_branch)
            .or_else(|| alike().filter_map(|run| run.base_branch.as_deref()).min());
        let base = run
            .base
            .as_ref()
            .or(queue_base.as_ref())
            .or_else(|| alike().filter_map(|run| run.base.as_ref()).min());
        // Runs that name no branch may be of any.
        let named = base_branch
            .filter(|_| !self.tracked_branches[0].name.is_empty())
            .map(|name| self.tracked_branch(name));
        let branch = named.flatten().unwrap_or(BranchIdx::DEFAULT);
        let tracked_branch = &self.tracked_branches[branch];
        let position = match named {
            Some(None) => self.branched_at(
                tracked_branch,
                base.and_then(|base| self.commit(base)).unwrap_or(commit),
            ),
            _ => Some(self.base_position(tracked_branch, commit, base, run)),
        };
        (branch, origin, position)
    }

    /// The position of a commit's nearest ancestor on a branch.
    fn branched_at(&self, tracked_branch: &TrackedBranch, from: &Commit) -> Option<Position> {
        let ancestors =
            std::iter::successors(Some(from), |commit| self.commit(commit.parent.as_ref()?));
        ancestors
            .take(MAX_ANCESTORS)
            .map(|commit| tracked_branch.position(commit))
            .find(|position| position % 2 == 0)
    }

    /// The position of a pull's base. Where the sender named none, the pull's nearest ancestor on the
    /// branch stands in, or else the tip when the pull first ran.
    fn base_position(
        &self,
        tracked_branch: &TrackedBranch,
        commit: &Commit,
        base: Option<&Sha>,
        run: &Run,
    ) -> Position {
        let branched_at = |from: &Commit| self.branched_at(tracked_branch, from);
        let tip_then = || {
            let started = commit.first_run_at.unwrap_or(run.at);
            2 * tracked_branch.commits.partition_point(|own| own.sort_at <= started) as Position - 2
        };
        let position = match base.map(|base| self.commit(base)) {
            // A base with runs of its own that are not the branch's is another pull's head.
            Some(Some(base)) if base.first_run_at.is_some() => branched_at(base),
            Some(Some(base)) => Some(tracked_branch.position(base)),
            Some(None) => branched_at(commit),
            None if run.tested.is_some() => Some(tip_then()),
            None => branched_at(commit).or_else(|| Some(tip_then())),
        };
        position.unwrap_or(UNKNOWN_POSITION).max(UNKNOWN_POSITION)
    }
}
