//! Which attempts of a job count, and what a re-run clears.

use std::collections::{BTreeMap, HashMap};

use crate::model::enums::{RunState, Verdict};
use crate::model::ids::{RunId, TestId};
use crate::model::results::ResultSet;
use crate::model::run::{AttemptStatus, Run};
use crate::model::time::Time;

/// The runs of one job, shard and event on a commit.
#[derive(Debug)]
pub struct Slot<'a> {
    /// Oldest first. The runs within a round are namesakes of one attempt.
    pub rounds: Vec<Vec<&'a Run>>,
}

/// A failed test that a later attempt ran again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retest {
    pub run: RunId,
    pub test: TestId,
    /// It then passed, on the same code.
    pub passed: bool,
}

/// Groups all the runs of one commit.
pub fn slots(runs: &[Run]) -> Vec<Slot<'_>> {
    let mut build_starts = HashMap::<_, (Time, bool)>::new();
    for run in runs {
        // Only runs with a time of their own say when a build started.
        let start = build_starts.entry((&run.workflow, &run.build)).or_insert((run.at, run.timed));
        if (!run.timed, run.at) < (!start.1, start.0) {
            *start = (run.at, run.timed);
        }
    }
    let mut by_slot = BTreeMap::<i64, Vec<&Run>>::new();
    for run in runs {
        by_slot.entry(run.slot()).or_default().push(run);
    }
    let start = |run: &Run| build_starts[&(&run.workflow, &run.build)];
    let number = |run: &Run| run.build.as_ref().and_then(|build| build.parse::<u128>().ok());
    let mut slots = Vec::new();
    for mut runs in by_slot.into_values() {
        // CI systems number builds as they create them, which beats any runner's clock.
        let by_number = runs.iter().all(|run| number(run).is_some());
        runs.sort_by_key(|&run| {
            let started = (!by_number).then(|| start(run).0);
            (started, number(run), &run.build, run.attempt, run.id)
        });
        let rounds = runs.chunk_by(|a, b| (&a.build, a.attempt) == (&b.build, b.attempt));
        slots.push(Slot { rounds: rounds.map(<[_]>::to_vec).collect() });
    }
    slots
}

impl<'a> Slot<'a> {
    pub fn runs(&self) -> impl Iterator<Item = &'a Run> + '_ {
        self.rounds.iter().flatten().copied()
    }

    /// Whether `settle` has to see the results.
    pub fn has_rerun_failures(&self) -> bool {
        self.rounds.iter().rev().skip(1).flatten().any(|run| run.counts.failed > 0)
    }

    /// The last round, but for failed runs that it cannot have replaced: a skipped or cancelled
    /// run replaces no failure, and one re-run does not replace two failed namesakes.
    fn latest(&self) -> Vec<&'a Run> {
        let failed = |run: &&Run| run.state == RunState::Failed;
        let mut latest: Vec<&Run> = Vec::new();
        let mut unanswered = 0;
        for round in &self.rounds {
            let tried = |run: &&Run| !matches!(run.state, RunState::Skipped | RunState::Cancelled);
            let answers: Vec<&Run> = round.iter().copied().filter(tried).collect();
            unanswered -= answers.len().min(unanswered);
            if unanswered > 0 {
                latest.retain(failed);
                latest.extend(answers);
            } else {
                latest.clone_from(round);
            }
            unanswered += round.iter().copied().filter(failed).count();
        }
        latest
    }

    pub fn settle(
        &self,
        results: &HashMap<RunId, ResultSet>,
    ) -> (Vec<(RunId, AttemptStatus)>, Vec<Retest>) {
        let latest = self.latest();
        // While a re-run is under way, nobody knows yet which failures it will leave.
        let is_settled = !latest.iter().any(|run| run.awaited);
        let mut standings = Vec::new();
        let mut retests = Vec::new();
        for (index, round) in self.rounds.iter().enumerate() {
            let later = &self.rounds[index + 1..];
            for run in round {
                let mut standing = AttemptStatus::default();
                if !latest.iter().any(|latest| latest.id == run.id) {
                    let found = retests_of(run, later, results);
                    let carried = run.counts.failed.saturating_sub(found.len() as u32);
                    let passed = |round: &Vec<&Run>| {
                        round.iter().all(|rerun| {
                            rerun.state == RunState::Passed && run.tests_same_code(rerun)
                        })
                    };
                    standing = AttemptStatus {
                        latest: false,
                        carried_failures: if is_settled { carried } else { 0 },
                        passed_on_rerun: run.state == RunState::Failed
                            && carried == 0
                            && later.iter().any(passed),
                    };
                    retests.extend(found);
                }
                standings.push((run.id, standing));
            }
        }
        (standings, retests)
    }
}

