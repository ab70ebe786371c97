//! Gives each project its passes of retention.

use std::time::Duration;

use steady_service::clock::now;
use steady_service::retention::pass_if_due;
use steady_service::state::Service;

const INTERVAL: Duration = Duration::from_secs(3600);

const MAX_SLEEP: Duration = Duration::from_secs(60);

/// Gives each project a pass once an interval, between all the servers on the database.
pub async fn follow(service: Service) {
    let interval = service
        .config
        .retention_seconds
        .map_or(INTERVAL, |seconds| Duration::from_secs(seconds.get().into()));
    loop {
        if let Err(error) = service.store.sample_size(now()).await {
            tracing::warn!(%error, "cannot note the database's size");
        }
        tokio::time::sleep(interval.min(MAX_SLEEP)).await;
        service.store.keep_reserve();
        // The other background work reports a database that is away.
        for project in service.store.projects().await.unwrap_or_default() {
            if let Err(error) = pass_if_due(&service, &project, interval).await {
                tracing::error!(project = %project.name, %error, "cannot apply retention; will retry");
            }
        }
    }
}
