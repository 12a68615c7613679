//! What an agent can only ask for: to promote a memory, or to forget it. Each request is a hold.

use assize_gate::{Limits, claims_personhood};
use assize_ledger::Tx;
use assize_record::Hash;
use assize_record::body::Denial;
use assize_record::memory::{Event, Memory, Petition, Promotion, Tier};
use serde::Serialize;

use super::{CONTENT, Life, Recollection, seal};
use crate::journal::{Chain, Journal, Tag, append};
use crate::{Caller, Error, Filed, Hold, HoldState, Kernel, Result, Signer};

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
    pub memory: Recollection,
}

/// Why no agent writes to a tier above L3.
pub(super) fn not_directly(tier: Tier) -> Error {
    Error::Refused(match tier {
        Tier::L5 => "L5 holds the committed acts alone; reason it out as an act, or use L3".into(),
        _ => format!("F13 Sovereign: {tier} takes an operator; remember it in L3, then promote it"),
    })
}

impl Kernel {
    /// Asks to promote a memory: by default to the next tier that can take it.
    pub fn ask_to_promote(
        &mut self,
        caller: &Caller,
        id: &str,
        to: Option<Tier>,
    ) -> Result<Petitioned> {
        let journal = self.journal();
        let last = journal.open_memory(&self.reader(caller)?, id)?;
        last.check_served()?;
        self.check_grounds(&last.body.relies_on)?;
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
        if !last.gains_by(to) {
            return Ok(Petitioned::Promoted);
        }
        let text = journal.memory_text(&last, CONTENT)?.unwrap_or_default();
        if let Some(reason) = claims_personhood(&text) {
            return Err(Error::Refused(reason.to_string()));
        }
        self.petition(caller, &last, Some(to))
    }

    /// Asks to erase a memory, with all its revisions.
    pub fn ask_to_forget(&mut self, caller: &Caller, id: &str) -> Result<Petitioned> {
        match self.journal().open_memory(&self.reader(caller)?, id)? {
            last if last.life() == Life::Forgotten => Ok(Petitioned::Forgotten),
            last => self.petition(caller, &last, None),
        }
    }

    fn petition(
        &mut self,
        caller: &Caller,
        last: &Filed<Memory>,
        promote_to: Option<Tier>,
    ) -> Result<Petitioned> {
        let (memory, revision) = (last.memory_id(), last.revision());
        let same = serde_json::json!([memory, promote_to, promote_to.and(Some(revision))]);
        let same = Tag::Hold(Hash::of(same.to_string()));
        let (limits, workspace) =
            (self.base_constitution()?.limits, self.reader(caller)?.workspace);
        let (agent, session) = (caller.agent.clone(), caller.session.clone());
        let petition = Petition { memory, revision, promote_to, agent, session, workspace };
        self.ledger.write(|tx| {
            let journal = Journal(tx.reader());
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
            let hold = append(tx, Chain::Agent(&caller.agent), &tags, petition, &[])?;
            Ok(Petitioned::Held { hold_id: hold.id })
        })
    }

    /// Opens the request that `id` names. None where that is another kind of entry.
    pub(crate) fn review_memory(&self, id: &str) -> Result<Option<MemoryReview>> {
        let (journal, limits) = (self.journal(), self.base_constitution()?.limits);
        let Some((petition, last)) = journal.held_memory(id, &limits)? else { return Ok(None) };
        let (hold, memory) = (journal.describe_petition(&petition)?, self.recollection(&last)?);
        Ok(Some(MemoryReview { hold, petition: petition.body, memory }))
    }

    /// Signs for the text that was reviewed, and moves it up to `tier`.
    pub fn promote(
        &mut self,
        signer: &Signer,
        review: &MemoryReview,
        tier: Tier,
    ) -> Result<Filed<Memory>> {
        self.check_grounds(&review.memory.relies_on)?;
        let Petition { memory, revision, .. } = review.petition;
        self.raise(signer, Promotion { hold: Some(review.hold.id), memory, revision, tier })
    }

