//! The note and the issue link on a test or a group, and the issue that a click opens.

use axum::response::Redirect;
use steady_app::{Control, Field, FieldKind, Link, Panel, Span, spans};
use steady_core::junit::FailureText;
use steady_core::markdown;
use steady_core::text::shorten;
use steady_store::TriageNote;

use crate::answers::Scope;
use crate::http::{Posted, WebResult};

/// GitHub refuses an address of about 8,000 bytes, and escaping makes text several times longer.
const MOST_TEXT_CHARS: usize = 700;
const MOST_ADDRESS_BYTES: usize = 7000;

pub fn facts(note: &TriageNote) -> impl Iterator<Item = (&'static str, Vec<Span>)> {
    let issue = note
        .issue_url
        .as_deref()
        .map(|url| ("Issue", spans![Link::outside(shorten(url, 60), Some(url))]));
    let author = note.author.clone().map(|author| ("Noted by", spans![author]));
    note.note.clone().map(|text| ("Note", spans![text])).into_iter().chain(issue).chain(author)
}

/// `below` is the path of the test or the group in its project.
pub fn form(scope: &Scope, below: &str, note: &TriageNote) -> Panel {
    let fields = vec![
        Field::new("Note", "note", note.note.clone().unwrap_or_default(), FieldKind::Text),
        Field::new(
            "Issue link",
            "issue_url",
            note.issue_url.clone().unwrap_or_default(),
            FieldKind::Url,
        ),
    ];
    Panel::new("Triage", scope.form(&format!("{below}/note"), fields, "Save")).anchor("triage")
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
    let whole = Some(address(12, MOST_TEXT_CHARS)).filter(|url| url.len() <= MOST_ADDRESS_BYTES);
    Some(Control::Button(Link::outside(
        "Open an issue ↗",
        Some(&whole.unwrap_or_else(|| address(2, 150))),
    )))
}

async fn save(posted: &Posted, pages: &str, subject: String) -> WebResult<Redirect> {
    let fields = &posted.fields;
    posted.scope.save_note(&subject, fields.field("note"), fields.field("issue_url")).await?;
    Ok(Redirect::to(&posted.scope.path(&format!("/{pages}/{subject}"))))
}

pub async fn note_test(posted: Posted) -> WebResult<Redirect> {
    save(&posted, "tests", posted.scope.named_test().await?.key().to_string()).await
}

pub async fn note_group(posted: Posted) -> WebResult<Redirect> {
    save(&posted, "failures", posted.scope.named_group()?.to_string()).await
}
