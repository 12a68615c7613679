//! How other processes of one home find its server: a file with the URL, locked while it runs.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use assize_kernel::Kernel;
use tempfile::NamedTempFile;
use url::Url;

const FOLDER: &str = "servers";

/// Announces a server at `url`, until the file is dropped or this process dies.
pub fn announce(store: &Path, url: &Url) -> io::Result<NamedTempFile> {
    fs::create_dir_all(store.join(FOLDER))?;
    for (dead, ..) in servers(store).filter(|(.., runs)| !runs) {
        // Another server may have been quicker.
        fs::remove_file(dead).ok();
    }
    let mut file = NamedTempFile::new_in(store.join(FOLDER))?;
    file.as_file().lock()?;
    file.write_all(url.as_str().as_bytes())?;
    Ok(file)
}

/// The URL of a server that runs for this kernel's home.
pub fn running(kernel: &Kernel) -> Option<Url> {
    servers(kernel.store()).find_map(|(_, url, runs)| runs.then_some(url))
}

/// Each file that names a server, with the URL and whether that server still runs.
fn servers(store: &Path) -> impl Iterator<Item = (PathBuf, Url, bool)> {
    fs::read_dir(store.join(FOLDER)).into_iter().flatten().flatten().filter_map(|entry| {
        let file = File::open(entry.path()).ok()?;
        let url = io::read_to_string(&file).ok()?.parse().ok()?;
        Some((entry.path(), url, file.try_lock_shared().is_err()))
    })
}
