//! The snapshot before one action alone: the one after it, with each path that the action touched as
//! it was at first. So the two differ by that action's changes, and by nobody else's.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use assize_record::Hash;

use crate::tree::{Body, Node, Tree};
use crate::view::Reader;
use crate::{Error, Store, collect, database, system};

/// What was at a path before an action first touched it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Earlier {
    /// The path, which is absolute and leads through no link.
    pub path: PathBuf,
    /// The snapshot that holds it. None if nothing was there.
    pub source: Option<Hash>,
    /// Whether all that is below it was touched too, as by renaming a folder.
    pub whole: bool,
}

/// A node, with its entries once they are edited.
struct Draft {
    node: Node,
    entries: Option<BTreeMap<OsString, Draft>>,
}

impl Store {
    /// Stores a durable snapshot that is `after` with these states, which are in the order in which
    /// they were noted. Of two for one path, the first counts.
    pub fn rewind(&self, after: Hash, states: &[Earlier]) -> Result<Hash, Error> {
        if states.is_empty() {
            return Ok(after);
        }
        let _no_sweep = system::lock(&self.sweep_lock(), File::try_lock_shared, None)?;
        let reader = Reader::new(self)?;
        let mut root = Draft::of(reader.view(after)?.root);
        let (mut sources, mut held) = (BTreeMap::new(), BTreeSet::new());
        for Earlier { path, source, whole } in states.iter().rev() {
            let source = match source.map(|id| sources.entry(id)) {
                None => None,
                Some(Entry::Occupied(known)) => Some(*known.get()),
                Some(Entry::Vacant(new)) => match reader.view(*new.key()) {
                    // A process has run for longer than snapshots are kept.
                    Err(Error::Expired(_)) => continue,
                    view => Some(*new.insert(view?.root)),
                },
            };
            let Ok(path) = path.strip_prefix("/") else { continue };
            let earlier =
                |path: &Path| source.map_or(Ok(Node::ABSENT), |root| reader.below(root, path));
            // A side file stands for its database.
            let database =
                database::owner(path).map(|it| Ok::<_, Error>((it, earlier(it)?))).transpose()?;
            let (path, node) = match database.filter(|(_, node)| node.is_image()) {
                Some(database) => database,
                None => (path, earlier(path)?),
            };
            // A build folder is held only once it is about to go.
            if node.built {
                held.insert(path);
            }
            if node.body != Body::Unknown && !(node.is_dispensable() && held.contains(path)) {
                root.set(&reader, (Path::new(""), path), node, *whole, &earlier)?;
            }
        }
        let mut head = reader.objects.tree(after)?;
        head.set("root", root.seal(&reader)?);
        let (id, now) = (reader.objects.put(head.encode())?, system::nanos(SystemTime::now()));
        reader.objects.commit(
            (id, None),
            &[],
            now,
            now.saturating_sub(collect::slack(&self.budget)),
        )?;
        Ok(id)
    }
}

impl Draft {
    fn of(node: Node) -> Self {
        Self { node, entries: None }
    }

    /// The same, but a folder comes without what it held: each entry that the action touched has a
    /// state of its own, and any other was not its to take.
    fn emptied(node: Node) -> Self {
        match node.listing() {
            Some(listing) => {
                Self { node: node.with(Body::Folder(listing)), entries: Some(BTreeMap::new()) }
            }
            None => Self::of(node),
        }
    }

    fn entries(&mut self, reader: &Reader<'_>) -> Result<&mut BTreeMap<OsString, Self>, Error> {
        if self.entries.is_none() {
            let tree = reader.tree(&self.node)?;
            self.entries =
                Some(tree.0.iter().map(|(name, it)| (name.clone(), Self::of(*it))).collect());
        }
        Ok(self.entries.get_or_insert_default())
    }

    /// Gives the path `rest` below this folder, which lies at `here`, its earlier `node`.
    fn set(
        &mut self,
        reader: &Reader<'_>,
        (here, rest): (&Path, &Path),
        node: Node,
        whole: bool,
        earlier: &dyn Fn(&Path) -> Result<Node, Error>,
    ) -> Result<(), Error> {
        let mut parts = rest.iter();
        let Some(name) = parts.next() else { return self.replace(reader, node, whole) };
        if self.node.is_absent() && !node.is_absent() {
            *self = Self::emptied(earlier(here)?);
        }
        let unlisted = match self.node.body {
            Body::Folder(_) => Node::ABSENT,
            Body::Partial(_) => Node::UNKNOWN,
            _ => return Ok(()),
        };
        let below = self.entries(reader)?.entry(name.into()).or_insert(Self::of(unlisted));
        below.set(reader, (&here.join(name), parts.as_path()), node, whole, earlier)
    }

    fn replace(&mut self, reader: &Reader<'_>, node: Node, whole: bool) -> Result<(), Error> {
        if !whole && self.node.listing().is_some() {
            if node.is_folder() {
                self.node = node.with(self.node.body);
                return Ok(());
            }
            // What others have put in a new folder is not the action's, so the folder stays.
            let is_others = |it: &Self| {
                !matches!(it.node.body, Body::Absent | Body::Side) && !it.node.is_dispensable()
            };
            if node.is_absent() && self.entries(reader)?.values().any(is_others) {
                return Ok(());
            }
        }
        if self.node.body != Body::Unknown {
            *self = if whole { Self::of(node) } else { Self::emptied(node) };
        }
        Ok(())
    }

    fn seal(self, reader: &Reader<'_>) -> Result<Node, Error> {
        let Some(entries) = self.entries else { return Ok(self.node) };
        let is_whole = matches!(self.node.body, Body::Folder(_));
        let implied = if is_whole { Body::Absent } else { Body::Unknown };
        let mut tree = Tree::default();
        for (name, draft) in entries.into_iter().filter(|(_, it)| it.node.body != implied) {
            tree.0.push((name, draft.seal(reader)?));
        }
        let listing = reader.objects.put(tree.encode())?;
        Ok(self.node.with(if is_whole { Body::Folder(listing) } else { Body::Partial(listing) }))
    }
}
