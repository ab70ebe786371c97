//! The built-in messages. The first that fits a line wins, so a special case comes before the
//! general one.

use Effect::{Local, NoGpu, Poison, Transient};

use crate::model::diagnosis::Blame;
use crate::model::diagnosis::Blame::{Code, Machine, Unsure};

/// What an error means for the rest of the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Programs try again, and often succeed.
    Transient,
    Local,
    /// Whatever needs the GPU fails the same way, and the rest goes on.
    NoGpu,
    /// Later calls to the GPU fail, with any message.
    Poison,
}

pub const OUT_OF_MEMORY: &str = "out_of_memory";
pub const MEMORY_IN_USE: &str = "memory_in_use";
pub const NOT_FOUND: &str = "not_found";

/// The words in front of an HTTP status.
macro_rules! http {
    ($status:literal) => {
        concat!(
            r"(?:HTTP(?:/[0-9.]+)?(?: [Ee]rror| [Ss]tatus| response)?(?: code)?:? |URL returned error: |: ERROR )",
            "(?:", $status, r")(?-u:\b)|(?-u:\b)(?:", $status, ") (?:Client|Server) Error",
        )
    };
}

macro_rules! on_loopback {
    ($error:expr) => {
        on_loopback!($error, r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]|//testserver")
    };
    ($error:expr, $host:literal) => {
        concat!("(?:", $host, ").*(?:", $error, ")|(?:", $error, ").*(?:", $host, ")")
    };
}

#[rustfmt::skip]
pub const MESSAGES: &[(&str, Blame, Effect, &str)] = &[
    ("xid", Machine, Poison, r"Xid \([^)]*\): (?:48|64|74|79|94|95|119|120)(?-u:\b)|GPU has fallen off the bus"),
    ("xid", Code, Poison, r"Xid \([^)]*\): (?:13|31|43|45|68|109)(?-u:\b)"),
    ("xid", Unsure, Poison, r"NVRM: Xid \("),

    ("ecc", Machine, Poison, "uncorrectable ECC error encountered|CUDA_ERROR_ECC_UNCORRECTABLE|cudaErrorECCUncorrectable|Reason: DRAM ECC failure"),
    ("illegal_access", Code, Poison, "Reason: Page not present or supervisor privilege|an illegal memory access was encountered|CUDA_ERROR_ILLEGAL_ADDRESS|(?:cuda|hip)ErrorIllegalAddress"),
    ("illegal_access", Unsure, Poison, "Memory access fault by GPU"),
    // PyTorch ends every CUDA error with advice on "device-side assertions".
    ("device_assert", Code, Poison, r"device-side assert(?-u:\b)"),

    ("hang", Unsure, Poison, "HW Exception by GPU|GPU Hang|amdgpu.*ring .*timeout|GPU reset begin"),
    ("device_lost", Code, Poison, "VK_ERROR_DEVICE_LOST|the launch timed out and was terminated"),
    ("launch_failure", Unsure, Poison, "unspecified launch failure"),

    ("wrong_target", Code, Local, "no kernel image is available for execution on the device|hipErrorNoBinaryForGpu|invalid device function"),
    ("wrong_ordinal", Code, Local, "invalid device ordinal"),
    ("no_device", Machine, NoGpu, "No devices were found|No (?:CUDA|HIP) GPUs are available|no (?:ROCm|CUDA)-capable device is detected|No WDDM adapters found"),
    ("driver", Machine, NoGpu, "Failed to initialize NVML: (?:Driver/library version mismatch|Unknown Error)|nvidia-container-cli: initialization error"),
    // The change under test may have raised the toolkit's version.
    ("old_driver", Unsure, NoGpu, "CUDA driver version is insufficient"),

    (MEMORY_IN_USE, Machine, Local, "Free memory on device .*on startup is less than desired GPU memory utilization|The memory capacity is unbalanced"),
    (OUT_OF_MEMORY, Unsure, Local, r"(?:HIP|CUDA)(?: error:)? out of memory|[Ee]xit(?:ed)?(?: with)?(?: code| status)?:? 137(?-u:\b)|Killed signal terminated program|Out of memory: Killed process"),

    ("runner_lost", Machine, Local, r"lost communication with the server|The runner has received a shutdown signal|Exited with status -1 \(agent lost\)"),
    ("cancelled", Unsure, Local, "The operation was canceled"),
    ("disk", Machine, Local, "No space left on device"),

    ("timeout", Machine, Local, "The action '[^']*(?i:(?:gpu|driver)[^']*(?:sanity|health)|(?:sanity|health)[^']*(?:gpu|driver)|nvidia-smi|amd-smi|rocminfo)[^']*' has timed out"),
    ("timeout", Unsure, Local, "The action '.*' has timed out"),
    ("test_timeout", Code, Local, r"\*\*\*Timeout"),

    ("own_server", Code, Transient, on_loopback!(concat!("Connection refused|Failed to fetch|Request failed after|", http!("429|5[0-9][0-9]")))),
    (NOT_FOUND, Code, Transient, concat!("No matching distribution|404 +Not Found|", http!("404"))),
    // A browser says this of any address, its own test server's too.
    ("connection", Unsure, Transient, "Connection refused|TypeError: Failed to fetch"),
    ("network", Machine, Transient, concat!("Failed to fetch|Request failed after [0-9]+ retries|Could not resolve host|Temporary failure (?:in name resolution|resolving)|", http!("429|5[0-9][0-9]"))),
];
