//! Filters and buttons. Each is a link or a GET form, so every view is a URL and needs no script.

use leptos::prelude::*;

use super::inline::Link;
use super::slot::Slot;

#[derive(Clone, Debug)]
pub struct Choice {
    pub label: String,
    pub href: String,
    pub selected: bool,
}

impl Choice {
    pub(crate) fn render(self) -> AnyView {
        view! { <a href=self.href aria-current=self.selected.then_some("true")>{self.label}</a> }
            .into_any()
    }
}

#[component]
pub fn Menu(label: &'static str, choices: Vec<Choice>) -> AnyView {
    let current = choices.iter().find(|choice| choice.selected).map(|choice| choice.label.clone());
    let choices =
        choices.into_iter().map(|choice| view! { <li>{choice.render()}</li> }).collect_view();
    view! {
        <details class="menu">
            <summary><span class="muted">{label}</span><b>{current}</b></summary>
            <ul>{choices}</ul>
        </details>
    }
    .into_any()
}

#[component]
pub fn Segments(choices: Vec<Choice>) -> AnyView {
    let choices = choices.into_iter().map(Choice::render).collect_view();
    view! { <div class="segments">{choices}</div> }.into_any()
}

/// A link that looks like a button, or nothing for no link.
#[component]
pub fn Button(#[prop(into)] link: Option<Link>, #[prop(optional)] primary: bool) -> AnyView {
    let class = if primary { "button primary" } else { "button" };
    link.map(|link| link.render_as(Some(class))).into_any()
}

#[component]
pub fn SmallLink(#[prop(into)] link: Option<Link>) -> AnyView {
    link.map(|link| link.render_as(Some("link small"))).into_any()
}

pub fn control_row(children: Slot) -> Option<AnyView> {
    children.0.map(|children| view! { <div class="controls">{children}</div> }.into_any())
}
