//! Lets `fixtures/filters/record` try the filters on real runners. A table has a suite, a tab and
//! a name on each line.

use std::error::Error;
use std::fs::{File, read_to_string};

use steady_core::expectations::filters;
use steady_core::expectations::filters::Test;
use steady_core::parse::junit;
use steady_core::parse::junit::Limits;

const USAGE: &str = "use: ran REPORT | exclude RUNNER LISTED ALL | rerun RUNNER SUITE NAME";

fn tests_in(table: &str) -> Vec<Test<'_>> {
    table.lines().filter_map(|line| line.split_once('\t')).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["ran", report] => {
            let cases = junit::read(File::open(report)?, Limits::default())?.cases;
            for case in cases.iter().filter(|case| case.verdict.ran()) {
                println!("{}\t{}", case.suite, case.name);
            }
        }
        ["exclude", runner, listed, all] => {
            let listed = read_to_string(listed)?;
            let all = read_to_string(all)?;
            let exclusion = filters::exclude(runner.parse()?, &tests_in(&listed), &tests_in(&all));
            print!("{}", exclusion.arguments);
        }
        ["rerun", runner, suite, name] => {
            println!("{}", filters::rerun_command(runner.parse()?, suite, name));
        }
        _ => return Err(USAGE.into()),
    }
    Ok(())
}
