//! Tables of names, figures and small pictures.

use leptos::prelude::*;
use steady_core::stats::Rate;

use super::glyph::strip;
use super::inline::{Link, Span, paragraph};
use super::sparklines::{TrendColour, interval, trend};
use crate::components::glyph::{Cell, Mark};
use crate::components::inline::{Name, spans};

/// A table of some rows, built a column at a time, so that each header stands beside its cells.
pub struct Table<'a, T> {
    rows: &'a [T],
    cells: Cells,
}

/// What has been rendered of a table so far.
#[derive(Default)]
struct Cells {
    headers: Vec<AnyView>,
    rows: Vec<Vec<AnyView>>,
    /// For each row, the heading that it stands under. Empty in a table without headings.
    bands: Vec<String>,
}

/// How a column is aligned and wrapped.
#[derive(Clone, Copy)]
enum Style {
    Name,
    Brief,
    Sentence,
    Aside,
    Figure,
    Glyph,
    Strip,
    Picture,
}

/// A state in words, with its glyph if it has one.
#[derive(Clone)]
pub struct Status {
    pub mark: Option<Mark>,
    pub words: String,
}

impl Status {
    pub fn new(mark: impl Into<Mark>, words: impl Into<String>) -> Self {
        Self { mark: Some(mark.into()), words: words.into() }
    }

    pub fn plain(words: impl Into<String>) -> Self {
        Self { mark: None, words: words.into() }
    }
}

impl<'a, T> Table<'a, T> {
    pub fn of(rows: &'a [T]) -> Self {
        Self {
            rows,
            cells: Cells { rows: rows.iter().map(|_| Vec::new()).collect(), ..Cells::default() },
        }
    }

    fn column(mut self, header: &str, style: Style, cell: &dyn Fn(&'a T) -> AnyView) -> Self {
        self.cells.push(header, style, self.rows.iter().map(cell).collect());
        self
    }

    /// Puts a heading across the table wherever this text changes from one row to the next.
    pub fn bands(mut self, label: impl Fn(&'a T) -> String) -> Self {
        self.cells.bands = self.rows.iter().map(label).collect();
        self
    }

    pub fn name(self, header: &str, cell: impl Fn(&'a T) -> Name) -> Self {
        self.column(header, Style::Name, &|row| name(cell(row)))
    }

    pub fn brief(self, header: &str, cell: impl Fn(&'a T) -> String) -> Self {
        self.column(header, Style::Brief, &|row| cell(row).into_any())
    }

    pub fn sentence(self, header: &str, cell: impl Fn(&'a T) -> String) -> Self {
        self.column(header, Style::Sentence, &|row| cell(row).into_any())
    }

    /// A sentence with links.
    pub fn spans(self, header: &str, cell: impl Fn(&'a T) -> Vec<Span>) -> Self {
        self.column(header, Style::Sentence, &|row| paragraph(cell(row), ""))
    }

    /// A few quiet words, which may wrap.
    pub fn aside(self, header: &str, cell: impl Fn(&'a T) -> String) -> Self {
        self.column(header, Style::Aside, &|row| cell(row).into_any())
    }

    pub fn figure(self, header: &str, cell: impl Fn(&'a T) -> String) -> Self {
        self.column(header, Style::Figure, &|row| cell(row).into_any())
    }

    pub fn status(self, header: &str, cell: impl Fn(&'a T) -> Status) -> Self {
        self.column(header, Style::Brief, &|row| status(cell(row)))
    }

    pub fn glyph(self, header: &str, cell: impl Fn(&'a T) -> Option<Cell>) -> Self {
        self.column(header, Style::Glyph, &|row| cell(row).map(Cell::render).into_any())
    }

    pub fn strip(self, header: &str, cell: impl Fn(&'a T) -> Vec<Cell>) -> Self {
        self.column(header, Style::Strip, &|row| strip(cell(row)))
    }

    pub fn tags(self, header: &str, cell: impl Fn(&'a T) -> Vec<Link>) -> Self {
        self.column(header, Style::Picture, &|row| tags(cell(row)))
    }

    /// Each rate's 90% interval, on one scale that fits them all.
    pub fn interval(self, header: &str, cell: impl Fn(&'a T) -> Rate) -> Self {
        let scale = self
            .rows
            .iter()
            .filter_map(|row| cell(row).interval())
            .map(|(_, high)| high)
            .fold(0.05, f64::max);
        self.column(header, Style::Picture, &|row| interval(cell(row), scale))
    }

    /// A bar per step in time.
    pub fn trend(
        self,
        header: &str,
        colour: TrendColour,
        cell: impl Fn(&'a T) -> Vec<f64>,
    ) -> Self {
        self.column(header, Style::Picture, &|row| trend(&cell(row), colour))
    }
}

impl<T> IntoRender for Table<'_, T> {
    type Output = Option<AnyView>;

    fn into_render(self) -> Option<AnyView> {
        (!self.rows.is_empty()).then(|| self.cells.render())
    }
}

impl Cells {
    fn push(&mut self, header: &str, style: Style, column: Vec<AnyView>) {
        let (header_class, class) = match style {
            Style::Name => (None, "name"),
            Style::Brief | Style::Picture => (None, "brief"),
            Style::Sentence => (None, "sentence"),
            Style::Aside => (None, "muted small"),
            Style::Figure => (Some("figure"), "figure"),
            Style::Glyph => (Some("mark"), "mark"),
            Style::Strip => (Some("figure"), "brief"),
        };
        self.headers.push(view! { <th scope="col" class=header_class>{header}</th> }.into_any());
        // A narrow screen stacks the cells, and these say nothing without their header.
        let label = matches!(style, Style::Brief | Style::Figure).then_some(header);
        for (row, cell) in self.rows.iter_mut().zip(column) {
            row.push(view! { <td class=class data-header=label>{cell}</td> }.into_any());
        }
    }

    fn render(self) -> AnyView {
        let mut rows = Vec::new();
        for (index, cells) in self.rows.into_iter().enumerate() {
            let label = self
                .bands
                .get(index)
                .filter(|&label| index == 0 || *label != self.bands[index - 1]);
            rows.extend(label.map(|label| band(label.clone(), String::new(), self.headers.len())));
            rows.push(view! { <tr>{cells}</tr> }.into_any());
        }
        view! {
            <div class="scroll table" tabindex="0">
                <table><thead><tr>{self.headers}</tr></thead><tbody>{rows}</tbody></table>
            </div>
        }
        .into_any()
    }
}

pub(crate) fn band(label: String, note: String, width: usize) -> AnyView {
    view! {
        <tr class="band">
            <th colspan=width scope="rowgroup"><span>{label}" "<span class="muted">{note}</span></span></th>
        </tr>
    }
    .into_any()
}

fn name(Name { link, below }: Name) -> AnyView {
    let below = if below.is_empty() { Vec::new() } else { spans![below] };
    (link.render(), paragraph(below, "muted small")).into_any()
}

fn status(Status { mark, words }: Status) -> AnyView {
    match mark {
        Some(mark) => mark.with_words(words),
        None => words.into_any(),
    }
}

fn tags(links: Vec<Link>) -> AnyView {
    let tags = links.into_iter().map(|link| link.render_as(Some("tag"))).collect_view();
    view! { <div class="tags">{tags}</div> }.into_any()
}
