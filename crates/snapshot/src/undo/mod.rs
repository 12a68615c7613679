//! Planning an undo: which paths get which earlier state, and what stands in the way.

mod apply;
mod databases;
mod merge;
mod ref_storage;
mod reftable_lock;
mod repository;
pub(crate) mod servers;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use assize_record::Hash;

use self::databases::Reattach;
use crate::database;
use crate::tree::{Body, Node};
use crate::view::changes::{self, Edit, State, Subject};
use crate::view::{Reader, View};
use crate::{Difference, Error, Share, Store};

/// What an undo would do.
#[derive(Debug)]
pub struct Plan {
    /// The windows' own changes that it would take back.
    pub reverts: Vec<Difference>,
    /// Those of them that have been edited since in other lines, which stay.
    pub merged: Vec<String>,
    /// Those of these to which both only added at the end, as to a log.
    pub grown: Vec<String>,
    /// What has been edited since, by name. A plan with any cannot be applied.
    pub conflicts: Vec<String>,
    /// What cannot be restored. The rest still can.
    pub lost: Vec<String>,
    /// What it leaves as it is with no loss: rebuildable folders, new things that it could not
    /// bring back, and new folders that hold someone else's files.
    pub left: Vec<String>,
    /// What the person must know of the processes that use a database, a sentence each.
    pub notes: Vec<String>,
    pub(crate) steps: BTreeMap<PathBuf, Step>,
    databases: Vec<servers::DatabaseStep>,
    names: BTreeMap<Subject, String>,
}

impl Plan {
    /// What its lists call something that it looked at.
    pub fn name_of(&self, subject: &Subject) -> Option<&String> {
        self.names.get(subject)
    }

    /// Leaves what was moved to `to`, unless the plan brings it back at `from`. No snapshot tells of
    /// a move out of a rebuildable folder, so the caller must.
    pub fn spare_move(&mut self, from: &Path, to: &Path) {
        let returns = self.steps.get(from).is_some_and(|step| !step.target.is_absent());
        if returns || self.steps.get(to).is_none_or(|step| step.now.is_absent()) {
            return;
        }
        let takes_it = |path: &PathBuf, step: &mut Step| {
            let removes =
                step.target.is_absent() || (step.now.is_folder() && !step.target.is_folder());
            removes && (path.starts_with(to) || to.starts_with(path))
        };
        let spared: HashSet<PathBuf> = self.steps.extract_if(.., takes_it).map(|it| it.0).collect();
        let is_spared =
            |it: &mut Difference| it.path.as_ref().is_some_and(|it| spared.contains(it));
        let dropped = self.reverts.extract_if(.., is_spared);
        self.left.extend(dropped.filter(|it| it.path.as_deref() == Some(to)).map(|it| it.name));
    }
}

/// What is to happen at one path.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub now: Node,
    pub target: Node,
    /// Contents that were composed for this undo, in place of the target's.
    pub bytes: Option<Vec<u8>>,
    /// Refs may name it, so it goes in before them.
    pub early: bool,
    pub reattach: Option<Reattach>,
}

/// A plan in the making.
pub(crate) struct Planner<'a> {
    pub reader: &'a Reader<'a>,
    pub now: View,
    /// It brings a version back, and takes back nobody's action.
    pub is_restore: bool,
    pub steps: BTreeMap<PathBuf, Step>,
    /// The net change of each subject that is to be reverted.
    pub reverts: BTreeMap<Subject, Edit>,
    pub merged: Vec<String>,
    pub grown: Vec<String>,
    pub conflicts: BTreeSet<String>,
    pub lost: BTreeSet<String>,
    pub left: BTreeSet<String>,
    pub notes: Vec<String>,
    /// The inodes of what is lost. One that shows up under a new name is its only copy.
    lost_inodes: HashSet<u64>,
    /// For each step, the snapshot that knows its folders.
    sources: BTreeMap<PathBuf, Rc<View>>,
}

