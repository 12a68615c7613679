//! What `install` and `--remove` change for one host. Every file is edited before any is written,
//! so that a broken one leaves all as they were.

use std::fs;
use std::path::{Path, PathBuf};

use assize_record::limits::RECORD_BYTES;
use assize_workspace::look::committed;
use serde_json::{Value, json};

use crate::entry::{Handler, Launcher, Scope, has_additions, ours};
use crate::event::{Moment, SERVER};
use crate::host::{Host, Layout, Problem};
use crate::projects::{self, Here, Project};
use crate::settings::{SettingsFile, is_hollow};
use crate::system::{Result, is_same, spell, through_links};
use crate::{confine, path_bash, plugin, profile, program};

/// Which installs to take out, where that was said.
pub struct Removal {
    /// This project's.
    pub project: bool,
    /// The one for every project.
    pub user: bool,
    /// Every one, also those of other projects.
    pub all: bool,
}

/// The changes for one host, before they are written.
pub struct Plan {
    /// The user's files.
    pub layout: Layout,
    /// What the user's hooks start afterwards, if they have ours.
    pub launcher: Option<Launcher>,
    /// The projects that are listed afterwards.
    pub projects: Vec<Project>,
    /// What the user should know of it.
    pub remarks: Vec<String>,
    /// The scripts through which the host starts its shell.
    scripts: Vec<SettingsFile>,
    /// The user's files, in an order in which the guard is never off between two writes.
    files: Vec<SettingsFile>,
    /// The files of a project that our entries leave.
    left: Vec<SettingsFile>,
}

/// A file that had our hooks, and what it held.
struct Former {
    layout: Layout,
    settings: Value,
    hooks: Vec<Handler>,
}

impl Former {
    fn read(layout: Layout) -> Result<Self> {
        let settings = layout.read(&layout.hooks)?.value()?;
        Ok(Self { hooks: ours(&settings, layout.host.name), layout, settings })
    }

    fn launcher(&self) -> Option<&Launcher> {
        self.hooks.first()?.launcher.as_ref()
    }
}

impl Plan {
    /// Guards one `project`, or with none every project. Its commands run in our sandbox if this
    /// machine `confines`.
    pub fn install(
        host: &'static Host,
        here: &Here,
        new: &Launcher,
        project: Option<&Project>,
        confines: bool,
    ) -> Result<Self> {
        program::check_not_cached(new.program.as_ref())?;
        let user = Former::read(Layout::of_user(host)?)?;
        let list = user.layout.projects();
        let is_wide = user.launcher().is_some_and(|old| !old.scope.is_limited());
        let (mut listed, mut scope) = (None, Scope::User);
        if let Some(project) = project {
            let mut all = if list.exists() { projects::read(&list)? } else { Vec::new() };
            match all.iter_mut().find(|known| known.is(Path::new(&project.path))) {
                Some(known) => known.clone_from(project),
                None => all.push(project.clone()),
            }
            listed = Some(all);
            if !is_wide {
                scope = Scope::Projects(spell(&list)?);
            }
        }
        let former = in_projects(&user.layout, here)?;
        Self::of(user, former, Some(Launcher { scope, ..new.clone() }), listed, confines)
    }

    /// Takes out one install: with none named, the hooks in this project's own files, or else the
    /// install for every project, or else this project's. Only `--all` takes another project's.
    pub fn remove(host: &'static Host, here: &Here, options: &Removal) -> Result<Self> {
        let user = Former::read(Layout::of_user(host)?)?;
        let list = user.layout.projects();
        let is_wide = user.launcher().is_some_and(|old| !old.scope.is_limited());
        let former = if options.user { Vec::new() } else { in_projects(&user.layout, here)? };
        let of_project = !options.all && (options.project || !former.is_empty());
        let mut listed = Vec::new();
        if list.exists() && !options.all {
            listed = projects::read(&list).map_err(|error| {
                format!("{error}\n`--remove --all` takes out every install, and needs no list.")
            })?;
        }
        if of_project || !(options.user || is_wide) {
            listed.retain(|project| !here.folders.iter().any(|folder| project.is(folder)));
            listed.iter_mut().for_each(|project| project.give_up(&here.folders));
        }
        let scope = match is_wide && of_project {
            true => user.launcher().map(|old| old.scope.clone()),
            false => (!listed.is_empty()).then_some(Scope::Projects(spell(&list)?)),
        };
        let launcher =
            user.launcher().cloned().zip(scope).map(|(old, scope)| Launcher { scope, ..old });
        let confines = !confine::scripts(&user.layout, None)?.is_empty();
        let mut plan = Self::of(user, former, launcher, Some(listed), confines)?;
        // The list goes after the hooks that read it.
        plan.files.rotate_left(1);
        Ok(plan)
    }

