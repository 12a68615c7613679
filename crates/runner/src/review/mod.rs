//! What an operator reads before signing for a held action: what it would lose now.

mod loss;

use std::path::PathBuf;

use assize_gate::Constitution;
use assize_kernel::{Caller, Filed, Hold, Stakes};
use assize_record::body::Judgment;
use assize_record::error::{Error, Result};
use assize_record::{Action, Case, Reason, Step, drift};

use crate::conceal::exact_action;
use crate::handle::Runner;
use crate::organ::{Redefinition, redefinitions_of};
use crate::site::find_site;

/// A held action, looked at afresh.
#[derive(Debug)]
pub struct Review {
    /// What a signature covers.
    pub stakes: Stakes,
    /// The exact action, unmasked.
    pub action: Action,
    /// The action as it was sealed, with no secret. Anyone may be shown this one.
    pub masked: Action,
    /// How the tools that it calls differ from the pinned ones.
    pub redefinitions: Vec<Redefinition>,
    /// The case as its agent last proposed it or, once it is approved, as it is now.
    expected: Case,
}

impl Review {
    /// Whether it is on a client's machine, so that its facts are those that the client reported.
    pub fn is_reported(&self) -> bool {
        self.stakes.case.reported_by.is_some()
    }

    /// The agent that proposed it, in whose name it runs.
    pub fn caller(&self) -> Caller {
        let Hold { agent, session, purpose, cwd, .. } = self.stakes.hold.clone();
        Caller { agent, session, purpose, cwd: PathBuf::from(cwd) }
    }
}

impl Runner {
    /// Looks again at what a hold would lose.
    pub fn review(&self, hold: &Filed<Judgment>) -> Result<Review> {
        let journal = self.journal();
        let Filed { seq, body: mut latest, .. } = journal.latest(hold)?;
        let proposed = latest.case.clone();
        let case = &mut latest.case;
        let sealed = journal.attachment(seq, "action")?;
        let (action, constitution) = match case.reported_by {
            None => {
                let action = exact_action(self.machine(), case.action, sealed.clone())?;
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
                (action, self.kernel().constitution_with(project)?)
            }
        };
        let masked = serde_json::from_str(&sealed.unwrap_or_default())?;
        let redefinitions = redefinitions_of(journal, &case.calls)?;
        let stakes = journal.stakes(hold, latest, &constitution)?;
        let expected =
            if stakes.hold.approved_by.is_empty() { proposed } else { stakes.case.clone() };
        Ok(Review { stakes, action, masked, redefinitions, expected })
    }

    /// Puts today's facts in a held case. Returns the constitution that applies there now.
    fn look_again(
        &self,
        case: &mut Case,
        action: &Action,
        shown: &[Reason],
    ) -> Result<Constitution> {
        let site = find_site(self.machine(), case.cwd.as_ref())?;
        let constitution = self.constitution_at(&site)?;
        let proposed = case.clone();
        // The sealed effects, since the agent's variables may differ from the operator's.
        let effects = case.effects.drain(..).map(|seen| seen.effect).collect();
        let store = self.store_under(&constitution)?;
        case.effects = match action.steps.as_slice() {
            [Step::Undo(id)] => vec![self.undo_effect(id)?],
            _ => self.observe(&site, &store, &case.session, effects, None)?,
        };
        case.circumstances.changed = None;
        if drift::addressed(&proposed).next().is_none() {
            return Ok(constitution);
        }
        // A destination stays the one that was held. Only what would be lost there is new.
        let here = self.prepare_here(&proposed, action)?;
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
    fn prepare_here(&self, held: &Case, action: &Action) -> Result<Case> {
        let Case { agent, session, cwd, calls, circumstances, .. } = held.clone();
        let caller = Caller { agent, session, purpose: String::new(), cwd: cwd.into() };
        let (site, runner) = (find_site(self.machine(), &caller.cwd)?, circumstances.runner);
        Ok(self.prepare_at(&caller, site, action.clone(), Ok(calls), runner, None)?.case)
    }

    /// Refuses to run a held action from this process, unless it would do here what was held.
    pub fn check_runs_as_held(&self, review: &Review) -> Result<()> {
        let (held, id) = (&review.expected, review.stakes.hold.id.short());
        let fault = match drift::other_than_shown(held, &self.prepare_here(held, &review.action)?) {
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
}
