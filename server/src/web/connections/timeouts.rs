//! Cuts off a client that sends or reads too slowly. Only time spent waiting for it counts.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::BoxError;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep};

use super::budget::Share;
use super::clients::Client;

/// So a client must keep up a kilobyte a second.
const EARNED_PER_BYTE: Duration = Duration::from_millis(1);

/// Waiting uses it up, and progress earns it back.
struct Timeout {
    most: Duration,
    left: Duration,
    waiting: Option<Pin<Box<Sleep>>>,
}

impl Timeout {
    fn new(most: Duration) -> Self {
        Self { most, left: most, waiting: None }
    }

    /// Passes on what is ready, and turns a wait that has lasted too long into an error.
    fn watch<T>(
        &mut self,
        context: &mut Context<'_>,
        polled: Poll<T>,
        bytes: impl FnOnce(&T) -> usize,
    ) -> Poll<io::Result<T>> {
        let Poll::Ready(outcome) = polled else {
            let wait = self.waiting.get_or_insert_with(|| Box::pin(tokio::time::sleep(self.left)));
            ready!(wait.as_mut().poll(context));
            let cause = "the client is too slow for limits.silence_seconds";
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, cause)));
        };
        if let Some(wait) = self.waiting.take() {
            self.left = wait.deadline().saturating_duration_since(Instant::now());
        }
        let earned = EARNED_PER_BYTE * bytes(&outcome).try_into().unwrap_or(u32::MAX);
        self.left = self.most.min(self.left + earned);
        Poll::Ready(Ok(outcome))
    }
}

/// A request's body.
pub struct TimedBody {
    inner: Incoming,
    timeout: Timeout,
}

impl TimedBody {
    pub fn new(inner: Incoming, most: Duration) -> Self {
        Self { inner, timeout: Timeout::new(most) }
    }
}

impl Body for TimedBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let polled = Pin::new(&mut self.inner).poll_frame(context);
        let frame = ready!(self.timeout.watch(context, polled, |frame| match frame {
            Some(Ok(frame)) => frame.data_ref().map_or(0, Bytes::len),
            _ => 0,
        }))?;
        Poll::Ready(frame.map(|frame| Ok(frame?)))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}

/// A connection, which times out if the client stops reading.
pub struct Socket {
    inner: TcpStream,
    timeout: Timeout,
    client: Arc<Client>,
    /// Held while the client is not reading.
    unread: Option<Share>,
}

impl Socket {
    pub fn new(inner: TcpStream, most: Duration, client: Arc<Client>) -> Self {
        Self { inner, timeout: Timeout::new(most), client, unread: None }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let polled = Pin::new(&mut self.inner).poll_write_vectored(context, slices);
        self.unread = match polled {
            Poll::Ready(_) => None,
            Poll::Pending => {
                self.unread.take().or_else(|| Some(self.client.count_as_not_reading()))
            }
        };
        self.timeout.watch(context, polled, |written| *written.as_ref().unwrap_or(&0))?
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}
