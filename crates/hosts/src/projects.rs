//! The projects that `--project` guards. The list lies beside the user's hooks, since a file in a
//! project is missed from its subfolders and worktrees, and git can take it away.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use assize_runner::site_without_store;
use assize_workspace::links::real_path;
use serde::{Deserialize, Serialize};

use crate::settings::{Dialect, SettingsFile};
use crate::system::{Result, home, spell};

/// Where the user stands.
pub struct Here {
    /// The working folder, with its links resolved.
    pub cwd: PathBuf,
    /// None in a home or a root.
    pub project: Option<Project>,
    /// The folders from which a host that starts here takes a project's settings: those from here
    /// up to the workspace, and the main work tree.
    pub(crate) folders: Vec<PathBuf>,
}

impl Here {
    /// Looks around from `cwd`.
    pub fn find(cwd: &Path) -> Result<Self> {
        let site = site_without_store(cwd, &home()?)?;
        let project = Project::of(&site.cwd)?;
        let is_inside = |folder: &&Path| site.workspace.iter().any(|top| folder.starts_with(top));
        let mut folders = Vec::from_iter(site.cwd.ancestors().filter(is_inside).map(PathBuf::from));
        let main = project.as_ref().map(|project| PathBuf::from(&project.path));
        folders.extend(main.filter(|main| !folders.contains(main)));
        Ok(Self { cwd: site.cwd, project, folders })
    }
}

/// A project on the list.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Project {
    /// The main work tree, a bare repository, or a folder outside git.
    pub path: String,
    /// By this the folder is known after it has been renamed.
    #[serde(default)]
    identity: Option<Identity>,
    /// Another folder has taken its path, and was removed from the list.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    displaced: bool,
}

/// An inode's number is used again, so its time of birth goes with it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Identity {
    inode: u64,
    created: Option<SystemTime>,
}

impl Identity {
    fn of(folder: &Path) -> Option<Self> {
        let status = fs::metadata(folder).ok()?;
        Some(Self { inode: status.ino(), created: status.created().ok() })
    }
}

impl Project {
    /// The project that `folder` lies in. A home or a root is none.
    pub fn of(folder: &Path) -> Result<Option<Self>> {
        let site = site_without_store(folder, &home()?)?;
        let Some(top) = site.git_common.map(main_tree).or(site.workspace) else { return Ok(None) };
        Ok(Some(Self { path: spell(&top)?, identity: Identity::of(&top), displaced: false }))
    }

    /// Whether `folder` is the very folder that was listed, under whatever name.
    pub fn is(&self, folder: &Path) -> bool {
        match self.identity {
            Some(identity) => Identity::of(folder) == Some(identity),
            None => Path::new(&self.path) == folder,
        }
    }

    /// A folder that takes its path is guarded too, since it may be the project restored.
    fn is_at(&self, folder: &Path) -> bool {
        (Path::new(&self.path) == folder && !self.displaced) || self.is(folder)
    }

    /// Stops guarding a folder among these that only has its path.
    pub fn give_up(&mut self, folders: &[PathBuf]) {
        self.displaced |= folders.iter().any(|folder| folder == Path::new(&self.path));
    }

    /// Whether it holds the folder that has these [`surroundings`].
    pub fn holds(&self, surroundings: &[PathBuf]) -> bool {
        surroundings.iter().any(|folder| self.is_at(folder))
    }

    /// Whether it, or one of its worktrees, lies in `folder`.
    pub fn lies_in(&self, folder: &Path) -> bool {
        let Ok(folder) = folder.canonicalize() else { return false };
        let places = self.places();
        let linked = places.iter().flat_map(|top| worktrees(top));
        places.iter().cloned().chain(linked).any(|top| top.starts_with(&folder))
            || (!places.iter().any(|place| self.is(place)) && self.among(&folder).is_some())
    }

    /// Where it is guarded, as far as can be found: at its path, and under a new name beside that.
    pub fn places(&self) -> Vec<PathBuf> {
        let path = Path::new(&self.path);
        let renamed = path.parent().filter(|_| !self.is(path)).and_then(|up| self.among(up));
        (path.exists() && self.is_at(path))
            .then(|| path.into())
            .into_iter()
            .chain(renamed)
            .collect()
    }

    fn among(&self, folder: &Path) -> Option<PathBuf> {
        let entries = fs::read_dir(folder).ok()?.flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.map(|entry| entry.path()).find(|path| self.is(path))
    }
}

/// Whether a session in `folder` is guarded: that lies in a listed project, or holds one.
pub fn covers(listed: &[Project], folder: &Path) -> bool {
    let around = surroundings(folder);
    listed.iter().any(|it| it.holds(&around)) || listed.iter().any(|it| it.lies_in(folder))
}

/// The linked worktrees of the repository at `top`.
fn worktrees(top: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = fs::read_dir(top.join(".git/worktrees"));
    let entries = folder.or_else(|_| fs::read_dir(top.join("worktrees"))).into_iter().flatten();
    entries.flatten().filter_map(|entry| {
        let link = fs::read_to_string(entry.path().join("gitdir")).ok()?;
        entry.path().join(link.trim_end()).parent()?.canonicalize().ok()
    })
}

/// The list in `file`.
pub fn read(file: &Path) -> Result<Vec<Project>> {
    let parse = || -> Result<_> { Ok(serde_json::from_slice(&fs::read(file)?)?) };
    parse().map_err(|error| format!("{}: {error}", file.display()).into())
}

/// `file`, edited to hold this list.
pub fn edited(file: &Path, projects: &[Project]) -> Result<SettingsFile> {
    let mut file = SettingsFile::read(file, Dialect::default())?;
    file.text = match projects {
        [] => String::new(),
        _ => serde_json::to_string_pretty(projects)? + "\n",
    };
    Ok(file)
}

/// `folder` and all above it, and the same for the main work tree of each linked one among them.
pub fn surroundings(folder: &Path) -> Vec<PathBuf> {
    let folder = folder.ancestors().find_map(|known| real_path(known).ok()).unwrap_or_default();
    let linked = folder.ancestors().filter(|top| top.join(".git").is_file());
    let mains: Vec<_> =
        linked.filter_map(|top| site_without_store(top, &home().ok()?).ok()?.git_common).collect();
    let mut all: Vec<PathBuf> = Vec::new();
    for above in folder.ancestors().chain(mains.iter().flat_map(|git| git.ancestors())) {
        if !above.ends_with(".git") && !all.iter().any(|known| known == above) {
            all.push(above.into());
        }
    }
    all
}

fn main_tree(mut git: PathBuf) -> PathBuf {
    if git.ends_with(".git") {
        git.pop();
    }
    git
}
