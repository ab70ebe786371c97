//! The one place where users' bytes become text.

use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Turns bytes into UTF-8, replacing what is invalid. A byte order mark outranks `encoding`.
pub fn decode_as(encoding: &'static Encoding, bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding))
        .bom_override(true)
        .strip_bom(true)
        .build(bytes)
}

/// The same for bytes that declare no encoding.
pub fn decode(bytes: impl Read) -> impl Read {
    decode_as(UTF_8, bytes)
}

pub fn read_text(bytes: impl Read) -> io::Result<String> {
    io::read_to_string(decode(bytes))
}
