//! Finds the lists that a path means. A file gets the same name whether it is imported alone or
//! with its folder, and from whichever checkout.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context;
use steady_core::expectations::{DEFINITIONS, Format, Sheet};
use steady_core::text::decode::read_text;
use walkdir::WalkDir;

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

pub fn resolve(path: &Path) -> anyhow::Result<PathBuf> {
    path.canonicalize().with_context(|| cannot_read(path))
}

/// UTF-8, unless a byte order mark says otherwise.
pub fn text_of(path: &Path) -> anyhow::Result<String> {
    File::open(path).and_then(read_text).with_context(|| cannot_read(path))
}

fn portable(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "/")
}

pub fn below(folder: &Path, path: &Path) -> Option<String> {
    path.strip_prefix(folder).ok().map(portable)
}

pub fn in_checkout(path: &Path) -> Option<String> {
    below(path.ancestors().find(|folder| folder.join(".git").exists())?, path)
}

/// Every location in a checkout is below `.`.
fn location(path: &Path) -> String {
    in_checkout(path).map_or_else(|| portable(path), |inside| format!("./{inside}"))
}

/// The folder from which a suite names its files.
fn top_of(format: Format, folder: &Path) -> &Path {
    let is_top = |folder: &&Path| {
        let holds = |name| folder.join(name).is_file();
        match format {
            Format::HipTests => holds(DEFINITIONS),
            Format::Tensile => folder.ends_with("Tests") || holds("pytest.ini"),
            Format::Lit => holds("lit.cfg") || holds("lit.cfg.py"),
            Format::Mesa => false,
        }
    };
    folder.ancestors().find(is_top).unwrap_or(folder)
}

/// Also gives the location of `path` if it is a folder.
pub fn sheets(format: Format, path: &Path) -> anyhow::Result<(Option<String>, Vec<Sheet>)> {
    let path = resolve(path)?;
    let folder = path.parent().filter(|_| !path.is_dir()).unwrap_or(&path);
    let top = top_of(format, folder);
    let definitions = Some(top.join(DEFINITIONS)).filter(|_| format == Format::HipTests);
    let mut files = Vec::from_iter(definitions.filter(|file| !file.starts_with(&path)));
    let visible = WalkDir::new(&path).sort_by_file_name().into_iter().filter_entry(|entry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    });
    for entry in visible {
        files.push(entry?.into_path());
    }
    let sheet = |file: &PathBuf| {
        // The name of a Mesa list says all, wherever it lies.
        let name = below(if format == Format::Mesa { file.parent()? } else { top }, file)?;
        let is_wanted = format.wants(&name) && file.is_file();
        is_wanted.then(|| Ok(Sheet { name, location: location(file), text: text_of(file)? }))
    };
    let sheets = files.iter().filter_map(sheet).collect::<anyhow::Result<_>>()?;
    Ok((path.is_dir().then(|| location(&path)), sheets))
}
