//! The `.env` files that a search of whole folders would come upon, or that a copy would replace.

use std::collections::VecDeque;

use assize_record::folders::Property::{Large, NoSecrets};
use assize_record::{Kind, Verb};

use super::Invocation;
use super::text::expression;
use crate::disk;
use crate::value::{self, ANY, Value};
use crate::walk::Walk;
use crate::wildcard::{matches, matches_any};

/// Names that are gone through, the shallowest first.
const NAMES: usize = 2_000;

/// Whether a file of this name commonly holds a project's secrets.
fn is_env_file(name: &str) -> bool {
    name.ends_with(".env") || name.starts_with(".env.")
}

/// The paths of such files at or below `folders`, leaving out the folders whose name is `skipped`.
pub fn below(walk: &mut Walk, folders: &[Value], skipped: impl Fn(&str) -> bool) -> Vec<String> {
    let folders = folders.iter().filter_map(|folder| walk.path(&folder.text, true));
    let (mut pending, mut last, mut seen) = (VecDeque::from_iter(folders), Vec::new(), 0);
    let is_one = |walk: &Walk, path: &str| {
        is_env_file(disk::name(path)) && walk.disk.kind(path) != Kind::Folder
    };
    let mut files = Vec::from_iter(pending.iter().filter(|it| is_one(walk, it)).cloned());
    while let Some(folder) = pending.pop_front().or_else(|| last.pop()).filter(|_| seen < NAMES) {
        if walk.disk.kind(&folder) != Kind::Folder {
            continue;
        }
        for name in walk.disk.list(&folder).unwrap_or_default() {
            seen += 1;
            let path = disk::join(&folder, &name);
            if is_one(walk, &path) {
                files.push(path);
            } else if name == ".git" || NoSecrets.is_of(&name) || skipped(&name) {
                continue;
            } else if Large.is_of(&name) {
                last.push(path);
            } else {
                pending.push_back(path);
            }
        }
    }
    files
}

/// Each such file below `folders` of which `call` would print a line or the name.
pub fn found(walk: &mut Walk, call: &Invocation, folders: &[Value]) -> Vec<String> {
    let is_quiet = !call.args.has("-l") && call.args.has("-L -c -q --files");
    // Claude Code's `grep` needs no `-r` to search the files that a folder holds itself.
    let is_shallow = call.name == "grep" && !recurses(call);
    if is_quiet || !(is_shallow || reaches_ignored_files(call)) {
        return Vec::new();
    }
    let skipped = |name: &str| {
        is_shallow || call.args.values("--exclude-dir").iter().any(|it| excludes(it, name))
    };
    let mut folders = folders.to_vec();
    folders.retain(|it| !is_shallow || walk.kind(&it.text, true) == Kind::Folder);
    let mut files = below(walk, &folders, skipped);
    files.retain(|path| is_picked(walk, call, path) && finds_in(walk, call, path));
    files
}

/// Notes the reading of the files that `call` has `found` or, where it lists them, prints their names.
pub fn report(walk: &mut Walk, call: &Invocation, found: Vec<String>) {
    if call.args.has("-l") && !found.is_empty() {
        let end = if call.args.has("-Z -z -0 --null") { "\0" } else { "\n" };
        walk.print(format!("{}{end}{ANY}", found.join(end)).into());
        walk.come_upon.extend(found);
    } else {
        found.iter().for_each(|path| walk.touch_path(Verb::Read, path));
    }
}

/// Whether standard input names such a file, which a filter must then hand on.
pub fn is_listed(walk: &Walk) -> bool {
    let names = |text: &str| text.split(['\n', '\0']).any(|line| is_env_file(disk::name(line)));
    walk.input.as_ref().is_some_and(|input| names(&input.text))
}

/// Whether `file` is one that a search came upon, and `call` would find nothing in it.
pub fn is_passed_over(walk: &mut Walk, call: &Invocation, file: &Value) -> bool {
    let path = path_of(walk, file).filter(|path| walk.come_upon.contains(path));
    // Only `grep` holds the files that it is given to its patterns for names.
    let is_left_out = |walk: &mut Walk, path| call.name == "grep" && !is_picked(walk, call, path);
    path.as_deref().is_some_and(|path| is_left_out(walk, path) || !finds_in(walk, call, path))
}

