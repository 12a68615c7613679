//! The rules of the log, applied to one entry after another. A store and an export share them.

use std::collections::{BTreeSet, HashMap, HashSet};

use assize_record::{AttachmentRef, Entry, Hash};

use crate::attachment::{self, Attachment};
use crate::checkpoint::Checkpoint;
use crate::key::Verifier;
use crate::kinds::{self, Erased};
use crate::merkle::Frontier;
use crate::{Error, Sealed, Texts};

/// A record in which no fault was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verified {
    /// The name of the ledger.
    pub origin: String,
    /// How many entries it has.
    pub size: u64,
    /// The root of their tree.
    pub root: Hash,
    /// How many attachments are there.
    pub attachments: u64,
    /// How many more were erased.
    pub erased: u64,
}

/// What a verifier remembers of the entries so far.
pub(crate) struct Audit {
    /// The key that signs the next entry, or a checkpoint of this size.
    pub key: Verifier,
    pub tree: Frontier,
    chains: HashMap<String, Hash>,
    /// Attachments that are gone, by the entry that has yet to account for them.
    awaited: HashMap<u64, BTreeSet<Erased>>,
    attachments: u64,
    erased: u64,
}

impl Audit {
    pub fn new(genesis_key: Verifier) -> Self {
        Self {
            key: genesis_key,
            tree: Frontier::default(),
            chains: HashMap::new(),
            awaited: HashMap::new(),
            attachments: 0,
            erased: 0,
        }
    }

    /// Takes the next entry. Returns it, and the tree hashes that it completes.
    pub fn entry(&mut self, line: &str) -> Result<(Sealed, Vec<Hash>), Error> {
        self.opened(Sealed::placed(self.tree.size(), Sealed::open(line, &self.key))?)
    }

    /// The same, for an entry that was opened with [`Audit::key`].
    pub fn opened(&mut self, sealed: Sealed) -> Result<(Sealed, Vec<Hash>), Error> {
        let seq = self.tree.size();
        let sealed = Sealed::placed(seq, Ok(sealed))?;
        let entry = &sealed.entry;
        if self.chains.insert(entry.chain.clone(), sealed.id) != entry.prev {
            return Err(Error::at(seq, "it does not follow the last entry of its chain"));
        }
        let mut names = HashSet::new();
        if !entry.attachments.iter().all(|sealed| names.insert(&sealed.name)) {
            return Err(Error::at(seq, "two of its attachments have one name"));
        }
        self.follow_keys(entry)?;
        self.settle_erasures(entry)?;
        let completed = self.tree.push(sealed.id);
        tracing::trace!(target: "progress", step = 1_u64);
        Ok((sealed, completed))
    }

    /// Takes an attachment of the entry `seq`.
    pub fn attachment(
        &mut self,
        seq: u64,
        sealed: &AttachmentRef,
        found: Attachment,
        texts: &mut Texts,
    ) -> Result<(), Error> {
        found.check(seq, sealed)?;
        if let Some(erasure) = found.erased_by {
            self.awaited.entry(erasure).or_default().insert(Erased { seq, name: found.name });
            self.erased += 1;
        } else {
            self.attachments += 1;
            texts.extend(found.text.map(|text| (found.name, text)));
        }
        Ok(())
    }

    /// Checks that `signed` is a checkpoint of exactly the entries so far.
    pub fn matches(&self, signed: Checkpoint) -> Result<(), Error> {
        let (size, signed_size) = (self.tree.size(), signed.size);
        if size != signed_size {
            let what = format!("the checkpoint covers {signed_size} entries, but {size} are here");
            return Err(Error::at(size.min(signed_size), what));
        }
        if self.tree.root() != signed.root {
            return Err(Error::fault("the checkpoint was signed for other entries than these"));
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Verified, Error> {
        if let Some(gone) = self.awaited.values().flatten().min() {
            return Err(attachment::wrongly_erased(gone.seq, &gone.name));
        }
        Ok(Verified {
            origin: self.key.origin,
            size: self.tree.size(),
            root: self.tree.root(),
            attachments: self.attachments,
            erased: self.erased,
        })
    }

    fn follow_keys(&mut self, entry: &Entry) -> Result<(), Error> {
        match (entry.seq, entry.kind.as_str()) {
            (0, kinds::GENESIS) if kinds::named_key(entry)? == self.key => {}
            (0, _) => return Err(Error::at(0, "it is not the genesis of this key's ledger")),
            (seq, kinds::GENESIS) => return Err(Error::at(seq, "it is a second genesis")),
            (_, kinds::ROTATION) => self.key = kinds::next_key(entry, &self.key)?,
            _ => {}
        }
        Ok(())
    }

    fn settle_erasures(&mut self, entry: &Entry) -> Result<(), Error> {
        let named = kinds::erased(entry)?;
        let gone = self.awaited.remove(&entry.seq).unwrap_or_default();
        match gone.symmetric_difference(&named).next() {
            None => Ok(()),
            Some(odd) if gone.contains(odd) => Err(attachment::wrongly_erased(odd.seq, &odd.name)),
            Some(Erased { seq, name }) => {
                let what = format!("entry {} erases {name:?}, which is not marked so", entry.seq);
                Err(Error::at(entry.seq.min(*seq), what))
            }
        }
    }
}
