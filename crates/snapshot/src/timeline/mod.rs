//! What changed from each snapshot of a workspace to the next, whoever changed it.
//!
//! Each workspace has a `head`, its newest snapshot. A new head is a row of `steps`, and each path or
//! ref that differs from the old one is a row of `versions`. A folder that came or went stands for all
//! that is in it. A version has no `action` until one claims it, and an empty one once it is known
//! that none will.

pub(crate) mod claims;
pub(crate) mod gone;
mod moves;
mod names;
mod remains;
mod sqlite;
mod tables;
pub(crate) mod versions;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use assize_record::{ChangeKind, Hash};
use assize_workspace::Site;
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::store::objects::{key, path_of};
use crate::tree::{Body, Node};
use crate::view::{Reader, View, entry};
use crate::{Error, Store, Subject, Window, git, is_database_name, system};

const KINDS: [ChangeKind; 3] = [ChangeKind::Created, ChangeKind::Modified, ChangeKind::Deleted];
/// A head that began later than a snapshot by more than this did so by a wrong clock.
const OVERTAKEN: i64 = 600_000_000_000;

/// The timelines of all workspaces.
pub struct Timeline<'a> {
    pub(crate) reader: Reader<'a>,
}

/// A row of `versions`, with its step.
struct Change {
    step: i64,
    window: Window,
    time: i64,
    subject: Subject,
    kind: ChangeKind,
    action: Option<Hash>,
    session: Option<Hash>,
}

const CHANGES: &str = "SELECT step, before, after, time, place, kind, action, session
    FROM versions JOIN steps ON step = id";

impl Change {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let hash = |at| row.get::<_, [u8; 32]>(at).map(Hash);
        Ok(Self {
            step: row.get(0)?,
            window: Window { before: hash(1)?, after: hash(2)? },
            time: row.get(3)?,
            subject: subject_at(row.get_ref(4)?.as_blob()?),
            kind: KINDS.get(usize::from(row.get::<_, u8>(5)?)).copied().unwrap_or(KINDS[1]),
            action: hash(6).ok(),
            session: hash(7).ok(),
        })
    }
}

/// A path, a table's name, or a git folder, a NUL and a ref's name.
fn place(subject: &Subject) -> Vec<u8> {
    match subject {
        Subject::Ref(git, name) => [key(&**git), b"\0", key(&**name)].concat(),
        other => key(other.place()).into(),
    }
}

fn subject_at(place: &[u8]) -> Subject {
    let mut parts = place.splitn(2, |byte| *byte == 0).map(path_of);
    let first = parts.next().unwrap_or_default();
    if is_database_name(&first) {
        return Subject::Table(first);
    }
    parts.next().map_or(Subject::Path(first.clone()), |name| Subject::Ref(first, name))
}

fn kind_of(was_there: bool, is_there: bool) -> ChangeKind {
    match (was_there, is_there) {
        (false, _) => ChangeKind::Created,
        (_, false) => ChangeKind::Deleted,
        _ => ChangeKind::Modified,
    }
}

/// With no `earlier` id and time, it is the newest.
fn add_step(
    db: &Connection,
    earlier: Option<(i64, SystemTime)>,
    (workspace, window): (&Path, Window),
    changes: &[(Subject, ChangeKind)],
    (action, session): (Option<Hash>, Option<Hash>),
) -> rusqlite::Result<()> {
    let ((id, time), Window { before, after }) = (earlier.unzip(), window);
    let time = system::nanos(time.unwrap_or_else(SystemTime::now));
    let sql = "REPLACE INTO steps VALUES (?, ?, ?, ?, ?)";
    db.prepare_cached(sql)?.execute(params![id, key(workspace), before.0, after.0, time])?;
    let (step, action, session) =
        (db.last_insert_rowid(), action.map(|it| it.0), session.map(|it| it.0));
    let mut add = db.prepare_cached("REPLACE INTO versions VALUES (?, ?, ?, ?, ?)")?;
    for (subject, kind) in changes {
        let kind = KINDS.iter().take_while(|it| *it != kind).count() as u8;
        add.execute(params![step, place(subject), kind, action, session])?;
    }
    Ok(())
}

/// Drops the rows whose snapshots are gone.
pub(crate) fn forget_expired(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(
        "DELETE FROM workspaces WHERE head NOT IN (SELECT id FROM snapshots);
        DELETE FROM steps WHERE after NOT IN (SELECT id FROM snapshots);
        DELETE FROM versions WHERE step NOT IN (SELECT id FROM steps);
        DELETE FROM moves WHERE path NOT IN
            (SELECT path FROM workspaces UNION SELECT workspace FROM pins)",
    )
}

