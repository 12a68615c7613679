//! Which changes did away with an only copy.

use std::cell::{OnceCell, RefCell};
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use assize_record::{ChangeKind, Fate, Hash};
use assize_workspace::look::{Copies, is_tool_state};
use assize_workspace::{Site, paths};
use gix::ObjectId;

use super::{Change, Timeline, remains, sqlite};
use crate::database::used_pages;
use crate::git::{self, Ref};
use crate::tree::{Body, Node, SMALL};
use crate::view::changes::name;
use crate::view::diff::as_text;
use crate::view::{Reader, View};
use crate::{Error, Subject, Window};

/// A larger file is compared by its pieces.
const READ: u64 = 8 << 20;
/// A larger one is not looked for in git, unless the index vouches for it.
const HASHED: u64 = 32 << 20;
/// How far down a build folder is searched for a repository. Tests leave theirs further in.
const CLONE_DEPTH: usize = 3;
/// How many of a session's changes to one file are gone back through.
const OWN_CHANGES: u32 = 10_000;

/// An only copy that went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gone {
    /// What it was.
    pub subject: Subject,
    /// Spelled as in [`assize_record::Change::path`].
    pub name: String,
    /// What became of it.
    pub fate: Fate,
    /// For a database, the tables that lost something, each with what that is.
    pub parts: Vec<String>,
}

/// One search, through one window.
struct Search<'a> {
    timeline: &'a Timeline<'a>,
    reader: &'a Reader<'a>,
    site: &'a Site,
    before: View,
    after: View,
    session: Option<Hash>,
    copies: Copies,
    /// The contents of all files after the window, and the inodes and times of those not copied.
    present: OnceCell<HashSet<Identity>>,
    /// How often the window wrote each line.
    written: OnceCell<HashMap<Vec<u8>, usize>>,
    indexes: RefCell<HashMap<Hash, Option<gix::index::State>>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Contents(Hash),
    File(u64, u64, i64),
}

fn identities(node: &Node) -> impl Iterator<Item = Identity> {
    let contents = match node.body {
        Body::Copied(hash) | Body::Database(hash, _) => Some(Identity::Contents(hash)),
        _ => None,
    };
    let file = Identity::File(node.stamp.inode, node.stamp.size, node.stamp.modified);
    contents.into_iter().chain(node.is_file().then_some(file))
}

fn id_of(value: &Ref) -> Option<ObjectId> {
    ObjectId::from_hex(&value.target).ok()
}

fn stashes(value: Option<&Ref>) -> HashSet<&[u8]> {
    let log = value.into_iter().flat_map(|it| git::lines(&it.log));
    log.filter_map(|line| line.split(|byte| *byte == b' ').nth(1)).collect()
}

