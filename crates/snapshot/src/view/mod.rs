//! Reading snapshots: the state of a path, its contents, and where two snapshots differ.

pub(crate) mod changes;
pub(crate) mod compared;
pub(crate) mod diff;
mod format1;
pub(crate) mod index;
mod moved;
mod refs;
pub(crate) mod worktrees;

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{Read, Seek};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use assize_record::Hash;

use crate::database::{self, Image, Scratch};
use crate::error::{At, Error};
use crate::store::links::{self, Links};
use crate::store::objects::{Objects, hash_of};
use crate::store::pieces::{PIECE, Pieces};
use crate::system::{check_sound, is_missing, open_file};
use crate::tree::{Body, Node, Stamp, Tree};
use crate::{Store, git, is_database_name};

/// The largest file that is read into memory.
const READ_BYTES: u64 = 256 << 20;

/// An entry that the head of a snapshot has from store format 2 on.
const IMAGES: &str = "images";
/// The one that has the databases of servers.
pub(crate) const SERVERS: &str = "servers";

/// The object that a snapshot's id names: the root folder, the servers, and links to the workspace and
/// git's common folder.
pub(crate) fn head(
    objects: &Objects,
    (workspace, common): (Option<&Path>, Option<&Path>),
    root: Body,
    servers: Body,
) -> Result<Tree, Error> {
    let link = |path: Option<&Path>| match path {
        Some(path) => objects.put([path.as_os_str().as_bytes()]).map(Body::Symlink),
        None => Ok(Body::Absent),
    };
    let parts = [
        ("common", link(common)?),
        (IMAGES, Body::Absent),
        ("root", root),
        (SERVERS, servers),
        ("top", link(workspace)?),
    ];
    Ok(Tree(parts.map(|(name, body)| (name.into(), Node::bare(body))).into()))
}

/// A path as receipts spell it.
pub fn name(workspace: Option<&Path>, path: &Path) -> String {
    let path = workspace.and_then(|top| path.strip_prefix(top).ok()).unwrap_or(path);
    let mut name = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        name.push_str(chunk.valid());
        name.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    if name.is_empty() {
        ".".into()
    } else if name.starts_with("git:") || is_database_name(&name) {
        format!("./{name}")
    } else {
        name
    }
}

/// One snapshot.
#[derive(Clone)]
pub(crate) struct View {
    pub root: Node,
    pub servers: Node,
    pub workspace: Option<PathBuf>,
    pub common: Option<PathBuf>,
    /// It holds databases and their side files as ordinary files.
    pub format1: bool,
}

impl View {
    pub fn name(&self, path: &Path) -> String {
        name(self.workspace.as_deref(), path)
    }
}

/// A path whose state differs, and is known on both sides.
#[derive(Clone)]
pub(crate) struct Delta {
    pub path: PathBuf,
    pub before: Node,
    pub after: Node,
    /// The innermost git folder that it lies in.
    pub git: Option<Arc<Path>>,
    /// The build folder that it is or lies in, if a snapshot holds that.
    pub built: Option<Arc<Path>>,
}

/// Reads any of a store's snapshots.
pub(crate) struct Reader<'a> {
    pub store: &'a Store,
    pub objects: Objects,
    pub links: &'a Links,
    /// None until they are read.
    pub moves: Cell<Option<Rc<[moved::Move]>>>,
}

impl<'a> Reader<'a> {
    pub fn new(store: &'a Store) -> Result<Self, Error> {
        Ok(Self::over(store, Objects::open(store, None)?))
    }

    pub fn over(store: &'a Store, objects: Objects) -> Self {
        Self { store, objects, links: &store.links, moves: Cell::default() }
    }

    pub fn view(&self, id: Hash) -> Result<View, Error> {
        self.objects.taken(id)?.ok_or(Error::Expired(id))?;
        let head = self.objects.shared_tree(id)?;
        let path = |name| match head.get(name) {
            Some(link @ Node { body: Body::Symlink(hash), .. }) => {
                self.store.pool.path(hash, || {
                    Ok(self.contents(&link)?.map(|bytes| OsString::from_vec(bytes).into()))
                })
            }
            _ => Ok(None),
        };
        let root = head.get("root").ok_or(Error::Damaged(id))?;
        let format1 = head.get(IMAGES).is_none();
        let servers = head.get(SERVERS).unwrap_or(Node::UNKNOWN);
        self.relocate(View {
            root,
            servers,
            workspace: path("top")?,
            common: path("common")?,
            format1,
        })
    }

    /// The known entries of a folder. Anything else has none.
    pub fn tree(&self, node: &Node) -> Result<Arc<Tree>, Error> {
        node.listing().map_or(Ok(Arc::default()), |hash| self.objects.shared_tree(hash))
    }

    /// The state of a path below `folder`.
    pub fn below(&self, folder: Node, path: impl AsRef<Path>) -> Result<Node, Error> {
        let enter = |node: Node, name| Ok(entry(&node, &*self.tree(&node)?, name));
        path.as_ref().iter().try_fold(folder, enter)
    }

