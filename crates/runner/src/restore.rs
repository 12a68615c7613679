//! `history`, `restore`, and freeing all copies of one name.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use assize_kernel::{Caller, Filed, Signer, Tag, spell, tagged};
use assize_ledger::Query;
use assize_record::body::{Receipt, Start};
use assize_record::error::{Error, Result};
use assize_record::upkeep::{CopyLost, Purge};
use assize_record::{Change, ChangeKind, Fate, Hash, Timestamp, text, unplaced};
use assize_snapshot::{
    Collected, Cover, Plan, Snapshot, Store, Subject, Timeline, Version, Window, is_database_name,
};
use assize_workspace::Site;
use serde::Serialize;

use crate::handle::Runner;
use crate::history::Named;
use crate::life::new_start;
use crate::site::{root, site_of_workspace};
use crate::undo::resolve_paths;

/// How many actions of an earlier release are taken in at once.
const EARLIER: usize = 2_000;

/// The versions of a path or a ref.
#[derive(Debug, Serialize)]
pub struct History {
    /// Its absolute path, or `git:` and its full name.
    pub name: String,
    /// Newest first. The first is the present state.
    pub versions: Vec<KeptVersion>,
    /// Whether there are earlier ones.
    pub more: bool,
}

/// A state in which it was seen.
#[derive(Debug, Serialize)]
pub struct KeptVersion {
    /// The snapshot that holds it, which `restore --at` takes.
    pub id: Hash,
    /// When it was first seen.
    pub time: Timestamp,
    /// What led to it. None for the earliest that is known.
    pub change: Option<ChangeKind>,
    /// The action that did. None where no hook saw that.
    pub author: Option<Named>,
    /// The size of a file.
    pub size: Option<u64>,
    /// The rows of a table.
    pub rows: Option<u64>,
    /// What a ref pointed to.
    pub target: Option<String>,
    /// Whether it can be restored.
    pub kept: bool,
}

/// What a restore would do.
#[derive(Serialize)]
pub struct Restoration {
    /// As in [`History::name`].
    pub name: String,
    /// The snapshot from which it comes.
    pub from: Hash,
    /// The changes since then that it takes back.
    pub reverts: Vec<Change>,
    /// What that snapshot does not hold.
    pub lost: Vec<String>,
    /// What it leaves as it is.
    pub left: Vec<String>,
    /// What else the person must know.
    pub notes: Vec<String>,
    /// It brings back only build folders, which no undo removes.
    #[serde(skip)]
    pub is_built: bool,
    #[serde(skip)]
    work: Option<Work>,
}

struct Work {
    target: Target,
    plan: Plan,
    loss: Option<Filed<CopyLost>>,
}

/// What a name stands for, in a snapshot just taken.
struct Target {
    site: Site,
    subject: Subject,
    name: String,
    outside: Vec<String>,
    now: Snapshot,
    covers: Vec<Cover>,
}

fn unknown(name: &str) -> Error {
    Error::Input(format!(
        "no version of {name} is kept; Assize keeps a workspace from the first time that a guarded \
         agent or `assize run` works there"
    ))
}

impl Runner {
    /// Finds what `name` stands for, and looks at its workspace.
    fn target(&mut self, store: &Store, cwd: &Path, name: &Path) -> Result<Target> {
        if let Some(name) = name.to_str().filter(|it| is_database_name(it)) {
            return self.database_target(store, cwd, name);
        }
        let (timeline, git_name) =
            (store.timeline()?, name.to_str().filter(|it| it.starts_with("git:")));
        let path = resolve_paths(cwd, &[name.into()]).pop().filter(|_| git_name.is_none());
        let here = PathBuf::from(self.workspace_with_history(cwd)?);
        self.take_in_earlier(store, &here)?;
        let known = timeline.workspace_of(path.as_deref().unwrap_or(&here))?;
        let site = match &known {
            Some(top) => site_of_workspace(self.machine(), top)?,
            None => Site {
                workspace: None,
                git_common: None,
                ..site_of_workspace(self.machine(), &here)?
            },
        };
        let subject = match (path, git_name) {
            (Some(path), _) => Some(Subject::Path(path)),
            (None, name) => timeline.ref_named(&here, name.unwrap_or_default())?,
        };
        let subject = subject.ok_or_else(|| unknown(&name.to_string_lossy()))?;
        let name = match &subject {
            Subject::Path(path) => assize_snapshot::name(None, path),
            _ => timeline.name_of(&here, &subject)?,
        };
        // A folder that nobody has kept is not to be copied just because someone asked about it.
        if known.is_none() && timeline.versions(&subject, |_| false)?.is_empty() {
            return Err(unknown(&name));
        }
        let is_beyond = |path: &&Path| known.is_none() || Store::leaves_out(&site, path);
        let outside = Some(subject.place())
            .filter(is_beyond)
            .and_then(|it| it.ancestors().find_map(Path::to_str));
        let outside = Vec::from_iter(outside.map(String::from));
        let open = self.close_abandoned(store, &root(&site)?, None, |_| false)?;
        let now = self.look(store, &site, (&outside, &open), None)?;
        Ok(Target { site, subject, name, outside, now, covers: Vec::new() })
    }

