//! Effects: what an action would do, as far as its text tells.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Address;

/// The target of a migration: whichever database the project uses, be that a server or a file.
pub const PROJECT_DATABASE: &str = "the project's database";
/// The target of a statement that reads or adds.
pub const SOME_DATABASE: &str = "a database";

/// The target of a command that makes a container. Any name follows.
pub const NEW_CONTAINER: &str = "a new container";

/// One thing that an action would do to one target.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Effect {
    /// What is done.
    pub verb: Verb,
    /// What it is done to.
    pub target: Target,
    /// Who does it.
    pub by: Cause,
    /// How its command picks a remote, a cluster or the like. The kernel takes this out, and seals
    /// what it comes to as [`Facts::destination`](crate::Facts::destination).
    #[serde(skip)]
    pub address: Option<Box<Address>>,
}

/// A program with its subcommands (`git reset`), a step or a tool, and the script on disk that it
/// stands in, if any (`git reset in release.sh`). The text is all that the ledger keeps, so each
/// part is read from it, and a stored effect gives the same answers as a new one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Cause(String);

/// What is done to a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    /// Looks at names, sizes or state, and not at contents.
    Inspect,
    /// Reads a file, or all that a folder holds, where the agent can see it. With a
    /// [`Target::Named`], it reads a secret from the store of that name.
    Read,
    /// A known tool uses a credential for its own purpose, and does not show it.
    Authenticate,
    /// Creates or edits.
    Write,
    /// Changes modes or owners, of a folder's contents too.
    Chmod,
    /// Takes something from its place and keeps it. The new place is a `Write`.
    Move,
    /// Deletes, empties or discards, with all that the target holds.
    Delete,
    /// Runs code that cannot be read ahead.
    Execute,
    /// Installs packages, which takes the network.
    Install,
    /// Uses the network beyond loopback, and destroys nothing there.
    Connect,
    /// Sends the target's contents to another machine.
    Send,
    /// Adds commits to a remote, or makes another ordinary change to remote state.
    Push,
    /// Signals an ordinary process.
    Signal,
    /// Runs a download that nobody has read.
    RunDownload,
    /// Destroys or overwrites state that no snapshot reaches: a remote, a database, a cluster.
    Destroy,
    /// Publishes or deploys.
    Publish,
    /// Stops a service or the machine, or changes its users, firewall, schedules or packages.
    Administer,
    /// Overwrites or repartitions a disk.
    Wipe,
    /// Runs one of Assize's operator commands.
    Operate,
    /// Asks to run with no sandbox, or runs code that cannot be read as another user.
    Unconfine,
    /// Runs a known command as another user, and no code that cannot be read. No sandbox allows
    /// that, so the action runs with none.
    Elevate,
}

/// What an effect is done to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// An absolute path, with links resolved as far as the program would follow them.
    Path(String),
    /// A part of a git repository.
    Git {
        /// The absolute path of the folder in which git would look for the repository.
        repo: String,
        /// The part.
        part: GitPart,
    },
    /// Something that is no file: a host, a database, a process, a service, a program.
    Named(String),
    /// What cannot be worked out ahead, with the text that stands for it.
    Unknown(String),
}

/// A part of a git repository. Paths are absolute and may be git's wildcard pathspecs; none means
/// the whole work tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the variants describe their fields")]
pub enum GitPart {
    /// The repository as a whole, for ordinary reads and additions.
    Repository,
    /// Uncommitted edits to tracked files: unstaged ones, and staged ones too if `staged`. With
    /// `from`, also the untracked files that this revision would overwrite.
    Edits { paths: Vec<String>, staged: bool, from: Option<String> },
    /// Uncommitted edits in the submodules at these paths and, if `whole`, all else in their folders.
    Submodules { paths: Vec<String>, whole: bool },
    /// What was done by hand since a merge, rebase or the like stopped: all edits if `hard`, else
    /// the staged ones and those to files in conflict.
    Resolutions { hard: bool },
    /// The ignored files that a switch to this revision writes over.
    Ignored(String),
    /// Files that git does not track, as `git clean` picks them.
    Untracked { paths: Vec<String>, folders: bool, unignored: bool, ignored: bool },
    /// One stash by its number, or all of them.
    Stash(Option<u32>),
    /// The commits that only this branch (none: `HEAD`) holds, once it is deleted or, with `to`,
    /// points at that revision.
    Branch { name: Option<String>, to: Option<String> },
    /// A tag.
    Tag(String),
    /// Reflogs and the objects that only they hold, or history that is rewritten wholesale.
    History,
}

