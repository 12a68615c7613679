//! What a push asks for, and how earlier steps change what it means.

use assize_record::{
    Address, Destination, Effect, GitAddress, GitLookup, GitPart, GitPush, Kind, Target, Verb,
};

use super::setting;
use crate::disk;
use crate::programs::Invocation;
use crate::value::{self, ANY, Value};
use crate::walk::Walk;
use crate::wildcard::matches_any;

/// The commands that print the name of the branch that is checked out.
const PRINT_BRANCH: &[&str] = &[
    "git branch --show-current",
    "git rev-parse --abbrev-ref HEAD",
    "git symbolic-ref --short HEAD",
];
/// The subcommands that change a repository and move none of its branches.
const MOVE_NOTHING: &str = "switch checkout add stage restore rm mv clean stash config remote push";
/// The commands that can move a remote-tracking ref to what others have pushed.
const FETCHING: &[&str] = &[
    "git fetch",
    "git pull",
    "git remote update",
    "git remote add",
    "git update-ref",
    "git maintenance",
    "git submodule",
    "git subtree",
    "gh repo sync",
    "gh pr checkout",
    "gh pr merge",
    "glab mr checkout",
];
/// Variables with which git would read other settings than those that are looked at.
const OTHER_SETTINGS: &[&str] = &[
    "HOME",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_PARAMETERS",
];

impl Walk<'_> {
    /// Notes that later steps find this repository on the branch `name`.
    pub fn switch_to(&mut self, name: &Value) {
        let name = if name.text == "-" { &Value::unknown() } else { name };
        self.choose_in_repository("branch", &name.text);
    }

    /// Notes that later steps find `key` set to `value` in this repository.
    pub(super) fn configure(&mut self, key: &str, value: &str) {
        self.choose_in_repository("config", &format!("{key}={value}"));
    }

    fn choose_in_repository(&mut self, setting: &str, value: &str) {
        let top = self.top().unwrap_or_default();
        self.note_value(&format!("git {setting} in {top}"), "", value);
    }

    /// What to ask the repository that the shell is in. What is not known of it goes in `known`.
    pub fn git_address(&mut self, lookups: Vec<GitLookup>, known: &mut Destination) -> GitAddress {
        let folders = self.paths(".", true).unwrap_or_default();
        let folders = Vec::from_iter(folders.iter().filter_map(|it| self.disk.today(it)));
        if folders.is_empty() {
            known.add_unknown("repository");
        }
        let top = self.top().unwrap_or_default();
        let switched = self.chosen(&format!("git branch in {top}"), "");
        let (names, unknown): (Vec<_>, Vec<_>) =
            switched.values.into_iter().partition(|name| value::is_known(name));
        let stays = (!switched.sure || names.is_empty()).then_some(None);
        if !unknown.is_empty() && !matches!(*lookups, [GitLookup::Remote(_)]) {
            known.add_unknown("checked-out branch");
        }
        let config = self.all_chosen(&format!("git config in {top}"));
        if !OTHER_SETTINGS.iter().all(|name| self.inherits(name)) {
            known.add_unknown("git's settings");
        }
        let branches = names.into_iter().map(Some).chain(stays).collect();
        GitAddress { folders, branches, config, lookups }
    }

    /// Has the effects from `start` on name the branch that is checked out.
    pub(super) fn address_branch(&mut self, start: usize) {
        let mut known = Destination::default();
        let git = Some(self.git_address(vec![GitLookup::Branch], &mut known));
        self.set_address(start, |_| true, &Address { known, git, ..Address::default() });
    }

    /// For the effects of a loop, from `start` on: a fetch in one turn comes before the next push.
    pub fn renew_leases(&mut self, start: usize) {
        let effects = self.effects.get_mut(start..).unwrap_or_default();
        if !effects.iter().any(renews_lease) {
            return;
        }
        let asked = effects.iter_mut().filter_map(|it| it.address.as_mut()?.git.as_mut());
        for lookup in asked.flat_map(|git| &mut git.lookups) {
            if let GitLookup::Push(push) = lookup {
                push.leased = false;
            }
        }
    }

    /// Hands the settings of `git -c` to the effects from `start` on.
    pub(super) fn override_config(&mut self, start: usize, call: &Invocation) {
        let from_variables = call.args.values("--config-env").into_iter();
        let from_variables = from_variables.map(|it| format!("{}{ANY}", it.text));
        let given = call.args.values("-c").into_iter().map(|it| it.text.clone());
        let given = Vec::from_iter(given.chain(from_variables));
        let addresses =
            self.effects.iter_mut().skip(start).filter_map(|it| it.address.as_deref_mut());
        for Address { known, git, .. } in addresses {
            let Some(git) = git else { continue };
            git.config.extend(given.iter().cloned());
            let picks_refs = |it: &String| {
                matches_any(&format!("remote.* branch.* push.* url.* include* {ANY}*"), it)
            };
            if git.config.iter().any(|it| !value::is_known(it) && picks_refs(it)) {
                known.add_unknown("git's settings");
            }
            git.config.retain(|it| value::is_known(it));
        }
    }
}

