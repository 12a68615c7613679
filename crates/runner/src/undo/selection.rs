//! Which actions `undo` and `diff` mean.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use assize_kernel::{Filed, Journal, Tag};
use assize_record::body::{Authority, Receipt, Start};
use assize_record::error::{Error, Result};
use assize_record::upkeep::Prompt;
use assize_record::{Ending, Hash, Observed, Role, Timestamp};
use assize_snapshot::{Difference, Share, Store, Window, is_database_name};

use super::irreversible::irreversible;
use crate::authorship::{Author, Authorship, authorship};
use crate::handle::Runner;
use crate::secrets::OutputMask;
use crate::site::{check_ran_here, find_site, root, site_at_start};

/// Bytes of a diff that `assize diff` prints.
const LONGEST_DIFF: usize = 64 * 1024 * 1024;

/// Which actions are meant. With nothing set: the last that changed this workspace.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// One action.
    pub action: Option<String>,
    /// All of one session, or with an empty id of the last that changed this workspace.
    pub session: Option<String>,
    /// All in this workspace since then.
    pub since: Option<Timestamp>,
    /// What one prompt of the session led to: 1 for the last that led to a change, and so on back.
    pub turn: Option<usize>,
    /// Not the changes to these files, folders and refs.
    pub except: Vec<PathBuf>,
    /// Only the changes to these files and folders.
    pub paths: Vec<PathBuf>,
    /// The rollback of that one action, in place of what it left changed.
    pub rollback: bool,
    /// Also what changed while they ran, and is not known to be theirs.
    pub all: bool,
}

/// A receipt that changed something.
pub(crate) struct Changed {
    pub start: Start,
    pub receipt: Filed<Receipt>,
    pub window: Window,
    /// The id of the start's own entry.
    entry: Hash,
    effects: OnceCell<Vec<Observed>>,
}

impl Changed {
    /// Those of its verdict, which is read once.
    pub fn effects(&self, journal: Journal<'_>) -> Result<&[Observed]> {
        let unread = self.effects.get().is_none().then_some(self.receipt.body.action);
        let read = unread.map(|action| journal.effects_of(action)).transpose()?;
        Ok(self.effects.get_or_init(|| read.unwrap_or_default()))
    }
}

impl Runner {
    /// The net diff of the selected actions.
    pub fn diff(&mut self, cwd: &Path, selection: &Selection) -> Result<String> {
        self.net_diff(cwd, selection, false)
    }

    pub(super) fn net_diff(
        &mut self,
        cwd: &Path,
        selection: &Selection,
        after_undos: bool,
    ) -> Result<String> {
        let store = self.store()?;
        let only = resolve_paths(cwd, &selection.paths);
        let mut diff = String::new();
        let mut selected = self.select(&store, cwd, selection, false)?;
        take_expired(&store, &mut selected);
        let _ahead = self.api.client().map(|it| it.read_ahead(&selected)).transpose()?;
        let (all, store) = (actions(&selected), store.remembering());
        let changed = self.changed(selected)?;
        for changed in
            by_workspace(if after_undos { self.with_their_undos(changed)? } else { changed })
        {
            let mut sorted = self.by_author(&store, &changed, &all, (&only, selection.all))?;
            sorted.iter_mut().for_each(|it| it.except(&resolve_paths(cwd, &selection.except)));
            let shares: Vec<Share> = sorted.iter().flat_map(Authorship::shares).collect();
            // An agent can run `assize diff`, so it must not become a way to read credentials.
            let site = changed
                .first()
                .map(|first| site_at_start(self.machine(), &first.start))
                .transpose()?;
            let role = site.as_ref().map(assize_workspace::look::roles);
            let secret =
                |path: &Path| role.as_ref().is_some_and(|role| role(path) == Role::Credential);
            let mask = site.as_ref().map(|site| OutputMask::new(self.machine(), site).get());
            diff += &mask.unwrap_or_default().output(&store.diff(
                &shares,
                &only,
                &secret,
                LONGEST_DIFF,
            )?);
        }
        Ok(diff)
    }

