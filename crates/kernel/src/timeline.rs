//! The record, a page at a time. A page costs the same however long the log is.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use assize_ledger::{Query, Sealed};
use assize_record::act::{Framed, Retrieved};
use assize_record::body::{Body, Charter, Judgment, Receipt, Start};
use assize_record::{Ending, Hash, Timestamp, Verdict, limits, placed};
use serde::Serialize;
use serde_json::Value;

use crate::error::within;
use crate::journal::{Journal, Tag, tagged};
use crate::{AgentScore, Filed, Kernel, Line, Result};

/// Items on one page.
pub(crate) const PAGE: usize = 30;
/// Entries that are read at a time.
const STRIDE: usize = 128;
/// How long a search goes on, before it says where it stopped.
const PATIENCE: Duration = Duration::from_millis(90);
/// Kinds that are only a step in what another entry tells.
const STEPS: [&str; 4] = [Start::KIND, Framed::KIND, Retrieved::KIND, Charter::KIND];
/// Where the bodies of entries name their agent, their workspace and its machine.
const AGENT: [&str; 3] = ["/case/agent", "/agent", "/owner"];
const MACHINE: [&str; 2] = ["/case/reported_by", "/reported_by"];
const WORKSPACE: [&str; 3] = ["/case/workspace", "/workspace", "/cwd"];

/// Part of a list, newest first.
#[derive(Clone, Debug, Serialize)]
pub struct Page<T> {
    /// What was found. A search that ran out of time may have found nothing yet.
    pub items: Vec<T>,
    /// The `before` with which to go on. None at the end.
    pub next: Option<u64>,
}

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
#[derive(Clone, Debug, Serialize)]
pub struct Moment {
    /// The entry.
    #[serde(flatten)]
    pub line: Line,
    /// Its agent.
    pub agent: Option<String>,
    /// Its workspace.
    pub workspace: Option<String>,
    /// How the action ended, if it is one that ran.
    pub outcome: Option<Outcome>,
}

/// What an action did.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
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
#[derive(Clone, Debug, Default, Serialize)]
pub struct Lately {
    /// The agents.
    pub agents: BTreeSet<String>,
    /// The workspaces.
    pub workspaces: BTreeSet<String>,
}

/// Some of the entries, which can be read from any place back.
pub(crate) trait Strand {
    fn back_from(&self, journal: Journal<'_>, before: Option<u64>) -> Result<Vec<Sealed>>;
}

/// A hash chain, from this place on.
struct Links<'a>(&'a str, u64);

impl Strand for Query {
    fn back_from(&self, journal: Journal<'_>, before: Option<u64>) -> Result<Vec<Sealed>> {
        Ok(journal.0.find(&Self { before, limit: Some(STRIDE), ..self.clone() })?)
    }
}

impl Strand for Links<'_> {
    fn back_from(&self, journal: Journal<'_>, before: Option<u64>) -> Result<Vec<Sealed>> {
        Ok(journal.0.on_chain(self.0, self.1..before.unwrap_or(u64::MAX), STRIDE)?)
    }
}

pub(crate) fn of_kind<B: Body>() -> Query {
    Query { kind: Some(B::KIND.into()), ..Query::default() }
}

