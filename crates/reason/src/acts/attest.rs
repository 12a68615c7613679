//! The release valve: a person reads an act that was held, and signs it through.

use assize_gate::{Admitted, Constitution};
use assize_kernel::{Filed, Hold, Kernel, OpenHold, Signer, Tag};
use assize_record::act::{Attestation, Attested, Branch, Reasoning, Refusal, Signal};
use assize_record::error::{Error, Result, in_a_row};
use assize_record::{Hash, canonical};

use super::commit::{ActDecision, Draft, admit, seal};
use super::turn::Turn;
use crate::encoder::LazyEncoder;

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

/// Opens a held act.
pub fn review_act(
    kernel: &Kernel,
    refusal: Filed<Refusal>,
    encoder: &LazyEncoder,
) -> Result<ActReview> {
    let (journal, constitution) = (kernel.journal(), kernel.base_constitution()?);
    let erased = || Error::Refused("that act has been erased; deny its hold".into());
    let draft: Draft =
        serde_json::from_str(&journal.attachment(refusal.seq, "act")?.ok_or_else(erased)?)?;
    let admitted = admit(kernel, &constitution, &draft, true, encoder)?.map_err(|ruling| {
        let reasons = in_a_row(&ruling.reasons);
        Error::Refused(format!(
            "even attested, that act gets {}, so deny it.{reasons}",
            ruling.verdict
        ))
    })?;
    let unheld =
        || Error::Refused("that act no longer needs a person; have it framed again".into());
    let Draft { turn, completion } = draft;
    Ok(ActReview {
        hold: journal.describe(&OpenHold::Act(refusal))?.0,
        branch: admitted.branch().ok_or_else(unheld)?,
        reasoning: Reasoning { framing: turn.framing.clone(), signals: turn.cited(), completion },
        signals: turn.signals.clone(),
        turn,
        admitted,
        constitution,
    })
}

/// Signs for what was reviewed, and commits it with that signature on it.
pub fn attest(kernel: &mut Kernel, signer: &Signer, review: ActReview) -> Result<ActDecision> {
    let ActReview { hold, branch, reasoning, turn, admitted, constitution, .. } = review;
    let hold: Hash = hold.id;
    let signed = kernel
        .sign(signer, Attestation { hold, branch, der_hash: canonical::hash(&reasoning)? })?;
    let act = kernel.write(|tx| {
        tx.journal().live_hold(&hold.to_string(), &constitution.limits)?;
        let Filed { id: entry, body: statement, .. } =
            tx.append_signed(&[Tag::About(hold), Tag::Settles(hold)], signed)?;
        let attested =
            Attested { entry, operator: statement.operator, branch, time: statement.time };
        seal(tx, &constitution, &turn, admitted, Some((hold, attested)))
    })?;
    Ok(ActDecision::committed(act))
}