    /// The selected receipts. With `close`, as for an undo, a host's open
    /// calls get their receipts first.
    pub(crate) fn select(
        &mut self,
        store: &Store,
        cwd: &Path,
        selection: &Selection,
        close: bool,
    ) -> Result<Vec<Filed<Receipt>>> {
        let action =
            selection.action.as_deref().map(|id| self.journal().action_id(id)).transpose()?;
        let workspace = match action.map(|action| self.journal().start_of(action)).transpose()? {
            Some(Some(start)) => start.body.root().to_owned(),
            Some(None) => {
                return Err(Error::Input(
                    "that action changed nothing: it only read, or never ran; see `assize status`"
                        .into(),
                ));
            }
            None => self.workspace_with_history(cwd)?,
        };
        // It notices that this folder is a workspace that was renamed.
        let (timeline, top) = (store.timeline()?, PathBuf::from(self.workspace_with_history(cwd)?));
        let names = timeline.names_of(&top)?;
        // Another folder may have had one of those names.
        let is_here = |receipt: &Filed<Receipt>| {
            let place = receipt.body.snapshots.and_then(|[_, after]| timeline.workspace_in(after));
            place.is_none_or(|place| place == top)
        };
        let mut names = Vec::from_iter(names.iter().filter_map(|name| name.to_str()));
        names.retain(|name| {
            action.is_none() && self.journal().has(Tag::Changes(name)).unwrap_or(false)
        });
        names.extend(names.is_empty().then_some(&*workspace));
        let workspace = names.first().map_or(workspace.clone(), |name| (*name).into());
        let open = self.close_abandoned(store, &workspace, None, |_| close)?;
        if open.iter().any(|start| Some(start.action()) == action) {
            return Err(Error::Refused("that action is still running; wait for its end".into()));
        }
        let (journal, here) = (self.journal(), names.as_slice());
        let session = selection.session.as_deref().or(selection.turn.map(|_| ""));
        let mut receipts = match (action, session, selection.since) {
            (Some(action), ..) => journal.all(Tag::Action(action))?,
            (None, Some(""), _) => {
                // An undo at the command line is a session of its own, and never the one meant.
                let last = last_change(journal, here, |receipt| {
                    Ok(receipt.body.authority != Authority::Person
                        && is_here(receipt)
                        && self.did_something(store, receipt, &[])?)
                })?;
                journal.all(Tag::Session(&last.session))?
            }
            (None, Some(session), _) if journal.has(Tag::Session(session))? => {
                journal.all(Tag::Session(session))?
            }
            (None, Some(session), _) => {
                return Err(Error::Input(format!(
                    "there is no session {session}; `assize status` lists them"
                )));
            }
            (None, None, Some(since)) => {
                let each = here.iter().map(|name| journal.since(Tag::Workspace(name), since));
                each.collect::<Result<Vec<_>>>()?.into_iter().flatten().filter(is_here).collect()
            }
            (None, None, None) => {
                let only = resolve_paths(cwd, &selection.paths);
                let last = last_change(journal, here, |receipt| {
                    // After an undo that failed, `assize undo` is meant to finish it, and not to
                    // reverse it.
                    Ok(!is_unfinished_undo(journal, &receipt.body)?
                        && is_here(receipt)
                        && self.did_something(store, receipt, &only)?)
                })?;
                receipts_with_batch(journal, last.action)?
            }
        };
        receipts.retain(|receipt| selection.since.is_none_or(|since| receipt.time >= since));
        if let Some(back) = selection.turn {
            receipts = self.of_turn(store, receipts, back)?;
        }
        if selection.rollback {
            receipts = receipts.into_iter().filter_map(of_rollback).collect();
            if receipts.is_empty() {
                return Err(Error::Input(
                    "nothing of that action was rolled back; leave out --rollback".into(),
                ));
            }
        }
        Ok(receipts)
    }

