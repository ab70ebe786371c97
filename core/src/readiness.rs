//! Whether a commit can merge or ship, and the sentence that says why.

use std::collections::{BTreeMap, BTreeSet};

use crate::health;
use crate::ids::JobId;
use crate::job::Jobs;
use crate::judge::{Coverage, Failure, Inherited, Reason};
use crate::prose::{count, count_and_verb, list, number};
use crate::rules::{Glob, Requirements};
use crate::run::Run;
use crate::target::on_targets;
use crate::time::Time;
use crate::words::{Cause, Readiness, RunState};

#[derive(Clone, Copy, Debug)]
pub struct Policy<'a> {
    pub requirements: Requirements<'a>,
    /// What the forge requires. It is expected, and makes no other job optional.
    pub expected: &'a [Glob],
    /// How long after a commit's last activity an expected run is still awaited.
    pub patience_ms: i64,
    pub now: Time,
}

/// What history makes of a commit's runs.
#[derive(Debug, Default)]
pub struct Judged<'a> {
    pub failures: Vec<Failure<'a>>,
    pub coverage: Coverage<'a>,
    /// Some of the runs came after the findings were made.
    pub is_behind: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assessment {
    pub readiness: Readiness,
    pub reason: String,
}

/// How many of the latest attempts are in each state.
pub fn state_counts<'a>(runs: impl IntoIterator<Item = &'a Run>) -> BTreeMap<RunState, u32> {
    let mut counts = BTreeMap::new();
    for run in runs.into_iter().filter(|run| run.standing.latest) {
        *counts.entry(run.state).or_default() += 1;
    }
    counts
}

/// The jobs whose latest attempts lack shards, with how many.
pub fn missing_shards<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<(JobId, u32)> {
    let mut jobs = BTreeMap::<_, (u32, BTreeSet<Option<u32>>)>::new();
    for run in runs.into_iter().filter(|run| run.standing.latest) {
        let (expected, seen) = jobs.entry((run.job, &run.event, run.pr)).or_default();
        *expected = run.shards.unwrap_or(0).max(*expected);
        seen.insert(run.shard);
    }
    let missing = jobs.into_iter().map(|((job, ..), (expected, seen))| {
        // Shards count from 0 or from 1.
        let from = |first: u32| {
            seen.iter()
                .filter(|shard| {
                    shard.is_none_or(|shard| shard >= first && shard - first < expected)
                })
                .count()
        };
        (job, expected.saturating_sub(from(0).max(from(1)) as u32))
    });
    missing.filter(|&(_, missing)| missing > 0).collect()
}

/// `runs` are all the runs of one commit that belong to the pull or branch in question.
pub fn assess(runs: &[&Run], judged: &Judged<'_>, jobs: &Jobs, policy: Policy<'_>) -> Assessment {
    if judged.is_behind {
        return Assessment {
            readiness: Readiness::Waiting,
            reason: "Waiting for its newest runs to be judged.".into(),
        };
    }
    let is_required = |run: &Run| policy.requirements.requires_run(run, jobs);
    let last_activity = runs.iter().map(|run| run.active_at).max();
    let coverage = &judged.coverage;
    let (failures, optional) = judged.failures.iter().partition(|failure| is_required(failure.run));
    let evidence = Evidence {
        latest: runs
            .iter()
            .copied()
            .filter(|run| run.standing.latest && is_required(run))
            .collect(),
        is_overdue: last_activity.is_none_or(|last| policy.now > last.plus_ms(policy.patience_ms)),
        named: policy.requirements.required.iter().chain(policy.expected).collect(),
        usual: coverage.expected.iter().copied().filter(|run| is_required(run)).collect(),
        inherited: coverage.inherited.iter().filter(|old| is_required(old.placed.run())).collect(),
        all: runs,
        failures,
        optional,
        coverage,
        jobs,
    };
    let (readiness, reason) = None
        .or_else(|| Some((Readiness::Blocked, evidence.why_blocked()?)))
        .or_else(|| Some((Readiness::Waiting, evidence.why_waiting()?)))
        .or_else(|| Some((Readiness::Untested, evidence.why_untested()?)))
        .unwrap_or_else(|| (Readiness::Ready, evidence.why_ready()));
    Assessment { readiness, reason }
}

