"""Scores Steady's judgements of simulated CI histories, beside the usual rules.

Run it through `scripts/benchmark judgement`. Each history goes through a real server in order of
arrival, and each red push is asked about at the time.
"""

import argparse
import json
import tempfile
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from mistakes import mistakes
from serving import Connection, Server, running
from simulation import scoring
from simulation.baselines import BASELINES
from simulation.jobs import simulate
from simulation.junit import to_junit
from simulation.model import History, Report, Size
from simulation.scoring import Answers, Scores

Item = dict[str, Any]

PARTS = ("flaky", "regressions", "runners", "slowdowns")
SIZES = {
    "default": Size(),
    "hard": Size(single_runner_targets=3, high_rate_share=0.3, failing_tests=3),
}


class Project:
    """One project's API, over one connection."""

    def __init__(self, server: Server, name: str) -> None:
        self.connection = Connection(server)
        self.root = f"/api/v1/projects/{name}"

    def upload(self, parameters: dict[str, object], report: bytes) -> None:
        self.connection.ask(f"{self.root}/reports?{urlencode(parameters)}", report)

    def items(self, route: str) -> Iterator[Item]:
        url = f"{self.root}/{route}?limit=1000"
        while url:
            page = json.loads(
                self.connection.ask(urlsplit(url)._replace(scheme="", netloc="").geturl())
            )
            yield from page["items"]
            url = page["next"]

    def about_tests(self, route: str) -> Iterator[tuple[str, str, Item]]:
        """The items that have a test, each after the simulator's names for its test and target."""
        for item in self.items(route):
            if test := item["test"]:
                yield f"{test['suite']}::{test['name']}", item["target"]["device"], item


def run_parameters(report: Report) -> dict[str, object]:
    parameters = {
        "commit": report.sha,
        "parent": report.parent_sha,
        "committed_at": datetime.fromtimestamp(report.commit_time, UTC).isoformat(),
        "title": report.title,
        "branch": report.branch,
        "pr": report.pr,
        "base": report.base_sha,
        "job": report.job,
        "os": report.os,
        "cpu": report.cpu,
        "device": report.device,
        "backend": report.backend,
        "runner": report.runner,
        "attempt": report.attempt,
        "started_at": datetime.fromtimestamp(report.start_time, UTC).isoformat(),
        "state": "cancelled" if report.cancelled else None,
    }
    return {name: value for name, value in parameters.items() if value is not None}


def replay(history: History, project: Project) -> Answers:
    causes = {}
    for report, question in scoring.replay(history):
        project.upload(run_parameters(report), to_junit(report))
        if question:
            project.connection.settle()
            for test, device, item in project.about_tests(f"commits/{question.sha}/failures"):
                causes[question.sha, test, device] = item["cause"]
    project.connection.settle()
    return Answers(
        pr_failures=causes,
        flaky={(test, device) for test, device, _ in project.about_tests("flaky")},
        bad_runners={item["name"] for item in project.items("runners") if item["bad_periods"]},
        regressions=[
            (test, device, item["last_good"], item["first_bad"])
            for test, device, item in project.about_tests("regressions")
        ],
        slowdowns=[
            (test, device, item["first_slow"])
            for test, device, item in project.about_tests("slowdowns")
        ],
    )


def ask_steady(history: History, args: argparse.Namespace) -> Answers:
    # A new name each time, since a database given by --database outlives the server.
    name = f"simulated/seed-{history.seed}-{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryDirectory() as folder:
        if args.strict:
            Path(folder, "steady.toml").write_text(f'[projects."{name}"]\nstrict = true\n')
        with running(args.steady.resolve(), args.database or "steady.db", folder) as server:
            return replay(history, Project(server, name))


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    print()
    for row in [headings, ["---"] * len(headings), *rows]:
        print(f"| {' | '.join(row)} |")


def f1_cell(rates: dict[str, Any] | None) -> str:
    if not rates or rates["f1"] is None:
        return "-"
    return "{f1:.3f} ({found}/{false}/{missed})".format_map(rates)


def share_cell(share: float | None, total: int) -> str:
    # The scorer gives shares to three places, which fixes a count only below 1,000.
    about = "" if total < 1000 else "about "
    return "-" if share is None else f"{share:.1%} ({about}{round(share * total)} of {total})"


def print_scores(scores: dict[str, Scores]) -> None:
    print_table(
        ["F1 (found/false/missed)", *(part.capitalize() for part in PARTS)],
        [
            [rule, *(f1_cell(parts.get(part)) for part in PARTS)]
            for rule, parts in scores.items()
            if parts.keys() & PARTS
        ],
    )
    pushes = {rule: parts["pr"] for rule, parts in scores.items() if "pr" in parts}
    print_table(
        ["Red pushes, at the time", "Guilty let through", "Innocent held"],
        [
            [
                rule,
                share_cell(rates["waved_through_gate"], rates["guilty"]),
                share_cell(rates["innocent_held_gate"], rates["innocent"]),
            ]
            for rule, rates in pushes.items()
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steady", type=Path, required=True, help="the binary")
    parser.add_argument("--seeds", type=int, nargs="+", default=[901, 902, 903, 904, 905])
    parser.add_argument("--settings", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--strict", action="store_true", help="judge pulls in strict mode")
    parser.add_argument("--database", help="a postgres:// URL or an absolute path")
    parser.add_argument("--explain", action="store_true", help="list the wrong answers")
    args = parser.parse_args()
    for setting in args.settings:
        histories = [simulate(seed, SIZES[setting]) for seed in args.seeds]
        answered = [(history, ask_steady(history, args)) for history in histories]
        scores = {"Steady, strict" if args.strict else "Steady": scoring.score_many(answered)}
        for name, rule in BASELINES.items():
            scores[name] = scoring.score_many((each, rule(each)) for each in histories)
        print(f"## Simulated histories: {setting} settings, seeds", *args.seeds)
        print_scores(scores)
        if args.explain:
            print()
            for history, answers in answered:
                for mistake in mistakes(history, answers):
                    print(f"- seed {history.seed}, {mistake}")
        print(flush=True)


if __name__ == "__main__":
    main()
