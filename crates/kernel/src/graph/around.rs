//! The part of the graph around some acts, and what a fall there would do.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use assize_graph::{Address, Claim, Examines, Node, Store, Tally};
use assize_record::act::{Bearing, Rollup};
use assize_record::{Ground, Hash};

use super::grounds::unknown;
use super::index::Index;
use super::window::cites;
use super::{Argument, Graph};
use crate::{Error, Kernel, Result};

/// The graph with an act that nobody made. Nothing of it is kept.
struct Supposed<'a> {
    index: &'a Index,
    changed: BTreeMap<u64, Node>,
}

impl Kernel {
    /// At most `limit` acts, oldest first: `acts`, then the nearest that cite them or that they
    /// cite. With none given: the newest. The edges are all examinations of their claims.
    pub(crate) fn around(&self, acts: &[Hash], limit: usize) -> Result<Graph> {
        let journal = self.journal();
        self.with_graph(|index| {
            let mut queue: VecDeque<Node> = match acts {
                [] => index.nodes("ORDER BY seq DESC LIMIT ?", [limit])?.into(),
                acts => acts.iter().map(|id| index.act(*id)).collect::<Result<_>>()?,
            };
            let mut found = BTreeMap::new();
            while let Some(node) = queue.pop_front().filter(|_| found.len() < limit) {
                if let Entry::Vacant(place) = found.entry(node.seq) {
                    if !acts.is_empty() {
                        queue.extend(index.citing(&node, limit)?);
                        for seq in cites(&node) {
                            queue.push_back(index.node(seq)?);
                        }
                    }
                    place.insert(node);
                }
            }
            let mut graph = Graph::default();
            for node in found.values() {
                graph.nodes.push(journal.argument(node)?);
                graph.edges.extend(index.edges_to(journal, node)?);
            }
            Ok(graph)
        })
    }

    /// Each act that would stand otherwise if a claim, or all the claims of an act, were defeated:
    /// as it is, and as it would be. `id` is a whole id.
    pub(crate) fn supposing_fallen(&self, id: &str) -> Result<Vec<(Argument, Argument)>> {
        let (journal, (act, name)) =
            (self.journal(), Ground::parse(id).ok_or_else(|| unknown(id))?);
        self.with_graph(|index| {
            let own = index.act(act)?;
            let doomed = own.addressed().filter(|(_, it)| name.is_none_or(|name| it.name == name));
            let defeat = |(claim, _)| Examines { by: 0, claim, bearing: Bearing::Defeated };
            let seq = journal.0.size()?;
            let defeater = Node {
                seq,
                rollup: Rollup::All,
                claims: vec![Claim { name: "".into(), holds: Some(true), tally: Tally::default() }],
                examines: doomed.map(defeat).collect(),
                relies_on: Vec::new(),
                unsound: 0,
                built_on: 0,
                ..own.clone()
            };
            let mut supposed = Supposed { index, changed: BTreeMap::new() };
            assize_graph::add(&mut supposed, defeater)?;
            let both = |would: &Node| {
                Ok((journal.argument(&index.node(would.seq)?)?, journal.argument(would)?))
            };
            supposed.changed.range(..seq).map(|(_, would)| both(would)).collect()
        })
    }
}

impl Store for Supposed<'_> {
    type Error = Error;

    fn node(&self, seq: u64) -> Result<Node> {
        self.changed.get(&seq).cloned().map_or_else(|| self.index.node(seq), Ok)
    }

    fn reliers(&self, claim: Address) -> Result<Vec<u64>> {
        self.index.reliers(claim)
    }

    fn insert(&mut self, node: &Node) -> Result<()> {
        self.update(node)
    }

    fn update(&mut self, node: &Node) -> Result<()> {
        self.changed.insert(node.seq, node.clone());
        Ok(())
    }
}
