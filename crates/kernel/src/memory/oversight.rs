//! Every agent's memories, for an operator. No agent's door may lead here, since private ones show.

use assize_record::Hash;
use assize_record::memory::{Memory, Promotion, Tier};
use serde::Serialize;

use super::petition::not_directly;
use super::{Life, Recollection};
use crate::journal::of_kind;
use crate::scan::Page;
use crate::{Error, Filed, Kernel, Result, Signer};

/// A memory, as an operator sees it.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Kept {
    /// What is served.
    #[serde(flatten)]
    pub now: Recollection,
    /// The entry that has its text, which is what an operator signs for.
    pub revision: Hash,
    /// Its workspace.
    pub workspace: String,
    /// No other agent may read it.
    pub private: bool,
    /// The tiers to which it can be promoted.
    pub can_rise_to: Vec<Tier>,
}

impl Kernel {
    /// The memories that are served and hold `words`, the last to change first.
    pub fn memories(&self, words: &str, before: Option<u64>) -> Result<Page<Kept>> {
        let (journal, words) = (self.journal(), words.to_lowercase());
        journal.page(&[of_kind::<Memory>()], before, |sealed| {
            let Some(last) = journal.memory(sealed.id)? else { return Ok(None) };
            if last.id != sealed.id || !last.life().is_served() {
                return Ok(None);
            }
            let text = journal.memory_text(&last, super::CONTENT)?.unwrap_or_default();
            let text = text.to_lowercase();
            let wanted = words.split_whitespace().all(|word| text.contains(word));
            wanted.then(|| self.kept(&last)).transpose()
        })
    }

    /// The memory to which the entry `id` belongs.
    pub fn memory(&self, id: &str) -> Result<Kept> {
        self.kept(&self.newest_of(id)?)
    }

    /// Promotes the `revision` that the operator read, whether or not an agent asked for that.
    pub fn promote_memory(
        &mut self,
        signer: &Signer,
        id: &str,
        revision: Hash,
        tier: Tier,
    ) -> Result<Filed<Memory>> {
        if tier == Tier::L5 {
            return Err(not_directly(tier));
        }
        let last = self.newest_of(id)?;
        last.check_served()?;
        self.check_grounds(&last.body.relies_on)?;
        self.raise(signer, Promotion { hold: None, memory: last.memory_id(), revision, tier })
    }

    fn newest_of(&self, id: &str) -> Result<Filed<Memory>> {
        let found = self.journal().memory(self.entry(id)?.id)?;
        found.ok_or_else(|| Error::Input(format!("{id} is not a memory")))
    }

    fn kept(&self, last: &Filed<Memory>) -> Result<Kept> {
        let now = self.recollection(last)?;
        let can_rise = matches!(now.state, Life::Fresh | Life::Stale) && !now.has_fallen();
        let tiers = [Tier::L3, Tier::L4, Tier::L6].into_iter();
        Ok(Kept {
            now,
            revision: last.revision(),
            workspace: last.body.workspace.clone(),
            private: last.body.private,
            can_rise_to: tiers.filter(|tier| can_rise && last.gains_by(*tier)).collect(),
        })
    }
}
