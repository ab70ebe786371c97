//! Secrets that are known by their name: `password=…`, `"api_key": "…"`, `--token …`.
//!
//! Tracebacks quote source code, and tests of language models speak of tokens all the time. So a
//! name is not enough: the value must also look like data, and not like code or prose.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::MASK;
use crate::text::pattern;

const MIN_PASSWORD_BYTES: usize = 4;
const MIN_KEY_BYTES: usize = 8;
const MIN_TOKEN_BYTES: usize = 16;
const MAX_QUOTED_BYTES: usize = 4096;

/// The end of a name, what joins it to its value, and the value's opening quote.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u)(?i:(?<password>pass(?:word|wd|phrase)|pwd)|(?<token>token)",
        r"|secret|(?:api|access|secret|private|account|signing|license|subscription)[_-]?key)",
        r#"(?<joint>(?:\\?["'])?(?: ?(?:=>|:=|[:=,]) *| +))(?<quote>b?\\?["'])?"#,
    ))
});

/// Words before `token` that rule out a parser's or a model's.
const KINDS_OF_TOKEN: [&str; 9] =
    ["access", "refresh", "auth", "api", "private", "session", "security", "bearer", "job"];

/// `None` if there is nothing to mask.
pub fn mask(text: &str) -> Option<String> {
    let mut masked = String::new();
    let mut copied = 0;
    for found in ASSIGNMENT.captures_iter(text) {
        let whole = found.get_match();
        if whole.start() >= copied
            && let Some(value) = secret_value(text, &found)
        {
            masked.extend([&text[copied..whole.end()], MASK]);
            copied = whole.end() + value.len();
        }
    }
    (copied > 0).then(|| masked + &text[copied..])
}

fn secret_value<'a>(text: &'a str, found: &Captures<'_>) -> Option<&'a str> {
    let whole = found.get_match();
    let prefix = name_before(&text[..whole.start()]).to_ascii_lowercase();
    let is_flag = prefix.starts_with("--");
    let joint = found["joint"].trim_start_matches(['\\', '"', '\'']);
    let quote = found.name("quote").map(|quote| quote.as_str().trim_start_matches('b'));
    let is_assigned = match joint.trim() {
        "" => is_flag,
        "," => is_flag && quote.is_some(),
        _ => true,
    };
    if !is_assigned {
        return None;
    }
    let rest = &text[whole.end()..];
    let value = quote.and_then(|quote| quoted(rest, quote)).unwrap_or_else(|| unquoted(rest));
    let is_path =
        whole.as_str().to_ascii_lowercase().starts_with("pwd") && value.contains(['/', '\\']);
    if is_placeholder(value) || is_path {
        return None;
    }
    let stem = prefix.trim_end_matches(['_', '-']);
    let is_any_token = found.name("token").is_some()
        && prefix != "--"
        && !KINDS_OF_TOKEN.iter().any(|kind| stem.ends_with(kind));
    let min_bytes = match found.name("password") {
        Some(_) => MIN_PASSWORD_BYTES,
        None if is_any_token => MIN_TOKEN_BYTES,
        None => MIN_KEY_BYTES,
    };
    let is_literal = quote.is_some() || !is_code(value, &rest[value.len()..]);
    // After a space, a bare word is more likely prose or a variable than a secret.
    let may_be_a_word = !is_any_token && (quote.is_some() || joint == "=");
    (value.len() >= min_bytes && is_literal && (may_be_a_word || looks_random(value)))
        .then_some(value)
}

/// The start of the name that `text` breaks off in.
fn name_before(text: &str) -> &str {
    const MAX_BYTES: usize = 64;
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    &text[text.len() - text.bytes().rev().take(MAX_BYTES).take_while(is_in_name).count()..]
}

/// `None` if the quote is not closed on its line.
fn quoted<'a>(rest: &'a str, quote: &str) -> Option<&'a str> {
    let near = &rest[..rest.floor_char_boundary(MAX_QUOTED_BYTES)];
    let is_closing = |&(at, _): &(usize, &str)| !near[..at].ends_with('\\');
    let (end, _) = near.match_indices(quote).find(is_closing)?;
    Some(&near[..end]).filter(|value| !value.contains('\n'))
}

fn unquoted(rest: &str) -> &str {
    let is_end = |c: char| !c.is_ascii_graphic() || r#""'`\,;&()[]{}<>"#.contains(c);
    let near = &rest[..rest.floor_char_boundary(MAX_QUOTED_BYTES)];
    &near[..near.find(is_end).unwrap_or(near.len())]
}

/// Stands for a value, or is the rest of an operator such as `==` or `::`.
fn is_placeholder(value: &str) -> bool {
    const NOTHING: [&str; 7] =
        ["none", "null", "nullptr", "true", "false", "undefined", "required"];
    let is_variable =
        |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    value.starts_with(['=', ':', '<', '{', '[', '*', '-'])
        || value.starts_with("${")
        || value.strip_prefix('$').is_some_and(is_variable)
        || value.contains("[masked")
        || NOTHING.iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// A call, an index, a field, or a variable that is named for what it holds.
fn is_code(value: &str, after: &str) -> bool {
    let is_identifier = |part: &str| {
        let is_plain =
            |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
        let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
        part.bytes().all(is_plain)
            && !letters.is_empty()
            && !letters.contains(|c: char| c.is_ascii_digit())
    };
    let lower = value.to_ascii_lowercase();
    let is_named = ["password", "passwd", "pwd", "secret", "token", "key"]
        .iter()
        .any(|word| lower.rsplit('_').next() == Some(word));
    after.starts_with(['(', '['])
        || (lower.split('.').all(is_identifier) && (value.contains('.') || is_named))
}

/// Has letters, and either digits or more changes of case than a name in code would.
fn looks_random(value: &str) -> bool {
    let has = |wanted: fn(&u8) -> bool| value.as_bytes().iter().any(wanted);
    let pairs = value.as_bytes().windows(2);
    let humps = pairs.filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    has(u8::is_ascii_alphabetic)
        && !value.contains(' ')
        && (has(u8::is_ascii_digit) || humps.count() * 6 > value.len())
}
