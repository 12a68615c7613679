//! The operator's side: decisions and blocks, coalesced into one message a window.

use assize_ledger::Query;
use assize_record::report::{Dispatch, Reading, Report, Trust};
use assize_record::{Hash, Timestamp};
use serde::Serialize;

use super::{FOR_OPERATOR, Letter};
use crate::journal::{Chain, Journal, append, offset, tagged};
use crate::{Error, Filed, Kernel, Result};

/// How many messages are listed, and how many reports of each.
const MESSAGES: usize = 100;
const LETTERS: usize = 200;

/// What agents have for the operator.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Mail {
    /// The messages, oldest first.
    pub messages: Vec<Message>,
    /// The reports that wait for the window's end, oldest first.
    pub waiting: Vec<Letter>,
    /// When those become a message.
    #[schemars(with = "Option<String>")]
    pub due: Option<Timestamp>,
    /// Why the webhook does not have the last message, which it will be offered again.
    pub webhook_fault: Option<String>,
}

/// One window's reports.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Message {
    /// Its entry.
    pub id: Hash,
    /// When it went out.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// Whether it has been marked as read.
    pub read: bool,
    /// Its newest reports, oldest first.
    pub reports: Vec<Letter>,
    /// Whether it has earlier ones, which `assize log` lists.
    pub more: bool,
}

impl Journal<'_> {
    /// The newest reports for the operator between two places, oldest first, and whether there
    /// are more.
    pub(super) fn letters(self, after: u64, before: Option<u64>) -> Result<(Vec<Letter>, bool)> {
        let (after, limit) = (Some(after), Some(LETTERS + 1));
        let query = Query { after, before, limit, ..tagged(Some(FOR_OPERATOR)) };
        let reports = self.find::<Report>(query)?;
        let letters = reports.iter().take(LETTERS).rev().map(|report| self.letter(report));
        Ok((letters.collect::<Result<_>>()?, reports.len() > LETTERS))
    }

    /// The `seq` of the last message that the operator has read.
    pub(super) fn read_through(self) -> Result<u64> {
        Ok(self.last::<Reading>(None)?.map_or(0, |reading| reading.body.through))
    }

    /// The `seq` of the last message, or 0.
    pub(super) fn dispatched_through(self) -> Result<u64> {
        Ok(self.last::<Dispatch>(None)?.map_or(0, |message| message.seq))
    }

    /// When the next message goes out. None while no report waits.
    pub(super) fn message_due(self, window: u32) -> Result<Option<Timestamp>> {
        let Some(report) = self.last::<Report>(FOR_OPERATOR)? else { return Ok(None) };
        match self.last::<Dispatch>(None)? {
            Some(last) if last.seq > report.seq => Ok(None),
            Some(last) => offset(last.time, window).map(Some),
            None => Ok(Some(report.time)),
        }
    }
}

impl Kernel {
    /// The operator's unread messages or, with `all`, the read ones too. It sends nothing.
    pub fn operator_mail(&mut self, all: bool) -> Result<Mail> {
        if !self.journal().has(FOR_OPERATOR)? {
            return Ok(Mail::default());
        }
        let window = self.machine.settings()?.reports.window_seconds;
        self.coalesce(window)?;
        let journal = self.journal();
        let read = journal.read_through()?;
        let query = Query { after: (!all).then_some(read), limit: Some(MESSAGES), ..tagged(None) };
        let message = |Filed { id, seq, time, body }: Filed<Dispatch>| {
            let (reports, more) = journal.letters(body.after, Some(seq))?;
            Ok(Message { id, time, read: seq <= read, reports, more })
        };
        Ok(Mail {
            messages: journal.find(query)?.into_iter().rev().map(message).collect::<Result<_>>()?,
            waiting: journal.letters(journal.dispatched_through()?, None)?.0,
            due: journal.message_due(window)?,
            webhook_fault: journal.webhook_fault()?,
        })
    }

    /// Marks the message `id` as read, and all before it.
    pub fn mark_mail_read(&mut self, id: &str) -> Result<()> {
        self.ledger.write(|tx| {
            let journal = Journal(tx.reader());
            let unknown = || Error::Input(format!("{id} is no message; see `assize reports`"));
            let message = Filed::<Dispatch>::if_kind(&journal.entry(id)?)?.ok_or_else(unknown)?;
            if message.seq > journal.read_through()? {
                let summary = format!("of the messages up to {}", message.id.short());
                append(tx, Chain::Kernel, &[], Reading { summary, through: message.seq }, &[])?;
            }
            Ok(())
        })
    }

    /// Makes one message of the reports that wait, if the window is over. Returns its id.
    pub(super) fn coalesce(&mut self, window: u32) -> Result<Option<Hash>> {
        let is_due = |journal: Journal<'_>| -> Result<bool> {
            Ok(journal.message_due(window)?.is_some_and(|due| due <= Timestamp::now()))
        };
        if !is_due(self.journal())? {
            return Ok(None);
        }
        self.ledger.write(|tx| {
            let journal = Journal(tx.reader());
            // Another process may have been quicker.
            if !is_due(journal)? {
                return Ok(None);
            }
            let message = Dispatch {
                summary: "decision and blocked reports go to the operator".into(),
                trust: Trust::SelfReported,
                after: journal.dispatched_through()?,
            };
            Ok(Some(append(tx, Chain::Kernel, &[], message, &[])?.id))
        })
    }
}
