//! Stores a project's own lists of disabled tests.

use steady_core::expectations;
use steady_core::expectations::{Format, Sheet};
use steady_core::model::ids::ProjectName;
use steady_core::text::clean_name;
use steady_store::{ListFile, ListImport};
use tokio::task::block_in_place;

use crate::clock::now;
use crate::error::{Error, Result};
use crate::state::Service;

/// Returns how many entries the sheets hold. `folder` is the location that they are all of.
pub async fn import_lists(
    service: &Service,
    project: &ProjectName,
    format: Format,
    folder: Option<&str>,
    sheets: &[Sheet],
) -> Result<usize> {
    let listings =
        block_in_place(|| expectations::read_sheets(format, sheets)).map_err(Error::bad_input)?;
    let files = sheets.iter().zip(listings).map(|(sheet, listing)| ListFile {
        name: clean_name(&sheet.name).into(),
        location: clean_name(&sheet.location).into(),
        expectations: listing.expectations,
    });
    let folder = folder.map(|folder| clean_name(folder).into());
    let import = ListImport { format, folder, files: files.collect(), at: now() };
    let rules = &service.config.project(project).rules;
    let project = service.store.project_or_create(project, rules).await?;
    service.store.import_lists(project.id, &import).await?;
    Ok(import.files.iter().map(|file| file.expectations.len()).sum())
}