    fn database_target(&mut self, store: &Store, cwd: &Path, given: &str) -> Result<Target> {
        let top = self.workspace_with_history(cwd)?;
        let site = site_of_workspace(self.machine(), top.as_ref())?;
        let open = self.close_abandoned(store, &top, None, |_| false)?;
        let covers = self.keep_databases(&store.for_restoring(), &site, None)?.covers;
        let name = match store.timeline()?.databases_named(top.as_ref(), given)?.as_slice() {
            [only] => only.to_string_lossy().into_owned(),
            [] => {
                return Err(Error::Input(format!(
                    "no version of {given} is kept; `assize db list` has the databases"
                )));
            }
            several => {
                let names =
                    Vec::from_iter(several.iter().map(|it| it.to_string_lossy())).join(", ");
                return Err(Error::Input(format!("{given} may mean any of {names}; name one")));
            }
        };
        let now = self.look(store, &site, (&[], &open), None)?;
        Ok(Target {
            site,
            subject: Subject::Table(name.clone().into()),
            name,
            outside: Vec::new(),
            now,
            covers,
        })
    }

    /// Gives a workspace's timeline the actions that an earlier release kept without one.
    fn take_in_earlier(&self, store: &Store, workspace: &Path) -> Result<()> {
        let (timeline, journal, name) = (store.timeline()?, self.journal(), spell(workspace)?);
        if self.api.client().is_some() || !journal.has(Tag::Changes(&name))? {
            return Ok(());
        }
        let site = site_of_workspace(self.machine(), workspace)?;
        if timeline.beginning(workspace)?.is_none() && site.workspace.is_some() {
            self.snapshot(store, &site, [], None)?;
        }
        let Some(begins) = timeline.beginning(workspace)? else { return Ok(()) };
        let before = Some(journal.size_at(begins.try_into()?)?);
        let query = Query { before, limit: Some(EARLIER), ..tagged(Some(Tag::Changes(&name))) };
        for Filed { seq, time, body, .. } in journal.find::<Receipt>(query)? {
            let Some([before, after]) = body.snapshots else { continue };
            if timeline.workspace_in(after).is_none() {
                break;
            }
            let time = SystemTime::UNIX_EPOCH + time.as_duration().unsigned_abs();
            timeline.add_earlier(
                (workspace, Window { before, after }),
                body.action,
                (seq, time),
            )?;
        }
        Ok(())
    }

    /// The newest `limit` versions of the path or `git:` name `name`.
    pub fn history(&mut self, cwd: &Path, name: &Path, limit: usize) -> Result<History> {
        let store = self.store()?;
        let Target { subject, name, now, .. } = self.target(&store, cwd, name)?;
        let mut left = limit;
        let wants_more = |_: &Version| left.checked_sub(1).map(|rest| left = rest).is_some();
        let mut versions = store.timeline()?.versions(&subject, wants_more)?;
        if versions.is_empty() && matches!(subject, Subject::Table(_)) {
            let present = store.timeline()?.version_in(now.id, &subject)?;
            versions.extend(present.map(|it| Version { time: SystemTime::now(), ..it }));
        }
        if versions.is_empty() {
            return Err(unknown(&name));
        }
        let more = versions.len() > limit;
        let shown = |Version { id, time, kind, action, size, rows, target, kept }| {
            let author = Named::of(self.journal(), action)?;
            Ok(KeptVersion {
                id,
                time: time.try_into()?,
                change: kind,
                author,
                size,
                rows,
                target,
                kept,
            })
        };
        let versions = versions.into_iter().take(limit).map(shown).collect::<Result<_>>()?;
        Ok(History { name, versions, more })
    }

