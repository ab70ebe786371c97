//! What commands say of their outcome.

use steady_core::model::results::Counts;
use steady_core::text::format::{count, number};

/// The server could not be reached, or refused. Any other error is the user's to correct.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ServerFailure(pub String);

/// `38 tests: 31 passed, 6 failed, 1 skipped`
pub fn summary(counts: Counts) -> String {
    let Counts { passed, failed, flaky, skipped, xfailed } = counts;
    let parts = [
        (passed, "passed"),
        (failed, "failed"),
        (flaky, "flaky"),
        (skipped, "skipped"),
        (xfailed, "xfailed"),
    ];
    let parts = parts
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|&(n, verdict)| format!("{} {verdict}", number(n)));
    let parts = parts.collect::<Vec<_>>().join(", ");
    format!("{}{}{parts}", count(counts.tests(), "test"), if parts.is_empty() { "" } else { ": " })
}
