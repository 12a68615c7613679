//! Changing the ledger's key, and following such a change.
//!
//! Nodes follow a routine rotation by themselves: the next key is a hash of the old one, a secret
//! that they share, and a salt in the entry. A revoked key may be in other hands, with that secret,
//! so its successor is random and has to be carried to each node.

use std::sync::Arc;

use assize_record::{Entry, Hash};
use serde::Deserialize;
use serde_json::json;

use super::home::Home;
use super::tx::Last;
use super::{Draft, Ledger, Tx};
use crate::key::{self, Signer, Verifier};
use crate::{Error, Sealed, kinds};

impl Ledger {
    /// The key that signs new entries.
    pub fn current_key(&self) -> Result<String, Error> {
        self.store()?.at_head(|_, _, signer| Ok(signer.verifier.to_string()))
    }

    /// Hands over to a new key, and removes the old one from this home. `order` is given the old
    /// verifier key, and appends the entry that asks for this. Returns the rotation.
    pub fn rotate<E: From<Error>>(
        &mut self,
        revoke: bool,
        order: impl FnOnce(&mut Tx<'_>, &str) -> Result<Hash, E>,
    ) -> Result<Sealed, E> {
        let home = &self.store()?.home;
        self.store()?.write(|tx| {
            let old = tx.signer;
            let order = order(tx, &old.verifier.to_string())?;
            let salt = Hash(key::random()?);
            let secret = home.node_secret()?.filter(|_| !revoke);
            let next =
                old.successor(&secret.map_or_else(|| key::random().map(Hash), Ok)?, &salt)?;
            // The key is on disk before any entry names it.
            home.stage(&next)?;
            let key = next.verifier.to_string();
            let body = json!({"key": key, "order": order, "revoked": revoke, "salt": salt});
            let rotation = tx.seal(Draft::own(kinds::ROTATION, body))?;
            tx.last = Some(Last { successor: Some(next) });
            Ok(rotation)
        })
    }
}

/// The key in force, as rotations are met.
pub(super) struct Succession<'a> {
    home: &'a Home,
    pub current: Verifier,
    /// Its private half, if this home has or can derive that.
    held: Option<Arc<Signer>>,
}

impl<'a> Succession<'a> {
    pub fn from(home: &'a Home, signer: Arc<Signer>) -> Self {
        Self { home, current: signer.verifier.clone(), held: Some(signer) }
    }

    /// Takes a rotation that the current key has signed.
    pub fn follow(&mut self, rotation: &Entry) -> Result<(), Error> {
        self.current = kinds::next_key(rotation, &self.current)?;
        let salt = rotation.body.get("salt").and_then(|salt| Hash::deserialize(salt).ok());
        let derived = self.held.take().zip(self.home.node_secret()?).zip(salt);
        let derived = derived.map(|((old, secret), salt)| old.successor(&secret, &salt));
        let mut candidates = derived.transpose()?.into_iter().chain(self.home.staged());
        self.held = candidates.find(|next| next.verifier == self.current).map(Arc::new);
        Ok(())
    }

    pub fn signer(self) -> Result<Arc<Signer>, Error> {
        self.held.ok_or_else(|| {
            Error::Setup(format!(
                "this home's ledger key was replaced by the key {}, which it does not have; run \
                 `assize ledger invite FILE` where that was done, and `assize ledger join FILE` here",
                self.current.hex_id()
            ))
        })
    }
}
