//! `steady export`

use std::path::PathBuf;

use anyhow::ensure;
use steady_core::model::ids::ProjectName;
use steady_core::model::time::Time;
use steady_core::text::format::count;

use super::serve::Database;
use super::spans::parse_since;
use super::transfer;
use crate::export;
use crate::export::Exported;

#[derive(clap::Args)]
pub struct Args {
    /// The file to create, for `steady import`
    #[arg(required_unless_present = "parquet", conflicts_with_all = ["parquet", "project", "since"])]
    file: Option<PathBuf>,
    /// Write results here as Parquet instead, a file for each project and day
    #[arg(long, value_name = "FOLDER")]
    parquet: Option<PathBuf>,
    /// With --parquet: only this project
    #[arg(long)]
    project: Option<ProjectName>,
    /// With --parquet: only from this day on: 30d, 2w or a date
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Time>,
    #[command(flatten)]
    database: Database,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Some(folder) = &args.parquet else {
        return transfer::export(&args.file.unwrap_or_default(), &args.database).await;
    };
    let store = args.database.open_existing().await?;
    let mut projects = store.projects().await?;
    if let Some(name) = &args.project {
        projects.retain(|project| project.name == *name);
        ensure!(!projects.is_empty(), "the database has no project {name}");
    }
    let mut exported = Exported::default();
    for project in &projects {
        export::project(&store, project, (folder, args.since), &mut exported).await?;
    }
    store.close().await;
    let results = count(exported.results, "result");
    let files = count(exported.files, "file");
    println!("Wrote {results} to {files} in {}.", folder.display());
    Ok(())
}
