//! Whether a change that has happened alters what runs, or what an agent is allowed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use assize_record::Role;
use gix::bstr::{BString, ByteSlice};
use gix::config::File;

use super::role::{self, Aliases};
use crate::rebuildable::is_rebuildable;
use crate::site::work_tree;
use crate::{Site, paths, switches};

/// Git settings that name a program or bring in more settings, as `section.key` in lower case,
/// whatever their subsection.
const RUNS_CODE: &[&str] = &[
    "core.hookspath",
    "core.fsmonitor",
    "core.sshcommand",
    "core.editor",
    "core.pager",
    "core.askpass",
    "core.gitproxy",
    "core.alternaterefscommand",
    "include.path",
    "includeif.path",
    "init.templatedir",
    "hook.command",
    "filter.clean",
    "filter.smudge",
    "filter.process",
    "diff.external",
    "diff.command",
    "diff.textconv",
    "merge.driver",
    "difftool.cmd",
    "difftool.path",
    "mergetool.cmd",
    "mergetool.path",
    "credential.helper",
    "gpg.program",
    "gpg.defaultkeycommand",
    "sequence.editor",
    "interactive.difffilter",
    "pager.*",
    "remote.uploadpack",
    "remote.receivepack",
    "remote.vcs",
    "uploadpack.packobjectshook",
    "protocol.allow",
    "trailer.cmd",
    "trailer.command",
    "sendemail.*cmd",
    "browser.cmd",
    "man.cmd",
    "tar.command",
];

/// Git settings that run a program if their value starts with `!`, or with an option to git.
const MAY_RUN_CODE: &[&str] = &["alias.*", "submodule.update"];

/// Values that switch a program off, or name a stock one with no room for other code.
const HARMLESS: &[&str] = &[
    "",
    "true",
    "false",
    ":",
    "cat",
    "less",
    "vi",
    "vim",
    "nano",
    "cache",
    "store",
    "git-lfs clean -- %f",
    "git-lfs smudge -- %f",
    "git-lfs smudge --skip -- %f",
    "git-lfs filter-process",
    "git-lfs filter-process --skip",
];

/// The hooks that git LFS installs by itself, whenever it first runs in a repository.
pub const LFS_HOOKS: &[&str] = &["pre-push", "post-checkout", "post-commit", "post-merge"];

/// Settings whose value is a path, and so is never harmless.
const NAMES_A_PATH: &[&str] = &["core.hookspath", "include*.path", "init.templatedir"];

/// What governs an agent at one site. It finds the site's links and hooks folder once.
pub struct Governance<'a> {
    site: &'a Site,
    aliases: Aliases,
}

impl<'a> Governance<'a> {
    /// What governs `site` now.
    pub fn of(site: &'a Site) -> Self {
        Self { site, aliases: Aliases::find(site) }
    }

    /// Whether a change to `path` could matter, so that its contents are worth fetching.
    pub fn covers(&self, path: &Path) -> bool {
        role::by_place(self.site, &self.aliases.usual_name(path)).governs()
    }

    /// Whether that change leaves a host without Assize's hooks. Ask once it has been made.
    pub fn ends_guard(&self, path: &Path, before: &[u8], after: &[u8]) -> bool {
        let usual = self.aliases.usual_name(path);
        let thrown = |table| switches::are_thrown(table, &usual, before, after);
        let guards = |text: &[u8]| text.contains_str("assize") && text.contains_str(" hook ");
        let project = role::project_of(&usual).and_then(|project| usual.strip_prefix(project).ok());
        let users = || project.and_then(|name| fs::read(self.site.home.join(name)).ok());
        role::by_place(self.site, &usual) == Role::AgentSettings
            && (thrown(switches::SETTINGS)
                || (project.is_none() && thrown(switches::MANAGED_SETTINGS))
                || (guards(before) && !guards(after) && !users().is_some_and(|it| guards(&it))))
    }

