//! Telling this site's own requests from those that another site made a browser send.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use url::Url;

use crate::web::error::{WebError, WebResult};

const PROXY_HEADERS: [&str; 6] =
    ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];

/// Browsers say where every POST comes from, in headers that no page can set. A request that does
/// not say is refused too.
pub fn require_own_page(headers: &HeaderMap, public_url: Option<&Url>) -> WebResult<()> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let is_own = match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => site == "same-origin",
        // Over plain HTTP, browsers send only this.
        (None, Some(origin)) => {
            public_url.is_some_and(|url| url.origin().ascii_serialization() == origin)
                || origin.split_once("://").is_some_and(|(_, host)| Some(host) == header("host"))
        }
        (None, None) => false,
    };
    is_own.then_some(()).ok_or_else(|| {
        WebError::new(
            StatusCode::FORBIDDEN,
            "this form was not sent from one of Steady's pages; behind a proxy, set public_url",
        )
    })
}

pub fn is_direct_and_local(peer: IpAddr, headers: &HeaderMap) -> bool {
    // Another host name means a proxy, or a site that has pointed its name at this machine.
    let is_local_name = |authority: Authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    };
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    peer.to_canonical().is_loopback()
        && host.is_some_and(is_local_name)
        && !PROXY_HEADERS.iter().any(|name| headers.contains_key(*name))
}
