"""Simulated GPU nightlies, in the form that replay.py plays.

Hundreds of tests break together under one vague message, often the same ones again, and jobs with
no report stay red for weeks. Some nights are lost to a hang, and a few tests flake.
"""

import random
from typing import Any, NamedTuple

from simulation.model import DAY, Size

NIGHTS = 240
TESTS = 1200
TESTS_IN_A_SUITE = 40
TEST_JOBS = ("test gfx942", "test sm_90")
OTHER_JOBS = ("build gfx950", "benchmark gfx942", "package", "multi-gpu sm_90")
MESSAGES = (
    ("", "Failed"),
    ("", "Exit Code: 1"),
    ("AssertionError", "Tensor-likes are not close!"),
    ("", "Timeout"),
    ("RuntimeError", "kernel launch failed"),
)


class Outage(NamedTuple):
    nights: range
    tests: range
    message: int


def outages(
    rng: random.Random, gap: int, lengths: tuple[int, ...], sizes: tuple[int, ...]
) -> list[Outage]:
    """They come about `gap` nights apart. Half strike where an earlier one did, in its words."""
    found: list[Outage] = []
    night = rng.randint(3, gap)
    while night < NIGHTS:
        nights = range(night, night + rng.choice(lengths))
        size = rng.choice(sizes)
        first = rng.randrange(TESTS - size + 1)
        outage = Outage(nights, range(first, first + size), rng.randrange(len(MESSAGES)))
        is_repeat = found and rng.random() < 0.5
        found.append(rng.choice(found)._replace(nights=nights) if is_repeat else outage)
        night = nights.stop + 1 + int(rng.expovariate(1 / gap))
    return found


def simulate_nightlies(seed: int) -> dict[str, Any]:
    rng = random.Random(seed)
    lengths = (1, 1, 1, 2, 3, 4, 6, 10, 25, 45)
    broken = {
        job: outages(rng, 8, lengths, (100, 200, 400, 800))
        + outages(rng, 5, lengths, (1, 3, 8, 20))
        for job in TEST_JOBS
    }
    red = {job: outages(rng, 6, lengths, (1,)) for job in OTHER_JOBS}
    flaky = {test: rng.uniform(0.02, 0.3) for test in rng.sample(range(TESTS), 12)}

    def test_run(job: str, night: int) -> dict[str, Any]:
        failed = {test: test % len(MESSAGES) for test, rate in flaky.items() if rng.random() < rate}
        for outage in (outage for outage in broken[job] if night in outage.nights):
            failed |= dict.fromkeys(outage.tests, outage.message)
        if rng.random() < 0.02:
            failed |= dict.fromkeys(range(rng.randrange(TESTS), TESTS), 3)
        return {"job": job, "at": 0, "ran": 0, "failed": {str(k): v for k, v in failed.items()}}

    def other_run(job: str, night: int) -> dict[str, Any]:
        is_red = any(night in outage.nights for outage in red[job])
        return {"job": job, "at": 0, "state": "failed" if is_red else "passed"}

    builds = []
    commit = "1" * 12
    for night in range(NIGHTS):
        at = Size().start - NIGHTS * DAY + night * DAY
        # Nothing lands at weekends, so those nights test Friday's commit again.
        if night % 7 < 5:
            head = {"commit": f"{rng.getrandbits(48):012x}", "parent": commit, "committed": at - 60}
            commit = str(head["commit"])
        runs = [test_run(job, night) for job in TEST_JOBS] + [other_run(job, night) for job in red]
        builds.append(head | {"at": at, "event": "schedule", "runs": runs})
    return {
        "branch": "main",
        "workflow": "Nightly",
        "tests": [f"suite_{n // TESTS_IN_A_SUITE}::test_{n}" for n in range(TESTS)],
        "messages": MESSAGES,
        "sets": [list(range(TESTS))],
        "builds": builds,
    }
