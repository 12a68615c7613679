//! `install`, its `--remove`, and `doctor`.

mod doctor;
mod edit;
mod entry;
mod file;
mod guard;
mod layout;

use std::path::PathBuf;

use assize_kernel::Kernel;
use assize_record::Why;
use serde_json::json;

use crate::cli::{Console, Result, cwd, operators, progress, render};
use crate::hook::Host;
pub use doctor::doctor;
use entry::Launcher;
use file::SettingsFile;
use layout::Layout;

const ENROL: &str = "Run `assize operator add` at your terminal, so that you can approve holds.";

pub fn install(console: &Console, host: Host, user: bool) -> Result {
    let layout = locate(host, user)?;
    // With a store that cannot be opened, the hooks would block every call.
    let mut kernel = Kernel::open()?;
    kernel.keep_token()?;
    let files = edited(&layout, Some(&Launcher::current(kernel.store())?))?;
    let changed = store(&files, SettingsFile::save)?;
    let here = cwd()?;
    let health = progress::during("taking a snapshot", || kernel.health(&here))?;
    if kernel.operators()?.is_empty() && console.at_terminal() {
        console
            .tell(&["What would destroy something waits for an operator. Become one now.".into()]);
        if let Err(error) = operators::enrol(console, &mut kernel, None, None) {
            console.tell(&[error.to_string()]);
        }
    }

    let mut next = vec![last_step(&layout).to_owned()];
    next.extend(kernel.operators()?.is_empty().then(|| ENROL.into()));
    next.extend((!user).then(|| {
        "Keep these entries out of your commits: they block every call on a machine that lacks \
         this binary. `--user` installs outside the project instead."
            .into()
    }));
    next.push("Check it all with `assize doctor`.".into());
    let uncovered: Vec<_> =
        health.uncovered.iter().filter(|it| it.why != Why::Rebuildable).collect();
    let result = json!({
        "host": host.name(), "hooks": layout.hooks, "mcp": layout.servers, "changed": changed,
        "server": kernel.server(), "workspace": health.workspace, "uncovered": uncovered, "next": next,
    });
    console.result(&result, || {
        let how = if changed.is_empty() { "were already" } else { "are" };
        let mut lines = vec![
            format!("The hooks {how} in {}", layout.hooks.display()),
            format!("The MCP server is in {}", layout.servers.display()),
        ];
        lines.extend(kernel.server().map(|server| format!("Their verdicts come from {server}")));
        lines.extend(health.workspace.iter().map(|workspace| match uncovered.len() {
            0 => format!("Took a snapshot of {workspace}"),
            n => format!("Took a snapshot of {workspace}, but for {}", render::count(n, "path")),
        }));
        lines.push("Next:".into());
        lines.extend(render::indent(&next));
        lines
    })
}

pub fn remove(console: &Console, host: Host, user: bool) -> Result {
    let layout = locate(host, user)?;
    let files = edited(&layout, None)?;
    let changed = store(&files, |file| match file.is_edited() {
        true if is_spent(file) => file.delete(),
        true => file.save(),
        false => Ok(false),
    })?;
    if let Some(folder) = layout.hooks.parent().filter(|_| !user && !changed.is_empty()) {
        // It goes only if it is empty.
        std::fs::remove_dir(folder).ok();
    }
    console.result(&json!({ "host": host.name(), "changed": changed }), || {
        let lines = changed.iter().map(|path| format!("Took Assize out of {}", path.display()));
        let file = layout.hooks.display();
        render::list(lines, &format!("Assize is not in {file}. `assize doctor` says where it is."))
    })
}

/// The settings files of the user, or else of this project.
fn locate(host: Host, user: bool) -> Result<Layout> {
    if user {
        return Layout::of_user(host);
    }
    let root = layout::project()?;
    Ok(Layout::of_project(
        host,
        &root.ok_or("a home or a root is no project; go to a project's folder, or use --user")?,
    ))
}

/// The settings with our entries put in, or with no `launcher` taken out.
/// Every file is edited before any is written, so that a broken one leaves all as they were.
fn edited(layout: &Layout, launcher: Option<&Launcher>) -> Result<Vec<SettingsFile>> {
    let edit = || -> Result<_> {
        let mut hooks = SettingsFile::read(&layout.hooks, layout.dialect())?;
        edit::hooks(&mut hooks, layout.host, launcher)?;
        if layout.servers == layout.hooks {
            edit::server(&mut hooks, launcher)?;
            return Ok(vec![hooks]);
        }
        let mut servers = SettingsFile::read(&layout.servers, layout.dialect())?;
        edit::server(&mut servers, launcher)?;
        Ok(vec![servers, hooks])
    };
    edit().map_err(|error| format!("{error}\nNothing was changed. Mend it, and try again.").into())
}

/// The files that `write` changed.
fn store(
    files: &[SettingsFile],
    write: impl Fn(&SettingsFile) -> Result<bool>,
) -> Result<Vec<PathBuf>> {
    let changed =
        |file: &SettingsFile| write(file).map(|it| it.then(|| file.path.clone())).transpose();
    let changed: Result<_> = files.iter().filter_map(changed).collect();
    changed.map_err(|error| format!("{error}; check its owner and mode, and try again").into())
}

/// Whether the file is empty now, apart from the `version` that `install` adds for Cursor.
fn is_spent(file: &SettingsFile) -> bool {
    let is_bare = |settings: serde_json::Value| settings == json!({ "version": 1 });
    edit::is_hollow(&file.text) || serde_json::from_str(&file.text).is_ok_and(is_bare)
}

/// What the host itself still asks of the user.
fn last_step(layout: &Layout) -> &'static str {
    match (layout.host, layout.user) {
        (Host::Claude, false) => "Restart Claude Code, and say yes to the `assize` MCP server.",
        (Host::Claude, true) => "Restart Claude Code.",
        (Host::Codex, _) => {
            "Start Codex, trust the project, and trust the hooks in /hooks. Until then it skips them."
        }
        (Host::Gemini, _) => "Restart Gemini CLI, and trust the folder if it asks.",
        (Host::Cursor, _) => "Restart Cursor, and trust the workspace if it asks.",
    }
}
