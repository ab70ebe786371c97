//! A card per target.

use leptos::prelude::*;

use super::glyph::strip;
use super::inline::Link;
use crate::components::glyph::{Cell, Mark};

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

#[component]
pub fn Cards(cards: Vec<Card>) -> Option<AnyView> {
    let cards = Vec::from_iter(cards.into_iter().map(Card::render));
    (!cards.is_empty()).then(|| view! { <ul class="cards">{cards}</ul> }.into_any())
}
