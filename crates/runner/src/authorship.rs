//! Whose work a change is, where no sandbox saw the action and others were at work at the same time.
//!
//! A snapshot cannot tell who wrote. So each change in an action's window is set beside the
//! windows and effects of the actions that ran meanwhile, in any workspace, and goes to the one
//! with the better claim.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use assize_kernel::{Filed, Journal, Tag, tagged};
use assize_ledger::Query;
use assize_record::body::{Receipt, Start};
use assize_record::error::Result;
use assize_record::{ChangeKind, Effect, Ending, GitPart, Hash, Observed, Place, Target, Verb};
use assize_snapshot::{self as snapshot, Difference, Share, Store, Subject, Window, Worktree};
use assize_workspace::paths::{LOGS, in_git, is_named as is_named_as};

use crate::databases::is_statement;

/// Why a change in an action's window is not taken for its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Author {
    /// It is this action's.
    Other(Hash),
    /// It is as likely to be this action's.
    Perhaps(Hash),
    /// It was made in another worktree, by nobody known.
    Worktree,
    /// It cannot be this action's: the sandbox saw that, or the action runs no code.
    Nobody,
}

/// The changes in an action's window, by author.
pub(crate) struct Authorship {
    pub window: Window,
    pub own: Vec<Difference>,
    pub others: Vec<(Difference, Author)>,
    /// For a traced action, the window that holds the changes of others.
    pub wider: Option<Window>,
    /// What the person has asked to leave out.
    pub excepted: BTreeSet<Subject>,
}

impl Authorship {
    pub fn of(window: Window, own: Vec<Difference>) -> Self {
        Self { window, own, others: Vec::new(), wider: None, excepted: BTreeSet::new() }
    }

    /// Leaves out the changes at or below `paths`.
    pub fn except(&mut self, paths: &[PathBuf]) {
        let left = self.own.extract_if(.., |change| !paths.is_empty() && change.is_among(paths));
        self.excepted.extend(left.map(|change| change.subject));
    }

    /// Its windows without the changes of others.
    pub fn shares(&self) -> impl Iterator<Item = Share> {
        let others = || self.others.iter().map(|(change, _)| &change.subject);
        let except = || others().chain(&self.excepted).cloned().collect();
        let own = Share {
            window: self.window,
            except: self.wider.map_or_else(except, |_| self.excepted.clone()),
        };
        self.wider.map(|window| Share { window, except: except() }).into_iter().chain([own])
    }

    /// Counts the changes that are `taken` as the action's own after all.
    pub fn take(&mut self, taken: impl Fn(&Difference, &Author) -> bool) {
        let changes = self.others.extract_if(.., |(change, author)| taken(change, author));
        self.own.extend(changes.map(|(change, _)| change));
    }
}

/// An action, between two places in the ledger.
struct Activity {
    id: Hash,
    start: Start,
    from: u64,
    /// None while it runs.
    to: Option<u64>,
    effects: Vec<Observed>,
    /// What changed in its windows.
    changed: BTreeSet<Subject>,
    /// The sandbox saw that it made all of those.
    traced: bool,
}

/// How good an action's claim to a change is. The fields count in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    /// It worked in the worktree that the change belongs to, or named the change.
    reaches: bool,
    /// How closely it named the change, if it did.
    closeness: Option<usize>,
    /// It runs something that can change what it does not name.
    could: bool,
}

/// Sorts the `changes` in the `window` of the action that began at `start`, by author. It ended
/// with the receipt `end`, unless that is now. The actions in `along` count as one with it.
pub fn authorship(
    journal: Journal<'_>,
    store: &Store,
    (start, effects, end): (&Filed<Start>, &[Observed], Option<&Filed<Receipt>>),
    window: Window,
    changes: Vec<Difference>,
    along: &HashSet<Hash>,
) -> Result<Authorship> {
    let mut sorted = Authorship::of(window, Vec::new());
    if changes.is_empty() {
        return Ok(sorted);
    }
    let to = end.map(|end| end_of(journal, start, end)).transpose()?;
    let ours = Activity { to, ..activity_of(start, effects.into()) };
    let worktrees = store.worktrees(window)?;
    let mut rivals = Vec::new();
    for other in meanwhile(journal, &ours, &neighbours(&ours.start, &worktrees, &changes), along)? {
        if shares_files(&ours.start, &other.body) {
            rivals.extend(rival_of(journal, store, &ours, &other)?);
        }
    }
    // Backwards, so that a new folder comes after what is in it.
    let mut holding = BTreeMap::<PathBuf, Author>::new();
    for change in changes.into_iter().rev() {
        let new_folder = change.folder && change.kind == ChangeKind::Created;
        let inherited = change.path.as_ref().and_then(|path| holding.get(path));
        let inherited = inherited.filter(|_| new_folder && ours.closeness(&change).is_none());
        match author(&ours, &rivals, &worktrees, &change).or_else(|| inherited.cloned()) {
            Some(author) => {
                let folder = change.subject.place().parent().filter(|_| change.path.is_some());
                holding.extend(folder.map(|folder| (folder.to_owned(), author.clone())));
                sorted.others.push((change, author));
            }
            None => sorted.own.push(change),
        }
    }
    sorted.own.reverse();
    sorted.others.reverse();
    Ok(sorted)
}