    /// Works out what it takes to bring `name` back: as it was at a `time`, as the version, action or
    /// loss `id` has it, or else as it last was before its present state.
    pub fn plan_restore(
        &mut self,
        cwd: &Path,
        name: &Path,
        (time, id): (Option<Timestamp>, Option<&str>),
    ) -> Result<Restoration> {
        let store = self.store()?;
        let timeline = store.timeline()?;
        let loss = id.map(|id| self.journal().named::<CopyLost>(id)).transpose()?.flatten();
        let (mut cwd, mut name) = (cwd.to_owned(), name.to_owned());
        // The command that `status` gives works in any folder.
        let is_named = |it: &&Filed<CopyLost>| {
            Path::new(".").join(&it.body.name) == Path::new(".").join(&name)
        };
        if let Some(loss) = loss.as_ref().filter(is_named) {
            let known = timeline.workspace_in(loss.body.snapshots[0]);
            let top = known.unwrap_or_else(|| unplaced(&loss.body.workspace).1.into());
            let window = Window { before: loss.body.snapshots[0], after: loss.body.snapshots[1] };
            if let Some(Subject::Path(path)) =
                timeline.subject_named(window, &top, &loss.body.name)?
            {
                name = path;
            }
            cwd = top.ancestors().find(|it| it.is_dir()).unwrap_or(&top).into();
        }
        let target = self.target(&store, &cwd, &name)?;
        let Target { site, subject, name, now, .. } = &target;
        let own = target.covers.iter().find(|it| subject.place().starts_with(&it.name));
        if let Some(Cover { name, gap: Some((_, cause)), .. }) = own {
            return Err(Error::Refused(format!(
                "nothing was restored, since {name} cannot be read: {cause}"
            )));
        }
        let from = match (&loss, id) {
            (Some(loss), _) => loss.body.snapshots[0],
            (None, Some(id)) => self.snapshot_named(&timeline, id)?,
            (None, None) => earlier_version(&timeline, &target, time)?,
        };
        if timeline.version_in(from, subject)?.is_none_or(|version| !version.kept) {
            return Err(Error::Refused(format!(
                "{name} was not there then, or no copy of it is kept; `assize history` lists the versions"
            )));
        }
        let mut subjects = vec![subject.clone()];
        let window = loss.as_ref().map(|it| Window { before: from, after: it.body.snapshots[1] });
        let of_database = window.filter(|_| matches!(subject, Subject::Table(_)));
        if let Some(window) = of_database {
            subjects = timeline.changed_tables(window, subject.place())?;
        } else if let Some(loss) = loss.as_ref().filter(|it| it.body.fate == Fate::PartlyLost) {
            subjects = Self::taken(&timeline, site, &loss.body)?.collect::<Result<_>>()?;
            subjects.retain(|it| it.place().starts_with(subject.place()));
        }
        let spelled = |it: Subject| {
            if let Subject::Path(path) | Subject::Table(path) = it { path } else { name.into() }
        };
        let only = Vec::from_iter(subjects.into_iter().map(spelled));
        let store = store.reaching(&target.covers);
        // Rows that have been added since a loss stay, if they can.
        let merged =
            of_database.map(|window| store.plan_undo(&[window], now.id, &only)).transpose()?;
        let is_merged = merged.as_ref().is_some_and(|it| it.conflicts.is_empty());
        let plan = match merged.filter(|_| is_merged) {
            Some(plan) => plan,
            None => store.plan_restore((from, now.id), &only, loss.is_none())?,
        };
        let change = |it: &assize_snapshot::Difference| Change {
            path: it.name.clone(),
            kind: it.kind,
            foreseen: true,
            rows: it.rows,
        };
        let refusal = match (plan.conflicts.as_slice(), plan.lost.as_slice()) {
            _ if only.is_empty() => Some(format!("{name} is no part of that loss")),
            ([], []) if plan.reverts.is_empty() => {
                Some(format!("{name} is as it was then already"))
            }
            ([], lost) if plan.reverts.is_empty() => {
                Some(format!("no snapshot holds {}", lost.join(", ")))
            }
            ([], _) => None,
            (conflicts, _) => {
                Some(format!("{} is in the way; move or close it first", conflicts.join(", ")))
            }
        };
        if let Some(refusal) = refusal {
            let refusal = [&[refusal], &*plan.notes].concat().join(". ");
            return Err(Error::Refused(format!(
                "nothing was restored: {}",
                text::clip(&refusal, 2000)
            )));
        }
        let later = loss.as_ref().map(|it| timeline.is_same(subject, it.body.snapshots[1], now.id));
        let replaces = !is_merged
            && plan
                .reverts
                .iter()
                .any(|it| (it.path.is_some() || it.database) && it.kind == ChangeKind::Modified);
        let note = (replaces && matches!(later, Some(Ok(false)))).then(|| {
            format!("this replaces later edits to {name}; `assize history` keeps that version")
        });
        Ok(Restoration {
            is_built: plan.reverts.iter().all(|change| change.kept_build),
            name: name.clone(),
            from,
            reverts: plan.reverts.iter().map(change).collect(),
            lost: plan.lost.clone(),
            left: plan.left.clone(),
            notes: plan.notes.iter().cloned().chain(note).collect(),
            work: Some(Work { target, plan, loss }),
        })
    }

