//! What forges said, and the state of asking them.

mod errands;
mod facts;
mod inbox;
mod notes;
mod replies;
mod tags;
mod visibility;
mod writes;

pub use errands::{Errand, ErrandCounts};
pub use facts::Learning;
pub use inbox::Delivery;
pub use notes::Note;
pub use replies::CachedReply;
pub use visibility::Visibility;
pub use writes::{ForgeWrite, Rerun};
