//! Reads what a rehearsal changed off its overlays.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use assize_record::{ChangeKind, Role, text};
use assize_workspace::{Site, look};

use crate::plan::Plan;
use crate::reach::{Reach, entries, within};

/// Bytes in a diff.
const DIFF_BYTES: usize = 256 * 1024;
/// Bytes in a file whose lines are compared.
const FILE_BYTES: u64 = 1024 * 1024;
/// The one name for all of git's own files.
const GIT: &str = "git:";

/// One overlaid folder.
pub(crate) struct Layer {
    /// Where it is mounted, and shows the files as the rehearsal left them.
    pub top: PathBuf,
    /// The real files.
    pub lower: PathBuf,
    /// Whatever the rehearsal touched.
    pub upper: PathBuf,
}

/// The changes to the project and the verdict's paths, and their diff.
pub(crate) fn between(
    layers: &[Layer],
    plan: &Plan,
) -> io::Result<(Vec<(String, ChangeKind)>, String)> {
    let (reach, role) = (plan.reach(), look::roles(&plan.site));
    let mut changes = BTreeMap::new();
    let mut diff = String::new();
    for layer in layers {
        let mut pending = layer.touched(Path::new(""));
        while let Some(inner) = pending.pop() {
            let (old, new) = (layer.lower.join(&inner), layer.top.join(&inner));
            let pair = Pair {
                before: status(&layer.lower, &inner),
                after: status(&layer.top, &inner),
                old,
                new,
            };
            let counts = within(&pair.new, &reach.project) || within(&pair.new, &reach.named);
            if counts || leads_to_one(&pair.new, &reach) {
                pending.extend(layer.touched(&inner));
            }
            let Some(kind) = counts.then(|| pair.change()).transpose()?.flatten() else { continue };
            let name = name(&pair.new, &plan.site);
            if name != GIT && diff.len() <= DIFF_BYTES {
                let secret = role(&pair.new) == Role::Credential;
                diff += &pair.diff(&name, secret || !reach.read.allows(&pair.new));
            }
            // Git's folder comes before its files, and so tells whether it came or went.
            let is_inside_git = name == GIT && !pair.new.ends_with(".git");
            changes.entry(name).or_insert(if is_inside_git { ChangeKind::Modified } else { kind });
        }
    }
    Ok((changes.into_iter().collect(), text::clip(&diff, DIFF_BYTES).into_owned()))
}

impl Layer {
    /// The entries of the folder `inner` that may have changed, last first: those that were
    /// touched, and those that went with a folder.
    fn touched(&self, inner: &Path) -> Vec<PathBuf> {
        let names = |root: &Path| -> BTreeSet<OsString> {
            let is_folder = inner == "" || status(root, inner).is_some_and(|found| found.is_dir());
            let listed = is_folder.then(|| entries(&root.join(inner))).into_iter().flatten();
            listed.filter_map(|path| path.file_name().map(OsString::from)).collect()
        };
        let gone = &names(&self.lower) - &names(&self.top);
        (&gone | &names(&self.upper)).into_iter().rev().map(|name| inner.join(name)).collect()
    }
}

/// What is at `inner` in `root`. Nothing lies behind a link.
fn status(root: &Path, inner: &Path) -> Option<Metadata> {
    let mut above = inner.ancestors().skip(1).filter(|folder| *folder != "");
    let direct = above.all(|folder| !root.join(folder).is_symlink());
    fs::symlink_metadata(root.join(inner)).ok().filter(|_| direct)
}

fn leads_to_one(folder: &Path, reach: &Reach) -> bool {
    reach.project.iter().chain(&reach.named).any(|path| path.starts_with(folder))
}

fn name(path: &Path, site: &Site) -> String {
    let own = site.workspace.as_ref().map(|top| top.join(".git"));
    let is_git = own.iter().chain(&site.git_common).any(|git| path.starts_with(git));
    if is_git { GIT.into() } else { assize_snapshot::name(site.workspace.as_deref(), path) }
}

/// One path, before and after.
struct Pair {
    old: PathBuf,
    new: PathBuf,
    before: Option<Metadata>,
    after: Option<Metadata>,
}

impl Pair {
    fn change(&self) -> io::Result<Option<ChangeKind>> {
        let (before, after) = match (&self.before, &self.after) {
            (Some(before), Some(after)) => (before, after),
            (None, Some(_)) => return Ok(Some(ChangeKind::Created)),
            (Some(_), None) => return Ok(Some(ChangeKind::Deleted)),
            (None, None) => return Ok(None),
        };
        let same = before.mode() == after.mode()
            && match before {
                link if link.is_symlink() => fs::read_link(&self.old)? == fs::read_link(&self.new)?,
                file if file.is_file() => file.len() == after.len() && self.same_bytes()?,
                _ => true,
            };
        Ok((!same).then_some(ChangeKind::Modified))
    }

    fn same_bytes(&self) -> io::Result<bool> {
        let mut old = BufReader::new(fs::File::open(&self.old)?);
        let mut new = BufReader::new(fs::File::open(&self.new)?);
        loop {
            let (left, right) = (old.fill_buf()?, new.fill_buf()?);
            let size = left.len().min(right.len());
            if size == 0 || left.get(..size) != right.get(..size) {
                return Ok(left == right);
            }
            old.consume(size);
            new.consume(size);
        }
    }

    fn diff(&self, name: &str, secret: bool) -> String {
        let [before, after] =
            [&self.before, &self.after].map(|side| side.as_ref().filter(|found| !found.is_dir()));
        let shown = text::line(name);
        let mut diff = match (before, after) {
            (None, None) => return String::new(),
            (Some(old), Some(new)) if old.mode() != new.mode() => format!(
                "diff --git a/{shown} b/{shown}\nold mode {:o}\nnew mode {:o}\n",
                old.mode(),
                new.mode()
            ),
            _ => String::new(),
        };
        if secret {
            return diff + &format!("Credential {shown} differs\n");
        }
        let (Some(old), Some(new)) = (lines(&self.old, before), lines(&self.new, after)) else {
            return diff + &format!("Binary or large file {shown} differs\n");
        };
        let label = |side: Option<&Metadata>, prefix: &str| match side {
            Some(_) if name.starts_with('/') => shown.to_string(),
            Some(_) => format!("{prefix}/{shown}"),
            None => "/dev/null".into(),
        };
        if old != new || diff.is_empty() {
            diff += &format!("--- {}\n+++ {}\n", label(before, "a"), label(after, "b"));
            diff += &assize_snapshot::hunks(&old, &new);
        }
        diff
    }
}

/// The text of a file, or a link's target. None for what cannot be shown as lines.
fn lines(path: &Path, found: Option<&Metadata>) -> Option<String> {
    let bytes = match found {
        None => Vec::new(),
        Some(link) if link.is_symlink() => fs::read_link(path).ok()?.into_os_string().into_vec(),
        Some(file) if file.is_file() && file.len() <= FILE_BYTES => fs::read(path).ok()?,
        Some(_) => return None,
    };
    assize_snapshot::as_text(&bytes).map(str::to_owned)
}