impl Journal<'_> {
    /// Goes back through the entries that any of `sources` finds, while `more` says so and there is
    /// time. Returns where to go on, unless none is left.
    pub(crate) fn scan(
        self,
        sources: &[impl Strand],
        mut before: Option<u64>,
        patience: Duration,
        mut more: impl FnMut(&Sealed) -> Result<bool>,
    ) -> Result<Option<u64>> {
        let began = Instant::now();
        loop {
            let mut found = Vec::new();
            for source in sources {
                found.extend(source.back_from(self, before)?);
            }
            found.sort_by_key(|sealed| Reverse(sealed.entry.seq));
            found.dedup_by_key(|sealed| sealed.entry.seq);
            for sealed in found.iter().take(STRIDE) {
                if !more(sealed)? {
                    return Ok(Some(sealed.entry.seq + 1));
                }
                before = Some(sealed.entry.seq);
            }
            if found.len() < STRIDE {
                return Ok(None);
            }
            if began.elapsed() > patience {
                return Ok(before);
            }
        }
    }

    /// One page of what `pick` makes of those entries.
    pub(crate) fn page<T>(
        self,
        sources: &[impl Strand],
        before: Option<u64>,
        mut pick: impl FnMut(&Sealed) -> Result<Option<T>>,
    ) -> Result<Page<T>> {
        let mut items = Vec::new();
        let next = self.scan(sources, before, PATIENCE, |sealed| {
            let picked = pick(sealed)?;
            let fits = picked.is_none() || items.len() < PAGE;
            items.extend(picked.filter(|_| fits));
            Ok(fits)
        })?;
        Ok(Page { items, next })
    }

    /// How many entries were sealed before `time`.
    pub(crate) fn size_at(self, time: Timestamp) -> Result<u64> {
        let (mut low, mut high) = (0, self.0.size()?);
        while low < high {
            let middle = low.midpoint(high);
            match self.0.at(middle)?.is_some_and(|sealed| sealed.entry.time < time) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        Ok(low)
    }

    /// Whether an undo of an action is in effect. An undo can itself be undone.
    pub(crate) fn is_undone(self, mut action: Hash) -> Result<bool> {
        let mut undone = false;
        while let Some(undo) = self.last::<Start>(Tag::Undoes(action))? {
            (undone, action) = (!undone, undo.action());
        }
        Ok(undone)
    }

    /// `sealed` as a moment, if it passes what of `sieve` no query has seen to.
    fn moment(self, sealed: &Sealed, sieve: &Sieve) -> Result<Option<Moment>> {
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
        let (mut line, machine) = (Line::of(sealed)?, field(&MACHINE));
        let mut workspace = field(&WORKSPACE).map(|path| placed(machine.as_deref(), &path));
        let receipt = match Filed::<Receipt>::if_kind(sealed)? {
            Some(own) => {
                let Some(start) = self.start_of(own.body.action)? else { return Ok(None) };
                // Its verdict stands for an action that has one.
                if start.body.verdict.is_some() && !sieve.changed && sieve.chain.is_none() {
                    return Ok(None);
                }
                (line.summary, workspace) = (own.body.summary.clone(), Some(start.body.place()));
                Some(own.body)
            }
            None if entry.kind == Judgment::KIND => self.receipt_of(sealed.id)?.map(|it| it.body),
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
            self.is_undone(action).map(|undone| Outcome { action, ending, changed, undone })
        });
        Ok(Some(Moment { line, agent, workspace, outcome: outcome.transpose()? }))
    }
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

impl Kernel {
    /// One page of the entries that pass `sieve`. An action is listed once, with its outcome.
    pub fn timeline(&self, sieve: &Sieve) -> Result<Page<Moment>> {
        within("the text", sieve.text.as_deref().unwrap_or_default(), limits::NAME_BYTES)?;
        let journal = self.journal();
        let place = |time: Option<Timestamp>| time.map(|time| journal.size_at(time)).transpose();
        let (first, tag) = (place(sieve.since)?.unwrap_or_default(), sieve.tags().next());
        let source = Query {
            kind: sieve.changed.then(|| Receipt::KIND.into()),
            after: first.checked_sub(1),
            ..tagged(tag)
        };
        let before = place(sieve.until)?.into_iter().chain(sieve.before).min();
        let pick = |sealed: &Sealed| journal.moment(sealed, sieve);
        match (&sieve.chain, &sieve.agent, tag) {
            (Some(chain), _, None) => journal.page(&[Links(chain, first)], before, pick),
            (None, Some(agent), None) => {
                let own = format!("agent:{agent}");
                journal.page(&[Links(&own, first), Links("refusals", first)], before, pick)
            }
            _ => journal.page(&[source], before, pick),
        }
    }

    /// How many entries the ledger has.
    pub fn size(&self) -> Result<u64> {
        Ok(self.journal().0.size()?)
    }

    /// The agents and workspaces of the latest verdicts.
    pub fn lately(&self) -> Result<Lately> {
        let mut lately = Lately::default();
        let latest = Query { limit: Some(STRIDE), ..Query::default() };
        for Filed { body, .. } in self.journal().find::<Judgment>(latest)? {
            lately.workspaces.insert(body.case.place());
            lately.agents.insert(body.case.agent);
        }
        Ok(lately)
    }

    /// One page of the agents: those without a token that have worked lately or been scored, and
    /// then the commissioned ones, newest first.
    pub fn agent_page(&self, before: Option<u64>) -> Result<Page<AgentScore>> {
        let mut agents = self.agent_scores()?;
        for name in self.lately()?.agents {
            if agents.iter().all(|agent| agent.name != name) {
                agents.push(AgentScore { name, commission: None, calibration: Default::default() });
            }
        }
        agents.truncate(before.and_then(|before| before.try_into().ok()).unwrap_or(usize::MAX));
        let first = agents.len().saturating_sub(PAGE);
        let items = agents.drain(first..).rev().collect();
        Ok(Page { items, next: (first > 0).then_some(first as u64) })
    }

    /// Whether an undo of an action is in effect.
    pub fn is_undone(&self, action: Hash) -> Result<bool> {
        self.journal().is_undone(action)
    }
}
