//! Whether earlier steps of the action have committed every edit, so that a discard finds none.

use super::changes;
use crate::programs::Invocation;
use crate::walk::Walk;

/// Notes in the shell's scope, which hold only where the step has succeeded. No shell variable can
/// have these names.
const ADDED: &str = "git.added";
const COMMITTED: &str = "git.committed";

/// The steps that neither edit a tracked file nor take back what is staged or committed.
const KEEP_ALL: &[&str] = &["git add", "git stage", "git commit", "git push", "git fetch"];

impl Walk<'_> {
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
    let takes_all = call.args.has("-a") || walk.still_holds(ADDED);
    if takes_all && call.rest().is_empty() && !call.args.has(NOT_ALL) {
        walk.note(COMMITTED);
    }
}
