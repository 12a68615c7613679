//! Landlock's part: scopes and, where no supervisor can watch, a reach as fixed rules.

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use landlock::{ABI, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetCreated, RulesetStatus};
use landlock::{RulesetAttr, RulesetCreatedAttr, Scope, make_bitflags};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};

use crate::reach::{Marks, Reach, entries};

/// Listing is left free: a right to list `/` or a home would hold for every folder beneath anyway.
const READ: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadFile});
const WRITE: BitFlags<AccessFs> = make_bitflags!(AccessFs::{
    WriteFile | Truncate | Refer | RemoveDir | RemoveFile
        | MakeDir | MakeReg | MakeSym | MakeSock | MakeFifo
});

/// Keeps this thread from others' abstract sockets and, unless it may `signal`, from their processes.
pub(super) fn enforce_scopes(signal: bool) -> io::Result<()> {
    let mut scopes = BitFlags::from(Scope::AbstractUnixSocket);
    scopes.set(Scope::Signal, !signal);
    enforce(Ruleset::default().scope(scopes).and_then(Ruleset::create).map_err(io::Error::other)?)
}

pub(super) fn enforce_files(reach: &Reach) -> io::Result<()> {
    reach.caches.make();
    let rules = Ruleset::default().handle_access(READ | AccessFs::from_write(ABI::V3));
    let mut rules = rules.and_then(Ruleset::create).map_err(io::Error::other)?;
    for (marks, access) in [(&reach.read, READ), (&reach.write, WRITE)] {
        let closed = closed_files(marks);
        for tree in trees(marks).filter_map(|tree| pin(&tree)) {
            let found = fstat(&tree)?;
            if !closed.contains(&(found.st_dev, found.st_ino)) {
                grant(&mut rules, &tree, access)?;
            }
        }
    }
    enforce(rules)
}

/// The largest trees that are wholly open: what is marked so, and the entries of split folders.
fn trees(marks: &Marks) -> impl Iterator<Item = PathBuf> {
    let entries = marks.split().into_iter().flat_map(entries);
    marks.marked(true).map(Path::to_path_buf).chain(entries).filter(|path| marks.allows_all(path))
}

/// Holds on to what is at `path`, if no link leads there. What cannot be pinned stays closed.
pub(super) fn pin(path: &Path) -> Option<OwnedFd> {
    openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
        .ok()
}

fn grant(
    rules: &mut RulesetCreated,
    tree: &OwnedFd,
    mut access: BitFlags<AccessFs>,
) -> io::Result<()> {
    if !FileType::from_raw_mode(fstat(tree)?.st_mode).is_dir() {
        access &= AccessFs::from_file(ABI::V3);
    }
    rules.add_rule(PathBeneath::new(tree, access)).map(drop).map_err(io::Error::other)
}

fn enforce(rules: RulesetCreated) -> io::Result<()> {
    match rules.restrict_self().map_err(io::Error::other)?.ruleset {
        RulesetStatus::NotEnforced => Err(io::Error::other("Landlock enforced nothing")),
        RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced => Ok(()),
    }
}

/// The closed files that have a second name. A rule holds for a file under all of its names, so
/// granting the other name would open this one.
fn closed_files(marks: &Marks) -> HashSet<(u64, u64)> {
    let paths = marks.marked(false).flat_map(|path| entries(path).chain([path.to_path_buf()]));
    let found = paths.filter(|path| !marks.allows(path)).flat_map(fs::symlink_metadata);
    let linked = found.filter(|found| found.is_file() && found.nlink() > 1);
    linked.map(|found| (found.dev(), found.ino())).collect()
}
