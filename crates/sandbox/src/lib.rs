//! Runs an action, confined by the operating system.
//!
//! `run` takes a `plan` step by step. Each step gets a `supervisor`: this same program, started
//! again. It confines the step to its `reach`, answers what the sandbox cannot decide alone, and
//! ends every process of the step once its connection to us closes, as it also does when we are
//! killed.

mod changes;
mod files;
mod hint;
mod interrupt;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;
mod output;
mod patch;
mod plan;
mod protocol;
mod reach;
mod run;
#[cfg(any(test, target_os = "macos"))]
mod seatbelt;
mod supervisor;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

pub use interrupt::{Cancel, catch_interrupts};
pub use plan::Error;
pub use protocol::{Outcome, Rehearsal, Started};
pub use run::{Organs, Oversight, Streams, available, probe, rehearse, run};
pub use supervisor::enter_if_supervisor;
