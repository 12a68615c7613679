//! Has a host start its shell through Assize.
//!
//! A setting of the host names a small script of ours, or the script stands first on the `PATH`. It
//! starts `assize shell`. The command is never rewritten, so the user's own rules for commands still
//! apply.

use std::path::{Path, PathBuf};

use assize_record::text::quote;
use assize_runner::MARKER;
use jsonc_parser::cst::CstObject;
use serde_json::Value;

use crate::entry::Launcher;
use crate::host::{Host, Layout, Override, Problem};
use crate::projects::Here;
use crate::settings::{Dialect, SettingsFile, child, edit_json, edit_toml, implicit, section, set};
use crate::shell::variable;
use crate::system::{Result, can_run, spell};

/// Holds the text for the shell. As an argument it would be found by a `pkill -f` in that text.
pub const TEXT: &str = "ASSIZE_COMMAND";
/// The line by which our scripts are known.
const SIGNATURE: &str =
    "# Written by `assize install`. It has each command of an agent run confined.";

/// A script that the system starts. With `-p`, bash reads no file and leaves all variables as they are.
pub fn script(bash: &Path, body: &str) -> String {
    format!("#!{} -p\n{}", bash.display(), sourced(body))
}

/// One that a shell reads.
pub fn sourced(body: &str) -> String {
    format!("{SIGNATURE}\n{body}\n")
}

/// Whether the file at `path` is one of our scripts.
pub fn is_ours(path: &Path) -> bool {
    let is_small = path.metadata().is_ok_and(|status| status.len() < 1 << 14);
    is_small && std::fs::read_to_string(path).is_ok_and(|text| text.contains(SIGNATURE))
}

/// The first bash on the `PATH` that is none of our scripts.
pub fn real_bash() -> PathBuf {
    let system = ["/bin/bash", "/usr/bin/bash"].map(PathBuf::from);
    let mut found = crate::system::on_path("bash").chain(system);
    found.find(|it| can_run(it) && !is_ours(it)).unwrap_or_else(|| "/bin/bash".into())
}

/// The start of the line in which a script becomes Assize. The shell's words follow it. Should the
/// program be gone, the hooks block, and the script goes on as if it were not there.
fn start(host: &Host, launcher: &Launcher) -> String {
    let Launcher { program, store, server, scope } = launcher;
    let options = [("--store", store), ("--server", server)];
    let options = options
        .iter()
        .filter_map(|(name, value)| Some(format!(" {name} {}", quote(value.as_ref()?))));
    let (program, options) = (quote(program), String::from_iter(options));
    format!(
        "[[ -z ${{{MARKER}-}} && -x {program} ]] && {TEXT}=$text exec {program} shell {}{}{options} --",
        host.name,
        scope.option()
    )
}

/// Our scripts for the user's `layout`, to be written or with no launcher removed.
pub fn scripts(layout: &Layout, launcher: Option<&Launcher>) -> Result<Vec<SettingsFile>> {
    let Some(shell) = &layout.host.shell else { return Ok(Vec::new()) };
    let start = launcher.map(|launcher| start(layout.host, launcher));
    let mut files = Vec::new();
    for (path, text) in (shell.scripts)(layout, start.as_deref().unwrap_or_default()) {
        if is_ours(&path) || (start.is_some() && path.symlink_metadata().is_err()) {
            let mut file = SettingsFile::read(&path, Dialect::default())?;
            file.text = if start.is_some() { text } else { String::new() };
            files.push(file);
        }
    }
    Ok(files)
}

/// The value that a host's settings give one of the variables.
fn value_of<'a>(settings: &'a Value, shell: &Override, name: &str) -> Option<&'a str> {
    shell.table.iter().try_fold(settings, |table, name| table.get(name))?.get(name)?.as_str()
}

