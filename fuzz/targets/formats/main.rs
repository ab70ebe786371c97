//! Blocks of results, export files, and what forges send.

#![no_main]

use std::io;
use std::collections::BTreeMap;

use file_format::{Reader, Writer};
use steady_core::derive::forge::Fact;
use steady_core::model::enums::PullState;
use steady_core::model::ids::{Sha, TestId};
use steady_core::model::params::Params;
use steady_core::model::results::ResultSet;
use steady_core::model::time::Time;

#[path = "../../../store/src/block_format.rs"]
mod block_format;
#[path = "../../../store/src/transfer/file_format.rs"]
mod file_format;
mod forges;

extern crate self as steady_store;



// This crate stands in for the store, whose databases would take minutes to build.

#[derive(Debug)]
struct Error;
type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn corrupt(_: &str) -> Self {
        Self
    }
}

#[derive(Default)]
struct ForgeUpdate {
    commits: BTreeMap<Sha, (Params, Vec<Fact>)>,
    pulls: Vec<ForgePull>,
    default_branch: Option<String>,
}

#[expect(dead_code, reason = "only the store reads them")]
struct ForgePull {
    number: u32,
    title: Option<String>,
    author: Option<String>,
    state: PullState,
    head: Sha,
    base_branch: Option<String>,
    merged_at: Option<Time>,
    updated_at: Time,
}

fn decode(bytes: &[u8]) -> Result<ResultSet> {
    let mut results = Vec::new();
    block_format::decode(0, bytes, |test, result| results.push((test, result)))?;
    Ok(results.into_iter().filter(|&(test, _)| block_format::block_number(test) == 0).collect())
}

fn check_block(bytes: &[u8]) {
    let wanted = [0, 1, 7, 8, 300, 3999].map(TestId);
    let _ = block_format::look_up(0, bytes, &wanted, |_, _| {});
    let Ok(results) = decode(bytes) else { return };
    let encoded = block_format::encode(results.as_slice());
    assert_eq!(decode(&encoded).unwrap(), results);
    let mut found = Vec::new();
    block_format::look_up(0, &encoded, &wanted, |test, result| found.push((test, result))).unwrap();
    assert_eq!(found, Vec::from_iter(results.iter().filter(|(test, _)| wanted.contains(test))));
}

fn copy_export(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut reader = Reader::new(bytes)?;
    let mut writer = Writer::new(Vec::new(), reader.version)?;
    while let Some(record) = reader.read()? {
        writer.write(&record)?;
    }
    writer.finish()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check_block(bytes);
    forges::check(bytes);
    let export = [b"steady export 1\n\x08\0\0\0\0\0\0\0", bytes].concat();
    if let Ok(copy) = copy_export(&export) {
        assert_eq!(copy, export);
        assert!(copy_export(&export[..export.len() - 1]).is_err());
    }
});
