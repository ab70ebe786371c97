//! The files of one import, each read by itself, so that a later import can replace just one.

use serde::{Deserialize, Serialize};

use super::file::name_in;
use super::hip_tests::DEFINITIONS;
use super::{Format, Listing, Malformed, read};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sheet {
    /// Its path from the suite's top folder.
    pub name: String,
    /// Its path in the checkout, or else on the importing machine.
    pub location: String,
    pub text: String,
}

impl Sheet {
    /// Whether other sheets need it to be read.
    pub fn is_shared(&self, format: Format) -> bool {
        format == Format::HipTests && name_in(&self.name) == DEFINITIONS
    }
}

/// One listing for each sheet.
pub fn read_sheets(format: Format, sheets: &[Sheet]) -> Result<Vec<Listing>, Malformed> {
    let shared: Vec<&Sheet> = sheets.iter().filter(|sheet| sheet.is_shared(format)).collect();
    let read_one = |sheet| {
        let files = shared.iter().copied().chain([sheet]).map(|sheet| (&sheet.name, &sheet.text));
        read(format, &Vec::from_iter(files))
    };
    sheets.iter().map(read_one).collect()
}
