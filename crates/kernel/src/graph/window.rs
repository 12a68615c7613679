//! Parts of the graph that are small enough to draw, however large the whole is.

use std::collections::BTreeMap;

use assize_graph::{Node, Store};
use assize_record::Ground;

use super::Graph;
use super::grounds::unknown;
use super::index::Index;
use crate::journal::Journal;
use crate::{Kernel, Result};

/// Acts on one page, and again as many around them.
const ACTS: usize = 24;

impl Kernel {
    /// The newest acts before the entry `before` with those that they cite, and where to go on.
    pub fn graph_page(&self, before: Option<u64>) -> Result<(Graph, Option<u64>)> {
        let before = before.unwrap_or(u64::MAX).min(i64::MAX.unsigned_abs());
        self.with_graph(|index| {
            let newest = "WHERE seq < ? ORDER BY seq DESC LIMIT ?";
            let mut nodes = index.nodes(newest, (before, ACTS + 1))?;
            let more = nodes.len() > ACTS;
            nodes.truncate(ACTS);
            let next = nodes.last().filter(|_| more).map(|node| node.seq);
            Ok((index.window(self.journal(), nodes)?, next))
        })
    }

    /// An act, or the act of a claim, with those that it cites and the newest that cite it.
    pub fn neighbourhood(&self, id: &str) -> Result<Graph> {
        let whole = self.journal().whole_id(id)?.unwrap_or_default();
        let (act, _) = Ground::parse(&whole).ok_or_else(|| unknown(id))?;
        self.with_graph(|index| {
            let own = index.act(act)?;
            let citing = index.citing(&own, ACTS)?;
            index.window(self.journal(), [vec![own], citing].concat())
        })
    }
}

/// The acts that `node` examines or relies on.
pub(super) fn cites(node: &Node) -> Vec<u64> {
    let examined = node.examines.iter().map(|examination| examination.claim.act);
    Vec::from_iter(examined.chain(node.relies_on.iter().map(|claim| claim.act)))
}

impl Index {
    /// The newest acts that examine `node` or rely on it.
    pub(super) fn citing(&self, node: &Node, limit: usize) -> Result<Vec<Node>> {
        let citing = "WHERE seq IN (SELECT seq FROM examiners WHERE act = ?1 UNION \
                      SELECT seq FROM reliances WHERE act = ?1 ORDER BY seq DESC LIMIT ?2)";
        self.nodes(citing, (node.seq, limit))
    }

    /// `nodes`, some of the acts that they cite, and the examinations that all of these make.
    fn window(&self, journal: Journal<'_>, nodes: Vec<Node>) -> Result<Graph> {
        let cited = Vec::from_iter(nodes.iter().flat_map(cites));
        let mut shown = BTreeMap::from_iter(nodes.into_iter().map(|node| (node.seq, node)));
        for seq in cited {
            if shown.len() < 2 * ACTS && !shown.contains_key(&seq) {
                shown.insert(seq, self.node(seq)?);
            }
        }
        let mut graph = Graph::default();
        for node in shown.values() {
            graph.nodes.push(journal.argument(node)?);
            graph.edges.extend(self.edges_from(journal, node)?);
        }
        Ok(graph)
    }
}
