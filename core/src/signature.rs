//! The signature of a failure: its first line with everything that varies taken out, so that
//! failures with one cause read alike.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{first_line, pattern};

static MASKS: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
    [
        (r"(/tmp/|/var/folders/|[a-z]:\\\S*\\temp\\)\S+", "<tmp>"),
        (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "#"),
        (r"(?-u:\b)(0x[0-9a-f]+|[0-9a-f]{8,})(?-u:\b)", "#"),
        (r"-?[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?", "#"),
        (r"#(\s*,\s*#)+", "#"),
        (r"\s+", " "),
    ]
    .map(|(source, mask)| (pattern(&format!("(?i){source}")), mask))
});

pub fn signature(kind: &str, message: &str) -> String {
    let mut line = first_line(message).to_owned();
    for (varying, mask) in MASKS.iter() {
        line = varying.replace_all(&line, *mask).into_owned();
    }
    let line: String = line.trim().chars().take(200).collect();
    format!("{kind}: {line}")
}

/// The hash of a signature, which names a group of failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature(pub i64);

impl std::fmt::Display for Signature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl std::str::FromStr for Signature {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16)
            .map(|hash| Self(hash as i64))
            .map_err(|_| "a group's id is 16 hex digits")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_varies_is_masked() {
        for (message, expected) in [
            ("at 0x7f3a00c1 in queue 3", "at # in queue #"),
            ("diff 1.5e-03", "diff #"),
            ("[8, 16] and [4]", "[#] and [#]"),
            ("lock /tmp/k-x9/m_1.bin", "lock <tmp>"),
            ("\n  event 123e4567-e89b-12d3-a456-426614174000  late\nmore", "event # late"),
        ] {
            assert_eq!(signature("Error", message), format!("Error: {expected}"));
        }
    }
}
