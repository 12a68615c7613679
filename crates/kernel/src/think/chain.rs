//! What ties a call to earlier ones: the reasoning that led to it, and the action that it follows.

use std::collections::BTreeSet;
use std::fmt;

use assize_record::body::{Judgment, Receipt};
use assize_record::plan::Link;
use assize_record::{Case, Ground, Hash, act};
use serde::{Deserialize, Serialize};

use crate::error::within;
use crate::journal::{Chain, Journal, Tag, append};
use crate::relay::{Errand, Sender};
use crate::{Caller, Done, Error, Filed, Kernel, Order, Result, Streams};

/// How many actions of a chain, or filed under an entry, are listed.
const LISTED_LINKS: usize = 50;

/// A `constitutional_chain_id`: a session, and the acts that something in it rests on.
#[derive(Clone, Debug)]
pub struct Thread {
    session: String,
    acts: BTreeSet<String>,
}

/// What a caller ties an order to, as it was given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ties<'a> {
    /// The `constitutional_chain_id`, to be checked.
    pub thread: Option<&'a str>,
    /// The receipt of the step before, which must have succeeded.
    pub follows: Option<&'a str>,
    /// The earlier action on whose result it works.
    pub artifact: Option<&'a str>,
    /// Any entry to file it under.
    pub entry: Option<&'a str>,
    /// The caller accepts that it cannot be undone. That approves nothing.
    pub acknowledged: bool,
}

impl Thread {
    /// The caller's session, resting on these acts.
    pub fn new(caller: &Caller, acts: impl IntoIterator<Item = Hash>) -> Self {
        let acts = acts.into_iter().map(|act| act.short()).collect();
        Self { session: caller.session.clone(), acts }
    }

    pub(crate) fn of(case: &Case) -> Self {
        let acts = case.grounds.iter().filter_map(Ground::act).map(|act| act.short());
        Self { session: case.session.clone(), acts: acts.collect() }
    }

    /// Reads an id, which must be of the caller's session.
    pub fn parse(caller: &Caller, id: &str) -> Result<Self> {
        let rest = id.trim().strip_prefix(&caller.chain_id());
        let mut parts = rest.unwrap_or(id).split('+');
        if rest.is_none() || parts.next() != Some("") || parts.clone().count() > act::LIST_ITEMS {
            let fault = "constitutional_chain_id is not a chain of this session";
            return Err(Error::Refused(format!(
                "{fault}; copy it from an earlier result, or leave it out"
            )));
        }
        Ok(Self { session: caller.session.clone(), acts: parts.map(str::to_owned).collect() })
    }

    /// The ids of its acts.
    pub fn acts(self) -> Vec<String> {
        self.acts.into_iter().collect()
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "chain:{}", self.session)?;
        self.acts.iter().try_for_each(|act| write!(f, "+{act}"))
    }
}

/// What an action that ran was tied to.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tying {
    agent: String,
    session: String,
    link: Link,
}

impl Errand for Tying {
    const NAME: &'static str = "tie";
    type Done = ();

    fn vet(&mut self, from: &Sender<'_>) -> Result<()> {
        let start = from.own_start(self.link.action)?.body;
        (self.agent, self.session) = (start.agent, start.session);
        within("the summary", &self.link.summary, assize_record::limits::NAME_BYTES)
    }

    fn carry_out(self, kernel: &mut Kernel) -> Result<()> {
        let Self { agent, session, link } = self;
        let mut tags = vec![Tag::Action(link.action), Tag::Session(&session)];
        tags.extend(link.entry.map(filed_under));
        kernel.ledger.write(|tx| append(tx, Chain::Agent(&agent), &tags, link, &[])).map(drop)
    }
}

