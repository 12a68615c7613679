//! The flow of a reasoning act:
//!
//! ```text
//! frame blind -> seal the framing's hash -> retrieve -> complete -> gate -> seal the act
//! ```

mod ask;
mod attest;
mod briefing;
mod commit;
mod draft;
mod evidence;
mod replay;
mod turn;

pub use attest::ActReview;
pub use briefing::{Briefing, Earlier, Situation};
pub(crate) use commit::lessons;
pub use commit::{ActDecision, Conclusion};
pub(crate) use draft::{DRAFT_PREFIX, draft_id};
pub use draft::{Lead, Reasoned};
pub use evidence::{LazyEncoder, Progress, Watcher};
pub(crate) use replay::ActAuditor;
