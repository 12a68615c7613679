//! Runs a plan, one step at a time, each through the ordinary judge and forge.

use assize_gate::{BlastRadius, Reversibility, Weighing};
use assize_record::body::{Judgment, Receipt};
use assize_record::plan::PlanStep;
use assize_record::{Ending, Hash, Verdict};

use super::course::{Course, step_tag};
use super::{PlanView, StepState, Ties};
use crate::journal::{Chain, Journal, Tag, append};
use crate::{Caller, Cancel, Decision, Done, Error, Kernel, Order, Proposal, Result};

/// What became of a plan's next step.
pub enum Advance {
    /// There is none.
    Finished,
    /// It did not get SEAL.
    Stopped(Box<Decision>),
    /// It ran, and may have failed.
    Ran(Box<Done>),
}

impl Kernel {
    /// Judges the next step of an approved plan on today's facts and, on SEAL, runs it.
    pub fn advance_plan(
        &mut self,
        caller: &Caller,
        id: &str,
        ties: Ties<'_>,
        cancel: &Cancel,
    ) -> Result<Advance> {
        let course = self.settled_course(caller, id)?;
        let Some(step) = course.remaining().first() else { return Ok(Advance::Finished) };
        if !course.approved {
            let version = course.version.body.version;
            return Err(Error::Refused(format!(
                "version {version} of that plan is not approved; call arif_think with plan_approve"
            )));
        }
        course.check_idle()?;
        self.check_ties(caller, ties)?;
        let order = |verdict: Hash| Order {
            verdict: verdict.to_string(),
            cancel: cancel.clone(),
            ..Order::default()
        };
        if let (StepState::Failed, Some(failed)) = (course.state, course.attempt) {
            self.check_repeatable(&course, failed)?;
        }
        // A verdict that was refused unspent may carry a person's approval, which works once.
        let unspent = course.attempt.filter(|verdict| {
            self.validate(caller, order(*verdict)).is_ok_and(|now| now.verdict == Verdict::Seal)
        });
        let verdict = match unspent {
            Some(verdict) => verdict,
            None => {
                let mut declared = course.version.body.declared.clone();
                declared.retain(|name, _| name == "evidence");
                let proposal = Proposal { declared, ..self.action_of(*step)?.into() };
                let decision = self.judge(caller, proposal)?;
                if decision.verdict != Verdict::Seal {
                    return Ok(Advance::Stopped(decision.into()));
                }
                self.assign(caller, &course, decision.id)?;
                decision.id
            }
        };
        match self.forge_tied(caller, order(verdict), ties) {
            Ok(done) => Ok(Advance::Ran(done.into())),
            Err(Error::Refused(fault)) => {
                let step = course.done.len() + 1;
                Err(Error::Refused(format!("the plan stopped before step {step}: {fault}")))
            }
            Err(error) => Err(error),
        }
    }

    /// A plan as it stands, with no new verdicts.
    pub fn plan_progress(&self, caller: &Caller, id: &str) -> Result<PlanView> {
        let course = self.course(caller, id)?;
        self.journal().view(&course, course.remaining())
    }

    /// The plan, once a step whose process has died has its receipt.
    pub(super) fn settled_course(&mut self, caller: &Caller, id: &str) -> Result<Course> {
        let course = self.course(caller, id)?;
        if course.state != StepState::Running {
            return Ok(course);
        }
        let site = self.machine.site(&caller.cwd)?;
        let store = self.snapshots(&self.constitution_at(&site)?)?;
        self.close_abandoned(&store, &crate::root(&site)?, None, |_| false)?;
        self.course(caller, id)
    }

    /// Makes `verdict` the only one on which the next step can run.
    fn assign(&mut self, caller: &Caller, course: &Course, verdict: Hash) -> Result<()> {
        let (version, step) = (course.version.id, course.done.len());
        let summary =
            format!("step {} of {} runs on {}", step + 1, course.id.short(), verdict.short());
        self.ledger.write(|tx| {
            Journal(tx.reader()).check_unchanged(course)?;
            let mut tags = vec![Tag::Session(&caller.session)];
            tags.extend([step_tag(version, step)].into_iter().chain(course.unspent()));
            let entry = PlanStep { summary, version, step, verdict };
            append(tx, Chain::Agent(&caller.agent), &tags, entry, &[]).map(drop)
        })
    }

    /// A step that failed is tried again only where the first try cannot have done anything lasting.
    fn check_repeatable(&self, course: &Course, failed: Hash) -> Result<()> {
        let ending = self.journal().last::<Receipt>(Tag::Action(failed))?.map(|it| it.body.ending);
        let Judgment { case, declared, .. } = self.journal().verdict(failed)?.body;
        let contained = Weighing::of(&case, &declared).is_some_and(|it| {
            it.blast_radius <= BlastRadius::Session
                && it.reversibility_level != Reversibility::Irreversible
        });
        if contained && ending != Some(Ending::Unreported) {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "step {} failed, and may have done a part of its work that no undo reaches; check what \
             it did, then list it again or replace it with refactor_plan",
            course.done.len() + 1
        )))
    }
}
