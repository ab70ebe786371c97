//! Listings, a page at a time.

use serde_json::Value;
use steady_core::model::enums::Forge;

use super::api::{Api, ForgeResult};

/// Where a listing has got to.
pub struct Pages {
    next: Option<String>,
    /// The field that holds the items; empty if the reply is the list itself.
    field: &'static str,
    is_cached: bool,
    pub seen: u64,
    /// As the forge counts.
    pub total: Option<u64>,
}

impl Pages {
    pub fn is_over(&self) -> bool {
        self.next.is_none()
    }

    /// For what is asked for only once.
    pub fn uncached(self) -> Self {
        Self { is_cached: false, ..self }
    }
}

impl Api {
    pub fn pages(&self, route: &str, query: &[(&str, &str)], field: &'static str) -> Pages {
        // Without `page`, Gitea ignores `limit` and sends everything.
        let size: &[_] = if self.repository.forge == Forge::Github {
            &[("per_page", "100")]
        } else {
            &[("limit", "50"), ("page", "1")]
        };
        Pages {
            next: Some(self.url(route, &[query, size].concat())),
            field,
            is_cached: true,
            seen: 0,
            total: None,
        }
    }

    pub async fn next_page(&mut self, pages: &mut Pages) -> ForgeResult<Option<Vec<Value>>> {
        let Some(url) = pages.next.take() else { return Ok(None) };
        let (mut reply, linked, counted) = self.json(&url, pages.is_cached).await?;
        pages.total = reply["total_count"].as_u64().or(counted);
        let list =
            if pages.field.is_empty() { Some(&mut reply) } else { reply.get_mut(pages.field) };
        let items = list.and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        pages.seen += items.len() as u64;
        pages.next = match self.repository.forge {
            Forge::Github => linked.filter(|next| self.is_own(next) && *next != url),
            // Gitea links only some listings, and may cap a page below what was asked for.
            Forge::Gitea => url.rsplit_once("page=").and_then(|(start, page)| {
                let has_more =
                    !items.is_empty() && pages.total.is_none_or(|total| pages.seen < total);
                Some(format!("{start}page={}", page.parse::<u32>().ok().filter(|_| has_more)? + 1))
            }),
        };
        Ok(Some(items))
    }

    pub async fn all(&mut self, mut pages: Pages) -> ForgeResult<Vec<Value>> {
        let mut all = Vec::new();
        while let Some(page) = self.next_page(&mut pages).await? {
            all.extend(page);
        }
        Ok(all)
    }
}