impl Reader<'_> {
    /// Makes the snapshot `id`, which `began` then, the head of its workspace. Says whether
    /// something has been changed or deleted there that no action has claimed.
    pub(crate) fn advance(&self, site: &Site, id: Hash, began: i64) -> Result<bool, Error> {
        let Some(top) = site.workspace.as_deref() else { return Ok(false) };
        let identity = moves::identity(top);
        loop {
            let head = self.head_of(top, identity.as_deref())?;
            let overtaken = |(head, at): &(Hash, i64)| {
                *head == id || (1..OVERTAKEN).contains(&at.saturating_sub(began))
            };
            if head.as_ref().is_some_and(overtaken) {
                break;
            }
            let old = head.map(|(head, _)| head);
            let window = Window { before: old.unwrap_or(id), after: id };
            let tops = site.workspace.iter().chain(&site.git_common).map(PathBuf::as_path);
            let changes = self.changed(window, tops);
            let changes =
                match changes.and_then(|it| Ok([it, self.changed_tables(window)?].concat())) {
                    Err(Error::Expired(_) | Error::Damaged(_)) => Vec::new(),
                    changes => changes?,
                };
            let mut is_first = false;
            self.objects.write(false, |db| {
                let sql = "SELECT head FROM workspaces WHERE path = ?";
                is_first = db
                    .prepare_cached(sql)?
                    .query_row([key(top)], |row| row.get(0).map(Hash))
                    .optional()?
                    == old;
                if !is_first {
                    return Ok(());
                }
                let sql = "REPLACE INTO workspaces VALUES (?, ?, ?, ?)";
                db.prepare_cached(sql)?.execute(params![key(top), identity, id.0, began])?;
                // The old state lasts for the whole period from when it was replaced.
                let sql = "UPDATE snapshots SET taken = max(taken, ?) WHERE id = ?";
                db.prepare_cached(sql)?.execute(params![began, window.before.0])?;
                add_step(db, None, (top, window), &changes, (None, None))
            })?;
            if is_first {
                break;
            }
        }
        let sql = "SELECT 1 FROM versions INDEXED BY unclaimed JOIN steps ON step = id
            WHERE action IS NULL AND kind > 0 AND workspace = ?";
        self.objects.query(|db| db.prepare_cached(sql)?.exists([key(top)]))
    }

    /// What differs across `window`, at or below `tops`.
    fn changed<'p>(
        &self,
        window: Window,
        tops: impl Iterator<Item = &'p Path>,
    ) -> Result<Vec<(Subject, ChangeKind)>, Error> {
        let views = [self.view(window.before)?, self.view(window.after)?];
        let (mut stack, mut found) = (Vec::new(), Vec::new());
        for top in tops {
            stack.push((top.to_owned(), self.node(&views[0], top)?, self.node(&views[1], top)?));
        }
        while let Some((path, before, after)) = stack.pop() {
            let is_hidden =
                |it: &Node| matches!(it.body, Body::Unknown | Body::Side | Body::Special);
            if before == after || is_hidden(&before) || is_hidden(&after) {
                continue;
            }
            if !before.is_folder() || !after.is_folder() {
                let is_output = before.is_dispensable() || after.is_dispensable() || after.built;
                if !is_output && !before.same_contents(&after) {
                    let kind = kind_of(!before.is_absent(), !after.is_absent());
                    found.push((Subject::Path(path), kind));
                }
            } else if before.listing() != after.listing() {
                let (old, new) = (self.tree(&before)?, self.tree(&after)?);
                if git::is_git_folder(&path, &old) && git::is_git_folder(&path, &new) {
                    found.extend(self.changed_refs(&path, before, after)?);
                    continue;
                }
                for name in old.differing_names(&new).into_iter().rev() {
                    let (before, after) = (entry(&before, &old, name), entry(&after, &new, name));
                    stack.extend((before != after).then(|| (path.join(name), before, after)));
                }
            }
        }
        Ok(found)
    }

    fn changed_refs(
        &self,
        git: &Path,
        before: Node,
        after: Node,
    ) -> Result<Vec<(Subject, ChangeKind)>, Error> {
        let mut is_alike = true;
        for name in ["HEAD", "refs", "packed-refs", "reftable", git::STASH_LOG] {
            is_alike &= self.below(before, name)? == self.below(after, name)?;
        }
        let refs = if is_alike { None } else { self.refs(before)?.zip(self.refs(after)?) };
        let Some((old, new)) = refs else { return Ok(Vec::new()) };
        let names = BTreeSet::from_iter(old.keys().chain(new.keys()));
        let change = |name: &PathBuf| {
            let kind = kind_of(old.contains_key(name), new.contains_key(name));
            (Subject::Ref(git.into(), name.clone()), kind)
        };
        Ok(names.into_iter().filter(|it| old.get(*it) != new.get(*it)).map(change).collect())
    }

    /// The state of a path, or the value of a ref.
    fn state(&self, view: &View, subject: &Subject) -> Result<(Node, Option<git::Ref>), Error> {
        let node = self.node(view, subject.place())?;
        Ok(match subject {
            Subject::Ref(_, name) => {
                (Node::ABSENT, self.refs(node)?.and_then(|mut it| it.remove(name)))
            }
            _ => (node, None),
        })
    }
}