    /// The state of an absolute path, a database or a table.
    pub fn node(&self, view: &View, path: &Path) -> Result<Node, Error> {
        if path.is_relative() && is_database_name(path) {
            return self.below(view.servers, path);
        }
        path.strip_prefix("/").map_or(Ok(Node::UNKNOWN), |path| self.below(view.root, path))
    }

    /// Whether this state could be put back. A folder's entries are not part of this.
    pub fn can_restore(&self, node: &Node) -> Result<bool, Error> {
        Ok(match node.body {
            Body::Absent | Body::Folder(_) | Body::Symlink(_) => true,
            Body::Copied(hash) | Body::Database(hash, _) => self.objects.has(hash)?,
            Body::Table(summary, rows) => self.objects.has(summary)? && self.objects.has(rows)?,
            Body::Linked(_) => self.links.is_intact(node),
            _ => false,
        })
    }

    /// The bytes of a file that is kept and not huge, or a link's target.
    pub fn contents(&self, node: &Node) -> Result<Option<Vec<u8>>, Error> {
        if node.stamp.size > READ_BYTES || !self.can_restore(node)? {
            return Ok(None);
        }
        let link = self.links.of(node);
        match node.body {
            Body::Copied(hash) | Body::Symlink(hash) | Body::Database(hash, _) => {
                self.objects.get(hash).map(Some)
            }
            Body::Linked(_) => {
                let ((file, _), mut bytes) = (open_file(&link).at(&link)?, Vec::new());
                (&*file).read_to_end(&mut bytes).at(&link)?;
                Ok(Some(bytes))
            }
            _ => Ok(None),
        }
    }

    /// Whether two copies have the same bytes, though store formats before 3 cut them elsewhere.
    pub fn is_recut(&self, a: &Node, b: &Node) -> Result<bool, Error> {
        let (Body::Copied(one), Body::Copied(other)) = (a.body, b.body) else { return Ok(false) };
        if one == other || a.stamp.size != b.stamp.size || a.stamp.size <= PIECE {
            return Ok(false);
        }
        match self.contents(b)?.filter(|_| self.objects.has(one).unwrap_or(false)) {
            Some(bytes) => self.objects.is_equal(one, bytes.as_slice()),
            None => Ok(false),
        }
    }

    /// Whether a file that is kept is a database.
    pub fn is_database(&self, node: &Node) -> bool {
        match node.body {
            Body::Linked(_) => !node.built && database::is_at(&self.links.of(node)),
            _ => node.is_image(),
        }
    }

    /// Stores an image that belongs to no snapshot, until the next collection, as that of `node`.
    pub fn keep_image(&self, image: &Image, node: Node, path: &Path) -> Result<Node, Error> {
        let mut pieces = image.pieces(None);
        let hash = self.objects.put(&mut pieces)?;
        pieces.stopped.map_or(Ok(()), Err).at(path)?;
        self.objects.flush()?;
        Ok(node.with(Body::Database(hash, image.counters)))
    }

    /// Every difference between two snapshots.
    pub fn deltas(&self, before: &View, after: &View) -> Result<Vec<Delta>, Error> {
        let deltas = self.compare(Path::new("/"), before.root, after.root, None)?;
        match before.format1 || after.format1 {
            true => self.unite_databases(deltas, before, after),
            false => Ok(deltas),
        }
    }

    /// Every difference at or below `path`, parents first. `git` is the git folder it lies in.
    pub fn compare(
        &self,
        path: &Path,
        before: Node,
        after: Node,
        git: Option<&Path>,
    ) -> Result<Vec<Delta>, Error> {
        let mut deltas = Vec::new();
        let mut stack = vec![Delta {
            path: path.to_owned(),
            before,
            after,
            git: git.map(Arc::from),
            built: None,
        }];
        while let Some(mut delta) = stack.pop() {
            if delta.built.is_none() && (delta.before.built || delta.after.built) {
                delta.built = Some(delta.path.as_path().into());
            }
            let Delta { path, before, after, git, built } = &delta;
            if before.body == Body::Unknown || after.body == Body::Unknown {
                continue;
            }
            if before.listing() != after.listing() {
                let (old, new) = (self.tree(before)?, self.tree(after)?);
                let is_git = git::is_git_folder(path, &old) || git::is_git_folder(path, &new);
                let git = if is_git { Some(Arc::from(path.as_path())) } else { git.clone() };
                for name in old.differing_names(&new).into_iter().rev() {
                    let (before, after) = (entry(before, &old, name), entry(after, &new, name));
                    let is_side = || {
                        is_side(name, &before, [&old, &new]) || is_side(name, &after, [&old, &new])
                    };
                    if before != after && (before.is_folder() || after.is_folder() || !is_side()) {
                        stack.push(Delta {
                            path: path.join(name),
                            before,
                            after,
                            git: git.clone(),
                            built: built.clone(),
                        });
                    }
                }
            }
            if !before.same(after) {
                deltas.push(delta);
            }
        }
        Ok(deltas)
    }
}

