//! Where an effect lands when its command does not say: the branch behind `git push`, the cluster
//! behind `kubectl`, the server behind `psql`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Hash, is_default};

/// What the files and variables of the moment make of a command's target. It holds no secret.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(default)]
pub struct Destination {
    /// Names and values, such as `branch` and `main`. A name can stand more than once.
    pub settings: Vec<(String, String)>,
    /// A part of it cannot be worked out ahead.
    #[serde(skip_serializing_if = "is_default")]
    pub unresolved: bool,
    /// A digest of the commits that a push would drop and that were not pushed from here.
    #[serde(skip_serializing_if = "is_default")]
    pub fetched: Option<Hash>,
    /// A push would also drop commits that the repository has not seen yet.
    #[serde(skip_serializing_if = "is_default")]
    pub unleased: bool,
}

/// What a command says of its destination. It is never sealed, since a URL in it may hold a password.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address {
    /// The part that needs no repository.
    pub known: Destination,
    /// The part that does.
    pub git: Option<GitAddress>,
    /// What it would take from a database there, if that is known.
    pub stakes: Vec<Stake>,
    /// What it would end on this machine.
    pub running: Option<Running>,
}

/// Things that run, as a command picks them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Running {
    /// Containers, by name or id.
    Containers(Vec<String>),
    /// Processes, by the arguments with which `pgrep` finds them.
    Processes(Vec<String>),
}

/// What a statement would take from a database.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the variants describe their fields")]
pub enum Stake {
    /// Some rows, or a definition that holds none.
    Rows,
    /// All the rows of a table, or one column of them.
    Table { schema: Option<String>, name: String, column: Option<String> },
    /// All in a schema.
    Schema(String),
    /// All in a database: by default, the one that it is connected to.
    Database(Option<String>),
    /// All on the server.
    Server,
}

/// What to look up in a repository, as earlier steps of the action would leave it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GitAddress {
    /// The folders in which git may look for the repository.
    pub folders: Vec<String>,
    /// The branches that may be checked out. None is the one that is now.
    pub branches: Vec<Option<String>>,
    /// Settings that override the repository's, as `key=value`.
    pub config: Vec<String>,
    /// What is wanted.
    pub lookups: Vec<GitLookup>,
}

/// One thing that only a repository can tell.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GitLookup {
    /// The branch that is checked out.
    Branch,
    /// The URL of the remote that `gh` was told to use, else of the first of these, else of each.
    Remote(&'static [&'static str]),
    /// The refs that a push changes.
    Push(GitPush),
    /// The files that would be staged or committed.
    Stage(GitStage),
}

/// What a `git add` or a `git commit` takes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct GitStage {
    /// What is staged already.
    pub staged: bool,
    /// The edits to tracked files at these paths, as in [`GitPart`](crate::GitPart).
    pub edits: Option<Vec<String>>,
    /// The untracked files there too.
    pub untracked: bool,
    /// The ignored ones too.
    pub ignored: bool,
}

/// The arguments of a `git push`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct GitPush {
    /// A remote's name, or a URL.
    pub remote: Option<String>,
    /// Its refspecs, with those that `--delete`, `--all` and `--tags` stand for.
    pub refspecs: Vec<String>,
    /// `--force`, with or without a lease.
    pub force: bool,
    /// It fails if the remote has moved since the fetch that the repository shows now.
    pub leased: bool,
    /// `--mirror`.
    pub mirror: bool,
    /// `--prune`.
    pub prune: bool,
    /// An earlier step of the action may move the local refs.
    pub follows_changes: bool,
}

impl Destination {
    /// The value of a setting that cannot be worked out.
    pub const UNKNOWN: &str = "(not known ahead)";

    /// The setting that holds the digest of a file which is applied or published. An approval is
    /// bound to it, and a grant, which is for repeated work, is not.
    pub const INPUT: &str = "input";

    /// Adds a setting, unless it is there.
    pub fn add(&mut self, name: &str, value: impl Into<String>) {
        let setting = (name.into(), value.into());
        if !self.settings.contains(&setting) {
            self.settings.push(setting);
        }
    }

    /// Adds a setting whose value cannot be worked out.
    pub fn add_unknown(&mut self, name: &str) {
        self.unresolved = true;
        self.add(name, Self::UNKNOWN);
    }

    /// Whether it says nothing.
    pub fn is_empty(&self) -> bool {
        self.settings.is_empty()
    }

    /// `target` with this destination, for a person to read.
    pub fn of(&self, target: impl fmt::Display) -> String {
        if self.is_empty() { target.to_string() } else { format!("{target} ({self})") }
    }

    /// Whether a grant for this destination holds for `now`. A branch's own commits change with
    /// each rebase, so only those of others must be the same.
    pub fn covers(&self, now: &Self) -> bool {
        self.without_inputs().settings == now.without_inputs().settings
            && !now.unresolved
            && (self.unleased || !now.unleased)
            && (now.fetched.is_none() || now.fetched == self.fetched)
    }

