//! Reading actions from the ledger: their entries, and which of them ran at the same time.

use assize_ledger::{Query, Sealed};
use assize_record::body::{Body, Judgment, Receipt, Start};
use assize_record::error::{Error, Result};
use assize_record::*;

use crate::journal::{Filed, Journal, Tag, tagged};

/// How many receipts are read at once to see which actions have ended. Actions that only read can
/// add any number, so past this each open action is asked about on its own.
const RECENT_RECEIPTS: usize = 8;

impl Filed<Start> {
    /// The action's id.
    pub fn action(&self) -> Hash {
        self.body.verdict.unwrap_or(self.id)
    }
}

impl Journal<'_> {
    /// An action's start. A person's undo has no verdict, so its id is that of the start itself.
    pub fn start_of(self, action: Hash) -> Result<Option<Filed<Start>>> {
        self.last(Tag::Action(action))?.map_or_else(|| self.get(action), |start| Ok(Some(start)))
    }

    /// The effects that an action's verdict names. A person's undo has no verdict, and so none.
    pub fn effects_of(self, action: Hash) -> Result<Vec<Observed>> {
        Ok(self.get::<Judgment>(action)?.map(|it| it.body.case.effects).unwrap_or_default())
    }

    /// An action's last receipt.
    pub fn receipt_of(self, action: Hash) -> Result<Option<Filed<Receipt>>> {
        self.last(Tag::Action(action))
    }

    /// Whether the newest receipt with this tag is of an action that failed.
    pub fn has_last_failed(self, tag: Tag<'_>) -> Result<bool> {
        Ok(self
            .last_sealed::<Receipt>(tag)?
            .is_some_and(|it| it.entry.tags.contains(&Tag::Failed.to_string())))
    }

    /// The actions that were under way at `start`, or have begun since.
    pub fn overlaps(self, start: &Filed<Start>) -> Result<Vec<Hash>> {
        let later = self.after::<Start>(Tag::Changes(&start.body.place()), start.seq)?;
        Ok(start.body.open.iter().copied().chain(later.iter().rev().map(Filed::action)).collect())
    }

    /// The actions that may be changing a workspace now. Each start lists those that were, so
    /// this does not grow with the log.
    pub fn open(self, workspace: &str) -> Result<Vec<Hash>> {
        let Some(last) = self.last::<Start>(Tag::Changes(workspace))? else {
            return Ok(Vec::new());
        };
        let since = Query { after: Some(last.seq), ..tagged(Some(Tag::Workspace(workspace))) };
        let recent = self.find::<Receipt>(Query { limit: Some(RECENT_RECEIPTS), ..since })?;
        let mut open = Vec::new();
        for action in last.body.open.iter().copied().chain([last.action()]) {
            let ended = recent.iter().any(|receipt| receipt.body.action == action)
                || (recent.len() == RECENT_RECEIPTS && self.receipt_of(action)?.is_some());
            open.extend((!ended).then_some(action));
        }
        Ok(open)
    }

    /// The action to which the entry `id` belongs.
    pub fn action_id(self, id: &str) -> Result<Hash> {
        let sealed = self.entry(id)?;
        let kind = &sealed.entry.kind;
        self.action_of(&sealed)?.ok_or_else(|| {
            Error::Input(format!(
                "{id} is an entry of kind {kind}, not an action; `assize log` lists those"
            ))
        })
    }

    pub(crate) fn action_of(self, sealed: &Sealed) -> Result<Option<Hash>> {
        Ok(match sealed.entry.kind.as_str() {
            Judgment::KIND => Some(sealed.id),
            Start::KIND => self.typed::<Start>(sealed)?.map(|start| start.action()),
            Receipt::KIND => self.typed::<Receipt>(sealed)?.map(|receipt| receipt.body.action),
            _ => None,
        })
    }

    /// Whether an undo of an action is in effect. One that failed is not, and an undo can itself be
    /// undone.
    pub fn is_undone(self, mut action: Hash) -> Result<bool> {
        let mut undone = false;
        let succeeded = |undo: &Filed<Start>| {
            Ok(self
                .receipt_of(undo.action())?
                .is_some_and(|end| end.body.ending == Ending::Exited(0)))
        };
        while let Some(undo) = self.first_back(Tag::Undoes(action), succeeded)? {
            (undone, action) = (!undone, undo.action());
        }
        Ok(undone)
    }
}