impl Timeline<'_> {
    /// The only copies that went with the changes to `subjects` in `window`. What the `session` that
    /// made these changes had made itself is none. A folder that is gone stands for those in it.
    pub fn gone(
        &self,
        site: &Site,
        window: Window,
        subjects: &[Subject],
        session: Option<&str>,
    ) -> Result<Vec<Gone>, Error> {
        let all = || self.each_gone(site, window, subjects.to_vec(), session)?.collect();
        self.reader.objects.reading(all)
    }

    /// The same, each found only once it is asked for.
    pub fn each_gone<'s>(
        &'s self,
        site: &'s Site,
        window: Window,
        subjects: Vec<Subject>,
        session: Option<&str>,
    ) -> Result<impl Iterator<Item = Result<Gone, Error>> + use<'s>, Error> {
        let (reader, session) = (&self.reader, session.map(Hash::of));
        let (before, after) = (reader.view(window.before)?, reader.view(window.after)?);
        let (copies, present, written, indexes) = Default::default();
        let search = Search {
            timeline: self,
            reader,
            site,
            before,
            after,
            session,
            copies,
            present,
            written,
            indexes,
        };
        let own_git = [reader.own_git(&search.before)?, None, search.before.common.clone()];
        let gone = move |subject: Subject| {
            let fate = match &subject {
                Subject::Ref(git, name) => search.fate_of_ref(&subject, git, name)?,
                Subject::Table(_) => None,
                _ => search.fate_of_path(subject.place())?,
            };
            let parts = match &subject {
                Subject::Path(path) if fate.is_none() => search.lost_tables(path)?,
                _ => Vec::new(),
            };
            let fate = fate.or((!parts.is_empty()).then_some(Fate::Replaced));
            let name = || name(&subject, &search.before, &own_git);
            Ok(fate.map(|fate| (fate, name())).map(|(fate, name)| Gone {
                subject,
                name,
                fate,
                parts,
            }))
        };
        Ok(subjects.into_iter().map(gone).filter_map(Result::transpose))
    }

    /// What `window` changed or deleted at or below `path`.
    pub fn changed_below(&self, window: Window, path: &Path) -> Result<Vec<Subject>, Error> {
        let changes = || self.reader.changed(window, [path].into_iter());
        let mut changes = self.reader.objects.reading(changes)?;
        changes.retain(|(_, kind)| *kind != ChangeKind::Created);
        Ok(changes.into_iter().map(|(subject, _)| subject).collect())
    }

    /// Whether the snapshot `now` has again what `subject` lost in `window`.
    pub fn is_back(&self, subject: &Subject, window: Window, now: Hash) -> Result<bool, Error> {
        if let Subject::Table(database) = subject {
            return self.has_rows_back(database, window, now);
        }
        let reader = &self.reader;
        let state = |id| reader.state(&reader.view(id)?, subject);
        let ((old, was), (then, _), (new, is)) =
            (state(window.before)?, state(window.after)?, state(now)?);
        if let (Subject::Ref(git, _), Some(was)) = (subject, &was) {
            let reaches = || id_of(was).is_some_and(|id| Copies::default().has_commit(git, id));
            return Ok(match was.log.is_empty() {
                true => is.is_some() && reaches(),
                false => stashes(Some(was)).is_subset(&stashes(is.as_ref())),
            });
        }
        // No snapshot looks into a build folder that stays.
        if old.built && new.body == Body::Unknown {
            return Ok(subject.place().exists());
        }
        if old.is_folder() {
            let deltas = reader.compare(subject.place(), old, new, None)?;
            let is_missing = |it: &crate::view::Delta| {
                it.after.is_absent() && it.git.is_none() && !it.before.is_dispensable()
            };
            return Ok(new.is_folder() && !deltas.iter().any(is_missing));
        }
        let texts = (text(reader, &old)?, text(reader, &then)?, text(reader, &new)?);
        Ok(match texts {
            _ if new.is_file() && old.same_contents(&new) => true,
            (Some(old), then, Some(new)) => {
                remains::has_lines_back(&old, &then.unwrap_or_default(), &new)
            }
            _ => {
                new.is_file()
                    && !then.same_contents(&new)
                    && has_most(reader, &old, &new)?
                    && sqlite::shrunk(reader, [&old, &new])?.is_empty()
            }
        })
    }

    /// The snapshot and the path at which `subject` last was what others had made it, before the
    /// changes of `session`. None if that made it.
    pub(super) fn before_session(
        &self,
        subject: &Subject,
        session: Hash,
        until: i64,
    ) -> Result<Option<(Option<Hash>, Subject)>, Error> {
        let (mut found, place) = (None, subject.place());
        // Outside a workspace no row tells of others' changes, and only a gap between two does.
        let has_steps = place.is_relative() || self.workspace_of(place)?.is_some();
        let has_gap = |row: &Change, later| {
            !has_steps && self.is_same(subject, row.window.after, later).is_ok_and(|same| !same)
        };
        for row in self.bearing_on(subject, false, until, OWN_CHANGES)? {
            if row.session != Some(session) || found.is_some_and(|later| has_gap(&row, later)) {
                break;
            }
            found = Some(row.window.before);
            if row.kind == ChangeKind::Created {
                return match self.moved_from(subject, &row)? {
                    Some(source) => self.before_session(&source, session, row.step + 1),
                    None => Ok(None),
                };
            }
        }
        Ok(Some((found, subject.clone())))
    }

    /// The name from which the step of `row` moved a file to `subject`.
    fn moved_from(&self, subject: &Subject, row: &Change) -> Result<Option<Subject>, Error> {
        let (Subject::Path(path) | Subject::Table(path), reader) = (subject, &self.reader) else {
            return Ok(None);
        };
        let deleted = self.rows("WHERE step = ? AND kind = 2", [row.step])?;
        let Some(before) = deleted.first().and_then(|_| reader.view(row.window.before).ok()) else {
            return Ok(None);
        };
        let moved = reader.node(&reader.view(row.window.after)?, path)?;
        if let Some(table) = reader.table(&moved)?.filter(|it| it.summary.count > 0) {
            let has_its_rows = |it: &Change| {
                let old = reader.node(&before, it.subject.place()).and_then(|it| reader.table(&it));
                old.ok().flatten().is_some_and(|it| it.summary.digest == table.summary.digest)
            };
            return Ok(deleted.into_iter().find(has_its_rows).map(|it| it.subject));
        }
        let files = deleted
            .iter()
            .map(|it| it.subject.place())
            .filter(|it| it.is_absolute() && path.is_absolute());
        for top in files {
            let all = reader.compare(top, reader.node(&before, top)?, Node::ABSENT, None)?;
            if let Some(it) = all.into_iter().find(|it| it.before.stamp.is_untouched(&moved.stamp))
            {
                return Ok(Some(Subject::Path(it.path)));
            }
        }
        Ok(None)
    }
}

