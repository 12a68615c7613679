//! Runs an action, confined by the operating system.
//!
//! `run` takes a `plan` step by step. Each step gets a `supervisor`: this same program, started
//! again. It puts each `attempt` of the step to a judge, and ends every process of the step once its
//! connection to us closes, as it also does when we are killed. A `host_shell` has a supervisor too.
//! Where nobody can be asked, a fixed `reach` applies. Output leaves a supervisor through `masking`.

mod attempt;
mod changes;
mod files;
mod hint;
mod host_shell;
mod interrupt;
mod masking;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;
mod output;
mod patch;
mod plan;
mod process;
mod protocol;
mod reach;
mod run;
#[cfg(any(test, target_os = "macos"))]
mod seatbelt;
mod supervisor;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

#[cfg(test)]
supervise_before_main!(|_, _| Err("these tests have no judge".into()));

pub use attempt::{Attempt, Change, Endpoint, Entry, Judge, MakeJudge};
pub use host_shell::{ShellEnd, run_host_shell};
pub use interrupt::{Cancel, catch_interrupts};
pub use masking::ABOUT_MASKS;
pub use os::{TRACES, release_memory};
pub use plan::Briefing;
pub use plan::Error;
pub use process::Process;
pub use protocol::{Outcome, Rehearsal, Started};
pub use reach::{credentials, usable_caches};
pub use run::{Organs, Oversight, Streams, available, probe, probe_host_shell, rehearse, run};
pub use supervisor::{close_inherited_descriptors, enter_if_supervisor};
