//! The release valve: a person reads an act that was held, and signs it through.

use assize_gate::{Admitted, Constitution, Limits};
use assize_record::act::{Attestation, Attested, Branch, Reasoning, Refusal, Signal};
use assize_record::body::Denial;
use assize_record::{Hash, Verdict, canonical};

use super::commit::{Draft, seal};
use super::turn::Turn;
use super::{ActDecision, LazyEncoder};
use crate::error::in_a_row;
use crate::journal::{Chain, Journal, Tag, append};
use crate::{Error, Filed, Hold, HoldState, Kernel, Result, Signer};

/// What an operator reads before attesting.
pub struct ActReview {
    /// The hold.
    pub hold: Hold,
    /// Why it was held.
    pub branch: Branch,
    /// The act.
    pub reasoning: Reasoning,
    /// Its evidence.
    pub signals: Vec<Signal>,
    turn: Turn,
    admitted: Admitted,
    constitution: Constitution,
}

impl Journal<'_> {
    /// The held act that `id` names, if it names a refusal at all.
    pub(crate) fn held_act(self, id: &str, limits: &Limits) -> Result<Option<Filed<Refusal>>> {
        let Some(refusal) = Filed::<Refusal>::if_kind(&self.entry(id)?)? else { return Ok(None) };
        if refusal.body.verdict != Verdict::Hold {
            return Err(Error::Refused(format!(
                "that act got {}, which no person can lift; start a new turn",
                refusal.body.verdict
            )));
        }
        self.check_live(&refusal, limits).map(|()| Some(refusal))
    }

    /// The acts that wait for review or were denied it, oldest first.
    pub(crate) fn held_acts(self, limits: &Limits) -> Result<Vec<Hold>> {
        self.live_holds(limits)?.iter().map(|refusal| self.describe_act(refusal)).collect()
    }

    /// Agents can list holds, so this says neither what the act is nor why it is held.
    pub(crate) fn describe_act(self, refusal: &Filed<Refusal>) -> Result<Hold> {
        let denied = self.last::<Denial>(Tag::About(refusal.id))?.is_some();
        Ok(Hold {
            id: refusal.id,
            time: refusal.time,
            state: if denied { HoldState::Denied } else { HoldState::Waiting },
            summary: "a reasoning act that a person must read".into(),
            agent: refusal.body.agent.clone(),
            ..Hold::default()
        })
    }
}

impl Kernel {
    /// Opens the held act that `id` names. None where that is no act, as for a held action.
    pub(crate) fn review_act(&self, id: &str, encoder: &LazyEncoder) -> Result<Option<ActReview>> {
        let (journal, constitution) = (self.journal(), self.base_constitution()?);
        let Some(refusal) = journal.held_act(id, &constitution.limits)? else { return Ok(None) };
        let erased = || Error::Refused("that act has been erased; deny its hold".into());
        let draft: Draft =
            serde_json::from_str(&journal.attachment(refusal.seq, "act")?.ok_or_else(erased)?)?;
        let admitted = self.admit(&constitution, &draft, true, encoder)?.map_err(|ruling| {
            let reasons = in_a_row(&ruling.reasons);
            Error::Refused(format!(
                "even attested, that act gets {}, so deny it.{reasons}",
                ruling.verdict
            ))
        })?;
        let unheld =
            || Error::Refused("that act no longer needs a person; have it framed again".into());
        let Draft { turn, completion } = draft;
        Ok(Some(ActReview {
            hold: journal.describe_act(&refusal)?,
            branch: admitted.branch().ok_or_else(unheld)?,
            reasoning: Reasoning {
                framing: turn.framing.clone(),
                signals: turn.cited(),
                completion,
            },
            signals: turn.signals.clone(),
            turn,
            admitted,
            constitution,
        }))
    }

    /// Signs for what was reviewed, and commits it with that signature on it.
    pub fn attest(&mut self, signer: &Signer, review: ActReview) -> Result<ActDecision> {
        let ActReview { hold, branch, reasoning, turn, admitted, constitution, .. } = review;
        let hold: Hash = hold.id;
        let signed = self
            .sign(signer, Attestation { hold, branch, der_hash: canonical::hash(&reasoning)? })?;
        let act = self.ledger.write(|tx| {
            let journal = Journal(tx.reader());
            journal.held_act(&hold.to_string(), &constitution.limits)?;
            let statement = journal.roster()?.check(signed.clone())?;
            let entry =
                append(tx, Chain::Kernel, &[Tag::About(hold), Tag::Settles(hold)], signed, &[])?.id;
            let attested =
                Attested { entry, operator: statement.operator, branch, time: statement.time };
            seal(tx, &constitution, &turn, admitted, Some((hold, attested)))
        })?;
        Ok(ActDecision::committed(act))
    }
}
