//! Where a quarantine holds, and which of a project's targets a machine may be.

use super::EVERYWHERE;
use super::conditions::is_device;
use crate::model::target::Target;
use crate::model::vocabulary::device_in;
use crate::text::clean_name;

/// `*`, one target's id, or words that a target must all have, such as `gfx942 linux`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetPattern(String);

impl TargetPattern {
    pub fn new(text: &str) -> Self {
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Self(clean_name(&words.to_lowercase()).into_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn holds_on(&self, target: &Target) -> bool {
        self.0 == EVERYWHERE
            || self.0 == target.id()
            || self.0.split(' ').all(|word| has_word(target, word))
    }
}

fn has_word(target: &Target, word: &str) -> bool {
    let mut fields =
        [&target.os, &target.cpu, &target.device, &target.backend].into_iter().flatten();
    fields.any(|field| field.eq_ignore_ascii_case(word))
        || target.known_device().is_some_and(|device| device.family == word)
        || has_device(target, word)
}

fn has_device(target: &Target, token: &str) -> bool {
    target.device.is_some() && is_device(target, token) == Some(true)
}

/// A machine knows less than its uploads say: it has no backend, for one.
pub fn may_be(machine: &Target, target: &Target) -> bool {
    let without_device = |target: &Target| Target { device: None, ..target.clone() };
    let has_same_device = match &machine.device {
        Some(device) => has_device(target, &device_in(device).unwrap_or(device.to_lowercase())),
        None => target.device.is_none(),
    };
    has_same_device
        && !target.emulated
        && !without_device(machine).contradicts(&without_device(target))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(os: &str, device: &str) -> Target {
        let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
        Target { os: given(os), device: given(device), ..Target::default() }
    }

    #[test]
    fn a_place_needs_all_its_words() {
        for (place, os, device, holds) in [
            ("*", "", "", true),
            ("", "linux", "gfx942", false),
            ("GFX942  Linux", "linux", "gfx942", true),
            ("gfx942 linux", "windows", "gfx942", false),
            ("gfx942", "linux", "mi300x", true),
            ("gfx942", "linux", "", false),
            ("gfx110x", "linux", "gfx1101", true),
            ("gfx1100", "linux", "gfx1101", false),
            ("sm_90", "linux", "h100", true),
        ] {
            assert_eq!(
                TargetPattern::new(place).holds_on(&target(os, device)),
                holds,
                "{place} {device}"
            );
        }
    }

    #[test]
    fn an_id_holds_on_its_target_alone() {
        let place = TargetPattern::new(&target("linux", "").id());
        assert!(place.holds_on(&target("linux", "")));
        assert!(!place.holds_on(&target("linux", "gfx942")));
    }
}