impl Store {
    /// Plans to revert `shares` (oldest first) and nothing that others did before, between or
    /// after them. `now` is a snapshot just taken, with the same paths outside the workspace.
    /// `only` narrows the plan to some absolute paths and `git:` names. Refs lie in their git
    /// folder too.
    pub fn plan_undo(
        &self,
        shares: &[impl Clone + Into<Share>],
        now: Hash,
        only: &[PathBuf],
    ) -> Result<Plan, Error> {
        self.plan(&Vec::from_iter(shares.iter().cloned().map(Into::into)), now, only, false)
    }

    fn plan(
        &self,
        shares: &[Share],
        now: Hash,
        only: &[PathBuf],
        is_restore: bool,
    ) -> Result<Plan, Error> {
        let reader = Reader::new(self)?;
        let (mut edits, now) = (reader.edits(shares, only)?, reader.view(now)?);
        let (own_git, mut names) = ([reader.own_git(&now)?, now.common.clone()], BTreeMap::new());
        for (subject, edits) in &mut edits.of {
            // Two worktrees have files of one name.
            for edit in edits.iter_mut().filter(|edit| edit.source.workspace != now.workspace) {
                let whole = edit.built.as_ref().map(|top| Subject::Path(top.to_path_buf()));
                edit.name = changes::name(whole.as_ref().unwrap_or(subject), &now, &own_git);
            }
            names.extend(edits.first().map(|edit| (subject.clone(), edit.name.clone())));
        }
        let mut planner = Planner {
            now,
            is_restore,
            reader: &reader,
            steps: BTreeMap::new(),
            reverts: BTreeMap::new(),
            merged: Vec::new(),
            grown: Vec::new(),
            conflicts: BTreeSet::new(),
            lost: BTreeSet::new(),
            left: BTreeSet::new(),
            notes: Vec::new(),
            lost_inodes: HashSet::new(),
            sources: BTreeMap::new(),
        };
        for (subject, of_subject) in &edits.of {
            if let Subject::Path(path) = subject
                && !planner.skips_side_file(path, &edits.of)
            {
                planner.revert_path(path, of_subject)?;
            }
        }
        planner.move_back(&edits.of)?;
        planner.spare_what_was_moved();
        if let Some(Share { window: last, .. }) = shares.last() {
            planner.mind_databases(&edits.of, &reader.view(last.after)?)?;
        }
        for (git, sources) in &edits.repositories {
            planner.revert_repository(git, sources, &edits.of)?;
        }
        let databases = planner.revert_tables(&edits.of)?;
        planner.make_parents()?;
        planner.keep_occupied_folders()?;

        Ok(Plan {
            reverts: reader.differences(planner.reverts.iter())?,
            merged: planner.merged,
            grown: planner.grown,
            conflicts: planner.conflicts.into_iter().collect(),
            lost: planner.lost.into_iter().collect(),
            left: planner.left.into_iter().collect(),
            notes: planner.notes,
            steps: planner.steps,
            databases,
            names,
        })
    }
}

impl Store {
    /// Plans to make the paths and `git:` names in `only` as the snapshot `source` has them. `now` is
    /// as for an undo. What is new in a folder goes only if `removes`. A repository that is still in
    /// a folder stays as it is.
    pub fn plan_restore(
        &self,
        (source, now): (Hash, Hash),
        only: &[PathBuf],
        removes: bool,
    ) -> Result<Plan, Error> {
        let window = crate::Window { before: source, after: now };
        let reader = Reader::new(self)?;
        let (edits, present) = (reader.edits(&[window.into()], only)?, reader.view(now)?);
        let mut standing = Vec::new();
        for git in edits.repositories.keys() {
            standing.extend(reader.node(&present, &git.join("HEAD"))?.is_file().then_some(git));
        }
        let stays = |(subject, edits): &(&Subject, &Vec<Edit>)| {
            let is_named = |it: &PathBuf| {
                edits.iter().any(|edit| *it == Path::new(&edit.name)) || it == subject.place()
            };
            let is_new = edits.iter().any(|edit| edit.before.is_absent());
            let is_in_git = standing.iter().any(|git| subject.place().starts_with(git));
            !only.iter().any(is_named) && (is_in_git || is_new && !removes)
        };
        let except = edits.of.iter().filter(stays).map(|(subject, _)| subject.clone()).collect();
        self.plan(&[Share { window, except }], now, only, true)
    }
}

