//! What changed between two snapshots, in the terms that people use: files, refs and the index.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use assize_record::{ChangeKind, Hash};
use assize_workspace::{paths, resolve_folders};

use crate::git::{self, Ref, Role};
use crate::tree::{Body, Node};
use crate::view::compared::Compared;
use crate::view::{Delta, Reader, View};
use crate::{Error, Store, is_database_name, is_short_for};

/// The snapshots around one action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// Taken before it began.
    pub before: Hash,
    /// Taken after it ended.
    pub after: Hash,
}

/// The part of a window's changes that is one action's.
#[derive(Clone, Debug)]
pub struct Share {
    /// The snapshots around the action.
    pub window: Window,
    /// What changed there, and is not its own.
    pub except: BTreeSet<Subject>,
}

impl From<Window> for Share {
    fn from(window: Window) -> Self {
        Self { window, except: BTreeSet::new() }
    }
}

/// One thing that differs between two snapshots.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Spelled as in [`assize_record::Change::path`].
    pub name: String,
    /// The same in a form that does not depend on the workspace.
    pub subject: Subject,
    /// Absolute. None for what is named `git:` or `db:`.
    pub path: Option<PathBuf>,
    /// What happened to it.
    pub kind: ChangeKind,
    /// Whether it is a folder, or was one before it was deleted.
    pub folder: bool,
    /// False if its earlier state was not covered. Rebuildable folders, sockets and pipes hold
    /// nothing to lose, and count as restorable.
    pub restorable: bool,
    /// Whether it is or was a build or dependency folder.
    pub rebuildable: bool,
    /// Whether it is such a folder that was kept since it was about to go. It stands for all in it.
    pub kept_build: bool,
    /// Whether it is a SQLite database now, or lies on a server.
    pub database: bool,
    /// For a table, how many rows it had before and after.
    pub rows: Option<[u64; 2]>,
}

impl Difference {
    /// Whether `only`, as [`Store::plan_undo`] takes it, selects this.
    pub fn is_among(&self, only: &[PathBuf]) -> bool {
        let holds = |top: &PathBuf| only.iter().any(|path| path.starts_with(top));
        Choice::of(only).takes(self.path.as_deref(), &self.name)
            || self.kept_build && self.path.as_ref().is_some_and(holds)
    }
}

/// Something that can change. All but the first and the last lie in the git folder that they name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Subject {
    /// A file, link or folder, by its absolute path.
    Path(PathBuf),
    /// A ref, by its full name.
    Ref(PathBuf, PathBuf),
    /// The entries of the index.
    Index(PathBuf),
    /// Objects were pruned or repacked.
    Objects(PathBuf),
    /// Reflogs were cut.
    Reflogs(PathBuf),
    /// A table on a server, or a whole database there, by its name.
    Table(PathBuf),
}

impl Subject {
    /// The path, the git folder, or the table's name.
    pub fn place(&self) -> &Path {
        let (Self::Path(place)
        | Self::Ref(place, _)
        | Self::Index(place)
        | Self::Objects(place)
        | Self::Reflogs(place)
        | Self::Table(place)) = self;
        place
    }
}

/// The state of a subject.
#[derive(Clone, Debug)]
pub(crate) enum State {
    Path(Node),
    Ref(Option<Ref>),
    /// The file, and a digest of its entries.
    Index(Node, Hash),
    /// The files of history that were taken away. Nothing can conflict with bringing them back.
    History(Vec<(PathBuf, Node)>),
}

impl State {
    pub fn same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Path(a), Self::Path(b)) => a.same(b),
            (Self::Ref(a), Self::Ref(b)) => a == b,
            (Self::Index(_, a), Self::Index(_, b)) => a == b,
            _ => false,
        }
    }

    pub fn is_absent(&self) -> bool {
        match self {
            Self::Path(node) | Self::Index(node, _) => node.is_absent(),
            Self::Ref(value) => value.is_none(),
            Self::History(files) => files.is_empty(),
        }
    }
}

/// What one window did to one subject.
#[derive(Clone)]
pub(crate) struct Edit {
    pub name: String,
    pub before: State,
    pub after: State,
    /// The snapshot that `before` is from.
    pub source: Rc<View>,
    /// The kept build folder that it is or lies in, whose name it goes by.
    pub built: Option<Arc<Path>>,
}

impl Edit {
    pub fn is_change(&self) -> bool {
        !self.before.same(&self.after)
    }
}

