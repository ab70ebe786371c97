"""Published rules, restated per test and target. None reads the truth.

Those that compare messages are given the error itself, however its runner hides it.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import groupby
from statistics import fmean

from simulation.model import DAY, Case, Cell, History, Report
from simulation.scoring import Answers, replay


def _main_series(history: History) -> dict[Cell, list[tuple[str, Case]]]:
    position = {c.sha: i for i, c in enumerate(history.commits)}
    series = defaultdict(list)
    on_main = (r for r in history.reports if r.pr is None)
    for report in sorted(on_main, key=lambda r: position[r.sha]):
        for case in report.cases:
            if case.status != "skipped":
                series[case.test, report.device].append((report.sha, case))
    return series


def same_commit(history: History, days: int = 7, commits: int = 1, mass: float = 0.8) -> Answers:
    """Trunk, Datadog, Buildkite: flaky once it passes and fails on one commit.

    The label lasts `days` and excuses the test's PR failures. Jobs failing over
    `mass` of their tests are left out. The defaults are Trunk's.
    """
    outcomes: dict[tuple[str, str], list[tuple[set[str], set[str]]]] = defaultdict(list)
    proofs: dict[Cell, dict[str, int]] = defaultdict(dict)
    causes = {}

    def is_flaky(cell: Cell, now: int) -> bool:
        return sum(now - time <= days * DAY for time in proofs.get(cell, {}).values()) >= commits

    for report, question in replay(history):
        failed = {c.test for c in report.cases if c.failures}
        if len(failed) <= mass * len(report.cases):
            jobs = outcomes[report.sha, report.device]
            jobs.append((failed, {c.test for c in report.cases if c.status == "passed"}))
            for test in set().union(*(f for f, _ in jobs)) & set().union(*(p for _, p in jobs)):
                proofs[test, report.device][report.sha] = report.start_time
        if question:
            for cell in question.failures:
                excused = is_flaky(cell, report.start_time)
                causes[question.sha, *cell] = "flaky" if excused else "new"
    end = history.reports[-1].start_time
    return Answers(flaky={cell for cell in proofs if is_flaky(cell, end)}, pr_failures=causes)


def flip_rate(history: History, window: int = 50, threshold: float = 0.05) -> Answers:
    """After TestGrid and Apple: flips into failure per main run, over the last `window`.

    Three or more failures in a row are a breakage and are skipped; a pass on
    retry is a flip. Neither source fixes a threshold.
    """
    flaky = set()
    for cell, runs in _main_series(history).items():
        flips = considered = 0
        recent = (case for _, case in runs[-window:])
        for failed, group in groupby(recent, lambda case: case.status == "failed"):
            cases = list(group)
            if not failed or len(cases) < 3:
                considered += len(cases)
                flips += 1 if failed else sum(bool(c.failures) for c in cases)
        if considered and flips / considered >= threshold:
            flaky.add(cell)
    return Answers(flaky=flaky)


def dr_ci(history: History, lookback_days: int = 1, limit_days: int = 7) -> Answers:
    """After PyTorch's Dr. CI: the same failure on the base commit, or lately elsewhere.

    Elsewhere is the same job on another branch since `lookback_days` before the
    base commit, not searched when that is over `limit_days` ago.
    """
    committed = {c.sha: c.time for c in history.commits}
    seen: dict[tuple[str, str, str], list[Report]] = defaultdict(list)
    wording, causes = {}, {}
    for report, question in replay(history):
        for case in report.cases:
            if case.status == "failed":
                text = re.sub(r"/tmp/\S+|[\w.+-]*\d[\w.+-]*", "#", case.failures[0].error)
                seen[case.test, report.device, text].append(report)
                wording[report.sha, case.test, report.device] = text
        if question and report.base_sha:
            since = committed[report.base_sha] - lookback_days * DAY
            searched = report.start_time - since <= limit_days * DAY
            for cell in question.failures:
                same = seen[*cell, wording[question.sha, *cell]]
                on_base = any(r.sha == report.base_sha for r in same)
                lately = searched and any(
                    r.branch != report.branch and r.start_time >= since for r in same
                )
                causes[question.sha, *cell] = (
                    "broken_on_base" if on_base else "flaky" if lately else "new"
                )
    return Answers(pr_failures=causes)


def pass_rate(history: History, days: int = 7, high_risk: float = 0.98) -> Answers:
    """After Sippy's risk analysis: a failure counts if the test lately passed 98% on main."""
    runs: dict[Cell, list[tuple[int, bool]]] = defaultdict(list)
    causes = {}
    for report, question in replay(history):
        for case in report.cases if report.pr is None else ():
            runs[case.test, report.device].append((report.start_time, case.status != "failed"))
        if question:
            for cell in question.failures:
                recent = [ok for time, ok in runs[cell] if report.start_time - time <= days * DAY]
                causes[question.sha, *cell] = (
                    "unknown" if not recent else "new" if fmean(recent) >= high_risk else "flaky"
                )
    return Answers(pr_failures=causes)


def naive(history: History) -> Answers:
    """No peer's rule: every red blocks; three failures in a row are a regression; a
    runner with twice its siblings' failures is bad; ten runs averaging 1.5 times
    the ten before are a slowdown."""
    regressions: list[tuple[str, str, str | None, str]] = []
    slowdowns = []
    for cell, runs in _main_series(history).items():
        last_good = None
        for failed, group in groupby(runs, lambda run: run[1].status == "failed"):
            shas = [sha for sha, _ in group]
            if not failed:
                last_good = shas[-1]
            elif len(shas) >= 3:
                regressions.append((*cell, last_good, shas[0]))
        seconds = [case.duration for _, case in runs]
        ratio, at = max(
            (
                (sum(seconds[i : i + 10]) / (sum(seconds[i - 10 : i]) or 1), i)
                for i in range(10, len(runs) - 9)
            ),
            default=(0, 0),
        )
        if ratio >= 1.5:
            slowdowns.append((*cell, runs[at][0]))
    failures: dict[Cell, list[int]] = defaultdict(list)
    for report in history.reports:
        failures[report.runner, report.device].append(sum(bool(c.failures) for c in report.cases))
    bad = {
        runner
        for (runner, device), own in failures.items()
        if fmean(own)
        > 2
        * fmean(
            [
                n
                for (r, d), counts in failures.items()
                if d == device and r != runner
                for n in counts
            ]
            or own
        )
    }
    causes = {(q.sha, *cell): "new" for q in history.questions for cell in q.failures}
    return Answers(
        pr_failures=causes, bad_runners=bad, regressions=regressions, slowdowns=slowdowns
    )


BASELINES: dict[str, Callable[[History], Answers]] = {
    "same_commit": same_commit,
    "same_commit_tuned": lambda h: same_commit(h, days=30, commits=2, mass=0.02),
    "flip_rate": flip_rate,
    "dr_ci": dr_ci,
    "pass_rate": pass_rate,
    "naive": naive,
}
