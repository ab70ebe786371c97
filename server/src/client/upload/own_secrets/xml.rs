//! Masks a report's text and messages, and leaves its markup and its tests' names alone.
//!
//! It parses no more than that takes, so a damaged report reaches the server as damaged as it was.

use encoding_rs::{Encoding, UTF_8};
use memchr::{memchr, memchr3, memmem};

use super::OwnSecrets;

/// The attributes that hold prose.
const PROSE: [&[u8]; 2] = [b"message", b"value"];

/// `None` if it holds no secret.
pub fn mask(secrets: &OwnSecrets, report: &[u8]) -> Option<Vec<u8>> {
    if let Some((utf16, _)) = Encoding::for_bom(report).filter(|&(found, _)| found != UTF_8) {
        let masked = mask(secrets, utf16.decode(report).0.as_bytes())?;
        let text = format!("\u{FEFF}{}", String::from_utf8_lossy(&masked));
        return Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
    }
    secrets.0.find(report)?;
    let mut masked = Vec::with_capacity(report.len());
    let mut rest = report;
    while let Some(start) = memchr(b'<', rest) {
        secrets.append(&rest[..start], &mut masked);
        rest = &rest[start..];
        rest = if rest.starts_with(b"<![CDATA[") {
            copy_section(secrets, rest, b"]]>", &mut masked)
        } else if rest.starts_with(b"<!--") {
            copy_section(secrets, rest, b"-->", &mut masked)
        } else {
            copy_tag(secrets, rest, &mut masked)
        };
    }
    secrets.append(rest, &mut masked);
    Some(masked)
}

/// Copies up to `closing`, and returns what is left.
fn copy_section<'a>(
    secrets: &OwnSecrets,
    xml: &'a [u8],
    closing: &[u8],
    to: &mut Vec<u8>,
) -> &'a [u8] {
    let (section, rest) = xml.split_at(memmem::find(xml, closing).unwrap_or(xml.len()));
    secrets.append(section, to);
    rest
}

/// Copies the tag that `xml` starts with, and returns what is left.
fn copy_tag<'a>(secrets: &OwnSecrets, mut xml: &'a [u8], to: &mut Vec<u8>) -> &'a [u8] {
    while let Some(at) = memchr3(b'>', b'"', b'\'', xml) {
        to.extend_from_slice(&xml[..=at]);
        let after = &xml[at + 1..];
        if xml[at] == b'>' {
            return after;
        }
        let name = xml[..at].trim_ascii().strip_suffix(b"=").unwrap_or_default().trim_ascii();
        let (value, rest) =
            after.split_at(memchr(xml[at], after).map_or(after.len(), |end| end + 1));
        match PROSE.iter().any(|prose| name.ends_with(prose)) {
            true => secrets.append(value, to),
            false => to.extend_from_slice(value),
        }
        xml = rest;
    }
    to.extend_from_slice(xml);
    &[]
}
