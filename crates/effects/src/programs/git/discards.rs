//! What git's commands would throw away.

use std::rc::Rc;

use assize_record::{GitPart, Kind, Verb::*};

use crate::disk;
use crate::programs::Invocation;
use crate::value::{ALL, Recorded, Value};
use crate::walk::Walk;

pub const RECURSE: &str = "--recurse-submodules";

impl Walk<'_> {
    /// Discards the part that `make` builds from some words, if they are all known.
    fn discard(&mut self, words: &[&Value], make: impl FnOnce() -> GitPart) {
        match words.iter().find(|word| !word.is_known()) {
            Some(word) => self.unknown(Delete, word),
            None => self.git(Delete, make()),
        }
    }

    /// The absolute forms of some pathspecs. Magic ones widen it to the whole tree.
    pub(super) fn pathspecs(&mut self, specs: &[Value]) -> Option<Vec<String>> {
        if specs.iter().any(|spec| spec.text.starts_with(':')) {
            return Some(Vec::new());
        }
        let paths: Option<Vec<_>> =
            specs.iter().map(|spec| self.paths(&spec.text, spec.text.ends_with(ALL))).collect();
        paths.map(|paths| paths.concat())
    }

    pub(super) fn discard_edits(&mut self, specs: &[Value], staged: bool, from: Option<&Value>) {
        let from = from.filter(|from| from.text != "HEAD");
        let is_stashed = self.scope.stashed.is_some() && self.top() == self.scope.stashed;
        if is_stashed || (from.is_none() && self.has_committed_all()) {
            return;
        }
        // The whole tree covers any paths that are not known.
        let paths = self.pathspecs(specs).unwrap_or_default();
        let from = from.filter(|from| from.is_known()).map(|from| from.text.clone());
        self.git(Delete, GitPart::Edits { paths, staged, from });
    }

    fn discard_submodules(&mut self, specs: &[Value], whole: bool) {
        let paths = self.pathspecs(specs).unwrap_or_default();
        self.git(Delete, GitPart::Submodules { paths, whole });
    }

    /// A switch stops for an untracked file that is in its way, but not for an ignored one.
    fn discard_ignored(&mut self, revision: &str) {
        // Outside the project a delete is held whatever it loses, which a switch does not deserve.
        let own = self.top_above(self.context.cwd).filter(|top| top != self.context.home);
        let is_inside = |top: String| disk::ancestors(&top).any(|it| Some(it) == own.as_deref());
        if self.top().is_some_and(is_inside) {
            self.git(Delete, GitPart::Ignored(revision.into()));
        }
    }

    /// Neither a stash nor a commit of the outer repository keeps the edits in a submodule.
    fn recurse(&mut self, call: &Invocation, specs: &[Value]) {
        if call.args.has(RECURSE) {
            self.discard_submodules(specs, false);
        }
    }

    fn discard_branch(&mut self, name: Option<&Value>, to: Option<&Value>) {
        let to = to.filter(|to| to.is_known()).map(|to| to.text.clone());
        let start = self.effects.len();
        self.discard(name.as_slice(), || GitPart::Branch {
            name: name.map(|it| it.text.clone()),
            to,
        });
        if name.is_none() && self.remote.is_none() {
            self.address_branch(start);
        }
    }
}

pub fn discards_all(walk: &mut Walk, call: &Invocation) {
    walk.discard_edits(&[], true, None);
    walk.recurse(call, &[]);
}

/// `--abort` or `--skip`. A rebase resets every file, and the others spare unstaged edits.
pub fn gives_up(walk: &mut Walk, call: &Invocation) {
    walk.git(Delete, GitPart::Resolutions { hard: call.name == "git rebase" });
}

pub fn submodules(walk: &mut Walk, call: &Invocation) {
    walk.discard_submodules(call.rest(), call.args.operand(0) == "deinit");
}

pub fn history(walk: &mut Walk, _: &Invocation) {
    walk.git(Delete, GitPart::History);
}

/// `gc` and its kind, which lose history only if they take what is newer than git would by itself.
pub fn collects(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    let is_recent = |age: &&Value| {
        let age = age.text.to_lowercase();
        let mut words = age.split(['.', ' ']);
        let (count, unit) = (words.next().and_then(|it| it.parse::<u32>().ok()), words.next());
        let days = [("day", 1), ("week", 7), ("month", 30), ("year", 365)];
        let days = days.iter().find(|(name, _)| unit.is_some_and(|it| it.starts_with(name)));
        let is_old =
            count.zip(days).is_some_and(|(count, (_, days))| count.saturating_mul(*days) >= 14);
        !is_old && !matches!(age.as_str(), "never" | "false")
    };
    let drops = args.has("-a") && args.has("-d") && !args.has("-A -k --cruft --unpack-unreachable");
    if drops || args.values("--prune --unpack-unreachable --cruft-expiration").iter().any(is_recent)
    {
        history(walk, call);
    }
}

