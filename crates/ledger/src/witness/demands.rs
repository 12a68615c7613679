//! What a verifier can ask of a record beyond the log's own signature: that it extends checkpoints
//! that were kept, and that enough witnesses have seen it.

use std::ops::Range;

use assize_record::Timestamp;
use serde::Serialize;

use super::Cosigner;
use super::watch::{Sightings, Word};
use crate::Error;
use crate::checkpoint::{Checkpoint, Note};

/// The default demands nothing.
#[derive(Default)]
pub struct Demands {
    kept: Vec<Kept>,
    pub(super) witnesses: Vec<(Cosigner, Heard)>,
    quorum: usize,
    allowed: u64,
}

/// What came of asking a witness for its newest checkpoint.
pub enum Heard {
    /// It was not asked, so the cosignatures in the record stand for it.
    NotAsked,
    /// Its answer.
    Said(String),
    /// Why there is none. It then does not count.
    Nothing(String),
}

/// A checkpoint that someone kept from earlier.
pub struct Kept {
    text: String,
    origin: String,
    checkpoint: Checkpoint,
}

/// How the demands were met.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Witnessed {
    /// The size of each kept checkpoint.
    pub kept: Vec<u64>,
    /// What each witness has seen.
    pub witnesses: Vec<Testimony>,
    /// How many must have.
    pub quorum: usize,
    /// How many entries that many have cosigned.
    pub covered: u64,
    /// How many newer ones they have not, apart from those that only record what they said.
    pub uncovered: u64,
}

/// How much of a record one witness vouches for.
#[derive(Clone, Debug, Serialize)]
pub struct Testimony {
    /// Its name.
    pub name: String,
    /// Whether it was asked.
    pub asked: bool,
    /// How many entries it has cosigned.
    pub size: u64,
    /// When, by its own clock.
    pub time: Option<Timestamp>,
    /// Why it does not count.
    pub fault: Option<String>,
}

/// How a checkpoint stands to a record.
#[derive(PartialEq)]
enum Relation {
    Within,
    /// It has another root for that size.
    Apart,
    /// It has more entries.
    Beyond,
    /// The record is a proof or a report that does not show the root for that size.
    Hidden,
}

/// What a witness cosigned and when, or why it does not count.
type Vouched = Result<(u64, Timestamp), String>;

impl Kept {
    /// Reads a signed checkpoint, with any blank lines around it.
    pub fn read(text: &str) -> Result<Self, Error> {
        let text = format!("{}\n", text.trim().replace("\r\n", "\n"));
        let note = Note::parse(&text).filter(|note| note.checkpoint.size > 0).ok_or_else(|| {
            Error::Invalid(
                "that is no checkpoint; give all that `assize checkpoint` printed".into(),
            )
        })?;
        let (origin, checkpoint) = (note.origin.to_owned(), note.checkpoint);
        Ok(Self { text, origin, checkpoint })
    }

    /// How many entries it covers.
    pub fn size(&self) -> u64 {
        self.checkpoint.size
    }

    pub(crate) fn checkpoint_of(&self, origin: &str) -> Result<Checkpoint, Error> {
        let other = || format!("the kept checkpoint is of {}, and this is {origin}", self.origin);
        (self.origin == origin).then_some(self.checkpoint).ok_or_else(|| Error::Invalid(other()))
    }

    /// The fault of a record of `size` entries that does not extend it.
    pub(crate) fn conflict(&self, size: u64) -> Error {
        Error::fault(conflict("the kept checkpoint", self.size(), size))
    }
}

impl Demands {
    /// `quorum` of the witnesses, by default all, must have cosigned all but the `allowed` newest
    /// entries.
    pub fn new(
        kept: Vec<Kept>,
        witnesses: Vec<(Cosigner, Heard)>,
        quorum: Option<usize>,
        allowed: u64,
    ) -> Result<Self, Error> {
        Cosigner::check_distinct(witnesses.iter().map(|(cosigner, _)| cosigner))?;
        let all = witnesses.len();
        if quorum.is_some_and(|quorum| !(1..=all).contains(&quorum)) {
            let rule = format!("a quorum is from 1 to the number of witnesses, which is {all}");
            return Err(Error::Invalid(rule));
        }
        Ok(Self { kept, witnesses, quorum: quorum.unwrap_or(all), allowed })
    }

    pub(super) fn sizes(&self) -> Vec<u64> {
        let said = self.witnesses.iter().filter_map(|(_, heard)| match heard {
            Heard::Said(note) => Some(Note::parse(note)?.checkpoint.size),
            _ => None,
        });
        said.chain(self.kept.iter().map(Kept::size)).collect()
    }

