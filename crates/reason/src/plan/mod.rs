//! Plans: versions in the ledger, with a verdict for each step. Those verdicts only inform. A step
//! is judged afresh when its time comes, and goes through the ordinary judge and forge.

mod progress;

use std::collections::HashSet;

use assize_gate::{BlastRadius, Reversibility, Weighing};
use assize_kernel::{Caller, Chain, Kernel, Tag, spell};
use assize_record::body::{Declared, Judgment, Receipt};
use assize_record::error::{Error, Result, in_a_row, within};
use assize_record::plan::{PLAN_STEPS, Plan, PlanApproval, PlanStep};
use assize_record::{Action, Effect, Ending, Form, Hash, Step, Verdict, limits};
use assize_runner::{
    Cancel, Decision, Done, Order, PreparedAction, Preview, Proposal, Runner, Ties, conceal,
    conceal_wholly, judged_action, keep_exact, mask_for_action, mask_for_prose, workspace_at,
};

use self::progress::{
    PlanProgress, StepState, StepView, check_unchanged, progress_of, step_tag, view_of,
};

pub use progress::{PlanState, PlanView};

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

/// Seals a plan or, given its `id`, a further version, which has to be approved anew.
pub fn seal_plan(
    runner: &mut Runner,
    caller: &Caller,
    id: Option<&str>,
    outline: Outline<'_>,
) -> Result<PlanView> {
    let Outline { goal, context, mut steps, model, declared } = outline;
    within("query", goal, limits::NOTE_BYTES)?;
    within("context", context, limits::NOTE_BYTES)?;
    runner.journal().check_not_stopped()?;
    let earlier = id.map(|id| settled_progress(runner, caller, id)).transpose()?;
    let mask = mask_for_prose(runner.machine(), &caller.cwd);
    let (mut verdicts, mut declared) = (Vec::new(), mask.declared(declared)?);
    if let Some(earlier) = &earlier {
        earlier.check_idle()?;
        verdicts.clone_from(&earlier.done);
        let repeated = count_repeated(runner.kernel(), &earlier.done, &steps)?;
        steps.drain(..repeated);
        declared = earlier.version.body.declared.clone().into_iter().chain(declared).collect();
    }
    let done = verdicts.len();
    if !(1..=PLAN_STEPS).contains(&(done + steps.len())) {
        return Err(Error::Input(format!("a plan has 1 to {PLAN_STEPS} steps")));
    }
    verdicts.extend(foresee(runner, caller, steps, &declared)?);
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
    let kept = earlier.as_ref().map(|it| runner.journal().attachment(it.version.seq, "goal"));
    let goal = match goal.trim() {
        "" => kept.transpose()?.flatten().unwrap_or_default(),
        goal => mask.text(goal),
    };
    let texts = [("goal", &*goal), ("context", &mask.text(context))];
    let progress = runner.kernel_mut().write(|tx| {
        let mut tags = vec![Tag::Session(&caller.session)];
        if let Some(earlier) = &earlier {
            check_unchanged(tx.journal(), earlier)?;
            tags.extend([Tag::About(earlier.id)].into_iter().chain(earlier.unspent()));
        }
        let entry = tx.append(Chain::Agent(&caller.agent), &tags, plan, &texts)?;
        progress_of(tx.journal(), entry.body.plan.unwrap_or(entry.id))
    })?;
    view_of(runner.journal(), &progress, progress.remaining())
}

/// Judges the steps that remain on today's facts.
pub fn review_plan(runner: &mut Runner, caller: &Caller, id: &str) -> Result<PlanView> {
    Ok(foresee_rest(runner, caller, id)?.2)
}

/// Records that the agent means to run the newest version. A step that is held stays held.
pub fn approve_plan(runner: &mut Runner, caller: &Caller, id: &str) -> Result<PlanView> {
    let (progress, verdicts, view) = foresee_rest(runner, caller, id)?;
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
    let (version, number) = (progress.version.id, view.version);
    let summary =
        format!("{} means to run version {number} of {}", caller.agent, progress.id.short());
    runner.kernel_mut().write(|tx| {
        check_unchanged(tx.journal(), &progress)?;
        let tags = [Tag::About(version), Tag::Session(&caller.session)];
        let approval = PlanApproval { summary, version, verdicts };
        tx.append(Chain::Agent(&caller.agent), &tags, approval, &[])
    })?;
    Ok(PlanView { status: PlanState::Approved, ..view })
}

