//! Where a memory stands. A hold on one is over once that has changed, so the kernel must know.

use assize_record::error::Result;
use assize_record::memory::{Event, Memory, Petition, Tier};
use assize_record::{Hash, Timestamp};
use serde::Serialize;

use crate::journal::{Filed, Journal, Tag};

/// Where a memory stands in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Life {
    /// Within its lifetime.
    Fresh,
    /// Past its lifetime, and still served.
    Stale,
    /// Past its lifetime, and no longer served.
    Expired,
    /// Another memory that says the same is served in its place.
    Merged,
    /// Its text is erased.
    Forgotten,
}

impl Life {
    /// Whether a recall can give it.
    pub fn is_served(self) -> bool {
        matches!(self, Self::Fresh | Self::Stale)
    }
}

impl Filed<Memory> {
    /// The id of the memory to which this entry belongs.
    pub fn memory_id(&self) -> Hash {
        self.body.memory.unwrap_or(self.id)
    }

    /// The event in short. Any agent can read the log, so it leaves out what the memory says.
    pub(crate) fn summary(&self) -> String {
        let Memory { tier, event, by, .. } = &self.body;
        let event = format!("{event:?}").to_lowercase();
        format!("{} in {tier}, {event} by {by}", self.memory_id().short())
    }

    /// The entry that has its text.
    pub fn revision(&self) -> Hash {
        self.body.revision.unwrap_or(self.id)
    }

    /// Where it stands at the time `now`.
    pub fn life(&self, now: Timestamp) -> Life {
        let over = self.body.expires.is_some_and(|expires| expires <= now);
        match self.body.event {
            Event::Forgotten => Life::Forgotten,
            Event::Merged => Life::Merged,
            Event::Expired => Life::Expired,
            _ if over && self.body.tier.is_passing() => Life::Expired,
            _ if over => Life::Stale,
            _ => Life::Fresh,
        }
    }

    /// Whether a promotion would change it. One in L4 that has gone stale can be signed for again.
    pub fn gains_by(&self, to: Tier, now: Timestamp) -> bool {
        to > self.body.tier || (to, self.body.tier, self.life(now)) == (Tier::L4, to, Life::Stale)
    }
}

impl Journal<'_> {
    /// The newest entry of the memory to which the entry `id` belongs.
    pub fn memory(self, id: Hash) -> Result<Option<Filed<Memory>>> {
        let Some(entry) = self.get::<Memory>(id)? else { return Ok(None) };
        Ok(Some(self.last(Tag::Memory(entry.memory_id()))?.unwrap_or(entry)))
    }

    /// The memory that a request is about, unless what it asks no longer applies.
    pub fn petitioned(self, petition: &Petition) -> Result<Option<Filed<Memory>>> {
        Ok(self.memory(petition.memory)?.filter(|last| {
            match (last.life(self.now()), petition.promote_to) {
                (Life::Forgotten, _) | (Life::Merged, Some(_)) => false,
                (_, Some(to)) => {
                    last.revision() == petition.revision && last.gains_by(to, self.now())
                }
                (_, None) => true,
            }
        }))
    }
}
