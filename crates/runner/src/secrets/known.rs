//! Finds the values of secrets: in the workspace's credential files, the user's, and the variables.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use assize_kernel::Machine;
use assize_record::{Hash, text};
use assize_secrets::{Secret, in_credential_file, in_settings, in_shown_file, in_variables};
use assize_workspace::look::{committed, credentials_in, pushed};
use assize_workspace::{Site, paths};

/// A larger file is no list of secrets.
pub(super) const LARGEST_CREDENTIAL: u64 = 256 * 1024;
/// The most files that are read in one of the user's folders of credentials.
const FILES_IN_FOLDER: usize = 32;
/// A workspace with more files than this is not searched again for a while.
const LARGE: usize = 10_000;
const WHILE: Duration = Duration::from_secs(60);
/// The folder of the store with the paths that such searches found.
const FOUND: &str = "credentials";

/// Secrets by their file. Those of the variables have an empty path.
#[derive(Clone, Default)]
pub(super) struct Known(pub BTreeMap<PathBuf, Vec<Secret>>);

impl Known {
    /// All that are there now.
    pub fn at(machine: &Machine, site: &Site) -> Self {
        let mut known = BTreeMap::from([(PathBuf::new(), in_variables(&machine.env))]);
        let stores = assize_sandbox::credentials(site, &machine.env).into_iter().map(|it| it.1);
        let settings = paths::SETTINGS_WITH_SECRETS.iter().map(|name| site.home.join(name));
        let top = site.workspace.as_ref().unwrap_or(&site.cwd);
        let own = paths::PROJECT_SETTINGS_WITH_SECRETS.iter().map(|name| top.join(name));
        for path in stores.filter(|it| it.exists()).flat_map(files_at).chain(settings).chain(own) {
            known.extend(read_small(&path).map(|text| (path, in_settings(&text))));
        }
        let own = in_workspace(machine, site).into_iter();
        known.extend(own.map(|path| (path.clone(), in_file(&path))));
        Self(known)
    }

    pub fn secrets(self) -> impl Iterator<Item = Secret> {
        self.0.into_values().flatten()
    }
}

/// The secrets of a credential file, as it is and as it was last committed. A value that others can
/// read in its example is none. One that a person chose for tests, or has shared, is known only by its name.
pub(super) fn in_file(path: &Path) -> Vec<Secret> {
    let of = |bytes: &Vec<u8>| in_credential_file(&String::from_utf8_lossy(bytes));
    let last = committed(path, LARGEST_CREDENTIAL);
    let mut secrets = in_credential_file(&read_small(path).unwrap_or_default());
    secrets.extend(last.iter().flat_map(of));
    let examples = paths::EXAMPLE_ENDINGS.iter().map(|ending| path.with_added_extension(ending));
    for example in examples.filter(|it| it.exists()) {
        // With no remote, a generated value may have been copied there by mistake.
        let (shown, is_shared) = match pushed(&example, LARGEST_CREDENTIAL) {
            Some(versions) => (versions, true),
            None => (Vec::from_iter(committed(&example, LARGEST_CREDENTIAL)), false),
        };
        let shown = Vec::from_iter(shown.iter().flat_map(of).map(|it| it.value));
        secrets.retain(|it| !shown.contains(&it.value) || (!is_shared && it.is_generated()));
    }
    if last.is_some() || path.file_name().is_some_and(|name| paths::is_fixture(name.as_ref())) {
        secrets.iter_mut().for_each(|it| it.is_distinct &= it.is_generated());
    }
    secrets
}

/// All that is masked when a command is to show a credential file.
pub(super) fn in_shown(path: &Path) -> Vec<Secret> {
    let last = committed(path, LARGEST_CREDENTIAL).map(|it| String::from_utf8_lossy(&it).into());
    read_small(path).into_iter().chain(last).flat_map(|text| in_shown_file(&text)).collect()
}

pub(super) fn read_small(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_CREDENTIAL)?;
    let bytes = fs::read(path).ok()?;
    Some(text::decode(&bytes, None).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()))
}

/// `place` if it is a file, else the files in it.
fn files_at(place: PathBuf) -> Vec<PathBuf> {
    let Ok(entries) = place.read_dir() else { return vec![place] };
    let files = entries.flatten().map(|entry| entry.path());
    files.filter(|it| !paths::is_named(paths::PUBLIC_NAMES, it)).take(FILES_IN_FOLDER).collect()
}

/// The workspace's credential files. In a large one, a new file below its top may be missed for a
/// while, unless a confined command opens it.
fn in_workspace(machine: &Machine, site: &Site) -> Vec<PathBuf> {
    let Some(top) = &site.workspace else { return credentials_in(&site.cwd, 0).0 };
    if let Some(known) = (machine.credential_files)(top) {
        return known;
    }
    let name = Hash::of(top.as_os_str().as_bytes()).short();
    let list = machine.store.join(FOUND).join(&name);
    let age = list.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
    if let Some(bytes) = age.filter(|age| *age < WHILE).and_then(|_| fs::read(&list).ok()) {
        let paths = bytes.split(|byte| *byte == 0).map(|path| OsStr::from_bytes(path).into());
        let paths = paths.filter(|path: &PathBuf| path.is_absolute());
        return paths
            .chain(credentials_in(top, 0).0)
            .chain(credentials_in(&site.cwd, 0).0)
            .collect();
    }
    let (looked, entries) = credentials_in(top, usize::MAX);
    if entries > LARGE {
        let bytes = Vec::from_iter(looked.iter().map(|it| it.as_os_str().as_bytes())).join(&0);
        let write = |folder: PathBuf| {
            let draft = folder.join(format!("{name}.{}", std::process::id()));
            fs::write(&draft, bytes).and_then(|()| fs::rename(draft, &list)).ok()
        };
        // Without it, the next search is as slow.
        machine.folder(FOUND).ok().and_then(write);
    }
    looked
}
