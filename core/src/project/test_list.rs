//! Tests, those that fail most often first.

use super::names::TestNames;
use super::paging::Page;
use super::test_verdicts::TestVerdicts;
use crate::model::ids::TestId;

pub struct TestList<'a> {
    /// Each test with how many runs had a failed try of it.
    pub page: Page<(TestId, u32)>,
    /// How many tests have a failed try, on all pages.
    pub troubled: usize,
    pub tests: TestNames,
    pub verdicts: TestVerdicts<'a>,
}
