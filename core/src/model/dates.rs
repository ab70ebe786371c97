//! Times as people read them, in UTC.

use super::time::Time;

/// `Dec 18`
pub fn day(time: Time) -> String {
    time.utc().format("%b %-d").to_string()
}

/// `Dec 18, 14:05`
pub fn moment(time: Time) -> String {
    time.utc().format("%b %-d, %H:%M").to_string()
}

/// `Dec 18, 2024`
pub fn day_and_year(time: Time) -> String {
    time.utc().format("%b %-d, %Y").to_string()
}
