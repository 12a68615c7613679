//! What a session has done itself, as its receipts show.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use assize_kernel::{Filed, Tag};
use assize_record::body::{Authority, Judgment, Receipt};
use assize_record::error::Result;
use assize_record::{Action, Case, Change, ChangeKind, Hash, Kind, Observed, Step, Target, Verb};
use assize_snapshot::{Subject, Window, is_database_name};
use assize_workspace::look::{OwnWork, added_lines, committed};
use assize_workspace::paths;

use super::Looker;
use crate::site::root;

/// How many of a session's receipts are searched. What it did before those counts as anyone's.
const RECEIPTS: usize = 2_000;
/// How many of its actions are taken to have run at one time.
const AT_ONCE: usize = 16;
/// How many of the files that one action read are taken for what it may have copied.
const SOURCES: usize = 32;
/// Git's commands that put work into the files which the session need not have written.
const BRINGING: &[&str] =
    &["stash", "merge", "pull", "rebase", "cherry-pick", "am", "apply", "read-tree"];

/// The record of one session.
#[derive(Default)]
pub(crate) struct SessionWork {
    /// Its changes to each path or ref, oldest first.
    edits: HashMap<PathBuf, Vec<Edit>>,
    /// Its receipts, oldest first, without their changes.
    receipts: Vec<Filed<Receipt>>,
    /// The files that an action read, by the snapshot after it.
    sources: HashMap<Hash, Vec<PathBuf>>,
    /// The paths that an action which also ran git wrote to, each with the place of its verdict. No
    /// snapshot has what it stashed, or left on another branch.
    unseen: Vec<(String, u64)>,
}

#[derive(Clone, Copy)]
struct Edit {
    window: Window,
    kind: ChangeKind,
    /// It may be another's work, or have only moved that.
    is_borrowed: bool,
}

fn brings_work(Observed { effect, .. }: &Observed) -> bool {
    let is_bringing = effect.by.git_command().is_some_and(|name| BRINGING.contains(&name));
    matches!(effect.target, Target::Git { .. })
        && (effect.verb == Verb::Delete || effect.verb == Verb::Write && is_bringing)
}

