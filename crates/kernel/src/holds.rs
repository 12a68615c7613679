//! Holds: what waits for a person, and what the person answers.
//!
//! The kernel knows a hold as an id, a digest of its stakes and its answers. What a person reads
//! before answering comes from the runner, or from the reasoning machine.

use std::time::Duration;

use assize_gate::{Constitution, Held, Limits, Ruling};
use assize_ledger::{Query, Sealed};
use assize_record::act::Refusal;
use assize_record::body::*;
use assize_record::error::{Error, Result};
use assize_record::memory::Petition;
use assize_record::{Case, Consent, Ground, Hash, Lifted, Reason, Timestamp, Verdict, Veto};
use serde::{Deserialize, Serialize};

use crate::handle::Kernel;
use crate::identity::{Roster, Signer};
use crate::journal::{Chain, Filed, Journal, Tag, offset, tagged};

/// A proposal that was held.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Hold {
    /// The hold's id.
    pub id: Hash,
    /// When it was first held.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// Where it stands.
    pub state: HoldState,
    /// The action, in short.
    pub summary: String,
    /// Who proposed it.
    pub agent: String,
    /// In which session.
    pub session: String,
    /// What they said that it is for.
    pub purpose: String,
    /// In which folder: `MACHINE:/PATH` if a client reported it.
    pub cwd: String,
    /// Why it is held.
    pub reasons: Vec<Reason>,
    /// The operators who have approved it as it stands.
    pub approved_by: Vec<String>,
}

/// Where a hold stands.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum HoldState {
    /// It needs a person.
    #[default]
    Waiting,
    /// Its next proposal passes, once.
    Approved,
    /// A person refused it.
    Denied,
    /// A claim that it rests on has fallen, so no approval can let it through.
    Fallen,
    /// Its agent's token is revoked, so no approval can let it through.
    Revoked,
    /// Nothing is at stake any more.
    Moot,
}

/// The entry that opened a hold.
pub enum OpenHold {
    /// A verdict on an action.
    Action(Box<Filed<Judgment>>),
    /// The refusal of an act that a person must read.
    Act(Filed<Refusal>),
    /// A request to promote or forget a memory.
    Memory(Filed<Petition>),
}

impl OpenHold {
    /// The hold's id.
    pub fn id(&self) -> Hash {
        match self {
            Self::Action(verdict) => verdict.id,
            Self::Act(Filed { id, .. }) | Self::Memory(Filed { id, .. }) => *id,
        }
    }
}

/// The tag of each denial of an action in this workspace.
pub(crate) fn denied_in(place: &str) -> Tag<'static> {
    Tag::Keyed("denied", Hash::of(place))
}

/// A held action, judged again on fresh facts. It is what an operator signs for.
#[derive(Debug)]
pub struct Stakes {
    /// The hold, with fresh reasons. There are none if nothing is at stake any more.
    pub hold: Hold,
    /// A digest of the action and of all that is at stake, which is what an approval covers.
    pub digest: Hash,
    /// The case as it is now.
    pub case: Case,
    held: Vec<Held>,
    approval_seconds: u32,
}

impl Stakes {
    /// What grants would lift. Nothing if they could not say where they hold.
    pub fn grantable(&self) -> impl Iterator<Item = Lifted> {
        let held = self.held.iter().filter(|_| self.check_grantable().is_ok());
        held.cloned().map(|Held { rule, target, destination, .. }| Lifted {
            rule: Some(rule),
            target: Some(target),
            destination,
            ..Lifted::default()
        })
    }

    /// Refuses a grant that could not say where it holds.
    pub fn check_grantable(&self) -> Result<()> {
        let fault = "where this lands is not known ahead, so a grant could cover anything; \
            approve it once, or have the agent name the target";
        let resolved = self.held.iter().all(|held| !held.destination.unresolved);
        if resolved { Ok(()) } else { Err(Error::Refused(fault.into())) }
    }
}

