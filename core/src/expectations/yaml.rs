//! All that knows the YAML library, and the comments that it drops.

use serde::de::DeserializeOwned;
use serde_saphyr::{DuplicateKeyPolicy, MessageFormatter, UserMessageFormatter};

use super::reasons::MAX_COMMENTS;

pub use serde_saphyr::Spanned;

/// How far above an item of a list its key is looked for.
const MAX_LINES_IN_A_LIST: usize = 200;

/// An error is a line and a reason. The library's budgets stop an alias bomb.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, (usize, String)> {
    let options = serde_saphyr::options! {
        // As in PyYAML, with which these projects read their own files.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        // hip-tests has thousands of aliases to five anchors.
        budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false, max_merge_keys: 50_000 },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |place| place.line() as usize);
        (line, UserMessageFormatter.format_message(error.without_snippet()).into_owned())
    })
}

/// Where a value is written, which for an alias is at its anchor.
pub fn line_of<T>(value: &Spanned<T>) -> usize {
    value.defined.line() as usize
}

/// The comments on an item of the list under `key`: its own, or else the whole list's.
pub fn comments_on<'a>(lines: &[&'a str], line: usize, key: &str) -> Vec<&'a str> {
    let so_far = &lines[..line.min(lines.len())];
    let own = comments_on_last(so_far);
    if !own.is_empty() {
        return own;
    }
    let holds_key = |line: &&str| line.split('#').next().is_some_and(|code| code.contains(key));
    let distance = so_far.iter().rev().take(MAX_LINES_IN_A_LIST).position(holds_key);
    distance.map_or(own, |distance| comments_on_last(&so_far[..so_far.len() - distance]))
}

/// Those straight above the last line, then the one at its end.
fn comments_on_last<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let Some((last, above)) = lines.split_last() else { return Vec::new() };
    let above = above.iter().rev().map_while(|line| line.trim_start().strip_prefix('#'));
    let mut comments: Vec<&str> = above.take(MAX_COMMENTS).collect();
    comments.reverse();
    comments.extend(last.split_once(" #").or(last.split_once("\t#")).map(|(_, text)| text));
    comments
}
