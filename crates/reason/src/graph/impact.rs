//! What rests on a claim, and telling the operator when one falls.

use std::collections::{BTreeMap, HashSet};

use assize_graph::{Node, Store};
use assize_kernel::{Filed, Journal, Kernel, Tag, tagged, unknown_claim};
use assize_ledger::Query;
use assize_record::act::Act;
use assize_record::body::{Judgment, Notice, Start};
use assize_record::error::Result;
use assize_record::memory::Memory;
use assize_record::{Ground, Hash, Timestamp, Verdict};
use serde::Serialize;

use super::view::{Argument, argument_of};

/// Of how many acts the fallen claims are listed in `status`, the latest to fall.
const LISTED_FALLS: usize = 20;
/// How many acts, and how many verdicts, a glance at an impact takes in.
const GLANCE: usize = 50;

/// All that rests on an act or a claim, directly or through other acts.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Impact {
    /// The act or claim.
    #[serde(flatten)]
    pub ground: Ground,
    /// The acts, oldest first.
    pub acts: Vec<Argument>,
    /// The memories.
    pub memories: Vec<Remembered>,
    /// The actions that ran, newest first, which is the order in which to undo them.
    pub actions: Vec<Consequence>,
    /// The SEAL verdicts that have been neither used nor outlived.
    pub unused_verdicts: Vec<Hash>,
    /// It was cut short, so more may rest on it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

/// A memory. What it says may be private.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Remembered {
    /// Its id.
    pub id: Hash,
}

/// An action that ran on the strength of a claim.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Consequence {
    /// Its id, which `undo` takes.
    pub id: Hash,
    /// The action, in short.
    pub summary: String,
    /// Its agent.
    pub agent: String,
    /// When it began.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// Its workspace.
    pub workspace: String,
    /// All that it cited.
    pub because: Vec<String>,
    /// How many paths and refs it changed.
    pub changed: u64,
    /// Whether an undo of it is in effect.
    pub undone: bool,
}

/// A claim that is down.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Fall {
    /// The question of its act.
    pub question: String,
    /// The agent whose act brought it down.
    pub by: String,
    /// The claim, and all that rests on it.
    pub impact: Impact,
}

/// What rests on an act, with all its claims, or on one claim.
pub fn impact_of(kernel: &Kernel, id: &str) -> Result<Impact> {
    impact_within(kernel, id, None)
}

/// As much of that as one page can show, at a cost that does not grow with the rest.
pub fn glance_at_impact(kernel: &Kernel, id: &str) -> Result<Impact> {
    impact_within(kernel, id, Some(GLANCE))
}

fn impact_within(kernel: &Kernel, id: &str, limit: Option<usize>) -> Result<Impact> {
    let most = limit.unwrap_or(usize::MAX);
    let (journal, ground) =
        (kernel.journal(), kernel.journal().ground(id)?.ok_or_else(|| unknown_claim(id))?);
    let (act, name) = Ground::parse(&ground.id).ok_or_else(|| unknown_claim(id))?;
    let (own, resting) = kernel.journal().with_graph(|index| {
        let own = index.act(act)?;
        let claims = own.addressed().filter(|(_, it)| name.is_none_or(|name| it.name == name));
        let resting = assize_graph::resting_on(index, claims.map(|(at, _)| at).collect(), most)?;
        Ok((own, resting))
    })?;
    let ids = |node: &Node| {
        let claims = node.claims.iter().map(|claim| node.id_of(claim));
        Vec::from_iter(claims.chain([node.id.to_string()]))
    };
    let needed = name.is_some_and(|name| own.needs(name)).then_some(&own);
    let mut reached: HashSet<String> = resting.iter().flat_map(ids).collect();
    reached.extend(name.map_or_else(|| ids(&own), |_| vec![ground.id.clone()]));
    reached.extend(needed.map(|own| own.id.to_string()));

    let (mut verdicts, mut memories) = (BTreeMap::new(), Vec::new());
    let mut read = 0;
    for node in [&own].into_iter().chain(&resting) {
        if read >= most {
            break;
        }
        let cites = |it: &Filed<Judgment>| {
            it.body.case.grounds.iter().any(|ground| reached.contains(&ground.id))
        };
        let found =
            journal.find::<Judgment>(Query { limit, ..tagged(Some(Tag::RestsOn(node.id))) })?;
        read += found.len();
        let found = found.into_iter().filter(cites);
        verdicts.extend(found.map(|verdict| (verdict.seq, verdict)));
        memories.extend(memories_on(journal, node.id, &reached)?);
    }
    memories.sort();
    memories.dedup();
    let (mut actions, mut unused_verdicts) = (Vec::new(), Vec::new());
    for verdict in verdicts.into_values() {
        let live = verdict.body.expires.is_some_and(|expires| expires > kernel.now());
        match journal.start_of(verdict.id)? {
            Some(start) => actions.push((start.seq, consequence(journal, verdict, &start)?)),
            None if live && verdict.body.verdict == Verdict::Seal => {
                unused_verdicts.push(verdict.id);
            }
            None => {}
        }
    }
    actions.sort_by_key(|(seq, _)| std::cmp::Reverse(*seq));
    let acts = needed.into_iter().chain(&resting).map(|node| argument_of(journal, node));
    Ok(Impact {
        acts: acts.collect::<Result<_>>()?,
        memories: memories.into_iter().map(|id| Remembered { id }).collect(),
        actions: actions.into_iter().map(|(_, action)| action).collect(),
        unused_verdicts,
        partial: read.max(resting.len()) >= most,
        ground,
    })
}

