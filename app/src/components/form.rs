//! Forms that change something.

use leptos::prelude::*;

use super::slot::Slot;

pub struct Checkbox {
    pub value: String,
    pub label: String,
    pub is_ticked: bool,
}

#[component]
pub fn Form(action: String, submit: &'static str, children: Slot) -> AnyView {
    view! {
        <form class="fields" method="post" action=action>
            {children.0}
            <button class="button primary">{submit}</button>
        </form>
    }
    .into_any()
}

#[component]
pub fn Field(
    label: &'static str,
    name: &'static str,
    #[prop(optional, into)] value: String,
    /// The `type` of its input.
    #[prop(default = "text")]
    kind: &'static str,
    #[prop(optional)] required: bool,
) -> AnyView {
    view! {
        <label>
            <span class="muted small">{label}</span>
            <input type=kind name=name value=value required=required/>
        </label>
    }
    .into_any()
}

#[component]
pub fn Hidden(#[prop(into)] name: String, #[prop(into)] value: String) -> AnyView {
    view! { <input type="hidden" name=name value=value/> }.into_any()
}

#[component]
pub fn Checkboxes(label: &'static str, name: &'static str, options: Vec<Checkbox>) -> AnyView {
    let option = |Checkbox { value, label, is_ticked }| {
        view! { <label><input type="checkbox" name=name value=value checked=is_ticked/>{label}</label> }
    };
    let options = options.into_iter().map(option).collect_view();
    view! { <fieldset><legend class="muted small">{label}</legend>{options}</fieldset> }.into_any()
}
