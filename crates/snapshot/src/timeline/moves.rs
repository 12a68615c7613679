//! Notices that a workspace was renamed, and moves its timeline along.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use assize_record::Hash;
use rusqlite::{OptionalExtension, Row, params};

use super::Timeline;
use crate::store::objects::{key, path_of};
use crate::view::Reader;
use crate::{Error, system};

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
        let sql =
            "SELECT path, head, began, identity FROM workspaces WHERE identity = ?2 OR path = ?1
            ORDER BY identity IS ?2 DESC, path = ?1 DESC";
        let read = |row: &Row<'_>| {
            let known: Option<Vec<u8>> = row.get(3)?;
            Ok((path_of(row.get_ref(0)?.as_blob()?), (Hash(row.get(1)?), row.get(2)?), known))
        };
        let with = params![key(top), identity];
        let found =
            self.objects.query(|db| db.prepare_cached(sql)?.query_row(with, read).optional())?;
        // Another folder has the name now, or none has. Most often the old one lies beside it.
        if let Some((.., known @ Some(_))) = found.as_ref().filter(|it| it.0 == top)
            && known.as_deref() != identity
            && *known != self::identity(top)
            && let Some(renamed) = (top.parent().into_iter().flat_map(fs::read_dir).flatten())
                .filter_map(|entry| Some(entry.ok()?.path()))
                .find(|path| self::identity(path) == *known)
        {
            return self.rename(top, &renamed).map(|()| None);
        }
        match found.map(|(path, head, _)| (path, head)) {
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
}

impl Timeline<'_> {
    /// The path of a workspace, and those that it had before, the latest first.
    pub fn names_of(&self, workspace: &Path) -> Result<Vec<PathBuf>, Error> {
        self.reader.head_of(workspace, identity(workspace).as_deref())?;
        self.reader.spellings(workspace)
    }

    /// Where the workspace of a snapshot is now, as far as that is known.
    pub fn workspace_in(&self, snapshot: Hash) -> Option<PathBuf> {
        let top = self.reader.view(snapshot).ok()?.workspace?;
        self.reader.head_of(&top, identity(&top).as_deref()).ok()?;
        self.reader.view(snapshot).ok()?.workspace
    }

    /// Every workspace that has a timeline.
    pub fn workspaces(&self) -> Result<Vec<PathBuf>, Error> {
        let read = |row: &Row<'_>| Ok(path_of(row.get_ref(0)?.as_blob()?));
        let sql = "SELECT path FROM workspaces";
        self.reader.objects.query(|db| db.prepare(sql)?.query_map([], read)?.collect())
    }
}
