"""Decides a simulated project's commits and pull requests, and what is wrong with each."""

import hashlib
import random
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from simulation.model import DAY, HOUR, MINUTE, TARGETS, Cell, Commit, Size
from simulation.wording import SUITES

FLAKE_SYMPTOMS = ("mismatch", "timeout", "memory", "race", "cache")
BREAK_SYMPTOMS = ("mismatch", "compile", "shape", "fault", "nan")
BREAKAGES = (
    "plain",
    "flaky_same_message",
    "plain",
    "flaky_other_message",
    "mass",
    "plain",
    "intermittent",
    "reland",
)
VARIANTS = ("f32", "f16", "bf16", "i8", "f64")


@dataclass
class Fault:
    """Makes `tests` fail on `devices` while main's position is in `span`."""

    tests: tuple[str, ...]
    devices: tuple[str, ...]
    symptoms: tuple[str, ...]
    span: range
    rate: float = 1.0
    sticky: float = 0.0  # chance that an in-process retry just repeats the failure
    hits: Counter[Cell] = field(default_factory=Counter)


class Push(NamedTuple):
    commit: Commit
    position: int  # on main: its own, or its base's
    breakage: Fault | None


class Plan:
    """A project, and all that will go wrong in it."""

    def __init__(self, seed: int, size: Size) -> None:
        if not 1 <= size.targets <= len(TARGETS):
            raise ValueError(f"targets must be from 1 to {len(TARGETS)}")
        if size.tests < 30 or size.commits < 20 or size.days < 5:
            raise ValueError("at least 30 tests, 20 commits and 5 days are needed")
        if not 0 <= size.single_runner_targets <= size.targets:
            raise ValueError("single_runner_targets must be from 0 to targets")
        if not 0 <= size.high_rate_share <= 1:
            raise ValueError("high_rate_share must be from 0 to 1")
        if not 0 <= size.failing_tests <= size.tests // 2:
            raise ValueError("failing_tests must be from 0 to half of tests")
        self.seed = seed
        self.size = size
        self.rng = rng = random.Random(seed)
        self.targets = TARGETS[: size.targets]
        self.devices = tuple(t.device for t in self.targets)
        self.tests = [self.test_name(i) for i in range(size.tests)]
        self.runners = {
            d: [f"{d}-{i + 1:02}" for i in range(rng.randint(3, 4))] for d in self.devices
        }
        for device in self.devices[: size.single_runner_targets]:
            del self.runners[device][1:]
        self.speed = {r: rng.lognormvariate(0, 0.08) for rs in self.runners.values() for r in rs}
        self.seconds = {t: rng.lognormvariate(-0.3, 1.2) for t in self.tests}
        self.jitter = {t: rng.choice((0.04, 0.08, 0.08, 0.15, 0.3)) for t in self.tests}
        self.pace = {d: rng.uniform(0.7, 1.8) for d in self.devices}
        self.skipped = {(t, d) for t in self.tests for d in self.devices[1:] if rng.random() < 0.02}
        self.commits = self.plan_commits()
        self.flakes = self.plan_flakes()
        self.regressions = self.plan_regressions()
        self.relanded = self.plan_relands()
        self.slowdowns = self.plan_slowdowns()
        self.bad_runners = self.plan_bad_runners()
        self.failing = self.plan_failing()
        self.breakages: dict[str, str] = {}

    def test_name(self, i: int) -> str:
        suite = SUITES[i * len(SUITES) // self.size.tests]
        return f"tests.{suite}::test_{suite}_{i // 5:03}[{VARIANTS[i % 5]}]"

    def sha(self, label: str) -> str:
        return hashlib.sha1(f"{self.seed}/{label}".encode()).hexdigest()

    def some_devices(self) -> tuple[str, ...]:
        """One target (40%), one backend (20%) or all of them."""
        target, draw = self.rng.choice(self.targets), self.rng.random()
        if draw < 0.4:
            return (target.device,)
        if draw < 0.6:
            return tuple(t.device for t in self.targets if t.backend == target.backend)
        return self.devices

    def some_tests(self, count: int) -> tuple[str, ...]:
        """Neighbours, as one bug tends to break related tests."""
        first = self.rng.randrange(len(self.tests) - count + 1)
        return tuple(self.tests[first : first + count])

    def plan_commits(self) -> list[Commit]:
        size = self.size
        gap = size.days * DAY / size.commits
        return [
            Commit(
                self.sha(f"main/{i}"),
                self.sha(f"main/{i - 1}") if i else None,
                "main",
                None,
                None,
                size.start + int((i + self.rng.random()) * gap),
                f"Change {i}",
            )
            for i in range(size.commits)
        ]

    def plan_flakes(self) -> list[Fault]:
        rng, end = self.rng, self.size.commits
        count = max(1, round(self.size.flaky_share * self.size.tests))
        flakes = []
        for i, test in enumerate(rng.sample(self.tests, count)):
            change = rng.randrange(end // 4, end * 4 // 5)
            span = {1: range(change, end), 3: range(change)}.get(i % 5, range(end))
            symptoms = tuple(rng.sample(FLAKE_SYMPTOMS, rng.choice((1, 1, 2))))
            rate = 0.01 * 40 ** (rng.random() ** 1.5)  # 1% to 40%, mostly low
            if i < round(self.size.high_rate_share * count):
                rate = rng.uniform(0.5, 0.95)
            flakes.append(
                Fault(
                    (test,), self.some_devices(), symptoms, span, rate, sticky=rng.uniform(0, 0.6)
                )
            )
        return flakes

    def plan_regressions(self) -> list[Fault]:
        rng, end = self.rng, self.size.commits
        regressions = []
        for i in range(max(4, end // 9)):
            first = rng.randrange(3, end - 3)
            length = rng.randint(1, 2) if i % 3 == 1 else rng.randint(3, 8)
            tests = self.some_tests(rng.choice((1, 1, 2, 4)))
            symptom = rng.choice(BREAK_SYMPTOMS)
            if i == 0:  # still open when the history ends
                first, length = end - rng.randint(3, 8), end
            elif i == 1:  # as wide as a hang, but the code's fault
                tests = self.some_tests(len(self.tests) // 6)
            elif i % 5 == 2:  # hides behind a flaky test, half the time in its words
                flake = rng.choice(self.flakes)
                tests, symptom = flake.tests, rng.choice((flake.symptoms[0], symptom))
            regressions.append(
                Fault(
                    tests, self.some_devices(), (symptom,), range(first, min(end, first + length))
                )
            )
        return regressions

    def plan_relands(self) -> Fault:
        """A bug that lands and is reverted twice. Half of the others are reverted once."""
        end = self.size.commits
        first = self.rng.randrange(3, end // 4)
        bug = Fault(
            self.some_tests(1),
            self.some_devices(),
            (self.rng.choice(BREAK_SYMPTOMS),),
            range(first, first + 1),
        )
        again = replace(bug, span=range(first + 4, first + 6), hits=Counter())
        for fault in [*self.regressions[::2], bug, again]:
            if fault.span.stop < end:
                title = f'Revert "{self.commits[fault.span.start].title}"'
                self.commits[fault.span.stop] = self.commits[fault.span.stop]._replace(title=title)
        self.regressions += [bug, again]
        return bug

    def plan_failing(self) -> list[Fault]:
        """Broken before the history begins and never fixed: neither flaky nor a regression."""
        taken = {test for fault in self.flakes + self.regressions for test in fault.tests}
        free = [test for test in self.tests if test not in taken]
        return [
            Fault(
                (test,),
                self.some_devices(),
                (self.rng.choice(BREAK_SYMPTOMS),),
                range(self.size.commits),
            )
            for test in self.rng.sample(free, min(len(free), self.size.failing_tests))
        ]

    def plan_slowdowns(self) -> dict[Cell, tuple[int, float]]:
        rng, end = self.rng, self.size.commits
        slowdowns = {}
        for test in rng.sample(self.tests, max(2, len(self.tests) // 50)):
            step = rng.randrange(end // 4, end * 5 // 6), rng.choice((1.3, 1.5, 2.0, 3.0))
            slowdowns.update({(test, d): step for d in self.some_devices()})
        return slowdowns

    def plan_bad_runners(self) -> dict[str, tuple[int, int, float]]:
        """A loud one and a quiet one: from, until, share of tests failed per job."""
        rng, total = self.rng, self.size.days * DAY
        bad = {}
        for device, share in zip(
            rng.sample(self.devices[:4], min(2, len(self.devices))), (0.04, 0.012), strict=False
        ):
            length = int(total * rng.uniform(0.1, 0.2))
            first = self.size.start + rng.randrange(total // 10, total - length)
            bad[rng.choice(self.runners[device])] = (first, first + length, share)
        return bad

    def plan_breakage(self, kind: str, position: int) -> Fault:
        rng, always = self.rng, range(self.size.commits)
        devices, symptom = self.some_devices(), rng.choice(BREAK_SYMPTOMS)
        tests = self.some_tests(rng.choice((1, 1, 2, 5)))
        if kind == "mass":  # sometimes the change itself hangs the GPU
            tests = self.some_tests(len(self.tests) // rng.randint(3, 8))
            symptom = rng.choice((symptom, symptom, "hang"))
        elif kind == "reland":
            return replace(self.relanded, span=always, hits=Counter())
        elif kind.startswith("flaky"):
            flake = rng.choice([f for f in self.flakes if position in f.span])
            tests, devices = flake.tests, rng.choice((flake.devices, devices))
            others = [s for s in BREAK_SYMPTOMS if s not in flake.symptoms]
            symptom = flake.symptoms[0] if kind == "flaky_same_message" else rng.choice(others)
        return Fault(tests, devices, (symptom,), always, 0.5 if kind == "intermittent" else 1.0)

    def plan_pull_request(self, index: int) -> list[Push]:
        rng, size, number = self.rng, self.size, 1000 + index
        tip = rng.randrange(2, size.commits)
        base = max(0, tip - int(rng.expovariate(1 / 4)))
        if index % 10 == 9:  # branched from a broken main
            base = rng.choice(rng.choice(self.regressions).span)
            tip = min(size.commits - 1, base + rng.randint(0, 6))
        time = self.commits[tip].time + rng.randrange(5 * MINUTE, 5 * HOUR)
        guilty = index < size.prs * size.guilty_share
        kind = BREAKAGES[index % len(BREAKAGES)]
        breakage = self.plan_breakage(kind, base) if guilty else None
        parent, pushes = self.commits[base].sha, []
        for i in range(rng.choice((1, 1, 1, 2, 2, 3))):
            sha = self.sha(f"pr/{number}/{i}")
            commit = Commit(
                sha,
                parent,
                f"change-{number}",
                number,
                self.commits[base].sha,
                time,
                f"Pull {number}",
            )
            pushes.append(Push(commit, base, breakage))
            if breakage:
                self.breakages[sha] = kind
            parent, time = sha, time + rng.randrange(3 * HOUR, 20 * HOUR)
            if time > size.start + size.days * DAY:
                break
            if rng.random() < 0.5:  # the author fixes it
                breakage = None
            if rng.random() < 0.3:  # and rebases
                base = max(p for p, c in enumerate(self.commits) if c.time < time)
                parent = self.commits[base].sha
        return pushes
