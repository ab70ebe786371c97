//! What do the imported lists and the quarantines switch off?

use std::sync::Arc;

use steady_core::expectations::Kind;
use steady_core::expectations::quarantine::{Quarantine, QuarantineRecord};
use steady_core::model::target::Target;
use steady_core::project::lists::{
    Conditions, Lists, Upkeep, join_lists, switched_off, testing_targets,
};
use tokio::task::block_in_place;

use super::names::all_tests;
use crate::context::ProjectContext;
use crate::error::{Error, Result};

pub async fn imported_lists(project: &ProjectContext) -> Result<Arc<Lists>> {
    let Some(import) = project.store().latest_import(project.id).await? else {
        return Ok(Arc::default());
    };
    let join = async {
        let entries = project.store().list_entries(project.id).await?;
        let known = all_tests(project).await?;
        let tests = block_in_place(|| join_lists(entries, known)).map_err(Error::unavailable)?;
        Ok(Arc::new(Lists { imported_at: Some(import.at), tests }))
    };
    project
        .cache
        .lists
        .try_get_with((import, project.stored.test_count), join)
        .await
        .map_err(Arc::unwrap_or_clone)
}

pub async fn list_quarantines(project: &ProjectContext) -> Result<Vec<Quarantine>> {
    Ok(project.store().quarantines(project.id).await?)
}

/// Who did what to the quarantines, newest first.
pub async fn quarantine_records(project: &ProjectContext) -> Result<Vec<QuarantineRecord>> {
    Ok(project.store().quarantine_events(project.id).await?)
}

pub async fn upkeep(project: &ProjectContext) -> Result<Upkeep> {
    let lists = imported_lists(project).await?;
    let quarantines = list_quarantines(project).await?;
    let switched_off = switched_off(project, &lists, &testing_targets(project));
    Ok(Upkeep {
        stale: lists.tests.iter().filter_map(|listed| listed.stale_since(project.now)).count(),
        passing_again: switched_off.iter().filter(|off| off.passes_again()).count(),
        quarantines_due: quarantines.iter().filter(|held| held.is_due(project.now)).count(),
    })
}

/// How many tests the lists disable on a target.
pub async fn disabled_on(project: &ProjectContext, target: &Target) -> Result<usize> {
    let lists = imported_lists(project).await?;
    let targets = [target];
    let mut conditions = Conditions::on(&targets);
    let disabled = lists.tests.iter().filter(|listed| {
        let mut entries = listed.entries.iter().map(|entry| &entry.expectation);
        entries.any(|entry| entry.kind == Kind::Disabled && conditions.of(entry)[0] == Some(true))
    });
    Ok(disabled.count())
}