    /// Of one session's `receipts`, those of the turn that lies this far `back` among the turns that
    /// changed something.
    fn of_turn(
        &self,
        store: &Store,
        receipts: Vec<Filed<Receipt>>,
        back: usize,
    ) -> Result<Vec<Filed<Receipt>>> {
        let session = receipts.first().map(|it| it.body.session.clone()).ok_or_else(nothing)?;
        let prompts = self.journal().all::<Prompt>(Tag::Session(&session))?;
        if prompts.is_empty() {
            return Err(Error::Input(format!(
                "no hook saw a prompt of session {session}; use --session"
            )));
        }
        let (mut began, mut turns) = (HashMap::new(), BTreeMap::<usize, Vec<_>>::new());
        for receipt in receipts.iter().rev() {
            // What a process does later belongs to the turn that started it.
            began.entry(receipt.body.action).or_insert(receipt.body.from);
        }
        for receipt in receipts {
            let from = began.get(&receipt.body.action).copied();
            turns
                .entry(prompts.partition_point(|it| Some(it.seq) > from))
                .or_default()
                .push(receipt);
        }
        let mut found = 0;
        for turn in turns.into_values() {
            let mut changed = turn.iter().map(|receipt| self.did_something(store, receipt, &[]));
            found +=
                usize::from(changed.find(|it| !matches!(it, Ok(false))).transpose()?.is_some());
            if found == back {
                return Ok(turn);
            }
        }
        Err(Error::Input(format!(
            "only {found} of the turns of session {session} changed something"
        )))
    }

    /// Whether an action changed one of the paths in `only` or, with none, did more than build.
    /// One that undo cannot take back counts, or undo would revert the action before it.
    fn did_something(
        &self,
        store: &Store,
        receipt: &Filed<Receipt>,
        only: &[PathBuf],
    ) -> Result<bool> {
        let own = self.own_of(store, receipt)?;
        if !only.is_empty() {
            return Ok(own.iter().any(|change| change.is_among(only)));
        }
        let (journal, body) = (self.journal(), &receipt.body);
        Ok(own.iter().any(|change| !change.rebuildable || change.kept_build)
            || !irreversible(journal, body, &journal.effects_of(body.action)?, &own)?.is_empty())
    }

    /// The changes in a receipt that are, or may be, its action's own.
    fn own_of(&self, store: &Store, receipt: &Filed<Receipt>) -> Result<Vec<Difference>> {
        let changed = self.changed(vec![receipt.clone()])?;
        let mut sorted = self.by_author(store, &changed, &HashSet::new(), (&[], false))?;
        for sorted in &mut sorted {
            sorted.take(|_, author| !matches!(author, Author::Other(_)));
        }
        Ok(sorted.into_iter().flat_map(|sorted| sorted.own).collect())
    }

    /// The last action before `receipt`'s, in its workspace, that has changes to take back.
    pub(crate) fn earlier_change(
        &self,
        store: &Store,
        receipt: &Receipt,
    ) -> Result<Option<Receipt>> {
        let Some(start) = self.journal().start_of(receipt.action)? else { return Ok(None) };
        let found = self.journal().first_back(
            Tag::Changes(&start.body.place()),
            |it: &Filed<Receipt>| {
                // One whose snapshots have expired has none.
                let own = || self.own_of(store, it).unwrap_or_default();
                Ok(it.body.from < receipt.from
                    && own().iter().any(|it| !it.rebuildable || it.kept_build))
            },
        )?;
        Ok(found.map(|found| found.body))
    }

