//! Group commit. The writers of one process take turns at one transaction, each on its own thread,
//! and one that fails takes back only its own entries. Whoever finds nobody waiting commits for all.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::anchor::Anchor;
use super::database::Database;
use super::pool::Use;
use super::tx::{Tip, Tx};
use super::{PATIENCE, Store, head};
use crate::Error;
use crate::checkpoint::Checkpoint;
use crate::key::Signer;

/// When its first writer has waited this long, a group takes no more.
const OPEN_FOR: Duration = Duration::from_millis(20);

/// How long the writer who is next stays awake for its turn.
const AWAKE_FOR: Duration = Duration::from_micros(200);

/// How a commit went: nothing, or why it is not acknowledged.
type Outcome = Arc<OnceLock<Result<(), String>>>;

/// The writers of this process.
#[derive(Default)]
pub(super) struct Queue {
    waiting: AtomicUsize,
    /// The standard lock is not fair, and would let a writer starve.
    turn: Mutex<Turn>,
    /// Held by the writer who is next.
    next: Mutex<()>,
}

impl Queue {
    /// Waking a thread takes longer than a turn does, so each writer is woken one turn ahead.
    fn take_turn(&self) -> MutexGuard<'_, Turn> {
        self.waiting.fetch_add(1, Ordering::SeqCst);
        let (_next, woken) = (self.next.lock(), Instant::now());
        while self.turn.is_locked() && woken.elapsed() < AWAKE_FOR {
            thread::yield_now();
        }
        let turn = self.turn.lock();
        self.waiting.fetch_sub(1, Ordering::SeqCst);
        turn
    }
}

#[derive(Default)]
struct Turn {
    /// It has entries that are not yet committed, and a writer is on its way to it.
    open: Option<Group>,
    /// The end of the log as the last group left it.
    tip: Tip,
    /// Whether writers have ever shared a commit.
    busy: bool,
}

struct Group {
    db: Box<dyn Database>,
    anchor: Anchor,
    signer: Arc<Signer>,
    /// The size of the log before it.
    start: u64,
    /// When its first writer was done.
    began: Option<Instant>,
    outcome: Outcome,
}

impl Store {
    pub fn write<T, E: From<Error>>(
        &self,
        f: impl FnOnce(&mut Tx<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let (arrived, waiting) = (Instant::now(), &self.queue.waiting);
        let mut turn = self.queue.take_turn();
        let follows = turn.open.is_some();
        turn.busy |= follows;
        let mut group = match turn.open.take() {
            Some(group) => group,
            None => self.begin(&mut turn, arrived).map_err(|error| self.advise(error))?,
        };

        let mut tx = Tx::new(&*group.db, &group.signer, &mut turn.tip, follows);
        tx.node = self.node;
        // Those who came before must not lose their turn to a panic.
        let done = panic::catch_unwind(AssertUnwindSafe(|| f(&mut tx)));
        let succeeded = matches!(done, Ok(Ok(_)));
        let ended = tx.end(succeeded);

        // Even one who wrote nothing has read what the group wrote, and stands or falls with it.
        let (outcome, counts) = (group.outcome.clone(), succeeded || (follows && ended.is_ok()));
        let waited = group.began.get_or_insert_with(Instant::now).elapsed();
        match ended {
            Ok(_) if turn.tip.tree.size() == group.start => self.close(group, Ok(())),
            Ok(None) if waited < OPEN_FOR && waiting.load(Ordering::SeqCst) > 0 => {
                turn.open = Some(group);
            }
            Ok(last) => {
                let committed =
                    self.commit(&group, &turn.tip, last.and_then(|last| last.successor));
                self.close(group, committed);
            }
            Err(error) => self.close(group, Err(error)),
        }
        drop(turn);
        let done = done.unwrap_or_else(|panic| panic::resume_unwind(panic));
        match outcome.wait() {
            Err(why) if counts => Err(Error::Unacknowledged(why.clone()).into()),
            _ => done,
        }
    }

    fn begin(&self, turn: &mut Turn, arrived: Instant) -> Result<Group, Error> {
        let patience = || PATIENCE.saturating_sub(arrived.elapsed());
        let anchor = Anchor::lock_within(&self.home, patience())?;
        let anchored = self.anchored(&anchor)?;
        let db = self.pool.take(Use::Write, |db| db.begin_write(patience(), turn.busy))?;
        let head = self.head(&*db, &anchor, anchored)?;
        if let Some(finding) = self.home.finding()?.or(head.finding) {
            return Err(Error::fault(format!("`assize verify` found a fault ({finding})")));
        }
        let start = head.tree.size();
        turn.tip.begin_at(head.tree);
        let (began, outcome) = (None, Outcome::default());
        Ok(Group { db, anchor, signer: head.signer, start, began, outcome })
    }

    fn commit(&self, group: &Group, tip: &Tip, successor: Option<Signer>) -> Result<(), Error> {
        let signer = successor.map_or_else(|| group.signer.clone(), Arc::new);
        let checkpoint = Checkpoint::of(&tip.tree);
        tip.write_out(&*group.db, checkpoint.size)?;
        head::vouch(&*group.db, checkpoint, &signer)?;
        group.db.commit()?;
        self.advance(&group.anchor, checkpoint, &signer)
    }

    fn close(&self, Group { db, anchor, outcome, .. }: Group, how: Result<(), Error>) {
        self.pool.put(Use::Write, db);
        drop(anchor);
        outcome.get_or_init(|| how.map_err(|error| error.to_string()));
    }
}
