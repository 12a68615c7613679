//! The timeline: the record as a person reads it, with each action once and beside its outcome.

use std::collections::BTreeSet;

use assize_kernel::{Filed, Journal, Kernel, Line, OnChain, PAGE_ITEMS, Page, STRIDE, Tag, tagged};
use assize_ledger::{Query, Sealed};
use assize_reason::graph::{AgentScore, agent_scores};
use assize_record::act::{Framed, Retrieved};
use assize_record::body::{Body, Charter, Judgment, Receipt, Start};
use assize_record::error::{Error, Result, within};
use assize_record::{Ending, Hash, Timestamp, Verdict, limits, placed};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Kinds that are only a step in what another entry tells.
const STEPS: [&str; 4] = [Start::KIND, Framed::KIND, Retrieved::KIND, Charter::KIND];
/// Where the bodies of entries name their agent, their workspace and its machine.
const AGENT: [&str; 3] = ["/case/agent", "/agent", "/owner"];
const MACHINE: [&str; 2] = ["/case/reported_by", "/reported_by"];
const WORKSPACE: [&str; 3] = ["/case/workspace", "/workspace", "/cwd"];

/// Which entries a timeline lists. Each field that is set narrows it.
#[derive(Clone, Default, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimelineFilter {
    /// Words that all stand in the summary, the purpose or a changed path.
    pub text: Option<String>,
    /// Of this agent.
    pub agent: Option<String>,
    /// In the workspace with this path, or in the one of `lately` with this last name.
    pub workspace: Option<String>,
    /// In this session.
    pub session: Option<String>,
    /// With this verdict.
    pub verdict: Option<Verdict>,
    /// From this time: an age such as `2h`, or RFC 3339. With no offset it is in the server's zone.
    pub since: Option<String>,
    /// Before this time.
    pub until: Option<String>,
    /// Only actions that changed something.
    #[serde(default)]
    pub changed: bool,
    /// Only actions and acts that did not get SEAL.
    #[serde(default)]
    pub refused: bool,
    /// Only actions that failed.
    #[serde(default)]
    pub failed: bool,
    /// Only acts that a person attested.
    #[serde(default)]
    pub attested: bool,
    /// The `next` of the page before.
    pub before: Option<u64>,
    /// On this hash chain, with none of its entries left out.
    #[serde(skip)]
    pub chain: Option<String>,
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
    /// It is an action that has begun, and not ended.
    pub running: bool,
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

/// `sealed` as a moment, if it passes `filter`. The query has applied only the times and one tag.
fn as_moment(
    journal: Journal<'_>,
    sealed: &Sealed,
    filter: &TimelineFilter,
) -> Result<Option<Moment>> {
    let entry = &sealed.entry;
    let field = |places: &[&str]| {
        places.iter().find_map(|place| entry.body.pointer(place)?.as_str()).map(str::to_owned)
    };
    let agent = field(&AGENT).or_else(|| entry.chain.strip_prefix("agent:").map(Into::into));
    let is_step = filter.chain.is_none() && STEPS.contains(&entry.kind.as_str());
    if is_step
        || filter.chain.as_ref().is_some_and(|chain| *chain != entry.chain)
        || (filter.agent.is_some() && filter.agent != agent)
        || !filter.tags().all(|tag| entry.tags.contains(&tag.to_string()))
    {
        return Ok(None);
    }
    let (mut line, machine) = (journal.line(sealed)?, field(&MACHINE));
    let mut workspace = field(&WORKSPACE).map(|path| placed(machine.as_deref(), &path));
    let receipt = match journal.typed::<Receipt>(sealed)? {
        Some(own) => {
            let Some(start) = journal.start_of(own.body.action)? else { return Ok(None) };
            // Its verdict stands for an action that has one.
            if start.body.verdict.is_some()
                && !filter.changed
                && !filter.failed
                && filter.chain.is_none()
            {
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
    if (filter.verdict.is_some() && filter.verdict != verdict)
        || (filter.changed && receipt.as_ref().is_none_or(|receipt| receipt.changed == 0))
        || !filter.text.as_ref().is_none_or(says)
    {
        return Ok(None);
    }
    let outcome = receipt.map(|Receipt { action, ending, changed, .. }| {
        journal.is_undone(action).map(|undone| ActionOutcome { action, ending, changed, undone })
    });
    let running =
        outcome.is_none() && entry.kind == Judgment::KIND && journal.start_of(sealed.id)?.is_some();
    Ok(Some(Moment { line, agent, workspace, running, outcome: outcome.transpose()? }))
}

impl TimelineFilter {
    /// The tags that an entry must have, the rarest first.
    fn tags(&self) -> impl Iterator<Item = Tag<'_>> {
        let refused = self.refused || self.verdict.is_some_and(|verdict| verdict != Verdict::Seal);
        let workspace = self.workspace.as_deref();
        let tags = [
            self.attested.then_some(Tag::Attested),
            self.failed.then_some(Tag::Failed),
            self.session.as_deref().map(Tag::Session),
            refused.then_some(Tag::Refused),
            workspace.filter(|_| self.changed).map(Tag::Changes),
            workspace.map(Tag::Workspace),
        ];
        tags.into_iter().flatten()
    }
}

/// One page of the entries that pass `filter`. An action is listed once, with its outcome.
pub fn timeline(kernel: &Kernel, filter: &TimelineFilter) -> Result<Page<Moment>> {
    let time =
        |text: &Option<String>| text.as_deref().map(moment).transpose().map_err(Error::Input);
    let (journal, since, until) = (kernel.journal(), time(&filter.since)?, time(&filter.until)?);
    within("the text", filter.text.as_deref().unwrap_or_default(), limits::NAME_BYTES)?;
    let place = |time: Option<Timestamp>| time.map(|time| journal.size_at(time)).transpose();
    let (first, tag) = (place(since)?.unwrap_or_default(), filter.tags().next());
    let source = Query {
        kind: filter.changed.then(|| Receipt::KIND.into()),
        after: first.checked_sub(1),
        ..tagged(tag)
    };
    let before = place(until)?.into_iter().chain(filter.before).min();
    let pick = |sealed: &Sealed| as_moment(journal, sealed, filter);
    match (&filter.chain, &filter.agent, tag) {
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

/// A length of time, as a person writes it.
pub fn duration(text: &str) -> Result<SignedDuration, String> {
    let days = SpanRelativeTo::days_are_24_hours();
    let length = text.parse::<Span>().and_then(|span| span.to_duration(days)).ok();
    length.filter(SignedDuration::is_positive).ok_or("give a time such as 90m, 12h or 30d".into())
}

/// A point in time: an age such as `2h`, or a date and time, by default in the local zone.
pub fn moment(text: &str) -> Result<Timestamp, String> {
    let ago = || Timestamp::now().checked_sub(duration(text.trim_end_matches(" ago")).ok()?).ok();
    let local = || TimeZone::system().to_timestamp(text.parse().ok()?).ok();
    let moment = ago().or_else(|| text.parse().ok()).or_else(local);
    moment.ok_or_else(|| "give a time such as 2h, 3d, 2026-12-31 or 2026-12-31T08:00".into())
}
