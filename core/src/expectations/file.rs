//! One list as text. Lines count from 1.

use super::{Expectation, Format, Kind, Malformed, Matching, reasons};
use crate::text::decode::read_text;
use crate::text::{clean_name, shorten};

pub struct File {
    format: Format,
    pub path: String,
    /// Lines end in LF.
    pub text: String,
}

/// The same path on every system.
pub fn portable(path: &str) -> String {
    path.replace('\\', "/").trim_start_matches("./").to_owned()
}

pub fn name_in(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

impl File {
    pub fn decode(format: Format, path: &str, bytes: &[u8]) -> Self {
        let text = read_text(bytes).unwrap_or_default().replace("\r\n", "\n").replace('\r', "\n");
        Self { format, path: portable(path), text }
    }

    pub fn numbered_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.text.lines())
    }

    pub fn malformed(&self, line: usize, reason: &str) -> Malformed {
        let file = clean_name(&self.path).into_owned();
        Malformed { file, line, reason: shorten(&clean_name(reason), 300) }
    }

    pub fn expectation(
        &self,
        line: usize,
        test: &str,
        kind: Kind,
        condition: &str,
        comments: &[&str],
    ) -> Expectation {
        let reason = reasons::from_comments(comments);
        Expectation {
            format: self.format,
            test: clean_name(test).into_owned(),
            matching: Matching::Exact,
            kind,
            condition: clean_name(condition).into_owned(),
            dated: reason.as_deref().and_then(|reason| reasons::date_in(reason, self.format)),
            reason,
            source: format!("{}:{line}", clean_name(&self.path)),
        }
    }
}
