//! A hold of any kind, as a person reads it and says yes to it, at the terminal or in the portal. No
//! agent's door can lead here, since secrets show.

use assize_gate::Limits;
use assize_kernel::{Caller, Filed, Hold, HoldState, Kernel, OpenHold, Signer};
use assize_ledger::Sealed;
use assize_reason::acts::{ActDecision, ActReview, attest, review_act};
use assize_reason::encoder::LazyEncoder;
use assize_reason::erase::{Quote, forget};
use assize_reason::memory::{MemoryReview, StoredMemory, promote, review_memory};
use assize_record::act::{Branch, Reasoning, Signal};
use assize_record::body::{Approval, Grant, Statement};
use assize_record::error::{Error, Result};
use assize_record::memory::Tier;
use assize_record::{Action, Case, Executor, Ground, Hash, Step, canonical};
use assize_runner::{Redefinition, Review, Runner, judged_action, redefinitions_of};
use jiff::SignedDuration;
use serde::Serialize;

/// A longer action is not listed, and must be opened before it can be approved.
const LISTED_BYTES: usize = 4096;
const LISTED_LINES: usize = 30;

/// A hold, with all that a person must read before they answer.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct HoldView {
    /// The entry.
    pub id: Hash,
    /// The hold. None once it is over.
    pub hold: Option<Hold>,
    /// What is asked. None where that is not shown.
    pub matter: Option<HoldSubject>,
    /// The digest of what is shown, which a yes must name. None where no yes can be given.
    pub seen: Option<Hash>,
    /// Why no yes can be given.
    pub obstacle: Option<String>,
}

