//! Organs: the MCP servers behind the gate, and what is sealed about their tools.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Hash, is_default};

/// Tools by name, each with the hash of its definition.
pub type Fingerprints = BTreeMap<String, Hash>;

/// What is known of a tool that an action calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Callee {
    /// Its server.
    pub organ: String,
    /// Its name.
    pub tool: String,
    /// The hash of its definition.
    pub definition: Hash,
    /// How that compares with the pinned one.
    pub pin: Pin,
    /// The operator trusts the server's annotations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trusted: bool,
    /// Its `readOnlyHint`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: Option<bool>,
    /// Its `destructiveHint`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub destructive: Option<bool>,
    /// The folders from which the server may take a relative path, the likeliest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub folders: Vec<String>,
    /// The arguments that its schema names. They bear only on the effects, which are sealed.
    #[serde(skip)]
    pub parameters: Vec<String>,
    /// What the call's name, arguments and annotations show.
    pub nature: Nature,
}

impl Callee {
    /// The tool as the target of an effect.
    pub fn name(&self) -> String {
        format!("{} of {}", self.tool, self.organ)
    }
}

/// How a tool's definition compares with the one that is pinned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pin {
    /// It is the same.
    #[default]
    Pinned,
    /// It differs.
    Changed,
    /// The server had no such tool.
    Added,
}

impl Pin {
    /// How `tool` with this `definition` stands against what is `pinned`.
    pub fn of(pinned: &Fingerprints, tool: &str, definition: Hash) -> Self {
        match pinned.get(tool) {
            Some(hash) if *hash == definition => Self::Pinned,
            Some(_) => Self::Changed,
            None => Self::Added,
        }
    }
}

/// How much can be told of one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Nature {
    /// Nothing shows what it works on.
    #[default]
    Opaque,
    /// Its arguments show what it changes: files, or SQL or a shell command that was read.
    Plain,
    /// It only reads.
    Reads,
}

/// An organ's tools, each time that they or their pins change. The masked definitions are its
/// attachment `definitions`, where they are news.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Catalogue {
    /// What happened, in short.
    pub summary: String,
    /// The organ.
    pub organ: String,
    /// The tools that it lists.
    pub listed: Fingerprints,
    /// The definitions that pass without a person.
    pub pinned: Fingerprints,
    /// The approved verdict or the acceptance that moved a pin.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sanction: Option<Hash>,
}

/// An operator has read the changes to an organ's tools, and accepts them all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Acceptance {
    /// The organ.
    pub organ: String,
    /// The changed and added tools.
    pub tools: Fingerprints,
}

/// The proxy lets through a call that a person has just allowed at the host's hook.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handover {
    /// The call, in short.
    pub summary: String,
    /// The hook's verdict.
    pub verdict: Hash,
}

/// An agent says how a route turned out. The masked intent is its attachment `intent`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Routing {
    /// The outcome, in short.
    pub summary: String,
    /// The session.
    pub session: String,
    /// The organ that was tried.
    pub organ: String,
    /// The tool, if the outcome is about one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool: Option<String>,
    /// Whether it served the intent.
    pub succeeded: bool,
}