impl Looker<'_> {
    /// Where the record cannot be read, nothing counts as the session's own.
    fn work(&self) -> &SessionWork {
        self.own_work.get_or_init(|| self.read_work().unwrap_or_default())
    }

    fn edits(&self, path: &Path) -> &[Edit] {
        self.work().edits.get(path).map_or(&[], Vec::as_slice)
    }

    /// The last of `edits` and those that lead up to it with nobody else's work between, newest first.
    /// It passes over borrowed ones that came back to where they began, as a stash and its pop do.
    fn unbroken<'e>(&'e self, path: &'e Path, mut edits: &'e [Edit]) -> impl Iterator<Item = Edit> {
        let is_same = |one, other| {
            let timeline = self.store.timeline();
            one == other
                || timeline
                    .and_then(|it| it.is_same(&Subject::Path(path.into()), one, other))
                    .unwrap_or(false)
        };
        let mut state = edits.last().map(|it| it.window.after);
        std::iter::from_fn(move || {
            let (edit, earlier) =
                edits.split_at(edits.iter().rposition(|it| !it.is_borrowed)? + 1).0.split_last()?;
            is_same(edit.window.after, state.take()?).then_some(())?;
            (edits, state) = (earlier, Some(edit.window.before));
            Some(*edit)
        })
    }

    /// The same, up to the file as it is now.
    fn unbroken_to_now<'e>(&'e self, path: &'e Path) -> impl Iterator<Item = Edit> {
        let edits = self.edits(path);
        let is_as_left =
            |last: &Edit| self.store.unchanged_since(last.window.after, path).unwrap_or(false);
        self.unbroken(path, if edits.last().is_some_and(is_as_left) { edits } else { &[] })
    }

    /// Whether `window` copied another's file to `path`, and neither that file nor git has most of it now.
    fn is_last_copy(&self, path: &Path, window: Window) -> bool {
        let mut sources = self.work().sources.get(&window.after).into_iter().flatten();
        sources.any(|source| {
            let read = |snapshot, path| self.store.read(snapshot, path).ok().flatten();
            let is_gone = |copy: Vec<u8>| {
                let kept = [std::fs::read(source).ok(), committed(source, copy.len() as u64 * 4)];
                let kept = Vec::from_iter(kept.into_iter().flatten()).join(&b'\n');
                added_lines(&kept, &copy).len() * 2 > added_lines(b"", &copy).len()
            };
            !self.began(source)
                && !self.store.unchanged_since(window.before, source).unwrap_or(false)
                && read(window.before, source)
                    .filter(|it| Some(it) == read(window.after, path).as_ref())
                    .is_some_and(is_gone)
        })
    }

    /// Whether the session put `path` where there was nothing, whatever has been put in it since.
    pub(super) fn began(&self, path: &Path) -> bool {
        let mut edits =
            self.edits(path).iter().rev().skip_while(|it| it.kind == ChangeKind::Modified);
        edits.next().is_some_and(|it| it.kind == ChangeKind::Created && !it.is_borrowed)
    }

    /// Whether an action of the session that `fits` ran in this second of Unix time.
    pub(super) fn ran_at(&self, second: i64, fits: impl Fn(&Case, &Receipt) -> bool) -> bool {
        let later = self.work().receipts.iter().filter(|it| it.time.as_second() >= second);
        later.take(AT_ONCE).any(|receipt| {
            let verdict = self.runner.journal().get::<Judgment>(receipt.body.action).ok().flatten();
            verdict.is_some_and(|it| {
                it.time.as_second() <= second && fits(&it.body.case, &receipt.body)
            })
        })
    }

    fn read_work(&self) -> Result<SessionWork> {
        let (journal, root) = (self.runner.journal(), root(self.site)?);
        let mut work = SessionWork::default();
        for mut receipt in
            journal.newest::<Receipt>(Tag::Session(self.session), RECEIPTS)?.into_iter().rev()
        {
            let changes = std::mem::take(&mut receipt.body.changes);
            if receipt.body.reported_by != self.runner.machine().name {
                continue;
            }
            if receipt.body.changed > 0
                && let Some(verdict) = journal.get::<Judgment>(receipt.body.action)?
            {
                let effects = || verdict.body.case.effects.iter().map(|it| &it.effect);
                if effects().any(|it| it.by.git_command().is_some()) {
                    let written = effects().filter(|it| {
                        it.verb == Verb::Write && matches!(it.target, Target::Path(_))
                    });
                    work.unseen.extend(written.map(|it| (it.target.to_string(), verdict.seq)));
                }
                self.add_edits(&mut work, &root, (&verdict.body.case, &receipt.body), changes);
            }
            work.receipts.extend(receipt.body.ending.was_seen().then_some(receipt));
        }
        Ok(work)
    }

    fn add_edits(
        &self,
        work: &mut SessionWork,
        root: &str,
        (case, receipt): (&Case, &Receipt),
        mut changes: Vec<Change>,
    ) {
        let Receipt { snapshots: Some([before, after]), changed, traced, .. } = *receipt else {
            return;
        };
        let window = Window { before, after };
        if traced
            && changed > changes.len() as u64
            && let Ok(all) = self.store.changes(window)
        {
            let change = |it: assize_snapshot::Difference| Change {
                path: it.name,
                kind: it.kind,
                foreseen: false,
                rows: None,
            };
            changes = all.into_iter().map(change).collect();
        }
        let is_ref = |change: &Change| change.path.starts_with("git:");
        let path = |change: &Change| match is_ref(change) {
            true => PathBuf::from(&change.path),
            false => Path::new(&case.workspace).join(&change.path),
        };
        let is_own = |edits: &Vec<Edit>| {
            edits.first().is_some_and(|it| it.kind == ChangeKind::Created)
                && edits.iter().all(|it| !it.is_borrowed)
        };
        // If it deleted someone else's file, any file that it wrote may be that one, moved.
        let moves = changed > changes.len() as u64
            || changes.iter().any(|change| {
                change.kind == ChangeKind::Deleted
                    && !is_database_name(&change.path)
                    && !is_ref(change)
                    && !work.edits.get(&path(change)).is_some_and(is_own)
            });
        let has = |verb| case.effects.iter().filter(move |it| it.effect.verb == verb);
        let read = has(Verb::Read).filter(|it| it.facts.kind == Kind::File);
        work.sources.insert(
            after,
            read.filter_map(|it| Some(it.effect.target.path()?.into())).take(SOURCES).collect(),
        );
        // A script may run git too, which only its refs show.
        let switches = case
            .effects
            .iter()
            .any(|it| matches!(it.effect.by.git_command(), Some("switch" | "checkout")));
        let shows_git = |it: &Change| {
            is_ref(it) && (it.path.ends_with("refs/stash") || it.path == "git:HEAD" && !switches)
        };
        let brings = case.effects.iter().any(brings_work) || changes.iter().any(shows_git);
        let prints_old = has(Verb::Read)
            .any(|it| matches!(it.effect.by.git_command(), Some("show" | "cat-file")));
        let is_alone =
            receipt.overlaps.is_empty() && receipt.ending.was_seen() && case.workspace == root;
        // Another agent may be at work in a linked worktree or a submodule.
        let is_apart = |path: &Path| {
            let inner = path.ancestors().take_while(|up| *up != Path::new(root));
            inner.skip(1).any(|folder| folder.join(".git").is_file())
        };
        for change in &changes {
            let (path, kind) = (path(change), change.kind);
            // With no sandbox, a person may have edited the file while the call was open.
            let is_sure = || {
                let was_brief = receipt.ending.was_seen() && receipt.authority == Authority::Gate;
                kind != ChangeKind::Modified
                    || is_ref(change)
                    || was_brief && names(case, &path)
                    || work.edits.get(&path).is_some_and(is_own)
            };
            let is_its = traced || (change.foreseen || is_alone && !is_apart(&path)) && is_sure();
            let is_brought = (prints_old || brings && !names(case, &path))
                && !is_ref(change)
                && !paths::in_git(&path);
            let may_be_moved = || has(Verb::Move).next().is_some() || !names(case, &path);
            let is_borrowed =
                !is_its || is_brought || moves && kind != ChangeKind::Deleted && may_be_moved();
            work.edits.entry(path).or_default().push(Edit { window, kind, is_borrowed });
        }
    }
}