    fn of(
        user: Former,
        former: Vec<Former>,
        launcher: Option<Launcher>,
        listed: Option<Vec<Project>>,
        confines: bool,
    ) -> Result<Self> {
        let (host, new) = (user.layout.host, launcher.as_ref());
        let mut remarks = Vec::new();
        let (mut servers, mut hooks) = edited(&user.layout, new, true)?;
        let (confined, settings) = (new.filter(|_| confines), (host.switches.file)(&user.layout));
        let is_apart = ![&user.layout.hooks, &user.layout.servers].contains(&&settings);
        let mut apart = is_apart.then(|| user.layout.read(&settings)).transpose()?;
        let all = servers.iter_mut().chain([&mut hooks]).chain(&mut apart);
        for file in all.filter(|file| file.path == settings) {
            confine::edit_variables(&user.layout, file, confined.is_some())?;
        }
        let scripts = confine::scripts(&user.layout, confined)?;
        if confined.is_none() && !scripts.is_empty() && !user.hooks.is_empty() {
            remarks
                .push(format!("Restart {}, which may still look for Assize's shell.", host.title));
        }
        remarks
            .extend(new.is_none().then(|| profile::stale_line(&user.layout, &scripts)).flatten());
        let mut config = servers.as_mut().zip(host.setup.trust.as_ref());
        if let Some((config, trust)) = &mut config {
            let renew = former.iter().chain([&user]).any(|old| {
                old.hooks.iter().any(|hook| {
                    host.hooks.events.contains(&(&hook.event, Moment::Before))
                        && hook
                            .launcher
                            .as_ref()
                            .zip(new)
                            .is_some_and(|(old, new)| runs_same(old, new))
                        && (trust.is_trusted)(config, &old.layout.hooks, hook)
                })
            });
            (trust.follow)(config, &hooks, &user.settings, renew)?;
        }

        let mut left: Vec<SettingsFile> = Vec::new();
        for old in &former {
            let path = &old.layout.servers;
            let entry = server_entry(&old.layout.read(path)?)?;
            let stays = entry.zip(new).is_some_and(|(entry, new)| has_additions(&entry, new));
            if stays {
                remarks.push(format!(
                    "The MCP entry in {} stays, since you have added to it.",
                    path.display()
                ));
            }
            let is_done = left.iter().any(|file| file.path == *path);
            let (servers, hooks) = edited(&old.layout, None, !stays && !is_done)?;
            if let Some((config, trust)) = &mut config {
                (trust.follow)(config, &hooks, &old.settings, false)?;
            }
            left.extend(servers.into_iter().chain([hooks]));
        }
        remarks.extend(left.iter().filter_map(tracked));
        for old in former.iter().chain([&user]).filter_map(Former::launcher) {
            remarks.extend(new.into_iter().flat_map(|new| lost_variables(old, new)));
        }
        remarks.dedup();

        let list = user.layout.projects();
        let list = listed.as_ref().map(|all| projects::edited(&list, all)).transpose()?;
        // A plugin is there only while its entries are.
        let plugin = plugin::file(&user.layout, new)?;
        let (spent, plugin): (Vec<_>, Vec<_>) = plugin.into_iter().partition(is_spent);
        let files = list.into_iter().chain(spent).chain(servers).chain(apart).chain([hooks]);
        let profiles = new.is_none().then(|| profile::without_lines(host)).into_iter().flatten();
        let files = Vec::from_iter(files.chain(plugin).chain(profiles));
        let warning = new.and_then(|_| repository_warning(&user.layout.hooks));
        remarks.extend(warning.map(|(fact, next)| format!("{fact} {next}")));
        let projects = listed.unwrap_or_default();
        Ok(Self { layout: user.layout, launcher, projects, remarks, scripts, files, left })
    }

    /// Writes the user's files, and gives those that changed.
    pub fn write(&self) -> Result<Vec<PathBuf>> {
        // A host that is told of a script which is not there runs nothing at all.
        let (spent, new): (Vec<_>, Vec<_>) = self.scripts.iter().partition(|file| is_spent(file));
        let mut changed = write(new.into_iter().chain(&self.files))?;
        for script in spent {
            // Hosts can share one, so this depends on what has been removed by now.
            if script.path.exists() && !path_bash::is_needed(&script.path) {
                changed.extend(write([script])?);
            }
        }
        let lasting = self.layout.lasting_folder();
        for path in &changed {
            // Each goes only if it is empty.
            let above = path.ancestors().skip(1);
            let folders = above.take_while(|it| it.starts_with(&lasting) && *it != lasting);
            folders.for_each(|folder| drop(fs::remove_dir(folder)));
        }
        Ok(changed)
    }

