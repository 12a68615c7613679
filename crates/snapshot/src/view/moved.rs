//! Reads the snapshots of a workspace that was renamed as if they had been taken in its new place.

use std::path::{Path, PathBuf};

use rusqlite::Row;

use super::{Reader, View, entry};
use crate::Error;
use crate::store::objects::path_of;
use crate::tree::{Body, Node, Tree};

/// The folder that was at `former` under this inode is at `path`.
pub(crate) struct Move {
    former: PathBuf,
    inode: u64,
    path: PathBuf,
}

impl Reader<'_> {
    fn moves(&self) -> Result<std::rc::Rc<[Move]>, Error> {
        let read = |row: &Row<'_>| {
            let path = |at| Ok::<_, rusqlite::Error>(path_of(row.get_ref(at)?.as_blob()?));
            Ok(Move { former: path(0)?, inode: row.get::<_, i64>(1)? as u64, path: path(2)? })
        };
        let sql = "SELECT former, inode, path FROM moves WHERE former != path";
        let all =
            || self.objects.query(|db| db.prepare_cached(sql)?.query_map([], read)?.collect());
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
