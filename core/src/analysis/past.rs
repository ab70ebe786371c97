//! Regressions and bad runners in terms that outlive their runs: names and shas in place of ids.

use crate::digest::Digest;
use crate::model::ids::{JobId, Sha};
use crate::model::test::Test;
use crate::model::time::Time;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastRegression {
    pub branch: String,
    pub job: JobId,
    /// Both are `None` for a job that broke as a whole.
    pub suite: Option<String>,
    pub name: Option<String>,
    /// As in `Test`.
    pub original_key: Option<Digest>,
    pub last_good: Sha,
    pub first_bad: Sha,
    /// Of the first bad commit.
    pub title: Option<String>,
    pub broke_at: Time,
    pub last_failed_at: Time,
    pub fixed_by: Option<Sha>,
    pub fixed_at: Option<Time>,
}

impl PastRegression {
    /// Its id may have been freed, so only its names and key mean anything.
    pub fn test(&self) -> Option<Test> {
        let (suite, name) = self.suite.clone().zip(self.name.clone())?;
        Some(Test { suite, name, original_key: self.original_key, ..Test::default() })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastBadPeriod {
    pub runner: String,
    /// One that it ran, which gives its target.
    pub job: JobId,
    pub began_at: Time,
    pub last_dirty_at: Time,
    /// Clean runs have followed.
    pub ended: bool,
    pub runs: u64,
    pub dirty_runs: u64,
}

impl PastBadPeriod {
    pub fn ended_at(&self) -> Option<Time> {
        self.ended.then_some(self.last_dirty_at)
    }
}
