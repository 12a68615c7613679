//! A hold of any kind, as a person reads it and says yes to it.

use assize_gate::Limits;
use assize_ledger::Sealed;
use assize_record::act::{Branch, Reasoning, Refusal, Signal};
use assize_record::body::Judgment;
use assize_record::memory::{Petition, Tier};
use assize_record::{Action, Ground, Hash, canonical};
use jiff::SignedDuration;
use serde::Serialize;

use super::check_seen;

use crate::journal::Tag;
use crate::organ::Redefinition;
use crate::{
    ActReview, Caller, Error, Filed, Hold, HoldState, Kept, Kernel, LazyEncoder, MemoryReview,
    Quote, Result, Review, Signer,
};

/// A longer action is not listed, and must be opened before it can be approved.
const LISTED_BYTES: usize = 4096;
const LISTED_LINES: usize = 30;

/// A hold, with all that a person must read before they answer.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Docket {
    /// The entry.
    pub id: Hash,
    /// The hold. None once it is over.
    pub hold: Option<Hold>,
    /// What is asked. None where that is not shown.
    pub matter: Option<Matter>,
    /// The digest of what is shown, which a yes must name. None where no yes can be given.
    pub seen: Option<Hash>,
    /// Why no yes can be given.
    pub obstacle: Option<String>,
}

/// What a hold asks for.
#[derive(Debug, Serialize, schemars::JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Matter {
    /// To run an action.
    Action {
        /// The exact action.
        #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
        action: Action,
        /// The acts and claims that it rests on.
        grounds: Vec<Ground>,
        /// Each rule and target that a grant would cover.
        grantable: Vec<(String, String)>,
        /// What it would lose or overwrite, as a diff.
        diff: String,
        /// How the tools that it calls differ from the pinned ones.
        redefinitions: Vec<Redefinition>,
    },
    /// To commit an act.
    Act {
        /// Why it was held.
        branch: Branch,
        /// The act.
        #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
        reasoning: Box<Reasoning>,
        /// Its evidence.
        #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
        signals: Vec<Signal>,
    },
    /// To promote a memory, or with no tier to forget it.
    Memory {
        /// The tier.
        promote_to: Option<Tier>,
        /// The memory.
        memory: Box<Kept>,
    },
}

/// What a person's yes asks for, beyond one pass at the next proposal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    /// The action is to run now.
    pub run: bool,
    /// They grant it for this long, and not just once.
    pub lifetime: Option<SignedDuration>,
}

/// A hold, looked at afresh and ready to sign.
pub enum Pending {
    /// An action to approve or grant.
    Action(Box<Review>),
    /// An act to attest.
    Act(Box<ActReview>),
    /// A memory to promote or forget.
    Memory(Box<MemoryReview>),
}

/// What a yes came to.
#[derive(Debug)]
pub enum Assented {
    /// The action passes at its next proposal.
    Approved,
    /// The action passes, and is to be run in this caller's name.
    ToRun(Caller, Action),
    /// The action needs more signatures.
    StillWaits,
    /// The act is committed, with this id.
    Attested(Hash),
    /// The memory has risen.
    Promoted(Tier),
    /// The memory is erased, but for these quotes of it.
    Forgotten(Vec<Quote>),
}

impl Docket {
    /// Where its hold stands.
    pub fn state(&self) -> Option<HoldState> {
        self.hold.as_ref().map(|hold| hold.state)
    }

    fn of(hold: Hold, matter: Matter, seen: Hash) -> Self {
        Self {
            id: hold.id,
            hold: Some(hold),
            matter: Some(matter),
            seen: Some(seen),
            obstacle: None,
        }
    }
}

impl Kernel {
    /// Looks afresh at the hold `id`.
    pub fn docket(&self, id: &str, encoder: &LazyEncoder) -> Result<Docket> {
        match self.open_docket(id, encoder) {
            Err(Error::Input(fault)) => Err(Error::Input(fault)),
            // Whatever keeps it from being approved, it can still be read and denied.
            Err(obstacle) => {
                let sealed = self.entry(id)?;
                let listed = self.listed(&sealed, &self.base_constitution()?.limits)?;
                let obstacle = Some(obstacle.to_string());
                Ok(Docket { id: sealed.id, seen: None, obstacle, ..listed.unwrap_or_default() })
            }
            docket => docket,
        }
    }

    /// Looks afresh at the hold `id`, and refuses `terms` that it cannot have.
    pub fn pending(&self, id: &str, terms: Terms, encoder: &LazyEncoder) -> Result<Pending> {
        let pending = if let Some(review) = self.review_act(id, encoder)? {
            Pending::Act(review.into())
        } else if let Some(review) = self.review_memory(id)? {
            Pending::Memory(review.into())
        } else {
            Pending::Action(self.review(id)?.into())
        };
        let fault = match &pending {
            Pending::Act(_) | Pending::Memory(_) if terms.run || terms.lifetime.is_some() => {
                "only an action can be run, or granted for a time; just approve it"
            }
            Pending::Action(review) if terms.run && review.is_reported() => {
                "that action is on a client's machine, and runs there; just approve it"
            }
            _ if terms.lifetime.is_some_and(|lifetime| !lifetime.is_positive()) => {
                "a grant lasts for some time, such as 1h"
            }
            Pending::Action(review) => {
                terms.lifetime.map(|_| review.check_grantable()).transpose()?;
                terms.run.then(|| self.check_runs_as_held(review)).transpose()?;
                return Ok(pending);
            }
            _ => return Ok(pending),
        };
        Err(Error::Input(fault.into()))
    }

