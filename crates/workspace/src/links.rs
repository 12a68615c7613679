//! Resolving the links in a path. Most paths have none, which Linux tells in one system call.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::io::Errno;

/// Holds what is at an absolute `path`, without opening it. That and `NOENT` both show that the path
/// has no link and no `..`. Any other error shows nothing.
pub fn open_direct(path: &Path) -> Result<OwnedFd, Errno> {
    let mut parts = path.as_os_str().as_bytes().split(|byte| *byte == b'/');
    if !path.is_absolute() || parts.any(|part| part == b"..") {
        return Err(Errno::INVAL);
    }
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
        openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
    }
    #[cfg(not(target_os = "linux"))]
    Err(Errno::NOSYS)
}

/// What [`fs::canonicalize`] gives.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    match open_direct(path) {
        Ok(_) => Ok(path.components().collect()),
        Err(Errno::NOENT) => Err(Errno::NOENT.into()),
        Err(_) => fs::canonicalize(path),
    }
}

/// `path` with links resolved as far as it exists.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(_) | Err(Errno::NOENT) = open_direct(path) {
        return path.components().collect();
    }
    let resolved = path.ancestors().find_map(|known| {
        let mut resolved = fs::canonicalize(known).ok()?;
        resolved.extend(path.strip_prefix(known).ok()?);
        Some(resolved)
    });
    resolved.unwrap_or_else(|| path.to_path_buf())
}

/// `path` with links resolved in all but its last part.
pub fn resolve_folders(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => resolve(folder).join(name),
        _ => resolve(path),
    }
}

/// Looks up many paths that share their folders, and most of which are absent, with few system calls.
#[derive(Default)]
pub struct Lookup(HashMap<OsString, (PathBuf, bool)>);

impl Lookup {
    /// `path` as [`resolve_folders`] gives it, and the type of what is there.
    pub fn find(&mut self, path: &Path) -> (PathBuf, Option<fs::FileType>) {
        let (place, may_be_there) = match path.parent().zip(path.file_name()) {
            Some((folder, name)) if folder.is_absolute() => {
                let (folder, is_there) = self.folder(folder);
                (folder.join(name), *is_there)
            }
            _ => (resolve_folders(path), true),
        };
        let status = may_be_there.then(|| place.symlink_metadata().ok()).flatten();
        (place, status.map(|status| status.file_type()))
    }

    fn folder(&mut self, path: &Path) -> &(PathBuf, bool) {
        let new = (!self.0.contains_key(path.as_os_str())).then(|| match self.find(path) {
            (link, Some(kind)) if kind.is_symlink() => (resolve(&link), true),
            (place, kind) => (place, kind.is_some()),
        });
        self.0.entry(path.into()).or_insert_with(|| new.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_resolves_as_the_system_has_it() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        fs::create_dir_all(top.join("a/b")).unwrap();
        fs::write(top.join("a/file"), "").unwrap();
        std::os::unix::fs::symlink("a/b", top.join("link")).unwrap();
        std::os::unix::fs::symlink("nowhere", top.join("dangling")).unwrap();
        for (typed, resolved) in [
            ("a/b", "a/b"),
            ("a//./b/", "a/b"),
            ("a/b/../file", "a/file"),
            ("a/file/.", "a/file"),
            ("a/file/x", "a/file/x"),
            ("a/new/x", "a/new/x"),
            ("link", "a/b"),
            ("link/new", "a/b/new"),
            ("link/../file", "a/file"),
            ("dangling/x", "dangling/x"),
        ] {
            let path = top.join(typed);
            assert_eq!(resolve(&path), top.join(resolved), "{typed}");
            let spelled = |it: io::Result<PathBuf>| it.map(OsString::from).map_err(|it| it.kind());
            assert_eq!(spelled(real_path(&path)), spelled(fs::canonicalize(&path)), "{typed}");
        }
    }
}