fn text(reader: &Reader<'_>, node: &Node) -> Result<Option<Vec<u8>>, Error> {
    let is_small = matches!(node.body, Body::Copied(_)) && node.stamp.size <= READ;
    let bytes = if is_small { reader.contents(node)? } else { None };
    Ok(bytes.filter(|bytes| as_text(bytes).is_some() || !bytes.contains(&0)))
}

/// Whether the file `new` has most of what `old` had.
fn has_most(reader: &Reader<'_>, old: &Node, new: &Node) -> Result<bool, Error> {
    if let Some(old) = text(reader, old)? {
        let new = text(reader, new)?.unwrap_or_default();
        return Ok(remains::is_a_number(&old) || remains::has_most_words(&old, &new));
    }
    Ok(match (old.body, new.body) {
        // Pages are written in place, so only a database that is new, or uses far fewer, has lost much.
        (Body::Database(first, _), Body::Database(second, _)) => {
            let pages = |image| reader.objects.first_piece(image).map(|it| used_pages(&it));
            old.stamp.inode == new.stamp.inode && pages(second)? * 2 >= pages(first)?
        }
        (Body::Copied(old), Body::Copied(new)) => {
            let (old, new) = (reader.objects.pieces(old)?, reader.objects.pieces(new)?);
            !old.is_empty() && remains::has_most(old.into_iter().map(|it| (it, 1)), new.into_iter())
        }
        _ => old.stamp.inode == new.stamp.inode && new.stamp.size >= old.stamp.size,
    })
}

