//! The simulated tests, and what is wrong with a few of them.

use std::sync::Arc;

use fastrand::Rng;
use steady_core::model::enums::Verdict;
use steady_core::parse::junit::{Case, FailedTry, FailureText};

use super::COMMITS;

/// The commit that breaks shuffles on two devices, to this day.
pub const BREAKS_SHUFFLES: usize = COMMITS - 4;
/// gfx1151's new driver makes one of its tests flaky.
pub const LAST_WITH_OLD_DRIVER: usize = 30;
const TYPES: [&str; 6] = ["f16", "bf16", "f32", "f64", "i8", "i32"];

pub struct Suite {
    pub job: &'static str,
    groups: [&'static str; 4],
    /// The runner retries a failed test by itself.
    retries: bool,
}

pub const SUITES: [Suite; 3] = [
    Suite {
        job: "Primitives",
        groups: ["radix_sort", "scan", "histogram", "reduce"],
        retries: false,
    },
    Suite { job: "Runtime", groups: ["shuffle", "streams", "memcpy", "graphs"], retries: true },
    Suite { job: "Models", groups: ["matmul", "attention", "conv2d", "softmax"], retries: false },
];
pub const NIGHTLY: Suite = Suite {
    job: "Soak",
    groups: ["training", "serving", "collectives", "allocator"],
    retries: false,
};
const SIZES: [&str; 3] = ["small", "ragged", "large"];

pub struct Circumstances {
    pub device: &'static str,
    pub pace: f64,
    pub position: usize,
    /// The push breaks histograms.
    pub is_guilty: bool,
    pub has_bad_card: bool,
}

/// How often a test fails here, and with what words.
fn fault(name: &str, at: &Circumstances, random: &mut Rng) -> Option<(f64, String)> {
    let n = random.u32(1..4096);
    let m = random.u32(1..64);
    Some(match (name, at.device) {
        (_, "gfx942" | "gfx950")
            if name.starts_with("shuffle_ragged[f") && at.position >= BREAKS_SHUFFLES =>
        {
            (1.0, format!("lane {m} read a stale value\n  expected: {}\n  actual:   0", m + 32))
        }
        ("histogram_large[i8]" | "histogram_large[i32]", "gfx1151" | "gfx950") if at.is_guilty => {
            (1.0, format!("illegal memory access at 0x7f{n:04x}3000 in queue {m}"))
        }
        ("softmax_ragged[f16]", _) if (20..23).contains(&at.position) => {
            (1.0, format!("output has {n} NaN values"))
        }
        ("streams_large[f32]", "gfx1151") if at.position > LAST_WITH_OLD_DRIVER => {
            (0.3, format!("event signalled early: expected {n}, got {m}"))
        }
        ("graphs_small[i32]", "gfx1100" | "m4") => (0.08, format!("no result after {m}.0 s")),
        ("reduce_large[bf16]", "h100" | "gfx1100") => {
            (0.07, format!("mismatched elements: {m} / 4096, max abs diff 1.{n}e-2"))
        }
        ("collectives_large[bf16]", "h100") if (38..50).contains(&at.position) => {
            (1.0, format!("all-reduce on rank {m} timed out"))
        }
        _ if at.has_bad_card => {
            (0.05, format!("checksum of buffer 0x7f{n:04x}0000 differs in bit {m}"))
        }
        _ => return None,
    })
}

impl Suite {
    /// The cases of one run, and whether its failures are of a kind that people re-run.
    pub fn run(&self, at: &Circumstances, random: &mut Rng) -> (Vec<Case>, bool) {
        let mut cases = Vec::new();
        let mut is_worth_a_rerun = true;
        for group in self.groups {
            let suite: Arc<str> = format!("{}.{group}", self.job.to_lowercase()).into();
            for (size, kind) in SIZES.into_iter().flat_map(|size| TYPES.map(|kind| (size, kind))) {
                let name = format!("{group}_{size}[{kind}]");
                let mut case = Case::new(suite.clone(), &name, Verdict::Passed, None);
                let weight = (f64::from(case.key.0[0]) / 64.0).exp()
                    * if size == "large" { 0.5 } else { 0.05 };
                let slowdown = if group == "attention" && at.device == "gfx1151" && at.position > 40
                {
                    2.0
                } else {
                    1.0
                };
                case.seconds =
                    Some(weight * slowdown * at.pace * (0.9 + 0.3 * random.f64().powi(3)));
                if (kind, at.device) == ("f64", "m4") && size == "large" {
                    case.verdict = Verdict::Skipped;
                    case.seconds = Some(0.0);
                } else if let Some((rate, message)) =
                    fault(&name, at, random).filter(|(rate, _)| random.f64() < *rate)
                {
                    case.verdict =
                        if self.retries && rate < 1.0 { Verdict::Flaky } else { Verdict::Failed };
                    is_worth_a_rerun &= rate < 1.0;
                    let trace = format!(
                        "{message}\n  at check_{size} (tests/{group}.cpp:{})",
                        40 + u32::from(case.key.0[1])
                    );
                    let text = FailureText {
                        kind: "AssertionError".into(),
                        message,
                        trace,
                        output: String::new(),
                    };
                    case.failed_tries.push(FailedTry { text, seconds: case.seconds });
                }
                cases.push(case);
            }
        }
        (cases, is_worth_a_rerun)
    }
}