/// Rehearses, as one action, the remaining steps up to the first that would not be sealed.
pub fn rehearse_plan(
    runner: &mut Runner,
    caller: &Caller,
    id: &str,
) -> Result<(PlanView, Option<Preview>)> {
    let (progress, _, view) = foresee_rest(runner, caller, id)?;
    let mut joined: Option<Action> = None;
    for (step, verdict) in view.steps.iter().skip(progress.done.len()).zip(progress.remaining()) {
        let action = action_of(runner.kernel(), *verdict)?;
        if step.verdict != Verdict::Seal || undoes(&action) {
            break;
        }
        joined = joined.map(|before| then(&before, &action)).or(Some(action));
    }
    Ok((view, joined.map(|action| runner.dry_run(caller, action.into())).transpose()?))
}

/// The caller's plan with this id, or with a version that has it.
fn own_progress(kernel: &Kernel, caller: &Caller, id: &str) -> Result<PlanProgress> {
    let journal = kernel.journal();
    let plan = journal.named::<Plan>(id)?;
    let Some(plan) = plan.filter(|plan| plan.body.agent == caller.agent) else {
        return Err(Error::Input("plan_id is no plan of yours; make one with mode plan".into()));
    };
    if caller.cwd != std::path::Path::new(&plan.body.cwd) {
        let cwd = plan.body.cwd;
        return Err(Error::Refused(format!("that plan is for {cwd}; open a session there")));
    }
    let progress = progress_of(journal, plan.body.plan.unwrap_or(plan.id))?;
    // Each use of a plan seals its steps anew, in the session that uses it.
    if !journal.may_quote(&caller.session, progress.version.id)? {
        let fault = "that plan stays with the session that made it, which opted out";
        return Err(Error::Refused(format!("{fault}; resume that one, or make a new plan")));
    }
    Ok(progress)
}

/// The exact action of a verdict.
fn action_of(kernel: &Kernel, verdict: Hash) -> Result<Action> {
    judged_action(kernel.journal(), &kernel.journal().known(verdict)?)
}

/// How many of the first `steps` only repeat the actions that are `done`.
fn count_repeated(kernel: &Kernel, done: &[Hash], steps: &[Action]) -> Result<usize> {
    for (at, (verdict, step)) in done.iter().zip(steps).enumerate() {
        let case = kernel.journal().known::<Judgment>(*verdict)?.body.case;
        let (ran, mask) = (case.action, mask_for_action(kernel.machine(), case.workspace.as_ref()));
        let matches = |writes_credential| -> Result<bool> {
            let sealed = conceal(kernel.machine(), &mask, step, writes_credential)?;
            Ok(ran == sealed.hash || ran == conceal_wholly(kernel.machine(), sealed)?.hash)
        };
        if !matches(false)? && !matches(true)? {
            return Ok(at);
        }
    }
    Ok(done.len().min(steps.len()))
}

/// How far a plan has come, today's verdicts on the steps that remain, and the plan with those.
fn foresee_rest(
    runner: &mut Runner,
    caller: &Caller,
    id: &str,
) -> Result<(PlanProgress, Vec<Hash>, PlanView)> {
    let progress = own_progress(runner.kernel(), caller, id)?;
    let steps = progress.remaining().iter().map(|verdict| action_of(runner.kernel(), *verdict));
    let steps = steps.collect::<Result<_>>()?;
    let verdicts = foresee(runner, caller, steps, &progress.version.body.declared)?;
    let view = view_of(runner.journal(), &progress, &verdicts)?;
    Ok((progress, verdicts, view))
}