pub fn push(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    if args.has("-n") {
        return;
    }
    let earlier = Vec::from_iter(walk.effects.iter().filter_map(moves_refs));
    // `--force-with-lease=REF:COMMIT` expects that commit, whatever was fetched.
    let leases = args.values("--force-with-lease");
    let is_renewed = walk.effects.iter().any(renews_lease)
        || leases.iter().any(|lease| lease.text.contains([':', ANY]));
    let mut known = Destination::default();
    let remote = call.rest().first().or(args.value("--repo"));
    if remote.is_some_and(|remote| !remote.is_known()) {
        known.add_unknown("remote");
    }
    let push = GitPush {
        remote: remote.filter(|it| it.is_known()).map(|it| it.text.clone()),
        refspecs: refspecs(call, &mut known),
        force: args.has("-f --force-with-lease"),
        leased: args.has("--force-with-lease") && !args.has("-f") && !is_renewed,
        mirror: args.has("--mirror"),
        prune: args.has("--prune"),
        follows_changes: !earlier.is_empty(),
    };
    let overwrites = push.force
        || args.has("-d --mirror --prune")
        || call.rest().iter().any(|spec| spec.text.starts_with(['+', ':']) && spec.text.len() > 1);
    walk.git(Verb::Write, GitPart::Repository);
    write_if_local(walk, call);
    let start = walk.effects.len();
    walk.does(if overwrites { Verb::Destroy } else { Verb::Push }, call);
    if walk.remote.is_none() {
        let git = Some(walk.git_address(vec![GitLookup::Push(push)], &mut known));
        walk.set_address(
            start,
            |it| it.verb != Verb::Execute,
            &Address { known, git, ..Address::default() },
        );
    }
}

/// Whether a lease no longer protects the commits of others after `effect`.
fn renews_lease(effect: &Effect) -> bool {
    FETCHING.iter().any(|command| effect.by.command().starts_with(command))
}

/// The subcommand behind `effect`, if it may move a ref.
fn moves_refs(effect: &Effect) -> Option<&str> {
    let name = effect.by.git_command()?;
    let Target::Git { part, .. } = &effect.target else { return None };
    let moves = matches!(part, GitPart::Branch { .. }) || !matches_any(MOVE_NOTHING, name);
    (moves && !effect.verb.only_reads()).then_some(name)
}

fn refspecs(call: &Invocation, known: &mut Destination) -> Vec<String> {
    let mut refspecs = Vec::new();
    let mut words = call.args.from(1).iter();
    while let Some(word) = words.next() {
        let tag = (word.text == "tag").then(|| words.next()).flatten();
        let text = tag.map_or_else(|| word.text.clone(), |tag| format!("refs/tags/{}", tag.text));
        let source = word.source.as_deref().unwrap_or_default().trim_matches(['"', '+']);
        let command = source.trim_start_matches("$(").trim_matches(['`', ')']);
        if !value::is_known(&text) && !PRINT_BRANCH.contains(&command) {
            known.add_unknown("ref");
        }
        // What is not known is most often the current branch, so the approval is bound to that too.
        let plus = if text.starts_with('+') { "+" } else { "" };
        let text = if value::is_known(&text) { text } else { format!("{plus}HEAD") };
        refspecs.push(if call.args.has("-d") { format!(":{text}") } else { text });
    }
    for (option, refs) in [("--all", "refs/heads/*"), ("--tags", "refs/tags/*")] {
        refspecs.extend(call.args.has(option).then(|| format!("{refs}:{refs}")));
    }
    refspecs
}

/// For a command after which another branch is checked out, and no word says which.
pub fn switches_somewhere(walk: &mut Walk, _: &Invocation) {
    walk.switch_to(&Value::unknown());
}

/// `git symbolic-ref HEAD REF` switches the branch, and leaves the files.
pub fn points_head(walk: &mut Walk, call: &Invocation) {
    if let [name, to] = call.rest()
        && (name.text == "HEAD" || !name.is_known())
    {
        let branch = to.text.strip_prefix("refs/heads/").filter(|_| name.is_known());
        walk.switch_to(&branch.map_or_else(Value::unknown, Value::from));
    }
}

/// A push by one of git's extensions, whose refs are not worked out.
pub fn uploads(walk: &mut Walk, call: &Invocation) {
    let start = walk.effects.len();
    walk.does(Verb::Push, call);
    walk.set_address(start, |it| it.verb == Verb::Push, &Address::default());
}

/// `git rebase UPSTREAM BRANCH` first switches to the branch.
pub fn rebases(walk: &mut Walk, call: &Invocation) {
    call.args.from(1).iter().take(1).for_each(|branch| walk.switch_to(branch));
}

/// Remembers where `git remote add` or `set-url` points, for the steps after it.
pub fn remember_remote(walk: &mut Walk, call: &Invocation) {
    if let [name, url] = call.rest() {
        walk.set(&format!("remote.{}", name.text), vec![url.clone()]);
        let key = if call.args.has("--push") { "pushurl" } else { "url" };
        let key = format!("remote.{}.{key}", name.text);
        if !call.args.has("--add") {
            walk.configure(&key, "");
        }
        walk.configure(&key, &url.text);
    }
}

/// Notes the write that a push makes, if its remote is a repository on this machine.
fn write_if_local(walk: &mut Walk, call: &Invocation) {
    let Some(top) = walk.top() else { return };
    let given = call.rest().first().or(call.args.value("--repo"));
    let name = given.map_or("origin", |name| &name.text);
    let section = format!("remote \"{name}\"");
    let url = walk.scalar(&format!("remote.{name}")).map(|url| url.text);
    let url =
        url.or_else(|| ["pushurl", "url"].iter().find_map(|key| setting(walk, &section, key)));
    let url = url.as_deref().unwrap_or(name);
    let path = walk.tilde(url.strip_prefix("file://").unwrap_or(url)).text;
    let path = if path.starts_with('/') { path } else { disk::join(&top, &path) };
    // Git tries these endings in turn.
    let mut folders = ["/.git", "", ".git"].into_iter().map(|ending| format!("{path}{ending}"));
    if let Some(folder) = folders.find(|it| walk.kind(&disk::join(it, "HEAD"), true) == Kind::File)
    {
        walk.touch(Verb::Write, &folder.into());
    }
}
