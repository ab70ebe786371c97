//! Serves under the path of `public_url`. It is taken off each request and put on each link here,
//! so no route or page knows of it.

use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::{HeaderValue, Uri, header};
use axum::response::Response;

use super::{App, WebError, WebResult};
use crate::config::Config;

const LINK_ATTRIBUTES: [&str; 4] = [" href=", " src=", " action=", " formaction="];

/// Such as `/steady`, or nothing.
fn of(config: &Config) -> &str {
    config.public_url.as_ref().map_or("", |url| url.path().trim_end_matches('/'))
}

/// A request without it stays as it is, since a proxy may have taken it off.
pub fn strip(config: &Config, uri: &mut Uri) {
    let below = uri.path().strip_prefix(of(config)).filter(|_| !of(config).is_empty());
    let Some(below) = below.filter(|below| below.is_empty() || below.starts_with('/')) else {
        return;
    };
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    if let Ok(stripped) = format!("/{}{query}", below.get(1..).unwrap_or_default()).parse() {
        *uri = stripped;
    }
}

fn is_own_path(address: &str) -> bool {
    address.starts_with('/') && !address.starts_with("//")
}

pub async fn add(State(app): State<App>, response: Response) -> WebResult<Response> {
    let prefix = of(&app.config);
    if prefix.is_empty() {
        return Ok(response);
    }
    let (mut parts, mut body) = response.into_parts();
    let text = |name| parts.headers.get(name).and_then(|value| value.to_str().ok());
    let is_page = text(header::CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/html"));
    if let Some(path) = text(header::LOCATION).filter(|address| is_own_path(address)) {
        let moved = HeaderValue::try_from(format!("{prefix}{path}"));
        parts.headers.insert(header::LOCATION, moved.map_err(WebError::unavailable)?);
    }
    if is_page {
        let html = to_bytes(body, usize::MAX).await.map_err(WebError::unavailable)?;
        body = Body::from(add_to_links(&String::from_utf8_lossy(&html), prefix));
        parts.headers.remove(header::CONTENT_LENGTH);
    }
    Ok(Response::from_parts(parts, body))
}

/// Relies on how pages are rendered: values are in double quotes and hold none, and text holds no `<`.
fn add_to_links(html: &str, prefix: &str) -> String {
    let (mut linked, mut rest) = (String::with_capacity(html.len() * 9 / 8), html);
    let mut is_in_tag = false;
    while let Some(at) = if is_in_tag { rest.find(['"', '>']) } else { rest.find('<') } {
        let (before, mark) = (&rest[..at], &rest[at..=at]);
        linked.extend([before, mark]);
        (rest, is_in_tag) = (&rest[at + 1..], mark != ">");
        if mark == "\"" {
            let (value, after) = rest.split_at(rest.find('"').map_or(0, |end| end + 1));
            let is_link = LINK_ATTRIBUTES.iter().any(|name| before.ends_with(name));
            linked.extend([if is_link && is_own_path(value) { prefix } else { "" }, value]);
            rest = after;
        }
    }
    linked + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_links_to_own_paths_change() {
        let html = r##"<a title="a > b href=" href="/x">say href="/y" é</a><img src="/z"><use href="#g"/><a href="//h/">"##;
        let expected = html.replace("\"/x", "\"/ci/x").replace("\"/z", "\"/ci/z");
        assert_eq!(super::add_to_links(html, "/ci"), expected);
    }
}
