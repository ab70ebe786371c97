//! `GET targets`

use axum::Json;
use serde::Serialize;
use steady_core::project::health::{TargetHealth, health_of_targets};
use steady_service::context::ProjectContext;
use steady_service::queries::history::health_history;
use steady_service::queries::targets::target_facts;
use utoipa::ToSchema;

use super::list::{List, ListParams, Pager};
use super::params::BranchParams;
use crate::web::error::WebResult;
use crate::web::extract::Query;
use crate::wire::model::{DeviceOrigin, Health, Target};

#[derive(Serialize, ToSchema)]
pub struct TargetWithHealth {
    #[serde(flatten)]
    target: Target,
    /// An emulated target is never `passing`.
    health: Health,
    /// The ways in which it is going dark.
    dark: Vec<Dark>,
    emulated: bool,
    device_origin: Option<DeviceOrigin>,
    marketing_name: Option<String>,
    /// The token that related devices share, such as `gfx94x`.
    family: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Dark {
    /// `silent`, `built_only`, `no_runner`, `lost_tests`, `skipping` or `other_device`
    kind: &'static str,
    evidence: String,
    since: String,
}

/// Every target, with its health on a branch.
#[utoipa::path(
    get, path = "/targets", operation_id = "list_targets",
    params(ListParams, BranchParams),
    responses((status = 200, description = "A page of targets", body = List<TargetWithHealth>)),
)]
pub async fn list(
    project: ProjectContext,
    pager: Pager,
    Query(branch): Query<BranchParams>,
) -> WebResult<Json<List<TargetWithHealth>>> {
    let branch = branch.name(&project);
    let history = health_history(&project, branch).await?;
    let facts = target_facts(&project, branch).await?;
    let (page, next) = pager.slice(health_of_targets(&project, &history, branch))?;
    Ok(next.after(page.into_iter().map(
        |TargetHealth { target, health, job_ids, gaps, .. }| {
            let device = target.known_device();
            TargetWithHealth {
                target: target.into(),
                health: Health(health),
                dark: gaps
                    .iter()
                    .map(|gap| Dark {
                        kind: gap.how.kind(),
                        evidence: gap.how.to_string(),
                        since: gap.since.to_string(),
                    })
                    .collect(),
                emulated: target.emulated,
                device_origin: facts.origin(&job_ids).map(DeviceOrigin),
                marketing_name: device
                    .clone()
                    .map(|device| device.marketing_name)
                    .filter(|name| !name.is_empty()),
                family: device.map(|device| device.family),
            }
        },
    )))
}
