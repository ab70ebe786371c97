//! The start and the end of a failure's text, collected a line at a time.

use std::collections::VecDeque;

use crate::text::clean_text;

const BYTES_PER_END: usize = 4 * 1024;

#[derive(Default)]
pub struct Excerpt {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    bytes_cut: usize,
}

impl Excerpt {
    pub fn push(&mut self, line: &str) {
        for bytes in [line.as_bytes(), b"\n"] {
            let (head, tail) = bytes.split_at(bytes.len().min(BYTES_PER_END - self.head.len()));
            self.head.extend_from_slice(head);
            self.tail.extend(tail);
        }
        let excess = self.tail.len().saturating_sub(BYTES_PER_END);
        self.tail.drain(..excess);
        self.bytes_cut += excess;
    }

    pub fn into_text(mut self) -> String {
        if self.bytes_cut > 0 {
            self.head.extend(format!("\n[… {} bytes cut …]\n", self.bytes_cut).bytes());
        }
        self.head.extend(self.tail);
        clean_text(&String::from_utf8_lossy(&self.head), 3 * BYTES_PER_END)
    }
}
