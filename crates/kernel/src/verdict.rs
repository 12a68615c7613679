//! Judges a proposal and seals the verdict.

use std::collections::BTreeSet;

use assize_gate::{Constitution, Ruling, Weighing};
use assize_record::body::{Cooling, Declared, Judgment};
use assize_record::error::{Error, Result, in_a_row, within};
use assize_record::{Action, Case, Executor, Ground, Hash, Reason, Verdict, canonical, limits};
use serde::{Deserialize, Serialize};

use crate::circumstances::{hold_key, proposal_key};
use crate::handle::Kernel;
use crate::journal::{Chain, Filed, Tag, Tx, offset};
use crate::policy::Policy;
use crate::request::{Request, Sender};

/// What a verdict is wanted for.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Use {
    /// To know. It queues no hold, spends no approval and cannot be run.
    Check,
    /// To run.
    Run,
}

/// What the agent's machine knows of a proposal, on its way to be judged where the ledger is.
#[derive(Serialize, Deserialize)]
pub struct JudgeRequest {
    /// The facts that lie on the disk.
    pub case: Case,
    /// The constitution.
    #[serde(rename = "project")]
    pub policy: Policy,
    /// The action, in short.
    pub summary: String,
    /// The action as JSON, masked.
    pub text: String,
    /// What its session is for.
    pub purpose: String,
}

impl JudgeRequest {
    pub(crate) fn validate(&mut self, from: &Sender<'_>) -> Result<()> {
        within("the summary", &self.summary, limits::NOTE_BYTES)?;
        within("the purpose", &self.purpose, limits::NOTE_BYTES)?;
        // An operator may have to read it before signing.
        let unreadable = |fault| Error::Input(format!("the action cannot be read: {fault}"));
        serde_json::from_str::<Action>(&self.text).map_err(unreadable)?;
        from.validate_case(&mut self.case)
    }
}

/// Asks for a verdict, which a later [start](crate::StartAction) can spend.
#[derive(Serialize, Deserialize)]
pub struct JudgeAction {
    /// The proposal.
    #[serde(rename = "docket")]
    pub request: JudgeRequest,
    /// What the verdict is for.
    pub purpose: Use,
    /// Further arguments, for the record.
    pub declared: Declared,
    /// The acts and claims that it rests on.
    pub because: Vec<String>,
    /// A string that works once.
    pub nonce: Option<String>,
}

impl Request for JudgeAction {
    const NAME: &'static str = "judge";
    type Reply = Filed<Judgment>;

    fn validate(&mut self, from: &Sender<'_>) -> Result<()> {
        self.declared =
            from.kernel.machine.mask_and([]).declared(std::mem::take(&mut self.declared))?;
        self.request.validate(from)
    }

    fn apply(self, kernel: &mut Kernel) -> Result<Self::Reply> {
        let Self { mut request, purpose, declared, because, nonce } = self;
        let constitution = request.policy.take(kernel)?;
        request.case.circumstances.escalated |= Weighing::declared(&declared).is_grave();
        request.case.grounds = kernel.grounds(&because, declared.get("evidence"))?;
        let (verdict, _) = kernel.write(|tx| {
            let nonce = tx.journal().unused_nonce(nonce.as_deref())?;
            let tags = Vec::from_iter(nonce);
            seal_verdict(tx, &constitution, request, purpose, declared, tags)
        })?;
        check_authority(&verdict.body.reasons).map(|()| verdict)
    }
}

/// Sets a proposal aside to cool.
#[derive(Serialize, Deserialize)]
pub struct CoolAction {
    /// The proposal.
    #[serde(rename = "docket")]
    pub request: JudgeRequest,
    /// A string that works once.
    pub nonce: Option<String>,
}

impl Request for CoolAction {
    const NAME: &'static str = "cool";
    type Reply = ();

    fn validate(&mut self, from: &Sender<'_>) -> Result<()> {
        self.request.validate(from)
    }

    fn apply(self, kernel: &mut Kernel) -> Result<()> {
        let JudgeRequest { case, mut policy, summary, .. } = self.request;
        let seconds = policy.take(kernel)?.limits.cooling_seconds;
        let cooling = Cooling { summary, until: offset(kernel.now(), seconds)? };
        let tags = [Tag::Proposal(proposal_key(&case)), Tag::Session(&case.session)];
        kernel.write(|tx| {
            tx.journal().unused_nonce(self.nonce.as_deref())?;
            tx.append(Chain::Agent(&case.agent), &tags, cooling, &[]).map(drop)
        })
    }
}

