//! Holds: what waits for a person, and what the person answers.

use std::path::PathBuf;

use assize_gate::{Constitution, Held, Limits};
use assize_record::body::*;
use assize_record::{
    Action, Case, Consent, Ground, Hash, Lost, Reason, Step, Timestamp, Verdict, Veto,
};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::journal::{Chain, Journal, Tag, append, offset};
use crate::organ::Redefinition;
use crate::relay::Question;
use crate::roster::Roster;
use crate::{Caller, Error, Filed, Kernel, Result, Signer, drift};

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
}

/// What an operator sees before signing: a hold, with what it would lose now.
#[derive(Debug)]
pub struct Review {
    /// The hold, with fresh reasons. There are none if nothing is at stake any more.
    pub hold: Hold,
    /// The exact action, unmasked.
    pub action: Action,
    /// The action as it was sealed, with no secret. Anyone may be shown this one.
    pub masked: Action,
    /// The acts and claims that it rests on, as they stand now.
    pub grounds: Vec<Ground>,
    /// How the tools that it calls differ from the pinned ones.
    pub redefinitions: Vec<Redefinition>,
    /// A digest of the action and of all that is at stake, which is what an approval covers.
    pub stakes: Hash,
    pub(crate) workspace: String,
    pub(crate) lost: Vec<Lost>,
    held: Vec<Held>,
    /// The case as its agent last proposed it or, once it is approved, as it is now.
    expected: Case,
    action_hash: Hash,
    approval_seconds: u32,
}

impl Review {
    /// The rules and targets that a grant would cover. None if it could not say where it holds.
    pub fn grantable(&self) -> impl Iterator<Item = (&str, String)> {
        let held = self.held.iter().filter(|_| self.is_resolved());
        held.map(|held| (held.rule.as_str(), held.destination.of(&held.target)))
    }

    fn is_resolved(&self) -> bool {
        self.held.iter().all(|held| !held.destination.unresolved)
    }

    /// Refuses a grant that could not say where it holds.
    pub(crate) fn check_grantable(&self) -> Result<()> {
        let fault = "where this lands is not known ahead, so a grant could cover anything; \
            approve it once, or have the agent name the target";
        if self.is_resolved() { Ok(()) } else { Err(Error::Refused(fault.into())) }
    }

    /// Whether it is on a client's machine, so that its facts are those that the client reported.
    pub fn is_reported(&self) -> bool {
        crate::relay::is_distant(self.hold.cwd.as_ref())
    }

    /// The agent that proposed it, in whose name it runs.
    pub fn caller(&self) -> Caller {
        let Hold { agent, session, purpose, cwd, .. } = self.hold.clone();
        Caller { agent, session, purpose, cwd: PathBuf::from(cwd) }
    }
}

impl Journal<'_> {
    /// Whether a hold has neither lapsed nor been followed by a SEAL or a host's yes.
    pub fn is_live<B>(self, hold: &Filed<B>, limits: &Limits) -> Result<bool> {
        let fresh = offset(hold.time, limits.hold_seconds)? > Timestamp::now();
        Ok(fresh && !self.has(Tag::Settles(hold.id))?)
    }

    /// The live holds of one kind, oldest first.
    pub fn live_holds<B: Body>(self, limits: &Limits) -> Result<Vec<Filed<B>>> {
        let oldest = offset(Timestamp::now(), -i64::from(limits.hold_seconds))?;
        let mut live = Vec::new();
        for hold in self.since(Tag::AnyHold, oldest)?.into_iter().rev() {
            if self.is_live(&hold, limits)? {
                live.push(hold);
            }
        }
        Ok(live)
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
            if says.hold == hold && says.expires > Timestamp::now() {
                live.push(Consent { entry: id, operator, stakes: says.stakes });
            }
        }
        Ok((live, veto.map(|denial| Veto { entry: denial.id, note: denial.body.note })))
    }

    /// The live hold that `id` names: its own id, or that of a later verdict on it.
    fn live_hold(self, id: &str, limits: &Limits) -> Result<Filed<Judgment>> {
        let no_hold = || Error::Input(format!("{id} is not a hold; `assize holds` lists them"));
        let sealed = Some(self.entry(id)?).filter(|sealed| sealed.entry.kind == Judgment::KIND);
        let verdict = Filed::<Judgment>::of(sealed.ok_or_else(no_hold)?)?;
        let hold = match verdict.body.hold {
            Some(hold) => self.get(hold)?.ok_or_else(no_hold)?,
            None if verdict.body.verdict != Verdict::Hold => return Err(no_hold()),
            None if verdict.body.expires.is_some() => verdict,
            None => {
                let fault = "was only a check; `assize run` the command to queue a hold";
                return Err(Error::Input(format!("{id} {fault}")));
            }
        };
        self.check_live(&hold, limits).map(|()| hold)
    }

    pub fn check_live<B>(self, hold: &Filed<B>, limits: &Limits) -> Result<()> {
        let over = || format!("hold {} is over: it went ahead, or it lapsed", hold.id.short());
        if self.is_live(hold, limits)? { Ok(()) } else { Err(Error::Refused(over())) }
    }
}

