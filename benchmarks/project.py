"""A simulated project: many tests on many targets, with shards, pulls, flakes and mass failures."""

import hashlib
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from urllib.parse import urlencode

DEVICES = [
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1030",
    "gfx1100",
    "gfx1151",
    "gfx1201",
    "t4",
    "a100",
    "h100",
]
PLATFORMS = list(itertools.product(["linux", "windows"], ["native", "vulkan"]))
START = datetime(2026, 1, 1, tzinfo=UTC)
TIMINGS = 3


class Upload(NamedTuple):
    query: str
    body: bytes
    results: int


def start_of(test: int, seconds: float, label: str = "") -> str:
    """Shaped like pytest's, with long parametrised names."""
    suite = f"tests.kernels.test_module_{test // 1500}.TestGroup{test // 300}"
    name = f"test_matches_the_reference_{test // 4}[gpu-variant{test % 4}{label}]"
    return f'<testcase classname="{suite}" name="{name}" time="{seconds:.3f}"'


def passed(test: int, seconds: float, label: str = "") -> bytes:
    return f"{start_of(test, seconds, label)}/>".encode()


def skipped(test: int) -> bytes:
    return f'{start_of(test, 0)}><skipped message="needs two devices"/></testcase>'.encode()


def failed(
    test: int, message: str, draw: random.Random, lines: int = 25, tag: str = "failure"
) -> bytes:
    trace = "".join(f"  at step{n} (kernel.py:{draw.randrange(999)})\n" for n in range(lines))
    return f'{start_of(test, 1)}><{tag} message="{message}">{trace}</{tag}></testcase>'.encode()


def report(cases: list[bytes]) -> bytes:
    head = f'<testsuites><testsuite name="pytest" tests="{len(cases)}">'.encode()
    return b"\n".join([head, *cases, b"</testsuite></testsuites>"])


def plain_report(cases: int, first: int = 0, label: str = "") -> bytes:
    """5% skipped and 0.2% failed. `label` goes into the name of each test that passes."""
    draw = random.Random(first)

    def case(test: int) -> bytes:
        if test % 500 == 3:
            return failed(test, f"{draw.randrange(99)} values differ", draw)
        return skipped(test) if test % 20 == 0 else passed(test, draw.expovariate(2), label)

    return report([case(test) for test in range(first, first + cases)])


def sha(label: str) -> str:
    return hashlib.sha1(label.encode()).hexdigest()


@dataclass
class Project:
    """Every third push is to a pull. `pushes_per_day` says how fast the simulated days go by."""

    tests: int
    targets: int
    shards: int
    pushes_per_day: float
    fresh_shards: bool = False

    def __post_init__(self) -> None:
        self.draw = draw = random.Random(1)
        usual = [draw.expovariate(2) for _ in range(self.tests)]
        self.passes = [
            [
                skipped(test)
                if test % 25 == 0
                else passed(test, seconds * draw.lognormvariate(0, 0.1))
                for test, seconds in enumerate(usual)
            ]
            for _ in range(TIMINGS)
        ]
        self.skips = [skipped(test) for test in range(self.tests)]
        self.flaky = draw.sample(range(self.tests), max(1, self.tests // 300))
        self.hang = b'><failure message="GPU hang: ring timeout"/></testcase>'

    def uploads(self) -> Iterator[Upload]:
        """Without end, in the order in which they start."""
        main = 0
        for push in itertools.count():
            started = START + timedelta(days=push / self.pushes_per_day)
            place = {"commit": sha(str(push)), "parent": sha(str(main)), "branch": "main"}
            if push % 3 == 2:
                place |= {"branch": f"change-{push}", "pr": str(push), "base": sha(str(main))}
            else:
                main = push
            order = list(range(self.tests))
            if self.fresh_shards and push > 0:
                self.draw.shuffle(order)
            for shard in range(self.shards):
                tests = sorted(
                    order[
                        shard * self.tests // self.shards : (shard + 1) * self.tests // self.shards
                    ]
                )
                slots = {test: slot for slot, test in enumerate(tests)}
                variants = [[timing[test] for test in tests] for timing in self.passes]
                for target in range(self.targets):
                    cases = self.draw.choice(variants).copy()
                    self.disturb(cases, slots, target, push)
                    device, (os, backend) = DEVICES[target % 10], PLATFORMS[target // 10 % 4]
                    run = {
                        "device": device,
                        "os": os,
                        "backend": backend,
                        "shard": shard + 1,
                        "shards": self.shards,
                        "runner": f"{device}-{target}-{self.draw.randrange(4)}",
                        "started_at": f"{started + timedelta(seconds=target):%FT%TZ}",
                        "seconds": 600 + self.draw.randrange(120),
                    }
                    yield Upload(urlencode(place | run), report(cases), len(cases))

    def disturb(self, cases: list[bytes], slots: dict[int, int], target: int, push: int) -> None:
        """A target's own skips, flakes, a regression of three pushes in every ten, and hangs."""
        draw = self.draw

        def put(test: int, case: bytes) -> None:
            if test in slots:
                cases[slots[test]] = case

        for test in range(target * 977 % self.tests, self.tests)[: self.tests // 200]:
            put(test, self.skips[test])
        for test in draw.sample(self.flaky, len(self.flaky) // 12):
            if test in slots and (test + target) % 4 == 0:
                tag = draw.choice(["failure", "flakyFailure"])
                put(test, failed(test, f"{draw.randrange(99)} values differ", draw, tag=tag))
        if push % 10 >= 7 and target % 5 == push // 10 % 5:
            for test in range(push // 10 * 7919 % self.tests, self.tests)[1:21]:
                put(test, failed(test, "output has NaN values", draw))
        if draw.random() < 0.005:
            for slot in range(draw.randrange(len(cases) // 2, len(cases)), len(cases)):
                if cases[slot].endswith(b'"/>'):
                    cases[slot] = cases[slot][:-2] + self.hang