fn activity_of(start: &Filed<Start>, effects: Vec<Observed>) -> Activity {
    Activity {
        id: start.action(),
        start: start.body.clone(),
        from: start.seq,
        to: None,
        effects,
        changed: BTreeSet::new(),
        traced: false,
    }
}

/// Where the window of `receipt` ends. If nobody saw the action end, that is where
/// the next one in its workspace began.
fn end_of(journal: Journal<'_>, start: &Filed<Start>, receipt: &Filed<Receipt>) -> Result<u64> {
    let to = receipt.seq;
    if receipt.body.ending != Ending::Unreported {
        return Ok(to);
    }
    let later = between(Some(Tag::Changes(&start.body.place())), start.seq, Some(to));
    Ok(journal.find::<Start>(later)?.pop().map_or(to, |next| next.seq))
}

/// The actions that began or ended while `ours` ran, or were under way in one of `workspaces`, but
/// for those that go `along` with it.
fn meanwhile(
    journal: Journal<'_>,
    ours: &Activity,
    workspaces: &BTreeSet<String>,
    along: &HashSet<Hash>,
) -> Result<Vec<Filed<Start>>> {
    let during = || between(None, ours.from, ours.to);
    let mut ids = BTreeSet::new();
    if ours.to != Some(ours.from + 1) {
        ids.extend(journal.find::<Start>(during())?.iter().map(Filed::action));
        ids.extend(journal.find::<Receipt>(during())?.iter().map(|receipt| receipt.body.action));
    }
    for workspace in workspaces {
        let place = assize_record::placed(ours.start.reported_by.as_deref(), workspace);
        let earlier = tagged(Some(Tag::Changes(&place)));
        let last =
            journal.find::<Start>(Query { before: Some(ours.from), limit: Some(1), ..earlier })?;
        ids.extend(last.iter().flat_map(|it| it.body.open.iter().copied().chain([it.action()])));
    }
    ids.retain(|id| *id != ours.id && !along.contains(id));
    ids.into_iter().filter_map(|id| journal.start_of(id).transpose()).collect()
}

/// The action that began at `start`, with what changed in it while `ours` ran. None if they did
/// not run at the same time.
fn rival_of(
    journal: Journal<'_>,
    store: &Store,
    ours: &Activity,
    start: &Filed<Start>,
) -> Result<Option<Activity>> {
    let receipts = journal.all::<Receipt>(Tag::Action(start.action()))?;
    let (mut to, mut changed) = (None, BTreeSet::new());
    for receipt @ Filed { body, .. } in &receipts {
        let end = end_of(journal, &Filed { seq: body.from, ..start.clone() }, receipt)?;
        if end <= ours.from || ours.to.is_some_and(|to| body.from >= to) {
            continue;
        }
        to = to.max(Some(end));
        if let Some([before, after]) = body.snapshots.filter(|_| body.changed > 0) {
            match store.changes(Window { before, after }) {
                Err(snapshot::Error::Expired(_)) => {}
                changes => changed.extend(changes?.into_iter().map(|it| it.subject)),
            }
        }
    }
    if start.body.before.is_none() || (to.is_none() && !receipts.is_empty()) {
        return Ok(None);
    }
    let traced = !receipts.is_empty() && receipts.iter().all(|receipt| receipt.body.traced);
    let effects = journal.effects_of(start.action())?;
    Ok(Some(Activity { to, changed, traced, ..activity_of(start, effects) }))
}

fn between(tag: Option<Tag<'_>>, after: u64, before: Option<u64>) -> Query {
    Query { after: Some(after), before, ..tagged(tag) }
}

/// The workspaces in which a long action could have made some of `changes`.
fn neighbours(start: &Start, worktrees: &[Worktree], changes: &[Difference]) -> BTreeSet<String> {
    let root = Path::new(start.root());
    let paths = changes.iter().filter_map(|change| change.path.as_deref()?.parent());
    let folders: HashSet<&Path> = paths.chain([root]).flat_map(Path::ancestors).collect();
    let repositories = folders.into_iter().filter(|it| *it == root || it.join(".git").exists());
    let tops = repositories.chain(worktrees.iter().map(|worktree| worktree.top.as_path()));
    tops.filter_map(Path::to_str).map(str::to_owned).collect()
}

