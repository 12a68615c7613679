//! Text that an agent seals for ever, alone or along with a claim or a draft.

use assize_gate::claims_personhood;
use assize_kernel::{Caller, Chain, Filed, Mask, Tag, Tx};
use assize_record::body::{Declared, Record};
use assize_record::error::{Error, Result, within};
use assize_record::{Hash, limits};

/// Text that an agent wants kept for ever.
#[derive(Clone, Debug, Default)]
pub struct NewRecord {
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

impl NewRecord {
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
