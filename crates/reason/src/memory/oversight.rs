//! What takes an operator: to read every agent's memories, and to promote or forget one. An agent can
//! only ask, with a hold. No agent's door may give a [`StoredMemory`], since private ones show.

use assize_gate::claims_personhood;
use assize_kernel::{
    Caller, Chain, Filed, Hold, Journal, Kernel, Life, OpenHold, Page, Signer, Tag, Tx, of_kind,
};
use assize_record::Hash;
use assize_record::body::Denial;
use assize_record::error::{Error, Result};
use assize_record::memory::{Event, Memory, Petition, Promotion, Tier};
use serde::Serialize;

use super::recall::{Recollection, check_grounds, recollection_of};
use super::{
    CONTENT, check_served, expiry, history_of, memory_text, next_event, open_memory, reader_of,
    seal,
};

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

/// The memories whose texts are stored, served or not, and hold `words`, the last to change first.
pub fn memories(kernel: &Kernel, words: &str, before: Option<u64>) -> Result<Page<StoredMemory>> {
    let (journal, words) = (kernel.journal(), words.to_lowercase());
    journal.page(&[of_kind::<Memory>()], before, |sealed| {
        let Some(last) = journal.memory(sealed.id)? else { return Ok(None) };
        if last.id != sealed.id || last.life(kernel.now()) == Life::Forgotten {
            return Ok(None);
        }
        let text = memory_text(journal, &last, super::CONTENT)?.unwrap_or_default();
        let text = text.to_lowercase();
        let wanted = words.split_whitespace().all(|word| text.contains(word));
        wanted.then(|| kept_of(kernel, &last)).transpose()
    })
}

/// The memory to which the entry `id` belongs.
pub(crate) fn kept_memory(kernel: &Kernel, id: &str) -> Result<StoredMemory> {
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

/// Where a request stands.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Petitioned {
    /// It waits for an operator.
    Held {
        /// The hold.
        hold_id: Hash,
    },
    /// An operator refused it.
    Denied {
        /// The hold.
        hold_id: Hash,
        /// What they said.
        note: String,
    },
    /// The memory is in that tier.
    Promoted,
    /// The memory is erased.
    Forgotten,
}

/// What an operator reads before answering a request.
pub struct MemoryReview {
    /// The hold.
    pub hold: Hold,
    /// What is asked.
    pub petition: Petition,
    /// The memory.
    pub memory: StoredMemory,
}

/// Why no agent writes to a tier above L3.
pub(super) fn not_directly(tier: Tier) -> Error {
    Error::Refused(match tier {
        Tier::L5 => "L5 holds the committed acts alone; reason it out as an act, or use L3".into(),
        _ => format!("F13 Sovereign: {tier} takes an operator; remember it in L3, then promote it"),
    })
}

/// Asks to promote a memory: by default to the next tier that can take it.
pub fn ask_to_promote(
    kernel: &mut Kernel,
    caller: &Caller,
    id: &str,
    to: Option<Tier>,
) -> Result<Petitioned> {
    let journal = kernel.journal();
    let last = open_memory(journal, &reader_of(kernel, caller)?, id)?;
    check_served(&last, kernel.now())?;
    check_grounds(kernel, &last.body.relies_on)?;
    let from = last.body.tier;
    let to = to.unwrap_or(match from {
        Tier::L1 => Tier::L2,
        Tier::L2 => Tier::L3,
        Tier::L3 => Tier::L4,
        _ => Tier::L6,
    });
    if to == Tier::L5 {
        return Err(not_directly(to));
    }
    if to < from {
        return Err(Error::Input(format!("it is in {from}, and promote moves only upward")));
    }
    if !last.gains_by(to, kernel.now()) {
        return Ok(Petitioned::Promoted);
    }
    let text = memory_text(journal, &last, CONTENT)?.unwrap_or_default();
    if let Some(reason) = claims_personhood(&text) {
        return Err(Error::Refused(reason.to_string()));
    }
    file_petition(kernel, caller, &last, Some(to))
}

/// Asks to erase a memory, with all its revisions.
pub fn ask_to_forget(kernel: &mut Kernel, caller: &Caller, id: &str) -> Result<Petitioned> {
    match open_memory(kernel.journal(), &reader_of(kernel, caller)?, id)? {
        last if last.life(kernel.now()) == Life::Forgotten => Ok(Petitioned::Forgotten),
        last => file_petition(kernel, caller, &last, None),
    }
}

