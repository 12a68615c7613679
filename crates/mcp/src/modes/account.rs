//! What is reported with a verdict: how grave its action is, and whether that is cooling.

use assize_gate::{Heat, Weighing};
use assize_kernel::{Caller, Kernel, Tag, proposal_key};
use assize_record::body::{Body, Cooling};
use assize_record::error::{Error, Result};
use assize_record::{Action, Hash, Timestamp};
use assize_runner::{Decision, Runner};
use serde::Serialize;

/// The account of one verdict.
#[derive(Clone, Debug, Serialize)]
pub struct Account {
    /// Its action on the five scales, if that is exact.
    #[serde(flatten)]
    pub weighing: Option<Weighing>,
    /// The entry that set it aside, while it cools.
    pub cooldown_entry_id: Option<Hash>,
    /// When that ends.
    pub cooling_until: Option<Timestamp>,
}

/// The account of a verdict that was just given.
pub fn account_of(
    kernel: &Kernel,
    Decision { weighing, proposal, .. }: &Decision,
) -> Result<Account> {
    let cooling = match weighing.map(|it| it.cooling) {
        Some(Heat::Cooling) => kernel.journal().last::<Cooling>(Tag::Proposal(*proposal))?,
        _ => None,
    };
    let (cooldown_entry_id, cooling_until) = cooling.map(|it| (it.id, it.body.until)).unzip();
    Ok(Account { weighing: *weighing, cooldown_entry_id, cooling_until })
}

/// Refuses `id` unless it is an entry that set this very action aside.
pub fn check_cooldown(
    runner: &mut Runner,
    caller: &Caller,
    action: &Action,
    id: &str,
) -> Result<()> {
    let case = runner.prepare(caller, action.clone())?.case;
    let (entry, own) = (runner.journal().entry(id)?.entry, Tag::Proposal(proposal_key(&case)));
    if entry.kind == Cooling::KIND && entry.tags.contains(&own.to_string()) {
        return Ok(());
    }
    let fault = "cooldown_entry_id is not a cooling of this action";
    Err(Error::Input(format!("{fault}; pass the one that mode hold gave for it, or none")))
}
