//! Agents' reports. All of them go to peers (`lane`). Decisions and blocks also reach the operator,
//! in one message a window (`mail`), which a webhook may carry (`delivery`).

mod delivery;
mod lane;
mod mail;

use assize_record::identity::ActorStanding;
use assize_record::report::{Report, ReportKind, Trust};
use assize_record::{Hash, Timestamp};
use serde::{Deserialize, Serialize};

use crate::journal::{Journal, Tag};
use crate::{Filed, Result};
pub use delivery::Flushed;
pub use lane::{Filing, Inbox, Lodged, ReportStats, Sifting};
pub use mail::{Mail, Message};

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

impl Filed<Report> {
    fn thread_id(&self) -> String {
        self.body.thread.clone().unwrap_or_else(|| self.id.to_string())
    }
}

impl Journal<'_> {
    fn letter(self, report: &Filed<Report>) -> Result<Letter> {
        let text = |name| self.attachment(report.seq, name).map(Option::unwrap_or_default);
        let Report { trust, kind, agent, sender, sender_standing, .. } = report.body.clone();
        Ok(Letter {
            report_id: report.id,
            thread_id: report.thread_id(),
            trust,
            kind,
            time: report.time,
            agent,
            sender,
            sender_standing,
            subject: text("subject")?,
            body: text("body")?,
            evidence: text("evidence")?,
            acked_by: self.readers_of(report.id)?,
        })
    }
}
