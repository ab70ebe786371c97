"""Scores answers about a simulated history against its truth.

A pull request is judged at the time: after the reports up to its question, and before any later
one. Everything else is asked once, at the end.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from simulation.model import Cell, History, PrFailure, Question, Report

EXCUSES = ("flaky", "broken_on_base", "infra")
GATE_EXCUSES = ("flaky", "broken_on_base")  # at a merge gate, infra means "untested: re-run"
CAUSES = ("new", *EXCUSES, "unknown")

Scores = dict[str, dict[str, Any]]
Tally = Counter[str]


@dataclass
class Answers:
    """A part left as None is not scored. A PR failure left out counts as unknown."""

    flaky: set[Cell] | None = None  # (test, device) flaky now
    pr_failures: dict[PrFailure, str] | None = None  # (sha, test, device) -> one of CAUSES
    bad_runners: set[str] | None = None  # called bad at any time
    # (test, device, last good sha or None, first bad sha), fixed ones included
    regressions: list[tuple[str, str, str | None, str]] | None = None
    slowdowns: list[tuple[str, str, str]] | None = None  # (test, device, first slow sha)


def replay(history: History) -> Iterator[tuple[Report, Question | None]]:
    """Each report in order, with the question to ask right after loading it, if any."""
    due = {q.after_report: q for q in history.questions}
    return ((report, due.get(report.id)) for report in history.reports)


def _sets(called: set[Any], true: set[Any]) -> Tally:
    return Counter(found=len(called & true), false=len(called - true), missed=len(true - called))


def _flaky(history: History, called: set[Cell]) -> Tally:
    """Cells that the history cannot decide count neither for nor against."""
    truth = history.truth
    undecidable = (truth.flaky.keys() - truth.flaky_observable) | truth.flaky_fix_unproven
    return _sets(set(called) - undecidable, truth.flaky_observable)


def _pull_requests(history: History, given: dict[PrFailure, str]) -> Tally:
    """A red push is guilty if a failure is its own, and passes if all are excused.

    The `_gate` counts follow the merge policy, under which infra does not excuse.
    """
    if strange := set(given.values()) - set(CAUSES):
        raise ValueError(f"not a cause: {sorted(strange)}")
    tally: Tally = Counter()
    for question in history.questions:
        said = defaultdict(list)  # by true cause
        for cell in question.failures:
            key = (question.sha, *cell)
            said[history.truth.pr_failures[key]].append(given.get(key, "unknown"))
        verdicts = {cause for causes in said.values() for cause in causes}
        passes = verdicts <= set(EXCUSES)
        merges = verdicts <= set(GATE_EXCUSES)
        if "new" in said:
            tally.update(
                guilty=1,
                waved=int(passes),
                waved_gate=int(merges),
                named=int("new" in said["new"]),
                excused=int(set(said["new"]) <= set(EXCUSES)),
            )
        else:
            tally.update(
                innocent=1,
                blocked=int(not passes),
                held_gate=int(not merges),
                blamed=int("new" in verdicts),
            )
        for cause, causes in said.items():  # once per push, so that a hang weighs as one
            tally[f"{cause} pushes"] += 1
            tally[f"{cause} right"] += Counter(causes).most_common(1)[0][0] == cause
    return tally


def _regressions(history: History, claims: list[tuple[str, str, str | None, str]]) -> Tally:
    """Counts events, not tests: false claims that share a first bad commit are one."""
    position = {c.sha: i for i, c in enumerate(history.commits)}
    ranges, false = defaultdict(list), set()
    for test, device, last_good, first_bad in claims:
        good, bad = position[last_good] if last_good else -1, position[first_bad]
        events = [
            e
            for e in history.truth.regressions  # a flake just before may extend a streak
            if test in e.tests
            and device in e.devices
            and position[e.first_bad] - 2 <= bad
            and (e.fixed_by is None or bad < position[e.fixed_by])
        ]
        for event in events:
            ranges[event].append((good, bad))
        if not events:
            false.add(first_bad)
    tally = Counter(false=len(false))
    for event in (e for e in history.truth.regressions if e.observable):
        tally["found" if event in ranges else "missed"] += 1
        if event in ranges:  # judged by its most common range among the narrowest
            seen = ranges[event]
            good, bad = min(seen, key=lambda r: (r[1] - r[0], -seen.count(r), r))
            tally.update(in_range=int(good < position[event.first_bad] <= bad), width=bad - good)
    return tally


def _slowdowns(history: History, claims: list[tuple[str, str, str]]) -> Tally:
    """A claim is right if it is within three of the target's main jobs of the step."""
    position = {c.sha: i for i, c in enumerate(history.commits)}
    ran = {(r.device, position[r.sha]) for r in history.reports if r.pr is None}
    steps = {(s.test, s.device): s for s in history.truth.slowdowns}
    found, false = set(), 0
    for test, device, sha in set(claims):
        step = steps.get((test, device))
        between = range(*sorted((position[sha], position[step.first_slow]))) if step else ()
        if step and sum((device, p) in ran for p in between) <= 3:
            found.add(step)
        else:
            false += 1
    true = {s for s in steps.values() if s.observable}
    return Counter(found=len(found & true), false=false, missed=len(true - found))


def _ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 3) if whole else None


def _rates(part: str, t: Tally) -> dict[str, Any]:
    if part == "pr":
        return {
            "guilty": t["guilty"],
            "innocent": t["innocent"],
            "waved_through": _ratio(t["waved"], t["guilty"]),  # the costly error
            "breakage_excused": _ratio(t["excused"], t["guilty"]),  # even if held by chance
            "breakage_named": _ratio(t["named"], t["guilty"]),
            "innocent_blocked": _ratio(t["blocked"], t["innocent"]),  # new or unknown
            "innocent_blamed": _ratio(t["blamed"], t["innocent"]),  # new
            "waved_through_gate": _ratio(t["waved_gate"], t["guilty"]),
            "innocent_held_gate": _ratio(t["held_gate"], t["innocent"]),  # new, unknown or infra
            "cause_recall": {c: _ratio(t[f"{c} right"], t[f"{c} pushes"]) for c in CAUSES[:4]},
        }
    found, false, missed = t["found"], t["false"], t["missed"]
    rates = {
        "precision": _ratio(found, found + false),
        "recall": _ratio(found, found + missed),
        "f1": _ratio(2 * found, 2 * found + false + missed),
        "found": found,
        "false": false,
        "missed": missed,
    }
    if part == "regressions":
        rates |= {
            "culprit_in_range": _ratio(t["in_range"], found),
            "mean_range": _ratio(t["width"], found),
        }
    return rates


def score_many(runs: Iterable[tuple[History, Answers]]) -> Scores:
    """Pools the counts of several histories before taking rates."""
    totals: dict[str, Tally] = defaultdict(Counter)
    for history, answers in runs:
        if answers.flaky is not None:
            totals["flaky"].update(_flaky(history, answers.flaky))
        if answers.pr_failures is not None:
            totals["pr"].update(_pull_requests(history, answers.pr_failures))
        if answers.bad_runners is not None:
            bad = set(history.truth.bad_runners)
            totals["runners"].update(_sets(set(answers.bad_runners), bad))
        if answers.regressions is not None:
            totals["regressions"].update(_regressions(history, answers.regressions))
        if answers.slowdowns is not None:
            totals["slowdowns"].update(_slowdowns(history, answers.slowdowns))
    return {part: _rates(part, tally) for part, tally in totals.items()}


def score(history: History, answers: Answers) -> Scores:
    return score_many([(history, answers)])
