//! lit: a Python regular expression over `Suite :: path`.

use super::{ARGUMENT_BYTES, Filter, Test, escape, fitting};

const SPECIAL: &str = r"\^$.[](){}*+?|";

pub fn exclude<'a>(listed: &[Test<'a>]) -> Filter<'a> {
    let names =
        listed.iter().filter(|test| test.0.contains('.')).map(|&test| (test, full_name(test)));
    let (dropped, names) = fitting(names, ARGUMENT_BYTES, |name| name.len() + 1);
    Filter { arguments: vec![format!("--filter-out={}", exactly(&names.join("|")))], dropped }
}

pub fn only(test: Test<'_>) -> String {
    exactly(&full_name(test))
}

/// lit ignores the case of letters unless the expression says otherwise.
fn exactly(alternatives: &str) -> String {
    format!("^(?-i:{alternatives})$")
}

/// JUnit's suite is `Suite.folder`, or `Suite.Suite` at the top. Dots became `-` in the first part
/// and `_` in a folder.
fn full_name((suite, name): Test<'_>) -> String {
    let (project, folder) = suite.split_once('.').unwrap_or((suite, suite));
    let in_folder = format!("{}/", escape(folder, SPECIAL).replace('_', "[_.]"));
    let in_folder = if folder == project { format!("(?:{in_folder})?") } else { in_folder };
    let project = escape(project, SPECIAL).replace('-', "[-.]");
    format!("{project} :: {in_folder}{}", escape(name, SPECIAL))
}
