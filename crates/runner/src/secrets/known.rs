//! Finds the values of secrets: in the workspace's credential files, the user's, and the variables.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use assize_kernel::Machine;
use assize_record::{Hash, text};
use assize_secrets::{Secret, in_credential_file, in_settings, in_variables};
use assize_workspace::look::{committed, credentials_in};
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
        for path in stores.flat_map(files_at).chain(settings) {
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

/// The secrets of a credential file. A value that git holds of it, or of its example, is none.
pub(super) fn in_file(path: &Path) -> Vec<Secret> {
    let mut secrets = in_credential_file(&read_small(path).unwrap_or_default());
    let examples = paths::EXAMPLE_ENDINGS.iter().map(|ending| path.with_added_extension(ending));
    for public in examples.filter(|it| it.exists()).chain([path.to_owned()]) {
        let bytes = (!secrets.is_empty()).then(|| committed(&public, LARGEST_CREDENTIAL)).flatten();
        let shown = in_credential_file(&String::from_utf8_lossy(&bytes.unwrap_or_default()));
        secrets.retain(|secret| shown.iter().all(|it| it.value != secret.value));
    }
    secrets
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