impl Kernel {
    /// Runs an order as [`Kernel::forge`] does, once its ties are sound, and seals those.
    pub fn forge_tied(&mut self, caller: &Caller, order: Order, ties: Ties<'_>) -> Result<Done> {
        let mut link = self.journal().link(caller, ties)?;
        if let Some(id) = ties.thread {
            let given = Thread::parse(caller, id)?.acts;
            let verdict = self.journal().named::<Judgment>(&order.verdict)?;
            // The forge has its own words for a verdict that is missing, or another session's.
            let own = verdict.map(|it| it.body.case).filter(|case| case.session == caller.session);
            if own.is_some_and(|case| !given.is_subset(&Thread::of(&case).acts)) {
                let fault = "constitutional_chain_id is not that verdict's";
                return Err(Error::Refused(format!("{fault}; copy it from arif_judge")));
            }
        }
        let done = self.forge(caller, order, Streams { echo: false, stdin: false })?;
        let named = [("follows", link.follows), ("works on", link.artifact), ("under", link.entry)];
        let named =
            named.iter().filter_map(|(how, id)| Some(format!("{how} {}", id.as_ref()?.short())));
        let accepted = link.acknowledged.then(|| "accepted as irreversible".into());
        link.summary = Vec::from_iter(named.chain(accepted)).join(", ");
        if !link.summary.is_empty() {
            link.action = done.receipt.body.action;
            self.transact(Tying {
                agent: caller.agent.clone(),
                session: caller.session.clone(),
                link,
            })?;
        }
        Ok(done)
    }

    /// Refuses ties that are not sound.
    pub fn check_ties(&self, caller: &Caller, ties: Ties<'_>) -> Result<()> {
        self.journal().link(caller, ties).map(drop)
    }

    /// The links of an action and of those before it in its chain, the newest first.
    pub fn links_of(&self, action: Hash) -> Result<Vec<Link>> {
        let (mut links, mut next) = (Vec::new(), Some(action));
        while let Some(action) = next.filter(|_| links.len() < LISTED_LINKS) {
            let link = self.journal().last::<Link>(Tag::Action(action))?.map(|entry| entry.body);
            next = link.as_ref().and_then(|link| link.follows);
            links.extend(link);
        }
        Ok(links)
    }

    /// The receipts of the newest actions that were filed under an entry, of those that the agent
    /// may read.
    pub fn filed_under(&self, id: &str) -> Result<Vec<Filed<Receipt>>> {
        let (journal, sight) = (self.journal(), self.sight()?);
        let links = journal.newest::<Link>(filed_under(sight.entry(id)?.id), LISTED_LINKS)?;
        let own = links.iter().filter(|link| sight.entry(&link.id.to_string()).is_ok());
        own.filter_map(|link| journal.receipt_of(link.body.action).transpose()).collect()
    }
}

impl Journal<'_> {
    fn link(self, caller: &Caller, ties: Ties<'_>) -> Result<Link> {
        Ok(Link {
            follows: ties.follows.map(|id| self.succeeded(caller, id)).transpose()?,
            artifact: ties.artifact.map(|id| self.action_id(id)).transpose()?,
            entry: ties.entry.map(|id| self.entry(id)).transpose()?.map(|entry| entry.id),
            acknowledged: ties.acknowledged,
            ..Link::default()
        })
    }

    /// The action of this receipt, if it is the caller's, succeeded and has not been undone.
    fn succeeded(self, caller: &Caller, id: &str) -> Result<Hash> {
        let receipt = Filed::<Receipt>::if_kind(&self.entry(id)?)?.map(|entry| entry.body);
        let fault = match receipt.filter(|receipt| receipt.session == caller.session) {
            None => "is none that arif_forge gave this session",
            Some(receipt) if receipt.ending.status() != Some(0) => "is of a step that failed",
            Some(receipt) if self.is_undone(receipt.action)? => "is of a step that was undone",
            Some(receipt) => return Ok(receipt.action),
        };
        Err(Error::Refused(format!("arif_ack_id {fault}; do that step first, and pass its id")))
    }
}

fn filed_under(entry: Hash) -> Tag<'static> {
    Tag::Keyed("filed-under", entry)
}