/// What an action's snapshots hold.
fn reach(start: &Start) -> impl Iterator<Item = &Path> {
    start.workspace.iter().chain(&start.git_common).chain(&start.outside).map(Path::new)
}

fn shares_files(a: &Start, b: &Start) -> bool {
    (&a.reported_by, a.node) == (&b.reported_by, b.node)
        && reach(a).any(|a| reach(b).any(|b| a.starts_with(b) || b.starts_with(a)))
}

/// None if `change` is that of `ours`.
fn author(
    ours: &Activity,
    rivals: &[Activity],
    worktrees: &[Worktree],
    change: &Difference,
) -> Option<Author> {
    let owners = worktrees.iter().filter(|worktree| worktree.has(&change.subject));
    // Two of them have added a stash, and the list can only go back whole.
    if change.path.is_none() && owners.clone().count() > 1 {
        return Some(Author::Worktree);
    }
    let worktree = owners.map(|it| it.top.as_path()).max_by_key(|top| top.as_os_str().len());
    let mut perhaps = None;
    for rival in rivals.iter().filter(|rival| rival.saw(change)) {
        if rival.traced && ours.closeness(change).is_none() {
            return Some(Author::Other(rival.id));
        }
        // A submodule or a clone is a workspace too, and the innermost one counts.
        let has =
            |top: &&Path| change.path.as_ref().is_some_and(|it| !in_git(it) && it.starts_with(top));
        let tops = [ours.root(), rival.root()].into_iter().filter(has).chain(worktree);
        let home = tops.max_by_key(|top| top.as_os_str().len());
        let (our, their) = (ours.claim(change, home), rival.claim(change, home));
        // To bring back what was deleted takes nothing from one who did not mean to delete it.
        let tied = our == their && our.closeness.is_none();
        if !their.could || (tied && change.kind == ChangeKind::Deleted) {
            continue;
        }
        // Of two that ran git and gave no name for it, the shorter is the likelier.
        let only_used_git = our == their && our.closeness == Some(0);
        if their > our || (only_used_git && rival.lies_within(ours)) {
            return Some(Author::Other(rival.id));
        }
        if our == their && !(only_used_git && ours.lies_within(rival)) {
            perhaps = Some(Author::Perhaps(rival.id));
        }
    }
    let elsewhere = worktree
        .filter(|top| change.kind != ChangeKind::Deleted && !ours.claim(change, Some(top)).reaches);
    let nobody = ours.cannot_have_made(change).then_some(Author::Nobody);
    perhaps.or(elsewhere.map(|_| Author::Worktree)).or(nobody)
}

impl Activity {
    fn root(&self) -> &Path {
        Path::new(self.start.root())
    }

    /// Whether the change is in its receipt or, while it runs, could come to be.
    fn saw(&self, change: &Difference) -> bool {
        let place = change.subject.place();
        self.changed.contains(&change.subject)
            || (self.to.is_none() && reach(&self.start).any(|top| place.starts_with(top)))
    }

    /// An edit tool changes only what it names, and a log that grows is seldom a command's work.
    fn cannot_have_made(&self, change: &Difference) -> bool {
        let is_edit = |seen: &Observed| seen.effect.by.is_directly(&["write", "replace", "patch"]);
        let is_log = change.kind == ChangeKind::Modified
            && change.path.as_deref().is_some_and(|path| is_named_as(LOGS, path));
        self.closeness(change).is_none()
            && (is_log || !self.effects.is_empty() && self.effects.iter().all(is_edit))
    }

    fn lies_within(&self, other: &Self) -> bool {
        self.from > other.from && self.to.unwrap_or(u64::MAX) < other.to.unwrap_or(u64::MAX)
    }

    /// Its claim to a change that belongs to the worktree at `home`, or to all alike.
    fn claim(&self, change: &Difference, home: Option<&Path>) -> Claim {
        let closeness = self.closeness(change);
        let reaches = home.is_none_or(|home| {
            // Its own worktree may lie inside `home`, and is no part of it.
            let own = |path: &Path| self.root().starts_with(home) && path.starts_with(self.root());
            let works_there = |effect: &Effect| {
                effect
                    .target
                    .path()
                    .map(Path::new)
                    .is_some_and(|it| it.starts_with(home) && !own(it))
            };
            let named = change.path.as_deref().is_some_and(|path| !in_git(path));
            self.root() == home
                || self.changing().any(works_there)
                || (named && closeness.is_some())
                || self.start.takes_back()
        });
        let uses_git = self.changing().any(|effect| matches!(effect.target, Target::Git { .. }));
        let could = closeness.is_some() || uses_git || may_change_anything(&self.effects);
        Claim { reaches, closeness, could }
    }