impl Store {
    /// Opens the timelines.
    pub fn timeline(&self) -> Result<Timeline<'_>, Error> {
        Ok(Timeline { reader: Reader::new(self)? })
    }
}

impl Timeline<'_> {
    fn rows(&self, filter: &str, with: impl rusqlite::Params) -> Result<Vec<Change>, Error> {
        let sql = format!("{CHANGES} {filter}");
        self.reader
            .objects
            .query(|db| db.prepare_cached(&sql)?.query_map(with, Change::read)?.collect())
    }

    /// When the timeline of the workspace that `path` lies in begins.
    pub fn beginning(&self, path: &Path) -> Result<Option<SystemTime>, Error> {
        Ok(self.first_step(path)?.map(|(_, time)| moment(time)))
    }

    /// Adds an action from before that, as store formats before 3 have them. `seq` is the place of its
    /// receipt in the ledger.
    pub fn add_earlier(
        &self,
        (workspace, window): (&Path, Window),
        action: Hash,
        (seq, time): (u64, SystemTime),
    ) -> Result<(), Error> {
        let changes = match self.reader.changed(window, [Path::new("/")].into_iter()) {
            Err(Error::Expired(_) | Error::Damaged(_)) => return Ok(()),
            changes => changes?,
        };
        let earlier = Some((i64::MIN.saturating_add_unsigned(seq), time));
        let add = |db: &rusqlite::Transaction<'_>| {
            add_step(db, earlier, (workspace, window), &changes, (Some(action), None))
        };
        self.reader.objects.write(false, add)
    }

    /// The rows of steps before `before` that may bear on `subject`, newest first: its own, those of
    /// the folders above it and, with `below`, those of what is in it.
    fn bearing_on(
        &self,
        subject: &Subject,
        below: bool,
        before: i64,
        limit: u32,
    ) -> Result<Vec<Change>, Error> {
        let (own, mut rows) = (place(subject), Vec::new());
        let above = subject.place().ancestors().map(|up| key(up).to_vec());
        // SQLite would plan the query again for each value of a bare `?` there.
        let latest = "step < ? ORDER BY step DESC LIMIT CAST(? AS INTEGER)";
        for place in BTreeSet::from_iter(above.chain([own.clone()])) {
            let filter = format!("WHERE place = ? AND {latest}");
            rows.extend(self.rows(&filter, params![place, before, limit])?);
        }
        if below {
            // One row stands for its step, and is one with an author if there is any.
            let filter = "WHERE place > ? AND place < ? AND NOT instr(place, x'00') AND step < ?
                GROUP BY step HAVING max(length(action)) OR 1 ORDER BY step DESC LIMIT ?";
            let [from, to] = [b"/", b"0"].map(|end| [&*own, end].concat());
            rows.extend(self.rows(filter, params![from, to, before, limit])?);
        }
        rows.sort_by_key(|row| std::cmp::Reverse(row.step));
        rows.dedup_by_key(|row| row.step);
        rows.truncate(limit as usize);
        Ok(rows)
    }

    /// The head of the workspace that `path` lies in, and the time of its first step.
    fn first_step(&self, path: &Path) -> Result<Option<(Hash, i64)>, Error> {
        let Some(top) = self.workspace_of(path)? else { return Ok(None) };
        let sql = "SELECT head, time FROM workspaces JOIN steps ON workspace = path WHERE path = ?
            ORDER BY id LIMIT 1";
        let read = |row: &Row<'_>| Ok((Hash(row.get(0)?), row.get(1)?));
        self.reader.objects.query(|db| db.query_row(sql, [key(&*top)], read).optional())
    }

    /// The innermost workspace with a timeline that is `path` or holds it.
    pub fn workspace_of(&self, path: &Path) -> Result<Option<PathBuf>, Error> {
        for folder in path.ancestors() {
            if self.reader.head_of(folder, moves::identity(folder).as_deref())?.is_some() {
                return Ok(Some(folder.into()));
            }
        }
        Ok(None)
    }

    /// The live snapshot whose id starts with these hex digits, if there is just one.
    pub fn snapshot_named(&self, start: &str) -> Result<Option<Hash>, Error> {
        let sql = "SELECT id FROM snapshots WHERE instr(hex(id), upper(?)) = 1 LIMIT 2";
        let found: Vec<Hash> = self.reader.objects.query(|db| {
            db.prepare(sql)?.query_map([start], |row| row.get(0).map(Hash))?.collect()
        })?;
        Ok(found.first().copied().filter(|_| found.len() == 1))
    }
}

fn moment(nanos: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos.unsigned_abs())
}
