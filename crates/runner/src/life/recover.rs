//! Finds the actions whose end nobody saw, and seals their receipts.
//!
//! A start is sealed before anything runs, and spends the verdict. Whatever fails after that, the
//! action cannot run again, and its start names the snapshot that undoes it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use assize_kernel::{Filed, Machine, Tag, offset};
use assize_record::body::{Authority, Start};
use assize_record::error::{Error, Result};
use assize_record::{Ending, Hash};
use assize_snapshot::Store;

use crate::changes::End;
use crate::confine::{Account, LONGEST_HOST_CALL};
use crate::handle::Runner;

/// With more open calls than this, a host is not reporting their ends. The oldest are then closed
/// as unreported, so that each new call costs the same. A report that comes later is still sealed.
const MOST_OPEN: usize = 24;

/// How long a host is given to report the end of a short call.
const REPORT_SECONDS: i64 = 5;

/// Longer than the supervisor of a step takes to end what the step started.
const LAST_SUPERVISOR: Duration = Duration::from_secs(8);

/// Shows other processes that one of ours is at work on an action, until it is dropped or we die.
pub(crate) struct RunningLock {
    _lock: File,
    /// The file that the action's supervisors lock. They outlive us while they end its processes.
    pub supervisors: PathBuf,
}

/// Marks the action that `start` begins as running.
pub(crate) fn mark_running(machine: &Machine, start: &Start) -> Result<RunningLock> {
    let [kernel, supervisors] = lock_files(machine, start)?;
    let file = open(&kernel)?;
    file.lock_shared().map_err(Error::io(&kernel))?;
    open(&supervisors)?;
    Ok(RunningLock { _lock: file, supervisors })
}

fn is_running(machine: &Machine, start: &Start) -> Result<bool> {
    let [kernel, _] = lock_files(machine, start)?;
    is_locked(&kernel)
}

/// Waits until no process of an interrupted action is left to change a file.
fn await_supervisors(machine: &Machine, start: &Start, deadline: Option<Instant>) -> Result<()> {
    let [_, supervisors] = lock_files(machine, start)?;
    let patience = Instant::now() + LAST_SUPERVISOR;
    let until = deadline.map_or(patience, |deadline| deadline.min(patience));
    while is_locked(&supervisors)? && Instant::now() < until {
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

/// Sessions share a fixed set of lock files, so that none is ever removed. A collision only
/// delays the finding that an action was interrupted.
fn lock_files(machine: &Machine, start: &Start) -> Result<[PathBuf; 2]> {
    let [slot, ..] = Hash::of_parts(&[start.root().as_bytes(), start.session.as_bytes()]).0;
    let kernel = machine.folder("running")?.join(slot.to_string());
    Ok([kernel.clone(), kernel.with_extension("supervisors")])
}

fn open(lock: &Path) -> Result<File> {
    File::options().create(true).append(true).open(lock).map_err(Error::io(lock))
}

fn is_locked(lock: &Path) -> Result<bool> {
    match open(lock)?.try_lock() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(Error::io(lock)(error)),
    }
}

impl Runner {
    /// Seals a receipt for each action whose end nobody saw, and returns those still under way.
    /// `over` says which of a host's actions are known to have ended.
    pub fn close_abandoned(
        &mut self,
        store: &Store,
        workspace: &str,
        deadline: Option<Instant>,
        over: impl Fn(&Start) -> bool,
    ) -> Result<Vec<Filed<Start>>> {
        let open = self.close_ended(store, workspace, deadline, over)?;
        for action in Account::all(self.machine(), workspace) {
            self.catch_up(action)?;
        }
        Ok(open)
    }

    /// Seals the receipts of the interrupted actions in all workspaces, and returns those under way.
    pub fn close_interrupted(&mut self) -> Result<Vec<Filed<Start>>> {
        let (store, mut open) = (self.store()?, Vec::new());
        for workspace in store.timeline()?.workspaces()?.iter().filter_map(|it| it.to_str()) {
            let starts =
                self.journal().open(workspace)?.into_iter().map(|it| self.journal().start_of(it));
            let starts = Vec::from_iter(starts.collect::<Result<Vec<_>>>()?.into_iter().flatten());
            // The host of a new one is about to report its end.
            let recently = offset(self.kernel().now(), -REPORT_SECONDS)?;
            match starts.iter().all(|it| it.body.hosted && it.time > recently) {
                true => open.extend(starts),
                false => open.extend(self.close_ended(&store, workspace, None, |_| false)?),
            }
        }
        Ok(open)
    }

    fn close_ended(
        &mut self,
        store: &Store,
        workspace: &str,
        deadline: Option<Instant>,
        over: impl Fn(&Start) -> bool,
    ) -> Result<Vec<Filed<Start>>> {
        // An undo that failed may have left spare files. A hook has no time to look for them.
        if deadline.is_none() {
            store.tidy()?;
        }
        let actions = self.journal().open(workspace)?;
        let crowded_out = if actions.len() > MOST_OPEN { actions.len() - MOST_OPEN / 4 } else { 0 };
        let mut open = Vec::new();
        for (age, action) in actions.into_iter().enumerate() {
            let Some(mut start) = self.journal().start_of(action)? else { continue };
            // Only its own node can see whether it runs, and has its snapshots.
            if start
                .body
                .node
                .zip(self.kernel().ledger().node())
                .is_some_and(|(its, ours)| its != ours)
            {
                continue;
            }
            // A call that was put to a person and never reported was most likely declined, and
            // whatever changes in the folders that it named outside is not its doing.
            if start.body.authority == Authority::HostAsked {
                start.body.outside.clear();
            }
            let abandoned = match start.body.hosted {
                true => {
                    age < crowded_out
                        || over(&start.body)
                        || Account::find(self.machine(), workspace, action)?
                            .is_some_and(|it| it.has_ended())
                        || offset(start.time, LONGEST_HOST_CALL)? < self.kernel().now()
                }
                false => !is_running(self.machine(), &start.body)?,
            };
            if !abandoned {
                open.push(start);
                continue;
            }
            if !start.body.hosted {
                await_supervisors(self.machine(), &start.body, deadline)?;
                store.tidy()?;
            }
            // What changed once the next action began belongs to that one.
            let next = self.journal().after::<Start>(Tag::Changes(workspace), start.seq)?;
            let next = next.into_iter().rfind(|next| next.body.node == start.body.node);
            let after = next.and_then(|next| next.body.before);
            self.finish(store, &start, End { after, deadline, ..End::of(Ending::Unreported) })?;
        }
        Ok(open)
    }
}
