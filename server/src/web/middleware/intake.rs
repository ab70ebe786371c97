//! Takes in the bodies of writes, and bounds the memory that they hold together.
//!
//! A body is received whole before any work starts, so a slow sender holds up nobody. Small ones
//! are then read at once, and large ones take turns. Callers who have not proved who they are, as a
//! webhook has not until its body is in, have a budget of their own and take no upload's place.

use std::io::{Seek, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use futures_util::StreamExt;
use steady_service::config::Limits;
use steady_service::ingest::unpack::too_large;
use tempfile::SpooledTempFile;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio::task::block_in_place;

use crate::web::auth::Caller;
use crate::web::connections::budget::Budget;
use crate::web::error::{WebError, WebResult};
use crate::web::state::App;

/// A body up to this size stays in memory, and if it unpacks to no more it needs no turn.
pub const SMALL_BYTES: u64 = 256 << 10;
/// Of the bodies that unpack to more, one is in memory at a time.
const HUGE_BYTES: u64 = 16 << 20;
const MAX_UNPROVEN_BODIES: usize = 64;

pub struct Intake {
    max_uploads: usize,
    places: Semaphore,
    turns: Semaphore,
    huge_turn: Semaphore,
    unproven_bodies: Budget,
}

/// Lets what was read from a body stay in memory, until it is dropped.
pub struct Turn<'a> {
    _large: SemaphorePermit<'a>,
    _huge: Option<SemaphorePermit<'a>>,
}

impl Intake {
    pub fn new(limits: Limits) -> Self {
        let max_uploads = limits.uploads.get().into();
        let turns = Semaphore::new(limits.large_uploads.get().into());
        let unproven_bodies = Budget::new(MAX_UNPROVEN_BODIES);
        Self {
            max_uploads,
            places: Semaphore::new(max_uploads),
            turns,
            huge_turn: Semaphore::new(1),
            unproven_bodies,
        }
    }

    pub fn uploads(&self) -> usize {
        self.max_uploads - self.places.available_permits()
    }

    /// Awaits the body of a caller who has not proved who they are, unless too many come after it.
    pub async fn unproven<T>(&self, body: impl Future<Output = WebResult<T>>) -> WebResult<T> {
        let cut_off = Arc::new(Notify::new());
        let _share = self.unproven_bodies.take(1, &cut_off);
        tokio::select! {
            biased;
            body = body => body,
            () = cut_off.notified() => Err(WebError::unavailable(
                "too many requests without a token are being sent, and this was the slowest; try again",
            )),
        }
    }

    /// To be held for as long as much is in memory.
    pub async fn turn(&self) -> SemaphorePermit<'_> {
        self.turns.acquire().await.expect("the semaphore is never closed")
    }

    /// Reads a large body in its turn. `read` is given the most bytes that it may unpack, and
    /// answers 413 past them.
    pub async fn read_in_turn<T>(
        &self,
        mut body: SpooledTempFile,
        limit: u64,
        read: impl Fn(&mut SpooledTempFile, u64) -> WebResult<T>,
    ) -> WebResult<(T, Turn<'_>)> {
        // Only unpacking shows whether a body is huge, so that is tried if another has that turn.
        let large = self.turn().await;
        let huge = self.huge_turn.try_acquire().ok();
        let max_bytes = if huge.is_some() { limit } else { limit.min(HUGE_BYTES) };
        match block_in_place(|| read(&mut body, max_bytes)) {
            Err(error) if error.status == StatusCode::PAYLOAD_TOO_LARGE && max_bytes < limit => {}
            found => return Ok((found?, Turn { _large: large, _huge: huge })),
        }
        drop(large);
        body.rewind().map_err(cannot_keep)?;
        let huge = self.huge_turn.acquire().await.ok();
        let turn = Turn { _large: self.turn().await, _huge: huge };
        Ok((block_in_place(|| read(&mut body, limit))?, turn))
    }

    pub async fn turn_if_large(&self, body: &SpooledTempFile) -> Option<SemaphorePermit<'_>> {
        if body.is_rolled() { Some(self.turn().await) } else { None }
    }
}

pub async fn admit(State(app): State<App>, request: Request, next: Next) -> WebResult<Response> {
    let is_proven =
        request.extensions().get().is_some_and(|caller: &Caller| !caller.is_anonymous());
    if request.method().is_safe() || !is_proven {
        return Ok(next.run(request).await);
    }
    let Ok(_place) = app.intake.places.try_acquire() else {
        discard(request.into_body().into_data_stream()).await;
        return Err(WebError::unavailable(
            "too many uploads are under way; try again shortly, or raise limits.uploads",
        ));
    };
    Ok(next.run(request).await)
}

pub fn cannot_keep(error: std::io::Error) -> WebError {
    tracing::error!(%error, "cannot use a temporary file");
    WebError::unavailable(format!("cannot keep the body in a temporary file: {error}"))
}

/// `setting` names the limit in the refusal.
pub async fn receive(body: Body, limit: u64, setting: &str) -> WebResult<SpooledTempFile> {
    let declared = body.size_hint().lower();
    let mut chunks = body.into_data_stream();
    let receiving = async {
        let check = |size| match size > limit {
            true => Err(WebError::too_large(format!("the body is {}", too_large(limit, setting)))),
            false => Ok(size),
        };
        check(declared)?;
        let mut file = tempfile::spooled_tempfile(SMALL_BYTES as usize);
        let mut size = 0;
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|cause| {
                WebError::bad_request(format!("the body broke off ({cause}); send it again"))
            })?;
            size = check(size + chunk.len() as u64)?;
            file.write_all(&chunk).map_err(cannot_keep)?;
        }
        file.rewind().map_err(cannot_keep)?;
        Ok(file)
    };
    let received = receiving.await;
    if received.is_err() {
        discard(chunks).await;
    }
    received
}

/// Reads on for a moment before a refusal: closing on a sender that is still writing makes it see
/// a broken connection instead of the answer.
pub async fn discard(mut chunks: BodyDataStream) {
    let to_the_end = async { while let Some(Ok(_)) = chunks.next().await {} };
    let _ = tokio::time::timeout(Duration::from_secs(1), to_the_end).await;
}
