//! Finds the actions whose end nobody saw, and seals their receipts.
//!
//! A start is sealed before anything runs, and spends the verdict. Whatever fails after that, the
//! action cannot run again, and its start names the snapshot that undoes it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use assize_record::body::{Authority, Start};
use assize_record::{Ending, Hash, Timestamp};
use assize_snapshot::Store;
use assize_workspace::Site;

use crate::activity::LONGEST_HOST_CALL;
use crate::journal::{Tag, offset};
use crate::receipt::End;
use crate::{Error, Filed, Kernel, Machine, Result, root};

/// With more open calls than this, a host is not reporting their ends. The oldest are then closed
/// as unreported, so that each new call costs the same. A report that comes later is still sealed.
const MOST_OPEN: usize = 24;

/// Longer than a warden, the process that watches over a step, takes to end what the step started.
const LAST_WARDEN: Duration = Duration::from_secs(8);

/// Shows other processes that one of ours is at work on an action, until it is dropped or we die.
pub(crate) struct Running {
    _lock: File,
    /// The file that the action's wardens lock. They outlive us while they end its processes.
    pub wardens: PathBuf,
}

impl Machine {
    /// Marks `session`'s action in the workspace of `site` as running.
    pub(crate) fn running(&self, site: &Site, session: &str) -> Result<Running> {
        let [kernel, wardens] = self.lock_files(&root(site)?, session)?;
        let file = open(&kernel)?;
        file.lock_shared().map_err(Error::io(&kernel))?;
        open(&wardens)?;
        Ok(Running { _lock: file, wardens })
    }

    fn is_running(&self, start: &Start) -> Result<bool> {
        let [kernel, _] = self.lock_files(start.root(), &start.session)?;
        is_locked(&kernel)
    }

    /// Waits until no process of an interrupted action is left to change a file.
    fn await_wardens(&self, start: &Start, deadline: Option<Instant>) -> Result<()> {
        let [_, wardens] = self.lock_files(start.root(), &start.session)?;
        let patience = Instant::now() + LAST_WARDEN;
        let until = deadline.map_or(patience, |deadline| deadline.min(patience));
        while is_locked(&wardens)? && Instant::now() < until {
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    /// Sessions share a fixed set of lock files, so that none is ever removed. A collision only
    /// delays the finding that an action was interrupted.
    fn lock_files(&self, workspace: &str, session: &str) -> Result<[PathBuf; 2]> {
        let [slot, ..] = Hash::of_parts(&[workspace.as_bytes(), session.as_bytes()]).0;
        let kernel = self.folder("running")?.join(slot.to_string());
        Ok([kernel.clone(), kernel.with_extension("wardens")])
    }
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

impl Kernel {
    /// Seals a receipt for each action whose end nobody saw, and returns those still under way.
    /// `over` says which of a host's actions are known to have ended.
    pub(crate) fn close_abandoned(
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
            if start.body.node.zip(self.ledger.node()).is_some_and(|(its, ours)| its != ours) {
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
                        || offset(start.time, LONGEST_HOST_CALL)? < Timestamp::now()
                }
                false => !self.machine.is_running(&start.body)?,
            };
            if !abandoned {
                open.push(start);
                continue;
            }
            if !start.body.hosted {
                self.machine.await_wardens(&start.body, deadline)?;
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
