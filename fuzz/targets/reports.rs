//! JUnit XML, and the archives around it.

#![no_main]

use steady_service::config::Limits;
use steady_service::ingest::unpack::unpack;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let limits =
        Limits { report_bytes: 1 << 20, cases: 1000, archive_entries: 100, ..Limits::default() };
    let Ok(found) = unpack("report", bytes, limits) else { return };
    assert!(found.reports > 0 || !found.refused.is_empty());
    assert!(found.counts().tests() as usize <= limits.cases);
    steady_fuzz::check_cases(&found.cases, &found.faults);
});
