//! What a grant lifts.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Cause, Destination, Floor, GitPart, Target, is_default};

/// The holds that a grant lifts. Each field that is set narrows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Lifted {
    /// Those of this rule. With none, those of any rule that does not guard secrets or the gate itself.
    #[serde(skip_serializing_if = "is_default")]
    pub rule: Option<String>,
    /// On exactly this target.
    #[serde(skip_serializing_if = "is_default")]
    pub target: Option<Target>,
    /// Where that target was when the operator signed.
    #[serde(skip_serializing_if = "is_default")]
    pub destination: Destination,
    /// On this absolute path and all in it, or on what has this name, such as a host or a container.
    #[serde(skip_serializing_if = "is_default")]
    pub within: Option<String>,
    /// Of this program, which subcommands may follow.
    #[serde(skip_serializing_if = "is_default")]
    pub program: Option<String>,
}

impl Lifted {
    /// Whether it is for this rule. `is_plain` says that the rule holds one effect on an ordinary target.
    pub fn is_for_rule(&self, id: &str, floor: Floor, is_plain: bool) -> bool {
        let needs_naming = !is_plain || matches!(floor, Floor::F11 | Floor::F12 | Floor::F13);
        self.rule.as_ref().map_or(!needs_naming, |rule| rule == id)
    }

    /// Whether it is for what `by` does to `target`, wherever an exact target lands now.
    pub fn is_for(&self, by: &Cause, target: &Target, destination: &Destination) -> bool {
        let is_within = |place: &String| match target {
            Target::Path(path) | Target::Git { repo: path, .. } => {
                Path::new(path).starts_with(place)
            }
            Target::Named(text) => {
                // The name must be all that one setting has, so that a command for two is not covered.
                let settings = || destination.settings.iter();
                let is_all = |name: &String| settings().all(|it| it.0 != *name || it.1 == *place);
                match address_in(text) {
                    _ if destination.unresolved => false,
                    Some(address) => {
                        address == place
                            || address.rsplit('@').next().and_then(|it| it.split([':', '/']).next())
                                == Some(place)
                    }
                    None => settings().any(|(name, _)| is_all(name)),
                }
            }
            Target::Unknown(_) => false,
        };
        let is_by = |program: &String| {
            // A target that is no file is named by the command, with all its subcommands.
            let named = match target {
                Target::Named(text) => text.split('`').nth(1),
                _ => None,
            };
            let named = named.filter(|it| it.split(' ').next() == Some(by.program()));
            let mut rests = named
                .into_iter()
                .chain([by.command()])
                .filter_map(|it| it.strip_prefix(program.as_str()));
            rests.any(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        self.target.as_ref().is_none_or(|it| it == target)
            && self.within.as_ref().is_none_or(is_within)
            && self.program.as_ref().is_none_or(is_by)
    }
}

/// The other machine that a target names by itself: that of a copy, a connection or a remote shell.
fn address_in(target: &str) -> Option<&str> {
    match target.rsplit('`').nth(1) {
        None => target.rsplit(' ').next(),
        Some(command) => command.strip_prefix("ssh ")?.rsplit(' ').next(),
    }
}

/// All that it covers and no more, as in `rule only-copy on /work/notes.md`.
impl fmt::Display for Lifted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.rule {
            Some(rule) => write!(f, "rule {rule}")?,
            None => f.write_str("the ordinary rules")?,
        }
        if let Some(program) = &self.program {
            write!(f, " for `{program}`")?;
        }
        if let Some(target) = &self.target {
            let paths = match target {
                Target::Git {
                    repo,
                    part:
                        GitPart::Edits { paths, .. }
                        | GitPart::Untracked { paths, .. }
                        | GitPart::Submodules { paths, .. },
                } => {
                    format!(
                        " in {}",
                        if paths.is_empty() { format!("all of {repo}") } else { paths.join(", ") }
                    )
                }
                _ => String::new(),
            };
            write!(f, " on exactly {}", self.destination.of(format!("{target}{paths}")))?;
        }
        match &self.within {
            Some(path) if path.starts_with('/') => write!(f, " on {path} and all in it"),
            Some(name) => write!(f, " on what lands at {name}"),
            None => Ok(()),
        }
    }
}
