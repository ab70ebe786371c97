//! Folds repeated elements of one test into one case. What a repeat means depends on the producer.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::{Case, FailedTry};
use crate::digest::Digest;
use crate::model::enums::Verdict;

/// Counts `testsuite` elements in order of opening.
pub type SuiteNumber = u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeats {
    /// Retries if the suite holds more elements than it declares, else copies from other workers.
    Pytest,
    /// Different tests that share a name, so a pass clears nothing.
    Namesakes,
    /// One element for each try, in order. Only gotestsum is known to write these.
    Attempts,
}

struct Repeated {
    meaning: Repeats,
    elements: Vec<(SuiteNumber, Verdict)>,
}

#[derive(Default)]
pub struct CaseMerger {
    cases: Vec<Case>,
    first_seen: HashMap<Digest, (u32, SuiteNumber)>,
    repeated: HashMap<usize, Repeated>,
    /// How often each name with undecodable bytes has come.
    lossy_names: HashMap<Digest, u32>,
}

impl CaseMerger {
    /// Returns the position of the case that took the element.
    pub fn add(&mut self, element: Case, suite: SuiteNumber, meaning: Repeats) -> usize {
        let (position, first_suite) = match self.first_seen.entry(element.key) {
            Entry::Occupied(seen) => *seen.get(),
            Entry::Vacant(unseen) => {
                unseen.insert((self.cases.len() as u32, suite));
                self.cases.push(element);
                return self.cases.len() - 1;
            }
        };
        let position = position as usize;
        let case = &mut self.cases[position];
        let repeated = self
            .repeated
            .entry(position)
            .or_insert_with(|| Repeated { meaning, elements: vec![(first_suite, case.verdict)] });
        if meaning != Repeats::Attempts {
            repeated.meaning = meaning;
        }
        repeated.elements.push((suite, element.verdict));
        case.verdict = case.verdict.max(element.verdict);
        if element.verdict.ran() {
            case.seconds = element.seconds.or(case.seconds);
        }
        case.failed_tries.extend(element.failed_tries);
        position
    }

    /// Bytes that could not be decoded all read alike, so two names that hold some may be two tests.
    /// Numbers the later ones.
    pub fn keep_apart(&mut self, element: &mut Case) {
        let is_lossy = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
        if is_lossy(&element.name) || is_lossy(&element.suite) {
            let seen = self.lossy_names.entry(element.key).or_default();
            *seen += 1;
            if *seen > 1 {
                element.name = format!("{} ({seen})", element.name).into();
                element.key = Digest::of(&[&element.suite, &element.name]);
            }
        }
    }

    pub fn reserve(&mut self, cases: usize) {
        self.cases.reserve(cases);
        self.first_seen.reserve(cases);
    }

    pub fn case_mut(&mut self, position: usize) -> &mut Case {
        &mut self.cases[position]
    }

    pub fn finish(mut self, has_surplus: impl Fn(SuiteNumber) -> bool) -> Vec<Case> {
        for (position, repeated) in self.repeated {
            let case = &mut self.cases[position];
            match repeated.meaning {
                Repeats::Namesakes => {}
                Repeats::Attempts => fold_attempts(case, &repeated.elements),
                Repeats::Pytest => fold_pytest(case, &repeated.elements, &has_surplus),
            }
        }
        self.cases
    }
}

fn fold_attempts(case: &mut Case, elements: &[(SuiteNumber, Verdict)]) {
    let last_run = elements.iter().rev().find(|(_, verdict)| verdict.ran());
    if case.verdict == Verdict::Failed && last_run.is_some_and(|(_, last)| last.ended_in_a_pass()) {
        case.verdict = Verdict::Flaky;
    }
}

/// pytest-rerunfailures writes each retried failure as a bare element, which looks like a pass.
fn fold_pytest(
    case: &mut Case,
    elements: &[(SuiteNumber, Verdict)],
    has_surplus: impl Fn(SuiteNumber) -> bool,
) {
    let mut verdict = Verdict::Skipped;
    let mut retried = 0;
    for in_suite in elements.chunk_by(|a, b| a.0 == b.0) {
        let Some((&(suite, last), earlier)) = in_suite.split_last() else { continue };
        let worst = in_suite.iter().fold(last, |worst, &(_, verdict)| worst.max(verdict));
        if earlier.is_empty() || !has_surplus(suite) {
            verdict = verdict.max(worst);
            continue;
        }
        retried += earlier.iter().filter(|(_, verdict)| *verdict == Verdict::Passed).count();
        verdict = verdict.max(match (worst, last) {
            (Verdict::Failed, _) => Verdict::Failed,
            (_, Verdict::Passed) => Verdict::Flaky,
            _ => last,
        });
    }
    case.verdict = verdict;
    if verdict >= Verdict::Flaky {
        let tries = (case.failed_tries.len() + retried).max(1);
        case.failed_tries.resize_with(tries, FailedTry::default);
    }
}