    /// Sorts the changes of each of one workspace's receipts by author. `selected` are the actions
    /// that are meant in all workspaces. A person who names a path in `only` claims it for them, and
    /// with `all` every change of no other action.
    pub(crate) fn by_author(
        &self,
        store: &Store,
        changed: &[Changed],
        selected: &HashSet<Hash>,
        (only, all): (&[PathBuf], bool),
    ) -> Result<Vec<Authorship>> {
        changed.iter().try_for_each(|changed| check_ran_here(self.machine(), &changed.start))?;
        let along = changed.iter().map(|changed| changed.receipt.body.action).collect();
        let roots = HashSet::<&str>::from_iter(changed.iter().map(|it| it.start.root()));
        let is_inner = |path: &Path, start: &Start| {
            let mut roots = roots.iter().filter(|it| **it != start.root());
            roots.any(|root| path.starts_with(root) && !Path::new(start.root()).starts_with(root))
        };
        let sort = |one @ Changed { start, receipt, window, entry, .. }: &Changed| {
            let (Filed { time, body, .. }, journal) = (receipt, self.journal());
            let start = Filed { id: *entry, seq: body.from, time: *time, body: start.clone() };
            let own = store.changes(*window)?;
            let mut sorted = match body.traced {
                true => self.with_unknown_authors(store, &start, receipt, (*window, own))?,
                false => {
                    let action = (&start, one.effects(journal)?, Some(receipt));
                    authorship(journal, store, action, *window, own, &along)?
                }
            };
            sorted.take(|change, author| {
                let by_name = only
                    .iter()
                    .any(|it| it == change.path.as_deref().unwrap_or(change.name.as_ref()));
                match author {
                    Author::Other(_) => by_name,
                    // Both are meant, and only one of them may revert it.
                    Author::Perhaps(other) if selected.contains(other) => body.action < *other,
                    Author::Nobody => by_name || all,
                    // The selected actions worked there too.
                    Author::Worktree
                        if change.path.as_deref().is_some_and(|it| is_inner(it, &start.body)) =>
                    {
                        true
                    }
                    _ => all || (!only.is_empty() && change.is_among(only)),
                }
            });
            Ok(sorted)
        };
        changed.iter().map(sort).collect()
    }

    /// The `own` changes of a traced action, and those of nobody known while it ran.
    fn with_unknown_authors(
        &self,
        store: &Store,
        start: &Filed<Start>,
        receipt: &Filed<Receipt>,
        (window, own): (Window, Vec<Difference>),
    ) -> Result<Authorship> {
        let Some(before) = start.body.before.filter(|_| !receipt.body.others.is_empty()) else {
            return Ok(Authorship::of(window, own));
        };
        let mut theirs = HashSet::new();
        for other in &receipt.body.overlaps {
            let receipts = self.journal().all::<Receipt>(Tag::Action(*other))?;
            let changes = receipts.into_iter().flat_map(|it| it.body.changes);
            theirs.extend(changes.map(|change| (change.path, *other)));
        }
        let theirs = HashMap::<String, Hash>::from_iter(theirs);
        let with_author = |change: Difference| {
            let author = theirs.get(&change.name).map_or(Author::Nobody, |it| Author::Other(*it));
            (change, author)
        };
        let meanwhile = Window { before, after: window.before };
        let others = store.changes(meanwhile)?.into_iter().map(with_author).collect();
        Ok(Authorship { others, wider: Some(meanwhile), ..Authorship::of(window, own) })
    }

    /// The workspace at `cwd`. If an action deleted `.git`, that is a folder further up.
    pub fn workspace_with_history(&self, cwd: &Path) -> Result<String> {
        let site = find_site(self.machine(), cwd)?;
        let own = root(&site)?;
        let repository = Path::new(&own).join(".git").exists();
        let above = Path::new(&own).ancestors().take(if repository { 1 } else { usize::MAX });
        for folder in
            above.take_while(|folder| !site.home.starts_with(folder)).filter_map(Path::to_str)
        {
            if self.journal().has(Tag::Workspace(folder))? {
                return Ok(folder.into());
            }
        }
        Ok(own)
    }

    /// Adds to each undo the unfinished tries that led up to it, so that it is reversed whole.
    pub(crate) fn with_earlier_tries(&self, mut selected: Vec<Changed>) -> Result<Vec<Changed>> {
        let (journal, mut tries) = (self.journal(), Vec::new());
        let mut known: HashSet<Hash> = selected.iter().map(|c| c.receipt.body.action).collect();
        for Changed { start, receipt, .. } in &selected {
            let Some(&undone) = start.undoes.first() else { continue };
            for earlier in journal.all::<Start>(Tag::Undoes(undone))? {
                if earlier.seq >= receipt.body.from {
                    continue;
                }
                let end = journal.receipt_of(earlier.action())?;
                match end.filter(|end| end.body.ending != Ending::Exited(0)) {
                    Some(end) if known.insert(end.body.action) => tries.push(end),
                    _ => break,
                }
            }
        }
        selected.extend(self.changed(tries)?);
        Ok(selected)
    }