/// What a hold asks for.
#[derive(Debug, Serialize, schemars::JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum HoldSubject {
    /// To run an action.
    Action {
        /// The exact action.
        #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
        action: Action,
        /// The acts and claims that it rests on.
        grounds: Vec<Ground>,
        /// Each rule that a grant would lift, with all that it would then cover.
        grantable: Vec<(String, String)>,
        /// Whether it can be run in its agent's place.
        runnable: bool,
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
        memory: Box<StoredMemory>,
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
pub enum Assented {
    /// An action is signed for.
    Action(Signatures, Next),
    /// The act is committed.
    Attested(Box<ActDecision>),
    /// The memory with this id has risen.
    Promoted(Hash, Tier),
    /// The memory is erased, but for these quotes of it.
    Forgotten(Vec<Quote>),
}

/// What was sealed for an action.
pub enum Signatures {
    Approval(Box<Filed<Statement<Approval>>>),
    Grants(Vec<Filed<Statement<Grant>>>),
}

/// What becomes of an action that is signed for.
pub enum Next {
    /// It passes at its next proposal.
    Passes,
    /// It passes, and is to be run in this caller's name.
    Run(Caller, Box<Action>),
    /// It needs more signatures.
    StillWaits,
}

/// A page from before a denial must not overrule it.
fn as_shown(hold: &Hold, content: Hash) -> Hash {
    if hold.state == HoldState::Denied { Hash::of_parts(&[&content.0, b"denied"]) } else { content }
}

/// A host's read or call is of use only for what it gives its agent, and a client's runs there.
fn is_runnable(case: &Case, action: &Action) -> bool {
    let only_answers =
        !case.may_change() || action.steps.iter().any(|it| matches!(it, Step::Call { .. }));
    case.reported_by.is_none() && !(case.circumstances.runner == Executor::Host && only_answers)
}

impl Pending {
    /// Looks afresh at the hold `id`, and refuses `terms` that it cannot have.
    pub fn open(runner: &Runner, id: &str, terms: Terms, encoder: &LazyEncoder) -> Result<Self> {
        let kernel = runner.kernel();
        let pending = match kernel.journal().live_hold(id, &kernel.base_constitution()?.limits)? {
            OpenHold::Action(verdict) => Self::Action(runner.review(&verdict)?.into()),
            OpenHold::Act(refusal) => Self::Act(review_act(kernel, refusal, encoder)?.into()),
            OpenHold::Memory(petition) => Self::Memory(review_memory(kernel, petition)?.into()),
        };
        let fault = match &pending {
            Self::Act(_) | Self::Memory(_) if terms.run || terms.lifetime.is_some() => {
                "only an action can be run, or granted for a time; just approve it"
            }
            Self::Action(review) if terms.run && review.is_reported() => {
                "that action is on a client's machine, and runs there; just approve it"
            }
            Self::Action(review)
                if terms.run && !is_runnable(&review.stakes.case, &review.action) =>
            {
                "its agent would not get the result; just approve it, and its next try passes"
            }
            _ if terms.lifetime.is_some_and(|lifetime| !lifetime.is_positive()) => {
                "a grant lasts for some time, such as 1h"
            }
            Self::Action(review) => {
                terms.lifetime.map(|_| review.stakes.check_grantable()).transpose()?;
                terms.run.then(|| runner.check_runs_as_held(review)).transpose()?;
                return Ok(pending);
            }
            _ => return Ok(pending),
        };
        Err(Error::Input(fault.into()))
    }

    /// Its hold.
    pub fn hold(&self) -> &Hold {
        match self {
            Self::Action(review) => &review.stakes.hold,
            Self::Act(review) => &review.hold,
            Self::Memory(review) => &review.hold,
        }
    }

    /// The digest of what there is to read, which a yes from a page must name.
    pub fn digest(&self) -> Result<Hash> {
        let content = match self {
            Self::Action(review) => review.stakes.digest,
            Self::Act(review) => canonical::hash(&review.reasoning)?,
            Self::Memory(review) => review.memory.revision,
        };
        Ok(as_shown(self.hold(), content))
    }

    /// Signs a yes to what was read.
    pub fn sign(self, runner: &mut Runner, signer: &Signer, terms: Terms) -> Result<Assented> {
        let kernel = runner.kernel_mut();
        let review = match self {
            Self::Action(review) => *review,
            Self::Act(review) => {
                return Ok(Assented::Attested(attest(kernel, signer, *review)?.into()));
            }
            Self::Memory(review) => {
                let (id, revision) = (review.petition.memory, review.memory.revision);
                let Some(tier) = review.petition.promote_to else {
                    return Ok(Assented::Forgotten(forget(
                        kernel,
                        signer,
                        &id.to_string(),
                        revision,
                    )?));
                };
                let promoted = promote(kernel, signer, &review, tier)?;
                return Ok(Assented::Promoted(promoted.memory_id(), tier));
            }
        };
        let signatures = match terms.lifetime {
            Some(lifetime) => Signatures::Grants(kernel.grant(signer, &review.stakes, lifetime)?),
            None => Signatures::Approval(kernel.approve(signer, &review.stakes)?.into()),
        };
        let state = || {
            let (id, limits) = (review.stakes.hold.id, runner.kernel().base_constitution()?.limits);
            let hold = runner.journal().known(id)?;
            runner.journal().check_live(&hold, &limits)?;
            Ok::<_, Error>(runner.review(&hold)?.stakes.hold.state)
        };
        let next = match state() {
            Ok(HoldState::Waiting) => Next::StillWaits,
            // Its agent may already have run it, which is no fault unless we were to.
            state if terms.run => {
                // The person may have taken a while to sign.
                state.and(runner.check_runs_as_held(&review))?;
                Next::Run(review.caller(), review.action.into())
            }
            _ => Next::Passes,
        };
        Ok(Assented::Action(signatures, next))
    }
}

impl HoldView {
    /// Looks afresh at the hold `id`.
    pub fn open(runner: &Runner, id: &str, encoder: &LazyEncoder) -> Result<Self> {
        let pending = Pending::open(runner, id, Terms::default(), encoder);
        match pending.and_then(|pending| Self::of_pending(runner, pending)) {
            Err(Error::Input(fault)) => Err(Error::Input(fault)),
            // Whatever keeps it from being approved, it can still be read and denied.
            Err(obstacle) => {
                let (kernel, obstacle) = (runner.kernel(), Some(obstacle.to_string()));
                let sealed = kernel.entry(id)?;
                let listed = Self::listed(kernel, &sealed, &kernel.base_constitution()?.limits)?;
                Ok(Self { id: sealed.id, seen: None, obstacle, ..listed.unwrap_or_default() })
            }
            view => view,
        }
    }

    fn of_pending(runner: &Runner, pending: Pending) -> Result<Self> {
        let seen = Some(pending.digest()?);
        let (hold, subject) = match pending {
            Pending::Action(review) => {
                let grantable = review
                    .stakes
                    .grantable()
                    .map(|it| (it.rule.clone().unwrap_or_default(), it.to_string()));
                let (grantable, diff) = (grantable.collect(), runner.loss(&review)?);
                let Review { stakes, action, redefinitions, .. } = *review;
                let (runnable, grounds) = (is_runnable(&stakes.case, &action), stakes.case.grounds);
                let asked = HoldSubject::Action {
                    action,
                    grounds,
                    grantable,
                    runnable,
                    diff,
                    redefinitions,
                };
                (stakes.hold, asked)
            }
            Pending::Act(review) => {
                let ActReview { hold, branch, reasoning, signals, .. } = *review;
                (hold, HoldSubject::Act { branch, reasoning: reasoning.into(), signals })
            }
            Pending::Memory(review) => return Ok(Self::of_memory(*review)),
        };
        Ok(Self { id: hold.id, hold: Some(hold), matter: Some(subject), seen, obstacle: None })
    }

    /// A live hold as the ledger has it, with no fresh look at a workspace or an act.
    pub fn listed(kernel: &Kernel, sealed: &Sealed, limits: &Limits) -> Result<Option<Self>> {
        let journal = kernel.journal();
        let Some(open) = journal.opened_by(sealed, limits)? else { return Ok(None) };
        let (hold, stakes) = journal.describe(&open)?;
        let verdict = match open {
            OpenHold::Action(verdict) => journal.latest(&verdict)?,
            OpenHold::Act(_) => return Ok(Some(Self::of(hold, None))),
            OpenHold::Memory(it) => return Ok(Some(Self::of_memory(review_memory(kernel, it)?))),
        };
        let fits = journal.attachment(verdict.seq, "action")?.is_some_and(|json| {
            json.len() <= LISTED_BYTES && json.matches("\\n").count() <= LISTED_LINES
        });
        let Some(Ok(action)) = fits.then(|| judged_action(journal, &verdict)) else {
            return Ok(Some(Self::of(hold, None)));
        };
        let runnable = is_runnable(&verdict.body.case, &action);
        let ((grantable, diff), Case { grounds, calls, .. }) =
            (Default::default(), verdict.body.case);
        let redefinitions = redefinitions_of(journal, &calls)?;
        let subject =
            HoldSubject::Action { action, grounds, grantable, runnable, diff, redefinitions };
        Ok(Some(Self::of(hold, Some(subject).zip(stakes))))
    }

    /// Where its hold stands.
    pub fn state(&self) -> Option<HoldState> {
        self.hold.as_ref().map(|hold| hold.state)
    }

    fn of_memory(MemoryReview { hold, petition, memory }: MemoryReview) -> Self {
        let (seen, promote_to) = (memory.revision, petition.promote_to);
        Self::of(hold, Some((HoldSubject::Memory { promote_to, memory: memory.into() }, seen)))
    }

    fn of(hold: Hold, shown: Option<(HoldSubject, Hash)>) -> Self {
        let (matter, seen) =
            shown.map(|(matter, content)| (matter, as_shown(&hold, content))).unzip();
        Self { id: hold.id, hold: Some(hold), matter, seen, obstacle: None }
    }
}
