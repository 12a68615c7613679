//! Opens entries on all cores, ahead of the one thread that applies the rules in order.
//!
//! It only ever vouches. Whatever it does not vouch for is checked the ordinary way when its turn
//! comes, so the first fault and its words do not depend on it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::vec;

use crate::Sealed;
use crate::key::Verifier;
use crate::tabled::TabledKey;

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
    ready_key: Option<Arc<TabledKey>>,
    working: VecDeque<Batch<I>>,
    newest_key: Option<Arc<TabledKey>>,
    begun: bool,
}

struct Batch<I> {
    bytes: usize,
    key: Arc<TabledKey>,
    opened: Receiver<Opened<I>>,
}

impl<I> Default for Ahead<I> {
    fn default() -> Self {
        let (ready, working) = Default::default();
        Self { ready, ready_key: None, working, newest_key: None, begun: false }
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
            // A short record needs neither threads nor tables.
            self.ready = Vec::from_iter(read().into_iter().map(|item| (item, None))).into_iter();
        } else if self.ready.len() == 0 {
            self.fill(key, read);
            let batch = self.working.pop_front()?;
            (self.ready, self.ready_key) = (batch.opened.recv().ok()?.into_iter(), Some(batch.key));
        }
        let (item, opened) = self.ready.next()?;
        let same_key = self.ready_key.as_ref().is_some_and(|tabled| tabled.key == *key);
        Some((item, opened.filter(|_| same_key)))
    }

    fn fill(&mut self, key: &Verifier, read: &mut impl FnMut() -> Vec<I>) {
        while self.has_room(key) {
            let items = read();
            if items.is_empty() {
                return;
            }
            let tabled = self.newest_key.take().filter(|tabled| tabled.key == *key);
            let tabled = tabled.unwrap_or_else(|| Arc::new(TabledKey::new(key)));
            let (bytes, (send, opened)) = (items.iter().map(I::bytes).sum(), mpsc::channel());
            self.working.push_back(Batch { bytes, key: tabled.clone(), opened });
            self.newest_key = Some(tabled.clone());
            rayon::spawn(move || drop(send.send(open(items, &tabled))));
        }
    }

    /// A key's table is large, so the work under one key ends before that under the next begins.
    fn has_room(&self, key: &Verifier) -> bool {
        let Some(last) = self.working.back() else { return true };
        let bytes: usize = self.working.iter().map(|batch| batch.bytes).sum();
        let most = 4 * rayon::current_num_threads();
        last.key.key == *key && self.working.len() < most && bytes < AHEAD_BYTES
    }
}

fn open<I: Item>(items: Vec<I>, key: &TabledKey) -> Opened<I> {
    let opened = Sealed::open_all(items.iter().map(I::entry), key);
    let prepare = |(mut item, opened): (I, Option<Sealed>)| {
        item.prepare(opened.as_ref());
        (item, opened)
    };
    items.into_iter().zip(opened).map(prepare).collect()
}
