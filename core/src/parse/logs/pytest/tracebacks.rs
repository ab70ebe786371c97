//! pytest's tracebacks, held by title until the short summary says whose they are.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::parse::logs::log_results::{Failure, short_message};

pub const MAX_TRACEBACKS: usize = 4000;

/// Whether it is an error rather than a failure, and the test's title.
pub type Heading = (bool, String);

#[derive(Default)]
pub struct Tracebacks {
    open: Option<(Heading, Failure)>,
    in_exception: bool,
    /// Tests in different files can share a title; they are listed in the same order.
    closed: HashMap<Heading, VecDeque<Failure>>,
    opened: usize,
}

impl Tracebacks {
    pub fn open(&mut self, is_error: bool, title: &str) {
        let title = ["ERROR at setup of ", "ERROR at teardown of ", "ERROR collecting "]
            .iter()
            .find_map(|prefix| title.strip_prefix(prefix))
            .unwrap_or(title);
        if self.opened < MAX_TRACEBACKS {
            self.opened += 1;
            self.open = Some(((is_error, short_message(title)), Failure::default()));
        }
    }

    pub fn push(&mut self, line: &str, is_captured: bool) {
        let Some((_, failure)) = &mut self.open else { return };
        let is_exception = !is_captured && (line == "E" || line.starts_with("E  "));
        // Of chained exceptions, the last is the one that failed the test.
        if is_exception && !self.in_exception {
            failure.message = short_message(&line[1..]);
        }
        self.in_exception = is_exception;
        failure.trace.push(line);
    }

    pub fn close(&mut self) {
        self.in_exception = false;
        if let Some((heading, failure)) = self.open.take() {
            self.closed.entry(heading).or_default().push_back(failure);
        }
    }

    pub fn contains(&self, heading: &Heading) -> bool {
        self.closed.contains_key(heading)
    }

    pub fn take(&mut self, (is_error, title): &Heading) -> Option<Failure> {
        self.closed.get_mut(&(*is_error, short_message(title)))?.pop_front()
    }

    pub fn all_taken(&self) -> bool {
        self.closed.values().all(VecDeque::is_empty)
    }
}
