//! JUnit XML, and the archives around it.

#![no_main]

#[expect(dead_code, reason = "the server uses the rest")]
#[path = "../../server/src/unpack.rs"]
mod unpack;

/// What `unpack` needs of the server's module of this name.
mod config {
    #[derive(Clone, Copy)]
    pub struct Limits {
        pub report_bytes: u64,
        pub cases: usize,
        pub nesting: usize,
        pub archive_entries: usize,
    }
}

const LIMITS: config::Limits =
    config::Limits { report_bytes: 1 << 20, cases: 1000, nesting: 256, archive_entries: 100 };

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(found) = unpack::unpack("report", bytes, LIMITS) else { return };
    assert!(found.reports > 0 || !found.refused.is_empty());
    assert!(found.counts().tests() as usize <= LIMITS.cases);
    steady_fuzz::check_cases(&found.cases, &found.faults);
});
