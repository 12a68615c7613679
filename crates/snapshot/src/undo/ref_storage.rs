//! Planning the files that give a git folder its refs and reflogs, in whichever format it has.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use assize_record::Hash;
use assize_workspace::reftable::{FOLDER, LIST, Stack, Update, Value};
use gix::bstr::{BString, ByteSlice};
use gix::config::File;
use gix::config::file::Metadata;
use gix::hash::Kind;

use super::Planner;
use crate::Error;
use crate::git::{self, Ref, Refs, STASH, lines};
use crate::tree::Node;
use crate::view::View;
use crate::view::changes::Subject;

/// How a repository's settings say that it is stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Format {
    reftable: bool,
    hash: Kind,
}

impl Format {
    /// None if there are no settings, as in a linked worktree's folder.
    pub fn of(config: Option<Vec<u8>>) -> Option<Self> {
        let config = config.filter(|config| !config.is_empty())?;
        let config =
            File::from_bytes_no_includes(&config, Metadata::api(), Default::default()).ok()?;
        let is = |key: &str, value: &str| config.string(key).is_some_and(|set| set == value);
        let hash = if is("extensions.objectFormat", "sha256") { Kind::Sha256 } else { Kind::Sha1 };
        Some(Self { reftable: is("extensions.refStorage", "reftable"), hash })
    }
}

/// Reflogs by the names of their refs.
type Logs = BTreeMap<BString, Vec<u8>>;

/// The refs and reflogs that one git folder is to have.
pub(super) struct Wanted<'a> {
    pub git: &'a Path,
    pub refs: Refs,
    /// The reflogs that are to be replaced. An empty one goes.
    pub logs: BTreeMap<PathBuf, Vec<u8>>,
    /// The reflogs of each reftable that has been read: by its folder's listing, or for the one that
    /// will be there, by none.
    read: HashMap<Option<Hash>, Logs>,
}

impl<'a> Wanted<'a> {
    pub fn new(git: &'a Path, refs: Refs) -> Self {
        Self { git, refs, logs: BTreeMap::new(), read: HashMap::new() }
    }

    fn table_log(
        &mut self,
        key: Option<Hash>,
        name: &Path,
        stack: impl FnOnce() -> Result<Option<Stack>, Error>,
    ) -> Result<Vec<u8>, Error> {
        let logs = match self.read.remove(&key) {
            Some(logs) => logs,
            None => stack()?.and_then(|stack| stack.logs()).unwrap_or_default(),
        };
        Ok(self.read.entry(key).or_insert(logs).get(&spelling(name)).cloned().unwrap_or_default())
    }
}

