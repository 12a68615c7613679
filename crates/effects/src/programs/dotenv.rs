//! The `.env` files that a search of whole folders would come upon, or that a copy would replace.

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

/// The paths of such files at or below `folders`, leaving out the folders whose name is `skipped`.
pub fn below(walk: &mut Walk, folders: &[Value], skipped: impl Fn(&str) -> bool) -> Vec<String> {
    let folders = folders.iter().filter_map(|folder| walk.path(&folder.text, true));
    let (mut pending, mut seen) = (VecDeque::from_iter(folders), 0);
    let is_one = |walk: &Walk, path: &str| {
        is_env_file(disk::name(path)) && walk.disk.kind(path) != Kind::Folder
    };
    let mut files = Vec::from_iter(pending.iter().filter(|it| is_one(walk, it)).cloned());
    while let Some(folder) = pending.pop_front().filter(|_| seen < NAMES) {
        if walk.disk.kind(&folder) != Kind::Folder {
            continue;
        }
        for name in walk.disk.list(&folder).unwrap_or_default() {
            seen += 1;
            let path = disk::join(&folder, &name);
            if is_one(walk, &path) {
                files.push(path);
            } else if !SKIPPED.contains(&name.as_str()) && !skipped(&name) {
                pending.push_back(path);
            }
        }
    }
    files
}

/// Notes the reading of each such file below `folders` in which `call` would find something.
pub fn search(walk: &mut Walk, call: &Call, folders: &[Value]) {
    if !reaches_ignored_files(call) {
        return;
    }
    let skipped =
        |name: &str| call.args.values("--exclude-dir").iter().any(|it| excludes(it, name));
    for path in below(walk, folders, skipped) {
        if is_picked(call, disk::name(&path)) && finds_in(walk, call, &path) {
            walk.touch_path(Verb::Read, &path);
        }
    }
}

/// Whether `file` is one that a `find` came upon, and `call` would print nothing of it.
pub fn is_passed_over(walk: &mut Walk, call: &Call, file: &Value) -> bool {
    let path = is_env_file(disk::name(&file.text)).then(|| walk.path(&file.text, true)).flatten();
    path.is_some_and(|path| walk.come_upon.contains(&path) && !finds_in(walk, call, &path))
}

fn finds_in(walk: &mut Walk, call: &Call, path: &str) -> bool {
    walk.disk.read(path).is_some_and(|text| walk.spend(text.len() / 64) && finds(call, &text))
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
        "git grep" => {
            args.has("--no-index --no-exclude-standard") && !args.has("--exclude-standard")
        }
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
    args.has("-v -f --passthru") || patterns.iter().flat_map(|it| it.text.split('\n')).any(finds)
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
