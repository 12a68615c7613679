//! Works out an action's effects and looks at their targets.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use assize_effects::{Context, Unclear};
use assize_gate::Constitution;
use assize_record::body::{Judgment, Receipt};
use assize_record::organ::Callee;
use assize_record::*;
use assize_snapshot::Store;
use assize_workspace::Site;
use assize_workspace::look::{self, Look};

use crate::activity::is_kept;
use crate::conceal::Concealed;
use crate::disk::Disk;
use crate::journal::Tag;
use crate::mask::Mask;
use crate::organ::calls_of;
use crate::relay::check_near;
use crate::{Caller, Kernel, Result, root, spell};

/// How many of a session's receipts are searched for its own work. What it made before those counts
/// as anyone's, so deleting it is held.
const OWN_WORK_RECEIPTS: usize = 2_000;

/// A proposal with the facts that lie on the disk. Those in the ledger are added when it is judged.
pub(crate) struct Matter {
    pub site: Site,
    pub constitution: Constitution,
    pub store: Store,
    pub action: Action,
    pub mask: Mask,
    pub sealed: Concealed,
    pub case: Case,
}

/// Who the forge would be on this machine.
pub(crate) fn forge_runner() -> Runner {
    if assize_sandbox::available() { Runner::Forge } else { Runner::Bare }
}

/// Notes where an effect lands. Git's settings can turn a plain push into a forced one.
fn add_destination(effect: &mut Effect, facts: &mut Facts, address: Address) {
    let look::Resolved { destination, loss, overwrites } = look::resolve(address);
    facts.destination = destination;
    if overwrites {
        facts.loss = loss;
    }
    if overwrites && effect.verb == Verb::Push {
        effect.verb = Verb::Destroy;
        effect.target = Target::Named(format!("the target of `{}`", effect.target));
    }
}

impl Kernel {
    /// Gathers the facts of an action that the forge is to run.
    pub(crate) fn gather(&self, caller: &Caller, action: Action) -> Result<Matter> {
        let site = self.site_for(caller, &action)?;
        let calls = self.callees(&site, &action)?;
        self.gather_at(caller, site, action, calls, forge_runner(), None)
    }

    /// Where an action would take place, if it is within the limits and on this machine.
    pub(crate) fn site_for(&self, caller: &Caller, action: &Action) -> Result<Site> {
        action.check()?;
        check_near(&caller.cwd)?;
        self.machine.site(&caller.cwd)
    }

    /// Gathers the facts of an action, given what is known of the tool of each `call` step.
    pub(crate) fn gather_at(
        &self,
        caller: &Caller,
        site: Site,
        action: Action,
        mut calls: Result<Vec<Callee>, Unclear>,
        runner: Runner,
        deadline: Option<Instant>,
    ) -> Result<Matter> {
        let constitution = self.constitution_at(&site)?;
        let store = self.snapshots(&constitution)?;
        let workspace = root(&site)?;
        let mask = self.machine.mask_for_action(workspace.as_ref());
        let effects = match &mut calls {
            Ok(calls) => self.effects(&site, &action, calls)?,
            Err(fault) => Err(fault.clone()),
        };
        let (form, effects) = match effects {
            Ok(effects) => (Form::Exact, effects),
            Err(Unclear::Prose) => (Form::Prose, Vec::new()),
            Err(cause) => (Form::Unparsed(mask.text(&cause.to_string())), Vec::new()),
        };
        let mut effects = self.observe(&site, &store, &caller.session, effects, deadline)?;
        crate::prompt_code::mark(&site, &action, &mut effects);
        if let [Step::Undo(id)] = action.steps.as_slice() {
            effects.push(self.undo_effect(id)?);
        }
        let writes_credential = effects
            .iter()
            .any(|seen| seen.effect.verb == Verb::Write && seen.facts.role == Role::Credential);
        let mut sealed = self.machine.conceal(&mask, &action, writes_credential)?;
        if runner != Runner::Host && self.has_opted_out(&caller.session)? {
            sealed = self.machine.conceal_wholly(sealed)?;
        }
        let case = Case {
            action: sealed.hash,
            agent: caller.agent.clone(),
            session: caller.session.clone(),
            cwd: spell(&site.cwd)?,
            workspace,
            reported_by: self.machine.name.clone(),
            form,
            effects,
            calls: calls.unwrap_or_default(),
            circumstances: Circumstances { runner, ..Circumstances::default() },
            ..Case::default()
        };
        let case = self.machine.conceal_effects(&mask, &constitution, case)?;
        Ok(Matter { site, constitution, store, action, mask, sealed, case })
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
        let env = &self.machine.env;
        let files = &Disk(&self.machine);
        let (cwd, home) = (&spell(&site.cwd)?, &spell(&site.home)?);
        let context = Context { cwd, home, env, files, callees: &[] };
        for (callee, (.., arguments)) in calls.iter_mut().zip(calls_of(action)) {
            callee.nature = assize_effects::nature(callee, arguments, &context);
        }
        Ok(assize_effects::effects(action, &Context { callees: calls, ..context }))
    }