/// Whether the text of an action writes to `path`, or to a folder that it makes above that.
fn names(case: &Case, path: &Path) -> bool {
    case.effects.iter().any(|Observed { effect, facts }| {
        let is_it = |it: &String| {
            path == Path::new(it) || facts.kind == Kind::Absent && path.starts_with(it)
        };
        effect.verb == Verb::Write && matches!(&effect.target, Target::Path(it) if is_it(it))
    })
}

impl OwnWork for Looker<'_> {
    fn made(&self, path: &Path) -> bool {
        let first = self.unbroken_to_now(path).find(|edit| edit.kind == ChangeKind::Created);
        first.is_some_and(|edit| !self.is_last_copy(path, edit.window))
    }

    fn edited(&self, path: &Path, safe: &dyn Fn(&[u8]) -> bool) -> bool {
        let old = |edit: Edit| self.store.read(edit.window.before, path).ok().flatten();
        self.unbroken_to_now(path).any(|edit| old(edit).is_some_and(|it| safe(&it)))
    }

    fn wrote(&self, inside: &Path, mut lines: HashSet<&[u8]>) -> bool {
        let end = [b"/", inside.as_os_str().as_bytes()].concat();
        let files =
            self.work().edits.iter().filter(|it| it.0.as_os_str().as_bytes().ends_with(&end));
        for (_, seq) in self.work().unseen.iter().filter(|it| it.0.as_bytes().ends_with(&end)) {
            let action = self.runner.journal().attachment(*seq, "action").ok().flatten();
            let action = action.and_then(|it| serde_json::from_str::<Action>(&it).ok());
            for step in action.iter().flat_map(|it| &it.steps) {
                let Step::Run(command) = step else { continue };
                lines.retain(|line| !str::from_utf8(line).is_ok_and(|it| command.contains(it)));
            }
        }
        let mut edits =
            files.flat_map(|(path, edits)| edits.iter().rev().map(move |edit| (path, edit)));
        lines.is_empty()
            || edits.any(|(path, Edit { window, kind, is_borrowed, .. })| {
                let read = |snapshot| self.store.read(snapshot, path).ok().flatten();
                let old = || {
                    if *kind == ChangeKind::Created {
                        Some(Vec::new())
                    } else {
                        read(window.before)
                    }
                };
                if let Some((old, new)) =
                    (!is_borrowed).then(|| old().zip(read(window.after))).flatten()
                {
                    let added = added_lines(&old, &new);
                    lines.retain(|line| !added.contains(line));
                }
                lines.is_empty()
            })
    }

    fn made_ref(&self, name: &str) -> bool {
        self.began(format!("git:{name}").as_ref())
    }

    fn acted_at(&self, second: i64) -> bool {
        self.ran_at(second, |_, _| true)
    }
}
