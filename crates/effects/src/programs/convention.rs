//! What the names of subcommands, tasks and tools suggest, where no table says better.

use assize_record::Verb;

use super::{Act, Call, Program, tool};
use crate::disk;
use crate::options::Args;
use crate::value::Value;
use crate::walk::Walk;
use crate::wildcard::matches_any;

/// The row of a program that has none.
pub static UNKNOWN: Program = tool("").does(&[Act::Convention, Act::Code(wrapped)]);

/// Programs whose name, among the first arguments of one that is not known, starts a command.
const WRAPPED: &str = "assize git sudo sh bash";

/// After one of these, later words are its objects and no subcommands.
const HARMLESS: &str = "get list ls show describe view cat help find grep read diff explain \
    validate info inspect add new init create generate install wait tail fetch download count";
/// Likewise, except in a service, where these name groups of commands: `aws logs delete-log-group`.
const GROUPS: &str = "run build test check lint log logs status search query plan preview watch";
const DESTROYS: &str = "delete del destroy remove rm rmi rb rmdir rmr drop dropall purge prune \
    wipe erase terminate teardown nuke truncate flush flushall flushdb deprovision deregister \
    decommission unpublish uninstall obliterate expunge";
/// These destroy in a service.
const WITHDRAWS: &str = "detach disassociate revoke unset disable";
/// These destroy only when they are said of stored data.
const RESETS: &str = "reset fresh refresh rollback clear clean empty revert undo down downgrade \
    redo restore";
const DATA: &str = "db database databases pg migrate migration migrations schema ecto data \
    bucket table queue volume cluster";
const PUBLISHES: &str = "publish deploy redeploy promote";
/// What can be made again, so that removing it destroys nothing.
const REBUILDABLE: &str = "cache caches tmp temp build dist deps node_modules plugin plugins \
    extension package dependency unused";
const DESTRUCTIVE_OPTIONS: &str =
    "--accept-data-loss --force-reset --destroy --drop --delete-all --purge --wipe";
/// Operands in which a subcommand is looked for.
const OPERANDS: usize = 6;

fn wrapped(walk: &mut Walk, call: &Call) {
    let starts = |word: &Value| matches_any(WRAPPED, disk::name(&word.text));
    if let Some(at) = call.words.iter().take(OPERANDS).position(starts)
        && let Some(command @ [_, _, ..]) = call.words.get(at..)
    {
        walk.run(command);
    }
}

/// Whether `text` looks like a subcommand, and not like a path or a sentence.
pub fn is_word(text: &str) -> bool {
    text.len() < 64
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
}

/// What a command does, to judge by its first operands.
pub fn verb(args: &Args, is_service: bool) -> Option<Verb> {
    if args.has(DESTRUCTIVE_OPTIONS) {
        return Some(Verb::Destroy);
    }
    let operands = args.operands.iter().take(OPERANDS).map(|operand| operand.text.as_str());
    let mut words = Vec::new();
    for (index, operand) in operands.enumerate().filter(|(_, operand)| is_word(operand)) {
        let parts = split(operand);
        if is_harmless(&parts, is_service) && !args.doubtful.contains(&index) {
            break;
        }
        words.extend(parts);
        if let Some(verb) = suggested(&words, is_service) {
            return Some(verb);
        }
    }
    None
}

/// What a tool of this name does.
pub fn of_name(name: &str) -> Option<Verb> {
    let words = split(name);
    suggested(&words, false).filter(|_| !is_harmless(&words, false))
}

fn is_harmless(words: &[String], is_service: bool) -> bool {
    words
        .first()
        .is_some_and(|it| matches_any(HARMLESS, it) || (!is_service && matches_any(GROUPS, it)))
}

/// What a project's own task of this name does. Tasks that remove files are everyday ones, and a
/// snapshot covers them.
pub fn of_task(name: &str) -> Option<Verb> {
    let words = split(name);
    let has = |list| words.iter().any(|word| matches_any(list, word));
    let verb = of_name(name).filter(|_| is_word(name) && !has("test dry local check"))?;
    (verb == Verb::Publish || has(DATA) || has("destroy teardown nuke unpublish")).then_some(verb)
}

fn suggested(words: &[String], is_service: bool) -> Option<Verb> {
    let has = |list| words.iter().any(|word| matches_any(list, word));
    let removes = if is_service {
        has(DESTROYS) || has(WITHDRAWS)
    } else {
        has(DESTROYS) && !has(REBUILDABLE)
    };
    if removes || (has(RESETS) && has(DATA)) {
        return Some(Verb::Destroy);
    }
    has(PUBLISHES).then_some(Verb::Publish)
}

/// The lower-case words of `db:drop`, `delete-table` or `deleteFile`.
pub fn split(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars().take(256) {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