impl Kernel {
    /// The holds that have not lapsed or gone ahead, oldest first.
    pub fn holds(&self) -> Result<Vec<Hold>> {
        if let Some(client) = &self.client {
            return client.ask(&Question::Holds);
        }
        let (journal, limits) = (self.journal(), self.base_constitution()?.limits);
        let mut holds = journal.held_acts(&limits)?;
        holds.extend(journal.held_memories(&limits)?);
        for hold in journal.live_holds(&limits)? {
            holds.push(self.as_held(&hold)?.0);
        }
        holds.sort_by_key(|hold| hold.time);
        Ok(holds)
    }

    /// A held action as it was last judged, with the answers and grounds that it has now, and the
    /// digest of its stakes. Unlike [`Kernel::review`], this does not look at the disk.
    pub(crate) fn as_held(&self, hold: &Filed<Judgment>) -> Result<(Hold, Hash)> {
        let journal = self.journal();
        let mut latest = journal.latest(hold)?.body;
        let constitution = journal.constitution(latest.constitution)?;
        (latest.case.approvals, latest.case.veto) = journal.answers(hold.id)?;
        latest.case.grants = journal.waivers(&latest.case)?;
        self.machine.reweigh(journal, &mut latest.case.grounds)?;
        Ok(describe(hold, latest, &constitution))
    }

    /// Looks again at what a hold would lose.
    pub fn review(&self, id: &str) -> Result<Review> {
        let journal = self.journal();
        let hold = journal.live_hold(id, &self.base_constitution()?.limits)?;
        let Filed { seq, body: mut latest, .. } = journal.latest(&hold)?;
        let proposed = latest.case.clone();
        let case = &mut latest.case;
        let sealed = journal.attachment(seq, "action")?;
        let (action, constitution) = match case.reported_by {
            None => {
                let action = self.machine.exact(case.action, sealed.clone())?;
                let constitution = self.look_again(case, &action, &latest.reasons)?;
                (action, constitution)
            }
            // Only the client has the disk and the secrets, so its last report is shown. If its
            // facts have changed since, the approval will not fit them.
            Some(_) => {
                let erased =
                    || Error::Refused("its text was erased; have it proposed again".into());
                let project = journal.constitution(latest.constitution)?.charter().project.clone();
                let action = serde_json::from_str(sealed.as_ref().ok_or_else(erased)?)?;
                (action, self.constitution_with(project)?)
            }
        };
        let masked = serde_json::from_str(&sealed.unwrap_or_default())?;
        journal.add_circumstances(case, &constitution.limits)?;
        self.machine.reweigh(journal, &mut case.grounds)?;
        let grounds = case.grounds.clone();
        // Judged with no answer or grant, so that the reasons show all that is at stake.
        (case.approvals, case.veto) = (Vec::new(), None);
        let grants = std::mem::take(&mut case.grants);
        let ruling = constitution.judge(case);
        if let (Verdict::Void, Some(reason)) = (ruling.verdict, ruling.reasons.first()) {
            return Err(Error::Refused(format!("no approval can let this through now. {reason}")));
        }
        if let Some(fallen) = grounds.iter().find(|ground| !ground.is_sound()) {
            let fallen = Ground::short(&fallen.id);
            return Err(Error::Refused(format!(
                "no approval can let this through now: it rests on {fallen}, which no longer \
                 stands (see `assize why {fallen}`). The agent can propose it again, citing an act \
                 that stands, and you can then approve that"
            )));
        }
        case.grants = grants;
        (case.approvals, case.veto) = journal.answers(hold.id)?;
        let (action_hash, workspace) = (case.action, case.place());
        let lost = case.effects.iter().flat_map(|seen| seen.facts.loss.items.clone()).collect();
        latest.reasons = ruling.reasons;
        let now = latest.case.clone();
        let hold = describe(&hold, latest, &constitution).0;
        Ok(Review {
            redefinitions: journal.redefinitions(&now.calls)?,
            expected: if hold.approved_by.is_empty() { proposed } else { now },
            hold,
            action,
            masked,
            grounds,
            held: ruling.held,
            stakes: ruling.stakes,
            action_hash,
            workspace,
            lost,
            approval_seconds: constitution.limits.approval_seconds,
        })
    }

