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
/// The same for the files of build folders, which are the first to go.
pub(crate) const BUILT: &str = "built";

/// How much of each end of a linked file is hashed.
const END: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub(crate) struct Links {
    pub folder: PathBuf,
    pub built: PathBuf,
}

impl Links {
    pub fn new(store: &Path) -> Self {
        Self { folder: store.join(FOLDER), built: store.join(BUILT) }
    }

    pub fn path(&self, inode: u64) -> PathBuf {
        self.folder.join(inode.to_string())
    }

    /// The link of a `node` that has one.
    pub fn of(&self, node: &Node) -> PathBuf {
        if node.built { &self.built } else { &self.folder }.join(node.stamp.inode.to_string())
    }

    /// Links a file of a build folder. There are many, so it is not read.
    pub fn add_built(&self, path: &Path, found: &Node) -> io::Result<Node> {
        let link = self.of(found);
        let linked = fs::hard_link(path, &link);
        match fs::symlink_metadata(&link).map(|status| Stamp::of(&status)) {
            Ok(stamp) if stamp.is_untouched(&found.stamp) => {
                Ok(Node { stamp, ..found.with(Body::Linked(Hash::default())) })
            }
            _ => linked
                .and_then(|()| fs::remove_file(&link))
                .and(Err(io::ErrorKind::Interrupted.into())),
        }
    }

    /// Drops deleted files of build folders until they take at most the `room` that their size
    /// leaves: those of the earliest hour first, and of those the largest.
    pub fn thin_built(&self, room: impl FnOnce(u64) -> u64) -> Result<(), Error> {
        let mut deleted = all(&self.built)?;
        deleted.retain(|(_, file)| file.nlink() == 1);
        deleted.sort_by_key(|(_, file)| (file.ctime() / 3600, std::cmp::Reverse(file.len())));
        let mut size: u64 = deleted.iter().map(|(_, file)| file.len()).sum();
        let room = room(size);
        for (link, file) in deleted {
            if size <= room {
                break;
            }
            size -= file.len();
            // Another process may be at it too.
            let _ = fs::remove_file(link);
        }
        Ok(())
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
        is_unedited(&self.of(node), node)
    }

    /// `node` with the time that its link has now. Git touches a pack to keep it from pruning.
    pub fn retimed(&self, mut node: Node) -> Node {
        if let (Body::Linked(_), Ok(status)) = (node.body, self.of(&node).metadata()) {
            node.stamp.modified = Stamp::of(&status).modified;
        }
        node
    }

    /// Every link.
    pub fn all(&self) -> Result<Vec<(PathBuf, Metadata)>, Error> {
        Ok([all(&self.folder)?, all(&self.built)?].concat())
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

fn all(folder: &Path) -> Result<Vec<(PathBuf, Metadata)>, Error> {
    let named = |entry: fs::DirEntry| Some((entry.path(), entry.metadata().ok()?));
    Ok(fs::read_dir(folder).at(folder)?.flatten().filter_map(named).collect())
}

/// Whether the file at `path` has the size, time and ends that the linked `node` saw.
pub(crate) fn is_unedited(path: &Path, node: &Node) -> bool {
    system::open_file(path).is_ok_and(|(file, status)| {
        Stamp { inode: node.stamp.inode, ..Stamp::of(&status) }.is_untouched(&node.stamp)
            && (node.built
                || ends(&file, status.len()).is_ok_and(|it| node.body == Body::Linked(it)))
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
