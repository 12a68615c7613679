//! Looks at what the targets of effects hold now.

use std::cell::OnceCell;
use std::path::Path;
use std::time::Instant;

use assize_record::error::Result;
use assize_record::*;
use assize_snapshot::Store;
use assize_workspace::look::{self, Look, Outgoing, OwnWork, is_tool_state};
use assize_workspace::{Site, paths};

use super::running::new_containers;
use super::{SessionWork, is_kept};
use crate::handle::Runner;
use crate::secrets::facts::Secrets;
use crate::site::check_near;

pub(crate) struct Looker<'a> {
    pub runner: &'a Runner,
    pub site: &'a Site,
    pub store: &'a Store,
    pub session: &'a str,
    pub own_work: &'a OnceCell<SessionWork>,
    pub deadline: Option<Instant>,
}

impl Looker<'_> {
    pub fn observe(&self, effects: Vec<Effect>) -> Result<Vec<Observed>> {
        let Self { site, store, .. } = *self;
        if effects.iter().any(|effect| effect.target.path().is_some()) {
            check_near(&site.cwd)?;
        }
        let mut look = Look::new(site, self, self.deadline);
        let containers = new_containers(effects.iter());
        let secrets = Secrets::new(self.runner.machine(), site);
        let observe = |mut effect: Effect| {
            let mut address = effect.address.take();
            let stakes =
                address.as_mut().map(|it| std::mem::take(&mut it.stakes)).unwrap_or_default();
            let mut facts = look.facts(&effect)?;
            match address.as_deref_mut().and_then(|it| Some((it.running.as_ref()?, &mut it.known)))
            {
                Some((Running::Containers(names), destination)) => {
                    names.iter().for_each(|name| destination.add("container", name));
                    let is_own = |name: &String| {
                        self.is_own_container(effect.by.program(), name, &containers)
                    };
                    facts.disposable = names.iter().all(is_own);
                }
                Some((Running::Processes(words), _)) => facts.loss = self.others_processes(words),
                None => facts.disposable = self.takes_own(&effect, &facts),
            }
            facts.linked = facts.linked
                && effect.target.path().is_some_and(|path| store.has_second_name(path.as_ref()));
            // A delete that loses nothing is not held, so everyday ones are spared this.
            let address = address.filter(|_| effect.verb != Verb::Delete || facts.loss.count > 0);
            let outgoing = address.map(|it| add_destination(&mut effect, &mut facts, *it, self));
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
            || self.made(path)
            || (self.began(path) && is_emptied())
    }

    /// Whether it takes away, with no loss, something outside the workspace that the session put there.
    fn takes_own(&self, effect: &Effect, facts: &Facts) -> bool {
        matches!(effect.verb, Verb::Delete | Verb::Move | Verb::Chmod)
            && matches!(facts.place, Place::Outside | Place::System | Place::Cache)
            && facts.loss.count == 0
            && effect
                .target
                .path()
                .is_some_and(|it| Path::new(it).ancestors().any(|up| self.began(up)))
    }
}

/// Notes where an effect lands, and gives what goes there. Git's settings can turn a plain push into
/// a forced one.
fn add_destination(
    effect: &mut Effect,
    facts: &mut Facts,
    address: Address,
    own: &dyn OwnWork,
) -> Vec<Outgoing> {
    let look::Resolved { destination, loss, overwrites, is_own, outgoing } =
        look::resolve(address, own);
    facts.destination = destination;
    if overwrites {
        (facts.loss, facts.disposable) = (loss, is_own);
    }
    if overwrites && effect.verb == Verb::Push {
        effect.verb = Verb::Destroy;
        effect.target = Target::Named(format!("the target of `{}`", effect.target));
    }
    outgoing
}