/// Seals a check of each step, whose effects are worked out as if those before it had run.
fn foresee(
    runner: &mut Runner,
    caller: &Caller,
    steps: Vec<Action>,
    declared: &Declared,
) -> Result<Vec<Hash>> {
    let grounds = runner.kernel().grounds(&[], declared.get("evidence"))?;
    let mut all = Vec::new();
    let mut before: Option<(Action, HashSet<Effect>)> = None;
    let effects = |prepared: &PreparedAction| {
        HashSet::<Effect>::from_iter(prepared.case.effects.iter().map(|seen| seen.effect.clone()))
    };
    for step in steps {
        let mut prepared = runner.prepare(caller, step)?;
        let (action, own) = (&prepared.action, effects(&prepared));
        let joined = before.as_ref().map(|(earlier, _)| then(earlier, action));
        let joined = joined.filter(|joined| joined.check().is_ok());
        let joined = joined.map(|it| runner.prepare(caller, it)).transpose()?;
        match (&before, joined.filter(|joined| joined.case.form == Form::Exact)) {
            (Some((_, earlier)), Some(joined)) => {
                // An action lists an effect once, so one that an earlier step has is not new.
                let is_own = |it: &Effect| own.contains(it) || !earlier.contains(it);
                let seen = joined.case.effects.iter().filter(|seen| is_own(&seen.effect));
                prepared.case.effects = seen.cloned().collect();
                before = Some((joined.action.clone(), effects(&joined)));
            }
            (None, _) if prepared.case.form == Form::Exact && !undoes(action) => {
                before = Some((action.clone(), own));
            }
            _ => {}
        }
        prepared.case.grounds.clone_from(&grounds);
        keep_exact(runner.machine(), &prepared.sealed, prepared.constitution.limits.hold_seconds)?;
        all.push(prepared.request(caller));
    }
    runner.kernel_mut().check_all(all)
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

/// What became of a plan's next step.
pub enum Advance {
    /// There is none.
    Finished,
    /// It did not get SEAL.
    Stopped(Box<Decision>),
    /// It ran, and may have failed.
    Ran(Box<Done>),
}

/// Judges the next step of an approved plan on today's facts and, on SEAL, runs it.
pub fn advance_plan(
    runner: &mut Runner,
    caller: &Caller,
    id: &str,
    ties: Ties<'_>,
    cancel: &Cancel,
) -> Result<Advance> {
    let progress = settled_progress(runner, caller, id)?;
    let Some(step) = progress.remaining().first() else { return Ok(Advance::Finished) };
    if !progress.approved {
        let version = progress.version.body.version;
        return Err(Error::Refused(format!(
            "version {version} of that plan is not approved; call arif_think with plan_approve"
        )));
    }
    progress.check_idle()?;
    runner.check_ties(caller, ties)?;
    let order = |verdict: Hash| Order {
        verdict: verdict.to_string(),
        cancel: cancel.clone(),
        ..Order::default()
    };
    if let (StepState::Failed, Some(failed)) = (progress.state, progress.attempt) {
        check_repeatable(runner.kernel(), &progress, failed)?;
    }
    // A verdict that was refused unspent may carry a person's approval, which works once.
    let unspent = progress.attempt.filter(|verdict| {
        runner.validate(caller, order(*verdict)).is_ok_and(|now| now.verdict == Verdict::Seal)
    });
    let verdict = match unspent {
        Some(verdict) => verdict,
        None => {
            let mut declared = progress.version.body.declared.clone();
            declared.retain(|name, _| name == "evidence");
            let proposal = Proposal { declared, ..action_of(runner.kernel(), *step)?.into() };
            let decision = runner.judge(caller, proposal)?;
            if decision.verdict != Verdict::Seal {
                return Ok(Advance::Stopped(decision.into()));
            }
            assign(runner.kernel_mut(), caller, &progress, decision.id)?;
            decision.id
        }
    };
    match runner.forge_tied(caller, order(verdict), ties) {
        Ok(done) => Ok(Advance::Ran(done.into())),
        Err(Error::Refused(fault)) => {
            let step = progress.done.len() + 1;
            Err(Error::Refused(format!("the plan stopped before step {step}: {fault}")))
        }
        Err(error) => Err(error),
    }
}

/// A plan as it stands, with no new verdicts.
pub fn plan_view(kernel: &Kernel, caller: &Caller, id: &str) -> Result<PlanView> {
    let progress = own_progress(kernel, caller, id)?;
    view_of(kernel.journal(), &progress, progress.remaining())
}

/// The plan, once a step whose process has died has its receipt.
fn settled_progress(runner: &mut Runner, caller: &Caller, id: &str) -> Result<PlanProgress> {
    let progress = own_progress(runner.kernel(), caller, id)?;
    if progress.state != StepState::Running {
        return Ok(progress);
    }
    let (store, workspace) = (runner.store()?, workspace_at(runner.machine(), &caller.cwd)?);
    runner.close_abandoned(&store, &workspace, None, |_| false)?;
    own_progress(runner.kernel(), caller, id)
}

/// Makes `verdict` the only one on which the next step can run.
fn assign(
    kernel: &mut Kernel,
    caller: &Caller,
    progress: &PlanProgress,
    verdict: Hash,
) -> Result<()> {
    let (version, step) = (progress.version.id, progress.done.len());
    let summary =
        format!("step {} of {} runs on {}", step + 1, progress.id.short(), verdict.short());
    kernel.write(|tx| {
        check_unchanged(tx.journal(), progress)?;
        let mut tags = vec![Tag::Session(&caller.session)];
        tags.extend([step_tag(version, step)].into_iter().chain(progress.unspent()));
        let entry = PlanStep { summary, version, step, verdict };
        tx.append(Chain::Agent(&caller.agent), &tags, entry, &[]).map(drop)
    })
}

/// A step that failed is tried again only where the first try cannot have done anything lasting.
fn check_repeatable(kernel: &Kernel, progress: &PlanProgress, failed: Hash) -> Result<()> {
    let ending = kernel.journal().last::<Receipt>(Tag::Action(failed))?.map(|it| it.body.ending);
    let Judgment { case, declared, .. } = kernel.journal().known::<Judgment>(failed)?.body;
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
        progress.done.len() + 1
    )))
}
