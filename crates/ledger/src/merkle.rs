//! The RFC 6962 tree. A proof is a list of ranges of leaves that depends on sizes alone: a prover
//! looks up the hash of each range, and a checker folds them.

use std::ops::Range;

use assize_record::Hash;

/// The hash of a leaf (section 2.1).
pub(crate) fn leaf(bytes: &[u8]) -> Hash {
    Hash::of_parts(&[&[0], bytes])
}

fn node(left: Hash, right: Hash) -> Hash {
    Hash::of_parts(&[&[1], &left.0, &right.0])
}

/// The perfect subtrees that `leaves` falls into, largest first: the last leaf and level of each.
pub(crate) fn peaks(Range { mut start, end }: Range<u64>) -> impl Iterator<Item = (u64, u32)> {
    std::iter::from_fn(move || {
        let level = end.checked_sub(start)?.checked_ilog2()?;
        start += 1 << level;
        Some((start - 1, level))
    })
}

/// All that is needed to extend a tree: the roots of its perfect subtrees, largest first.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Frontier {
    size: u64,
    peaks: Vec<Hash>,
}

impl Frontier {
    /// The tree over `leaves`. `stored(last, level)` is the root of the 2^level leaves that end
    /// with the leaf `last`.
    pub fn load<E>(
        leaves: Range<u64>,
        mut stored: impl FnMut(u64, u32) -> Result<Hash, E>,
    ) -> Result<Self, E> {
        let size = leaves.end.saturating_sub(leaves.start);
        let peaks = peaks(leaves).map(|(last, level)| stored(last, level));
        Ok(Self { size, peaks: peaks.collect::<Result<_, E>>()? })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Adds a leaf. Returns the roots of the perfect subtrees that end with it, by level.
    pub fn push(&mut self, leaf: Hash) -> Vec<Hash> {
        self.graft(0, leaf)
    }

    /// Like [`Frontier::push`], for the root of 2^`level` leaves. That must divide the size.
    pub fn graft(&mut self, level: u32, root: Hash) -> Vec<Hash> {
        let kept = self.peaks.len() - (self.size >> level).trailing_ones() as usize;
        let mut top = root;
        let mut completed = vec![root];
        for left in self.peaks.drain(kept..).rev() {
            top = node(left, top);
            completed.push(top);
        }
        self.peaks.push(top);
        self.size += 1 << level;
        completed
    }

    pub fn root(&self) -> Hash {
        let peaks = self.peaks.iter().copied().rev();
        peaks.reduce(|right, left| node(left, right)).unwrap_or_else(|| Hash::of([]))
    }
}

/// Walks from the root towards the leaf `index` until `arrived`. Returns the subtree reached and
/// the siblings passed, lowest first.
fn descend(
    index: u64,
    size: u64,
    arrived: impl Fn(&Range<u64>) -> bool,
) -> (Range<u64>, Vec<Range<u64>>) {
    let mut here = 0..size;
    let mut siblings = Vec::new();
    while here.end - here.start > 1 && !arrived(&here) {
        let middle = here.start + (1 << (here.end - here.start - 1).ilog2());
        let (left, right) = (here.start..middle, middle..here.end);
        let (next, sibling) = if index < middle { (left, right) } else { (right, left) };
        siblings.push(sibling);
        here = next;
    }
    siblings.reverse();
    (here, siblings)
}

/// The subtrees that prove the leaf `index` (section 2.1.1).
pub(crate) fn inclusion(index: u64, size: u64) -> Vec<Range<u64>> {
    descend(index, size, |_| false).1
}

/// The subtrees that prove that the tree of `new` leaves extends that of `old` (section 2.1.2).
pub(crate) fn consistency(old: u64, new: u64) -> Vec<Range<u64>> {
    let Some(last) = old.checked_sub(1) else { return Vec::new() };
    let (shared, mut path) = descend(last, new, |here| here.end == old);
    // A shared subtree that starts at 0 is the old root, which the checker has.
    if shared.start > 0 {
        path.insert(0, shared);
    }
    path
}

pub(crate) fn verify_inclusion(
    (index, leaf): (u64, Hash),
    (size, root): (u64, Hash),
    proof: &[Hash],
) -> bool {
    let path = inclusion(index, size);
    let climb = |hash, (sibling, &other): (&Range<u64>, &Hash)| {
        if sibling.start > index { node(hash, other) } else { node(other, hash) }
    };
    index < size && path.len() == proof.len() && path.iter().zip(proof).fold(leaf, climb) == root
}

/// Whether `proof` shows that the tree `new` extends the tree `old`. Each is a size and a root, and
/// the old one has at least one leaf.
pub fn verify_consistency(old: (u64, Hash), new: (u64, Hash), proof: &[Hash]) -> bool {
    let ((old_size, old_root), (new_size, new_root)) = (old, new);
    let path = consistency(old_size, new_size);
    if !(1..=new_size).contains(&old_size) || path.len() != proof.len() {
        return false;
    }
    let climb = |(old, new), (subtree, &hash): (&Range<u64>, &Hash)| {
        if subtree.end == old_size {
            (hash, hash)
        } else if subtree.end < old_size {
            (node(hash, old), node(hash, new))
        } else {
            (old, node(new, hash))
        }
    };
    path.iter().zip(proof).fold((old_root, old_root), climb) == (old_root, new_root)
}
