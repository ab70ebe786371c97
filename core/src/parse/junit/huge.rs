//! Cuts the middle out of a huge text, CDATA section, comment or attribute on its way to the parser,
//! which would hold it in memory whole.
//!
//! Where a cut falls depends on the node alone, so a huge name is the same test in every report.

use std::collections::VecDeque;
use std::io;
use std::io::{ErrorKind, Read};

use memchr::{memchr, memchr2, memmem};
use xxhash_rust::xxh3::Xxh3Default;

const HEAD_BYTES: usize = 256 << 10;
const TAIL_BYTES: usize = 64 << 10;
/// More than a character or a reference such as `&#x10FFFF;` takes.
const SEAM_BYTES: usize = 32;
/// For what has no middle to lose, such as an element's name or a DOCTYPE.
const MAX_EVENT_BYTES: usize = 4 << 20;

pub struct TruncatingReader<R> {
    inner: R,
    /// Read from `inner` already, and to be passed on first.
    ahead: VecDeque<u8>,
    /// What the parser holds of the event that it is reading.
    event: Vec<u8>,
    /// The length of `event` at which to look at it again.
    checkpoint: usize,
    /// How much of `event` is attributes that have ended.
    closed: usize,
}

#[derive(Clone, Copy)]
enum End {
    Markup,
    At(&'static [u8]),
}

impl End {
    fn find(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Markup => memchr2(b'<', b'&', bytes),
            Self::At(closing) => memmem::find(bytes, closing).map(|at| at + closing.len() - 1),
        }
    }
}

/// Where the stretch of text that is still open began, and what ends it.
fn open_text(event: &[u8], closed: &mut usize) -> Option<(usize, End)> {
    match event {
        [b'<', b'!', b'[', ..] => Some((0, End::At(b"]]>"))),
        [b'<', b'!', b'-', ..] => Some((0, End::At(b"-->"))),
        [b'<', b'!' | b'?' | b'/', ..] | [b'&', ..] => None,
        [b'<', ..] => loop {
            let start = *closed + memchr2(b'"', b'\'', &event[*closed..])? + 1;
            let quote = if event[start - 1] == b'"' { b"\"" } else { b"'" };
            match memchr(quote[0], &event[start..]) {
                Some(length) => *closed = start + length + 1,
                None => return Some((start, End::At(quote))),
            }
        },
        _ => Some((0, End::Markup)),
    }
}

/// The first place that is inside no character and no reference.
fn seam(bytes: &[u8]) -> usize {
    let starts_a_character = |at: &usize| bytes[*at] & 0xC0 != 0x80;
    memchr(b'&', &bytes[..SEAM_BYTES])
        .or_else(|| (SEAM_BYTES..bytes.len()).find(starts_a_character))
        .unwrap_or(bytes.len())
}

impl<R: Read> TruncatingReader<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, ahead: VecDeque::new(), event: Vec::new(), checkpoint: HEAD_BYTES, closed: 0 }
    }

    pub fn start_event(&mut self) {
        self.event.clear();
        self.checkpoint = HEAD_BYTES;
        self.closed = 0;
    }

    /// Notes what the parser has taken of its event, and returns how many lines were cut after that.
    pub fn advance(&mut self, taken: &[u8]) -> io::Result<u64> {
        self.event.extend_from_slice(taken);
        let length = self.event.len();
        if length < self.checkpoint {
            return Ok(0);
        }
        if length > MAX_EVENT_BYTES {
            let cause = format!("a tag is over the limit of {} MiB", MAX_EVENT_BYTES >> 20);
            return Err(io::Error::new(ErrorKind::FileTooLarge, cause));
        }
        match open_text(&self.event, &mut self.closed) {
            Some((start, end)) if length - start >= HEAD_BYTES => return self.cut(end),
            Some((start, _)) => self.checkpoint = start + HEAD_BYTES,
            None => self.checkpoint = length + HEAD_BYTES,
        }
        Ok(0)
    }

    /// Reads no further than the checkpoint.
    pub fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let room = out.len().min(self.checkpoint - self.event.len());
        if self.ahead.is_empty() {
            self.inner.read(&mut out[..room])
        } else {
            self.ahead.read(&mut out[..room])
        }
    }

    /// Reads to the end of the open text, and leaves in `ahead` only the two ends of that.
    fn cut(&mut self, end: End) -> io::Result<u64> {
        // The parser may hold the first two bytes of the end already.
        let mut rest = self.event[self.event.len() - 2..].to_vec();
        let mut searched = 0;
        let mut kept = None;
        let mut hash = Xxh3Default::new();
        let mut bytes = 0;
        let mut lines = 0;
        loop {
            let mut source = (&mut self.ahead).chain(&mut self.inner).take(TAIL_BYTES as u64);
            let is_last = source.read_to_end(&mut rest)? == 0;
            let found = end.find(&rest[searched..]).map(|at| searched + at);
            let length = found.unwrap_or(rest.len());
            if length > TAIL_BYTES + 4 * SEAM_BYTES {
                let from = *kept.get_or_insert_with(|| 2 + seam(&rest[2..]));
                let until = length - TAIL_BYTES - 2 * SEAM_BYTES;
                let middle = &rest[from..until + seam(&rest[until..])];
                hash.update(middle);
                lines += memchr::memchr_iter(b'\n', middle).count() as u64;
                let length = middle.len();
                bytes += length;
                rest.drain(from..from + length);
            }
            if found.is_some() || is_last {
                break;
            }
            searched = rest.len() - 2;
        }
        if let Some(at) = kept {
            rest.splice(at..at, format!("[… {bytes} bytes cut, {:016x} …]", hash.digest()).bytes());
        }
        rest.extend(self.ahead.drain(..));
        self.ahead.extend(&rest[2..]);
        self.checkpoint = self.event.len() + HEAD_BYTES;
        Ok(lines)
    }
}

