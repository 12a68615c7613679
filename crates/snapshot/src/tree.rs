//! What a snapshot says of one path, and the bytes of a folder's listing.

use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use assize_record::{Hash, Why};

/// Files up to this size are the likeliest to be someone's work.
pub(crate) const SMALL: u64 = 1 << 20;

/// A file that has not been read yet.
pub(crate) const UNREAD: Body = Body::Unkept(Why::OutOfTime);

/// A database header's change counter, schema cookie, second change counter and library version, which
/// SQLite moves when it restores a database. An image has zeros there.
pub(crate) type Counters = [[u8; 4]; 4];

/// A cause is stored as its place in this list, so add to the end.
pub(crate) const CAUSES: [Why; 6] =
    [Why::Rebuildable, Why::Linked, Why::OverBudget, Why::Unreadable, Why::Special, Why::OutOfTime];

/// What is at a path, and how much of it is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Body {
    /// Nothing is there.
    Absent,
    /// The snapshot did not look.
    Unknown,
    /// A file, with the object that holds its contents.
    Copied(Hash),
    /// A file kept by a hard link, with a digest of its two ends.
    Linked(Hash),
    /// A SQLite database, with the object that holds its image.
    Database(Hash, Counters),
    /// A table on a server, with the objects that hold its summary and its rows.
    Table(Hash, Hash),
    /// A side file of the database beside it, which stands for it.
    Side,
    /// A file that is not kept.
    Unkept(Why),
    /// A symbolic link, with the object that holds its target.
    Symlink(Hash),
    /// A socket, pipe or device.
    Special,
    /// A folder, with its whole listing.
    Folder(Hash),
    /// A folder on the way to something else. What its listing lacks is unknown.
    Partial(Hash),
    /// A folder that was not entered.
    Unlisted(Why),
}

/// The part of a file's status that moves when the file does. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
}

impl Stamp {
    /// The longest tick of a file system whose times have fractions of a second.
    pub const SHORT_TICK: Duration = Duration::from_millis(20);

    pub fn of(status: &Metadata) -> Self {
        let nanos = |secs: i64, part: i64| secs.saturating_mul(1_000_000_000).saturating_add(part);
        Self {
            inode: status.ino(),
            size: status.len(),
            modified: nanos(status.mtime(), status.mtime_nsec()),
            changed: nanos(status.ctime(), status.ctime_nsec()),
        }
    }

    /// The same file, not written to. Linking and renaming move `changed`, so it does not count.
    pub fn is_untouched(&self, other: &Self) -> bool {
        (self.inode, self.size, self.modified) == (other.inode, other.size, other.modified)
    }

    /// Whether any write after `moment` must alter this stamp. One in the same tick of the file
    /// system's clock might not.
    pub fn was_settled_at(&self, moment: i64) -> bool {
        self.changed.saturating_add(self.tick().as_nanos() as i64) < moment
    }

    /// The longest that a tick of the file system's clock may be.
    pub fn tick(&self) -> Duration {
        let whole_seconds = self.changed % 1_000_000_000 == 0;
        Self::SHORT_TICK + Duration::from_secs(if whole_seconds { 2 } else { 0 })
    }

    /// A database's stamp, made to move with one of its logs too. A mere reader may make an empty
    /// log, and moves a log's `changed` if it runs as root.
    pub fn with_log(self, log: Self) -> Self {
        if log.size == 0 {
            return self;
        }
        let mark = log.modified.wrapping_add_unsigned(log.size.rotate_left(32) ^ log.inode);
        Self {
            inode: self.inode,
            size: self.size.max(log.size),
            modified: self.modified.wrapping_add(mark),
            changed: self.changed.max(log.modified),
        }
    }
}

/// The state of one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Node {
    pub body: Body,
    pub mode: u32,
    pub owner: (u32, u32),
    pub stamp: Stamp,
    /// The object with its extended attributes, if it has any. They come back with it, and a
    /// change to them alone is none.
    pub attributes: Option<Hash>,
    /// It is or lies in a build folder that was about to be deleted.
    pub built: bool,
}

/// Flags on an entry's tag.
const HAS_ATTRIBUTES: u8 = 0x80;
const IS_BUILT: u8 = 0x40;

impl Node {
    pub const ABSENT: Self = Self::bare(Body::Absent);
    pub const UNKNOWN: Self = Self::bare(Body::Unknown);

    pub const fn bare(body: Body) -> Self {
        let stamp = Stamp { inode: 0, size: 0, modified: 0, changed: 0 };
        Self { body, mode: 0, owner: (0, 0), stamp, attributes: None, built: false }
    }