/// Whether `edits`, taken back one by one, lead from `now` to the state before the first. One that
/// does not fit is passed over: it was undone already, or lies within an overlapping window.
pub(crate) fn leads_back(edits: &[Edit], now: &State) -> bool {
    let mut state = now;
    for edit in edits.iter().rev() {
        if edit.after.same(state) {
            state = &edit.before;
        }
    }
    edits.first().is_some_and(|first| first.before.same(state))
}

/// Whether each of `edits` follows on the last, and they end where they began, as an action and its
/// undo do. Nothing of them is left that a later edit could conflict with.
fn cancel_out(edits: &[Edit]) -> bool {
    let next = edits.iter().cycle().skip(1);
    edits.iter().zip(next).all(|(edit, next)| edit.after.same(&next.before))
}

/// Whether `now` is a state that only a killed undo of `edits` passes through: between the two
/// sides of a change of type, or a read-only folder that is still open.
fn is_half_undone(edits: &[Edit], now: &Node) -> bool {
    let ends = edits.first().zip(edits.last()).map(|(first, last)| (&first.before, &last.after));
    let Some((State::Path(before), State::Path(after))) = ends else { return false };
    let opened =
        |node: &Node| node.is_folder() && now.same(&Node { mode: node.mode | 0o700, ..*node });
    now.is_absent() && before.is_folder() != after.is_folder() || opened(before) || opened(after)
}

