//! Turns a file's bytes into UTF-8, counts its lines, and resolves XML's references.

use std::borrow::Cow;
use std::io;
use std::io::{BufRead, Read};

use encoding_rs::{Encoding, UTF_8};
use quick_xml::events::Event;

use super::ParseErrorCause;
use super::huge::TruncatingReader;
use crate::text::decode::decode_as;

/// Decodes by the byte order mark, else by the XML declaration, replacing what is invalid.
pub fn decode(mut bytes: impl Read) -> io::Result<impl Read> {
    let mut head = Vec::new();
    bytes.by_ref().take(256).read_to_end(&mut head)?;
    let encoding = declared_encoding(&head).unwrap_or(UTF_8);
    Ok(decode_as(encoding, io::Cursor::new(head).chain(bytes)))
}

fn declared_encoding(head: &[u8]) -> Option<&'static Encoding> {
    let mut reader = quick_xml::Reader::from_reader(head.trim_ascii_start());
    let Event::Decl(declaration) = reader.read_event().ok()? else { return None };
    let declared = Encoding::for_label_no_replacement(declaration.encoding()?.ok()?.as_bytes())?;
    // A declaration that reads as ASCII is not in UTF-16, whatever it says.
    Some(declared.output_encoding())
}

/// A buffered reader that can say which line it has reached.
pub struct LineCounter<R> {
    inner: TruncatingReader<R>,
    buffer: Box<[u8]>,
    event_start: usize,
    position: usize,
    filled: usize,
    earlier_lines: u64,
}

impl<R: Read> LineCounter<R> {
    pub fn new(inner: R) -> Self {
        let buffer = vec![0; 16 * 1024].into();
        let inner = TruncatingReader::new(inner);
        Self { inner, buffer, event_start: 0, position: 0, filled: 0, earlier_lines: 0 }
    }

    /// To be called before each event, so that a huge one can be told from many small ones.
    pub fn start_event(&mut self) {
        self.event_start = self.position;
        self.inner.start_event();
    }

    pub fn line(&self) -> u64 {
        let read = &self.buffer[..self.position];
        1 + self.earlier_lines + memchr::memchr_iter(b'\n', read).count() as u64
    }
}

impl<R: Read> Read for LineCounter<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

impl<R: Read> BufRead for LineCounter<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position == self.filled {
            let lines_cut = self.inner.advance(&self.buffer[self.event_start..self.filled])?;
            self.earlier_lines = self.line() - 1 + lines_cut;
            self.event_start = 0;
            self.position = 0;
            self.filled = 0;
            self.filled = self.inner.read(&mut self.buffer)?;
        }
        Ok(&self.buffer[self.position..self.filled])
    }

    fn consume(&mut self, count: usize) {
        self.position += count;
    }
}

/// The character that `&name;` stands for. Entities from a DTD are never expanded.
pub fn resolve_reference(name: &str) -> Result<char, ParseErrorCause> {
    let code = match name {
        "lt" => return Ok('<'),
        "gt" => return Ok('>'),
        "amp" => return Ok('&'),
        "quot" => return Ok('"'),
        "apos" => return Ok('\''),
        _ => match name.strip_prefix("#x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok(),
            None => name.strip_prefix('#').and_then(|digits| digits.parse().ok()),
        },
    };
    // Runners refer to NUL and to halves of surrogate pairs, which a strict reader refuses.
    code.map(|code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)).ok_or_else(|| {
        ParseErrorCause::IllFormed(format!("unknown entity &{};", crate::text::shorten(name, 40)))
    })
}

pub fn unescape(raw: &str) -> Result<Cow<'_, str>, ParseErrorCause> {
    if !raw.contains('&') {
        return Ok(raw.into());
    }
    let mut pieces = raw.split('&');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece
            .split_once(';')
            .ok_or_else(|| ParseErrorCause::IllFormed("a bare & in an attribute".into()))?;
        text.push(resolve_reference(name)?);
        text.push_str(rest);
    }
    Ok(text.into())
}
