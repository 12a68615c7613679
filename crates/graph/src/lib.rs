//! The argument graph: what the committed acts mean now. No I/O and no clock.
//!
//! Each finding of an act is an argument, and a defeat or a supersession is an attack. Citations
//! point backward, so there is no cycle, and Dung's grounded extension is the claims that no
//! standing claim attacks. `docs/concepts/graph.md` gives the rules.

mod calibration;
mod condition;
mod node;
mod rank;
mod update;

pub use calibration::{Calibration, outcome};
pub use condition::{condition, words};
pub use node::{Address, Claim, Examines, Node, Tally};
pub use rank::{Ranking, rank};
pub use update::{Store, add, resting_on, set_stale};