    fn open_docket(&self, id: &str, encoder: &LazyEncoder) -> Result<Docket> {
        let review = match self.pending(id, Terms::default(), encoder)? {
            Pending::Action(review) => *review,
            Pending::Act(review) => {
                let seen = canonical::hash(&review.reasoning)?;
                let (branch, reasoning) = (review.branch, review.reasoning.into());
                let matter = Matter::Act { branch, reasoning, signals: review.signals };
                return Ok(Docket::of(review.hold, matter, seen));
            }
            Pending::Memory(review) => return self.memory_docket(review.hold, &review.petition),
        };
        let grantable = review.grantable().map(|(rule, target)| (rule.into(), target));
        let (grantable, diff) = (grantable.collect(), self.loss(&review)?);
        let Review { hold, action, grounds, redefinitions, stakes, .. } = review;
        let matter = Matter::Action { action, grounds, grantable, diff, redefinitions };
        Ok(Docket::of(hold, matter, stakes))
    }

    /// A live hold as the ledger has it, with no fresh look at a workspace or an act.
    pub(super) fn listed(&self, sealed: &Sealed, limits: &Limits) -> Result<Option<Docket>> {
        let (journal, Sealed { id, entry }) = (self.journal(), sealed);
        let opens = entry.tags.contains(&Tag::AnyHold.to_string());
        let place = Filed { id: *id, seq: entry.seq, time: entry.time, body: () };
        if !opens || !journal.is_live(&place, limits)? {
            return Ok(None);
        }
        let unread = |hold| Docket { id: *id, hold: Some(hold), ..Docket::default() };
        if let Some(refusal) = Filed::<Refusal>::if_kind(sealed)? {
            return Ok(Some(unread(journal.describe_act(&refusal)?)));
        }
        if let Some(petition) = Filed::<Petition>::if_kind(sealed)? {
            let applies = journal.petitioned(&petition.body)?.is_some();
            let hold = journal.describe_petition(&petition)?;
            return applies.then(|| self.memory_docket(hold, &petition.body)).transpose();
        }
        let Some(verdict) = Filed::<Judgment>::if_kind(sealed)? else { return Ok(None) };
        let (hold, stakes) = self.as_held(&verdict)?;
        let Filed { seq, body: Judgment { case, .. }, .. } = journal.latest(&verdict)?;
        let text = journal.attachment(seq, "action")?;
        let fits = text.as_ref().is_some_and(|json| {
            json.len() <= LISTED_BYTES && json.matches("\\n").count() <= LISTED_LINES
        });
        let Some(Ok(action)) = fits.then(|| self.machine.exact(case.action, text)) else {
            return Ok(Some(unread(hold)));
        };
        let (grantable, diff) = Default::default();
        let redefinitions = journal.redefinitions(&case.calls)?;
        let matter =
            Matter::Action { action, grounds: case.grounds, grantable, diff, redefinitions };
        Ok(Some(Docket::of(hold, matter, stakes)))
    }

    fn memory_docket(&self, hold: Hold, petition: &Petition) -> Result<Docket> {
        let memory = Box::new(self.memory(&petition.memory.to_string())?);
        let seen = memory.revision;
        Ok(Docket::of(hold, Matter::Memory { promote_to: petition.promote_to, memory }, seen))
    }

    /// Signs a yes to the hold `id`, if `seen` is still the digest of what there is to read.
    pub fn assent(
        &mut self,
        signer: &Signer,
        id: &str,
        seen: Hash,
        terms: Terms,
        encoder: &LazyEncoder,
    ) -> Result<Assented> {
        let review = match self.pending(id, terms, encoder)? {
            Pending::Action(review) => *review,
            Pending::Act(review) => {
                check_seen(seen, canonical::hash(&review.reasoning)?)?;
                return Ok(Assented::Attested(self.attest(signer, *review)?.id));
            }
            Pending::Memory(review) => {
                let Some(tier) = review.petition.promote_to else {
                    let memory = review.petition.memory.to_string();
                    return self.forget(signer, &memory, seen).map(Assented::Forgotten);
                };
                check_seen(seen, review.petition.revision)?;
                return self.promote(signer, &review, tier).map(|_| Assented::Promoted(tier));
            }
        };
        check_seen(seen, review.stakes)?;
        match terms.lifetime {
            Some(lifetime) => self.grant(signer, &review, lifetime).map(drop)?,
            None => self.approve(signer, &review).map(drop)?,
        }
        Ok(match self.review(id).map(|now| now.hold.state) {
            Ok(HoldState::Waiting) => Assented::StillWaits,
            Ok(_) if terms.run => {
                self.check_runs_as_held(&review)?;
                Assented::ToRun(review.caller(), review.action)
            }
            // It is signed, and its agent may already have run it.
            _ => Assented::Approved,
        })
    }

    /// Erases a memory, if its text is still the `revision` that the operator read. Returns the
    /// entries that quote it.
    pub fn forget(&mut self, signer: &Signer, id: &str, revision: Hash) -> Result<Vec<Quote>> {
        let erasure = self.plan_erasure(id)?;
        check_seen(revision, self.memory(id)?.revision)?;
        self.erase(signer, &erasure).map(|_| erasure.quotes)
    }
}
