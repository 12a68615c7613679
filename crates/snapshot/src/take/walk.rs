//! The walk over a site: what is there, and which files must be read.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use assize_record::{Hash, Why};
use assize_workspace::paths::is_named_as_credential;
use assize_workspace::reftable::{FOLDER, LIST, TRIES};
use assize_workspace::{is_rebuildable, may_be_rebuildable};
use gix::bstr::ByteSlice;
use rayon::prelude::*;

use super::has_threads;
use super::scope::{Notes, Scope};
use crate::database::{self, SHM, SIDES};
use crate::git::{self, Role};
use crate::store::objects::{Objects, Seen};
use crate::store::pieces::Pieces;
use crate::system::{Opened, check_sound, is_missing, is_past, open_file};
use crate::tree::{Body, Node, SMALL, Stamp, Tree, UNREAD};
use crate::{Error, Store, attributes};

/// Folders deeper than this are not entered.
const DEPTH: usize = 256;

/// A name in a folder, with what its status says.
type Found = (OsString, io::Result<Node>);

/// A folder that differs from when it was last seen, or has files to read.
pub(super) struct Draft {
    pub path: PathBuf,
    pub tree: Tree,
    /// Whether the tree lists every entry.
    pub whole: bool,
    /// What the folder is to the repository that it lies in.
    pub role: Option<Role>,
    /// What it is filed under.
    pub key: Vec<u8>,
    /// Its folders that are drafts too, in order, each with its place in the tree.
    pub drafts: Vec<(usize, Draft)>,
}

/// Where the walk is.
#[derive(Clone, Copy, Default)]
struct Position<'a> {
    /// Below a root, where everything counts.
    inside: bool,
    /// In a build folder. It is entered only as a root, or on the way to one.
    built: bool,
    /// The innermost git folder.
    git: Option<&'a Path>,
    /// That folder's `HEAD` is as it was, so nothing has been through every file in place.
    same_head: bool,
    depth: usize,
    /// In a root that is watched.
    watched: bool,
    /// This folder's listing in the scope's baseline, unless all below it must be scanned.
    earlier: Option<Hash>,
}

/// One walk.
pub(super) struct Walk<'a> {
    pub store: &'a Store,
    pub objects: &'a Objects,
    /// What to cover.
    pub roots: &'a [PathBuf],
    /// `ASSIZE_HOME`. Like the store's own folder, it is never entered.
    pub home: &'a Path,
    pub deadline: Option<Instant>,
    pub scope: Option<&'a Scope<'a>>,
    pub workspace: Option<&'a Path>,
    pub uncovered: Mutex<Vec<(Why, PathBuf)>>,
}

