//! Looks at what an effect touches: where it lies, what it is for, and what would be lost.

mod copies;
mod credentials;
mod destination;
mod discards;
mod files;
mod governance;
mod history;
mod outgoing;
mod place;
mod prompts;
mod push;
mod role;
mod spare;
mod state;
mod stopped;
mod tally;

impl From<Error> for assize_record::error::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::Instant;

use assize_record::{Effect, Facts, GitPart, Kind, Place, Role, Target, Verb};

pub use self::copies::{ChangedFile, Copies};
pub use self::credentials::{credentials_in, is_searched_for_credentials};
pub use self::destination::{Resolved, resolve};
pub use self::governance::{Governance, LFS_HOOKS, is_lfs_hook};
use self::history::Dropped;
pub use self::outgoing::{Outgoing, Spotted, would_be_committed};
pub use self::place::of_path as place_of;
pub use self::prompts::{Prompts, code_in};
use self::role::Aliases;
pub use self::role::{Roles, roles};
pub use self::spare::{OwnWork, added_lines};
pub use self::state::is_tool_state;
use self::tally::{Budget, Losses, Tally};
use crate::Site;
use crate::git::checkout::Checkouts;
pub use crate::git::{committed, has_branch, pushed, readable};
use crate::site::{git_folder, is_git_folder, is_missing};

/// The most build folders that are kept for one effect.
const BUILD_FOLDERS: usize = 64;

/// Why a target could not be looked at.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The effect names a path that does not say where it lies.
    #[error("cannot tell where {0} lies: name it by an absolute path with no `..`")]
    Unresolved(String),
    /// A folder that would be sent could not be searched to its end.
    #[error("could not search all of {} for credentials: send a smaller folder, or name its files", .0.display())]
    Unsearched(PathBuf),
}

/// One look at a site, for the effects of one action, in their order. It opens a repository only
/// when an answer needs it, and does not notice later changes.
pub struct Look<'a> {
    site: &'a Site,
    own_work: &'a dyn OwnWork,
    deadline: Option<Instant>,
    aliases: OnceCell<Aliases>,
    checkouts: Checkouts,
    dropped: Dropped,
    losses: HashMap<Target, Losses>,
}

impl<'a> Look<'a> {
    /// Whatever is left to examine at `deadline` counts as lost.
    pub fn new(site: &'a Site, own_work: &'a dyn OwnWork, deadline: Option<Instant>) -> Self {
        Self {
            site,
            own_work,
            deadline,
            aliases: OnceCell::new(),
            checkouts: Checkouts::default(),
            dropped: Dropped::default(),
            losses: HashMap::new(),
        }
    }

    /// What the effect's target is and holds now. [`Facts::uncovered`] is left to the caller.
    pub fn facts(&mut self, effect: &Effect) -> Result<Facts, Error> {
        let mut facts = Facts { place: self.place(effect)?, ..Facts::default() };
        if let Target::Path(path) = &effect.target {
            let path = Path::new(path);
            facts.kind = kind(path);
            facts.role = self.role(effect.verb, path, &facts)?;
            facts.linked =
                matches!((effect.verb, facts.kind), (Verb::Write | Verb::Chmod, Kind::File))
                    && fs::symlink_metadata(path).is_ok_and(|status| status.nlink() > 1);
        }
        if effect.verb == Verb::Write
            && let Target::Git { part: GitPart::Edits { .. } | GitPart::Untracked { .. }, .. } =
                &effect.target
        {
            facts.role = self.role_of_stashed(effect)?;
        }
        // All that is read by name, and not as a file, is a store of secrets.
        if let (Verb::Read, Target::Named(_)) = (effect.verb, &effect.target) {
            facts.role = Role::Credential;
        }
        if let Some(losses) = self.losses(effect, facts.place) {
            facts.loss = losses.lost.iter().cloned().collect();
            facts.clears_build_folder = !losses.build_folders.is_empty();
            let spelled = losses.build_folders.iter().filter_map(|it| it.to_str());
            facts.build_folders = spelled.take(BUILD_FOLDERS).map(String::from).collect();
        }
        Ok(facts)
    }

    /// The files whose only copy the effect would destroy. A folder stands for what could not be
    /// examined in it.
    pub fn doomed(&mut self, effect: &Effect) -> Result<Vec<PathBuf>, Error> {
        let place = self.place(effect)?;
        let losses = self.losses(effect, place);
        Ok(losses.map(|losses| losses.files.iter().cloned().collect()).unwrap_or_default())
    }

    fn place(&self, effect: &Effect) -> Result<Place, Error> {
        Ok(match &effect.target {
            Target::Path(path) => place::of_path(self.site, absolute(path)?, effect.verb),
            Target::Git { repo, .. } => {
                let folder = absolute(repo)?;
                place::of_repository(self.site, repository(folder).unwrap_or(folder))
            }
            Target::Named(_) => Place::Elsewhere,
            Target::Unknown(_) => Place::Unknown,
        })
    }

