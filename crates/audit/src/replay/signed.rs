//! Checks, in a whole record, that nothing was promoted, erased or rekeyed without an operator, and
//! that no actor counts as signed without a key.

use std::collections::HashMap;

use assize_kernel::{Filed, Rotated, signs};
use assize_ledger::Sealed;
use assize_record::Hash;
use assize_record::body::Signed;
use assize_record::custody::Rekey;
use assize_record::error::{Error, Result};
use assize_record::identity::{Actor, ActorKey, ActorStanding, KeyRevocation};
use assize_record::memory::{Erase, Event, Memory, Promotion, Tier};
use serde::Deserialize;

/// What operators have signed so far, by entry.
#[derive(Default)]
pub(crate) struct Sanctions {
    pub promotions: HashMap<Hash, Promotion>,
    pub orders: HashMap<Hash, Erase>,
}

/// The body of the ledger's own `erasure`.
#[derive(Deserialize)]
struct Erasure {
    erased: Vec<Place>,
    order: Option<Hash>,
}

#[derive(Deserialize)]
struct Place {
    seq: u64,
}

impl Sanctions {
    pub fn check(&self, sealed: &Sealed) -> Result<()> {
        let signed = match Filed::<Memory>::if_kind(sealed)? {
            Some(entry) => self.cover(&entry),
            None if sealed.entry.kind == "erasure" => {
                let Erasure { erased, order } = Erasure::deserialize(&sealed.entry.body)?;
                let order = order.and_then(|order| self.orders.get(&order));
                order.is_some_and(|order| erased.iter().all(|one| order.entries.contains(&one.seq)))
            }
            None => true,
        };
        signed.then_some(()).ok_or_else(|| Error::Refused("no operator signed for it".into()))
    }

    fn cover(&self, entry: &Filed<Memory>) -> bool {
        let Memory { event, tier, sanction, .. } = entry.body;
        if event == Event::Forgotten {
            return sanction.is_some_and(|order| self.orders.contains_key(&order));
        }
        let promotion = sanction.and_then(|promotion| self.promotions.get(&promotion));
        let signed = promotion.map(|says| (says.memory, says.revision, says.tier));
        (tier <= Tier::L3 && event != Event::Promoted)
            || signed == Some((entry.memory_id(), entry.revision(), tier))
    }
}

/// The keys in force at one place in a record, whose signatures it checks again.
#[derive(Default)]
pub(crate) struct KeyAuditor(pub HashMap<Hash, ActorKey>);

impl KeyAuditor {
    pub fn take(&mut self, sealed: &Sealed) -> Result<()> {
        if let Some(revocation) = Filed::<KeyRevocation>::if_kind(sealed)? {
            self.0.remove(&revocation.body.key);
        }
        let Some(Filed { body: actor, .. }) = Filed::<Actor>::if_kind(sealed)? else {
            return Ok(());
        };
        let proven = actor.proof.is_some_and(|proof| {
            let key = self.0.get(&proof.key).filter(|key| key.actor == actor.actor_id);
            key.is_some_and(|key| signs(key, &proof.nonce, &proof.signature))
        });
        if actor.standing == ActorStanding::Signed && !proven && !sealed.erased {
            return Err(Error::Refused("no key in force signed for its actor".into()));
        }
        Ok(())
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
