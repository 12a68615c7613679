//! Runs a plan, one step at a time, each through the ordinary judge and forge.

use assize_gate::{BlastRadius, Reversibility, Weighing};
use assize_kernel::{Caller, Chain, Kernel, Tag};
use assize_record::body::{Judgment, Receipt};
use assize_record::error::{Error, Result};
use assize_record::plan::PlanStep;
use assize_record::{Ending, Hash, Verdict};
use assize_runner::{Cancel, Decision, Done, Order, Proposal, Runner, Ties, workspace_at};

use super::progress::{PlanProgress, PlanView, StepState, check_unchanged, step_tag, view_of};
use super::{action_of, own_progress};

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
pub(super) fn settled_progress(
    runner: &mut Runner,
    caller: &Caller,
    id: &str,
) -> Result<PlanProgress> {
    let progress = own_progress(runner.kernel(), caller, id)?;
    if progress.state != StepState::Running {
        return Ok(progress);
    }
    runner.close_abandoned(
        &runner.store()?,
        &workspace_at(runner.machine(), &caller.cwd)?,
        None,
        |_| false,
    )?;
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