impl Planner<'_> {
    /// The refs of `git` before any is reverted. None if they cannot be read.
    ///
    /// Tables that could not be read on one side of a window are plain files, whose steps have been
    /// planned. Those steps are dropped if they would spoil a sound reftable, as they would from a
    /// snapshot that lacks a table.
    pub(super) fn present_refs(&mut self, git: &Path) -> Result<Option<Refs>, Error> {
        let (refs, tables) = (self.reader.refs(self.node(git)?)?, git.join(FOLDER));
        let is_table = |path: &&PathBuf| path.parent() == Some(&tables);
        let planned: Vec<PathBuf> = self.steps.keys().filter(is_table).cloned().collect();
        if refs.is_some() && planned.is_empty() || !self.will_have_tables(git)? {
            return Ok(refs);
        }
        let restored = self.future_stack(git)?.as_ref().and_then(git::refs_of);
        if restored.is_none() && refs.is_some() {
            for path in planned {
                self.steps.remove(&path);
                self.lost.extend(self.reverts.remove(&Subject::Path(path)).map(|net| net.name));
            }
        }
        Ok(restored.or(refs))
    }

    /// The earlier reflog of `name` that `kept` has: its file, or a folder of tables.
    pub(super) fn earlier_log(
        &self,
        wanted: &mut Wanted,
        name: &Path,
        kept: Node,
    ) -> Result<Option<Vec<u8>>, Error> {
        match kept.listing() {
            Some(key) => wanted.table_log(Some(key), name, || self.reader.stack(kept)).map(Some),
            None if kept.is_file() => self.reader.contents(&kept),
            None => Ok(None),
        }
    }

    /// The reflog that `name` will have as things stand. None if it is not kept.
    pub(super) fn future_log(
        &self,
        wanted: &mut Wanted,
        name: &Path,
    ) -> Result<Option<Vec<u8>>, Error> {
        let (git, file) = (wanted.git, wanted.git.join("logs").join(name));
        if let Some(log) = wanted.logs.get(name) {
            Ok(Some(log.clone()))
        } else if self.will_have_tables(git)? {
            wanted.table_log(None, name, || self.future_stack(git)).map(Some)
        } else if self.outcome(&file)?.is_folder() {
            Ok(Some(Vec::new()))
        } else {
            self.future_contents(&file)
        }
    }

    /// Adds the steps that lead from the `stored` refs to the `wanted` ones.
    pub(super) fn store_refs(
        &mut self,
        stored: &Refs,
        Wanted { git, refs, mut logs, .. }: Wanted,
        format: Option<Format>,
        source: &Rc<View>,
    ) -> Result<(), Error> {
        let names = stored.keys().chain(refs.keys()).map(|name| (name.as_path(), refs.get(name)));
        let moved: BTreeMap<_, _> = names.filter(|(name, to)| stored.get(*name) != *to).collect();
        for (name, to) in moved.iter().filter(|(name, to)| to.is_none() || **name == STASH) {
            logs.insert(name.into(), to.map(|to| to.log.clone()).unwrap_or_default());
        }
        // The repository may have been made anew since, with another hash.
        let is_foreign = |to: &&Ref| match (to.value(), format) {
            (Some(Value::Id(id, _)), Some(format)) => id.kind() != format.hash,
            _ => false,
        };
        let fits = match moved.values().flatten().any(is_foreign) {
            true => false,
            false if moved.is_empty() && logs.is_empty() => true,
            false if self.will_have_tables(git)? => self.append_table(git, &moved, logs, source)?,
            false => self.write_files(git, &moved, logs, source).map(|()| true)?,
        };
        self.conflicts.extend((!fits).then(|| self.now.name(git)));
        Ok(())
    }

    fn write_files(
        &mut self,
        git: &Path,
        moved: &BTreeMap<&Path, Option<&Ref>>,
        logs: BTreeMap<PathBuf, Vec<u8>>,
        source: &Rc<View>,
    ) -> Result<(), Error> {
        let line = |to: &Ref| [&*to.target, b"\n"].concat();
        let refs =
            moved.iter().map(|(name, to)| (git.join(name), to.map(line).unwrap_or_default()));
        let logs = logs.into_iter().map(|(name, log)| (git.join("logs").join(name), log));
        // Files go before any is written, since `a` and `a/b` cannot both be there.
        let (gone, written): (Vec<_>, Vec<_>) = refs.chain(logs).partition(|it| it.1.is_empty());
        for (path, _) in gone {
            self.clear(&path, source)?;
        }
        for (path, bytes) in written {
            self.compose(&path, bytes, source)?;
        }
        let dropped = moved.iter().filter(|(_, to)| to.is_none()).map(|(name, _)| *name);
        self.unpack(git, &dropped.collect(), source)
    }

    /// Takes the `dropped` refs out of `packed-refs`.
    fn unpack(
        &mut self,
        git: &Path,
        dropped: &BTreeSet<&Path>,
        source: &Rc<View>,
    ) -> Result<(), Error> {
        let path = git.join("packed-refs");
        let Some(packed) = self.future_contents(&path)? else { return Ok(()) };
        let mut keep = true;
        let kept = lines(&packed).filter(|line| {
            // A line that starts with `^` belongs to the tag before it.
            if !line.starts_with(b"^") {
                keep = git::packed_ref(line).is_none_or(|(name, _)| !dropped.contains(name));
            }
            keep
        });
        let kept = kept.collect::<Vec<_>>().concat();
        if kept == packed { Ok(()) } else { self.compose(&path, kept, source) }
    }

    /// Adds one table to the stack, as a transaction of git's would. False if that cannot be done.
    fn append_table(
        &mut self,
        git: &Path,
        moved: &BTreeMap<&Path, Option<&Ref>>,
        logs: BTreeMap<PathBuf, Vec<u8>>,
        source: &Rc<View>,
    ) -> Result<bool, Error> {
        let mut update = Update::default();
        for (name, to) in moved {
            let value = to.and_then(Ref::value);
            if value.is_none() && to.is_some() {
                return Ok(false);
            }
            update.refs.insert(spelling(name), value);
        }
        update.logs = logs.into_iter().map(|(name, log)| (spelling(&name), log)).collect();
        let appended = self.future_stack(git)?.and_then(|stack| stack.append(&update));
        let Some(appended) = appended else { return Ok(false) };
        let (list, table) = (git.join(FOLDER).join(LIST), git.join(FOLDER).join(appended.name));
        self.compose(&list, appended.list, source)?;
        // Whoever may read the list must be able to read the table.
        let step = self.set(&table, self.outcome(&list)?, source)?;
        (step.bytes, step.early) = (Some(appended.table), true);
        Ok(true)
    }

    fn will_have_tables(&self, git: &Path) -> Result<bool, Error> {
        Ok(self.outcome(&git.join(FOLDER).join(LIST))?.is_file())
    }

    fn future_stack(&self, git: &Path) -> Result<Option<Stack>, Error> {
        Stack::load(|name| self.future_contents(&git.join(FOLDER).join(name)))
    }
}

fn spelling(name: &Path) -> BString {
    name.as_os_str().as_bytes().as_bstr().into()
}
