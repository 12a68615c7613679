//! What a path is for, by its name and place.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use assize_record::Role;

use super::governance::hooks_path;
use crate::links::{Lookup, resolve, resolve_folders};
use crate::site::is_git_folder;
use crate::{Site, paths};

/// What the rows of a table are relative to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Base {
    Home,
    Root,
    /// Any folder, since any folder can be a project.
    Project,
}

/// The first table that has a path decides.
const ROLES: &[(Base, &[&str], Role)] = &[
    (Base::Project, paths::POLICY, Role::Policy),
    (Base::Project, paths::AGENT_SETTINGS, Role::AgentSettings),
    (Base::Root, paths::SYSTEM_AGENT_SETTINGS, Role::AgentSettings),
    (Base::Home, paths::STARTUP, Role::Startup),
    (Base::Root, paths::SYSTEM_STARTUP, Role::Startup),
    (Base::Home, paths::PUBLIC_SETTINGS, Role::Ordinary),
    (Base::Home, paths::CREDENTIALS, Role::Credential),
    (Base::Root, paths::SYSTEM_CREDENTIALS, Role::Credential),
];

/// Tells what paths are for, by name and place alone. A file that is only named like a credential
/// counts as one here, where [`Look::facts`](super::Look::facts) also looks at what it holds.
/// This looks for the site's links, which is slow, so keep the result for many paths.
pub fn roles(site: &Site) -> impl Fn(&Path) -> Role {
    let aliases = Aliases::find(site);
    move |path| match by_place(site, &aliases.usual_name(path)) {
        Role::Ordinary if paths::is_named_as_credential(path) => Role::Credential,
        role => role,
    }
}

/// Tells the roles of very many paths, by their place alone.
pub struct Roles {
    site: Site,
    aliases: Aliases,
}

impl Roles {
    /// Those at `site`.
    pub fn of(site: &Site) -> Self {
        Self { site: site.clone(), aliases: Aliases::find(site) }
    }

    /// The role of a resolved `path`.
    pub fn get(&self, path: &Path) -> Role {
        by_place(&self.site, &self.aliases.usual_name(path))
    }

    /// The git folder or the project whose hook, configuration or settings `path` is.
    pub fn owner<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let config = || path.parent().filter(|_| is_git_config(&self.site, path));
        hooks_owner(&self.site, path).or_else(config).or_else(|| project_of(path))
    }
}

/// The system's folders in which its tables have rows.
const PROTECTED_TOPS: &[&str] = &[
    "/etc",
    "/lib",
    "/usr/lib/systemd",
    "/var/spool",
    "/var/run",
    "/run",
    "/proc",
    "/Library",
    "/private",
];

/// Whether a home's start-up file, credential or agent settings lie in `folder`.
pub(super) fn holds_protected(site: &Site, folder: &Path) -> bool {
    let home = site.home_of(folder).unwrap_or(&site.home);
    let rows = ROLES.iter().filter(|(base, ..)| *base != Base::Root).flat_map(|row| row.1);
    let mut places = rows.chain(paths::GIT_CONFIGS).map(|row| home.join(row));
    places.any(|path| path.starts_with(folder) && path.symlink_metadata().is_ok())
}

/// The role that a resolved `path` has because of where it lies.
pub(super) fn by_place(site: &Site, path: &Path) -> Role {
    if may_have_role(site, path) { by_tables(site, path) } else { Role::Ordinary }
}

/// False for most paths, at a hundredth of the cost of the tables.
fn may_have_role(site: &Site, path: &Path) -> bool {
    static STARTS: LazyLock<Vec<&[u8]>> = LazyLock::new(|| {
        let rows = ROLES.iter().filter(|(base, ..)| *base == Base::Project).flat_map(|row| row.1);
        let mut starts = Vec::from_iter(rows.filter_map(|row| paths::parts(row.as_ref()).next()));
        starts.dedup();
        starts.extend(["hooks", "config", "config.worktree", "gitconfig"].map(str::as_bytes));
        starts
    });
    let at_home =
        site.home_of(path).and_then(|home| paths::parts(paths::below(path, home)?).next());
    paths::IGNORES_CASE
        || matches!(at_home, Some([] | [b'.', ..] | b"Library"))
        || PROTECTED_TOPS.iter().any(|top| paths::lies_in(path, top.as_ref()))
        || paths::parts(path).any(|part| STARTS.contains(&part))
}

