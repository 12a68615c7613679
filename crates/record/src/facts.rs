//! Facts: what an effect's target is and holds at the moment of judgment.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Destination, Hash, is_default, limits};

/// What the kernel saw at one target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// Where it lies.
    pub place: Place,
    /// What it is for.
    #[serde(skip_serializing_if = "is_default")]
    pub role: Role,
    /// What is there now.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Kind,
    /// The only copies that the effect would destroy.
    #[serde(skip_serializing_if = "is_default")]
    pub loss: Loss,
    /// The effect would destroy or overwrite something that no snapshot can bring back.
    #[serde(skip_serializing_if = "is_default")]
    pub uncovered: bool,
    /// The effect would change a build or dependency folder, which snapshots leave out.
    #[serde(skip_serializing_if = "is_default")]
    pub rebuildable: bool,
    /// The effect would delete such a folder along with other things.
    #[serde(skip_serializing_if = "is_default")]
    pub clears_build_folder: bool,
    /// The first of those folders.
    #[serde(skip_serializing_if = "is_default")]
    pub build_folders: Vec<String>,
    /// The effect would change a file in place that has another hard link, which undo cannot find.
    #[serde(skip_serializing_if = "is_default")]
    pub linked: bool,
    /// It takes only the session's own work or, if running code tries it, a tool's own state.
    #[serde(skip_serializing_if = "is_default")]
    pub disposable: bool,
    /// It lands in a database that snapshots hold.
    #[serde(skip_serializing_if = "is_default")]
    pub kept: bool,
    /// It reads a credential whose values will be masked in the output.
    #[serde(skip_serializing_if = "is_default")]
    pub masked: bool,
    /// It writes a mask where a secret's value belongs.
    #[serde(skip_serializing_if = "is_default")]
    pub writes_mask: bool,
    /// How many secrets it would commit or send away. Its `destination` names the first of them.
    #[serde(skip_serializing_if = "is_default")]
    pub secrets: u32,
    /// Where it lands, if files or variables decide that.
    #[serde(skip_serializing_if = "is_default")]
    pub destination: Destination,
}

impl Facts {
    /// Notes secrets that the effect would expose, each as `NAME in FILE`. An approval or a grant is
    /// bound to a destination, and so covers no other secret.
    pub fn add_secrets(&mut self, secrets: &[String]) {
        const SETTING: &str = "the secret";
        let (listed, rest) = secrets.split_at(secrets.len().min(limits::LISTED_LOSSES));
        listed.iter().for_each(|secret| self.destination.add(SETTING, secret));
        if !rest.is_empty() {
            let digest = Hash::of(rest.join("\n")).short();
            self.destination.add("and", format!("{} more secrets #{digest}", rest.len()));
        }
        self.secrets = self.secrets.saturating_add(secrets.len().try_into().unwrap_or(u32::MAX));
    }
}

/// Where a target lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// In the workspace or its git folder.
    Workspace,
    /// Under a temp folder, and in no workspace or home.
    Scratch,
    /// In a named tool cache.
    Cache,
    /// A stream such as `/dev/null` or `/dev/stderr`.
    Stream,
    /// Any other path of a user.
    Outside,
    /// In a folder of the operating system, such as `/etc`.
    System,
    /// A home itself, or a folder that holds one.
    Home,
    /// The root itself, or one of the system's own top folders.
    Root,
    /// A disk or another device.
    Device,
    /// Assize's own store and keys or, for an effect that would take them along, a folder that
    /// holds them.
    Store,
    /// Not a path.
    Elsewhere,
    /// Not known ahead.
    #[default]
    Unknown,
}

/// What a path is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Nothing special.
    #[default]
    Ordinary,
    /// A key, a token or a password file, or a folder that is kept for them.
    Credential,
    /// Run at login or by each new shell.
    Startup,
    /// Run by git.
    GitHook,
    /// The settings of an agent's host: its hooks, permissions and servers.
    AgentSettings,
    /// The project's own Assize policy.
    Policy,
}

impl Role {
    /// Whether it decides what runs or what is allowed, so that an agent may not change it.
    pub fn governs(self) -> bool {
        matches!(self, Self::GitHook | Self::AgentSettings | Self::Policy)
    }
}

/// What is at a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Nothing, or the target is no path.
    #[default]
    Absent,
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link.
    Link,
    /// A socket, pipe or device.
    Special,
}

/// Things of which there is no other copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    /// How many.
    pub count: u64,
    /// The first few.
    pub items: Vec<Lost>,
    /// A digest of all of them, so that an approval covers these and no others.
    pub digest: Hash,
}

/// One thing that would be lost.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lost {
    /// A path, relative to the workspace if it lies there, or a stash, commit or tag.
    pub name: String,
    /// A few words: `edited`, `untracked`, `ignored`, `stash`, `unmerged commit`, `tag`.
    pub what: String,
}

impl fmt::Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.what)
    }
}

impl FromIterator<Lost> for Loss {
    fn from_iter<I: IntoIterator<Item = Lost>>(lost: I) -> Self {
        let mut items: Vec<Lost> = lost.into_iter().collect();
        items.sort();
        items.dedup();
        let digest = items.iter().fold(Hash::default(), |digest, item| {
            Hash::of_parts(&[&digest.0, item.name.as_bytes(), b"\0", item.what.as_bytes()])
        });
        let count = items.len() as u64;
        items.truncate(limits::LISTED_LOSSES);
        Self { count, items, digest }
    }
}