/// What some windows did, oldest first.
#[derive(Default)]
pub(crate) struct Edits {
    pub of: BTreeMap<Subject, Vec<Edit>>,
    /// The git folders that they changed, each with the snapshots from before those changes.
    pub repositories: BTreeMap<PathBuf, Vec<Rc<View>>>,
}

impl Store {
    /// What differs across a window: paths in order, then refs. A path that only one of the two
    /// snapshots looked at is no change.
    pub fn changes(&self, window: Window) -> Result<Vec<Difference>, Error> {
        let reader = Reader::new(self)?;
        let edits = reader.edits(&[window.into()], &[])?;
        let each =
            edits.of.iter().flat_map(|(subject, edits)| edits.iter().map(move |e| (subject, e)));
        reader.differences(each)
    }
}

impl Reader<'_> {
    /// What `shares` did at or below the paths in `only`, or everywhere if there are none.
    pub fn edits(&self, shares: &[Share], only: &[PathBuf]) -> Result<Edits, Error> {
        let resolved = only.iter().filter(|path| path.is_absolute());
        let resolved = resolved.map(|path| resolve_folders(path));
        let only: Vec<PathBuf> = resolved.chain(only.iter().cloned()).collect();
        let (choice, mut edits) = (Choice::of(&only), Edits::default());
        for Share { window, except } in shares {
            let Compared { before, after, own, files, tables } = self.compared(*window)?;
            let source = Rc::new(before);
            let chosen = |(subject, ..): &(Subject, State, State)| {
                choice.takes(Some(subject.place()), &name(subject, &source, &own))
            };
            let mut found = Vec::new();
            let mut repositories: BTreeMap<Arc<Path>, Vec<Delta>> = BTreeMap::new();
            let mut built = BTreeSet::new();
            for delta in files {
                built.extend(delta.built.clone());
                match delta.git.clone() {
                    _ if is_placeholder(&delta) => {}
                    Some(git) => repositories.entry(git).or_default().push(delta),
                    None => found.push(plain(delta)),
                }
            }
            for Delta { path, before, after, .. } in tables {
                found.push((Subject::Table(path), State::Path(before), State::Path(after)));
            }
            let built_above = |subject: &Subject| {
                let mut above = subject.place().ancestors().take_while(|_| !built.is_empty());
                above.find_map(|up| built.get(up)).cloned()
            };
            let is_excepted = |subject: &Subject| {
                let top = built_above(subject).map(|top| Subject::Path(top.to_path_buf()));
                except.contains(subject) || top.is_some_and(|top| except.contains(&top))
            };
            found.retain(|(subject, ..)| !is_excepted(subject));
            for (git, deltas) in repositories {
                let mut changed = self.in_repository(&git, deltas, &source, &after)?;
                changed.retain(|(subject, ..)| !is_excepted(subject));
                let of_git = |change: &&(Subject, _, _)| !matches!(change.0, Subject::Path(_));
                let whole = !changed.is_empty() && choice.takes(Some(&*git), "");
                if whole || changed.iter().filter(of_git).any(chosen) {
                    edits.repositories.entry(git.to_path_buf()).or_default().push(source.clone());
                }
                found.extend(changed);
            }
            for (subject, before, after) in found.into_iter().filter(chosen) {
                let built = built_above(&subject);
                let name = built
                    .as_ref()
                    .map_or_else(|| name(&subject, &source, &own), |it| source.name(it));
                let edit = Edit { name, before, after, source: source.clone(), built };
                edits.of.entry(subject).or_default().push(edit);
            }
        }
        Ok(edits)
    }

    /// Reads the differing files of one git folder as changes to refs, index and history.
    fn in_repository(
        &self,
        git: &Path,
        deltas: Vec<Delta>,
        before: &View,
        after: &View,
    ) -> Result<Vec<(Subject, State, State)>, Error> {
        let (old, new) = (self.node(before, git)?, self.node(after, git)?);
        // Another worktree is at work in the same folders, and what it does is not ours to undo.
        let elsewhere = self.is_elsewhere(if old.is_absent() { after } else { before }, git)?;
        let damaged = self.below(new, "HEAD")?.is_absent();
        let ours = |path: &Path| !elsewhere || damaged || git::is_shared(path);

        let (mut found, mut ref_files, mut objects, mut reflogs) = (vec![], vec![], vec![], vec![]);
        for delta in deltas {
            let Delta { path, before, after, .. } = &delta;
            match git::role(git, path) {
                _ if !ours(path.strip_prefix(git).unwrap_or(path)) => {}
                Role::Plain | Role::Objects => found.push(plain(delta)),
                Role::Refs => ref_files.push(delta),
                Role::Index => match (self.index_entries(before)?, self.index_entries(after)?) {
                    (Some(a), Some(b)) if a == b => {}
                    (Some(a), Some(b)) => {
                        let (before, after) = (State::Index(*before, a), State::Index(*after, b));
                        found.push((Subject::Index(git.into()), before, after));
                    }
                    _ => found.push(plain(delta)),
                },
                Role::Object if is_spoilt(before, after) => {
                    objects.push((delta.path, delta.before))
                }
                Role::Reflog if before.is_file() && after.stamp.size < before.stamp.size => {
                    reflogs.push((delta.path, delta.before));
                }
                Role::Object | Role::Reflog | Role::Incidental | Role::Lock => {}
            }
        }
        if !ref_files.is_empty() {
            reflogs.extend(self.cut_logs(git, old, new)?);
            if let (Some(old), Some(new)) = (self.refs(old)?, self.refs(new)?) {
                let theirs = self.moved_elsewhere(git, before, after)?;
                for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                    let (old, new) = (old.get(name), new.get(name));
                    if old != new && ours(name) && (damaged || !theirs.contains(name)) {
                        // A ref's own log goes and comes back with it.
                        let log = git.join("logs").join(name);
                        reflogs.retain(|(path, _)| new.is_some() || *path != log);
                        let (old, new) = (State::Ref(old.cloned()), State::Ref(new.cloned()));
                        found.push((Subject::Ref(git.into(), name.clone()), old, new));
                    }
                }
            } else {
                found.extend(ref_files.into_iter().map(plain));
            }
        }
        let history =
            [(Subject::Objects(git.into()), objects), (Subject::Reflogs(git.into()), reflogs)];
        for (subject, files) in history.into_iter().filter(|(_, files)| !files.is_empty()) {
            found.push((subject, State::History(files), State::History(Vec::new())));
        }
        Ok(found)
    }

    /// The branches that another worktree has checked out, and whose `HEAD` it moved meanwhile.
    fn moved_elsewhere(
        &self,
        git: &Path,
        before: &View,
        after: &View,
    ) -> Result<Vec<PathBuf>, Error> {
        let mut branches = Vec::new();
        for view in [before, after] {
            for (branch, folder) in self.checked_out(view, git)? {
                let size = |view| self.head_log_size(self.node(view, &folder)?);
                if size(before)?.zip(size(after)?).is_some_and(|(old, new)| new > old) {
                    branches.push(branch);
                }
            }
        }
        Ok(branches)
    }

    /// One for each edit, but only one for all in a build folder.
    pub fn differences<'e>(
        &self,
        edits: impl Iterator<Item = (&'e Subject, &'e Edit)>,
    ) -> Result<Vec<Difference>, Error> {
        let (mut all, mut folders) = (Vec::new(), HashSet::new());
        for (subject, edit) in edits {
            match &edit.built {
                None => all.push(self.difference(subject, edit)?),
                Some(top) if folders.insert(top) => {
                    let first = self.difference(subject, edit)?;
                    all.push(Difference {
                        kind: if subject.place() == &**top {
                            first.kind
                        } else {
                            ChangeKind::Modified
                        },
                        subject: Subject::Path(top.to_path_buf()),
                        path: Some(top.to_path_buf()),
                        folder: true,
                        restorable: true,
                        rebuildable: true,
                        kept_build: true,
                        database: false,
                        ..first
                    });
                }
                Some(_) => {}
            }
        }
        Ok(all)
    }

    pub fn difference(&self, subject: &Subject, edit: &Edit) -> Result<Difference, Error> {
        let Edit { name, before, after, .. } = edit;
        let kind = match (before.is_absent(), after.is_absent()) {
            (true, _) => ChangeKind::Created,
            (_, true) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        let (mut path, mut folder, mut restorable, mut rebuildable) = (None, false, true, false);
        let (is_table, mut rows) = (matches!(subject, Subject::Table(_)), None);
        match (before, after) {
            (State::Path(before), State::Path(after)) if is_table => {
                (restorable, rows) = (self.can_restore(before)?, self.row_counts(before, after));
            }
            (State::Path(before), State::Path(after)) => {
                path = Some(subject.place().to_owned());
                folder = if after.is_absent() { before.is_folder() } else { after.is_folder() };
                rebuildable = folder && (before.is_dispensable() || after.is_dispensable());
                // A linked database is edited in place by a commit to its log, too.
                let logged =
                    matches!((before.body, after.body), (Body::Linked(_), Body::Unkept(_)))
                        && before.stamp.inode == after.stamp.inode;
                restorable = before.is_dispensable()
                    || before.same_contents(after)
                    || !logged && self.can_restore(before)?;
            }
            (State::History(files), _) => {
                for (_, node) in files {
                    restorable &= self.can_restore(&self.links.retimed(*node))?;
                }
            }
            _ => {}
        }
        let database =
            is_table || matches!(after, State::Path(Node { body: Body::Database(..), .. }));
        let (name, subject) = (name.clone(), subject.clone());
        Ok(Difference {
            name,
            subject,
            path,
            kind,
            folder,
            restorable,
            rebuildable,
            kept_build: false,
            database,
            rows,
        })
    }
}

