//! Taking a snapshot: walk, keep what is new, and record the result.

pub(crate) mod rewind;
mod room;
pub(crate) mod scope;
mod walk;

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use assize_record::{Hash, Uncovered, Why};
use assize_workspace::{Site, resolve_folders};
use rayon::prelude::*;

use self::room::{Need, Room, Way};
use self::scope::{Baseline, Notes, Scope};
use self::walk::{Draft, Walk};
use crate::database::{self, Scratch};
use crate::git::Role;
use crate::server::keep::last_read;
use crate::store::objects::{Objects, Sighting};
use crate::store::pieces::Pieces;
use crate::system::{self, is_missing, is_past};
use crate::tree::{Body, CAUSES, Node, SMALL, Stamp, Tree, UNREAD};
use crate::view::Reader;
use crate::{Error, Store, attributes, collect, view};

/// The most paths that a snapshot names as uncovered for one cause.
const NAMED: usize = 32;
/// From this many new files on, they are compressed less well, and in a third of the time.
const BULK: usize = 5_000;
/// After a walk quicker than this, more bytes than this take longer to read again than to wait for.
const WORTH_WAITING: (Duration, u64) = (Duration::from_millis(50), 32 << 20);
/// More threads than this only contend.
const THREADS: usize = 8;

/// A snapshot that was just taken.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Snapshot {
    /// Equal ids mean no change. Different ids need not mean one: file times count too.
    pub id: Hash,
    /// What it does not hold in full. Where there is much, folders stand for what is in them.
    pub uncovered: Vec<Uncovered>,
    /// Something in its workspace has been changed or deleted, and no action has claimed that.
    pub has_unclaimed: bool,
    /// It has the databases of a server.
    pub has_servers: bool,
}

/// A file that must be read.
struct Unread<'a> {
    path: PathBuf,
    role: Option<Role>,
    node: &'a mut Node,
}

impl Unread<'_> {
    /// In bytes. Opening a file costs about as much as copying a few pages of it.
    fn work(&self) -> u64 {
        self.node.stamp.size + (16 << 10)
    }
}

/// Has several threads do `work`. For a few files, to start them would take longer.
fn on_threads<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Error> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(32 << 20);
    Ok(pool.build()?.install(work))
}

/// Whether this runs in [`on_threads`].
fn has_threads() -> bool {
    rayon::current_thread_index().is_some()
}

impl Store {
    /// Takes a durable snapshot of the workspace, git's common folder and the paths in `outside`,
    /// which are absolute and may be absent. What is not reached by the `deadline` is uncovered,
    /// and the next snapshot does not read again what this one did.
    pub fn take(
        &self,
        site: &Site,
        outside: &[PathBuf],
        deadline: Option<Instant>,
    ) -> Result<Snapshot, Error> {
        Ok(self.take_roots(site, &roots(site, outside)?, deadline, None)?.0)
    }

    /// With a `scope`, gives also what the next snapshot can start from.
    pub(crate) fn take_roots(
        &self,
        site: &Site,
        roots: &[PathBuf],
        deadline: Option<Instant>,
        scope: Option<&Scope>,
    ) -> Result<(Snapshot, Option<Baseline>), Error> {
        self.unlink_closed();
        let explain =
            |error: Error| error.or_full(&self.folder, system::free_bytes(&self.folder).ok());
        let (snapshot, cramped, next) =
            self.take_once(site, roots, deadline, scope).map_err(explain)?;
        if self.collect_if_due(cramped, deadline) && cramped {
            // The first is good, and a second may not have the time to be as good.
            let again = self.take_once(site, roots, deadline, None).map(|(again, ..)| again);
            let in_time = |new: &Snapshot| new.uncovered.iter().all(|u| u.why != Why::OutOfTime);
            return Ok((again.ok().filter(in_time).unwrap_or(snapshot), None));
        }
        Ok((snapshot, next))
    }

