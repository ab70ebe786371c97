"""How pytest, GoogleTest, CTest and lit word a failure. Each suite uses one of them."""

import random
import uuid
from collections.abc import Callable
from typing import NamedTuple

from simulation.model import Failure


class Symptom(NamedTuple):
    """One kind of error. Its texts are templates for values that differ each time."""

    exception: str
    text: str
    numpy: str = ""  # what numpy adds to its heading, if it is a comparison of arrays
    gtest: str = ""  # the assertion that catches it, if it is not thrown


SYMPTOMS = {
    "mismatch": Symptom(
        "AssertionError",
        "{n} of 4096 elements differ, by up to {x:.3e}",
        "Mismatched elements: {n} / 4096\nMax absolute difference among violations: {x:.3e}",
        "The difference between out[i] and ref[i] is {x:.6f}, which exceeds tolerance, where\n"
        "out[i] evaluates to {n},\nref[i] evaluates to {m}, and\ntolerance evaluates to 0.001.",
    ),
    "nan": Symptom(
        "AssertionError",
        "output has {n} NaN values, first at index {m}",
        "nan location mismatch:\n ACTUAL: array([{x:.3f}, nan])",
        "Value of: std::isnan(out[i])\n  Actual: true\nExpected: false",
    ),
    "shape": Symptom(
        "ValueError",
        "shapes [{n}, {m}] and [{m}] do not broadcast",
        "(shapes ({n}, {m}), ({m},) mismatch)",
        "Expected equality of these values:\n  out.size()\n    Which is: {n}\n"
        "  ref.size()\n    Which is: {m}",
    ),
    "race": Symptom(
        "AssertionError",
        "event {uuid} signalled early: expected {n}, got {m}",
        gtest="Expected: (event.ticks()) >= (deadline), actual: {m} vs {n}",
    ),
    "timeout": Symptom("TimeoutError", "no result after {x:.2f}s (pid {n})"),
    "memory": Symptom("RuntimeError", "out of memory allocating {n} MiB at 0x{address:012x}"),
    "cache": Symptom("OSError", "cannot lock /tmp/kernels-{word}/module_{n}.bin"),
    "compile": Symptom("CompileError", "dispatch_{m}.mlir:{n}:7: failed to legalize operation"),
    "fault": Symptom("RuntimeError", "illegal memory access at 0x{address:012x} in queue {m}"),
    "ecc": Symptom("RuntimeError", "uncorrectable ECC error in bank {m} at 0x{address:012x}"),
    "hang": Symptom("RuntimeError", "GPU hang: ring timeout, signaled seq={n}, emitted seq={m}"),
    "lost": Symptom("RuntimeError", "device lost while waiting on fence 0x{address:012x}"),
}


def as_pytest(symptom: Symptom, suite: str, line: int) -> Failure:
    message = f"{symptom.exception}: {symptom.text}"
    if symptom.numpy:
        message = f"AssertionError: \nNot equal to tolerance rtol=1e-05, atol=0\n\n{symptom.numpy}"
    marked = "\n".join(f"E       {text}" for text in message.splitlines())
    trace = f">       check(run(inputs))\n{marked}\n\n{suite}.py:{line}: {symptom.exception}"
    return Failure(symptom.text, message, trace)


def as_gtest(symptom: Symptom, suite: str, line: int) -> Failure:
    thrown = f'C++ exception with description "{symptom.text}" thrown in the test body.'
    text = f"{suite}.cpp:{line}\n{symptom.gtest}" if symptom.gtest else f"unknown file\n{thrown}"
    return Failure(symptom.text, text, text)


def as_ctest(symptom: Symptom, suite: str, line: int) -> Failure:
    printed = as_gtest(symptom, suite, line).message.replace("\n", ": Failure\n", 1)
    output = f"[ RUN      ] Kernel.Run\n{printed}\n[  FAILED  ] Kernel.Run ({line} ms)"
    return Failure(symptom.text, "Failed", output=output)


def as_lit(symptom: Symptom, suite: str, line: int) -> Failure:
    printed = f"# RUN: at line 1\nrun-module {suite}.mlir\n# | {suite}.mlir:{line}:1: error: "
    trace = f"Exit Code: 1\n\nCommand Output (stdout):\n--\n{printed}{symptom.text}\n--"
    return Failure(symptom.text, "", trace)


Runner = Callable[[Symptom, str, int], Failure]
RUNNERS: tuple[Runner, ...] = (as_pytest, as_gtest, as_ctest, as_lit)
SUITES = (
    "matmul",
    "conv",
    "attention",
    "reduce",
    "fft",
    "sort",
    "scatter",
    "norm",
    "runtime",
    "allocator",
    "collective",
    "quantize",
)


def failure(rng: random.Random, name: str, test: str) -> Failure:
    """One try of a test that fails with the symptom of this name. Its line moves, as code does."""
    values = {
        "n": rng.randint(1, 4000),
        "m": rng.randint(0, 64),
        "x": rng.uniform(0.001, 90),
        "address": rng.getrandbits(47),
        "uuid": uuid.UUID(int=rng.getrandbits(128)),
        "word": "".join(rng.choices("abcdefghijklmnopqrstuvwxyz0123456789", k=8)),
    }
    symptom = Symptom(*(template.format_map(values) for template in SYMPTOMS[name]))
    suite = test.split("::")[0].removeprefix("tests.")
    runner = RUNNERS[SUITES.index(suite) % len(RUNNERS)]
    return runner(symptom, suite, rng.randint(10, 900))