/// The absolute paths and `git:` names that an undo or a diff is narrowed to.
struct Choice<'a> {
    /// Each takes what is at or below it.
    trees: HashSet<&'a Path>,
    /// Names that end in a colon, such as `git:`. Each takes all of that repository.
    repositories: Vec<&'a str>,
}

impl<'a> Choice<'a> {
    pub fn of(only: &'a [PathBuf]) -> Self {
        let names = only.iter().filter_map(|path| path.to_str());
        Self {
            trees: only.iter().map(PathBuf::as_path).collect(),
            repositories: names.filter(|it| it.starts_with("git:") && it.ends_with(':')).collect(),
        }
    }

    /// Whether it takes the change called `name`, which lies at `place`. An empty choice takes all.
    pub fn takes(&self, place: Option<&Path>, name: &str) -> bool {
        let git_name = name.starts_with("git:").then(|| Path::new(name));
        let mut above = place.into_iter().chain(git_name).flat_map(Path::ancestors);
        let is_meant = |whole: &Path| {
            let mut given = self.trees.iter().filter_map(|it| it.to_str());
            whole.to_str().is_some_and(|whole| given.any(|it| is_short_for(it, whole)))
        };
        self.trees.is_empty()
            || is_database_name(name) && Path::new(name).ancestors().any(is_meant)
            || above.any(|tree| self.trees.contains(tree))
            || self.repositories.iter().any(|start| name.starts_with(start))
    }
}

