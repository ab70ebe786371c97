//! The names and texts behind ids, which are read only for what is shown.

use std::collections::HashMap;

use crate::digest::Digest;
use crate::model::ids::TestId;
use crate::model::test::Test;
use crate::parse::junit::FailureText;

pub type FailureTexts = HashMap<Digest, FailureText>;

/// Tests by id. One that retention has just deleted reads as a test with no name.
#[derive(Default)]
pub struct TestNames {
    by_id: HashMap<TestId, Test>,
    unknown: Test,
}

impl From<HashMap<TestId, Test>> for TestNames {
    fn from(by_id: HashMap<TestId, Test>) -> Self {
        Self { by_id, unknown: Test::default() }
    }
}

impl std::ops::Index<TestId> for TestNames {
    type Output = Test;

    fn index(&self, id: TestId) -> &Test {
        self.by_id.get(&id).unwrap_or(&self.unknown)
    }
}
