//! Tensile: each test is a YAML file, marked by its path and by `TestParameters: marks`.

use serde::Deserialize;

use super::file::{File, name_in};
use super::yaml::{self, Spanned};
use super::{EVERYWHERE, Kind, Listing, Malformed};

const WORDS_IN_PATHS: [(&str, Kind); 3] =
    [("disabled", Kind::Disabled), ("xfail", Kind::Xfail), ("wip", Kind::Xfail)];

#[derive(Deserialize)]
struct Test {
    #[serde(rename = "TestParameters")]
    parameters: Option<Parameters>,
}

#[derive(Deserialize)]
struct Parameters {
    marks: Option<Vec<Spanned<String>>>,
}

/// Tensile keeps YAML files that are not tests in these places.
pub fn wants(path: &str) -> bool {
    path.ends_with(".yaml")
        && name_in(path) != "build_client.yaml"
        && !["logic_yaml", "test_data"].iter().any(|folder| path.contains(folder))
}

pub fn read(file: &File, listing: &mut Listing) -> Result<(), Malformed> {
    let test: Option<Test> =
        yaml::parse(&file.text).map_err(|(line, reason)| file.malformed(line, &reason))?;
    listing.tests += 1;
    let lines: Vec<&str> = file.text.lines().collect();
    for mark in test.and_then(|test| test.parameters?.marks).unwrap_or_default() {
        let (kind, condition) =
            match mark.value.split_once('-').unwrap_or((&mark.value, EVERYWHERE)) {
                ("skip", condition) => (Kind::Disabled, condition),
                ("xfail", condition) => (Kind::Xfail, condition),
                _ => continue,
            };
        let line = yaml::line_of(&mark);
        let comments = yaml::comments_on(&lines, line, "marks:");
        listing.expectations.push(file.expectation(line, &file.path, kind, condition, &comments));
    }
    for (_, kind) in WORDS_IN_PATHS.into_iter().filter(|(word, _)| file.path.contains(word)) {
        listing.expectations.push(file.expectation(1, &file.path, kind, EVERYWHERE, &[]));
    }
    Ok(())
}

/// The paths that `test_config[Tensile/Tests/a/b.yaml]` may have from the imported folder.
pub fn listed_paths(name: &str) -> Vec<String> {
    let id = name.strip_prefix("test_config[").and_then(|rest| rest.strip_suffix(']'));
    let parts: Vec<&str> =
        id.unwrap_or_default().split(['/', '\\']).filter(|part| !part.is_empty()).collect();
    // Folders share file names, so a name alone stands only for a file at the top.
    let is_telling =
        |&start: &usize| start == 0 || start + 1 < parts.len() || parts[start - 1] == "Tests";
    (0..parts.len()).filter(is_telling).map(|start| parts[start..].join("/")).collect()
}
