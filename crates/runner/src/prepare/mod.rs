//! Prepares an action: works out its effects, and looks at their targets.

mod disk;
mod look;
mod own_work;
mod place;
mod prompt_code;
mod running;

use std::cell::OnceCell;
use std::time::Instant;

use assize_effects::Unclear;
use assize_gate::Constitution;
use assize_kernel::{Caller, JudgeRequest, Machine, Mask, Policy, Tag, spell};
use assize_record::body::{Judgment, Receipt};
use assize_record::error::Result;
use assize_record::organ::Callee;
use assize_record::*;
use assize_snapshot::Store;
use assize_workspace::Site;

pub(crate) use self::disk::effects_at;
use crate::conceal::{Concealed, conceal, conceal_effects, conceal_wholly, keep_exact};
use crate::handle::Runner;
use crate::secrets::facts::{Secrets, mark_masked};
use crate::secrets::mask_for_action;
use crate::site::{check_near, root};

pub use disk::Reach;
pub(crate) use look::Looker;
pub(crate) use own_work::SessionWork;

/// A proposal with the facts that lie on the disk. Those in the ledger are added when it is judged.
pub struct PreparedAction {
    /// Where it takes place.
    pub site: Site,
    /// The constitution there.
    pub constitution: Constitution,
    /// The snapshots, under that constitution's budget.
    pub store: Store,
    /// The exact action.
    pub action: Action,
    /// The action as it is sealed.
    pub sealed: Concealed,
    /// The facts.
    pub case: Case,
    pub(crate) mask: Mask,
}

impl PreparedAction {
    /// What the kernel needs of it.
    pub fn request(&self, caller: &Caller) -> JudgeRequest {
        JudgeRequest {
            case: self.case.clone(),
            policy: Policy::of(&self.constitution),
            summary: self.sealed.summary.clone(),
            text: self.sealed.text.clone(),
            purpose: caller.purpose.clone(),
        }
    }

    /// Notes the reads that show no secret, given whether its commands' output is masked.
    pub(crate) fn mark_masked(&mut self, masks: impl Fn() -> bool) {
        mark_masked(&self.action, &mut self.case.effects, masks);
    }

    /// Keeps its exact bytes, if after `verdict` it may yet run or be shown to an operator.
    pub(crate) fn keep(&self, machine: &Machine, verdict: &Judgment) -> Result<()> {
        // A host has them itself, and runs a sealed action at once.
        let hosted = verdict.case.circumstances.runner == Executor::Host;
        if verdict.expires.is_none() || (hosted && verdict.verdict == Verdict::Seal) {
            return Ok(());
        }
        keep_exact(machine, &self.sealed, self.constitution.limits.hold_seconds)
    }
}

/// Who we would be, running an action on this machine.
pub fn own_executor() -> Executor {
    if assize_sandbox::available() { Executor::Forge } else { Executor::Bare }
}

impl Runner {
    /// Prepares an action that we are to run.
    pub fn prepare(&mut self, caller: &Caller, action: Action) -> Result<PreparedAction> {
        let site = self.site_for(caller, &action)?;
        let calls = self.callees(&site, &action)?;
        let mut prepared = self.prepare_at(caller, site, action, calls, own_executor(), None)?;
        prepared.mark_masked(|| true);
        Ok(prepared)
    }

    /// Where an action would take place, if it is within the limits and on this machine.
    pub(crate) fn site_for(&self, caller: &Caller, action: &Action) -> Result<Site> {
        action.check()?;
        check_near(&caller.cwd)?;
        self.site_in(caller, true)
    }

