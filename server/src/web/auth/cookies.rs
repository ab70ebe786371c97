//! The cookies: unreadable by scripts, kept from other sites' forms, and for Steady's path alone.

use axum::http::{HeaderMap, HeaderName, header};
use axum_extra::headers;
use axum_extra::headers::HeaderMapExt;
use url::Url;

use crate::web::request::RequestContext;

pub type SetCookie = (HeaderName, String);

pub struct Cookie(&'static str);

pub const SESSION: Cookie = Cookie("steady_session");
/// While the browser is at the forge.
pub const SIGN_IN: Cookie = Cookie("steady_sign_in");

impl Cookie {
    pub fn get(&self, headers: &HeaderMap) -> Option<String> {
        headers.typed_get::<headers::Cookie>()?.get(self.0).map(Into::into)
    }

    pub fn set(&self, here: &RequestContext, value: &str, seconds: u64) -> SetCookie {
        let url = Url::parse(&here.origin).ok();
        let path = url.as_ref().map_or("/", Url::path);
        let secure = if here.origin.starts_with("https:") { "; Secure" } else { "" };
        let rules = format!("Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
        (header::SET_COOKIE, format!("{}={value}; {rules}", self.0))
    }

    pub fn remove(&self, here: &RequestContext) -> SetCookie {
        self.set(here, "", 0)
    }
}