    /// Adds the undos that concern only these actions, so that nothing is taken back twice.
    pub(crate) fn with_their_undos(&self, mut selected: Vec<Changed>) -> Result<Vec<Changed>> {
        let journal = self.journal();
        let mut queue: Vec<Hash> =
            selected.iter().map(|changed| changed.receipt.body.action).collect();
        let mut actions: HashSet<Hash> = queue.iter().copied().collect();
        while let Some(action) = queue.pop() {
            for undo in journal.all::<Start>(Tag::Undoes(action))? {
                if undo.body.undoes.iter().all(|id| actions.contains(id))
                    && actions.insert(undo.action())
                {
                    queue.push(undo.action());
                    let mut receipts = journal.all::<Receipt>(Tag::Action(undo.action()))?;
                    // The window of an interrupted undo also holds whatever was done after it.
                    receipts.retain(|receipt| receipt.body.ending.was_seen());
                    selected.extend(self.changed(receipts)?);
                }
            }
        }
        Ok(selected)
    }

    /// Those of `receipts` that changed something.
    pub(crate) fn changed(&self, receipts: Vec<Filed<Receipt>>) -> Result<Vec<Changed>> {
        let mut changed = Vec::new();
        for receipt in
            receipts.into_iter().filter(|it| it.body.changed > 0 || !it.body.others.is_empty())
        {
            let start = self.journal().start_of(receipt.body.action)?;
            if let (Some(start), Some([before, after])) = (start, receipt.body.snapshots) {
                changed.push(Changed {
                    entry: start.id,
                    start: start.body,
                    receipt,
                    window: Window { before, after },
                    effects: OnceCell::new(),
                });
            }
        }
        Ok(changed)
    }
}

/// Takes out the receipts whose snapshots are gone, so that they do not stand in the way of the others.
/// If there are no others, they stay, and cause an error that says so.
pub(crate) fn take_expired(
    store: &Store,
    receipts: &mut Vec<Filed<Receipt>>,
) -> Vec<Filed<Receipt>> {
    let changed = |it: &Filed<Receipt>| it.body.snapshots.filter(|_| it.body.changed > 0);
    let all = HashSet::<Hash>::from_iter(receipts.iter().filter_map(changed).flatten());
    let gone = store.expired(all).unwrap_or_default();
    let is_gone = |ids: [Hash; 2]| ids.iter().any(|id| gone.contains(id));
    if receipts.iter().filter_map(changed).all(is_gone) {
        return Vec::new();
    }
    receipts.extract_if(.., |it| changed(it).is_some_and(is_gone)).collect()
}

pub(crate) fn actions(receipts: &[Filed<Receipt>]) -> HashSet<Hash> {
    receipts.iter().map(|receipt| receipt.body.action).collect()
}

/// A receipt as its rollback would have it, had that been an action of its own.
fn of_rollback(mut receipt: Filed<Receipt>) -> Option<Filed<Receipt>> {
    let body = &mut receipt.body;
    let rollback = body.rollback.take().filter(|rollback| rollback.changed > 0)?;
    body.snapshots = body.snapshots.map(|[_, after]| [rollback.snapshot, after]);
    body.summary = format!("the rollback of {}", body.summary);
    (body.changes, body.changed) = (rollback.changes, rollback.changed);
    (body.overlaps, body.others) = Default::default();
    Some(receipt)
}

fn is_unfinished_undo(journal: Journal<'_>, receipt: &Receipt) -> Result<bool> {
    Ok(receipt.ending != Ending::Exited(0)
        && journal.start_of(receipt.action)?.is_some_and(|start| !start.body.undoes.is_empty()))
}

/// Of the receipts that are `wanted`, the one that began last. It need not be sealed last. `names`
/// are those that the workspace has had, the latest first.
fn last_change(
    journal: Journal<'_>,
    names: &[&str],
    wanted: impl Fn(&Filed<Receipt>) -> Result<bool>,
) -> Result<Receipt> {
    let mut last: Option<(u64, Receipt)> = None;
    for name in names {
        journal.back_while::<Receipt>(
            Tag::Workspace(name),
            |receipt @ Filed { seq, body, .. }| {
                let began = last.as_ref().map(|(began, _)| *began);
                // A server that writes its log all night is not the last thing that happened.
                let first = (body.traced && body.ending == Ending::RanOn)
                    .then(|| journal.start_of(body.action));
                let from = first.transpose()?.flatten().map_or(body.from, |start| start.seq);
                if Some(from) > began && wanted(receipt)? {
                    last = Some((from, body.clone()));
                }
                Ok(Some(*seq) > began)
            },
        )?;
    }
    last.map(|(_, receipt)| receipt).ok_or_else(nothing)
}

