//! What is reported with a verdict: how grave its action is, and whether that is cooling.

use assize_gate::{Heat, Weighing};
use assize_record::body::{Body, Cooling, Judgment};
use assize_record::{Action, Hash, Timestamp};
use serde::Serialize;

use super::Thread;
use crate::gather::forge_runner;
use crate::journal::Tag;
use crate::{Caller, Error, Filed, Kernel, Result, standing};

/// The account of one verdict. It follows from the ledger alone.
#[derive(Clone, Debug, Serialize)]
pub struct Account {
    /// Its action on the five scales, if that is exact.
    #[serde(flatten)]
    pub weighing: Option<Weighing>,
    /// The entry that set it aside, while it cools.
    pub cooldown_entry_id: Option<Hash>,
    /// When that ends.
    pub cooling_until: Option<Timestamp>,
    /// What led to it.
    #[serde(skip)]
    pub thread: Thread,
}

impl Kernel {
    /// The account of the verdict whose id starts with `id`. None if there is no such verdict.
    pub fn account(&self, id: &str) -> Result<Option<Account>> {
        let journal = self.journal();
        let verdict =
            journal.entry(id).ok().map(|it| Filed::<Judgment>::if_kind(&it)).transpose()?;
        let Some(Filed { body: Judgment { case, declared, .. }, .. }) = verdict.flatten() else {
            return Ok(None);
        };
        let weighing = Weighing::of(&case, &declared);
        let cooling = match weighing.map(|it| it.cooling) {
            Some(Heat::Cooling) => {
                journal.last::<Cooling>(Tag::Proposal(standing::proposal(&case)))?
            }
            _ => None,
        };
        let (cooldown_entry_id, cooling_until) = cooling.map(|it| (it.id, it.body.until)).unzip();
        Ok(Some(Account { weighing, cooldown_entry_id, cooling_until, thread: Thread::of(&case) }))
    }

    /// Refuses `id` unless it is an entry that set this very action aside.
    pub fn check_cooldown(&self, caller: &Caller, action: &Action, id: &str) -> Result<()> {
        let case = self.gather(caller, action.clone(), forge_runner(), None)?.case;
        let (entry, own) =
            (self.journal().entry(id)?.entry, Tag::Proposal(standing::proposal(&case)));
        if entry.kind == Cooling::KIND && entry.tags.contains(&own.to_string()) {
            return Ok(());
        }
        let fault = "cooldown_entry_id is not a cooling of this action";
        Err(Error::Input(format!("{fault}; pass the one that mode hold gave for it, or none")))
    }
}
