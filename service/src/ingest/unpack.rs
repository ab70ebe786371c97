//! Finds the reports in a body or a file: XML, or gzip, zstd, zip or tar of it, nested.
//!
//! Formats are told by their first bytes. Limits count the bytes actually read, never the sizes
//! that an archive declares.

use std::cell::Cell;
use std::io;
use std::io::{BufRead, BufReader, Cursor, Read, Write};

use steady_core::model::results::Counts;
use steady_core::parse::junit;
use steady_core::parse::junit::{Case, ParseErrorCause};
use steady_core::text::clean_name;

use crate::config::Limits;

/// A gzipped report in a zip in the uploader's own compressed tar is four deep.
pub const MAX_LAYERS: usize = 6;
pub const REPORT_BYTES: &str = "limits.report_bytes";
/// Steady reads only the first. The others hold test results too, so passing over one could hide
/// a failure.
const REPORT_ENDINGS: [&str; 5] = [".xml", ".trx", ".tap", ".nunit", ".ctrf.json"];
pub const GZIP: &[u8] = &[0x1f, 0x8b];
pub const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const ZIP_BYTES_IN_MEMORY: usize = 16 << 20;

#[derive(Debug, Default)]
pub struct Unpacked {
    /// How many reports were read.
    pub reports: usize,
    /// The cases of all reports. A test may be in several.
    pub cases: Vec<Case>,
    pub faults: Vec<String>,
    /// A runner was stopped before it had run all its tests.
    pub is_interrupted: bool,
    /// For each refused file: its name, the place and the cause.
    pub refused: Vec<String>,
}

/// Why nothing of a body is kept.
#[derive(Debug, thiserror::Error)]
pub enum UnpackError {
    #[error("{0}")]
    PastALimit(String),
    /// The machine's fault, so the same body may do later.
    #[error("cannot keep a zip in a temporary file: {0}")]
    NoRoom(io::Error),
}

impl Unpacked {
    /// Each test once, with its worst verdict.
    pub fn worst_cases(&self) -> Vec<&Case> {
        let mut cases: Vec<(usize, &Case)> = self.cases.iter().enumerate().collect();
        if self.reports > 1 {
            cases.sort_unstable_by_key(|&(at, case)| {
                (case.key, std::cmp::Reverse(case.verdict), at)
            });
            cases.dedup_by_key(|(_, case)| case.key);
            cases.sort_unstable_by_key(|&(at, _)| at);
        }
        cases.into_iter().map(|(_, case)| case).collect()
    }

    pub fn counts(&self) -> Counts {
        match self.reports {
            1 => self.cases.iter().map(|case| case.verdict).collect(),
            _ => self.worst_cases().iter().map(|case| case.verdict).collect(),
        }
    }
}

/// Whether a file with this name is meant to be a report, and so is refused if it is not one.
pub fn is_report_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let name = name.strip_suffix(".gz").or(name.strip_suffix(".zst")).unwrap_or(&name);
    REPORT_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

pub fn is_archive_name(name: &str) -> bool {
    let name = name.to_lowercase();
    [".zip", ".tar", ".tgz", ".gz", ".zst"].iter().any(|ending| name.ends_with(ending))
}

/// Whether a file with these first bytes is a tar.
pub fn is_tar(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(512)];
    matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")) && head.contains(&0)
}

/// Reads every report in `bytes`. A bad file is noted and the others are kept; passing a limit
/// refuses the whole.
pub fn unpack(name: &str, bytes: impl Read, limits: Limits) -> Result<Unpacked, UnpackError> {
    let mut found = unpack_all(name, bytes, limits, true)?;
    if found.reports == 0 && found.refused.is_empty() {
        found.refused.push(format!("{}: the archive holds no JUnit report", clean_name(name)));
    }
    Ok(found)
}

/// Nobody meant an artifact for Steady, so only what starts like a report can be refused.
pub fn unpack_artifact(
    name: &str,
    bytes: impl Read,
    limits: Limits,
) -> Result<Unpacked, UnpackError> {
    unpack_all(name, bytes, limits, false)
}

