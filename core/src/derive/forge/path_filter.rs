//! The `paths` and `paths-ignore` of a workflow's trigger, by which a forge does not start it.
//!
//! What cannot be read for certain filters nothing, so that the workflow is still awaited.

use std::collections::HashMap;

use regex::Regex;
use serde::Deserialize;

use crate::expectations::yaml;

#[derive(Deserialize)]
struct Workflow {
    on: HashMap<String, Option<Trigger>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Trigger {
    Filters {
        paths: Option<Vec<String>>,
        #[serde(rename = "paths-ignore")]
        paths_ignore: Option<Vec<String>>,
    },
    /// Such as the list of a `schedule`.
    Other(serde::de::IgnoredAny),
}

/// Whether a workflow, given as YAML, leaves out an `event` that changes these files.
pub fn leaves_out(workflow: &str, event: &str, files: &[String]) -> bool {
    let trigger =
        yaml::parse::<Workflow>(workflow).ok().and_then(|mut found| found.on.remove(event)?);
    match trigger {
        _ if files.is_empty() => false,
        Some(Trigger::Filters { paths: Some(paths), paths_ignore: None }) => {
            Patterns::new(&paths).is_some_and(|paths| !files.iter().any(|file| paths.hold(file)))
        }
        Some(Trigger::Filters { paths: None, paths_ignore: Some(ignored) }) => {
            Patterns::new(&ignored)
                .is_some_and(|ignored| files.iter().all(|file| ignored.hold(file)))
        }
        _ => false,
    }
}

struct Pattern {
    regex: Regex,
    is_negated: bool,
}

struct Patterns(Vec<Pattern>);

impl Patterns {
    fn new(texts: &[String]) -> Option<Self> {
        let pattern = |text: &String| {
            let glob = text.strip_prefix('!');
            Some(Pattern { regex: compile(glob.unwrap_or(text))?, is_negated: glob.is_some() })
        };
        let patterns: Vec<Pattern> = texts.iter().map(pattern).collect::<Option<_>>()?;
        patterns.iter().any(|pattern| !pattern.is_negated).then_some(Self(patterns))
    }

    /// The last pattern that matches decides.
    fn hold(&self, file: &str) -> bool {
        let last = self.0.iter().rfind(|pattern| pattern.regex.is_match(file));
        last.is_some_and(|pattern| !pattern.is_negated)
    }
}

/// As in a regular expression, `?` and `+` repeat the character before them.
fn compile(glob: &str) -> Option<Regex> {
    let mut source = String::new();
    let mut rest = glob;
    while let Some(next) = rest.chars().next() {
        let (taken, part) = match next {
            '*' if rest.starts_with("**/") => (3, "(?:.*/)?".into()),
            '*' if rest.starts_with("**") => (2, ".*".into()),
            '*' => (1, "[^/]*".into()),
            '?' | '+' | '[' | ']' | '-' => (1, next.to_string()),
            '\\' => (2, regex::escape(rest.get(1..2)?)),
            _ => (next.len_utf8(), regex::escape(&next.to_string())),
        };
        source.push_str(&part);
        rest = &rest[taken..];
    }
    Regex::new(&format!("^{source}$")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_left_out(filter: &str, files: &str) -> bool {
        let workflow = format!(
            "name: CI\non:\n  push:\n  schedule:\n    - cron: 0 0 * * *\n  pull_request:\n    {filter}\njobs: {{}}"
        );
        leaves_out(
            &workflow,
            "pull_request",
            &Vec::from_iter(files.split_whitespace().map(Into::into)),
        )
    }

    #[test]
    fn a_workflow_is_left_out_if_no_changed_file_concerns_it() {
        for (filter, left_out, started) in [
            ("paths: ['src/**']", "docs/a.md README.md", "docs/a.md src/a/b.c"),
            ("paths: ['*.jsx?']", "lib/a.js", "a.js"),
            ("paths: ['**/CMakeLists.txt']", "myCMakeLists.txt", "CMakeLists.txt"),
            ("paths: ['src/**', '!src/**.md', 'src/api.md']", "src/a.md", "src/api.md"),
            ("paths: ['v[0-9]+/*']", "vx/a", "v12/a"),
            ("paths-ignore: ['docs/**', '**.md']", "docs/a.png src/b.md", "docs/a.png src/b.c"),
        ] {
            assert!(is_left_out(filter, left_out), "{filter}");
            assert!(!is_left_out(filter, started), "{filter}");
        }
    }

    #[test]
    fn doubt_leaves_nothing_out() {
        for filter in ["types: [opened]", "paths: ['[']", "paths: ['!a']", "paths: [", "paths: src"]
        {
            assert!(!is_left_out(filter, "docs/a.md"), "{filter}");
        }
        assert!(!is_left_out("paths: ['src/**']", ""));
        assert!(!leaves_out("on: [push, pull_request]", "pull_request", &["a".into()]));
    }
}
