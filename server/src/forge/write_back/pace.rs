//! Keeps writes within the forge's limits: GitHub allows one a second, 80 a minute and 500 an hour.

use steady_core::model::time::{HOUR_MS, MINUTE_MS, Time};
use steady_service::clock::now;

use super::Writer;
use crate::forge::api::ForgeResult;

/// Each write costs its share of an hour, and this note says until when those are paid for.
const SPENT_UNTIL: &str = "writes spent until";
/// So much of the budget may be spent ahead.
const BURST_MS: i64 = 10 * MINUTE_MS;

impl Writer {
    async fn spent_until(&self) -> ForgeResult<Time> {
        let noted = self.store().notes(self.project).await?;
        let until = noted.get(SPENT_UNTIL).and_then(|note| note.value.parse::<Time>().ok());
        Ok(until.unwrap_or_default().max(now()))
    }

    pub(super) async fn has_budget(&self) -> ForgeResult<bool> {
        Ok(self.spent_until().await? < now().plus_ms(BURST_MS))
    }

    pub(super) async fn spend_a_write(&self) -> ForgeResult<()> {
        let cost_ms = HOUR_MS / i64::from(self.config().writes_per_hour.get());
        let until = self.spent_until().await?.plus_ms(cost_ms).to_string();
        self.store().note(self.project, SPENT_UNTIL, Some(&until), now()).await?;
        self.store().forget_old_writes(self.project, now()).await?;
        if let Some(last) = self.last_write {
            tokio::time::sleep(
                self.api.repository.profile().pause_between_writes.saturating_sub(last.elapsed()),
            )
            .await;
        }
        Ok(())
    }
}
