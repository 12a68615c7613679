//! The `bash` that stands first on the `PATH`, for hosts whose shell can be chosen in no other way.
//!
//! It is the real one for everybody else, and may serve several hosts and users. So all that is
//! particular to one of them is in a second script, in that host's folder.

use std::path::{Path, PathBuf};

use assize_record::text::quote;

use crate::confine::{is_ours, real_bash, script, sourced};
use crate::host::{Layout, Problem};
use crate::hosts::host_named;
use crate::program;
use crate::system::{home, named, on_path};

/// Each host, the variable that is 1 in its agent's commands alone, and its folder as bash finds it.
const CALLERS: &[(&str, &str, &str)] = &[
    ("gemini", "GEMINI_CLI_IN_SHELL", "${GEMINI_CLI_HOME:-$HOME}/.gemini"),
    ("qwen", "QWEN_CODE", "${QWEN_HOME:-$HOME/.qwen}"),
];

/// The second script, in a host's folder.
const SCRIPT: &str = "hooks/assize-shell";

/// Both scripts for the user's host.
pub fn scripts(user: &Layout, start: &str) -> Vec<(PathBuf, String)> {
    let lines = CALLERS.iter().map(|(_, variable, folder)| {
        let own = format!("\"{folder}/{SCRIPT}\"");
        format!("[[ ${{{variable}-}} == 1 && $# == 2 && $1 == -c && -r {own} ]] && . {own}\n")
    });
    let first = String::from_iter(lines) + "exec -a bash \"$BASH\" \"$@\"";
    let second = sourced(&format!("{} \"$BASH\" -c", start.replace("$text", "$2")));
    vec![
        (user.folder().join(SCRIPT), second),
        (folder().join("bash"), script(&real_bash(), &first)),
    ]
}

/// Why the host would not find our `bash`, if it would not.
pub fn obstacle(user: &Layout) -> Option<Problem> {
    let folder = folder();
    let fact = format!("{} is not the first bash on the PATH.", folder.join("bash").display());
    let next = format!(
        "Put {} at the start of the PATH with which you start {}.",
        folder.display(),
        user.host.title
    );
    (!on_path("bash").next().is_some_and(|first| is_ours(&first))).then_some((fact, next))
}

/// The line that puts it there.
pub fn export(_: &Layout) -> Option<String> {
    Some(format!("export PATH={}:\"$PATH\"", quote(folder().to_str()?)))
}

/// Whether `path` is this `bash`, and some host still has its commands confined through it.
pub fn is_needed(path: &Path) -> bool {
    let mut users = CALLERS.iter().filter_map(|(name, ..)| Layout::of_user(host_named(name)?).ok());
    path == folder().join("bash") && users.any(|it| is_ours(&it.folder().join(SCRIPT)))
}

/// Where our `bash` is or goes: before the real one on the `PATH`, in a folder for the user's own
/// programs or else in this program's. With neither, the user must put `~/.local/bin` first.
fn folder() -> PathBuf {
    let (path, real) = (named("PATH").unwrap_or_default(), real_bash());
    let earlier =
        Vec::from_iter(std::env::split_paths(&path).take_while(|it| it.join("bash") != real));
    let own =
        [".local/bin", "bin"].into_iter().filter_map(|folder| Some(home().ok()?.join(folder)));
    let beside = program::stable().ok().and_then(|program| Some(program.parent()?.to_owned()));
    let beside = beside.filter(|it| rustix::fs::access(it, rustix::fs::Access::WRITE_OK).is_ok());
    let mut fitting = own.chain(beside).filter(|folder| earlier.contains(folder));
    let present = earlier.iter().find(|folder| is_ours(&folder.join("bash"))).cloned();
    present
        .or_else(|| fitting.next())
        .unwrap_or_else(|| home().unwrap_or_default().join(".local/bin"))
}
