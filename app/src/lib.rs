//! Steady's pages: plain view data in, HTML out. Nothing here knows of a database or a request.
//!
//! A page is a stack of banners, figures and panels, and a panel holds one widget: a table, a
//! grid, a chart and so on. Users' text only ever goes into text nodes and attributes, which
//! Leptos escapes. `inner_html` takes constants, numbers and plotters' own escaped output.

pub mod assets;
mod cards;
mod chart;
mod checks;
mod controls;
mod form;
mod frame;
mod glyph;
mod grid;
mod inline;
mod items;
mod panel;
mod table;

pub use cards::Card;
pub use chart::{Chart, ChartStyle, Series, Unit};
pub use checks::{Check, CheckGroup};
pub use controls::{Choice, Control};
pub use form::{Field, FieldKind, Form};
pub use frame::{Account, Heading, Navigation, Page, Tab};
pub use glyph::{Cell, Mark};
pub use grid::{Column, ColumnGroup, Grid, GridRow, Lead};
pub use inline::{Link, Span};
pub use items::{Item, Log};
pub use panel::{Banner, Body, Figure, Panel, Section, Step};
pub use table::{Content, Table, TableRow};