/// Adds to a text that comes in pieces, which loses its middle likewise.
pub fn append(text: &mut String, more: &str) {
    text.push_str(more);
    if text.len() > 2 * HEAD_BYTES {
        let head = text.floor_char_boundary(TAIL_BYTES);
        text.replace_range(head..text.ceil_char_boundary(text.len() - TAIL_BYTES), "…");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::junit::{Case, Limits, read};

    fn cases(inside: &str) -> Vec<Case> {
        let xml = format!("<testsuite>{inside}<testcase name='last'/></testsuite>");
        let mut cases = read(xml.as_bytes(), Limits::default()).unwrap().cases;
        assert_eq!(&*cases.pop().unwrap().name, "last");
        cases
    }

    #[test]
    fn a_huge_node_keeps_both_ends_wherever_they_fall() {
        let around = |length: usize| length - 20..length - 4;
        let lengths = around(HEAD_BYTES).chain(around(HEAD_BYTES + TAIL_BYTES)).chain([1 << 20]);
        for length in lengths {
            let text = format!("A{}Z", "x".repeat(length));
            for failure in [
                format!("<failure>{text}</failure>"),
                format!("<failure><!--{text}--><![CDATA[{text}]]></failure>"),
                format!("<failure type=\"'\" message='{text}'/>"),
            ] {
                let found = cases(&format!("<testcase>{failure}</testcase>"));
                let kept = &found[0].failed_tries[0].text;
                let kept = format!("{}{}", kept.message, kept.trace);
                assert!(kept.starts_with("Axx") && kept.ends_with("xxZ"), "{length}");
            }
        }
    }

    #[test]
    fn huge_names_stay_whole_characters_distinct_and_stable() {
        let key = |padding: usize, start: usize, middle: &str| {
            let half = "é&amp;€".repeat(40_000);
            let time = "1".repeat(padding);
            let start = "s".repeat(start);
            cases(&format!("<testcase time='{time}' name='{start}{half}{middle}{half}'/>"))[0].key
        };
        (0..10).for_each(|start| assert_eq!(key(1, start, "a"), key(77, start, "a")));
        assert_ne!(key(1, 0, "a"), key(1, 0, "b"));
    }

    #[test]
    fn lines_that_were_cut_still_count() {
        let xml = format!("<testsuite>{}</wrong>", "line\n".repeat(200_000));
        assert_eq!(read(xml.as_bytes(), Limits::default()).unwrap_err().line, 200_001);
    }

    #[test]
    fn endless_markup_is_past_a_limit() {
        for start in ["<", "<!DOCTYPE ", "<?", "<testsuite ", "<testsuite>&"] {
            let endless = start.as_bytes().chain(io::repeat(b'a'));
            assert!(read(endless, Limits::default()).unwrap_err().cause.is_past_a_limit());
        }
    }
}
