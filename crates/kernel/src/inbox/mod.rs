//! What a person needs in the morning: what waits, what was done, and what to undo. Each answer is
//! bound to a digest of what they were shown. No agent's door may lead here, since secrets show.

mod docket;
mod loss;
mod work;

use std::time::Duration;

use assize_ledger::Query;
use assize_record::body::{Grant, Notice, Resume, Signed, Statement, Stop};
use assize_record::{Hash, Timestamp};
use serde::Serialize;

use crate::journal::{Tag, of_kind, tagged};
use crate::{Error, Fall, Filed, HoldState, Kernel, Result, Signer};
pub use docket::{Assented, Docket, Matter, Pending, Terms};
pub use work::{Stint, Undoable, Work};

/// Items under one heading.
const LISTED: usize = 10;
/// How long each heading is searched for.
const PATIENCE: Duration = Duration::from_millis(30);

/// The inbox, for all workspaces.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Inbox {
    /// The size of the ledger, which a resume names.
    pub seen: u64,
    /// From when it sums up.
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// The stop that is in force.
    pub stop: Option<Filed<Stop>>,
    /// The notices that hold changes in a workspace until an operator resumes.
    pub alarms: Vec<Filed<Notice>>,
    /// The holds that need a person, newest first.
    pub waiting: Vec<Docket>,
    /// The newest of those that are approved and not yet run, denied, or beyond approval.
    pub answered: Vec<Docket>,
    /// The `before` with which to go on to older holds.
    pub next: Option<u64>,
    /// The grants that are in force.
    pub grants: Vec<Filed<Statement<Grant>>>,
    /// The claims that fell, with what was done on their strength.
    pub fallen: Vec<Filed<Fall>>,
    /// What else the operator must know.
    pub notices: Vec<Filed<Notice>>,
    /// What was done.
    pub work: Work,
}

impl Kernel {
    /// Sums up the time from `since`, and lists the holds before the entry `before`.
    pub fn inbox(&self, since: Timestamp, before: Option<u64>) -> Result<Inbox> {
        let (journal, limits) = (self.journal(), self.base_constitution()?.limits);
        let (seen, first) = (journal.0.size()?, journal.size_at(since)?);

        let oldest = crate::journal::offset(Timestamp::now(), -i64::from(limits.hold_seconds))?;
        let holds =
            Query { after: journal.size_at(oldest)?.checked_sub(1), ..tagged(Some(Tag::AnyHold)) };
        let (mut waiting, mut answered) = (Vec::new(), Vec::new());
        let next = journal.scan(&[holds], before, PATIENCE, |sealed| {
            if answered.len() >= LISTED && journal.answers(sealed.id)?.1.is_some() {
                return Ok(true);
            }
            match self.listed(sealed, &limits)? {
                Some(docket) if docket.state() != Some(HoldState::Waiting) => answered.push(docket),
                Some(_) if waiting.len() == LISTED => return Ok(false),
                docket => waiting.extend(docket),
            }
            Ok(true)
        })?;
        answered.truncate(LISTED);

        let resumed = journal.last::<Signed<Resume>>(None)?;
        let resumed = resumed.map_or(0, |resume| resume.body.statement.says.seen);
        let (mut alarms, mut notices) = (Vec::new(), Vec::new());
        let recent = Query { after: first.min(resumed).checked_sub(1), ..of_kind::<Notice>() };
        journal.scan(&[recent], None, PATIENCE, |sealed| {
            match crate::standing::notice(sealed)? {
                notice if notice.body.alarm && notice.seq >= resumed => alarms.push(notice),
                notice => notices.extend((notice.seq >= first).then_some(notice)),
            }
            Ok(true)
        })?;
        alarms.truncate(LISTED);
        notices.truncate(LISTED);

        Ok(Inbox {
            seen,
            since,
            stop: journal.stop()?,
            alarms,
            waiting,
            answered,
            next,
            grants: self.grants()?,
            fallen: self.fallen(since)?,
            notices,
            work: journal.work(first)?,
        })
    }

    /// Whether a stop is in force.
    pub fn is_stopped(&self) -> Result<bool> {
        Ok(self.journal().stop()?.is_some())
    }

    /// Lifts the stop and the alarms among the first `seen` entries, unless more have come since.
    pub fn resume_from(&mut self, signer: &Signer, seen: u64) -> Result<Hash> {
        let journal = self.journal();
        let later = Query { after: seen.checked_sub(1), ..of_kind::<Notice>() };
        let mut alarmed = false;
        for sealed in journal.0.find(&later)? {
            alarmed |= crate::standing::notice(&sealed)?.body.alarm;
        }
        if alarmed || !journal.find::<Stop>(later)?.is_empty() || seen > journal.0.size()? {
            return Err(changed());
        }
        Ok(self.seal_signed(signer, &[], Resume { seen })?.id)
    }
}

/// Refuses to go on unless what is there `now` is what was `seen`.
pub fn check_seen(seen: Hash, now: Hash) -> Result<()> {
    if seen == now { Ok(()) } else { Err(changed()) }
}

fn changed() -> Error {
    Error::Refused("it has changed since you read it, so nothing was done; look again".into())
}
