//! Lists of disabled tests in each format, their conditions and their patterns.

#![no_main]

use steady_core::derive::job_name;
use steady_core::expectations;
use steady_core::expectations::{DEFINITIONS, Format, Matcher, TargetPattern};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // What follows a form feed is a second file, which may use the anchors of the first.
    let (first, second) =
        bytes.split_at(bytes.iter().position(|&byte| byte == 0x0c).unwrap_or_default());
    let lists = [
        (Format::HipTests, vec![(DEFINITIONS, first), ("a.yaml", second.trim_ascii_start())]),
        (Format::Tensile, vec![("a.yaml", bytes)]),
        (Format::Lit, vec![("a.cpp", bytes)]),
        (Format::Mesa, vec![("radv-navi31-fails.txt", bytes)]),
        (Format::Mesa, vec![("all-skips.txt", bytes)]),
    ];
    let target = job_name::read("linux x64 hip gfx942").target;
    for (format, files) in lists {
        let Ok(listing) = expectations::read(format, &files) else { continue };
        for found in &listing.expectations {
            steady_fuzz::check_name(&found.test);
            steady_fuzz::check_name(&found.condition);
            assert!(found.reason.iter().all(|reason| !reason.contains('\0')));
            found.applies(&target);
            TargetPattern::new(&found.condition).holds_on(&target);
        }
        if let Ok(matcher) = Matcher::new(listing.expectations) {
            matcher.positions("suite", "dEQP-VK.sum");
        }
    }
});