    /// Says also whether the store was too full for something.
    fn take_once(
        &self,
        site: &Site,
        roots: &[PathBuf],
        deadline: Option<Instant>,
        scope: Option<&Scope>,
    ) -> Result<(Snapshot, bool, Option<Baseline>), Error> {
        let _no_sweep = system::lock(&self.sweep_lock(), File::try_lock_shared, deadline)?;
        let objects = Objects::open(self, deadline)?;
        let baseline = scope.and_then(|scope| scope.baseline.as_ref());
        if baseline.map(|old| objects.taken(old.id)).transpose()? == Some(None) {
            return self.take_once(site, roots, deadline, scope.map(Scope::widened).as_ref());
        }
        objects.begin_reading()?;
        // The walk leaves time for copying, or a large workspace would never get any further.
        let start = Instant::now();
        let walk = Walk {
            store: self,
            objects: &objects,
            roots,
            home: &site.store,
            deadline: deadline.map(|end| start + end.saturating_duration_since(start) / 2),
            scope,
            workspace: site.workspace.as_deref(),
            uncovered: Vec::new().into(),
        };
        let run = || {
            let now = system::nanos(SystemTime::now());
            let found = match baseline {
                Some(old) => walk.run(old.root)?,
                None => on_threads(|| walk.run(None))??,
            };
            Ok::<_, Error>((now, found))
        };
        let mut walked = run()?;
        // Read within a tick of its last write, a file must be read again by the next snapshot.
        let (now, (_, draft)) = &walked;
        let is_quick = start.elapsed() < WORTH_WAITING.0;
        if is_quick && draft.as_ref().is_some_and(|it| unsettled_bytes(it, *now) > WORTH_WAITING.1)
        {
            std::thread::sleep(Stamp::SHORT_TICK);
            walk.forget_notes();
            walked = run()?;
        }
        let (now, (mut root, mut draft)) = walked;
        let (mut unread, mut folders) = (Vec::new(), Vec::new());
        draft.iter_mut().for_each(|draft| gather(draft, &mut unread));
        let stop = deadline.map(|end| end_of_copying(start, end));
        let cramped = match unread.iter().map(Unread::work).sum::<u64>() {
            ..=SMALL => self.keep_all(&walk, unread, stop)?,
            _ if unread.len() < BULK => on_threads(|| self.keep_all(&walk, unread, stop))??,
            _ => objects.in_bulk(|| on_threads(|| self.keep_all(&walk, unread, stop)))???,
        };
        if let Some(draft) = draft {
            root = seal(&objects, draft, now, &mut folders)?.0;
        }
        let servers = last_read(&objects, walk.workspace)?.body;
        let head =
            view::head(&objects, (walk.workspace, site.git_common.as_deref()), root, servers)?;
        let id = objects.put_tree(head)?;
        let stale = now.saturating_sub(collect::slack(&self.budget));
        objects.commit((id, walk.workspace), &folders, now, stale)?;

        let uncovered = walk.uncovered.into_inner().unwrap_or_else(PoisonError::into_inner);
        let notes = match scope {
            Some(scope) => scope.finish(uncovered),
            None => Notes { uncovered, ..Notes::default() },
        };
        let has_unclaimed = Reader::over(self, objects).advance(site, id, now)?;
        let (named, has_servers) = (summarise(&notes.uncovered, site), servers != Body::Unknown);
        let snapshot = Snapshot { id, uncovered: named, has_unclaimed, has_servers };
        // A build folder that the snapshot before held may be gone now.
        if roots.iter().skip(1).any(|root| assize_workspace::may_be_rebuildable(root)) {
            self.thin_built(0)?;
        }
        let is_whole = !cramped && notes.uncovered.iter().all(|(why, _)| *why != Why::OutOfTime);
        let next = Baseline { id, root: Node::bare(root).listing(), roots: roots.into(), notes };
        Ok((snapshot, cramped, is_whole.then_some(next)))
    }

