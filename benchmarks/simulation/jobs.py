"""Runs the jobs of a planned project, and records what was true of each failure."""

import math
from collections import Counter, defaultdict

from simulation.model import (
    HOUR,
    MINUTE,
    Case,
    Cause,
    Cell,
    History,
    PrFailure,
    Question,
    Regression,
    Report,
    Size,
    Slowdown,
    Target,
    Truth,
)
from simulation.plan import Fault, Plan, Push
from simulation.wording import failure

HANG_SYMPTOMS = ("hang", "lost")


class Simulator(Plan):
    def __init__(self, seed: int, size: Size) -> None:
        super().__init__(seed, size)
        self.causes: dict[PrFailure, Cause] = {}

    def failed_tries(self, fault: Fault, tries: int) -> int:
        again = fault.sticky + (1 - fault.sticky) * fault.rate
        count = 0
        while count < tries and self.rng.random() < (again if count else fault.rate):
            count += 1
        return count

    def duration(self, cell: Cell, position: int, pace: float) -> float:
        first_slow, factor = self.slowdowns.get(cell, (0, 1.0))
        seconds = self.seconds[cell[0]] * pace * (factor if position >= first_slow else 1)
        stall = self.rng.uniform(2, 6) if self.rng.random() < 0.01 else 1
        return round(seconds * stall * math.exp(self.rng.gauss(0, self.jitter[cell[0]])), 3)

    def faults_in_job(
        self, push: Push, device: str, runner: str, time: int, hangs: bool
    ) -> dict[str, list[tuple[Cause, Fault]]]:
        """Per test, what may fail it; the first fault that strikes is the cause."""
        rng, always = self.rng, range(self.size.commits)
        found: list[tuple[Cause, Fault]] = []
        if hangs:
            rest = tuple(self.tests[rng.randrange(len(self.tests) * 9 // 10) :])
            found.append(("infra", Fault(rest, (device,), (rng.choice(HANG_SYMPTOMS),), always)))
        found += [("broken_on_base", f) for f in self.failing]
        if push.breakage:
            found.append(("new", push.breakage))
        found += [("broken_on_base", f) for f in self.regressions]
        found += [("flaky", f) for f in self.flakes]
        first, last, share = self.bad_runners.get(runner, (0, 0, 0.0))
        if first <= time < last:
            found.append(
                (
                    "infra",
                    Fault(
                        tuple(self.tests),
                        (device,),
                        ("ecc", "mismatch", "fault", "timeout"),
                        always,
                        share * rng.uniform(0.3, 1.7),
                        sticky=0.6,
                    ),
                )
            )
        if rng.random() < self.size.glitch_share * len(self.tests):
            found.append(
                ("infra", Fault(self.some_tests(1), (device,), ("timeout", "memory"), always, 0.7))
            )
        by_test = defaultdict(list)
        for cause, fault in found:
            if device in fault.devices and push.position in fault.span:
                for test in fault.tests:
                    by_test[test].append((cause, fault))
        return by_test

    def run_job(self, push: Push, target: Target, time: int, attempt: int) -> Report:
        rng, commit, device = self.rng, push.commit, target.device
        runner = rng.choice(self.runners[device])
        hangs, cancelled = rng.random() < self.size.hang_share, rng.random() < 0.015
        faults = self.faults_in_job(push, device, runner, time, hangs)
        pace = self.pace[device] * self.speed[runner] * rng.lognormvariate(0, 0.06)
        cases = []
        for test in self.tests[: rng.randrange(1, len(self.tests)) if cancelled else None]:
            if (test, device) in self.skipped:
                cases.append(Case(test, "skipped", 0.0))
                continue
            case = Case(test, "passed", self.duration((test, device), push.position, pace))
            for cause, fault in faults.get(test, ()):
                count = self.failed_tries(fault, target.retries + 1)
                if not count:
                    continue
                symptom = rng.choice(fault.symptoms)
                case = Case(
                    test,
                    "failed" if count > target.retries else "passed",
                    case.duration,
                    tuple(failure(rng, symptom, test) for _ in range(count)),
                )
                if cause == "flaky" or commit.pr is None:
                    fault.hits[test, device] += 1
                if case.status == "failed":
                    if commit.pr is not None and attempt == 1:
                        self.causes[commit.sha, test, device] = cause
                    break
            cases.append(case)
        return Report(
            -1,
            commit.sha,
            commit.parent_sha,
            commit.branch,
            commit.pr,
            commit.base_sha,
            commit.time,
            commit.title,
            time,
            f"test-{target.os}-{device}-{target.backend}",
            target.os,
            target.cpu,
            device,
            target.backend,
            runner,
            attempt,
            cancelled,
            cases,
        )

    def run_push(self, push: Push) -> list[Report]:
        rng, reports = self.rng, []
        for target in self.targets:
            share = target.main_share if push.commit.pr is None else target.pr_share
            if rng.random() > share * 0.98:  # not scheduled, or cancelled before it began
                continue
            time = push.commit.time + rng.randrange(MINUTE, 45 * MINUTE)
            reports.append(self.run_job(push, target, time, 1))
            red = any(case.status == "failed" for case in reports[-1].cases)
            if red and rng.random() < self.size.rerun_share:
                time = push.commit.time + rng.randrange(HOUR, 3 * HOUR)
                reports.append(self.run_job(push, target, time, 2))
        return reports

    def questions(self, reports: list[Report]) -> list[Question]:
        pushes = defaultdict(list)
        for report in reports:
            if report.pr is not None and report.attempt == 1:
                pushes[report.pr, report.sha].append(report)
        asked = [
            Question(
                pr,
                sha,
                jobs[-1].id,
                tuple((c.test, r.device) for r in jobs for c in r.cases if c.status == "failed"),
            )
            for (pr, sha), jobs in pushes.items()
        ]
        return sorted((q for q in asked if q.failures), key=lambda q: q.after_report)

    def truth(self, reports: list[Report]) -> Truth:
        shas = [c.sha for c in self.commits]
        position = {sha: i for i, sha in enumerate(shas)}
        ran = Counter((r.device, position[r.sha]) for r in reports if r.pr is None)

        def jobs(device: str, first: int, end: int = len(shas)) -> int:
            return sum(ran[device, p] for p in range(first, end))

        flaky, observable, unproven = {}, set(), set()
        for flake in self.flakes:
            for cell in ((flake.tests[0], d) for d in flake.devices):
                if cell in self.skipped:
                    continue
                if flake.span.stop == len(shas):
                    flaky[cell] = flake.rate
                    if flake.hits[cell] >= 2:
                        observable.add(cell)
                elif (1 - flake.rate) ** jobs(cell[1], flake.span.stop) > 0.05:
                    unproven.add(cell)
        regressions = [
            Regression(
                f.tests,
                f.devices,
                shas[f.span.start],
                shas[f.span.stop] if f.span.stop < len(shas) else None,
                any(sum(f.hits[t, d] for d in f.devices) >= 2 for t in f.tests),
            )
            for f in self.regressions
        ]
        slowdowns = [
            Slowdown(test, device, shas[p], factor, min(jobs(device, 0, p), jobs(device, p)) >= 10)
            for (test, device), (p, factor) in self.slowdowns.items()
            if (test, device) not in self.skipped
        ]
        return Truth(
            flaky,
            observable,
            unproven,
            self.causes,
            self.breakages,
            {runner: bad[:2] for runner, bad in self.bad_runners.items()},
            regressions,
            slowdowns,
        )

    def run(self) -> History:
        pushes = [Push(commit, i, None) for i, commit in enumerate(self.commits)]
        for index in range(self.size.prs):
            pushes += self.plan_pull_request(index)
        reports = sorted(
            (r for push in pushes for r in self.run_push(push)), key=lambda r: r.start_time
        )
        for i, report in enumerate(reports):
            report.id = i
        return History(
            self.seed,
            self.size,
            self.commits,
            reports,
            self.questions(reports),
            self.truth(reports),
        )


def simulate(seed: int, size: Size) -> History:
    """The same seed and size always give the same history."""
    return Simulator(seed, size).run()
