//! Snapshots of store format 1 hold a database and its side files as ordinary files. Their images
//! are made when they are compared.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use assize_record::Why;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::Error;
use crate::database::{Header, Image, LOGS, SIDES, Scratch, WAL, create, owner, recover, side};
use crate::error::At;
use crate::git::{self, Role};
use crate::tree::{Body, Node, Stamp};
use crate::view::{Delta, Reader, View};

impl Reader<'_> {
    /// Makes one delta, or none, of those of each database's files.
    pub(crate) fn unite_databases(
        &self,
        deltas: Vec<Delta>,
        before: &View,
        after: &View,
    ) -> Result<Vec<Delta>, Error> {
        let mut is_database: BTreeMap<PathBuf, bool> = BTreeMap::new();
        let mut united = Vec::new();
        for delta in deltas {
            let is_plain =
                delta.git.as_ref().is_none_or(|it| git::role(it, &delta.path) == Role::Plain);
            let may_be = is_plain && (delta.before.is_file() || delta.after.is_file());
            let mut found = false;
            for path in owner(&delta.path).into_iter().chain([&*delta.path]).filter(|_| may_be) {
                if !is_database.contains_key(path) {
                    let (old, new) = (self.database(before, path)?, self.database(after, path)?);
                    is_database.insert(path.to_owned(), old.is_some() || new.is_some());
                    if old.is_some() || new.is_some() {
                        let before = old.map_or_else(|| self.node(before, path), Ok)?;
                        let after = new.map_or_else(|| self.node(after, path), Ok)?;
                        let known = before.body != Body::Unknown && after.body != Body::Unknown;
                        let (path, git) = (path.to_owned(), delta.git.clone());
                        if known && !before.same(&after) {
                            united.push(Delta { path, before, after, git, built: None });
                        }
                    }
                }
                found |= is_database.get(path) == Some(&true);
            }
            united.extend((!found).then_some(delta));
        }
        Ok(united)
    }

    /// The state of `path` as a later snapshot would have it, if it is a database.
    fn database(&self, view: &View, path: &Path) -> Result<Option<Node>, Error> {
        let node = self.node(view, path)?;
        let mut sides = Vec::new();
        for suffix in SIDES {
            sides.push((suffix, self.node(view, &side(path, suffix))?));
        }
        if !view.format1 {
            let has_sides = sides.iter().any(|(_, side)| side.body == Body::Side);
            return Ok(Some(node).filter(|_| node.is_image() || has_sides));
        }
        let has_wal = sides.iter().any(|(suffix, side)| *suffix == WAL && side.is_file());
        sides.retain(|(suffix, it)| LOGS.contains(suffix) && it.is_file() && it.stamp.size > 0);
        let stamp = sides.iter().map(|(_, log)| log.stamp).fold(node.stamp, Stamp::with_log);
        let unkept = |why| Ok(Some(Node { stamp, body: Body::Unkept(why), ..node }));
        match node.body {
            Body::Copied(_) if node.stamp.size < 512 => return Ok(None),
            Body::Copied(hash) if self.objects.has(hash)? => {
                let start = self.objects.first_piece(hash)?;
                if !start.first_chunk().is_some_and(|bytes| Header(*bytes).is_valid()) {
                    return Ok(None);
                }
            }
            _ if !node.is_file() || !(has_wal || self.is_database(&node)) => return Ok(None),
            _ if sides.is_empty() => return Ok(Some(node)),
            _ => return unkept(Why::OverBudget),
        }

        let scratch = Scratch::new(self.store)?;
        let (copy, _) = scratch.file("image").at(path)?;
        for (suffix, file) in sides.into_iter().chain([("", node)]) {
            let (Body::Copied(hash), true) = (file.body, self.can_restore(&file)?) else {
                return unkept(Why::OverBudget);
            };
            let mut file = create(&side(&copy, suffix)).at(&copy)?;
            self.objects.stream(hash, |piece| file.write_all(piece).at(&copy))?;
        }
        recover(&copy).at(&copy)?;
        if is_torn(&copy) {
            return unkept(Why::Unreadable);
        }
        let image = Image::of(&copy).at(&copy)?;
        self.keep_image(&image, Node { stamp, ..node }, path).map(Some)
    }
}

/// The files were copied with no lock, so a writer may have been half way through them.
fn is_torn(copy: &Path) -> bool {
    let check = |pragma: &str| {
        let db = Connection::open_with_flags(copy, OpenFlags::SQLITE_OPEN_READ_ONLY);
        match db.and_then(|db| db.query_row(pragma, [], |row| row.get::<_, String>(0))) {
            Ok(verdict) => Some(verdict != "ok"),
            Err(error) => {
                (error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt)).then_some(true)
            }
        }
    };
    // The full check needs the application's own collations and functions.
    check("PRAGMA integrity_check(1)").or_else(|| check("PRAGMA quick_check(1)")) == Some(true)
}