fn file_petition(
    kernel: &mut Kernel,
    caller: &Caller,
    last: &Filed<Memory>,
    promote_to: Option<Tier>,
) -> Result<Petitioned> {
    let (memory, revision) = (last.memory_id(), last.revision());
    let same = serde_json::json!([memory, promote_to, promote_to.and(Some(revision))]);
    let same = Tag::Hold(Hash::of(same.to_string()));
    let (limits, workspace) =
        (kernel.base_constitution()?.limits, reader_of(kernel, caller)?.workspace);
    let (agent, session) = (caller.agent.clone(), caller.session.clone());
    let petition = Petition { memory, revision, promote_to, agent, session, workspace };
    kernel.write(|tx| {
        let journal = tx.journal();
        journal.check_not_stopped()?;
        if let Some(hold) = journal.last::<Petition>(same)?
            && journal.is_live(&hold, &limits)?
        {
            return Ok(match journal.last::<Denial>(Tag::About(hold.id))? {
                Some(denial) => Petitioned::Denied { hold_id: hold.id, note: denial.body.note },
                None => Petitioned::Held { hold_id: hold.id },
            });
        }
        let tags = [Tag::AnyHold, same, Tag::Session(&caller.session)];
        let hold = tx.append(Chain::Agent(&caller.agent), &tags, petition, &[])?;
        Ok(Petitioned::Held { hold_id: hold.id })
    })
}

/// Opens a request.
pub fn review_memory(kernel: &Kernel, petition: Filed<Petition>) -> Result<MemoryReview> {
    let memory = kept_memory(kernel, &petition.body.memory.to_string())?;
    let (hold, _) = kernel.journal().describe(&OpenHold::Memory(petition.clone()))?;
    Ok(MemoryReview { hold, petition: petition.body, memory })
}

/// Signs for the text that was reviewed, and moves it up to `tier`.
pub fn promote(
    kernel: &mut Kernel,
    signer: &Signer,
    review: &MemoryReview,
    tier: Tier,
) -> Result<Filed<Memory>> {
    check_grounds(kernel, &review.memory.now.relies_on)?;
    let Petition { memory, revision, .. } = review.petition;
    raise(kernel, signer, Promotion { hold: Some(review.hold.id), memory, revision, tier })
}

fn raise(kernel: &mut Kernel, signer: &Signer, promotion: Promotion) -> Result<Filed<Memory>> {
    let Promotion { hold, memory, revision, tier } = promotion;
    let (signed, limits) = (kernel.sign(signer, promotion)?, kernel.base_constitution()?.limits);
    kernel.write(|tx| {
        let journal = tx.journal();
        hold.map(|hold| journal.live_hold(&hold.to_string(), &limits)).transpose()?;
        let same = |last: &Filed<Memory>| {
            let gone = matches!(last.life(journal.now()), Life::Forgotten | Life::Merged);
            !gone && last.revision() == revision && last.gains_by(tier, journal.now())
        };
        let last = journal.memory(memory)?.filter(same).ok_or_else(|| {
            let fault = "has changed since you read it, or is that high already";
            Error::Refused(format!("memory {} {fault}", memory.short()))
        })?;
        let mut promoted =
            Memory { tier, ..next_event(&last, Event::Promoted, &signed.statement.operator) };
        promoted.truth_class = tier.signed_class().unwrap_or(promoted.truth_class);
        promoted.expires = expiry(journal, &promoted)?;
        let tags = hold.map(|hold| vec![Tag::About(hold), Tag::Settles(hold)]).unwrap_or_default();
        promoted.sanction = Some(tx.append_signed(&tags, signed)?.id);
        seal(tx, promoted, &[], &[])
    })
}

/// Seals that an operator's signature, the entry `order`, has erased this memory.
pub(crate) fn seal_forgotten(
    entry: &Filed<Memory>,
    tx: &mut Tx<'_, '_>,
    operator: &str,
    order: Hash,
) -> Result<()> {
    if entry.life(tx.journal().now()) != Life::Forgotten {
        let forgotten = next_event(entry, Event::Forgotten, operator);
        seal(tx, Memory { sanction: Some(order), ..forgotten }, &[], &[])?;
    }
    Ok(())
}

/// The entries of a memory, and of the duplicates that were merged into it.
pub(crate) fn with_duplicates(
    journal: Journal<'_>,
    memory: Hash,
) -> Result<Vec<Vec<Filed<Memory>>>> {
    let (mut histories, mut wanted) = (Vec::new(), vec![memory]);
    while let Some(memory) = wanted.pop() {
        histories.push(history_of(journal, memory)?);
        wanted.extend(journal.all::<Memory>(Tag::About(memory))?.iter().map(Filed::memory_id));
    }
    Ok(histories)
}
