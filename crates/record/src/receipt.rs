//! What an action was allowed, what was enforced, and what it changed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::is_default;

/// What a verdict lets an action reach beyond the workspace, scratch and tool caches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Allowance {
    /// Absolute paths that it may create, change or delete. They need not exist yet.
    #[serde(skip_serializing_if = "is_default")]
    pub write: Vec<String>,
    /// Absolute paths of credentials that it may read.
    #[serde(skip_serializing_if = "is_default")]
    pub read: Vec<String>,
    /// Whether it may use the network beyond loopback.
    #[serde(skip_serializing_if = "is_default")]
    pub network: bool,
    /// Whether it may signal processes that it did not start.
    #[serde(skip_serializing_if = "is_default")]
    pub signal: bool,
    /// Whether an operator let it run with no sandbox.
    #[serde(skip_serializing_if = "is_default")]
    pub unconfined: bool,
    /// Seconds that it may take.
    pub timeout: u32,
}

/// What the operating system really enforced. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Enforced {
    /// The mechanisms, such as `landlock 6` and `seccomp`.
    pub by: Vec<String>,
    /// No file was changed, and no key or credential read, without leave.
    pub files: bool,
    /// How far it could reach.
    pub network: Network,
    /// No process outlived it.
    pub processes: bool,
    /// The programs that worked beyond the sandbox, such as `sudo`, `docker` or `apt-get`.
    #[serde(skip_serializing_if = "is_default")]
    pub unconfined: Vec<String>,
}

/// How far an action could reach over the network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Network {
    /// Anywhere.
    #[default]
    Open,
    /// This machine.
    Loopback,
    /// Nowhere.
    Off,
}

/// How an action ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// With this exit status: 128 plus the number, if by a signal.
    Exited(i32),
    /// It was ended at its time limit.
    TimedOut,
    /// A host ran it, and said that it was over without giving a status.
    Reported,
    /// Nobody saw it end: a host sent no event, or Assize itself was ended.
    Unreported,
    /// It has not: a process that it started ran on, between other actions.
    RanOn,
}

impl Ending {
    /// The exit status, where one is known. A timeout has that of `timeout(1)`.
    pub fn status(&self) -> Option<i32> {
        match self {
            Self::Exited(status) => Some(*status),
            Self::TimedOut => Some(124),
            Self::Reported | Self::Unreported | Self::RanOn => None,
        }
    }

    /// Whether the receipt was taken as the action ended. If not, it may hold a person's edits.
    pub fn was_seen(&self) -> bool {
        !matches!(self, Self::Unreported | Self::RanOn)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exit {status}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Reported => f.write_str("ended"),
            Self::Unreported => f.write_str("end not seen"),
            Self::RanOn => f.write_str("ran on"),
        }
    }
}

/// One difference between the snapshots around an action.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Change {
    /// Relative to the workspace if it lies there, else absolute. A git ref is `git:` and its
    /// name; the index is `git:index`. A table on a server is `db:SERVER/DATABASE/TABLE`.
    pub path: String,
    /// What happened to it.
    pub kind: ChangeKind,
    /// An effect named it. Otherwise it was only observed, and someone else may have made it.
    pub foreseen: bool,
    /// For a table, how many rows it had before and after.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rows: Option<[u64; 2]>,
}

/// What happened to a path or a ref.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// It is new.
    Created,
    /// Its contents, mode, type or target differ.
    Modified,
    /// It is gone.
    Deleted,
}

/// What became of an only copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It is gone.
    Deleted,
    /// The file is still there, with nothing in it.
    Emptied,
    /// It is still there, and most of what only it had is not.
    Replaced,
    /// It is a folder, in which that has become of more files than can be listed, or a database that
    /// has lost some of its rows.
    PartlyLost,
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PartlyLost => f.write_str("partly deleted or replaced"),
            _ => self.serialize(f),
        }
    }
}

/// A path that a snapshot does not hold in full.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uncovered {
    /// Spelled as in [`Change::path`].
    pub path: String,
    /// The cause.
    pub why: Why,
}

/// Why a snapshot does not hold a path in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    /// A known build or dependency folder.
    Rebuildable,
    /// Kept by a hard link: its deletion can be undone, and an edit in place cannot.
    Linked,
    /// Past the budget or the free-space reserve, and it could not be linked.
    OverBudget,
    /// It could not be read.
    Unreadable,
    /// A socket, pipe or device.
    Special,
    /// The snapshot ran out of time before it.
    OutOfTime,
}
