//! Quarantines: a test keeps running on some targets, but its failures there are excused for a time.

use foldhash::HashMap;

use super::TargetPattern;
use crate::digest::Digest;
use crate::model::enums::enumeration;
use crate::model::ids::TestId;
use crate::model::time::{DAY_MS, Time};

pub const DEFAULT_DAYS: i64 = 30;
/// So long before its end, a quarantine asks for a decision.
const NOTICE_DAYS: i64 = 7;

/// A test has at most one in each place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quarantine {
    pub test: TestId,
    pub place: TargetPattern,
    pub reason: String,
    pub owner: String,
    pub since: Time,
    pub expires: Time,
    /// The imported file that it stands in.
    pub file: Option<String>,
}

impl Quarantine {
    pub fn is_active(&self, now: Time) -> bool {
        now < self.expires
    }

    /// A hash of its terms, by which a form says what it showed.
    pub fn fingerprint(&self) -> Digest {
        Digest::of(&[&self.reason, &self.owner, &self.expires.0.to_string()])
    }

    /// Expired, or about to.
    pub fn is_due(&self, now: Time) -> bool {
        !self.is_active(now.plus_ms(NOTICE_DAYS * DAY_MS))
    }
}

enumeration! {
    /// What somebody did to a quarantine.
    Action {
        Quarantined = "quarantined",
        Changed = "changed",
        Released = "released",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuarantineRecord {
    pub action: Action,
    pub by: String,
    pub at: Time,
    /// As the action left it. A release has its own reason.
    pub quarantine: Quarantine,
}

/// A quarantine that is asked for.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub test: TestId,
    pub place: TargetPattern,
    pub reason: String,
    pub owner: String,
    pub expires: Option<Time>,
}

/// Who is changing the quarantines, when, and from which file if any.
#[derive(Clone, Copy, Debug)]
pub struct QuarantineEdit<'a> {
    pub by: &'a str,
    pub at: Time,
    pub file: Option<&'a str>,
}

impl QuarantineEdit<'_> {
    /// A repeat changes nothing. What has gone from the file is released.
    pub fn impose(&self, current: &[Quarantine], wanted: &[Wanted]) -> Vec<QuarantineRecord> {
        let mut unmentioned: HashMap<_, _> =
            current.iter().map(|held| ((held.test, &held.place), held)).collect();
        let mut events = Vec::new();
        for one in wanted {
            // A file is imported on every push, which must not renew what has expired.
            let before = unmentioned
                .remove(&(one.test, &one.place))
                .filter(|held| self.is_source_of(held) || held.is_active(self.at));
            let usual_end = self.at.plus_ms(DEFAULT_DAYS * DAY_MS);
            let after = Quarantine {
                test: one.test,
                place: one.place.clone(),
                reason: one.reason.clone(),
                owner: one.owner.clone(),
                since: before.map_or(self.at, |held| held.since),
                expires: one.expires.or(before.map(|held| held.expires)).unwrap_or(usual_end),
                file: self.file.map(Into::into),
            };
            match before {
                None => events.push(self.event(Action::Quarantined, after)),
                Some(held) if *held != after => events.push(self.event(Action::Changed, after)),
                Some(_) => {}
            }
        }
        let gone = current.iter().filter(|held| {
            self.is_source_of(held) && unmentioned.contains_key(&(held.test, &held.place))
        });
        events.extend(gone.map(|held| self.release(held, "Removed from the file")));
        events
    }

    pub fn release(&self, held: &Quarantine, reason: &str) -> QuarantineRecord {
        let file = self.file.map(Into::into);
        self.event(Action::Released, Quarantine { reason: reason.into(), file, ..held.clone() })
    }

    fn is_source_of(&self, held: &Quarantine) -> bool {
        self.file.is_some() && self.file == held.file.as_deref()
    }

    fn event(&self, action: Action, quarantine: Quarantine) -> QuarantineRecord {
        QuarantineRecord { action, by: self.by.into(), at: self.at, quarantine }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_person_renews_an_expired_quarantine_and_a_file_does_not() {
        let place = TargetPattern::new("*");
        let reason = "hangs".into();
        let owner = "ada".into();
        let wanted = [Wanted { test: TestId(1), place, reason, owner, expires: None }];
        let on_day = |day: i64, file| QuarantineEdit { by: "ada", at: Time(day * DAY_MS), file };
        let held = [on_day(0, Some("q.toml")).impose(&[], &wanted).remove(0).quarantine];
        assert_eq!(held[0].expires, Time(30 * DAY_MS));
        assert_eq!(on_day(40, Some("q.toml")).impose(&held, &wanted), []);
        assert_eq!(
            on_day(40, None).impose(&held, &wanted)[0].quarantine.expires,
            Time(70 * DAY_MS)
        );
    }
}
