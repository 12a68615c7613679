//! What was done, and taking it back.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use assize_ledger::Query;
use assize_record::body::{Authority, Judgment, Receipt, Start};
use assize_record::{Hash, Timestamp};
use serde::Serialize;

use super::{LISTED, PATIENCE, check_seen};
use crate::journal::{Journal, Tag, of_kind, tagged};
use crate::{Caller, Error, Filed, Kernel, Result, Selection, UndoPlan};

/// What agents did in some time.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Work {
    /// How many actions ran.
    pub actions: u64,
    /// How many changes they made to paths and refs.
    pub changes: u64,
    /// How many actions and acts got SABAR or VOID. Holds are listed apart, as what waits.
    pub refused: u64,
    /// There was too much to count, so these are the least that there were.
    pub partial: bool,
    /// The last sessions to change something.
    pub sessions: Vec<Stint>,
}

/// What one session changed.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Stint {
    /// Its id.
    pub session: String,
    /// Its agent.
    pub agent: String,
    /// Its purpose.
    pub purpose: String,
    /// Its workspace.
    pub workspace: String,
    /// When it last changed something.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// That action, in short.
    pub last: String,
    /// Whether all of its changes have been undone.
    pub undone: bool,
    /// How many of its actions changed something.
    pub actions: u64,
    /// The paths and refs that they changed.
    pub paths: BTreeSet<String>,
}

/// What a person can undo at once.
#[derive(Clone, Copy, Debug)]
pub enum Undoable<'a> {
    /// One action.
    Action(&'a str),
    /// All of a session.
    Session(&'a str),
}

impl Journal<'_> {
    /// Sums up the entries from `first` on.
    pub(super) fn work(self, first: u64) -> Result<Work> {
        let (mut work, after) = (Work::default(), first.checked_sub(1));
        let mut places = HashMap::new();
        let receipts = Query { after, ..of_kind::<Receipt>() };
        let cut = self.scan(&[receipts], None, 2 * PATIENCE, |sealed| {
            let Some(Filed { time, body: receipt, .. }) = Filed::<Receipt>::if_kind(sealed)? else {
                // It is withheld, and lies in another home.
                work.actions += 1;
                return Ok(true);
            };
            if receipt.authority == Authority::Person {
                return Ok(true);
            }
            work.actions += 1;
            work.changes += receipt.changed;
            if receipt.changed == 0 {
                return Ok(true);
            }
            if places.len() < LISTED && !places.contains_key(&receipt.session) {
                places.insert(receipt.session.clone(), work.sessions.len());
                work.sessions.push(self.stint(&receipt, time)?);
            }
            if let Some(stint) =
                places.get(&receipt.session).and_then(|at| work.sessions.get_mut(*at))
            {
                stint.actions += 1;
                stint.undone &= self.is_undone(receipt.action)?;
                stint.paths.extend(receipt.changes.into_iter().map(|change| change.path));
            }
            Ok(true)
        })?;
        let refusals = Query { after, ..tagged(Some(Tag::Refused)) };
        let also_cut = self.scan(&[refusals], None, PATIENCE / 2, |sealed| {
            let verdict = sealed.entry.body.get("verdict");
            work.refused += u64::from(verdict.is_some_and(|verdict| verdict != "HOLD"));
            Ok(true)
        })?;
        Ok(Work { partial: cut.or(also_cut).is_some(), ..work })
    }

    fn stint(self, last: &Receipt, time: Timestamp) -> Result<Stint> {
        let start = self.start_of(last.action)?.map(|start| start.body);
        let verdict = self.get::<Judgment>(last.action)?;
        Ok(Stint {
            session: last.session.clone(),
            workspace: start.as_ref().map(|start| start.place()).unwrap_or_default(),
            agent: start.map(|start| start.agent).unwrap_or_default(),
            purpose: verdict.map(|verdict| verdict.body.purpose).unwrap_or_default(),
            time,
            last: last.summary.clone(),
            undone: true,
            ..Stint::default()
        })
    }

    /// The selection, and the workspace in which to make it.
    fn locate(self, what: Undoable<'_>) -> Result<(PathBuf, Selection)> {
        let (start, selection) = match what {
            Undoable::Action(id) => (
                self.start_of(self.action_id(id)?)?,
                Selection { action: Some(id.into()), ..Selection::default() },
            ),
            Undoable::Session(id) => (
                self.last::<Start>(Tag::Session(id))?,
                Selection { session: Some(id.into()), ..Selection::default() },
            ),
        };
        let start =
            start.ok_or_else(|| Error::Input("nothing ran there to undo or show".into()))?;
        Ok((start.body.root().into(), selection))
    }
}

impl Kernel {
    /// The net diff of an action or a session.
    pub fn diff_of(&mut self, what: Undoable<'_>) -> Result<String> {
        let (workspace, selection) = self.journal().locate(what)?;
        self.diff(&workspace, &selection)
    }

    /// What an undo would do now, and the digest of that. One that cannot be done is refused.
    pub fn propose_undo(&mut self, what: Undoable<'_>) -> Result<(UndoPlan, Hash)> {
        let (workspace, selection) = self.journal().locate(what)?;
        let plan = self.plan_undo(&workspace, &selection)?;
        plan.check(true)?;
        let digest = Hash::of(serde_json::to_string(&plan)?);
        Ok((plan, digest))
    }

    /// Undoes it in an operator's name, if the plan, with its doubts, is the one that they saw.
    pub fn undo_as(
        &mut self,
        operator: &str,
        what: Undoable<'_>,
        seen: Hash,
    ) -> Result<(UndoPlan, Vec<Filed<Receipt>>)> {
        let (mut plan, digest) = self.propose_undo(what)?;
        check_seen(seen, digest)?;
        let caller = self.caller(self.journal().locate(what)?.0)?;
        // No agent's name has a colon.
        let caller = Caller { agent: format!("operator:{operator}"), ..caller };
        let receipts = self.undo(&caller, &mut plan, true)?;
        Ok((plan, receipts))
    }
}
