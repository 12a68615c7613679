//! Where an action takes place.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::links::{real_path, resolve};
use crate::paths;

/// The folders that matter to one action. All but the last two are absolute, with links resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Site {
    /// The working folder.
    pub cwd: PathBuf,
    /// The git top level, else the working folder. None where that would be a home or a root.
    pub workspace: Option<PathBuf>,
    /// Git's common folder, where it lies outside the workspace, as for a linked worktree.
    pub git_common: Option<PathBuf>,
    /// The user's home.
    pub home: PathBuf,
    /// `ASSIZE_HOME`.
    pub store: PathBuf,
    /// The temp folders.
    pub scratch: Vec<PathBuf>,
    /// The hosts' folders that a variable has moved: what it names, and the usual place.
    pub moved_hosts: Vec<(PathBuf, PathBuf)>,
    /// The names by which hosts may call this program. They need not be UTF-8, so none is sent on.
    #[serde(skip)]
    pub program: Vec<PathBuf>,
}

impl Site {
    /// Finds the site of an action in `cwd`, without opening the repository.
    ///
    /// # Errors
    /// If `cwd` is no folder.
    pub fn discover(
        cwd: &Path,
        home: &Path,
        store: &Path,
        env: &BTreeMap<String, String>,
    ) -> io::Result<Self> {
        let cwd = real_path(&cwd.join(".")).map_err(|error| {
            let cwd = cwd.display();
            io::Error::new(error.kind(), format!("cannot work in the folder {cwd}: {error}"))
        })?;
        let mut site = Self {
            cwd,
            home: resolve(&std::path::absolute(home)?),
            store: resolve(&std::path::absolute(store)?),
            ..Self::default()
        };
        let moved = |(variable, usual): &(&str, &str)| {
            Some((env.get(*variable)?.into(), site.home.join(usual)))
        };
        site.moved_hosts = paths::MOVED_AGENT_FOLDERS.iter().filter_map(moved).collect();
        let called = std::env::args_os().next().map(PathBuf::from).filter(|it| it.is_absolute());
        site.program = called.into_iter().chain(std::env::current_exe()).collect();
        let usual = paths::SCRATCH.iter().filter_map(|folder| real_path(folder.as_ref()).ok());
        site.scratch = usual.collect();
        let named = env.get("TMPDIR").map(Path::new).filter(|folder| folder.is_absolute());
        let named = named.map(resolve).filter(|folder| site.may_be_scratch(folder));
        site.scratch.extend(named);

        let own = |folder: &&Path| !site.is_shared(folder);
        let workspace = work_tree(&site.cwd).filter(own).or(Some(site.cwd.as_path()).filter(own));
        site.git_common = workspace
            .and_then(|top| common_folder(top).filter(|common| !common.starts_with(top)))
            .filter(|common| !site.is_shared(common));
        site.workspace = workspace.map(Path::to_path_buf);
        Ok(site)
    }

    /// The same site in the workspace `top`, if its folder is in no repository and lies in that.
    pub fn within(&self, top: &Path) -> Option<Self> {
        let is_loose =
            self.workspace.as_ref() == Some(&self.cwd) && git_folder(&self.cwd).is_none();
        (is_loose && self.cwd.starts_with(top) && !self.is_shared(top))
            .then(|| Self { workspace: Some(top.into()), ..self.clone() })
    }

    /// The home, this user's or another's, that `path` is or lies in.
    pub(crate) fn home_of<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let among = |homes: &&str| {
            let name = paths::parts(paths::below(path, homes.as_ref())?).next()?;
            (!name.is_empty()).then(|| homes.len() + 1 + name.len())
        };
        // An account with no home of its own is given the root, which stays the root.
        let own = Some(self.home.as_path()).filter(|home| home.as_os_str().len() > 1);
        let known = paths::ROOT_HOMES.iter().map(Path::new).chain(own);
        let known = known.filter(|home| paths::lies_in(path, home)).map(|it| it.as_os_str().len());
        let end = known.chain(paths::HOMES.iter().filter_map(among)).max()?;
        Some(Path::new(OsStr::from_bytes(path.as_os_str().as_bytes().get(..end)?)))
    }

    /// Whether `path` is a home or holds one.
    pub fn holds_home(&self, path: &Path) -> bool {
        self.home.starts_with(path)
            || paths::is_in(paths::HOMES, path)
            || self.home_of(path) == Some(path)
    }

    /// Whether `folder` serves more than one project, so that no action may have it for its own.
    fn is_shared(&self, folder: &Path) -> bool {
        self.holds_home(folder)
            || paths::is_in(paths::ROOTS, folder)
            || (paths::is_under(paths::KERNEL, folder) && !paths::is_under(paths::SCRATCH, folder))
            || folder.starts_with(&self.store)
            || self.scratch.iter().any(|scratch| scratch == folder)
    }

    /// `TMPDIR` is only a variable, and must not turn somebody's work into scratch.
    fn may_be_scratch(&self, folder: &Path) -> bool {
        let is_temporary = |part: &Path| paths::is_named(paths::SCRATCH_NAMES, part);
        let plausible = match self.home_of(folder) {
            Some(home) => folder.ancestors().take_while(|up| *up != home).any(is_temporary),
            None => !self.cwd.starts_with(folder) || folder.ancestors().any(is_temporary),
        };
        plausible && !self.is_shared(folder) && git_folder(folder).is_none()
    }
}

/// The top of the innermost git work tree that `path` is or lies in.
pub(crate) fn work_tree(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| git_folder(folder).is_some())
}

/// The git folder that all worktrees share, of the checkout that `folder` is or lies in.
pub fn repository_of(folder: &Path) -> Option<PathBuf> {
    let git = git_folder(work_tree(folder)?)?;
    let common = fs::read_to_string(git.join("commondir")).unwrap_or_default();
    real_path(&git.join(common.trim_end())).ok()
}

/// The git folder of the work tree whose top is `top`. A `.git` file points to it.
pub(crate) fn git_folder(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    let folder = if fs::metadata(&dot_git).ok()?.is_file() {
        gix::discover::path::from_gitdir_file(&dot_git).ok()?
    } else {
        dot_git
    };
    folder.join("HEAD").exists().then(|| resolve(&folder))
}

/// The folder with the objects, refs and configuration of the work tree whose top is `top`.
pub(crate) fn common_folder(top: &Path) -> Option<PathBuf> {
    let own = git_folder(top)?;
    let common = match gix::discover::path::from_plain_file(&own.join("commondir")) {
        Some(named) => resolve(&own.join(named.ok()?)),
        None => own,
    };
    is_git_folder(&common).then_some(common)
}

/// Whether `folder` is a repository's own storage: a `.git`, or a bare repository.
pub fn is_git_folder(folder: &Path) -> bool {
    ["HEAD", "objects", "refs"].iter().all(|part| folder.join(part).exists())
}

/// Whether an error says only that nothing is at the path.
pub fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