/// Hands `read` the text in `bytes`, which may be compressed.
pub fn with_text<T>(
    mut bytes: impl Read,
    limit: u64,
    read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
) -> io::Result<T> {
    let mut head = Vec::new();
    bytes.by_ref().take(4).read_to_end(&mut head)?;
    let mut whole = Cursor::new(&head).chain(bytes);
    let inner: &mut dyn Read = match &head[..] {
        head if head.starts_with(GZIP) => &mut flate2::read::MultiGzDecoder::new(whole),
        ZSTD => &mut zstd::Decoder::new(whole)?,
        _ => &mut whole,
    };
    read(&mut Metered { inner, used: &Cell::new(0), limit, setting: "limits.log_bytes" })
}

fn unpack_all(
    name: &str,
    bytes: impl Read,
    limits: Limits,
    is_for_steady: bool,
) -> Result<Unpacked, UnpackError> {
    let unpacked_bytes = Cell::new(0);
    let mut unpacker = Unpacker {
        limits,
        unpacked_bytes: &unpacked_bytes,
        entries: 0,
        is_for_steady,
        found: Unpacked::default(),
    };
    let mut bytes = Metered {
        inner: bytes,
        used: &Cell::new(0),
        limit: limits.report_bytes,
        setting: REPORT_BYTES,
    };
    unpacker.file(File { name, layer: 0, must_be_a_report: is_for_steady }, &mut bytes)?;
    Ok(unpacker.found)
}

struct Metered<'a, R> {
    inner: R,
    used: &'a Cell<u64>,
    limit: u64,
    setting: &'static str,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.used.set(self.used.get() + count as u64);
        if self.used.get() > self.limit {
            return Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                too_large(self.limit, self.setting),
            ));
        }
        Ok(count)
    }
}

pub fn too_large(limit: u64, setting: &str) -> String {
    let limit = steady_core::text::format::number(limit);
    format!(
        "more than the limit of {limit} bytes after unpacking; send less at once, or raise {setting}"
    )
}

#[derive(Clone, Copy)]
struct File<'a> {
    name: &'a str,
    layer: usize,
    must_be_a_report: bool,
}

enum Stop {
    UnpackError(UnpackError),
    Refused(String),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::FileTooLarge => {
                Self::UnpackError(UnpackError::PastALimit(error.to_string()))
            }
            _ => Self::Refused(format!("the archive is damaged or cut off: {error}")),
        }
    }
}

struct Unpacker<'a> {
    limits: Limits,
    unpacked_bytes: &'a Cell<u64>,
    entries: usize,
    is_for_steady: bool,
    found: Unpacked,
}