impl Cause {
    const IN_SCRIPT: &str = " in ";

    /// The same command, as a line of the script with this file name.
    pub fn in_script(&self, name: &str) -> Self {
        Self(format!("{self}{}{name}", Self::IN_SCRIPT))
    }

    /// The program and its subcommands, whether in a script or not.
    pub fn command(&self) -> &str {
        self.0.split_once(Self::IN_SCRIPT).map_or(&self.0, |(command, _)| command)
    }

    /// The program, step or tool.
    pub fn program(&self) -> &str {
        self.0.split_once(' ').map_or(&self.0, |(program, _)| program)
    }

    /// The words after the program.
    pub fn subcommands(&self) -> impl Iterator<Item = &str> {
        self.command().split(' ').skip(1)
    }

    /// The first subcommand, if the program is git.
    pub fn git_command(&self) -> Option<&str> {
        self.subcommands().next().filter(|_| self.program() == "git")
    }

    /// Whether it is one of `commands`, and the action itself runs it. Only a script's destructive
    /// lines are known, so a test that makes a decision more lenient must use this.
    pub fn is_directly(&self, commands: &[&str]) -> bool {
        commands.contains(&self.0.as_str())
    }
}

impl<T: Into<String>> From<T> for Cause {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Verb {
    /// Whether it leaves everything as it was.
    pub fn only_reads(self) -> bool {
        matches!(self, Self::Inspect | Self::Read)
    }

    /// Whether it runs code that cannot be read ahead.
    pub fn runs_code(self) -> bool {
        matches!(self, Self::Execute | Self::Install | Self::RunDownload)
    }

    /// Whether it changes the file or folder that is its target.
    pub fn changes_files(self) -> bool {
        matches!(self, Self::Write | Self::Chmod | Self::Move | Self::Delete | Self::Wipe)
    }
}

impl Target {
    /// Where it is on the disk, if it is there.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Path(path) | Self::Git { repo: path, .. } => Some(path),
            Self::Named(_) | Self::Unknown(_) => None,
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.verb.serialize(&mut *f)?;
        write!(f, " {} ({})", self.target, self.by)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(text) | Self::Named(text) | Self::Unknown(text) => f.write_str(text),
            Self::Git { part, .. } => part.fmt(f),
        }
    }
}

impl fmt::Display for GitPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Repository => f.write_str("the repository"),
            Self::Edits { .. } => f.write_str("uncommitted edits"),
            Self::Submodules { .. } => f.write_str("uncommitted work in submodules"),
            Self::Resolutions { .. } => f.write_str("edits made since git stopped"),
            Self::Ignored(revision) => write!(f, "ignored files that {revision} tracks"),
            Self::Untracked { .. } => f.write_str("untracked files"),
            Self::Stash(Some(number)) => write!(f, "stash@{{{number}}}"),
            Self::Stash(None) => f.write_str("every stash"),
            Self::Branch { name: Some(name), .. } => write!(f, "branch {name}"),
            Self::Branch { name: None, .. } => f.write_str("the current branch"),
            Self::Tag(name) => write!(f, "tag {name}"),
            Self::History => f.write_str("the repository's history"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_cause_knows_its_parts() {
        let direct = Cause::from("git stash drop");
        let stored =
            serde_json::to_string(&direct.in_script("a b.sh").in_script("all.sh")).unwrap();
        assert_eq!(stored, r#""git stash drop in a b.sh in all.sh""#);
        let scripted: Cause = serde_json::from_str(&stored).unwrap();
        for by in [&direct, &scripted] {
            assert_eq!((by.program(), by.git_command()), ("git", Some("stash")));
            assert_eq!(Vec::from_iter(by.subcommands()), ["stash", "drop"]);
            assert_eq!(by.is_directly(&["git stash drop"]), *by == direct);
        }
        assert_eq!(Cause::from("gitk log").git_command(), None);
        assert_eq!(Cause::from("git").in_script("a.sh").git_command(), None);
    }
}
