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
    pub thread: Process,
    number: c_long,
    /// How much work its thread had done by then, if that was read.
    work: Option<u64>,
    since: Instant,
    /// It makes a path lead somewhere else, so reads must wait for it too.
    pub redirects: bool,
}

impl Landing {
    /// To be made while `call` still waits for its answer. To read the work costs as much as the rest
    /// of the call, and pays only if another thread `may_follow`.
    pub fn of(call: &Syscall<'_>, redirects: bool, may_follow: bool) -> Self {
        let (thread, number) = (call.process, call.number);
        let work = may_follow.then(|| work_of(thread)).flatten();
        Self { thread, number, work, since: Instant::now(), redirects }
    }

    /// Returns once another thread's call can be read as the kernel will read it.
    pub fn wait(mut self) {
        self.work = self.work.or_else(|| work_of(self.thread));
        let until = self.since + if self.work.is_some() { PATIENCE } else { BLIND };
        while Instant::now() < until && self.is_under_way() {
            thread::yield_now();
        }
    }

    fn is_under_way(&self) -> bool {
        match self.thread.fields().unwrap_or_default().as_bytes() {
            [b'R', ..] => {
                work_of(self.thread).zip(self.work).is_none_or(|(now, then)| now < then + WORK)
            }
            // It waits for a lock or the disk, perhaps in a later call.
            [b'D', ..] => fs::read_to_string(self.thread.file("syscall"))
                .is_ok_and(|it| it.starts_with(&format!("{} ", self.number)) || it == "running\n"),
            _ => false,
        }
    }
}

fn work_of(thread: Process) -> Option<u64> {
    fs::read_to_string(thread.file("schedstat")).ok()?.split(' ').next()?.parse().ok()
}
