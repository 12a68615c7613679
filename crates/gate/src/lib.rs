//! The gate decides. A ruling is a pure function of a case and a constitution: no I/O, no clock.
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "tests may read files"))]

mod act;
mod authority;
mod compiled;
mod constitution;
mod error;
mod permit;
mod persona;
mod rule;
mod ruling;
mod view;
mod weighing;

pub use act::{
    ActCase, ActRuling, Admitted, Binding, Chances, Checked, ClaimCase, ClaimRuling, EarlierClaim,
    Scores, Support, check_finding, coherence_texts, contradiction, judge_claim, meets,
    probe_still_shows, still_shows,
};
pub use authority::AUTHORITY_RULE;
pub use constitution::{Acts, BUILT_IN, Constitution, Limits, Snapshots, Weights};
pub use error::Error;
pub use permit::{Permit, Refusal, allowance};
pub use persona::claims_personhood;
pub use rule::Rule;
pub use ruling::{Held, Ruling, warm_up};
pub use weighing::{ActionClass, BlastRadius, Heat, Pathway, Reversibility, Weighing};
