//! What lies outside the workspace and is a tool's own, so that running code may remove it.

use std::path::Path;

use assize_record::Kind;

use super::{kind, role};
use crate::rebuildable::is_rebuildable;
use crate::{Site, paths};

/// Whether `path` is a tool's state, a package that it installed, or something that it left behind.
pub fn is_tool_state(site: &Site, path: &Path) -> bool {
    let in_home = site.home_of(path).and_then(|home| path.strip_prefix(home).ok());
    let is_installed = |folder: &Path| {
        paths::is_named(paths::INSTALLED, folder) && folder.iter().any(|part| part == "lib")
            || folder.join("conda-meta").is_dir()
            || paths::is_named(&["bin", "share", "include"], folder)
                && folder.with_file_name("pyvenv.cfg").is_file()
            || is_rebuildable(folder)
    };
    let leftovers = if paths::in_git(path) { paths::GIT_LEFTOVERS } else { paths::LEFTOVERS };
    let is_state = in_home.is_some_and(|rest| paths::is_under(paths::STATE, rest))
        || paths::is_under(paths::SYSTEM_STATE, path)
        || path.ancestors().take_while(|up| !site.holds_home(up)).any(is_installed);
    match kind(path) {
        Kind::Special => true,
        Kind::Folder => {
            let holds_project = site.workspace.as_ref().is_some_and(|top| top.starts_with(path));
            is_state && !holds_project && !role::holds_protected(site, path)
        }
        _ => is_state || paths::is_named(leftovers, path),
    }
}