fn by_tables(site: &Site, path: &Path) -> Role {
    if is_git_config(site, path) || is_git_hook(site, path) {
        return Role::GitHook;
    }
    let row = ROLES.iter().find(|(base, table, _)| {
        relative(site, *base, path).any(|rest| paths::is_under(table, rest))
    });
    match row {
        Some((_, _, Role::Credential)) if paths::is_named(paths::PUBLIC_NAMES, path) => {
            Role::Ordinary
        }
        Some((_, _, role)) => *role,
        None => Role::Ordinary,
    }
}

/// The role of the files that `folder` is there to hold, as `.claude` holds settings.
pub(super) fn of_holder(site: &Site, folder: &Path) -> Role {
    // Most projects keep only their workflows there.
    if folder.ends_with(".github")
        && !["hooks", "copilot"].iter().any(|it| folder.join(it).exists())
    {
        return Role::Ordinary;
    }
    let row = ROLES.iter().find(|(base, table, role)| {
        let holders = || table.iter().filter_map(|row| Path::new(row).parent());
        let is_holder = |rest: &Path| rest.file_name().is_some() && holders().any(|up| up == rest);
        role.governs() && *base == Base::Project && relative(site, *base, folder).any(is_holder)
    });
    row.map_or(Role::Ordinary, |(_, _, role)| *role)
}

/// The folder whose agent settings or policy `path` belongs to.
pub(super) fn project_of(path: &Path) -> Option<&Path> {
    let mut tables = ROLES.iter().filter(|(base, ..)| *base == Base::Project);
    tables.find_map(|(_, table, _)| {
        let has = |up: &&Path| path.strip_prefix(up).is_ok_and(|rest| paths::is_under(table, rest));
        path.ancestors().find(has)
    })
}

/// Whether git reads `path` as configuration, which can name programs to run.
pub(super) fn is_git_config(site: &Site, path: &Path) -> bool {
    let in_git_folder = || path.parent().is_some_and(|up| is_git_storage(site, up));
    (path.ends_with("config") && in_git_folder())
        || path.ends_with("config.worktree")
        || path.ends_with("etc/gitconfig")
        || relative(site, Base::Home, path).any(|rest| paths::is_in(paths::GIT_CONFIGS, rest))
}

/// The git folder whose `hooks` folder `path` is or lies in.
pub(super) fn hooks_owner<'p>(site: &Site, path: &'p Path) -> Option<&'p Path> {
    let hooks = path.ancestors().filter(|folder| folder.ends_with("hooks"));
    hooks.filter_map(Path::parent).find(|up| is_git_storage(site, up))
}

fn is_git_hook(site: &Site, path: &Path) -> bool {
    hooks_owner(site, path).is_some() && path.extension().is_none_or(|end| end != "sample")
}

/// Whether `folder` is a `.git`, a submodule's folder in one, or the site's common folder.
fn is_git_storage(site: &Site, folder: &Path) -> bool {
    folder.ends_with(".git")
        || site.git_common.as_deref() == Some(folder)
        || (paths::in_git(folder) && is_git_folder(folder))
}

/// `path` relative to each folder that could be its `base`.
fn relative<'p>(site: &Site, base: Base, path: &'p Path) -> impl Iterator<Item = &'p Path> {
    let home = if base == Base::Home { site.home_of(path) } else { None };
    // On macOS `/etc` and `/var` are links into `/private`.
    let whole = match path.to_str().and_then(|text| text.strip_prefix("/private")) {
        Some(rest) => Path::new(rest),
        None => path,
    };
    let bases = path.ancestors().filter(move |up| base == Base::Project || home == Some(up));
    let rests = bases.filter_map(move |up| path.strip_prefix(up).ok());
    rests.chain((base == Base::Root).then_some(whole))
}

