//! Sets the stage for a rehearsal: every mount read-only, and a layer in memory over each folder
//! that may be written.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::process::{getegid, geteuid};
use rustix::thread::UnshareFlags;

use super::{rules, sys};
use crate::changes::Layer;
use crate::reach::Reach;

/// Where the layers are mounted for a moment. Private terminals then cover them.
const BACKSTAGE: &str = "/dev/pts";

/// Moves this process, which must have one thread, into the rehearsal. None if that is refused.
pub(crate) fn overlay(reach: &Reach) -> Option<Vec<Layer>> {
    isolate().ok()?;
    mount("tmpfs", BACKSTAGE, "tmpfs", MountFlags::empty(), c"size=25%").ok()?;
    let backstage = hold(Path::new(BACKSTAGE))?;
    mount("devpts", BACKSTAGE, "devpts", MountFlags::empty(), c"ptmxmode=666").ok()?;

    // A named path may itself be replaced, which happens in the folder above.
    let above_named = reach.named.iter().filter_map(|path| path.parent());
    let writable = reach.write.marked(true).chain(above_named);
    let tops: BTreeSet<&Path> = writable.filter_map(nearest_folder).collect();
    let tops = tops.into_iter().filter(|top| top.parent().is_some() && !is_devices(top));
    let tops: Vec<_> = tops.filter_map(|top| Some((top, mount_of(top)?, hold(top)?))).collect();

    let mut layers: Vec<(Layer, u64)> = Vec::new();
    for (number, (top, real_mount, lower)) in tops.into_iter().enumerate() {
        if layers.iter().any(|(layer, on)| top.starts_with(&layer.top) && *on == real_mount) {
            continue;
        }
        // One that cannot be covered, as when it holds a mount, stays read-only.
        if let Ok(layer) = cover(top, lower, &backstage.join(number.to_string())) {
            layers.push((layer, real_mount));
        }
    }
    let layers: Vec<Layer> = layers.into_iter().map(|(layer, _)| layer).collect();
    let mut needed = reach.project.iter().chain(&reach.named);
    needed.all(|path| layers.iter().any(|layer| path.starts_with(&layer.top))).then_some(layers)
}

fn isolate() -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let apart = UnshareFlags::NEWNS | UnshareFlags::NEWNET | UnshareFlags::NEWIPC;
    // Root needs no user namespace, and without one still sees who owns each file.
    if sys::unshare(apart).is_err() {
        sys::unshare(apart | UnshareFlags::NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    Ok(sys::freeze_mounts()?)
}

fn cover(top: &Path, lower: PathBuf, room: &Path) -> io::Result<Layer> {
    let (upper, work) = (room.join("upper"), room.join("work"));
    fs::create_dir_all(&upper)?;
    fs::create_dir_all(&work)?;
    let real = fs::metadata(&lower)?;
    fs::set_permissions(&upper, real.permissions())?;
    // In a user namespace there is no other owner to give it to.
    let _ = chown(&upper, Some(real.uid()), Some(real.gid()));
    let (below, above, work) = (lower.display(), upper.display(), work.display());
    let options = format!("lowerdir={below},upperdir={above},workdir={work},userxattr");
    mount("overlay", top, "overlay", MountFlags::empty(), CString::new(options)?.as_c_str())?;
    Ok(Layer { top: top.to_path_buf(), lower, upper })
}

/// A name for `folder` that lasts as long as this process, whatever is mounted over it.
fn hold(folder: &Path) -> Option<PathBuf> {
    Some(format!("/proc/self/fd/{}", rules::pin(folder)?.into_raw_fd()).into())
}

fn nearest_folder(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.is_dir() && !folder.is_symlink())
}

fn is_devices(folder: &Path) -> bool {
    folder.starts_with("/dev") && !folder.starts_with("/dev/shm")
}

fn mount_of(path: &Path) -> Option<u64> {
    statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok().map(|found| found.stx_mnt_id)
}
