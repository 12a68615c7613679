//! The ledger's keys, backups and moves.

mod backup;
mod nodes;

use assize_ledger::Verified;
use assize_record::Hash;
use assize_record::custody::Rekey;
use assize_record::error::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::handle::Kernel;
use crate::identity::Signer;
use crate::journal::Tx;

/// The body of the ledger's own `rotation`, and its entry.
#[derive(Serialize, Deserialize)]
pub struct Rotated {
    /// The entry.
    #[serde(skip_deserializing)]
    pub id: Hash,
    /// The verifier key that signs from then on.
    pub key: String,
    /// The operator's order.
    pub order: Hash,
    /// Whether the old key may be in other hands.
    pub revoked: bool,
}

impl Kernel {
    /// Retires the ledger's key for a new one. If it is `revoked`, other nodes cannot derive the new.
    pub fn rotate_key(&mut self, signer: &Signer, revoked: bool, note: &str) -> Result<Rotated> {
        let order = Rekey { key: self.ledger.current_key()?, revoked, note: self.note(note)? };
        let signed = self.sign(signer, order)?;
        let rotation = self.ledger.rotate(revoked, |ledger, old| {
            if signed.statement.says.key != old {
                return Err(Error::Refused("the key was changed a moment ago; try again".into()));
            }
            Ok(Tx { ledger, machine: &self.machine }.append_signed(&[], signed)?.id)
        })?;
        Ok(Rotated { id: rotation.id, ..Rotated::deserialize(&rotation.entry.body)? })
    }

    /// Makes the ledger's own index and the graph's anew from the entries.
    pub fn reindex(&mut self) -> Result<Verified> {
        let verified = self.ledger.reindex()?;
        self.journal().rebuild_graph().map(|()| verified)
    }

    /// Checks that the ledger would take an entry now. Returns how many it has.
    pub fn check_ready(&mut self) -> Result<u64> {
        self.base_constitution()?;
        self.write(|tx| Ok(tx.journal().size()?))
    }

    /// Leaves no byte of an erased text in the ledger's files.
    pub fn scrub(&mut self) -> Result<()> {
        Ok(self.ledger.scrub()?)
    }
}
