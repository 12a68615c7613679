//! Where a path lies.

use std::path::Path;

use assize_record::{Place, Verb};

use crate::{Site, paths};

/// Where `path` lies. A folder that holds more than it seems to counts as that, if `verb` would
/// take its contents along.
pub fn of_path(site: &Site, path: &Path, verb: Verb) -> Place {
    let takes_all = matches!(verb, Verb::Delete | Verb::Move | Verb::Chmod | Verb::Send);
    let home = site.home_of(path);
    // A home under a temp folder is no scratch, but a temp folder in a home is.
    let in_scratch = site.scratch.iter().any(|scratch| {
        path.starts_with(scratch) && home.is_none_or(|home| !home.starts_with(scratch))
    });
    let mut own = site.workspace.iter().chain(&site.git_common);

    if path.starts_with(&site.store) {
        Place::Store
    } else if paths::is_in(paths::ROOTS, path) {
        Place::Root
    } else if site.holds_home(path) && (takes_all || !in_scratch) {
        Place::Home
    } else if takes_all && site.store.starts_with(path) {
        Place::Store
    } else if own.clone().any(|folder| path.starts_with(folder)) {
        Place::Workspace
    } else if in_scratch {
        let shared = own.any(|folder| folder.starts_with(path))
            || site.scratch.iter().any(|scratch| scratch.starts_with(path));
        if takes_all && shared { Place::Outside } else { Place::Scratch }
    } else if paths::is_under(paths::STREAMS, path) {
        Place::Stream
    } else if path.starts_with("/dev") {
        Place::Device
    } else if path.strip_prefix(&site.home).is_ok_and(|rest| paths::is_under(paths::CACHES, rest)) {
        Place::Cache
    } else if home.is_none() && paths::is_under(paths::SYSTEM, path) {
        Place::System
    } else {
        Place::Outside
    }
}

/// Where the repository at `top` lies. One that is kept in a home or in `/etc` is not that folder.
pub(super) fn of_repository(site: &Site, top: &Path) -> Place {
    match of_path(site, top, Verb::Write) {
        Place::Scratch if site.workspace.as_ref().is_some_and(|own| own.starts_with(top)) => {
            Place::Outside
        }
        place @ (Place::Workspace | Place::Scratch | Place::Store) => place,
        _ => Place::Outside,
    }
}