    /// Puts today's facts in a held case. Returns the constitution that applies there now.
    fn look_again(
        &self,
        case: &mut Case,
        action: &Action,
        shown: &[Reason],
    ) -> Result<Constitution> {
        let site = self.machine.site(case.cwd.as_ref())?;
        let constitution = self.constitution_at(&site)?;
        let proposed = case.clone();
        // The sealed effects, since the agent's variables may differ from the operator's.
        let effects = case.effects.drain(..).map(|seen| seen.effect).collect();
        let store = self.snapshots(&constitution)?;
        case.effects = match action.steps.as_slice() {
            [Step::Undo(id)] => vec![self.undo_effect(id)?],
            _ => self.observe(&site, &store, &case.session, effects, None)?,
        };
        case.circumstances.changed = None;
        if drift::addressed(&proposed).next().is_none() {
            return Ok(constitution);
        }
        // A destination stays the one that was held. Only what would be lost there is new.
        let here = self.gather_here(&proposed, action)?;
        for (seen, held) in case.effects.iter_mut().zip(&proposed.effects) {
            if !held.facts.destination.is_empty() {
                seen.clone_from(
                    here.effects
                        .iter()
                        .find(|it| drift::identity(it) == drift::identity(held))
                        .unwrap_or(held),
                );
            }
        }
        let elsewhere = drift::moved(&proposed, &here).map(|change| {
            format!("Here and now it would land elsewhere, which a yes does not cover: {change}.")
        });
        let further =
            || drift::further_losses(shown, case).map(|it| format!("Since it was held, {it}."));
        case.circumstances.changed = elsewhere.or_else(further);
        Ok(constitution)
    }

    /// The case that a held action has now, with the variables of this process.
    fn gather_here(&self, held: &Case, action: &Action) -> Result<Case> {
        let Case { agent, session, cwd, calls, circumstances, .. } = held.clone();
        let caller = Caller { agent, session, purpose: String::new(), cwd: cwd.into() };
        let (site, runner) = (self.machine.site(&caller.cwd)?, circumstances.runner);
        Ok(self.gather_at(&caller, site, action.clone(), Ok(calls), runner, None)?.case)
    }

    /// Refuses to run a held action from this process, unless it would do here what was held.
    pub fn check_runs_as_held(&self, review: &Review) -> Result<()> {
        let (held, id) = (&review.expected, review.hold.id.short());
        let fault = match drift::other_than_shown(held, &self.gather_here(held, &review.action)?) {
            Some(change) => format!("from here it is not what was held: {change}"),
            None if drift::addressed(held).any(|seen| seen.facts.destination.unresolved) => {
                "where it lands is not known ahead, and may differ from here".into()
            }
            None => return Ok(()),
        };
        Err(Error::Refused(format!(
            "nothing was run, since {fault}. `assize approve {id}` signs only for what it shows, \
             and runs nothing"
        )))
    }

