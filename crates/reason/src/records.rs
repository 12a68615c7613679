//! An agent's own permanent records.

use assize_gate::claims_personhood;
use assize_kernel::{Caller, Chain, Filed, Journal, Kernel, Mask, Tag, Tx};
use assize_record::body::{Declared, Judgment, Record};
use assize_record::error::{Error, Result, within};
use assize_record::{Hash, Verdict, limits};
use assize_runner::mask_for_prose;

/// Text that an agent wants kept for ever.
#[derive(Clone, Debug, Default)]
pub struct Entrust {
    /// The text.
    pub payload: String,
    /// The `judge_state_hash` of the verdict that it follows. With none: the session's last SEAL.
    pub state_hash: Option<String>,
    /// The agent knows that it cannot be taken back.
    pub acknowledged: bool,
    /// It ends the session, which takes no verdict and no acknowledgment.
    pub closes: bool,
    /// A string that works once.
    pub nonce: Option<String>,
    /// Further arguments, for the record.
    pub declared: Declared,
}

/// Seals an agent's record.
pub(crate) fn entrust(
    kernel: &mut Kernel,
    caller: &Caller,
    record: Entrust,
) -> Result<Filed<Record>> {
    if record.payload.trim().is_empty() {
        let fault = "there is no payload, and no judged draft or claim to commit";
        return Err(Error::Input(format!("{fault}; give the text to seal in `payload`")));
    }
    let record = record.checked(&mask_for_prose(kernel.machine(), &caller.cwd))?;
    kernel.write(|tx| {
        let journal = tx.journal();
        if !record.closes {
            journal.check_not_stopped()?;
        }
        let verdict = authorising(journal, &caller.session, record.state_hash.as_deref())?;
        if verdict.is_none() && (!record.closes || record.state_hash.is_some()) {
            let fault = "a record follows a SEAL verdict of this session";
            return Err(Error::Refused(format!(
                "{fault}; pass the judge_state_hash from arif_judge"
            )));
        }
        record.append(tx, caller, verdict)
    })
}

impl Entrust {
    /// The same, masked, if it may be sealed.
    pub(crate) fn checked(self, mask: &Mask) -> Result<Self> {
        within("payload", &self.payload, limits::RECORD_BYTES)?;
        if let Some(reason) = claims_personhood(&self.payload) {
            return Err(Error::Refused(reason.to_string()));
        }
        if !self.closes && !self.acknowledged {
            return Err(Error::Refused(
                "an entry is permanent; set ack_irreversible to true to seal it".into(),
            ));
        }
        let (payload, declared) = (mask.text(&self.payload), mask.declared(self.declared)?);
        Ok(Self { payload, declared, ..self })
    }

    /// Whether it has anything to keep.
    pub(crate) fn says_anything(&self) -> bool {
        !self.payload.is_empty() || self.nonce.is_some() || !self.declared.is_empty()
    }

    /// Seals what was [checked](Self::checked).
    pub(crate) fn append(
        &self,
        tx: &mut Tx<'_, '_>,
        caller: &Caller,
        verdict: Option<Hash>,
    ) -> Result<Filed<Record>> {
        let mut tags = vec![Tag::Session(&caller.session)];
        tags.extend(tx.journal().unused_nonce(self.nonce.as_deref())?);
        let (session, declared) = (caller.session.clone(), self.declared.clone());
        let record = Record { session, verdict, closes: self.closes, declared };
        tx.append(Chain::Agent(&caller.agent), &tags, record, &[("payload", &self.payload)])
    }
}

/// The session's SEAL with this state hash or, with none given, its last.
fn authorising(
    journal: Journal<'_>,
    session: &str,
    state_hash: Option<&str>,
) -> Result<Option<Hash>> {
    let tag = match state_hash.map(str::parse) {
        Some(Ok(hash)) => Tag::State(hash),
        Some(Err(fault)) => return Err(Error::Input(format!("judge_state_hash: {fault}"))),
        None => Tag::Session(session),
    };
    let sealed = |verdict: &Judgment| {
        verdict.verdict == Verdict::Seal
            && verdict.expires.is_some()
            && verdict.case.session == session
    };
    Ok(journal.first_back(tag, |entry| Ok(sealed(&entry.body)))?.map(|entry| entry.id))
}
