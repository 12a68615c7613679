//! The files that some process can change with no further system call.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

/// The inodes that are open for writing or mapped as shared, on any device. A process in a container
/// has other names for them. None if processes cannot be listed.
pub(super) fn inodes_being_written() -> Option<HashSet<u64>> {
    let is_process = |entry: &fs::DirEntry| {
        entry.file_name().as_encoded_bytes().iter().all(|byte| byte.is_ascii_digit())
    };
    let (mut inodes, mut has_any) = (HashSet::new(), false);
    for process in fs::read_dir("/proc").ok()?.flatten().filter(is_process) {
        // Descriptors come first, since a file is mapped before it is closed.
        let Ok(links) = fs::read_dir(process.path().join("fd")) else { continue };
        has_any = true;
        // The link's own mode shows how the file was opened.
        let writes = |link: &fs::DirEntry| link.metadata().is_ok_and(|it| it.mode() & 0o200 != 0);
        for link in links.flatten().filter(writes) {
            // With this flag, a dead network mount is not waited for.
            let status = statx(CWD, link.path(), AtFlags::STATX_DONT_SYNC, StatxFlags::INO);
            inodes.extend(status.map(|it| it.stx_ino));
        }
        let maps = fs::read(process.path().join("maps")).unwrap_or_default();
        inodes.extend(String::from_utf8_lossy(&maps).lines().filter_map(|line| {
            let mut fields = line.split(' ').skip(1);
            fields.next()?.ends_with('s').then(|| fields.nth(2)?.parse::<u64>().ok())?
        }));
    }
    has_any.then_some(inodes)
}
