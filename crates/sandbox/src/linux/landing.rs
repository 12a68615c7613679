//! Keeps changes in the order in which they were judged.
//!
//! The kernel carries out a call only once its thread runs again, and does not say when that is. Were
//! another thread's change judged meanwhile, it would be judged on paths that are about to differ.

use std::ffi::c_long;
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::sys::Syscall;
use crate::Process;

/// After this much work, in nanoseconds, a thread is taken to be through its call.
const WORK: u64 = 100_000;
/// How long a thread gets to be run at all, and how long where the kernel counts no work.
const PATIENCE: Duration = Duration::from_millis(500);
const BLIND: Duration = Duration::from_millis(10);

/// The last change that was let through.
pub(super) struct Landing {
    thread: Process,
    number: c_long,
    work: Option<u64>,
    since: Instant,
    /// It makes a path lead somewhere else, so reads must wait for it too.
    pub redirects: bool,
}

impl Landing {
    /// To be made while `call` still waits for its answer.
    pub fn of(call: &Syscall<'_>, redirects: bool) -> Self {
        let (thread, number) = (call.process, call.number);
        Self { thread, number, work: work_of(thread), since: Instant::now(), redirects }
    }

    /// Returns once a call of `caller` can be read as the kernel will read it.
    pub fn wait(self, caller: Process) {
        let until = self.since + if self.work.is_some() { PATIENCE } else { BLIND };
        while caller != self.thread && Instant::now() < until && self.is_under_way() {
            thread::yield_now();
        }
    }

    fn is_under_way(&self) -> bool {
        let status = fs::read(self.thread.file("stat")).unwrap_or_default();
        match status.rsplit(|byte| *byte == b')').next() {
            Some([_, b'R', ..]) => {
                work_of(self.thread).zip(self.work).is_none_or(|(now, then)| now < then + WORK)
            }
            // It waits for a lock or the disk, perhaps in a later call.
            Some([_, b'D', ..]) => fs::read_to_string(self.thread.file("syscall"))
                .is_ok_and(|it| it.starts_with(&format!("{} ", self.number)) || it == "running\n"),
            _ => false,
        }
    }
}

fn work_of(thread: Process) -> Option<u64> {
    fs::read_to_string(thread.file("schedstat")).ok()?.split(' ').next()?.parse().ok()
}
