//! The words in which runners say that a test failed, without saying how.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// A whole line that is a status, a place or a heading.
static NOTHING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^[\W_]*(?:",
        r"(?:(?:the |some |\d+ )?tests? |assertion |build |setup )?(?:fail|failed|failure|error|errored)",
        r"|(?:[\w.]+\.)?assertion(?:failed)?error|(?:(?:test|process|command|child) )?",
        r"(?:exit(?:ed)?|returned|failed)(?: with)?(?: non-zero)?(?: error| exit)?(?: code| status| value)?:? -?\d+",
        r"|unresolved|unknown(?: error| file)?|none|null|n/a|no message",
        r"|segfault|(?:sub)?process aborted|child aborted|illegal|numerical|other_fault|timeout|timed out",
        r"|(?:required|error) regular expression (?:not )?found.*",
        r"|thread '.*' (?:\(\d+\) )?panicked at \S+|unknown expression after the reported line",
        r"|the log gives no reason|failed, and pytest ran it again|the test began and never ended",
        r")?[\W_]*$",
    ))
});

/// The words of assertions, time-outs and crashes in general.
const GENERAL_WORDS: &str = "\
    abort aborted abs absolute actual after almost and are array arrays assert assertion \
    between but bytes check child close code core decimals diff difference dumped elements equal \
    equality error exceeded exceeds exception exit expect expected fail failed failure failures false \
    fault for got greater inf items killed less likes max millis milliseconds minutes mismatch \
    mismatched multiple nan none not null out process reached received require result rtol atol \
    scalars seconds segfault segmentation self signal sigabrt sigkill sigsegv status subprocess tensor \
    test tests than the these time timed timeout tolerance true value values violation want was \
    where which with its limit began never ended";

/// A message needs so many words of its own to be specific.
const MIN_OWN_WORDS: usize = 2;

/// Whether a line says no more than that a test failed, crashed or timed out.
pub fn says_nothing(line: &str) -> bool {
    NOTHING.is_match(line)
}

/// Whether a masked line names something in particular, which unrelated bugs would not share.
pub fn is_specific(line: &str) -> bool {
    let is_own = |word: &&str| {
        word.len() >= 3
            && !word.ends_with("Error")
            && !word.ends_with("Exception")
            && !GENERAL_WORDS.split(' ').any(|general| general.eq_ignore_ascii_case(word))
    };
    let words = line.split(|c: char| !(c.is_alphabetic() || c == '.'));
    let words = words.map(|word| word.trim_matches('.'));
    words.filter(is_own).take(MIN_OWN_WORDS).count() == MIN_OWN_WORDS
}
