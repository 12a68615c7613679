//! Copying the log to another database: a backup, or a move to PostgreSQL. Every copy is verified.

use std::path::Path;

use super::anchor::Anchor;
use super::database::{Database, Location};
use super::home::Home;
use super::index::Key;
use super::{Ledger, Reader, head, verify};
use crate::checkpoint::Checkpoint;
use crate::key::Signer;
use crate::{Error, Verified};

impl Ledger {
    /// Makes the folder `to` a home with this ledger as it is at one moment, in SQLite, with its key
    /// and checkpoint. Writers do not wait for it.
    pub fn copy_to(&self, to: &Path) -> Result<Verified, Error> {
        let home = Home::new(to)?;
        home.make()?;
        let anchor = Anchor::lock(&home)?;
        if home.database().exists() || !anchor.is_empty()? {
            return Err(Error::Invalid(format!("{} holds a ledger already", to.display())));
        }
        self.store()?.at_head(|reader, head, signer| {
            let verified = copy(reader, &Location::Sqlite(home.clone()), head, signer)?;
            anchor.write(&head.sign(signer))?;
            home.begin(signer)?;
            home.complete()?;
            Ok(verified)
        })
    }

    /// Copies a ledger from SQLite to the empty PostgreSQL database at `url`, and makes that the
    /// home's. Writers wait meanwhile. Afterwards every handle on it has to be opened again.
    pub fn move_to(&self, url: &str) -> Result<Verified, Error> {
        if self.node().is_some() {
            return Err(Error::Setup(format!("the ledger is in {} already", self.location())));
        }
        let (store, to) = (self.store()?, Location::at(url)?);
        let run = || {
            let anchor = Anchor::lock(&store.home)?;
            let anchored = store.anchored(&anchor)?;
            let copy = |db: &dyn Database| {
                let head = store.head(db, &anchor, anchored)?;
                copy(Reader::new(db), &to, Checkpoint::of(&head.tree), &head.signer)
            };
            let verified = store.pool.with(|db| db.begin_read(), copy)?;
            store.home.make_node_secret(&anchor)?;
            // Up to here, the home is as it was.
            store.home.set_url(to.url().unwrap_or(url))?;
            Ok(verified)
        };
        run().map_err(|error| store.advise(error))
    }
}

/// Copies the entries up to `head`, all or none. A copy that is there already is only checked.
fn copy(
    from: Reader<'_>,
    to: &Location,
    head: Checkpoint,
    signer: &Signer,
) -> Result<Verified, Error> {
    let (db, new) = to.create()?;
    let there = Reader::new(&*db);
    if new {
        tracing::trace!(target: "progress", stage = "copying entries", total = head.size);
        from.each_stored(head.size, |stored| {
            tracing::trace!(target: "progress", step = 1_u64);
            stored.insert(&*db, Key::all(&stored.parse()?))
        })?;
        head::vouch(&*db, head, signer)?;
    } else if Checkpoint::of(&there.tree(0..there.size()?)?) != head {
        let help = "use an empty database, or add ?schema=NAME to the URL";
        return Err(Error::Setup(format!("{} holds another log; {help}", to.name())));
    }
    let verified = verify::audit(&*db, Ok((head, signer.verifier.clone())), &mut |_, _| {})?;
    db.commit()?;
    Ok(verified)
}
