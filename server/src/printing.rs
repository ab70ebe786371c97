//! Stands in for the standard macros, which panic once a reader such as `head` has seen enough.
//! A command then goes on to its end, and its exit code still tells the outcome.

use std::fmt::Arguments;
use std::io::{self, ErrorKind, Write};

macro_rules! println {
    ($($text:tt)+) => { $crate::printing::to_stdout(format_args!($($text)+)) };
}

macro_rules! eprintln {
    ($($text:tt)+) => { $crate::printing::to_stderr(format_args!($($text)+)) };
}

pub fn to_stdout(line: Arguments<'_>) {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            eprintln!("error: cannot print: {error}");
            std::process::exit(2);
        }
        _ => {}
    }
}

/// There is nowhere left to say that this failed.
pub fn to_stderr(line: Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{line}");
}