    fn role(&self, verb: Verb, path: &Path, facts: &Facts) -> Result<Role, Error> {
        let aliases = self.aliases.get_or_init(|| Aliases::find(self.site));
        let search = credentials::Search { site: self.site, aliases, checkouts: &self.checkouts };
        let role = search.confirmed_role(path);
        if role != Role::Ordinary || !matches!(facts.kind, Kind::Folder | Kind::Link) {
            return Ok(role);
        }
        let exposes = match verb {
            Verb::Delete | Verb::Move | Verb::Chmod => return Ok(role::of_holder(self.site, path)),
            _ if facts.kind == Kind::Link => false,
            Verb::Read => search.holds_a_users(path),
            Verb::Send => search.holds_any(path, Budget::until(self.deadline))?,
            _ => false,
        };
        Ok(if exposes { Role::Credential } else { Role::Ordinary })
    }

    /// The role of any file that governs the agent, among those that a stash would take away.
    fn role_of_stashed(&mut self, effect: &Effect) -> Result<Role, Error> {
        let taken = self.doomed(&Effect { verb: Verb::Delete, ..effect.clone() })?;
        let aliases = self.aliases.get_or_init(|| Aliases::find(self.site));
        let mut roles =
            taken.iter().map(|file| role::by_place(self.site, &aliases.usual_name(file)));
        Ok(roles.find(|role| role.governs()).unwrap_or(Role::Ordinary))
    }

    fn losses(&mut self, effect: &Effect, place: Place) -> Option<&Losses> {
        if effect.verb != Verb::Delete {
            return None;
        }
        let losses = self.losses.entry(effect.target.clone()).or_insert_with(|| {
            let budget = Budget::until(self.deadline);
            let mut tally = Tally::new(self.site, self.own_work, &self.checkouts, budget);
            match (&effect.target, place) {
                (Target::Path(_), Place::Cache | Place::Stream) => {}
                (Target::Path(path), Place::Scratch) => {
                    files::delete_in_scratch(&mut tally, Path::new(path))
                }
                // These are refused whatever they hold, and a walk would take long.
                (Target::Path(path), Place::Home | Place::Root | Place::Store | Place::Device) => {
                    tally.unexamined(Path::new(path));
                }
                (Target::Path(path), _) => files::delete(&mut tally, Path::new(path)),
                (Target::Git { repo, part }, _) => {
                    discard(&mut tally, &mut self.dropped, Path::new(repo), part);
                }
                (Target::Named(_) | Target::Unknown(_), _) => {}
            }
            tally.finish()
        });
        Some(losses)
    }
}

/// Counts what goes with a part of the repository that git would find from `folder`.
fn discard(tally: &mut Tally<'_>, dropped: &mut Dropped, folder: &Path, part: &GitPart) {
    let Some(top) = repository(folder) else { return };
    let Some(checkout) = tally.checkouts.at(top) else {
        // A plain switch stays possible in a repository whose format cannot be read.
        if !matches!(part, GitPart::Ignored(_)) {
            tally.unreadable(top);
        }
        return;
    };
    let repo = &checkout.repo;
    let counted = match part {
        GitPart::Repository => {
            files::delete(tally, repo.common_dir());
            Ok(())
        }
        GitPart::Edits { paths, staged, from } => {
            discards::edits(tally, &checkout, paths, *staged, from.as_deref())
        }
        GitPart::Submodules { paths, whole } => {
            discards::submodules(tally, &checkout, paths, *whole)
        }
        GitPart::Resolutions { hard } => discards::resolutions(tally, &checkout, *hard),
        GitPart::Ignored(revision) => discards::ignored(tally, &checkout, revision),
        GitPart::Untracked { paths, folders, unignored, ignored } => {
            let picks =
                discards::Picks { folders: *folders, unignored: *unignored, ignored: *ignored };
            discards::untracked(tally, &checkout, paths, picks);
            Ok(())
        }
        GitPart::Stash(number) => history::stashes(tally, repo, *number, true),
        GitPart::Branch { name, to } => {
            history::branch(tally, repo, dropped, name.as_deref(), to.as_deref())
        }
        GitPart::Tag(name) => history::tag(tally, repo, dropped, name),
        GitPart::History => history::rewritten(tally, repo),
    };
    if counted.is_err() {
        tally.unreadable(top);
    }
}

/// The work tree, or else the bare repository, that git would find from `folder`.
fn repository(folder: &Path) -> Option<&Path> {
    let is_bare = |folder: &Path| !folder.ends_with(".git") && is_git_folder(folder);
    folder.ancestors().find(|folder| git_folder(folder).is_some() || is_bare(folder))
}

fn absolute(text: &str) -> Result<&Path, Error> {
    let path = Path::new(text);
    let plain = path.is_absolute() && path.components().all(|part| part != Component::ParentDir);
    plain.then_some(path).ok_or_else(|| Error::Unresolved(text.to_owned()))
}

fn kind(path: &Path) -> Kind {
    match fs::symlink_metadata(path) {
        Ok(status) if status.is_file() => Kind::File,
        Ok(status) if status.is_dir() => Kind::Folder,
        Ok(status) if status.is_symlink() => Kind::Link,
        Ok(_) => Kind::Special,
        Err(error) if is_missing(&error) => Kind::Absent,
        // Something may be there, in a folder that only `sudo` can enter.
        Err(_) => Kind::File,
    }
}