impl Journal<'_> {
    /// Whether a hold has neither lapsed, nor been closed, nor been followed by a SEAL or a host's yes.
    pub fn is_live<B>(self, hold: &Filed<B>, limits: &Limits) -> Result<bool> {
        let fresh = offset(hold.time, limits.hold_seconds)? > self.now();
        Ok(fresh && !self.has(Tag::Settles(hold.id))?)
    }

    /// The last verdict on a hold's proposal, whose effects are the ones that a retry will have.
    pub fn latest(self, hold: &Filed<Judgment>) -> Result<Filed<Judgment>> {
        Ok(self.last(Tag::About(hold.id))?.unwrap_or_else(|| hold.clone()))
    }

    /// A hold's live approvals, or its denial. The later answer stands.
    pub fn answers(self, hold: Hash) -> Result<(Vec<Consent>, Option<Veto>)> {
        let denial = self.last::<Denial>(Tag::About(hold))?;
        let since = denial.as_ref().map_or(0, |denial| denial.seq);
        let mut approvals = self.after::<Signed<Approval>>(Tag::About(hold), since)?;
        let roster = if approvals.is_empty() { Roster::default() } else { self.roster()? };
        approvals.retain(|approval| !roster.has_removed(&approval.body.statement.operator));
        let veto = denial.filter(|_| approvals.is_empty());
        let mut live = Vec::new();
        for Filed { id, body, .. } in approvals {
            let Statement { operator, says, .. } = roster.check(body)?;
            if says.hold == hold && says.expires > self.now() {
                live.push(Consent { entry: id, operator, stakes: says.stakes });
            }
        }
        Ok((live, veto.map(|denial| Veto { entry: denial.id, note: denial.body.note })))
    }

    /// Whether the token of a hold's agent has been revoked since.
    pub(crate) fn is_revoked(self, hold: &Filed<Judgment>) -> Result<bool> {
        Ok(!self.after::<Dismissal>(Tag::Identity(&hold.body.case.agent), hold.seq)?.is_empty())
    }

    /// Refuses a hold that is over.
    pub fn check_live<B>(self, hold: &Filed<B>, limits: &Limits) -> Result<()> {
        if self.is_live(hold, limits)? {
            return Ok(());
        }
        let why = match self.last::<Closure>(Tag::Settles(hold.id))? {
            Some(closure) if closure.body.is_moot => "nothing was at stake any more",
            Some(_) => "it was dismissed",
            None => "it went ahead, or it lapsed",
        };
        Err(Error::Refused(format!("hold {} is over: {why}", hold.id.short())))
    }

    /// The live hold that `id` names: its own id or, for an action, that of a later verdict on it.
    pub fn live_hold(self, id: &str, limits: &Limits) -> Result<OpenHold> {
        let no_hold = || Error::Input(format!("{id} is not a hold; `assize holds` lists them"));
        let sealed = self.entry(id)?;
        if let Some(refusal) = self.typed::<Refusal>(&sealed)? {
            if refusal.body.verdict != Verdict::Hold {
                let fault = "which no person can lift; start a new turn";
                return Err(Error::Refused(format!(
                    "that act got {}, {fault}",
                    refusal.body.verdict
                )));
            }
            return self.check_live(&refusal, limits).map(|()| OpenHold::Act(refusal));
        }
        if let Some(petition) = self.typed::<Petition>(&sealed)? {
            self.check_live(&petition, limits)?;
            let moot = "that hold is over: the memory has since been changed or forgotten";
            self.petitioned(&petition.body)?.ok_or_else(|| Error::Refused(moot.into()))?;
            return Ok(OpenHold::Memory(petition));
        }
        if sealed.entry.kind != Judgment::KIND || sealed.erased {
            return Err(no_hold());
        }
        let verdict = self.known::<Judgment>(sealed.id)?;
        let hold = match verdict.body.hold {
            Some(hold) => self.get(hold)?.ok_or_else(no_hold)?,
            None if verdict.body.verdict != Verdict::Hold => return Err(no_hold()),
            None if verdict.body.expires.is_some() => verdict,
            None => {
                let fault = "was only a check; `assize run` the command to queue a hold";
                return Err(Error::Input(format!("{id} {fault}")));
            }
        };
        self.check_live(&hold, limits).map(|()| OpenHold::Action(hold.into()))
    }

    /// The hold that an entry opened, if it is live and this home can read it.
    pub fn opened_by(self, sealed: &Sealed, limits: &Limits) -> Result<Option<OpenHold>> {
        let opens = sealed.entry.tags.contains(&Tag::AnyHold.to_string());
        if !opens || !self.is_live(&Filed::at(sealed, ()), limits)? {
            return Ok(None);
        }
        if let Some(petition) = self.typed::<Petition>(sealed)? {
            return Ok(self.petitioned(&petition.body)?.map(|_| OpenHold::Memory(petition)));
        }
        let action = self.typed(sealed)?.map(|verdict| OpenHold::Action(Box::new(verdict)));
        Ok(action.or(self.typed(sealed)?.map(OpenHold::Act)))
    }

    /// The query for the entries that opened a hold, as far back as one can be live.
    pub fn recent_holds(self, limits: &Limits) -> Result<Query> {
        let oldest = offset(self.now(), -i64::from(limits.hold_seconds))?;
        Ok(Query { after: self.size_at(oldest)?.checked_sub(1), ..tagged(Some(Tag::AnyHold)) })
    }

    /// The live holds, oldest first. It goes by their own times alone, so that no other entry from a
    /// wrong clock hides one.
    pub fn live_holds(self, limits: &Limits) -> Result<Vec<OpenHold>> {
        let (oldest, mut live) = (offset(self.now(), -i64::from(limits.hold_seconds))?, Vec::new());
        self.scan(&[tagged(Some(Tag::AnyHold))], None, Duration::MAX, |sealed| {
            live.extend(self.opened_by(sealed, limits)?);
            Ok(sealed.entry.time >= oldest)
        })?;
        live.reverse();
        Ok(live)
    }

    /// A hold as the ledger has it, with the answers and grounds that it has now. For an action, the
    /// digest of its stakes as it was last judged.
    pub fn describe(self, hold: &OpenHold) -> Result<(Hold, Option<Hash>)> {
        let unread = |id, time| {
            let denied = self.last::<Denial>(Tag::About(id))?.is_some();
            let state = if denied { HoldState::Denied } else { HoldState::Waiting };
            Ok::<_, Error>(Hold { id, time, state, ..Hold::default() })
        };
        let hold = match hold {
            OpenHold::Action(hold) => {
                let Filed { seq, body: mut latest, .. } = self.latest(hold)?;
                let constitution = self.constitution(latest.constitution)?;
                latest.case.grants = self.waivers(&latest.case)?;
                self.reweigh(&mut latest.case.grounds)?;
                let stakes = self.answered(hold, latest, Some(seq), &constitution)?;
                return Ok((stakes.hold, Some(stakes.digest)));
            }
            // Agents can list holds, so this says neither what the act is nor why it is held.
            OpenHold::Act(Filed { id, time, body, .. }) => {
                let summary = "a reasoning act that a person must read".into();
                Hold { summary, agent: body.agent.clone(), ..unread(*id, *time)? }
            }
            OpenHold::Memory(Filed { id, time, body, .. }) => {
                let Petition { agent, session, workspace: cwd, .. } = body.clone();
                Hold { summary: body.summary(), agent, session, cwd, ..unread(*id, *time)? }
            }
        };
        Ok((hold, None))
    }

    /// Where a held action stands, given its `latest` case and the answers to it. An approval after the
    /// entry `judged_at` was signed for newer facts than that has, and so counts.
    pub(crate) fn answered(
        self,
        hold: &Filed<Judgment>,
        Judgment { summary, purpose, mut case, reasons, .. }: Judgment,
        judged_at: Option<u64>,
        constitution: &Constitution,
    ) -> Result<Stakes> {
        (case.approvals, case.veto) = self.answers(hold.id)?;
        if let (Some(seq), Some(newest)) = (judged_at, case.approvals.first().cloned())
            && self.entry(&newest.entry.to_string())?.entry.seq > seq
        {
            let sealed = constitution.judge(&case).stakes;
            case.approvals
                .iter_mut()
                .filter(|it| it.stakes == newest.stakes)
                .for_each(|it| it.stakes = sealed);
        }
        let Ruling { verdict, stakes: digest, held, .. } = constitution.judge(&case);
        let state = match verdict {
            Verdict::Void if case.veto.is_some() => HoldState::Denied,
            _ if self.is_revoked(hold)? => HoldState::Revoked,
            _ if !case.grounds.iter().all(Ground::is_sound) => HoldState::Fallen,
            Verdict::Seal | Verdict::Sabar if held.is_empty() => HoldState::Moot,
            Verdict::Seal | Verdict::Sabar => HoldState::Approved,
            Verdict::Hold | Verdict::Void => HoldState::Waiting,
        };
        let current = case.approvals.iter().filter(|approval| approval.stakes == digest);
        let hold = Hold {
            id: hold.id,
            time: hold.time,
            state,
            summary,
            agent: case.agent.clone(),
            session: case.session.clone(),
            purpose,
            cwd: case.folder(),
            reasons,
            approved_by: current.map(|approval| approval.operator.clone()).collect(),
        };
        let approval_seconds = constitution.limits.approval_seconds;
        Ok(Stakes { hold, digest, case, held, approval_seconds })
    }
}

