//! Lets a client that holds an answer skip fetching it again.

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum_extra::headers::{ETag, HeaderMapExt, IfNoneMatch};
use steady_core::digest::Digest;

use crate::web::error::{WebError, WebResult};

/// The tag is the body's hash, since an answer can change with time alone. It is weak, since the
/// body may yet be compressed.
pub async fn tag(request: Request, next: Next) -> WebResult<Response> {
    let is_get = request.method() == Method::GET;
    let held = request.headers().typed_get::<IfNoneMatch>();
    let response = next.run(request).await;
    if !is_get || response.status() != StatusCode::OK {
        return Ok(response);
    }
    let (mut parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.map_err(WebError::unavailable)?;
    let tag: ETag = format!("W/\"{}\"", Digest::of_bytes(&body).short_hex())
        .parse()
        .map_err(WebError::unavailable)?;
    let is_held = held.is_some_and(|held| !held.precondition_passes(&tag));
    parts.headers.typed_insert(tag);
    parts
        .headers
        .entry(header::CACHE_CONTROL)
        .or_insert(HeaderValue::from_static("private, no-cache"));
    if is_held {
        parts.headers.remove(header::CONTENT_LENGTH);
        return Ok((StatusCode::NOT_MODIFIED, parts.headers).into_response());
    }
    Ok(Response::from_parts(parts, Body::from(body)))
}
