//! Copying a reftable while git writes to it.
//!
//! Nearly every change of a ref merges the newest tables and deletes them. Listed first and copied
//! later, like other files, a stack would often lack one.

use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use assize_workspace::reftable::{FOLDER, LIST, TRIES};
use gix::bstr::ByteSlice;

use crate::Error;
use crate::store::objects::{Objects, Pieces};
use crate::system::{Opened, open_file};
use crate::tree::{Body, Node, SMALL, Tree, UNREAD};

/// If `folder` has the tables of the git folder `git`, makes its sorted `tree` hold the list of
/// tables and those that it names as of one moment. Large ones are seldom merged, and are left for
/// the budget to decide on.
pub(super) fn capture_tables(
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
