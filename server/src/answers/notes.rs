//! Triagers' notes on tests and on groups of failures.

use std::collections::HashMap;

use steady_core::model::note::TriageNote;
use steady_core::model::signature::Signature;
use steady_core::text::clean_text;
use steady_core::text::secrets::mask;
use steady_store::Saved;
use url::Url;

use super::Scope;
use crate::web::{WebError, WebResult};

const MAX_BYTES: usize = 2000;

impl Scope {
    /// By the public id of the test or the group.
    pub async fn notes(&self) -> WebResult<HashMap<String, TriageNote>> {
        Ok(self.store().triage_notes(self.project.id).await?)
    }

    /// The public id of the group that the route's `{id}` names.
    pub fn named_group(&self) -> WebResult<Signature> {
        self.here.segment("id")
    }

    /// Every version of a note, the current one first.
    pub async fn note_history(&self, subject: &str) -> WebResult<Vec<TriageNote>> {
        Ok(self.store().note_history(self.project.id, subject).await?)
    }

    /// `seen` is the version that the caller started from. Without it, the save is never stale.
    pub async fn save_note(
        &self,
        subject: &str,
        note: Option<&str>,
        issue_url: Option<&str>,
        seen: Option<u32>,
    ) -> WebResult<Saved> {
        let [note, issue_url] =
            [note, issue_url].map(|text| text.map(str::trim).filter(|text| !text.is_empty()));
        if [note, issue_url].into_iter().flatten().any(|text| text.len() > MAX_BYTES) {
            return Err(WebError::bad_request(format!(
                "a note or a link is at most {MAX_BYTES} bytes; put the rest in the issue"
            )));
        }
        let web_address = |text: &str| {
            let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            url.map(|url| mask(url.as_str()).into_owned()).ok_or_else(|| {
                WebError::bad_request("the issue's link must start with https:// or http://")
            })
        };
        let note = note.map(|text| clean_text(text, 4 * MAX_BYTES));
        let issue_url = issue_url.map(web_address).transpose()?;
        let author = Some(self.here.caller.name().into());
        let note = TriageNote { note, issue_url, author, at: self.now, version: 0 };
        Ok(self.store().save_triage_note(self.project.id, subject, note, seen).await?)
    }
}
