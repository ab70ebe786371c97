//! `GET targets`

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::list::{List, Paging};
use crate::answers::{Scope, TargetHealth};
use crate::web::WebResult;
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
    params(Paging, ("branch" = Option<String>, Query, description = "Instead of the default branch")),
    responses((status = 200, description = "A page of targets", body = List<TargetWithHealth>)),
)]
pub async fn list(scope: Scope) -> WebResult<Json<List<TargetWithHealth>>> {
    let branch = scope.asked_branch();
    let history = scope.health_history(branch).await?;
    let origins = scope.store().device_origins(scope.project.id).await?;
    let (page, next) =
        Paging::of(&scope.here)?.slice(&scope.here, scope.health(&history, branch))?;
    Ok(next.after(page.into_iter().map(
        |TargetHealth { target, health, job_ids, dark, .. }| {
            let device = target.known_device();
            TargetWithHealth {
                target: target.into(),
                health: Health(health),
                dark: dark
                    .iter()
                    .map(|dark| Dark {
                        kind: dark.how.kind(),
                        evidence: dark.how.to_string(),
                        since: dark.since.to_string(),
                    })
                    .collect(),
                emulated: target.emulated,
                device_origin: job_ids
                    .iter()
                    .filter_map(|job| origins.get(job))
                    .max()
                    .copied()
                    .map(DeviceOrigin),
                marketing_name: device
                    .clone()
                    .map(|device| device.marketing_name)
                    .filter(|name| !name.is_empty()),
                family: device.map(|device| device.family),
            }
        },
    )))
}