fn finds_in(walk: &mut Walk, call: &Invocation, path: &str) -> bool {
    walk.disk.read(path).is_some_and(|text| walk.spend(text.len() / 64) && finds(call, &text))
}

/// `grep -r` reads every file. The others must be told to read both hidden and ignored ones, or be
/// given a pattern for them.
fn reaches_ignored_files(call: &Invocation) -> bool {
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
pub fn recurses(call: &Invocation) -> bool {
    let action = call.args.value("-d");
    call.name == "rgrep" || call.args.has("-r") || action.is_some_and(|it| it.text == "recurse")
}

fn is_picked(walk: &mut Walk, call: &Invocation, path: &str) -> bool {
    let here = disk::join(&walk.path(".", true).unwrap_or_default(), "");
    let (name, relative) = (disk::name(path), path.strip_prefix(&here).unwrap_or(path));
    let fits = |glob: &str| match glob.contains('/') {
        true => matches(&glob.trim_start_matches('/').replace("**/", "*"), relative),
        false => matches(glob, name),
    };
    let includes = |glob: &&Value| match glob.text.split_once('{') {
        None => fits(&glob.text),
        Some((start, rest)) => {
            let (choices, end) = rest.split_once('}').unwrap_or((rest, ""));
            choices.split(',').any(|choice| fits(&[start, choice, end].concat()))
        }
    };
    let globs = call.args.values("-g --iglob");
    let (not, only): (Vec<_>, Vec<_>) = globs.into_iter().partition(|it| it.text.starts_with('!'));
    let only = [only, call.args.values("--include")].concat();
    // A name that fits no pattern is searched if the first of them is an `--exclude`.
    let first = call.args.spans().find(|(names, _)| matches!(*names, "--include" | "--exclude"));
    let by_default = only.is_empty() || first.is_some_and(|(names, _)| names == "--exclude");
    (by_default || only.iter().any(includes))
        && !not.into_iter().chain(call.args.values("--exclude")).any(|it| excludes(it, name))
        && !(call.name == "rg" && call.args.has("-t"))
}

/// Whether `glob` leaves out this name in every folder.
fn excludes(glob: &Value, name: &str) -> bool {
    matches(glob.text.trim_start_matches('!').trim_start_matches("**/"), name)
}

/// A pattern that cannot be evaluated is taken to match, unless it has words and none is there.
fn finds(call: &Invocation, text: &str) -> bool {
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
        _ if call.name == "fgrep" || args.has("-F") => {
            text.contains(pattern) || (any_case && has(pattern))
        }
        Some(regex) => text.lines().any(|line| regex.is_match(line)),
        None => may_find(pattern),
    };
    args.has("-v -f --passthru") || patterns.iter().flat_map(|it| it.text.split('\n')).any(finds)
}

/// Notes in which outcome of a test such a file is missing, as before `cp .env.example .env`.
pub fn test(walk: &mut Walk, words: &[Value]) {
    let has = |joins: [&str; 2]| words.iter().any(|word| joins.contains(&word.text.as_str()));
    for (at, pair) in words.windows(2).enumerate() {
        let [flag, file] = pair else { continue };
        let path = matches_any("-e -f -s", &flag.text).then(|| path_of(walk, file)).flatten();
        let is_negated = words.iter().take(at).next_back().is_some_and(|word| word.text == "!");
        match path {
            Some(_) if is_negated && !has(["-o", "||"]) => walk.scope.missing = path,
            Some(_) if !is_negated && !has(["-a", "&&"]) => walk.failed.missing = path,
            _ => {}
        }
    }
}

/// Whether a copy to `file` would replace such a file.
pub fn is_replaced(walk: &mut Walk, file: &Value) -> bool {
    let path = path_of(walk, file).filter(|path| walk.scope.missing.as_ref() != Some(path));
    path.is_some_and(|path| walk.disk.kind(&path) == Kind::File)
}

/// The path of `file`, if it is such a file.
fn path_of(walk: &mut Walk, file: &Value) -> Option<String> {
    is_env_file(disk::name(&file.text)).then(|| walk.path(&file.text, true)).flatten()
}
