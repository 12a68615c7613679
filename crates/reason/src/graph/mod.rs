//! Views of the argument graph: each act a node, and each examination an edge with its reasoning.
//! The kernel keeps its index.

mod impact;
mod priors;
mod scores;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use assize_graph::{Address, Claim, Examines, Node, Store, Tally};
use assize_kernel::{GraphIndex, Journal, Kernel, unknown_claim};
use assize_record::act::{Act, Basis, Bearing, Cited, Reasoning, Recheck, Rollup, Standard, Value};
use assize_record::error::{Error, Result};
use assize_record::{Ground, Hash, Standing, Timestamp};
use serde::Serialize;

pub use impact::{
    Consequence, Fall, Impact, Remembered, Why, explain, fall_notices, fallen_claims,
    glance_at_impact, impact_of,
};
pub(crate) use priors::{bearing_on, belongs_in, node_of};
pub use scores::{AgentScore, agent_scores};

/// Among how many of the newest acts on its operand a doubt's answers are sought.
const RESOLVERS: usize = 32;

/// Acts and examinations, oldest first.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Graph {
    /// The acts.
    pub nodes: Vec<Argument>,
    /// The examinations.
    pub edges: Vec<Edge>,
}

/// An act, and how it stands now.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Argument {
    /// Its id.
    pub id: Hash,
    /// Its agent.
    pub agent: String,
    /// When it was sealed.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// Its question.
    pub question: String,
    /// Its answer.
    pub answer: String,
    /// Its judgment. None is unsettled.
    pub holds: Option<bool>,
    /// How it stands.
    pub standing: Standing,
    /// It relies on a claim that has fallen, directly or through other acts.
    pub undermined: bool,
    /// How many standing acts rely on it.
    pub built_on: u32,
    /// Its findings.
    pub claims: Vec<ArgumentClaim>,
    /// The claims that it builds on.
    pub relies_on: Vec<String>,
}

/// A claim, and how it stands now.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct ArgumentClaim {
    /// Its id.
    pub id: String,
    /// The standard that it was held to.
    pub standard: Standard,
    /// The value that was found.
    pub observed: Option<Value>,
    /// Whether that met the standard.
    pub holds: Option<bool>,
    /// The words that it rests on.
    pub quote: Option<String>,
    /// Where they are.
    pub source: Option<String>,
    /// How it stands.
    pub standing: Standing,
    /// Whether any act has examined it.
    pub examined: bool,
    /// While it is stale, why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale: Option<String>,
}

/// An examination.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Edge {
    /// The finding that makes it.
    pub from: String,
    /// The claim that it examines.
    pub to: String,
    /// Its ground.
    pub basis: Basis,
    /// What it does to the claim.
    pub bearing: Bearing,
    /// How much of the examined act's judgment rested on that claim, in millionths.
    pub claim_weight: i32,
    /// How well that claim's act was grounded in evidence, in millionths. 0 if the claim was unsettled.
    pub evidence_strength: i32,
    /// False once its own finding has fallen.
    pub in_force: bool,
    /// Its reasoning.
    pub argument: String,
    /// For a hold: what the evidence established.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub established: Option<String>,
    /// For a defeat: what would still have to be shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub residual_doubt: Option<Standard>,
    /// The later, standing claims that show it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resolved_by: Vec<String>,
}

/// The whole graph.
pub fn whole_graph(kernel: &Kernel) -> Result<Graph> {
    let journal = kernel.journal();
    journal
        .with_graph(|index| graph_of(index, journal, &index.nodes("ORDER BY seq", [])?, edges_from))
}

/// These acts, each with the examinations that `edges` gives for it.
fn graph_of<'a>(
    index: &GraphIndex,
    journal: Journal<'_>,
    nodes: impl IntoIterator<Item = &'a Node>,
    edges: fn(&GraphIndex, Journal<'_>, &Node) -> Result<Vec<Edge>>,
) -> Result<Graph> {
    let mut graph = Graph::default();
    for node in nodes {
        graph.nodes.push(argument_of(journal, node)?);
        graph.edges.extend(edges(index, journal, node)?);
    }
    Ok(graph)
}

fn argument_of(journal: Journal<'_>, node: &Node) -> Result<Argument> {
    let Reasoning { framing, signals, completion } = journal.act_of(node)?.body.reasoning;
    let claims = node.claims.iter().zip(framing.logic.sub_questions).map(|(claim, asked)| {
        let finding = completion.finding(&claim.name);
        let signal = finding.and_then(|finding| finding.signal.as_ref());
        let signal = signals.iter().find(|cited| Some(&cited.id) == signal);
        let recheck = claim.tally.stale.map(|seq| journal.reader.at(seq)).transpose()?.flatten();
        let recheck = recheck.map(|it| journal.typed::<Recheck>(&it)).transpose()?.flatten();
        Ok(ArgumentClaim {
            stale: recheck.and_then(|it| Some(it.body.summary.split_once(": ")?.1.into())),
            id: node.id_of(claim),
            standard: asked.standard,
            observed: finding.and_then(|finding| finding.observed.clone()),
            holds: claim.holds,
            quote: finding.and_then(|finding| finding.quote.clone()),
            source: signal.map(Cited::whence),
            standing: claim.standing(),
            examined: claim.tally.examined,
        })
    });
    Ok(Argument {
        id: node.id,
        agent: node.agent.clone(),
        time: node.time,
        claims: claims.collect::<Result<_>>()?,
        question: framing.logic.question,
        answer: completion.outcome.answer,
        holds: node.holds(),
        standing: node.standing(),
        undermined: node.undermined(),
        built_on: node.built_on,
        relies_on: completion.relies_on,
    })
}

