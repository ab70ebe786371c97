//! Labelled facts, and steps to take.

use leptos::prelude::*;

use super::inline::{Span, log, paragraph};
use crate::components::inline::spans;

/// A label, and what is known of it.
pub type Fact = (&'static str, Vec<Span>);

/// Something to do, and the command that does it.
pub struct Step {
    pub text: String,
    pub command: String,
}

#[component]
pub fn Facts(facts: Vec<Fact>) -> Option<AnyView> {
    let fact = |(label, spans): Fact| view! { <dt class="muted">{label}</dt><dd>{paragraph(spans, "")}</dd> };
    (!facts.is_empty()).then(|| {
        view! { <dl class="facts">{facts.into_iter().map(fact).collect_view()}</dl> }.into_any()
    })
}

#[component]
pub fn Steps(#[prop(into)] steps: Vec<Step>) -> Option<AnyView> {
    let step =
        |step: Step| view! { <div>{paragraph(spans![step.text], "")}{log(step.command)}</div> };
    Some(view! { <div class="steps">{steps.into_iter().map(step).collect_view()}</div> }.into_any())
}
