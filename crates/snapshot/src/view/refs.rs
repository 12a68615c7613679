//! A reftable in a snapshot, read as the refs and reflogs of an ordinary repository.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::{Ref, Refs, Role, STASH, role};
use crate::Error;
use crate::tree::Node;
use crate::view::Reader;
use assize_workspace::reftable::{FOLDER, LIST, PLACEHOLDER, Stack, Value};

impl Ref {
    fn of(value: Value) -> Self {
        let (target, peeled) = match value {
            Value::Id(id, peeled) => (id.to_string().into(), peeled),
            Value::Symbolic(name) => ([b"ref: ", name.as_bytes()].concat(), None),
        };
        Self { target, peeled, log: Vec::new() }
    }

    /// As a reftable holds it. None for the contents of a broken file.
    pub fn value(&self) -> Option<Value> {
        match self.target.strip_prefix(b"ref: ") {
            Some(name) => Some(Value::Symbolic(name.into())),
            None => Some(Value::Id(ObjectId::from_hex(&self.target).ok()?, self.peeled)),
        }
    }
}

/// The refs of a stack, without git's notes to itself. None if it is damaged.
pub(crate) fn refs_of(stack: &Stack) -> Option<Refs> {
    let mut refs = Refs::new();
    for (name, record) in stack.refs()? {
        let mut value = Ref::of(record.value);
        if name == STASH {
            value.log = stack.log(&name)?;
        }
        let name = path_of(&name)?;
        if role(Path::new(""), name) != Role::Incidental {
            refs.insert(name.into(), value);
        }
    }
    Some(refs)
}

/// A valid name of a ref. Only such a one may become a path to write to.
fn path_of(name: &[u8]) -> Option<&Path> {
    gix::validate::reference::name_partial(name.as_bstr()).ok()?;
    Some(Path::new(OsStr::from_bytes(name)))
}

impl Reader<'_> {
    /// Whether a git folder keeps its refs in a reftable.
    pub fn has_tables(&self, git: Node) -> Result<bool, Error> {
        let list = self.below(git, Path::new(FOLDER).join(LIST))?;
        Ok(list.is_file() && list.stamp.size > 0)
    }

    /// The stack in the folder `tables`. None unless it is held, and whole.
    pub fn stack(&self, tables: Node) -> Result<Option<Stack>, Error> {
        Stack::load(|name| self.contents(&self.below(tables, name)?))
    }

    /// The refs of a git folder that has tables. None also if its file `HEAD` has been spoilt, which
    /// no ref would show.
    pub(super) fn table_refs(&self, git: Node) -> Result<Option<Refs>, Error> {
        let head = self.contents(&self.below(git, "HEAD")?)?;
        if head.is_none_or(|head| head.trim_ascii() != PLACEHOLDER) {
            return Ok(None);
        }
        Ok(self.stack(self.below(git, FOLDER)?)?.as_ref().and_then(refs_of))
    }

    /// What a git folder's `HEAD` holds, as a file would spell it.
    pub(super) fn head(&self, git: Node) -> Result<Option<Vec<u8>>, Error> {
        if !self.has_tables(git)? {
            return self.contents(&self.below(git, "HEAD")?);
        }
        let head = self.stack(self.below(git, FOLDER)?)?.and_then(|stack| stack.find(b"HEAD")?);
        Ok(head.map(|head| Ref::of(head.value).target))
    }

    /// The bytes in the reflog of a git folder's `HEAD`, if it has one.
    pub fn head_log_size(&self, git: Node) -> Result<Option<u64>, Error> {
        if !self.has_tables(git)? {
            return Ok(Some(self.below(git, "logs/HEAD")?)
                .filter(Node::is_file)
                .map(|it| it.stamp.size));
        }
        let log = self.stack(self.below(git, FOLDER)?)?.and_then(|stack| stack.log(b"HEAD"));
        Ok(log.map(|log| log.len() as u64))
    }

    /// The reflogs in the reftable of `git` that were cut between two states of that folder. Each
    /// has the path that its file would have, and the earlier folder of tables in place of a file.
    pub fn cut_logs(
        &self,
        git: &Path,
        old: Node,
        new: Node,
    ) -> Result<Vec<(PathBuf, Node)>, Error> {
        if !self.has_tables(old)? {
            return Ok(Vec::new());
        }
        let tables = self.below(old, FOLDER)?;
        let stacks = self.stack(tables)?.zip(self.stack(self.below(new, FOLDER)?)?);
        let cut = stacks.and_then(|(old, new)| old.logs_cut_in(&new)).unwrap_or_default();
        let names = cut.iter().filter(|name| *name != STASH).filter_map(|name| path_of(name));
        Ok(names.map(|name| (git.join("logs").join(name), tables)).collect())
    }
}