impl Kernel {
    /// Seals a check of each proposal, all in one write. Returns the verdicts' ids.
    pub fn check_all(&mut self, mut requests: Vec<JudgeRequest>) -> Result<Vec<Hash>> {
        let constitutions = requests.iter_mut().map(|it| it.policy.take(self));
        let constitutions = constitutions.collect::<Result<Vec<_>>>()?;
        let verdicts = self.write(|tx| {
            let check = |(request, constitution)| {
                seal_verdict(tx, constitution, request, Use::Check, Declared::new(), Vec::new())
            };
            requests.into_iter().zip(&constitutions).map(check).collect::<Result<Vec<_>>>()
        })?;
        verdicts.iter().map(|(it, _)| check_authority(&it.body.reasons).map(|()| it.id)).collect()
    }
}

/// Reads the ledger's side of the case, runs the gate and seals the verdict, in one transaction,
/// so that an approval is spent once however many processes race for it.
pub(crate) fn seal_verdict(
    tx: &mut Tx<'_, '_>,
    constitution: &Constitution,
    JudgeRequest { mut case, summary, text, purpose: intent, .. }: JudgeRequest,
    purpose: Use,
    declared: Declared,
    mut tags: Vec<Tag<'_>>,
) -> Result<(Filed<Judgment>, Ruling)> {
    let (case, limits) = (&mut case, &constitution.limits);
    let hold = tx.journal().complete(case, limits)?;
    tx.journal().reweigh(&mut case.grounds)?;
    let ruling = constitution.judge(case);
    tx.seal_constitution(constitution)?;

    // Only such a verdict can be spent, or waits for a person.
    let binding = purpose == Use::Run && matches!(ruling.verdict, Verdict::Seal | Verdict::Hold);
    match (ruling.verdict, hold) {
        _ if !binding => {}
        (Verdict::Seal, hold) => tags.extend(hold.map(Tag::Settles)),
        (_, Some(hold)) => tags.push(Tag::About(hold)),
        (_, None) => {
            let keys = BTreeSet::from([proposal_key(case), hold_key(case)]);
            tags.extend([Tag::AnyHold].into_iter().chain(keys.into_iter().map(Tag::Hold)));
        }
    }
    let hosted = case.circumstances.runner == Executor::Host;
    let lifetime = match ruling.verdict {
        Verdict::Seal => limits.verdict_seconds,
        _ => limits.hold_seconds,
    };
    let judgment = Judgment {
        summary,
        purpose: intent,
        case: case.clone(),
        constitution: constitution.hash(),
        verdict: ruling.verdict,
        reasons: ruling.reasons.clone(),
        cites: ruling.cites.clone(),
        expires: binding.then(|| offset(tx.journal().now(), lifetime)).transpose()?,
        hold,
        declared,
    };
    let state = (binding && !hosted).then(|| state_hash(case, constitution.hash())).transpose()?;
    let workspace = case.place();
    let place = [Tag::Session(&case.session), Tag::Workspace(&workspace)];
    let acts = BTreeSet::from_iter(case.grounds.iter().filter_map(Ground::act));
    tags.extend(acts.into_iter().map(Tag::RestsOn));
    tags.extend((ruling.verdict != Verdict::Seal).then_some(Tag::Refused));
    let tags: Vec<Tag<'_>> = tags.into_iter().chain(place).chain(state.map(Tag::State)).collect();
    let chain = match ruling.verdict {
        Verdict::Seal => Chain::Agent(&case.agent),
        _ => Chain::Refusals,
    };
    Ok((tx.append(chain, &tags, judgment, &[("action", &text)])?, ruling))
}

/// The `judge_state_hash` of a verdict.
pub fn state_hash(case: &Case, constitution: Hash) -> Result<Hash> {
    Ok(canonical::hash(&(case, constitution))?)
}

/// To ask for more than a session's authority is an error of the call, whose verdict is sealed too.
pub fn check_authority(reasons: &[Reason]) -> Result<()> {
    let beyond = reasons.iter().find(|reason| reason.rule == assize_gate::AUTHORITY_RULE);
    beyond.map_or(Ok(()), |reason| Err(Error::Refused(reason.to_string())))
}
/// Refuses a read that is made with no sealed verdict, unless the gate would seal it.
pub fn check_sealed(Ruling { verdict, reasons, .. }: &Ruling) -> Result<()> {
    match verdict {
        Verdict::Seal => Ok(()),
        _ => Err(Error::Refused(format!("{verdict}.{}", in_a_row(reasons)))),
    }
}

/// The error for a verdict that today's facts do not give again.
pub fn facts_changed(verdict: Verdict, reasons: &[Reason]) -> Error {
    let reasons = in_a_row(reasons);
    Error::Refused(format!(
        "the facts have changed since the verdict, and now give {verdict}.{reasons}"
    ))
}
