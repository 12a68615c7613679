//! Where an action takes place.

use std::path::PathBuf;

/// The folders that matter to one action. All are absolute, with links resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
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
}
