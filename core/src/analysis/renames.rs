//! Renamed jobs. A job that appears where another ends, on its target and with its tests, goes on
//! with that job's history.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Settings;
use super::history_window::{CommitRuns, HistoryWindow, RunSummary, TestSet};
use crate::model::ids::{CommitId, JobId};
use crate::model::job::Jobs;
use crate::model::run::Run;
use crate::model::time::Time;

/// The old job must have run on one of so many commits before the new one's first.
const RECENT_COMMITS: usize = 3;
/// The share of their tests, in tenths, that the two must have in common.
const MIN_TENTHS_SHARED: u64 = 9;

/// Where one job ran, under the name that it was sent with.
#[derive(Default)]
struct Extent {
    commits: HashSet<CommitId>,
    /// The commit of its first run with tests.
    first: Option<(Time, CommitId)>,
    /// The times of its oldest and newest commits on the default branch.
    on_default_branch: Option<[Time; 2]>,
}

/// Gives the runs of each renamed job the id under which the default branch knows it now. Returns
/// those ids, by the ids that they replace.
pub fn apply(
    history_window: &mut HistoryWindow,
    jobs: &Jobs,
    settings: &Settings,
) -> HashMap<JobId, JobId> {
    let renames = find(history_window, jobs, settings);
    for summary in
        history_window.by_commit.values_mut().flat_map(|commit_runs| &mut commit_runs.summaries)
    {
        let job = renames.get(&summary.sent_job).copied().unwrap_or(summary.sent_job);
        if summary.run.job != job {
            *summary = Arc::new(RunSummary {
                run: Run { job, ..summary.run.clone() },
                ..RunSummary::clone(summary)
            });
        }
    }
    renames
}

fn find(history_window: &HistoryWindow, jobs: &Jobs, settings: &Settings) -> HashMap<JobId, JobId> {
    let extents = extents(history_window, settings);
    let mut newcomers = HashMap::<CommitId, Vec<JobId>>::default();
    for (&job, extent) in &extents {
        extent
            .first
            .into_iter()
            .for_each(|(_, commit)| newcomers.entry(commit).or_default().push(job));
    }
    let mut by_commit = Vec::from_iter(
        history_window.by_commit.values().filter(|commit_runs| !commit_runs.summaries.is_empty()),
    );
    by_commit.sort_by(|a, b| a.commit.order().cmp(&b.commit.order()));
    let is_on_branch = |commit_runs: &CommitRuns| {
        let mut branches = commit_runs.summaries.iter().filter_map(|summary| summary.run.history());
        branches.any(|branch| settings.tracks(branch))
    };
    // Each name with the first name of its job, oldest first.
    let mut lineages = Vec::<(JobId, JobId)>::new();
    for (index, commit_runs) in by_commit.iter().enumerate() {
        let Some(new) = newcomers.get(&commit_runs.commit.id) else { continue };
        let earlier = || by_commit[..index].iter().rev().copied();
        let of_branch =
            earlier().filter(|commit_runs| is_on_branch(commit_runs)).take(RECENT_COMMITS);
        let of_pulls =
            earlier().filter(|commit_runs| !is_on_branch(commit_runs)).take(RECENT_COMMITS);
        let mut absent = BTreeMap::<JobId, &CommitRuns>::new();
        for before in of_branch.chain(of_pulls) {
            for summary in before
                .summaries
                .iter()
                .filter(|summary| !summary.run.fork && !summary.ran.is_empty())
            {
                if !extents[&summary.sent_job].commits.contains(&commit_runs.commit.id) {
                    absent.entry(summary.sent_job).or_insert(before);
                }
            }
        }
        for (old, new) in pair(&absent, new, commit_runs, jobs, &extents) {
            let first =
                lineages.iter().find(|&&(name, _)| name == old).map_or(old, |&(_, first)| first);
            lineages.push((new, first));
        }
    }
    let mut renames = HashMap::default();
    for &(name, first) in &lineages {
        let mut names = lineages.iter().rev().filter(|other| other.1 == first).map(|other| other.0);
        let present = names.find(|name| extents[name].on_default_branch.is_some()).unwrap_or(first);
        renames.extend(
            [name, first].into_iter().filter(|&job| job != present).map(|job| (job, present)),
        );
    }
    renames
}

fn extents(history_window: &HistoryWindow, settings: &Settings) -> HashMap<JobId, Extent> {
    let mut extents = HashMap::<JobId, Extent>::default();
    for CommitRuns { commit, summaries } in history_window.by_commit.values() {
        for summary in summaries {
            let extent = extents.entry(summary.sent_job).or_default();
            extent.commits.insert(commit.id);
            if !summary.ran.is_empty() {
                let here = (commit.sort_at, commit.id);
                extent.first = Some(extent.first.map_or(here, |first| first.min(here)));
            }
            if summary.run.history() == Some(&settings.default_branch) {
                let [oldest, newest] = extent.on_default_branch.unwrap_or([commit.sort_at; 2]);
                extent.on_default_branch =
                    Some([oldest.min(commit.sort_at), newest.max(commit.sort_at)]);
            }
        }
    }
    extents
}

/// Pairs the jobs that are absent from a commit with those that are new on it. Where several have
/// the same tests, the most alike names go together.
fn pair(
    absent: &BTreeMap<JobId, &CommitRuns>,
    new: &[JobId],
    commit_runs: &CommitRuns,
    jobs: &Jobs,
    extents: &HashMap<JobId, Extent>,
) -> Vec<(JobId, JobId)> {
    let mut pairs = Vec::new();
    for ((&old, before), &new) in
        absent.iter().flat_map(|old| new.iter().map(move |new| (old, new)))
    {
        let [was, is] = [&jobs[old], &jobs[new]];
        if was.target == is.target
            && (was.workflow == is.workflow || was.name == is.name)
            && succeeds(&extents[&old], &extents[&new])
            && have_same_tests(&tests(before, old), &tests(commit_runs, new))
        {
            pairs.push((old, new));
        }
    }
    pairs.sort_by_key(|&(old, new)| {
        let key = shared_words(&jobs[old].name, &jobs[new].name);
        (std::cmp::Reverse(key), jobs[old].key(), jobs[new].key())
    });
    let mut taken = HashSet::default();
    pairs.retain(|&(old, new)| {
        let is_free = !taken.contains(&old) && !taken.contains(&new);
        taken.extend([old, new].into_iter().filter(|_| is_free));
        is_free
    });
    pairs
}

/// Two jobs that share a commit, or take turns on the default branch, are two jobs.
fn succeeds(old: &Extent, new: &Extent) -> bool {
    let spans = old.on_default_branch.zip(new.on_default_branch);
    old.commits.len() > 1
        && old.first < new.first
        && spans.is_none_or(|([_, last], [first, _])| last < first)
        && old.commits.is_disjoint(&new.commits)
}

fn tests(commit_runs: &CommitRuns, job: JobId) -> TestSet {
    let summaries = commit_runs.summaries.iter().filter(|summary| summary.sent_job == job);
    summaries.fold(TestSet::new(), |all, summary| {
        all | &*summary.ran | &*summary.skipped | &*summary.xfailed
    })
}

fn have_same_tests(old: &TestSet, new: &TestSet) -> bool {
    10 * old.intersection_len(new) >= MIN_TENTHS_SHARED * old.union_len(new)
}

fn shared_words(one: &str, other: &str) -> usize {
    let is_separator = |c: char| !c.is_alphanumeric();
    one.split(is_separator).filter(|word| other.split(is_separator).any(|own| own == *word)).count()
}