impl Kernel {
    /// The holds that have not lapsed or gone ahead, oldest first.
    pub fn holds(&self) -> Result<Vec<Hold>> {
        let holds = self.journal().live_holds(&self.base_constitution()?.limits)?;
        holds.iter().map(|hold| Ok(self.journal().describe(hold)?.0)).collect()
    }

    /// Signs for these stakes. The action can then run once, while they stay the same.
    pub fn approve(
        &mut self,
        signer: &Signer,
        stakes: &Stakes,
    ) -> Result<Filed<Statement<Approval>>> {
        let Stakes { hold, digest, case, approval_seconds, .. } = stakes;
        let approval = Approval {
            hold: hold.id,
            action: case.action,
            cwd: hold.cwd.clone(),
            shown: hold.reasons.clone(),
            stakes: *digest,
            expires: offset(self.now(), *approval_seconds)?,
        };
        self.seal_signed(signer, &[Tag::About(hold.id)], approval)
    }

    /// Refuses a hold. The agent gets `note` when it tries again.
    pub fn deny(&mut self, id: &str, note: &str) -> Result<Hash> {
        let (limits, note) = (self.base_constitution()?.limits, self.note(note)?);
        self.write(|tx| {
            let open = tx.journal().live_hold(id, &limits)?;
            let (hold, mut tags) = (open.id(), vec![Tag::About(open.id())]);
            if let OpenHold::Action(verdict) = &open {
                tags.push(denied_in(&verdict.body.case.place()));
            }
            let earlier = tx.journal().answers(hold)?.1.filter(|_| note.is_empty());
            let note = earlier.map_or(note, |veto| veto.note);
            tx.append(Chain::Kernel, &tags, Denial { hold, note }, &[])?;
            Ok(hold)
        })
    }

    /// Ends a hold with no answer, since a person dismisses it or it `is_moot`.
    pub fn close_hold(&mut self, id: &str, is_moot: bool) -> Result<Hash> {
        let limits = self.base_constitution()?.limits;
        self.write(|tx| {
            let hold = tx.journal().live_hold(id, &limits)?.id();
            let tags = [Tag::Settles(hold), Tag::About(hold)];
            tx.append(Chain::Kernel, &tags, Closure { hold, is_moot }, &[]).map(|_| hold)
        })
    }
}
