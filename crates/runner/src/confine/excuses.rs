//! The changes to git's hooks and settings, and to an agent's, that govern nothing after all.

use std::fs;
use std::path::Path;

use assize_record::{Facts, GitPart, Observed, Target, Verb};
use assize_sandbox::Change;
use assize_workspace::look::{Governance, LFS_HOOKS, Roles};
use assize_workspace::{Site, paths};

use super::touch::{Touch, Way, effect};

/// Husky writes these anew at each install. They only call the project's own hooks.
const HUSKY: &str = ".husky/_";

/// If the program `by` may do this like any other change: the effect under which the receipt finds it
/// allowed. With `is_made`, the action made the repository or the project that the file belongs to.
pub(super) fn excuse(
    site: &Site,
    roles: &Roles,
    touch: &Touch<'_>,
    by: &str,
    is_made: bool,
) -> Option<Observed> {
    let (path, governance) = (touch.path, Governance::of(site));
    let mut seen = Observed { effect: effect(Verb::Write, path, by), facts: Facts::default() };
    let workspace = site.workspace.as_ref().filter(|top| path.starts_with(top));
    if let Some(top) = workspace.filter(|_| by == "git" && !paths::in_git(path)) {
        // It is checking out what the history holds. The receipt checks that the guard has stayed.
        seen.effect.target =
            Target::Git { repo: top.to_string_lossy().into(), part: GitPart::History };
        return Some(seen);
    }
    let is_own = |git: &Path| {
        site.git_common.as_deref() == Some(git)
            || site.workspace.as_deref().is_some_and(|top| top.join(".git") == git)
    };
    let of_other_repository =
        roles.owner(path).is_some_and(|git| paths::in_git(git) && !is_own(git));
    let is_harmless = match touch.way {
        // An empty folder runs nothing, and does not stand for what is put in it.
        Way::Directly(Change::CreateFolder | Change::Remove)
            if touch.status.is_none_or(|it| it.is_dir()) =>
        {
            return Some(seen);
        }
        Way::Directly(Change::Remove) | Way::Leaves if of_other_repository => true,
        Way::Replaced(from) if !touch.whole => {
            let [old, new] = [path, &from.path].map(|file| fs::read(file).ok());
            new.is_some()
                && (old == new || !governance.is_changed(path, old.as_deref(), new.as_deref()))
        }
        // Whatever it comes to hold, the settings of a clone or a package are not in force.
        _ => !governance.is_changed(path, Some(b"old"), Some(b"new")),
    };
    let is_lfs = by == "git-lfs" && paths::is_named(LFS_HOOKS, path);
    let is_husky = path.ancestors().take(2).any(|it| it.ends_with(HUSKY));
    seen.facts.role = roles.get(path);
    (is_made || is_harmless || is_lfs || is_husky).then_some(seen)
}
