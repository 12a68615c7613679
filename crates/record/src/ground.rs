//! What an action, a memory or an act rests on, and how that stands.

use serde::{Deserialize, Serialize};

use crate::{Hash, is_default};

/// How a claim or an act stands. Whether anyone has examined it is another matter.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// Nothing has brought it down.
    #[default]
    Supported,
    /// A finding that stands shows it to be wrong or baseless.
    Defeated,
    /// Newer data has replaced it.
    Superseded,
    /// Its source no longer bears it out.
    Stale,
    /// All that brought it down has fallen.
    Reinstated,
}

display_as_stored!(Standing);

/// An act or a claim that is cited, as it stood then.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Ground {
    /// The act's id, or `<act id>#<sub-question>`.
    pub id: String,
    /// The agent that made it.
    pub author: String,
    /// What it concluded. None is unsettled.
    pub holds: Option<bool>,
    /// How it stands.
    pub standing: Standing,
    /// Its act relies on a claim that has fallen, directly or through other acts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undermined: bool,
    /// A later finding, which itself stands, has tested it and held it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held: bool,
}

impl Standing {
    /// Whether it is defeated, superseded or stale.
    pub fn has_fallen(self) -> bool {
        matches!(self, Self::Defeated | Self::Superseded | Self::Stale)
    }
}

impl Ground {
    /// The act that a whole id names, and the sub-question if it names a claim.
    pub fn parse(id: &str) -> Option<(Hash, Option<&str>)> {
        let (act, name) = id.split_once('#').map_or((id, None), |(act, name)| (act, Some(name)));
        Some((act.parse().ok()?, name))
    }

    /// Its act.
    pub fn act(&self) -> Option<Hash> {
        Some(Self::parse(&self.id)?.0)
    }

    /// Whether it stands, and so does all that it relies on.
    pub fn is_sound(&self) -> bool {
        !self.standing.has_fallen() && !self.undermined
    }

    /// Its id as people are shown it.
    pub fn short(id: &str) -> String {
        match Self::parse(id) {
            Some((act, Some(name))) => format!("{}#{name}", act.short()),
            Some((act, None)) => act.short(),
            None => id.into(),
        }
    }
}
