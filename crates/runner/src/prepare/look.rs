//! Looks at what the targets of effects hold now, and at which of that is the session's own work.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use assize_kernel::Tag;
use assize_record::body::{Judgment, Receipt};
use assize_record::error::Result;
use assize_record::*;
use assize_snapshot::{Store, Window, is_database_name};
use assize_workspace::look::{self, Look, Outgoing, is_tool_state};
use assize_workspace::{Site, paths};

use super::is_kept;
use crate::handle::Runner;
use crate::secrets::facts::Secrets;
use crate::site::{check_near, root};

/// How many of a session's receipts are searched for its own work. What it made before those counts
/// as anyone's, so deleting it is held.
const OWN_WORK_RECEIPTS: usize = 2_000;

/// The files that a session made, each with the snapshot after the session last changed it.
pub(crate) type OwnWork = HashMap<PathBuf, Hash>;

pub(crate) struct Looker<'a> {
    pub runner: &'a Runner,
    pub site: &'a Site,
    pub store: &'a Store,
    pub session: &'a str,
    pub own_work: &'a OnceCell<OwnWork>,
    pub deadline: Option<Instant>,
}

impl Looker<'_> {
    pub fn observe(&self, effects: Vec<Effect>) -> Result<Vec<Observed>> {
        let Self { site, store, .. } = *self;
        if effects.iter().any(|effect| effect.target.path().is_some()) {
            check_near(&site.cwd)?;
        }
        let own_work = |path: &Path| self.is_own_work(path);
        let mut look = Look::new(site, &own_work, self.deadline);
        let secrets = Secrets::new(self.runner.machine(), site);
        let observe = |mut effect: Effect| {
            let mut address = effect.address.take();
            let stakes =
                address.as_mut().map(|it| std::mem::take(&mut it.stakes)).unwrap_or_default();
            let mut facts = look.facts(&effect)?;
            facts.linked = facts.linked
                && effect.target.path().is_some_and(|path| store.has_second_name(path.as_ref()));
            // A delete that loses nothing is not held, so everyday ones are spared this.
            let address = address.filter(|_| effect.verb != Verb::Delete || facts.loss.count > 0);
            let outgoing = address.map(|it| add_destination(&mut effect, &mut facts, *it));
            secrets.add_outgoing(
                (&effect, &mut facts),
                outgoing.unwrap_or_default(),
                self.deadline,
            );
            if !stakes.is_empty() {
                let here = (store, site, self.session);
                self.runner.weigh_statement(
                    here,
                    (&mut effect, &mut facts),
                    &stakes,
                    self.deadline,
                )?;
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
            if facts.uncovered {
                // A damaged store holds nothing, and needs other advice.
                store.timeline()?;
            }
            Ok(Observed { effect, facts })
        };
        effects.into_iter().map(observe).collect()
    }

    /// The same for what running code tries. To remove what `is_disposable` loses nothing.
    pub fn observe_attempt(&self, effect: Effect, is_disposable: bool) -> Result<Observed> {
        let (verb, disposable) = (effect.verb, is_disposable && effect.verb != Verb::Write);
        // A move has a delete's place and role, and spares the count of what would be lost.
        let asked = Effect { verb: if disposable { Verb::Move } else { verb }, ..effect.clone() };
        let facts = self.observe(vec![asked])?.pop().map(|seen| seen.facts).unwrap_or_default();
        Ok(Observed { effect, facts: Facts { disposable, ..facts } })
    }

    /// Today's facts for the attempts that were `held`. What only the attempt showed stays.
    pub fn look_again_at_attempts(&self, held: Vec<Observed>) -> Result<Vec<Observed>> {
        let again = |Observed { effect, facts }: Observed| {
            let mut seen = self.observe_attempt(effect, facts.disposable)?;
            (seen.facts.uncovered, seen.facts.role) = (facts.uncovered, facts.role);
            (seen.facts.secrets, seen.facts.destination) = (facts.secrets, facts.destination);
            Ok(seen)
        };
        held.into_iter().map(again).collect()
    }

    /// Whether `path` is a tool's state, or the session's own work.
    pub fn is_disposable(&self, path: &Path) -> bool {
        let is_emptied = || path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        is_tool_state(self.site, path)
            || paths::is_named(paths::SIDE_FILES, path)
            || self.is_own_work(path)
            || (self.made().contains_key(path) && is_emptied())
    }

    fn is_own_work(&self, path: &Path) -> bool {
        self.made()
            .get(path)
            .is_some_and(|&last| self.store.unchanged_since(last, path).unwrap_or(false))
    }

    /// Where the record cannot be read, nothing counts as the session's own.
    fn made(&self) -> &OwnWork {
        self.own_work.get_or_init(|| self.read_own_work().unwrap_or_default())
    }

    fn read_own_work(&self) -> Result<OwnWork> {
        let (journal, root) = (self.runner.journal(), root(self.site)?);
        let receipts = journal.newest::<Receipt>(Tag::Session(self.session), OWN_WORK_RECEIPTS)?;
        let mut made = HashMap::new();
        for Receipt { action, snapshots, mut changes, overlaps, ending, changed, traced, .. } in
            receipts.into_iter().rev().map(|it| it.body)
        {
            let Some([before, after]) = snapshots.filter(|_| changed > 0) else { continue };
            let Some(verdict) = journal.get::<Judgment>(action)? else { continue };
            let case = verdict.body.case;
            if case.reported_by != self.runner.machine().name {
                continue;
            }
            if traced
                && changed > changes.len() as u64
                && let Ok(all) = self.store.changes(Window { before, after })
            {
                let change = |it: assize_snapshot::Difference| Change {
                    path: it.name,
                    kind: it.kind,
                    foreseen: false,
                    rows: None,
                };
                changes = all.into_iter().map(change).collect();
            }
            let path = |change: &Change| Path::new(&case.workspace).join(&change.path);
            // If it deleted someone else's file, any file that it created may be that one, moved.
            let moves = changed > changes.len() as u64
                || changes.iter().any(|change| {
                    change.kind == ChangeKind::Deleted
                        && !is_database_name(&change.path)
                        && !made.contains_key(&path(change))
                });
            let alone = overlaps.is_empty() && ending.was_seen();
            // Another agent may be at work in a linked worktree or a submodule.
            let apart = |change: &Change| {
                let path = path(change);
                let inner = path.ancestors().take_while(|up| *up != Path::new(&root));
                inner.skip(1).any(|folder| folder.join(".git").is_file())
            };
            let own = |change: &Change| {
                case.workspace == root
                    && !moves
                    && (traced || change.foreseen || alone && !apart(change))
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

/// Notes where an effect lands, and gives what goes there. Git's settings can turn a plain push into
/// a forced one.
fn add_destination(effect: &mut Effect, facts: &mut Facts, address: Address) -> Vec<Outgoing> {
    let look::Resolved { destination, loss, overwrites, outgoing } = look::resolve(address);
    facts.destination = destination;
    if overwrites {
        facts.loss = loss;
    }
    if overwrites && effect.verb == Verb::Push {
        effect.verb = Verb::Destroy;
        effect.target = Target::Named(format!("the target of `{}`", effect.target));
    }
    outgoing
}
