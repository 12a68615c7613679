//! Fitting an undo to databases: their side files, and the processes that have them open.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Planner, Step};
use crate::database::{Files, Scratch, Use, WAL, capture, has_log, is_at, owner, side, user_of};
use crate::database::{PARTS, is_as_found, is_nameless, is_same_file};
use crate::error::At;
use crate::tree::{Body, Node};
use crate::view::View;
use crate::view::changes::{Edit, State, Subject};
use crate::{Error, system};

type Edits = BTreeMap<Subject, Vec<Edit>>;

/// A database comes back as the very files that a process still has open.
#[derive(Clone, Debug)]
pub(crate) struct Reattach {
    /// Another name of its main file.
    pub from: PathBuf,
    pub inode: u64,
    /// The state that it is in, if it must go from there to the step's target.
    pub rewrite: Option<Node>,
}

fn node(state: &State) -> Option<Node> {
    if let State::Path(node) = state { Some(*node) } else { None }
}

impl Planner<'_> {
    /// Whether `path` is, or would become, a side file. On its own it would corrupt the database.
    pub(crate) fn skips_side_file(&mut self, path: &Path, all: &Edits) -> bool {
        let Some(database) = owner(path) else { return false };
        let states = |path: &Path| {
            let edits = all.get(&Subject::Path(path.to_owned())).into_iter().flatten();
            edits.flat_map(|edit| [&edit.before, &edit.after]).filter_map(node)
        };
        if states(path).any(|node| node.is_folder()) {
            return false;
        }
        let goes_with_it = states(database).any(|node| node.is_image());
        if !goes_with_it && is_at(database) {
            self.left.insert(self.now.name(path));
            return true;
        }
        goes_with_it
    }

    /// Changes or drops the steps that would cut a process off from its database. `last` is the
    /// snapshot at the end of the last window.
    pub(crate) fn mind_databases(&mut self, all: &Edits, last: &View) -> Result<(), Error> {
        let steps = |side: fn(&Step) -> &Node| -> Vec<(PathBuf, Step)> {
            let steps = self.steps.iter().filter(|(_, step)| !step.is_mode_only());
            let steps = steps.filter(|(_, step)| self.reader.is_database(side(step)));
            steps.map(|(path, step)| (path.clone(), step.clone())).collect()
        };
        let (coming, going) = (steps(|step| &step.target), steps(|step| &step.now));
        for (path, step) in &coming {
            let edits = all.get(&Subject::Path(path.clone())).into_iter().flatten();
            let earlier = Vec::from_iter(edits.filter_map(|edit| node(&edit.before)));
            if !self.reattach(path, step, &earlier, &going)? {
                self.mind_replaced(path, step, &earlier, last)?;
            }
        }
        let reattached = self.steps.values().filter_map(|step| step.reattach.as_ref());
        let reattached: HashSet<u64> = reattached.map(|it| it.inode).collect();
        for (path, Step { now, target, .. }) in &going {
            let stays_open =
                now.is_image() && target.is_image() || reattached.contains(&now.stamp.inode);
            if !stays_open && let Some(user) = user_of(path) {
                let name = self.now.name(path);
                self.notes.push(format!("{user} has {name} open; stop it, and undo again"));
                self.leave(path);
                if !target.is_absent() {
                    self.left.remove(&name);
                    self.lost.insert(name);
                }
            }
        }
        Ok(())
    }

    /// Brings back the files that a process has open, if `path` no longer leads to them. `earlier`
    /// has its state before each edit. False if there are none to bring back.
    fn reattach(
        &mut self,
        path: &Path,
        Step { now, target, .. }: &Step,
        earlier: &[Node],
        going: &[(PathBuf, Step)],
    ) -> Result<bool, Error> {
        let store = self.reader.store;
        let moved_to = |inode| {
            let is_it = |step: &Step| step.now.stamp.inode == inode && step.target.is_absent();
            going.iter().find(|(_, step)| is_it(step)).map(|(path, _)| path.clone())
        };
        let detached = |inode: u64| {
            let (link, moved) = (store.open_link(inode), moved_to(inode));
            let names = [link.clone(), store.links.path(inode), path.to_owned()];
            let is_whole = |from: &PathBuf| {
                Files::open(from).is_ok_and(|it| !it.is_wal() || it.usage() == Use::Served)
            };
            let is_only_copy = is_nameless(&link) && is_at(&link);
            let mut sources = std::iter::once(link).chain(moved.clone());
            let from = sources.find(|it| is_only_copy || is_whole(it))?;
            // Under a name that stays, it would be one database with two logs.
            let known = names.iter().chain(&moved).filter(|it| is_same_file(it, &from)).count();
            let has_other_name = fs::metadata(&from).ok()?.nlink() > known as u64;
            let attached = PARTS.iter().all(|it| is_same_file(&side(path, it), &side(&from, it)));
            let user = user_of(&from);
            let wanted = (is_only_copy || user.is_some()) && !has_other_name && !attached;
            wanted.then_some((Reattach { from, inode, rewrite: None }, user))
        };
        let mut files = earlier.iter().rev().filter(|node| node.is_file());
        let Some((mut reattach, user)) = files.find_map(|node| detached(node.stamp.inode)) else {
            return Ok(false);
        };

        // The state that it is in, unless that has commits from after the windows.
        let known = if target.is_image() {
            let (scratch, from) = (Scratch::new(store)?, &reattach.from);
            let (image, node) = capture(from, &scratch, None).at(from)?;
            let state = self.reader.keep_image(&image, node, from)?;
            let moved = going.iter().map(|(_, step)| &step.now);
            let moved = moved.filter(|it| it.stamp.inode == reattach.inode);
            let mut seen = earlier.iter().chain(moved).filter(|it| it.is_image());
            (is_as_found(from) || seen.any(|it| it.same_contents(&state))).then_some(state)
        } else {
            Some(*target).filter(|it| it.stamp.inode == reattach.inode && !has_log(&reattach.from))
        };
        let (name, same_file) = (self.now.name(path), now.stamp.inode == reattach.inode);
        let replaced = !now.is_absent() && !same_file;
        match (user, known) {
            (None, Some(_)) => return Ok(false),
            // The file that took its name may have written to its log, so it is not trusted.
            (None, None) if replaced => {
                let kept = reattach.from.display();
                self.notes.push(format!(
                    "{name} comes back without the commits that were made to it after it was \
                     replaced; they are in {kept}"
                ));
                return Ok(true);
            }
            (Some(user), _) if replaced && (known.is_none() || user_of(path).is_some()) => {
                self.notes.push(format!(
                    "{user} still commits to the {name} that was replaced; stop it, and undo again"
                ));
                self.conflicts.insert(name);
                return Ok(true);
            }
            (_, Some(state)) => {
                reattach.rewrite = Some(state).filter(|it| !it.same_contents(target))
            }
            (_, None) => self.notes.push(format!(
                "{name} comes back as its server left it, with all commits since the snapshot"
            )),
        }
        if let Some(step) = self.steps.get_mut(path) {
            step.reattach = Some(reattach);
        }
        Ok(true)
    }

    /// Looks for commits that bringing a database back at `path` would leave behind.
    fn mind_replaced(
        &mut self,
        path: &Path,
        Step { now, target, .. }: &Step,
        earlier: &[Node],
        last: &View,
    ) -> Result<(), Error> {
        let (name, wal) = (self.now.name(path), side(path, WAL));
        let (log, then) = (self.node(&wal)?, self.reader.node(last, &wal)?);
        let grew = log.is_file() && log.stamp.size > 0 && !log.same_contents(&then);
        if grew && then.body != Body::Unknown && target.is_image() {
            let wal = self.now.name(&wal);
            self.notes.push(format!(
                "{wal} has later commits to {name}; to undo without them, move it away"
            ));
            self.conflicts.insert(name);
            return Ok(());
        }
        // A linked file comes back itself, and a database that is there is written in place.
        let stays =
            if target.is_image() { Some(now).filter(|it| it.is_image()) } else { Some(target) };
        let inodes = earlier.iter().filter(|it| it.is_file()).map(|it| it.stamp.inode);
        let mut gone = inodes.filter(|inode| stays.is_none_or(|it| it.stamp.inode != *inode));
        let linked = |inode| user_of(&self.reader.store.open_link(inode));
        if let Some(user) = gone.find_map(|it| linked(it).or_else(|| system::opener(path, it))) {
            self.notes.push(format!(
                "{user} has an earlier {name} open, and what it commits will not reach the \
                 restored one; restart it"
            ));
        }
        Ok(())
    }
}
