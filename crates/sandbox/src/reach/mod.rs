//! Which paths an action may read and write.

pub(crate) mod caches;

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use assize_record::{Allowance, Network};
use assize_workspace::links::{Lookup, resolve, resolve_folders};
use assize_workspace::{Site, paths};
use serde::{Deserialize, Serialize};

/// What may be opened in `/dev`. The rest is closed, since a disk shows every file on it.
const DEVICES: &[&str] = &[
    "null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "dri", "nvidia*", "kfd",
    "dxg", "kvm",
];

/// Stands among the mechanisms where a [`Reach`] was enforced, though this system can trace.
pub(crate) const FIXED_RULES: &str = "fixed rules";

pub(crate) type Env = BTreeMap<String, String>;

/// What a step is confined to.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sandbox {
    pub reach: Reach,
    pub network: Network,
    pub signal: bool,
    /// It is a host's command, whose sockets, signals and powers stay as they are without us.
    pub hosted: bool,
}

/// Something that a supervisor refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Refusal {
    Address(SocketAddr),
    Socket(PathBuf),
}

/// Paths marked open or closed. The nearest mark at or above a path decides; with none it is closed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Marks(BTreeMap<PathBuf, bool>);

impl Marks {
    pub fn allows(&self, path: &Path) -> bool {
        path.ancestors().find_map(|above| self.0.get(above)).is_some_and(|open| *open)
    }

    /// Whether `path` is open with all that it holds.
    pub fn allows_all(&self, path: &Path) -> bool {
        self.allows(path) && self.below(path).all(|(_, open)| *open)
    }

    /// Each marked path, and whether it is open.
    pub fn outermost_first(&self) -> impl Iterator<Item = (&Path, bool)> {
        self.0.iter().map(|(path, open)| (path.as_path(), *open))
    }

    /// The paths that are marked open, or those marked closed, outermost first.
    pub fn marked(&self, open: bool) -> impl Iterator<Item = &Path> {
        self.outermost_first().filter(move |(_, mark)| *mark == open).map(|(path, _)| path)
    }

    /// The open folders that hold something closed, and so cannot be granted whole.
    pub fn split(&self) -> Vec<&Path> {
        let above_closed = self.marked(false).flat_map(|closed| closed.ancestors().skip(1));
        let mut split: Vec<&Path> = above_closed.filter(|folder| self.allows(folder)).collect();
        split.sort_unstable();
        split.dedup();
        split
    }

    fn below(&self, path: &Path) -> impl Iterator<Item = (&PathBuf, &bool)> {
        let after = self.0.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        after.take_while(move |(other, _)| other.starts_with(path))
    }

    fn set(&mut self, open: bool, paths: impl IntoIterator<Item = impl Into<PathBuf>>) {
        self.0.extend(paths.into_iter().map(|path| (path.into(), open)));
    }

    /// Closes `path`, whatever was opened inside it.
    fn seal(&mut self, path: &Path) {
        self.0.retain(|other, _| !other.starts_with(path));
        self.set(false, [path]);
    }
}

/// The fixed file rules for one action, where no judge decides.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reach {
    pub read: Marks,
    pub write: Marks,
    /// The verdict's own paths, which may also be created, replaced and deleted.
    pub named: Vec<PathBuf>,
    /// The workspace, and git's common folder.
    pub project: Vec<PathBuf>,
    /// Whether the verdict grants any credential.
    pub authenticates: bool,
    /// Whether the verdict grants the macOS Keychain.
    pub keychain: bool,
    pub caches: caches::Needed,
}

impl Reach {
    pub fn new(site: &Site, allowance: &Allowance, env: &Env) -> Self {
        let named: Vec<PathBuf> = absolute(&allowance.write).map(resolve_folders).collect();
        let granted =
            absolute(&allowance.read).flat_map(|path| [resolve_folders(path), resolve(path)]);
        let granted: Vec<PathBuf> = granted.collect();
        let project: Vec<PathBuf> =
            site.workspace.iter().chain(&site.git_common).cloned().collect();
        let devices = || entries(Path::new("/dev")).filter(|path| paths::is_named(DEVICES, path));
        let credentials = credentials(site, env);

        let mut write = Marks::default();
        write.set(true, &site.scratch);
        if site.home.parent().is_some() && !site.scratch.contains(&site.home) {
            write.set(false, [&site.home].into_iter().filter(|home| !within(home, &named)));
        }
        write.set(true, &project);
        let caches = usable_caches(site, env);
        write.set(true, &caches);
        let programs = caches::program_folders(env).map(|folder| resolve(&folder));
        write.set(false, programs.filter(|folder| within(folder, &caches)));
        write.set(true, devices().chain(named.iter().cloned()));

        let mut read = Marks::default();
        read.set(true, [Path::new("/"), &site.home]);
        read.set(false, ["/dev"]);
        // These are marked too, since a folder above them may be one that cannot be listed.
        read.set(true, write.marked(true));
        for (name, path) in &credentials {
            if !within(name, &granted) && !within(path, &granted) {
                read.seal(path);
            }
            if !named.contains(path) {
                write.set(false, [path]);
            }
        }
        read.set(true, &granted);
        read.seal(&site.store);
        write.seal(&site.store);
        let keychain = within(&site.home.join("Library/Keychains"), &granted);
        let (authenticates, caches) = (!granted.is_empty(), caches::needed(site, env));
        Self { read, write, named, project, authenticates, keychain, caches }
    }
}

/// The tool caches, with links resolved.
pub fn usable_caches(site: &Site, env: &Env) -> Vec<PathBuf> {
    // One where an action can write anyway may have been swapped for a link to anywhere.
    let is_open = |cache: &Path| {
        let in_scratch = within(cache, &site.scratch) && !cache.starts_with(&site.home);
        in_scratch
            || site.workspace.iter().chain(&site.git_common).any(|top| cache.starts_with(top))
    };
    let mut lookup = Lookup::default();
    let caches = caches::all(&site.home, env).filter_map(|cache| match lookup.find(&cache) {
        (place, _) if is_open(&place) => None,
        (link, Some(kind)) if kind.is_symlink() => Some(resolve(&link)),
        (place, _) => Some(place),
    });
    caches.filter(|cache| caches::is_safe(cache, site)).collect()
}

/// The user's credentials: where tools look for each, and that same place or where a link there leads.
pub fn credentials(site: &Site, env: &Env) -> Vec<(PathBuf, PathBuf)> {
    let (mut found, mut lookup) = (Vec::new(), Lookup::default());
    for place in paths::CREDENTIALS.iter().flat_map(|row| caches::places(row, &site.home, env)) {
        let (name, kind) = lookup.find(&place);
        let there = kind.into_iter().flat_map(|_| entries(&name).chain([name.clone()]));
        let links = there.filter(|path| path.is_symlink());
        for (link, target) in links.map(|link| (link.clone(), resolve(&link))) {
            // What the workspace holds is the agent's to read, and `/dev/null` is no secret.
            let ours = site.workspace.as_ref().is_some_and(|top| target.starts_with(top));
            if !ours && !site.holds_home(&target) && (target.is_file() || target.is_dir()) {
                found.push((link, target));
            }
        }
        found.push((name.clone(), name));
    }
    found
}

/// The paths in `folder`, if it can be listed.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Whether `path` is one of `trees`, or lies in one.
pub(crate) fn within(path: &Path, trees: &[PathBuf]) -> bool {
    trees.iter().any(|tree| path.starts_with(tree))
}

fn absolute(paths: &[String]) -> impl Iterator<Item = &Path> {
    paths.iter().map(Path::new).filter(|path| path.is_absolute())
}