fn retests_of(run: &Run, later: &[Vec<&Run>], results: &HashMap<RunId, ResultSet>) -> Vec<Retest> {
    let verdict_in = |round: &[&Run], test| {
        let verdict = |rerun: &&Run| {
            // A job that is known by its logs has no report to wait for.
            let vouches = run.from_log && !rerun.has_report && rerun.state == RunState::Passed;
            let implied = (vouches || rerun.implies_passes()).then_some(Verdict::Passed);
            results
                .get(&rerun.id)
                .and_then(|results| results.get(test))
                .map(|result| result.verdict())
                .or(implied)
        };
        round.iter().filter_map(verdict).max().filter(|verdict| verdict.ran())
    };
    let retest = |test| {
        let mut reruns =
            later.iter().filter_map(|round| Some((round, verdict_in(round, test)?))).peekable();
        reruns.peek()?;
        let passed = reruns.any(|(round, verdict): (_, Verdict)| {
            verdict.ended_in_a_pass() && round.iter().all(|rerun| run.tests_same_code(rerun))
        });
        Some(Retest { run: run.id, test, passed })
    };
    results.get(&run.id).into_iter().flat_map(ResultSet::failed_tests).filter_map(retest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::TestResult;
    use crate::testing::runs;

    /// Each run is its parameters and one letter per test: `.` passed, `F` failed, `s` skipped.
    /// Expected are, per run: `latest`, `replaced`, `flaked`, or `carries N`.
    #[track_caller]
    fn check(story: &[(&str, &str)], expected: &[&str]) {
        let set = |letters: &str| -> ResultSet {
            let verdict = |letter| match letter {
                'F' => Verdict::Failed,
                's' => Verdict::Skipped,
                _ => Verdict::Passed,
            };
            (0..)
                .map(TestId)
                .zip(letters.chars().map(|l| TestResult::new(verdict(l), None)))
                .collect()
        };
        let results: HashMap<_, _> =
            (0..).map(RunId).zip(story.iter().map(|run| set(run.1))).collect();
        let sends: Vec<String> = story
            .iter()
            .map(|(send, tests)| (send, set(tests).counts()))
            .map(|(send, counts)| {
                format!("{send} passed={} failed={}", counts.passed, counts.failed)
            })
            .collect();
        let runs = runs(&sends.iter().map(String::as_str).collect::<Vec<_>>());
        let mut standings: Vec<_> =
            slots(&runs).iter().flat_map(|slot| slot.settle(&results).0).collect();
        standings.sort_by_key(|(id, _)| *id);
        let words = standings.iter().map(|(_, standing)| match standing {
            AttemptStatus { latest: true, .. } => "latest".into(),
            AttemptStatus { passed_on_rerun: true, .. } => "flaked".into(),
            AttemptStatus { carried_failures: 0, .. } => "replaced".into(),
            AttemptStatus { carried_failures, .. } => format!("carries {carried_failures}"),
        });
        assert_eq!(words.collect::<Vec<String>>(), expected);
    }

    #[test]
    fn a_later_attempt_clears_a_failure_only_by_running_the_test() {
        check(&[("upload", ".F"), ("upload attempt=2", "..")], &["flaked", "latest"]);
        check(&[("upload", ".FF"), ("upload attempt=2", ".s")], &["carries 2", "latest"]);
        check(&[("upload", ".F"), ("upload attempt=2", ".F")], &["replaced", "latest"]);
        check(&[("upload", "F"), ("check attempt=2 state=passed", "")], &["carries 1", "latest"]);
        check(&[("upload", "F"), ("check attempt=2 state=queued", "")], &["replaced", "latest"]);
    }

    #[test]
    fn another_shard_event_or_pull_clears_nothing() {
        for other in ["shard=2", "event=schedule", "pr=2"] {
            check(&[("upload", "F"), (&format!("upload attempt=2 {other}"), ".")], &["latest"; 2]);
        }
    }

    #[test]
    fn a_skipped_or_cancelled_run_never_replaces_a_failed_one() {
        for state in ["skipped", "cancelled"] {
            let second = format!("check attempt=2 state={state}");
            check(&[("check state=failed", ""), (&second, "")], &["latest", "replaced"]);
            check(&[("check state=passed", ""), (&second, "")], &["replaced", "latest"]);
        }
    }

    #[test]
    fn the_last_started_build_counts_whatever_its_attempt() {
        let early = "upload build=b attempt=3 started_at=2026-01-01T01:00:00Z";
        let late = "upload build=a started_at=2026-01-01T02:00:00Z";
        check(&[(late, "F"), (early, ".")], &["latest", "replaced"]);
        check(&[("upload build=10", "F"), ("upload build=9", ".")], &["latest", "replaced"]);
    }

    #[test]
    fn one_rerun_does_not_answer_for_two_failed_namesakes() {
        let a = ("upload leg=a", "F");
        let b = ("upload leg=b", "F");
        let rerun = ("upload attempt=2", ".");
        check(&[a, b, rerun], &["latest"; 3]);
        check(
            &[a, b, rerun, ("upload attempt=3", ".")],
            &["flaked", "flaked", "replaced", "latest"],
        );
    }

    #[test]
    fn a_pass_on_another_merge_commit_proves_no_flake() {
        let story = [("upload tested=aaaaaaa", "F"), ("upload tested=bbbbbbb attempt=2", ".")];
        check(&story, &["replaced", "latest"]);
    }
}
