//! Catch2: whole names of test cases, in any case of letters. Its JUnit also has a case for each
//! section, `Test/section`, which cannot be dropped alone.

use foldhash::HashSet;

use super::{Filter, Test, escape};

const SPECIAL: &str = r#"\,[]"~"#;
/// Given any filter, Catch2 2 runs hidden tests too.
const NOT_HIDDEN: &str = "~[.]";

pub fn exclude<'a>(listed: &[Test<'a>], others: &[Test<'_>]) -> Filter<'a> {
    let all: HashSet<Test<'_>> = listed.iter().chain(others).copied().collect();
    let test_case_of = |(suite, name): Test<'_>| {
        enclosing(name).find(|&outer| all.contains(&(suite, outer))).map(str::len)
    };
    let other_cases = others.iter().filter(|&&test| test_case_of(test).is_none());
    let other_cases: HashSet<String> =
        other_cases.map(|test| test.1.to_ascii_lowercase()).collect();
    let is_alone = |&test: &Test<'_>| {
        test_case_of(test).is_none() && !fits_any(&test.1.to_ascii_lowercase(), &other_cases)
    };
    let cases: Vec<Test<'a>> = listed.iter().copied().filter(is_alone).collect();
    let specs = cases.iter().map(|test| format!("~{}", spec(test.1)));
    let arguments = specs.chain([NOT_HIDDEN.into()]).collect();

    let cases: HashSet<Test<'a>> = cases.into_iter().collect();
    let is_dropped = |&(suite, name): &Test<'a>| {
        cases.contains(&(suite, &name[..test_case_of((suite, name)).unwrap_or(name.len())]))
    };
    Filter { arguments, dropped: listed.iter().copied().filter(is_dropped).collect() }
}

/// The test case of this name, or the one that has this section.
pub fn only(name: &str) -> String {
    enclosing(name).chain([name]).map(spec).collect::<Vec<_>>().join(",")
}

/// The suite is `program.global` or `program.Fixture`.
pub fn program(suite: &str) -> String {
    format!("./{}", suite.rsplit_once('.').map_or(suite, |(program, _)| program))
}

fn spec(name: &str) -> String {
    format!("\"{}\"", escape(name, SPECIAL))
}

fn enclosing(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(end, _)| &name[..end]).filter(|outer| !outer.is_empty())
}

/// A star at either end is a wildcard, escaped or not.
fn fits_any(name: &str, others: &HashSet<String>) -> bool {
    let after_star = name.strip_prefix('*');
    match (after_star, after_star.unwrap_or(name).strip_suffix('*')) {
        (None, None) => others.contains(name),
        (Some(end), None) => others.iter().any(|other| other.ends_with(end)),
        (None, Some(start)) => others.iter().any(|other| other.starts_with(start)),
        (Some(_), Some(middle)) => others.iter().any(|other| other.contains(middle)),
    }
}