    pub fn new(body: Body, status: &Metadata) -> Self {
        // A folder's times move with each temporary file, which would give each snapshot a new id.
        let stamp = match status.is_dir() {
            true => Stamp { inode: status.ino(), ..Stamp::default() },
            false => Stamp::of(status),
        };
        let (mode, owner) = (status.mode() & 0o7777, (status.uid(), status.gid()));
        Self { mode, owner, stamp, ..Self::bare(body) }
    }

    pub fn with(self, body: Body) -> Self {
        Self { body, ..self }
    }

    pub fn is_absent(&self) -> bool {
        self.body == Body::Absent
    }

    pub fn is_file(&self) -> bool {
        self.is_kept() || matches!(self.body, Body::Unkept(_)) || self.is_image()
    }

    /// Whether it is an ordinary file whose contents were copied or linked.
    pub fn is_kept(&self) -> bool {
        matches!(self.body, Body::Copied(_) | Body::Linked(_))
    }

    /// Whether it is a database that was copied.
    pub fn is_image(&self) -> bool {
        matches!(self.body, Body::Database(..))
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.body, Body::Folder(_) | Body::Partial(_) | Body::Unlisted(_))
    }

    /// Left out by design, since nothing is lost with it.
    pub fn is_dispensable(&self) -> bool {
        matches!(self.body, Body::Unlisted(Why::Rebuildable) | Body::Special)
    }

    /// The object that lists this folder.
    pub fn listing(&self) -> Option<Hash> {
        match self.body {
            Body::Folder(tree) | Body::Partial(tree) => Some(tree),
            _ => None,
        }
    }

    /// Equal but for the mode and the owner. A folder's entries are not part of this.
    pub fn same_contents(&self, other: &Self) -> bool {
        match (self.body, other.body) {
            (Body::Copied(a), Body::Copied(b))
            | (Body::Database(a, _), Body::Database(b, _))
            | (Body::Table(a, _), Body::Table(b, _)) => a == b,
            (Body::Linked(a), Body::Linked(b)) if a != b => false,
            _ if self.is_file() && other.is_file() => self.stamp.is_untouched(&other.stamp),
            (a, b) => a == b || self.is_folder() && other.is_folder(),
        }
    }

    /// Equal in all that undo restores. A partial folder's mode is no business of the snapshot's.
    pub fn same(&self, other: &Self) -> bool {
        let modeless = |node: &Self| matches!(node.body, Body::Partial(_) | Body::Symlink(_));
        let is_alike = (self.mode, self.owner) == (other.mode, other.owner);
        self.same_contents(other) && (is_alike || modeless(self) || modeless(other))
    }
}

/// See [`Tree::glance`].
pub(crate) type Glance = [u8; 16];

/// A folder's entries, in order of name.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Tree(pub Vec<(OsString, Node)>);

impl Tree {
    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<Node> {
        self.0.get(self.place(name.as_ref())?).map(|(_, node)| *node)
    }

    /// Changes an entry that is there.
    pub fn set(&mut self, name: impl AsRef<OsStr>, node: Node) {
        if let Some(entry) = self.place(name.as_ref()).and_then(|at| self.0.get_mut(at)) {
            entry.1 = node;
        }
    }

    /// The names, in order, whose entries differ in `other`, or that only one of the two has.
    pub fn differing_names<'a>(&'a self, other: &'a Self) -> Vec<&'a OsStr> {
        let (mut theirs, mut names) = (other.0.iter().peekable(), Vec::new());
        for (name, node) in &self.0 {
            names.extend(std::iter::from_fn(|| theirs.next_if(|it| it.0 < *name)).map(|it| &*it.0));
            if theirs.next_if(|it| it.0 == *name).is_none_or(|it| it.1 != *node) {
                names.push(name);
            }
        }
        names.extend(theirs.map(|it| &*it.0));
        names
    }

    fn place(&self, name: &OsStr) -> Option<usize> {
        self.0.binary_search_by(|(other, _)| other.as_os_str().cmp(name)).ok()
    }

    /// The listing in pieces. The names decide where a piece ends, so that one change in a very
    /// wide folder makes one new piece.
    pub fn encode(&self) -> Vec<Vec<u8>> {
        let ends_piece = |(name, _): &(OsString, Node)| {
            let mix = |sum: u32, byte: &u8| (sum ^ u32::from(*byte)).wrapping_mul(0x9e37_79b1);
            self.0.len() > 256 && name.as_bytes().iter().fold(1, mix) >> 24 == 0
        };
        let piece = |entries: &[(OsString, Node)]| {
            let mut bytes = Vec::new();
            entries.iter().for_each(|(name, node)| encode_entry(name, node, &mut bytes));
            bytes
        };
        self.0.split_inclusive(ends_piece).map(piece).collect()
    }

