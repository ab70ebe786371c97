//! `steady backup`, `steady export FILE` and `steady import`

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use steady_core::text::format::count;
use tempfile::NamedTempFile;

use super::serve::Database;

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The SQLite file to create
    file: PathBuf,
    #[command(flatten)]
    database: Database,
}

#[derive(clap::Args)]
pub struct ImportArgs {
    /// What `steady export FILE` wrote
    file: PathBuf,
    #[command(flatten)]
    database: Database,
}

pub async fn backup(BackupArgs { file, database }: BackupArgs) -> anyhow::Result<()> {
    let location = database.existing()?;
    let draft = draft_of(&file)?;
    let path = draft.path().to_str().context("the backup's path is not UTF-8")?;
    let copied = steady_store::backup(location, path).await;
    copied.with_context(|| format!("cannot back up {}", database.name()))?;
    publish(draft, &file)?;
    println!("Backed up {} to {}.", database.name(), file.display());
    Ok(())
}

pub async fn export(file: &Path, database: &Database) -> anyhow::Result<()> {
    let location = database.existing()?;
    let draft = draft_of(file)?;
    let rows = steady_store::export(location, draft.as_file()).await;
    let rows = rows.with_context(|| format!("cannot export {}", database.name()))?;
    publish(draft, file)?;
    println!("Wrote {} to {}.", count(rows, "row"), file.display());
    Ok(())
}

pub async fn import(ImportArgs { file, database }: ImportArgs) -> anyhow::Result<()> {
    let bytes = File::open(&file).with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(bytes.metadata()?.is_file(), "{} is read twice, so it must be a file", file.display());
    let rows = steady_store::import(database.location(), bytes).await;
    let rows =
        rows.with_context(|| format!("cannot import {} into {}", file.display(), database.name()))?;
    println!("Imported {} into {}.", count(rows, "row"), database.name());
    Ok(())
}

/// A file that only its owner may read, and that gets its name once it is whole.
fn draft_of(file: &Path) -> anyhow::Result<NamedTempFile> {
    ensure!(!file.exists(), "{} exists already; name a new file", file.display());
    let folder = std::path::absolute(file)?.with_file_name("");
    let draft = tempfile::Builder::new().prefix("steady-").suffix(".partial").tempfile_in(folder);
    draft.with_context(|| format!("cannot create {}", file.display()))
}

fn publish(draft: NamedTempFile, file: &Path) -> anyhow::Result<()> {
    let cannot_write = || format!("cannot write {}", file.display());
    draft.as_file().sync_all().with_context(cannot_write)?;
    draft.persist_noclobber(file).with_context(cannot_write)?;
    Ok(())
}
