//! Tells the failure that poisoned a GPU from those that only came after it.

use std::sync::LazyLock;

use regex::Regex;

use super::messages::{Effect, MEMORY_IN_USE, OUT_OF_MEMORY};
use super::{Classifier, Message, quoting};
use crate::model::diagnosis::{Blame, Diagnosis};
use crate::text::pattern;

/// An error from a GPU's runtime or libraries that says nothing of its cause.
static GPU_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:CUDA|HIP|cuDNN|cuBLAS|NCCL|RCCL)(?: runtime| driver)? (?:[Ee]rror|failure)",
        r"|(?:cuda|hip)Error[A-Z]|CUDA_ERROR_|HSA_STATUS_ERROR|VK_ERROR_|ZE_RESULT_ERROR_",
        r"|(?:BLAS|DNN|SOLVER|SPARSE|RAND)_STATUS_(?:EXECUTION_FAILED|INTERNAL_ERROR|NOT_INITIALIZED|ALLOC_FAILED|MAPPING_ERROR)",
    ))
});

/// What one failure is among those of its run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Unexplained,
    Diagnosed(Diagnosis),
    /// It follows the failure at index `of`, which poisoned the GPU, and takes that one's blame.
    Victim {
        of: usize,
        blame: Blame,
    },
}

impl Role {
    pub fn blame(&self) -> Option<Blame> {
        match self {
            Self::Unexplained => None,
            Self::Diagnosed(Diagnosis { blame, .. }) | Self::Victim { blame, .. } => Some(*blame),
        }
    }
}

struct Poisoner<'a> {
    index: usize,
    blame: Blame,
    message: &'a Message,
}

impl Poisoner<'_> {
    fn explains(&self, later: &Message) -> bool {
        let follows_any_fault = match later.effect {
            Effect::NoGpu => true,
            // These show that there is a GPU after all.
            _ if self.message.effect == Effect::NoGpu => false,
            effect => effect == Effect::Poison || later.kind == OUT_OF_MEMORY,
        };
        std::ptr::eq(self.message, later) || later.is_built_in && follows_any_fault
    }
}

impl Classifier {
    /// Takes the message and the trace of each failure of one run, in the report's order.
    pub fn failures<'t>(
        &self,
        failures: impl IntoIterator<Item = (&'t str, &'t str)>,
    ) -> Vec<Role> {
        let mut poisoner: Option<Poisoner<'_>> = None;
        let mut ran_out_of_memory = false;
        let role = |(index, (message, trace))| {
            let found = self.find(message, trace);
            if let Some(first) = &poisoner
                && match &found {
                    Some(found) => first.explains(found.message),
                    None => reports_a_gpu_error(message) || reports_a_gpu_error(trace),
                }
            {
                // A message that its own context puts in doubt is not the machine's here either.
                let is_doubted =
                    found.as_ref().is_some_and(|found| found.blame != found.message.blame);
                if !(is_doubted && first.blame == Blame::Machine) {
                    return Role::Victim { of: first.index, blame: first.blame };
                }
            }
            let Some(mut found) = found else { return Role::Unexplained };
            // The test that ran out may still hold the memory.
            if ran_out_of_memory && found.message.kind == MEMORY_IN_USE {
                found.blame = Blame::Unsure;
            }
            ran_out_of_memory |= found.message.kind == OUT_OF_MEMORY;
            if found.poisons() && found.blame == found.message.blame {
                poisoner = Some(Poisoner { index, blame: found.blame, message: found.message });
            }
            Role::Diagnosed(found.into_diagnosis())
        };
        failures.into_iter().enumerate().map(role).collect()
    }
}

fn reports_a_gpu_error(text: &str) -> bool {
    let reports =
        |line| GPU_ERROR.find(line).is_some_and(|place| !quoting::is_mention(line, place.start()));
    GPU_ERROR.is_match(text)
        && quoting::reported_lines(text).map(quoting::without_margin).any(reports)
}
