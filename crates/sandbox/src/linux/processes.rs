//! Finds a step's processes. The supervisor adopts orphans, so they are exactly its descendants.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, getpid, kill_process};

use super::sys::{Answer, Syscall};
use crate::reach::entries;

struct Process {
    id: i32,
    parent: i32,
    group: i32,
}

/// Signals every process of the step, whatever group or session it has moved to.
pub(crate) fn signal_all(_leader: Pid, signal: Signal) {
    for process in descendants().iter().filter_map(|process| Pid::from_raw(process.id)) {
        // It may have ended by itself since.
        let _ = kill_process(process, signal);
    }
}

/// Keeps `kill` to the step's own processes, where Landlock is too old to.
pub(super) fn answer_kill(call: &Syscall<'_>) -> Answer {
    let [target, ..] = call.arguments.map(|argument| argument as i32);
    let is_hit = |process: &Process| process.id == target || -process.group == target;
    if target == 0 || descendants().iter().any(is_hit) {
        Answer::Proceed
    } else {
        Answer::Failed(if all().any(|process| is_hit(&process)) {
            Errno::PERM
        } else {
            Errno::SRCH
        })
    }
}

fn descendants() -> Vec<Process> {
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    for process in all() {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = Vec::new();
    let mut parents = vec![getpid().as_raw_pid()];
    while let Some(parent) = parents.pop() {
        let theirs = children.remove(&parent).unwrap_or_default();
        parents.extend(theirs.iter().map(|child| child.id));
        found.extend(theirs);
    }
    found
}

fn all() -> impl Iterator<Item = Process> {
    entries(Path::new("/proc")).filter_map(|folder| {
        let id = folder.file_name()?.to_str()?.parse().ok()?;
        let status = fs::read(folder.join("stat")).ok()?;
        // The name before this bracket may hold any bytes.
        let after_name = str::from_utf8(status.rsplit(|byte| *byte == b')').next()?).ok()?;
        let mut numbers = after_name.split_whitespace().skip(1).map(str::parse);
        Some(Process { id, parent: numbers.next()?.ok()?, group: numbers.next()?.ok()? })
    })
}
