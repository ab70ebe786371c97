//! Mesa: three lists per device, one test or pattern to a line, as deqp-runner reads them.

use regex::RegexBuilder;

use super::file::{File, name_in};
use super::reasons::MAX_COMMENTS;
use super::{EVERYWHERE, Expectation, Kind, Listing, Malformed, Matching};
use crate::text::NAME_BYTES;

/// The most memory that one pattern may compile to.
pub const PATTERN_BYTES: usize = 1 << 20;

const LISTS: [(&str, Kind); 3] =
    [("-fails.txt", Kind::Xfail), ("-flakes.txt", Kind::Flaky), ("-skips.txt", Kind::Disabled)];
const FAILURES: [&str; 5] = ["Fail", "Crash", "Timeout", "Missing", "ExpectedFail"];
/// A list of fails is a file of results, so it can hold these too.
const OTHER_STATUSES: [&str; 6] = ["Pass", "Warn", "Skip", "Flake", "KnownFlake", "UnexpectedPass"];

/// The condition and the kind in a file's name.
pub fn list_named(path: &str) -> Option<(&str, Kind)> {
    let (device, kind) = LISTS
        .iter()
        .find_map(|&(suffix, kind)| Some((name_in(path).strip_suffix(suffix)?, kind)))?;
    Some((if device == "all" { EVERYWHERE } else { device }, kind))
}

/// In a line with no other special character, a dot is only a dot.
pub fn is_plain(pattern: &str) -> bool {
    !pattern.contains(['*', '+', '?', '(', ')', '[', ']', '{', '}', '|', '^', '$', '\\'])
}

/// A comment is the reason for the lines below it, down to a blank line or the next comment.
pub fn read(file: &File, listing: &mut Listing) -> Result<(), Malformed> {
    let Some((condition, kind)) = list_named(&file.path) else { return Ok(()) };
    let mut comments = Vec::new();
    let mut in_paragraph = false;
    for (line, text) in file.numbered_lines() {
        let text = text.trim();
        let content = text.trim_start_matches('#');
        let is_prose = text.starts_with('#') && !content.is_empty();
        if text.is_empty() || is_prose && !in_paragraph {
            comments.clear();
        }
        in_paragraph = is_prose;
        if is_prose && comments.len() < MAX_COMMENTS {
            comments.push(content);
        }
        if text.is_empty() || text.starts_with('#') {
            continue;
        }
        listing.tests += 1;
        if let Some((test, matching)) =
            entry(text, kind).map_err(|why| file.malformed(line, &why))?
        {
            let found = file.expectation(line, test, kind, condition, &comments);
            listing.expectations.push(Expectation { matching, ..found });
        }
    }
    Ok(())
}

fn entry(text: &str, kind: Kind) -> Result<Option<(&str, Matching)>, String> {
    if text.contains(|c: char| c.is_control() && c != '\t') {
        return Err("this is not text; save the list as UTF-8".into());
    }
    let mut fields = text.split(',').map(str::trim);
    let name = fields.next().unwrap_or_default();
    let status = fields.next().unwrap_or_default();
    let is_failure = FAILURES.contains(&status);
    let is_result = !name.is_empty()
        && (is_failure
            || OTHER_STATUSES.contains(&status)
            || status.starts_with("UnexpectedImprovement("));
    match (kind, is_result) {
        (Kind::Xfail, true) => Ok(is_failure.then_some((name, Matching::Exact))),
        (Kind::Xfail, false) => Err("write `name,Fail`, `name,Crash` or `name,Timeout`".into()),
        (_, true) => Err(format!("only a list of fails has statuses; remove `,{status}`")),
        (_, false) => check_pattern(text).map(|()| Some((text, Matching::Regex))),
    }
}

fn check_pattern(pattern: &str) -> Result<(), String> {
    if pattern.len() > NAME_BYTES {
        return Err(format!("the pattern is longer than {NAME_BYTES} bytes; split it"));
    }
    if is_plain(pattern) {
        return Ok(());
    }
    RegexBuilder::new(pattern).size_limit(PATTERN_BYTES).build().map(drop).map_err(|error| {
        // The lines before the last draw the pattern.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("not a regular expression: {cause}")
    })
}
