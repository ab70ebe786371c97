//! Tables of names, figures and small pictures.

use std::fmt::Write as _;

use leptos::prelude::*;
use steady_core::stats::Rate;

use crate::glyph::{Cell, Mark, strip};
use crate::inline::{Link, Span, paragraph};

#[derive(Debug)]
pub struct Table {
    pub headers: Vec<String>,
    pub rows: Vec<TableRow>,
}

#[derive(Debug)]
pub enum TableRow {
    /// A heading across the table.
    Band(String),
    Cells(Vec<Content>),
}

#[derive(Debug)]
pub enum Content {
    /// A name, and a quieter line below it.
    Name(Link, String),
    Brief(String),
    Sentence(String),
    /// A few quiet words, which may wrap.
    Aside(String),
    /// A sentence with links.
    Spans(Vec<Span>),
    Figure(String),
    Status(Mark, String),
    /// A cell of a matrix.
    Mark(Option<Cell>),
    Strip(Vec<Cell>),
    Tags(Vec<Link>),
    /// A rate's 90% interval, on a scale from 0 to `scale`.
    Interval {
        rate: Rate,
        scale: f64,
    },
    /// One bar per step in time.
    Trend {
        values: Vec<f64>,
        flaky: bool,
    },
}

impl Table {
    pub fn new(headers: &[&str], rows: impl IntoIterator<Item = Vec<Content>>) -> Self {
        let headers = headers.iter().map(ToString::to_string).collect();
        Self { headers, rows: rows.into_iter().map(TableRow::Cells).collect() }
    }

    pub(crate) fn render(self) -> AnyView {
        let width = self.headers.len();
        let first = self.rows.iter().find_map(|row| match row {
            TableRow::Cells(cells) => Some(cells),
            TableRow::Band(_) => None,
        });
        let header = |(index, label): (usize, String)| {
            let is_right = matches!(
                first.and_then(|cells| cells.get(index)),
                Some(Content::Figure(_) | Content::Strip(_))
            );
            let is_mark =
                matches!(first.and_then(|cells| cells.get(index)), Some(Content::Mark(_)));
            let class = is_right.then_some("figure").or(is_mark.then_some("mark"));
            view! { <th scope="col" class=class>{label}</th> }
        };
        let headers = self.headers.iter().cloned().enumerate().map(header).collect_view();
        let rows = self.rows.into_iter().map(|row| match row {
            TableRow::Band(label) => band(label, String::new(), width),
            TableRow::Cells(cells) => {
                let cells =
                    cells.into_iter().zip(&self.headers).map(|(cell, header)| cell.render(header));
                view! { <tr>{cells.collect_view()}</tr> }.into_any()
            }
        });
        view! {
            <div class="scroll table" tabindex="0">
                <table><thead><tr>{headers}</tr></thead><tbody>{rows.collect_view()}</tbody></table>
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

impl Content {
    fn render(self, header: &str) -> AnyView {
        // A narrow screen stacks the cells, and these say nothing without their header.
        let needs_header = matches!(self, Self::Figure(_) | Self::Status(..) | Self::Brief(_));
        let header = (needs_header && !header.is_empty()).then(|| header.to_owned());
        let (class, content) = match self {
            Self::Name(link, below) => {
                let below = if below.is_empty() { Vec::new() } else { vec![below.into()] };
                ("name", (link.render(), paragraph(below, "muted small")).into_any())
            }
            Self::Brief(text) => ("brief", text.into_any()),
            Self::Sentence(text) => ("sentence", text.into_any()),
            Self::Aside(text) => ("muted small", text.into_any()),
            Self::Spans(spans) => ("sentence", paragraph(spans, "")),
            Self::Figure(text) => ("figure", text.into_any()),
            Self::Status(mark, words) => ("brief", mark.with_words(words)),
            Self::Mark(cell) => ("mark", cell.map(Cell::render).into_any()),
            Self::Strip(cells) => ("brief", strip(cells)),
            Self::Tags(links) => {
                let tags = links.into_iter().map(|link| link.render_as(Some("tag"))).collect_view();
                ("brief", view! { <div class="tags">{tags}</div> }.into_any())
            }
            Self::Interval { rate, scale } => ("brief", interval(rate, scale)),
            Self::Trend { values, flaky } => ("brief", trend(&values, flaky)),
        };
        view! { <td class=class data-header=header>{content}</td> }.into_any()
    }
}

fn interval(rate: Rate, scale: f64) -> AnyView {
    let (Some(share), Some((low, high))) = (rate.share(), rate.interval()) else {
        return ().into_any();
    };
    let [low_x, share_x, high_x] =
        [low, share, high].map(|value| 4.0 + 96.0 * (value / scale).min(1.0));
    let colour = if rate.count > 0 { "flaky" } else { "neutral" };
    let picture = format!(
        r#"<svg width="104" height="12" aria-hidden="true"><path d="M4 2v8M4 6h96" stroke="var(--edge)"/>
<path d="M{low_x:.1} 6H{high_x:.1}" stroke="var(--{colour})" stroke-width="6" stroke-linecap="round" opacity=".35"/>
<circle cx="{share_x:.1}" cy="6" r="3" fill="var(--{colour})"/></svg>"#
    );
    let words = format!("{:.1}–{:.1}%", low * 100.0, high * 100.0);
    view! { <div class="interval"><span inner_html=picture></span><span class="muted small">{words}</span></div> }
        .into_any()
}

fn trend(values: &[f64], flaky: bool) -> AnyView {
    let highest = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let pitch = (120.0 / values.len() as f64).min(8.0);
    let mut picture =
        String::from(r#"<svg width="120" height="22" aria-hidden="true" display="block">"#);
    for (index, &value) in values.iter().enumerate() {
        let (height, colour) = match value > 0.0 {
            true => ((22.0 * value / highest).max(2.0), if flaky { "flaky" } else { "neutral" }),
            false => (1.0, "edge"),
        };
        let (x, y, width) = (pitch * index as f64, 22.0 - height, pitch * 0.75);
        let _ = write!(
            picture,
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="var(--{colour})"/>"#
        );
    }
    view! { <div inner_html=picture + "</svg>"></div> }.into_any()
}
