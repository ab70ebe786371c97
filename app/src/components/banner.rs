//! The top of a page: its answer in a sentence, and its figures.

use leptos::prelude::*;

use super::controls::control_row;
use super::inline::{Link, Span, paragraph};
use super::slot::Slot;
use crate::components::glyph::Mark;

#[component]
pub fn Banner(
    #[prop(into)] mark: Mark,
    #[prop(into)] headline: String,
    #[prop(optional)] detail: Vec<Span>,
    #[prop(optional)] counts: Vec<(Mark, String)>,
    /// Its controls.
    #[prop(optional)]
    children: Slot,
) -> AnyView {
    let class = match mark {
        Mark::Infra => "banner infra",
        mark if mark.is_failure() => "banner failed",
        _ => "banner",
    };
    let counts = (!counts.is_empty()).then(|| {
        let counts =
            counts.into_iter().map(|(mark, words)| view! { <li>{mark.with_words(words)}</li> });
        view! { <ul class="legend small">{counts.collect_view()}</ul> }.into_any()
    });
    view! {
        <section class=class>
            {mark.decoration()}
            <div class="words"><h2>{headline}</h2>{paragraph(detail, "")}</div>
            {counts}
            {control_row(children)}
        </section>
    }
    .into_any()
}

#[component]
pub fn Figures(children: Slot) -> AnyView {
    view! { <dl class="figures">{children.0}</dl> }.into_any()
}

#[component]
pub fn Figure(
    #[prop(into)] label: String,
    /// `None` shows as a dash.
    #[prop(into)]
    value: Option<String>,
    #[prop(optional, into)] note: String,
    /// To what it counts.
    #[prop(optional, into)]
    href: Option<String>,
) -> AnyView {
    let value = Link { text: value.unwrap_or("–".into()), href, mono: false };
    view! {
        <div>
            <dt class="muted small">{label}</dt>
            <dd class="value">{value.render()}</dd>
            <dd class="muted small">{note}</dd>
        </div>
    }
    .into_any()
}