/// Whether the entry `name` is a side file of a database that one of the `listings` has.
fn is_side(name: &OsStr, node: &Node, listings: [&Tree; 2]) -> bool {
    let has = |database| listings.iter().any(|it| it.get(database).is_some_and(|it| it.is_image()));
    node.body == Body::Side || node.is_file() && database::owner(name).is_some_and(has)
}

pub(crate) fn entry(folder: &Node, tree: &Tree, name: &OsStr) -> Node {
    tree.get(name).unwrap_or(match folder.body {
        Body::Partial(_) | Body::Unlisted(_) | Body::Unknown => Node::UNKNOWN,
        // Its status could not be read, so it may be a folder.
        Body::Unkept(_) if folder.stamp.inode == 0 => Node::UNKNOWN,
        _ => Node::ABSENT,
    })
}

/// Whether the disk has `node` at `path`. A folder's entries are not part of this.
pub(crate) fn is_on_disk(store: &Store, path: &Path, node: &Node) -> Result<bool, Error> {
    let status = match fs::symlink_metadata(path) {
        Err(error) if is_missing(&error) => return Ok(node.is_absent()),
        status => status.at(path)?,
    };
    let same_mode = Node::new(node.body, &status).same(node);
    let untouched = status.is_file() && Stamp::of(&status).is_untouched(&node.stamp);
    Ok(same_mode
        && match node.body {
            Body::Absent | Body::Unknown | Body::Side | Body::Table(..) => false,
            Body::Copied(hash) => {
                status.is_file() && status.len() == node.stamp.size && {
                    let (file, _) = open_file(path).at(path)?;
                    let mut pieces = Pieces::new(&file, status.len(), None);
                    let is_same = hash_of(&mut pieces) == hash && pieces.stopped.is_none();
                    is_same
                        || status.len() > PIECE && {
                            // Store formats before 3 cut it elsewhere.
                            let mut pages = Pieces::of_pages(&file, status.len(), None);
                            (&*file).rewind().is_ok() && hash_of(&mut pages) == hash
                        }
                }
            }
            Body::Database(hash, _) => {
                let scratch = Scratch::new(store)?;
                let image = database::capture(path, &scratch, None);
                match image.and_then(|(image, _)| image.hash()) {
                    Ok(image) => image == hash,
                    Err(error) => check_sound(error, path).map(|()| false)?,
                }
            }
            Body::Linked(_) => {
                untouched
                    && links::is_unedited(path, node)
                    && (node.built || !database::has_log(path))
            }
            Body::Unkept(_) => {
                let with_logs = |it: Node| it.stamp.is_untouched(&node.stamp);
                untouched && !database::has_log(path) || database::status(path).is_ok_and(with_logs)
            }
            Body::Symlink(hash) => {
                fs::read_link(path).is_ok_and(|to| hash_of([to.as_os_str().as_bytes()]) == hash)
            }
            Body::Special => !(status.is_file() || status.is_dir() || status.is_symlink()),
            Body::Folder(_) | Body::Partial(_) | Body::Unlisted(_) => status.is_dir(),
        })
}

impl Store {
    /// The contents of a small file in a snapshot. None if it was absent, no file, or not kept.
    /// The folders in `path` must be no links.
    pub fn read(&self, snapshot: Hash, path: &Path) -> Result<Option<Vec<u8>>, Error> {
        let reader = Reader::new(self)?;
        let node = reader.node(&reader.view(snapshot)?, path)?;
        if node.is_file() { reader.contents(&node) } else { Ok(None) }
    }

    /// Those of these snapshots that are gone.
    pub fn expired(&self, snapshots: impl IntoIterator<Item = Hash>) -> Result<Vec<Hash>, Error> {
        let (reader, mut gone) = (Reader::new(self)?, Vec::new());
        for id in snapshots {
            gone.extend(reader.objects.taken(id)?.is_none().then_some(id));
        }
        Ok(gone)
    }

    /// Whether the disk still holds what the snapshot does at `path`, and below it. False for what
    /// the snapshot did not look at, rebuildable folders within `path` apart.
    pub fn unchanged_since(&self, snapshot: Hash, path: &Path) -> Result<bool, Error> {
        let reader = Reader::new(self)?;
        let top = reader.node(&reader.view(snapshot)?, path)?;
        let mut stack = vec![(path.to_owned(), top)];
        while let Some((here, node)) = stack.pop() {
            if !is_on_disk(self, &here, &node)? {
                return Ok(false);
            }
            if let Body::Folder(_) = node.body {
                let tree = reader.tree(&node)?;
                // Side files come and go with each reader.
                let counts = |name: &OsStr| {
                    let database = database::owner(name).and_then(|name| tree.get(name));
                    !database.is_some_and(|node| node.is_image())
                };
                let entries = tree.0.iter().filter(|(name, _)| counts(name));
                let present = entries.clone().filter(|(_, node)| !node.is_absent());
                let listed = fs::read_dir(&here).at(&here)?;
                let listed =
                    listed.filter(|it| it.as_ref().map_or(true, |it| counts(&it.file_name())));
                if listed.count() != present.count() {
                    return Ok(false);
                }
                stack.extend(entries.map(|(name, node)| (here.join(name), *node)));
            } else if node.is_folder() && (here == path || !node.is_dispensable()) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