    /// A digest of the names and statuses, whatever their order and without the contents.
    pub fn glance(&self) -> Glance {
        let mut bytes = Vec::new();
        let digest = |(name, node): &(OsString, Node)| {
            bytes.clear();
            encode_entry(name, &Node { attributes: None, ..node.with(Body::Unknown) }, &mut bytes);
            u128::from_le_bytes(Hash::of(&bytes).0.first_chunk().copied().unwrap_or_default())
        };
        self.0.iter().map(digest).fold(0, u128::wrapping_add).to_le_bytes()
    }

    pub fn decode(mut bytes: &[u8]) -> Option<Self> {
        let mut entries = Vec::with_capacity(bytes.len() / 80);
        while !bytes.is_empty() {
            entries.push(decode_entry(&mut bytes)?);
        }
        Some(Self(entries))
    }
}

fn encode_entry(name: &OsStr, node: &Node, out: &mut Vec<u8>) {
    let cause = |why| [CAUSES.iter().take_while(|cause| **cause != why).count() as u8];
    let (tag, detail): (u8, &[u8]) = match &node.body {
        Body::Absent => (0, &[]),
        Body::Unknown => (1, &[]),
        Body::Copied(hash) => (2, &hash.0),
        Body::Linked(hash) => (3, &hash.0),
        Body::Unkept(why) => (4, &cause(*why)),
        Body::Symlink(hash) => (5, &hash.0),
        Body::Special => (6, &[]),
        Body::Folder(hash) => (7, &hash.0),
        Body::Partial(hash) => (8, &hash.0),
        Body::Unlisted(why) => (9, &cause(*why)),
        Body::Database(hash, counters) => (10, &[&hash.0, counters.as_flattened()].concat()),
        Body::Side => (11, &[]),
        Body::Table(summary, rows) => (12, &[summary.0, rows.0].concat()),
    };
    let Node { mode, owner, stamp, attributes, built, .. } = node;
    let flags = (u8::from(attributes.is_some()) * HAS_ATTRIBUTES) | (u8::from(*built) * IS_BUILT);
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(&[0, tag | flags]);
    out.extend_from_slice(detail);
    out.extend_from_slice([*mode, owner.0, owner.1].map(u32::to_le_bytes).as_flattened());
    out.extend_from_slice([stamp.inode, stamp.size].map(u64::to_le_bytes).as_flattened());
    out.extend_from_slice([stamp.modified, stamp.changed].map(i64::to_le_bytes).as_flattened());
    out.extend(attributes.iter().flat_map(|hash| hash.0));
}

fn decode_entry(bytes: &mut &[u8]) -> Option<(OsString, Node)> {
    fn next<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
        bytes.split_off(..N)?.try_into().ok()
    }
    let hash = |bytes: &mut &[u8]| next(bytes).map(Hash);
    let cause = |bytes: &mut &[u8]| CAUSES.get(usize::from(*bytes.split_off_first()?)).copied();
    let word = |bytes: &mut &[u8]| next(bytes).map(u32::from_le_bytes);

    let name = bytes.split_off(..bytes.iter().position(|byte| *byte == 0)?)?;
    let [_, tag] = next(bytes)?;
    let body = match tag & !(HAS_ATTRIBUTES | IS_BUILT) {
        0 => Body::Absent,
        1 => Body::Unknown,
        2 => Body::Copied(hash(bytes)?),
        3 => Body::Linked(hash(bytes)?),
        4 => Body::Unkept(cause(bytes)?),
        5 => Body::Symlink(hash(bytes)?),
        6 => Body::Special,
        7 => Body::Folder(hash(bytes)?),
        8 => Body::Partial(hash(bytes)?),
        9 => Body::Unlisted(cause(bytes)?),
        10 => {
            Body::Database(hash(bytes)?, [next(bytes)?, next(bytes)?, next(bytes)?, next(bytes)?])
        }
        11 => Body::Side,
        12 => Body::Table(hash(bytes)?, hash(bytes)?),
        _ => return None,
    };
    let (mode, owner) = (word(bytes)?, (word(bytes)?, word(bytes)?));
    let stamp = Stamp {
        inode: u64::from_le_bytes(next(bytes)?),
        size: u64::from_le_bytes(next(bytes)?),
        modified: i64::from_le_bytes(next(bytes)?),
        changed: i64::from_le_bytes(next(bytes)?),
    };
    let attributes = if tag & HAS_ATTRIBUTES == 0 { None } else { Some(hash(bytes)?) };
    let node = Node { body, mode, owner, stamp, attributes, built: tag & IS_BUILT != 0 };
    Some((OsStr::from_bytes(name).to_owned(), node))
}
