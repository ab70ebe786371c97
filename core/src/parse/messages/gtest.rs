//! GoogleTest's assertions, whose first line is only a place in the source.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{first_line, pattern};

/// How a JUnit report starts a failure. The console adds `: Failure`.
static LOCATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:unknown file|[^:]*(?::[^:]+)?\.(?:c|cc|cpp|cxx|cu|cuh|hip|h|hh|hpp|inc|mm)(?::\d+|\(\d+\)))$",
    )
});

pub fn is_location(line: &str) -> bool {
    LOCATION.is_match(line.strip_suffix(": Failure").unwrap_or(line))
}

/// Whether a failure was written by GoogleTest itself, to a report or to the console.
pub fn is_report(message: &str, trace: &str) -> bool {
    is_location(first_line(message)) || trace.contains(": Failure\n")
}

/// The assertion in the lines that follow a location, without the values that it met.
pub fn assertion(lines: &[&str]) -> Option<String> {
    let mut lines = lines.iter().map(|line| line.trim()).take_while(|line| !ends_message(line));
    let first = lines.next()?;
    Some(if first.starts_with("Expected equality of these values") {
        let sides = lines.filter(|line| !line.starts_with("Which is:")).take(2);
        format!("Expected equality: {}", Vec::from_iter(sides).join(" == "))
    } else if let Some(expression) = first.strip_prefix("Value of: ") {
        let expected = lines.find_map(|line| line.strip_prefix("Expected: "));
        expected.map_or(first.into(), |expected| format!("Expected {expression} to be {expected}"))
    } else if first == "Failed" {
        lines.next().unwrap_or(first).into()
    } else {
        let stated = first.split(", actual: ").next().unwrap_or(first);
        stated.trim_end_matches(", where").into()
    })
}

fn ends_message(line: &str) -> bool {
    line.is_empty() || line.starts_with("[  FAILED  ]") || is_location(line)
}
