//! Whether a search of whole folders would print a line of a `.env` file.

use std::collections::VecDeque;

use assize_record::{Kind, Verb};

use super::Call;
use super::text::expression;
use crate::disk;
use crate::value::{self, Value};
use crate::walk::Walk;
use crate::wildcard::matches;

/// Names that are gone through, the shallowest first.
const NAMES: usize = 2_000;

/// Whether a file of this name commonly holds a project's secrets.
pub fn is_env_file(name: &str) -> bool {
    name == ".env" || name.starts_with(".env.")
}

/// Notes the reading of each such file below `folders` in which `call` would find something.
pub fn env_files(walk: &mut Walk, call: &Call, folders: &[Value]) {
    if !reaches_ignored_files(call) {
        return;
    }
    let folders = folders.iter().filter_map(|folder| walk.path(&folder.text, true));
    let (mut pending, mut seen) = (VecDeque::from_iter(folders), 0);
    let skipped =
        |name: &str| name == "node_modules" || any_matches(call.args.values("--exclude-dir"), name);
    while let Some(folder) = pending.pop_front().filter(|_| seen < NAMES) {
        seen += 1;
        if walk.disk.kind(&folder) != Kind::Folder {
            continue;
        }
        for name in walk.disk.list(&folder).unwrap_or_default() {
            seen += 1;
            let path = disk::join(&folder, &name);
            if is_env_file(&name) && is_picked(call, &name) {
                if walk
                    .disk
                    .read(&path)
                    .is_some_and(|text| walk.spend(text.len() / 64) && finds(call, &text))
                {
                    walk.touch_path(Verb::Read, &path);
                }
            } else if !name.contains('.') && !skipped(&name) {
                pending.push_back(path);
            }
        }
    }
}

/// `grep -r` reads every file. The others must be told to read both hidden and ignored ones.
fn reaches_ignored_files(call: &Call) -> bool {
    let args = &call.args;
    let twice = args.spans().filter(|(names, _)| names.starts_with("-u|")).count() > 1;
    match call.name {
        "rg" => twice || (args.has("--hidden") && args.has("-u --no-ignore --no-ignore-vcs")),
        "ag" => args.has("-u"),
        _ => args.has("-r"),
    }
}

fn is_picked(call: &Call, name: &str) -> bool {
    let globs = call.args.values("-g --iglob");
    let (not, only): (Vec<_>, Vec<_>) = globs.into_iter().partition(|it| it.text.starts_with('!'));
    let only = [only, call.args.values("--include")].concat();
    (only.is_empty() || any_matches(only, name))
        && !any_matches([not, call.args.values("--exclude")].concat(), name)
        && !(call.name == "rg" && call.args.has("-t"))
}

fn any_matches(globs: Vec<&Value>, name: &str) -> bool {
    globs.iter().any(|glob| matches(disk::name(glob.text.trim_start_matches('!')), name))
}

/// A pattern that cannot be evaluated is taken to match.
fn finds(call: &Call, text: &str) -> bool {
    let args = &call.args;
    let given = args.values("-e");
    let patterns = if given.is_empty() { args.operands.iter().take(1).collect() } else { given };
    let (is_grep, any_case) = (call.name.ends_with("grep"), args.has("-i -S"));
    let extended = !is_grep || call.name == "egrep" || args.has("-E -P");
    let finds = |pattern: &str| match call.name == "fgrep" || args.has("-F") {
        true => !value::is_known(pattern) || text.to_lowercase().contains(&pattern.to_lowercase()),
        false => expression(pattern, extended, any_case)
            .is_none_or(|regex| text.lines().any(|line| regex.is_match(line))),
    };
    args.has("-v -f") || patterns.iter().flat_map(|it| it.text.split('\n')).any(finds)
}
