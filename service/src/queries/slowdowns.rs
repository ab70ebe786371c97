//! Slowdowns, worked out for a job at a time and kept until its runs change.
//!
//! They take every duration of the window. A small project's are found as they are asked for, and a
//! large one's in the background, once its uploads pause.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::atomic::Ordering;

use steady_core::analysis::slowdowns::{MIN_RUNS, Slowdown};
use steady_core::analysis::{BranchIdx, IndexedRun, Lane, Trust, slowdowns};
use steady_core::model::enums::Verdict;
use steady_core::model::ids::{RunId, TestId};
use steady_core::project::durations::SlowTest;

use crate::analysis::{Freshness, MAX_AWAITED_RESULTS};
use crate::cache::CachedSlowdowns;
use crate::context::ProjectContext;
use crate::error::{Error, Result};

/// Bounds the memory that one job takes; a larger one is judged on its newest runs.
const MAX_RESULTS: u64 = 8_000_000;
const RESULTS_PER_QUERY: u64 = 500_000;

/// One job's runs on a branch, in its order.
struct LaneTimings<'a> {
    key: (String, Lane),
    runs: Vec<&'a IndexedRun>,
    version: u64,
    results: u64,
}

/// The slowdowns in the wanted lanes of a branch: those that last first, and then by the time they add.
pub async fn list_slowdowns<'a>(
    project: &'a ProjectContext,
    branch: BranchIdx,
    wanted: impl Fn(Lane) -> bool,
) -> Result<Vec<SlowTest<'a>>> {
    let mut all = lane_timings(project, branch);
    all.retain(|series| wanted(series.key.1));
    let outdated = outdated(project, &all).await;
    let results: u64 = outdated.iter().map(|series| series.results).sum();
    if results <= MAX_AWAITED_RESULTS || project.freshness == Freshness::Complete {
        for series in outdated {
            find_slowdowns(project, series).await?;
        }
    }

    let mut found = Vec::new();
    for series in &all {
        let known = project.cache.slowdowns.get(&series.key).await;
        let indexed =
            |id: RunId| series.runs.iter().copied().find(|indexed| indexed.run().id == id);
        found.extend(known.iter().flat_map(|known| known.slowdowns.iter()).filter_map(
            |(slowdown, [fast, slow])| {
                Some(SlowTest {
                    found: slowdown.clone(),
                    lane: series.key.1,
                    last_fast: indexed(*fast)?,
                    first_slow: indexed(*slow)?,
                })
            },
        ));
    }
    found.sort_by(|a, b| {
        let by_cost = b.added_seconds().total_cmp(&a.added_seconds());
        let job = |slow: &SlowTest<'_>| {
            (project.jobs[slow.lane.job].key(), slow.found.test, slow.found.first_slow)
        };
        a.found.recovered.cmp(&b.found.recovered).then(by_cost).then_with(|| job(a).cmp(&job(b)))
    });
    Ok(found)
}

/// Works out the slowdowns of a project whose requests would not wait for them.
pub async fn refresh_slowdowns(project: &ProjectContext) -> Result<()> {
    for branch in project.analysis.indexed_branches().map(|(branch, _)| branch) {
        let all = lane_timings(project, branch);
        for lane in outdated(project, &all).await {
            find_slowdowns(project, lane).await?;
        }
    }
    project.cache.slowdowns_revision.store(project.stored.revision, Ordering::Relaxed);
    Ok(())
}

/// The lanes whose runs have changed since their slowdowns were worked out.
async fn outdated<'a>(
    project: &ProjectContext,
    lanes: &'a [LaneTimings<'a>],
) -> Vec<&'a LaneTimings<'a>> {
    let mut found = Vec::new();
    for lane in lanes {
        let known = project.cache.slowdowns.get(&lane.key).await;
        found.extend(known.is_none_or(|known| known.version != lane.version).then_some(lane));
    }
    found
}

fn lane_timings(project: &ProjectContext, branch: BranchIdx) -> Vec<LaneTimings<'_>> {
    let mut lanes = HashMap::<Lane, Vec<&IndexedRun>>::new();
    for (run, indexed) in project
        .analysis
        .indexed_runs()
        .filter(|(_, indexed)| indexed.on_main() && indexed.branch == branch)
    {
        // A bad runner's passes are as fast as any, and leaving them out would misplace a start.
        if project.analysis.trust(run) != Trust::UnrepeatedMassFailure
            && indexed.run().counts.passed > 0
        {
            lanes.entry(indexed.lane).or_default().push(indexed);
        }
    }
    let series =
        lanes.into_iter().filter(|(_, runs)| runs.len() >= MIN_RUNS).map(|(lane, mut runs)| {
            runs.sort_by_key(|indexed| indexed.position);
            let mut results = 0;
            let fitting = runs.iter().rev().take_while(|indexed| {
                results += u64::from(indexed.run().counts.passed);
                results <= MAX_RESULTS
            });
            runs.drain(..runs.len() - fitting.count());
            let versions = Vec::from_iter(
                runs.iter().map(|indexed| (indexed.run().id, indexed.summary.revision)),
            );
            let version = foldhash::quality::FixedState::default().hash_one(versions);
            LaneTimings {
                key: (project.analysis.tracked_branches()[branch].name.clone(), lane),
                runs,
                version,
                results,
            }
        });
    series.collect()
}

async fn find_slowdowns(
    project: &ProjectContext,
    LaneTimings { key, runs, version, .. }: &LaneTimings<'_>,
) -> Result<()> {
    let largest =
        runs.iter().map(|indexed| u64::from(indexed.run().counts.tests())).max().unwrap_or(1);
    let mut timings: Vec<Vec<(TestId, f32)>> = Vec::new();
    for runs in runs.chunks((RESULTS_PER_QUERY / largest).max(1) as usize) {
        let ids: Vec<RunId> = runs.iter().map(|indexed| indexed.run().id).collect();
        let mut results = project.store().results(&ids).await?;
        timings.extend(ids.iter().map(|id| {
            let results = results.remove(id).unwrap_or_default();
            let passes = results.iter().filter(|(_, result)| result.verdict() == Verdict::Passed);
            passes.filter_map(|(test, result)| Some((test, result.seconds()? as f32))).collect()
        }));
    }
    let found = tokio::task::spawn_blocking(move || slowdowns::find(&timings))
        .await
        .map_err(Error::unavailable)?;
    let slowdowns =
        found.into_iter().filter(|slowdown| !follows_a_machine(runs, slowdown)).map(|slowdown| {
            let around = [slowdown.first_slow.saturating_sub(1), slowdown.first_slow]
                .map(|index| runs[index].run().id);
            (slowdown, around)
        });
    let found = CachedSlowdowns { version: *version, slowdowns: slowdowns.collect() };
    project.cache.slowdowns.insert(key.clone(), found).await;
    Ok(())
}

/// Where machines come back and yet none served both sides of the step, the machine has changed.
fn follows_a_machine(runs: &[&IndexedRun], slowdown: &Slowdown) -> bool {
    let (before, after) = runs.split_at(slowdown.first_slow);
    let before: HashSet<usize> =
        before.iter().rev().take(slowdown.runs_before).map(|indexed| indexed.machine).collect();
    let returns =
        after.iter().skip(slowdown.runs_after).any(|indexed| before.contains(&indexed.machine));
    returns
        && slowdown.recovered
        && !after.iter().take(slowdown.runs_after).any(|indexed| before.contains(&indexed.machine))
}
