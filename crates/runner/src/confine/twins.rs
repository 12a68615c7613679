//! Finds the other names of a file that has hard links. A change in place shows under all of them.

use std::collections::{BTreeSet, HashMap};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

pub(super) type Inode = (u64, u64);

pub(super) fn inode(status: &Metadata) -> Inode {
    (status.dev(), status.ino())
}

/// The files with several names in some folders.
#[derive(Default)]
pub(super) struct Twins(HashMap<Inode, BTreeSet<PathBuf>>);

impl Twins {
    /// Adds those at `top` and, up to `depth`, below it.
    pub fn search(&mut self, top: &Path, depth: Option<usize>) {
        if top.is_symlink() {
            return;
        }
        let mut walk = WalkBuilder::new(top);
        walk.standard_filters(false).max_depth(depth).filter_entry(|it| it.file_name() != ".git");
        for entry in walk.build().flatten() {
            if let Some(status) = entry.metadata().ok().filter(|it| it.is_file() && it.nlink() > 1)
            {
                self.0.entry(inode(&status)).or_default().insert(entry.into_path());
            }
        }
    }

    /// The known names that a file still has, each with its status.
    pub fn of(&self, file: Inode) -> Vec<(PathBuf, Metadata)> {
        let names = self.0.get(&file).into_iter().flatten();
        let found = names.filter_map(|path| Some((path.clone(), path.symlink_metadata().ok()?)));
        let is_direct = |path: &Path| path.canonicalize().is_ok_and(|real| real == path);
        found.filter(|(path, status)| inode(status) == file && is_direct(path)).collect()
    }
}
