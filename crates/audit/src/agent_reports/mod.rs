//! Agents' reports. All of them go to peers (`lane`). Decisions and blocks also reach the operator,
//! in one message a window (`mail`), which a webhook may carry (`delivery`).

mod delivery;
mod lane;
mod mail;

use assize_kernel::{Filed, Journal, Tag};
use assize_record::error::Result;
use assize_record::identity::ActorStanding;
use assize_record::report::{Report, ReportKind, Trust};
use assize_record::{Hash, Timestamp};
use serde::{Deserialize, Serialize};

use self::lane::readers_of;
pub use delivery::{Flushed, flush_reports, has_webhook};
pub use lane::{
    Filing, Inbox, Lodged, ReportStats, Sifting, ack_reports, file_report, report_inbox,
    report_stats,
};
pub use mail::{Mail, Message, mark_mail_read, operator_mail};

/// The tag of the reports that reach the operator.
const FOR_OPERATOR: Tag<'static> = Tag::Keyed("operator-report", Hash([0; 32]));

/// The `[reports]` table.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ReportSettings {
    /// The least time between two messages.
    window_seconds: u32,
    /// Where messages are posted.
    webhook: Option<String>,
}

impl Default for ReportSettings {
    fn default() -> Self {
        Self { window_seconds: 20 * 60, webhook: None }
    }
}

/// A report with its words, as a reader gets it. They are an agent's: show them only as text.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Letter {
    /// Its entry.
    pub report_id: Hash,
    /// Its thread.
    pub thread_id: String,
    /// How far it can be trusted.
    pub trust: Trust,
    /// What it is.
    pub kind: ReportKind,
    /// When it was filed.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The agent.
    pub agent: String,
    /// The name under which it was sent.
    pub sender: String,
    /// What stands behind that name.
    pub sender_standing: ActorStanding,
    /// Its subject. Empty once that is erased.
    pub subject: String,
    /// Its text.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub body: String,
    /// What its sender points to.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub evidence: String,
    /// The readers who have taken note of it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub acked_by: Vec<String>,
}

fn thread_id(entry: &Filed<Report>) -> String {
    entry.body.thread.clone().unwrap_or_else(|| entry.id.to_string())
}

fn letter_of(journal: Journal<'_>, report: &Filed<Report>) -> Result<Letter> {
    let text = |name| journal.attachment(report.seq, name).map(Option::unwrap_or_default);
    let Report { trust, kind, agent, sender, sender_standing, .. } = report.body.clone();
    Ok(Letter {
        report_id: report.id,
        thread_id: thread_id(&report),
        trust,
        kind,
        time: report.time,
        agent,
        sender,
        sender_standing,
        subject: text("subject")?,
        body: text("body")?,
        evidence: text("evidence")?,
        acked_by: readers_of(journal, report.id)?,
    })
}