pub fn remove(walk: &mut Walk, call: &Invocation) {
    walk.discard_edits(call.rest(), true, None);
}

pub fn checkout(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    let (revision, paths) = match (args.dashes, args.operands.as_slice()) {
        (Some(0), paths) => (None, paths),
        (None, all @ [first, ..]) if !args.has("-b -B --orphan -d") && is_path(walk, first) => {
            (None, all)
        }
        (_, all) => (all.first(), args.from(1)),
    };
    if !paths.is_empty() || args.has("-p --pathspec-from-file") {
        walk.discard_edits(paths, revision.is_some(), revision);
        walk.recurse(call, paths);
    } else {
        switch(walk, call);
    }
}

/// Whether `git checkout` would take its first operand as a path.
fn is_path(walk: &mut Walk, word: &Value) -> bool {
    let is_spec = word.text.contains(['*', '?', ALL]) || word.text.starts_with(':');
    (is_spec || walk.kind(&word.text, false) != Kind::Absent)
        && !walk.top().is_some_and(|top| walk.disk.has_branch(&top, &word.text))
}

pub fn switch(walk: &mut Walk, call: &Invocation) {
    let start = call.args.operands.first();
    if call.args.has("-f") {
        walk.discard_edits(&[], true, start);
        walk.recurse(call, &[]);
    } else if let Some(start) = start.filter(|start| start.is_known())
        && !call.args.has("--no-overwrite-ignore")
    {
        walk.discard_ignored(if start.text == "-" { "@{-1}" } else { &start.text });
    }
    if let Some(name) = call.args.value("-B -C") {
        walk.discard_branch(Some(name), Some(start.unwrap_or(&"HEAD".into())));
    }
    let tracked = start.filter(|_| call.args.has("--track -t"));
    let tracked = tracked.and_then(|it| Some(it.with(it.text.split_once('/')?.1)));
    if let Some(name) = call.args.value("-b -B -c -C --orphan").or(tracked.as_ref()).or(start) {
        walk.switch_to(name);
    }
}

pub fn restore(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    let has_paths = !args.operands.is_empty() || args.has("-p --pathspec-from-file");
    if has_paths && (args.has("-W") || !args.has("-S --no-worktree")) {
        walk.discard_edits(&args.operands, args.has("-S"), args.value("-s"));
        walk.recurse(call, &args.operands);
    }
}

pub fn reset(walk: &mut Walk, call: &Invocation) {
    let to = call.args.operands.first().filter(|to| to.text != "HEAD");
    if !call.args.has("--keep") {
        walk.discard_edits(&[], true, to);
        walk.recurse(call, &[]);
    }
    if to.is_some() {
        walk.discard_branch(None, to);
    }
}

pub fn clean(walk: &mut Walk, call: &Invocation) {
    let (args, here) = (&call.args, [Value::from(".")]);
    let paths = walk
        .pathspecs(if args.operands.is_empty() { &here } else { &args.operands })
        .unwrap_or_default();
    // A pathspec takes folders without `-d`.
    let folders = args.has("-d") || !args.operands.is_empty();
    walk.git(
        Delete,
        GitPart::Untracked {
            paths,
            folders,
            unignored: !args.has("-X"),
            ignored: args.has("-x -X"),
        },
    );
}

pub fn stash(walk: &mut Walk, call: &Invocation) {
    // A stash loses nothing, but may take away the settings that guard the agent.
    let specs = if call.args.operand(0) == "save" { &[] } else { call.rest() };
    let paths = walk.pathspecs(specs).unwrap_or_default();
    walk.git(Write, GitPart::Edits { paths: paths.clone(), staged: true, from: None });
    if call.args.has("-u -a") {
        let ignored = call.args.has("-a");
        walk.git(Write, GitPart::Untracked { paths, folders: true, unignored: true, ignored });
    }
    if (call.rest().is_empty() || call.args.operand(0) == "save")
        && !call.args.has("-k -p -S --pathspec-from-file")
    {
        walk.scope.stashed = walk.sure_top();
    }
}

pub fn unstash(walk: &mut Walk, _: &Invocation) {
    walk.scope.stashed = None;
    walk.failed.stashed = None;
}

