//! Judges a proposal and seals the verdict.

use std::collections::BTreeSet;

use assize_gate::{Ruling, Weighing};
use assize_ledger::Tx;
use assize_record::body::{Cooling, Declared, Judgment};
use assize_record::{
    Action, Case, Ground, Hash, Reason, Timestamp, Verdict, canonical, limits, text,
};
use serde::Serialize;
use serde_json::Value;

use crate::error::within;
use crate::gather::{Matter, forge_runner};
use crate::journal::{Chain, Journal, Tag, append, offset};
use crate::session::spend_nonce;
use crate::{Caller, Filed, Kernel, Machine, Result, policy, standing};

/// An action, and what its proposer says of it.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// The action.
    pub action: Action,
    /// The acts and claims that it rests on. Those in a declared `evidence` count too.
    pub because: Vec<String>,
    /// Asks for a person's decision, whatever the facts.
    pub escalate: bool,
    /// A string that works once.
    pub nonce: Option<String>,
    /// Further arguments, for the record.
    pub declared: Declared,
}

/// A sealed verdict.
#[derive(Clone, Debug, Serialize)]
pub struct Decision {
    /// The verdict's entry, which is also the action's id.
    pub id: Hash,
    /// The verdict.
    pub verdict: Verdict,
    /// Why.
    pub reasons: Vec<Reason>,
    /// The hold that waits for a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold_id: Option<Hash>,
    /// The hash of the exact action.
    #[serde(skip)]
    pub action_hash: Hash,
    /// The hash of the case and the constitution.
    #[serde(skip)]
    pub state_hash: Hash,
    /// Until when it can be spent.
    #[serde(skip)]
    pub expires: Option<Timestamp>,
}

/// What a verdict is wanted for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    /// To know. It queues no hold, spends no approval and cannot be run.
    Check,
    /// To run.
    Run,
}

/// What is sealed with a verdict, beside the matter.
pub(crate) struct Filing<'a> {
    pub caller: &'a Caller,
    pub purpose: Use,
    pub declared: Declared,
    pub tags: Vec<Tag<'a>>,
}

impl From<Action> for Proposal {
    fn from(action: Action) -> Self {
        Self {
            action,
            because: Vec::new(),
            escalate: false,
            nonce: None,
            declared: Declared::new(),
        }
    }
}

impl Kernel {
    /// Judges and nothing more: no hold is queued, no approval is spent, and a SEAL cannot be run.
    pub fn check(&mut self, caller: &Caller, proposal: Proposal) -> Result<Decision> {
        Ok(self.decide(caller, proposal, Use::Check)?.0)
    }

    /// Judges. A SEAL can be spent once by [`Kernel::forge`], and a HOLD waits for a person.
    pub fn judge(&mut self, caller: &Caller, proposal: Proposal) -> Result<Decision> {
        Ok(self.decide(caller, proposal, Use::Run)?.0)
    }

    /// Sets an action aside to cool, and gives the verdict that it gets meanwhile.
    pub fn cool(&mut self, caller: &Caller, proposal: Proposal) -> Result<Decision> {
        let matter = self.gather(caller, proposal.action.clone(), forge_runner(), None)?;
        let until = offset(Timestamp::now(), matter.constitution.limits.cooling_seconds)?;
        let tags = [Tag::Proposal(standing::proposal(&matter.case)), Tag::Session(&caller.session)];
        let cooling = Cooling { summary: matter.sealed.summary, until };
        self.ledger.write(|tx| {
            spend_nonce(tx, proposal.nonce.as_deref())?;
            append(tx, Chain::Agent(&caller.agent), &tags, cooling, &[])
        })?;
        self.check(caller, proposal)
    }

    pub(crate) fn decide(
        &mut self,
        caller: &Caller,
        proposal: Proposal,
        purpose: Use,
    ) -> Result<(Decision, Matter)> {
        let mut matter = self.gather(caller, proposal.action, forge_runner(), None)?;
        matter.case.circumstances.escalated =
            proposal.escalate || Weighing::declared(&proposal.declared).is_grave();
        let declared = self.machine.declared(proposal.declared)?;
        matter.case.grounds = self.grounds(&proposal.because, declared.get("evidence"))?;
        let (verdict, _) = self.ledger.write(|tx| {
            let tags = Vec::from_iter(spend_nonce(tx, proposal.nonce.as_deref())?);
            seal(tx, &self.machine, &mut matter, Filing { caller, purpose, declared, tags })
        })?;
        Ok((Decision::of(&verdict)?, matter))
    }
}

