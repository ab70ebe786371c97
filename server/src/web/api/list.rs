//! Lists, a page at a time.

use std::num::NonZeroU32;

use axum::Json;
use serde::Serialize;
use utoipa::{IntoParams, ToSchema};

use crate::web::{RequestContext, WebError, WebResult};

const DEFAULT_LIMIT: u32 = 100;
const MAX_ITEMS: u32 = 1000;

#[derive(Serialize, ToSchema)]
pub struct List<T> {
    items: Vec<T>,
    /// The URL of the next page.
    #[schema(required)]
    next: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// How many items to a page, up to 1,000.
    #[param(value_type = Option<u32>, minimum = 1, default = 100)]
    pub limit: u32,
}

impl Paging {
    pub fn of(here: &RequestContext) -> WebResult<Self> {
        let limit = here
            .parsed::<NonZeroU32>("limit")
            .map_err(|_| WebError::bad_request("limit must be a whole number from 1 to 1000"))?
            .map_or(DEFAULT_LIMIT, NonZeroU32::get);
        Ok(Self { limit: limit.min(MAX_ITEMS) })
    }

    /// One more than a page, which tells whether there is another.
    pub fn probe(&self) -> u32 {
        self.limit + 1
    }

    /// Cuts `found` to a page. `place` says where the next page takes up after an item.
    pub fn cut<T>(
        &self,
        here: &RequestContext,
        found: &mut Vec<T>,
        place: impl Fn(&T) -> String,
    ) -> Next {
        let has_more = found.len() > self.limit as usize;
        found.truncate(self.limit as usize);
        let last = found.last().filter(|_| has_more);
        Next(last.map(|last| format!("{}{}", here.origin, here.with("after", Some(&place(last))))))
    }

    /// A page of a list that is held whole.
    pub fn slice<T>(&self, here: &RequestContext, all: Vec<T>) -> WebResult<(Vec<T>, Next)> {
        let skipped = here.parsed::<u32>("after")?.unwrap_or(0) as usize;
        let mut page = all.into_iter().skip(skipped).take(self.probe() as usize).collect();
        let next = self.cut(here, &mut page, |_| (skipped + self.limit as usize).to_string());
        Ok((page, next))
    }
}

pub struct Next(Option<String>);

impl Next {
    pub fn after<T>(self, items: impl IntoIterator<Item = T>) -> Json<List<T>> {
        Json(List { items: items.into_iter().collect(), next: self.0 })
    }
}
