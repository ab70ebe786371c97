"""Describes each wrong answer about a simulated history, with the truth.

Regressions and slowdowns are put to the scorer one at a time, so that its tolerances apply.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from simulation.model import History, Regression, Slowdown
from simulation.scoring import GATE_EXCUSES, Answers, score


def mistakes(history: History, answers: Answers) -> Iterator[str]:
    yield from flaky_mistakes(history, answers)
    yield from regression_mistakes(history, answers)
    yield from runner_mistakes(history, answers)
    yield from slowdown_mistakes(history, answers)
    yield from push_mistakes(history, answers)


def commit_name(history: History, sha: str) -> str:
    return f"commit {[commit.sha for commit in history.commits].index(sha)} ({sha[:7]})"


def with_truth(history: History, **truth: Any) -> History:
    return replace(history, truth=replace(history.truth, **truth))


def flaky_mistakes(history: History, answers: Answers) -> Iterator[str]:
    truth = history.truth
    called = answers.flaky or set()
    for test, device in sorted(called - truth.flaky.keys() - truth.flaky_fix_unproven):
        yield f"false flaky: {test} on {device} is not flaky at the tip"
    for test, device in sorted(truth.flaky_observable - called):
        yield f"missed flaky: {test} on {device} fails {truth.flaky[test, device]:.1%} of tries"


def regression_mistakes(history: History, answers: Answers) -> Iterator[str]:
    def rates(known: History, claims: list[Any]) -> Any:
        return score(known, Answers(regressions=claims))["regressions"]

    def span(event: Regression) -> str:
        end = commit_name(history, event.fixed_by) if event.fixed_by else "the end"
        return f"from {commit_name(history, event.first_bad)} until {end}"

    events = history.truth.regressions
    for claim in answers.regressions or []:
        if rates(history, [claim])["false"]:
            test, device, _, first_bad = claim
            real = [span(event) for event in events if test in event.tests]
            yield (
                f"false regression: {test} on {device} at {commit_name(history, first_bad)}; "
                f"it broke {' and '.join(real) or 'nowhere'}, and here it flakes at "
                f"{history.truth.flaky.get((test, device), 0):.1%}"
            )
    for event in events:
        if rates(with_truth(history, regressions=[event]), answers.regressions or [])["missed"]:
            yield (
                f"missed regression: {event.tests[0]} and {len(event.tests) - 1} more "
                f"on {', '.join(event.devices)}, {span(event)}"
            )


def runner_mistakes(history: History, answers: Answers) -> Iterator[str]:
    bad = history.truth.bad_runners
    called = answers.bad_runners or set()
    for runner in sorted(called - bad.keys()):
        yield f"false bad runner: {runner} was never bad"
    for runner in sorted(bad.keys() - called):
        start, end = bad[runner]
        runs = sum(r.runner == runner and start <= r.start_time < end for r in history.reports)
        yield f"missed bad runner: {runner} was bad for {runs} runs"


def slowdown_mistakes(history: History, answers: Answers) -> Iterator[str]:
    def rates(known: History, claims: list[Any]) -> Any:
        return score(known, Answers(slowdowns=claims))["slowdowns"]

    def change(step: Slowdown) -> str:
        return f"took {step.factor} times as long from {commit_name(history, step.first_slow)}"

    steps = {(step.test, step.device): step for step in history.truth.slowdowns}
    for claim in answers.slowdowns or []:
        if rates(history, [claim])["false"]:
            test, device, first_slow = claim
            real = change(steps[test, device]) if (test, device) in steps else "never slowed"
            said = commit_name(history, first_slow)
            yield f"false slowdown: {test} on {device} at {said}; it {real}"
    for step in steps.values():
        if rates(with_truth(history, slowdowns=[step]), answers.slowdowns or [])["missed"]:
            yield f"missed slowdown: {step.test} on {step.device} {change(step)}"


def push_mistakes(history: History, answers: Answers) -> Iterator[str]:
    """Leaves out the pushes that knowing every cause would hold too."""
    excuses = set(GATE_EXCUSES)
    for question in history.questions:
        keys = [(question.sha, *cell) for cell in question.failures]
        real = {key: history.truth.pr_failures[key] for key in keys}
        said = {key: (answers.pr_failures or {}).get(key, "unknown") for key in keys}
        is_let_through = set(said.values()) <= excuses
        if is_let_through and "new" in real.values():
            verdict = f"guilty push let through ({history.truth.pr_breakages[question.sha]})"
            wrong = [key for key in keys if real[key] == "new"]
        elif not is_let_through and set(real.values()) <= excuses:
            verdict = "innocent push held"
            wrong = [key for key in keys if said[key] not in excuses]
        else:
            continue
        confusions = Counter(f"{real[key]} called {said[key]}" for key in wrong)
        summary = ", ".join(f"{count} {confusion}" for confusion, count in confusions.items())
        _, test, device = wrong[0]
        push = f"pull {question.pr} at {question.sha[:7]}"
        yield f"{verdict}: {push}, {summary}, such as {test} on {device}"
