//! Some tests' results over many runs.

use std::collections::{HashMap, HashSet};

use steady_core::model::enums::Verdict;
use steady_core::model::ids::{JobId, RunId, TestId};
use steady_core::model::results::{ResultSet, TestResult};
use steady_core::model::run::Run;

use super::Scope;
use crate::web::WebResult;

impl Scope {
    /// Where a log names only failures, a test that its job has named in another of these runs
    /// counts as passed in it.
    pub async fn results_of(
        &self,
        runs: &[&Run],
        tests: &[TestId],
    ) -> WebResult<HashMap<RunId, ResultSet>> {
        if runs.is_empty() || tests.is_empty() {
            return Ok(HashMap::new());
        }
        let ids: Vec<RunId> = runs.iter().filter(|run| run.has_report).map(|run| run.id).collect();
        let mut results = self.store().results_of(&ids, tests).await?;
        let partial: HashSet<JobId> =
            runs.iter().filter(|run| run.implies_passes()).map(|run| run.job).collect();
        let mut named = HashMap::<JobId, HashSet<TestId>>::new();
        for run in runs.iter().filter(|run| partial.contains(&run.job)) {
            let own = results.get(&run.id).into_iter().flat_map(ResultSet::iter);
            named
                .entry(run.job)
                .or_default()
                .extend(own.filter(|(_, result)| result.verdict().ran()).map(|(test, _)| test));
        }
        for run in runs.iter().filter(|run| run.implies_passes()) {
            let own = results.remove(&run.id).unwrap_or_default();
            let unnamed = named[&run.job].iter().filter(|&&test| own.get(test).is_none());
            let implied = unnamed.map(|&test| (test, TestResult::new(Verdict::Passed, None)));
            results.insert(run.id, own.iter().chain(implied).collect());
        }
        Ok(results)
    }
}
