//! The entries about a workspace's history and the store that keeps it.

use serde::{Deserialize, Serialize};

use crate::{Fate, Hash, is_default};

/// A person gives an agent its next task, so a turn begins.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prompt {
    /// The session.
    pub session: String,
    /// The workspace in which the session then works.
    pub workspace: String,
}

/// An only copy went. Its snapshot is kept until this is settled.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CopyLost {
    /// The workspace.
    pub workspace: String,
    /// Spelled as in [`crate::Change::path`].
    pub name: String,
    /// What became of it.
    pub fate: Fate,
    /// For a database, the tables that lost something, as in `people (500 rows)`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parts: Vec<String>,
    /// The snapshots before and after.
    pub snapshots: [Hash; 2],
    /// The action that did it, if one is known to have.
    pub action: Option<Hash>,
    /// That action's text named it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub foreseen: bool,
}

/// A loss needs nobody's attention any more.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LossSettled {
    /// Its workspace.
    pub workspace: String,
    /// Its entry.
    pub loss: Hash,
    /// Whether it has come back. If not, a person has seen it and let it go.
    pub is_back: bool,
}

/// Every kept copy of a file or folder is to be freed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Purge {
    /// Its absolute path.
    pub path: String,
}

/// A damaged store was made usable again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repair {
    /// What was wrong, a sentence each.
    pub damage: Vec<String>,
}

/// A loss in a few words, such as `notes.md was deleted`.
pub fn what_became_of(name: &str, fate: Fate, parts: &[String]) -> String {
    let name = if name == "." { "the workspace" } else { name };
    match (parts.join(", "), fate) {
        (parts, _) if parts.is_empty() => format!("{name} was {fate}"),
        (parts, Fate::Deleted) => format!("{name} was deleted, with {parts}"),
        (parts, _) => format!("{name} lost {parts}"),
    }
}
