//! CTest: one regular expression, in a dialect that allows few groups.

use super::{Filter, Test, escape, fitting};

const SPECIAL: &str = r"\^$.[]()*+?|";
/// A larger compiled expression is refused by some versions, and CTest then runs every test.
const COMPILED_BYTES: usize = 32_000;
/// The most that a name, or an escape in one, adds to its length when compiled.
const BYTES_PER_NODE: usize = 7;

pub fn exclude<'a>(listed: &[Test<'a>]) -> Filter<'a> {
    let names = listed.iter().map(|&test| (test, escape(test.1, SPECIAL)));
    let cost = |name: &str| name.len() + BYTES_PER_NODE * (1 + name.matches('\\').count());
    let (dropped, names) = fitting(names, COMPILED_BYTES, cost);
    Filter { arguments: vec!["-E".into(), format!("^({})$", names.join("|"))], dropped }
}

pub fn only(name: &str) -> String {
    format!("^{}$", escape(name, SPECIAL))
}
