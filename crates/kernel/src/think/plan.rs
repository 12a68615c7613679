//! Plans: versions in the ledger, with a verdict for each step. Those verdicts only inform. A step
//! is judged afresh when its time comes (`run.rs`).

use std::collections::HashSet;

use assize_record::body::Declared;
use assize_record::plan::{PLAN_STEPS, Plan, PlanApproval};
use assize_record::{Action, Effect, Form, Hash, Step, Verdict, limits};

use super::course::Course;
use super::{PlanState, PlanView, StepView};
use crate::error::{in_a_row, within};
use crate::gather::Matter;
use crate::journal::{Chain, Journal, Tag, append};
use crate::judge::{self, Filing, Use};
use crate::{Caller, Error, Kernel, Preview, Result, spell};

/// A new version of a plan, as its author gives it.
#[derive(Clone, Debug, Default)]
pub struct Outline<'a> {
    /// What it is for. A later version may leave that as it was.
    pub goal: &'a str,
    /// Any background.
    pub context: &'a str,
    /// Its steps. In a later version, those that are done may be repeated first, or left out.
    pub steps: Vec<Action>,
    /// The model that drafted them.
    pub model: Option<String>,
    /// Further arguments, for the record. Each step rests on the acts in their `evidence`.
    pub declared: Declared,
}

impl Kernel {
    /// Seals a plan or, given its `id`, a further version, which has to be approved anew.
    pub fn plan(
        &mut self,
        caller: &Caller,
        id: Option<&str>,
        outline: Outline<'_>,
    ) -> Result<PlanView> {
        let Outline { goal, context, mut steps, model, declared } = outline;
        within("query", goal, limits::NOTE_BYTES)?;
        within("context", context, limits::NOTE_BYTES)?;
        self.journal().check_not_stopped()?;
        let earlier = id.map(|id| self.settled_course(caller, id)).transpose()?;
        let mask = self.machine.mask_for_prose(&caller.cwd);
        let (mut verdicts, mut declared) = (Vec::new(), mask.declared(declared)?);
        if let Some(earlier) = &earlier {
            earlier.check_idle()?;
            verdicts.clone_from(&earlier.done);
            let repeated = self.repeated(&earlier.done, &steps)?;
            steps.drain(..repeated);
            declared = earlier.version.body.declared.clone().into_iter().chain(declared).collect();
        }
        let done = verdicts.len();
        if !(1..=PLAN_STEPS).contains(&(done + steps.len())) {
            return Err(Error::Input(format!("a plan has 1 to {PLAN_STEPS} steps")));
        }
        verdicts.extend(self.foresee(caller, steps, &declared)?);
        let version = earlier.as_ref().map_or(1, |earlier| earlier.version.body.version + 1);
        let plan = Plan {
            summary: format!("version {version}, of {} steps", verdicts.len()),
            plan: earlier.as_ref().map(|earlier| earlier.id),
            version,
            agent: caller.agent.clone(),
            cwd: spell(&caller.cwd)?,
            steps: verdicts,
            done,
            model,
            declared,
        };
        let kept = earlier.as_ref().map(|it| self.journal().attachment(it.version.seq, "goal"));
        let goal = match goal.trim() {
            "" => kept.transpose()?.flatten().unwrap_or_default(),
            goal => mask.text(goal),
        };
        let texts = [("goal", &*goal), ("context", &mask.text(context))];
        let course = self.ledger.write(|tx| {
            let mut tags = vec![Tag::Session(&caller.session)];
            if let Some(earlier) = &earlier {
                Journal(tx.reader()).check_unchanged(earlier)?;
                tags.extend([Tag::About(earlier.id)].into_iter().chain(earlier.unspent()));
            }
            let entry = append(tx, Chain::Agent(&caller.agent), &tags, plan, &texts)?;
            Journal(tx.reader()).course(entry.body.plan.unwrap_or(entry.id))
        })?;
        self.journal().view(&course, course.remaining())
    }

