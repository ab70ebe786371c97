//! Makes a reason, and its date, from comments.

use std::sync::LazyLock;

use chrono::{NaiveDate, NaiveTime};
use regex::Regex;

use super::Format;
use crate::model::time::Time;
use crate::text::{clean_name, pattern, shorten};

const MAX_CHARS: usize = 500;
/// Bounds the work on a file that is one long comment and many entries.
pub const MAX_COMMENTS: usize = 20;

static YEAR_FIRST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|[\s(\[])(?<year>20[0-9]{2})-(?<month>[0-9]{2})-(?<day>[0-9]{2})\b")
});
static DAY_FIRST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|[\s(\[])(?<day>[0-9]{1,2})/(?<month>[0-9]{1,2})/(?<year>(?:20)?[0-9]{2})\b")
});

pub fn from_comments(comments: &[&str]) -> Option<String> {
    let is_rule = |word: &str| word.len() > 1 && word.chars().all(|c| "=-*#".contains(c));
    let words = comments.iter().flat_map(|comment| comment.split_whitespace());
    let words: Vec<&str> = words.filter(|word| !is_rule(word)).take(MAX_CHARS).collect();
    (!words.is_empty()).then(|| clean_name(&shorten(&words.join(" "), MAX_CHARS)).into_owned())
}

/// `01/02/23` is read only for hip-tests, which is known to put the day first.
pub fn date_in(reason: &str, format: Format) -> Option<Time> {
    let day_first = DAY_FIRST.captures(reason).filter(|_| format == Format::HipTests);
    let dates = [YEAR_FIRST.captures(reason), day_first].into_iter().flatten();
    let parts = dates.min_by_key(|parts| parts.get_match().start())?;
    let year = 2000 + parts["year"].parse::<i32>().ok()? % 100;
    let month = parts["month"].parse().ok()?;
    let day = parts["day"].parse().ok()?;
    let midnight = NaiveDate::from_ymd_opt(year, month, day)?.and_time(NaiveTime::MIN);
    Some(Time(midnight.and_utc().timestamp_millis()))
}
