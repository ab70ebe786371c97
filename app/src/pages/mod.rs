//! A component for each page. Its props are what the page's queries return.

pub mod commit;
pub mod commits;
pub mod compare;
pub mod compare_targets;
pub mod connection;
pub mod delivery;
pub mod durations;
pub mod error;
pub mod expectations;
pub mod failure_groups;
pub mod flaky;
pub mod home;
pub mod nightlies;
pub mod overview;
pub mod pulls;
pub mod quarantine;
pub mod regressions;
pub mod releases;
pub mod runners;
pub mod sign_in;
pub mod stale_note;
pub mod target;
pub mod targets;
pub mod test;
pub mod test_list;
pub mod trends;
