//! An agent's own permanent records.

use assize_gate::claims_personhood;
use assize_record::body::{Declared, Judgment, Record};
use assize_record::{Hash, Verdict, limits};

use crate::error::within;
use crate::journal::{Chain, Journal, Tag, append};
use crate::session::spend_nonce;
use crate::{Caller, Error, Filed, Kernel, Result};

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

impl Kernel {
    /// Seals an agent's record.
    pub fn entrust(&mut self, caller: &Caller, record: Entrust) -> Result<Filed<Record>> {
        let Entrust { payload, state_hash, acknowledged, closes, nonce, declared } = record;
        within("payload", &payload, limits::RECORD_BYTES)?;
        if payload.trim().is_empty() {
            return Err(Error::Input("payload is empty; give the text to seal".into()));
        }
        if let Some(reason) = claims_personhood(&payload) {
            return Err(Error::Refused(reason.to_string()));
        }
        if !closes && !acknowledged {
            return Err(Error::Refused(
                "an entry is permanent; set ack_irreversible to true to seal it".into(),
            ));
        }
        let (payload, declared) = (self.machine.mask(&payload), self.machine.declared(declared)?);
        self.ledger.write(|tx| {
            let journal = Journal(tx.reader());
            if !closes {
                journal.check_not_stopped()?;
            }
            let verdict = journal.authorising(&caller.session, state_hash.as_deref())?;
            if verdict.is_none() && (!closes || state_hash.is_some()) {
                let fault = "a record follows a SEAL verdict of this session";
                return Err(Error::Refused(format!(
                    "{fault}; pass the judge_state_hash from arif_judge"
                )));
            }
            let nonce = spend_nonce(tx, nonce.as_deref())?;
            let tags: Vec<Tag<'_>> =
                [Tag::Session(&caller.session)].into_iter().chain(nonce).collect();
            let record = Record { session: caller.session.clone(), verdict, closes, declared };
            append(tx, Chain::Agent(&caller.agent), &tags, record, &[("payload", &payload)])
        })
    }
}

impl Journal<'_> {
    /// The session's SEAL with this state hash or, with none given, its last.
    fn authorising(self, session: &str, state_hash: Option<&str>) -> Result<Option<Hash>> {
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
        Ok(self.first_back(tag, |entry| Ok(sealed(&entry.body)))?.map(|entry| entry.id))
    }
}