/// The hosts' folders that a variable has moved: where each lies, and where it usually would.
pub(super) fn moved_agent_folders(site: &Site) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    site.moved_hosts
        .iter()
        .filter_map(|(named, usual)| Some((fs::canonicalize(named).ok()?, usual.clone())))
}

/// Well-known paths that really lie elsewhere. Effects name a path with its links resolved, and
/// `~/.bashrc` is often a link into a folder of dotfiles.
pub(super) struct Aliases(Vec<Alias>);

struct Alias {
    real: PathBuf,
    usual: PathBuf,
}

impl Aliases {
    pub(super) fn find(site: &Site) -> Self {
        let mut usual: Vec<PathBuf> = Vec::new();
        for (base, table, _) in ROLES.iter().filter(|(base, ..)| *base != Base::Root) {
            let project = site.workspace.as_ref().filter(|_| *base == Base::Project);
            for folder in project.into_iter().chain([&site.home]) {
                usual.extend(table.iter().map(|row| folder.join(row)));
            }
        }
        usual.extend(paths::GIT_CONFIGS.iter().map(|row| site.home.join(row)));

        let git = site.git_common.clone().or_else(|| Some(site.workspace.as_ref()?.join(".git")));
        let hooks = git.as_deref().unwrap_or(&site.home.join(".git")).join("hooks");
        usual.push(hooks.clone());

        // A link leads to its place even while nothing is there.
        let real = |usual: &Path| {
            let dangling = || Some(resolve(&usual.parent()?.join(usual.read_link().ok()?)));
            fs::canonicalize(usual).ok().or_else(dangling)
        };
        let mut lookup = Lookup::default();
        let there = usual.into_iter().filter(|usual| match lookup.find(usual) {
            (place, Some(kind)) => kind.is_symlink() || place != *usual,
            (_, None) => false,
        });
        let mut aliases: Vec<Alias> =
            there.filter_map(|usual| Some(Alias { real: real(&usual)?, usual })).collect();
        // Hosts call this program by the name that it was started with, which may be a link.
        let names = site.program.iter().map(|name| resolve_folders(name));
        aliases.extend(
            names.map(|real| Alias { real, usual: site.home.join(".claude/hooks/assize") }),
        );
        aliases.extend(moved_agent_folders(site).map(|(real, usual)| Alias { real, usual }));
        let moved = hooks_path(site, git.as_deref());
        aliases.extend(moved.map(|folder| Alias { real: resolve(&folder), usual: hooks }));
        // A link to `/dev/null` turns a file off, and no link gives a whole project a role.
        aliases.retain(|Alias { real, usual }| {
            let holds_project = site.workspace.as_ref().unwrap_or(&site.home).starts_with(real);
            real != usual && !real.starts_with("/dev") && !holds_project
        });
        Self(aliases)
    }

    /// The name by which programs find `path`.
    pub(super) fn usual_name<'p>(&self, path: &'p Path) -> Cow<'p, Path> {
        let renamed = self.0.iter().find_map(|Alias { real, usual }| {
            Some(usual.iter().chain(paths::below(path, real)?).collect())
        });
        renamed.map_or(Cow::Borrowed(path), Cow::Owned)
    }
}

#[test]
fn no_row_of_the_tables_is_passed_over() {
    let site = Site { home: "/srv/ada".into(), ..Site::default() };
    let configs = [(Base::Home, paths::GIT_CONFIGS, Role::GitHook)];
    for (base, table, _) in ROLES.iter().chain(&configs) {
        let folders: &[&str] = match base {
            Base::Home => &["/srv/ada", "/home/bo", "/root"],
            Base::Root => &["/", "/private"],
            Base::Project => &["/srv/ada/code/shop", "/srv/shop"],
        };
        for (folder, row) in folders.iter().flat_map(|it| table.iter().map(move |row| (it, row))) {
            let path = Path::new(folder).join(row.trim_start_matches('/').replace('*', "x"));
            assert!(may_have_role(&site, &path), "{path:?}");
        }
    }
    assert_eq!(may_have_role(&site, "/srv/ada/code/shop/src/a.rs".as_ref()), paths::IGNORES_CASE);
}
