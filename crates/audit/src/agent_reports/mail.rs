//! The operator's side: decisions and blocks, coalesced into one message a window, which a webhook may
//! carry. The ledger says who posts and what has arrived, so any number of processes may try, and a
//! failure loses nothing.

use assize_kernel::{Chain, Filed, Journal, Kernel, offset, tagged};
use assize_ledger::Query;
use assize_record::error::{Error, Result};
use assize_record::report::{Delivery, DeliveryState, Dispatch, Reading, Report, Trust};
use assize_record::{Hash, Timestamp, text};
use assize_remote::webhook;
use assize_runner::ReportSettings;
use serde::Serialize;
use serde_json::{Value, json};

use super::{FOR_OPERATOR, Letter, letter_of};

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
fn letters_between(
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
fn read_through(journal: Journal<'_>) -> Result<u64> {
    Ok(journal.last::<Reading>(None)?.map_or(0, |reading| reading.body.through))
}

/// The `seq` of the last message, or 0.
pub(super) fn dispatched_through(journal: Journal<'_>) -> Result<u64> {
    Ok(journal.last::<Dispatch>(None)?.map_or(0, |message| message.seq))
}

/// When the next message goes out. None while no report waits.
fn message_due(journal: Journal<'_>, window: u32) -> Result<Option<Timestamp>> {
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
    let window = settings(kernel)?.window_seconds;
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
fn coalesce(kernel: &mut Kernel, window: u32) -> Result<Option<Hash>> {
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

fn settings(kernel: &Kernel) -> Result<ReportSettings> {
    kernel.machine().settings("reports")
}

/// For how long a post that has begun is its process's own. It is far past the post's timeout.
const LEASE_SECONDS: u32 = 120;
/// The wait after the first failure, which doubles with each further one, and the longest wait.
const RETRY_SECONDS: u32 = 30;
const LONGEST_RETRY_SECONDS: u32 = 3600;
/// How many reports a post spells out, and how much of each.
const POSTED: usize = 20;
const POSTED_BYTES: usize = 500;

/// What a flush did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Flushed {
    /// The message that it made.
    pub message_id: Option<Hash>,
    /// Whether it posted to the webhook with success.
    pub posted: bool,
    /// Why the webhook does not have the last message.
    pub webhook_fault: Option<String>,
    /// When a flush will next have something to do.
    pub due: Option<Timestamp>,
}

/// A post that is owed.
struct Owed {
    /// Its entry, as it begins.
    delivery: Delivery,
    /// The `seq` of its newest message.
    last: u64,
    /// From when it may be tried.
    due: Timestamp,
}

/// Why the last post failed, while it still matters.
fn webhook_fault(journal: Journal<'_>) -> Result<Option<String>> {
    let unread = read_through(journal)? < dispatched_through(journal)?;
    let failed = |last: &Filed<Delivery>| unread && last.body.state == DeliveryState::Failed;
    Ok(journal.last(None)?.filter(failed).map(|last| last.body.summary))
}

/// The post of the messages that neither the webhook nor the operator has had.
fn owed_delivery(journal: Journal<'_>, window: u32) -> Result<Option<Owed>> {
    let last = journal.last::<Delivery>(None)?;
    let through = last.as_ref().map_or(0, |last| last.body.through).max(read_through(journal)?);
    let message = journal.last::<Dispatch>(None)?.filter(|message| message.seq > through);
    let Some(message) = message else { return Ok(None) };
    let (due, attempts) = match last.map(|last| (last.body.state, last.time, last.body.attempt)) {
        Some((DeliveryState::Begun, time, attempt)) => (offset(time, LEASE_SECONDS)?, attempt),
        Some((DeliveryState::Failed, time, attempt)) => {
            let doubled = 2u32.saturating_pow(attempt.saturating_sub(1));
            let wait = window.clamp(1, RETRY_SECONDS).saturating_mul(doubled);
            (offset(time, wait.min(LONGEST_RETRY_SECONDS))?, attempt)
        }
        _ => (message.time, 0),
    };
    let delivery = Delivery {
        summary: format!("posting message {}", message.id.short()),
        message: message.id,
        state: DeliveryState::Begun,
        attempt: attempts.saturating_add(1),
        through,
    };
    Ok(Some(Owed { delivery, last: message.seq, due }))
}

/// Sends what is due: a message if its window is over, and the webhook's post. With nothing due
/// it only reads, so a timer may call it every few seconds, on any number of nodes.
pub fn flush_reports(kernel: &mut Kernel) -> Result<Flushed> {
    if !kernel.journal().has(super::FOR_OPERATOR)? {
        return Ok(Flushed::default());
    }
    let ReportSettings { window_seconds: window, webhook, .. } = settings(kernel)?;
    let message_id = coalesce(kernel, window)?;
    let posted =
        webhook.as_ref().map_or(Ok(false), |address| post_message(kernel, address, window))?;
    let journal = kernel.journal();
    let owed = owed_delivery(journal, window)?.filter(|_| webhook.is_some());
    Ok(Flushed {
        message_id,
        posted,
        webhook_fault: webhook_fault(journal)?,
        due: message_due(journal, window)?.into_iter().chain(owed.map(|owed| owed.due)).min(),
    })
}

/// Whether the operator has set a webhook.
pub fn has_webhook(kernel: &Kernel) -> Result<bool> {
    Ok(settings(kernel)?.webhook.is_some())
}

fn post_message(kernel: &mut Kernel, address: &str, window: u32) -> Result<bool> {
    let due = |journal: Journal<'_>| -> Result<Option<Owed>> {
        Ok(owed_delivery(journal, window)?.filter(|owed| owed.due <= journal.now()))
    };
    if due(kernel.journal())?.is_none() {
        return Ok(false);
    }
    let taken = kernel.write(|tx| -> Result<_> {
        let Some(owed) = due(tx.journal())? else { return Ok(None) };
        tx.append(Chain::Kernel, &[], owed.delivery.clone(), &[])?;
        Ok(Some(owed))
    })?;
    let Some(Owed { mut delivery, last, .. }) = taken else { return Ok(false) };
    let journal = kernel.journal();
    let messages = Query { after: Some(delivery.through), ..Query::default() };
    let messages = journal.find::<Dispatch>(Query { before: Some(last + 1), ..messages })?;
    let (letters, more) = letters_between(journal, delivery.through, Some(last))?;
    let ids = Vec::from_iter(messages.iter().rev().map(|message| message.id));
    let (lines, data) = body(&ids, &letters, more);
    match webhook::post(address, &delivery.message.to_string(), &lines, data) {
        Ok(()) => {
            delivery.summary = format!("the webhook took message {}", delivery.message.short());
            (delivery.state, delivery.through) = (DeliveryState::Sent, last);
        }
        Err(fault) => (delivery.state, delivery.summary) = (DeliveryState::Failed, fault),
    }
    let ended = kernel.write(|tx| tx.append(Chain::Kernel, &[], delivery, &[]))?;
    Ok(ended.body.state == DeliveryState::Sent)
}

/// What is posted, for a person and for a program.
fn body(messages: &[Hash], letters: &[Letter], more: bool) -> (Vec<String>, Value) {
    let inert = |words: &str| webhook::inert(words, POSTED_BYTES);
    let mut lines = vec!["Assize: agents need you. This is SELF_REPORTED.".to_owned()];
    let mut reports = Vec::new();
    for letter in letters.iter().take(POSTED) {
        let Letter { kind, sender, sender_standing: standing, subject, .. } = letter;
        lines.push(format!("{kind} from {} ({standing}): {}", inert(sender), inert(subject)));
        let clipped = |words: &str| text::clip(words, POSTED_BYTES).into_owned();
        let (body, evidence) = (clipped(&letter.body), clipped(&letter.evidence));
        reports.push(Letter { body, evidence, ..letter.clone() });
    }
    let more = more || letters.len() > POSTED;
    let others = if more { "There are more. " } else { "" };
    lines.push(format!("{others}Read them with `assize reports`."));
    (
        lines,
        json!({ "trust": Trust::SelfReported, "messages": messages, "reports": reports, "more": more }),
    )
}
