//! Parts of the graph that are small enough to read or draw, and what a fall there would do.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use assize_graph::{Address, Claim, Examines, Node, Store, Tally};
use assize_kernel::{GraphIndex, Journal, Kernel, unknown_claim};
use assize_record::act::{Bearing, Rollup};
use assize_record::error::{Error, Result};
use assize_record::{Ground, Hash};

use super::view::{Argument, Graph, argument_of, edges_from, edges_to};

/// The graph with an act that nobody made. Nothing of it is kept.
struct Supposed<'a> {
    index: &'a GraphIndex,
    changed: BTreeMap<u64, Node>,
}

/// At most `limit` acts, oldest first: `acts`, then the nearest that cite them or that they
/// cite. With none given: the newest. The edges are all examinations of their claims.
pub(crate) fn around(kernel: &Kernel, acts: &[Hash], limit: usize) -> Result<Graph> {
    let journal = kernel.journal();
    kernel.journal().with_graph(|index| {
        let mut queue: VecDeque<Node> = match acts {
            [] => index.nodes("ORDER BY seq DESC LIMIT ?", [limit])?.into(),
            acts => acts.iter().map(|id| index.act(*id)).collect::<Result<_>>()?,
        };
        let mut found = BTreeMap::new();
        while let Some(node) = queue.pop_front().filter(|_| found.len() < limit) {
            if let Entry::Vacant(place) = found.entry(node.seq) {
                if !acts.is_empty() {
                    queue.extend(acts_citing(index, &node, limit)?);
                    for seq in cites(&node) {
                        queue.push_back(index.node(seq)?);
                    }
                }
                place.insert(node);
            }
        }
        let mut graph = Graph::default();
        for node in found.values() {
            graph.nodes.push(argument_of(journal, node)?);
            graph.edges.extend(edges_to(index, journal, node)?);
        }
        Ok(graph)
    })
}

/// Each act that would stand otherwise if a claim, or all the claims of an act, were defeated:
/// as it is, and as it would be. `id` is a whole id.
pub(crate) fn supposing_fallen(kernel: &Kernel, id: &str) -> Result<Vec<(Argument, Argument)>> {
    let (journal, (act, name)) =
        (kernel.journal(), Ground::parse(id).ok_or_else(|| unknown_claim(id))?);
    kernel.journal().with_graph(|index| {
        let own = index.act(act)?;
        let doomed = own.addressed().filter(|(_, it)| name.is_none_or(|name| it.name == name));
        let defeat = |(claim, _)| Examines { by: 0, claim, bearing: Bearing::Defeated };
        let seq = journal.size()?;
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
            Ok((argument_of(journal, &index.node(would.seq)?)?, argument_of(journal, would)?))
        };
        supposed.changed.range(..seq).map(|(_, would)| both(would)).collect()
    })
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

/// Acts on one page, and again as many around them.
const ACTS: usize = 24;

/// The newest acts before the entry `before` with those that they cite, and where to go on.
pub fn graph_page(kernel: &Kernel, before: Option<u64>) -> Result<(Graph, Option<u64>)> {
    let before = before.unwrap_or(u64::MAX).min(i64::MAX.unsigned_abs());
    kernel.journal().with_graph(|index| {
        let newest = "WHERE seq < ? ORDER BY seq DESC LIMIT ?";
        let mut nodes = index.nodes(newest, (before, ACTS + 1))?;
        let more = nodes.len() > ACTS;
        nodes.truncate(ACTS);
        let next = nodes.last().filter(|_| more).map(|node| node.seq);
        Ok((window(index, kernel.journal(), nodes)?, next))
    })
}

/// An act, or the act of a claim, with those that it cites and the newest that cite it.
pub fn neighbourhood(kernel: &Kernel, id: &str) -> Result<Graph> {
    let whole = kernel.journal().whole_id(id)?.unwrap_or_default();
    let (act, _) = Ground::parse(&whole).ok_or_else(|| unknown_claim(id))?;
    kernel.journal().with_graph(|index| {
        let own = index.act(act)?;
        let citing = acts_citing(index, &own, ACTS)?;
        window(index, kernel.journal(), [vec![own], citing].concat())
    })
}

/// The acts that `node` examines or relies on.
pub(super) fn cites(node: &Node) -> Vec<u64> {
    let examined = node.examines.iter().map(|examination| examination.claim.act);
    Vec::from_iter(examined.chain(node.relies_on.iter().map(|claim| claim.act)))
}

/// The newest acts that examine `node` or rely on it.
pub(super) fn acts_citing(index: &GraphIndex, node: &Node, limit: usize) -> Result<Vec<Node>> {
    let citing = "WHERE seq IN (SELECT seq FROM examiners WHERE act = ?1 UNION \
                  SELECT seq FROM reliances WHERE act = ?1 ORDER BY seq DESC LIMIT ?2)";
    index.nodes(citing, (node.seq, limit))
}

/// `nodes`, some of the acts that they cite, and the examinations that all of these make.
fn window(index: &GraphIndex, journal: Journal<'_>, nodes: Vec<Node>) -> Result<Graph> {
    let cited = Vec::from_iter(nodes.iter().flat_map(cites));
    let mut shown = BTreeMap::from_iter(nodes.into_iter().map(|node| (node.seq, node)));
    for seq in cited {
        if shown.len() < 2 * ACTS && !shown.contains_key(&seq) {
            shown.insert(seq, index.node(seq)?);
        }
    }
    let mut graph = Graph::default();
    for node in shown.values() {
        graph.nodes.push(argument_of(journal, node)?);
        graph.edges.extend(edges_from(index, journal, node)?);
    }
    Ok(graph)
}