impl Search<'_> {
    fn fate_of_path(&self, path: &Path) -> Result<Option<Fate>, Error> {
        let (old, new) =
            (self.reader.node(&self.before, path)?, self.reader.node(&self.after, path)?);
        if !old.is_folder() {
            return self.fate_of_file(path, &old, &new);
        }
        let mut stack = vec![(path.to_owned(), old, None)];
        while let Some((path, node, depth)) = stack.pop() {
            let is_output = || node.built || self.copies.is_output(self.site, &path, true);
            // How far down it lies in a folder of output.
            let depth: Option<usize> = depth.or_else(|| is_output().then_some(0));
            if self.is_state(&path) || depth > Some(CLONE_DEPTH) {
                continue;
            }
            let tree = self.reader.tree(&node)?;
            let is_lost = match node.is_folder() {
                true if git::is_git_folder(&path, &tree) => self.had_own_commits(&path, node)?,
                true => {
                    let entries = tree.0.iter().filter(|it| depth.is_none() || it.1.is_folder());
                    let depth = depth.map(|it| it + 1);
                    stack.extend(entries.map(|(name, node)| (path.join(name), *node, depth)));
                    false
                }
                false => self.fate_of_file(&path, &node, &Node::ABSENT)?.is_some(),
            };
            if is_lost {
                return Ok(Some(Fate::Deleted));
            }
        }
        Ok(None)
    }

    fn lost_tables(&self, path: &Path) -> Result<Vec<String>, Error> {
        let (reader, subject) = (self.reader, Subject::Path(path.into()));
        let (old, new) = (reader.node(&self.before, path)?, reader.node(&self.after, path)?);
        let is_kept = matches!((old.body, new.body), (Body::Database(..), Body::Database(..)));
        if !is_kept
            || old.built
            || self.is_state(path)
            || self.copies.is_output(self.site, path, false)
            || self.is_in_git(&self.before, path, &old)?
        {
            return Ok(Vec::new());
        }
        let before = |session| self.timeline.before_session(&subject, session, i64::MAX);
        let first = match self.session.map(before).transpose()? {
            Some(None) => return Ok(Vec::new()),
            Some(Some((Some(id), subject))) => {
                reader.view(id).and_then(|it| reader.node(&it, subject.place())).unwrap_or(old)
            }
            _ => old,
        };
        sqlite::lost_tables(reader, path, [&first, &old, &new])
    }

    fn is_state(&self, path: &Path) -> bool {
        let is_inside = self.site.workspace.as_ref().is_some_and(|top| path.starts_with(top));
        !is_inside && is_tool_state(self.site, path)
    }

    fn fate_of_file(&self, path: &Path, old: &Node, new: &Node) -> Result<Option<Fate>, Error> {
        let is_data = old.is_file() && old.stamp.size > 0 && !old.built && !paths::in_git(path);
        let passing = [paths::EMPTIED, paths::LOGS, paths::BACKUPS];
        if !is_data || passing.iter().any(|names| paths::is_named(names, path)) {
            return Ok(None);
        }
        let fate = match new.is_file() {
            false => Fate::Deleted,
            true if new.stamp.size == 0 => Fate::Emptied,
            true => Fate::Replaced,
        };
        if fate != Fate::Emptied && self.is_state(path) || !self.reader.can_restore(old)? {
            return Ok(None);
        }
        // To put the committed file back takes all that was only here, however little that is.
        let is_reset = || Ok::<_, Error>(self.session.is_some() && self.is_reset(path, new)?);
        let keeps_most = fate == Fate::Replaced && has_most(self.reader, old, new)?;
        if keeps_most && !is_reset()? || self.copies.is_output(self.site, path, false) {
            return Ok(None);
        }
        let is_lost = self.is_others_only_copy(path, old)?
            && !self.is_compiled(old)?
            && !self.is_present(old)?
            && !self.is_packed(path)?
            && (keeps_most || !self.is_written_elsewhere(old)?);
        Ok(is_lost.then_some(fate))
    }

    fn is_reset(&self, path: &Path, new: &Node) -> Result<bool, Error> {
        let Some(bytes) = text(self.reader, new)? else { return Ok(false) };
        Ok(self.copies.is_as_committed(path, &bytes))
    }

    /// Whether `old` has most of something that git lacks, and that was not the session's own work.
    fn is_others_only_copy(&self, path: &Path, old: &Node) -> Result<bool, Error> {
        // The order spares most edits a look at git's index, which may be large.
        Ok(!self.has_blob(path, old)
            && self.is_others(path, old)?
            && !self.is_in_git(&self.before, path, old)?)
    }

    fn is_others(&self, path: &Path, old: &Node) -> Result<bool, Error> {
        let Some(session) = self.session else { return Ok(true) };
        let subject = Subject::Path(path.into());
        let Some((source, subject)) = self.timeline.before_session(&subject, session, i64::MAX)?
        else {
            return Ok(false);
        };
        let Some(view) = source.and_then(|id| self.reader.view(id).ok()) else { return Ok(true) };
        let first = self.reader.node(&view, subject.place())?;
        Ok(first.same_contents(old)
            || first.is_file()
                && first.stamp.size > 0
                && has_most(self.reader, &first, old)?
                && !self.has_blob(subject.place(), &first)
                && !self.is_in_git(&view, subject.place(), &first)?)
    }

    /// Whether `file` is small, and the last commit has just its bytes at `path`.
    fn has_blob(&self, path: &Path, file: &Node) -> bool {
        let is_small = file.stamp.size <= SMALL && !file.is_image();
        let bytes = is_small.then(|| self.reader.contents(file).ok()?).flatten();
        bytes.is_some_and(|bytes| self.copies.is_as_committed(path, &bytes))
    }

    fn is_in_git(&self, view: &View, path: &Path, file: &Node) -> Result<bool, Error> {
        let staged = self.staged(view, path, file)?;
        let contents = || self.reader.contents(file).ok()?.filter(|_| !file.is_image());
        let read = || (file.stamp.size <= HASHED).then(contents)?;
        Ok(self.copies.has_file(path, staged, &read))
    }

    /// The blob that the index in `view` gives for `file`, if that was as git had last seen it.
    fn staged(&self, view: &View, path: &Path, file: &Node) -> Result<Option<ObjectId>, Error> {
        for top in path.ancestors().skip(1) {
            let dot_git = top.join(".git");
            let found = self.reader.node(view, &dot_git)?;
            if !found.is_folder() && !found.is_file() {
                continue;
            }
            let git = self.reader.pointer(view, &dot_git)?.unwrap_or(dot_git);
            let index = self.reader.node(view, &git.join("index"))?;
            let Body::Copied(hash) = index.body else { break };
            let mut indexes = self.indexes.borrow_mut();
            if let Entry::Vacant(unread) = indexes.entry(hash) {
                unread.insert(self.reader.index(&index)?);
            }
            let inside = path.strip_prefix(top).unwrap_or(path).as_os_str().as_bytes();
            let entry = indexes.get(&hash).and_then(|it| it.as_ref()?.entry_by_path(inside.into()));
            let is_current = |entry: &&gix::index::Entry| {
                let time = entry.stat.mtime;
                let nanos = i64::from(time.secs) * 1_000_000_000 + i64::from(time.nsecs);
                (nanos, entry.stat.size) == (file.stamp.modified, file.stamp.size as u32)
            };
            return Ok(entry.filter(is_current).map(|entry| entry.id));
        }
        Ok(None)
    }

    fn is_compiled(&self, file: &Node) -> Result<bool, Error> {
        let Body::Copied(hash) = file.body else { return Ok(false) };
        Ok(remains::is_compiled(&self.reader.objects.first_piece(hash)?))
    }

    /// Whether a compressor has put its own file in its place.
    fn is_packed(&self, path: &Path) -> Result<bool, Error> {
        for ending in ["gz", "bz2", "xz", "zst", "lz4"] {
            let node = |view| self.reader.node(view, &path.with_added_extension(ending));
            if node(&self.after)?.is_file() && node(&self.before)?.is_absent() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether it has only been moved, or has a twin.
    fn is_present(&self, file: &Node) -> Result<bool, Error> {
        if self.present.get().is_none() {
            let (mut present, mut stack) = (HashSet::new(), vec![self.after.root]);
            while let Some(node) = stack.pop() {
                present.extend(identities(&node));
                let tree = self.reader.tree(&node)?;
                stack.extend(tree.0.iter().filter(|(name, _)| name != ".git").map(|it| it.1));
            }
            self.present.get_or_init(|| present);
        }
        Ok(self.present.get().is_some_and(|all| identities(file).any(|it| all.contains(&it))))
    }

    fn written(&self) -> Result<&HashMap<Vec<u8>, usize>, Error> {
        if let Some(written) = self.written.get() {
            return Ok(written);
        }
        let mut deltas = self.reader.deltas(&self.before, &self.after)?;
        deltas.retain(|it| it.git.is_none() && it.built.is_none());
        deltas.retain(|it| !paths::is_named(paths::LOGS, &it.path));
        let (mut counts, mut room) = (HashMap::new(), 8 * READ);
        for delta in deltas.iter().filter(|it| it.after.is_file()) {
            let Some(left) = room.checked_sub(delta.after.stamp.size.min(READ)) else { break };
            // A file that was there has a like share of the same lines, with no move.
            let old = text(self.reader, &delta.before)?.unwrap_or_default();
            let old = HashSet::<&[u8]>::from_iter(remains::lines(&old));
            let new = text(self.reader, &delta.after)?.unwrap_or_default();
            for line in remains::lines(&new).filter(|it| !old.contains(it)) {
                *counts.entry(line.to_vec()).or_default() += 1;
            }
            room = left;
        }
        Ok(self.written.get_or_init(|| counts))
    }

    /// Whether most of its lines have gone to other files, as when one is split up.
    fn is_written_elsewhere(&self, file: &Node) -> Result<bool, Error> {
        let Some(old) = text(self.reader, file)? else { return Ok(false) };
        let (lines, written) = (remains::lines(&old).map(|it| (it, it.len())), self.written()?);
        Ok(remains::has_most_by_count(lines, |line| written.get(*line).copied()))
    }

    /// Whether a repository that is gone had a branch that no remote has, and was another's.
    fn had_own_commits(&self, git: &Path, folder: Node) -> Result<bool, Error> {
        let refs = self.reader.refs(folder)?.unwrap_or_default();
        let below = |top: &'static str| refs.iter().filter(move |(name, _)| name.starts_with(top));
        let is_pushed = |tip: &Ref| below("refs/remotes").any(|(_, theirs)| theirs == tip);
        let mut local = below("refs/heads").chain(below(git::STASH));
        Ok(local.any(|(_, tip)| !is_pushed(tip))
            && !self.has_moved_repository(folder)?
            && !self.is_sessions(&Subject::Path(git.into()))?)
    }

    fn has_moved_repository(&self, folder: Node) -> Result<bool, Error> {
        let deltas = self.reader.deltas(&self.before, &self.after)?;
        Ok(deltas.iter().any(|it| it.after.is_folder() && it.after.stamp == folder.stamp))
    }

    fn is_sessions(&self, subject: &Subject) -> Result<bool, Error> {
        let before = |session| self.timeline.before_session(subject, session, i64::MAX);
        Ok(self.session.map(before).transpose()?.is_some_and(|origin| origin.is_none()))
    }

    fn fate_of_ref(
        &self,
        subject: &Subject,
        git: &Path,
        name: &Path,
    ) -> Result<Option<Fate>, Error> {
        let value = |view: &View| Ok::<_, Error>(self.reader.state(view, subject)?.1);
        let (mut old, new) = (value(&self.before)?, value(&self.after)?);
        let tip = |value: &Option<Ref>| value.as_ref().and_then(id_of);
        let is_branch = name.starts_with("refs/heads");
        let has_grown = tip(&old).zip(tip(&new)).filter(|_| is_branch);
        if has_grown.is_some_and(|(old, new)| self.copies.is_ancestor(git, old, new)) {
            return Ok(None);
        }
        if let Some(session) = self.session {
            match self.timeline.before_session(subject, session, i64::MAX)? {
                None => return Ok(None),
                Some((Some(id), _)) => {
                    old = self.reader.view(id).and_then(|it| value(&it)).unwrap_or(old)
                }
                Some(_) => {}
            }
        }
        let dropped = match name.to_str() {
            Some(git::STASH) => {
                let (old, new) = (stashes(old.as_ref()), stashes(new.as_ref()));
                Vec::from_iter(old.difference(&new).filter_map(|it| ObjectId::from_hex(it).ok()))
            }
            _ if is_branch || name.starts_with("refs/tags") => {
                Vec::from_iter(tip(&old).filter(|id| !self.copies.has_commit(git, *id)))
            }
            _ => Vec::new(),
        };
        for commit in dropped {
            if !self.has_work_of(git, commit, tip(&new).filter(|_| is_branch))? {
                return Ok(Some(if new.is_some() { Fate::Replaced } else { Fate::Deleted }));
            }
        }
        Ok(None)
    }

    /// Whether most of the lines that only `commit` added are in the files or in its `successor`, as
    /// after an amend, a rebase, a soft reset or the use of a stash.
    fn has_work_of(
        &self,
        git: &Path,
        commit: ObjectId,
        successor: Option<ObjectId>,
    ) -> Result<bool, Error> {
        let Some(files) = self.copies.work_of(git, commit, successor) else { return Ok(false) };
        let is_own = self.after.common.as_deref() == Some(git) || !git.ends_with(".git");
        let top = if is_own { self.after.workspace.as_deref() } else { git.parent() };
        let (mut added, mut present) = (Vec::new(), Vec::new());
        for (at, file) in files.iter().enumerate() {
            let path = top.unwrap_or(git).join(&file.path);
            let on_disk = self.reader.node(&self.after, &path)?;
            let on_disk = self.reader.contents(&on_disk)?.unwrap_or_default();
            let old = HashSet::<&[u8]>::from_iter(remains::lines(&file.before));
            let new = remains::lines(&file.after).filter(|line| !old.contains(line));
            let key = |line: &[u8]| (at, Hash::of(line));
            added.extend(new.map(|line| (key(line), line.len())));
            present.extend(remains::lines(&on_disk).chain(remains::lines(&file.later)).map(key));
        }
        Ok(remains::has_most(added.into_iter(), present.into_iter()))
    }
}

/// At most `most` names for what is `gone`. A folder stands for some of the files in it.
pub fn summarise(mut gone: Vec<Gone>, workspace: Option<&Path>, most: usize) -> Vec<Gone> {
    let depth = |it: &Gone| {
        matches!(it.subject, Subject::Path(_)).then(|| it.subject.place().iter().count())
    };
    let is_top = |it: &Gone| Some(it.subject.place()) == workspace || depth(it) <= Some(2);
    while let Some(deepest) = gone.iter().filter(|it| !is_top(it)).filter_map(depth).max() {
        if gone.len() <= most {
            break;
        }
        for it in gone.iter_mut().filter(|it| !is_top(it) && depth(it) == Some(deepest)) {
            let folder: PathBuf = it.subject.place().with_file_name("").iter().collect();
            let name = crate::name(workspace, &folder);
            *it = Gone {
                subject: Subject::Path(folder),
                name,
                fate: Fate::PartlyLost,
                parts: Vec::new(),
            };
        }
        let mut known = HashSet::new();
        gone.retain(|it| known.insert(it.name.clone()));
    }
    gone
}
