//! Runs an action, confined by the operating system.
//!
//! Each step gets a supervisor: this same program, started again. The supervisor confines the step, answers
//! what the sandbox cannot decide alone, and ends every process of the step once its line to us
//! closes, as it also does when we are killed.

mod caches;
mod changes;
mod environment;
mod files;
mod hint;
mod interrupt;
mod line;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;
mod output;
mod patch;
mod plan;
mod probe;
mod reach;
#[cfg(any(test, target_os = "macos"))]
mod seatbelt;
mod supervisor;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use assize_gate::Permit;
use assize_record::{ChangeKind, Ending, Enforced};
use serde::{Deserialize, Serialize};

pub use interrupt::{Cancel, catch_interrupts};
pub use probe::probe;
pub use supervisor::enter_if_supervisor;

use assize_workspace::Site;
use line::Line;
use output::Capture;
use plan::Plan;

type Env = BTreeMap<String, String>;

/// How an action is tied to our own standard streams. The default is not at all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Streams {
    /// Pass its output on as it comes.
    pub echo: bool,
    /// Let its `run` steps read our standard input.
    pub stdin: bool,
}

/// The MCP servers on which `call` steps are made. They are the operator's, and are not confined.
pub trait Organs {
    /// The text of a tool's result, or of its failure. It gives up once `over` says so.
    fn call(
        &self,
        organ: &str,
        tool: &str,
        arguments: &serde_json::Value,
        over: &dyn Fn() -> bool,
    ) -> Result<String, String>;
}

/// The caller's part in an action while it runs.
pub struct Oversight<'a> {
    /// How it is tied to the caller's standard streams.
    pub streams: Streams,
    /// Ends it early.
    pub cancel: &'a Cancel,
    /// A file that is locked for as long as a process of the action lives, even if we do not.
    pub lock: &'a Path,
    /// Where its `call` steps are made.
    pub organs: &'a dyn Organs,
    /// Called with the number of each step, from 0, before that step begins.
    pub before_step: &'a mut dyn FnMut(usize),
}

/// What came of an action.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// How the last step that ran ended.
    pub ending: Ending,
    /// The step that failed, counted from 0.
    pub failed_step: Option<usize>,
    /// The start and end of its standard output.
    pub stdout: String,
    /// The start and end of its standard error.
    pub stderr: String,
    /// What the operating system really enforced.
    pub enforced: Enforced,
    /// How to ask for what the sandbox seems to have refused.
    pub hint: Option<String>,
    /// The processes of its `start` steps.
    #[serde(skip)]
    pub started: Vec<Started>,
}

/// The process of a `start` step. It ends, with its descendants, when this is dropped.
#[derive(Debug)]
pub struct Started {
    line: Line,
    output: Capture,
}

/// What an action would do.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rehearsal {
    /// How it went.
    pub outcome: Outcome,
    /// The files that would change, named as in a receipt. Git's own are one entry, `git:`.
    pub changes: Vec<(String, ChangeKind)>,
    /// The unified diff, bounded, and without the contents of credentials.
    pub diff: String,
}

/// Why nothing ran.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The step is the kernel's to carry out.
    #[error("step {0} is an `undo`, which cannot be mixed with other steps")]
    NotRunnable(usize),
    /// The sandbox or the first step could not be set up.
    #[error("nothing ran: {0}; `assize doctor` shows what this system supports")]
    Setup(#[from] io::Error),
    /// A probe got through.
    #[error("the sandbox does not work here: {0}")]
    Probe(&'static str),
}

/// Whether the file rules can be enforced on this system.
pub fn available() -> bool {
    os::available()
}

/// Runs the steps in order until one fails. An error means that nothing ran.
pub fn run(
    permit: Permit,
    site: &Site,
    env: &Env,
    Oversight { streams, cancel, lock, organs, before_step }: Oversight<'_>,
) -> Result<Outcome, Error> {
    let plan = Plan { lock: Some(lock.into()), ..Plan::new(permit.spend(), site, env)? };
    Ok(plan.perform_with(streams, cancel, Some(organs), before_step)?)
}

/// Runs the steps on a throwaway copy of the files, with no network. None where the system does
/// not allow that, or a step is a `call`.
pub fn rehearse(permit: Permit, site: &Site, env: &Env) -> Result<Option<Rehearsal>, Error> {
    Ok(Plan::new(permit.spend(), site, env)?.rehearse()?)
}
