//! Memories that contradict each other, or say the same in other words. They are only reported, since
//! a model's score is no ground to drop a text.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use assize_evidence::keywords;
use assize_gate::{Scores, contradiction};
use assize_kernel::{Caller, Kernel};
use assize_record::Hash;
use assize_record::error::Result;
use serde::Serialize;

use super::index::with_index;
use super::reader_of;
use super::recall::served_memory;
use crate::encoder::LazyEncoder;

/// Among how many of the newest memories one is compared, and all are with each other.
const COMPARED_WITH_ONE: usize = 20_000;
const COMPARED_IN_PAIRS: usize = 2_000;
/// How many of the closest pairs the entailment model reads, for one memory and for all.
const READ_FOR_ONE: usize = 3;
const READ_FOR_ALL: usize = 48;
/// Two texts are about one thing from this closeness on, in millionths, if they share half the
/// keywords of the shorter. From the higher one on they need share none.
const CLOSE: i32 = 600_000;
const VERY_CLOSE: i32 = 820_000;
/// From this chance on, one text follows from the other.
const FOLLOWS: i32 = 850_000;

/// What a comparison found, the closest first.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Conflicts {
    /// Memories and acts that cannot both be true.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub contradictions: Vec<Pair>,
    /// Those that say the same.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub duplicates: Vec<Pair>,
    /// Why nothing was compared, if so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// Two memories.
#[derive(Clone, Debug, Serialize)]
pub struct Pair {
    /// The newer.
    pub memory_id: Hash,
    /// The older.
    pub other_id: Hash,
    /// What the older says.
    pub other: String,
}

/// Compares the memories that the caller is served: all with each other, or `only` one with the rest.
pub fn conflicts(
    kernel: &Kernel,
    caller: &Caller,
    only: Option<Hash>,
    encoder: &LazyEncoder,
) -> Conflicts {
    compare(kernel, caller, only, encoder).unwrap_or_else(|fault| Conflicts {
        warning: Some(format!("memories were not compared: {fault}")),
        ..Conflicts::default()
    })
}

fn compare(
    kernel: &Kernel,
    caller: &Caller,
    only: Option<Hash>,
    encoder: &LazyEncoder,
) -> Result<Conflicts> {
    let shelves = reader_of(kernel, caller)?.shelves();
    let (among, read) =
        only.map_or((COMPARED_IN_PAIRS, READ_FOR_ALL), |_| (COMPARED_WITH_ONE, READ_FOR_ONE));
    let vectors = with_index(kernel, |index| {
        // A first memory has no other, and need not wait for a download.
        if encoder.at_hand().is_some() || index.has_several()? {
            index.encode(encoder.get()?)?;
        }
        Ok(index.vectors(&shelves, among)?)
    })?;
    let mut close = Vec::new();
    for (at, (id, vector)) in
        vectors.iter().enumerate().filter(|(_, (id, _))| only.is_none_or(|only| only == *id))
    {
        let others =
            vectors.iter().skip(only.map_or(at + 1, |_| 0)).filter(|(other, _)| other != id);
        let pairs = others.map(|(other, its)| (Reverse(vector.similarity(its)), *id, *other));
        close.extend(pairs.filter(|(closeness, ..)| closeness.0 >= CLOSE));
    }
    close.sort();

    let standing = |id| {
        Ok::<_, assize_record::error::Error>(
            served_memory(kernel, id, &shelves)?.filter(|it| !it.has_fallen() && !it.unsettled),
        )
    };
    let (mut found, mut left) = (Conflicts::default(), read);
    let ceiling = kernel.base_constitution()?.acts.contradiction_ceiling;
    for (Reverse(closeness), memory_id, other_id) in close.into_iter().take(8 * read) {
        let (Some(one), Some(other), 1..) = (standing(memory_id)?, standing(other_id)?, left)
        else {
            continue;
        };
        let (one, other) = (one.content, other.content);
        let [own, its] = [&one, &other]
            .map(|it| BTreeSet::from_iter(keywords(it).into_iter().map(str::to_lowercase)));
        if closeness < VERY_CLOSE && 2 * own.intersection(&its).count() < own.len().min(its.len()) {
            continue;
        }
        left -= 1;
        let models = encoder.models()?;
        let (there, back) = (models.infer(&one, &other), models.infer(&other, &one));
        let pair =
            Pair { memory_id, other_id, other: assize_record::text::clip(&other, 300).into() };
        let figures = |words: &BTreeSet<String>| {
            Vec::from_iter(
                words.iter().filter(|it| it.contains(|c: char| c.is_ascii_digit())).cloned(),
            )
        };
        if contradiction(there, back) > ceiling {
            found.contradictions.push(pair);
        } else if closeness >= VERY_CLOSE
            && figures(&own) == figures(&its)
            && there.entailment.max(back.entailment) >= FOLLOWS
        {
            found.duplicates.push(pair);
        }
    }
    Ok(found)
}
