//! Exceptions, mainly Python's: numpy's and PyTorch's mismatches, and the expression of an `assert`.

use std::sync::LazyLock;

use regex::Regex;

use super::vocabulary::says_nothing;
use crate::text::{first_line, pattern};

static EXCEPTION_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[\w$]+\.)*[A-Z]?[\w$]*(?:Error|Exception|Interrupt):?$"));

/// The heading of a comparison of arrays.
static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"Not equal to tolerance|(?:Arrays|Items|Tensor-likes|Scalars) are not [a-z -]*[a-z]")
});

/// The ways in which arrays can differ, besides by more than the tolerance. The first that fits wins.
static MISMATCHES: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        (r"\(shapes .* mismatch\)", "shapes differ"),
        (r"\(dtypes .* mismatch\)", "dtypes differ"),
        (r"nan location mismatch|[Aa]bsolute difference[a-z ]*: -?nan", "NaN"),
        (r"inf location mismatch|[Aa]bsolute difference[a-z ]*: -?inf", "infinity"),
    ]
    .map(|(source, name)| (pattern(source), name))
});

/// A message that pytest or unittest made of an assertion's values.
static ONLY_VALUES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:AssertionError:? ?)?(?:assert .*|.* (?:[!=]=|is not (?:true|false|None)",
        r"|not (?:less|greater) than|(?:not|unexpectedly) found in)(?: .*)?)?$",
    ))
});

/// The frames of Java's own libraries and of its test frameworks.
const LIBRARY_FRAMES: [&str; 8] = [
    "java.",
    "jdk.",
    "sun.",
    "junit.",
    "org.junit.",
    "org.opentest4j.",
    "org.assertj.",
    "org.testng.",
];

pub fn is_exception_name(text: &str) -> bool {
    EXCEPTION_NAME.is_match(text)
}

pub fn is_traceback(trace: &str) -> bool {
    trace.contains("Traceback (most recent call last)")
}

/// The error that a message states, completed from its trace where the message leaves it open.
pub fn error(kind: &str, message: &str, trace: &str) -> String {
    let first = first_line(message);
    let raised = Raised::last_in(trace);
    // A log gives only the first line of the message, and its traceback the others.
    let whole = match &raised {
        Some(raised) if !message.trim().contains('\n') => &raised.text,
        _ => message,
    };
    if let Some(mismatch) = mismatch(first, whole) {
        return mismatch;
    }
    let source = raised.as_ref().map(|raised| raised.source);
    if let Some(source) = source.filter(|source| is_assertion(source))
        && ONLY_VALUES.is_match(first)
    {
        return source.into();
    }
    if first.is_empty() || is_exception_name(first) {
        let name = if first.is_empty() { kind } else { first.trim_end_matches(':') };
        let mut rest = whole.lines().map(str::trim).filter(|line| !line.is_empty()).skip(1);
        let words = rest.next().filter(|line| !line.starts_with("at "));
        return match (words, own_frame(trace)) {
            (Some(words), _) => format!("{name}: {words}"),
            (None, Some(frame)) if !says_nothing(name) => format!("{name} in {frame}"),
            _ => first.into(),
        };
    }
    first.into()
}

/// The heading of a comparison of arrays, and how they differ.
fn mismatch(first: &str, whole: &str) -> Option<String> {
    let heading = COMPARISON.find(whole)?.as_str();
    let mut text = first.trim_end_matches(['!', ':', ' ']).to_owned();
    if !first.contains(heading) {
        text = format!("{text}: {heading}");
    }
    let way = MISMATCHES.iter().find(|(sign, _)| sign.is_match(whole));
    Some(way.map_or(text.clone(), |(_, name)| format!("{text}: {name}")))
}

/// Whether a line of source is a whole assertion, rather than the start or the end of one.
fn is_assertion(source: &str) -> bool {
    (source.starts_with("assert ") || source.starts_with("self.assert"))
        && source.matches('(').count() == source.matches(')').count()
}

/// The innermost method of a Java trace that is the project's own.
fn own_frame(trace: &str) -> Option<&str> {
    let frames = trace.lines().filter_map(|line| line.trim().strip_prefix("at ")?.split_once('('));
    let mut methods = frames.map(|(method, _)| method.trim());
    methods.find(|method| !LIBRARY_FRAMES.iter().any(|library| method.starts_with(library)))
}

/// An exception in a traceback.
pub struct Raised<'a> {
    /// The line of source that raised it.
    pub source: &'a str,
    /// Its name and all the lines of its message.
    pub text: String,
}

impl<'a> Raised<'a> {
    /// Of chained exceptions, the last is the one that failed the test.
    fn last_in(trace: &'a str) -> Option<Self> {
        if !(trace.contains("\nE ") || trace.starts_with("E ") || is_traceback(trace)) {
            return None;
        }
        let lines = Vec::from_iter(trace.lines().take_while(|line| !line.contains("- Captured ")));
        (0..lines.len()).rev().find_map(|at| Self::starting_at(&lines, at))
    }

    /// The exception whose first line is at an index, in pytest's form or in Python's own.
    pub fn starting_at(lines: &[&'a str], at: usize) -> Option<Self> {
        let is_marked = |line: &str| line == "E" || line.starts_with("E  ");
        let is_indented = |line: &str| line.starts_with("  ");
        let (before, rest) = lines.split_at(at);
        let previous = before.last().copied().unwrap_or_default();
        // Python underlines the part of a line that raised.
        let code = before.iter().rev().filter(|line| line.contains(char::is_alphanumeric));
        if is_marked(rest[0]) && !is_marked(previous) {
            let mut frame = code.clone().take_while(|line| line.starts_with([' ', '>']));
            let source = frame.find_map(|line| line.strip_prefix('>')).or(code.copied().next());
            let text = rest.iter().take_while(|line| is_marked(line)).map(|line| line[1..].trim());
            let text = Vec::from_iter(text).join("\n");
            return Some(Self { source: source.unwrap_or_default().trim(), text });
        }
        let follows_a_frame = !is_indented(rest[0])
            && !rest[0].is_empty()
            && is_indented(previous)
            && code.clone().take(2).any(|line| line.starts_with("  File \""));
        follows_a_frame.then(|| Self {
            source: code.copied().next().unwrap_or_default().trim(),
            text: rest[..rest.len().min(12)].join("\n"),
        })
    }

    pub fn error(&self) -> String {
        let first = first_line(&self.text);
        match mismatch(first, &self.text) {
            Some(mismatch) => mismatch,
            None if is_assertion(self.source) && ONLY_VALUES.is_match(first) => self.source.into(),
            None => first.into(),
        }
    }
}
