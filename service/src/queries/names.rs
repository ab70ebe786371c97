//! Tests and failure texts, by id.

use steady_core::analysis::FailedResult;
use steady_core::digest::Digest;
use steady_core::model::ids::TestId;
use steady_core::model::test::Test;
use steady_core::project::names::{FailureTexts, TestNames};
use steady_store::TestQuery;

use crate::context::ProjectContext;
use crate::error::{Error, Result};

pub async fn test_names(
    project: &ProjectContext,
    ids: impl IntoIterator<Item = TestId>,
) -> Result<TestNames> {
    Ok(project.store().tests_by_id(project.id, &Vec::from_iter(ids)).await?.into())
}

pub async fn all_tests(project: &ProjectContext) -> Result<Vec<Test>> {
    let ids = project.store().all_test_ids(&project.stored).await?;
    Ok(project.store().tests_by_id(project.id, &ids).await?.into_values().collect())
}

/// The test with a public id.
pub async fn test_by_key(project: &ProjectContext, key: Digest) -> Result<Test> {
    let test = project.store().test(project.id, key).await?;
    test.ok_or_else(|| {
        Error::not_found(format!("there is no test with this id in {}", project.name))
    })
}

/// The tests with some text in their suite or name, in order of id.
pub async fn find_tests(project: &ProjectContext, text: &str, limit: u32) -> Result<Vec<TestId>> {
    Ok(project
        .store()
        .find_tests(project.id, TestQuery { text, limit, ..TestQuery::default() })
        .await?)
}

pub async fn failure_texts(
    project: &ProjectContext,
    rows: impl IntoIterator<Item = FailedResult>,
) -> Result<FailureTexts> {
    let keys: Vec<Digest> = rows.into_iter().map(|row| row.text).collect();
    Ok(project.store().failure_texts(project.id, &keys).await?)
}
