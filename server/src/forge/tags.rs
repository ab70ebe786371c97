//! Keeps the repository's tags current, from pushes and from polls.

use std::collections::BTreeMap;

use steady_core::model::ids::Sha;
use steady_core::model::time::Time;

use super::api::ForgeResult;
use super::payloads::{Named, Push};
use super::sync::{Syncer, days_back};

/// Enough for the pages, since forges list the newest tags first.
const RECENT_PAGES: usize = 2;

/// The tag that a push is of, and its commit unless it was deleted.
pub fn pushed(push: &Push) -> Option<(String, Option<Sha>)> {
    let name = push.reference.get()?.strip_prefix("refs/tags/")?.to_owned();
    // For an annotated tag, `after` is the tag's own object.
    Some((name, push.after.get().map(|after| push.head_commit.id.get().unwrap_or(after))))
}

impl Syncer {
    pub(super) async fn list_tags(&mut self, since: Time) -> ForgeResult<()> {
        // Retention spares tagged commits, so a full poll must find every one.
        let needs_all = self.service.config.retention(&self.name).is_some()
            && since <= days_back(self.config().backfill_days.into());
        let known = BTreeMap::from_iter(self.store().tags(self.project).await?);
        let mut pages = self.api.pages("/tags", &[], "");
        let mut listed = BTreeMap::new();
        for _ in 0..if needs_all { usize::MAX } else { RECENT_PAGES } {
            let Some(tags) = self.api.next_page::<Named>(&mut pages).await? else { break };
            listed.extend(tags.iter().filter_map(|tag| tag.name.get().zip(tag.commit.sha.get())));
        }
        // Only the whole list shows that a tag is gone.
        let gone = known.keys().filter(|name| pages.is_over() && !listed.contains_key(*name));
        let mut changes: Vec<_> = gone.map(|name| (name.clone(), None)).collect();
        listed.retain(|name, sha| known.get(name) != Some(sha));
        changes.extend(listed.into_iter().map(|(name, sha)| (name, Some(sha))));
        Ok(self.store().change_tags(self.project, &changes).await?)
    }
}