/// Puts our variables in the user's settings, or takes them out. A value of the user's own stays.
pub fn edit_variables(layout: &Layout, file: &mut SettingsFile, on: bool) -> Result {
    let Some(shell) = &layout.host.shell else { return Ok(()) };
    for (name, path) in (shell.variables)(layout) {
        let ours = spell(&path)?;
        let is_set = match value_of(&file.value()?, shell, name) {
            Some(value) if value != ours => continue,
            None if variable(name).is_some_and(|value| value != ours) => continue,
            value => value.is_some(),
        };
        if is_set != on {
            set_variable(file, shell.table, name, on.then_some(&ours))?;
        }
    }
    Ok(())
}

fn set_variable(
    file: &mut SettingsFile,
    table: &[&str],
    name: &str,
    value: Option<&String>,
) -> Result {
    let edit = |variables: &CstObject| {
        match value {
            Some(value) => set(variables, name, value.as_str().into()),
            None => variables.get(name).into_iter().for_each(|ours| ours.remove()),
        }
        Ok(())
    };
    match *table {
        [outer, inner] => edit_toml(file, |config| {
            let policy = child(config.as_table_mut(), outer, implicit())?;
            let variables = child(policy, inner, implicit())?;
            match value {
                Some(value) => variables.insert(name, value.into()),
                None => variables.remove(name),
            };
            if variables.is_empty() {
                policy.remove(inner);
            }
            Ok(())
        }),
        [] => edit_json(file, edit),
        _ => edit_json(file, |settings| section(settings, &table.concat(), value.is_some(), edit)),
    }
}

/// Why the host's commands would not come to our shell here, if they would not.
pub fn bypassed(
    user: &Layout,
    here: &Here,
    launcher: &Launcher,
    install: &str,
) -> Result<Option<Problem>> {
    let Some(shell) = &user.host.shell else {
        let fact = format!("{} has no way to change its shell.", user.host.title);
        return Ok(Some((fact, "Have it use `arif_forge` or `assize run` for code.".into())));
    };
    let again = |fact: String| Ok(Some((fact, format!("Run `{install}`."))));
    if variable(MARKER).is_some() {
        let fact =
            format!("{MARKER} is set here, which tells a shell that it is confined already.");
        return Ok(Some((fact, "Unset it where you start the agent.".into())));
    }
    let projects = user.in_projects(&here.folders);
    for (name, path) in (shell.variables)(user) {
        for (at, layout) in [user].into_iter().chain(&projects).enumerate() {
            let file = (user.host.switches.file)(layout);
            let settings = user.read(&file)?.value()?;
            let theirs = match value_of(&settings, shell, name) {
                Some(value) if Path::new(value) == path => continue,
                Some(_) => file.display().to_string(),
                None if at > 0 => continue,
                None if variable(name).is_some() => "your environment".into(),
                None => return again(format!("{} does not set {name}.", file.display())),
            };
            let fact = format!("Assize needs {name}, and leaves the one that {theirs} sets.");
            return Ok(Some((fact, format!("Remove that, and run `{install}`."))));
        }
    }
    match scripts(user, Some(launcher))?.iter().find(|file| file.is_edited()) {
        Some(file) => again(format!("{} is missing or out of date.", file.path.display())),
        None => Ok((shell.obstacle)(user)),
    }
}

/// The setting by which the host's own sandbox is on, if it is.
pub fn own_sandbox(user: &Layout, here: &Here) -> Result<Option<&'static str>> {
    let projects = user.in_projects(&here.folders);
    for &(name, off) in user.host.shell.iter().flat_map(|shell| shell.own_sandbox) {
        let (mut value, pointer) = (Value::Null, format!("/{}", name.replace('.', "/")));
        for layout in [user].into_iter().chain(projects.iter().rev()) {
            let settings = user.read(&(user.host.switches.file)(layout))?.value()?;
            value = settings.pointer(&pointer).cloned().unwrap_or(value);
        }
        let value = value.as_str().map_or_else(|| value.to_string(), String::from);
        if !off.contains(&value.as_str()) {
            return Ok(Some(name));
        }
    }
    Ok(None)
}
