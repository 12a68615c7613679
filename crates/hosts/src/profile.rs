//! Lines in the start-up file of the user's shell, for a host that takes its shell only from the
//! environment. They are added only if the user agrees, and `--remove` takes them out.

use std::path::PathBuf;

use assize_record::shell::ShellName::{Bash, Zsh};
use assize_record::text::quote;

use crate::host::{Host, Layout};
use crate::settings::{Dialect, SettingsFile};
use crate::shell::{name_of, start_up_files, variable};
use crate::system::Result;

/// Lines that the user's shell is yet to run at its start.
pub struct ProfileEdit {
    /// The file that they would go in.
    pub file: PathBuf,
    /// Each host's line.
    pub lines: Vec<(&'static Host, String)>,
}

impl ProfileEdit {
    /// What these hosts still need. None if they need nothing, or the shell is not bash or zsh.
    pub fn needed_by<'a>(users: impl IntoIterator<Item = &'a Layout>) -> Option<Self> {
        let shell = name_of(&variable("SHELL")?)?;
        let mut files = start_up_files(shell).into_iter();
        // A Mac's terminal starts a login shell, and bash then reads no `.bashrc`.
        let is_login = shell == Bash && cfg!(target_os = "macos");
        let file = if is_login { files.next() } else { files.next_back() }?;
        let text = SettingsFile::read(&file, Dialect::default()).ok()?.text;
        let lines = users.into_iter().filter_map(|user| {
            let shell = user.host.shell.as_ref().filter(|it| (it.obstacle)(user).is_some())?;
            Some((user.host, (shell.export)(user)? + &mark(user.host)))
        });
        let lines = Vec::from_iter(lines.filter(|(_, line)| !text.contains(line)));
        (!lines.is_empty()).then_some(Self { file, lines })
    }

    /// Adds the lines at the file's end.
    pub fn save(&self) -> Result {
        let mut file = SettingsFile::read(&self.file, Dialect::default())?;
        if !file.text.is_empty() && !file.text.ends_with('\n') {
            file.text.push('\n');
        }
        file.text.extend(self.lines.iter().map(|(_, line)| format!("{line}\n")));
        file.save()
    }
}

/// The start-up files that have a line for `host`, without it.
pub fn without_lines(host: &Host) -> impl Iterator<Item = SettingsFile> {
    let (files, mark) = ([Bash, Zsh].into_iter().flat_map(start_up_files), mark(host));
    files.filter_map(move |path| {
        let mut file = SettingsFile::read(&path, Dialect::default()).ok()?;
        let lines = file.text.split_inclusive('\n');
        file.text = lines.filter(|line| !line.trim_end().ends_with(&mark)).collect();
        file.is_edited().then_some(file)
    })
}

/// A warning, if this shell has a variable that names one of the `removed` scripts. The host would
/// run no command at all.
pub fn stale_line(user: &Layout, removed: &[SettingsFile]) -> Option<String> {
    let shell = user.host.shell.as_ref().filter(|it| (it.obstacle)(user).is_none())?;
    let line = (shell.export)(user)?;
    removed.iter().any(|script| line.contains(&*quote(&script.path.to_string_lossy()))).then(|| {
        let title = user.host.title;
        format!(
            "Start {title} in a new terminal. If you wrote this line yourself, remove it: {line}"
        )
    })
}

fn mark(host: &Host) -> String {
    format!(" # added by `assize install {}`", host.name)
}
