//! Listings, a page at a time.

use serde::de::DeserializeOwned;

use super::api::{Api, ForgeResult};
use super::payloads::fields::read;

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

/// What a page that has been read says of the next.
pub struct PageRead {
    /// Its link to the next, if that stays within the API.
    pub linked: Option<String>,
    /// It was not empty, and the total that the forge gave has not been reached.
    pub may_have_more: bool,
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
        let size = self.repository.profile().first_page;
        Pages {
            next: Some(self.url(route, &[query, size].concat())),
            field,
            is_cached: true,
            seen: 0,
            total: None,
        }
    }

    pub async fn next_page<T: DeserializeOwned + Default>(
        &mut self,
        pages: &mut Pages,
    ) -> ForgeResult<Option<Vec<T>>> {
        let Some(url) = pages.next.take() else { return Ok(None) };
        let reply = self.json(&url, pages.is_cached).await?;
        pages.total = reply.body["total_count"].as_u64().or(reply.total);
        let list = if pages.field.is_empty() { &reply.body } else { &reply.body[pages.field] };
        let items = Vec::from_iter(list.as_array().into_iter().flatten().map(read));
        pages.seen += items.len() as u64;
        let page = PageRead {
            linked: reply.next_url.filter(|next| self.is_own(next) && *next != url),
            may_have_more: !items.is_empty() && pages.total.is_none_or(|total| pages.seen < total),
        };
        pages.next = self.repository.forge().next_page(&url, &page);
        Ok(Some(items))
    }

    pub async fn all<T: DeserializeOwned + Default>(
        &mut self,
        mut pages: Pages,
    ) -> ForgeResult<Vec<T>> {
        let mut all = Vec::new();
        while let Some(page) = self.next_page(&mut pages).await? {
            all.extend(page);
        }
        Ok(all)
    }
}
