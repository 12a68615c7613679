//! The argument graph, kept in an index that is derived from the ledger alone, and its join to
//! actions.

mod around;
mod grounds;
mod impact;
mod index;
mod priors;
mod scores;
mod view;
mod why;
mod window;

pub use impact::{Consequence, Fall, Impact, Remembered};
pub use scores::AgentScore;
pub use view::{Argument, ArgumentClaim, Edge, Graph};
pub use why::Why;
