//! Finds the errors in what a test printed, for runners that only say that it failed: CTest, lit, Go
//! and Bazel. The program inside may use any framework.

use std::sync::LazyLock;

use regex::Regex;

use super::python::Raised;
use super::vocabulary::says_nothing;
use super::{Errors, gtest};
use crate::text::pattern;

/// A line that states an error by itself. The group that matches is the error.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:ERROR|WARNING): (\w+Sanitizer: [\w -]+?)(?: on | \(|$)",
        r"|(Assertion [`'].*' failed)|(Assertion failed: .*)|(Check failed: .*)",
        r"|^(?:\S+: )?(?:fatal |runtime )?(error(?:\[E\d+\]| [A-Z]+\d+)?: .*)",
        r"|(undefined reference to .*)|^(LLVM ERROR: .*)|^(UNREACHABLE executed)",
        r"|^\s*what\(\): +(.*)|^(panic: .*?)(?: \[recovered.*)?$",
        r"|^\s*\S+\.go:\d+(?::\d+)?: (\S.*)|^\s+Error: +\t(.*)",
    ))
});

/// A line whose error is on the next: Catch2's and Rust's.
static HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\S+:\d+: )?FAILED:$|^thread '.*panicked at \S+$"));

/// The failure of one test of a program. The group that matches is its name.
static INNER_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\[  FAILED  \] (\S+\.[^\s,]+)|^\s*--- FAIL: (\S+)|^FAILED (\S+::\S+)",
        r"|^(?:FAIL|ERROR): (\w+) \(|^test (\S+) \.\.\. FAILED",
    ))
});

/// A sign that a program ran more than one test.
static SEVERAL_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\[==========\] (?:Running )?\d+ tests |^(?:Ran|running|collected) \d+ (?:tests|items)",
    )
});

/// What runners and shells print around a test's own output.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:[#$+] |RUN: |: 'RUN|=== |--- |\[[ =-]|at \S|exec \$|Executing tests from |Script:",
        r"|Command Output |Generated test\.log|\[… \d+ bytes cut|<end of output>|FAIL\s)",
    ))
});

static ERROR_WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)error|fail|fatal|assert|exception|mismatch|abort|fault\b|cannot|could not|unable to",
        r"|not found|expected|invalid|wrong|incorrect|timed out",
    ))
});

/// How a test ended, where that says more than that it failed.
static CRASH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?im)^(?:(?<timeout>timeout|timed out)\b|(?<segv>segfault$|exit code: (?:-11|139)$)",
        r"|(?<abort>(?:child|subprocess) aborted$|exit code: (?:-6|134)$)|(?<illegal>illegal$|exit code: (?:-4|132)$)",
        r"|(?<fpe>numerical$|exit code: (?:-8|136)$)|(?<pass>exit code: 0$)",
        r"|(?<unended>the test began and never ended))",
    ))
});
const CRASHES: [(&str, &str); 7] = [
    ("timeout", "Reached its time limit"),
    ("segv", "Segmentation fault"),
    ("abort", "Aborted (SIGABRT)"),
    ("illegal", "Illegal instruction"),
    ("fpe", "Floating-point exception"),
    ("pass", "Passed, though it is expected to fail"),
    ("unended", "Began and never ended"),
];

/// The errors of a failure whose first line, `stated`, is only a status. `reported` is the rest of
/// what the runner wrote of it, and `output` what the test printed.
pub fn search(stated: &str, reported: [&str; 2], output: &str) -> Errors {
    let text = [reported[0], reported[1], output].join("\n");
    let mut found = errors(&text, |_| false);
    // lit gives its time limit on the line after the exit code.
    let status = [stated].into_iter().chain(reported[1].lines().take(2));
    found.lines.extend(crash(&Vec::from_iter(status).join("\n")).map(Into::into));
    if found.lines.is_empty() {
        found.lines.extend(likeliest_line(&own_lines(&text)));
        found.is_guess = !found.lines.iter().any(|line| ERROR_WORD.is_match(line));
    }
    found
}

fn crash(status: &str) -> Option<&'static str> {
    let found = CRASH.captures(status)?;
    CRASHES.iter().find(|(group, _)| found.name(group).is_some()).map(|&(_, name)| name)
}

/// Every error that a known framework or tool states in a text. `is_location` tells the lines,
/// besides `file:line: Failure`, that start one of GoogleTest's.
pub fn errors(text: &str, is_location: fn(&str) -> bool) -> Errors {
    let lines = own_lines(text);
    let mut found = Errors::default();
    let mut running = None;
    let mut tests_begun = 0;
    for (at, &line) in lines.iter().enumerate() {
        let rest = &lines[at + 1..];
        if let Some(name) = line.strip_prefix("[ RUN      ] ").or(line.strip_prefix("=== RUN ")) {
            running = line.starts_with('[').then_some(name);
            tests_begun += 1;
        } else if let Some(name) = matched_group(&INNER_FAILURE, line) {
            found.inner_tests.push(name.into());
            running = None;
        } else if line.starts_with("[       OK ]") || line.starts_with("[  SKIPPED ]") {
            running = None;
        } else if SEVERAL_TESTS.is_match(line) {
            tests_begun += 2;
        } else if line.ends_with(": Failure") || is_location(line) {
            found.lines.extend(gtest::assertion(rest));
        } else if HEADING.is_match(line) {
            let mut next = rest.iter().take(3).map(|line| line.trim());
            found.lines.extend(next.find(|line| is_telling(line)).map(Into::into));
        } else if let Some(raised) = Raised::starting_at(&lines, at) {
            found.lines.push(raised.error());
        } else if let Some(error) = matched_group(&ERROR, line) {
            found.lines.push(with_filecheck_pattern(error, rest));
        }
    }
    // The test that never ended is the one that crashed.
    found.inner_tests.extend(running.map(Into::into));
    if tests_begun < 2 && found.inner_tests.iter().all(|test| *test == found.inner_tests[0]) {
        found.inner_tests.clear();
    }
    found
}

fn matched_group<'a>(regex: &Regex, line: &'a str) -> Option<&'a str> {
    let groups = regex.is_match(line).then(|| regex.captures(line))??;
    Some(groups.iter().skip(1).flatten().next()?.as_str())
}

/// FileCheck words all its errors alike, and quotes the line that it looked for on the next.
fn with_filecheck_pattern(error: &str, rest: &[&str]) -> String {
    match rest.first().and_then(|line| line.split_once(": ")) {
        Some((_, wanted)) if error.ends_with(" found in input") => format!("{error}: {wanted}"),
        _ => error.into(),
    }
}

/// The lines of a text, without lit's margin and its echo of each command.
fn own_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut is_command = false;
    let mut in_script = false;
    for line in text.lines() {
        in_script = line == "Script:" || (in_script && !line.starts_with("Exit Code"));
        if !is_command && !in_script {
            lines.push(line.strip_prefix("# | ").unwrap_or(line).trim_end());
        }
        is_command = line.starts_with("# RUN: at line");
    }
    lines
}

fn is_telling(line: &str) -> bool {
    !FRAME.is_match(line) && !says_nothing(line)
}

/// The first line that sounds like an error, or else the last thing that the test said.
fn likeliest_line(lines: &[&str]) -> Option<String> {
    let mut telling = lines.iter().map(|line| line.trim()).filter(|line| is_telling(line));
    let error = telling.clone().find(|line| ERROR_WORD.is_match(line));
    error.or_else(|| telling.next_back()).map(Into::into)
}
