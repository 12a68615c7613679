//! Seeded graphs in memory, and the argumentation framework that each one stands for.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use assize_graph::{Address, Claim, Examines, Node, Store, Tally};
use assize_record::act::{Bearing, Rollup};
use assize_record::{Hash, Timestamp};

/// A store that counts its reads.
#[derive(Default)]
pub struct Memory {
    pub nodes: BTreeMap<u64, Node>,
    pub reads: Cell<usize>,
    reliers: BTreeMap<Address, Vec<u64>>,
}

impl Store for Memory {
    type Error = &'static str;

    fn node(&self, seq: u64) -> Result<Node, Self::Error> {
        self.reads.set(self.reads.get() + 1);
        self.nodes.get(&seq).cloned().ok_or("no such act")
    }

    fn reliers(&self, claim: Address) -> Result<Vec<u64>, Self::Error> {
        Ok(self.reliers.get(&claim).cloned().unwrap_or_default())
    }

    fn insert(&mut self, node: &Node) -> Result<(), Self::Error> {
        node.relies_on.iter().for_each(|at| self.reliers.entry(*at).or_default().push(node.seq));
        self.update(node)
    }

    fn update(&mut self, node: &Node) -> Result<(), Self::Error> {
        self.nodes.insert(node.seq, node.clone());
        Ok(())
    }
}

impl Memory {
    /// An act that could come next, and cites nothing.
    pub fn next(&self, rollup: Rollup, findings: &[Option<bool>]) -> Node {
        let seq = self.nodes.len() as u64;
        let claim = |(n, &holds)| Claim { name: format!("q{n}"), holds, tally: Tally::default() };
        Node {
            seq,
            id: Hash::of(seq.to_be_bytes()),
            agent: "local".into(),
            time: Timestamp::UNIX_EPOCH,
            confidence: 0.9,
            rollup,
            claims: (1..).zip(findings).map(claim).collect(),
            examines: Vec::new(),
            relies_on: Vec::new(),
            unsound: 0,
            built_on: 0,
        }
    }

    /// Adds an act that cites earlier ones at random, mostly recent ones so that chains grow.
    pub fn grow(&mut self, random: &mut fastrand::Rng) -> Result<(), &'static str> {
        let finding = |_| random.choice([Some(true), Some(true), Some(false), None]).flatten();
        let findings: Vec<_> = (0..=self.nodes.len() % 3).map(finding).collect();
        let rollups = [Rollup::All, Rollup::Any, Rollup::AtLeast(findings.len().min(2))];
        let mut node = self.next(random.choice(rollups).ok_or("no rollup")?, &findings);
        let earlier: Vec<Address> = self.claims().map(|(at, _)| at).collect();
        let cite = |random: &mut fastrand::Rng| {
            let reach = if random.bool() { 6 } else { usize::MAX };
            random.choice(earlier.iter().rev().take(reach)).copied()
        };
        let cited: BTreeSet<_> = (0..random.usize(..5)).filter_map(|_| cite(random)).collect();
        for claim in cited {
            let bearings = [Bearing::Upheld, Bearing::Defeated, Bearing::Superseded].map(Some);
            match random.choice([&bearings[..], &[None]].concat()).flatten() {
                Some(bearing) => {
                    node.examines.push(Examines {
                        by: random.usize(..findings.len()),
                        claim,
                        bearing,
                    });
                }
                None => node.relies_on.push(claim),
            }
        }
        assize_graph::add(self, node)
    }

    pub fn claims(&self) -> impl Iterator<Item = (Address, &Claim)> {
        self.nodes.values().flat_map(Node::addressed)
    }

    /// Each attacker and its target, from the examinations alone.
    pub fn attacks(&self) -> BTreeSet<(Address, Address)> {
        let (mut attacks, mut replaced) = (BTreeSet::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for node in self.nodes.values() {
            for Examines { by, claim, bearing } in &node.examines {
                let by = Address { act: node.seq, claim: *by };
                let mut targets = BTreeSet::from([*claim]);
                match bearing {
                    Bearing::Upheld => continue,
                    Bearing::Defeated => {}
                    Bearing::Superseded => {
                        targets.extend(replaced.get(claim).into_iter().flatten());
                        replaced.entry(by).or_default().extend(&targets);
                    }
                }
                attacks.extend(targets.into_iter().map(|target| (by, target)));
            }
        }
        attacks
    }
}
