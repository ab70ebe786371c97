//! Masks the values of the uploader's own secret variables, which only it can recognise.

mod archives;
mod xml;

use std::io;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;

use aho_corasick::{AhoCorasick, MatchKind};
use encoding_rs_io::DecodeReaderBytesBuilder;
use steady_core::text::secrets::MASK;

const MIN_CHARS: usize = 8;
/// For a line of a value that has several, such as a private key.
const MIN_LINE_CHARS: usize = 24;

const SECRET_WORDS: [&str; 13] = [
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PGPASSWORD",
    "PASSWD",
    "PASS",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "PAT",
    "JWT",
    "KEY",
    "APIKEY",
];
/// A name that ends so says where a secret is, or whose.
const ABOUT_A_SECRET: [&str; 10] =
    ["FILE", "PATH", "DIR", "URL", "URI", "ID", "NAME", "USER", "USERNAME", "TYPE"];
/// Keys that open nothing.
const OTHER_KEYS: [&str; 5] = ["CACHE_KEY", "PUBLIC_KEY", "STEP_KEY", "GROUP_KEY", "PROJECT_KEY"];

/// The values, in each way that a report may spell them.
pub struct OwnSecrets(AhoCorasick);

fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = Vec::from_iter(name.split(['_', '-', '.']));
    words.iter().any(|word| SECRET_WORDS.contains(word))
        && words.last().is_some_and(|last| !ABOUT_A_SECRET.contains(last))
        && !OTHER_KEYS.iter().any(|key| name.ends_with(key))
        && value.chars().count() >= MIN_CHARS
        && !(Path::new(value).is_absolute() && Path::new(value).exists())
}

/// As it is, and as each kind of XML writer escapes it.
fn spellings(value: &str) -> Vec<String> {
    let mut all = vec![value.to_owned()];
    for greater in [">", "&gt;"] {
        for quote in ["\"", "&quot;", "&#34;"] {
            for apostrophe in ["'", "&apos;", "&#39;", "&#x27;"] {
                let escaped =
                    value.replace('&', "&amp;").replace('<', "&lt;").replace('>', greater);
                all.push(escaped.replace('"', quote).replace('\'', apostrophe));
            }
        }
    }
    all.sort();
    all.dedup();
    all
}

impl OwnSecrets {
    pub fn new<'a>(variables: impl Iterator<Item = (&'a str, &'a str)>) -> anyhow::Result<Self> {
        let mut patterns = Vec::new();
        for (_, value) in variables.filter(|(name, value)| is_secret(name, value)) {
            let lines = value.lines().map(str::trim).filter(|line| line.len() >= MIN_LINE_CHARS);
            patterns.extend(lines.chain([value]).flat_map(spellings));
        }
        Ok(Self(AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(patterns)?))
    }

    /// Copies a log, a line at a time since it can be huge. UTF-16 becomes UTF-8.
    pub fn copy_log(&self, log: impl Read, to: &mut impl Write) -> io::Result<()> {
        let mut lines =
            BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(log));
        let mut line = Vec::new();
        let mut masked = Vec::new();
        while lines.read_until(b'\n', &mut line)? > 0 {
            self.append(&line, &mut masked);
            to.write_all(&masked)?;
            line.clear();
            masked.clear();
        }
        Ok(())
    }

    /// A report or an archive of reports. One that holds no secret stays the same to the byte.
    pub fn mask_file(&self, bytes: Vec<u8>) -> Vec<u8> {
        archives::rewrite(&bytes, &|report| xml::mask(self, report)).unwrap_or(bytes)
    }

    fn append(&self, text: &[u8], to: &mut Vec<u8>) {
        self.0.replace_all_with_bytes(text, to, |_, _, to| {
            to.extend_from_slice(MASK.as_bytes());
            true
        });
    }
}
