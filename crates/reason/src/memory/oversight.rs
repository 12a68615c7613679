//! Every agent's memories, for an operator. No agent's door may lead here, since private ones show.

use assize_kernel::{Filed, Kernel, Life, Page, Signer, of_kind};
use assize_record::Hash;
use assize_record::error::{Error, Result};
use assize_record::memory::{Memory, Promotion, Tier};
use serde::Serialize;

use super::petition::{not_directly, raise};
use super::recall::{Recollection, check_grounds, recollection_of};
use super::{check_served, memory_text};

/// A memory, as an operator sees it.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct StoredMemory {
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

/// The memories that are served and hold `words`, the last to change first.
pub fn memories(kernel: &Kernel, words: &str, before: Option<u64>) -> Result<Page<StoredMemory>> {
    let (journal, words) = (kernel.journal(), words.to_lowercase());
    journal.page(&[of_kind::<Memory>()], before, |sealed| {
        let Some(last) = journal.memory(sealed.id)? else { return Ok(None) };
        if last.id != sealed.id || !last.life(kernel.now()).is_served() {
            return Ok(None);
        }
        let text = memory_text(journal, &last, super::CONTENT)?.unwrap_or_default();
        let text = text.to_lowercase();
        let wanted = words.split_whitespace().all(|word| text.contains(word));
        wanted.then(|| kept_of(kernel, &last)).transpose()
    })
}

/// The memory to which the entry `id` belongs.
pub fn kept_memory(kernel: &Kernel, id: &str) -> Result<StoredMemory> {
    kept_of(kernel, &newest_of(kernel, id)?)
}

/// Promotes the `revision` that the operator read, whether or not an agent asked for that.
pub fn promote_memory(
    kernel: &mut Kernel,
    signer: &Signer,
    id: &str,
    revision: Hash,
    tier: Tier,
) -> Result<Filed<Memory>> {
    if tier == Tier::L5 {
        return Err(not_directly(tier));
    }
    let last = newest_of(kernel, id)?;
    check_served(&last, kernel.now())?;
    check_grounds(kernel, &last.body.relies_on)?;
    raise(kernel, signer, Promotion { hold: None, memory: last.memory_id(), revision, tier })
}

fn newest_of(kernel: &Kernel, id: &str) -> Result<Filed<Memory>> {
    let found = kernel.journal().memory(kernel.entry(id)?.id)?;
    found.ok_or_else(|| Error::Input(format!("{id} is not a memory")))
}

fn kept_of(kernel: &Kernel, last: &Filed<Memory>) -> Result<StoredMemory> {
    let now = recollection_of(kernel, last)?;
    let can_rise = matches!(now.state, Life::Fresh | Life::Stale) && !now.has_fallen();
    let tiers = [Tier::L3, Tier::L4, Tier::L6].into_iter();
    Ok(StoredMemory {
        now,
        revision: last.revision(),
        workspace: last.body.workspace.clone(),
        private: last.body.private,
        can_rise_to: tiers.filter(|tier| can_rise && last.gains_by(*tier, kernel.now())).collect(),
    })
}
