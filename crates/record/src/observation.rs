//! What the kernel observed for an agent.

use serde::{Deserialize, Serialize};

use crate::{Hash, Timestamp, is_default};

/// One observation. Its masked `query` and `items` are attachments, and so are the `passages` that
/// it took from the web, which a turn can quote.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    /// What was done, without the query or any text.
    pub summary: String,
    /// The agent.
    pub agent: String,
    /// The session.
    pub session: String,
    /// The mode of `arif_observe`.
    pub mode: String,
    /// How many items it gave.
    pub items: u64,
    /// How each layer that was asked answered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub layers: Vec<LayerReport>,
    /// The snapshot of the workspace that it took.
    #[serde(default, skip_serializing_if = "is_default")]
    pub snapshot: Option<Hash>,
}

/// Where the kernel can look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    /// The operator's search engines, and the pages that were fetched.
    Web,
    /// The ingested documents.
    Documents,
    /// Memories below canon, and committed acts.
    Memory,
    /// The memories that an operator sealed for every project.
    Canon,
}

display_as_stored!(Layer);

/// How one layer answered, so that silence is not taken for evidence of none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LayerReport {
    /// The layer.
    pub layer: Layer,
    /// How it went.
    pub state: LayerState,
    /// What is missing, and what to do about it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: String,
}

/// How asking a layer went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LayerState {
    /// It was searched.
    Searched,
    /// It holds nothing.
    Empty,
    /// The operator has not set it up.
    NotConfigured,
    /// It could not be searched.
    Failed,
}

/// Where an item came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    /// A URL, a path, a memory, or what was measured.
    pub source: String,
    /// Where in that it stands.
    #[serde(default, skip_serializing_if = "is_default")]
    pub place: String,
    /// The digest of the whole document's bytes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sha256: Option<Hash>,
    /// When it was read.
    pub captured: Timestamp,
}

/// The bounds on one quantity of an item. They are no confidence interval, and say nothing of
/// whether a source is right.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Uncertainty {
    /// The quantity.
    pub of: Quantity,
    /// The least that it can be.
    pub low: f64,
    /// The most. None where nothing bounds it.
    pub high: Option<f64>,
}

/// What an item's bounds are on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    /// How far its text bears on the query, from 0 to 1, by two separate measures.
    Relevance,
    /// Its measured value.
    Value,
}

impl Layer {
    /// Every layer.
    pub const ALL: [Self; 4] = [Self::Web, Self::Documents, Self::Memory, Self::Canon];
}
