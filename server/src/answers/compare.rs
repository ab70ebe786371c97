//! What differs between two commits, tags or nightlies.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use steady_core::analysis::{Failure, Reason, Subject};
use steady_core::model::commit::Commit;
use steady_core::model::enums::{Cause, RunState, Verdict};
use steady_core::model::ids::{JobId, RunId, Sha, TestId};
use steady_core::model::job_result::job_result;
use steady_core::model::results::ResultSet;
use steady_core::model::run::Run;
use steady_core::model::time::{DAY_MS, Time};
use steady_core::verdict::changes;
use steady_core::verdict::changes::{Change, Changed, SLOWER_SECONDS};
use steady_store::{CommitQuery, RunQuery};

use super::Scope;
use crate::web::{WebError, WebResult};

/// Followed by a day, it names that day's scheduled runs; alone, the latest day's.
pub const NIGHTLY: &str = "nightly";
/// A test is slower only if it is also well above its times on so many runs before.
const RUNS_OF_BASELINE: usize = 10;
const ABOVE_BASELINE: f64 = 1.5;

pub struct Side {
    pub name: String,
    pub commit: Commit,
    /// Its standing says which attempts count on this side.
    pub runs: Vec<Run>,
}

#[derive(Clone, Copy)]
pub struct Difference {
    pub job: JobId,
    pub change: Change,
    /// `None` for the job as a whole.
    pub test: Option<Changed>,
    /// Of a failure on the later side.
    pub cause: Option<Cause>,
    /// The job gave results on one side only, so this says nothing of the code.
    pub is_one_sided: bool,
}

pub fn nightly_name(day: Time) -> String {
    format!("{NIGHTLY}-{}", day.utc().format("%Y-%m-%d"))
}

/// Makes the last attempts of the last build count, whatever later builds of the commit did.
pub fn as_of_then(mut runs: Vec<Run>) -> Vec<Run> {
    let mut last = BTreeMap::new();
    runs.sort_by_key(|run| (run.at, run.attempt));
    for run in
        runs.iter().filter(|run| !matches!(run.state, RunState::Skipped | RunState::Cancelled))
    {
        last.insert(run.slot(), (run.commit, run.build.clone(), run.attempt));
    }
    for run in &mut runs {
        let is_last = |(commit, build, attempt): &(_, _, _)| {
            (&run.commit, &run.build, &run.attempt) == (commit, build, attempt)
        };
        (run.standing.latest, run.standing.carried_failures) =
            (last.get(&run.slot()).is_none_or(is_last), 0);
    }
    runs
}

impl Scope {
    /// The two sides that the route's `{range}` names.
    pub async fn named_range(&self) -> WebResult<(Side, Side)> {
        let range: String = self.here.segment("range")?;
        let names = range
            .split_once("...")
            .ok_or_else(|| WebError::bad_request("write a comparison as FROM...TO"))?;
        tokio::try_join!(self.side(names.0), self.side(names.1))
    }

    /// A commit, a nightly, a tag or a branch, in that order.
    pub async fn side(&self, name: &str) -> WebResult<Side> {
        let mut commit = match name.parse::<Sha>() {
            Ok(sha) => self.store().commit(self.project.id, &sha).await?,
            Err(_) => None,
        };
        if let (None, Some(day)) = (&commit, name.strip_prefix(NIGHTLY))
            && let Some(side) = self.nightly(day).await?
        {
            return Ok(side);
        }
        if commit.is_none() {
            commit = match self
                .store()
                .tags(self.project.id)
                .await?
                .into_iter()
                .find(|(tag, _)| tag == name)
            {
                Some((_, sha)) => self.store().commit(self.project.id, &sha).await?,
                None => self.tip(name).await?,
            };
        }
        let commit = commit.ok_or_else(|| {
            let name = steady_core::text::shorten(name, 80);
            WebError::not_found(format!("there is no commit, tag, branch or nightly (such as {NIGHTLY}-2026-12-18) named `{name}`"))
        })?;
        let mut runs = self.with_runs(vec![commit.clone()], None).await?.0.remove(0).runs;
        // A fork or a pull may have run on the same commit, with other code merged in.
        if runs.iter().any(|run| run.history().is_some()) {
            runs.retain(|run| run.history().is_some());
        }
        let name = if commit.sha.as_str().starts_with(&name.to_lowercase()) {
            commit.sha.short()
        } else {
            name
        };
        Ok(Side { name: name.into(), commit, runs })
    }

