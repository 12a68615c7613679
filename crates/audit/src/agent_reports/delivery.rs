//! Posting the operator's messages to a webhook. The ledger says who posts and what has arrived, so
//! any number of processes may try, and a failure loses nothing.

use assize_kernel::{Chain, Filed, Journal, Kernel, offset};
use assize_ledger::Query;
use assize_record::error::Result;
use assize_record::report::{Delivery, DeliveryState, Dispatch, Trust};
use assize_record::{Hash, Timestamp, text};
use assize_remote::webhook;
use serde::Serialize;
use serde_json::{Value, json};

use super::mail::{coalesce, dispatched_through, letters_between, message_due, read_through};
use super::{Letter, ReportSettings};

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
pub(super) fn webhook_fault(journal: Journal<'_>) -> Result<Option<String>> {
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
    let ReportSettings { window_seconds: window, webhook } =
        kernel.machine().settings::<ReportSettings>("reports")?;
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
    Ok(kernel.machine().settings::<ReportSettings>("reports")?.webhook.is_some())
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
    match webhook::post(address, &delivery.message.to_string(), &body(&ids, &letters, more)) {
        Ok(()) => {
            delivery.summary = format!("the webhook took message {}", delivery.message.short());
            (delivery.state, delivery.through) = (DeliveryState::Sent, last);
        }
        Err(fault) => {
            (delivery.state, delivery.summary) = (DeliveryState::Failed, fault.to_string());
        }
    }
    let ended = kernel.write(|tx| tx.append(Chain::Kernel, &[], delivery, &[]))?;
    Ok(ended.body.state == DeliveryState::Sent)
}

/// What is posted. `text` is for a chat, where an agent's words must not become a mention or a link.
fn body(messages: &[Hash], letters: &[Letter], more: bool) -> Value {
    let inert = |words: &str| {
        let words = text::line(&text::clip(words, POSTED_BYTES)).replace('`', "'");
        format!("`{}`", words.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
    };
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
    lines.push(format!(
        "{}Read them with `assize reports`.",
        if more { "There are more. " } else { "" }
    ));
    json!({
        "text": lines.join("\n"), "trust": Trust::SelfReported, "messages": messages,
        "reports": reports, "more": more,
    })
}
