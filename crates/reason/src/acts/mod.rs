//! The flow of a reasoning act:
//!
//! ```text
//! frame blind -> seal the framing's hash -> retrieve -> complete -> gate -> seal the act
//! ```

mod ask;
mod commit;
mod turn;

pub(crate) use ask::{COMPLETE, FRAME, deliberate, served_last};
pub use ask::{ask, configured_model};
pub use commit::{ActDecision, ActReview, attest, review_act, submit};
pub(crate) use commit::{Draft, commit, lessons, read_completion, run_gate};
pub use turn::{Briefing, frame};
pub(crate) use turn::{Turn, check_open, keep_turn, kept_turn, situation_of};
