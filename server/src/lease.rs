//! Of the servers on one database, the holder of the lease does the work that must be done once.

use std::time::Duration;

use steady_store::{Candidate, Store, Tenure};
use tokio::sync::{Mutex, RwLock, RwLockReadGuard, watch};
use tokio::task::JoinSet;

use crate::http::App;

const RENEW_EVERY: Duration = Duration::from_secs(1);
/// For a message that is on its way when the server is told to stop.
const LONGEST_FAREWELL: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Lease {
    candidate: Mutex<Option<Candidate>>,
    /// `None` while the database does not answer.
    tenure: watch::Sender<Option<Tenure>>,
    sending: RwLock<()>,
}

impl Lease {
    pub fn tenure(&self) -> Option<Tenure> {
        *self.tenure.borrow()
    }

    pub fn is_held(&self) -> bool {
        self.tenure().is_some_and(|tenure| tenure.is_holder)
    }

    pub fn has_rivals(&self) -> bool {
        self.tenure().is_some_and(|tenure| tenure.servers > 1)
    }

    /// Ends when a renewal has failed.
    pub async fn out_of_touch(&self) {
        let _ = self.tenure.subscribe().wait_for(Option::is_none).await;
    }

    /// Asks the database whether this server holds the lease.
    pub async fn renew(&self, store: &Store) -> steady_store::Result<bool> {
        let mut slot = self.candidate.lock().await;
        let renewal = async {
            let mut candidate = match slot.take() {
                Some(candidate) => candidate,
                None => store.stand_for_lease().await?,
            };
            let tenure = candidate.renew().await?;
            *slot = Some(candidate);
            steady_store::Result::Ok(tenure)
        };
        let outcome = renewal.await;
        let before = self.tenure.send_replace(outcome.as_ref().ok().copied());
        match &outcome {
            Err(error) if before.is_some() => {
                tracing::error!(%error, "lost touch with the database")
            }
            Ok(Tenure { is_holder: true, .. }) if before.is_some_and(|was| !was.is_holder) => {
                tracing::info!("took over the background work");
            }
            _ => {}
        }
        Ok(outcome?.is_holder)
    }

    /// Held from sending something out until that is recorded, so that stopping repeats nothing.
    pub async fn while_sending(&self) -> RwLockReadGuard<'_, ()> {
        self.sending.read().await
    }

    /// Ends the background work between two messages, and lets another server take it up.
    pub async fn resign(&self, mut work: JoinSet<()>) {
        let _silence = tokio::time::timeout(LONGEST_FAREWELL, self.sending.write()).await;
        work.shutdown().await;
        self.candidate.lock().await.take();
    }
}

/// Renews the lease for ever, and runs the tasks that `begin` starts for as long as it is held.
pub async fn keep<F>(app: App, begin: impl Fn(App) -> F)
where
    F: Future<Output = anyhow::Result<JoinSet<()>>>,
{
    let renewing = async {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            // It logs the first failure itself.
            let _ = app.lease.renew(&app.store).await;
        }
    };
    let working = async {
        let mut tenure = app.lease.tenure.subscribe();
        let holds = |tenure: &Option<Tenure>| tenure.is_some_and(|tenure| tenure.is_holder);
        while tenure.wait_for(holds).await.is_ok() {
            let work = async { anyhow::Ok(begin(app.clone()).await?.join_next().await) };
            let ended = tokio::select! {
                _ = tenure.wait_for(|tenure| !holds(tenure)) => continue,
                ended = work => ended,
            };
            tracing::error!(cause = ?ended, "the background work stopped; will start it again");
            tokio::time::sleep(5 * RENEW_EVERY).await;
        }
    };
    tokio::join!(renewing, working);
}
