//! Signals among a step's processes. The supervisor adopts orphans, so they are its descendants.

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use super::sys::Syscall;
use crate::Process;

/// Signals every process of the step, whatever group or session it has moved to.
pub(crate) fn signal_all(_leader: Pid, signal: Signal) {
    for process in Process(std::process::id()).descendants() {
        // It may have ended by itself since.
        let _ = Pid::from_raw(process.0 as i32).map(|process| kill_process(process, signal));
    }
}

/// Keeps `kill` to the step's own processes, where Landlock is too old to.
pub(super) fn check_kill(call: &Syscall<'_>) -> Result<(), Errno> {
    let [target, ..] = call.arguments.map(|argument| argument as i32);
    let is_hit = |process: Process| {
        process.0 as i32 == target
            || process.family().is_some_and(|(_, group)| -(group as i32) == target)
    };
    if target == 0 || Process(std::process::id()).descendants().into_iter().any(is_hit) {
        return Ok(());
    }
    Err(if Process::all().any(is_hit) { Errno::PERM } else { Errno::SRCH })
}
