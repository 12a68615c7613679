//! Opens entries on all cores, ahead of the one thread that applies the rules in order.
//!
//! It only ever vouches. Whatever it does not vouch for is checked the ordinary way when its turn
//! comes, so the first fault and its words do not depend on it.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver};
use std::vec;

use crate::Sealed;
use crate::key::Verifier;

/// How much one core is given at a time.
pub(crate) const BATCH: usize = 128;
pub(crate) const BATCH_BYTES: usize = 256 * 1024;
/// How much may be read ahead. Parsed, it is some times as much.
const AHEAD_BYTES: usize = 8 * 1024 * 1024;

/// A piece of a record.
pub(crate) trait Item: Send + 'static {
    fn bytes(&self) -> usize;
    /// Its text, if it may be an entry.
    fn entry(&self) -> Option<&str>;
    /// Does whatever else can be done out of order.
    fn prepare(&mut self, opened: Option<&Sealed>);
}

type Opened<I> = Vec<(I, Option<Sealed>)>;

pub(crate) struct Ahead<I> {
    /// The batch that is being handed out, and the key with which it was opened.
    ready: vec::IntoIter<(I, Option<Sealed>)>,
    ready_key: Option<Verifier>,
    working: VecDeque<Batch<I>>,
    begun: bool,
}

struct Batch<I> {
    bytes: usize,
    key: Verifier,
    opened: Receiver<Opened<I>>,
}

impl<I> Default for Ahead<I> {
    fn default() -> Self {
        let (ready, working) = Default::default();
        Self { ready, ready_key: None, working, begun: false }
    }
}

impl<I: Item> Ahead<I> {
    /// The next item, and its entry if [`Sealed::open`] would give that under `key`. `read` gives
    /// the next batch, which is empty from the end on.
    pub fn next(
        &mut self,
        key: &Verifier,
        read: &mut impl FnMut() -> Vec<I>,
    ) -> Option<(I, Option<Sealed>)> {
        if !std::mem::replace(&mut self.begun, true) {
            // A short record needs no threads.
            self.ready = Vec::from_iter(read().into_iter().map(|item| (item, None))).into_iter();
        } else if self.ready.len() == 0 {
            self.fill(key, read);
            let batch = self.working.pop_front()?;
            (self.ready, self.ready_key) = (batch.opened.recv().ok()?.into_iter(), Some(batch.key));
        }
        let (item, opened) = self.ready.next()?;
        let same_key = self.ready_key.as_ref() == Some(key);
        Some((item, opened.filter(|_| same_key)))
    }

    fn fill(&mut self, key: &Verifier, read: &mut impl FnMut() -> Vec<I>) {
        while self.has_room() {
            let items = read();
            if items.is_empty() {
                return;
            }
            let (bytes, (send, opened)) = (items.iter().map(I::bytes).sum(), mpsc::channel());
            self.working.push_back(Batch { bytes, key: key.clone(), opened });
            let key = key.clone();
            rayon::spawn(move || drop(send.send(open(items, &key))));
        }
    }

    fn has_room(&self) -> bool {
        let bytes: usize = self.working.iter().map(|batch| batch.bytes).sum();
        self.working.len() < 4 * rayon::current_num_threads() && bytes < AHEAD_BYTES
    }
}

fn open<I: Item>(items: Vec<I>, key: &Verifier) -> Opened<I> {
    let open = |mut item: I| {
        let opened = item.entry().and_then(|line| Sealed::open(line, key).ok());
        item.prepare(opened.as_ref());
        (item, opened)
    };
    items.into_iter().map(open).collect()
}