    /// Judges the steps that remain on today's facts.
    pub fn review_plan(&mut self, caller: &Caller, id: &str) -> Result<PlanView> {
        let course = self.course(caller, id)?;
        let verdicts = self.foresee_rest(caller, &course)?;
        self.journal().view(&course, &verdicts)
    }

    /// Records that the agent means to run the newest version. A step that is held stays held.
    pub fn approve_plan(&mut self, caller: &Caller, id: &str) -> Result<PlanView> {
        let course = self.course(caller, id)?;
        let verdicts = self.foresee_rest(caller, &course)?;
        let view = self.journal().view(&course, &verdicts)?;
        let barred = |step: &&StepView| matches!(step.verdict, Verdict::Sabar | Verdict::Void);
        if let Some(StepView { step, verdict, reasons, .. }) = view.steps.iter().find(barred) {
            let reasons = in_a_row(reasons);
            return Err(Error::Refused(format!(
                "step {step} gets {verdict}, so mend the plan with refactor_plan.{reasons}"
            )));
        }
        if view.status != PlanState::Proposed {
            return Ok(view);
        }
        let (version, number) = (course.version.id, view.version);
        let summary =
            format!("{} means to run version {number} of {}", caller.agent, course.id.short());
        self.ledger.write(|tx| {
            Journal(tx.reader()).check_unchanged(&course)?;
            let tags = [Tag::About(version), Tag::Session(&caller.session)];
            let approval = PlanApproval { summary, version, verdicts };
            append(tx, Chain::Agent(&caller.agent), &tags, approval, &[])
        })?;
        Ok(PlanView { status: PlanState::Approved, ..view })
    }

    /// Rehearses, as one action, the remaining steps up to the first that would not be sealed.
    pub fn rehearse_plan(
        &mut self,
        caller: &Caller,
        id: &str,
    ) -> Result<(PlanView, Option<Preview>)> {
        let course = self.course(caller, id)?;
        let verdicts = self.foresee_rest(caller, &course)?;
        let view = self.journal().view(&course, &verdicts)?;
        let mut joined: Option<Action> = None;
        for (step, verdict) in view.steps.iter().skip(course.done.len()).zip(course.remaining()) {
            let action = self.action_of(*verdict)?;
            if step.verdict != Verdict::Seal || undoes(&action) {
                break;
            }
            joined = Some(match joined {
                Some(before) => then(&before, &action),
                None => action,
            });
        }
        Ok((view, joined.map(|action| self.dry_run(caller, action.into())).transpose()?))
    }

    /// The caller's plan with this id, or with a version that has it.
    pub(super) fn course(&self, caller: &Caller, id: &str) -> Result<Course> {
        let journal = self.journal();
        let plan = journal.named::<Plan>(id)?;
        let Some(plan) = plan.filter(|plan| plan.body.agent == caller.agent) else {
            return Err(Error::Input(
                "plan_id is no plan of yours; make one with mode plan".into(),
            ));
        };
        if caller.cwd != std::path::Path::new(&plan.body.cwd) {
            let cwd = plan.body.cwd;
            return Err(Error::Refused(format!("that plan is for {cwd}; open a session there")));
        }
        let course = journal.course(plan.body.plan.unwrap_or(plan.id))?;
        // Each use of a plan seals its steps anew, in the session that uses it.
        if !journal.may_quote(&caller.session, course.version.id)? {
            let fault = "that plan stays with the session that made it, which opted out";
            return Err(Error::Refused(format!("{fault}; resume that one, or make a new plan")));
        }
        Ok(course)
    }

    /// The exact action of a verdict.
    pub(super) fn action_of(&self, verdict: Hash) -> Result<Action> {
        let (journal, verdict) = (self.journal(), self.journal().verdict(verdict)?);
        self.machine.exact(verdict.body.case.action, journal.attachment(verdict.seq, "action")?)
    }

