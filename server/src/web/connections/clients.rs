//! What each connection costs the server, and the budgets that the cost counts against.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::HttpBody;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use steady_service::locking::lock;
use tokio::sync::Notify;

use super::budget::{Budget, Share};

/// For the replies whose clients have stopped reading.
const MAX_UNREAD_BYTES: usize = 32 << 20;
/// What a connection holds besides its reply: its buffers, and the compressor's.
const OVERHEAD_BYTES: usize = 512 << 10;

#[derive(Clone)]
pub struct Budgets {
    /// Connections on which no caller who has proved who they are awaits an answer.
    unproven: Budget,
    unread: Budget,
}

/// One connection.
pub struct Client {
    budgets: Budgets,
    cut_off: Arc<Notify>,
    unproven: Mutex<Option<Share>>,
    reply_bytes: AtomicUsize,
}

impl Budgets {
    /// A quarter of the connections is left for callers who prove who they are.
    pub fn new(connections: usize) -> Self {
        Self {
            unproven: Budget::new(connections - connections.div_ceil(4)),
            unread: Budget::new(MAX_UNREAD_BYTES),
        }
    }
}

impl Client {
    pub fn new(budgets: &Budgets) -> Arc<Self> {
        let client = Self {
            budgets: budgets.clone(),
            cut_off: Arc::default(),
            unproven: Mutex::default(),
            reply_bytes: AtomicUsize::default(),
        };
        client.count_as_unproven();
        Arc::new(client)
    }

    /// Ends when the connection must give way to others.
    pub async fn cut_off(&self) {
        self.cut_off.notified().await;
    }

    /// Protects the connection until the present request is answered.
    pub fn count_as_proven(&self) {
        *lock(&self.unproven) = None;
    }

    /// Puts the connection last among those that may be cut off.
    fn count_as_unproven(&self) {
        let mut share = lock(&self.unproven);
        drop(share.take());
        *share = Some(self.budgets.unproven.take(1, &self.cut_off));
    }

    /// To be held for as long as the client takes no more of its reply.
    pub fn count_as_not_reading(&self) -> Share {
        let bytes = self.reply_bytes.load(Ordering::Relaxed) + OVERHEAD_BYTES;
        self.budgets.unread.take(bytes, &self.cut_off)
    }
}

/// Notes that a request is answered, and how large the answer is before compression.
pub async fn note_reply(request: Request, next: Next) -> Response {
    let client = request.extensions().get::<Arc<Client>>().cloned();
    let response = next.run(request).await;
    if let Some(client) = client {
        client.reply_bytes.store(response.body().size_hint().lower() as usize, Ordering::Relaxed);
        client.count_as_unproven();
    }
    response
}
