//! hip-tests: a YAML file per group of tests, which uses the anchors of `definitions.yaml`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::file::{File, name_in};
use super::yaml::{self, Spanned};
use super::{Kind, Listing, Malformed};

pub const DEFINITIONS: &str = "definitions.yaml";

type Groups = BTreeMap<String, Option<BTreeMap<String, Option<TestEntry>>>>;

#[derive(Deserialize)]
struct TestEntry {
    disabled: Option<Vec<Spanned<String>>>,
}

pub fn read(file: &File, all: &[File], listing: &mut Listing) -> Result<(), Malformed> {
    if name_in(&file.path) == DEFINITIONS {
        let parsed = yaml::parse::<IgnoredAny>(&file.text);
        return parsed.map(drop).map_err(|(line, reason)| file.malformed(line, &reason));
    }
    let definitions = definitions_for(file, all);
    let front = as_list_item(definitions.map_or("", |definitions| &definitions.text));
    let front_lines = front.lines().count();
    let text = front + &as_list_item(&file.text);
    let locate = |line: usize| match definitions {
        Some(definitions) if line <= front_lines => (definitions, line.saturating_sub(1).max(1)),
        _ => (file, line.saturating_sub(front_lines + 1).max(1)),
    };
    let (_, groups): (IgnoredAny, Option<Groups>) = yaml::parse(&text).map_err(|(line, why)| {
        let lacks_anchors = definitions.is_none() && why.contains("unknown");
        let hint =
            if lacks_anchors { "; import the folder that holds definitions.yaml" } else { "" };
        let (file, line) = locate(line);
        file.malformed(line, &format!("{why}{hint}"))
    })?;

    let tests: Vec<_> =
        groups.into_iter().flat_map(Groups::into_values).flatten().flatten().collect();
    listing.tests += tests.len();
    let mut disabled: Vec<_> =
        tests.into_iter().filter_map(|(test, entry)| Some((test, entry?.disabled?))).collect();
    disabled.sort_by_key(|(_, places)| places.first().map(yaml::line_of));
    let lines: Vec<&str> = text.lines().collect();
    for (test, places) in &disabled {
        for place in places {
            let comments = yaml::comments_on(&lines, yaml::line_of(place), "disabled:");
            let comments = in_scope(&comments, &place.value, places);
            let (file, line) = locate(yaml::line_of(place));
            let found = file.expectation(line, test, Kind::Disabled, &place.value, &comments);
            listing.expectations.push(found);
        }
    }
    Ok(())
}

/// The nearest in the file's folder or above it.
fn definitions_for<'a>(file: &File, all: &'a [File]) -> Option<&'a File> {
    let serves = |other: &&File| {
        name_in(&other.path) == DEFINITIONS
            && file.path.starts_with(other.path.trim_end_matches(DEFINITIONS))
    };
    all.iter().filter(serves).max_by_key(|definitions| definitions.path.len())
}

/// As items of one list, two files share anchors but not keys. This adds one line at the top.
fn as_list_item(text: &str) -> String {
    let is_marker = |line: &str| matches!(line.split_whitespace().next(), Some("---" | "..."));
    let content = text.lines().map(|line| if is_marker(line) { "" } else { line });
    std::iter::once("-\n").chain(content.flat_map(|line| ["  ", line, "\n"])).collect()
}

/// A comment that starts with `(amd_linux)` is about that platform, as are the lines after it.
/// Where the list does not have that platform, the comment is about its architectures.
fn in_scope<'a>(comments: &[&'a str], place: &str, listed: &[Spanned<String>]) -> Vec<&'a str> {
    let is_meant = |named: &str| {
        named == place
            || place.starts_with("gfx") && listed.iter().all(|other| other.value != named)
    };
    let mut applies = true;
    let keep = |&comment: &&'a str| {
        let Some((scope, text)) = split_scope(comment) else { return applies.then_some(comment) };
        applies = scope.split(',').map(str::trim).any(is_meant);
        applies.then_some(text)
    };
    comments.iter().filter_map(keep).collect()
}

fn split_scope(comment: &str) -> Option<(&str, &str)> {
    let (scope, text) = comment.trim_start().strip_prefix('(')?.split_once(')')?;
    ["amd_", "nvidia_", "gfx"].iter().any(|start| scope.starts_with(start)).then_some((scope, text))
}

/// The names that a reported case may have in a list. Catch2 adds ` - type` to a template's name
/// and `/section` to a section's.
pub fn listed_names(name: &str) -> impl Iterator<Item = &str> {
    let ends = name.match_indices(" - ").chain(name.match_indices('/'));
    ends.map(|(end, _)| &name[..end]).chain([name])
}