/// The examinations of an act's claims.
fn edges_to(index: &GraphIndex, journal: Journal<'_>, node: &Node) -> Result<Vec<Edge>> {
    let (mut edges, id) = (Vec::new(), node.id.to_string());
    let examiners = "WHERE seq IN (SELECT seq FROM examiners WHERE act = ?) ORDER BY seq";
    for examiner in index.nodes(examiners, [node.seq])? {
        edges.extend(edges_from(index, journal, &examiner)?);
    }
    edges.retain(|edge| edge.to.starts_with(&id));
    Ok(edges)
}

fn edges_from(index: &GraphIndex, journal: Journal<'_>, node: &Node) -> Result<Vec<Edge>> {
    let mut edges = Vec::new();
    if node.examines.is_empty() {
        return Ok(edges);
    }
    let Act { reasoning, examined, .. } = journal.act_of(node)?.body;
    for examination in reasoning.completion.examinations {
        let as_it_stood = examined.iter().find(|it| it.claim == examination.claim);
        let Some((_, finding)) = node.claim(&examination.finding) else { continue };
        let bearing = examination.basis.bearing();
        let in_force = finding.enforces(bearing);
        let open = examination.residual_doubt.as_ref().filter(|_| in_force);
        let resolved_by = open.map(|doubt| resolvers(index, journal, doubt, node.seq));
        edges.push(Edge {
            from: node.id_of(finding),
            to: examination.claim,
            basis: examination.basis,
            bearing,
            claim_weight: as_it_stood.map_or(0, |it| it.weight),
            evidence_strength: as_it_stood.map_or(0, |it| it.strength),
            in_force,
            argument: examination.argument,
            established: examination.established,
            resolved_by: resolved_by.transpose()?.unwrap_or_default(),
            residual_doubt: examination.residual_doubt,
        });
    }
    Ok(edges)
}

/// The standing claims after `raised` that measure what a doubt names, and meet it.
fn resolvers(
    index: &GraphIndex,
    journal: Journal<'_>,
    doubt: &Standard,
    raised: u64,
) -> Result<Vec<String>> {
    let (key, mut found) = (assize_graph::condition(&doubt.operand), Vec::new());
    let measuring = "WHERE seq IN (SELECT seq FROM conditions WHERE key = ? AND seq > ? \
                     ORDER BY seq DESC LIMIT ?) ORDER BY seq";
    for node in index.nodes(measuring, (&key, raised, RESOLVERS))? {
        if !node.claims.iter().any(Claim::stands) {
            continue;
        }
        let resolves = |claim: &ArgumentClaim| {
            !claim.standing.has_fallen()
                && claim.quote.is_some()
                && assize_graph::condition(&claim.standard.operand) == key
                && claim.observed.as_ref().is_some_and(|seen| assize_gate::meets(doubt, seen))
        };
        let claims = argument_of(journal, &node)?.claims.into_iter();
        found.extend(claims.filter(resolves).map(|claim| claim.id));
    }
    Ok(found)
}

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
        graph_of(index, journal, found.values(), edges_to)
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

/// An act, or the act of a claim, with those that it cites and the newest that cite it. Every
/// examination of it is there, however many acts have cited it since.
pub fn neighbourhood(kernel: &Kernel, id: &str) -> Result<Graph> {
    let whole = kernel.journal().whole_id(id)?.unwrap_or_default();
    let (act, _) = Ground::parse(&whole).ok_or_else(|| unknown_claim(id))?;
    node_of(kernel, act)?;
    kernel.journal().with_graph(|index| {
        let own = index.act(act)?;
        let citing = acts_citing(index, &own, ACTS)?;
        let examinations = edges_to(index, kernel.journal(), &own)?;
        let examiners =
            "WHERE seq IN (SELECT seq FROM examiners WHERE act = ? ORDER BY seq DESC LIMIT ?)";
        let examiners = index.nodes(examiners, (own.seq, ACTS / 2))?;
        let mut graph = window(index, kernel.journal(), [vec![own], examiners, citing].concat())?;
        graph.edges.retain(|edge| Ground::parse(&edge.to).is_none_or(|(to, _)| to != act));
        graph.edges.extend(examinations);
        Ok(graph)
    })
}

/// The acts that `node` examines or relies on.
fn cites(node: &Node) -> Vec<u64> {
    let examined = node.examines.iter().map(|examination| examination.claim.act);
    Vec::from_iter(examined.chain(node.relies_on.iter().map(|claim| claim.act)))
}

/// The newest acts that examine `node` or rely on it.
fn acts_citing(index: &GraphIndex, node: &Node, limit: usize) -> Result<Vec<Node>> {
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
    graph_of(index, journal, shown.values(), edges_from)
}
