//! What ties a call to earlier ones: the reasoning that led to it, and the action that it follows.

use assize_kernel::{Caller, Filed, Journal, LinkAction, Tag};
use assize_record::Hash;
use assize_record::body::{Judgment, Receipt};
use assize_record::error::{Error, Result};
use assize_record::plan::Link;
use assize_sandbox::Streams;

use super::{Done, Order};
use crate::decision::Thread;
use crate::handle::Runner;

/// How many actions of a chain, or filed under an entry, are listed.
const LISTED_LINKS: usize = 50;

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

impl Runner {
    /// Runs an order as [`Runner::forge`] does, once its ties are sound, and seals those.
    pub fn forge_tied(&mut self, caller: &Caller, order: Order, ties: Ties<'_>) -> Result<Done> {
        let mut link = link_of(self.journal(), caller, ties)?;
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
            self.api.send(LinkAction {
                agent: caller.agent.clone(),
                session: caller.session.clone(),
                link,
            })?;
        }
        Ok(done)
    }

    /// Refuses ties that are not sound.
    pub fn check_ties(&self, caller: &Caller, ties: Ties<'_>) -> Result<()> {
        link_of(self.journal(), caller, ties).map(drop)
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
        let (journal, scope) = (self.journal(), self.kernel().scope()?);
        let links = journal.newest::<Link>(Tag::FiledUnder(scope.entry(id)?.id), LISTED_LINKS)?;
        let own = links.iter().filter(|link| scope.entry(&link.id.to_string()).is_ok());
        own.filter_map(|link| journal.receipt_of(link.body.action).transpose()).collect()
    }
}

fn link_of(journal: Journal<'_>, caller: &Caller, ties: Ties<'_>) -> Result<Link> {
    Ok(Link {
        follows: ties.follows.map(|id| succeeded(journal, caller, id)).transpose()?,
        artifact: ties.artifact.map(|id| journal.action_id(id)).transpose()?,
        entry: ties.entry.map(|id| journal.entry(id)).transpose()?.map(|entry| entry.id),
        acknowledged: ties.acknowledged,
        ..Link::default()
    })
}

/// The action of this receipt, if it is the caller's, succeeded and has not been undone.
fn succeeded(journal: Journal<'_>, caller: &Caller, id: &str) -> Result<Hash> {
    let receipt = journal.typed::<Receipt>(&journal.entry(id)?)?.map(|entry| entry.body);
    let fault = match receipt.filter(|receipt| receipt.session == caller.session) {
        None => "is none that arif_forge gave this session",
        Some(receipt) if receipt.ending.status() != Some(0) => "is of a step that failed",
        Some(receipt) if journal.is_undone(receipt.action)? => "is of a step that was undone",
        Some(receipt) => return Ok(receipt.action),
    };
    Err(Error::Refused(format!("arif_ack_id {fault}; do that step first, and pass its id")))
}