/// Whether a git object, or a folder of them that was not listed, is gone or no longer itself.
pub(crate) fn is_spoilt(before: &Node, after: &Node) -> bool {
    match (before.body, after.body) {
        (Body::Copied(a), Body::Copied(b)) => a != b,
        (Body::Linked(a), Body::Linked(b)) if a != b => true,
        (Body::Unlisted(_), _) => !after.is_folder(),
        _ => before.is_file() && !(after.is_file() && after.stamp.size == before.stamp.size),
    }
}

/// Whether a host's sandbox made or cleared a mount point here. To remove one while the sandbox runs
/// would lift its protection, and to bring one back would leave an empty file in the way.
fn is_placeholder(Delta { path, before, after, .. }: &Delta) -> bool {
    let there = if before.is_absent() { after } else { before };
    let read_only = there.is_file() && there.stamp.size == 0 && there.mode == 0o444;
    let empty = there.is_folder() || there.is_file() && there.stamp.size == 0;
    before.is_absent() != after.is_absent()
        && (read_only && paths::ends_in(paths::READ_ONLY_PLACEHOLDERS, path)
            || empty && paths::ends_in(paths::OTHER_PLACEHOLDERS, path))
}

fn plain(delta: Delta) -> (Subject, State, State) {
    (Subject::Path(delta.path), State::Path(delta.before), State::Path(delta.after))
}

/// What a receipt calls a subject. A repository other than the workspace's `own` is named too.
pub(crate) fn name(subject: &Subject, view: &View, own: &[Option<PathBuf>]) -> String {
    let part = match subject {
        Subject::Path(path) => return view.name(path),
        Subject::Table(name) => return name.to_string_lossy().into(),
        Subject::Ref(_, name) => &view.name(name),
        Subject::Index(_) => "index",
        Subject::Objects(_) => "objects",
        Subject::Reflogs(_) => "reflogs",
    };
    match own.iter().flatten().any(|git| git == subject.place()) {
        true => format!("git:{part}"),
        false => format!("git:{}:{part}", view.name(subject.place())),
    }
}
