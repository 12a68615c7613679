//! The operator's side: decisions and blocks, coalesced into one message a window.

use assize_kernel::{Chain, Filed, Journal, Kernel, offset, tagged};
use assize_ledger::Query;
use assize_record::error::{Error, Result};
use assize_record::report::{Dispatch, Reading, Report, Trust};
use assize_record::{Hash, Timestamp};
use serde::Serialize;

use super::delivery::webhook_fault;
use super::{FOR_OPERATOR, Letter, ReportSettings, letter_of};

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

/// The newest reports for the operator between two places, oldest first, and whether there
/// are more.
pub(super) fn letters_between(
    journal: Journal<'_>,
    after: u64,
    before: Option<u64>,
) -> Result<(Vec<Letter>, bool)> {
    let (after, limit) = (Some(after), Some(LETTERS + 1));
    let query = Query { after, before, limit, ..tagged(Some(FOR_OPERATOR)) };
    let reports = journal.find::<Report>(query)?;
    let letters = reports.iter().take(LETTERS).rev().map(|report| letter_of(journal, report));
    Ok((letters.collect::<Result<_>>()?, reports.len() > LETTERS))
}

/// The `seq` of the last message that the operator has read.
pub(super) fn read_through(journal: Journal<'_>) -> Result<u64> {
    Ok(journal.last::<Reading>(None)?.map_or(0, |reading| reading.body.through))
}

/// The `seq` of the last message, or 0.
pub(super) fn dispatched_through(journal: Journal<'_>) -> Result<u64> {
    Ok(journal.last::<Dispatch>(None)?.map_or(0, |message| message.seq))
}

/// When the next message goes out. None while no report waits.
pub(super) fn message_due(journal: Journal<'_>, window: u32) -> Result<Option<Timestamp>> {
    let Some(report) = journal.last::<Report>(FOR_OPERATOR)? else { return Ok(None) };
    match journal.last::<Dispatch>(None)? {
        Some(last) if last.seq > report.seq => Ok(None),
        Some(last) => offset(last.time, window).map(Some),
        None => Ok(Some(report.time)),
    }
}

/// The operator's unread messages or, with `all`, the read ones too. It sends nothing.
pub fn operator_mail(kernel: &mut Kernel, all: bool) -> Result<Mail> {
    if !kernel.journal().has(FOR_OPERATOR)? {
        return Ok(Mail::default());
    }
    let window = kernel.machine().settings::<ReportSettings>("reports")?.window_seconds;
    coalesce(kernel, window)?;
    let journal = kernel.journal();
    let read = read_through(journal)?;
    let query = Query { after: (!all).then_some(read), limit: Some(MESSAGES), ..tagged(None) };
    let message = |Filed { id, seq, time, body }: Filed<Dispatch>| {
        let (reports, more) = letters_between(journal, body.after, Some(seq))?;
        Ok(Message { id, time, read: seq <= read, reports, more })
    };
    Ok(Mail {
        messages: journal.find(query)?.into_iter().rev().map(message).collect::<Result<_>>()?,
        waiting: letters_between(journal, dispatched_through(journal)?, None)?.0,
        due: message_due(journal, window)?,
        webhook_fault: webhook_fault(journal)?,
    })
}

/// Marks the message `id` as read, and all before it.
pub fn mark_mail_read(kernel: &mut Kernel, id: &str) -> Result<()> {
    kernel.write(|tx| {
        let journal = tx.journal();
        let unknown = || Error::Input(format!("{id} is no message; see `assize reports`"));
        let message = journal.typed::<Dispatch>(&journal.entry(id)?)?.ok_or_else(unknown)?;
        if message.seq > read_through(journal)? {
            let summary = format!("of the messages up to {}", message.id.short());
            tx.append(Chain::Kernel, &[], Reading { summary, through: message.seq }, &[])?;
        }
        Ok(())
    })
}

/// Makes one message of the reports that wait, if the window is over. Returns its id.
pub(super) fn coalesce(kernel: &mut Kernel, window: u32) -> Result<Option<Hash>> {
    let is_due = |journal: Journal<'_>| -> Result<bool> {
        Ok(message_due(journal, window)?.is_some_and(|due| due <= journal.now()))
    };
    if !is_due(kernel.journal())? {
        return Ok(None);
    }
    kernel.write(|tx| {
        let journal = tx.journal();
        // Another process may have been quicker.
        if !is_due(journal)? {
            return Ok(None);
        }
        let message = Dispatch {
            summary: "decision and blocked reports go to the operator".into(),
            trust: Trust::SelfReported,
            after: dispatched_through(journal)?,
        };
        Ok(Some(tx.append(Chain::Kernel, &[], message, &[])?.id))
    })
}