    /// Copies or links the unread files, the most precious for their size first.
    fn keep_all<'a>(
        &self,
        walk: &Walk,
        unread: Vec<Unread<'a>>,
        deadline: Option<Instant>,
    ) -> Result<bool, Error> {
        if unread.is_empty() {
            return Ok(false);
        }
        let need = |Unread { path, role, node }: &Unread| match role {
            _ if node.built => Need::Built,
            Some(Role::Object) => Need::Object,
            _ if node.stamp.size > SMALL && database::is_at(path) => Need::Database,
            _ if node.stamp.size > SMALL => Need::Large,
            Some(_) => Need::Git,
            None => Need::Small,
        };
        let mut unread = Vec::from_iter(unread.into_iter().map(|file| (need(&file), file)));
        unread.sort_by_key(|(need, file)| (*need, file.node.stamp.size));
        let sizes = unread.iter().filter(|it| it.0 != Need::Built).map(|it| it.1.node.stamp.size);
        let mut room = Room::new(self, walk.objects, walk.workspace, sizes)?;
        let new_link = AtomicBool::new(false);
        let allot =
            |(need, file): (Need, Unread<'a>)| (room.allot(file.node.stamp.size, need), file);
        let (ways, unread): (Vec<Way>, Vec<_>) = unread.into_iter().map(allot).unzip();
        let total: u64 = unread.iter().map(Unread::work).sum();
        tracing::trace!(target: "progress", stage = "copying files for undo", total);
        let keep = |(file, way): (Unread<'a>, Way)| {
            let step = file.work();
            if !is_past(deadline) {
                let kept = self.keep(walk.objects, &file, way, deadline, &new_link)?;
                let is_copy = matches!(kept.body, Body::Copied(_) | Body::Database(..));
                let attributes = is_copy.then(|| attributes::keep(walk.objects, &file.path));
                let (attributes, built) = (attributes.transpose()?.flatten(), file.node.built);
                *file.node = Node { attributes, built, ..kept };
            }
            tracing::trace!(target: "progress", step);
            walk.note(*file.node, file.role, || file.path);
            Ok::<(), Error>(())
        };
        let mut all = unread.into_iter().zip(ways);
        if has_threads() { all.par_bridge().try_for_each(keep) } else { all.try_for_each(keep) }?;
        if new_link.into_inner() {
            [&self.links.folder, &self.links.built]
                .into_iter()
                .try_for_each(|it| system::sync(it))?;
        }
        Ok(room.cramped)
    }

    fn keep(
        &self,
        objects: &Objects,
        Unread { path, node, role }: &Unread,
        way: Way,
        deadline: Option<Instant>,
        new_link: &AtomicBool,
    ) -> Result<Node, Error> {
        let unkept = |why| Ok(node.with(Body::Unkept(why)));
        let failed = |error: io::Error| match error.kind() {
            _ if is_missing(&error) => Ok(Node::ABSENT),
            io::ErrorKind::TimedOut => unkept(Why::OutOfTime),
            _ => system::check_sound(error, path).and(unkept(Why::Unreadable)),
        };
        // A link that is there already takes no room.
        let link = way.link || !way.copy && self.links.path(node.stamp.inode).exists();
        if link && (node.built || !database::has_log(path)) {
            let built = || self.links.add_built(path, node).map(|linked| (linked, true));
            match if node.built { built() } else { self.links.add(path) } {
                Ok((linked, new)) => {
                    new_link.fetch_or(new, Ordering::Relaxed);
                    return Ok(linked);
                }
                Err(_) if path.symlink_metadata().is_err_and(|error| is_missing(&error)) => {
                    return Ok(Node::ABSENT);
                }
                Err(error) => system::check_sound(error, path)?,
            }
        }
        if !way.copy {
            return unkept(Why::OverBudget);
        }
        let (file, status) = match system::open_file(path) {
            Ok(opened) => opened,
            Err(error) => return failed(error),
        };
        if status.len() > node.stamp.size.saturating_add(16 * SMALL) {
            // Someone is filling it, and it has outgrown the room that it was given.
            return unkept(Why::OverBudget);
        }
        let is_plain = matches!(role, None | Some(Role::Plain)) && !node.built;
        if is_plain && database::is_database(&file, status.len()) {
            let scratch = Scratch::new(self)?;
            let (image, node) = match database::capture(path, &scratch, deadline) {
                Ok(captured) => captured,
                Err(error) => return failed(error),
            };
            let mut pieces = image.pieces(deadline);
            let hash = objects.put(&mut pieces)?;
            // To find lost rows, a large one would have to be written out again for this.
            if pieces.stopped.is_none() && status.len() > SMALL && !is_past(deadline) {
                self.pool.counts(hash, || Ok(database::count_rows(&image.path)))?;
            }
            let body = Body::Database(hash, image.counters);
            return pieces.stopped.map_or(Ok(node.with(body)), failed);
        }
        let mut pieces = Pieces::new(&file, status.len(), deadline);
        let body = Body::Copied(objects.put(&mut pieces)?);
        pieces.stopped.map_or(Ok(Node::new(body, &status)), failed)
    }
}

/// When to stop copying, after a walk that began at `start`, so as to commit by `end`. Storing the
/// trees can take longer than walking them did.
fn end_of_copying(start: Instant, end: Instant) -> Instant {
    let (walked, left) = (start.elapsed(), end.saturating_duration_since(Instant::now()));
    end - (walked * 2).clamp(left / 6, left - left / 4)
}

/// The size of the files to read that were written within a short tick of `now`.
fn unsettled_bytes(draft: &Draft, now: i64) -> u64 {
    let unread = draft.tree.0.iter().filter(|(_, node)| node.body == UNREAD).map(|it| it.1.stamp);
    let own = unread.filter(|it| it.tick() == Stamp::SHORT_TICK && !it.was_settled_at(now));
    own.map(|it| it.size).chain(draft.drafts.iter().map(|it| unsettled_bytes(&it.1, now))).sum()
}