/// Reads the ledger's side of the case, runs the gate and seals the verdict, in one transaction,
/// so that an approval is spent once however many processes race for it.
pub(crate) fn seal(
    tx: &mut Tx<'_>,
    machine: &Machine,
    matter: &mut Matter,
    Filing { caller, purpose, declared, mut tags }: Filing<'_>,
) -> Result<(Filed<Judgment>, Ruling)> {
    let Matter { constitution, case, sealed, .. } = matter;
    let limits = &constitution.limits;
    let hold = Journal(tx.reader()).complete(case, limits)?;
    machine.reweigh(Journal(tx.reader()), &mut case.grounds)?;
    let ruling = constitution.judge(case);
    policy::seal(tx, constitution)?;

    let binding = purpose == Use::Run && matches!(ruling.verdict, Verdict::Seal | Verdict::Hold);
    match (ruling.verdict, hold) {
        _ if !binding => {}
        (Verdict::Seal, hold) => tags.extend(hold.map(Tag::Settles)),
        (_, Some(hold)) => tags.push(Tag::About(hold)),
        (_, None) => tags.extend([Tag::AnyHold, Tag::Hold(standing::proposal(case))]),
    }
    // A host has the exact bytes itself, and runs a sealed action at once.
    let hosted = case.circumstances.runner == assize_record::Runner::Host;
    if binding && !(hosted && ruling.verdict == Verdict::Seal) {
        machine.keep_exact(sealed, limits.hold_seconds)?;
    }
    let lifetime = match ruling.verdict {
        Verdict::Seal => limits.verdict_seconds,
        _ => limits.hold_seconds,
    };
    let judgment = Judgment {
        summary: sealed.summary.clone(),
        purpose: caller.purpose.clone(),
        case: case.clone(),
        constitution: constitution.hash(),
        verdict: ruling.verdict,
        reasons: ruling.reasons.clone(),
        cites: ruling.cites.clone(),
        expires: binding.then(|| offset(Timestamp::now(), lifetime)).transpose()?,
        hold,
        declared,
    };
    let state = (binding && !hosted).then(|| state_hash(case, constitution.hash())).transpose()?;
    let place = [Tag::Session(&caller.session), Tag::Workspace(&case.workspace)];
    let acts = BTreeSet::from_iter(case.grounds.iter().filter_map(Ground::act));
    tags.extend(acts.into_iter().map(Tag::RestsOn));
    tags.extend((ruling.verdict != Verdict::Seal).then_some(Tag::Refused));
    let tags: Vec<Tag<'_>> = tags.into_iter().chain(place).chain(state.map(Tag::State)).collect();
    let chain = match ruling.verdict {
        Verdict::Seal => Chain::Agent(&caller.agent),
        _ => Chain::Refusals,
    };
    Ok((append(tx, chain, &tags, judgment, &[("action", &sealed.text)])?, ruling))
}

impl Decision {
    pub(crate) fn of(Filed { id, body, .. }: &Filed<Judgment>) -> Result<Self> {
        let queued = body.verdict == Verdict::Hold && body.expires.is_some();
        Ok(Self {
            id: *id,
            verdict: body.verdict,
            reasons: body.reasons.clone(),
            hold_id: queued.then(|| body.hold.unwrap_or(*id)),
            action_hash: body.case.action,
            state_hash: state_hash(&body.case, body.constitution)?,
            expires: body.expires,
        })
    }

    /// How a hold goes on, for an agent to read.
    pub fn way_on(&self) -> Option<String> {
        Some(format!(
            "A person can allow it with `assize approve {}`, and then the same action passes once. \
             Meanwhile go on with other work.",
            self.hold_id?.short()
        ))
    }

    /// The verdict, its reasons and the way on, for an agent to read.
    pub fn explain(&self) -> String {
        let lines = self.reasons.iter().map(Reason::to_string).chain(self.way_on());
        lines.fold(format!("Assize: {}", self.verdict), |all, line| all + "\n" + &text::line(&line))
    }
}

fn state_hash(case: &Case, constitution: Hash) -> Result<Hash> {
    Ok(canonical::hash(&(case, constitution))?)
}

impl Machine {
    /// A caller's further arguments, bounded and masked.
    pub(crate) fn declared(&self, declared: Declared) -> Result<Declared> {
        for (field, value) in &declared {
            within(field, &value.to_string(), limits::NOTE_BYTES)?;
        }
        let mut declared = Value::Object(declared);
        self.mask_json(&mut declared);
        Ok(serde_json::from_value(declared)?)
    }
}
