//! What an error message says of whose fault a failure is.

use serde::{Deserialize, Serialize};

use super::enums::enumeration;

enumeration! {
    /// Whose fault a failure is.
    Blame {
        Machine = "machine",
        Unsure = "unsure",
        Code = "code",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Diagnosis {
    pub blame: Blame,
    /// Such as `xid` or `no_device`.
    pub kind: String,
    /// The lines that decided, cut short.
    pub lines: String,
    /// The GPU is of no use to the tests that follow.
    pub poisons: bool,
}

enumeration! {
    /// A fault that its message lays on the machine.
    MachineFault {
        Certain = "certain",
        /// The code can cause it too, and has if it follows the code from machine to machine.
        Likely = "likely",
    }
}

impl Diagnosis {
    pub fn machine_fault(&self) -> Option<MachineFault> {
        let is_exhaustion = matches!(&*self.kind, "disk" | "memory_in_use" | "runner_lost");
        (self.blame == Blame::Machine).then_some(if is_exhaustion {
            MachineFault::Likely
        } else {
            MachineFault::Certain
        })
    }
}
