//! How far a plan has come, as the ledger tells it.

use assize_kernel::{Filed, Journal, Tag};
use assize_record::act::Label;
use assize_record::body::{Judgment, Receipt};
use assize_record::error::{Error, Result};
use assize_record::plan::{Plan, PlanApproval, PlanStep};
use assize_record::{Hash, Reason, Verdict};
use assize_runner::Decision;
use serde::Serialize;

/// The newest version of a plan, and how far it has come.
#[derive(Clone, Debug, Serialize)]
pub struct PlanView {
    /// The plan's id.
    pub plan_id: Hash,
    /// The version.
    pub version: u32,
    /// Where it stands.
    pub status: PlanState,
    /// What it is for.
    pub goal: Option<String>,
    /// Its steps.
    pub steps: Vec<StepView>,
}

/// Where a version of a plan stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PlanState {
    /// It cannot be run yet.
    Proposed,
    /// Its agent means to run it.
    Approved,
    /// Every step has succeeded.
    Done,
}

/// One step of a plan.
#[derive(Clone, Debug, Serialize)]
pub struct StepView {
    /// Its number, from 1.
    pub step: usize,
    /// Always SPEC: a step lays down what is to be done.
    pub label: Label,
    /// Its action, in short.
    pub text: String,
    /// Whether it has run.
    pub state: StepState,
    /// The verdict that it ran on or, if it is still to succeed, the one that it would get.
    pub verdict: Verdict,
    /// Why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<Reason>,
    /// The action that ran it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact_id: Option<Hash>,
}

/// Whether a step has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StepState {
    /// Not yet.
    Waiting,
    /// It has begun, and has no receipt.
    Running,
    /// It did not succeed, or nobody saw how it ended.
    Failed,
    /// It succeeded.
    Done,
}

/// How far the newest version of a plan has come.
pub(crate) struct PlanProgress {
    pub id: Hash,
    pub version: Filed<Plan>,
    pub approved: bool,
    /// The actions by which its first steps succeeded.
    pub done: Vec<Hash>,
    /// The last verdict that the next step was given to run on.
    pub attempt: Option<Hash>,
    /// How that went.
    pub state: StepState,
}

impl PlanView {
    /// The number of the first step that has not succeeded, which now shows the verdict that
    /// `stopped` it, if one did.
    pub fn stop_at(&mut self, stopped: Option<&Decision>) -> Option<usize> {
        let step = self.steps.iter_mut().find(|step| step.state != StepState::Done)?;
        if let Some(decision) = stopped {
            // The decision has the reasons.
            (step.verdict, step.reasons) = (decision.verdict, Vec::new());
        }
        Some(step.step)
    }
}

impl PlanProgress {
    /// The verdicts that hold the actions of the steps that have not succeeded.
    pub fn remaining(&self) -> &[Hash] {
        self.version.body.steps.get(self.done.len()..).unwrap_or_default()
    }

    /// The tag that marks the next step's verdict as used, if it could still be run. An entry that
    /// replaces that verdict carries it, so that the step cannot run twice.
    pub fn unspent(&self) -> Option<Tag<'static>> {
        self.attempt.filter(|_| self.state == StepState::Waiting).map(Tag::Action)
    }

    pub fn check_idle(&self) -> Result<()> {
        if self.state != StepState::Running {
            return Ok(());
        }
        let step = self.done.len() + 1;
        Err(Error::Refused(format!(
            "step {step} of that plan is still running; call again once it ends"
        )))
    }
}

pub(super) fn progress_of(journal: Journal<'_>, id: Hash) -> Result<PlanProgress> {
    let first = || journal.known::<Plan>(id);
    let version = journal.last::<Plan>(Tag::About(id))?.map_or_else(first, Ok)?;
    let mut done = Vec::from_iter(version.body.steps.iter().copied().take(version.body.done));
    let approved = journal.last::<PlanApproval>(Tag::About(version.id))?.is_some();
    loop {
        let attempt = journal.last::<PlanStep>(step_tag(version.id, done.len()))?;
        let attempt = attempt.map(|entry| entry.body.verdict);
        let state =
            attempt.map_or(Ok(StepState::Waiting), |verdict| step_state(journal, verdict))?;
        if state != StepState::Done {
            return Ok(PlanProgress { id, version, approved, done, attempt, state });
        }
        done.extend(attempt);
    }
}

fn step_state(journal: Journal<'_>, verdict: Hash) -> Result<StepState> {
    // What a process that it started goes on to do is no part of how it ended.
    let receipts = journal.all::<Receipt>(Tag::Action(verdict))?;
    Ok(match receipts.last().map(|first| first.body.ending.status()) {
        Some(Some(0)) => StepState::Done,
        Some(_) => StepState::Failed,
        None if journal.start_of(verdict)?.is_some() => StepState::Running,
        None => StepState::Waiting,
    })
}

/// Refuses to go on if the plan has moved since `progress` was read. Call it inside the write.
pub(super) fn check_unchanged(journal: Journal<'_>, progress: &PlanProgress) -> Result<()> {
    let place = |it: &PlanProgress| (it.version.id, it.done.len(), it.attempt, it.state);
    if place(&progress_of(journal, progress.id)?) == place(progress) {
        return Ok(());
    }
    Err(Error::Refused("another call has moved that plan on; review it, and call again".into()))
}

/// The plan, with these verdicts for the steps that remain.
pub(super) fn view_of(
    journal: Journal<'_>,
    progress: &PlanProgress,
    remaining: &[Hash],
) -> Result<PlanView> {
    let step = |(at, id): (usize, &Hash)| {
        let Judgment { summary, verdict, reasons, .. } = journal.known::<Judgment>(*id)?.body;
        let (state, artifact_id) = match at.checked_sub(progress.done.len()) {
            None => (StepState::Done, Some(*id)),
            Some(0) if progress.state != StepState::Waiting => (progress.state, progress.attempt),
            Some(_) => (StepState::Waiting, None),
        };
        let label = Label::Spec;
        Ok(StepView { step: at + 1, label, text: summary, state, verdict, reasons, artifact_id })
    };
    let status = match progress.approved {
        _ if remaining.is_empty() => PlanState::Done,
        true => PlanState::Approved,
        false => PlanState::Proposed,
    };
    let verdicts = progress.done.iter().chain(remaining);
    Ok(PlanView {
        plan_id: progress.id,
        version: progress.version.body.version,
        status,
        goal: journal.attachment(progress.version.seq, "goal")?,
        steps: verdicts.enumerate().map(step).collect::<Result<_>>()?,
    })
}

/// The key of the verdicts on which one step of one version may run.
pub(super) fn step_tag(version: Hash, step: usize) -> Tag<'static> {
    Tag::Keyed("plan-step", Hash::of(format!("{version} {step}")))
}
