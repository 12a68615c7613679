//! Serving memories, each with where it came from and whether its grounds still stand.

use assize_evidence::memory::Search;
use assize_graph::Node;
use assize_kernel::{Caller, Filed, Kernel, Life};
use assize_record::act::Act;
use assize_record::error::{Error, Result, within};
use assize_record::memory::{Event, Memory, Tier, TruthClass};
use assize_record::{Ground, Hash, Standing, Timestamp, limits};
use serde::{Serialize, Serializer};

use super::index::{act_text, shelf_of, with_index};
use super::{CONTENT, PROVENANCE, history_of, memory_text, open_memory, reader_of};
use crate::encoder::LazyEncoder;
use crate::graph::node_of;

const DEFAULT_LIMIT: usize = 10;
const MOST: usize = 1_000;

/// What to recall.
#[derive(Clone, Copy, Debug, Default)]
pub struct RecallQuery<'a> {
    /// The question, in plain words.
    pub query: &'a str,
    /// Only this tier. L5 then gives the acts that have fallen too.
    pub tier: Option<Tier>,
    /// At most this many: by default ten.
    pub limit: Option<usize>,
}

/// A memory or an act, as it is served.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Recollection {
    /// Its id.
    pub memory_id: Hash,
    /// What it says. Empty once it is forgotten.
    pub content: String,
    /// Its tier.
    pub tier: Tier,
    /// How it is known.
    pub truth_class: TruthClass,
    /// Whether it is within its lifetime.
    pub state: Life,
    /// The standing of an act, or that of a memory's weakest ground. None if it rests on no act.
    #[serde(serialize_with = "or_unexamined")]
    #[schemars(with = "String")]
    pub standing: Option<Standing>,
    /// That act relies on a claim that has fallen.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undermined: bool,
    /// No evidence settled that act, so nothing can rest on it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unsettled: bool,
    /// Where it came from.
    pub provenance: String,
    /// The agent that wrote it.
    pub agent: String,
    /// When it got this text.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The acts and claims on which it rests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub relies_on: Vec<String>,
    /// The agents that vouch for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attested_by: Vec<String>,
}

/// The answer to a recall.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Recalled {
    /// Best first.
    pub memories: Vec<Recollection>,
    /// Those that would have been among them, had their ground not fallen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fallen: Vec<Hash>,
    /// Why only words were matched, if so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// One memory in full.
#[derive(Clone, Debug, Serialize)]
pub struct Inspection {
    /// As it is now.
    #[serde(flatten)]
    pub now: Recollection,
    /// When it ends or goes stale.
    pub expires: Option<Timestamp>,
    /// No other agent may read it.
    pub private: bool,
    /// The memory that is served in its place.
    pub merged_into: Option<Hash>,
    /// All that happened to it, oldest first.
    pub history: Vec<MemoryEvent>,
}

/// One event in a memory's history.
#[derive(Clone, Debug, Serialize)]
pub struct MemoryEvent {
    /// Its entry.
    pub entry_id: Hash,
    /// What happened.
    pub event: Event,
    /// Who did it.
    pub by: String,
    /// When.
    pub time: Timestamp,
    /// The text that it gave the memory, unless that is the present one or erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
}

impl Recollection {
    /// Whether it, or a ground of it, has been defeated or superseded, or is stale.
    pub fn has_fallen(&self) -> bool {
        self.undermined || self.standing.is_some_and(Standing::has_fallen)
    }
}

/// The memories and acts that bear on a question, and that the caller may read.
pub fn recollect(
    kernel: &Kernel,
    caller: &Caller,
    RecallQuery { query, tier, limit }: RecallQuery<'_>,
    encoder: &LazyEncoder,
) -> Result<Recalled> {
    within("query", query, limits::NOTE_BYTES)?;
    if query.trim().is_empty() {
        return Err(Error::Input("query is empty; say what to look for".into()));
    }
    let limit = limit.unwrap_or(DEFAULT_LIMIT);
    if !(1..=MOST).contains(&limit) {
        return Err(Error::Input(format!("limit must be from 1 to {MOST}")));
    }
    let (shelves, encoder) = (reader_of(kernel, caller)?.shelves(), encoder.get());
    let warning = encoder.as_ref().err().map(|fault| format!("matched by words alone: {fault}"));
    let encoder = encoder.ok();
    let meaning = encoder.map(|encoder| encoder.encode(query)).transpose().map_err(Error::other)?;
    let search = Search {
        question: query,
        meaning: meaning.as_ref(),
        shelves: &shelves,
        tier: tier.map(|tier| tier as u8),
        now: kernel.now(),
    };
    with_index(kernel, |index| {
        encoder.map(|encoder| index.encode(encoder)).transpose()?;
        let mut recalled = Recalled { warning: warning.clone(), ..Recalled::default() };
        for id in index.search(&search)? {
            match served_memory(kernel, id?, &shelves)? {
                Some(one) if one.has_fallen() && tier != Some(Tier::L5) => {
                    recalled.fallen.push(one.memory_id);
                }
                one => recalled.memories.extend(one),
            }
            if recalled.memories.len() == limit {
                break;
            }
        }
        recalled.fallen.truncate(limit);
        Ok(recalled)
    })
}