impl<'a> Unpacker<'a> {
    fn metered<R: Read>(&self, inner: R) -> Metered<'a, R> {
        Metered {
            inner,
            used: self.unpacked_bytes,
            limit: self.limits.report_bytes,
            setting: REPORT_BYTES,
        }
    }

    fn file(&mut self, file: File<'_>, bytes: &mut dyn Read) -> Result<(), UnpackError> {
        let name = clean_name(file.name);
        match self.read(file, bytes) {
            Ok(()) => {}
            Err(Stop::Refused(_))
                if !self.is_for_steady && !is_report_name(file.name) && file.layer > 0 => {}
            Err(Stop::Refused(why)) => self.found.refused.push(format!("{name}: {why}")),
            Err(Stop::UnpackError(UnpackError::PastALimit(why))) => {
                return Err(UnpackError::PastALimit(format!("{name}: {why}")));
            }
            Err(Stop::UnpackError(halt)) => return Err(halt),
        }
        Ok(())
    }

    fn read(&mut self, file: File<'_>, bytes: &mut dyn Read) -> Result<(), Stop> {
        if file.layer > MAX_LAYERS {
            return Err(Stop::UnpackError(UnpackError::PastALimit(format!(
                "archives nest deeper than the limit of {MAX_LAYERS}"
            ))));
        }
        let mut head = Vec::new();
        bytes.take(512).read_to_end(&mut head)?;
        let whole = Cursor::new(&head).chain(bytes);
        let inner = File { layer: file.layer + 1, ..file };
        match head[..] {
            _ if head.starts_with(GZIP) => {
                self.read(inner, &mut self.metered(flate2::read::MultiGzDecoder::new(whole)))
            }
            _ if head.starts_with(ZSTD) => {
                self.read(inner, &mut self.metered(zstd::Decoder::new(whole)?))
            }
            [b'P', b'K', 3 | 5, ..] => self.zip(inner, whole),
            _ if is_tar(&head) => self.tar(inner, whole),
            _ => self.xml(file, whole),
        }
    }

    fn count_entries(&mut self, more: usize) -> Result<(), Stop> {
        self.entries += more;
        match self.limits.archive_entries {
            limit if self.entries > limit => {
                Err(Stop::UnpackError(UnpackError::PastALimit(format!(
                    "more than the limit of {limit} archive entries; send fewer at once, or raise limits.archive_entries"
                ))))
            }
            _ => Ok(()),
        }
    }

    fn entry(&mut self, archive: File<'_>, name: &str, bytes: &mut dyn Read) -> Result<(), Stop> {
        // macOS adds a `._name` of metadata for each file that it archives.
        if name.rsplit('/').next().is_some_and(|file| file.starts_with("._")) {
            return Ok(());
        }
        let file = File {
            name,
            layer: archive.layer,
            must_be_a_report: self.is_for_steady && is_report_name(name),
        };
        self.file(file, bytes).map_err(Stop::UnpackError)
    }

    fn zip(&mut self, archive: File<'_>, bytes: impl Read) -> Result<(), Stop> {
        let mut seekable = tempfile::spooled_tempfile(ZIP_BYTES_IN_MEMORY);
        // Not `io::copy`, whose error would not tell a damaged archive from a full disk.
        let mut bytes = BufReader::with_capacity(64 << 10, bytes);
        while let chunk @ [_, ..] = bytes.fill_buf()? {
            let length = chunk.len();
            seekable
                .write_all(chunk)
                .map_err(|error| Stop::UnpackError(UnpackError::NoRoom(error)))?;
            bytes.consume(length);
        }
        let mut zip = zip::ZipArchive::new(seekable).map_err(io::Error::from)?;
        self.count_entries(zip.len())?;
        for index in 0..zip.len() {
            match zip.by_index(index) {
                Ok(entry) if entry.is_dir() => {}
                Ok(entry) => {
                    let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
                    self.entry(archive, &name, &mut self.metered(entry))?;
                }
                Err(error) => self.found.refused.push(format!(
                    "{}: entry {}: {error}",
                    clean_name(archive.name),
                    index + 1
                )),
            }
        }
        Ok(())
    }

    fn tar(&mut self, archive: File<'_>, bytes: impl Read) -> Result<(), Stop> {
        let mut tar = tar::Archive::new(bytes);
        for entry in tar.entries()? {
            let mut entry = entry?;
            self.count_entries(1)?;
            if entry.header().entry_type().is_file() {
                let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                self.entry(archive, &name, &mut entry)?;
            }
        }
        // A tar that is cut between two entries lacks the second of its closing blocks.
        Ok(tar.into_inner().read_exact(&mut [0; 512])?)
    }

    fn xml(&mut self, file: File<'_>, bytes: impl Read) -> Result<(), Stop> {
        // All of an archive's cases are in memory together, so they share the limit.
        let cases = self.limits.cases.saturating_sub(self.found.cases.len());
        let read = junit::read(bytes, junit::Limits { cases, nesting: self.limits.nesting });
        match read.map_err(|mut refusal| {
            if let ParseErrorCause::TooManyCases(limit) = &mut refusal.cause {
                *limit = self.limits.cases;
            }
            refusal
        }) {
            Ok(report) => {
                self.found.reports += 1;
                self.found.faults.extend(report.faults);
                self.found.is_interrupted |= report.is_interrupted;
                match self.found.cases.is_empty() {
                    true => self.found.cases = report.cases,
                    false => self.found.cases.extend(report.cases),
                }
                Ok(())
            }
            Err(refusal) if refusal.cause.is_past_a_limit() => {
                Err(Stop::UnpackError(UnpackError::PastALimit(refusal.to_string())))
            }
            Err(junit::ParseError { cause: ParseErrorCause::Summary, .. }) if file.layer > 0 => {
                Ok(())
            }
            // Artifacts hold logs and pictures beside their reports.
            Err(refusal) if !file.must_be_a_report && !refusal.began_as_a_report => Ok(()),
            Err(refusal) => Err(Stop::Refused(refusal.to_string())),
        }
    }
}
