//! The keys of the `lookup` table. All of them follow from the entries, and each query is one range.

use std::collections::BTreeSet;

use crate::Sealed;

/// A term, and the kind of entry that it is narrowed to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub term: String,
    pub kind: String,
}

impl Key {
    /// The key of an id, or the start of the range of ids with these first digits.
    pub fn id(digits: &str) -> Self {
        Self { term: format!("id:{digits}"), kind: String::new() }
    }

    pub fn chain(chain: &str) -> Self {
        Self { term: format!("chain:{chain}"), kind: String::new() }
    }

    /// The key of the entries that have both, where both are given.
    pub fn matching(tag: Option<&str>, kind: Option<&str>) -> Self {
        Self {
            term: tag.map_or_else(String::new, |tag| format!("tag:{tag}")),
            kind: kind.map_or_else(String::new, |kind| format!("kind:{kind}")),
        }
    }

    /// Every key of an entry.
    pub fn all(Sealed { id, entry }: &Sealed) -> BTreeSet<Self> {
        let kind = Some(entry.kind.as_str());
        let tags = entry.tags.iter().map(|tag| Some(tag.as_str()));
        tags.flat_map(|tag| [Self::matching(tag, None), Self::matching(tag, kind)])
            .chain([Self::matching(None, kind), Self::chain(&entry.chain)])
            .chain([Self::id(&id.to_string())])
            .collect()
    }
}
