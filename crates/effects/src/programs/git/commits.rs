//! What a commit takes, and whether earlier steps of the action have committed every edit, so that a
//! discard finds none.

use assize_record::{Address, Effect, GitLookup, GitStage, Target, Verb};

use super::changes;
use crate::programs::Invocation;
use crate::walk::Walk;

/// Notes in the shell's scope, which hold only where the step has succeeded. No shell variable can
/// have these names.
const ADDED: &str = "git.added";
const COMMITTED: &str = "git.committed";

/// The steps that neither edit a tracked file nor take back what is staged or committed.
const KEEP_ALL: &[&str] = &["git add", "git stage", "git commit", "git push", "git fetch"];

/// The subcommands after which the index may no longer hold what it does now.
const UNSTAGE: &[&str] = &["rm", "reset", "restore", "stash", "checkout", "switch"];

impl Walk<'_> {
    /// Has the last write to the repository say which files it takes. It does not where an earlier
    /// step may have changed that, and then the push finds what is in them.
    pub fn stages(&mut self, stage: GitStage) {
        let changes_choice = |it: &Effect| {
            let is_rules = |path: &str| path.ends_with("/.gitignore") || path.ends_with("/exclude");
            it.verb.changes_files()
                && (it.target.path().is_some_and(is_rules)
                    || it.by.git_command().is_some_and(|name| UNSTAGE.contains(&name)))
        };
        let is_write =
            |it: &Effect| it.verb == Verb::Write && matches!(it.target, Target::Git { .. });
        if let Some(start) = self.effects.iter().rposition(is_write)
            && self.remote.is_none()
            && !self.effects.iter().any(changes_choice)
        {
            let git =
                Some(self.git_address(vec![GitLookup::Stage(stage)], &mut Default::default()));
            self.set_address(start, is_write, &Address { git, ..Address::default() });
        }
    }

    pub(super) fn has_committed_all(&mut self) -> bool {
        self.still_holds(COMMITTED)
    }

    /// Notes `what` of this repository, as of the effects so far.
    fn note(&mut self, what: &str) {
        if let Some(top) = self.sure_top() {
            self.set(what, vec![format!("{} {top}", self.effects.len()).into()]);
        }
    }

    /// Whether `what` was noted of this repository, and no step since can have undone it.
    fn still_holds(&mut self, what: &str) -> bool {
        // It is hollow where the step may have failed.
        let note = self.scalar(what).filter(|note| !note.hollow);
        let (Some(note), Some(top)) = (note, self.sure_top()) else { return false };
        let count = note.text.split_once(' ').filter(|(_, noted)| *noted == top);
        let since = count.and_then(|(count, _)| self.effects.get(count.parse::<usize>().ok()?..));
        since.is_some_and(|effects| {
            let acts = effects.iter().filter(|it| !it.verb.only_reads());
            let mut others = acts.filter(|it| !it.by.is_directly(KEEP_ALL));
            // The step that asks has noted one write of its own.
            others.clone().filter(|it| it.verb.changes_files()).count() <= 1
                && others.all(|it| it.by.is_directly(&[&self.by]))
        })
    }
}

pub fn add(walk: &mut Walk, call: &Invocation) {
    changes(walk, call);
    if !call.args.has("-n -N --refresh") && (call.args.has("-A -u") || !call.rest().is_empty()) {
        let (untracked, ignored) = (!call.args.has("-u"), call.args.has("-f"));
        // Of paths that are not known, the commit or the push will tell.
        let edits = walk.pathspecs(call.rest());
        walk.stages(GitStage { staged: false, edits, untracked, ignored });
    }
    let takes_all = match call.rest() {
        [] => call.args.has("-A -u"),
        [path] => path.text == ":/" || walk.path(&path.text, false) == walk.top(),
        _ => false,
    };
    if takes_all && !call.args.has("-n -p -i -e -N --refresh --pathspec-from-file") {
        walk.note(ADDED);
    }
}

pub fn commit(walk: &mut Walk, call: &Invocation) {
    const NOT_ALL: &str = "--dry-run --short --porcelain --long -z -p --interactive -o --fixup \
        --pathspec-from-file";
    if !call.args.has("--dry-run") {
        let takes_edits = call.args.has("-a") || !call.rest().is_empty();
        let edits = walk.pathspecs(call.rest()).filter(|_| takes_edits);
        // An earlier `git add` may stage a mended file over what is staged now.
        let is_restaged = walk.effects.iter().any(|it| it.by.git_command() == Some("add"));
        walk.stages(GitStage {
            staged: !takes_edits && !is_restaged,
            edits,
            ..GitStage::default()
        });
    }
    let takes_all = call.args.has("-a") || walk.still_holds(ADDED);
    if takes_all && call.rest().is_empty() && !call.args.has(NOT_ALL) {
        walk.note(COMMITTED);
    }
}
