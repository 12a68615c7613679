//! Thinking about many acts: the graph near a subject, its open doubts, what stands, what could fall.

use std::collections::BTreeMap;

use assize_kernel::{Caller, Kernel};
use assize_record::act::Label::{Der, Int, Spec};
use assize_record::act::{Act, Bearing, TEXT_BYTES};
use assize_record::error::{Result, within};
use assize_record::{Ground, Hash, text};

use super::subject::claim_meant;
use super::{Thinking, Thought};
use crate::encoder::LazyEncoder;
use crate::graph::{
    Argument, ArgumentClaim, Edge, Graph, around, bearing_on, impact_of, supposing_fallen,
};

/// From how many acts a search by words starts.
const NEAREST: usize = 5;
/// How many acts a map shows.
const MAPPED: usize = 12;
/// Through how many acts doubts and standing claims are sought.
const SURVEYED: usize = 256;

/// The acts near `query`, or the newest, and how they bear on each other.
pub fn atlas_of_acts(
    kernel: &Kernel,
    query: Option<&str>,
    encoder: &LazyEncoder,
) -> Result<Thinking> {
    let (graph, mut steps) = (near(kernel, query, MAPPED, encoder)?, Vec::new());
    for act in graph.nodes.iter().rev() {
        let Argument { question, answer, agent, .. } = act;
        let builds = Vec::from_iter(act.relies_on.iter().map(|id| Ground::short(id))).join(", ");
        let builds = if builds.is_empty() { builds } else { format!("; builds on {builds}") };
        let text = format!("{question} {answer} (by {agent}; {}{builds})", state(act));
        steps.push(Thought::new(Int, text).about(&act.id.to_string()));
    }
    steps.extend(graph.edges.iter().rev().map(Thought::of_edge));
    Ok(Thinking::of(None, steps))
}

/// The doubts that are open near `query`, or among the newest acts.
pub fn wonder(kernel: &Kernel, query: Option<&str>, encoder: &LazyEncoder) -> Result<Thinking> {
    let (graph, mut steps) = (near(kernel, query, SURVEYED, encoder)?, Vec::new());
    for edge in graph.edges.iter().rev().filter(|it| it.in_force && it.resolved_by.is_empty()) {
        let by = Ground::short(&edge.from);
        let open = |doubt| format!("Is `{doubt}` so? {by} left that to be shown.");
        let doubt = edge.residual_doubt.as_ref().map(open);
        steps.extend(doubt.map(|doubt| Thought::new(Spec, doubt).about(&edge.to)));
    }
    for act in graph.nodes.iter().rev().filter(|act| !act.standing.has_fallen()) {
        for claim in act.claims.iter().filter(|it| it.holds.is_none() && stands(it)) {
            let (standard, question) = (&claim.standard, &act.question);
            let text = format!("Is `{standard}` so? No evidence settled it for: {question}");
            steps.push(Thought::new(Spec, text).about(&claim.id));
        }
        if act.undermined {
            let text = format!("A claim has fallen under the answer to: {}", act.question);
            steps.push(Thought::new(Der, text).about(&act.id.to_string()));
        }
    }
    Ok(Thinking::of(None, steps))
}

/// The findings that still stand near `query`, or among the newest acts, each said once.
pub fn what_stands(
    kernel: &Kernel,
    query: Option<&str>,
    encoder: &LazyEncoder,
) -> Result<Thinking> {
    let graph = near(kernel, query, SURVEYED, encoder)?;
    let mut findings = BTreeMap::<_, (usize, &ArgumentClaim, usize)>::new();
    let all = graph.nodes.iter().rev().flat_map(|act| act.claims.iter().map(move |it| (act, it)));
    let (mut total, mut sound) = (0, 0);
    for (act, claim) in all {
        total += 1;
        if let Some(value) = claim.observed.as_ref().filter(|_| stands(claim) && !act.undermined) {
            sound += 1;
            let key = (assize_graph::condition(&claim.standard.operand), value.to_string());
            findings.entry(key).or_insert((total, claim, 0)).2 += 1;
        }
    }
    let mut findings = Vec::from_iter(findings);
    findings.sort_by_key(|(_, (age, ..))| *age);
    let (acts, distinct) = (graph.nodes.len(), findings.len());
    let tally = format!(
        "Of {total} claims in {acts} acts, {sound} stand on evidence and on nothing fallen. \
         They make {distinct} distinct findings."
    );
    let finding = |((_, value), (_, claim, times)): ((_, String), (_, &ArgumentClaim, usize))| {
        let times = if times > 1 { format!(" (found {times} times)") } else { String::new() };
        let text = format!("{}: {value}{times}", claim.standard.operand);
        Thought { source: claim.source.clone(), ..Thought::new(Der, text).about(&claim.id) }
    };
    let steps = [Thought::new(Der, tally)].into_iter().chain(findings.into_iter().map(finding));
    Ok(Thinking::of(None, steps.collect()))
}

