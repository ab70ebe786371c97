//! Panels, and the rows that they are laid out in.

use leptos::prelude::*;

use super::chart::Chart;
use super::controls::{SmallLink, control_row};
use super::inline::{Link, aside, paragraph};
use super::slot::{Body, Slot};
use crate::components::inline::spans;

pub const NOTHING_YET: &str = "Nothing to show yet.";

/// A box around one table, grid or list.
#[component]
pub fn Panel(
    #[prop(optional, into)] title: String,
    /// Lets links jump to the panel.
    #[prop(optional, into)]
    anchor: Option<String>,
    #[prop(optional, into)] note: String,
    #[prop(optional, into)] controls: Slot,
    #[prop(default = NOTHING_YET.into(), into)] when_empty: String,
    #[prop(optional, into)] footnote: String,
    /// In the footer, such as those to other pages of a list.
    #[prop(optional)]
    links: Vec<Link>,
    /// Its content draws its own boxes.
    #[prop(optional)]
    bare: bool,
    children: Body,
) -> AnyView {
    let is_empty = children.0.is_none();
    let class = if bare && !is_empty { "panel bare" } else { "panel" };
    let body = children.0.unwrap_or_else(|| paragraph(spans![when_empty], "empty"));
    let header = (!title.is_empty()).then(|| {
        view! { <header><h2>{title}</h2>{aside(note)}{control_row(controls)}</header> }.into_any()
    });
    let has_footer = (!is_empty && !footnote.is_empty()) || !links.is_empty();
    let links = links.into_iter().map(|link| view! { <SmallLink link/> }).collect_view();
    let footer = has_footer.then(|| {
        view! { <footer>{aside(footnote)}<div class="controls">{links}</div></footer> }.into_any()
    });
    view! { <section class=class id=anchor>{header}{body}{footer}</section> }.into_any()
}

#[component]
pub fn ChartPanel(
    #[prop(into)] title: String,
    #[prop(optional, into)] note: String,
    #[prop(default = NOTHING_YET.into(), into)] when_empty: String,
    chart: Chart,
) -> AnyView {
    let body = (!chart.is_empty()).then(|| chart.render(&title));
    view! { <Panel title note when_empty>{body}</Panel> }.into_any()
}

/// Panels two to a row.
#[component]
pub fn Halves(children: Slot) -> AnyView {
    view! { <div class="row halves">{children.0}</div> }.into_any()
}

/// Two `Stack`s side by side, the first twice as wide.
#[component]
pub fn MainAndSide(children: Slot) -> AnyView {
    view! { <div class="row main-and-side">{children.0}</div> }.into_any()
}

/// Panels one above the other.
#[component]
pub fn Stack(children: Slot) -> AnyView {
    view! { <div class="column">{children.0}</div> }.into_any()
}
