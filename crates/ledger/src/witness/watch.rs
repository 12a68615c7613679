//! Going through a record once, and keeping only what the demands on it need.

use std::collections::HashMap;
use std::ops::Range;

use assize_record::{Hash, Timestamp};

use super::{Cosigned, Demands, Dispute, Witnessed, body, is_about_witnesses};
use crate::checkpoint::{Checkpoint, Note};
use crate::key::Verifier;
use crate::merkle::Frontier;
use crate::{Error, Sealed, kinds};

/// Follows the entries of a record that is being verified.
pub struct Watch<'a> {
    demands: &'a Demands,
    /// The sizes at which the root will be asked for.
    sizes: Vec<u64>,
    pub(crate) tree: Frontier,
    seen: Sightings,
}

/// What a record shows of its log.
pub(crate) struct Sightings {
    pub origin: String,
    /// Every key that the log has had.
    pub keys: Vec<Verifier>,
    /// The largest size that is known.
    pub size: u64,
    pub roots: HashMap<u64, Hash>,
    /// The last word of each demanded witness, by its place among them.
    pub words: HashMap<usize, Word>,
    /// The entries that only record what witnesses said.
    pub hearsay: Vec<u64>,
}

/// What a record says that a witness said.
#[derive(Clone, Copy)]
pub(crate) enum Word {
    /// It cosigned so many entries, at that time.
    Cosigned(u64, Timestamp),
    /// It refused, as this entry records.
    Refused(u64),
}

impl Sightings {
    pub fn new(genesis_key: Verifier) -> Self {
        let (roots, words, hearsay) = Default::default();
        let origin = genesis_key.origin.clone();
        Self { origin, keys: vec![genesis_key], size: 0, roots, words, hearsay }
    }

    /// Takes a tree that is known to be of this history.
    pub fn note(&mut self, Checkpoint { size, root }: Checkpoint) {
        self.size = self.size.max(size);
        self.roots.insert(size, root);
    }

    /// Takes the cosignatures on a checkpoint that is known to be of this history.
    pub fn carry(&mut self, demands: &Demands, checkpoint: &str) {
        let note = Note::parse(checkpoint).filter(|note| note.origin == self.origin);
        let Some(note) = note else { return };
        let size = note.checkpoint.size;
        for (place, (cosigner, _)) in demands.witnesses.iter().enumerate() {
            // Two nodes may seal what they gathered in either order.
            let old =
                matches!(self.words.get(&place), Some(&Word::Cosigned(more, _)) if more > size);
            if !old && let Some(time) = cosigner.time_of(&note) {
                self.words.insert(place, Word::Cosigned(size, time));
            }
        }
    }
}

impl<'a> Watch<'a> {
    /// For the ledger whose genesis has this key.
    pub fn new(verifier_key: &str, demands: &'a Demands) -> Result<Self, Error> {
        let seen = Sightings::new(Verifier::from_argument(verifier_key)?);
        Ok(Self { demands, sizes: demands.sizes(), tree: Frontier::default(), seen })
    }

    /// Takes the next entry.
    pub fn entry(&mut self, sealed: &Sealed) {
        if sealed.entry.kind == kinds::ROTATION {
            self.seen.keys.extend(kinds::named_key(&sealed.entry));
        }
        if !self.demands.witnesses.is_empty() && is_about_witnesses(sealed) {
            self.hear(sealed);
        }
        self.tree.push(sealed.id);
        self.advance();
    }

    /// Passes over the next 2^`level` entries, which have this root.
    pub(crate) fn skip(&mut self, level: u32, root: Hash) {
        self.tree.graft(level, root);
        self.advance();
    }

    /// Checks the demands, once the record is known to be sound. Witnesses must cover `entries`.
    pub fn finish(mut self, entries: Range<u64>) -> Result<Witnessed, Error> {
        self.seen.note(Checkpoint::of(&self.tree));
        self.demands.meet(&self.seen, entries)
    }

    fn advance(&mut self) {
        if self.sizes.contains(&self.tree.size()) {
            self.seen.note(Checkpoint::of(&self.tree));
        }
    }

    fn hear(&mut self, sealed: &Sealed) {
        self.seen.hearsay.push(sealed.entry.seq);
        if let Some(Cosigned { checkpoint, consistency, .. }) = body(sealed)
            && let Some(note) = Note::parse(&checkpoint)
            && note.checkpoint.leads_to(Checkpoint::of(&self.tree), &consistency)
        {
            self.seen.carry(self.demands, &checkpoint);
        }
        if let Some(Dispute { witness, .. }) = body(sealed) {
            let mut keys = self.demands.witnesses.iter().map(|(cosigner, _)| cosigner.to_string());
            let place = keys.position(|key| key == witness);
            self.seen.words.extend(place.map(|place| (place, Word::Refused(sealed.entry.seq))));
        }
    }
}