impl Planner<'_> {
    pub fn node(&self, path: &Path) -> Result<Node, Error> {
        self.reader.node(&self.now, path)
    }

    /// What will be at `path` once the steps so far are done.
    pub fn outcome(&self, path: &Path) -> Result<Node, Error> {
        self.steps.get(path).map_or_else(|| self.node(path), |step| Ok(step.target))
    }

    /// Adds a step that gives `path` the state that it has in `source`.
    pub fn set(
        &mut self,
        path: &Path,
        target: Node,
        source: &Rc<View>,
    ) -> Result<&mut Step, Error> {
        let step =
            Step { now: self.node(path)?, target, bytes: None, early: false, reattach: None };
        self.sources.insert(path.to_owned(), source.clone());
        Ok(self.steps.entry(path.to_owned()).insert_entry(step).into_mut())
    }

    fn revert_path(&mut self, path: &Path, edits: &[Edit]) -> Result<(), Error> {
        let Some(first @ Edit { before: State::Path(target), name, built, .. }) = edits.first()
        else {
            return Ok(());
        };
        let now = self.as_edits_have_it(self.node(path)?, edits)?;
        let unedited = leads_back(edits, &State::Path(now));
        if now.same(target) {
            // Equal ends can hide someone's edit in between, which a later window wiped out.
            if !unedited && built.is_none() && !self.merge(path, edits, now)? {
                self.conflicts.insert(name.clone());
            }
            return Ok(());
        }
        let mode_only = now.same_contents(target);
        // Undo destroys nothing that undoing the undo could not bring back.
        let replaceable = mode_only || self.reader.can_restore(&now)?;
        let partial = matches!(target.body, Body::Partial(_));
        if !mode_only && !partial && !self.reader.can_restore(target)? {
            if target.is_dispensable() {
                self.left.insert(name.clone());
            } else {
                self.lost.insert(name.clone());
                self.lost_inodes.insert(target.stamp.inode);
            }
        } else if now.body == Body::Unknown {
            self.lost.insert(name.clone());
        } else if !replaceable && target.is_absent() {
            self.left.insert(name.clone());
        } else if !unedited && !is_half_undone(edits, &now) {
            // A later build is no reason to refuse.
            if built.is_some() {
                self.left.insert(name.clone());
            } else if !self.merge(path, edits, now)? && !cancel_out(edits) {
                self.conflicts.insert(name.clone());
            }
        } else if !replaceable {
            self.lost.insert(name.clone());
        } else {
            self.set(path, *target, &first.source)?;
            let net = Edit { after: State::Path(now), ..first.clone() };
            self.reverts.insert(Subject::Path(path.to_owned()), net);
        }
        Ok(())
    }

    /// `now`, under the hash by which `edits` know its contents.
    fn as_edits_have_it(&self, now: Node, edits: &[Edit]) -> Result<Node, Error> {
        if let Some(Edit { after: State::Path(last), .. }) = edits.last()
            && self.reader.is_recut(last, &now)?
        {
            return Ok(now.with(last.body));
        }
        Ok(now)
    }

    /// Drops the step at `path`.
    pub fn leave(&mut self, path: &Path) {
        self.steps.remove(path);
        self.left.extend(self.reverts.remove(&Subject::Path(path.to_owned())).map(|net| net.name));
    }

    /// Leaves alone what was renamed from a path that cannot be restored.
    fn spare_what_was_moved(&mut self) {
        let mut spared: Vec<PathBuf> = Vec::new();
        for (path, step) in &self.steps {
            let moved = !step.now.is_absent()
                && !step.now.same_contents(&step.target)
                && self.lost_inodes.contains(&step.now.stamp.inode);
            if moved || is_below(path, &spared) {
                spared.push(path.clone());
            }
        }
        spared.iter().for_each(|path| self.leave(path));
    }

    /// Sees that whatever is restored has a folder to go in.
    fn make_parents(&mut self) -> Result<(), Error> {
        for (path, source) in std::mem::take(&mut self.sources) {
            if self.steps.get(&path).is_none_or(|step| step.target.is_absent()) {
                continue;
            }
            for folder in path.ancestors().skip(1) {
                let outcome = self.outcome(folder)?;
                if outcome.is_folder() {
                    break;
                } else if !outcome.is_absent() {
                    self.conflicts.insert(self.now.name(folder));
                    break;
                } else if self.node(folder)?.is_folder() {
                    self.leave(folder);
                } else {
                    let earlier = Some(self.reader.node(&source, folder)?).filter(Node::is_folder);
                    let new = Node::bare(Body::Folder(Hash::default()));
                    let made = self.like(folder, Node { mode: 0o755, ..new })?;
                    self.set(folder, earlier.unwrap_or(made), &source)?;
                }
            }
        }
        Ok(())
    }

    /// `node`, owned like the nearest thing that is at or above `path` now.
    pub fn like(&self, path: &Path, node: Node) -> Result<Node, Error> {
        for place in path.ancestors() {
            let there = self.node(place)?;
            if there.stamp.inode != 0 {
                return Ok(Node { owner: there.owner, ..node });
            }
        }
        Ok(node)
    }

    /// Keeps each folder that would be removed while something in it stays.
    fn keep_occupied_folders(&mut self) -> Result<(), Error> {
        let going = self.steps.iter().filter(|(_, s)| s.now.is_folder() && !s.target.is_folder());
        let going: Vec<_> =
            going.map(|(path, step)| (path.clone(), step.now, step.target)).collect();
        for (path, now, target) in going.into_iter().rev() {
            let mut empty = matches!(now.body, Body::Folder(_));
            for (name, node) in &self.reader.tree(&now)?.0 {
                // A side file goes with its database.
                let database = database::owner(name).filter(|_| node.body == Body::Side);
                let name = database.unwrap_or(name.as_ref());
                empty &= self.outcome(&path.join(name))?.is_absent();
            }
            if !empty && target.is_absent() {
                self.leave(&path);
            } else if !empty {
                self.reverts.remove(&Subject::Path(path.clone()));
                self.conflicts.insert(self.now.name(&path));
            }
        }
        Ok(())
    }
}

/// Whether the folder of `path` is one of the `sorted` paths.
fn is_below(path: &Path, sorted: &[PathBuf]) -> bool {
    path.parent().is_some_and(|up| sorted.binary_search_by(|other| other.as_path().cmp(up)).is_ok())
}
