//! Steady's one comment on a pull, which it edits in place.

use reqwest::Method;
use serde_json::json;
use steady_core::model::ids::Sha;

use super::{OWN_ACCOUNT, WriteOutcome, Writer};
use crate::forge::api::{ForgeError, ForgeResult};
use crate::forge::payloads;
use crate::forge::payloads::Pull;

/// Anyone can copy it, so the author must be Steady's account too.
const MARKER: &str = "<!-- steady -->";

pub struct Comment {
    pub number: u32,
    pub head: Sha,
    pub markdown: String,
}

impl Writer {
    /// `id` is the comment's, where that is known.
    pub(super) async fn put_comment(
        &mut self,
        Comment { number, head, markdown }: &Comment,
        id: &mut Option<u64>,
    ) -> ForgeResult<WriteOutcome> {
        let pull: Pull = self.api.object(&format!("/pulls/{number}")).await?;
        let is_head = pull.head.sha.get().is_some_and(|current| current.agrees_with(head));
        if !is_head || pull.state.as_str() != "open" {
            return Ok(WriteOutcome::Behind);
        }
        let body = json!({"body": format!("{MARKER}\n{markdown}")});
        let route = format!("/issues/{number}/comments");
        if id.is_none() {
            *id = self.find_own_comment(&route).await?;
        }
        if let Some(known) = *id {
            match self.write(Method::PATCH, &format!("/issues/comments/{known}"), &body).await {
                // Somebody has deleted it.
                Err(ForgeError::NotFound(_)) => *id = None,
                // It may be of an account that Steady no longer has.
                Err(error @ ForgeError::Forbidden(_)) => {
                    *id = None;
                    return Err(error);
                }
                edited => return edited.map(|_| WriteOutcome::Done),
            }
        }
        let created = self.write(Method::POST, &route, &body).await?;
        *id = created.id.get();
        self.note_own_account(&created.user).await?;
        Ok(WriteOutcome::Done)
    }

    async fn find_own_comment(&mut self, route: &str) -> ForgeResult<Option<u64>> {
        let mut comments = self.api.repository.forge().comments(&mut self.api, route).await?;
        comments.retain(|comment| comment.body.as_str().starts_with(MARKER));
        if comments.is_empty() {
            return Ok(None);
        }
        let account = self.own_account().await?;
        let service = self.config().app_id;
        let is_own = |comment: &&payloads::Comment| {
            (account.is_some() && comment.user.id.get() == account)
                || (service.is_some()
                    && comment.user.kind.as_str() == "Bot"
                    && comment.performed_via_github_app.id.get() == service)
        };
        Ok(comments.iter().find(is_own).and_then(|comment| comment.id.get()))
    }

    async fn own_account(&mut self) -> ForgeResult<Option<String>> {
        match self.api.own_user().await {
            Ok(user) => Ok(user.id.get()),
            // An App is no user, and Gitea wants a further scope for this.
            Err(ForgeError::Forbidden(_) | ForgeError::NotFound(_)) => {
                let mut noted = self.store().notes(self.project).await?;
                Ok(noted.remove(OWN_ACCOUNT).map(|note| note.value))
            }
            Err(error) => Err(error),
        }
    }
}