    fn changing(&self) -> impl Iterator<Item = &Effect> {
        self.effects.iter().map(|seen| &seen.effect).filter(|effect| effect.verb.changes_files())
    }

    /// How closely it named a change: for a file, by the depth of the path that it gave.
    fn closeness(&self, change: &Difference) -> Option<usize> {
        if self.start.takes_back() {
            return Some(usize::MAX);
        }
        if !is_foreseen(change, &self.effects) {
            return None;
        }
        let by_path =
            change.path.as_deref().and_then(|path| naming_depth(&self.effects, path, change.kind));
        let words =
            || self.start.summary.split(|it: char| it.is_whitespace() || ";&|:'\"()".contains(it));
        // No effect says which ref moves, but a command that makes one has its name.
        let spelled = matches!(&change.subject, Subject::Ref(_, name)
            if words().any(|word| !word.is_empty() && name.ends_with(word)));
        let by_git = (spelled || !runs_other_code(&self.effects)).then_some(spelled.into());
        by_path.or(by_git.filter(|_| change.path.as_deref().is_none_or(in_git)))
    }
}

/// The depth of the closest path by which `effects` name a change at `path`. `git clean -fd && make`
/// names every file, but cannot be behind an edit to one. So beside other code, to name a folder
/// counts only for the deletions in it.
fn naming_depth(effects: &[Observed], path: &Path, kind: ChangeKind) -> Option<usize> {
    let folders_count = kind == ChangeKind::Deleted || !runs_other_code(effects);
    let naming = effects.iter().filter(|seen| {
        is_named(Some(path), kind, std::slice::from_ref(seen))
            && (matches!(seen.effect.target, Target::Path(_)) || !in_git(path))
    });
    let targets = naming.filter_map(|seen| seen.effect.target.path()).map(Path::new);
    let exact = targets.filter(|target| folders_count || target.starts_with(path));
    exact.map(|target| target.iter().count().min(path.iter().count())).max()
}

/// Whether an effect named this change so closely that no other code of the action is behind it.
pub(crate) fn is_surely_named(change: &Difference, effects: &[Observed]) -> bool {
    match change.path.as_deref().filter(|path| !in_git(path)) {
        Some(path) => naming_depth(effects, path, change.kind).is_some(),
        None => is_foreseen(change, effects) && !runs_other_code(effects),
    }
}

/// Whether an action runs code that cannot be read ahead, beyond git's own.
pub(crate) fn runs_other_code(effects: &[Observed]) -> bool {
    let is_git =
        |effect: &Effect| effect.by.git_command().is_some() || effect.by.is_directly(&["commit"]);
    effects.iter().any(|seen| seen.effect.verb.runs_code() && !is_git(&seen.effect))
}

/// Whether an action can change files that it does not name.
pub(crate) fn may_change_anything(effects: &[Observed]) -> bool {
    effects.iter().any(|seen| seen.effect.verb.runs_code() || seen.facts.place == Place::Unknown)
}

/// Whether an effect named this change.
pub(crate) fn is_foreseen(difference: &Difference, effects: &[Observed]) -> bool {
    match difference.subject {
        Subject::Table(_) => effects.iter().any(is_statement),
        _ => is_named(difference.path.as_deref(), difference.kind, effects),
    }
}

/// The same for a change at an absolute `path`, or with none to git's refs, index or history.
pub(crate) fn is_named(path: Option<&Path>, kind: ChangeKind, effects: &[Observed]) -> bool {
    let names = |Observed { effect, .. }: &Observed| match (&effect.target, path) {
        (Target::Path(target), Some(path)) => {
            let parent = kind == ChangeKind::Created && Path::new(target).starts_with(path);
            parent || path.starts_with(target)
        }
        (Target::Path(target), None) => in_git(Path::new(target)),
        (Target::Git { repo, part }, Some(path)) => {
            let discarded = match part {
                GitPart::Resolutions { .. } => path.starts_with(repo),
                GitPart::Edits { paths, .. }
                | GitPart::Untracked { paths, .. }
                | GitPart::Submodules { paths, .. } => {
                    paths.iter().any(|named| path.starts_with(named))
                        || (paths.is_empty() && path.starts_with(repo))
                }
                _ => false,
            };
            (discarded && effect.verb == Verb::Delete) || in_git(path)
        }
        (Target::Git { .. }, None) => true,
        (Target::Named(_) | Target::Unknown(_), _) => false,
    };
    effects.iter().filter(|seen| seen.effect.verb.changes_files()).any(names)
}
