//! Filters and buttons. Each is a link or a GET form, so every view is a URL and needs no script.

use leptos::prelude::*;

use crate::inline::Link;

#[derive(Clone, Debug)]
pub struct Choice {
    pub label: String,
    pub href: String,
    pub selected: bool,
}

#[derive(Clone, Debug)]
pub enum Control {
    Menu {
        label: &'static str,
        choices: Vec<Choice>,
    },
    Segments(Vec<Choice>),
    /// A text box named `name`, submitted with the `kept` parameters.
    Filter {
        label: &'static str,
        name: &'static str,
        value: String,
        kept: Vec<(String, String)>,
    },
    /// Text boxes, each a name and a label, submitted to another page.
    Query {
        action: String,
        fields: Vec<(&'static str, &'static str)>,
        submit: &'static str,
    },
    Button(Link),
    PrimaryButton(Link),
    Link(Link),
}

impl Choice {
    pub(crate) fn render(self) -> AnyView {
        view! { <a href=self.href aria-current=self.selected.then_some("true")>{self.label}</a> }
            .into_any()
    }
}

impl Control {
    fn render(self) -> AnyView {
        match self {
            Self::Menu { label, choices } => menu(label, choices),
            Self::Segments(choices) => {
                let choices = choices.into_iter().map(Choice::render).collect_view();
                view! { <div class="segments">{choices}</div> }.into_any()
            }
            Self::Filter { label, name, value, kept } => filter(label, name, value, kept),
            Self::Query { action, fields, submit } => {
                let field = |(name, label): (&'static str, &'static str)| view! { <input name=name placeholder=label aria-label=label/> };
                let fields = fields.into_iter().map(field).collect_view();
                view! { <form class="controls" action=action>{fields}<button class="button">{submit}</button></form> }.into_any()
            }
            Self::Button(link) => link.render_as(Some("button")),
            Self::PrimaryButton(link) => link.render_as(Some("button primary")),
            Self::Link(link) => link.render_as(Some("link small")),
        }
    }
}

fn menu(label: &'static str, choices: Vec<Choice>) -> AnyView {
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

fn filter(
    label: &'static str,
    name: &'static str,
    value: String,
    kept: Vec<(String, String)>,
) -> AnyView {
    let hidden =
        |(name, value): (String, String)| view! { <input type="hidden" name=name value=value/> };
    view! {
        <form>
            {kept.into_iter().map(hidden).collect_view()}
            <input type="search" name=name value=value placeholder=label aria-label=label/>
        </form>
    }
    .into_any()
}

pub(crate) fn controls(controls: Vec<Control>) -> AnyView {
    let has_any = !controls.is_empty();
    let controls = controls.into_iter().map(Control::render).collect_view();
    has_any.then(|| view! { <div class="controls">{controls}</div> }).into_any()
}