    /// How many of the first `steps` only repeat the actions that are `done`.
    fn repeated(&self, done: &[Hash], steps: &[Action]) -> Result<usize> {
        for (at, (verdict, step)) in done.iter().zip(steps).enumerate() {
            let case = self.journal().verdict(*verdict)?.body.case;
            let (ran, mask) = (case.action, self.machine.mask_for_action(case.workspace.as_ref()));
            let matches = |writes_credential| -> Result<bool> {
                let sealed = self.machine.conceal(&mask, step, writes_credential)?;
                Ok(ran == sealed.hash || ran == self.machine.conceal_wholly(sealed)?.hash)
            };
            if !matches(false)? && !matches(true)? {
                return Ok(at);
            }
        }
        Ok(done.len().min(steps.len()))
    }

    fn foresee_rest(&mut self, caller: &Caller, course: &Course) -> Result<Vec<Hash>> {
        let steps = course.remaining().iter().map(|verdict| self.action_of(*verdict));
        let steps = steps.collect::<Result<_>>()?;
        self.foresee(caller, steps, &course.version.body.declared)
    }

    /// Seals a check of each step, whose effects are worked out as if those before it had run.
    fn foresee(
        &mut self,
        caller: &Caller,
        steps: Vec<Action>,
        declared: &Declared,
    ) -> Result<Vec<Hash>> {
        let grounds = self.grounds(&[], declared.get("evidence"))?;
        let mut matters = Vec::new();
        let mut before: Option<(Action, HashSet<Effect>)> = None;
        let effects = |matter: &Matter| {
            HashSet::<Effect>::from_iter(matter.case.effects.iter().map(|seen| seen.effect.clone()))
        };
        for step in steps {
            let mut matter = self.gather(caller, step)?;
            let (action, own) = (&matter.action, effects(&matter));
            let joined = before.as_ref().map(|(earlier, _)| then(earlier, action));
            let joined = joined.filter(|joined| joined.check().is_ok());
            let joined = joined.map(|it| self.gather(caller, it)).transpose()?;
            match (&before, joined.filter(|joined| joined.case.form == Form::Exact)) {
                (Some((_, earlier)), Some(joined)) => {
                    // An action lists an effect once, so one that an earlier step has is not new.
                    let is_own = |it: &Effect| own.contains(it) || !earlier.contains(it);
                    let seen = joined.case.effects.iter().filter(|seen| is_own(&seen.effect));
                    matter.case.effects = seen.cloned().collect();
                    before = Some((joined.action.clone(), effects(&joined)));
                }
                (None, _) if matter.case.form == Form::Exact && !undoes(action) => {
                    before = Some((action.clone(), own));
                }
                _ => {}
            }
            matter.case.grounds.clone_from(&grounds);
            self.machine.keep_exact(&matter.sealed, matter.constitution.limits.hold_seconds)?;
            matters.push(matter);
        }
        self.ledger.write(|tx| {
            let check = |matter: &Matter| {
                let (declared, tags) = Default::default();
                let filing = Filing { purpose: Use::Check, declared, tags };
                let docket = matter.docket(caller);
                Ok(judge::seal(tx, &self.machine, &matter.constitution, docket, filing)?.0.id)
            };
            matters.iter().map(check).collect()
        })
    }
}

fn undoes(action: &Action) -> bool {
    action.steps.iter().any(|step| matches!(step, Step::Undo(_)))
}

/// The action that does both, and needs what either does.
fn then(first: &Action, second: &Action) -> Action {
    let mut both = first.clone();
    both.steps.extend(second.steps.iter().cloned());
    both.needs.network |= second.needs.network;
    both.needs.unconfined |= second.needs.unconfined;
    both.needs.write.extend(second.needs.write.iter().cloned());
    both.needs.read.extend(second.needs.read.iter().cloned());
    both.needs.timeout = both.needs.timeout.max(second.needs.timeout);
    both
}
