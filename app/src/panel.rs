//! The sections that a page is stacked from.

use leptos::prelude::*;

use crate::cards::{Card, cards};
use crate::chart::Chart;
use crate::checks::{CheckGroup, check_groups};
use crate::controls::{Control, controls};
use crate::form::Form;
use crate::glyph::Mark;
use crate::grid::Grid;
use crate::inline::{Link, Span, aside, log, paragraph};
use crate::items::{Item, items};
use crate::table::Table;

#[derive(Debug)]
pub enum Section {
    Banner(Banner),
    Figures(Vec<Figure>),
    Full(Panel),
    /// Panels two to a row.
    Halves(Vec<Panel>),
    /// Two columns of panels, the first twice as wide.
    MainAndSide(Vec<Panel>, Vec<Panel>),
}

/// The answer, in one sentence.
#[derive(Debug)]
pub struct Banner {
    pub mark: Mark,
    pub headline: String,
    pub detail: Vec<Span>,
    pub counts: Vec<(Mark, String)>,
    pub controls: Vec<Control>,
}

#[derive(Debug)]
pub struct Figure {
    pub label: String,
    pub value: String,
    pub note: String,
    /// To what it counts.
    pub href: Option<String>,
}

#[derive(Debug)]
pub struct Panel {
    id: Option<String>,
    title: String,
    note: String,
    controls: Vec<Control>,
    body: Body,
    when_empty: String,
    footnote: String,
    footer_controls: Vec<Control>,
}

#[derive(Debug)]
pub enum Body {
    Cards(Vec<Card>),
    Chart(Chart),
    Checks(Vec<CheckGroup>),
    /// Labels, and what is known of each.
    Facts(Vec<(&'static str, Vec<Span>)>),
    /// Each with a button of its own.
    Forms(Vec<Form>),
    Grid(Grid),
    Items(Vec<Item>),
    Steps(Vec<Step>),
    Table(Table),
}

/// Something to do, and the command that does it.
#[derive(Debug)]
pub struct Step {
    pub text: Vec<Span>,
    pub command: String,
}

impl Section {
    pub(crate) fn render(self) -> AnyView {
        let column = |panels: Vec<Panel>| {
            view! { <div class="column">{panels.into_iter().map(Panel::render).collect_view()}</div> }
        };
        match self {
            Self::Banner(banner) => banner.render(),
            Self::Figures(figures) => {
                view! { <dl class="figures">{figures.into_iter().map(Figure::render).collect_view()}</dl> }.into_any()
            }
            Self::Full(panel) => panel.render(),
            Self::Halves(panels) => {
                let panels = panels.into_iter().map(Panel::render).collect_view();
                view! { <div class="row halves">{panels}</div> }.into_any()
            }
            Self::MainAndSide(main, side) => {
                view! { <div class="row main-and-side">{column(main)}{column(side)}</div> }.into_any()
            }
        }
    }
}

impl Banner {
    pub fn new(mark: impl Into<Mark>, headline: impl Into<String>, detail: Vec<Span>) -> Self {
        Self {
            mark: mark.into(),
            headline: headline.into(),
            detail,
            counts: Vec::new(),
            controls: Vec::new(),
        }
    }

    fn render(self) -> AnyView {
        let count = |(mark, words): (Mark, String)| view! { <li>{mark.with_words(words)}</li> };
        let class = match self.mark {
            Mark::Infra => "banner infra",
            mark if mark.is_failure() => "banner failed",
            _ => "banner",
        };
        let has_counts = !self.counts.is_empty();
        let counts = self.counts.into_iter().map(count).collect_view();
        view! {
            <section class=class>
                {self.mark.decoration()}
                <div class="words"><h2>{self.headline}</h2>{paragraph(self.detail, "")}</div>
                {has_counts.then(|| view! { <ul class="legend small">{counts}</ul> }).into_any()}
                {controls(self.controls)}
            </section>
        }
        .into_any()
    }
}

impl Figure {
    pub fn new(label: impl Into<String>, value: Option<String>, note: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            value: value.unwrap_or("–".into()),
            note: note.into(),
            href: None,
        }
    }

    pub fn linked(self, href: impl Into<String>) -> Self {
        Self { href: Some(href.into()), ..self }
    }

    fn render(self) -> AnyView {
        let value = Link { text: self.value, href: self.href, mono: false };
        view! {
            <div>
                <dt class="muted small">{self.label}</dt>
                <dd class="value">{value.render()}</dd>
                <dd class="muted small">{self.note}</dd>
            </div>
        }
        .into_any()
    }
}

impl Panel {
    pub fn new(title: impl Into<String>, body: Body) -> Self {
        Self {
            id: None,
            title: title.into(),
            note: String::new(),
            controls: Vec::new(),
            body,
            when_empty: "Nothing to show yet.".into(),
            footnote: String::new(),
            footer_controls: Vec::new(),
        }
    }