/// What would fall, come back or lapse if the act or claim that `query` names were defeated.
pub fn simulate_fall(
    kernel: &Kernel,
    caller: &Caller,
    query: Option<&str>,
    encoder: &LazyEncoder,
) -> Result<Thinking> {
    let (_, id) = claim_meant(kernel, caller, query, encoder)?;
    let mut steps = vec![Thought::new(Spec, "Suppose that this is defeated.").about(&id)];
    let mut derive = |text: String, about: Hash| {
        steps.push(Thought::new(Der, text).about(&about.to_string()));
    };
    for (is, would) in supposing_fallen(kernel, &id)? {
        let (now, then) = (state(&is), state(&would));
        let revived = is.claims.iter().zip(&would.claims).filter(|(a, b)| !stands(a) && stands(b));
        let revived = Vec::from_iter(revived.map(|(claim, _)| Ground::short(&claim.id)));
        if now != then {
            derive(format!("This act, now {now}, would be {then}: {}", is.question), is.id);
        } else if !revived.is_empty() {
            derive(format!("{} would be reinstated.", revived.join(", ")), is.id);
        }
    }
    let impact = impact_of(kernel, &id)?;
    for action in impact.actions.iter().filter(|action| !action.undone) {
        let summary = text::clip(&action.summary, 120);
        derive(format!("This action would have run on a fallen claim: {summary}"), action.id);
    }
    for verdict in impact.unused_verdicts {
        derive("This verdict would lapse unused.".into(), verdict);
    }
    for memory in impact.memories {
        derive("This memory would no longer be served.".into(), memory.id);
    }
    Ok(Thinking::of(Some(&id), steps))
}

/// The whole ids of the acts and claims that `query` names or, if it names none, of the standing
/// acts that bear on its words.
pub(crate) fn acts_meant(
    kernel: &Kernel,
    query: &str,
    encoder: &LazyEncoder,
) -> Result<Vec<String>> {
    within("query", query, TEXT_BYTES)?;
    let named = kernel.journal().cited_in_text(query)?;
    let is_id = query.trim().chars().all(|c| c.is_ascii_hexdigit());
    if !named.is_empty() || is_id || kernel.journal().last::<Act>(None)?.is_none() {
        return Ok(named);
    }
    let nearest = bearing_on(kernel, query, encoder.get()?, NEAREST)?;
    Ok(nearest.into_iter().map(|(act, ..)| act.id.to_string()).collect())
}

fn near(
    kernel: &Kernel,
    query: Option<&str>,
    limit: usize,
    encoder: &LazyEncoder,
) -> Result<Graph> {
    let Some(query) = query else { return around(kernel, &[], limit) };
    let meant = acts_meant(kernel, query, encoder)?;
    let acts = Vec::from_iter(meant.iter().filter_map(|id| Some(Ground::parse(id)?.0)));
    if acts.is_empty() { Ok(Graph::default()) } else { around(kernel, &acts, limit) }
}

impl Thought {
    /// An examination, which is its author's reading.
    pub(crate) fn of_edge(edge: &Edge) -> Self {
        let verb = match edge.bearing {
            Bearing::Upheld => "holds",
            Bearing::Defeated => "defeats",
            Bearing::Superseded => "supersedes",
        };
        let (from, to) = (Ground::short(&edge.from), Ground::short(&edge.to));
        let force = if edge.in_force { "" } else { ", but has itself fallen" };
        let why = edge.established.as_ref().unwrap_or(&edge.argument);
        Self::new(Int, format!("{from} {verb} {to}{force}: {why}")).about(&edge.from)
    }
}

fn stands(claim: &ArgumentClaim) -> bool {
    !claim.standing.has_fallen()
}

fn state(act: &Argument) -> String {
    let undermined = if act.undermined { " and undermined" } else { "" };
    format!("{}{undermined}", act.standing)
}
