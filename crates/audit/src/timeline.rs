//! The timeline: the record as a person reads it, with each action once and beside its outcome.

use std::collections::BTreeSet;

use assize_kernel::{Filed, Journal, Kernel, Line, OnChain, PAGE_ITEMS, Page, STRIDE, Tag, tagged};
use assize_ledger::{Query, Sealed};
use assize_reason::graph::{AgentScore, agent_scores};
use assize_record::act::{Framed, Retrieved};
use assize_record::body::{Body, Charter, Judgment, Receipt, Start};
use assize_record::error::{Result, within};
use assize_record::{Ending, Hash, Timestamp, Verdict, limits, placed};
use serde::Serialize;
use serde_json::Value;

/// Kinds that are only a step in what another entry tells.
const STEPS: [&str; 4] = [Start::KIND, Framed::KIND, Retrieved::KIND, Charter::KIND];
/// Where the bodies of entries name their agent, their workspace and its machine.
const AGENT: [&str; 3] = ["/case/agent", "/agent", "/owner"];
const MACHINE: [&str; 2] = ["/case/reported_by", "/reported_by"];
const WORKSPACE: [&str; 3] = ["/case/workspace", "/workspace", "/cwd"];

/// Which entries a timeline lists. Each field that is set narrows it.
#[derive(Clone, Debug, Default)]
pub struct Sieve {
    /// Of this agent.
    pub agent: Option<String>,
    /// In this workspace.
    pub workspace: Option<String>,
    /// In this session.
    pub session: Option<String>,
    /// On this hash chain, with none of its entries left out.
    pub chain: Option<String>,
    /// With this verdict. A committed act has SEAL.
    pub verdict: Option<Verdict>,
    /// Actions and acts that did not get SEAL.
    pub refused: bool,
    /// Acts that a person attested.
    pub attested: bool,
    /// Actions that changed something.
    pub changed: bool,
    /// From this time.
    pub since: Option<Timestamp>,
    /// Before this time.
    pub until: Option<Timestamp>,
    /// With all these words in its summary, its purpose or the paths that it changed.
    pub text: Option<String>,
    /// Before this place in the log.
    pub before: Option<u64>,
}

/// An entry, with what came of it.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Moment {
    /// The entry.
    #[serde(flatten)]
    pub line: Line,
    /// Its agent.
    pub agent: Option<String>,
    /// Its workspace.
    pub workspace: Option<String>,
    /// How the action ended, if it is one that ran.
    pub outcome: Option<ActionOutcome>,
}

/// What an action did.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct ActionOutcome {
    /// Its id.
    pub action: Hash,
    /// How it ended.
    pub ending: Ending,
    /// How many paths and refs it changed.
    pub changed: u64,
    /// Whether an undo of it is in effect.
    pub undone: bool,
}

/// Who has been at work, and where.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Lately {
    /// The agents.
    pub agents: BTreeSet<String>,
    /// The workspaces.
    pub workspaces: BTreeSet<String>,
}

/// `sealed` as a moment, if it passes `sieve`. The query has applied only the times and one tag.
fn moment(journal: Journal<'_>, sealed: &Sealed, sieve: &Sieve) -> Result<Option<Moment>> {
    let entry = &sealed.entry;
    let field = |places: &[&str]| {
        places.iter().find_map(|place| entry.body.pointer(place)?.as_str()).map(str::to_owned)
    };
    let agent = field(&AGENT).or_else(|| entry.chain.strip_prefix("agent:").map(Into::into));
    let is_step = sieve.chain.is_none() && STEPS.contains(&entry.kind.as_str());
    if is_step
        || sieve.chain.as_ref().is_some_and(|chain| *chain != entry.chain)
        || (sieve.agent.is_some() && sieve.agent != agent)
        || !sieve.tags().all(|tag| entry.tags.contains(&tag.to_string()))
    {
        return Ok(None);
    }
    let (mut line, machine) = (journal.line(sealed)?, field(&MACHINE));
    let mut workspace = field(&WORKSPACE).map(|path| placed(machine.as_deref(), &path));
    let receipt = match journal.typed::<Receipt>(sealed)? {
        Some(own) => {
            let Some(start) = journal.start_of(own.body.action)? else { return Ok(None) };
            // Its verdict stands for an action that has one.
            if start.body.verdict.is_some() && !sieve.changed && sieve.chain.is_none() {
                return Ok(None);
            }
            (line.summary, workspace) = (own.body.summary.clone(), Some(start.body.place()));
            Some(own.body)
        }
        None if entry.kind == Judgment::KIND => journal.receipt_of(sealed.id)?.map(|it| it.body),
        None => None,
    };
    let passed = receipt.is_some() || entry.kind == assize_record::act::Act::KIND;
    let verdict = line.verdict.or(passed.then_some(Verdict::Seal));
    let says = |words: &String| {
        let paths = receipt.iter().flat_map(|it| &it.changes).map(|change| &*change.path);
        let purpose = entry.body.get("purpose").and_then(Value::as_str);
        let said = Vec::from_iter(paths.chain(purpose).chain([&*line.summary]));
        let said = said.join("\n").to_lowercase();
        words.to_lowercase().split_whitespace().all(|word| said.contains(word))
    };
    if (sieve.verdict.is_some() && sieve.verdict != verdict)
        || (sieve.changed && receipt.as_ref().is_none_or(|receipt| receipt.changed == 0))
        || !sieve.text.as_ref().is_none_or(says)
    {
        return Ok(None);
    }
    let outcome = receipt.map(|Receipt { action, ending, changed, .. }| {
        journal.is_undone(action).map(|undone| ActionOutcome { action, ending, changed, undone })
    });
    Ok(Some(Moment { line, agent, workspace, outcome: outcome.transpose()? }))
}

