//! Where on the disk a call would reach. It opens no store, so a door can ask before it judges.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use assize_kernel::Machine;
use assize_record::error::Result;
use assize_record::{Action, Step};

use super::disk::effects_at;

const QUOTES: [char; 3] = ['\'', '"', '`'];
const SEPARATORS: &str = "'\"`;&|()<>=,:";

/// The paths of a call.
#[derive(Default)]
pub struct Reach {
    /// All that it reads, changes or mentions.
    pub named: BTreeSet<PathBuf>,
    /// Those that it changes, with all that they hold.
    pub changed: BTreeSet<PathBuf>,
}

impl Reach {
    /// Those of `action` in `cwd`.
    pub fn of(machine: &Machine, action: &Action, cwd: &Path) -> Result<Self> {
        let (home, mut reach) = (&machine.home, Self::default());
        for effect in effects_at(machine, (cwd, home), action, &mut [])?.unwrap_or_default() {
            let Some(path) = effect.target.path() else { continue };
            reach.named.insert(path.into());
            reach.changed.extend(effect.verb.changes_files().then(|| path.into()));
        }
        // A `cd`, or an argument of a program that we cannot read, is no effect.
        for step in &action.steps {
            let (Step::Run(command) | Step::Start(command)) = step else { continue };
            let words = command.split(|c: char| c.is_whitespace() || SEPARATORS.contains(c));
            let paths = words.chain(command.split(QUOTES)).filter(|word| word.contains('/'));
            reach.named.extend(paths.map(|path| {
                let in_home = ["~/", "$HOME/", "${HOME}/"].map(|start| path.strip_prefix(start));
                in_home.iter().flatten().next().map_or_else(|| cwd.join(path), |it| home.join(it))
            }));
        }
        Ok(reach)
    }
}
