//! Planning an undo within one git folder: refs, the index, and the history that they need.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use assize_record::Hash;
use assize_workspace::reftable;

use super::ref_storage::{Format, Wanted};
use super::{Planner, leads_back};
use crate::Error;
use crate::git::{self, Ref, Refs, Role, lines};
use crate::tree::{Body, Node};
use crate::view::changes::{Edit, State, Subject, is_spoilt};
use crate::view::index::Unstaged;
use crate::view::{Delta, View};

impl Planner<'_> {
    /// Reverts what `edits` did in `git`. `sources` are the snapshots from before they did it.
    /// Plain files have been planned already.
    pub fn revert_repository(
        &mut self,
        git: &Path,
        sources: &[Rc<View>],
        edits: &BTreeMap<Subject, Vec<Edit>>,
    ) -> Result<(), Error> {
        let now = self.node(git)?;
        let refs = self.present_refs(git)?;
        let wiped = refs.as_ref().is_some_and(are_wiped);
        let stays = self.outcome(git)?.is_folder();
        let mut reverts = Vec::new();
        let of_refs = edits.range(Subject::Ref(git.into(), "".into())..);
        for (subject, edits) in of_refs.filter(|(subject, _)| subject.place() == git) {
            let Some(first) = edits.first() else { continue };
            let state = match subject {
                Subject::Ref(_, name) => {
                    refs.as_ref().map(|refs| State::Ref(refs.get(name).cloned()))
                }
                Subject::Index(_) => self.index(now)?,
                _ => Some(first.after.clone()),
            };
            let history = matches!(first.before, State::History(_));
            match state {
                None => drop(self.lost.insert(first.name.clone())),
                Some(after) if history || leads_back(edits, &after) => {
                    reverts.push((subject, edits, Edit { after, ..first.clone() }));
                }
                Some(after @ State::Index(..)) if stays && !wiped => {
                    self.revert_entries(subject, edits, Edit { after, ..first.clone() })?;
                }
                Some(_) => drop(self.conflicts.insert(first.name.clone())),
            }
        }
        let config = git.join("config");
        let format = Format::of(self.future_contents(&config)?);
        // The windows migrated the refs, or made the repository anew in another format.
        let reformatted = refs.is_some()
            && Format::of(self.reader.contents(&self.node(&config)?)?)
                .zip(format)
                .is_some_and(|(now, then)| now != then);
        let refs = refs.unwrap_or_default();
        if !stays {
            reverts.retain(|(.., net)| !matches!(net.before, State::History(_)) && net.is_change());
            let reverts = reverts.into_iter().map(|(subject, _, net)| (subject.clone(), net));
            return self.remove_repository(git, &refs, sources, reverts.collect());
        }

        let revived = match wiped || reformatted {
            true => self.revive_repository(git, sources, format, reformatted)?,
            false => None,
        };
        let stored = revived.unwrap_or_else(|| refs.clone());
        let mut wanted = Wanted::new(git, if wiped { stored.clone() } else { refs });
        let in_use = self.reader.checked_out(&self.now, git)?;
        let mut objects_came_back = false;
        for source in sources {
            objects_came_back |= self.revive_objects(git, source)?;
        }
        // Refs go before any comes back, since `a` and `a/b` cannot both be there.
        reverts.sort_by_key(|(.., net)| !matches!(net.before, State::Ref(None)));
        for (subject, edits, net) in reverts {
            let reverted = match (subject, &net.before) {
                (Subject::Ref(_, name), State::Ref(value)) => {
                    let value = match (value, wanted.refs.get(name)) {
                        (Some(old), Some(new)) if self.is_restore && !new.log.is_empty() => {
                            &Some(all_stashes(old, new))
                        }
                        _ => value,
                    };
                    self.revert_ref(&mut wanted, name, value.as_ref(), &net, &in_use)?
                }
                (_, State::Index(file, _)) => {
                    if wiped || net.is_change() {
                        self.replace(&git.join("index"), *file, &net.source)?;
                    }
                    true
                }
                (Subject::Objects(_), _) => objects_came_back,
                _ => self.revive_reflogs(&mut wanted, edits)?,
            };
            if !self.reader.difference(subject, &net)?.restorable {
                self.lost.insert(net.name.clone());
            }
            if reverted && net.is_change() {
                self.reverts.insert(subject.clone(), net);
            }
        }
        sources.first().map_or(Ok(()), |source| self.store_refs(&stored, wanted, format, source))
    }

    /// Reverts `edits` to an index in which something else has been staged since.
    fn revert_entries(&mut self, index: &Subject, edits: &[Edit], net: Edit) -> Result<(), Error> {
        match self.reader.unstage(edits, &net.after)? {
            Unstaged::Already => {}
            Unstaged::Conflict => drop(self.conflicts.insert(net.name)),
            Unstaged::File(bytes) => {
                self.compose(&index.place().join("index"), bytes, &net.source)?;
                self.reverts.insert(index.clone(), net);
            }
        }
        Ok(())
    }

    fn index(&self, git: Node) -> Result<Option<State>, Error> {
        let file = self.reader.below(git, "index")?;
        Ok(self.reader.index_entries(&file)?.map(|entries| State::Index(file, entries)))
    }

    /// Everything at or below `path` that differs between two states of it.
    fn within(&self, git: &Path, path: &Path, a: Node, b: Node) -> Result<Vec<Delta>, Error> {
        let mut deltas = self.reader.compare(path, a, b, Some(git))?;
        deltas.retain(|delta| delta.git.as_deref() == Some(git) && delta.path != git);
        Ok(deltas)
    }

    /// Takes away a repository that the windows made, if nobody has used it since. This is the one
    /// case in which objects go, and the snapshot of now has every one.
    fn remove_repository(
        &mut self,
        git: &Path,
        refs: &Refs,
        sources: &[Rc<View>],
        reverts: BTreeMap<Subject, Edit>,
    ) -> Result<(), Error> {
        let now = self.node(git)?;
        let Some(source) = sources.first().filter(|_| now.is_folder()) else {
            // Someone else has removed it, so its refs have nowhere to go.
            self.conflicts.extend(reverts.into_values().map(|net| net.name));
            return Ok(());
        };
        let goes = |subject| reverts.contains_key(&subject);
        let empty = self.index(Node::ABSENT)?;
        let index = self.index(now)?.zip(empty).is_some_and(|(index, empty)| index.same(&empty));
        let mut unused = refs.keys().all(|name| goes(Subject::Ref(git.into(), name.clone())))
            && (index
                || goes(Subject::Index(git.into()))
                || self.steps.contains_key(&git.join("index")));
        for Delta { path, before, .. } in self.within(git, git, now, Node::ABSENT)? {
            if !self.steps.contains_key(&path) {
                unused &=
                    git::role(git, &path) != Role::Plain && self.reader.can_restore(&before)?;
                self.set(&path, Node::ABSENT, source)?;
            }
        }
        if unused {
            self.reverts.extend(reverts);
        } else {
            self.conflicts.insert(self.now.name(git));
        }
        Ok(())
    }

    /// Brings back the files of a wiped repository as they last were in `format`, and gives the
    /// refs that it then has. In one that was `reformatted`, they replace the files of its refs.
    fn revive_repository(
        &mut self,
        git: &Path,
        sources: &[Rc<View>],
        format: Option<Format>,
        reformatted: bool,
    ) -> Result<Option<Refs>, Error> {
        for source in sources.iter().rev() {
            let old = self.reader.node(source, git)?;
            let then = Format::of(self.reader.contents(&self.reader.below(old, "config")?)?);
            let fits = then.zip(format).is_none_or(|(then, format)| then == format);
            let Some(refs) = self.reader.refs(old)?.filter(|refs| fits && !are_wiped(refs)) else {
                continue;
            };
            for Delta { path, before, after, .. } in self.within(git, git, old, self.node(git)?)? {
                let role = git::role(git, &path);
                let apart = matches!(role, Role::Plain | Role::Objects | Role::Lock);
                let wiped = after.is_absent() || after.is_file() && after.stamp.size == 0;
                if (wiped || reformatted && role == Role::Refs)
                    && !apart
                    && !self.steps.contains_key(&path)
                    && self.reader.can_restore(&before)?
                {
                    self.set(&path, before, source)?.early = role == Role::Object;
                }
            }
            return Ok(Some(refs));
        }
        Ok(None)
    }

    /// Brings back the objects of `source` that are gone, whoever pruned them: the refs that are
    /// restored may need any. Says whether there were some.
    fn revive_objects(&mut self, git: &Path, source: &Rc<View>) -> Result<bool, Error> {
        // A linked worktree's objects are in the common folder.
        let common = self.reader.pointer(source, &git.join("commondir"))?;
        let mut revived = false;
        for git in [Some(git), common.as_deref()].into_iter().flatten() {
            let (old, now) = (self.reader.node(source, git)?, self.node(git)?);
            for Delta { path, before, after, .. } in self.within(git, git, old, now)? {
                let before = self.reader.links.retimed(before);
                if git::role(git, &path) == Role::Object
                    && is_spoilt(&before, &after)
                    && self.reader.can_restore(&before)?
                    && self.reader.can_restore(&after)?
                {
                    self.set(&path, before, source)?.early = true;
                    revived = true;
                }
            }
        }
        Ok(revived)
    }

    /// Gives one ref its earlier `value`. False if it is in conflict. `in_use` has the branches that
    /// are now checked out elsewhere.
    fn revert_ref(
        &mut self,
        wanted: &mut Wanted,
        name: &Path,
        value: Option<&Ref>,
        Edit { name: shown, source, .. }: &Edit,
        in_use: &BTreeMap<PathBuf, PathBuf>,
    ) -> Result<bool, Error> {
        let (git, refs) = (wanted.git, &mut wanted.refs);
        if refs.get(name) == value {
            return Ok(true);
        }
        let stays = |folder: &PathBuf| self.outcome(folder).is_ok_and(|folder| folder.is_folder());
        let taken_up = in_use.get(name).is_some_and(stays)
            && !self.reader.checked_out(source, git)?.contains_key(name);
        let next = refs.range::<Path, _>((Bound::Excluded(name), Bound::Unbounded)).next();
        let clashes = next.is_some_and(|(other, _)| other.starts_with(name))
            || name.ancestors().skip(1).any(|other| refs.contains_key(other));
        if taken_up || clashes && value.is_some() {
            self.conflicts.insert(shown.clone());
            return Ok(false);
        }

        let Some(value) = value else {
            refs.remove(name);
            return Ok(true);
        };
        let was_deleted = refs.insert(name.into(), value.clone()).is_none();
        if was_deleted && self.future_log(wanted, name)?.is_some_and(|log| log.is_empty()) {
            let old = self.reader.node(source, git)?;
            let kept = match self.reader.has_tables(old)? {
                true => self.reader.below(old, reftable::FOLDER)?,
                false => self.reader.below(old, Path::new("logs").join(name))?,
            };
            let log = self.earlier_log(wanted, name, kept)?.filter(|log| !log.is_empty());
            wanted.logs.extend(log.map(|log| (name.into(), log)));
        }
        Ok(true)
    }

    /// Removes what is or will be at `path`, folders and all, as far as it is kept.
    pub fn clear(&mut self, path: &Path, source: &Rc<View>) -> Result<(), Error> {
        self.steps.remove(path);
        for delta in self.reader.compare(path, self.node(path)?, Node::ABSENT, None)? {
            if self.reader.can_restore(&delta.before)? {
                self.set(&delta.path, Node::ABSENT, source)?;
            }
        }
        Ok(())
    }

    /// Makes `path` an earlier `file`, or absent if that was none.
    fn replace(&mut self, path: &Path, file: Node, source: &Rc<View>) -> Result<(), Error> {
        self.clear(path, source)?;
        if file.is_file() {
            self.set(path, file, source)?;
        }
        Ok(())
    }

    /// Makes `path` a file of `bytes`, with the mode that it has or had.
    pub fn compose(&mut self, path: &Path, bytes: Vec<u8>, source: &Rc<View>) -> Result<(), Error> {
        let body = Body::Copied(Hash::default());
        let new = self.like(path, Node { mode: 0o644, ..Node::bare(body) })?;
        let models = [self.node(path)?, self.reader.node(source, path)?];
        let model = models.into_iter().find(Node::is_file).unwrap_or(new);
        self.clear(path, source)?;
        self.set(path, model.with(body), source)?.bytes = Some(bytes);
        Ok(())
    }

    /// The bytes that will be at `path`. None if they are not kept.
    pub fn future_contents(&self, path: &Path) -> Result<Option<Vec<u8>>, Error> {
        let outcome = self.outcome(path)?;
        match self.steps.get(path).and_then(|step| step.bytes.clone()) {
            None if outcome.is_absent() => Ok(Some(Vec::new())),
            None => self.reader.contents(&outcome),
            bytes => Ok(bytes),
        }
    }

    /// Puts the lines that `edits` cut from reflogs before those added since. Says whether any were.
    fn revive_reflogs(&self, wanted: &mut Wanted, edits: &[Edit]) -> Result<bool, Error> {
        let (logs, mut revived) = (wanted.git.join("logs"), false);
        for Edit { before, .. } in edits.iter().rev() {
            let State::History(files) = before else { continue };
            for (path, node) in files {
                if let Ok(name) = path.strip_prefix(&logs)
                    && wanted.refs.contains_key(name)
                    && let Some(old) = self.earlier_log(wanted, name, *node)?
                    && let Some(new) = self.future_log(wanted, name)?
                {
                    let known: HashSet<&[u8]> = lines(&old).collect();
                    let added = lines(&new).filter(|line| !known.contains(line));
                    let all = lines(&old).chain(added).collect::<Vec<_>>().concat();
                    if all != new {
                        wanted.logs.insert(name.into(), all);
                        revived = true;
                    }
                }
            }
        }
        Ok(revived)
    }
}

/// Whether the files that had a repository's refs are all gone or empty, `HEAD` too.
fn are_wiped(refs: &Refs) -> bool {
    refs.values().all(|value| value.target.is_empty())
}

/// The stashes of `old`, and on top of them those that only `new` has.
fn all_stashes(old: &Ref, new: &Ref) -> Ref {
    fn parts(line: &[u8]) -> Option<(&[u8], &[u8])> {
        let mut parts = line.splitn(3, |byte| *byte == b' ').skip(1);
        parts.next().zip(parts.next())
    }
    let (mut all, mut known) = (Ref { log: Vec::new(), ..old.clone() }, HashSet::new());
    all.target.fill(b'0');
    for (id, rest) in lines(&old.log).chain(lines(&new.log)).filter_map(parts) {
        if known.insert(id) {
            // Each line begins with the id of the one before.
            all.log.extend([&all.target, id, rest].join(&b' '));
            all.target = id.into();
        }
    }
    all
}
