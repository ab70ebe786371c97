//! Console output: its test results, its machine faults and its secrets.

#![no_main]

use std::sync::LazyLock;

use steady_core::faults::Classifier;
use steady_core::{logs, markdown, text};

static CLASSIFIER: LazyLock<Classifier> = LazyLock::new(Classifier::built_in);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok((log, diagnosis)) = logs::read_and_diagnose(bytes, 1000, &CLASSIFIER) {
        steady_fuzz::check_cases(&log.cases, &log.faults);
        assert!(diagnosis.is_none_or(|found| !found.lines.contains('\0')));
        let tries = log.cases.iter().flat_map(|case| &case.failed_tries);
        CLASSIFIER.failures(tries.map(|failed| (&*failed.text.message, &*failed.text.trace)));
    }
    let clean = text::clean_text(&String::from_utf8_lossy(bytes), 1000);
    assert!(clean.len() < 1100 && !clean.contains(['\0', '\x1b', '\r']));
    CLASSIFIER.text(&clean);
    markdown::block(&clean, 300);
});