    /// Prepares an action, given what is known of the tool of each `call` step.
    pub fn prepare_at(
        &self,
        caller: &Caller,
        site: Site,
        action: Action,
        mut calls: Result<Vec<Callee>, Unclear>,
        runner: Executor,
        deadline: Option<Instant>,
    ) -> Result<PreparedAction> {
        let constitution = self.constitution_at(&site)?;
        let store = self.store_under(&constitution)?;
        let workspace = root(&site)?;
        let mask = mask_for_action(self.machine(), workspace.as_ref());
        let effects = match &mut calls {
            Ok(calls) => self.effects(&site, &action, calls)?,
            Err(fault) => Err(fault.clone()),
        };
        let (form, mut effects) = match effects {
            Ok(effects) => (Form::Exact, effects),
            Err(Unclear::Prose) => (Form::Prose, Vec::new()),
            Err(cause) => (Form::Unparsed(mask.text(&cause.to_string())), Vec::new()),
        };
        let own_undos = self.own_undos(&caller.session, &mut effects)?;
        let mut effects = self.observe(&site, &store, &caller.session, effects, deadline)?;
        effects.extend(own_undos);
        prompt_code::mark(&site, &action, &mut effects);
        Secrets::new(self.machine(), &site).add_written(&action, &mut effects);
        if let [Step::Undo(id)] = action.steps.as_slice() {
            effects.push(self.undo_effect(id)?);
        }
        let writes_credential = effects
            .iter()
            .any(|seen| seen.effect.verb == Verb::Write && seen.facts.role == Role::Credential);
        let mut sealed = conceal(self.machine(), &mask, &action, writes_credential)?;
        if runner != Executor::Host && self.journal().has_opted_out(&caller.session)? {
            sealed = conceal_wholly(self.machine(), sealed)?;
        }
        let case = Case {
            action: sealed.hash,
            agent: caller.agent.clone(),
            session: caller.session.clone(),
            cwd: spell(&site.cwd)?,
            workspace,
            reported_by: self.machine().name.clone(),
            form,
            effects,
            calls: calls.unwrap_or_default(),
            circumstances: Circumstances { runner, ..Circumstances::default() },
            ..Case::default()
        };
        let case = conceal_effects(self.machine(), &mask, &constitution, case)?;
        Ok(PreparedAction { site, constitution, store, action, mask, sealed, case })
    }

    fn effects(
        &self,
        site: &Site,
        action: &Action,
        calls: &mut [Callee],
    ) -> Result<Result<Vec<Effect>, Unclear>> {
        if action.steps.iter().any(|step| matches!(step, Step::Undo(_))) {
            return match action.steps.len() {
                1 => Ok(Ok(Vec::new())),
                _ => Ok(Err(Unclear::Syntax("an `undo` step must be the only step".into()))),
            };
        }
        effects_at(self.machine(), (&site.cwd, &site.home), action, calls)
    }

    /// Takes out of `effects` each `assize undo ID` of an action of this session, and gives what that
    /// would do. Any other undo can revert anyone's work.
    fn own_undos(&self, session: &str, effects: &mut Vec<Effect>) -> Result<Vec<Observed>> {
        let (journal, mut own) = (self.journal(), Vec::new());
        for mut effect in std::mem::take(effects) {
            let (true, Target::Named(id)) = (is_taking_back(&effect), &effect.target) else {
                effects.push(effect);
                continue;
            };
            let start = journal.action_id(id).ok().map(|action| journal.start_of(action));
            if start.transpose()?.flatten().is_some_and(|start| start.body.session == session) {
                let mut seen = self.undo_effect(id)?;
                seen.effect.by = effect.by;
                own.push(seen);
            } else {
                effect.target = Target::Unknown("the work that it reverts".into());
                effects.push(effect);
            }
        }
        Ok(own)
    }

    /// The effect of undoing an action. A change that the action did not name, and that no sandbox saw
    /// it make, may be a person's. To take that back counts as a loss, unless it was a deletion.
    pub(crate) fn undo_effect(&self, id: &str) -> Result<Observed> {
        let journal = self.journal();
        let receipts = journal.all::<Receipt>(Tag::Action(journal.action_id(id)?))?;
        let changes =
            receipts.into_iter().filter(|it| !it.body.traced).flat_map(|it| it.body.changes);
        let observed = changes.filter(|it| !it.foreseen && it.kind != ChangeKind::Deleted);
        let loss = observed
            .map(|change| Lost { name: change.path, what: "only observed".into() })
            .collect();
        let effect = Effect {
            verb: Verb::Delete,
            target: Target::Named("that action's changes".into()),
            by: "undo".into(),
            address: None,
        };
        Ok(Observed { effect, facts: Facts { place: Place::Workspace, loss, ..Facts::default() } })
    }

    /// Looks at what the target of each effect holds now.
    pub fn observe(
        &self,
        site: &Site,
        store: &Store,
        session: &str,
        effects: Vec<Effect>,
        deadline: Option<Instant>,
    ) -> Result<Vec<Observed>> {
        let own_work = &OnceCell::new();
        Looker { runner: self, site, store, session, own_work, deadline }.observe(effects)
    }
}

/// Whether a snapshot is to hold this target. A cache can be filled again, and scratch is not kept
/// unless it holds the only copy of some work.
pub(crate) fn is_kept(facts: &Facts) -> bool {
    match facts.place {
        Place::Workspace | Place::Outside | Place::System => true,
        Place::Scratch => facts.loss.count > 0,
        _ => false,
    }
}

/// Whether it is the effect of `assize undo` or `assize restore`.
pub(crate) fn is_taking_back(effect: &Effect) -> bool {
    effect.verb == Verb::Delete && matches!(effect.by.command(), "assize undo" | "assize restore")
}
