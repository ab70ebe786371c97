//! lit: each test is a file, with `XFAIL:`, `UNSUPPORTED:` and `REQUIRES:` in its comments.

use std::sync::LazyLock;

use regex::Regex;

use super::file::{File, name_in};
use super::reasons::MAX_COMMENTS;
use super::{EVERYWHERE, Kind, Listing, Malformed, features};
use crate::text::pattern;

/// Each suite chooses its suffixes in Python, which is not read.
const SUFFIXES: &[&str] = &[
    "c", "cc", "cl", "cpp", "cu", "cxx", "f", "f90", "glsl", "hip", "hlsl", "ll", "m", "metal",
    "mir", "mlir", "mm", "ptx", "py", "rs", "s", "spt", "spvasm", "swift", "td", "test", "txt",
    "yaml",
];

/// lit takes the first of its keywords on a line, wherever it stands.
static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(RUN:|XFAIL:|UNSUPPORTED:|REQUIRES:|(?:RE)?DEFINE:|ALLOW_RETRIES:|END\.$)(.*)")
});
static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?://+|#+|;+|!+|--)(?:\s+(.*)|$)"));
/// What other tools read, and licence headers.
static NOT_PROSE: LazyLock<Regex> = LazyLock::new(|| pattern(r"CHECK[A-Z0-9_-]*:|SPDX-|==="));
/// `XFAIL-TRACKER: url`, by which a suite says which line a ticket is about.
static NOTE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(XFAIL|UNSUPPORTED|REQUIRES)-[A-Z]+:(.*)"));

struct Directive<'a> {
    keyword: &'a str,
    value: String,
    first_line: usize,
    last_line: usize,
}

pub fn wants(path: &str) -> bool {
    let name = name_in(path).to_lowercase();
    name.rsplit_once('.').is_some_and(|(_, suffix)| SUFFIXES.contains(&suffix))
        && !name.starts_with("lit.")
        && name != "cmakelists.txt"
        && !path.split('/').any(|folder| matches!(folder, "Inputs" | "Output"))
}

pub fn read(file: &File, listing: &mut Listing) -> Result<(), Malformed> {
    let directives = directives(file);
    if !directives.iter().any(|directive| directive.keyword == "RUN:") {
        return Ok(());
    }
    listing.tests += 1;
    let lines: Vec<&str> = file.text.lines().collect();
    for directive in &directives {
        let Directive { keyword, ref value, first_line, .. } = *directive;
        let kind = match keyword {
            "XFAIL:" => Kind::Xfail,
            "UNSUPPORTED:" | "REQUIRES:" => Kind::Disabled,
            _ => continue,
        };
        let comments = comments_beside(directive, &lines);
        for item in value.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            if !(item == EVERYWHERE && kind == Kind::Xfail) {
                features::evaluate(item, &|_| None).map_err(|reason| {
                    file.malformed(first_line, &format!("{reason} in `{keyword} {item}`"))
                })?;
            }
            let condition =
                if keyword == "REQUIRES:" { features::negate(item) } else { item.into() };
            let found = file.expectation(first_line, &file.path, kind, &condition, &comments);
            listing.expectations.push(found);
        }
    }
    Ok(())
}

/// A backslash at the end continues a directive on the next line with its keyword.
fn directives(file: &File) -> Vec<Directive<'_>> {
    let mut directives: Vec<Directive<'_>> = Vec::new();
    for (line, text) in file.numbered_lines() {
        let Some(parts) = KEYWORD.captures(text.trim_end()) else { continue };
        let (_, [keyword, value]) = parts.extract();
        match directives.last_mut() {
            _ if keyword == "END." => break,
            Some(open) if open.keyword == keyword && open.value.ends_with('\\') => {
                open.value.truncate(open.value.trim_end_matches(['\\', ' ']).len());
                open.value.push_str(value);
                open.last_line = line;
            }
            _ => directives.push(Directive {
                keyword,
                value: value.into(),
                first_line: line,
                last_line: line,
            }),
        }
    }
    directives
}

/// Notes that name the directive's keyword, or else the prose above it, or else that below it.
fn comments_beside<'a>(directive: &Directive<'_>, lines: &[&'a str]) -> Vec<&'a str> {
    let prose = |line: &&'a str| {
        let text = COMMENT.captures(line)?.get(1)?.as_str();
        (!text.is_empty() && !KEYWORD.is_match(text) && !NOT_PROSE.is_match(text)).then_some(text)
    };
    let before = &lines[..directive.first_line - 1];
    let after = &lines[directive.last_line..];
    let above = before.iter().rev().map_while(prose).take(MAX_COMMENTS);
    let mut above: Vec<&str> = above.take_while(|text| !NOTE.is_match(text)).collect();
    above.reverse();
    let mut below: Vec<&str> = after.iter().map_while(prose).take(MAX_COMMENTS).collect();
    let own_note = |text: &&'a str| {
        let (_, [keyword, note]) = NOTE.captures(text)?.extract();
        directive.keyword.starts_with(keyword).then_some(note)
    };
    let notes: Vec<&str> = below.iter().filter_map(own_note).collect();
    // Prose that runs into another directive is about that one.
    if after.get(below.len()).is_some_and(|line| KEYWORD.is_match(line)) {
        below.clear();
    }
    [notes, above, below].into_iter().find(|comments| !comments.is_empty()).unwrap_or_default()
}

/// A path as lit's JUnit spells it, where a folder has no dots.
pub fn as_reported(path: &str) -> String {
    match path.rsplit_once('/') {
        Some((folder, name)) => format!("{}/{name}", folder.replace('.', "_")),
        None => path.into(),
    }
}

/// The paths that a reported test may have. Its suite is `Suite.folder`, or `Suite.Suite` at the top.
pub fn reported_paths(suite: &str, name: &str) -> Vec<String> {
    let Some((suite, folder)) = suite.split_once('.') else { return Vec::new() };
    let at_top = (suite == folder).then(|| name.to_owned());
    at_top.into_iter().chain([format!("{folder}/{name}")]).collect()
}
