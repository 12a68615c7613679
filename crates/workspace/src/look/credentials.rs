//! Whether a file really is a credential, and whether a folder holds one.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use assize_record::folders::Property::NoSecrets;
use assize_record::{Kind, Role};
use gix::bstr::ByteSlice;
use gix::index::fs::Metadata;

use super::role::{self, Aliases};
use super::tally::Budget;
use super::{Error, files, kind};
use crate::git::checkout::Checkouts;
use crate::rebuildable::is_rebuildable;
use crate::{Site, paths};

/// Bytes of a file that are searched for a key. A certificate chain may come before it.
const SEARCHED_BYTES: u64 = 256 * 1024;

/// The files that are named like credentials in `folder`, down to `depth` folders below it, and
/// how many entries were looked at.
pub fn credentials_in(folder: &Path, depth: usize) -> (Vec<PathBuf>, usize) {
    let (mut pending, mut found) = (VecDeque::from([(folder.to_owned(), 0)]), Vec::new());
    let (mut budget, mut entries) = (Budget::until(None), 0);
    while let Some((folder, level)) = pending.pop_front() {
        for entry in
            folder.read_dir().into_iter().flatten().flatten().take_while(|_| budget.spend())
        {
            let name = entry.file_name();
            entries += 1;
            if !entry.file_type().is_ok_and(|it| it.is_dir()) {
                found.extend(paths::is_named_as_credential(name.as_ref()).then(|| entry.path()));
            } else if level < depth && is_searched_for_credentials(&entry.path()) {
                pending.push_back((entry.path(), level + 1));
            }
        }
    }
    (found, entries)
}

/// Whether [`credentials_in`] enters this folder when it comes upon it.
pub fn is_searched_for_credentials(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    name != ".git" && !NoSecrets.is_of(&name.to_string_lossy()) && !is_rebuildable(folder)
}

/// A search for credentials.
pub(super) struct Search<'a> {
    pub(super) site: &'a Site,
    pub(super) aliases: &'a Aliases,
    pub(super) checkouts: &'a Checkouts,
}

impl Search<'_> {
    /// The role of `path`, where a name alone does not make a credential of a certificate, a
    /// virtual environment or a committed file.
    pub(super) fn confirmed_role(&self, path: &Path) -> Role {
        match role::by_place(self.site, &self.aliases.usual_name(path)) {
            Role::Ordinary if paths::is_named_as_credential(path) && self.is_secret(path) => {
                Role::Credential
            }
            role => role,
        }
    }

    /// Whether `folder` holds one of the places where a user's credentials are kept.
    pub(super) fn holds_a_users(&self, folder: &Path) -> bool {
        let home = self.site.home_of(folder).unwrap_or(&self.site.home);
        let mut kept = paths::CREDENTIALS.iter().map(|row| home.join(row));
        kept.any(|path| path.starts_with(folder) && path.exists())
    }

    /// Whether `folder` holds any credential, at any depth.
    pub(super) fn holds_any(&self, folder: &Path, mut budget: Budget) -> Result<bool, Error> {
        if self.holds_a_users(folder) {
            return Ok(true);
        }
        let mut pending = vec![folder.to_path_buf()];
        while let Some(path) = pending.pop() {
            let unsearched = || Error::Unsearched(folder.to_path_buf());
            if !budget.spend() {
                return Err(unsearched());
            }
            if self.confirmed_role(&path) == Role::Credential {
                return Ok(true);
            }
            // Packages ship keys for their own tests.
            let skipped = || path.ends_with(".git") || is_rebuildable(&path);
            if kind(&path) == Kind::Folder && !skipped() {
                pending.extend(files::children(&path).map_err(|_| unsearched())?);
            }
        }
        Ok(false)
    }

    fn is_secret(&self, path: &Path) -> bool {
        let mut marks = paths::CREDENTIAL_MARKS.iter();
        let mark = marks.find(|(names, _)| paths::is_named(names, path)).map(|(_, mark)| *mark);
        let mark = mark.filter(|_| !paths::is_named(paths::CREDENTIAL_NAMES, path));
        match kind(path) {
            Kind::Folder => false,
            Kind::File => mark.is_none_or(|mark| may_hold(path, mark)) && !self.is_committed(path),
            Kind::Absent | Kind::Link | Kind::Special => mark.is_none(),
        }
    }

    fn is_committed(&self, path: &Path) -> bool {
        let Ok(status) = Metadata::from_path_no_follow(path) else { return false };
        let checkout = crate::site::work_tree(path).and_then(|top| self.checkouts.at(top));
        checkout.is_some_and(|checkout| {
            checkout.content(path, &status).is_some_and(|id| checkout.is_committed(path, id))
        })
    }
}

fn may_hold(path: &Path, mark: &str) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(SEARCHED_BYTES).read_to_end(&mut start));
    read.is_err() || start.contains_str(mark)
}
