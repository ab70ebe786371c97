//! A test's name and public id.

use super::ids::TestId;
use crate::digest::Digest;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Test {
    pub id: TestId,
    pub suite: String,
    pub name: String,
    /// Set where a token is masked in the names, which then no longer give the key.
    pub original_key: Option<Digest>,
}

impl Test {
    /// The public id, the same in every database.
    pub fn key(&self) -> Digest {
        self.original_key.unwrap_or_else(|| Digest::of(&[&self.suite, &self.name]))
    }
}