    /// Whether the change of `path` from `before` to `after` (none: no file) alters git's hooks,
    /// an agent's settings or the project's policy. Ask once the change has been made.
    pub fn is_changed(&self, path: &Path, before: Option<&[u8]>, after: Option<&[u8]>) -> bool {
        let (site, usual) = (self.site, self.aliases.usual_name(path));
        // An empty file runs nothing and sets nothing.
        if before.unwrap_or_default().is_empty() && after.unwrap_or_default().is_empty() {
            return false;
        }
        if role::is_git_config(site, &usual) {
            let known = before.and_then(programs).unwrap_or_default();
            return after
                .is_some_and(|text| programs(text).is_none_or(|now| !now.is_subset(&known)));
        }
        let is_lfs = |text: &[u8]| is_lfs_hook(path, || Some(text.into()));
        match role::by_place(site, &usual) {
            // Without them a push would send pointers and no contents.
            Role::GitHook if after.is_some_and(is_lfs) && before.is_none_or(is_lfs) => false,
            // The hooks of a repository that is gone went with it.
            Role::GitHook => {
                after.is_some() || role::hooks_owner(site, &usual).is_some_and(Path::exists)
            }
            Role::AgentSettings | Role::Policy => {
                role::project_of(&usual).is_none_or(|project| is_in_force(site, project))
            }
            _ => false,
        }
    }
}

/// Whether the file at `path` is a hook that does nothing but look for git LFS and call it.
pub fn is_lfs_hook(path: &Path, read: impl FnOnce() -> Option<Vec<u8>>) -> bool {
    let name = path.file_name().and_then(|name| name.to_str());
    let Some(name) = name.filter(|name| LFS_HOOKS.contains(name)) else { return false };
    let text = read().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
    // The complaint differs between versions, and can name the hook's folder.
    let only_complains = |line: &str| {
        let rest = line.strip_prefix("command -v git-lfs >/dev/null 2>&1 || { ")?;
        let rest = rest.strip_prefix("echo >&2 \"").or(rest.strip_prefix("printf >&2 \""))?;
        let words = rest.strip_suffix("\"; exit 2; }")?.replacen("\" \"", "", 1);
        Some(!words.contains(['"', '$', '`']) && !words.ends_with('\\') && !rest.contains("\\\""))
    };
    let mut lines = text.lines().filter(|line| only_complains(line) != Some(true));
    lines.next() == Some("#!/bin/sh") && lines.eq([format!("git lfs {name} \"$@\"")])
}

/// Whether the settings of `project` bear on this site. Those that come with a clone, another work
/// tree or a package do not, and nor do those of a project that has moved away.
pub(super) fn is_in_force(site: &Site, project: &Path) -> bool {
    if !project.exists() {
        return false;
    }
    let is_own_part = |workspace: &PathBuf| {
        let mut below = project.ancestors().take_while(|folder| folder != workspace);
        project.starts_with(workspace)
            && work_tree(project) == work_tree(workspace)
            && !below.any(is_rebuildable)
    };
    site.cwd.starts_with(project)
        || site.home_of(project) == Some(project)
        || site.workspace.as_ref().is_some_and(is_own_part)
}

/// The settings in a git configuration that run code. None if it does not parse.
fn programs(text: &[u8]) -> Option<BTreeSet<(String, Option<BString>, BString)>> {
    let config = parse(text)?;
    let mut found = BTreeSet::new();
    for section in config.sections() {
        let header = section.header();
        for (name, value) in section.body() {
            let key = format!("{}.{name}", header.name()).to_ascii_lowercase();
            let is = |table| paths::is_named(table, Path::new(&key));
            let harmless = HARMLESS.iter().any(|known| value == *known) && !is(NAMES_A_PATH);
            let escapes = matches!(value.trim_start().first(), Some(b'!' | b'-'));
            if (is(RUNS_CODE) && !harmless) || (is(MAY_RUN_CODE) && escapes) {
                found.insert((key, header.subsection_name().map(BString::from), value));
            }
        }
    }
    Some(found)
}

/// The folder that `core.hooksPath` names, in the git folder `git` or for the user.
pub(super) fn hooks_path(site: &Site, git: Option<&Path>) -> Option<PathBuf> {
    let users = paths::GIT_CONFIGS.iter().map(|row| site.home.join(row));
    let value = users.chain(git.map(|git| git.join("config"))).rev().find_map(|file| {
        let text = file.is_file().then(|| fs::read(file).ok())??;
        text.to_ascii_lowercase().find("hookspath")?;
        parse(&text)?.string("core.hooksPath")
    })?;
    let named = value.to_path().ok()?;
    let mut folder = match named.strip_prefix("~") {
        Ok(rest) => site.home.join(rest),
        Err(_) => site.workspace.as_ref().unwrap_or(&site.cwd).join(named),
    };
    // Husky points git at `.husky/_`, whose stubs run the hooks one folder up.
    if folder.ends_with(".husky/_") {
        folder.pop();
    }
    Some(folder)
}

fn parse(text: &[u8]) -> Option<File> {
    File::from_bytes_no_includes(text, gix::config::file::Metadata::api(), Default::default()).ok()
}
