//! The ledger on SQLite, shared by any number of processes.

mod anchor;
mod database;
mod erase;
mod home;
mod index;
mod publish;
mod reader;
#[cfg(test)]
mod tests;
mod tx;
mod verify;

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, Transaction, TransactionBehavior};

use self::anchor::Anchor;
use self::home::Home;
pub use self::reader::{Query, Reader};
pub use self::tx::{Draft, Tx};
use crate::checkpoint::Checkpoint;
use crate::key::Signer;
use crate::merkle::Frontier;
use crate::{Error, Sealed};

/// How long to wait for another process. Hosts run a command whose hook times out, so this must
/// end first.
const PATIENCE: Duration = Duration::from_secs(20);

/// One connection to the ledger in a home.
pub struct Ledger {
    home: Home,
    db: Connection,
    signer: Signer,
}

impl Ledger {
    /// Opens the ledger in `home`, and on first use creates both. A ledger whose database or key
    /// has gone is a [`Error::Fault`], never a reason to start another.
    pub fn open(home: &Path) -> Result<Self, Error> {
        let home = Home::new(home)?;
        let signer = match home.signer()? {
            Some(signer) => signer,
            None => home.create()?,
        };
        let db = database::open(&home).map_err(|error| home.advise(error))?;
        Ok(Self { home, db, signer })
    }

    /// Runs `f` as the only writer. What it appends is durable when this returns `Ok`, and is
    /// rolled back if `f` fails. A log that was cut or replaced is refused before `f` runs.
    /// If the disk fails during or after the commit, the entries may stand despite the error.
    pub fn write<T, E: From<Error>>(
        &mut self,
        f: impl FnOnce(&mut Tx<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let anchor = Anchor::lock(&self.home)?;
        let (transaction, tree) = self.begin(&anchor).map_err(|error| self.home.advise(error))?;
        let size = tree.size();
        let mut tx = Tx::new(&self.db, &self.signer, tree);
        let value = f(&mut tx)?;
        let head = tx.finish()?;
        transaction.commit().map_err(Error::from)?;
        if head.size > size {
            anchor.write(&head.sign(&self.signer))?;
        }
        Ok(value)
    }

    /// Reads what is committed.
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(&self.db)
    }

    fn begin(&self, anchor: &Anchor) -> Result<(Transaction<'_>, Frontier), Error> {
        let anchored = anchor.read(&self.signer.verifier)?;
        database::trim_wal(&self.db, &self.home)?;
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        Ok((transaction, self.head(anchored)?))
    }

    /// The whole tree, built only from what the key has signed: the outside checkpoint, and any
    /// entries whose writer died before it could move that checkpoint.
    fn head(&self, anchored: Checkpoint) -> Result<Frontier, Error> {
        let reader = self.reader();
        let size = reader.size()?;
        anchor::check_size(anchored, size)?;
        let mut tree = reader.tree(0..anchored.size)?;
        if tree.root() != anchored.root {
            return Err(Error::fault("the database holds other entries than were signed"));
        }
        reader.line(anchored.size.saturating_sub(1))?;
        for seq in anchored.size..size {
            let sealed = Sealed::open(&reader.line(seq)?, &self.signer.verifier);
            tree.push(Sealed::placed(seq, sealed)?.id);
        }
        Ok(tree)
    }
}
