//! The note and the issue link on a test or a group, and the issue that a click opens.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use steady_app::{
    Banner, Body, Content, Control, Field, FieldKind, Heading, Link, Mark, Panel, Section, Span,
    Tab, Table, spans,
};
use steady_core::model::note::TriageNote;
use steady_core::parse::junit::FailureText;
use steady_core::text::format::number;
use steady_core::text::{markdown, shorten};
use steady_store::Saved;

use super::frame::moment;
use crate::answers::Scope;
use crate::web::{Posted, WebResult};

/// GitHub refuses an address of about 8,000 bytes, and escaping makes text several times longer.
const MAX_TEXT_CHARS: usize = 700;
const MAX_ADDRESS_BYTES: usize = 7000;
const MAX_VERSIONS: usize = 10;

pub fn facts(history: &[TriageNote]) -> impl Iterator<Item = (&'static str, Vec<Span>)> {
    let note = history.first().filter(|note| !note.is_empty()).cloned().unwrap_or_default();
    let issue = note.issue_url.as_deref().map(|url| ("Issue", spans![issue_link(url)]));
    let author = note.author.map(|author| ("Noted by", spans![author]));
    note.note.map(|text| ("Note", spans![text])).into_iter().chain(issue).chain(author)
}

/// The form for a note, and its earlier versions. `below` is the path of the test or the group
/// in its project, and `history` has the current version first.
pub fn panels(scope: &Scope, below: &str, history: &[TriageNote]) -> Vec<Panel> {
    let current = history.first().cloned().unwrap_or_default();
    let mut panels =
        vec![Panel::new("Triage", form(scope, below, &current, "Save")).anchor("triage")];
    if history.len() > 1 {
        let shown = &history[..history.len().min(MAX_VERSIONS)];
        let note = format!("The latest {} of {}", shown.len(), number(history.len()));
        let note = if shown.len() < history.len() { note } else { String::new() };
        panels.push(Panel::new("History of the note", versions(shown)).note(note));
    }
    panels
}

fn form(scope: &Scope, below: &str, note: &TriageNote, submit: &'static str) -> Body {
    let fields = vec![
        Field::new("Note", "note", note.note.clone().unwrap_or_default(), FieldKind::Text),
        Field::new(
            "Issue link",
            "issue_url",
            note.issue_url.clone().unwrap_or_default(),
            FieldKind::Url,
        ),
        Field::new("", "version", note.version.to_string(), FieldKind::Hidden),
    ];
    scope.form(&format!("{below}/note"), fields, submit)
}

fn versions(notes: &[TriageNote]) -> Body {
    let rows = notes.iter().map(|note| {
        let text = note.note.as_deref().unwrap_or(if note.is_empty() { "(removed)" } else { "" });
        let mut said = spans![format!("{text} ")];
        said.extend(note.issue_url.iter().flat_map(|url| spans![issue_link(url)]));
        let author = Link::plain(note.author.as_deref().unwrap_or("Unknown"));
        vec![Content::Name(author, moment(note.at)), Content::Spans(said)]
    });
    Body::Table(Table::new(&["Saved by", "Note"], rows))
}

fn issue_link(url: &str) -> Link {
    Link::outside(shorten(url, 60), Some(url))
}

/// Opens the forge's form for a new issue. `evidence` is Markdown, an item a line.
pub fn issue_button(
    scope: &Scope,
    below: &str,
    title: &str,
    evidence: &[String],
    text: Option<&FailureText>,
) -> Option<Control> {
    let repository = scope.repository()?;
    let text = text.map(|text| {
        if text.trace.is_empty() {
            text.message().unwrap_or_default()
        } else {
            text.trace.as_str().into()
        }
    });
    let address = |lines: usize, chars: usize| {
        let list: String = evidence.iter().take(lines).map(|line| format!("- {line}\n")).collect();
        let text = text.as_deref().map(|text| markdown::block(text, chars)).unwrap_or_default();
        let body = format!(
            "{list}\n{text}\n\nHistory and evidence: {}{}",
            scope.here.origin,
            scope.path(below)
        );
        repository.new_issue_url(&shorten(title, 120), &body)
    };
    let whole = Some(address(12, MAX_TEXT_CHARS)).filter(|url| url.len() <= MAX_ADDRESS_BYTES);
    Some(Control::Button(Link::outside(
        "Open an issue ↗",
        Some(&whole.unwrap_or_else(|| address(2, 150))),
    )))
}

async fn save(posted: &Posted, tab: Tab, below: &str, subject: &str) -> WebResult<Response> {
    let Posted { scope, fields } = posted;
    let [note, issue_url] = ["note", "issue_url"].map(|name| fields.field(name));
    // A form that names no version has seen no note.
    let seen = fields.field("version").and_then(|text| text.parse().ok()).unwrap_or(0);
    let current = match scope.save_note(subject, note, issue_url, Some(seen)).await? {
        Saved::Stored(_) => return Ok(Redirect::to(&scope.path(below)).into_response()),
        Saved::Stale(current) => current,
    };
    let yours = TriageNote {
        note: note.map(Into::into),
        issue_url: issue_url.map(Into::into),
        ..current.clone()
    };
    let mut banner = Banner::new(
        Mark::Cancelled,
        "Your note is not saved",
        spans![
            "Somebody changed the note after you opened the page. Combine the two, or keep theirs."
        ],
    );
    banner.controls.push(Control::Button(Link::new("Keep theirs", scope.path(below))));
    let both = vec![
        Panel::new("Their note", versions(&[current])),
        Panel::new("Your note", form(scope, below, &yours, "Replace theirs")),
    ];
    let heading = Heading { title: "The note has changed".into(), ..Heading::default() };
    let page =
        scope.page(tab, heading, vec![Section::Banner(banner), Section::Halves(both)], None)?;
    Ok((StatusCode::CONFLICT, page).into_response())
}

pub async fn note_test(posted: Posted) -> WebResult<Response> {
    let subject = posted.scope.named_test().await?.key().to_string();
    save(&posted, Tab::Tests, &format!("/tests/{subject}"), &subject).await
}

pub async fn note_group(posted: Posted) -> WebResult<Response> {
    let subject = posted.scope.named_group()?.to_string();
    save(&posted, Tab::Failures, &format!("/failures/{subject}"), &subject).await
}
