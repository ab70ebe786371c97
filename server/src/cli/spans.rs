//! The spans and times that flags take.

use std::time::Duration;

use steady_core::model::time::{DAY_MS, Time};
use steady_service::clock::now;

use crate::forge::sync::days_back;

/// Far enough for any use, and near enough that no sum of times overflows.
const MAX_SPAN: Duration = Duration::from_secs(200 * 365 * 86_400);

fn span(text: &str) -> Option<Duration> {
    humantime::parse_duration(text).ok().filter(|span| *span <= MAX_SPAN)
}

/// A time, or a date, which stands for its start.
fn time(text: &str) -> Option<Time> {
    text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()).ok()
}

/// A bare number is seconds.
pub fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    span(text).or_else(|| span(&format!("{text}s"))).ok_or("use a span such as 90s, 30m or 2h")
}

/// Days and weeks count back to the start of a day.
pub fn parse_since(text: &str) -> Result<Time, &'static str> {
    let back = |span: Duration| match span.as_millis() as i64 {
        ms if text.ends_with(['d', 'w']) => days_back((ms / DAY_MS) as usize),
        ms => now().plus_ms(-ms),
    };
    span(text)
        .map(back)
        .or_else(|| time(text))
        .ok_or("use a span such as 30d, 2w or 12h, or a date such as 2026-12-01")
}

pub fn parse_expiry(text: &str) -> Result<Time, &'static str> {
    match span(text).map(|span| now().plus_ms(span.as_millis() as i64)).or_else(|| time(text)) {
        Some(time) if time > now() => Ok(time),
        Some(_) => Err("that has passed; give a later time"),
        None => Err("use a span such as 12h, 90d or 2w, or a date such as 2030-06-01"),
    }
}