/// A memory with its history, or an act, whether or not it is still served.
pub fn inspect(kernel: &Kernel, caller: &Caller, id: &str) -> Result<Inspection> {
    let journal = kernel.journal();
    if let Some(act) = journal.named::<Act>(id)? {
        let (now, history) = (act_recollection(kernel, &act)?, Vec::new());
        return Ok(Inspection { now, expires: None, private: false, merged_into: None, history });
    }
    let last = open_memory(journal, &reader_of(kernel, caller)?, id)?;
    let event = |Filed { id, seq, time, body }: Filed<Memory>| {
        let content = journal.attachment(seq, CONTENT)?.filter(|_| id != last.revision());
        Ok(MemoryEvent { entry_id: id, event: body.event, by: body.by, time, content })
    };
    let history = history_of(journal, last.memory_id())?.into_iter().map(event);
    let Memory { expires, private, merged_into, .. } = last.body;
    let (now, history) = (recollection_of(kernel, &last)?, history.collect::<Result<_>>()?);
    Ok(Inspection { now, expires, private, merged_into, history })
}

/// What the ledger says of an id that the index gave, if it is served from these shelves.
pub(super) fn served_memory(
    kernel: &Kernel,
    id: Hash,
    shelves: &[String],
) -> Result<Option<Recollection>> {
    let journal = kernel.journal();
    let Some(last) = journal.memory(id)? else {
        return journal.get(id)?.map(|act| act_recollection(kernel, &act)).transpose();
    };
    let served = last.life(kernel.now()).is_served() && shelves.contains(&shelf_of(&last.body));
    served.then(|| recollection_of(kernel, &last)).transpose()
}

pub(super) fn recollection_of(kernel: &Kernel, last: &Filed<Memory>) -> Result<Recollection> {
    let (journal, memory) = (kernel.journal(), last.body.clone());
    let written = journal.get::<Memory>(last.revision())?;
    let ground = weakest(kernel, &memory.relies_on)?;
    let provenance = memory_text(journal, last, PROVENANCE)?;
    Ok(Recollection {
        memory_id: last.memory_id(),
        content: memory_text(journal, last, CONTENT)?.unwrap_or_default(),
        tier: memory.tier,
        truth_class: memory.truth_class,
        state: last.life(kernel.now()),
        standing: ground.as_ref().map(|ground| ground.standing),
        unsettled: ground.as_ref().is_some_and(|ground| ground.holds.is_none()),
        undermined: ground.is_some_and(|ground| ground.undermined),
        provenance: provenance.unwrap_or_else(|| format!("session {}", memory.session)),
        agent: memory.owner,
        time: written.map_or(last.time, |written| written.time),
        relies_on: memory.relies_on,
        attested_by: memory.attested_by,
    })
}

fn act_recollection(kernel: &Kernel, act: &Filed<Act>) -> Result<Recollection> {
    let node = node_of(kernel, act.id)?;
    // One that has fallen is marked so. One that stands must not vouch for a part that fell.
    let in_part = node.stands() && node.claims.iter().any(|claim| !claim.stands());
    let text = if in_part { surviving_text(&act.body, &node) } else { act_text(&act.body) };
    let caution = node.holds().map_or("Unsettled, so no ground for anything: ", |_| "");
    Ok(Recollection {
        memory_id: act.id,
        content: format!("{caution}{text}"),
        tier: Tier::L5,
        truth_class: TruthClass::Derived,
        state: Life::Fresh,
        standing: Some(node.standing()),
        undermined: node.undermined(),
        unsettled: node.holds().is_none(),
        provenance: format!("act {}", act.id.short()),
        agent: act.body.agent.clone(),
        time: act.time,
        relies_on: act.body.reasoning.completion.relies_on.clone(),
        attested_by: Vec::new(),
    })
}

/// The ground that stands worst.
fn weakest(kernel: &Kernel, grounds: &[String]) -> Result<Option<Ground>> {
    let grounds = kernel.weigh_afresh(grounds)?.into_iter();
    Ok(grounds.min_by_key(|ground| {
        (!ground.standing.has_fallen(), ground.is_sound(), ground.holds.is_some())
    }))
}

/// Refuses to build on what has fallen, or was never settled.
pub(super) fn check_grounds(kernel: &Kernel, grounds: &[String]) -> Result<()> {
    let Some(ground) = weakest(kernel, grounds)? else { return Ok(()) };
    let fault = match (ground.is_sound(), ground.holds) {
        (true, Some(_)) => return Ok(()),
        (true, None) => "no evidence settled; rest it on an act that is settled",
        (false, _) => "no longer stands; rest it on what does",
    };
    Err(Error::Refused(format!(
        "F2 Truth: it rests on {}, which {fault}",
        Ground::short(&ground.id)
    )))
}

/// An act's question and its claims that stand, without the answer and prose that repeat the rest.
fn surviving_text(act: &Act, node: &Node) -> String {
    let logic = &act.reasoning.framing.logic;
    let claims = node.claims.iter().zip(&logic.sub_questions).filter(|(claim, _)| claim.stands());
    let lines = claims.map(|(claim, asked)| {
        let found =
            claim.holds.map_or("is unsettled", |it| if it { "holds" } else { "does not hold" });
        format!("\n{}: {} `{}` {found}.", claim.name, asked.prompt, asked.standard)
    });
    format!("{} Only these of its claims stand:{}", logic.question, lines.collect::<String>())
}

fn or_unexamined<S: Serializer>(standing: &Option<Standing>, out: S) -> Result<S::Ok, S::Error> {
    match standing {
        Some(standing) => standing.serialize(out),
        None => out.serialize_str("unexamined"),
    }
}
