//! What the attributes of a `testcase` say of its outcome, besides what its children do.

/// The words for a test that did not run, in lower case and without separators.
const NOT_RUN: [&str; 12] = [
    "notrun",
    "disabled",
    "skip",
    "skipped",
    "ignored",
    "pending",
    "suppressed",
    "notexecuted",
    "untested",
    "unsupported",
    "notsupported",
    "excluded",
];
const FAILED: [&str; 8] =
    ["fail", "failed", "failure", "error", "errored", "broken", "timeout", "crashed"];

#[derive(Clone, Copy, Default)]
pub struct Status {
    pub not_run: bool,
    pub failed: bool,
    /// Its `failure` children are tries that came before a pass.
    pub flaky: bool,
}

impl Status {
    /// Takes the attributes `status`, `result` and `flaky`.
    pub fn new(status: Option<&str>, result: Option<&str>, flaky: Option<&str>) -> Self {
        let says = |words: &[&str]| {
            [status, result].into_iter().flatten().any(|said| {
                let letters = || said.bytes().filter(u8::is_ascii_alphabetic);
                words.iter().any(|word| letters().map(|c| c.to_ascii_lowercase()).eq(word.bytes()))
            })
        };
        Self { not_run: says(&NOT_RUN), failed: says(&FAILED), flaky: flaky == Some("true") }
    }
}
