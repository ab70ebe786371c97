//! What must hold for the output of every parser, whatever its input.

use steady_core::model::results::TestResult;
use steady_core::parse::junit::Case;
use steady_core::text::NAME_BYTES;

/// Postgres refuses NUL, and cannot index a long name.
pub fn check_name(name: &str) {
    assert!(name.len() <= NAME_BYTES && !name.contains('\0'), "{name:?}");
}

pub fn check_cases(cases: &[Case], faults: &[String]) {
    assert!(faults.iter().all(|fault| !fault.contains('\0')), "{faults:?}");
    for case in cases {
        check_name(&case.suite);
        check_name(&case.name);
        assert!(case.seconds.is_none_or(|seconds| seconds.is_finite() && seconds >= 0.0));
        assert_eq!(TestResult::new(case.verdict, case.seconds).verdict(), case.verdict);
        for failed in &case.failed_tries {
            assert!(!failed.text.describe().masked.contains('\0'));
        }
    }
}
