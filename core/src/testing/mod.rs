//! Builds sources and runs from lines such as `upload job=a attempt=2 failed=1`.

pub mod story;

use crate::derive::join::join;
use crate::derive::placement::place;
use crate::model::ids::{CommitId, JobId, SourceId};
use crate::model::job::Jobs;
use crate::model::params::Params;
use crate::model::results::Counts;
use crate::model::run::Run;
use crate::model::source::Source;
use crate::model::time::Time;

pub const NOW: Time = Time(1_800_000_000_000);

fn pairs(line: &str) -> impl Iterator<Item = (&str, &str)> {
    line.split_whitespace().filter_map(|pair| pair.split_once('='))
}

pub fn params(line: &str) -> Params {
    Params::from_pairs(pairs(line)).unwrap()
}

/// Sources are numbered by position.
pub fn sources(sends: &[&str]) -> Vec<Source> {
    let source = |(id, line): (i64, &&str)| {
        let kind = line.split(' ').next().unwrap().parse().unwrap();
        let count = |name| {
            pairs(line).find(|pair| pair.0 == name).map_or(0, |pair| pair.1.parse().unwrap())
        };
        let passed = count("passed");
        let failed = count("failed");
        let skipped = count("skipped");
        let counts = Counts { passed, failed, skipped, ..Counts::default() };
        Source { id: SourceId(id), counts, ..Source::new(kind, params(line), NOW) }
    };
    (0..).zip(sends).map(source).collect()
}

pub fn runs_and_jobs(sends: &[&str]) -> (Vec<Run>, Jobs) {
    let mut runs = Vec::new();
    let mut jobs = Vec::new();
    for joined in join(&sources(sends)) {
        let placement = place(&joined.params(), &[]).unwrap();
        let job = JobId(placement.job.key().short());
        let mut counts = Counts::default();
        joined.sources().for_each(|source| counts += source.counts);
        runs.push(Run::derive(&joined, &placement, (CommitId(1), job), (counts, 0)));
        jobs.push((job, placement.job));
    }
    (runs, jobs.into_iter().collect())
}

pub fn runs(sends: &[&str]) -> Vec<Run> {
    runs_and_jobs(sends).0
}

pub fn run_of(sends: &[&str]) -> Run {
    let [run] = runs(sends).try_into().unwrap();
    run
}

/// A place among the real inputs, which belong to other projects and are not in this repository.
pub fn corpus(path: &str) -> std::path::PathBuf {
    let folder = std::env::var("STEADY_CORPUS").expect("STEADY_CORPUS names the corpus");
    std::path::Path::new(&folder).join(path)
}
