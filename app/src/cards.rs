//! A card per target.

use leptos::prelude::*;

use crate::glyph::{Cell, Mark, strip};
use crate::inline::Link;

#[derive(Debug)]
pub struct Card {
    pub title: Link,
    pub description: String,
    pub mark: Mark,
    pub status: String,
    pub strip: Vec<Cell>,
    /// What the status rests on, such as `5 tests failing`.
    pub finding: String,
    pub figure: String,
}

impl Card {
    fn render(self) -> AnyView {
        let failed = self.mark.is_failure();
        view! {
            <li class=if failed { "card failed" } else { "card" }>
                <div class="line"><h3>{self.title.render()}</h3>{self.mark.with_words(self.status)}</div>
                <p class="muted small" title=self.description.clone()>{self.description.clone()}</p>
                {strip(self.strip)}
                <div class="line small">
                    <span class=if failed { "failed-text" } else { "muted" }>{self.finding}</span>
                    <span class="muted">{self.figure}</span>
                </div>
            </li>
        }
        .into_any()
    }
}

pub(crate) fn cards(cards: Vec<Card>) -> AnyView {
    view! { <ul class="cards">{cards.into_iter().map(Card::render).collect_view()}</ul> }.into_any()
}
