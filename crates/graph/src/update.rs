//! Adds an act, or marks a claim as stale, and touches only what that changes.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use assize_record::act::Bearing;

use crate::{Address, Node};

/// Where the graph is kept.
pub trait Store {
    /// What can go wrong there.
    type Error;

    /// The act at `seq`, which is there.
    fn node(&self, seq: u64) -> Result<Node, Self::Error>;

    /// The acts that rely on a claim.
    fn reliers(&self, claim: Address) -> Result<Vec<u64>, Self::Error>;

    /// Keeps a new act, so that it is among the reliers of what it relies on.
    fn insert(&mut self, node: &Node) -> Result<(), Self::Error>;

    /// Keeps the new tallies of an act.
    fn update(&mut self, node: &Node) -> Result<(), Self::Error>;
}

/// The acts that one addition has reached, each as it was and as it is.
struct Ripple<'a, S> {
    store: &'a S,
    /// The act that is added.
    newest: Option<u64>,
    reached: BTreeMap<u64, (Node, Node)>,
}

/// Adds an act that is later than all the others, cites only those, and has empty tallies.
pub fn add<S: Store>(store: &mut S, mut node: Node) -> Result<(), S::Error> {
    for relied in &node.relies_on {
        node.unsound += u32::from(!store.node(relied.act)?.is_sound(relied.claim));
    }
    store.insert(&node)?;
    let newest = node.seq;
    let reached = BTreeMap::from([(newest, (node.clone(), node))]);
    let changed = settle(Ripple { store, newest: Some(newest), reached })?;
    changed.iter().try_for_each(|node| store.update(node))
}

/// Marks a claim as stale since the recheck `stale` or, with none, as no longer so.
pub fn set_stale<S: Store>(
    store: &mut S,
    claim: Address,
    stale: Option<u64>,
) -> Result<(), S::Error> {
    let mut ripple = Ripple { store, newest: None, reached: BTreeMap::new() };
    if let Some(claim) = ripple.reach(claim.act)?.1.claims.get_mut(claim.claim) {
        claim.tally.stale = stale;
    }
    settle(ripple)?.iter().try_for_each(|node| store.update(node))
}

/// The acts that a change to the one act in `ripple` changes.
fn settle<S: Store>(mut ripple: Ripple<'_, S>) -> Result<Vec<Node>, S::Error> {
    // Standing depends on later acts and soundness on earlier ones, so one pass each way settles
    // every act once.
    let mut next = ripple.reached.keys().next_back().copied();
    while let Some(seq) = next {
        ripple.pass_back(seq)?;
        next = ripple.reached.range(..seq).next_back().map(|(seq, _)| *seq);
    }
    next = ripple.reached.keys().next().copied();
    while let Some(seq) = next {
        ripple.pass_forward(seq)?;
        next = ripple.reached.range(seq + 1..).next().map(|(seq, _)| *seq);
    }
    Ok(ripple.reached.into_values().filter(|(was, is)| was != is).map(|(_, is)| is).collect())
}

/// The acts that rely on any of `claims`, directly or through other acts, oldest first. It stops
/// once it has found `most`.
pub fn resting_on<S: Store>(
    store: &S,
    mut claims: Vec<Address>,
    most: usize,
) -> Result<Vec<Node>, S::Error> {
    let mut found = BTreeMap::new();
    'search: while let Some(claim) = claims.pop() {
        for seq in store.reliers(claim)? {
            if found.len() == most {
                break 'search;
            }
            if let Entry::Vacant(place) = found.entry(seq) {
                let node = place.insert(store.node(seq)?);
                claims.extend(node.addressed().map(|(address, _)| address));
            }
        }
    }
    Ok(found.into_values().collect())
}

impl<S: Store> Ripple<'_, S> {
    fn reach(&mut self, seq: u64) -> Result<&mut (Node, Node), S::Error> {
        Ok(match self.reached.entry(seq) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let node = self.store.node(seq)?;
                place.insert((node.clone(), node))
            }
        })
    }

    /// Hands a change in an act's standing to what it examines and relies on.
    fn pass_back(&mut self, seq: u64) -> Result<(), S::Error> {
        let newest = self.newest;
        let (was, is) = self.reach(seq)?;
        for (before, claim) in was.claims.iter().zip(&mut is.claims) {
            if !before.is_attacked() && claim.is_attacked() {
                claim.tally.fell = newest;
            }
        }
        let (was, is) = ((Some(seq) != newest).then(|| was.clone()), is.clone());
        for examines in &is.examines {
            let in_force = |node: &Node| {
                node.claims.get(examines.by).is_some_and(|by| by.enforces(examines.bearing))
            };
            let now = in_force(&is);
            if now != was.as_ref().is_some_and(in_force)
                && let (_, target) = self.reach(examines.claim.act)?
                && let Some(claim) = target.claims.get_mut(examines.claim.claim)
            {
                let tally = &mut claim.tally;
                tally.examined = true;
                let count = match examines.bearing {
                    Bearing::Upheld => &mut tally.holds,
                    Bearing::Defeated => &mut tally.defeats,
                    Bearing::Superseded => &mut tally.supersessions,
                };
                step(count, now);
            }
        }
        if is.stands() != was.is_some_and(|was| was.stands()) {
            for act in BTreeSet::from_iter(is.relies_on.iter().map(|relied| relied.act)) {
                step(&mut self.reach(act)?.1.built_on, is.stands());
            }
        }
        Ok(())
    }

    /// Hands a change in the soundness of an act's claims to the acts that rely on them.
    fn pass_forward(&mut self, seq: u64) -> Result<(), S::Error> {
        let (was, is) = self.reach(seq)?;
        let claims = is.addressed().map(|(address, _)| (address, is.is_sound(address.claim)));
        let changed: Vec<_> = claims.filter(|(at, now)| was.is_sound(at.claim) != *now).collect();
        for (claim, sound) in changed {
            for relier in self.store.reliers(claim)? {
                step(&mut self.reach(relier)?.1.unsound, !sound);
            }
        }
        Ok(())
    }
}

fn step(count: &mut u32, up: bool) {
    *count = count.saturating_add_signed(if up { 1 } else { -1 });
}
