//! Keeps a project's hook entries out of git. Committed, they would block a teammate's every call,
//! and stashed, they would leave the agent unguarded.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::layout::Layout;
use crate::cli::Result;

/// Comes before each line of ours in git's `info/exclude`.
const MARK: &str = "# Written by `assize install`";

/// Has git ignore these of a project's files or, if they are not `wanted` there, no longer.
/// It makes no difference to a file that is tracked.
pub fn exclude(root: &Path, layout: &Layout, wanted: bool) -> Result {
    let Some(list) = exclude_list(root) else { return Ok(()) };
    let fault =
        |error: std::io::Error| format!("{}: {error}; check its owner and mode", list.display());
    let old = if list.exists() { fs::read_to_string(&list).map_err(fault)? } else { String::new() };
    let mut new = old.clone();
    for file in [&layout.hooks, &layout.servers] {
        let entry = format!("{MARK}\n/{}\n", file.strip_prefix(root)?.display());
        if !wanted {
            new = new.replace(&entry, "");
        } else if !new.contains(&entry) {
            new.extend((!new.is_empty() && !new.ends_with('\n')).then_some('\n'));
            new += &entry;
        }
    }
    if new != old {
        list.parent().map_or(Ok(()), fs::create_dir_all).map_err(fault)?;
        fs::write(&list, new).map_err(fault)?;
    }
    Ok(())
}

/// Whether git tracks `file`, so that a commit would take its entries along.
pub fn is_tracked(file: &Path) -> bool {
    let name = file.file_name().and_then(|name| name.to_str());
    let listed =
        file.parent().zip(name).and_then(|(folder, name)| git(folder, &["ls-files", name]));
    listed.is_some_and(|listed| !listed.is_empty())
}

fn exclude_list(root: &Path) -> Option<PathBuf> {
    root.join(".git").exists().then_some(())?;
    Some(root.join(git(root, &["rev-parse", "--git-path", "info/exclude"])?))
}

fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut git = Command::new("git");
    let output =
        git.args(["-c", "core.fsmonitor="]).args(arguments).current_dir(folder).output().ok()?;
    String::from_utf8(output.stdout)
        .ok()
        .filter(|_| output.status.success())
        .map(|it| it.trim_end().into())
}