    /// The part that a grant is bound to.
    pub fn without_inputs(&self) -> Self {
        let mut rest = self.clone();
        rest.settings.retain(|(name, _)| name != Self::INPUT);
        rest
    }

    /// How `now` differs from this, as in `branch was feat and is now main`.
    pub fn changes(&self, now: &Self) -> Vec<String> {
        if self.is_empty() && !now.is_empty() {
            return vec![format!("no destination was named, and it now affects {now}")];
        }
        let mut changes = Vec::new();
        for (name, _) in self.settings.iter().chain(&now.settings) {
            let change = match (self.values(name), now.values(name)) {
                (old, new) if old == new => continue,
                (old, new) if old.is_empty() => format!("{name} is now {new}"),
                (old, new) if new.is_empty() => format!("{name} was {old} and is now unset"),
                (old, new) => format!("{name} was {old} and is now {new}"),
            };
            if !changes.contains(&change) {
                changes.push(change);
            }
        }
        changes
    }

    fn values(&self, name: &str) -> String {
        let named = self.settings.iter().filter(|(it, _)| it == name);
        Vec::from_iter(named.map(|(_, value)| value.as_str())).join(", ")
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = self.settings.iter().map(|(name, value)| format!("{name} {value}"));
        f.write_str(&Vec::from_iter(settings).join(", "))
    }
}

/// The parameters of a connection string that choose a server. Any other may be a secret.
const SERVER_PARAMETERS: &[&str] =
    &["host", "hostaddr", "port", "dbname", "database", "databasename", "server", "service"];
/// A part of a URL's path with this many letters and digits in a row may be a token.
const TOKEN_BYTES: usize = 20;

/// A URL or a connection string with only what names the server. Other text stays as it is. None
/// where the password cannot be told from the rest.
pub fn without_credentials(text: &str) -> Option<String> {
    let (scheme, rest) = match text.split_once("://") {
        Some((scheme, rest)) if !scheme.contains('=') => (format!("{scheme}://"), rest),
        _ if text.split(['@', '?']).next().is_some_and(|start| start.contains('=')) => {
            return Some(server_parameters(text).join(" "));
        }
        _ if text.rsplit_once('@').is_some_and(|(user, _)| user.contains([':', '/'])) => {
            (String::new(), text)
        }
        _ => return Some(text.into()),
    };
    let rest = match rest.rsplit_once('@') {
        // The `@` ends a password with such marks in it, or stands in a parameter.
        Some((before, _)) if before.split_once(['?', ';']).is_some_and(|it| it.1.contains('=')) => {
            return None;
        }
        Some((_, after)) => after,
        None => rest,
    };
    let (place, parameters) = rest.split_once(['?', ';']).unwrap_or((rest, ""));
    let is_token = |part: &str| {
        let mut runs = part.split(|c: char| !c.is_ascii_alphanumeric());
        !part.contains('.')
            && runs
                .any(|run| run.len() >= TOKEN_BYTES && run.contains(|c: char| c.is_ascii_digit()))
    };
    let parts = place.split('/').map(|part| match is_token(part) {
        true => format!("#{}", Hash::of(part).short()),
        false => part.into(),
    });
    let (place, parameters) = (Vec::from_iter(parts).join("/"), server_parameters(parameters));
    let mark = if parameters.is_empty() { "" } else { "?" };
    Some(format!("{scheme}{place}{mark}{}", parameters.join("&")))
}

fn server_parameters(text: &str) -> Vec<&str> {
    let is_kept = |pair: &&str| {
        let name = pair.split_once('=').map(|(name, _)| name.to_ascii_lowercase());
        name.is_some_and(|name| SERVER_PARAMETERS.contains(&name.as_str()))
    };
    text.split(['&', ';', ' ']).filter(is_kept).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_server_and_drops_the_secret() {
        for (text, kept) in [
            ("postgres://me:sesame@db:5432/app", "postgres://db:5432/app"),
            ("postgres://me:se/sa@me?@db/app", "postgres://db/app"),
            ("postgres:///app?password=sesame&host=/run/a", "postgres:///app?host=/run/a"),
            ("https://sesame@code.example/a.git", "https://code.example/a.git"),
            ("jdbc:sqlserver://db;password=sesame;database=a", "jdbc:sqlserver://db?database=a"),
            ("host=db password=se@same dbname=app", "host=db dbname=app"),
            ("me:sesame@tcp(db:3306)/app?a=b", "tcp(db:3306)/app"),
            ("git@code.example:a/b.git", "git@code.example:a/b.git"),
            ("admin@prod", "admin@prod"),
        ] {
            assert_eq!(without_credentials(text).as_deref(), Some(kept));
        }
        assert_eq!(without_credentials("mysql://db/app?password=se@same"), None);
        let token = "a1B2".repeat(6);
        let url = without_credentials(&format!("https://packages.example/{token}/me")).unwrap();
        assert!(url.ends_with("/me") && !url.contains(&token), "{url}");
    }
}