    pub(super) fn raise(&mut self, signer: &Signer, promotion: Promotion) -> Result<Filed<Memory>> {
        let Promotion { hold, memory, revision, tier } = promotion;
        let (signed, limits) = (self.sign(signer, promotion)?, self.base_constitution()?.limits);
        self.ledger.write(|tx| {
            let journal = Journal(tx.reader());
            hold.map(|hold| journal.held_memory(&hold.to_string(), &limits)).transpose()?;
            let same = |last: &Filed<Memory>| {
                let gone = matches!(last.life(), Life::Forgotten | Life::Merged);
                !gone && last.revision() == revision && last.gains_by(tier)
            };
            let last = journal.memory(memory)?.filter(same).ok_or_else(|| {
                let fault = "has changed since you read it, or is that high already";
                Error::Refused(format!("memory {} {fault}", memory.short()))
            })?;
            let operator = journal.roster()?.check(signed.clone())?.operator;
            let mut promoted = Memory { tier, ..last.then(Event::Promoted, &operator) };
            promoted.truth_class = tier.signed_class().unwrap_or(promoted.truth_class);
            promoted.expires = journal.expiry(&promoted)?;
            let tags =
                hold.map(|hold| vec![Tag::About(hold), Tag::Settles(hold)]).unwrap_or_default();
            promoted.sanction = Some(append(tx, Chain::Kernel, &tags, signed, &[])?.id);
            seal(tx, promoted, &[], &[])
        })
    }
}

impl Filed<Memory> {
    /// Whether a promotion would change it. One in L4 that has gone stale can be signed for again.
    pub(super) fn gains_by(&self, to: Tier) -> bool {
        to > self.body.tier || (to, self.body.tier, self.life()) == (Tier::L4, to, Life::Stale)
    }

    /// Seals that an operator's signature, the entry `order`, has erased this memory.
    pub(crate) fn forget(&self, tx: &mut Tx<'_>, operator: &str, order: Hash) -> Result<()> {
        if self.life() != Life::Forgotten {
            let forgotten = self.then(Event::Forgotten, operator);
            seal(tx, Memory { sanction: Some(order), ..forgotten }, &[], &[])?;
        }
        Ok(())
    }
}

impl Journal<'_> {
    /// The live request that `id` names, with its memory, if it names a request at all.
    pub(crate) fn held_memory(
        self,
        id: &str,
        limits: &Limits,
    ) -> Result<Option<(Filed<Petition>, Filed<Memory>)>> {
        let Some(petition) = Filed::<Petition>::if_kind(&self.entry(id)?)? else { return Ok(None) };
        self.check_live(&petition, limits)?;
        let last = self.petitioned(&petition.body)?.ok_or_else(moot)?;
        Ok(Some((petition, last)))
    }

    /// The requests that wait for an operator or were denied, oldest first.
    pub(super) fn petitions(self, limits: &Limits) -> Result<Vec<Filed<Petition>>> {
        let mut live = Vec::new();
        for petition in self.live_holds::<Petition>(limits)? {
            if self.petitioned(&petition.body)?.is_some() {
                live.push(petition);
            }
        }
        Ok(live)
    }

    pub(crate) fn held_memories(self, limits: &Limits) -> Result<Vec<Hold>> {
        self.petitions(limits)?.iter().map(|petition| self.describe_petition(petition)).collect()
    }

    /// The entries of a memory, and of the duplicates that were merged into it.
    pub(crate) fn with_duplicates(self, memory: Hash) -> Result<Vec<Vec<Filed<Memory>>>> {
        let (mut histories, mut wanted) = (Vec::new(), vec![memory]);
        while let Some(memory) = wanted.pop() {
            histories.push(self.history(memory)?);
            wanted.extend(self.all::<Memory>(Tag::About(memory))?.iter().map(Filed::memory_id));
        }
        Ok(histories)
    }

    /// The memory that a request is about, unless what it asks no longer applies.
    pub(crate) fn petitioned(self, petition: &Petition) -> Result<Option<Filed<Memory>>> {
        Ok(self.memory(petition.memory)?.filter(|last| match (last.life(), petition.promote_to) {
            (Life::Forgotten, _) | (Life::Merged, Some(_)) => false,
            (_, Some(to)) => last.revision() == petition.revision && last.gains_by(to),
            (_, None) => true,
        }))
    }

    pub(crate) fn describe_petition(
        self,
        Filed { id, time, body, .. }: &Filed<Petition>,
    ) -> Result<Hold> {
        let denied = self.last::<Denial>(Tag::About(*id))?.is_some();
        Ok(Hold {
            id: *id,
            time: *time,
            state: if denied { HoldState::Denied } else { HoldState::Waiting },
            summary: body.summary(),
            agent: body.agent.clone(),
            session: body.session.clone(),
            cwd: body.workspace.clone(),
            ..Hold::default()
        })
    }
}

fn moot() -> Error {
    Error::Refused("that hold is over: the memory has since been changed or forgotten".into())
}
