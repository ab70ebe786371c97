"""A simulated report as a file."""

import xml.etree.ElementTree as ET
from collections import Counter, defaultdict
from datetime import UTC, datetime

from simulation.model import Report


def to_junit(report: Report) -> bytes:
    """JUnit XML; retries are written as Surefire's flakyFailure and rerunFailure."""
    root = ET.Element("testsuites", name=report.job)
    suites = defaultdict(list)
    for case in report.cases:
        suites[case.test.split("::")[0]].append(case)
    started = datetime.fromtimestamp(report.start_time, UTC)
    for classname, cases in suites.items():
        count = Counter(case.status for case in cases)
        suite = ET.SubElement(
            root,
            "testsuite",
            name=classname,
            tests=str(len(cases)),
            failures=str(count["failed"]),
            errors="0",
            skipped=str(count["skipped"]),
            time=f"{sum(c.duration for c in cases):.3f}",
            hostname=report.runner,
            timestamp=started.strftime("%Y-%m-%dT%H:%M:%SZ"),
        )
        for case in cases:
            node = ET.SubElement(
                suite,
                "testcase",
                classname=classname,
                name=case.test.split("::")[1],
                time=f"{case.duration:.3f}",
            )
            if case.status == "skipped":
                ET.SubElement(node, "skipped", message=f"not supported on {report.device}")
            for i, failure in enumerate(case.failures):
                tag = (
                    "flakyFailure"
                    if case.status == "passed"
                    else "rerunFailure"
                    if i
                    else "failure"
                )
                child = ET.SubElement(node, tag, message=failure.message)
                is_first = tag == "failure"
                (child if is_first else ET.SubElement(child, "stackTrace")).text = failure.trace
                if failure.output:
                    ET.SubElement(node if is_first else child, "system-out").text = failure.output
    return bytes(ET.tostring(root, encoding="utf-8", xml_declaration=True))
