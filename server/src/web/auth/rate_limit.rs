//! Rate limits: each token, user and repository has a bucket that holds a minute's requests.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use steady_service::config::Config;
use steady_service::locking::lock;

use super::caller::Identity;
use crate::web::error::WebError;

const MINUTE: Duration = Duration::from_secs(60);
/// Several times what a server can take, so that only a limit that someone chose is ever met.
const USUAL_PER_MINUTE: u32 = 600_000;

/// When each bucket will be full again.
#[derive(Default)]
pub struct RateLimiter(Mutex<HashMap<String, Instant>>);

impl RateLimiter {
    /// Counts a request, and gives the answer to it if it is one too many.
    pub fn refuse(&self, identity: &Identity, config: &Config) -> Option<Response> {
        let (bucket, own_limit) = match identity {
            Identity::Anonymous | Identity::Local => return None,
            Identity::Admin => ("admin".into(), None),
            Identity::Token(token) => (format!("token {}", token.id), token.requests_per_minute),
            Identity::User(user) => (format!("user {}", user.login), None),
            Identity::Workflow(workflow) => (format!("workflow {:?}", workflow.projects), None),
        };
        let usual = config.requests_per_minute.map_or(USUAL_PER_MINUTE, NonZeroU32::get);
        let limit = own_limit.unwrap_or(usual).max(1);
        let seconds = self.wait(bucket, limit, Instant::now())?.as_secs() + 1;
        let error = WebError::new(
            StatusCode::TOO_MANY_REQUESTS,
            format!("the limit is {limit} requests a minute; try again in {seconds} s"),
        );
        Some(([(header::RETRY_AFTER, seconds)], error).into_response())
    }

    fn wait(&self, bucket: String, per_minute: u32, now: Instant) -> Option<Duration> {
        let mut buckets = lock(&self.0);
        let full_at = buckets.entry(bucket).or_insert(now);
        let with_this_one = now.max(*full_at) + MINUTE / per_minute;
        if with_this_one > now + MINUTE {
            return Some(with_this_one - (now + MINUTE));
        }
        *full_at = with_this_one;
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_holds_a_minute_and_refills_evenly() {
        let rates = RateLimiter::default();
        let start = Instant::now();
        let wait = |second| {
            let wait = rates.wait("a".into(), 3, start + Duration::from_secs(second));
            wait.map_or(0, |wait| wait.as_secs())
        };
        assert_eq!([0, 0, 0, 0, 15, 20, 20].map(wait), [0, 0, 0, 20, 5, 0, 20]);
        assert_eq!([900, 900, 900, 900].map(wait), [0, 0, 0, 20]);
    }

    #[test]
    fn the_usual_limit_lets_thousands_a_second_through_for_good() {
        let rates = RateLimiter::default();
        let start = Instant::now();
        let at = |request: u64| start + Duration::from_micros(200 * request);
        assert!((0..700_000).all(|n| rates.wait(String::new(), USUAL_PER_MINUTE, at(n)).is_none()));
    }
}
