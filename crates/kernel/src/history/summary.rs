//! Each kind of entry, in one line.

use assize_ledger::Sealed;
use assize_record::act::{Act, Attestation, Framed, Refusal, Retrieved};
use assize_record::body::*;
use assize_record::custody::{OperatorRecovery, OperatorRemoval, RecoveryCode, Rekey};
use assize_record::error::Result;
use assize_record::memory::{Erase, Memory, Petition, Promotion};
use assize_record::passkey::Passkey;
use assize_record::upkeep::*;
use serde_json::Value;

use crate::journal::Filed;

pub(super) fn summary(sealed: &Sealed) -> Result<String> {
    fn body<B: Body>(sealed: &Sealed) -> Result<B> {
        Ok(Filed::of(sealed)?.body)
    }
    fn signed<T>(sealed: &Sealed, says: impl Fn(T) -> String) -> Result<String>
    where
        Signed<T>: Body,
    {
        let Signed { statement, .. } = body(sealed)?;
        Ok(format!("{} {}", statement.operator, says(statement.says)))
    }
    Ok(match sealed.entry.kind.as_str() {
        Judgment::KIND => body::<Judgment>(sealed)?.summary,
        Start::KIND => body::<Start>(sealed)?.summary,
        Cooling::KIND => body::<Cooling>(sealed)?.summary,
        Session::KIND => body::<Session>(sealed)?.purpose,
        Notice::KIND => body::<Notice>(sealed)?.text,
        Framed::KIND => format!("{} opens a turn", body::<Framed>(sealed)?.agent),
        Retrieved::KIND => format!("for turn {}", body::<Retrieved>(sealed)?.turn.short()),
        Act::KIND => {
            let Act { reasoning, attested, .. } = body(sealed)?;
            let attested = attested.map(|attested| format!("(attested by {}) ", attested.operator));
            attested.unwrap_or_default() + &reasoning.framing.logic.question
        }
        Refusal::KIND => {
            let Refusal { agent, lessons, .. } = body(sealed)?;
            let rules: Vec<String> = lessons.into_iter().map(|lesson| lesson.rule).collect();
            format!("an act of {agent}: {}", rules.join(", "))
        }
        Signed::<Attestation>::KIND => {
            signed(sealed, |Attestation { hold, .. }| format!("attests {}", hold.short()))?
        }
        Memory::KIND => Filed::<Memory>::of(sealed)?.summary(),
        Petition::KIND => body::<Petition>(sealed)?.summary(),
        Signed::<Promotion>::KIND => signed(sealed, |Promotion { memory, tier, .. }| {
            format!("promotes {} to {tier}", memory.short())
        })?,
        Signed::<Erase>::KIND => signed(sealed, |Erase { subject, .. }| {
            format!("erases {}", subject.map_or("a text".into(), |it| it.short()))
        })?,
        Stop::KIND => body::<Stop>(sealed)?.note,
        Receipt::KIND => {
            let Receipt { summary, ending, changed, authority, .. } = body(sealed)?;
            let confirmed =
                if authority == Authority::HostConfirmed { ", host-confirmed" } else { "" };
            format!("{summary} ({ending}, {changed} changed{confirmed})")
        }
        Record::KIND if body::<Record>(sealed)?.closes => "closes the session".into(),
        Denial::KIND => {
            body(sealed).map(|Denial { hold, note }| format!("of {} {note}", hold.short()))?
        }
        Closure::KIND => body(sealed).map(|Closure { hold, is_moot }| {
            format!(
                "{} {}",
                hold.short(),
                if is_moot { "has nothing at stake" } else { "is dismissed" }
            )
        })?,
        Revocation::KIND => format!("of {}", body::<Revocation>(sealed)?.grant.short()),
        Signed::<Enrolment>::KIND => {
            signed(sealed, |Enrolment { name, .. }| format!("enrols {name}"))?
        }
        Signed::<OperatorRemoval>::KIND => signed(sealed, |OperatorRemoval { name, note }| {
            format!("removes {name} {note}").trim_end().into()
        })?,
        Signed::<RecoveryCode>::KIND => {
            signed(sealed, |RecoveryCode { .. }| "has a new recovery code".into())?
        }
        Signed::<OperatorRecovery>::KIND => signed(sealed, |OperatorRecovery { .. }| {
            "gets a new key, by their recovery code".into()
        })?,
        Signed::<Passkey>::KIND => signed(sealed, |Passkey { credential, .. }| {
            format!("enrols the passkey {}", credential.label)
        })?,
        Signed::<Commission>::KIND => {
            signed(sealed, |Commission { name, .. }| format!("commissions {name}"))?
        }
        Dismissal::KIND => format!("of {}", body::<Dismissal>(sealed)?.agent),
        Signed::<Approval>::KIND => {
            signed(sealed, |Approval { hold, .. }| format!("approves {}", hold.short()))?
        }
        Signed::<Grant>::KIND => signed(sealed, |Grant { lifted, .. }| format!("lifts {lifted}"))?,
        Signed::<Rekey>::KIND => signed(sealed, |Rekey { revoked, note, .. }| {
            format!("{} the ledger's key {note}", if revoked { "revokes" } else { "rotates" })
        })?,
        Signed::<Resume>::KIND => signed(sealed, |Resume { .. }| "resumes work".into())?,
        Signed::<Adoption>::KIND => {
            signed(sealed, |Adoption { .. }| "sets the constitution".into())?
        }
        Prompt::KIND => format!("begins a turn of {}", body::<Prompt>(sealed)?.session),
        CopyLost::KIND => body(sealed).map(|it: CopyLost| {
            assize_record::upkeep::what_became_of(&it.name, it.fate, &it.parts)
        })?,
        LossSettled::KIND => body(sealed).map(|LossSettled { loss, is_back, .. }| {
            format!("{} {}", loss.short(), if is_back { "has come back" } else { "is dismissed" })
        })?,
        Signed::<Purge>::KIND => {
            signed(sealed, |Purge { path }| format!("frees all copies of {path}"))?
        }
        Signed::<Repair>::KIND => {
            signed(sealed, |Repair { damage }| format!("repairs this: {}", damage.join("; ")))?
        }
        _ => sealed.entry.body.get("summary").and_then(Value::as_str).unwrap_or_default().into(),
    })
}
