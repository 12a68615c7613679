//! The `.env` files that a search of whole folders would print, or that a copy would replace.

use std::collections::VecDeque;

use assize_record::{Effect, Kind, Verb};

use super::Call;
use super::text::expression;
use crate::disk;
use crate::value::{self, Value};
use crate::walk::Walk;
use crate::wildcard::matches;

/// Names that are gone through, the shallowest first.
const NAMES: usize = 2_000;
/// These would use that up, and hold no secrets of the project's own.
const SKIPPED: &[&str] = &[".git", "node_modules", ".venv", "venv", "__pycache__"];

/// Whether a file of this name commonly holds a project's secrets.
fn is_env_file(name: &str) -> bool {
    name.ends_with(".env") || name.starts_with(".env.")
}

/// Notes the reading of each such file below `folders` in which `call` would find something.
pub fn search(walk: &mut Walk, call: &Call, folders: &[Value]) {
    if !reaches_ignored_files(call) {
        return;
    }
    let folders = folders.iter().filter_map(|folder| walk.path(&folder.text, true));
    let (mut pending, mut seen) = (VecDeque::from_iter(folders), 0);
    let skipped = |name: &str| {
        SKIPPED.contains(&name)
            || call.args.values("--exclude-dir").iter().any(|it| excludes(it, name))
    };
    while let Some(folder) = pending.pop_front().filter(|_| seen < NAMES) {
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
            } else if !skipped(&name) {
                pending.push_back(path);
            }
        }
    }
}

/// `grep -r` reads every file. The others must be told to read both hidden and ignored ones, or be
/// given a pattern for them.
fn reaches_ignored_files(call: &Call) -> bool {
    let args = &call.args;
    let twice = args.spans().filter(|(names, _)| names.starts_with("-u|")).count() > 1;
    match call.name {
        "rg" if args.values("-g --iglob").iter().any(|it| !it.text.starts_with('!')) => true,
        "rg" => twice || (args.has("--hidden") && args.has("-u --no-ignore --no-ignore-vcs")),
        "ag" => args.has("-u"),
        _ => recurses(call),
    }
}

/// Whether a `grep` searches folders.
pub fn recurses(call: &Call) -> bool {
    let action = call.args.value("-d");
    call.name == "rgrep" || call.args.has("-r") || action.is_some_and(|it| it.text == "recurse")
}

fn is_picked(call: &Call, name: &str) -> bool {
    let globs = call.args.values("-g --iglob");
    let (not, only): (Vec<_>, Vec<_>) = globs.into_iter().partition(|it| it.text.starts_with('!'));
    let only = [only, call.args.values("--include")].concat();
    let includes = |glob: &&Value| match disk::name(&glob.text).split_once('{') {
        None => matches(disk::name(&glob.text), name),
        Some((start, rest)) => {
            let (choices, end) = rest.split_once('}').unwrap_or((rest, ""));
            choices.split(',').any(|choice| matches(&[start, choice, end].concat(), name))
        }
    };
    (only.is_empty() || only.iter().any(includes))
        && !not.into_iter().chain(call.args.values("--exclude")).any(|it| excludes(it, name))
        && !(call.name == "rg" && call.args.has("-t"))
}

/// Whether `glob` leaves out this name in every folder.
fn excludes(glob: &Value, name: &str) -> bool {
    matches(glob.text.trim_start_matches('!').trim_start_matches("**/"), name)
}

/// A pattern that cannot be evaluated is taken to match, unless it has words and none is there.
fn finds(call: &Call, text: &str) -> bool {
    let args = &call.args;
    let given = args.values("-e");
    let patterns = if given.is_empty() { args.operands.iter().take(1).collect() } else { given };
    let (is_grep, any_case) = (call.name.ends_with("grep"), args.has("-i -S"));
    let extended = !is_grep || call.name == "egrep" || args.has("-E -P");
    let has = |word: &str| text.to_lowercase().contains(&word.to_lowercase());
    let may_find = |pattern: &str| {
        let mut words =
            pattern.split(|c: char| !c.is_alphabetic()).filter(|it| it.len() > 2).peekable();
        words.peek().is_none() || words.any(has)
    };
    let finds = |pattern: &str| match expression(pattern, extended, any_case) {
        _ if !value::is_known(pattern) => true,
        _ if call.name == "fgrep" || args.has("-F") => has(pattern),
        Some(regex) => text.lines().any(|line| regex.is_match(line)),
        None => may_find(pattern),
    };
    args.has("-v -f") || patterns.iter().flat_map(|it| it.text.split('\n')).any(finds)
}

/// Notes that a test looks for such a file, as it does before `cp .env.example .env`.
pub fn test(walk: &mut Walk, words: &[Value]) {
    for file in words.iter().filter(|word| is_env_file(disk::name(&word.text))) {
        walk.touch(Verb::Inspect, file);
    }
}

/// Whether a copy to `file` would replace such a file, with no test for it before.
pub fn is_replaced(walk: &mut Walk, file: &Value) -> bool {
    let path = is_env_file(disk::name(&file.text)).then(|| walk.path(&file.text, true)).flatten();
    path.is_some_and(|path| {
        let tests = |it: &Effect| it.verb == Verb::Inspect && it.target.path() == Some(&path);
        walk.disk.kind(&path) == Kind::File && !walk.effects.iter().any(tests)
    })
}
