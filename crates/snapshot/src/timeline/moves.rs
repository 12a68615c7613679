//! Workspaces that were renamed. Their timelines move along, and their snapshots are read as if they
//! had been taken in the new place.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use assize_record::Hash;
use rusqlite::{OptionalExtension, Row, params};

use super::{Timeline, path_of};
use crate::store::objects::key;
use crate::tree::{Body, Node, Tree};
use crate::view::{Reader, View, entry};
use crate::{Error, system};

/// The folder that was at `former` under this inode is at `path`.
pub(crate) struct Move {
    former: PathBuf,
    inode: u64,
    path: PathBuf,
}

/// What a folder is known by under any name. An inode alone may be another folder's tomorrow.
pub(super) fn identity(folder: &Path) -> Option<Vec<u8>> {
    let status = folder.symlink_metadata().ok().filter(|status| status.is_dir())?;
    let born = system::nanos(status.created().ok()?);
    Some([status.ino().to_le_bytes(), born.to_le_bytes()].concat())
}

impl Reader<'_> {
    /// The head of the workspace at `top`, and when that began. It notices a rename.
    pub(super) fn head_of(
        &self,
        top: &Path,
        identity: Option<&[u8]>,
    ) -> Result<Option<(Hash, i64)>, Error> {
        let sql = "SELECT path, head, began FROM workspaces WHERE identity = ?2 OR path = ?1
            ORDER BY identity IS ?2 DESC, path = ?1 DESC";
        let read = |row: &Row<'_>| {
            Ok((path_of(row.get_ref(0)?.as_blob()?), (Hash(row.get(1)?), row.get(2)?)))
        };
        let with = params![key(top), identity];
        let found =
            self.objects.query(|db| db.prepare_cached(sql)?.query_row(with, read).optional())?;
        match found {
            Some((former, head)) if former != top => {
                // A bind mount shows one folder in two places.
                if self::identity(&former).as_deref() == identity {
                    return self.head_of(top, None);
                }
                self.rename(&former, top).map(|()| Some(head))
            }
            found => Ok(found.map(|(_, head)| head)),
        }
    }

    fn rename(&self, former: &Path, top: &Path) -> Result<(), Error> {
        let inode = top.symlink_metadata().map_or(0, |status| status.ino()) as i64;
        let paths = [key(former), key(top)];
        self.objects.write(true, |db| {
            for (table, column) in [
                ("workspaces", "path"),
                ("moves", "path"),
                ("steps", "workspace"),
                ("pins", "workspace"),
            ] {
                db.execute(
                    &format!("UPDATE OR REPLACE {table} SET {column} = ?2 WHERE {column} = ?1"),
                    paths,
                )?;
            }
            let mut all = db.prepare(
                "SELECT step, place FROM versions JOIN steps ON step = id WHERE workspace = ?",
            )?;
            let all = all.query_map([key(top)], |row| Ok((row.get(0)?, row.get(1)?)))?;
            let mut update =
                db.prepare("UPDATE versions SET place = ? WHERE step = ? AND place = ?")?;
            for (step, place) in all.collect::<Result<Vec<(i64, Vec<u8>)>, _>>()? {
                if let Some(rest @ ([] | [b'/', ..])) = place.strip_prefix(key(former)) {
                    update.execute(params![[key(top), rest].concat(), step, place])?;
                }
            }
            db.execute(
                "INSERT INTO moves VALUES (?, ?, ?)",
                params![key(former), inode, key(top)],
            )?;
            Ok(())
        })?;
        self.moves.take();
        Ok(())
    }

    fn moves(&self) -> Result<std::rc::Rc<[Move]>, Error> {
        let read = |row: &Row<'_>| {
            let path = |at| Ok::<_, rusqlite::Error>(path_of(row.get_ref(at)?.as_blob()?));
            Ok(Move { former: path(0)?, inode: row.get::<_, i64>(1)? as u64, path: path(2)? })
        };
        let sql = "SELECT former, inode, path FROM moves WHERE former != path";
        let all = || self.objects.query(|db| db.prepare(sql)?.query_map([], read)?.collect());
        let moves = self.moves.take().map_or_else(all, Ok)?;
        self.moves.set(Some(std::rc::Rc::clone(&moves)));
        Ok(moves)
    }

    /// `view`, with its workspace where that is now.
    pub(crate) fn relocate(&self, view: View) -> Result<View, Error> {
        for Move { former, inode, path } in &*self.moves()? {
            let is_there = view.workspace.as_ref() == Some(former);
            let node = if is_there { self.node(&view, former)? } else { continue };
            if node.stamp.inode == *inode {
                let root = self.graft(view.root, &mut former.iter().skip(1), Node::UNKNOWN)?;
                self.objects.flush()?;
                let root = self.graft(root, &mut path.iter().skip(1), node)?;
                self.objects.flush()?;
                return Ok(View { root, workspace: Some(path.clone()), ..view });
            }
        }
        Ok(view)
    }

    /// `folder`, with `leaf` at the path `below` it.
    fn graft(
        &self,
        folder: Node,
        below: &mut dyn Iterator<Item = &std::ffi::OsStr>,
        leaf: Node,
    ) -> Result<Node, Error> {
        let Some(name) = below.next() else { return Ok(leaf) };
        let old = self.tree(&folder)?;
        let mut entries = Vec::from_iter(old.0.iter().filter(|(other, _)| other != name).cloned());
        entries.push((name.into(), self.graft(entry(&folder, &old, name), below, leaf)?));
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(folder.with(Body::Partial(self.objects.put(Tree(entries).encode())?)))
    }

    /// `path`, and each name that it had before its workspace was renamed.
    pub(crate) fn spellings(&self, path: &Path) -> Result<Vec<PathBuf>, Error> {
        let earlier =
            |it: &Move| Some(it.former.join(path.strip_prefix(&it.path).ok()?).iter().collect());
        Ok([path.into()]
            .into_iter()
            .chain(self.moves()?.iter().rev().filter_map(earlier))
            .collect())
    }
}

impl Timeline<'_> {
    /// The path of a workspace, and those that it had before, the latest first.
    pub fn names_of(&self, workspace: &Path) -> Result<Vec<PathBuf>, Error> {
        self.reader.head_of(workspace, identity(workspace).as_deref())?;
        self.reader.spellings(workspace)
    }

    /// Where the workspace of a snapshot is now, as far as that is known.
    pub fn workspace_in(&self, snapshot: Hash) -> Option<PathBuf> {
        self.reader.view(snapshot).ok()?.workspace
    }
}
