//! Epochs: long working windows, each bracketed by two signed checkpoints of the log.

use assize_ledger::witness::Kept;
use assize_record::identity::{Epoch, EpochSeal};
use assize_record::{Hash, limits};
use serde::Serialize;

use crate::error::within;
use crate::journal::{Chain, Journal, Tag, append};
use crate::session::spend_nonce;
use crate::{Caller, Error, Filed, Kernel, Result};

/// A sealed window, with all that a stranger needs to check it.
#[derive(Clone, Debug, Serialize)]
pub struct SealedEpoch {
    /// Its name, or the id of the entry that opened it.
    pub epoch_id: String,
    /// The entry that seals it.
    pub entry_id: Hash,
    /// The `seq` of its first and last entries.
    pub window: [u64; 2],
    /// The signed checkpoint of the log up to the last.
    pub checkpoint: String,
    /// The proof of the sealing entry, which holds both checkpoints.
    pub proof: String,
    /// The key that checks both.
    pub verifier_key: String,
}

impl Filed<Epoch> {
    /// Its name, or else its entry's id.
    pub fn epoch_id(&self) -> String {
        self.body.name.clone().unwrap_or_else(|| self.id.to_string())
    }
}

impl Journal<'_> {
    /// The newest epoch that a session opened and nobody has sealed.
    pub(crate) fn open_epoch(self, session: &str) -> Result<Option<Filed<Epoch>>> {
        self.first_back(Tag::Session(session), |epoch| Ok(!self.has(Tag::Settles(epoch.id))?))
    }
}

impl Kernel {
    /// Opens a window. Any later session of the same agent can seal it.
    pub fn open_epoch(
        &mut self,
        caller: &Caller,
        name: Option<&str>,
        purpose: Option<&str>,
        nonce: Option<&str>,
    ) -> Result<Filed<Epoch>> {
        let named = name.map(|name| self.epoch_tag(caller, name)).transpose()?;
        let mask = self.machine.mask_for_prose(&caller.cwd);
        let epoch = Epoch {
            summary: mask.text(&self.note(purpose.unwrap_or(&caller.purpose))?),
            agent: caller.agent.clone(),
            session: caller.session.clone(),
            name: name.map(|name| mask.text(name)),
            checkpoint: self.ledger.checkpoint()?,
        };
        self.ledger.write(|tx| {
            if named.map_or(Ok(false), |named| Journal(tx.reader()).has(named))? {
                let fault = "you have had an epoch of that name; give another epoch_id, or none";
                return Err(Error::Refused(fault.into()));
            }
            let mut tags = vec![Tag::Session(&caller.session)];
            tags.extend(named.into_iter().chain(spend_nonce(tx, nonce)?));
            append(tx, Chain::Agent(&caller.agent), &tags, epoch, &[])
        })
    }

    /// Seals the agent's epoch `id` or, with none, the session's open one. One that is sealed
    /// already gives the same window again.
    pub fn seal_epoch(&mut self, caller: &Caller, id: Option<&str>) -> Result<SealedEpoch> {
        let epoch = self.epoch(caller, id)?;
        let (opened, checkpoint) = (epoch.body.checkpoint.clone(), self.ledger.checkpoint()?);
        let (first, size) = (epoch.seq, Kept::read(&checkpoint)?.size());
        let consistency = self.ledger.reader().consistency(Kept::read(&opened)?.size(), size)?;
        let last = size.saturating_sub(1);
        let summary = format!("of epoch {}: entries {first} to {last}", epoch.id.short());
        let seal =
            EpochSeal { summary, epoch: epoch.id, first, last, opened, checkpoint, consistency };
        let tags = [Tag::Session(&caller.session), Tag::Settles(epoch.id)];
        let Filed { id, seq, body, .. } = self.ledger.write(|tx| {
            let earlier = Journal(tx.reader()).last(Tag::Settles(epoch.id))?;
            earlier.map_or_else(|| append(tx, Chain::Agent(&caller.agent), &tags, seal, &[]), Ok)
        })?;
        Ok(SealedEpoch {
            epoch_id: epoch.epoch_id(),
            entry_id: id,
            window: [body.first, body.last],
            checkpoint: body.checkpoint,
            proof: self.ledger.prove(seq)?,
            verifier_key: self.ledger.verifier_key()?,
        })
    }

    fn epoch(&self, caller: &Caller, id: Option<&str>) -> Result<Filed<Epoch>> {
        let journal = self.journal();
        let found = match id {
            None => journal.open_epoch(&caller.session)?,
            Some(id) => match journal.last(self.epoch_tag(caller, id)?)? {
                None => journal.named(id)?,
                named => named,
            },
        };
        let none = "there is no such epoch; pass the epoch_id that mode epoch_open gave you";
        found
            .filter(|epoch| epoch.body.agent == caller.agent)
            .ok_or_else(|| Error::Input(none.into()))
    }

    /// Keyed, since a name is an agent's word and could be guessed.
    fn epoch_tag(&self, caller: &Caller, name: &str) -> Result<Tag<'static>> {
        within("epoch_id", name, limits::NAME_BYTES)?;
        Ok(Tag::Keyed("epoch", self.machine.keyed_hash(&format!("epoch {} {name}", caller.agent))?))
    }
}
