//! Tells a test's runner from the shape of its suite and name.

use std::sync::LazyLock;

use regex::Regex;

use super::{Runner, pytest};
use crate::expectations::Format;
use crate::text::pattern;

/// Each is over the suite, a line break and the name.
static SHAPES: LazyLock<[(Runner, Regex); 3]> = LazyLock::new(|| {
    [
        (Runner::Catch2, r"^\S+\.global\n"),
        (Runner::Nextest, r"^[\w-]+(?:::[\w/-]+)?\n(?:[\w#]+::)+[\w#]+$"),
        // Suites and names in PHP, Java and Go start in lower case.
        (Runner::Gtest, r"^(?:\w+/)?[A-Z]\w*(?:/\w+)?\n[A-Z]\w*(?:/\w+)?$"),
    ]
    .map(|(runner, shape)| (runner, pattern(shape)))
});

/// `None` unless the names have a shape that is typical of just one runner.
pub fn guess_runner(suite: &str, name: &str) -> Option<Runner> {
    if suite == name {
        // jest repeats the name too, but its names are sentences.
        let before_type = name.split_once(" - ").map_or(name, |(template, _)| template);
        return (!name.is_empty() && !before_type.contains(' ')).then_some(Runner::Ctest);
    }
    let is_file = !name.contains(['/', '[', ':']) && Format::Lit.wants(name);
    if is_file && suite.matches('.').count() == 1 && !suite.ends_with(".global") {
        return Some(Runner::Lit);
    }
    if name.starts_with("test")
        && suite.split('.').any(pytest::is_test_module)
        && !suite.contains('/')
    {
        return Some(Runner::Pytest);
    }
    let both = format!("{suite}\n{name}");
    SHAPES.iter().find(|(_, shape)| shape.is_match(&both)).map(|&(runner, _)| runner)
}
