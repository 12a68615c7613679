//! Gives each version its author.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use assize_record::{ChangeKind, Hash};
use rusqlite::{OptionalExtension, params};

use super::{Change, Timeline, add_step, place};
use crate::store::objects::key;
use crate::{Earlier, Error, Subject, Window};

/// What an action is known to have done in a window.
pub struct Claim<'a> {
    /// Its workspace.
    pub workspace: &'a Path,
    /// Its id.
    pub action: Hash,
    /// Its session, unless it only took things back.
    pub session: Option<&'a str>,
    /// The snapshot before it.
    pub since: Option<Hash>,
    /// The snapshots around its changes.
    pub window: Window,
    /// Files, each with the snapshot after which it has not changed them.
    pub resting: &'a [Earlier],
    /// Paths, each with the snapshot before which it had not changed them.
    pub first_states: &'a HashMap<&'a Path, Option<Hash>>,
    /// The changes that are its own.
    pub own: &'a HashSet<&'a Subject>,
    /// Whether it may have changed a path, and changed it back.
    pub touched: &'a dyn Fn(&Path) -> bool,
}

/// Changes that no action has claimed.
pub struct Unclaimed {
    step: i64,
    /// The snapshots around them.
    pub window: Window,
    /// What was changed or deleted.
    pub subjects: Vec<Subject>,
}

impl Timeline<'_> {
    /// The last step of `workspace` that led to this snapshot.
    fn position(&self, workspace: &Path, snapshot: Hash) -> Result<Option<i64>, Error> {
        let sql = "SELECT id FROM steps WHERE after = ? AND workspace = ? ORDER BY id DESC LIMIT 1";
        let with = params![snapshot.0, key(workspace)];
        self.reader.objects.query(|db| db.query_row(sql, with, |row| row.get(0)).optional())
    }

    /// Names an action as the author of its versions, and adds those that no step shows. Returns what
    /// it changed or deleted.
    pub fn claim(&self, claim: &Claim<'_>) -> Result<Vec<Subject>, Error> {
        let Claim { workspace, action, window, own, .. } = *claim;
        let mut changes = self.reader.changed(window, [Path::new("/")].into_iter())?;
        changes.extend(self.reader.changed_tables(window)?);
        let is_own = |subject: &Subject| {
            let is_above = |up: &Path| own.contains(&Subject::Path(up.into()));
            own.contains(subject) || subject.place().ancestors().any(is_above)
        };
        changes.retain(|(subject, _)| is_own(subject));
        let kinds = BTreeMap::from_iter(changes.iter().map(|(subject, kind)| (subject, *kind)));
        let since = claim.since.map(|it| self.position(workspace, it)).transpose()?.flatten();
        let filter = "WHERE step > ? AND workspace = ? AND (action IS NULL OR action = ?)";
        let mut rows = self.rows(filter, params![since, key(workspace), action.0])?;
        rows.retain(|row| match kinds.get(&row.subject) {
            Some(kind) => row.kind != ChangeKind::Created || *kind == ChangeKind::Created,
            None => {
                is_own(&row.subject)
                    || !matches!(row.subject, Subject::Table(_))
                        && (claim.touched)(row.subject.place())
            }
        });
        for (path, id) in claim.resting.iter().filter_map(|it| Some((&it.path, it.source?))) {
            let last = self.position(workspace, id)?.unwrap_or(i64::MAX);
            rows.retain(|row| row.step <= last || row.subject.place() != path);
        }
        let mut positions = HashMap::new();
        for id in HashSet::<Hash>::from_iter(claim.first_states.values().flatten().copied()) {
            positions.insert(id, self.position(workspace, id)?);
        }
        rows.retain(|row| {
            let source = claim.first_states.get(row.subject.place()).copied().flatten();
            let is_path = matches!(row.subject, Subject::Path(_));
            !is_path || Some(row.step) > source.and_then(|id| *positions.get(&id)?)
        });
        let shown = HashSet::<&Subject>::from_iter(rows.iter().map(|row| &row.subject));
        let unshown = Vec::from_iter(changes.iter().filter(|it| !shown.contains(&it.0)).cloned());
        let session = claim.session.map(Hash::of);
        if !rows.is_empty() || !unshown.is_empty() {
            self.reader.objects.write(false, |db| {
                let sql =
                    "UPDATE versions SET action = ?, session = ? WHERE step = ? AND place = ?";
                let mut update = db.prepare_cached(sql)?;
                for Change { step, subject, .. } in &rows {
                    update.execute(params![
                        action.0,
                        session.map(|it| it.0),
                        step,
                        place(subject)
                    ])?;
                }
                match unshown.is_empty() {
                    true => Ok(()),
                    false => {
                        add_step(db, None, (workspace, window), &unshown, (Some(action), session))
                    }
                }
            })?;
        }
        changes.retain(|(_, kind)| *kind != ChangeKind::Created);
        Ok(changes.into_iter().map(|(subject, _)| subject).collect())
    }

    /// What was changed or deleted in `workspace` before any of the actions that are still under way
    /// began, at the snapshots `open`, and that no action has claimed.
    pub fn unclaimed(&self, workspace: &Path, open: &[Hash]) -> Result<Vec<Unclaimed>, Error> {
        let mut until = i64::MAX;
        for snapshot in open {
            until = until.min(self.position(workspace, *snapshot)?.unwrap_or(0));
        }
        let filter =
            "WHERE action IS NULL AND kind > 0 AND workspace = ? AND step <= ? ORDER BY step";
        let rows = self.rows(filter, params![key(workspace), until])?;
        let of_step = |rows: &[Change]| {
            let subjects = rows.iter().map(|row| row.subject.clone()).collect();
            rows.first().map(|row| Unclaimed { step: row.step, window: row.window, subjects })
        };
        Ok(rows.chunk_by(|a, b| a.step == b.step).filter_map(of_step).collect())
    }

    /// Notes that these are the work of nobody known.
    pub fn leave_unclaimed(&self, all: &[Unclaimed]) -> Result<(), Error> {
        let sql = "UPDATE versions SET action = x'' WHERE step = ? AND action IS NULL";
        let leave = |db: &rusqlite::Transaction<'_>| {
            all.iter().try_for_each(|it| db.execute(sql, [it.step]).map(drop))
        };
        if all.is_empty() { Ok(()) } else { self.reader.objects.write(false, leave) }
    }
}