    /// Signs what was reviewed. It can then run once, while the stakes stay the same.
    pub fn approve(
        &mut self,
        signer: &Signer,
        review: &Review,
    ) -> Result<Filed<Statement<Approval>>> {
        let approval = Approval {
            hold: review.hold.id,
            action: review.action_hash,
            cwd: review.hold.cwd.clone(),
            shown: review.hold.reasons.clone(),
            stakes: review.stakes,
            expires: offset(Timestamp::now(), review.approval_seconds)?,
        };
        self.seal_signed(signer, &[Tag::About(review.hold.id)], approval)
    }

    /// Signs a grant for each rule and target that holds what was reviewed.
    pub fn grant(
        &mut self,
        signer: &Signer,
        review: &Review,
        lifetime: SignedDuration,
    ) -> Result<Vec<Filed<Statement<Grant>>>> {
        let expires = Timestamp::now().checked_add(lifetime)?;
        review.check_grantable()?;
        let sign = |Held { rule, target, destination, .. }| {
            let (hold, workspace) = (review.hold.id, review.workspace.clone());
            let grant = Grant { hold, rule, target, destination, workspace, expires };
            self.seal_signed(signer, &[Tag::Workspace(&review.workspace)], grant)
        };
        review.held.iter().cloned().map(sign).collect()
    }

    /// The grants that are in force.
    pub fn grants(&self) -> Result<Vec<Filed<Statement<Grant>>>> {
        self.journal().grants(None)
    }

    /// Ends a grant.
    pub fn revoke(&mut self, id: &str) -> Result<Hash> {
        let grant = self.journal().entry(id)?.id;
        if !self.grants()?.iter().any(|live| live.id == grant) {
            return Err(Error::Input(format!(
                "{id} is no grant in force; `assize holds` lists them"
            )));
        }
        let tags = [Tag::About(grant)];
        self.ledger.write(|tx| append(tx, Chain::Kernel, &tags, Revocation { grant }, &[]))?;
        Ok(grant)
    }

    /// Refuses a hold. The agent gets `note` when it tries again.
    pub fn deny(&mut self, id: &str, note: &str) -> Result<Hash> {
        let (limits, note) = (self.base_constitution()?.limits, self.note(note)?);
        self.ledger.write(|tx| {
            let journal = Journal(tx.reader());
            let hold = match (journal.held_act(id, &limits)?, journal.held_memory(id, &limits)?) {
                (Some(act), _) => act.id,
                (_, Some((petition, _))) => petition.id,
                (None, None) => journal.live_hold(id, &limits)?.id,
            };
            let earlier = journal.answers(hold)?.1.filter(|_| note.is_empty());
            let note = earlier.map_or(note, |veto| veto.note);
            append(tx, Chain::Kernel, &[Tag::About(hold)], Denial { hold, note }, &[])?;
            Ok(hold)
        })
    }
}

fn describe(hold: &Filed<Judgment>, latest: Judgment, constitution: &Constitution) -> (Hold, Hash) {
    let Judgment { summary, purpose, case, reasons, .. } = latest;
    let ruling = constitution.judge(&case);
    let state = match ruling.verdict {
        Verdict::Void if case.veto.is_some() => HoldState::Denied,
        _ if !case.grounds.iter().all(Ground::is_sound) => HoldState::Fallen,
        Verdict::Seal | Verdict::Sabar => HoldState::Approved,
        Verdict::Hold | Verdict::Void => HoldState::Waiting,
    };
    let cwd = case.folder();
    let current = case.approvals.into_iter().filter(|approval| approval.stakes == ruling.stakes);
    let hold = Hold {
        id: hold.id,
        time: hold.time,
        state,
        summary,
        agent: case.agent,
        session: case.session,
        purpose,
        cwd,
        reasons,
        approved_by: current.map(|approval| approval.operator).collect(),
    };
    (hold, ruling.stakes)
}
