//! Renamed jobs. A job that appears where another ends, on its target and with its tests, goes on
//! with that job's history.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Settings;
use super::ledger::{Entry, Folio, Ledger, TestSet};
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
pub fn apply(ledger: &mut Ledger, jobs: &Jobs, settings: &Settings) -> HashMap<JobId, JobId> {
    let renames = find(ledger, jobs, settings);
    for entry in ledger.folios.values_mut().flat_map(|folio| &mut folio.entries) {
        let job = renames.get(&entry.sent_job).copied().unwrap_or(entry.sent_job);
        if entry.run.job != job {
            *entry =
                Arc::new(Entry { run: Run { job, ..entry.run.clone() }, ..Entry::clone(entry) });
        }
    }
    renames
}

fn find(ledger: &Ledger, jobs: &Jobs, settings: &Settings) -> HashMap<JobId, JobId> {
    let extents = extents(ledger, settings);
    let mut newcomers = HashMap::<CommitId, Vec<JobId>>::default();
    for (&job, extent) in &extents {
        extent
            .first
            .into_iter()
            .for_each(|(_, commit)| newcomers.entry(commit).or_default().push(job));
    }
    let mut folios =
        Vec::from_iter(ledger.folios.values().filter(|folio| !folio.entries.is_empty()));
    folios.sort_by(|a, b| a.commit.order().cmp(&b.commit.order()));
    let is_on_branch = |folio: &Folio| {
        let mut branches = folio.entries.iter().filter_map(|entry| entry.run.history());
        branches.any(|branch| settings.tracks(branch))
    };
    // Each name with the first name of its job, oldest first.
    let mut lineages = Vec::<(JobId, JobId)>::new();
    for (index, folio) in folios.iter().enumerate() {
        let Some(new) = newcomers.get(&folio.commit.id) else { continue };
        let earlier = || folios[..index].iter().rev().copied();
        let of_branch = earlier().filter(|folio| is_on_branch(folio)).take(RECENT_COMMITS);
        let of_pulls = earlier().filter(|folio| !is_on_branch(folio)).take(RECENT_COMMITS);
        let mut absent = BTreeMap::<JobId, &Folio>::new();
        for before in of_branch.chain(of_pulls) {
            for entry in
                before.entries.iter().filter(|entry| !entry.run.fork && !entry.ran.is_empty())
            {
                if !extents[&entry.sent_job].commits.contains(&folio.commit.id) {
                    absent.entry(entry.sent_job).or_insert(before);
                }
            }
        }
        for (old, new) in pair(&absent, new, folio, jobs, &extents) {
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

fn extents(ledger: &Ledger, settings: &Settings) -> HashMap<JobId, Extent> {
    let mut extents = HashMap::<JobId, Extent>::default();
    for Folio { commit, entries } in ledger.folios.values() {
        for entry in entries {
            let extent = extents.entry(entry.sent_job).or_default();
            extent.commits.insert(commit.id);
            if !entry.ran.is_empty() {
                let here = (commit.sort_at, commit.id);
                extent.first = Some(extent.first.map_or(here, |first| first.min(here)));
            }
            if entry.run.history() == Some(&settings.default_branch) {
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
    absent: &BTreeMap<JobId, &Folio>,
    new: &[JobId],
    folio: &Folio,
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
            && have_same_tests(&tests(before, old), &tests(folio, new))
        {
            pairs.push((old, new));
        }
    }
    pairs.sort_by_key(|&(old, new)| {
        let likeness = shared_words(&jobs[old].name, &jobs[new].name);
        (std::cmp::Reverse(likeness), jobs[old].key(), jobs[new].key())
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

fn tests(folio: &Folio, job: JobId) -> TestSet {
    let entries = folio.entries.iter().filter(|entry| entry.sent_job == job);
    entries.fold(TestSet::new(), |all, entry| all | &*entry.ran | &*entry.skipped | &*entry.xfailed)
}

fn have_same_tests(old: &TestSet, new: &TestSet) -> bool {
    10 * old.intersection_len(new) >= MIN_TENTHS_SHARED * old.union_len(new)
}

fn shared_words(one: &str, other: &str) -> usize {
    let is_separator = |c: char| !c.is_alphanumeric();
    one.split(is_separator).filter(|word| other.split(is_separator).any(|own| own == *word)).count()
}
