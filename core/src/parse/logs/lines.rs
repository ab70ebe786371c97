//! Cuts a log into lines of bounded length, as the program wrote them: without the forge's
//! timestamps and without colours.

use std::io;
use std::io::{BufRead, BufReader, Read};

use encoding_rs::UTF_8;

use crate::text::decode::decode;
use crate::text::strip_colours;

/// A long line keeps both ends, since a verdict can follow output that has no line break.
const BYTES_PER_END: usize = 16 * 1024;

/// A line ends at LF, CRLF or a bare CR.
pub fn for_each(bytes: impl Read, mut take: impl FnMut(&str) -> io::Result<()>) -> io::Result<()> {
    let mut text = BufReader::with_capacity(64 * 1024, decode(bytes));
    let mut line = Vec::new();
    let mut after_return = false;
    loop {
        let chunk = match text.fill_buf() {
            Ok([]) => return clean(&line, &mut take),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            chunk => chunk?,
        };
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', chunk) {
            extend(&mut line, &chunk[start..end]);
            if !(after_return && line.is_empty() && chunk[end] == b'\n') {
                clean(&line, &mut take)?;
            }
            line.clear();
            start = end + 1;
            after_return = chunk[end] == b'\r';
        }
        extend(&mut line, &chunk[start..]);
        let length = chunk.len();
        text.consume(length);
    }
}

fn extend(line: &mut Vec<u8>, more: &[u8]) {
    line.extend_from_slice(more);
    if line.len() > 2 * BYTES_PER_END {
        line.drain(BYTES_PER_END..line.len() - BYTES_PER_END);
    }
}

fn clean(raw: &[u8], take: &mut impl FnMut(&str) -> io::Result<()>) -> io::Result<()> {
    let (line, _) = UTF_8.decode_with_bom_removal(raw);
    let line = after_timestamp(&line).unwrap_or(&line);
    match memchr::memchr(0x1b, line.as_bytes()) {
        Some(_) => take(strip_colours(line).trim_end()),
        None => take(line.trim_end()),
    }
}

fn after_timestamp(line: &str) -> Option<&str> {
    let stamped = line.strip_prefix('[').unwrap_or(line);
    let [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', rest @ ..] =
        stamped.as_bytes()
    else {
        return None;
    };
    let in_stamp =
        |byte: &&u8| matches!(byte, b'0'..=b'9' | b'.' | b':' | b'+' | b'-' | b'Z' | b']');
    let after = &stamped[stamped.len() - rest.len() + rest.iter().take_while(in_stamp).count()..];
    after.strip_prefix(' ').or(after.is_empty().then_some(after))
}

/// No runner outlives a step of the workflow, whether or not it printed its summary.
pub fn divides_steps(line: &str) -> bool {
    line.starts_with("##[group]Run ") || line.starts_with("##[error]Process completed with exit")
}

/// Problem matchers put a marker in front of a line that a program wrote.
pub fn without_marker(line: &str) -> &str {
    let marked = line.strip_prefix("##[").and_then(|rest| rest.split_once(']'));
    marked.map_or(line, |(_, rest)| rest)
}

/// The title in a line such as `=== title ===`.
pub fn banner(line: &str, fill: char) -> Option<&str> {
    let inner = line.strip_prefix(fill)?.strip_suffix(fill)?.trim_matches(fill);
    inner.strip_prefix(' ')?.strip_suffix(' ')
}

pub fn starts_with_digit(text: &str) -> bool {
    text.as_bytes().first().is_some_and(u8::is_ascii_digit)
}

/// Digits too many for a count still mean "very many".
pub fn count(digits: &str) -> u32 {
    digits.parse().unwrap_or(u32::MAX)
}

pub fn seconds(number: &str) -> Option<f64> {
    number.parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds >= 0.0)
}
