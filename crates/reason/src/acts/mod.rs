//! The flow of a reasoning act:
//!
//! ```text
//! frame blind -> seal the framing's hash -> retrieve and probe -> complete -> gate -> seal the act
//! ```

mod ask;
mod briefing;
mod commit;
mod frame;
mod probe;
mod turn;

use assize_kernel::Caller;
use assize_runner::{Cancel, Runner};

use crate::encoder::LazyEncoder;
pub use ask::configured_model;
pub(crate) use ask::{COMPLETE, FRAME};
pub use briefing::Briefing;
pub(crate) use briefing::situation_of;
pub use commit::{ActDecision, ActReview, attest, review_act};
pub(crate) use commit::{Draft, commit, lessons, run_gate};
pub(crate) use probe::run_probe;
pub(crate) use turn::{Turn, check_open, keep_turn, kept_turns, open_turn};

/// An agent at work on a question.
pub struct Reasoner<'a> {
    /// It runs the probes, and has the kernel.
    pub runner: &'a mut Runner,
    /// Who reasons, and where.
    pub caller: &'a Caller,
    /// The local models.
    pub encoder: &'a LazyEncoder,
    /// Ends a model's answer or a probe early.
    pub cancel: &'a Cancel,
}