    pub(crate) fn meet(&self, seen: &Sightings, entries: Range<u64>) -> Result<Witnessed, Error> {
        self.kept.iter().try_for_each(|kept| seen.check_kept(kept))?;
        let kept = self.kept.iter().map(Kept::size).collect();
        if self.witnesses.is_empty() {
            return Ok(Witnessed { kept, ..Witnessed::default() });
        }
        let mut witnesses = Vec::new();
        for (place, (cosigner, heard)) in self.witnesses.iter().enumerate() {
            let carried = seen.carried(place);
            let vouched = match heard {
                Heard::NotAsked => {
                    self.on_kept(cosigner).chain(carried.clone()).max().map_or(carried, Ok)
                }
                Heard::Said(note) => seen.weigh(cosigner, note, carried, entries.end)?,
                Heard::Nothing(why) => Err(why.clone()),
            };
            let (name, asked) = (cosigner.name().into(), !matches!(heard, Heard::NotAsked));
            let (size, time) =
                vouched.as_ref().map_or((0, None), |&(size, time)| (size, Some(time)));
            witnesses.push(Testimony { name, asked, size, time, fault: vouched.err() });
        }
        let mut sizes: Vec<u64> = witnesses.iter().map(|witness| witness.size).collect();
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        let covered = sizes.get(self.quorum - 1).copied().unwrap_or_default();
        let bare = entries.start.max(covered)..entries.end;
        let hearsay = seen.hearsay.iter().filter(|seq| bare.contains(seq)).count() as u64;
        let uncovered = bare.end.saturating_sub(bare.start) - hearsay;
        Witnessed { kept, witnesses, quorum: self.quorum, covered, uncovered }.enough(self.allowed)
    }

    /// A kept checkpoint may itself be cosigned.
    fn on_kept(&self, cosigner: &Cosigner) -> impl Iterator<Item = (u64, Timestamp)> {
        let cosigned =
            |kept: &Kept| Some((kept.size(), cosigner.time_of(&Note::parse(&kept.text)?)?));
        self.kept.iter().filter_map(cosigned)
    }
}

impl Witnessed {
    fn enough(self, allowed: u64) -> Result<Self, Error> {
        let Self { quorum, covered, uncovered, witnesses, .. } = &self;
        let shortfall = match covered {
            0 => format!("too few witnesses vouch for this record, where {quorum} must"),
            _ if *uncovered > allowed => format!(
                "witnesses have cosigned the first {covered} entries, but not the newest \
                 {uncovered}, which could be a fork. Have the log's owner run `assize cosign` \
                 first, or accept that with `--allow-uncovered {uncovered}`"
            ),
            _ => return Ok(self),
        };
        let faults = witnesses.iter().filter_map(|Testimony { name, fault, .. }| {
            fault.as_ref().map(|fault| format!("\n  {name}: {fault}"))
        });
        Err(Error::Invalid(shortfall + &faults.collect::<String>()))
    }
}

impl Sightings {
    fn relation(&self, Checkpoint { size, root }: Checkpoint) -> Relation {
        match self.roots.get(&size) {
            Some(ours) if *ours == root => Relation::Within,
            Some(_) => Relation::Apart,
            None if size > self.size => Relation::Beyond,
            None => Relation::Hidden,
        }
    }

    fn has_signed(&self, note: &Note<'_>) -> bool {
        self.keys.iter().any(|key| note.is_signed_by(key))
    }

    fn check_kept(&self, kept: &Kept) -> Result<(), Error> {
        let signed = Note::parse(&kept.text).is_some_and(|note| self.has_signed(&note));
        match self.relation(kept.checkpoint_of(&self.origin)?) {
            Relation::Within => Ok(()),
            Relation::Hidden => Err(Error::Invalid(
                "this file does not show how it stands to the kept checkpoint; have it made again, \
                 with `--checkpoint` and that checkpoint"
                    .into(),
            )),
            _ if signed => Err(kept.conflict(self.size)),
            _ => Err(Error::Invalid(
                "the record does not extend the kept checkpoint, and none of its keys signed that: \
                 the kept file was changed, or the log was forked or rolled back past a rotation"
                    .into(),
            )),
        }
    }

    fn carried(&self, place: usize) -> Vouched {
        match self.words.get(&place) {
            Some(&Word::Cosigned(size, time)) => Ok((size, time)),
            Some(Word::Refused(seq)) => Err(format!("it refused this log, as entry {seq} records")),
            None => {
                Err("no cosignature of it is here; the log's owner runs `assize cosign`".into())
            }
        }
    }

    /// Sets a witness's own answer against the record, of which the first `needed` entries matter.
    /// Only what the log itself signed can condemn it, so that a witness cannot by lying.
    fn weigh(
        &self,
        cosigner: &Cosigner,
        answer: &str,
        carried: Vouched,
        needed: u64,
    ) -> Result<Vouched, Error> {
        let note = Note::parse(answer).filter(|note| note.origin == self.origin);
        let Some((time, note)) = note.and_then(|note| Some((cosigner.time_of(&note)?, note)))
        else {
            return Ok(
                Err("its answer is no checkpoint of this log that this key cosigned".into()),
            );
        };
        let (size, relation) = (note.checkpoint.size, self.relation(note.checkpoint));
        // What it has cosigned since then extends what it cosigned here.
        let settled = carried.as_ref().is_ok_and(|&(size, _)| size >= needed);
        Ok(match relation {
            Relation::Within => Ok(carried.into_iter().fold((size, time), Ord::max)),
            Relation::Beyond | Relation::Hidden if settled => carried,
            Relation::Hidden => Err(format!("this file does not show the {size} entries it saw")),
            _ if self.has_signed(&note) => {
                let theirs = format!("the checkpoint that {} holds", cosigner.name());
                return Err(Error::fault(conflict(&theirs, size, self.size)));
            }
            _ => Err(format!("it holds {size} other entries, signed by a key that is not here")),
        })
    }
}

fn conflict(theirs: &str, their_size: u64, size: u64) -> String {
    match their_size > size {
        true => format!(
            "{theirs} has {their_size} entries, and this record only {size}: the log was rolled \
             back, or this is an old copy of it"
        ),
        false => format!(
            "its first {their_size} entries are not those of {theirs}: the log was forked, and its \
             key signed both histories"
        ),
    }
}
