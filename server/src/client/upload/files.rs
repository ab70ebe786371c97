//! Finds the files that the arguments mean, and packs them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Read};
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::Context;
use sha2::{Digest, Sha256};
use steady_core::model::time::Time;
use steady_service::ingest::unpack::{is_archive_name, is_report_name, with_text};
use walkdir::WalkDir;

use super::own_secrets::OwnSecrets;

/// A request stays well inside the server's default limits.
const FILES_PER_BATCH: usize = 5000;
const BYTES_PER_BATCH: u64 = 128 << 20;

#[derive(Default)]
pub struct Selection {
    pub files: Vec<PathBuf>,
    /// Paths that were named in full and do not exist.
    pub missing: Vec<String>,
    /// Globs and folders with no report.
    pub unmatched_globs: Vec<String>,
}

fn is_glob(argument: &str) -> bool {
    argument.contains(['*', '?', '['])
}

/// A file itself, the reports anywhere below a folder, or those of whatever a glob matches.
pub fn matching(argument: &str) -> anyhow::Result<Vec<PathBuf>> {
    let roots = match Path::new(argument) {
        path if path.exists() => vec![path.to_owned()],
        _ if is_glob(argument) => {
            let matches =
                glob::glob(argument).with_context(|| format!("{argument} is not a valid glob"))?;
            matches.collect::<Result<_, _>>()?
        }
        _ => Vec::new(),
    };
    let mut files = Vec::new();
    for root in roots {
        for entry in WalkDir::new(root).sort_by_file_name() {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy();
            let is_wanted =
                entry.depth() == 0 || (is_report_name(&name) && !name.starts_with("._"));
            if is_wanted && !entry.path().is_dir() {
                files.push(entry.into_path());
            }
        }
    }
    Ok(files)
}

impl Selection {
    pub fn new(arguments: &[String]) -> anyhow::Result<Self> {
        let mut selection = Self::default();
        let mut files = BTreeSet::new();
        for argument in arguments {
            match matching(argument)? {
                found if !found.is_empty() => files.extend(found),
                _ if is_glob(argument) || Path::new(argument).exists() => {
                    selection.unmatched_globs.push(argument.clone())
                }
                _ => selection.missing.push(argument.clone()),
            }
        }
        Ok(Self { files: files.into_iter().collect(), ..selection })
    }

    /// When the tests ended, as far as their reports show.
    pub fn last_written(&self) -> Option<Time> {
        let written =
            self.files.iter().filter_map(|file| file.metadata().ok()?.modified().ok()).max()?;
        Some(Time(written.duration_since(UNIX_EPOCH).ok()?.as_millis() as i64))
    }

    /// The files, split into requests.
    pub fn batches(&self) -> Vec<Vec<&Path>> {
        let mut batches = Vec::<Vec<&Path>>::new();
        let mut bytes = 0;
        for file in &self.files {
            let size = file.metadata().map_or(0, |metadata| metadata.len());
            bytes += size;
            match batches.last_mut() {
                Some(batch) if batch.len() < FILES_PER_BATCH && bytes <= BYTES_PER_BATCH => {
                    batch.push(file)
                }
                _ => {
                    batches.push(vec![file]);
                    bytes = size;
                }
            }
        }
        batches
    }
}

/// Equal for equal contents.
pub fn fingerprint(files: &[PathBuf]) -> String {
    let mut hasher = Sha256::new();
    for file in files.iter().filter(|file| file.is_file()) {
        hasher.update(std::fs::read(file).unwrap_or_default());
    }
    hex::encode(&hasher.finalize()[..8])
}

/// A zstd-compressed tar of the files.
pub fn pack(files: &[&Path], secrets: &OwnSecrets) -> anyhow::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(zstd::Encoder::new(Vec::new(), 1)?);
    for path in files {
        let mut append = || {
            // A pipe has no size, and a file may still be growing.
            let mut bytes = Vec::new();
            File::open(path)?.read_to_end(&mut bytes)?;
            let bytes = secrets.mask_file(bytes);
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            tar.append_data(&mut header, entry_name(path), &bytes[..])
        };
        append().with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(tar.into_inner()?.finish()?)
}

/// A log as zstd, read as a stream since it can be huge.
pub fn compress(path: &Path, secrets: &OwnSecrets) -> anyhow::Result<Vec<u8>> {
    let compress = || {
        let mut packed = BufWriter::new(zstd::Encoder::new(Vec::new(), 1)?);
        with_text(File::open(path)?, u64::MAX, |text| secrets.copy_log(text, &mut packed))?;
        packed.into_inner().map_err(|error| error.into_error())?.finish()
    };
    compress().with_context(|| format!("cannot read {}", path.display()))
}

/// A relative name that marks the file as a report, so that the server refuses it if it is none.
fn entry_name(path: &Path) -> String {
    let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
    let name = parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/");
    if is_report_name(&name) || is_archive_name(&name) { name } else { format!("{name}.xml") }
}
