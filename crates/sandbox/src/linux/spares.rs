//! Empty files and folders that are granted ahead, and get their names later.
//!
//! A Landlock rule holds on to a file, not to its name, and none can be added once a step runs. So
//! when a step creates something in a folder that could not be granted whole, a spare is moved there.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use landlock::RulesetCreated;
use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
use tempfile::TempDir;

use super::rules::{self, READ, WRITE};

/// The most spares of one kind on one mount.
const MOST: usize = 2048;

/// How many spares a folder may need.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    pub files: usize,
    pub folders: usize,
}

/// The spares of each mount, since nothing can be moved between mounts.
#[derive(Default)]
pub(super) struct Spares(BTreeMap<u64, Stock>);

struct Stock {
    holder: TempDir,
    left: Demand,
}

impl Spares {
    /// Makes and grants spares: in `temp` if that is on the right mount, else where they are needed.
    pub fn new<'a>(
        demands: impl Iterator<Item = (&'a Path, Demand)>,
        temp: &Path,
        rules: &mut RulesetCreated,
    ) -> io::Result<Self> {
        let mut by_mount: BTreeMap<u64, (Vec<&Path>, Demand)> = BTreeMap::new();
        for (folder, demand) in demands {
            let Some(mount) = mount_of(folder) else { continue };
            let (folders, sum) = by_mount.entry(mount).or_default();
            folders.push(folder);
            sum.files = MOST.min(sum.files + demand.files);
            sum.folders = MOST.min(sum.folders + demand.folders);
        }
        let mut spares = Self::default();
        for (mount, (folders, demand)) in by_mount {
            let near = [temp].into_iter().filter(|temp| mount_of(temp) == Some(mount));
            // Where we cannot create anything, neither could the step.
            let Some(stock) = near.chain(folders).find_map(|at| Stock::new(at, demand).ok()) else {
                continue;
            };
            for spare in stock.all().filter_map(|spare| rules::pin(&spare)) {
                rules::grant(rules, &spare, READ | WRITE)?;
            }
            spares.0.insert(mount, stock);
        }
        Ok(spares)
    }

    /// A spare that can be moved into `folder`, while there is one.
    pub fn take(&mut self, folder: &Path, is_folder: bool) -> Option<PathBuf> {
        let stock = self.0.get_mut(&mount_of(folder)?)?;
        let left = if is_folder { &mut stock.left.folders } else { &mut stock.left.files };
        *left = left.checked_sub(1)?;
        let number = *left;
        Some(stock.path(is_folder, number))
    }
}

impl Stock {
    fn new(folder: &Path, demand: Demand) -> io::Result<Self> {
        let stock = Self { holder: TempDir::with_prefix_in(".assize-", folder)?, left: demand };
        // It may lie in a work tree.
        fs::write(stock.holder.path().join(".gitignore"), "*\n")?;
        (0..demand.files).try_for_each(|n| File::create_new(stock.path(false, n)).map(drop))?;
        (0..demand.folders).try_for_each(|n| fs::create_dir(stock.path(true, n)))?;
        Ok(stock)
    }

    fn all(&self) -> impl Iterator<Item = PathBuf> {
        let files = (0..self.left.files).map(|number| self.path(false, number));
        files.chain((0..self.left.folders).map(|number| self.path(true, number)))
    }

    fn path(&self, is_folder: bool, number: usize) -> PathBuf {
        self.holder.path().join(format!("{}{number}", if is_folder { "folder" } else { "file" }))
    }
}

pub(super) fn mount_of(path: &Path) -> Option<u64> {
    statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok().map(|found| found.stx_mnt_id)
}
