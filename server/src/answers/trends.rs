//! The long view: recorded days, and the analysis for the days that are not recorded yet.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use steady_core::analysis::past::{PastBadPeriod, PastRegression};
use steady_core::analysis::trends::{JobTotals, TestTotals, job_days, test_days};
use steady_core::analysis::{BranchIdx, Subject};
use steady_core::model::ids::JobId;
use steady_core::model::job::Jobs;
use steady_core::model::test::Test;

use super::Scope;
use crate::retention::{DayRecorder, bad_periods};
use crate::web::WebResult;

/// One branch's days up to that of the project's latest run.
pub struct Trends<'a> {
    scope: &'a Scope,
    pub branch: &'a str,
    /// The first day with anything to show, and the last.
    pub first: i64,
    pub last: i64,
    recorded: BTreeSet<i64>,
    /// Its number among the analysis, if it has lately run.
    judged: Option<BranchIdx>,
}

impl Scope {
    pub async fn trends<'a>(&'a self, branch: &'a str, days: u32) -> WebResult<Trends<'a>> {
        let last = self.project.latest_run_at.unwrap_or(self.now).day();
        let asked = last + 1 - i64::from(days);
        let recorded = self.store().recorded_days(self.project.id).await?;
        let recorded = BTreeSet::from_iter(recorded.into_keys());
        let oldest_judged = self.analysis.runs().first().map(|indexed| indexed.run().at.day());
        let oldest = recorded.range(asked..).next().copied().into_iter().chain(oldest_judged).min();
        Ok(Trends {
            scope: self,
            branch,
            first: oldest.unwrap_or(last).max(asked).min(last),
            last,
            recorded,
            judged: self.analysis.tracked(branch),
        })
    }
}

impl Trends<'_> {
    fn is_unrecorded(&self, day: i64) -> bool {
        day >= self.first && !self.recorded.contains(&day)
    }

    pub async fn jobs(&self) -> WebResult<Jobs> {
        Ok(self.scope.store().all_jobs(self.scope.project.id).await?)
    }

    /// Each job's tally over each `step` days, by the step's first day.
    pub async fn tallies(&self, step: i64) -> WebResult<BTreeMap<(i64, JobId), JobTotals>> {
        let (store, project) = (self.scope.store(), self.scope.project.id);
        let mut steps = store.job_days(project, self.branch, self.first, step).await?;
        let recent =
            self.judged.into_iter().flat_map(|branch| job_days(&self.scope.analysis, branch));
        for ((day, job), totals) in recent.filter(|&((day, _), _)| self.is_unrecorded(day)) {
            steps.entry((day - (day - self.first) % step, job)).or_default().extend(totals);
        }
        Ok(steps)
    }

    /// The days on which a test failed or flaked.
    pub async fn of_test(&self, test: &Test) -> WebResult<BTreeMap<i64, TestTotals>> {
        let Scope { analysis, project, .. } = self.scope;
        let mut days = self.scope.store().test_days(project.id, self.branch, test.key()).await?;
        let record =
            self.judged.and_then(|branch| analysis.failed_record(branch, Subject::Test(test.id)));
        let recent = record.into_iter().flat_map(|record| test_days(analysis, record));
        days.extend(recent.filter(|&(day, _)| self.is_unrecorded(day)));
        Ok(days.split_off(&self.first))
    }

    /// Newest first.
    pub async fn regressions(&self, jobs: &Jobs) -> WebResult<Vec<PastRegression>> {
        let (store, project) = (self.scope.store(), self.scope.project.id);
        let recorder = DayRecorder::new(store, project, &self.scope.analysis).await?;
        let mut all = store.past_regressions(project, self.first).await?;
        all.retain(|past| past.branch == self.branch);
        all.iter_mut().for_each(|past| _ = recorder.follow_up(past));
        let recent = self.judged.into_iter().flat_map(|branch| recorder.regressions(branch));
        all.extend(recent.filter(|past| self.is_unrecorded(past.broke_at.day())));
        all.sort_by_cached_key(|past| {
            (Reverse(past.broke_at), jobs[past.job].key(), past.suite.clone(), past.name.clone())
        });
        Ok(all)
    }

    /// Of all branches, newest first.
    pub async fn bad_periods(&self) -> WebResult<Vec<PastBadPeriod>> {
        let Scope { analysis, project, .. } = self.scope;
        let mut all = self.scope.store().past_bad_periods(project.id, self.first).await?;
        all.iter_mut().for_each(|past| _ = bad_periods::follow_up(analysis, past));
        all.extend(
            bad_periods::all(analysis).filter(|past| self.is_unrecorded(past.began_at.day())),
        );
        all.sort_by(|a, b| (b.began_at, &a.runner).cmp(&(a.began_at, &b.runner)));
        Ok(all)
    }
}
