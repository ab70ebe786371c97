//! Children that are rendered at once.
//!
//! Leptos's own `Children` must own all that they show, since they may be rendered later. These
//! pages are rendered once, so their children can borrow from the props.

use leptos::children::ToChildren;
use leptos::prelude::*;

/// Any children, or a prop that takes a view.
#[derive(Default)]
pub struct Slot(pub Option<AnyView>);

/// The one child of a panel. It is `None` where there is nothing to list.
pub struct Body(pub Option<AnyView>);

impl<V: IntoAny> From<V> for Slot {
    fn from(view: V) -> Self {
        Self(Some(view.into_any()))
    }
}

impl<F: FnOnce() -> V, V: IntoAny> ToChildren<F> for Slot {
    fn to_children(children: F) -> Self {
        children().into()
    }
}

impl<F: FnOnce() -> Option<AnyView>> ToChildren<F> for Body {
    fn to_children(children: F) -> Self {
        Self(children())
    }
}
