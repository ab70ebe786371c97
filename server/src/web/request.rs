//! The address of a request: its parameters, and links that vary them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt::Display;
use std::str::FromStr;

use axum::extract::{FromRequestParts, OriginalUri, Path};
use axum::http::header;
use axum::http::request::Parts;
use steady_core::model::ids::ProjectName;
use steady_core::text::{clean_name, shorten};

use super::{App, WebError, WebResult};
use crate::web::auth::Caller;

#[derive(Clone, Debug)]
pub struct RequestContext {
    /// The server's address as others reach it, with no closing slash.
    pub origin: String,
    pub caller: Caller,
    /// The path and the query, as the router saw them.
    pub address: String,
    path: String,
    is_read: bool,
    segments: HashMap<String, String>,
    pub pairs: Vec<(String, String)>,
}

impl FromRequestParts<App> for RequestContext {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Infallible> {
        let header = |name| parts.headers.get(name).and_then(|value| value.to_str().ok());
        let origin = match &app.config.public_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None => {
                let scheme = header("x-forwarded-proto")
                    .filter(|scheme| *scheme == "https")
                    .unwrap_or("http");
                format!("{scheme}://{}", header(header::HOST.as_str()).unwrap_or("localhost"))
            }
        };
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        // Postgres refuses NUL, and stored text holds its picture instead.
        let pairs = pairs
            .map(|(name, value)| (name.into_owned(), value.replace('\0', "\u{2400}")))
            .collect();
        let Ok(OriginalUri(uri)) = OriginalUri::from_request_parts(parts, app).await;
        let segments = Path::from_request_parts(parts, app).await.map(|Path(segments)| segments);
        Ok(Self {
            origin,
            caller: parts.extensions.get().cloned().unwrap_or_default(),
            address: parts.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
            path: uri.path().into(),
            is_read: parts.method.is_safe(),
            segments: segments.unwrap_or_default(),
            pairs,
        })
    }
}

fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| {
        let error = error.to_string().replace(" to fit in target type", "");
        format!("{name} is `{}`: {error}", shorten(&clean_name(text), 80))
    })
}

impl RequestContext {
    /// For work that no request asked for. Its links are absolute only if `public_url` is set.
    pub fn nowhere(app: &App) -> Self {
        let origin =
            app.config.public_url.as_ref().map_or("", |url| url.as_str().trim_end_matches('/'));
        Self {
            origin: origin.into(),
            caller: Caller::default(),
            address: String::new(),
            path: String::new(),
            is_read: false,
            segments: HashMap::new(),
            pairs: Vec::new(),
        }
    }

    /// Whether its answer may lag a moment behind the writes, as `pending` then shows. What gates a
    /// merge, is part of a write or leaves the server may not.
    pub fn can_be_behind(&self) -> bool {
        self.is_read && !self.path.ends_with("/readiness")
    }

    pub fn is_api(&self) -> bool {
        self.path.starts_with("/api/")
    }

    /// A `{name}` of the route. What cannot be one names nothing.
    pub fn segment<T: FromStr<Err: Display>>(&self, name: &str) -> WebResult<T> {
        parse(name, self.segments.get(name).map_or("", String::as_str)).map_err(WebError::not_found)
    }

    pub fn project(&self) -> Result<ProjectName, String> {
        let segment = |name| self.segments.get(name).map_or("", String::as_str);
        parse("the project", &format!("{}/{}", segment("owner"), segment("name")))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.pairs.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Trimmed, and empty if absent.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default().trim()
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> WebResult<Option<T>> {
        let text = Some(self.text(name)).filter(|text| !text.is_empty());
        text.map(|text| parse(name, text)).transpose().map_err(WebError::bad_request)
    }

    /// The parameters but `name`, and but the place in a list, which another filter would void.
    pub fn others(&self, name: &str) -> Vec<(String, String)> {
        self.pairs.iter().filter(|(key, _)| key != name && key != "after").cloned().collect()
    }

    /// This address with one parameter changed or removed.
    pub fn with(&self, name: &str, value: Option<&str>) -> String {
        let mut pairs = self.others(name);
        pairs.extend(value.map(|value| (name.into(), value.into())));
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        format!("{}{}{query}", self.path, if query.is_empty() { "" } else { "?" })
    }
}
