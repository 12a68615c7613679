//! Changing the ledger's key on an operator's order.

use assize_ledger::Sealed;
use assize_record::Hash;
use assize_record::body::Signed;
use assize_record::custody::Rekey;
use serde::{Deserialize, Serialize};

use crate::journal::{Chain, Journal, append};
use crate::{Error, Filed, Kernel, Result, Signer};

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
        let rotation = self.ledger.rotate(revoked, |tx, old| {
            if Journal(tx.reader()).roster()?.check(signed.clone())?.says.key != old {
                return Err(Error::Refused("the key was changed a moment ago; try again".into()));
            }
            Ok(append(tx, Chain::Kernel, &[], signed, &[])?.id)
        })?;
        Ok(Rotated { id: rotation.id, ..Rotated::deserialize(&rotation.entry.body)? })
    }
}

/// Checks, in a whole record, that no key was changed without an operator.
#[derive(Default)]
pub(crate) struct Rotations {
    /// The key that the last rotation named.
    current: Option<String>,
    /// The entry before, if it is an order.
    order: Option<Filed<Signed<Rekey>>>,
}

impl Rotations {
    /// Takes the next entry of the ledger with this first key. The caller checks its signature.
    pub fn take(&mut self, sealed: &Sealed, first_key: &str) -> Result<()> {
        let order = std::mem::replace(&mut self.order, Filed::if_kind(sealed)?);
        if sealed.entry.kind != "rotation" {
            return Ok(());
        }
        let rotation = Rotated::deserialize(&sealed.entry.body).ok();
        let old = self.current.as_deref().unwrap_or(first_key);
        let ordered = |(rotation, order): &(Rotated, Filed<Signed<Rekey>>)| {
            let Rekey { key, revoked, .. } = &order.body.statement.says;
            (order.id, key.as_str(), *revoked) == (rotation.order, old, rotation.revoked)
        };
        let (rotation, _) = (rotation.zip(order).filter(ordered))
            .ok_or_else(|| Error::Refused("no operator signed for it".into()))?;
        self.current = Some(rotation.key);
        Ok(())
    }
}
