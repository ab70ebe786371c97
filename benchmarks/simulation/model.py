"""The parts of a simulated history.

A product may see `History.reports`, `.commits` and `.questions`; `.truth` is for scoring. Times are
Unix seconds. A test is named "classname::name". Each target has its own device, which names it.
A pull request is tested at its own head, so it sees main as of `base_sha`.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

MINUTE, HOUR, DAY = 60, 3600, 86400

Cause = Literal["new", "flaky", "broken_on_base", "infra"]
Cell = tuple[str, str]  # test, device
PrFailure = tuple[str, str, str]  # head sha, test, device


@dataclass(frozen=True)
class Size:
    tests: int = 300
    targets: int = 6
    commits: int = 120
    prs: int = 80
    days: int = 30
    start: int = 1_767_225_600  # 2026-01-01T00:00:00Z
    flaky_share: float = 0.06  # of tests
    guilty_share: float = 0.3  # of pull requests
    rerun_share: float = 0.35  # of red jobs
    hang_share: float = 0.015  # of jobs
    glitch_share: float = 0.00005  # of test runs: one-off machine faults
    single_runner_targets: int = 0  # the first so many have one runner, not three or four
    high_rate_share: float = 0.0  # of flaky tests: these fail 50% to 95% of tries
    failing_tests: int = 0  # tests that have never passed on some targets


class Target(NamedTuple):
    os: str
    cpu: str
    device: str
    backend: str
    main_share: float  # how often it runs on a main commit
    pr_share: float  # how often it runs on a pull request
    retries: int  # extra in-process tries after a failure


TARGETS = (
    Target("linux", "x86_64", "gfx942", "hip", 1.0, 1.0, 2),
    Target("linux", "x86_64", "sm_90", "cuda", 1.0, 1.0, 0),
    Target("linux", "x86_64", "gfx90a", "hip", 1.0, 1.0, 0),
    Target("windows", "x86_64", "gfx1100", "vulkan", 0.9, 0.9, 1),
    Target("macos", "arm64", "m2", "metal", 0.4, 0.3, 0),
    Target("linux", "aarch64", "sm_87", "cuda", 0.8, 0.7, 0),
    Target("linux", "x86_64", "gfx1201", "hip", 0.7, 0.5, 2),
    Target("windows", "x86_64", "sm_89", "vulkan", 1.0, 0.8, 0),
)


class Failure(NamedTuple):
    """One failed try. `error` is what went wrong, and the rest is how its runner words it."""

    error: str
    message: str
    trace: str = ""
    output: str = ""


class Case(NamedTuple):
    """`failures` has one entry per failed try: a passed case with any passed on retry."""

    test: str
    status: Literal["passed", "failed", "skipped"]
    duration: float
    failures: tuple[Failure, ...] = ()


class Commit(NamedTuple):
    sha: str
    parent_sha: str | None
    branch: str
    pr: int | None
    base_sha: str | None
    time: int
    title: str


@dataclass
class Report:
    id: int  # index in History.reports
    sha: str
    parent_sha: str | None
    branch: str
    pr: int | None
    base_sha: str | None
    commit_time: int
    title: str
    start_time: int
    job: str
    os: str
    cpu: str
    device: str
    backend: str
    runner: str
    attempt: int
    cancelled: bool  # stopped part-way: the later cases are absent
    cases: list[Case]


class Question(NamedTuple):
    """A red push, asked about once its first attempts are in and before any re-run."""

    pr: int
    sha: str
    after_report: int  # only reports[: after_report + 1] exist when it is asked
    failures: tuple[Cell, ...]


class Regression(NamedTuple):
    tests: tuple[str, ...]
    devices: tuple[str, ...]
    first_bad: str
    fixed_by: str | None
    observable: bool  # one of its tests failed in two or more main jobs


class Slowdown(NamedTuple):
    test: str
    device: str
    first_slow: str
    factor: float
    observable: bool  # ten or more main jobs on each side of the step


@dataclass
class Truth:
    flaky: dict[Cell, float]  # flaky at the tip of main, with the rate
    flaky_observable: set[Cell]  # ... and it flaked in two or more jobs
    flaky_fix_unproven: set[Cell]  # fixed, but its green main runs could be luck (> 5%)
    pr_failures: dict[PrFailure, Cause]
    pr_breakages: dict[str, str]  # head sha -> one of BREAKAGES
    bad_runners: dict[str, tuple[int, int]]  # runner -> from, until
    regressions: list[Regression]
    slowdowns: list[Slowdown]


@dataclass
class History:
    seed: int
    size: Size
    commits: list[Commit]  # main only, oldest first
    reports: list[Report]
    questions: list[Question]
    truth: Truth
