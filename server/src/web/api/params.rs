//! The parameters that several routes take.

use serde::Deserialize;
use steady_core::analysis::{BranchIdx, WINDOW_DAYS};
use steady_service::context::ProjectContext;
use utoipa::IntoParams;

use crate::web::error::{WebError, WebResult};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BranchParams {
    /// Instead of the default branch
    branch: Option<String>,
}

impl BranchParams {
    pub fn name<'a>(&'a self, project: &'a ProjectContext) -> &'a str {
        self.branch.as_deref().unwrap_or(&project.default_branch)
    }

    /// For an answer that only a tracked branch has.
    pub fn tracked(&self, project: &ProjectContext) -> WebResult<BranchIdx> {
        project.analysis.tracked(self.name(project)).ok_or_else(|| WebError::not_found(format!("no tracked branch of that name has run in {WINDOW_DAYS} days; list it under `branches` in steady.toml")))
    }
}
