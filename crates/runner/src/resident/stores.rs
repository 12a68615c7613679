//! Keeps the ledger and the snapshots open between calls, while nobody else touches their files.
//!
//! SQLite trusts what it has cached, and so does each process that opens a database beside it. If a
//! person has put back a copy, that would be wrong.

use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use assize_record::error::Result;
use assize_record::lock;
use assize_snapshot::Store;

use super::address::version;
use crate::handle::Runner;

const FILES: [&str; 8] = [
    "ledger.db",
    "ledger.db-wal",
    "ledger.db-shm",
    "keys/ledger.key",
    "database.url",
    "snapshots/objects.db",
    "snapshots/objects.db-wal",
    "snapshots/objects.db-shm",
];

type Versions = [Option<(u64, u64, i64, i64)>; FILES.len()];

pub(super) struct Stores {
    home: PathBuf,
    state: Mutex<State>,
    no_call: Condvar,
}

pub(super) struct State {
    calls: usize,
    last_call: Instant,
    /// Other handles in this process share the connections of these.
    open: Option<(Runner, Store)>,
    /// The files as the last call left them.
    versions: Versions,
}

/// A call that is under way.
pub(super) struct Call<'a>(&'a Stores);

impl Stores {
    pub fn new(home: &Path) -> Self {
        let state = State {
            calls: 0,
            last_call: Instant::now(),
            open: None,
            versions: Versions::default(),
        };
        Self { home: home.into(), state: state.into(), no_call: Condvar::new() }
    }

    fn versions(&self) -> Versions {
        FILES.map(|name| Some(version(&self.home.join(name).metadata().ok()?)))
    }

    fn close_if_touched(&self, state: &mut State) {
        if state.calls == 0 && state.open.is_some() && self.versions() != state.versions {
            state.open = None;
        }
    }

    pub fn begin_call(&self) -> Call<'_> {
        let mut state = lock(&self.state);
        self.close_if_touched(&mut state);
        if state.calls == 0 && state.open.is_none() {
            state.versions = self.versions();
        }
        state.calls += 1;
        Call(self)
    }

    /// Looks after the stores until no call has come for the time `idle`, or `is_over`, which it asks
    /// when one of `files` has changed. While the result lives, no call is under way.
    pub fn keep_until(
        &self,
        idle: Duration,
        files: [&PathBuf; 2],
        is_over: impl Fn() -> bool,
    ) -> MutexGuard<'_, State> {
        let folders = ["", "keys", "snapshots"].map(|name| self.home.join(name));
        let alarm = Alarm::new();
        loop {
            let state = self.no_call.wait_while(lock(&self.state), |state| state.calls > 0);
            let mut state = state.unwrap_or_else(PoisonError::into_inner);
            let is_set = alarm.as_ref().is_some_and(|it| it.set(files, &folders));
            self.close_if_touched(&mut state);
            let left = idle.saturating_sub(state.last_call.elapsed());
            if left.is_zero() || is_over() {
                return state;
            }
            drop(state);
            match alarm.as_ref().filter(|_| is_set) {
                Some(alarm) => alarm.wait(left),
                None => std::thread::sleep(Duration::from_millis(200)),
            }
        }
    }
}

impl Call<'_> {
    /// Keeps the stores of `runner` open.
    pub fn keep_open(&self, runner: &Runner) -> Result<()> {
        if lock(&self.0.state).open.is_none() {
            let kept = Runner::on(runner.machine().clone())?;
            lock(&self.0.state).open = kept.store().ok().map(|store| (kept, store));
        }
        Ok(())
    }

    /// Has the next call open them anew, as after a fault.
    pub fn close(&self) {
        lock(&self.0.state).open = None;
    }

    /// Notes the state of the files, and only then lets `reply` tell anyone that the call is over.
    pub fn end_with<T>(self, reply: impl FnOnce() -> T) -> T {
        let mut state = lock(&self.0.state);
        let now = self.0.versions();
        let mut both = state.versions.iter().zip(now);
        if both.any(|(old, new)| old.is_some_and(|old| Some(old.0) != new.map(|it| it.0))) {
            state.open = None;
        }
        state.versions = now;
        drop(state);
        reply()
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        (state.calls, state.last_call) = (state.calls - 1, Instant::now());
        self.0.no_call.notify_one();
    }
}

/// Wakes a thread when a file changes, so that it need not look until then.
#[cfg(target_os = "linux")]
struct Alarm(std::os::fd::OwnedFd);

#[cfg(target_os = "linux")]
impl Alarm {
    fn new() -> Option<Self> {
        use rustix::fs::inotify::{CreateFlags, init};
        init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok().map(Self)
    }

    /// Forgets all changes so far. False if it cannot watch the `files`.
    fn set(&self, files: [&PathBuf; 2], folders: &[PathBuf]) -> bool {
        use rustix::fs::inotify::{WatchFlags as On, add_watch};
        while rustix::io::read(&self.0, &mut [0; 4096]).is_ok() {}
        let events = On::MODIFY | On::ATTRIB | On::MOVE | On::DELETE | On::MOVE_SELF;
        for folder in folders {
            // One that is not there yet has no open store in it.
            add_watch(&self.0, folder, events).ok();
        }
        files.iter().all(|file| add_watch(&self.0, *file, events).is_ok())
    }

    fn wait(&self, time: Duration) {
        use rustix::event::{PollFd, PollFlags, poll};
        poll(&mut [PollFd::new(&self.0, PollFlags::IN)], time.try_into().ok().as_ref()).ok();
    }
}

#[cfg(not(target_os = "linux"))]
struct Alarm;

#[cfg(not(target_os = "linux"))]
impl Alarm {
    fn new() -> Option<Self> {
        Some(Self)
    }

    fn set(&self, _: [&PathBuf; 2], _: &[PathBuf]) -> bool {
        false
    }

    fn wait(&self, _: Duration) {}
}
