//! Blocks of results, export files, and what forges send.

#![no_main]

mod forges;

use std::io;

use steady_core::model::ids::TestId;
use steady_core::model::results::ResultSet;
use steady_store::file_format::{Reader, Writer};
use steady_store::{Result, block_format};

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