    /// Lets links jump to the panel.
    pub fn anchor(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    pub fn controls(self, controls: Vec<Control>) -> Self {
        Self { controls, ..self }
    }

    pub fn when_empty(self, text: impl Into<String>) -> Self {
        Self { when_empty: text.into(), ..self }
    }

    pub fn footer(self, footnote: impl Into<String>, footer_controls: Vec<Control>) -> Self {
        Self { footnote: footnote.into(), footer_controls, ..self }
    }

    fn render(self) -> AnyView {
        let is_empty = self.body.is_empty();
        let class =
            if matches!(self.body, Body::Cards(_)) && !is_empty { "panel bare" } else { "panel" };
        let body = match is_empty {
            true => paragraph(vec![self.when_empty.into()], "empty"),
            false => self.body.render(&self.title),
        };
        let header = (!self.title.is_empty()).then(|| {
            view! { <header><h2>{self.title}</h2>{aside(self.note)}{controls(self.controls)}</header> }.into_any()
        });
        let has_footer =
            (!is_empty && !self.footnote.is_empty()) || !self.footer_controls.is_empty();
        let footer = has_footer.then(|| {
            view! { <footer>{aside(self.footnote)}{controls(self.footer_controls)}</footer> }
                .into_any()
        });
        view! { <section class=class id=self.id>{header}{body}{footer}</section> }.into_any()
    }
}

impl Body {
    fn is_empty(&self) -> bool {
        match self {
            Self::Cards(cards) => cards.is_empty(),
            Self::Chart(chart) => chart.is_empty(),
            Self::Checks(groups) => groups.is_empty(),
            Self::Facts(facts) => facts.is_empty(),
            Self::Forms(forms) => forms.is_empty(),
            Self::Grid(grid) => grid.rows.is_empty() || grid.groups.is_empty(),
            Self::Items(items) => items.is_empty(),
            Self::Steps(steps) => steps.is_empty(),
            Self::Table(table) => table.rows.is_empty(),
        }
    }

    fn render(self, title: &str) -> AnyView {
        match self {
            Self::Cards(list) => cards(list),
            Self::Chart(chart) => chart.render(title),
            Self::Checks(groups) => check_groups(groups),
            Self::Facts(facts) => {
                let fact = |(label, spans): (&'static str, Vec<Span>)| view! { <dt class="muted">{label}</dt><dd>{paragraph(spans, "")}</dd> };
                view! { <dl class="facts">{facts.into_iter().map(fact).collect_view()}</dl> }
                    .into_any()
            }
            Self::Forms(forms) => forms.into_iter().map(Form::render).collect_view().into_any(),
            Self::Grid(grid) => grid.render(),
            Self::Items(list) => items(list),
            Self::Steps(steps) => {
                let step =
                    |step: Step| view! { <div>{paragraph(step.text, "")}{log(step.command)}</div> };
                view! { <div class="steps">{steps.into_iter().map(step).collect_view()}</div> }
                    .into_any()
            }
            Self::Table(table) => table.render(),
        }
    }
}
