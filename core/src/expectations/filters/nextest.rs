//! cargo-nextest: one filterset. The suite is the binary's id.

use foldhash::HashSet;

use super::{ARGUMENT_BYTES, Filter, Test, escape, fitting};

const SPECIAL: &str = r"\),";
const OR: &str = " | ";

pub fn exclude<'a>(listed: &[Test<'a>], others: &[Test<'_>]) -> Filter<'a> {
    let other_names: HashSet<&str> = others.iter().map(|test| test.1).collect();
    // nextest refuses the id of a binary that is gone, so only namesakes get one.
    let term =
        |test: Test<'_>| if other_names.contains(test.1) { only(test) } else { named(test.1) };
    let terms = listed.iter().map(|&test| (test, term(test)));
    let (dropped, terms) = fitting(terms, ARGUMENT_BYTES, |term| term.len() + OR.len());
    Filter { arguments: vec!["-E".into(), format!("not ({})", terms.join(OR))], dropped }
}

pub fn only((binary, name): Test<'_>) -> String {
    format!("binary_id(={}) & {}", escape(binary, SPECIAL), named(name))
}

fn named(name: &str) -> String {
    format!("test(={})", escape(name, SPECIAL))
}