    /// The snapshot with this id, or the one after the action with it.
    fn snapshot_named(&self, timeline: &Timeline<'_>, id: &str) -> Result<Hash> {
        if let Some(snapshot) = timeline.snapshot_named(id)? {
            return Ok(snapshot);
        }
        let action = self.journal().action_id(id).ok();
        let receipt = action.map(|action| self.journal().receipt_of(action)).transpose()?.flatten();
        let fault = || {
            Error::Input(format!(
                "{id} is no version, loss or action; `assize history` lists the versions"
            ))
        };
        receipt.and_then(|it| it.body.snapshots).map(|[_, after]| after).ok_or_else(fault)
    }

    /// Carries out a restore. Like an undo it is an action, which can be undone.
    pub fn restore(
        &mut self,
        caller: &Caller,
        restoration: &mut Restoration,
    ) -> Result<Filed<Receipt>> {
        let done = || Error::Refused("that has been restored already".into());
        let Work { target, plan, loss } = restoration.work.take().ok_or_else(done)?;
        let Target { mut site, subject, name, outside, now, .. } = target;
        let shown = match &subject {
            Subject::Path(path) => assize_snapshot::name(site.workspace.as_deref(), path),
            _ => name,
        };
        let summary =
            self.machine().mask(&format!("restore {shown} from {}", restoration.from.short()));
        site.cwd = root(&site)?.into();
        let start = new_start(caller, &site, &summary, Some(now), outside)?;
        let constitution = self.kernel().base_constitution()?;
        let store = self.store_under(&constitution)?;
        let running = self.begin(
            &constitution,
            Start { restores: Some(restoration.from), ..start },
            None,
            None,
        )?;
        let receipt = self.take_back(&store, running, plan)?;
        let is_whole = |it: &Filed<CopyLost>| restoration.lost.is_empty() && it.body.name == shown;
        self.settle(loss.filter(is_whole).as_slice(), true)?;
        Ok(receipt)
    }

    /// Frees every kept copy of the file or folder at `path`, on an operator's signature.
    pub fn free(&mut self, signer: &Signer, path: &Path) -> Result<Collected> {
        self.kernel_mut().seal_signed(signer, &[], Purge { path: spell(path)? })?;
        let store = self.store()?;
        let timeline = store.timeline()?;
        let mut losses = self.journal().open_losses(None)?;
        losses.retain(|Filed { body, .. }| {
            let top =
                timeline.workspace_in(body.snapshots[0]).unwrap_or(body.workspace.clone().into());
            top.join(&body.name).starts_with(path)
        });
        self.dismiss(&Vec::from_iter(losses.iter().map(|loss| loss.id.to_string())))?;
        Ok(store.free(path, SystemTime::now())?)
    }
}

/// The version that was current at `time` or, with none, the last that is kept and not the present.
fn earlier_version(
    timeline: &Timeline<'_>,
    target: &Target,
    time: Option<Timestamp>,
) -> Result<Hash> {
    let Target { subject, name, now, .. } = target;
    let is_wanted = |version: &Version| match time {
        Some(time) => Timestamp::try_from(version.time).is_ok_and(|it| it <= time),
        None => version.kept && !timeline.is_same(subject, version.id, now.id).unwrap_or(true),
    };
    let versions = timeline.versions(subject, |version| !is_wanted(version))?;
    match (versions.iter().find(|version| is_wanted(version)), versions.last()) {
        (Some(version), _) => Ok(version.id),
        (None, None) => Err(unknown(name)),
        (None, Some(_)) => Err(Error::Refused(format!(
            "no {} of {name} is kept; `assize history` lists those that are",
            if time.is_some() { "version that old" } else { "earlier version" }
        ))),
    }
}
