//! The one place that reads the time of day.

use steady_core::model::time::Time;

pub fn now() -> Time {
    Time(chrono::Utc::now().timestamp_millis())
}
