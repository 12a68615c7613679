//! Checks, in a whole record, that nothing was promoted or erased without an operator.

use std::collections::HashMap;

use assize_ledger::Sealed;
use assize_record::Hash;
use assize_record::memory::{Erase, Event, Memory, Promotion, Tier};
use serde::Deserialize;

use crate::{Error, Filed, Result};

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
