//! Build and dependency folders, which a tool can make again.

use std::path::Path;

use assize_record::folders::{FOLDERS, Property};

use crate::{git, paths};

/// Whether a tool made `folder` and can make it again. Snapshots leave out these folders until
/// one is about to be deleted, and no deletion of one is held. A folder whose name is in no row costs no system call.
pub fn is_rebuildable(folder: &Path) -> bool {
    let any_in = |place: &Path, files: &[&str]| files.iter().any(|file| place.join(file).exists());
    let mut rows = FOLDERS.iter().filter(|(names, _)| paths::is_named(names, folder));
    let made = rows.any(|(_, property)| match property {
        Property::Rebuildable => true,
        Property::RebuildableWith(files) => any_in(folder, files),
        Property::RebuildableWithOnly(marker, others) => {
            let is_known = |name: &Path| name == Path::new(marker) || paths::is_named(others, name);
            let has_only =
                |all: std::fs::ReadDir| all.flatten().all(|it| is_known(it.file_name().as_ref()));
            any_in(folder, &[marker]) && folder.read_dir().is_ok_and(has_only)
        }
        Property::RebuildableBeside(files) => {
            folder.parent().is_some_and(|up| any_in(up, files)) && git::is_ignored(folder)
        }
        _ => false,
    });
    made && !paths::in_git(folder) && !git::may_track(folder)
}

/// Whether `folder` has a name for which [`is_rebuildable`] looks at other files.
pub fn may_be_rebuildable(folder: &Path) -> bool {
    FOLDERS.iter().any(|(names, _)| paths::is_named(names, folder))
}

/// Whether its name alone makes `folder` rebuildable, unless git tracks something in it.
pub fn is_rebuildable_by_name(folder: &Path) -> bool {
    let mut plain =
        FOLDERS.iter().filter(|(_, property)| matches!(property, Property::Rebuildable));
    plain.any(|(names, _)| paths::is_named(names, folder))
}