    pub async fn tip(&self, branch: &str) -> WebResult<Option<Commit>> {
        let query = CommitQuery { branch: Some(branch), limit: 1, ..CommitQuery::default() };
        Ok(self.store().commits(self.project.id, query).await?.pop())
    }

    /// The branch's scheduled runs from a time on, oldest first.
    pub async fn scheduled_runs(&self, since: Time) -> WebResult<Vec<Run>> {
        let branch = self.asked_branch();
        let mut runs =
            self.runs(RunQuery { jobs: &self.jobs_on(""), since, branch: Some(branch) }).await?;
        runs.retain(Run::is_scheduled);
        Ok(runs)
    }

    async fn nightly(&self, day: &str) -> WebResult<Option<Side>> {
        let start =
            match day.strip_prefix('-').map(|day| format!("{day}T00:00:00Z").parse::<Time>()) {
                Some(Ok(start)) => Some(start),
                None if day.is_empty() => None,
                _ => return Ok(None),
            };
        let mut runs = self
            .scheduled_runs(
                start.map_or(self.analysis.history_window.start, |start| start.plus_ms(-DAY_MS)),
            )
            .await?;
        // A build belongs to the day on which it began, however late its last job or re-run.
        let mut began = BTreeMap::new();
        let build =
            |run: &Run| (run.commit, run.workflow.clone(), run.build.clone().ok_or(run.at.day()));
        began.extend(runs.iter().rev().map(|run| (build(run), run.at)));
        let Some(day) = start.or(began.values().max().copied()) else { return Ok(None) };
        runs.retain(|run| began[&build(run)].day() == day.day());
        let commit = self
            .store()
            .commits_by_id(&Vec::from_iter(runs.iter().map(|run| run.commit)))
            .await?
            .into_iter()
            .next();
        Ok(commit.map(|commit| Side { name: nightly_name(day), commit, runs: as_of_then(runs) }))
    }

    /// One job's results on one side: the worst in its latest attempts, or else in an earlier one.
    async fn standing_results(&self, runs: &[&Run]) -> WebResult<ResultSet> {
        let ids: Vec<RunId> =
            runs.iter().filter(|run| run.counts.tests() > 0).map(|run| run.id).collect();
        let mut results = self.store().results(&ids).await?;
        let (latest, mut earlier): (Vec<&Run>, Vec<&Run>) =
            runs.iter().partition(|run| run.standing.latest);
        let mut all: ResultSet = latest
            .iter()
            .filter_map(|run| results.get(&run.id))
            .flat_map(ResultSet::iter)
            .collect();
        earlier.sort_by_key(|run| Reverse((run.at, run.attempt)));
        for older in earlier.iter().filter_map(|run| results.remove(&run.id)) {
            let untried = older
                .iter()
                .filter(|&(test, _)| all.get(test).is_none_or(|result| !result.verdict().ran()));
            all = all.iter().chain(untried).collect();
        }
        Ok(all)
    }

    /// Most urgent first.
    pub async fn differences(&self, before: &[Run], after: &[Run]) -> WebResult<Vec<Difference>> {
        let mut jobs = BTreeMap::<JobId, [Vec<&Run>; 2]>::new();
        for (side, runs) in [before, after].into_iter().enumerate() {
            runs.iter().for_each(|run| jobs.entry(run.job).or_default()[side].push(run));
        }
        let mut found = Vec::new();
        let mut jobs =
            Vec::from_iter(jobs.into_iter().filter(|&(job, _)| !self.analysis.is_summary(job)));
        jobs.sort_by_key(|&(job, _)| (&self.jobs[job].target, &self.jobs[job].name));
        for (job, mut sides) in jobs {
            // A nightly runs more than a push, so like is compared with like wherever both sides have it.
            let kinds = sides
                .each_ref()
                .map(|runs| BTreeSet::from_iter(runs.iter().map(|run| run.is_scheduled())));
            let shared = &kinds[0] & &kinds[1];
            sides.iter_mut().for_each(|runs| {
                runs.retain(|run| {
                    shared.is_empty() || shared.contains(&run.is_scheduled()) || run.is_failing()
                })
            });
            let is_unlike = shared.is_empty() && kinds.iter().all(|kinds| !kinds.is_empty());
            found.extend(self.of_job(job, &sides, is_unlike).await?);
        }
        found.sort_by_key(|found| (found.change, found.is_one_sided));
        Ok(found)
    }