/// The receipts of each workspace, oldest first. One that lies in another goes with that one, since
/// they share files, and so does one that shares its repository.
pub(crate) fn by_workspace(mut changed: Vec<Changed>) -> impl Iterator<Item = Vec<Changed>> {
    changed.sort_by_key(|changed| (changed.receipt.body.from, changed.receipt.seq));
    let tops = changed.iter().filter_map(|one| one.start.workspace.as_ref().map(PathBuf::from));
    let (tops, mut parts) =
        (HashSet::<PathBuf>::from_iter(tops), BTreeMap::<PathBuf, Vec<_>>::new());
    for one in changed {
        let own = Path::new(one.start.root());
        let outer = |path: &'_ Path| {
            path.ancestors().filter(|up| tops.contains(*up)).last().map(PathBuf::from)
        };
        let common =
            one.start.git_common.as_ref().map(|it| outer(it.as_ref()).unwrap_or(it.into()));
        let top = common.or_else(|| outer(own)).unwrap_or(own.into());
        parts.entry(top).or_default().push(one);
    }
    parts.into_values()
}

/// Absolute paths, with the links in their folders resolved. The files themselves may be gone.
/// A `git:` or `db:` name stays as it is.
pub fn resolve_paths(cwd: &Path, paths: &[PathBuf]) -> Vec<PathBuf> {
    let is_name = |path: &Path| {
        path.to_str().is_some_and(|path| path.starts_with("git:") || is_database_name(path))
    };
    // With a slash at its end, a link names its folder.
    let resolve = |path: PathBuf| match path.is_dir() && !path.is_symlink() {
        true => path.canonicalize().unwrap_or(path),
        false => assize_workspace::resolve_folders(&path),
    };
    paths
        .iter()
        .map(|path| if is_name(path) { path.clone() } else { resolve(cwd.join(path)) })
        .collect()
}

pub(crate) fn nothing() -> Error {
    Error::Refused(
        "no action has changed the files in question; `assize status` lists the changes, \
         and `assize log` what ran"
            .into(),
    )
}

/// The receipts of `action`, and those of the calls that were in one batch with it.
fn receipts_with_batch(journal: Journal<'_>, action: Hash) -> Result<Vec<Filed<Receipt>>> {
    let mut receipts = journal.all::<Receipt>(Tag::Action(action))?;
    let first = receipts.iter().min_by_key(|receipt| receipt.seq);
    let Some(Filed { body: first, .. }) = first.filter(|it| it.body.ending == Ending::Reported)
    else {
        return Ok(receipts);
    };
    let mut others = journal.after::<Receipt>(Tag::Session(&first.session), first.from)?;
    others.retain(|other| other.body.from == first.from && other.body.action != action);
    receipts.extend(others);
    receipts.sort_by_key(|receipt| std::cmp::Reverse(receipt.seq));
    Ok(receipts)
}

/// What a person can undo at once.
#[derive(Clone, Copy, Debug)]
pub enum Undoable<'a> {
    /// One action.
    Action(&'a str),
    /// All of a session.
    Session(&'a str),
}

/// The selection, and the workspace in which to make it.
pub(super) fn locate_undoable(
    journal: Journal<'_>,
    what: Undoable<'_>,
) -> Result<(PathBuf, Selection)> {
    let (start, selection) = match what {
        Undoable::Action(id) => (
            journal.start_of(journal.action_id(id)?)?,
            Selection { action: Some(id.into()), ..Selection::default() },
        ),
        Undoable::Session(id) => (
            journal.last::<Start>(Tag::Session(id))?,
            Selection { session: Some(id.into()), ..Selection::default() },
        ),
    };
    let start = start.ok_or_else(|| Error::Input("nothing ran there to undo or show".into()))?;
    Ok((start.body.root().into(), selection))
}
