//! `steady expectations import` and `steady quarantine import`

mod files;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Subcommand;
use reqwest::Method;
use steady_core::expectations::{Format, Kind, Listing, read_sheets};
use steady_core::text::format::{count, number};

use crate::client::environment::Environment;
use crate::client::remote::Remote;
use crate::wire::messages::{ListFiles, ListsStored, QuarantinesStored};

#[derive(Subcommand)]
pub enum Expectations {
    /// Send a project's own lists of disabled tests, replacing what those files said before
    #[command(after_help = "The token is STEADY_TOKEN.")]
    Import {
        /// hip-tests, tensile, lit or mesa
        #[arg(long)]
        format: Format,
        /// A list, or a folder of them
        path: PathBuf,
        #[command(flatten)]
        remote: Remote,
    },
}

#[derive(Subcommand)]
pub enum Quarantine {
    /// Send a TOML file of quarantines, releasing those that have gone from it
    #[command(after_help = "The token is STEADY_TOKEN.")]
    Import {
        file: PathBuf,
        /// With the admin token, your name for the record; other tokens have their own
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
        #[command(flatten)]
        remote: Remote,
    },
}

impl Expectations {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self::Import { format, path, remote } = self;
        let (folder, mut files) = files::sheets(format, &path)?;
        let listings = read_sheets(format, &files)?;
        // A Mesa list is empty once all in it is fixed; other formats name their tests regardless.
        let has_content =
            listings.iter().any(|listing| listing.tests > 0 || format == Format::Mesa);
        ensure!(
            has_content,
            "{} holds no {format} list; check the path and --format",
            path.display()
        );
        for (file, listing) in files.iter_mut().zip(&listings) {
            // Most of a lit suite says nothing, and is sent only to withdraw what it once said.
            if listing.expectations.is_empty() && !file.is_shared(format) {
                file.text.clear();
            }
        }
        let body = serde_json::to_vec(&ListFiles { format, folder, files })?;
        let stored: ListsStored = remote
            .sender(&Environment::of_process())?
            .call(Method::POST, "expectations", &[], body)
            .await?;
        println!("{}\n{}", summary(&listings), stored.url);
        Ok(())
    }
}

/// `24 tests, 2 disabled`
fn summary(listings: &[Listing]) -> String {
    let mut parts =
        vec![count(listings.iter().map(|listing| listing.tests).sum::<usize>(), "test")];
    for &kind in Kind::ALL {
        let of_kind = |listing: &Listing| {
            let entries = listing.expectations.iter().filter(|entry| entry.kind == kind);
            entries.map(|entry| &entry.test).collect::<HashSet<_>>().len()
        };
        let tests: usize = listings.iter().map(of_kind).sum();
        parts.extend(
            (tests > 0 || kind == Kind::Disabled).then(|| format!("{} {kind}", number(tests))),
        );
    }
    parts.join(", ")
}

impl Quarantine {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self::Import { file, by, remote } = self;
        let file = files::resolve(&file)?;
        let name = files::in_checkout(&file).or_else(|| files::below(file.parent()?, &file));
        let query = [("file", name.context("give a file")?), ("by", by.unwrap_or_default())];
        let body = files::text_of(&file)?.into_bytes();
        let QuarantinesStored { quarantines, added, changed, released, url } = remote
            .sender(&Environment::of_process())?
            .call(Method::POST, "quarantine/import", &query, body)
            .await?;
        let total = count(quarantines, "quarantine");
        println!("{total}: {added} added, {changed} changed, {released} released\n{url}");
        Ok(())
    }
}
