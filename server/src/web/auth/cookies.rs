//! The cookies: unreadable by scripts, kept from other sites' forms, and for Steady's path alone.

use std::time::Duration;

use axum::http::HeaderMap;
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use url::Url;

use crate::web::request::RequestContext;

pub struct CookieName(&'static str);

pub const SESSION: CookieName = CookieName("steady_session");
/// While the browser is at the forge.
pub const SIGN_IN: CookieName = CookieName("steady_sign_in");

impl CookieName {
    pub fn get(&self, headers: &HeaderMap) -> Option<String> {
        CookieJar::from_headers(headers).get(self.0).map(|cookie| cookie.value().into())
    }

    pub fn set(&self, here: &RequestContext, value: &str, seconds: u64) -> Cookie<'static> {
        Cookie::build((self.0, value.to_owned()))
            .path(Url::parse(&here.origin).map_or("/".into(), |url| url.path().to_owned()))
            .max_age(Duration::from_secs(seconds).try_into().unwrap_or_default())
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(here.origin.starts_with("https:"))
            .build()
    }

    pub fn remove(&self, here: &RequestContext) -> Cookie<'static> {
        self.set(here, "", 0)
    }
}
