//! Files that are kept by a hard link, each under the number of its inode.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use assize_record::Hash;

use crate::error::{At, Error};
use crate::system;
use crate::tree::{Body, Node, Stamp};

pub(crate) const FOLDER: &str = "links";

/// How much of each end of a linked file is hashed.
const END: u64 = 64 << 10;

#[derive(Debug)]
pub(crate) struct Links {
    pub folder: PathBuf,
}

impl Links {
    pub fn new(store: &Path) -> Self {
        Self { folder: store.join(FOLDER) }
    }

    pub fn path(&self, inode: u64) -> PathBuf {
        self.folder.join(inode.to_string())
    }

    /// Links the file at `path`. Says also whether the link is new, and so not yet durable.
    pub fn add(&self, path: &Path) -> io::Result<(Node, bool)> {
        let (file, status) = system::open_file(path)?;
        let link = self.path(status.ino());
        let linked = fs::hard_link(path, &link);
        let kept = fs::symlink_metadata(&link);
        if !kept.is_ok_and(|kept| (kept.dev(), kept.ino()) == (status.dev(), status.ino())) {
            // Another file took its name just now, and must not be filed under this number.
            linked.and_then(|()| fs::remove_file(&link))?;
            return Err(io::ErrorKind::Interrupted.into());
        }
        // Linking has moved the file's status.
        let status = file.metadata()?;
        Ok((Node::new(Body::Linked(ends(&file, status.len())?), &status), linked.is_ok()))
    }

    /// Whether the link still holds what `node` saw. An edit in place reaches the link too.
    pub fn is_intact(&self, node: &Node) -> bool {
        is_unedited(&self.path(node.stamp.inode), node)
    }

    /// `node` with the time that its link has now. Git touches a pack to keep it from pruning.
    pub fn retimed(&self, mut node: Node) -> Node {
        if let (Body::Linked(_), Ok(status)) = (node.body, self.path(node.stamp.inode).metadata()) {
            node.stamp.modified = Stamp::of(&status).modified;
        }
        node
    }

    /// Every link, by the number in its name.
    pub fn all(&self) -> Result<Vec<(u64, Metadata)>, Error> {
        let named = |entry: fs::DirEntry| {
            Some((entry.file_name().to_str()?.parse().ok()?, entry.metadata().ok()?))
        };
        Ok(fs::read_dir(&self.folder).at(&self.folder)?.flatten().filter_map(named).collect())
    }

    /// The size of the files that would be gone but for their link. The others cost nothing.
    pub fn bytes(&self) -> Result<u64, Error> {
        let all = self.all()?;
        Ok(all.iter().filter(|(_, file)| file.nlink() == 1).map(|(_, file)| file.len()).sum())
    }

    /// Whether a file with this status is likely to take a link.
    pub fn would_take(&self, status: &Metadata) -> bool {
        let user = rustix::process::geteuid();
        (user.is_root() || user.as_raw() == status.uid())
            && self.folder.metadata().is_ok_and(|folder| folder.dev() == status.dev())
    }
}

/// Whether the file at `path` has the size, time and ends that the linked `node` saw.
pub(crate) fn is_unedited(path: &Path, node: &Node) -> bool {
    system::open_file(path).is_ok_and(|(file, status)| {
        Stamp { inode: node.stamp.inode, ..Stamp::of(&status) }.is_untouched(&node.stamp)
            && ends(&file, status.len()).is_ok_and(|ends| node.body == Body::Linked(ends))
    })
}

/// A digest of both ends of a file, which shows most edits that kept its size and time.
fn ends(file: &File, size: u64) -> io::Result<Hash> {
    let length = size.min(END);
    let (mut head, mut tail) = (vec![0; length as usize], vec![0; length as usize]);
    file.read_exact_at(&mut head, 0)?;
    file.read_exact_at(&mut tail, size - length)?;
    Ok(Hash::of_parts(&[&head, &tail]))
}
