//! Paths and environment variables.

use std::fs;
use std::path::{Path, PathBuf};

use assize_workspace::links::real_path;
use rustix::fs::{Access, access};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// As many links as Linux follows.
const LINKS: usize = 40;

/// Whether two paths lead to one file.
pub fn is_same(one: &Path, other: &Path) -> bool {
    real_path(one).is_ok_and(|one| real_path(other).is_ok_and(|other| one == other))
}

/// The folder that a variable names.
pub fn named(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub fn home() -> Result<PathBuf> {
    Ok(std::env::home_dir().ok_or("there is no home folder; set HOME")?)
}

/// A path as it goes into a settings file.
pub fn spell(path: &Path) -> Result<String> {
    let fault = || format!("the path {} is not UTF-8; rename it", path.display());
    Ok(path.to_str().ok_or_else(fault)?.into())
}

/// The same, as an absolute path.
pub fn named_absolute(variable: &str) -> Result<Option<PathBuf>> {
    Ok(named(variable).map(std::path::absolute).transpose()?)
}

/// `path`, and each path to which its links lead. The last may not exist yet.
pub fn through_links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(LINKS)
}

pub fn can_run(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

/// The programs of this name on the `PATH`, but for those that depend on the working folder.
pub fn on_path(name: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let folders =
        Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    let programs = folders.into_iter().map(move |folder| folder.join(&name));
    programs.filter(|path| path.is_absolute() && can_run(path))
}