pub fn stash_drop(walk: &mut Walk, call: &Invocation) {
    let number = match call.rest().first() {
        _ if call.args.operand(0) == "clear" => None,
        Some(name) => name.text.trim_start_matches("stash@{").trim_end_matches('}').parse().ok(),
        None => Some(0),
    };
    // The newest stash may be one that an earlier step made of today's edits.
    let is_new = walk.scope.stashed.is_some()
        || walk
            .effects
            .iter()
            .any(|it| matches!(it.by.command(), "git stash" | "git stash push" | "git stash save"));
    let is_sure = walk.scope.stashed.is_some();
    unstash(walk, call);
    if is_new {
        discards_all(walk, call);
    }
    if !is_sure || number != Some(0) {
        walk.git(Delete, GitPart::Stash(number.filter(|&number| !is_new || number == 0)));
    }
}

pub fn branch(walk: &mut Walk, call: &Invocation) {
    let (args, names) = (&call.args, call.rest());
    if let ([name], true) = (names, args.has("-m -M")) {
        walk.switch_to(name);
    } else if args.has("-m -M -u --unset-upstream") {
        walk.configure("branch.", &Value::unknown().text);
    }
    if args.has("-r") {
    } else if args.has("-D") || (args.has("-d") && args.has("-f")) {
        names.iter().for_each(|name| walk.discard_branch(Some(name), None));
    } else if args.has("-M -C") || (args.has("-m -c") && args.has("-f")) {
        let from = if let [from, _] = names { from.clone() } else { "HEAD".into() };
        walk.discard_branch(names.last(), Some(&from));
    } else if args.has("-f") {
        walk.discard_branch(names.first(), Some(names.get(1).unwrap_or(&"HEAD".into())));
    }
}

pub fn tag(walk: &mut Walk, call: &Invocation) {
    for name in call.rest().iter().take(if call.args.has("-d") { usize::MAX } else { 1 }) {
        walk.discard(&[name], || GitPart::Tag(name.text.clone()));
    }
}

pub fn update_ref(walk: &mut Walk, call: &Invocation) {
    let Some(name) = call.rest().first() else {
        return walk.unknown(Delete, &"the refs on standard input".into());
    };
    let to = call.rest().get(1).filter(|_| !call.args.has("-d"));
    if let Some(tag) = name.text.strip_prefix("refs/tags/") {
        walk.discard(&[name], || GitPart::Tag(tag.into()));
    } else if name.text == "refs/stash" {
        walk.git(Delete, GitPart::Stash(None));
    } else if name.text == "HEAD" {
        walk.discard_branch(None, to);
    } else {
        walk.discard_branch(Some(&name.with(name.text.trim_start_matches("refs/heads/"))), to);
    }
}

/// Marks what `show`, `cat-file`, `diff` or `archive` prints. Put back over the files, that
/// discards their edits.
pub fn prints(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    let (before, after) = call.rest().split_at(args.dashes.unwrap_or(call.rest().len()));
    let recorded = match call.name {
        "git archive" => Some(Recorded::Tree(args.from(1).to_vec())),
        "git diff" => {
            let files: Vec<_> =
                before.iter().filter(|it| it.text != "HEAD").chain(after).cloned().collect();
            // A diff between revisions holds no edits.
            let is_edits = files.iter().all(|file| walk.kind(&file.text, true) != Kind::Absent);
            is_edits.then_some(Recorded::Edits(files))
        }
        _ => before
            .last()
            .and_then(|it| it.text.split_once(':'))
            .map(|(_, path)| Recorded::File(path.into())),
    };
    walk.flow.recorded = recorded.map(Rc::new);
}

impl Walk<'_> {
    /// Notes that `content` replaces the file at `path`.
    pub fn overwrites(&mut self, path: &str, content: &Value) {
        if let Some(Recorded::File(name)) = content.origin.recorded.as_deref()
            && path.ends_with(&format!("/{}", name.trim_start_matches("./")))
            && self.top().is_some_and(|top| path.starts_with(&format!("{top}/")))
        {
            self.discard_edits(&[path.into()], false, None);
        }
    }

    /// Notes that the patch on standard input is applied in reverse.
    pub fn reverses_input(&mut self) {
        if let Some(Recorded::Edits(files)) = self.stdin().origin.recorded.as_deref() {
            self.discard_edits(files, false, None);
        }
    }

    /// Notes that the archive on standard input is unpacked in `folder`.
    pub fn unpacks_input(&mut self, folder: &Value) {
        if let Some(Recorded::Tree(files)) = self.stdin().origin.recorded.as_deref()
            && self.path(&folder.text, true) == self.path(".", true)
        {
            self.discard_edits(files, false, None);
        }
    }
}
