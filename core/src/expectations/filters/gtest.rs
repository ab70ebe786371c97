//! GoogleTest: globs over `Suite.Name`, with no escape.

use foldhash::HashSet;

use super::{ARGUMENT_BYTES, Filter, Test, fitting};

pub fn exclude<'a>(listed: &[Test<'a>], others: &[Test<'_>]) -> Filter<'a> {
    let others: HashSet<String> =
        others.iter().map(|(suite, name)| format!("{suite}.{name}")).collect();
    let fits_another = |glob: &str| match glob.contains('?') {
        true => others.iter().any(|other| fits(glob, other)),
        false => others.contains(glob),
    };
    let globs =
        listed.iter().map(|&test| (test, glob(test))).filter(|(_, glob)| !fits_another(glob));
    let (dropped, globs) = fitting(globs, ARGUMENT_BYTES, |glob| glob.len() + 1);
    Filter { arguments: vec![format!("--gtest_filter=-{}", globs.join(":"))], dropped }
}

/// A case without a name is a failure in the suite's own set-up.
pub fn glob((suite, name): Test<'_>) -> String {
    let glob = format!("{suite}.{name}").replace([':', '*', '-'], "?");
    if name.is_empty() { glob + "*" } else { glob }
}

fn fits(glob: &str, name: &str) -> bool {
    glob.len() == name.len()
        && glob.bytes().zip(name.bytes()).all(|(wanted, byte)| wanted == b'?' || wanted == byte)
}