fn weight(failures: &[&Failure<'_>], wanted: impl Fn(Cause) -> bool) -> usize {
    let failures = failures.iter().filter(|failure| wanted(failure.cause()));
    failures.map(|failure| failure.weight as usize).sum()
}

struct Evidence<'a> {
    all: &'a [&'a Run],
    /// Of required runs, and of the others.
    failures: Vec<&'a Failure<'a>>,
    optional: Vec<&'a Failure<'a>>,
    coverage: &'a Coverage<'a>,
    /// An earlier run of each required job that history leads one to expect.
    usual: Vec<&'a Run>,
    inherited: Vec<&'a Inherited<'a>>,
    /// The latest attempts among the required runs.
    latest: Vec<&'a Run>,
    /// Patterns that the configuration or the forge names as required.
    named: Vec<&'a Glob>,
    is_overdue: bool,
    jobs: &'a Jobs,
}

impl Evidence<'_> {
    fn latest_where(&self, wanted: impl Fn(&Run) -> bool) -> Vec<&Run> {
        self.latest.iter().copied().filter(|run| wanted(run)).collect()
    }

    /// ` on gfx942`, or the jobs' names where they have no target.
    fn whereabouts(&self, jobs: impl IntoIterator<Item = JobId>) -> String {
        let jobs: Vec<_> = jobs.into_iter().map(|job| &self.jobs[job]).collect();
        let on = on_targets(jobs.iter().map(|job| &job.target));
        if !on.is_empty() {
            return on;
        }
        let names: BTreeSet<&str> = jobs.iter().map(|job| job.name.as_str()).collect();
        format!(" ({})", list(&Vec::from_iter(names)))
    }

    fn whereabouts_of(&self, runs: &[&Run]) -> String {
        self.whereabouts(runs.iter().map(|run| run.job))
    }

    fn fits(&self, glob: &Glob, run: &Run) -> bool {
        // Gitea's names end in the event.
        let with_event = format!("{} ({})", run.name, run.event.as_deref().unwrap_or_default());
        glob.matches_job(
            run.workflow.as_deref(),
            &[&run.name, &self.jobs[run.job].name, &with_event],
        )
    }

    /// What is expected and has not come.
    fn absent(&self) -> Option<String> {
        let shards = missing_shards(self.latest.iter().copied());
        if !shards.is_empty() {
            let missing = count(shards.iter().map(|&(_, n)| u64::from(n)).sum::<u64>(), "shard");
            return Some(format!(
                "{missing}{}",
                self.whereabouts(shards.iter().map(|&(job, _)| job))
            ));
        }
        let unmet =
            self.named.iter().filter(|glob| !self.all.iter().any(|run| self.fits(glob, run)));
        let unmet: Vec<String> = unmet.map(|glob| format!("“{}”", glob.as_str())).collect();
        (!unmet.is_empty())
            .then(|| format!("{} ({})", count(unmet.len(), "required check"), list(&unmet)))
    }

    fn open_builds(&self) -> Option<String> {
        let open = self.latest.iter().filter(|run| run.build_open);
        let workflows: BTreeSet<&str> =
            open.map(|run| run.workflow.as_deref().unwrap_or("a workflow")).collect();
        (!workflows.is_empty())
            .then(|| format!("the remaining jobs of {}", list(&Vec::from_iter(workflows))))
    }

    /// The usual jobs that have not come, and either still may or no longer will.
    fn usual_absent(&self, still_may: bool) -> Vec<JobId> {
        let has_ended = |usual: &Run| {
            let mut build = self
                .all
                .iter()
                .filter(|run| run.workflow == usual.workflow && run.standing.latest)
                .peekable();
            build.peek().is_some() && build.all(|run| run.build_ended)
        };
        let absent =
            self.usual.iter().filter(|usual| !self.all.iter().any(|run| run.job == usual.job));
        absent
            .filter(|usual| still_may != (self.is_overdue || has_ended(usual)))
            .map(|usual| usual.job)
            .collect()
    }

    fn usual_jobs(&self, jobs: Vec<JobId>) -> Option<String> {
        (!jobs.is_empty())
            .then(|| format!("{}{}", count(jobs.len(), "usual job"), self.whereabouts(jobs)))
    }

    /// A summary job says nothing that the jobs which it sums up do not.
    fn failures_where(&self, wanted: impl Fn(Cause) -> bool) -> Vec<&Failure<'_>> {
        let mut found: Vec<_> =
            self.failures.iter().copied().filter(|failure| wanted(failure.cause())).collect();
        if !found.iter().all(|failure| failure.is_summary()) {
            found.retain(|failure| !failure.is_summary());
        }
        found
    }

    /// An earlier failure of a job that this commit has not run, and is not about to.
    fn inherited_where(&self, wanted: impl Fn(Option<Cause>) -> bool) -> Option<&Inherited<'_>> {
        let awaited = self.usual_absent(true);
        let is_promised = |old: &Run| {
            self.named.iter().any(|glob| self.fits(glob, old))
                || self.latest.iter().any(|run| run.build_open && run.workflow == old.workflow)
        };
        let is_awaited = |run: &Run| {
            let has_come = || self.all.iter().any(|own| own.job == run.job);
            !run.is_scheduled()
                && (awaited.contains(&run.job)
                    || (!self.is_overdue && !has_come() && is_promised(run)))
        };
        self.inherited
            .iter()
            .copied()
            .find(|old| wanted(old.cause) && !is_awaited(old.placed.run()))
    }

    fn name_of(&self, old: &Inherited<'_>) -> String {
        let (run, job) = (old.placed.run(), &self.jobs[old.placed.lane.job]);
        let kind = if run.is_scheduled() { "nightly" } else { "job" };
        format!("The {kind} “{}”{}", job.name, on_targets([&job.target]))
    }

    fn why_blocked(&self) -> Option<String> {
        let blocks = |cause: Cause| cause.blocks(self.coverage.on_branch);
        let failures = self.failures_where(blocks);
        if failures.is_empty() {
            let old = self.inherited_where(|cause| cause.is_some_and(blocks))?;
            return Some(format!(
                "{} failed when it last ran, at {}.",
                self.name_of(old),
                old.placed.commit.sha.short()
            ));
        }
        let place = self.whereabouts(failures.iter().map(|failure| failure.run.job));
        if failures.iter().all(|failure| matches!(*failure.reason, Reason::MadeFlaky { .. })) {
            let subjects: BTreeSet<_> = failures.iter().map(|failure| failure.subject()).collect();
            let noun = if subjects.iter().all(|subject| subject.test().is_some()) {
                "test"
            } else {
                "check"
            };
            return Some(format!(
                "This change makes {} flaky{place}.",
                count(subjects.len(), noun)
            ));
        }
        let tests: u64 = failures.iter().map(|failure| u64::from(failure.tests())).sum();
        let without_tests = failures.iter().filter(|failure| failure.tests() == 0).count();
        let what = match (tests, without_tests) {
            (0, checks) => format!("{} failed", count(checks, "check")),
            (_, 0) => count(tests, "test failure"),
            (_, checks) => {
                format!("{} and {}", count(tests, "test failure"), count(checks, "failed check"))
            }
        };
        let with = |cause| weight(&failures, |own| own == cause);
        let blame = match with(Cause::New) {
            _ if failures.iter().all(|failure| !failure.run.standing.latest) => {
                ", which the re-run did not run again".into()
            }
            0 if with(Cause::Unknown) == 0 => ", broken by an earlier commit".into(),
            0 => String::new(),
            new if new == weight(&failures, |_| true) => ", new with this change".into(),
            new => format!(", {} of them new with this change", number(new)),
        };
        Some(format!("{what}{place}{blame}."))
    }

    fn why_waiting(&self) -> Option<String> {
        let awaited = self.latest_where(|run| run.awaited);
        if awaited.is_empty() {
            let expected =
                self.absent().or_else(|| self.open_builds()).filter(|_| !self.is_overdue);
            let expected = expected.or_else(|| self.usual_jobs(self.usual_absent(true)));
            return expected.map(|what| format!("Waiting for {what}."));
        }
        let is_stuck = self.is_overdue && awaited.iter().all(|run| run.state == RunState::Queued);
        let stuck = if is_stuck { " No runner has taken any for hours." } else { "" };
        Some(format!(
            "Waiting for {}{}.{stuck}",
            count(awaited.len(), "check"),
            self.whereabouts_of(&awaited)
        ))
    }

    fn why_untested(&self) -> Option<String> {
        let in_state = |state| self.latest_where(|run| run.state == state);
        let sentence = |runs: Vec<&Run>, one: &str, many: &str| match runs.len() {
            0 => None,
            n if n > 1 && n == self.latest.len() => Some(format!("All {n} checks {many}.")),
            n => Some(format!(
                "{}{}.",
                count_and_verb(n, "check", one, many),
                self.whereabouts_of(&runs)
            )),
        };
        let skipped_though_expected = self.latest_where(|run| {
            let sibling_ran =
                || self.latest.iter().any(|other| other.job == run.job && other.is_decided());
            run.state == RunState::Skipped
                && (self.named.iter().any(|glob| self.fits(glob, run))
                    || self.usual.iter().any(|usual| usual.job == run.job)
                    || self.is_held_back(run)
                    || (run.shards.is_some_and(|shards| shards > 1) && sibling_ran()))
        });
        sentence(in_state(RunState::Cancelled), "was cancelled", "were cancelled")
            .or_else(|| self.why_cut_short())
            .or_else(|| sentence(in_state(RunState::Unknown), "gave no result", "gave no result"))
            .or_else(|| {
                sentence(
                    skipped_though_expected,
                    "that is required was skipped",
                    "that are required were skipped",
                )
            })
            .or_else(|| {
                let of_job = |job| self.latest.iter().copied().filter(move |run| run.job == job);
                sentence(
                    self.latest_where(|run| {
                        run.ran_nothing() && health::ran_nothing(of_job(run.job))
                    }),
                    "ran no test",
                    "ran no test",
                )
            })
            .or_else(|| self.absent().map(|what| format!("{what} never came.")))
            .or_else(|| {
                self.usual_jobs(self.usual_absent(false)).map(|what| format!("{what} never came."))
            })
            .or_else(|| {
                let old = self.inherited_where(|_| true)?;
                let what = if old.cause.is_some() {
                    "was lost to a machine when it last ran"
                } else {
                    "is overdue: it last ran"
                };
                Some(format!("{} {what}, at {}.", self.name_of(old), old.placed.commit.sha.short()))
            })
            .or_else(|| self.open_builds().map(|what| format!("Nothing was heard of {what}.")))
            .or_else(|| match (self.latest_where(Run::is_decided).len(), self.latest.len()) {
                (0, 0) => Some("No required check has run.".into()),
                (0, _) => Some("Every check was skipped, so nothing ran.".into()),
                _ => None,
            })
    }

    /// Whether a skipped run may have waited on a job that failed, however excusably.
    fn is_held_back(&self, skipped: &Run) -> bool {
        !self.coverage.idle.contains(&skipped.job)
            && self.all.iter().any(|run| run.is_failing() && run.workflow == skipped.workflow)
    }

    /// A failed run whose failures do not block may still have tested less than it should.
    fn why_cut_short(&self) -> Option<String> {
        let lost: BTreeMap<_, JobId> = self
            .failures_where(|cause| cause == Cause::Infra)
            .iter()
            .map(|failure| (failure.run.id, failure.run.job))
            .collect();
        if !lost.is_empty() {
            let again = if lost.len() == 1 { "it" } else { "them" };
            let what = count_and_verb(lost.len(), "run", "was", "were");
            return Some(format!(
                "{what} lost to a machine{}; run {again} again.",
                self.whereabouts(lost.into_values())
            ));
        }
        let is_required =
            |run: &Run| self.failures.iter().any(|failure| failure.run.job == run.job);
        let lacking: Vec<_> =
            self.coverage.lacking.iter().filter(|(run, _)| is_required(run)).collect();
        if !lacking.is_empty() {
            let tests = count(lacking.iter().map(|(_, tests)| tests).sum::<u64>(), "test");
            let place = self.whereabouts(lacking.iter().map(|(run, _)| run.job));
            return Some(format!("A failed run lacks {tests} that its base ran{place}."));
        }
        let unbuilt = self.coverage.unbuilt.iter().copied().filter(|run| is_required(run));
        if let unbuilt @ [_, ..] = &Vec::from_iter(unbuilt)[..] {
            return Some(format!(
                "No test ran{}, where a job failed first.",
                self.whereabouts_of(unbuilt)
            ));
        }
        let troubled = self
            .failures
            .iter()
            .find(|failure| failure.row.is_some() && failure.run.problems.is_some())?;
        Some(format!(
            "A run has a fault besides its failed tests{}.",
            self.whereabouts([troubled.run.job])
        ))
    }

    fn why_ready(&self) -> String {
        let in_state = |state| self.latest_where(|run| run.state == state).len();
        let mut reason = match (in_state(RunState::Passed), in_state(RunState::Skipped)) {
            (passed, _) if !self.failures.is_empty() => {
                let excuses = [
                    (Cause::Flaky, "flaky"),
                    (Cause::BrokenOnBase, "broken on the base"),
                    (Cause::Quarantined, "quarantined"),
                ];
                let excused = self.failures_where(|_| true);
                let (all, with) =
                    (weight(&excused, |_| true), |cause| weight(&excused, |own| own == cause));
                let kinds = excuses.iter().filter(|&&(cause, _)| with(cause) > 0);
                let kinds: Vec<String> = kinds
                    .map(|&(cause, words)| match with(cause) {
                        some if some == all => words.into(),
                        some => format!("{} {words}", number(some)),
                    })
                    .collect();
                let others = if passed > 0 {
                    format!("; {} passed", count(passed, "other check"))
                } else {
                    String::new()
                };
                format!(
                    "{} excused: {}{others}",
                    count_and_verb(all, "failure", "is", "are"),
                    list(&kinds)
                )
            }
            (1, 0) => "Its one check passed".to_owned(),
            (passed, 0) => format!("All {} passed", count(passed, "check")),
            (passed, skipped) => format!("{} passed and {skipped} skipped", count(passed, "check")),
        };
        match BTreeSet::from_iter(self.optional.iter().map(|failure| failure.run.id)).len() {
            0 => reason.push('.'),
            n => reason.push_str(&format!("; {} failed.", count(n, "optional check"))),
        }
        reason
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::{Findings, Ledger, Settings};
    use crate::testing::{NOW, runs_and_jobs};
    use crate::time::HOUR_MS;

    #[track_caller]
    fn check_with(
        required: &[&str],
        optional: &[&str],
        hours: i64,
        sends: &[&str],
        expected: &str,
    ) {
        let globs = |texts: &[&str]| {
            texts.iter().map(|text| Glob::from(text.to_string())).collect::<Vec<_>>()
        };
        let (required, optional) = (globs(required), globs(optional));
        let policy = Policy {
            requirements: Requirements { required: &required, optional: &optional },
            expected: &[],
            patience_ms: 6 * HOUR_MS,
            now: NOW.plus_ms(hours * HOUR_MS),
        };
        let (runs, jobs) = runs_and_jobs(sends);
        let findings = Findings::new(Ledger::default(), jobs.clone(), Settings::default());
        let judged = Judged { failures: findings.failures(&runs), ..Judged::default() };
        let Assessment { readiness, reason } =
            assess(&Vec::from_iter(&runs), &judged, &jobs, policy);
        assert_eq!(format!("{readiness}: {reason}"), expected);
    }

    #[track_caller]
    fn check(sends: &[&str], expected: &str) {
        check_with(&[], &[], 0, sends, expected);
    }

    const LINT: &str = "check job=lint state=passed";

    #[test]
    fn the_first_that_applies() {
        let failed = "upload job=gfx942 failed=2";
        let queued = "check job=macos state=queued";
        let cancelled = "check job=docs state=cancelled";
        check(&[failed, queued, cancelled, LINT], "blocked: 2 test failures on gfx942.");
        check(&[queued, cancelled, LINT], "waiting: Waiting for 1 check on macOS.");
        check(&[cancelled, LINT], "untested: 1 check was cancelled (docs).");
        check(&[LINT, "check job=b state=skipped"], "ready: 1 check passed and 1 skipped.");
    }

    #[test]
    fn nothing_untested_is_ready() {
        check(&[], "untested: No required check has run.");
        check(&["check state=skipped"], "untested: Every check was skipped, so nothing ran.");
        check(&["upload", LINT], "untested: 1 check gave no result (tests).");
        check(
            &["check state=passed", "upload skipped=2", LINT],
            "untested: 1 check ran no test (tests).",
        );
        check(&["upload state=failed", LINT], "blocked: 1 check failed (tests).");
    }

    #[test]
    fn a_missing_shard_is_awaited_and_then_never_came() {
        let one_of_two = ["upload shard=0 shards=2 passed=1 device=t4"];
        check_with(&[], &[], 5, &one_of_two, "waiting: Waiting for 1 shard on t4.");
        check(
            &[one_of_two[0], "upload shard=2 shards=2 passed=1 device=t4"],
            "waiting: Waiting for 1 shard on t4.",
        );
        check_with(&[], &[], 7, &one_of_two, "untested: 1 shard on t4 never came.");
        check(
            &[one_of_two[0], "check shard=1 shards=2 device=t4 state=skipped"],
            "untested: 1 check that is required was skipped on t4.",
        );
    }

    #[test]
    fn configuration_says_what_is_required() {
        let bench = "check job=bench workflow=Perf state=failed";
        check_with(
            &[],
            &["Perf / *"],
            0,
            &[LINT, bench],
            "ready: Its one check passed; 1 optional check failed.",
        );
        check_with(
            &["lint", "gpu*"],
            &[],
            0,
            &[LINT, bench],
            "waiting: Waiting for 1 required check (“gpu*”).",
        );
        check_with(
            &["lint", "gpu*"],
            &[],
            0,
            &[LINT, "check job=gpu state=skipped"],
            "untested: 1 check that is required was skipped (gpu).",
        );
    }
}
