//! Keeps the lease, and runs the work that only its holder may do.

use std::time::Duration;

use steady_service::state::Service;
use steady_store::LeaseState;
use tokio::task::JoinSet;

/// Renews the lease for ever, and runs the tasks that `begin` starts for as long as it is held.
pub async fn keep<F>(service: Service, begin: impl Fn(Service) -> F)
where
    F: Future<Output = anyhow::Result<JoinSet<()>>>,
{
    let renewing = async {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            // It logs the first failure itself.
            let _ = service.lease.renew(&service.store).await;
        }
    };
    let working = async {
        let mut lease_state = service.lease.watch();
        let holds = |lease_state: &Option<LeaseState>| {
            lease_state.is_some_and(|lease_state| lease_state.is_holder)
        };
        while lease_state.wait_for(holds).await.is_ok() {
            let work = async { anyhow::Ok(begin(service.clone()).await?.join_next().await) };
            let ended = tokio::select! {
                _ = lease_state.wait_for(|lease_state| !holds(lease_state)) => continue,
                ended = work => ended,
            };
            tracing::error!(cause = ?ended, "the background work stopped; will start it again");
            tokio::time::sleep(5 * RENEW_EVERY).await;
        }
    };
    tokio::join!(renewing, working);
}

const RENEW_EVERY: Duration = Duration::from_secs(1);
