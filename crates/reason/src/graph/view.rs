//! The graph for a reader: each act a node, and each examination an edge with its reasoning.

use assize_graph::{Claim, Node};
use assize_kernel::{GraphIndex, Journal, Kernel};
use assize_record::act::{Basis, Bearing, Reasoning, Standard, Value};
use assize_record::error::Result;
use assize_record::{Hash, Standing, Timestamp};
use serde::Serialize;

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
    kernel.journal().with_graph(|index| {
        let mut graph = Graph::default();
        for node in index.nodes("ORDER BY seq", [])? {
            graph.nodes.push(argument_of(journal, &node)?);
            graph.edges.extend(edges_from(index, journal, &node)?);
        }
        Ok(graph)
    })
}

pub(super) fn argument_of(journal: Journal<'_>, node: &Node) -> Result<Argument> {
    let Reasoning { framing, signals, completion } = journal.act_of(node)?.body.reasoning;
    let claims = node.claims.iter().zip(framing.logic.sub_questions).map(|(claim, asked)| {
        let finding = completion.finding(&claim.name);
        let signal = finding.and_then(|finding| finding.signal.as_ref());
        let signal = signals.iter().find(|cited| Some(&cited.id) == signal);
        ArgumentClaim {
            id: node.id_of(claim),
            standard: asked.standard,
            observed: finding.and_then(|finding| finding.observed.clone()),
            holds: claim.holds,
            quote: finding.and_then(|finding| finding.quote.clone()),
            source: signal.map(|signal| format!("{}, {}", signal.source, signal.place)),
            standing: claim.standing(),
            examined: claim.tally.examined,
        }
    });
    Ok(Argument {
        id: node.id,
        agent: node.agent.clone(),
        time: node.time,
        claims: claims.collect(),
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
pub(super) fn edges_to(index: &GraphIndex, journal: Journal<'_>, node: &Node) -> Result<Vec<Edge>> {
    let (mut edges, id) = (Vec::new(), node.id.to_string());
    let examiners = "WHERE seq IN (SELECT seq FROM examiners WHERE act = ?) ORDER BY seq";
    for examiner in index.nodes(examiners, [node.seq])? {
        edges.extend(edges_from(index, journal, &examiner)?);
    }
    edges.retain(|edge| edge.to.starts_with(&id));
    Ok(edges)
}

pub(super) fn edges_from(
    index: &GraphIndex,
    journal: Journal<'_>,
    node: &Node,
) -> Result<Vec<Edge>> {
    let mut edges = Vec::new();
    if node.examines.is_empty() {
        return Ok(edges);
    }
    for examination in journal.act_of(node)?.body.reasoning.completion.examinations {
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
