//! Queries and rules put together. The API and the pages both read these, so they cannot disagree.

mod compare;
mod comparison_text;
mod concerns;
mod coverage;
mod exclusions;
mod failures;
mod groups;
mod history;
mod lists;
mod memo;
mod notes;
mod pulls;
mod quarantines;
mod results;
mod scope;
mod slowdowns;
mod trends;

pub use compare::{Difference, NIGHTLY, Side, as_of_then, nightly_name};
pub use comparison_text::{change_name, summary};
pub use concerns::{Concern, NEW_FOR_DAYS, runner_evidence, runner_page};
pub use groups::{Group, MAX_TEXTS_SEARCHED};
pub use history::{History, RECENT_COMMITS, TargetHealth, TestedCommit};
pub use lists::{ListCache, ListStatus, ListedTest, SwitchedOff};
pub use memo::Memo;
pub use pulls::PullRuns;
pub use quarantines::Terms;
pub use scope::{Scope, Tests};
pub use slowdowns::{SlowTest, SlowdownCache};
pub use trends::Trends;
