//! Forms that change something.

use leptos::prelude::*;

#[derive(Debug)]
pub struct Form {
    pub action: String,
    pub fields: Vec<Field>,
    pub submit: &'static str,
}

#[derive(Debug)]
pub struct Field {
    pub label: &'static str,
    pub name: &'static str,
    pub value: String,
    pub kind: FieldKind,
}

#[derive(Debug)]
pub enum FieldKind {
    Text,
    RequiredText,
    Password,
    Url,
    Date,
    Hidden,
    /// Values and their labels.
    Select(Vec<(String, String)>),
    /// Values, their labels, and whether each is ticked.
    Checkboxes(Vec<(String, String, bool)>),
}

impl Field {
    pub fn new(
        label: &'static str,
        name: &'static str,
        value: impl Into<String>,
        kind: FieldKind,
    ) -> Self {
        Self { label, name, value: value.into(), kind }
    }

    fn render(self) -> AnyView {
        let Self { label, name, value, kind } = self;
        let input = |kind: &'static str, required: bool| {
            view! { <input type=kind name=name value=value.clone() required=required/> }.into_any()
        };
        let control = match kind {
            FieldKind::Text => input("text", false),
            FieldKind::RequiredText => input("text", true),
            FieldKind::Password => input("password", true),
            FieldKind::Url => input("url", false),
            FieldKind::Date => input("date", false),
            FieldKind::Hidden => return input("hidden", false),
            FieldKind::Checkboxes(options) => {
                let option = |(own, label, ticked): (String, String, bool)| {
                    view! { <label><input type="checkbox" name=name value=own checked=ticked/>{label}</label> }
                };
                let options = options.into_iter().map(option).collect_view();
                return view! { <fieldset><legend class="muted small">{label}</legend>{options}</fieldset> }.into_any();
            }
            FieldKind::Select(options) => {
                let option = |(own, label): (String, String)| {
                    let selected = own == value;
                    view! { <option value=own selected=selected>{label}</option> }
                };
                view! { <select name=name>{options.into_iter().map(option).collect_view()}</select> }.into_any()
            }
        };
        view! { <label><span class="muted small">{label}</span>{control}</label> }.into_any()
    }
}

impl Form {
    pub(crate) fn render(self) -> AnyView {
        view! {
            <form class="fields" method="post" action=self.action>
                {self.fields.into_iter().map(Field::render).collect_view()}
                <button class="button primary">{self.submit}</button>
            </form>
        }
        .into_any()
    }
}