fn gather<'a>(draft: &'a mut Draft, unread: &mut Vec<Unread<'a>>) {
    for (name, node) in draft.tree.0.iter_mut().filter(|(_, node)| node.body == UNREAD) {
        unread.push(Unread { path: draft.path.join(name), role: draft.role, node });
    }
    draft.drafts.iter_mut().for_each(|(_, draft)| gather(draft, unread));
}

/// Stores the trees of a draft, and lists them in `folders`. Says also whether each of the
/// folder's own files is kept.
fn seal(
    objects: &Objects,
    Draft { mut tree, whole, key, drafts, .. }: Draft,
    now: i64,
    folders: &mut Vec<Sighting>,
) -> Result<(Body, bool), Error> {
    for (at, draft) in drafts {
        let (body, kept) = seal(objects, draft, now, folders)?;
        if let Some((_, node)) = tree.0.get_mut(at) {
            node.body = body;
            if !kept {
                // Its status must not excuse the next walk from entering it.
                node.stamp.changed = 0;
            }
        }
    }
    let Tree(entries) = &tree;
    let kept = entries.iter().all(|(_, node)| node.is_kept());
    let is_settled_copy = |node: &Node| {
        matches!(node.body, Body::Copied(_) | Body::Database(..)) && node.stamp.was_settled_at(now)
    };
    let glance = entries.iter().all(|(_, node)| is_settled_copy(node)).then(|| tree.glance());
    let hash = objects.put_tree(tree)?;
    folders.push(Sighting { key, tree: hash, glance });
    Ok((if whole { Body::Folder(hash) } else { Body::Partial(hash) }, kept))
}

/// The workspace, git's common folder, and all that the paths in `outside` stand for.
pub(crate) fn roots(site: &Site, outside: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let own = site.workspace.iter().chain(&site.git_common);
    let mut roots = own.map(|root| exact(root)).collect::<Result<Vec<_>, _>>()?;
    for spelling in outside.iter().flat_map(|path| reached_by(path)) {
        let root = exact(&spelling)?;
        roots.extend(companions(&root));
        roots.push(root);
    }
    Ok(roots)
}

/// The files that make one database with `path`, if it is part of one.
fn companions(path: &Path) -> Vec<PathBuf> {
    let main = database::owner(path).filter(|main| database::is_at(main)).unwrap_or(path);
    let all = database::SIDES.iter().map(|suffix| database::side(main, suffix));
    let all = all.chain((main != path).then(|| main.to_owned()));
    all.filter(|path| path.symlink_metadata().is_ok_and(|status| status.is_file())).collect()
}

fn exact(path: &Path) -> Result<PathBuf, Error> {
    let dotted = path.components().any(|part| part == Component::ParentDir);
    if !path.is_absolute() || dotted || path.as_os_str().as_bytes().contains(&0) {
        return Err(Error::Inexact(path.to_owned()));
    }
    Ok(path.components().collect())
}

/// `path` with the links among its folders resolved, and then each place that it leads to if it is
/// a link itself, since a write goes there.
fn reached_by(path: &Path) -> Vec<PathBuf> {
    const HOPS: usize = 40;
    // A relative path is left as it is, to be refused.
    let resolve =
        |path: &Path| if path.is_absolute() { resolve_folders(path) } else { path.into() };
    let follow = |link: &PathBuf| Some(resolve(&link.parent()?.join(link.read_link().ok()?)));
    std::iter::successors(Some(resolve(path)), follow).take(HOPS).collect()
}

/// Names at most [`NAMED`] paths for each cause. Where content is at risk, a folder stands for the
/// paths in it, so that none goes unnamed.
fn summarise(uncovered: &[(Why, PathBuf)], site: &Site) -> Vec<Uncovered> {
    let mut named = Vec::new();
    for why in CAUSES {
        let of_cause = uncovered.iter().filter(|(cause, _)| *cause == why);
        let mut paths: Vec<(usize, &Path)> =
            of_cause.map(|(_, path)| (path.iter().count(), path.as_path())).collect();
        while paths.len() > NAMED && !matches!(why, Why::Rebuildable | Why::Special) {
            let deepest = paths.iter().map(|(depth, _)| *depth).max().unwrap_or(0);
            for (depth, path) in paths.iter_mut().filter(|(depth, _)| *depth == deepest) {
                (*depth, *path) = (deepest - 1, path.parent().unwrap_or(path));
            }
            let mut known = HashSet::new();
            paths.retain(|(_, path)| known.insert(path.as_os_str()));
        }
        paths.sort_unstable_by_key(|(_, path)| path.as_os_str());
        let name = |(_, path)| Uncovered { path: view::name(site.workspace.as_deref(), path), why };
        named.extend(paths.into_iter().take(NAMED).map(name));
    }
    named
}