impl Walk<'_> {
    /// Walks from `/`, whose listing in the baseline is `earlier`.
    pub fn run(&self, earlier: Option<Hash>) -> Result<(Body, Option<Draft>), Error> {
        self.folder(Path::new("/"), Position { earlier, ..Position::default() })
    }

    /// Readies it to run again.
    pub fn forget_notes(&self) {
        self.uncovered.lock().unwrap_or_else(PoisonError::into_inner).clear();
        self.scope.inspect(|scope| *scope.notes() = Notes::default());
    }

    /// Notes a path that is not kept in full.
    pub fn note(&self, node: Node, role: Option<Role>, path: impl FnOnce() -> PathBuf) {
        let why = match node.body {
            _ if node.built => return,
            // Git never edits an object, so a link holds it in full.
            Body::Linked(_) if role != Some(Role::Object) => Why::Linked,
            Body::Unkept(why) | Body::Unlisted(why) => why,
            Body::Special => Why::Special,
            _ => return,
        };
        self.uncovered.lock().unwrap_or_else(PoisonError::into_inner).push((why, path()));
    }

    fn folder(&self, path: &Path, from: Position) -> Result<(Body, Option<Draft>), Error> {
        let unlisted = |why| Ok((Body::Unlisted(why), None));
        let is_root = self.is_root(path);
        let built = from.git.is_none() && self.is_built(path, from);
        let inside = is_root || from.inside && (from.built || !built);
        let is_top = is_root && self.scope.is_some_and(|scope| scope.is_top(path));
        let watched = is_top || from.watched;
        if let Some(scope) = self.scope.filter(|_| watched) {
            if let Some(entry) = path.parent().zip(path.file_name()).filter(|_| is_top) {
                // If it is gone, the listing says so.
                let _ = scope.watched_status(entry, || path.symlink_metadata());
            } else if from.git.is_none() && !from.built && may_be_rebuildable(path) {
                scope.notes().built.push((path.to_owned(), built));
            }
        }
        let wanted = if inside { Vec::new() } else { self.wanted_in(path) };
        if from.inside && !inside && wanted.is_empty() {
            return unlisted(Why::Rebuildable);
        }
        if built && if from.inside { !from.built } else { is_root } {
            self.note(Node::bare(Body::Unlisted(Why::Rebuildable)), None, || path.to_owned());
        }
        let role = from.git.map(|git| git::role(git, path));
        let found = match inside {
            true if from.depth > DEPTH => return unlisted(Why::Unreadable),
            true => self.list(path, role, self.scope.filter(|_| watched && !built)),
            false => Ok(look_up(path, &wanted, role)),
        };
        let mut tree = match found {
            Ok(found) => listing(path, found)?,
            Err(error) if is_missing(&error) => return Ok((Body::Absent, None)),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                return unlisted(Why::OutOfTime);
            }
            Err(error) => return check_sound(error, path).and(unlisted(Why::Unreadable)),
        };

        let kind: &[u8] = match (inside, built) {
            (false, _) => b"\0",
            (true, false) => b"",
            (true, true) => b"\0\0",
        };
        let key = [path.as_os_str().as_bytes(), kind].concat();
        if inside && built && !assize_workspace::site::is_git_folder(path) {
            tree.0.iter_mut().for_each(|(_, node)| node.built = true);
        }
        // Most folders hold only files and are as they were. Their last listing need not be read.
        if inside
            && tree.0.iter().all(|(_, node)| node.body == UNREAD)
            && let Some(same) = self.objects.seen_as(&key, tree.glance())?
        {
            return Ok((Body::Folder(same), None));
        }
        tree.0.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let seen = self.objects.seen(&key)?;
        if matches!(role, None | Some(Role::Plain)) && !(inside && built) {
            self.fold_side_files(path, &mut tree, &seen);
        }
        for (name, node) in tree.0.iter_mut().filter(|(_, node)| !node.is_folder()) {
            *node = self.entry(path, name, *node, &seen, role)?;
        }
        capture_tables(self.objects, from.git, path, &mut tree)?;
        let mut here = Position { inside, built, watched, depth: from.depth + 1, ..from };
        let is_git = inside && git::is_git_folder(path, &tree);
        if is_git {
            here.git = Some(path);
            here.same_head =
                tree.get("HEAD").is_some_and(|head| head.is_file() && head.body != UNREAD);
        }
        // While a listing is filed, all that it names is in the store. Git's folders are read in
        // another way than others, and more closely once `HEAD` has changed.
        here.earlier = from.earlier.filter(|earlier| {
            let same_kind = is_git == git::is_git_folder(path, &seen.tree);
            !inside || *earlier == seen.hash && same_kind && (!is_git || here.same_head)
        });
        let drafts = self.descend(path, &mut tree, &seen, here)?;

        let whole = inside || !from.inside && self.holds_only(path, &wanted);
        let unread = tree.0.iter().any(|(_, node)| node.body == UNREAD);
        let body = if whole { Body::Folder(seen.hash) } else { Body::Partial(seen.hash) };
        if seen.at != 0 && !unread && drafts.is_empty() && tree == *seen.tree {
            return Ok((body, None));
        }
        Ok((body, Some(Draft { path: path.to_owned(), tree, whole, role, key, drafts })))
    }

    fn is_root(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| root.as_os_str() == path.as_os_str())
    }

    /// Whether the folder `path` is or lies in a build folder. A workspace does not, whatever its name.
    fn is_built(&self, path: &Path, from: Position) -> bool {
        self.workspace != Some(path)
            && (from.built || (from.inside || self.is_root(path)) && is_rebuildable(path))
    }

    /// Marks the side files of each database, and gives the database a stamp that covers them.
    fn fold_side_files(&self, folder: &Path, tree: &mut Tree, seen: &Seen) {
        let owners = tree.0.iter().filter_map(|(name, _)| database::owner(name));
        for name in owners.map(Path::to_owned).collect::<BTreeSet<_>>() {
            let is_unread = |name: &Path| tree.get(name).is_some_and(|node| node.body == UNREAD);
            let path = folder.join(&name);
            let Some(node) = database::status(&path).ok().filter(|_| is_unread(&name)) else {
                continue;
            };
            let known = seen.tree.get(&name).filter(|old| is_current(old, &node, seen));
            if !known.is_some_and(|old| old.is_image()) && !database::is_at(&path) {
                continue;
            }
            if let Some(scope) = self.scope {
                scope.recheck(folder);
            }
            if is_unread(&database::side(&name, SHM)) {
                self.store.link_if_open(&path, node.stamp.inode);
            }
            let sides = SIDES.iter().map(|suffix| database::side(&name, suffix));
            for side in sides.filter(|side| is_unread(side)).collect::<Vec<_>>() {
                tree.set(side, Node::bare(Body::Side));
            }
            tree.set(name, node);
        }
    }

    /// Completes an entry other than a folder, as far as that can be done without opening it.
    fn entry(
        &self,
        folder: &Path,
        name: &OsStr,
        node: Node,
        seen: &Seen,
        role: Option<Role>,
    ) -> Result<Node, Error> {
        let known = seen.tree.get(name).filter(|old| is_current(old, &node, seen));
        let node = Node { attributes: known.and_then(|old| old.attributes), ..node };
        let body = match (known.map(|old| old.body), node.body) {
            (Some(Body::Linked(_)), _) if self.store.copies_all() => return Ok(node),
            (Some(body @ (Body::Copied(_) | Body::Linked(_) | Body::Symlink(_))), _) => body,
            (Some(body @ Body::Database(..)), _) => body,
            (_, UNREAD) => return Ok(node),
            (_, Body::Symlink(_)) => match fs::read_link(folder.join(name)) {
                Ok(target) => Body::Symlink(self.objects.put([target.as_os_str().as_bytes()])?),
                Err(error) if is_missing(&error) => return Ok(Node::ABSENT),
                Err(error) => {
                    check_sound(error, &folder.join(name))?;
                    Body::Unkept(Why::Unreadable)
                }
            },
            (_, body) => body,
        };
        self.note(node.with(body), role, || folder.join(name));
        Ok(node.with(body))
    }

    /// Walks the folders of `tree`, and returns those that are drafts.
    fn descend(
        &self,
        path: &Path,
        tree: &mut Tree,
        seen: &Seen,
        here: Position,
    ) -> Result<Vec<(usize, Draft)>, Error> {
        let earlier = match here.earlier {
            Some(listing) if listing != seen.hash => Some(self.objects.shared_tree(listing)?),
            listing => listing.map(|_| seen.tree.clone()),
        };
        let enter = |(at, (name, node)): (usize, &mut (OsString, Node))| {
            // Only folders of loose git objects have times. Objects come and go but are never
            // edited, so the folder's status speaks for them all.
            let known = seen.tree.get(&name).filter(|old| is_current(old, node, seen));
            if let Some(old) = known.filter(|old| here.same_head && old.stamp.changed != 0) {
                *node = old;
                return Ok(None);
            }
            let is_alike = |old: &Node| Node { attributes: None, ..old.with(node.body) } == *node;
            let old = earlier.as_ref().and_then(|it| it.get(&name)).filter(is_alike);
            let path = path.join(name);
            let below = old.and_then(|_| self.scope?.reach_at(&path));
            if let Some((old, scope)) = old
                .zip(self.scope)
                .filter(|_| here.watched && here.inside && !here.built && below.is_none())
            {
                *node = old;
                scope.notes().reused.insert(path.into());
                return Ok(None);
            }
            let earlier = old.filter(|_| below != Some(true)).and_then(|old| old.listing());
            let (body, draft) = match path == self.home || path == self.store.folder {
                true => (Body::Unknown, None),
                false => self.folder(&path, Position { earlier, ..here })?,
            };
            match body {
                Body::Absent | Body::Unknown => *node = Node::bare(body),
                Body::Unlisted(_) => (node.body, node.stamp.changed) = (body, 0),
                _ if here.git.is_some() || !(here.inside || self.is_root(&path)) => {
                    node.body = body
                }
                _ => {
                    node.built |= self.is_root(&path) && self.is_built(&path, here);
                    (node.body, node.attributes) = (body, attributes::keep(self.objects, &path)?);
                }
            }
            self.note(*node, None, || path);
            Ok(draft.map(|draft| (at, draft)))
        };
        let folders: Vec<_> = tree.0.iter_mut().enumerate().filter(|e| e.1.1.is_folder()).collect();
        if !has_threads() {
            return folders.into_iter().map(enter).filter_map(Result::transpose).collect();
        }
        folders.into_par_iter().with_max_len(1).map(enter).filter_map(Result::transpose).collect()
    }

    /// Every entry of a folder, with its status. With a `scope`, each is watched from now on.
    fn list(
        &self,
        path: &Path,
        role: Option<Role>,
        scope: Option<&Scope>,
    ) -> io::Result<Vec<Found>> {
        let in_time = |count: usize| match count.is_multiple_of(256) && is_past(self.deadline) {
            true => Err(io::Error::from(io::ErrorKind::TimedOut)),
            false => Ok(()),
        };
        let entries = fs::read_dir(path)?.enumerate();
        let entries = entries.map(|(count, entry)| in_time(count).and(entry));
        let entries: Vec<fs::DirEntry> = entries.collect::<io::Result<_>>()?;
        // The folder's own watch sees loose objects come and go, and they are never edited.
        let is_loose =
            role == Some(Role::Object) && path.file_name().is_some_and(|it| it.len() == 2);
        let look = |(count, entry): (usize, &fs::DirEntry)| {
            in_time(count)?;
            let name = entry.file_name();
            let status = match scope.filter(|_| !is_loose) {
                Some(scope) => scope.watched_status((path, &name), || entry.metadata()),
                None => entry.metadata(),
            };
            if let Some(scope) =
                scope.filter(|_| role.is_none() && is_named_as_credential(name.as_ref()))
                && status.as_ref().is_ok_and(|status| !status.is_dir())
            {
                scope.notes().credentials.push(path.join(&name));
            }
            match status {
                // The folder can be listed but not entered.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(error),
                status => Ok(found(name, status, role)),
            }
        };
        let mut found: Vec<_> = match has_threads() {
            true => entries.par_iter().enumerate().with_min_len(512).map(look).collect(),
            false => entries.iter().enumerate().map(look).collect::<io::Result<_>>(),
        }?;
        found.retain(|(name, _)| !self.store.is_spare(name));
        if let Some(scope) = scope.filter(|_| found.len() < entries.len()) {
            scope.recheck(path);
        }
        Ok(found)
    }

    /// The entries of `folder` that lead to a root, in order.
    fn wanted_in(&self, folder: &Path) -> Vec<&OsStr> {
        let below = self.roots.iter().filter_map(|root| root.strip_prefix(folder).ok());
        let mut names: Vec<_> = below.filter_map(|rest| rest.iter().next()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Whether a folder on the way to a root holds nothing else, as one made for a named file does.
    fn holds_only(&self, folder: &Path, wanted: &[&OsStr]) -> bool {
        let is_wanted = |entry: fs::DirEntry| wanted.binary_search(&&*entry.file_name()).is_ok();
        fs::read_dir(folder).is_ok_and(|mut all| all.all(|entry| entry.is_ok_and(is_wanted)))
    }
}

fn look_up(folder: &Path, names: &[&OsStr], role: Option<Role>) -> Vec<Found> {
    let look = |name: &&OsStr| found(name.into(), fs::symlink_metadata(folder.join(name)), role);
    names.iter().map(look).collect()
}

/// What its status tells of an entry. A folder is not yet listed, and nothing else is yet read.
fn found(name: OsString, status: io::Result<Metadata>, role: Option<Role>) -> Found {
    let node = status.map(|status| match status.file_type() {
        kind if kind.is_file() => Node::new(UNREAD, &status),
        kind if kind.is_symlink() => Node::new(Body::Symlink(Hash::default()), &status),
        kind if kind.is_dir() => {
            let folder = Node::new(Body::Unlisted(Why::OutOfTime), &status);
            let has_loose_objects = role == Some(Role::Objects) && name.len() == 2;
            if has_loose_objects { Node { stamp: Stamp::of(&status), ..folder } } else { folder }
        }
        _ => Node::new(Body::Special, &status),
    });
    (name, node)
}

/// The entries that were found in `folder`, not yet in order.
fn listing(folder: &Path, found: Vec<Found>) -> Result<Tree, Error> {
    let settle = |(name, node): Found| match node {
        Ok(node) => Ok((name, node)),
        Err(error) if is_missing(&error) => Ok((name, Node::ABSENT)),
        Err(error) => check_sound(error, &folder.join(&name))
            .map(|()| (name, Node::bare(Body::Unkept(Why::Unreadable)))),
    };
    found.into_iter().map(settle).collect::<Result<_, _>>().map(Tree)
}

/// Whether what was read as `old` is sure to be what has the status `new`.
fn is_current(old: &Node, new: &Node, seen: &Seen) -> bool {
    old.stamp == new.stamp && old.mode == new.mode && old.stamp.was_settled_at(seen.at)
}

/// If `folder` has the tables of the git folder `git`, makes its sorted `tree` hold the list of
/// tables and those that it names as of one moment. Large ones are seldom merged, and are left for
/// the budget to decide on.
///
/// Nearly every change of a ref merges the newest tables and deletes them. Listed first and copied
/// later, like other files, a stack would often lack one.
fn capture_tables(
    objects: &Objects,
    git: Option<&Path>,
    folder: &Path,
    tree: &mut Tree,
) -> Result<(), Error> {
    if git.is_none() || folder.parent() != git || !folder.ends_with(FOLDER) {
        return Ok(());
    }
    if tree.0.iter().all(|(_, node)| node.is_kept()) {
        return Ok(());
    }
    let Some(opened) = (0..TRIES).find_map(|_| open_stack(folder, tree).ok()) else {
        return Ok(());
    };
    for (name, file, status) in opened {
        let mut node = Node::new(UNREAD, &status);
        if status.len() <= SMALL {
            let mut pieces = Pieces::new(&file, status.len(), None);
            let hash = objects.put(&mut pieces)?;
            node.body = if pieces.stopped.is_none() { Body::Copied(hash) } else { UNREAD };
        }
        tree.0.retain(|(other, _)| *other != name);
        tree.0.insert(tree.0.partition_point(|(other, _)| *other < name), (name, node));
    }
    Ok(())
}

/// Opens the list, and the tables in it that `tree` does not hold. An open file outlasts its name.
fn open_stack(folder: &Path, tree: &Tree) -> io::Result<Vec<(OsString, Opened, Metadata)>> {
    let (list, status) = open_file(&folder.join(LIST))?;
    let mut names = Vec::new();
    (&*list).take(SMALL).read_to_end(&mut names)?;
    (&*list).rewind()?;
    let mut opened = vec![(LIST.into(), list, status)];
    for name in names.lines().filter(|name| !name.contains(&b'/')).map(OsStr::from_bytes) {
        if !tree.get(name).as_ref().is_some_and(Node::is_kept) {
            let (file, status) = open_file(&folder.join(name))?;
            opened.push((name.into(), file, status));
        }
    }
    Ok(opened)
}
