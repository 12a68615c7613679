//! A repository's refs, whether they are files or a reftable.

use std::cell::OnceCell;
use std::ops::Deref;
use std::path::Path;

use gix::bstr::{BString, ByteSlice};
use gix::config::Source;
use gix::error::ResultExt;
use gix::refs::file::log::iter;
use gix::refs::log::Line;
use gix::refs::{Category, FullNameRef, Target};
use gix::{Error, ObjectId};

use crate::reftable::{self, Record, Stack, Value};

/// Git follows no longer chain of symbolic refs.
const HOPS: usize = 5;
/// These stay files in every format.
const ALWAYS_FILES: &[&str] = &["MERGE_HEAD", "FETCH_HEAD"];

/// An open repository. Objects, the index and settings are gix's to read. Ask for refs and revisions
/// through the methods here alone: gix's own (`head`, `find_reference`, `references`, `rev_parse`)
/// fail on a reftable, or find nothing.
pub(crate) struct Repository {
    gix: gix::Repository,
    /// If the refs are a reftable: the common folder's stack, and a linked work tree's own. Each is
    /// read once, when it is first needed.
    stacks: Option<[OnceCell<Stack>; 2]>,
}

impl Deref for Repository {
    type Target = gix::Repository;

    fn deref(&self) -> &Self::Target {
        &self.gix
    }
}

impl Repository {
    pub(super) fn new(gix: gix::Repository) -> gix::Result<Self> {
        let format = gix
            .config_snapshot()
            .plumbing()
            .string_filter("extensions.refStorage", |file| file.source == Source::Local);
        let stacks = match format {
            None => None,
            Some(format) if format == "files" => None,
            Some(format) if format == "reftable" => Some(Default::default()),
            Some(format) => {
                let unknown = format!("its refs are in the format `{format}`, which is not known");
                return Err(Error::from_boxed(unknown.into()));
            }
        };
        Ok(Self { gix, stacks })
    }

    /// The full name of the branch that is checked out, which may have no commit yet. None if
    /// `HEAD` is detached.
    pub fn branch(&self) -> gix::Result<Option<BString>> {
        Ok(match self.value(b"HEAD")? {
            Some(Value::Symbolic(branch)) => Some(branch),
            Some(Value::Id(..)) => None,
            None => return Err(Error::from_boxed("it has no HEAD".into())),
        })
    }

    /// The object that the ref with this full name leads to, as `HEAD` or `refs/tags/v1`.
    pub fn id_of(&self, name: impl AsRef<[u8]>) -> gix::Result<Option<ObjectId>> {
        Ok(self.follow(name.as_ref())?.map(|(_, id)| id))
    }

    /// Each ref below `refs/` that is not symbolic, with its object.
    pub fn all_refs(&self) -> gix::Result<Vec<(BString, ObjectId)>> {
        let mut all = Vec::new();
        let Some(stacks) = &self.stacks else {
            for reference in self.gix.references()?.all()? {
                let reference = reference?;
                let name = reference.name().as_bstr();
                all.extend(reference.try_id().map(|id| (name.into(), id.detach())));
            }
            return Ok(all);
        };
        for own in [false, true].into_iter().filter(|own| !own || self.is_linked()) {
            for (name, Record { value, .. }) in self.read(stacks, own, Stack::refs)? {
                if let Value::Id(id, _) = value
                    && name.starts_with(b"refs/")
                    && self.is_own(&name) == own
                {
                    all.push((name, id));
                }
            }
        }
        Ok(all)
    }

    /// The reflog of the ref with this full name, oldest line first.
    pub fn log(&self, name: impl AsRef<[u8]>) -> gix::Result<Vec<Line>> {
        let (name, mut text) = (name.as_ref(), Vec::new());
        let lines = match &self.stacks {
            None => self.gix.refs.reflog_iter(name.as_bstr(), &mut text)?,
            Some(stacks) => {
                text = self.read(stacks, self.is_own(name), |stack| stack.log(name))?;
                Some(iter::forward(&text))
            }
        };
        lines.into_iter().flatten().map(|line| Ok(line?.to_owned())).collect()
    }

    /// The number of the transaction that last wrote a ref. None for one that is a file.
    pub fn update_of(&self, name: &str) -> Option<u64> {
        let (stacks, name) = (self.stacks.as_ref()?, name.as_bytes());
        Some(self.read(stacks, self.is_own(name), |stack| stack.find(name)).ok()??.update)
    }

    pub(super) fn is_reftable(&self) -> bool {
        self.stacks.is_some()
    }

    /// The ref at the end of a chain of symbolic ones, and its object.
    pub(super) fn follow(&self, name: &[u8]) -> gix::Result<Option<(BString, ObjectId)>> {
        let mut name = BString::from(name);
        for _ in 0..HOPS {
            match self.value(&name)? {
                Some(Value::Symbolic(next)) => name = next,
                Some(Value::Id(id, _)) => return Ok(Some((name, id))),
                None => return Ok(None),
            }
        }
        Err(Error::from_boxed(format!("the symbolic ref {name} leads to no object").into()))
    }

    fn value(&self, name: &[u8]) -> gix::Result<Option<Value>> {
        if let Some(stacks) = &self.stacks
            && !ALWAYS_FILES.iter().any(|file| file.as_bytes() == name)
        {
            let found = self.read(stacks, self.is_own(name), |stack| stack.find(name))?;
            return Ok(found.map(|record| record.value));
        }
        // Gix takes any name for a short one, and so could find a tag called `refs/stash`.
        let found = self.gix.refs.try_find(name.as_bstr())?;
        Ok(found.filter(|found| found.name.as_bstr() == name).map(|found| match found.target {
            Target::Object(id) => Value::Id(id, None),
            Target::Symbolic(name) => Value::Symbolic(name.into_inner()),
        }))
    }

    fn is_linked(&self) -> bool {
        self.git_dir() != self.common_dir()
    }

    /// Whether a ref lies in a linked work tree's own stack.
    fn is_own(&self, name: &[u8]) -> bool {
        let category =
            <&FullNameRef>::try_from(name.as_bstr()).ok().and_then(FullNameRef::category);
        self.is_linked()
            && matches!(
                category,
                Some(
                    Category::PseudoRef
                        | Category::Bisect
                        | Category::Rewritten
                        | Category::WorktreePrivate
                )
            )
    }

    fn read<T>(
        &self,
        [common, linked]: &[OnceCell<Stack>; 2],
        own: bool,
        question: impl FnOnce(&Stack) -> Option<T>,
    ) -> gix::Result<T> {
        let (cell, git): (_, &Path) =
            if own { (linked, self.git_dir()) } else { (common, self.common_dir()) };
        let stack = match cell.get() {
            Some(stack) => stack,
            None => Stack::open(git).map(|stack| cell.get_or_init(|| stack)).or_error()?,
        };
        question(stack).ok_or_else(|| Error::from_error(reftable::damaged(git)))
    }
}