    async fn of_job(
        &self,
        job: JobId,
        [before, after]: &[Vec<&Run>; 2],
        is_unlike: bool,
    ) -> WebResult<Vec<Difference>> {
        let memo = &self.app.caches.of(self.project.id).changes;
        let changed =
            memo.get(self.version(&[before, after]), self.changed_tests(before, after)).await?;
        let is_whole = |runs: &[&Run]| {
            job_result(runs).is_some() && runs.iter().any(|run| run.counts.tests() > 0)
        };
        let is_one_sided = is_unlike || !is_whole(before) || !is_whole(after);
        let cause = |test: TestId| {
            after
                .iter()
                .filter_map(|run| self.analysis.reason(run, Subject::Test(test)))
                .map(Reason::cause)
                .min()
        };
        let fails = |change: Change| change <= Change::StillFailing;
        let mut found: Vec<Difference> = changed
            .iter()
            .map(|&changed| Difference {
                job,
                change: changed.change,
                test: Some(changed),
                cause: fails(changed.change).then(|| cause(changed.test)).flatten(),
                is_one_sided,
            })
            .collect();

        let failed = |runs: &[&Run]| {
            let decided: Vec<_> =
                runs.iter().filter(|run| run.standing.latest && run.is_decided()).collect();
            (!decided.is_empty()).then(|| decided.iter().any(|run| run.state == RunState::Failed))
        };
        let has_no_tests = before.iter().chain(after).all(|run| run.counts.tests() == 0);
        let has_crashed =
            |runs: &[&Run]| runs.iter().any(|run| run.is_failing() && run.counts.failed == 0);
        if has_no_tests || has_crashed(before) || has_crashed(after) {
            let (was, is) = (failed(before), failed(after));
            let cause = self
                .analysis
                .failures(after.iter().copied())
                .iter()
                .filter(|failure| failure.result.is_none())
                .map(Failure::cause)
                .min();
            let change = changes::change(was, is);
            found.extend(change.map(|change| Difference {
                job,
                change,
                test: None,
                cause,
                is_one_sided: was.is_none() || is.is_none(),
            }));
        }
        Ok(found)
    }

    async fn changed_tests(&self, before: &[&Run], after: &[&Run]) -> WebResult<Vec<Changed>> {
        let (old, new) =
            tokio::try_join!(self.standing_results(before), self.standing_results(after))?;
        let names_only_failures =
            |runs: &[&Run]| runs.iter().any(|run| run.standing.latest && run.implies_passes());
        let mut changed = changes::between(&old, &new);
        changed.retain_mut(|changed| {
            match (changed.change, changed.before.map(|result| result.verdict())) {
                (Change::Gone, Some(Verdict::Failed)) if names_only_failures(after) => {
                    changed.change = Change::Fixed;
                    true
                }
                (Change::Added, _) => !names_only_failures(before),
                (Change::Gone, _) => !names_only_failures(after),
                _ => true,
            }
        });
        self.keep_slower_than_usual(before, &mut changed).await?;
        Ok(changed)
    }

    async fn keep_slower_than_usual(
        &self,
        before: &[&Run],
        changed: &mut Vec<Changed>,
    ) -> WebResult<()> {
        let slower: Vec<TestId> = changed
            .iter()
            .filter(|changed| changed.change == Change::Slower)
            .map(|changed| changed.test)
            .collect();
        let indexed = before
            .iter()
            .find_map(|run| self.analysis.index_of(run))
            .map(|run| &self.analysis.runs()[run]);
        let Some(indexed) = indexed.filter(|_| !slower.is_empty()) else { return Ok(()) };
        let lane = self
            .analysis
            .lanes(indexed.branch)
            .filter(|&(lane, _)| lane == indexed.lane)
            .flat_map(|(_, runs)| runs);
        let earlier: Vec<RunId> = lane
            .filter(|&&(position, _)| position <= indexed.position)
            .map(|&(_, run)| self.analysis.run(run).id)
            .collect();
        let recent = &earlier[earlier.len().saturating_sub(RUNS_OF_BASELINE * before.len())..];
        let results = self.store().results_of(recent, &slower).await?;
        changed.retain(|changed| {
            let longest = results
                .values()
                .filter_map(|results| results.get(changed.test)?.seconds())
                .fold(0.0, f64::max);
            let now = changed.after.and_then(|result| result.seconds()).unwrap_or(0.0);
            changed.change != Change::Slower
                || now >= (ABOVE_BASELINE * longest).max(longest + SLOWER_SECONDS)
        });
        Ok(())
    }
}
