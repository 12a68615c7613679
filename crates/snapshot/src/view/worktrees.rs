//! The worktrees of a snapshot's repository, and which of them a change belongs to.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use crate::view::{Reader, View};
use crate::{Error, Store, Subject, Window, git};

/// One worktree, the main one or a linked one.
#[derive(Clone, Debug)]
pub struct Worktree {
    /// The folder with its files.
    pub top: PathBuf,
    /// The git folder with its `HEAD` and index.
    git: PathBuf,
    /// The branch that it has checked out.
    branch: Option<Subject>,
    /// The list of stashes, if one was added on that branch.
    stash: Option<Subject>,
}

impl Worktree {
    /// Whether `subject` is one of its files, its own state in git, its branch, or a list of stashes
    /// that it added to. The files of a
    /// worktree that lies inside it count too.
    pub fn has(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Path(path) => match path.strip_prefix(&self.git) {
                Ok(inside) => self.is_linked() || !git::is_shared(inside),
                Err(_) => path.starts_with(&self.top),
            },
            Subject::Ref(git, name) => {
                (*git == self.git && !git::is_shared(name))
                    || self.branch.iter().chain(&self.stash).any(|own| own == subject)
            }
            Subject::Table(_) => false,
            Subject::Index(git) => *git == self.git,
            Subject::Objects(git) | Subject::Reflogs(git) => *git == self.git && self.is_linked(),
        }
    }

    fn is_linked(&self) -> bool {
        self.git.parent().is_some_and(|up| up.ends_with("worktrees"))
    }
}

impl Store {
    /// The worktrees of the workspace's repository at the end of `window`, its own among them.
    pub fn worktrees(&self, window: Window) -> Result<Vec<Worktree>, Error> {
        let reader = Reader::new(self)?;
        reader.objects.reading(|| Self::read_worktrees(&reader, window))
    }

    fn read_worktrees(reader: &Reader<'_>, window: Window) -> Result<Vec<Worktree>, Error> {
        let view = reader.view(window.after)?;
        let own = reader.own_git(&view)?;
        let Some(common) = view.common.clone().or(own.clone()) else { return Ok(Vec::new()) };
        let main_top = match own {
            Some(own) if own == common => view.workspace.clone(),
            _ => common.parent().filter(|_| common.ends_with(".git")).map(Path::to_owned),
        };
        let mut places = vec![(main_top, common.clone())];
        let linked = common.join("worktrees");
        for (name, _) in &reader.tree(&reader.node(&view, &linked)?)?.0 {
            let dot_git = reader.pointer(&view, &linked.join(name).join("gitdir"))?;
            places.push((dot_git.and_then(|it| Some(it.parent()?.to_owned())), linked.join(name)));
        }
        let stashes = |view: &View| {
            let refs = reader.refs(reader.node(view, &common)?)?;
            let stash = refs.and_then(|mut refs| refs.remove(Path::new(git::STASH)));
            Ok::<_, Error>(stash.map(|stash| stash.log).unwrap_or_default())
        };
        let (old, new) = match places.len() {
            1 => Default::default(),
            _ => (stashes(&reader.view(window.before)?)?, stashes(&view)?),
        };
        // Each line starts with the id of the stash before it, which changes when that one goes.
        let entries = new.lines().filter_map(|line| Some(line.split_once_str(" ")?.1));
        let added = Vec::from_iter(entries.filter(|entry| !old.contains_str(entry)));
        let mut worktrees = Vec::new();
        for (top, git) in places {
            let head = reader.head(reader.node(&view, &git)?)?;
            let name = head.as_ref().and_then(|head| head.trim_ascii().strip_prefix(b"ref: "));
            let stashed =
                name.and_then(|it| it.strip_prefix(b"refs/heads/")).is_some_and(|branch| {
                    let starts =
                        ["\tWIP on ", "\tOn "].map(|it| [it.as_bytes(), branch, b":"].concat());
                    added.iter().any(|entry| starts.iter().any(|start| entry.contains_str(start)))
                });
            let shared = |name: &OsStr| Subject::Ref(common.clone(), name.into());
            let branch = name.map(|name| shared(OsStr::from_bytes(name)));
            let stash = stashed.then(|| shared(git::STASH.as_ref()));
            worktrees.extend(top.map(|top| Worktree { top, git, branch, stash }));
        }
        Ok(worktrees)
    }
}