    /// The effect of undoing an action. A change that the action did not name may be a person's, so
    /// taking it back counts as a loss.
    pub(crate) fn undo_effect(&self, id: &str) -> Result<Observed> {
        let journal = self.journal();
        let receipts = journal.all::<Receipt>(Tag::Action(journal.action_id(id)?))?;
        let observed =
            receipts.into_iter().flat_map(|r| r.body.changes).filter(|change| !change.foreseen);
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
    pub(crate) fn observe(
        &self,
        site: &Site,
        store: &Store,
        session: &str,
        effects: Vec<Effect>,
        deadline: Option<Instant>,
    ) -> Result<Vec<Observed>> {
        if effects.iter().any(|effect| effect.target.path().is_some()) {
            check_near(&site.cwd)?;
        }
        // Where the record cannot be read, nothing counts as the session's own.
        let made = LazyCell::new(|| self.made_in(site, session).unwrap_or_default());
        let own_work = |path: &Path| {
            made.get(path).is_some_and(|&last| store.unchanged_since(last, path).unwrap_or(false))
        };
        let mut look = Look::new(site, &own_work, deadline);
        let observe = |mut effect: Effect| {
            let address = effect.address.take();
            let mut facts = look.facts(&effect)?;
            facts.linked = facts.linked
                && effect.target.path().is_some_and(|path| store.has_second_name(path.as_ref()));
            // A delete that loses nothing is not held, so everyday ones are spared this.
            if let Some(address) =
                address.filter(|_| effect.verb != Verb::Delete || facts.loss.count > 0)
            {
                add_destination(&mut effect, &mut facts, *address);
            }
            facts.rebuildable = effect.verb.changes_files()
                && matches!(&effect.target, Target::Path(path) if Store::leaves_out(site, path.as_ref()));
            facts.uncovered = is_kept(&facts)
                && !facts.rebuildable
                && match (effect.verb, &effect.target) {
                    (Verb::Delete, _) if facts.loss.count > 0 => {
                        look.doomed(&effect)?.iter().any(|path| !store.could_keep(site, path))
                    }
                    (Verb::Write | Verb::Wipe, Target::Path(path)) if facts.kind == Kind::File => {
                        !store.could_copy(site, Path::new(path))
                    }
                    // The sandbox opens all of such a folder or repository.
                    (Verb::Write, target)
                        if facts.place != Place::Workspace && facts.kind != Kind::Special =>
                    {
                        target.path().is_some_and(|path| !store.could_copy(site, path.as_ref()))
                    }
                    _ => false,
                };
            Ok(Observed { effect, facts })
        };
        effects.into_iter().map(observe).collect()
    }

    /// The files that a session made, each with the snapshot after the session last changed it.
    fn made_in(&self, site: &Site, session: &str) -> Result<HashMap<PathBuf, Hash>> {
        let (journal, root) = (self.journal(), root(site)?);
        let mut made = HashMap::new();
        for Receipt { action, snapshots, changes, overlaps, ending, changed, .. } in journal
            .newest::<Receipt>(Tag::Session(session), OWN_WORK_RECEIPTS)?
            .into_iter()
            .rev()
            .map(|e| e.body)
        {
            let Some([_, after]) = snapshots.filter(|_| changed > 0) else { continue };
            let Some(verdict) = journal.get::<Judgment>(action)? else { continue };
            let case = verdict.body.case;
            if case.reported_by != self.machine.name {
                continue;
            }
            let path = |change: &Change| Path::new(&case.workspace).join(&change.path);
            // If it deleted someone else's file, any file that it created may be that one, moved.
            let moves = changed > changes.len() as u64
                || changes.iter().any(|change| {
                    change.kind == ChangeKind::Deleted && !made.contains_key(&path(change))
                });
            let alone = overlaps.is_empty() && ending.was_seen();
            // Another agent may be at work in a linked worktree or a submodule.
            let apart = |change: &Change| {
                let path = path(change);
                let inner = path.ancestors().take_while(|up| *up != Path::new(&root));
                inner.skip(1).any(|folder| folder.join(".git").is_file())
            };
            let own = |change: &Change| {
                case.workspace == root && !moves && (change.foreseen || alone && !apart(change))
            };
            for change in &changes {
                let known = made.remove(&path(change)).is_some();
                let kept = match change.kind {
                    ChangeKind::Created => own(change),
                    ChangeKind::Modified => own(change) && known,
                    ChangeKind::Deleted => false,
                };
                if kept {
                    made.insert(path(change), after);
                }
            }
        }
        Ok(made)
    }
}
