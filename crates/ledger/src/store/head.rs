//! The end of the log, and the key that is in force there. Both are built only from what the
//! ledger's keys have signed, starting at the outside checkpoint.
//!
//! In a shared database other nodes write past this node's checkpoint. So each commit leaves its size
//! and a signature over its root in the table `head`, and a node that was idle for a million entries
//! checks that one signature. It is no checkpoint, since it is made before the commit is certain.

use std::sync::Arc;

use assize_record::{FORMAT, Hash, text};

use super::anchor::{self, Anchor};
use super::database::{self, Database, Param, Rows};
use super::rotate::Succession;
use super::{Reader, Store, locked};
use crate::checkpoint::Checkpoint;
use crate::key::{Signer, Verifier};
use crate::merkle::{self, Frontier};
use crate::{Error, Sealed, kinds};

/// Starts what the signature in `head` covers, so that it passes for no other.
const CONTEXT: &[u8] = b"assize head v1\0";

/// The outside checkpoint, and the key that signed it.
pub(super) type Anchored = (Checkpoint, Arc<Signer>);

pub(super) struct Head {
    pub tree: Frontier,
    pub signer: Arc<Signer>,
    /// The fault that `verify` found on any node, and that none has seen mended.
    pub finding: Option<String>,
}

impl Store {
    /// Reads the outside checkpoint. Another process may have changed the key, or died while it did.
    pub fn anchored(&self, anchor: &Anchor) -> Result<Anchored, Error> {
        let mut signer = locked(&self.signer);
        let checkpoint = anchor.read(&signer).or_else(|fault| {
            let (checkpoint, found) = self.home.signer_of(anchor)?.ok_or(fault)?;
            *signer = Arc::new(found);
            Ok::<_, Error>(checkpoint)
        })?;
        Ok((checkpoint, signer.clone()))
    }

    /// Finds the end of the log, and moves the outside checkpoint there.
    pub fn head(
        &self,
        db: &dyn Database,
        anchor: &Anchor,
        (anchored, signer): Anchored,
    ) -> Result<Head, Error> {
        let reader = Reader::new(db);
        let size = reader.size()?;
        anchor::check_size(anchored, size)?;
        let mut tree = reader.tree(0..anchored.size)?;
        if tree.root() != anchored.root {
            return Err(other_entries());
        }
        reader.line(anchored.size.saturating_sub(1))?;
        let (mut keys, mut finding) = (Succession::from(&self.home, signer), None);
        if db.is_shared() {
            if size > anchored.size {
                for seq in reader.rotations(anchored.size..size)? {
                    keys.follow(&signed(reader, seq, &keys.current)?.entry)?;
                }
                tree = reader.tree(0..size)?;
                let proof = reader.roots(merkle::consistency(anchored.size, size))?;
                let (old, new) = ((anchored.size, anchored.root), (size, tree.root()));
                if !merkle::verify_consistency(old, new, &proof) {
                    return Err(other_entries());
                }
                reader.line(size - 1)?;
            }
            finding = vouched(db, Checkpoint::of(&tree), &keys.current)?;
        }
        // These are entries whose writer died before it could move the checkpoint.
        for seq in tree.size()..size {
            let Sealed { id, entry, .. } = signed(reader, seq, &keys.current)?;
            tree.push(id);
            if entry.kind == kinds::ROTATION {
                keys.follow(&entry)?;
            }
        }
        let signer = keys.signer()?;
        if size > anchored.size {
            db.sync()?;
            self.advance(anchor, Checkpoint::of(&tree), &signer)?;
        }
        Ok(Head { tree, signer, finding })
    }

    /// Moves the outside checkpoint to entries that are durable, and takes up the key in force there.
    pub fn advance(
        &self,
        anchor: &Anchor,
        checkpoint: Checkpoint,
        signer: &Arc<Signer>,
    ) -> Result<(), Error> {
        let (note, mut known) = (checkpoint.sign(signer), locked(&self.signer));
        if known.verifier == signer.verifier {
            return anchor.write(&note);
        }
        // At each step one of the two key files fits the checkpoint.
        self.home.stage(signer)?;
        anchor.write(&note)?;
        self.home.promote()?;
        *known = signer.clone();
        Ok(())
    }

    /// Runs `read` on one state of the log that is safe to sign: durable, and an extension of
    /// everything signed before. Writers do not wait for it.
    pub fn at_head<T>(
        &self,
        read: impl FnOnce(Reader<'_>, Checkpoint, &Signer) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let run = || {
            // Read before the database is, so that it cannot be ahead.
            let anchor = Anchor::lock(&self.home)?;
            let anchored = self.anchored(&anchor)?;
            self.pool.with(
                |db| db.begin_read(),
                |db| {
                    let head = self.head(db, &anchor, anchored);
                    drop(anchor);
                    let Head { tree, signer, .. } = head?;
                    read(Reader::new(db), Checkpoint::of(&tree), &signer)
                },
            )
        };
        run().map_err(|error| self.advise(error))
    }
}

/// Tells other nodes that the log ends at `checkpoint`, if the open transaction is committed.
pub(super) fn vouch(db: &dyn Database, checkpoint: Checkpoint, by: &Signer) -> Result<(), Error> {
    if !db.is_shared() {
        return Ok(());
    }
    let signature = by.sign(&message(checkpoint));
    let params = [checkpoint.size.into(), Param::Bytes(&signature), u64::from(FORMAT).into()];
    db.change("UPDATE head SET size = $1, signature = $2, format = $3", &params)
}

/// Checks that the last writer of a shared database left it at `checkpoint`. Returns its finding.
pub(super) fn vouched(
    db: &dyn Rows,
    checkpoint: Checkpoint,
    key: &Verifier,
) -> Result<Option<String>, Error> {
    let sql = "SELECT format, size, signature, finding FROM head";
    let row = db.first(sql, &[], |[format, size, signature, finding, _]| {
        Some((format.int()?, size.int()?, signature.bytes()?, finding.text()))
    })?;
    let (format, size, signature, finding) = row.ok_or_else(other_entries)?;
    database::check_format(format)?;
    anchor::check_size(Checkpoint { size, root: Hash::default() }, checkpoint.size)?;
    if size < checkpoint.size {
        return Err(Error::at(size, "no writer of this ledger put it there"));
    }
    if !key.verifies(&message(checkpoint), &signature) {
        return Err(other_entries());
    }
    Ok(finding.map(|finding| text::clip(&finding, 400).to_string()))
}

fn message(Checkpoint { size, root }: Checkpoint) -> Vec<u8> {
    [CONTEXT, &size.to_be_bytes(), &root.0].concat()
}

fn signed(reader: Reader<'_>, seq: u64, key: &Verifier) -> Result<Sealed, Error> {
    Sealed::placed(seq, Sealed::open(&reader.line(seq)?, key))
}

fn other_entries() -> Error {
    Error::fault("the database holds other entries than were signed")
}