/// The latest claims that fell since then and are still down, each filed under the act that
/// brought it down. They are worked out from the graph and never stored, so a crash loses none,
/// and one that is reinstated drops out.
pub fn fallen_claims(kernel: &Kernel, since: Timestamp) -> Result<Vec<Filed<Fall>>> {
    if kernel.journal().last::<Act>(None)?.is_none_or(|act| act.time < since) {
        return Ok(Vec::new());
    }
    let falls = kernel.journal().with_graph(|index| {
        let (latest, mut falls) = ("WHERE fell IS NOT NULL ORDER BY fell DESC LIMIT ?", Vec::new());
        for node in index.nodes(latest, [LISTED_FALLS])? {
            for claim in node.claims.iter().filter(|claim| !claim.stands()) {
                let cause = claim.tally.fell.map(|seq| index.node(seq)).transpose()?;
                falls.extend(cause.filter(|c| c.time >= since).map(|c| (node.id_of(claim), c)));
            }
        }
        Ok(falls)
    })?;
    let fall = |(claim, Node { id, seq, time, agent: by, .. }): (String, Node)| {
        let impact = glance_at_impact(kernel, &claim)?;
        let act = kernel.journal().get::<Act>(impact.ground.act().unwrap_or_default())?;
        let question =
            act.ok_or_else(|| unknown_claim(&claim))?.body.reasoning.framing.logic.question;
        Ok(Filed { id, seq, time, body: Fall { question, by, impact } })
    };
    falls.into_iter().map(fall).collect()
}

/// The same, as notices.
pub fn fall_notices(
    kernel: &Kernel,
    workspace: &str,
    since: Timestamp,
) -> Result<Vec<Filed<Notice>>> {
    let notice = |Filed { id, seq, time, body: Fall { by: agent, impact, .. } }: Filed<Fall>| {
        let Impact { ground, acts, memories, actions, partial, .. } = impact;
        let (claim, done) = (Ground::short(&ground.id), actions.iter().filter(|it| !it.undone));
        let text = format!(
            "After this act of {agent}, the claim {claim} of {} is {}. Resting on it{}: \
             actions {}, acts {}, memories {}. See `assize impact {claim}`.",
            ground.author,
            ground.standing,
            if partial { " at least" } else { "" },
            done.count(),
            acts.len(),
            memories.len(),
        );
        let body = Notice { action: None, workspace: workspace.into(), text, alarm: false };
        Filed { id, seq, time, body }
    };
    Ok(fallen_claims(kernel, since)?.into_iter().map(notice).collect())
}

fn consequence(
    journal: Journal<'_>,
    verdict: Filed<Judgment>,
    start: &Filed<Start>,
) -> Result<Consequence> {
    let Judgment { summary, case, .. } = verdict.body;
    let workspace = case.place();
    Ok(Consequence {
        id: verdict.id,
        summary,
        agent: case.agent,
        time: start.time,
        workspace,
        because: case.grounds.into_iter().map(|ground| ground.id).collect(),
        changed: journal.receipt_of(verdict.id)?.map_or(0, |receipt| receipt.body.changed),
        undone: journal.is_undone(verdict.id)?,
    })
}

/// The memories that now cite an act or its claims, as far as those are among `reached`.
fn memories_on(journal: Journal<'_>, act: Hash, reached: &HashSet<String>) -> Result<Vec<Hash>> {
    let mut found = Vec::new();
    for revision in journal.all::<Memory>(Tag::RestsOn(act))? {
        found.extend(journal.memory(revision.id)?);
    }
    found.retain(|newest| newest.body.relies_on.iter().any(|id| reached.contains(id)));
    Ok(found.iter().map(Filed::memory_id).collect())
}