impl Sieve {
    /// The tags that an entry must have, the rarest first.
    fn tags(&self) -> impl Iterator<Item = Tag<'_>> {
        let refused = self.refused || self.verdict.is_some_and(|verdict| verdict != Verdict::Seal);
        let workspace = self.workspace.as_deref();
        let tags = [
            self.attested.then_some(Tag::Attested),
            self.session.as_deref().map(Tag::Session),
            refused.then_some(Tag::Refused),
            workspace.filter(|_| self.changed).map(Tag::Changes),
            workspace.map(Tag::Workspace),
        ];
        tags.into_iter().flatten()
    }
}

/// One page of the entries that pass `sieve`. An action is listed once, with its outcome.
pub fn timeline(kernel: &Kernel, sieve: &Sieve) -> Result<Page<Moment>> {
    within("the text", sieve.text.as_deref().unwrap_or_default(), limits::NAME_BYTES)?;
    let journal = kernel.journal();
    let place = |time: Option<Timestamp>| time.map(|time| journal.size_at(time)).transpose();
    let (first, tag) = (place(sieve.since)?.unwrap_or_default(), sieve.tags().next());
    let source = Query {
        kind: sieve.changed.then(|| Receipt::KIND.into()),
        after: first.checked_sub(1),
        ..tagged(tag)
    };
    let before = place(sieve.until)?.into_iter().chain(sieve.before).min();
    let pick = |sealed: &Sealed| moment(journal, sealed, sieve);
    match (&sieve.chain, &sieve.agent, tag) {
        (Some(chain), _, None) => journal.page(&[OnChain(chain, first)], before, pick),
        (None, Some(agent), None) => {
            let own = format!("agent:{agent}");
            journal.page(&[OnChain(&own, first), OnChain("refusals", first)], before, pick)
        }
        _ => journal.page(&[source], before, pick),
    }
}

/// The agents and workspaces of the latest verdicts.
pub fn seen_lately(kernel: &Kernel) -> Result<Lately> {
    let mut lately = Lately::default();

    for Filed { body, .. } in kernel.journal().newest::<Judgment>(None, STRIDE)? {
        lately.workspaces.insert(body.case.place());
        lately.agents.insert(body.case.agent);
    }
    Ok(lately)
}

/// One page of the agents: those without a token that have worked lately or been scored, and
/// then the commissioned ones, newest first.
pub fn agent_page(kernel: &Kernel, before: Option<u64>) -> Result<Page<AgentScore>> {
    let mut agents = agent_scores(kernel)?;
    for name in seen_lately(kernel)?.agents {
        if agents.iter().all(|agent| agent.name != name) {
            agents.push(AgentScore { name, commission: None, calibration: Default::default() });
        }
    }
    agents.truncate(before.and_then(|before| before.try_into().ok()).unwrap_or(usize::MAX));
    let first = agents.len().saturating_sub(PAGE_ITEMS);
    let items = agents.drain(first..).rev().collect();
    Ok(Page { items, next: (first > 0).then_some(first as u64) })
}