    /// Writes the project's files, and gives those that changed.
    pub fn leave_project(&self) -> Result<Vec<PathBuf>> {
        let changed = write(&self.left)?;
        for old in self.left.iter().filter(|file| !file.path.ends_with(".mcp.json")) {
            // It goes only if it is empty.
            old.path.parent().map(fs::remove_dir);
        }
        Ok(changed)
    }
}

/// The first of this project's own files that has our hooks.
pub fn hooks_in_project(user: &Layout, here: &Here) -> Option<PathBuf> {
    Some(in_projects(user, here).ok()?.into_iter().next()?.layout.hooks)
}

/// The files in this project that have our hooks. One that is broken and has no word of Assize is
/// not ours to complain of.
fn in_projects(user: &Layout, here: &Here) -> Result<Vec<Former>> {
    let words = format!(" hook {}", user.host.name);
    let mut found: Vec<Former> = Vec::new();
    for layout in user.in_projects(&here.folders) {
        if fs::read_to_string(&layout.hooks).is_ok_and(|text| text.contains(&words))
            && !found.iter().any(|known| is_same(&known.layout.hooks, &layout.hooks))
        {
            found.push(Former::read(layout)?);
        }
    }
    found.retain(|former| !former.hooks.is_empty());
    Ok(found)
}

/// The file of MCP servers, if that is another, and the file of hooks, with our entries put in or
/// with no `launcher` taken out.
fn edited(
    layout: &Layout,
    launcher: Option<&Launcher>,
    with_server: bool,
) -> Result<(Option<SettingsFile>, SettingsFile)> {
    let mut hooks = layout.read(&layout.hooks)?;
    layout.host.edit_hooks(&mut hooks, launcher)?;
    let mut servers = None;
    if with_server {
        let file = match layout.servers == layout.hooks {
            true => &mut hooks,
            false => servers.insert(layout.read(&layout.servers)?),
        };
        (layout.host.setup.edit_server)(file, launcher)?;
    }
    if launcher.is_some() {
        servers.iter_mut().chain([&mut hooks]).for_each(SettingsFile::drop_bad_mark);
    }
    Ok((servers, hooks))
}

/// A remark on a file whose last commit has our entries, and would bring them back.
fn tracked(file: &SettingsFile) -> Option<String> {
    let committed = committed(&file.path, RECORD_BYTES as u64)?;
    (file.is_edited() && String::from_utf8_lossy(&committed).contains(SERVER))
        .then(|| format!("Git tracks {}: commit this change to it.", file.path.display()))
}

/// A remark on each store or server that the hooks no longer use.
fn lost_variables(old: &Launcher, new: &Launcher) -> Vec<String> {
    let lost = old.variables().into_iter().filter(|old| !new.variables().contains(old));
    let lost = lost.filter_map(|(name, value)| Some(format!("{name}={}", value?)));
    lost.map(|it| format!("The hooks had {it}. To keep that, set it and install again.")).collect()
}

/// Whether trust in one is trust in the other: the same binary, with the same store and server.
fn runs_same(old: &Launcher, new: &Launcher) -> bool {
    is_same(Path::new(&old.program), Path::new(&new.program)) && old.variables() == new.variables()
}

fn write<'a>(files: impl IntoIterator<Item = &'a SettingsFile>) -> Result<Vec<PathBuf>> {
    let mut changed = Vec::new();
    for file in files.into_iter().filter(|file| file.is_edited()) {
        let written = if is_spent(file) { file.delete() } else { file.save() };
        written.map_err(|error| format!("{error}; check its owner and mode, and try again"))?;
        changed.push(file.path.clone());
    }
    Ok(changed)
}

/// Whether the file is empty now, apart from the `version` that `install` adds for some hosts.
fn is_spent(file: &SettingsFile) -> bool {
    let is_bare = |settings: Value| settings == json!({ "version": 1 });
    is_hollow(&file.text) || serde_json::from_str(&file.text).is_ok_and(is_bare)
}

/// Our entry among the MCP servers, if the file has one.
pub fn server_entry(file: &SettingsFile) -> Result<Option<Value>> {
    let servers = if file.is_toml() { "mcp_servers" } else { "mcpServers" };
    Ok(file.value()?.get(servers).and_then(|servers| servers.get(SERVER)).cloned())
}

/// A warning, and the next step, if the user's `hooks` lie in a git repository or lead into one.
pub fn repository_warning(hooks: &Path) -> Option<Problem> {
    let mut folders = through_links(hooks).flat_map(|name| {
        Vec::from_iter(name.ancestors().skip(1).filter_map(|up| up.canonicalize().ok()))
    });
    let top = folders
        .find_map(|it| it.ancestors().find(|up| up.join(".git").exists()).map(PathBuf::from))?;
    let fact = format!(
        "{} leads into the git repository {}, where a switch, stash, reset or clean can take the hooks away.",
        hooks.display(),
        top.display()
    );
    Some((fact, "Commit them on each branch that you use there.".into()))
}
