//! Finds the expectations that name a reported test, without trying each of them.

use aho_corasick::AhoCorasick;
use foldhash::HashMap;
use regex::{RegexSet, RegexSetBuilder};

use super::{Expectation, Format, Matching, hip_tests, lit, mesa, tensile};

/// A larger set outgrows the regex engine's cache, and is then slow on every name.
const PATTERNS_PER_SET: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum BadPattern {
    #[error("an expectation's pattern cannot be used: {0}")]
    Regex(#[from] regex::Error),
    #[error("too many patterns: {0}")]
    TooMany(#[from] aho_corasick::BuildError),
}

/// Indices into the expectations.
type Positions = Vec<usize>;

#[derive(Debug)]
pub struct Matcher {
    expectations: Vec<Expectation>,
    exact: HashMap<Format, HashMap<String, Positions>>,
    /// Patterns that are only text, which nearly all of Mesa's are.
    plain: (AhoCorasick, Positions),
    regexes: Vec<(RegexSet, Positions)>,
}

impl Matcher {
    pub fn new(expectations: Vec<Expectation>) -> Result<Self, BadPattern> {
        let mut exact: HashMap<Format, HashMap<String, Positions>> = HashMap::default();
        let mut plain = Vec::new();
        let mut regexes = Vec::new();
        for (position, Expectation { format, test, matching, .. }) in
            expectations.iter().enumerate()
        {
            match matching {
                Matching::Exact => {
                    let key =
                        if *format == Format::Lit { lit::as_reported(test) } else { test.clone() };
                    exact.entry(*format).or_default().entry(key).or_default().push(position);
                }
                Matching::Regex if mesa::is_plain(test) => plain.push(position),
                Matching::Regex => regexes.push(position),
            }
        }
        let pattern = |&position: &usize| &expectations[position].test;
        let set = |positions: &[usize]| {
            let mut builder = RegexSetBuilder::new(positions.iter().map(pattern));
            let set = builder.size_limit(PATTERNS_PER_SET * mesa::PATTERN_BYTES).build();
            set.map(|set| (set, positions.to_vec()))
        };
        let regexes = regexes.chunks(PATTERNS_PER_SET).map(set).collect::<Result<_, _>>()?;
        let plain = (AhoCorasick::new(plain.iter().map(pattern))?, plain);
        Ok(Self { expectations, exact, plain, regexes })
    }

    pub fn expectations(&self) -> &[Expectation] {
        &self.expectations
    }

    /// Those that name the test, on whichever target, in the order given.
    pub fn naming(&self, suite: &str, name: &str) -> impl Iterator<Item = &Expectation> + use<'_> {
        self.positions(suite, name).into_iter().map(|position| &self.expectations[position])
    }

    /// The same, as indices into `expectations`.
    pub fn positions(&self, suite: &str, name: &str) -> Vec<usize> {
        let mut found = Vec::new();
        for (format, by_name) in &self.exact {
            let mut look_up = |key: &str| found.extend(by_name.get(key).into_iter().flatten());
            match format {
                Format::HipTests => hip_tests::listed_names(name).for_each(look_up),
                Format::Tensile => {
                    tensile::listed_paths(name).iter().for_each(|path| look_up(path))
                }
                Format::Lit => {
                    lit::reported_paths(suite, name).iter().for_each(|path| look_up(path))
                }
                Format::Mesa => look_up(name),
            }
        }
        let (texts, positions) = &self.plain;
        found.extend(
            texts.find_overlapping_iter(name).map(|event| positions[event.pattern().as_usize()]),
        );
        for (set, positions) in self.regexes.iter().filter(|(set, _)| set.is_match(name)) {
            found.extend(set.matches(name).iter().map(|index| positions[index]));
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}
