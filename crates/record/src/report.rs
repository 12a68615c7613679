//! Agents' reports, and the messages in which some of them reach the operator.

use serde::{Deserialize, Serialize};

use crate::identity::ActorStanding;
use crate::{Hash, is_default};

/// The mark of what an agent says and nobody has checked.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Trust {
    /// The only one that a report can have.
    #[default]
    SelfReported,
}

/// What a report is.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum ReportKind {
    /// A fact that peers may want.
    #[default]
    Fyi,
    /// A question or a request to peers.
    Peer,
    /// Some work is finished.
    Done,
    /// The sender takes on some work, or asserts something.
    Claim,
    /// A person must choose.
    Decision,
    /// The sender cannot go on without a person.
    Blocked,
}

display_as_stored!(ReportKind);

/// One report. Its masked `subject`, `body` and `evidence` are attachments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// The report in short, without its words.
    pub summary: String,
    /// How far it can be trusted.
    pub trust: Trust,
    /// What it is.
    pub kind: ReportKind,
    /// The agent.
    pub agent: String,
    /// The session.
    pub session: String,
    /// The name under which it was sent.
    pub sender: String,
    /// What stands behind that name.
    pub sender_standing: ActorStanding,
    /// The thread that it continues. None if it starts one, which then has its id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub thread: Option<String>,
}

/// A reader has taken note of a report. That takes nothing from the operator or from other readers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ack {
    /// The same, in short.
    pub summary: String,
    /// How far it can be trusted.
    pub trust: Trust,
    /// The report.
    pub report: Hash,
    /// The agent.
    pub agent: String,
    /// The session.
    pub session: String,
    /// The name under which it reads.
    pub reader: String,
}

/// One message to the operator: the decision and blocked reports in a stretch of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dispatch {
    /// The message, in short.
    pub summary: String,
    /// How far its reports can be trusted.
    pub trust: Trust,
    /// The stretch begins after this `seq`, and ends at this entry.
    pub after: u64,
}

/// A step in posting messages to the webhook.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    /// The step, in short, with the cause of a failure.
    pub summary: String,
    /// The newest message that is posted. Earlier ones that had failed go with it.
    pub message: Hash,
    /// The step.
    pub state: DeliveryState,
    /// How many attempts there have been since the last success, this one included.
    pub attempt: u32,
    /// The `seq` of the newest message that has been posted with success.
    pub through: u64,
}

/// How a post to the webhook stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    /// One process has taken it on, and no other may meanwhile.
    Begun,
    /// The webhook took it.
    Sent,
    /// It will be tried again.
    Failed,
}

/// The operator has read the messages up to one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    /// The same, in short.
    pub summary: String,
    /// The `seq` of that message.
    pub through: u64,
}

impl ReportKind {
    /// Whether it leaves the peers' lane.
    pub fn reaches_operator(self) -> bool {
        matches!(self, Self::Decision | Self::Blocked)
    }
}
